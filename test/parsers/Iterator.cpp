// The states of iterators, with their checksums put right, loaded into pipelines of every stage.

#include "runtime/data/Iterator.h"
#include "runtime/data/Sources.h"
#include "runtime/data/Stages.h"
#include "runtime/formats/Checksum.h"
#include "runtime/formats/TFRecord.h"
#include "test/parsers/Target.h"

#include <absl/strings/match.h>

#include <cstring>

extern "C" size_t LLVMFuzzerMutate(char *data, size_t size, size_t max_size);

namespace graphjit::parsers {
namespace {

using namespace runtime;

constexpr size_t checksum_offset = 16;
constexpr size_t header_bytes = 24;

int64_t first_of(const Item &item) { return *reinterpret_cast<int64_t *>(item.parts[0].data()); }

/// Makes a matrix of varying height and a boolean of each number, and fails on some.
DatasetRef ragged(DatasetRef numbers, Dims dims) {
  auto call = [](const Item &input, Item &result) {
    int64_t number = first_of(input) & 7;
    if (number == 5)
      result.failure = fail({.status = GJ_VALUE_ERROR, .message = "five", .is_skippable = true});
    result.parts = {Array::zeros({GJ_INT16, {number % 3, 2}}), Array::zeros({GJ_BOOL})};
  };
  return map(std::move(numbers), {call}, {{GJ_INT16, dims}, {GJ_BOOL}});
}

/// Each call gives new datasets, as loading a state can fill a cache.
DatasetRef pipeline(size_t index) {
  static const File records(frame_tfrecord("a") + frame_tfrecord("") + frame_tfrecord("bcd"));
  static const File table("a,b\n1,x\n2\n3,y\n4,z\n");
  static const CsvLayout layout = inspect_csv(table.path(), {}).value();
  auto is_even = [](const Item &input, Item &result) {
    bool even = first_of(input) % 2 == 0;
    result.parts = {Array::copy_of({&even, nullptr, 0, GJ_BOOL})};
  };
  auto count_to = [](Item &element) { return range(0, 1, first_of(element) & 3); };
  DatasetRef numbers = range(0, 1, 12);
  switch (index) {
  case 0:
    return batch(repeat(shuffle(numbers, 20, 1), std::nullopt, true), 2, false);
  case 1:
    return batch(shuffle(tfrecords({records.path(), records.path()}, 100), 3, {}), 2, true);
  case 2:
    return batch(ragged(numbers, {-1, 2}), 3, true,
                 {Array::zeros({GJ_INT16}), Array::zeros({GJ_BOOL})},
                 ElementType{{GJ_INT16, {2, 2}}, {GJ_BOOL}});
  case 3:
    return zip({csv(table.path(), layout, {}), text_lines({table.path()}, "", 100), numbers});
  case 4:
    return repeat(batch(cache(numbers), 4, false), 2, false);
  case 5:
    return select("shard", interleave(numbers, count_to, {{GJ_INT64}}, 2, 2), 1, 2, 9);
  case 6:
    return prefetch(shuffle(batch(filter(numbers, {is_even}), 2, false), 2, 1), 2);
  case 7:
    return shuffle(ragged(numbers, {-1, -1}), 3, 1);
  default:
    return {};
  }
}

constexpr size_t pipeline_count = 8;

std::string state_after(size_t index, size_t steps) {
  Iterator iterator(pipeline(index));
  for (Item item; steps > 0 && iterator.next(item);)
    --steps;
  return iterator.save();
}

/// Where the positions begin, after the description of the pipeline.
size_t positions_in(absl::string_view state) {
  uint64_t length = 0;
  if (state.size() >= header_bytes + sizeof length)
    std::memcpy(&length, state.data() + header_bytes, sizeof length);
  return std::min(header_bytes + sizeof length + length, state.size());
}

void use(Iterator &iterator) {
  const ElementType &type = iterator.dataset->facts.type;
  Item item;
  for (int left = 8; left > 0 && iterator.next(item); --left) {
    if (item.failure) {
      require(item.failure->status > GJ_OK && item.failure->status <= GJ_UNSUPPORTED);
      continue;
    }
    require(item.parts.size() == type.size());
    for (size_t i = 0; i < type.size(); ++i) {
      const Array &part = item.parts[i];
      require(type[i].admits(part.dtype(), part.shape()) && part.footprint() >= 0);
      require_array(part.dtype(), part.shape(), {part.data(), static_cast<size_t>(part.bytes())});
    }
  }
  std::string state = iterator.save();
  try {
    Iterator(iterator.dataset).restore(state);
  } catch (const Archive::Refusal &refusal) {
    // That a cache lacks what its input has already given shows only once it is complete.
    require(absl::StrContains(refusal.message, "complete cache"));
  }
}

} // namespace

void try_input(absl::string_view input) {
  static const std::vector<std::string> descriptions = [] {
    std::vector<std::string> all;
    for (size_t index = 0; index < pipeline_count; ++index) {
      std::string state = state_after(index, 0);
      all.push_back(state.substr(header_bytes, positions_in(state) - header_bytes));
    }
    return all;
  }();
  std::string state(input);
  if (state.size() >= header_bytes)
    patch(state, checksum_offset, uint64_t{crc32c(input.substr(header_bytes))});
  auto match = std::ranges::find_if(descriptions, [&](const std::string &description) {
    return absl::StrContains(state, description);
  });
  Iterator iterator(pipeline((match - descriptions.begin()) % pipeline_count));
  try {
    iterator.restore(state);
  } catch (const Archive::Refusal &) {
    return;
  }
  use(iterator);
}

/// Now and then starts afresh from a real state, and mostly leaves the description alone.
extern "C" size_t LLVMFuzzerCustomMutator(char *data, size_t size, size_t max_size, unsigned seed) {
  if (seed % 64 == 0)
    return state_after(mix(seed, 0) % pipeline_count, mix(seed, 1) % 8).copy(data, max_size);
  size_t kept = seed % 64 == 1 ? 0 : positions_in({data, size});
  return kept >= max_size ? max_size
                          : kept + LLVMFuzzerMutate(data + kept, size - kept, max_size - kept);
}

} // namespace graphjit::parsers
