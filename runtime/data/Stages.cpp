// The stages that choose, repeat and reorder the elements of one dataset, on the thread that asks.

#include "runtime/data/Stages.h"

#include "runtime/core/Fork.h"
#include "runtime/data/Sources.h"
#include "runtime/data/Stage.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

namespace graphjit::runtime {
namespace {

class Select final : public Stage {
public:
  Select(const Pass &pass, const DatasetRef &source, int64_t first, int64_t step, int64_t end)
      : Stage(pass, source), first(first), step(step), end(end) {}

  bool pull(Item &item) override {
    while (position < end && input->next(item)) {
      bool is_chosen = position >= first && (position - first) % step == 0;
      if (!item.failure || item.failure->holds_place)
        ++position;
      if (item.failure && !is_chosen)
        displace(item);
      if (is_chosen || item.failure)
        return true;
    }
    return false;
  }

  void archive_position(Archive &archive) override {
    archive.count(position, end);
    if (position < end)
      input->archive(archive);
  }

private:
  int64_t first, step, end;
  int64_t position = 0;
};

class Repeat final : public Cursor {
public:
  Repeat(const Pass &pass, const DatasetRef &source, std::optional<int64_t> epochs, bool with_epoch)
      : Cursor(pass), source(*source), epochs(epochs), with_epoch(with_epoch) {}

  bool pull(Item &item) override {
    for (; !epochs || epoch < *epochs; ++epoch) {
      if (current().next(item)) {
        has_given |= !item.failure;
        if (with_epoch)
          item.parts.insert(item.parts.begin(), Array(epoch));
        return true;
      }
      input.reset();
      // Waiting for ever on an empty dataset helps nobody.
      if (!std::exchange(has_given, false) && !epochs)
        break;
    }
    return false;
  }

  void archive_position(Archive &archive) override {
    archive.count(epoch);
    archive.number(has_given);
    current().archive(archive);
  }

private:
  Cursor &current() {
    if (!input)
      input = source.open(pass.in_epoch(epoch));
    return *input;
  }

  const Dataset &source;
  std::optional<int64_t> epochs;
  bool with_epoch;
  CursorPtr input;
  int64_t epoch = 0;
  bool has_given = false;
};

/// Adds the shuffles of a pipeline that are not yet listed, sources first.
void list_shuffles(const Dataset &dataset, std::vector<const Dataset *> &shuffles) {
  for (const DatasetRef &input : dataset.facts.inputs)
    list_shuffles(*input, shuffles);
  if (dataset.facts.stage == absl::string_view("shuffle") &&
      std::ranges::count(shuffles, &dataset) == 0)
    shuffles.push_back(&dataset);
}

/// The seed of a shuffle that was given none. It depends on the stage's number in the pipeline,
/// which is the same wherever the stage is used, and in another process.
uint64_t fresh_seed(const Pass &pass) {
  std::vector<const Dataset *> shuffles;
  list_shuffles(pass.root, shuffles);
  return mix(pass.session.nonce, std::ranges::find(shuffles, pass.stage) - shuffles.begin());
}

class Shuffle final : public Cursor {
public:
  Shuffle(const Pass &pass, const DatasetRef &source, int64_t capacity,
          std::optional<uint64_t> given)
      : Cursor(pass), type(source->facts.type), capacity(capacity),
        seed(mix(given ? *given : fresh_seed(pass), pass.epoch)),
        is_permuted(source->lookup && capacity >= source->facts.count),
        input(is_permuted ? open_permuted(pass, *source, seed) : source->open(pass)) {}

  bool pull(Item &item) override {
    if (is_permuted)
      return input->next(item);
    // One more at first tells whether the input fits.
    while (std::ssize(buffer) - (draws == 0 ? 1 : 0) < capacity && input->next(item)) {
      if (item.failure) {
        displace(item);
        return true;
      }
      buffer.push_back(std::move(item));
    }
    if (buffer.empty())
      return false;
    pass.meter.note_buffer(choices(), capacity);
    bool has_all = draws + buffer.size() <= static_cast<uint64_t>(capacity);
    if (has_all && draws == 0)
      arrange();
    auto last = buffer.begin() + (choices() - 1);
    Item *chosen = has_all ? &*last : &draw();
    item = std::move(*chosen);
    if (chosen != &*last)
      *chosen = std::move(*last);
    buffer.erase(last);
    ++draws;
    return true;
  }

  void archive_position(Archive &archive) override {
    archive.number(draws);
    archive.items(buffer, type);
    input->archive(archive);
  }

private:
  int64_t choices() const { return std::min<int64_t>(std::ssize(buffer), capacity); }

  Item &drawn(uint64_t draw) {
    return buffer[static_cast<unsigned __int128>(mix(seed, draw)) * choices() >> 64];
  }

  Item &draw() {
    // The buffer outgrows the caches, but the next draws are known.
    for (size_t offset = 0; offset < sizeof(Item); offset += 64)
      __builtin_prefetch(reinterpret_cast<char *>(&drawn(draws + 4)) + offset);
    for (const Array &part : drawn(draws + 2).parts)
      part.prefetch();
    return drawn(draws);
  }

  /// Puts a whole input, last first, in the order that it would have with a lookup. So features and
  /// labels that are shuffled with one seed stay in step, whatever their sources.
  void arrange() {
    std::vector<Item> arranged;
    arranged.reserve(buffer.size());
    for (size_t position = buffer.size(); position-- > 0;)
      arranged.push_back(std::move(buffer[permute(position, buffer.size(), seed)]));
    buffer = std::move(arranged);
  }

  const ElementType &type;
  int64_t capacity;
  uint64_t seed;
  bool is_permuted;
  CursorPtr input;
  std::vector<Item> buffer;
  uint64_t draws = 0;
};

/// The elements of the first pass that reached the end.
struct Memory {
  Mutex mutex;
  std::shared_ptr<std::vector<Item>> items;
};

class Cache final : public Cursor {
public:
  Cache(const Pass &pass, const DatasetRef &source, const std::shared_ptr<Memory> &memory)
      : Cursor(pass), source(*source), memory(*memory) {
    std::scoped_lock lock(memory->mutex);
    items = memory->items;
    if (!items)
      start_filling();
  }

  bool pull(Item &item) override {
    if (input && input->next(item)) {
      items->push_back(std::move(item));
    } else if (input) {
      std::scoped_lock lock(memory.mutex);
      if (!memory.items)
        memory.items = items;
    }
    if (position == std::ssize(*items))
      return false;
    item = (*items)[position++];
    item.key = mix(pass.epoch, position);
    return true;
  }

  void archive_position(Archive &archive) override {
    bool is_filling = input != nullptr;
    archive.number(is_filling);
    if (archive.is_loading())
      start_filling();
    // Others may be reading the items, and archiving stores to what it is given.
    std::vector<Item> copy = *items;
    archive.items(copy, source.facts.type);
    archive.count(position, std::ssize(copy));
    if (is_filling)
      input->archive(archive);
    if (!archive.is_loading())
      return;
    *items = std::move(copy);
    if (!is_filling) {
      check_length();
      input.reset();
      // The end of the old items may run any code, so it comes after the unlocking.
      std::shared_ptr<std::vector<Item>> old;
      std::scoped_lock lock(memory.mutex);
      old = std::exchange(memory.items, items);
    }
  }

private:
  /// A complete cache has no position in its input, from which to go on with more epochs.
  void check_length() const {
    auto has_failed = [](const Item &item) { return item.failure != nullptr; };
    if (source.facts.count > std::ssize(*items) && std::ranges::none_of(*items, has_failed))
      throw Archive::Refusal{absl::StrCat("the state has a complete cache of ", items->size(),
                                          " elements, and this dataset has more")};
  }

  void start_filling() {
    items = std::make_shared<std::vector<Item>>();
    input = source.open(pass);
  }

  const Dataset &source;
  Memory &memory;
  std::shared_ptr<std::vector<Item>> items;
  /// Null if the items are complete.
  CursorPtr input;
  int64_t position = 0;
};

class SkipErrors final : public Stage {
public:
  using Stage::Stage;

  bool pull(Item &item) override {
    while (input->next(item)) {
      if (!item.failure || !item.failure->is_skippable)
        return true;
      pass.session.note_skipped(*item.failure);
    }
    return false;
  }
};

} // namespace

DatasetRef select(const char *stage, DatasetRef input, int64_t first, int64_t step,
                  std::optional<int64_t> end) {
  int64_t count = input->facts.count;
  if (end && count != Dataset::unknown)
    count = count == Dataset::endless ? *end : std::min(count, *end);
  if (count >= 0)
    count = divide_up(std::max<int64_t>(count - first, 0), step);
  std::string settings = absl::StrCat(first, ":", end ? absl::StrCat(*end) : "", ":", step);
  Dataset::Facts facts{stage, input->facts.type, count, settings, {input}};
  if (!input->lookup)
    return make_dataset<Select>(std::move(facts), input, first, step, end.value_or(INT64_MAX));
  return indexed(std::move(facts), [=](int64_t index, Arrays &parts) {
    return input->lookup(first + index * step, parts);
  });
}

DatasetRef repeat(DatasetRef input, std::optional<int64_t> epochs, bool with_epoch) {
  ElementType type = input->facts.type;
  if (with_epoch)
    type.insert(type.begin(), {GJ_INT64});
  int64_t count = input->facts.count;
  if (epochs == 0 || count == 0)
    count = 0;
  else if (!epochs)
    count = Dataset::endless;
  else if (count > 0 && __builtin_mul_overflow(count, *epochs, &count))
    count = Dataset::unknown;
  // The number of epochs is no setting, so that a run can be resumed for longer.
  return make_dataset<Repeat>({"repeat", type, count, "", {input}}, input, epochs, with_epoch);
}

DatasetRef shuffle(DatasetRef input, int64_t capacity, std::optional<uint64_t> seed) {
  std::string settings = absl::StrCat(capacity, seed ? absl::StrCat(", seed=", *seed) : "");
  return make_dataset<Shuffle>(
      {"shuffle", input->facts.type, input->facts.count, settings, {input}, false, !seed}, input,
      capacity, seed);
}

DatasetRef cache(DatasetRef input) {
  return make_dataset<Cache>({"cache", input->facts.type, input->facts.count, "", {input}}, input,
                             std::make_shared<Memory>());
}

DatasetRef skip_errors(DatasetRef input) {
  int64_t count = input->facts.count == Dataset::endless ? Dataset::endless : Dataset::unknown;
  return make_dataset<SkipErrors>({"skip_errors", input->facts.type, count, "", {input}}, input);
}

} // namespace graphjit::runtime
