// What a call publishes if it runs out of memory.

#pragma once

#include "dialect/Ops.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::graph {

/// For each op of a fused function that may allocate, the last poll before it, if that saves any
/// variable. `--graph-promote-variables` has seen to it that no assignment lies between the two.
/// The saved values must outlive the op, which is all that this costs.
DenseMap<Operation *, PollOp> findFallbacks(func::FuncOp function);

} // namespace mlir::graph
