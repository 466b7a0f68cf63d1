#include "compiler/frontend/ops/Fail.h"
#include "compiler/frontend/ops/Promotion.h"
#include "compiler/frontend/ops/Shapes.h"

#include <graphjit/ops/creation.h>
#include <graphjit/ops/elementwise.h>
#include <graphjit/ops/types.h>

#include <cmath>

namespace graphjit {

using namespace detail;
using prim::Comparison;

namespace {

using Pair = std::pair<Tensor, Tensor>;

template <typename Op>
Tensor binary(const Pair &operands) {
  Tensors stretched = stretchOperands({operands.first, operands.second});
  return prim::binary<Op>(stretched[0], stretched[1]);
}

template <typename Op>
Tensor floatUnary(const char *name, const Operand &x) {
  OpScope scope(name, x.where);
  return prim::unary<Op>(asFloat(x.tensor));
}

template <typename Op>
Tensor rounding(const char *name, const Operand &x) {
  OpScope scope(name, x.where);
  return is_floating(x.tensor.dtype()) ? prim::unary<Op>(x.tensor) : x.tensor;
}

/// An op that is `OnBooleans` for booleans.
template <typename Op, typename OnBooleans>
Tensor arithmetic(const char *name, const Operand &lhs, const Operand &rhs) {
  OpScope scope(name, lhs.where);
  Pair operands = unify(lhs.tensor, rhs.tensor);
  return operands.first.dtype() == bool_ ? binary<OnBooleans>(operands) : binary<Op>(operands);
}

/// An op that takes booleans as int8, as NumPy does.
template <typename Op>
Tensor numeric(const char *name, const Operand &lhs, const Operand &rhs) {
  OpScope scope(name, lhs.where);
  auto [x, y] = unify(lhs.tensor, rhs.tensor);
  if (x.dtype() == bool_)
    return binary<Op>({x.astype(int8), y.astype(int8)});
  return binary<Op>({x, y});
}

template <typename Op>
Tensor bitwise(const char *name, const Operand &lhs, const Operand &rhs) {
  OpScope scope(name, lhs.where);
  if (is_floating(result_type({lhs.tensor, rhs.tensor})))
    fail<TypeError>("needs booleans or integers that have a common dtype, not ", lhs.tensor.dtype(),
                    " and ", rhs.tensor.dtype(), "; convert with astype");
  if (llvm::is_one_of<Op, ir::ShlOp, ir::ShrOp>::value)
    return numeric<Op>(name, lhs, rhs);
  return binary<Op>(unify(lhs.tensor, rhs.tensor));
}

template <typename Op>
Tensor logical(const char *name, const Operand &lhs, const Operand &rhs) {
  OpScope scope(name, lhs.where);
  return binary<Op>({asBool(lhs.tensor), asBool(rhs.tensor)});
}

Tensor comparePromoted(Comparison comparison, const Tensor &lhs, const Tensor &rhs) {
  auto [x, y] = unify(lhs, rhs);
  Tensors stretched = stretchOperands({x, y});
  return prim::compare(comparison, stretched[0], stretched[1]);
}

Tensor comparison(const char *name, Comparison kind, const Operand &lhs, const Operand &rhs) {
  OpScope scope(name, lhs.where);
  const Tensor &x = lhs.tensor;
  const Tensor &y = rhs.tensor;
  if (!is_integer(x.dtype()) || !is_integer(y.dtype()) || is_integer(result_type({x, y})))
    return comparePromoted(kind, x, y);
  // A signed integer and a uint64 promote to a float, which keeps their order only for certain if
  // one is negative.
  return where((x < 0) | (y < 0), comparePromoted(kind, x, y),
               comparePromoted(kind, x.astype(uint64), y.astype(uint64)));
}

void refuseBooleans(const Tensor &x, const char *instead) {
  if (x.dtype() == bool_)
    fail<TypeError>("is not defined for booleans; use ", instead, ", or convert with astype");
}

/// The bits of the floats `x`, as signed integers.
Tensor bitsOf(const Tensor &x) {
  int width = itemsize(x.dtype());
  return bitcast(x, width == 2 ? int16 : width == 4 ? int32 : int64);
}

/// The greater operand and the other. Unlike a maximum and a minimum, they part at a tie, so that a
/// smooth function of them has the right derivatives there.
Pair ordered(const Tensor &x, const Tensor &y) {
  Tensor isGreater = x > y;
  return {where(isGreater, x, y), where(isGreater, y, x)};
}

/// Scales, rounds and scales back, which is NumPy's way and has its last bits.
Tensor roundFloats(const Tensor &x, int64_t decimals) {
  if (itemsize(x.dtype()) < 4)
    return roundFloats(asWideFloat(x), decimals).astype(x.dtype());
  double scale = std::pow(10.0, std::abs(static_cast<double>(decimals)));
  Tensor steps = round(decimals > 0 ? x * scale : x / scale);
  // The scale may be infinite. A number that overflows under it has no such digits to lose.
  Tensor result = decimals > 0 ? steps / scale : where(steps == 0, steps, steps * scale);
  return where(isfinite(steps), result, x);
}

Tensor roundIntegers(const Tensor &x, int64_t decimals) {
  checkAtLeast("decimals for integers", decimals, -std::numeric_limits<int64_t>::digits10);
  int64_t step = 1;
  for (int64_t place = decimals; place < 0; ++place)
    step *= 10;
  Tensor wide = x.is_weak() || x.dtype() == uint64 ? x : x.astype(int64);
  Tensor steps = floor_divide(wide, step);
  // An odd count of steps tips a tie upwards.
  Tensor result = where(wide % step + (steps & 1) > step / 2, steps + 1, steps) * step;
  return x.is_weak() ? result : result.astype(x.dtype());
}

} // namespace

Tensor sqrt(const Operand &x) { return floatUnary<ir::SqrtOp>("sqrt", x); }
Tensor exp(const Operand &x) { return floatUnary<ir::ExpOp>("exp", x); }
Tensor expm1(const Operand &x) { return floatUnary<ir::Expm1Op>("expm1", x); }
Tensor log(const Operand &x) { return floatUnary<ir::LogOp>("log", x); }
Tensor log1p(const Operand &x) { return floatUnary<ir::Log1pOp>("log1p", x); }
Tensor log2(const Operand &x) { return floatUnary<ir::Log2Op>("log2", x); }
Tensor log10(const Operand &x) { return floatUnary<ir::Log10Op>("log10", x); }
Tensor sigmoid(const Operand &x) { return floatUnary<ir::LogisticOp>("sigmoid", x); }
Tensor erf(const Operand &x) { return floatUnary<ir::ErfOp>("erf", x); }
Tensor sin(const Operand &x) { return floatUnary<ir::SinOp>("sin", x); }
Tensor cos(const Operand &x) { return floatUnary<ir::CosOp>("cos", x); }
Tensor tan(const Operand &x) { return floatUnary<ir::TanOp>("tan", x); }
Tensor asin(const Operand &x) { return floatUnary<ir::AsinOp>("asin", x); }
Tensor acos(const Operand &x) { return floatUnary<ir::AcosOp>("acos", x); }
Tensor atan(const Operand &x) { return floatUnary<ir::AtanOp>("atan", x); }
Tensor sinh(const Operand &x) { return floatUnary<ir::SinhOp>("sinh", x); }
Tensor cosh(const Operand &x) { return floatUnary<ir::CoshOp>("cosh", x); }
Tensor tanh(const Operand &x) { return floatUnary<ir::TanhOp>("tanh", x); }
Tensor asinh(const Operand &x) { return floatUnary<ir::AsinhOp>("asinh", x); }
Tensor acosh(const Operand &x) { return floatUnary<ir::AcoshOp>("acosh", x); }
Tensor atanh(const Operand &x) { return floatUnary<ir::AtanhOp>("atanh", x); }

Tensor floor(const Operand &x) { return rounding<ir::FloorOp>("floor", x); }
Tensor ceil(const Operand &x) { return rounding<ir::CeilOp>("ceil", x); }
Tensor trunc(const Operand &x) { return rounding<ir::TruncOp>("trunc", x); }
Tensor round(const Operand &x) { return rounding<ir::RoundOp>("round", x); }

Tensor round(const Operand &x, int64_t decimals) {
  OpScope scope("round", x.where);
  if (is_floating(x.tensor.dtype()))
    return decimals == 0 ? round(x) : roundFloats(x.tensor, decimals);
  return decimals < 0 ? roundIntegers(x.tensor, decimals) : x.tensor;
}

Tensor add(const Operand &lhs, const Operand &rhs) {
  return arithmetic<ir::AddOp, ir::OrOp>("add", lhs, rhs);
}
Tensor multiply(const Operand &lhs, const Operand &rhs) {
  return arithmetic<ir::MulOp, ir::AndOp>("multiply", lhs, rhs);
}
Tensor maximum(const Operand &lhs, const Operand &rhs) {
  return arithmetic<ir::MaxOp, ir::OrOp>("maximum", lhs, rhs);
}
Tensor minimum(const Operand &lhs, const Operand &rhs) {
  return arithmetic<ir::MinOp, ir::AndOp>("minimum", lhs, rhs);
}
Tensor floor_divide(const Operand &lhs, const Operand &rhs) {
  return numeric<ir::FloorDivOp>("floor_divide", lhs, rhs);
}
Tensor remainder(const Operand &lhs, const Operand &rhs) {
  return numeric<ir::ModOp>("remainder", lhs, rhs);
}

Tensor bitwise_and(const Operand &lhs, const Operand &rhs) {
  return bitwise<ir::AndOp>("bitwise_and", lhs, rhs);
}
Tensor bitwise_or(const Operand &lhs, const Operand &rhs) {
  return bitwise<ir::OrOp>("bitwise_or", lhs, rhs);
}
Tensor bitwise_xor(const Operand &lhs, const Operand &rhs) {
  return bitwise<ir::XorOp>("bitwise_xor", lhs, rhs);
}
Tensor bitwise_left_shift(const Operand &lhs, const Operand &rhs) {
  return bitwise<ir::ShlOp>("bitwise_left_shift", lhs, rhs);
}
Tensor bitwise_right_shift(const Operand &lhs, const Operand &rhs) {
  return bitwise<ir::ShrOp>("bitwise_right_shift", lhs, rhs);
}
Tensor logical_and(const Operand &lhs, const Operand &rhs) {
  return logical<ir::AndOp>("logical_and", lhs, rhs);
}
Tensor logical_or(const Operand &lhs, const Operand &rhs) {
  return logical<ir::OrOp>("logical_or", lhs, rhs);
}
Tensor logical_xor(const Operand &lhs, const Operand &rhs) {
  return logical<ir::XorOp>("logical_xor", lhs, rhs);
}

Tensor equal(const Operand &lhs, const Operand &rhs) {
  return comparison("equal", Comparison::Eq, lhs, rhs);
}
Tensor not_equal(const Operand &lhs, const Operand &rhs) {
  return comparison("not_equal", Comparison::Ne, lhs, rhs);
}
Tensor less(const Operand &lhs, const Operand &rhs) {
  return comparison("less", Comparison::Lt, lhs, rhs);
}
Tensor less_equal(const Operand &lhs, const Operand &rhs) {
  return comparison("less_equal", Comparison::Le, lhs, rhs);
}
Tensor greater(const Operand &lhs, const Operand &rhs) {
  return comparison("greater", Comparison::Gt, lhs, rhs);
}
Tensor greater_equal(const Operand &lhs, const Operand &rhs) {
  return comparison("greater_equal", Comparison::Ge, lhs, rhs);
}

Tensor subtract(const Operand &lhs, const Operand &rhs) {
  OpScope scope("subtract", lhs.where);
  Pair operands = unify(lhs.tensor, rhs.tensor);
  refuseBooleans(operands.first, "logical_xor");
  return binary<ir::SubOp>(operands);
}

Tensor divide(const Operand &lhs, const Operand &rhs) {
  OpScope scope("divide", lhs.where);
  return binary<ir::DivOp>(unifyAsFloats(lhs.tensor, rhs.tensor));
}

Tensor pow(const Operand &lhs, const Operand &rhs) {
  OpScope scope("pow", lhs.where);
  if (rhs.tensor.is_weak() && prim::knownInteger(rhs.tensor) == 2) {
    Tensor base = unify(lhs.tensor, rhs.tensor).first;
    return base * base;
  }
  return numeric<ir::PowOp>("pow", lhs, rhs);
}

Tensor atan2(const Operand &lhs, const Operand &rhs) {
  OpScope scope("atan2", lhs.where);
  return binary<ir::Atan2Op>(unifyAsFloats(lhs.tensor, rhs.tensor));
}

Tensor hypot(const Operand &lhs, const Operand &rhs) {
  OpScope scope("hypot", lhs.where);
  auto [x, y] = unifyAsFloats(lhs.tensor, rhs.tensor);
  // Magnitudes by choice, since the derivatives of `abs` at 0 would lose the curvature there.
  auto [high, low] = ordered(where(x < 0, -x, x), where(y < 0, -y, y));
  Tensor isInfinite = isinf(x) | isinf(y);
  Tensor ratio = where(isInfinite, 0, low) / where(isInfinite | (high == 0), 1, high);
  return where(isInfinite, inf, abs(high) * sqrt(1 + ratio * ratio));
}

Tensor logaddexp(const Operand &lhs, const Operand &rhs) {
  OpScope scope("logaddexp", lhs.where);
  auto [x, y] = unifyAsFloats(lhs.tensor, rhs.tensor);
  auto [high, low] = ordered(x, y);
  Tensor areSameInfinity = isinf(high) & (high == low);
  return high + log1p(exp(where(areSameInfinity, 0, low - high)));
}

Tensor copysign(const Operand &lhs, const Operand &rhs) {
  OpScope scope("copysign", lhs.where);
  auto [x, y] = unifyAsFloats(lhs.tensor, rhs.tensor);
  return where(signbit(x) == signbit(y), x, -x);
}

Tensor nextafter(const Operand &lhs, const Operand &rhs) {
  OpScope scope("nextafter", lhs.where);
  auto [x, y] = unifyAsFloats(prim::strong(lhs.tensor), rhs.tensor);
  // Floats of one sign are ordered as their bits, and a zero leaves with the sign of `y`.
  Tensor bits = bitsOf(where(x == 0, copysign(x, y), x));
  Tensor next = where((x == 0) | ((x < y) == (x > 0)), bits + 1, bits - 1);
  return where(isnan(x), x, where(isnan(y) | (x == y), y, bitcast(next, x.dtype())));
}

Tensor positive(const Operand &x) { return x.tensor; }
Tensor real(const Operand &x) { return x.tensor; }
Tensor conj(const Operand &x) { return x.tensor; }

Tensor imag(const Operand &x) {
  OpScope scope("imag", x.where);
  return zeros_like(x.tensor);
}

Tensor negative(const Operand &x) {
  OpScope scope("negative", x.where);
  refuseBooleans(x.tensor, "logical_not");
  return prim::unary<ir::NegOp>(x.tensor);
}

Tensor abs(const Operand &x) {
  OpScope scope("abs", x.where);
  return x.tensor.dtype() == bool_ ? x.tensor : prim::unary<ir::AbsOp>(x.tensor);
}

Tensor sign(const Operand &x) {
  OpScope scope("sign", x.where);
  DType dtype = x.tensor.dtype();
  refuseBooleans(x.tensor, "the tensor itself");
  if (is_unsigned_integer(dtype))
    return minimum(x, 1);
  Tensor result = (x > 0).astype(dtype) - (x < 0).astype(dtype);
  return is_floating(dtype) ? where(isnan(x), nan, result) : result;
}

Tensor square(const Operand &x) {
  OpScope scope("square", x.where);
  return numeric<ir::MulOp>("square", x, x);
}

Tensor reciprocal(const Operand &x) {
  OpScope scope("reciprocal", x.where);
  return 1 / x;
}

Tensor rsqrt(const Operand &x) {
  OpScope scope("rsqrt", x.where);
  return 1 / sqrt(x);
}

Tensor exp2(const Operand &x) {
  OpScope scope("exp2", x.where);
  return pow(2.0, x);
}

Tensor isnan(const Operand &x) {
  OpScope scope("isnan", x.where);
  return not_equal(x, x);
}

Tensor isinf(const Operand &x) {
  OpScope scope("isinf", x.where);
  return abs(asFloat(x.tensor)) == inf;
}

Tensor isfinite(const Operand &x) {
  OpScope scope("isfinite", x.where);
  return abs(asFloat(x.tensor)) < inf;
}

Tensor signbit(const Operand &x) {
  OpScope scope("signbit", x.where);
  return (is_floating(x.tensor.dtype()) ? bitsOf(x.tensor) : x.tensor) < 0;
}

Tensor logical_not(const Operand &x) {
  OpScope scope("logical_not", x.where);
  return prim::unary<ir::NotOp>(asBool(x.tensor));
}

Tensor bitwise_invert(const Operand &x) {
  OpScope scope("bitwise_invert", x.where);
  if (is_floating(x.tensor.dtype()))
    fail<TypeError>("needs booleans or integers, not ", x.tensor.dtype(), "; convert with astype");
  return prim::unary<ir::NotOp>(x.tensor);
}

Tensor where(const Operand &condition, const Operand &if_true, const Operand &if_false) {
  OpScope scope("where", condition.where);
  auto [x, y] = unify(if_true.tensor, if_false.tensor);
  Tensors stretched = stretchOperands({asBool(condition.tensor), x, y});
  return prim::select(stretched[0], stretched[1], stretched[2]);
}

Tensor clip(const Tensor &x, const ClipOptions &options, Location where) {
  OpScope scope("clip", where);
  Tensor result = options.min.has_value() ? maximum(x, options.min) : x;
  return options.max.has_value() ? minimum(result, options.max) : result;
}

Tensor nan_to_num(const Tensor &x, const NanToNumOptions &options, Location location) {
  OpScope scope("nan_to_num", location);
  if (!is_floating(x.dtype()))
    return x;
  FloatInfo limits = finfo(x.dtype());
  Tensor result = where(isnan(x), options.nan, x);
  result = where(x == inf, options.posinf.value_or(limits.max), result);
  return where(x == -inf, options.neginf.value_or(limits.min), result);
}

Tensor isclose(const Tensor &lhs, const Tensor &rhs, const CloseOptions &options, Location where) {
  OpScope scope("isclose", where);
  DType dtype = result_type({lhs, rhs});
  Tensor x = lhs.astype(is_floating(dtype) ? dtype : float64);
  Tensor y = rhs.astype(x.dtype());
  Tensor isClose = (x == y) | (isfinite(y) & (abs(x - y) <= options.atol + options.rtol * abs(y)));
  return options.equal_nan ? isClose | (isnan(x) & isnan(y)) : isClose;
}

Tensor operator+(const Operand &x) { return positive(x); }
Tensor operator-(const Operand &x) { return negative(x); }
Tensor operator~(const Operand &x) { return bitwise_invert(x); }
Tensor operator!(const Tensor &x) { return logical_not({x, Location::unknown()}); }

Tensor operator+(const Operand &lhs, const Operand &rhs) { return add(lhs, rhs); }
Tensor operator-(const Operand &lhs, const Operand &rhs) { return subtract(lhs, rhs); }
Tensor operator*(const Operand &lhs, const Operand &rhs) { return multiply(lhs, rhs); }
Tensor operator/(const Operand &lhs, const Operand &rhs) { return divide(lhs, rhs); }
Tensor operator%(const Operand &lhs, const Operand &rhs) { return remainder(lhs, rhs); }
Tensor operator&(const Operand &lhs, const Operand &rhs) { return bitwise_and(lhs, rhs); }
Tensor operator|(const Operand &lhs, const Operand &rhs) { return bitwise_or(lhs, rhs); }
Tensor operator^(const Operand &lhs, const Operand &rhs) { return bitwise_xor(lhs, rhs); }
Tensor operator<<(const Operand &lhs, const Operand &rhs) { return bitwise_left_shift(lhs, rhs); }
Tensor operator>>(const Operand &lhs, const Operand &rhs) { return bitwise_right_shift(lhs, rhs); }
Tensor operator&&(const Tensor &lhs, const Operand &rhs) {
  return logical_and({lhs, rhs.where}, rhs);
}
Tensor operator||(const Tensor &lhs, const Operand &rhs) {
  return logical_or({lhs, rhs.where}, rhs);
}
Tensor operator==(const Operand &lhs, const Operand &rhs) { return equal(lhs, rhs); }
Tensor operator!=(const Operand &lhs, const Operand &rhs) { return not_equal(lhs, rhs); }
Tensor operator<(const Operand &lhs, const Operand &rhs) { return less(lhs, rhs); }
Tensor operator<=(const Operand &lhs, const Operand &rhs) { return less_equal(lhs, rhs); }
Tensor operator>(const Operand &lhs, const Operand &rhs) { return greater(lhs, rhs); }
Tensor operator>=(const Operand &lhs, const Operand &rhs) { return greater_equal(lhs, rhs); }

} // namespace graphjit
