// In which order an op walks over the elements of its operands.

#pragma once

#include "dialect/KernelOps.h"

namespace mlir::graph {

/// Whether `op` is a reshape that only adds or drops axes of size 1.
bool isUnitReshape(Operation *op);

/// Whether some axis of the result spans several axes of the input.
bool mergesAxes(ReshapeOp reshape);

/// Whether `op` is a transpose that takes neighbours in memory apart.
bool movesLastAxis(Operation *op);

/// Whether the elements of the result are a run of those of the input, in order.
bool isDense(Operation *op);

/// Whether two updates are sure to write no element in common.
bool areDisjoint(UpdateSliceOp first, UpdateSliceOp second);

// These two are not for a `cumulative`.

/// The reduced axes of a reduction, counted among those of its domain that are not of size 1.
SmallVector<bool> reducedAxes(Operation *root);

/// Whether `op` sums down the columns of a large tensor. Its threads then share out columns, where
/// those of the kernels around it share out rows.
bool walksColumns(Operation *op);

} // namespace mlir::graph
