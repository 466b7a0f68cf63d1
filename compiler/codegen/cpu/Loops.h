// Loop nests over the axes of a domain, with one of them in vectors.

#pragma once

#include "compiler/codegen/common/Index.h"

namespace mlir::graph {

/// Half-open.
struct Range {
  Int begin;
  Int end;
};

struct Loop {
  size_t axis = 0;
  Int size;
  /// The positions that one trip covers, in lanes.
  int64_t step = 1;
  /// Short axes, with their sizes, that each trip also covers whole; the last varies fastest.
  SmallVector<std::pair<size_t, int64_t>, 2> inner;
  /// The trips to make, if not all of them. A last, partial step counts as a trip.
  std::optional<Range> trips;
  int64_t unrollUpTo = 1;

  bool isVector() const { return step > 1 || !inner.empty(); }
  Int countTrips(Emitter &e) const { return e.ceilDiv(size, step); }
};

using NestBody = function_ref<Values(const Index &, ValueRange)>;

/// Runs `body` at `index` with the coordinates of `loops`, outermost first, filled in. At most one
/// of them is a vector loop, and if one is, `index` has a single lane.
Values emitNest(Emitter &e, ArrayRef<Loop> loops, const Index &index, ValueRange state,
                NestBody body);
void emitNest(Emitter &e, ArrayRef<Loop> loops, const Index &index,
              function_ref<void(const Index &)> body);

/// `index` with `count` positions of `loop`, from `start`, in its lanes.
Index spread(Emitter &e, Index index, const Loop &loop, Int start, Int count);

} // namespace mlir::graph
