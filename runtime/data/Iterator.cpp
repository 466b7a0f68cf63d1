#include "runtime/data/Iterator.h"

#include "runtime/base/Waiting.h"
#include "runtime/core/ThreadPool.h"

#include <absl/cleanup/cleanup.h>

namespace graphjit::runtime {
namespace {

std::atomic<void (*)(const std::function<void()> &)> wait_wrapper =
    +[](const std::function<void()> &wait) { wait(); };

constexpr const char *inherited =
    "the iterator was made before this process was forked, and its threads and files are the "
    "parent's; make a new one here, from the same dataset";

void collect(const Meter &meter, double seconds_per_tick, std::vector<StageStats> &stages) {
  std::scoped_lock lock(meter.mutex);
  for (const auto &[slot, input] : meter.inputs) {
    collect(*input, seconds_per_tick, stages);
    auto real = [](const Counter &counter) { return static_cast<double>(counter.get()); };
    double serial = real(input->serial) * seconds_per_tick;
    double parallel = real(input->parallel) * seconds_per_tick;
    stages.push_back({input->name, input->elements.get(), serial + parallel,
                      serial + parallel / thread_count(),
                      real(input->offered) > 0 ? real(input->filled) / real(input->offered) : -1});
  }
}

} // namespace

struct Iterator::Run {
  explicit Run(DatasetRef dataset) : dataset(std::move(dataset)) {}

  void archive(Archive &archive) {
    dataset->archive_identity(archive);
    uint64_t nonce = session.nonce;
    archive.number(nonce);
    if (archive.is_loading())
      session.nonce = nonce;
    root().archive(archive);
  }

  Cursor &root() {
    if (!cursor)
      cursor = dataset->open({session, session.meter, *dataset});
    return *cursor;
  }

  // Each needs those before it.
  const DatasetRef dataset;
  Session session;
  CursorPtr cursor;

  const std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
  const int64_t start_ticks = ticks();
};

/// The right to use the cursors. Unlike a mutex, the wait for it can be interrupted.
class Iterator::Turn {
public:
  explicit Turn(Iterator &iterator) : iterator(iterator) {
    if (iterator.is_inherited())
      throw Archive::Refusal{inherited};
    std::unique_lock lock(iterator.mutex);
    wait(iterator.freed, lock, [&] { return !iterator.is_in_use; });
    iterator.is_in_use = true;
  }
  ~Turn() {
    std::scoped_lock lock(iterator.mutex);
    iterator.is_in_use = false;
    iterator.freed.notify_one();
  }
  Turn(const Turn &) = delete;
  Turn &operator=(const Turn &) = delete;

private:
  Iterator &iterator;
};

Iterator::Iterator(DatasetRef dataset)
    : Object("<iterator>"), dataset(dataset), run(std::make_shared<Run>(dataset)) {}

Iterator::~Iterator() { end(std::move(run)); }

void Iterator::end(std::shared_ptr<Run> run) {
  wait_wrapper.load()([&] {
    if (run->session.halt())
      run.reset();
    else
      std::thread([run = std::move(run)]() mutable { run.reset(); }).detach();
  });
}

void Iterator::set_wait_wrapper(void (*wrapper)(const std::function<void()> &)) {
  wait_wrapper = wrapper;
}

bool Iterator::next(Item &item) {
  if (is_inherited()) {
    item = {.failure = fail({GJ_VALUE_ERROR, inherited})};
    return true;
  }
  int64_t start = ticks();
  Turn turn(*this);
  absl::Cleanup account = [&] { run->session.meter.serial += ticks() - start; };
  return run->root().next(item);
}

std::string Iterator::save() {
  Turn turn(*this);
  Archive archive;
  run->archive(archive);
  return archive.finish();
}

void Iterator::restore(absl::string_view state) {
  Archive archive(state);
  Iterator other(dataset);
  other.run->archive(archive);
  take_position(other);
}

void Iterator::take_position(Iterator &other) {
  Turn turn(*this);
  std::scoped_lock lock(mutex);
  std::swap(run, other.run);
}

Stats Iterator::stats() const {
  if (is_inherited())
    throw Archive::Refusal{inherited};
  std::scoped_lock lock(mutex);
  std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - run->start;
  double seconds_per_tick = elapsed.count() / static_cast<double>(ticks() - run->start_ticks + 1);
  auto [skipped, messages] = run->session.skipped();
  Stats stats{{},
              elapsed.count(),
              static_cast<double>(run->session.meter.serial.get()) * seconds_per_tick,
              skipped,
              std::move(messages)};
  collect(run->session.meter, seconds_per_tick, stats.stages);
  return stats;
}

} // namespace graphjit::runtime
