// Elementwise ops on scalars and vectors of the LLVM dialect.
//
// In registers a boolean is an i1, an integer is signless, and f16 and bf16 are the f32 of the same
// value. In memory a boolean is an i8, and f16 and bf16 are the i16 of their bits. Each function
// takes scalars or vectors of any one length, emits no branch into the current block, and never
// traps, whatever the operands hold: a vector's unused lanes hold anything.

#pragma once

#include "compiler/codegen/Target.h"
#include "dialect/Ops.h"

namespace mlir::graph {

Type registerType(Type element);
Type memoryType(Type element);
Value fromMemory(ImplicitLocOpBuilder &b, const Target &target, Value stored, Type element);
/// Rounds, if `value` has more precision than `element`.
Value toMemory(ImplicitLocOpBuilder &b, const Target &target, Value value, Type element);
/// Rounds an f32 to the precision of `element` if that is f16 or bf16.
Value roundTo(ImplicitLocOpBuilder &b, const Target &target, Value value, Type element);

/// The result of `op`, which has the `Elementwise` trait. Large functions are added to the
/// enclosing module, once for each type, and called.
Value emitElementwise(ImplicitLocOpBuilder &b, const Target &target, Operation *op,
                      ValueRange operands);

/// One step of a reduction, in register precision.
Value emitCombine(ImplicitLocOpBuilder &b, Reduction kind, Type element, Value lhs, Value rhs);
Value emitCompare(ImplicitLocOpBuilder &b, Comparison comparison, Type element, Value lhs,
                  Value rhs);

} // namespace mlir::graph
