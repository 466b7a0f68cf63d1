#include "compiler/driver/Recorder.h"

#include "compiler/codegen/host/Probes.h"

#include "llvm/Support/SaveAndRestore.h"

namespace mlir::graph {
namespace {

/// Of all threads. While there is none, a call pays for one load.
std::atomic<int> numRunning = 0;

thread_local std::vector<std::weak_ptr<Recorder>> started;

} // namespace

/// Gathers the times of one call with no lock.
class Recorder::Call {
public:
  Call(Recorder &recorder, const std::vector<Step> &steps, function_ref<void()> settle)
      : tallies(steps.size()), recorder(recorder), steps(steps), settle(settle) {}

  void begin(int64_t step) {
    Span &span = open.emplace_back(Span{step});
    if (recorder.eventsBegun++ < maxEvents) {
      span.event = std::ssize(events);
      events.emplace_back();
    }
    span.start = Clock::now();
  }

  void end() {
    settle();
    Clock::time_point now = Clock::now();
    auto [step, event, start] = open.pop_back_val();
    ++tallies[step].runs;
    tallies[step].time += now - start;
    if (event >= 0)
      events[event] = {&steps[step], start - recorder.origin, now - start};
  }

  void endAll() {
    while (!open.empty())
      end();
  }

  /// A callback may call another function.
  static inline thread_local Call *innermost = nullptr;

  std::vector<Tally> tallies;
  std::vector<Event> events;

private:
  struct Span {
    int64_t step;
    int64_t event = -1;
    Clock::time_point start{};
  };

  Recorder &recorder;
  const std::vector<Step> &steps;
  function_ref<void()> settle;
  SmallVector<Span> open;
};

std::shared_ptr<Recorder> Recorder::start() {
  auto recorder = std::make_shared<Recorder>();
  std::erase_if(started, [](const std::weak_ptr<Recorder> &old) { return old.expired(); });
  started.push_back(recorder);
  ++numRunning;
  return recorder;
}

void Recorder::stop() {
  if (!isStopped.exchange(true))
    --numRunning;
}

std::shared_ptr<Recorder> Recorder::current() {
  if (numRunning.load(std::memory_order_relaxed) == 0)
    return nullptr;
  for (; !started.empty(); started.pop_back())
    if (std::shared_ptr<Recorder> last = started.back().lock(); last && !last->isStopped)
      return last;
  return nullptr;
}

void Recorder::probe(int64_t step) {
  if (step == kEndOfStep)
    Call::innermost->end();
  else
    Call::innermost->begin(step);
}

void Recorder::record(const Steps &steps, function_ref<void()> call, function_ref<void()> settle) {
  Call times(*this, *steps, settle);
  llvm::SaveAndRestore scope(Call::innermost, &times);
  times.begin(0);
  call();
  times.endAll();

  std::scoped_lock lock(mutex);
  auto [place, isNew] = placeOfFunction.try_emplace(steps.get(), recorded.functions.size());
  if (isNew)
    recorded.functions.push_back({steps, std::vector<Tally>(steps->size())});
  for (auto [sum, part] :
       llvm::zip_equal(recorded.functions[place->second].tallies, times.tallies)) {
    sum.runs += part.runs;
    sum.time += part.time;
  }
  llvm::append_range(recorded.events, times.events);
}

Recorder::Record Recorder::read() const {
  std::scoped_lock lock(mutex);
  return recorded;
}

} // namespace mlir::graph
