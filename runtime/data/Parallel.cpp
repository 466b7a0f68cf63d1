// The stages that work ahead of their consumer, on other threads.

#include "runtime/base/Waiting.h"
#include "runtime/core/ThreadPool.h"
#include "runtime/data/Stages.h"
#include "runtime/data/Uploads.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>

namespace graphjit::runtime {
namespace {

int64_t footprint(const Item &item) {
  int64_t bytes = 0;
  for (const Array &part : item.parts)
    bytes += part.footprint();
  return bytes;
}

/// Applies a function to runs of elements, on whichever threads are free, and keeps their order.
///
/// The thread that asks reads the input and offers the chunks to the workers. While the chunk that
/// it needs is not done it works on any that nobody has taken, so it never depends on a worker.
class Map final : public Cursor {
public:
  Map(const Pass &pass, const DatasetRef &source, const ElementFunction &function,
      const ElementType &type, bool is_filter)
      : Cursor(pass), source(*source), function(function), type(type), is_filter(is_filter),
        input(source->open(pass)),
        window(function.has_effects || thread_count() == 1 ? 1 : 4 * thread_count()) {}

  ~Map() override {
    shared->abandoned = true;
    std::unique_lock lock(shared->mutex);
    hold_workers(lock);
  }

private:
  struct Chunk {
    enum class State : uint8_t { free, taken, done };

    std::vector<Item> inputs;
    std::vector<Item> results;
    /// The inputs that have been worked on, and what reading and working took.
    size_t progress = 0;
    std::chrono::nanoseconds time{};
    int64_t bytes = 0;
    State state = State::free;
  };

  /// What an offer needs in order to find that the cursor is gone.
  struct Shared {
    std::mutex mutex;
    std::condition_variable changed;
    std::deque<Chunk> chunks;
    int working = 0;
    /// While set, no worker takes a chunk.
    bool is_held = false;
    std::atomic<bool> abandoned = false;
  };

  bool pull(Item &item) override {
    while (given == ready.size()) {
      read_ahead();
      std::unique_lock lock(shared->mutex);
      std::deque<Chunk> &chunks = shared->chunks;
      if (chunks.empty())
        return false;
      auto is_done = [](const Chunk &chunk) { return chunk.state == Chunk::State::done; };
      pass.meter.note_buffer(std::ranges::count_if(chunks, is_done), window);
      while (!is_done(chunks.front())) {
        wait(shared->changed, lock, [&] { return is_done(chunks.front()) || find_free(*shared); });
        if (!is_done(chunks.front()))
          work(*find_free(*shared), lock);
      }
      Chunk chunk = std::move(chunks.front());
      chunks.pop_front();
      lock.unlock();
      resize_chunks(chunk);
      ready = std::move(chunk.results);
      given = 0;
    }
    item = std::move(ready[given++]);
    return true;
  }

  static Chunk *find_free(Shared &shared) {
    auto found = std::ranges::find(shared.chunks, Chunk::State::free, &Chunk::state);
    return found == shared.chunks.end() ? nullptr : &*found;
  }

  /// A slow input is read only for as long as there is nothing to give.
  void read_ahead() {
    // Only this thread adds or removes chunks.
    for (bool should_give = false; shared->chunks.size() < window && !should_give;) {
      auto start = std::chrono::steady_clock::now();
      reading.reserve(chunk_size);
      int64_t bytes = 0;
      for (Item item; reading.size() < chunk_size && bytes < max_chunk_bytes && input->next(item);)
        bytes += footprint(reading.emplace_back(std::move(item)));
      if (reading.empty())
        return;
      {
        std::chrono::nanoseconds time = std::chrono::steady_clock::now() - start;
        std::scoped_lock lock(shared->mutex);
        shared->chunks.push_back({.inputs = std::exchange(reading, {}), .time = time});
        should_give = time > 2 * enough_time && shared->chunks.front().state == Chunk::State::done;
      }
      // Offers that nobody has got to yet will do for this chunk.
      if (window > 1 && shared.use_count() <= static_cast<int64_t>(window))
        pass.session.offer([this, shared = shared] { help(this, *shared); });
    }
  }

  /// The cursor lives as long as a worker is counted as working for it.
  static void help(Map *map, Shared &shared) {
    std::unique_lock lock(shared.mutex);
    if (shared.is_held || !find_free(shared))
      return;
    ++shared.working;
    lock.unlock();
    map->pass.session.run_in_background(
        [&] {
          std::unique_lock working(shared.mutex);
          while (Chunk *chunk = shared.is_held ? nullptr : find_free(shared))
            map->work(*chunk, working);
        },
        shared.abandoned);
    lock.lock();
    --shared.working;
    shared.changed.notify_all();
  }

  void hold_workers(std::unique_lock<std::mutex> &lock) {
    shared->is_held = true;
    shared->changed.wait(lock, [&] { return shared->working == 0; });
  }

  /// If it is interrupted, the rest of the chunk is free again.
  void work(Chunk &chunk, std::unique_lock<std::mutex> &lock) {
    chunk.state = Chunk::State::taken;
    lock.unlock();
    auto start = std::chrono::steady_clock::now();
    absl::Cleanup hand_back = [&] {
      chunk.time += std::chrono::steady_clock::now() - start;
      lock.lock();
      chunk.state = chunk.progress == chunk.inputs.size() ? Chunk::State::done : Chunk::State::free;
      shared->changed.notify_all();
    };
    Charge charge(window > 1 ? &pass.meter.parallel : &pass.meter.serial);
    InterruptScope::check();
    chunk.results.reserve(chunk.inputs.size());
    for (; chunk.progress < chunk.inputs.size(); ++chunk.progress)
      apply(chunk.inputs[chunk.progress], chunk);
  }

  void apply(Item &element, Chunk &chunk) const {
    Item result{.failure = element.failure, .key = element.key};
    if (!result.failure)
      function.call(element, result);
    pass.session.end_if_forked();
    if (is_filter && !result.failure) {
      if (!*result.parts[0].data())
        return;
      result.parts = std::move(element.parts);
    }
    result.origin = std::move(element.origin);
    chunk.bytes += footprint(result);
    chunk.results.push_back(std::move(result));
  }

  /// Chunks grow until they are worth a hand-off or take too much memory. Their size changes no
  /// result.
  void resize_chunks(const Chunk &last) {
    constexpr int64_t max_elements = 256;
    if (function.has_effects)
      return;
    int64_t count = std::ssize(last.inputs);
    chunk_size =
        std::clamp<int64_t>(std::min({count * enough_time.count() / (last.time.count() + 1),
                                      count * max_chunk_bytes / (last.bytes + 1), 4 * count}),
                            1, max_elements);
  }

  void archive_position(Archive &archive) override {
    std::unique_lock lock(shared->mutex);
    hold_workers(lock);
    absl::Cleanup release = [&] { shared->is_held = false; };
    ready.erase(ready.begin(), ready.begin() + std::exchange(given, 0));
    archive.items(ready, type);
    archive.each(shared->chunks, [&](Chunk &chunk) {
      chunk.inputs.erase(chunk.inputs.begin(),
                         chunk.inputs.begin() + std::exchange(chunk.progress, 0));
      archive.items(chunk.results, type);
      archive.items(chunk.inputs, source.facts.type);
    });
    archive.items(reading, source.facts.type);
    input->archive(archive);
  }

  static constexpr std::chrono::nanoseconds enough_time{500'000};
  static constexpr int64_t max_chunk_bytes = 256 << 10;

  const Dataset &source;
  const ElementFunction &function;
  const ElementType &type;
  const bool is_filter;
  const CursorPtr input;
  /// The most chunks in flight.
  const size_t window;
  size_t chunk_size = 1;

  // In the order of the elements.
  std::vector<Item> ready;
  size_t given = 0;
  const std::shared_ptr<Shared> shared = std::make_shared<Shared>();
  std::vector<Item> reading;
};

/// Reads its input on a thread of its own, which can be stopped and started again at any time.
class Prefetch final : public Cursor {
public:
  Prefetch(const Pass &pass, const DatasetRef &source, size_t capacity, gj_device device)
      : Cursor(pass), type(source->facts.type), capacity(capacity), device(device),
        input(source->open(pass)) {}
  ~Prefetch() override { stop(); }

private:
  bool pull(Item &item) override {
    // Waking the thread may cost this one its processor, which is no work of the stage.
    Charge idle(nullptr);
    std::unique_lock lock(mutex);
    pass.meter.note_buffer(buffer.size(), capacity);
    while (true) {
      if (!is_running && !has_ended) {
        if (thread.joinable())
          thread.join();
        thread = std::thread(&Prefetch::run, this);
        is_running = true;
      }
      if (!buffer.empty())
        break;
      if (has_ended)
        return false;
      wait(changed, lock, [&] { return !buffer.empty() || !is_running; });
      if (buffer.empty()) {
        lock.unlock();
        InterruptScope::check();
        lock.lock();
      }
    }
    item = std::move(buffer.front());
    buffer.pop_front();
    changed.notify_all();
    return true;
  }

  void run() {
    std::unique_lock lock(mutex);
    for (bool goes_on = true; goes_on && !has_ended;) {
      changed.wait(lock, [&] { return buffer.size() < capacity || stopping; });
      lock.unlock();
      goes_on = pass.session.run_in_background([&] { fetch(); }, stopping);
      lock.lock();
    }
    is_running = false;
    changed.notify_all();
  }

  void fetch() {
    Item item;
    bool more = true;
    try {
      more = input->next(item);
      if (more && !item.failure && device != GJ_HOST)
        for (Array &part : item.parts)
          start_upload(part, device);
    } catch (const cuda::Fault &fault) {
      item = {.failure = fail({fault.status, fault.what()})};
    } catch (const std::bad_alloc &) {
      item = {.failure = fail({GJ_OUT_OF_MEMORY, "out of memory"})};
    } catch (const std::system_error &error) {
      item = {.failure = fail({GJ_HOST_ERROR, error.what()})};
    }
    std::scoped_lock lock(mutex);
    if (more)
      buffer.push_back(std::move(item));
    has_ended = !more;
    changed.notify_all();
  }

  void stop() {
    if (!thread.joinable())
      return;
    {
      std::scoped_lock lock(mutex);
      stopping = true;
      changed.notify_all();
    }
    thread.join();
    stopping = false;
  }

  void archive_position(Archive &archive) override {
    stop();
    archive.items(buffer, type);
    input->archive(archive);
  }

  const ElementType &type;
  const size_t capacity;
  const gj_device device;
  const CursorPtr input;
  std::thread thread;
  std::atomic<bool> stopping = false;

  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Item> buffer;
  bool is_running = false;
  bool has_ended = false;
};

} // namespace

DatasetRef map(DatasetRef input, ElementFunction function, ElementType type) {
  std::string settings;
  for (const ArrayType &part : type)
    settings += (settings.empty() ? "" : ", ") + part.str();
  return make_dataset<Map>({"map", type, input->facts.count, settings, {input}, true}, input,
                           std::move(function), type, false);
}

DatasetRef filter(DatasetRef input, ElementFunction predicate) {
  int64_t count = input->facts.count == Dataset::endless ? Dataset::endless : Dataset::unknown;
  return make_dataset<Map>({"filter", input->facts.type, count, "", {input}, true}, input,
                           std::move(predicate), input->facts.type, true);
}

DatasetRef prefetch(DatasetRef input, int64_t capacity, std::optional<gj_device> device) {
  // The device is no setting, so that a saved position serves on any.
  return make_dataset<Prefetch>({.stage = "prefetch",
                                 .type = input->facts.type,
                                 .count = input->facts.count,
                                 .inputs = {input},
                                 .device = device},
                                input, static_cast<size_t>(capacity), device.value_or(GJ_HOST));
}

} // namespace graphjit::runtime
