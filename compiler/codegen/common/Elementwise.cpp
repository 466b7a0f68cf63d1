#include "compiler/codegen/common/Elementwise.h"

#include "compiler/codegen/math/Conversion.h"
#include "compiler/codegen/math/Division.h"
#include "compiler/codegen/math/Elementary.h"
#include "compiler/codegen/math/Outline.h"
#include "dialect/Builder.h"

#include "llvm/ADT/TypeSwitch.h"

namespace mlir::graph {
namespace {

using math::Expr;
using math::Exprs;

/// For formulas that are the same on every processor.
Expr portable(ImplicitLocOpBuilder &b, Value value) {
  static const Target baseline;
  return {b, baseline, value};
}

Expr less(Expr x, Expr y, Type element) { return isSigned(element) ? x < y : below(x, y); }

Expr compare(Comparison comparison, Type element, Expr x, Expr y) {
  switch (comparison) {
  case Comparison::Eq:
    return x == y;
  case Comparison::Ne:
    return x != y;
  case Comparison::Lt:
    return less(x, y, element);
  case Comparison::Le:
    return isSigned(element) ? x <= y : ~below(y, x);
  case Comparison::Gt:
    return less(y, x, element);
  case Comparison::Ge:
    return compare(Comparison::Le, element, y, x);
  }
  llvm_unreachable("unknown comparison");
}

/// `x` if it is NaN or beats `y`, otherwise `y`.
Expr extremum(Comparison beats, Type element, Expr x, Expr y) {
  // The inner choice is one instruction on x86.
  Expr winner = select(compare(beats, element, x, y), x, y);
  return x.isFloat() ? select(isNaN(x), x, winner) : winner;
}

Expr rotateLeft(Expr x, int count) {
  return x.emit<LLVM::FshlOp>(x.value(), x.value(), x.like(count).value());
}

/// Salmon, Moraes, Dror and Shaw's Threefry-2x32 with 20 rounds.
Expr threefry(Expr key, Expr counter) {
  constexpr int rotations[2][4] = {{13, 15, 26, 6}, {17, 29, 16, 24}};
  Expr keyLow = resize(key, 32), keyHigh = resize(key >> 32, 32);
  Expr schedule[] = {keyLow, keyHigh, keyLow ^ keyHigh ^ 0x1bd11bda};
  Expr low = resize(counter, 32) + keyLow, high = resize(counter >> 32, 32) + keyHigh;
  for (int group = 1; group <= 5; ++group) {
    for (int rotation : rotations[(group - 1) % 2]) {
      low = low + high;
      high = rotateLeft(high, rotation) ^ low;
    }
    low = low + schedule[group % 3];
    high = high + (schedule[(group + 1) % 3] + group);
  }
  return resize(low, 64) | (resize(high, 64) << 32);
}

/// Emits one op from the register values of its operands.
class OpEmitter {
public:
  OpEmitter(Operation *op, Exprs operands)
      : op(op), operands(std::move(operands)), x(this->operands.front()), y(this->operands.back()),
        element(elementOf(op->getOperands().back())) {}

  Expr emit() {
    if (std::optional<Expr> result = emitExact())
      return *result;
    return roundToShort(emitInexact(), element);
  }

private:
  /// The ops whose result needs no rounding to a short float.
  std::optional<Expr> emitExact() {
    return llvm::TypeSwitch<Operation *, std::optional<Expr>>(op)
        .Case([&](NegOp) { return -x; })
        .Case([&](AbsOp) { return x.isFloat() ? abs(x) : select(less(x, 0, element), -x, x); })
        .Case([&](NotOp) { return ~x; })
        .Case([&](FloorOp) { return floor(x); })
        .Case([&](CeilOp) { return ceil(x); })
        .Case([&](TruncOp) { return trunc(x); })
        .Case([&](RoundOp) { return roundEven(x); })
        .Case([&](MaxOp) { return choose(Comparison::Gt, Comparison::Le); })
        .Case([&](MinOp) { return choose(Comparison::Lt, Comparison::Ge); })
        .Case([&](AndOp) { return x & y; })
        .Case([&](OrOp) { return x | y; })
        .Case([&](XorOp) { return x ^ y; })
        .Case([&](ShlOp) { return select(below(y, x.width()), x << shiftCount(), 0); })
        .Case([&](ShrOp) { return shiftRight(); })
        .Case([&](HashOp) { return threefry(x, y); })
        .Case([&](CompareOp op) { return compare(op.getComparison(), element, x, y); })
        .Case([&](SelectOp) { return select(x, operands[1], y); })
        .Case([&](ConvertOp op) { return convert(x, element, elementOf(op)); })
        .Case([&](BitcastOp op) { return bitcast(elementOf(op)); })
        .Default(std::nullopt);
  }

  /// An f32 has over twice the bits of a short float, so arithmetic that rounds to one and then to
  /// the other is still correctly rounded.
  Expr emitInexact() {
    return llvm::TypeSwitch<Operation *, Expr>(op)
        .Case([&](AddOp) { return x + y; })
        .Case([&](SubOp) { return x - y; })
        .Case([&](MulOp) { return x * y; })
        .Case([&](DivOp) { return x / y; })
        .Case([&](FloorDivOp) { return divide().quotient; })
        .Case([&](ModOp) { return divide().remainder; })
        .Case([&](PowOp) { return power(); })
        .Case([&](SqrtOp) { return sqrt(x); })
        .Case([&](ExpOp) { return exp(x); })
        .Case([&](LogOp) { return log(x); })
        .Case([&](Log2Op) { return log2(x); })
        .Case([&](LogisticOp) { return logistic(x); })
        .Case([&](TanhOp) { return tanh(x); })
        .Case([&](ErfOp) { return x.isSingle() ? erf(x) : call(math::erf); })
        .Case([&](Expm1Op) { return call(math::expm1); })
        .Case([&](Log1pOp) { return call(math::log1p); })
        .Case([&](Log10Op) { return call(math::log10); })
        .Case([&](SinOp) { return call(math::sin); })
        .Case([&](CosOp) { return call(math::cos); })
        .Case([&](TanOp) { return call(math::tan); })
        .Case([&](AsinOp) { return call(math::asin); })
        .Case([&](AcosOp) { return call(math::acos); })
        .Case([&](AtanOp) { return call(math::atan); })
        .Case([&](Atan2Op) { return call(math::atan2); })
        .Case([&](SinhOp) { return call(math::sinh); })
        .Case([&](CoshOp) { return call(math::cosh); })
        .Case([&](AsinhOp) { return call(math::asinh); })
        .Case([&](AcoshOp) { return call(math::acosh); })
        .Case([&](AtanhOp) { return call(math::atanh); })
        .Default([&](Operation *) -> Expr {
          llvm::reportFatalInternalError("add " + op->getName().getStringRef() +
                                         " to compiler/codegen/common/Elementwise.cpp");
        });
  }

  Expr call(Expr (*function)(Expr)) {
    return callOutlined(op->getName().stripDialect(), operands,
                        [&](ArrayRef<Expr> given) -> Exprs { return {function(given[0])}; })[0];
  }

  Expr call(Expr (*function)(Expr, Expr)) {
    return callOutlined(op->getName().stripDialect(), operands, [&](ArrayRef<Expr> given) -> Exprs {
      return {function(given[0], given[1])};
    })[0];
  }

  /// The last operand, if the graph says what it is.
  template <typename Attr>
  Attr knownRhs() {
    return dyn_cast_if_present<Attr>(knownElement(op->getOperands().back()));
  }

  Expr choose(Comparison beats, Comparison loses) {
    // Against a number, one comparison also passes a NaN through.
    if (auto known = knownRhs<FloatAttr>(); known && !known.getValue().isNaN())
      return select(compare(loses, element, x, y), y, x);
    return extremum(beats, element, x, y);
  }

  /// For a shift whose result is replaced if the count is too large. LLVM 22 leaves that to PTX's
  /// shifts, which see only the low 32 bits of a count, so a longer one is clamped first.
  Expr shiftCount() {
    return x.target().isGpu && x.width() == 64 ? select(below(y, 64), y, 64) : y;
  }

  Expr shiftRight() {
    Expr inRange = below(y, x.width());
    return isSigned(element) ? shiftRightSigned(x, select(inRange, y, x.width() - 1))
                             : select(inRange, x >> shiftCount(), 0);
  }

  Expr bitcast(Type to) {
    Expr bits = math::isShortFloat(element) ? encodeShort(x, element) : x;
    return math::isShortFloat(to) ? decodeShort(bits, to)
                                  : bits.castTo<LLVM::BitcastOp>(registerType(to));
  }

  math::DivMod divide() {
    if (x.isFloat())
      return divideFloats(x, y);
    if (auto known = knownRhs<IntegerAttr>()) {
      APInt divisor = known.getValue();
      if (isSigned(element) ? divisor.isStrictlyPositive() : !divisor.isZero())
        return divideByConstant(x, divisor.getZExtValue(), isSigned(element));
    }
    return divideIntegers(x, y, isSigned(element));
  }

  Expr power() {
    if (!x.isFloat()) {
      auto known = knownRhs<IntegerAttr>();
      return known ? integerPowByConstant(x, known.getValue().getZExtValue())
                   : call(math::integerPow);
    }
    if (auto known = knownRhs<FloatAttr>())
      if (std::optional<Expr> result = powByConstant(x, known.getValueAsDouble()))
        return *result;
    return x.isSingle() ? pow(x, y) : call(math::pow);
  }

  Operation *op;
  Exprs operands;
  /// The first operand and the last.
  Expr x, y;
  /// Of the last operand, as the graph has it.
  Type element;
};

} // namespace

Type registerType(Type element) {
  if (math::isShortFloat(element))
    return Float32Type::get(element.getContext());
  if (element.isUnsignedInteger())
    return IntegerType::get(element.getContext(), element.getIntOrFloatBitWidth());
  return element;
}

Type memoryType(Type element) {
  if (element.isF32() || element.isF64())
    return element;
  return IntegerType::get(element.getContext(), 8 * byteWidth(element));
}

Value fromMemory(ImplicitLocOpBuilder &b, const Target &target, Value stored, Type element) {
  Expr x(b, target, stored);
  if (isBool(element))
    return (x != 0).value();
  return math::isShortFloat(element) ? decodeShort(x, element).value() : stored;
}

Value toMemory(ImplicitLocOpBuilder &b, const Target &target, Value value, Type element) {
  Expr x(b, target, value);
  if (isBool(element))
    return resize(x, 8).value();
  return math::isShortFloat(element) ? encodeShort(x, element).value() : value;
}

Value roundTo(ImplicitLocOpBuilder &b, const Target &target, Value value, Type element) {
  return roundToShort(Expr(b, target, value), element).value();
}

Value emitElementwise(ImplicitLocOpBuilder &b, const Target &target, Operation *op,
                      ValueRange operands) {
  Exprs wrapped;
  for (Value operand : operands)
    wrapped.emplace_back(b, target, operand);
  return OpEmitter(op, std::move(wrapped)).emit().value();
}

Value emitCombine(ImplicitLocOpBuilder &b, Reduction kind, Type element, Value lhs, Value rhs) {
  Expr x = portable(b, lhs), y = portable(b, rhs);
  switch (kind) {
  case Reduction::Sum:
    return (x + y).value();
  case Reduction::Prod:
    return (x * y).value();
  case Reduction::Max:
    return extremum(Comparison::Gt, element, x, y).value();
  case Reduction::Min:
    return extremum(Comparison::Lt, element, x, y).value();
  }
  llvm_unreachable("unknown reduction");
}

Value emitCompare(ImplicitLocOpBuilder &b, Comparison comparison, Type element, Value lhs,
                  Value rhs) {
  return compare(comparison, element, portable(b, lhs), portable(b, rhs)).value();
}

} // namespace mlir::graph
