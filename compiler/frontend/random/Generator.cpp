// Each draw takes a key from the state, and element `i` of it is the hash of `i` under that key.

#include "compiler/frontend/Body.h"
#include "compiler/frontend/ops/Fail.h"
#include "compiler/frontend/ops/Promotion.h"
#include "compiler/frontend/ops/Shapes.h"

#include <graphjit/ops.h>
#include <graphjit/random.h>

#include <cmath>

namespace graphjit::random {

using namespace detail;

namespace {

Variable makeState(const Tensor &seed, Location where) {
  OpScope scope("Generator", where);
  if (seed.ndim() != 0 || !is_integer(seed.dtype()))
    fail<TypeError>("the seed must be an integer scalar, not ", prim::describe(seed));
  if (Body::isUnderVmap())
    fail<TypeError>("a generator cannot be made under vmap; make one outside, from which each lane "
                    "draws numbers of its own");
  return Variable(stack({prim::strong(seed).astype(uint64), 0}),
                  {.name = "random_state", .trainable = false});
}

void requireFloat(DType dtype) {
  if (!is_floating(dtype))
    fail<TypeError>("needs a float dtype, not ", dtype, "; see integers and bernoulli");
}

/// The top `count` of `bits`, as floats in `[0, 1)`.
Tensor fraction(const Tensor &bits, int count, DType dtype) {
  // Processors convert signed integers, and narrow ones, fastest.
  Tensor top = (bits >> (64 - count)).astype(count < 32 ? int32 : int64);
  return top.astype(dtype) * std::ldexp(1.0, -count);
}

/// The bits in the significand of a float dtype.
int precisionOf(DType dtype) { return 1 - std::ilogb(finfo(dtype).eps); }

/// The high half of the 128-bit product.
Tensor multiplyHigh(const Tensor &lhs, const Tensor &rhs) {
  auto low = [](const Tensor &x) { return x & UINT32_MAX; };
  auto high = [](const Tensor &x) { return x >> 32; };
  Tensor first = high(lhs) * low(rhs) + high(low(lhs) * low(rhs));
  Tensor second = low(lhs) * high(rhs) + low(first);
  return high(lhs) * high(rhs) + high(first) + high(second);
}

/// `shape`, which the parameters of a distribution must fit, or if it is empty, theirs.
Shape shapeFor(const Shape &shape, const Tensors &parameters) {
  std::vector<Shape> shapes{shape};
  for (const Tensor &parameter : parameters)
    if (parameter.ndim() > 0)
      shapes.push_back((shape.empty() ? parameter : broadcast_to(parameter, shape)).shape());
  return commonShape(shapes);
}

bool isKnown(const Tensor &x, int64_t value) {
  return x.ndim() == 0 && !is_floating(x.dtype()) && prim::knownInteger(x) == value;
}

/// The place of the greatest of `scores + gumbelNoise(...)` is a draw from `softmax(scores)`.
Tensor gumbelNoise(const Generator &rng, const Tensor &scores) {
  // The fractions are strictly between 0 and 1.
  DType dtype = scores.dtype();
  int count = precisionOf(dtype) - 1;
  return -log(-log(fraction(rng.bits(scores.shape()), count, dtype) + std::ldexp(0.5, -count)));
}

/// Indices of the vector `weights`, drawn in proportion to them, each at the cost of one search.
Tensor drawByWeight(const Generator &rng, const Tensor &weights, const Shape &shape) {
  // In float32, a long sum would absorb the small weights.
  Tensor ends = cumsum(weights.astype(float64));
  return searchsorted(ends / ends[-1], rng.uniform(shape, {.dtype = float64}), {.side = "right"});
}

Tensor drawIndices(const Generator &rng, const Size &count, const Shape &shape,
                   const ChoiceOptions &options) {
  const Tensor &p = options.p;
  Size draws = shape.product();
  requireSizes(count, prim::Comparison::Ge, 1, "there are {} rows, and it needs at least {}");
  if (p.has_value()) {
    if (p.ndim() != 1)
      fail<ValueError>("p must be a vector, not ", prim::describe(p), "; see categorical");
    requireSizes(p.size(0), prim::Comparison::Eq, count, "p has {} weights for {} rows");
    prim::check(prim::Fault::Value, all(p >= 0) & any(p > 0) & isfinite(sum(p.astype(float64))),
                "the weights in p must be finite, not negative, and not all zero");
  }
  if (options.replace)
    return p.has_value() ? drawByWeight(rng, p, shape) : rng.integers(0, count, shape);

  Size candidates = p.has_value() ? Size::dynamic(count_nonzero(p)) : count;
  requireSizes(draws, prim::Comparison::Le, candidates,
               "cannot draw {} distinct rows of {}; draw fewer, or set replace");
  if (!p.has_value())
    return prim::reshape(prim::sliceAxis(rng.permutation(count), 0, 0, draws), shape);
  Tensor scores = log(asWideFloat(p));
  return prim::reshape(top_k(scores + gumbelNoise(rng, scores), draws).second, shape);
}

} // namespace

Generator::Generator(uint64_t seed, Location where)
    : Generator(prim::integer(uint64, static_cast<int64_t>(seed)), where) {}

Generator::Generator(const Tensor &seed, Location where) : state_(makeState(seed, where)) {}

Tensor Generator::bits(const Shape &shape, Location where) const {
  OpScope scope("bits", where);
  for (const Size &size : shape)
    if (size.is_static() && size < 0)
      fail<ValueError>("the shape ", shape, " has a negative size");
  Tensor counters = prim::reshape(prim::iota(shape.product()), shape).astype(uint64);
  return prim::binary<ir::HashOp>(prim::nextKey(state_), counters);
}

Tensor Generator::uniform(const Shape &shape, const UniformOptions &options,
                          Location location) const {
  OpScope scope("uniform", location);
  DType dtype = options.dtype;
  requireFloat(dtype);
  Tensor unit = fraction(bits(shapeFor(shape, {options.low, options.high})), precisionOf(dtype),
                         promote_types(dtype, float32));
  if (isKnown(options.low, 0) && isKnown(options.high, 1))
    return unit.astype(dtype);
  Tensor low = options.low.astype(dtype);
  Tensor high = options.high.astype(dtype);
  Tensor result = (low + unit * (asWideFloat(high) - low)).astype(dtype);
  // Rounding can reach the end that is left out.
  return where(result == high, low, result);
}

Tensor Generator::normal(const Shape &shape, const NormalOptions &options, Location where) const {
  OpScope scope("normal", where);
  requireFloat(options.dtype);
  DType wide = promote_types(options.dtype, float32);
  Shape whole = shapeFor(shape, {options.mean, options.stddev});
  // Box and Muller's transform. For float32, the two halves of one draw are enough.
  Tensor first = bits(whole);
  Tensor second = wide == float64 ? bits(whole) : first << 32;
  int count = wide == float64 ? 53 : 31;
  Tensor aboveZero = fraction(first, count, wide) + std::ldexp(1.0, -count);
  Tensor result = sqrt(-2 * log(aboveZero)) * cos(2 * pi * fraction(second, count, wide));
  if (!isKnown(options.stddev, 1))
    result *= options.stddev;
  if (!isKnown(options.mean, 0))
    result += options.mean;
  return result.astype(options.dtype);
}

Tensor Generator::integers(const Tensor &low, const Tensor &high, const Shape &shape,
                           const IntegerOptions &options, Location location) const {
  OpScope scope("integers", location);
  if (!is_integer(options.dtype) || !is_integer(low.dtype()) || !is_integer(high.dtype()))
    fail<TypeError>("needs integer bounds and an integer dtype, not ", low.dtype(), ", ",
                    high.dtype(), " and ", options.dtype, "; see uniform");
  auto widen = [](const Tensor &x) { return x.astype(x.dtype() == uint64 ? uint64 : int64); };
  Tensor first = widen(low);
  Tensor end = widen(high);
  Tensor last = options.endpoint ? end : end - 1;
  prim::check(prim::Fault::Value, all(options.endpoint ? first <= end : first < end),
              "there are no integers from {} up to {}", {first, end});
  IntegerInfo limits = iinfo(options.dtype);
  Tensor greatest = prim::integer(options.dtype, static_cast<int64_t>(limits.max));
  prim::check(prim::Fault::Value,
              all((first >= prim::integer(int64, limits.min)) & (last <= greatest)),
              "the integers from {} to {} do not all fit " + std::string(dtype_name(options.dtype)),
              {first, last});

  // `count` times a fraction of 128 bits, so no value is likelier than another by over 2^-64.
  Shape whole = shapeFor(shape, {low, high});
  Tensor count = last.astype(uint64) - first.astype(uint64) + 1;
  Tensor coarse = bits(whole);
  Tensor fine = multiplyHigh(bits(whole), count);
  Tensor offset = multiplyHigh(coarse, count) + (coarse * count + fine < fine);
  // A count of 2^64 wraps to 0.
  return (first.astype(uint64) + where(count == 0, coarse, offset)).astype(options.dtype);
}

Tensor Generator::bernoulli(const Tensor &p, const Shape &shape, Location where) const {
  OpScope scope("bernoulli", where);
  // A float may well be a ratio above 1, but such an integer is a size.
  if (is_integer(p.dtype()))
    prim::check(prim::Fault::Value, all((p == 0) | (p == 1)),
                "p must be from 0 to 1, not {}; the shape comes second", {p});
  Tensor probability = asWideFloat(p);
  return uniform(shapeFor(shape, {p}), {.dtype = probability.dtype()}) < probability;
}

Tensor Generator::categorical(const Tensor &logits, const CategoricalOptions &options,
                              Location location) const {
  OpScope scope("categorical", location);
  Tensor scores = moveaxis(asWideFloat(logits), options.axis, -1);
  // Large logits would absorb the noise.
  scores -= max(scores, -1, true);
  // Noise for each class in each draw would make resampling n particles cost n * n.
  if (options.shape && scores.ndim() == 1)
    return where(any(isnan(scores)), argmax(scores),
                 drawByWeight(*this, exp(scores), *options.shape));
  if (options.shape) {
    Shape shape = *options.shape;
    shape.push_back(scores.size(-1));
    scores = broadcast_to(scores, shape);
  }
  return argmax(scores + gumbelNoise(*this, scores), -1);
}

Tensor Generator::choice(const Tensor &x, const Shape &shape, const ChoiceOptions &options,
                         Location where) const {
  OpScope scope("choice", where);
  if (x.ndim() == 0)
    return drawIndices(*this, Size::dynamic(x), shape, options);
  return x[drawIndices(*this, x.size(0), shape, options)];
}

Tensor Generator::permutation(const Size &count, Location where) const {
  OpScope scope("permutation", where);
  return prim::argsort(bits({count}));
}

Tensor Generator::permutation(const Tensor &x, Location where) const {
  OpScope scope("permutation", where);
  return x.ndim() == 0 ? permutation(Size(x)) : x[permutation(x.size(0))];
}

} // namespace graphjit::random
