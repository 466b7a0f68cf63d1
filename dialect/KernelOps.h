// The ops that a graph is lowered to, and the classes that lowering sorts ops and values into.

#pragma once

#include "dialect/Devices.h"
#include "dialect/Ops.h"

#define GET_OP_CLASSES
#include "dialect/KernelOps.h.inc"

namespace mlir::graph {

constexpr int64_t kMaxRegisterElements = 64;

/// Whether `tensor` has a static shape, with at least one element and at most that many.
bool isSmall(Value tensor);

/// Whether `tensor` is an SSA vector in the host's code, as it is if it is small and on the host.
/// Every other tensor has a buffer.
bool livesInRegisters(Value tensor);

/// Whether any one element of the result can be computed alone, with no loop.
bool isPointwise(Operation *op);

/// Whether `op` keeps a running result along some axes of its operand.
bool isReduction(Operation *op);

/// Whether `op` is computed on registers where it stands, outside any fusion.
bool isRegisterOp(Operation *op);

/// The operand that a root of a fusion writes into, or null.
OpOperand *updatedOperand(Operation *op);

/// The tensor whose shape the loops of a root range over.
Value domainOf(Operation *root);

/// The sizes of `tensor` other than 1.
SmallVector<int64_t> squeezedShape(Value tensor);

/// The width of the panels that `columns` columns are cut into: `widest`, or a power of two from
/// `narrowest` up if that needs much less padding.
int64_t choosePanelWidth(int64_t columns, int64_t narrowest, int64_t widest);

/// The number of elements, with a guess for each dynamic size.
double estimateElements(Value tensor);

/// About how many vector instructions one vector of the result of `op` takes.
int estimateCost(Operation *op);

} // namespace mlir::graph
