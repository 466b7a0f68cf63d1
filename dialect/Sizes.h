// Where dynamic sizes come from.

#pragma once

#include "dialect/Builder.h"

namespace mlir::graph {

/// A size: a constant, a value of type `tensor<i64>`, or the size of one axis of a tensor.
struct Extent {
  Value value;
  /// The constant if there is no `value`, and -1 if `value` is the size itself.
  int64_t index = 0;

  static Extent constant(int64_t size) { return {{}, size}; }
  /// These two look no further than the type, a constant or a `graph.dim`.
  static Extent of(Value tensor, int64_t axis);
  static Extent of(Size size);

  bool isConstant() const { return !value; }
  bool isAxis() const { return value && index >= 0; }
  bool isDefinedIn(Operation *op) const;
  /// The size as it stands, with no look at where it comes from.
  Size build(Builder &builder) const;
  std::pair<Value, int64_t> key() const { return {value, index}; }
  bool operator==(const Extent &) const = default;
};

/// Follows sizes back through the ops that pass them on. Sizes with one origin are equal wherever
/// both are defined. What it has learnt is kept, so no value that it has seen may be erased.
///
/// It stops at a `graph.name`, since a tensor of another size may be fed there.
class SizeAnalysis {
public:
  /// After `steps` axes it learns no more, and origins are merely not the earliest. The default
  /// suits a single question, which then takes constant time.
  explicit SizeAnalysis(size_t steps = 64) : steps(steps) {}
  /// For any number of questions about `root`, in linear time overall.
  explicit SizeAnalysis(Operation *root);

  Extent originOf(Extent size);
  Extent originOf(Value tensor, int64_t axis) { return originOf(Extent::of(tensor, axis)); }
  bool haveSameShape(Value lhs, Value rhs);

  /// Builds the size of an origin that its op computes from other sizes, which `sizeOf` builds.
  /// Null if there is no such formula.
  Size compute(Builder &builder, Extent origin, function_ref<Size(Extent)> sizeOf);

private:
  Extent find(Extent size);
  /// Links a size with several sources, such as that of a carry, to the one that they share.
  void decide(Extent merge);

  /// For each axis visited, an earlier size that it equals, or itself.
  llvm::SmallDenseMap<std::pair<Value, int64_t>, Extent, 8> earlier;
  size_t steps;
};

/// The stacks of `loop`, which after no trips keep those sizes of a row that come from outside it.
/// The others are then those that `firstRows` has for the stack, if any.
SmallVector<Value> stacksWithSizes(Builder &builder, LoopOp loop, ArrayRef<Sizes> firstRows = {});

/// Replaces each `graph.dim` under `root` by what its size is made from, in linear time.
void resolveDims(Operation *root);

} // namespace mlir::graph
