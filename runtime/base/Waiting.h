// How the threads of a pipeline wait, and are told to give up.

#pragma once

#include <absl/functional/function_ref.h>

#include <condition_variable>
#include <mutex>

namespace graphjit::runtime {

/// Thrown where a thread gives up. Whatever it passes through must be able to go on later from
/// where it was, so cursors keep half-done work in their members.
struct Interrupted {};

/// While it lives, `should_stop` decides for this thread. That may throw, like `Interrupted`.
class InterruptScope {
public:
  template <typename F>
  explicit InterruptScope(const F &should_stop) : InterruptScope(Test(should_stop)) {}
  explicit InterruptScope(absl::FunctionRef<bool()> should_stop);
  ~InterruptScope();
  InterruptScope(const InterruptScope &) = delete;
  InterruptScope &operator=(const InterruptScope &) = delete;

  static bool requested();
  static void check() {
    if (requested())
      throw Interrupted();
  }

private:
  using Test = absl::FunctionRef<bool()>;
  Test should_stop;
  const InterruptScope *outer;
};

/// Waits until `is_ready`, or throws with `lock` held again. The time is charged to no stage.
void wait(std::condition_variable &changed, std::unique_lock<std::mutex> &lock,
          absl::FunctionRef<bool()> is_ready);

} // namespace graphjit::runtime
