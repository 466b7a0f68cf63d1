// The graph dialect, its types and the traits of its op families.

#pragma once

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "dialect/Dialect.h.inc"
#include "dialect/Enums.h.inc"
#define GET_TYPEDEF_CLASSES
#include "dialect/Types.h.inc"

namespace mlir::graph {

// Classes of element types. The boolean is no integer and no number.
inline bool isBool(Type type) { return type.isSignlessInteger(1); }
inline bool isFloat(Type type) {
  return isa<Float16Type, BFloat16Type, Float32Type, Float64Type>(type);
}
inline bool isInteger(Type type) {
  auto integer = dyn_cast<IntegerType>(type);
  return integer && !integer.isSigned() &&
         llvm::is_contained({8U, 16U, 32U, 64U}, integer.getWidth());
}
/// False is less than true, so the boolean counts as unsigned.
inline bool isSigned(Type type) { return !isBool(type) && !type.isUnsignedInteger(); }
inline bool isIndex(Type type) { return type.isSignlessInteger(64); }
inline bool isRandomBits(Type type) { return type.isUnsignedInteger(64); }
inline bool isNumber(Type type) { return isInteger(type) || isFloat(type); }
inline bool isBoolOrInteger(Type type) { return isBool(type) || isInteger(type); }
inline bool isString(Type type) { return isa<StringType>(type); }
inline bool isHandle(Type type) { return isa<StringType, ResourceType>(type); }
inline bool isElementType(Type type) { return isBool(type) || isNumber(type) || isHandle(type); }

/// The bytes that one element takes in memory.
inline int64_t byteWidth(Type element) {
  return isHandle(element) ? 8 : (element.getIntOrFloatBitWidth() + 7) / 8;
}

inline bool isScalarOfWidth(Type type, unsigned width) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && tensor.getRank() == 0 && tensor.getElementType().isSignlessInteger(width);
}

template <typename Element>
bool isScalarOf(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && tensor.getRank() == 0 && isa<Element>(tensor.getElementType());
}

inline bool holdsHandles(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && isHandle(tensor.getElementType());
}

inline Type boolsLike(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? tensor.clone(IntegerType::get(type.getContext(), 1)) : type;
}

/// What ODS states of a unary or binary op, whose operands and result have one type.
struct ScalarFunction {
  StringLiteral name;
  unsigned arity;
  /// The element types that it is defined for, as a test and in words.
  bool (*takes)(Type element);
  StringLiteral domain;
  /// Whether a float result may be off by 4 ULP. Otherwise there is one right answer.
  bool isElementary;
};

inline RankedTensorType typeOf(Value tensor) { return cast<RankedTensorType>(tensor.getType()); }
inline Type elementOf(Value tensor) { return typeOf(tensor).getElementType(); }
inline int64_t rankOf(Value tensor) { return typeOf(tensor).getRank(); }

/// Refuses a tensor type with an encoding, or whose static sizes make too many bytes to count.
LogicalResult verifyPlainTensor(Operation *op, Type type);
LogicalResult verifyPlainTensors(Operation *op);
/// Refuses an op that would compute with strings or resources.
LogicalResult verifyHandles(Operation *op);

/// False only if the value op `op` gives a result whenever its operands have been computed.
bool mayRaise(Operation *op);

/// An earlier value or a constant that is exactly the result of the value op `op`, or null. An op
/// that could raise where its replacement would not is left alone.
OpFoldResult foldValueOp(Operation *op);

template <typename ConcreteOp>
struct PlainTensors : OpTrait::TraitBase<ConcreteOp, PlainTensors> {
  static LogicalResult verifyTrait(Operation *op) { return verifyPlainTensors(op); }
};

template <typename ConcreteOp>
struct RaisesOnBadInput : OpTrait::TraitBase<ConcreteOp, RaisesOnBadInput> {
  Speculation::Speculatability getSpeculatability() {
    return mayRaise(this->getOperation()) ? Speculation::NotSpeculatable
                                          : Speculation::Speculatable;
  }
  static OpFoldResult foldTrait(Operation *op, ArrayRef<Attribute>) { return foldValueOp(op); }
};

template <typename ConcreteOp>
struct Elementwise : OpTrait::TraitBase<ConcreteOp, Elementwise> {};

template <typename ConcreteOp>
struct Remap : OpTrait::TraitBase<ConcreteOp, Remap> {};

/// The runtime library carries the op out: see `HostCall`.
template <typename ConcreteOp>
struct CallsHost : OpTrait::TraitBase<ConcreteOp, CallsHost> {};

template <typename ConcreteOp>
struct Internal : OpTrait::TraitBase<ConcreteOp, Internal> {};

/// What printing, raising and calling the host all write, which keeps them in order.
struct HostResource : SideEffects::Resource::Base<HostResource> {
  StringRef getName() final { return "Host"; }
};

} // namespace mlir::graph
