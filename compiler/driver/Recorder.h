// The times that profiled code reports.

#pragma once

#include "passes/kernels/Steps.h"
#include "runtime/core/Fork.h"

#include <chrono>
#include <memory>
#include <mutex>

namespace mlir::graph {

using Steps = std::shared_ptr<const std::vector<Step>>;

/// Takes the calls of one thread. Any thread may read it or stop it.
class Recorder {
public:
  using Clock = std::chrono::steady_clock;
  static constexpr size_t maxEvents = 100'000;

  struct Tally {
    int64_t runs = 0;
    Clock::duration time{};
  };
  struct Function {
    Steps steps;
    /// One for each step.
    std::vector<Tally> tallies;
  };
  /// One run of a step.
  struct Event {
    const Step *step;
    /// Since the recorder started.
    Clock::duration start;
    Clock::duration time;
  };
  struct Record {
    std::vector<Function> functions;
    /// The first to begin, so each comes with the loops around it.
    std::vector<Event> events;
  };

  /// Until it is stopped, it is this thread's current one, save while a later one is.
  static std::shared_ptr<Recorder> start();
  void stop();
  /// Null if there is none.
  static std::shared_ptr<Recorder> current();

  /// Runs `call`, which calls code that has these steps. A step has ended once `settle`, which
  /// waits for the work that it has queued, returns.
  void record(const Steps &steps, function_ref<void()> call, function_ref<void()> settle);
  /// The `Probe` for that code.
  static void probe(int64_t step);

  /// Of the calls that have ended.
  Record read() const;

private:
  class Call;

  const Clock::time_point origin = Clock::now();
  std::atomic<bool> isStopped = false;
  /// Also counts those of calls that have not ended.
  size_t eventsBegun = 0;

  mutable graphjit::runtime::Mutex mutex;
  Record recorded;
  DenseMap<const void *, size_t> placeOfFunction;
};

} // namespace mlir::graph
