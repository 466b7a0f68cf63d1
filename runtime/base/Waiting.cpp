#include "runtime/base/Waiting.h"

#include "runtime/base/Meter.h"

#include <absl/cleanup/cleanup.h>

#include <utility>

namespace graphjit::runtime {

static thread_local const InterruptScope *innermost = nullptr;

InterruptScope::InterruptScope(Test should_stop)
    : should_stop(should_stop), outer(std::exchange(innermost, this)) {}

InterruptScope::~InterruptScope() { innermost = outer; }

bool InterruptScope::requested() {
  const InterruptScope *scope = innermost;
  if (!scope)
    return false;
  // A test may ask in turn, and then means the scope around it.
  innermost = scope->outer;
  absl::Cleanup restore = [&] { innermost = scope; };
  return scope->should_stop();
}

void wait(std::condition_variable &changed, std::unique_lock<std::mutex> &lock,
          absl::FunctionRef<bool()> is_ready) {
  constexpr std::chrono::milliseconds poll_period(20);
  if (is_ready())
    return;
  Charge idle(nullptr);
  do {
    // The test may take a lock of its own, such as Python's.
    lock.unlock();
    absl::Cleanup relock = [&] { lock.lock(); };
    InterruptScope::check();
  } while (!changed.wait_for(lock, poll_period, is_ready));
}

} // namespace graphjit::runtime
