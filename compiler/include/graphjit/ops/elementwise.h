// Functions that work element by element. Operands are broadcast and promoted, and those of a
// function on floats are converted to float32 if they are integers.

#pragma once

#include <graphjit/ops/options.h>

#include <limits>
#include <numbers>

namespace graphjit {

inline constexpr double e = std::numbers::e;
inline constexpr double pi = std::numbers::pi;
inline constexpr double inf = std::numeric_limits<double>::infinity();
inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();

// Arithmetic.

/// The sum; for booleans, or.
GRAPHJIT_API Tensor add(const Operand &lhs, const Operand &rhs);
/// The difference.
GRAPHJIT_API Tensor subtract(const Operand &lhs, const Operand &rhs);
/// The product; for booleans, and.
GRAPHJIT_API Tensor multiply(const Operand &lhs, const Operand &rhs);
/// True division.
GRAPHJIT_API Tensor divide(const Operand &lhs, const Operand &rhs);
/// Python's `//`. An integer divisor of zero raises.
GRAPHJIT_API Tensor floor_divide(const Operand &lhs, const Operand &rhs);
/// Python's `%`, with the sign of `rhs`. An integer divisor of zero raises.
GRAPHJIT_API Tensor remainder(const Operand &lhs, const Operand &rhs);
/// The power. An integer to a negative integer raises.
GRAPHJIT_API Tensor pow(const Operand &lhs, const Operand &rhs);
/// The greater, or NaN if either is.
GRAPHJIT_API Tensor maximum(const Operand &lhs, const Operand &rhs);
/// The lesser, or NaN if either is.
GRAPHJIT_API Tensor minimum(const Operand &lhs, const Operand &rhs);
/// The angle of the point `(rhs, lhs)`.
GRAPHJIT_API Tensor atan2(const Operand &lhs, const Operand &rhs);
/// `sqrt(lhs * lhs + rhs * rhs)`, without needless overflow.
GRAPHJIT_API Tensor hypot(const Operand &lhs, const Operand &rhs);
/// `log(exp(lhs) + exp(rhs))`, without needless overflow.
GRAPHJIT_API Tensor logaddexp(const Operand &lhs, const Operand &rhs);
/// The magnitude of `lhs` with the sign bit of `rhs`.
GRAPHJIT_API Tensor copysign(const Operand &lhs, const Operand &rhs);
/// The float next to `lhs` in the direction of `rhs`.
GRAPHJIT_API Tensor nextafter(const Operand &lhs, const Operand &rhs);

// Signs and rounding. Integers stay integers.

/// `+x`.
GRAPHJIT_API Tensor positive(const Operand &x);
/// `-x`.
GRAPHJIT_API Tensor negative(const Operand &x);
/// The magnitude.
GRAPHJIT_API Tensor abs(const Operand &x);
/// -1, 0, 1 or NaN.
GRAPHJIT_API Tensor sign(const Operand &x);
/// `x * x`.
GRAPHJIT_API Tensor square(const Operand &x);
/// Rounds down.
GRAPHJIT_API Tensor floor(const Operand &x);
/// Rounds up.
GRAPHJIT_API Tensor ceil(const Operand &x);
/// Rounds towards zero.
GRAPHJIT_API Tensor trunc(const Operand &x);
/// Rounds to the nearest integer, ties to even.
GRAPHJIT_API Tensor round(const Operand &x);
/// Rounds to a multiple of `10 ** -decimals`, ties to even.
GRAPHJIT_API Tensor round(const Operand &x, int64_t decimals);
/// `x`, since no dtype is complex.
GRAPHJIT_API Tensor real(const Operand &x);
/// Zeros, since no dtype is complex.
GRAPHJIT_API Tensor imag(const Operand &x);
/// `x`, since no dtype is complex.
GRAPHJIT_API Tensor conj(const Operand &x);

// Elementary functions.

/// `1 / x`.
GRAPHJIT_API Tensor reciprocal(const Operand &x);
/// The square root.
GRAPHJIT_API Tensor sqrt(const Operand &x);
/// `1 / sqrt(x)`.
GRAPHJIT_API Tensor rsqrt(const Operand &x);
/// The exponential.
GRAPHJIT_API Tensor exp(const Operand &x);
/// 2 to the power `x`.
GRAPHJIT_API Tensor exp2(const Operand &x);
/// `exp(x) - 1`, accurate near zero.
GRAPHJIT_API Tensor expm1(const Operand &x);
/// The natural logarithm.
GRAPHJIT_API Tensor log(const Operand &x);
/// `log(1 + x)`, accurate near zero.
GRAPHJIT_API Tensor log1p(const Operand &x);
/// The logarithm to base 2.
GRAPHJIT_API Tensor log2(const Operand &x);
/// The logarithm to base 10.
GRAPHJIT_API Tensor log10(const Operand &x);
/// `1 / (1 + exp(-x))`.
GRAPHJIT_API Tensor sigmoid(const Operand &x);
/// The error function.
GRAPHJIT_API Tensor erf(const Operand &x);
/// The sine.
GRAPHJIT_API Tensor sin(const Operand &x);
/// The cosine.
GRAPHJIT_API Tensor cos(const Operand &x);
/// The tangent.
GRAPHJIT_API Tensor tan(const Operand &x);
/// The inverse sine.
GRAPHJIT_API Tensor asin(const Operand &x);
/// The inverse cosine.
GRAPHJIT_API Tensor acos(const Operand &x);
/// The inverse tangent.
GRAPHJIT_API Tensor atan(const Operand &x);
/// The hyperbolic sine.
GRAPHJIT_API Tensor sinh(const Operand &x);
/// The hyperbolic cosine.
GRAPHJIT_API Tensor cosh(const Operand &x);
/// The hyperbolic tangent.
GRAPHJIT_API Tensor tanh(const Operand &x);
/// The inverse hyperbolic sine.
GRAPHJIT_API Tensor asinh(const Operand &x);
/// The inverse hyperbolic cosine.
GRAPHJIT_API Tensor acosh(const Operand &x);
/// The inverse hyperbolic tangent.
GRAPHJIT_API Tensor atanh(const Operand &x);

// Comparisons.

/// `lhs == rhs`.
GRAPHJIT_API Tensor equal(const Operand &lhs, const Operand &rhs);
/// `lhs != rhs`, the only comparison that holds for a NaN.
GRAPHJIT_API Tensor not_equal(const Operand &lhs, const Operand &rhs);
/// `lhs < rhs`.
GRAPHJIT_API Tensor less(const Operand &lhs, const Operand &rhs);
/// `lhs <= rhs`.
GRAPHJIT_API Tensor less_equal(const Operand &lhs, const Operand &rhs);
/// `lhs > rhs`.
GRAPHJIT_API Tensor greater(const Operand &lhs, const Operand &rhs);
/// `lhs >= rhs`.
GRAPHJIT_API Tensor greater_equal(const Operand &lhs, const Operand &rhs);
/// Whether an element is NaN.
GRAPHJIT_API Tensor isnan(const Operand &x);
/// Whether an element is infinite.
GRAPHJIT_API Tensor isinf(const Operand &x);
/// Whether an element is neither infinite nor NaN.
GRAPHJIT_API Tensor isfinite(const Operand &x);
/// Whether the sign bit is set, as it is for -0.0.
GRAPHJIT_API Tensor signbit(const Operand &x);

// Logic and bits.

/// Whether an element is zero.
GRAPHJIT_API Tensor logical_not(const Operand &x);
/// `~x`.
GRAPHJIT_API Tensor bitwise_invert(const Operand &x);
/// Whether neither is zero.
GRAPHJIT_API Tensor logical_and(const Operand &lhs, const Operand &rhs);
/// Whether either is not zero.
GRAPHJIT_API Tensor logical_or(const Operand &lhs, const Operand &rhs);
/// Whether exactly one is not zero.
GRAPHJIT_API Tensor logical_xor(const Operand &lhs, const Operand &rhs);
/// `lhs & rhs`.
GRAPHJIT_API Tensor bitwise_and(const Operand &lhs, const Operand &rhs);
/// `lhs | rhs`.
GRAPHJIT_API Tensor bitwise_or(const Operand &lhs, const Operand &rhs);
/// `lhs ^ rhs`.
GRAPHJIT_API Tensor bitwise_xor(const Operand &lhs, const Operand &rhs);
/// `lhs << rhs`. A count outside the width shifts every bit out.
GRAPHJIT_API Tensor bitwise_left_shift(const Operand &lhs, const Operand &rhs);
/// `lhs >> rhs`, keeping the sign. A count outside the width shifts every bit out.
GRAPHJIT_API Tensor bitwise_right_shift(const Operand &lhs, const Operand &rhs);

// Choices.

/// `if_true` where `condition` is not zero, and `if_false` elsewhere. Both are computed.
GRAPHJIT_API Tensor where(const Operand &condition, const Operand &if_true,
                          const Operand &if_false);

struct ClipOptions {
  detail::ByName by_name{};
  Tensor min{};
  Tensor max{};
};

/// `x` kept between two bounds, either of which may be `{}`. NaN stays NaN.
GRAPHJIT_API Tensor clip(const Tensor &x, const ClipOptions &options, Location where = {});
template <typename = void>
Tensor clip(const Tensor &x, const Tensor &min, const Tensor &max = {}, Location where = {}) {
  return clip(x, ClipOptions{.min = min, .max = max}, where);
}

struct NanToNumOptions {
  double nan = 0;
  /// By default, the greatest and the least finite value.
  std::optional<double> posinf{};
  std::optional<double> neginf{};
};
/// `x` with NaNs and infinities replaced.
GRAPHJIT_API Tensor nan_to_num(const Tensor &x, const NanToNumOptions &options = {},
                               Location where = {});

struct CloseOptions {
  double rtol = 1e-5;
  double atol = 1e-8;
  bool equal_nan = false;
};
/// Whether `abs(lhs - rhs) <= atol + rtol * abs(rhs)`. An infinity is close only to itself.
GRAPHJIT_API Tensor isclose(const Tensor &lhs, const Tensor &rhs, const CloseOptions &options = {},
                            Location where = {});

// NumPy's spellings.

inline constexpr auto &absolute = abs;
inline constexpr auto &arcsin = asin;
inline constexpr auto &arccos = acos;
inline constexpr auto &arctan = atan;
inline constexpr auto &arctan2 = atan2;
inline constexpr auto &arcsinh = asinh;
inline constexpr auto &arccosh = acosh;
inline constexpr auto &arctanh = atanh;
inline constexpr auto &power = pow;
inline constexpr auto &mod = remainder;
inline constexpr auto &true_divide = divide;
inline constexpr Tensor (&rint)(const Operand &) = round;
inline constexpr auto &invert = bitwise_invert;
inline constexpr auto &bitwise_not = bitwise_invert;
inline constexpr auto &left_shift = bitwise_left_shift;
inline constexpr auto &right_shift = bitwise_right_shift;

} // namespace graphjit
