// The innermost step of a matmul: a tile of the result, held in registers while its sums are made.

#pragma once

#include "compiler/codegen/common/Emitter.h"

namespace mlir::graph {

/// Strides count elements.
struct Matrix {
  Value data;
  Int rowStride;
  Int columnStride = 1;
};

/// The width of the tile that needs the fewest instructions for each product.
int64_t tileRowBytes(const Target &target);

struct TileShape {
  /// The tallest tile of a width that leaves registers for one row of the right factor and for a
  /// broadcast.
  static TileShape tallest(const Target &target, Type element, int64_t columns);

  int64_t columns() const { return lanes * vectors; }

  Type element;
  int64_t rows;
  int64_t vectors;
  int64_t lanes;
};

/// `result = lhs * rhs` over `depth`, added to the old result if `accumulate`. The columns of `rhs`
/// and `result` are adjacent. Constants are compiled in, and equal tiles share one function.
void emitTile(Emitter &e, const TileShape &shape, const Matrix &lhs, const Matrix &rhs,
              const Matrix &result, Int depth, Value accumulate);

} // namespace mlir::graph
