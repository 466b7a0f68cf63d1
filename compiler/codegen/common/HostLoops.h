// What the host program needs to know of its loops: how long a trip takes, and whether threads may
// share the trips.

#pragma once

#include "passes/kernels/BufferPlan.h"

namespace mlir::graph {

/// The cycles of one run of `block`, roughly. What is not bounded counts as `unknown`.
double estimateCycles(Block &block, double unknown);

/// A `while` that was a map, and whose trips have no effects but polls and checks.
struct ParallelLoop {
  static std::optional<ParallelLoop> match(WhileOp loop, const BufferPlan &plan);

  /// The first carry counts from 0 to this. The others are updated in place, a row each trip.
  Value count;
  /// The slots of which each thread needs its own.
  SmallVector<int64_t> privateSlots;
  /// Any poll in the body. All save the same values.
  PollOp poll;
  bool hasChecks = false;
  /// Whether some private slot is a cell.
  bool hasCells = false;
};

} // namespace mlir::graph
