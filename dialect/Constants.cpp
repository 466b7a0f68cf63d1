#include "dialect/Constants.h"

#include "dialect/Builder.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/APSInt.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::graph {
namespace {

constexpr int64_t kMaxElements = 256;
constexpr auto kNearest = APFloat::rmNearestTiesToEven;

/// Elements of every type are held as their bits.
using Elements = SmallVector<APInt, 1>;
using MaybeBits = std::optional<APInt>;

bool isSmall(Value tensor) {
  return typeOf(tensor).hasStaticShape() && typeOf(tensor).getNumElements() <= kMaxElements;
}

APFloat asFloat(Type element, const APInt &bits) {
  return {cast<FloatType>(element).getFloatSemantics(), bits};
}

/// Which NaN an op gives is up to the hardware.
MaybeBits unlessNaN(const APFloat &value) {
  return value.isNaN() ? MaybeBits() : value.bitcastToAPInt();
}

APInt truth(bool value) { return {1, value ? 1U : 0U}; }

std::optional<Elements> elementsOf(Value tensor) {
  if (!isSmall(tensor))
    return std::nullopt;
  if (TypedAttr element = splatElement(tensor)) {
    auto real = dyn_cast<FloatAttr>(element);
    return Elements(typeOf(tensor).getNumElements(), real ? real.getValue().bitcastToAPInt()
                                                          : cast<IntegerAttr>(element).getValue());
  }
  auto constant = tensor.getDefiningOp<ConstantOp>();
  if (!constant)
    return std::nullopt;
  if (!isFloat(elementOf(tensor)))
    return Elements(constant.getElements().getValues<APInt>());
  return llvm::map_to_vector<1>(constant.getElements().getValues<APFloat>(),
                                [](const APFloat &value) { return value.bitcastToAPInt(); });
}

DenseElementsAttr toAttribute(RankedTensorType type, ArrayRef<APInt> elements) {
  if (!isFloat(type.getElementType()))
    return DenseElementsAttr::get(type, elements);
  auto toFloat = [&](const APInt &bits) { return asFloat(type.getElementType(), bits); };
  return DenseElementsAttr::get(type, llvm::map_to_vector(elements, toFloat));
}

//===----------------------------------------------------------------------===//
// One element
//===----------------------------------------------------------------------===//

template <typename Number>
bool holds(Comparison comparison, const Number &a, const Number &b) {
  switch (comparison) {
  case Comparison::Eq:
    return a == b;
  case Comparison::Ne:
    return a != b;
  case Comparison::Lt:
    return a < b;
  case Comparison::Le:
    return a <= b;
  case Comparison::Gt:
    return a > b;
  case Comparison::Ge:
    return a >= b;
  }
  llvm_unreachable("unknown comparison");
}

/// A unary op has its operand as both `a` and `b`.
MaybeBits onFloats(Operation *op, APFloat a, const APFloat &b) {
  if (auto compare = dyn_cast<CompareOp>(op))
    return truth(holds(compare.getComparison(), a, b));
  auto rounded = [&](APFloat::roundingMode mode) {
    a.roundToIntegral(mode);
    return a;
  };
  std::optional<APFloat> result =
      llvm::TypeSwitch<Operation *, std::optional<APFloat>>(op)
          .Case([&](NegOp) { return -a; })
          .Case([&](AbsOp) { return abs(a); })
          .Case([&](FloorOp) { return rounded(APFloat::rmTowardNegative); })
          .Case([&](CeilOp) { return rounded(APFloat::rmTowardPositive); })
          .Case([&](TruncOp) { return rounded(APFloat::rmTowardZero); })
          .Case([&](RoundOp) { return rounded(kNearest); })
          .Case([&](AddOp) { return a + b; })
          .Case([&](SubOp) { return a - b; })
          .Case([&](MulOp) { return a * b; })
          .Case([&](DivOp) { return a / b; })
          .Case([&](MaxOp) { return a.isNaN() || a > b ? a : b; })
          .Case([&](MinOp) { return a.isNaN() || a < b ? a : b; })
          .Default(std::nullopt);
  return result ? unlessNaN(*result) : std::nullopt;
}

MaybeBits divide(const APSInt &a, const APSInt &b, bool remainder) {
  if (b.isZero())
    return std::nullopt;
  bool overflow = false;
  APInt quotient = a.isSigned() ? a.sfloordiv_ov(b, overflow) : a.udiv(b);
  return remainder ? APInt(a) - quotient * b : quotient;
}

MaybeBits onIntegers(Operation *op, const APSInt &a, const APSInt &b) {
  // As unsigned, a negative count is too great as well.
  auto count = static_cast<unsigned>(b.APInt::getLimitedValue(a.getBitWidth()));
  return llvm::TypeSwitch<Operation *, MaybeBits>(op)
      .Case([&](CompareOp op) { return truth(holds(op.getComparison(), a, b)); })
      .Case([&](NegOp) { return -a; })
      .Case([&](AbsOp) { return a.isNegative() ? -a : a; })
      .Case([&](NotOp) { return ~a; })
      .Case([&](AddOp) { return a + b; })
      .Case([&](SubOp) { return a - b; })
      .Case([&](MulOp) { return a * b; })
      .Case([&](FloorDivOp) { return divide(a, b, /*remainder=*/false); })
      .Case([&](ModOp) { return divide(a, b, /*remainder=*/true); })
      .Case([&](MaxOp) { return std::max(a, b); })
      .Case([&](MinOp) { return std::min(a, b); })
      .Case([&](AndOp) { return a & b; })
      .Case([&](OrOp) { return a | b; })
      .Case([&](XorOp) { return a ^ b; })
      .Case([&](ShlOp) { return a << count; })
      .Case([&](ShrOp) { return a >> count; })
      .Default(std::nullopt);
}

MaybeBits convert(const APInt &bits, Type from, Type to) {
  bool inexact = false;
  if (isBool(to))
    return truth(isFloat(from) ? !asFloat(from, bits).isZero() : !bits.isZero());
  if (auto real = dyn_cast<FloatType>(to)) {
    APFloat result = isFloat(from) ? asFloat(from, bits) : APFloat(real.getFloatSemantics());
    if (isFloat(from))
      result.convert(real.getFloatSemantics(), kNearest, &inexact);
    else
      result.convertFromAPInt(bits, isSigned(from), kNearest);
    return unlessNaN(result);
  }
  if (!isFloat(from))
    return APSInt(bits, !isSigned(from)).extOrTrunc(to.getIntOrFloatBitWidth());
  APSInt result(to.getIntOrFloatBitWidth(), !isSigned(to));
  asFloat(from, bits).convertToInteger(result, APFloat::rmTowardZero, &inexact);
  return result;
}

MaybeBits elementwise(Operation *op, ArrayRef<Elements> operands, int64_t place) {
  const APInt &a = operands.front()[place], &b = operands.back()[place];
  Type element = elementOf(op->getOperand(0));
  if (isa<SelectOp>(op))
    return a.isOne() ? operands[1][place] : b;
  if (isa<BitcastOp>(op))
    return a;
  if (isa<ConvertOp>(op))
    return convert(a, element, elementOf(op->getResult(0)));
  if (isFloat(element))
    return onFloats(op, asFloat(element, a), asFloat(element, b));
  return onIntegers(op, APSInt(a, !isSigned(element)), APSInt(b, !isSigned(element)));
}

/// The offsets of a slice are constants.
APInt remapped(Operation *op, ArrayRef<Elements> operands, int64_t place) {
  if (isa<ReshapeOp>(op))
    return operands.front()[place];
  SmallVector<int64_t> index =
      delinearize(place, computeStrides(typeOf(op->getResult(0)).getShape()));
  size_t source = 0;
  if (auto transpose = dyn_cast<TransposeOp>(op)) {
    applyPermutationToVector(index, invertPermutationVector(transpose.getPermutation()));
  } else if (auto slice = dyn_cast<SliceOp>(op)) {
    for (auto [i, offset, stride] :
         llvm::zip_equal(index, slice.getMixedOffsets(), slice.getStrides()))
      i = *knownSize(offset) + i * stride;
  } else {
    uint64_t axis = cast<ConcatOp>(op).getAxis();
    while (index[axis] >= typeOf(op->getOperand(source)).getDimSize(axis))
      index[axis] -= typeOf(op->getOperand(source++)).getDimSize(axis);
  }
  return operands[source]
                 [linearize(index, computeStrides(typeOf(op->getOperand(source)).getShape()))];
}

} // namespace

TypedAttr splatElement(Value tensor) {
  if (auto broadcast = tensor.getDefiningOp<BroadcastOp>())
    tensor = broadcast.getInput();
  return tensor.getDefiningOp<ConstantOp>() ? knownElement(tensor) : TypedAttr();
}

DenseElementsAttr evaluate(Operation *op) {
  bool isRemap = isa<ReshapeOp, TransposeOp, SliceOp, ConcatOp>(op);
  if ((!isRemap && !op->hasTrait<Elementwise>()) || !isSmall(op->getResult(0)))
    return {};
  SmallVector<Elements, 3> operands;
  for (Value operand : op->getOperands()) {
    std::optional<Elements> elements = elementsOf(operand);
    if (!elements)
      return {};
    operands.push_back(std::move(*elements));
  }
  if (isRemap && mayRaise(op))
    return {};

  RankedTensorType type = typeOf(op->getResult(0));
  Elements results;
  for (int64_t place = 0; place < type.getNumElements(); ++place) {
    MaybeBits bits = isRemap ? remapped(op, operands, place) : elementwise(op, operands, place);
    if (!bits)
      return {};
    results.push_back(*bits);
  }
  return toAttribute(type, results);
}

} // namespace mlir::graph
