#include "compiler/frontend/data/Splits.h"

namespace graphjit::detail {
namespace {

using runtime::Dataset;
using runtime::DatasetRef;

bool is(const Dataset &dataset, std::string_view stage) { return dataset.facts.stage == stage; }

/// Adds the stages of that name which run again in each pass, as no cache follows them.
void findUncached(const Dataset &dataset, std::string_view stage,
                  std::vector<const Dataset *> &found) {
  if (is(dataset, stage))
    found.push_back(&dataset);
  if (!is(dataset, "cache"))
    for (const DatasetRef &input : dataset.facts.inputs)
      findUncached(*input, stage, found);
}

std::vector<const Dataset *> uncached(const Dataset &dataset, std::string_view stage) {
  std::vector<const Dataset *> found;
  findUncached(dataset, stage, found);
  return found;
}

constexpr const char *kRepeatedPart =
    "repeat shuffles anew before a skip or a take, so each epoch has other elements and a split "
    "made this way leaks; split before the shuffle, or cache() the part before repeat";

} // namespace

const char *leakOfSkip(const Dataset &input) {
  bool leaks = false;
  for (const Dataset *shuffle : uncached(input, "shuffle"))
    leaks |= !shuffle->is_split.exchange(true) && shuffle->has_repeated_part;
  if (!input.facts.is_reordered)
    return leaks ? kRepeatedPart : nullptr;
  return "skip follows a shuffle with no seed, so each pass skips other elements and a split made "
         "this way leaks; split before the shuffle, or give a seed and cache() each part";
}

const char *leakOfShard(const Dataset &input) {
  if (!input.facts.is_reordered)
    return nullptr;
  return "shard follows a shuffle with no seed, so each shard is of another order and they "
         "overlap; shard before the shuffle, or give a seed";
}

const char *leakOfRepeat(const Dataset &input) {
  bool leaks = false;
  for (std::string_view stage : {"skip", "take"}) {
    for (const Dataset *part : uncached(input, stage)) {
      for (const Dataset *shuffle : uncached(*part, "shuffle")) {
        shuffle->has_repeated_part = true;
        leaks |= shuffle->is_split;
      }
    }
  }
  return leaks ? kRepeatedPart : nullptr;
}

} // namespace graphjit::detail
