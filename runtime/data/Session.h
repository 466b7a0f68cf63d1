// What all the cursors of one iterator share: threads, a seed and measurements.

#pragma once

#include "runtime/base/Element.h"
#include "runtime/base/Meter.h"
#include "runtime/core/Fork.h"

#include <absl/functional/function_ref.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <thread>

namespace graphjit::runtime {

class Session {
public:
  Session();
  /// The cursors must have ended.
  ~Session();

  /// Runs `task` on a worker, unless the session ends first. So whoever needs it done must be ready
  /// to do it. Workers start with the first task.
  void offer(std::function<void()> task);
  /// Runs `work`, on a thread that is not the consumer's. False if it is interrupted.
  bool run_in_background(absl::FunctionRef<void()> work, const std::atomic<bool> &stop);
  /// Interrupts all background work for good. False if some is stuck in a function of the host.
  bool halt();
  /// Interrupts the background work of all sessions, and waits as `halt` does. It starts again when
  /// more elements are asked for.
  static void pause_all();
  /// Ends the process if a function of the host has forked, and returned to a cursor in the child.
  /// There is no way on from there, and none back: both need the session's other threads.
  void end_if_forked() const;

  void note_skipped(const Error &error);
  /// The count, and the first messages.
  std::pair<int64_t, std::vector<std::string>> skipped() const;

  /// Orders the shuffles that have no seed.
  uint64_t nonce;
  Meter meter{"consumer"};

private:
  void serve();

  const Process process;
  std::atomic<bool> halted = false;
  /// The threads in `run_in_background`.
  std::atomic<int> busy = 0;

  mutable std::mutex mutex;
  std::condition_variable offered;
  std::deque<std::function<void()>> tasks;
  std::vector<std::thread> workers;
  int64_t skip_count = 0;
  std::vector<std::string> skip_messages;
};

} // namespace graphjit::runtime
