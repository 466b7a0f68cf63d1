// The running state of a reduction, lane by lane.

#pragma once

#include "compiler/codegen/common/Generator.h"

namespace mlir::graph {

/// For a reduce, arg_reduce or cumulative op. The state is the values so far and, for arg_reduce,
/// where they were found.
class Accumulator {
public:
  explicit Accumulator(Operation *op);

  size_t stateSize() const { return axisOfPosition ? 2 : 1; }
  Values initial(Emitter &e, int64_t width) const;
  /// Takes in the input at `index`, which may have fewer lanes than `state`. Lanes that are off
  /// are left alone if `keepOthers`.
  Values step(Emitter &e, Generator &generator, const Index &index, ValueRange state,
              bool keepOthers) const;
  Values merge(Emitter &e, ValueRange first, ValueRange second) const;
  /// Merges the upper half of the lanes into the lower, until `width` are left.
  Values fold(Emitter &e, Values state, int64_t width) const;
  /// Given as many states as each has lanes, the one whose lane `i` merges all lanes of state `i`.
  Values foldEach(Emitter &e, SmallVector<Values> states) const;
  Value result(Emitter &e, ValueRange state) const;

private:
  Value isBetter(Emitter &e, Value candidate, Value best) const;

  Value input;
  Type element;
  Reduction kind;
  std::optional<size_t> axisOfPosition;
  Type positionType;
};

/// A reduce whose input is in registers, as shuffles.
Value reduceRegisters(Emitter &e, ReduceOp reduce, Value registers);

} // namespace mlir::graph
