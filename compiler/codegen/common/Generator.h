// Emits "the elements of this value at this index", for any pointwise op and whatever it is made
// of.

#pragma once

#include "compiler/codegen/common/Shapes.h"

namespace mlir::graph {

/// Remembers what it has emitted, so one generator serves one stretch of straight-line code.
class Generator {
public:
  Generator(Emitter &e, const StorageMap &storage, Shapes &shapes)
      : e(e), storage(storage), shapes(shapes) {}

  Value emit(Value tensor, const Index &index);

  /// Gives the elements of a tensor that is only ever read at one index.
  void supply(Value tensor, Value elements) { supplied[tensor] = elements; }

  /// For a slice, gather or windows op, where in its input the elements at `index` are. For their
  /// transposes, update_slice, scatter and overlap_add, where in the result they go.
  Coords placeInWhole(Operation *op, const Index &index);

  /// The buffer that `view`, a chain of remappings and conversions, reads, and the flat position of
  /// `index` in it.
  std::pair<Storage, Coord> locate(Value view, Index index);

private:
  Value compute(Operation *op, const Index &index);
  Value emitConcat(ConcatOp concat, const Index &index);
  Coords placeInInput(Operation *remap, const Index &index);
  Coords placeInInput(ReshapeOp reshape, const Index &index);
  Coords placeOfPicks(ValueRange indices, ArrayRef<int64_t> axes, const Index &index);

  Emitter &e;
  const StorageMap &storage;
  Shapes &shapes;
  DenseMap<Value, Value> supplied;
  DenseMap<Value, SmallVector<std::pair<Index, Value>, 1>> emitted;
};

/// The result of an elementwise op, under the emitter's rules for floats.
Value emitOnLanes(Emitter &e, Operation *op, ValueRange operands);

/// The elements of a small constant, in register form.
Value emitConstant(Emitter &e, DenseElementsAttr elements);

} // namespace mlir::graph
