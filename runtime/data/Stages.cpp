// The stages that work on the thread that asks them.

#include "runtime/data/Stages.h"

#include "runtime/core/Fork.h"
#include "runtime/data/Sources.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

namespace graphjit::runtime {
namespace {

/// Marks a failure that has overtaken elements, or stands among batches of them.
void displace(Item &item) {
  Error error = *item.failure;
  error.holds_place = false;
  item.failure = fail(std::move(error));
}

/// A stage with one cursor over its input.
class Stage : public Cursor {
public:
  Stage(const Pass &pass, const DatasetRef &source)
      : Cursor(pass), type(source->facts.type), input(source->open(pass)) {}

protected:
  void archive_position(Archive &archive) override { input->archive(archive); }

  const ElementType &type;
  CursorPtr input;
};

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
    archive.count(epoch, INT64_MAX);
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

class Shuffle final : public Cursor {
public:
  /// `salt` keeps two shuffles in one pipeline from drawing the same numbers.
  Shuffle(const Pass &pass, const DatasetRef &source, int64_t capacity,
          std::optional<uint64_t> given, uint64_t salt)
      : Cursor(pass), type(source->facts.type), capacity(capacity),
        seed(mix(given.value_or(mix(pass.session.nonce, salt)), pass.epoch)),
        is_permuted(source->lookup && capacity >= source->facts.count),
        input(is_permuted ? open_permuted(pass, *source, seed) : source->open(pass)) {}

  bool pull(Item &item) override {
    if (is_permuted)
      return input->next(item);
    while (std::ssize(buffer) < capacity && input->next(item)) {
      if (item.failure) {
        displace(item);
        return true;
      }
      buffer.push_back(std::move(item));
    }
    if (buffer.empty())
      return false;
    pass.meter.note_buffer(buffer.size(), capacity);
    // The buffer outgrows the caches, but the next draws are known.
    for (size_t offset = 0; offset < sizeof(Item); offset += 64)
      __builtin_prefetch(reinterpret_cast<char *>(&drawn(draws + 4)) + offset);
    for (const Array &part : drawn(draws + 2).parts)
      part.prefetch();
    Item *chosen = &drawn(draws++);
    item = std::move(*chosen);
    if (chosen != &buffer.back())
      *chosen = std::move(buffer.back());
    buffer.pop_back();
    return true;
  }

  void archive_position(Archive &archive) override {
    archive.number(draws);
    archive.items(buffer, type);
    input->archive(archive);
  }

private:
  Item &drawn(uint64_t draw) {
    return buffer[static_cast<unsigned __int128>(mix(seed, draw)) * buffer.size() >> 64];
  }

  const ElementType &type;
  int64_t capacity;
  uint64_t seed;
  bool is_permuted;
  CursorPtr input;
  std::vector<Item> buffer;
  uint64_t draws = 0;
};

struct Batching {
  int64_t size;
  bool drops_remainder;
  /// Whether the type promises that every batch is full.
  bool is_static;
  Arrays padding;
  ElementType padded;
};

class Batch final : public Stage {
public:
  Batch(const Pass &pass, const DatasetRef &source, const Batching &batching)
      : Stage(pass, source), batching(batching) {}

  bool pull(Item &item) override {
    while (std::ssize(rows) < batching.size && input->next(item)) {
      if (!item.failure)
        item.failure = check_fit(item);
      if (item.failure) {
        displace(item);
        return true;
      }
      rows.push_back(std::move(item));
    }
    bool is_short = std::ssize(rows) < batching.size;
    if (rows.empty() || (is_short && batching.drops_remainder))
      return false;
    item = {.origin = rows[0].origin, .key = rows[0].key};
    if (is_short && batching.is_static)
      item.failure =
          fail({GJ_VALUE_ERROR, "batch: an endless dataset ended, as an epoch was empty"});
    else if (batching.padding.empty())
      item.failure = check_stackable(rows, "use padded_batch, or resize first");
    for (size_t part = 0; part < type.size() && !item.failure; ++part)
      item.parts.push_back(stack(rows, part, batching.padded[part],
                                 batching.padding.empty() ? nullptr : &batching.padding[part]));
    rows.clear();
    return true;
  }

  void archive_position(Archive &archive) override {
    archive.items(rows, type);
    input->archive(archive);
  }

private:
  Failure check_fit(const Item &row) const {
    auto fits = [](int64_t size, int64_t room) { return room < 0 || size <= room; };
    for (size_t part = 0; part < batching.padding.size(); ++part)
      if (const Array &array = row.parts[part];
          !std::ranges::equal(array.shape(), batching.padded[part].dims, fits))
        return fail(error_of(absl::InvalidArgumentError(absl::StrCat(
                                 "padded_batch: ", ArrayType{array.dtype(), array.shape()}.str(),
                                 " does not fit in ", batching.padded[part].str())),
                             row.origin.str()));
    return nullptr;
  }

  const Batching &batching;
  std::vector<Item> rows;
};

class Zip final : public Cursor {
public:
  Zip(const Pass &pass, const std::vector<DatasetRef> &sources) : Cursor(pass), sources(sources) {
    for (const DatasetRef &source : sources)
      inputs.push_back(source->open(pass, inputs.size()));
  }

  bool pull(Item &item) override {
    while (pulled.size() < inputs.size()) {
      if (is_misaligned || !inputs[pulled.size()]->next(item))
        return false;
      if (item.failure && !item.failure->holds_place) {
        is_misaligned = true;
        Error error = *item.failure;
        error.message += "; zip cannot tell which elements belong together after this";
        error.is_skippable = false;
        item.failure = fail(std::move(error));
        return true;
      }
      pulled.push_back(std::move(item));
    }
    item = {.origin = pulled[0].origin, .key = pulled[0].key};
    for (Item &side : pulled) {
      std::ranges::move(side.parts, std::back_inserter(item.parts));
      if (side.failure && (!item.failure || item.failure->is_skippable))
        item.failure = side.failure;
    }
    pulled.clear();
    return true;
  }

  void archive_position(Archive &archive) override {
    archive.number(is_misaligned);
    int64_t held = std::ssize(pulled);
    archive.count(held, std::ssize(inputs));
    pulled.resize(held);
    for (int64_t i = 0; i < held; ++i)
      archive.item(pulled[i], sources[i]->facts.type);
    for (const CursorPtr &input : inputs)
      input->archive(archive);
  }

private:
  const std::vector<DatasetRef> &sources;
  std::vector<CursorPtr> inputs;
  std::vector<Item> pulled;
  bool is_misaligned = false;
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
      input.reset();
      std::scoped_lock lock(memory.mutex);
      memory.items = items;
    }
  }

private:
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

class Interleave final : public Stage {
public:
  Interleave(const Pass &pass, const DatasetRef &source, const Expand &expand, int64_t cycle,
             int64_t block)
      : Stage(pass, source), expand(expand), cycle(cycle), block(block) {}

  bool pull(Item &item) override {
    while (true) {
      if (turn == std::ssize(lanes)) {
        if (turn < cycle && input->next(item)) {
          if (!add_lane(item))
            return true;
        } else if (lanes.empty()) {
          return false;
        } else {
          turn = 0;
        }
      }
      if (taken < block && lanes[turn].cursor->next(item)) {
        ++taken;
        return true;
      }
      if (std::exchange(taken, 0) == block) {
        ++turn;
      } else {
        lanes[turn].cursor.reset();
        lanes.erase(lanes.begin() + turn);
      }
    }
  }

  void archive_position(Archive &archive) override {
    int64_t count = std::ssize(lanes);
    archive.count(count, cycle);
    archive.count(turn, count);
    archive.count(taken, block);
    for (int64_t i = 0; i < count; ++i) {
      Item element = archive.is_loading() ? Item() : lanes[i].element;
      archive.item(element, type);
      if (archive.is_loading() && !add_lane(element))
        throw Archive::Refusal{element.failure->message};
      lanes[i].cursor->archive(archive);
    }
    input->archive(archive);
  }

private:
  struct Lane {
    Item element;
    DatasetRef dataset;
    CursorPtr cursor;
  };

  bool add_lane(Item &element) {
    DatasetRef dataset = element.failure ? nullptr : expand(element);
    if (dataset)
      lanes.push_back({element, dataset, dataset->open(pass.in_epoch(element.key), 1)});
    else
      displace(element);
    return static_cast<bool>(dataset);
  }

  const Expand &expand;
  int64_t cycle, block;
  std::vector<Lane> lanes;
  /// The lane whose turn it is, and how many it has given in this turn.
  int64_t turn = 0;
  int64_t taken = 0;
};

int64_t divide_up(int64_t count, int64_t by) { return count == 0 ? 0 : (count - 1) / by + 1; }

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
      capacity, seed, input->describe().size());
}

DatasetRef batch(DatasetRef input, int64_t size, bool drop_remainder, Arrays padding,
                 std::optional<ElementType> padded) {
  int64_t count = input->facts.count;
  bool is_static = drop_remainder || count == Dataset::endless ||
                   (count >= 0 && count % size == 0 && !input->facts.may_fail);
  Batching batching{size, drop_remainder, is_static, padding, padded.value_or(input->facts.type)};
  ElementType type = batching.padded;
  for (ArrayType &part : type)
    part.dims.insert(part.dims.begin(), is_static ? size : -1);
  if (count >= 0)
    count = drop_remainder ? count / size : divide_up(count, size);
  const char *stage = padding.empty() ? "batch" : "padded_batch";
  return make_dataset<Batch>({stage, type, count, absl::StrCat(size), {input}}, input, batching);
}

DatasetRef zip(std::vector<DatasetRef> inputs) {
  Dataset::Facts facts{"zip", {}, Dataset::endless, "", inputs};
  for (const DatasetRef &input : inputs) {
    std::ranges::copy(input->facts.type, std::back_inserter(facts.type));
    if (int64_t count = input->facts.count; count != Dataset::endless)
      facts.count = facts.count == Dataset::endless ? count : std::min(facts.count, count);
  }
  return make_dataset<Zip>(std::move(facts), std::move(inputs));
}

DatasetRef cache(DatasetRef input) {
  return make_dataset<Cache>({"cache", input->facts.type, input->facts.count, "", {input}}, input,
                             std::make_shared<Memory>());
}

DatasetRef skip_errors(DatasetRef input) {
  int64_t count = input->facts.count == Dataset::endless ? Dataset::endless : Dataset::unknown;
  return make_dataset<SkipErrors>({"skip_errors", input->facts.type, count, "", {input}}, input);
}

DatasetRef interleave(DatasetRef input, Expand expand, ElementType type, int64_t cycle,
                      int64_t block) {
  return make_dataset<Interleave>(
      {"interleave", type, Dataset::unknown, absl::StrCat(cycle, ", ", block), {input}, true},
      input, std::move(expand), cycle, block);
}

} // namespace graphjit::runtime
