// The rules for a whole program, which no single op can check.

#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::graph {

/// Checks that `function`, whose ops verify, is one block of graph ops that takes tensors and
/// variables, returns tensors, and keeps within the limits, so that passes may recurse over its
/// regions and axes. Emits an error if not.
LogicalResult verifyProgram(func::FuncOp function);

} // namespace mlir::graph
