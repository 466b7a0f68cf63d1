#include "compiler/reference/Rules.h"

#include <bit>
#include <cmath>

namespace mlir::graph::reference {
namespace {

//===----------------------------------------------------------------------===//
// Floats
//===----------------------------------------------------------------------===//

/// The quotient and the remainder of Python and NumPy, in the precision of T.
template <typename T>
std::pair<T, T> floorDivide(T x, T y) {
  T remainder = std::fmod(x, y);
  if (y == 0)
    return {x / y, remainder};
  T quotient = (x - remainder) / y;
  if (remainder != 0 && (remainder < 0) != (y < 0)) {
    remainder += y;
    quotient -= 1;
  }
  // The quotient is an integer but for rounding.
  T whole = std::floor(quotient);
  whole += quotient - whole > T(0.5) ? 1 : 0;
  return {quotient == 0 ? std::copysign(T(0), x / y) : whole,
          remainder == 0 ? std::copysign(T(0), y) : remainder};
}

/// Arithmetic is done in T: double for f64, and otherwise float, which has so many more bits than
/// f16 and bf16 that rounding twice is as rounding once. Elementary functions are done in `Real`.
template <typename T>
FloatRule floatRule(StringRef name) {
#define RULE(Op, result)                                                                           \
  if (name == Op::getOperationName())                                                              \
  return [](Real x, Real y) -> Real { return (result); }
  RULE(AddOp, T(x) + T(y));
  RULE(SubOp, T(x) - T(y));
  RULE(MulOp, T(x) * T(y));
  RULE(DivOp, T(x) / T(y));
  RULE(FloorDivOp, floorDivide(T(x), T(y)).first);
  RULE(ModOp, floorDivide(T(x), T(y)).second);
  RULE(SqrtOp, std::sqrt(T(x)));
  RULE(NegOp, -x);
  RULE(AbsOp, std::fabs(x));
  RULE(FloorOp, std::floor(x));
  RULE(CeilOp, std::ceil(x));
  RULE(TruncOp, std::trunc(x));
  RULE(RoundOp, std::rint(x));
  RULE(ExpOp, std::exp(x));
  RULE(Expm1Op, std::expm1(x));
  RULE(LogOp, std::log(x));
  RULE(Log1pOp, std::log1p(x));
  RULE(Log2Op, std::log2(x));
  RULE(Log10Op, std::log10(x));
  RULE(LogisticOp, 1 / (1 + std::exp(-x)));
  RULE(ErfOp, std::erf(x));
  RULE(SinOp, std::sin(x));
  RULE(CosOp, std::cos(x));
  RULE(TanOp, std::tan(x));
  RULE(AsinOp, std::asin(x));
  RULE(AcosOp, std::acos(x));
  RULE(AtanOp, std::atan(x));
  RULE(SinhOp, std::sinh(x));
  RULE(CoshOp, std::cosh(x));
  RULE(TanhOp, std::tanh(x));
  RULE(AsinhOp, std::asinh(x));
  RULE(AcoshOp, std::acosh(x));
  RULE(AtanhOp, std::atanh(x));
  RULE(PowOp, std::pow(x, y));
  RULE(Atan2Op, std::atan2(x, y));
#undef RULE
  return nullptr;
}

//===----------------------------------------------------------------------===//
// Booleans and integers
//===----------------------------------------------------------------------===//

/// The result is then wrapped to `width` bits.
using IntegerRule = Integer (*)(Integer x, Integer y, int width);

Integer modulo(Integer x, Integer y) { return (x % y + y) % y; }

uint64_t power(uint64_t base, uint64_t exponent) {
  return exponent == 0 ? 1 : (exponent % 2 == 1 ? base : 1) * power(base * base, exponent / 2);
}

/// Salmon and others, "Parallel random numbers: as easy as 1, 2, 3".
uint64_t threefry(uint64_t key, uint64_t counter) {
  constexpr int rotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
  const uint32_t keys[] = {uint32_t(key), uint32_t(key >> 32),
                           uint32_t(key ^ key >> 32 ^ 0x1bd11bda)};
  uint32_t low = uint32_t(counter) + keys[0];
  uint32_t high = uint32_t(counter >> 32) + keys[1];
  for (uint32_t round = 1; round <= 20; ++round) {
    low += high;
    high = std::rotl(high, rotations[(round - 1) % 8]) ^ low;
    if (round % 4 == 0) {
      low += keys[round / 4 % 3];
      high += keys[(round / 4 + 1) % 3] + round / 4;
    }
  }
  return uint64_t(high) << 32 | low;
}

IntegerRule integerRule(StringRef name) {
#define RULE(Op, result)                                                                           \
  if (name == Op::getOperationName())                                                              \
  return [](Integer x, Integer y, int width) -> Integer { return (result); }
  RULE(AddOp, x + y);
  RULE(SubOp, x - y);
  RULE(MulOp, uint64_t(x) * uint64_t(y));
  RULE(FloorDivOp, (x - modulo(x, y)) / y);
  RULE(ModOp, modulo(x, y));
  RULE(PowOp, power(x, y));
  RULE(NegOp, -x);
  RULE(AbsOp, x < 0 ? -x : x);
  RULE(NotOp, ~x);
  RULE(AndOp, x & y);
  RULE(OrOp, x | y);
  RULE(XorOp, x ^ y);
  RULE(ShlOp, y >= 0 && y < width ? x << y : 0);
  RULE(ShrOp, x >> (y >= 0 && y < width ? y : width));
  RULE(HashOp, threefry(x, y));
#undef RULE
  return nullptr;
}

//===----------------------------------------------------------------------===//
// Any element type
//===----------------------------------------------------------------------===//

bool holds(Comparison comparison, Real x, Real y) {
  switch (comparison) {
  case Comparison::Eq:
    return x == y;
  case Comparison::Ne:
    return x != y;
  case Comparison::Lt:
    return x < y;
  case Comparison::Le:
    return x <= y;
  case Comparison::Gt:
    return x > y;
  case Comparison::Ge:
    return x >= y;
  }
  llvm_unreachable("unknown comparison");
}

Integer saturate(Real value, Type integer) {
  Integer span = Integer(1) << integer.getIntOrFloatBitWidth();
  Integer least = integer.isUnsignedInteger() ? 0 : -span / 2;
  return std::isnan(value) ? 0 : Integer(std::clamp(value, Real(least), Real(least + span - 1)));
}

void convert(const Array &input, int64_t i, Type element, Array &result) {
  if (isFloat(element))
    result.setReal(i, input.real(i));
  else if (isBool(element))
    result.setInteger(i, input.real(i) != 0 ? 1 : 0);
  else
    result.setInteger(i, input.holdsFloats() ? saturate(input.real(i), element) : input.integer(i));
}

} // namespace

FloatRule floatRuleOf(StringRef name) { return floatRule<double>(name); }

bool computeElementwise(Operation *op, const Values &values, Array &result) {
  if (!op->hasTrait<Elementwise>())
    return false;
  const Array &x = values[op->getOperands().front()];
  const Array &y = values[op->getOperands().back()];
  Type element = elementOf(op->getResult(0));
  auto each = [&](function_ref<void(int64_t)> compute) {
    for (int64_t i = 0; i < result.count(); ++i)
      compute(i);
    return true;
  };

  if (isa<BitcastOp>(op))
    return each([&](int64_t i) { result.copy(i, x, i); });
  if (isa<ConvertOp>(op))
    return each([&](int64_t i) { convert(x, i, element, result); });
  if (auto select = dyn_cast<SelectOp>(op)) {
    const Array &onTrue = values[select.getOnTrue()];
    return each([&](int64_t i) { result.copy(i, x.integer(i) != 0 ? onTrue : y, i); });
  }
  if (auto compare = dyn_cast<CompareOp>(op)) {
    Comparison comparison = compare.getComparison();
    return each([&](int64_t i) { result.setInteger(i, holds(comparison, x.real(i), y.real(i))); });
  }
  if (isa<MaxOp, MinOp>(op)) {
    Comparison wins = isa<MaxOp>(op) ? Comparison::Gt : Comparison::Lt;
    return each([&](int64_t i) {
      result.copy(i, std::isnan(x.real(i)) || holds(wins, x.real(i), y.real(i)) ? x : y, i);
    });
  }
  StringRef name = op->getName().getStringRef();
  if (isFloat(element)) {
    FloatRule rule = element.isF64() ? floatRule<double>(name) : floatRule<float>(name);
    return rule && each([&](int64_t i) { result.setReal(i, rule(x.real(i), y.real(i))); });
  }
  IntegerRule rule = integerRule(name);
  int width = static_cast<int>(element.getIntOrFloatBitWidth());
  return rule &&
         each([&](int64_t i) { result.setInteger(i, rule(x.integer(i), y.integer(i), width)); });
}

} // namespace mlir::graph::reference
