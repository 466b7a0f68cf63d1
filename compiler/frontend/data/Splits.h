// Finds the splits of shuffled datasets whose parts overlap.

#pragma once

#include "runtime/data/Dataset.h"

namespace graphjit::detail {

// Each gives the warning for that stage after `input`, or null. A `skip` and a `repeat` leave
// a note on the shuffles before them, since either may come second.

const char *leakOfSkip(const runtime::Dataset &input);
const char *leakOfShard(const runtime::Dataset &input);
const char *leakOfRepeat(const runtime::Dataset &input);

} // namespace graphjit::detail
