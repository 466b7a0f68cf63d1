// Decides which ops run in which kernel.

#pragma once

#include "dialect/KernelOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <deque>

namespace mlir::graph {

/// The ops of one kernel. An op may be a member of several groups, and a root of one.
struct Group {
  /// The kernel takes the place of this op, the last of its roots.
  Operation *anchor = nullptr;
  /// Both in reverse program order.
  SmallVector<Operation *> members;
  SmallVector<Operation *> roots;
  bool hasMatmul = false;
};

/// `function` must have no dead op.
std::deque<Group> groupOps(func::FuncOp function);

/// From this many multiplications on, a product on a GPU is left to cuBLAS if that is there.
constexpr int64_t kLibraryProduct = int64_t{1} << 24;

/// Whether `op` converts f16 or bf16 to f32.
bool widensHalves(Operation *op);

} // namespace mlir::graph
