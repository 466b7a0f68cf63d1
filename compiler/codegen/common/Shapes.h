// The sizes of values in generated code, and which of their axes can be walked as one.

#pragma once

#include "compiler/codegen/common/Storage.h"
#include "dialect/KernelOps.h"

namespace mlir::graph {

/// Axes of a reshape's input and of its result that hold the same elements. None has size 1.
struct AxisGroup {
  SmallVector<int64_t> input;
  SmallVector<int64_t> result;
};

class Shapes {
public:
  Shapes(Emitter &e, const StorageMap &storage) : e(e), storage(storage) {}

  /// Emits arithmetic on the first query, so that must dominate the later ones.
  Ints of(Value tensor);
  /// The value of a tensor of one i64, which is in registers or a constant.
  Int scalar(Value tensor);

  SmallVector<AxisGroup> groupsOf(ReshapeOp reshape);

  /// Whether `(i, j)` on the axes `outer` and `inner`, which have only axes of size 1 between them,
  /// may be given to the generator as `(0, i * size + j)`.
  bool isContiguous(Value tensor, int64_t outer, int64_t inner);
  /// The same for the places that the root `root` writes, and two axes of its domain.
  bool writesContiguously(Operation *root, int64_t outer, int64_t inner);

private:
  Int size(Value tensor);
  Ints compute(Operation *op);
  Ints withSizes(Value tensor, ValueRange sizes);
  bool computeContiguous(Operation *op, int64_t outer, int64_t inner);
  bool isReshapeContiguous(ReshapeOp reshape, int64_t outer, int64_t inner);
  bool areNeighbours(Value tensor, int64_t outer, int64_t inner);
  bool isBoxContiguous(Value whole, Value box, ArrayRef<int64_t> strides, int64_t outer,
                       int64_t inner);
  bool isPickContiguous(Value whole, ValueRange indices, ArrayRef<int64_t> axes, int64_t outer,
                        int64_t inner);
  bool areWindowsContiguous(Value whole, int64_t axis, int64_t outer, int64_t inner);

  Emitter &e;
  const StorageMap &storage;
  DenseMap<Value, Ints> shapes;
  DenseMap<std::tuple<Value, int64_t, int64_t>, bool> contiguous;
};

} // namespace mlir::graph
