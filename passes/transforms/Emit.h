// Small compositions of ops that several transforms emit.

#pragma once

#include "dialect/Regions.h"
#include "dialect/Shapes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::graph {

using Axes = SmallVector<int64_t>;

template <typename... Ops>
bool isOneOf(OperationName name) {
  return ((name.getTypeID() == TypeID::get<Ops>()) || ...);
}

/// `begin`, `begin + 1`, ... up to `end`, which is left out.
Axes axisRange(int64_t begin, int64_t end);

/// Whether `value` is a tensor of floats, which alone have derivatives.
bool holdsFloats(Value value);

/// The bytes of `tensor`, where a dynamic size counts as large.
double pessimisticBytes(Value tensor);

/// The uses, in the regions of `op`, of values from outside it. These need not be in scope yet.
SmallVector<OpOperand *> capturingUses(Operation *op);

/// Zeros of exactly the type of `tensor`.
Value zerosLike(Builder &b, Value tensor);
Value flip(Builder &b, Value input, int64_t axis);

/// The sizes of `type`, of which `dynamicSizes` are those that it leaves open.
Sizes mixedShape(Builder &b, RankedTensorType type, ValueRange dynamicSizes);

/// A stack of no rows has lost its dynamic sizes. This gives it those of `like`.
Value restoreSizes(Builder &b, Value stack, Value like);

/// A label for each axis of a dot, as in `einsum`. `of` uses no negative label.
struct DotLabels {
  Axes lhs, rhs, result;

  static DotLabels of(DotOp dot);
};

/// The product that `labels` describe, with its operands in the order that needs no transpose, if
/// there is one. Each label is in at least two of the three lists.
Value contract(Builder &b, Value lhs, Value rhs, const DotLabels &labels);

/// A `remat` of what `body` emits and returns.
RematOp buildRemat(Builder &b, function_ref<SmallVector<Value>()> body);

/// A function with an empty block and no arguments, named after `source`.
OwningOpRef<func::FuncOp> startFunction(func::FuncOp source, StringRef suffix);
/// Makes `function` return `results`, and gives it the type of its block.
void finishFunction(func::FuncOp function, ArrayRef<Value> results);

} // namespace mlir::graph
