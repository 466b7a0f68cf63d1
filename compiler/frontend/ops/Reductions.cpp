#include "compiler/frontend/ops/Fail.h"
#include "compiler/frontend/ops/Promotion.h"
#include "compiler/frontend/ops/Shapes.h"

#include <graphjit/ops.h>
#include <graphjit/transforms.h>

namespace graphjit {

using namespace detail;
using prim::Reduction;

namespace {

/// `options` is any of the option structs with axes.
Tensor reduce(Reduction kind, const Tensor &x, const auto &options) {
  Ints axes = sortedAxes(options.axis, x.ndim());
  Tensor result = prim::reduce(kind, x, axes);
  return options.keepdims ? insertAxes(result, axes) : result;
}

Size countOf(const Tensor &x, const Axes &axis) {
  return sizeOfAxes(x, normalizeAxes(axis, x.ndim()));
}

void requireElements(const Tensor &x, const Axes &axis) {
  requireSizes(countOf(x, axis), prim::Comparison::Ge, 1,
               "the reduced axes of " + to_string(x.shape()) +
                   " hold {} elements, and need at least {}");
}

/// `x` in the dtype that its sum or product is taken in.
Tensor asAccumulator(const Tensor &x, std::optional<DType> dtype) {
  if (dtype == bool_)
    fail<TypeError>("cannot accumulate in bool; use any or all");
  return x.astype(dtype.value_or(dtypeOfSum(x.dtype())));
}

Tensor extreme(Reduction kind, const Tensor &x, const ExtremeOptions &options) {
  if (!options.initial.has_value()) {
    requireElements(x, options.axis);
    return reduce(kind, x, options);
  }
  requireScalar(options.initial, "initial");
  Tensor initial = asElementsOf(x.dtype(), options.initial);
  Tensor result = reduce(kind, x, options);
  return kind == Reduction::Max ? maximum(result, initial) : minimum(result, initial);
}

Tensor argReduce(Reduction kind, const Tensor &x, const ReduceOptions &options) {
  const std::optional<Ints> &axes = options.axis.list;
  if (axes && axes->size() != 1)
    fail<ValueError>("got ", axes->size(), " axes; give one, or none for the flattened tensor");
  requireElements(x, options.axis);
  auto [source, axis] = axisOrFlat(x, axes ? std::optional(axes->front()) : std::nullopt);
  Tensor result = prim::argReduce(kind, source, axis);
  return options.keepdims ? insertAxes(result, sortedAxes(options.axis, x.ndim())) : result;
}

Tensor wideVariance(const Tensor &x, const VarianceOptions &options) {
  Tensor wide = asWideFloat(x);
  Tensor deviation = wide - mean(wide, options.axis, true);
  Tensor count = countOf(x, options.axis);
  return reduce(Reduction::Sum, square(deviation), options) /
         maximum(count - options.correction, 0);
}

Tensor accumulate(Reduction kind, const Tensor &x, const CumulativeOptions &options) {
  auto [source, axis] = axisOrFlat(asAccumulator(x, options.dtype), options.axis);
  Tensor result = prim::cumulative(kind, source, axis);
  if (!options.include_initial)
    return result;
  Tensor initial = full(withSize(result.shape(), axis, 1), kind == Reduction::Prod, result.dtype());
  return prim::concat({initial, result}, axis);
}

Tensor runningExtreme(Reduction kind, const Tensor &x, const CumulativeOptions &options) {
  if (options.include_initial)
    fail<ValueError>("has no value for no elements; leave out include_initial");
  auto [source, axis] = axisOrFlat(x.astype(options.dtype.value_or(x.dtype())), options.axis);
  return prim::cumulative(kind, source, axis);
}

void requireAxis(const Tensor &x, const CumulativeOptions &options) {
  if (!options.axis && x.ndim() > 1)
    fail<ValueError>("needs an axis for the shape ", x.shape());
}

} // namespace

Tensor sum(const Tensor &x, const SumOptions &options, Location where) {
  OpScope scope("sum", where);
  return reduce(Reduction::Sum, asAccumulator(x, options.dtype), options);
}

Tensor prod(const Tensor &x, const SumOptions &options, Location where) {
  OpScope scope("prod", where);
  return reduce(Reduction::Prod, asAccumulator(x, options.dtype), options);
}

Tensor mean(const Tensor &x, const SumOptions &options, Location where) {
  OpScope scope("mean", where);
  DType dtype = dtypeOfMean(x, options.dtype);
  Tensor total = reduce(Reduction::Sum, x.astype(promote_types(dtype, float32)), options);
  return (total / countOf(x, options.axis)).astype(dtype);
}

Tensor average(const Tensor &x, const AverageOptions &options, Location where) {
  OpScope scope("average", where);
  if (!options.weights.has_value())
    return mean(x, options.axis, options.keepdims);
  DType dtype = floatFor(result_type({x, options.weights}));
  DType wide = promote_types(dtype, float32);
  Tensor weights = options.weights.astype(wide);
  Ints axes = normalizeAxes(options.axis, x.ndim());
  if (weights.ndim() != x.ndim()) {
    if (weights.ndim() != std::ssize(axes))
      fail<ValueError>("weights of the shape ", weights.shape(), " fit neither the shape ",
                       x.shape(), " nor its reduced axes; name the axis that they lie along");
    weights = moveaxis(withRank(weights, x.ndim()), axisRange(-std::ssize(axes), 0), axes);
  }
  weights = broadcast_to(weights, x.shape());
  Tensor total = reduce(Reduction::Sum, x.astype(wide) * weights, options);
  return (total / reduce(Reduction::Sum, weights, options)).astype(dtype);
}

Tensor var(const Tensor &x, const VarianceOptions &options, Location where) {
  OpScope scope("var", where);
  return wideVariance(x, options).astype(floatFor(x.dtype()));
}

Tensor std(const Tensor &x, const VarianceOptions &options, Location location) {
  OpScope scope("std", location);
  Tensor variance = wideVariance(x, options);
  Tensor isZero = variance == 0;
  return where(isZero, 0, sqrt(where(isZero, 1, variance))).astype(floatFor(x.dtype()));
}

Tensor max(const Tensor &x, const ExtremeOptions &options, Location where) {
  OpScope scope("max", where);
  return extreme(Reduction::Max, x, options);
}

Tensor min(const Tensor &x, const ExtremeOptions &options, Location where) {
  OpScope scope("min", where);
  return extreme(Reduction::Min, x, options);
}

Tensor argmax(const Tensor &x, const ReduceOptions &options, Location where) {
  OpScope scope("argmax", where);
  return argReduce(Reduction::Max, x, options);
}

Tensor argmin(const Tensor &x, const ReduceOptions &options, Location where) {
  OpScope scope("argmin", where);
  return argReduce(Reduction::Min, x, options);
}

Tensor all(const Tensor &x, const ReduceOptions &options, Location where) {
  OpScope scope("all", where);
  return reduce(Reduction::Min, asBool(x), options);
}

Tensor any(const Tensor &x, const ReduceOptions &options, Location where) {
  OpScope scope("any", where);
  return reduce(Reduction::Max, asBool(x), options);
}

Tensor count_nonzero(const Tensor &x, const ReduceOptions &options, Location where) {
  OpScope scope("count_nonzero", where);
  return sum(asBool(x), options.axis, options.keepdims);
}

Tensor logsumexp(const Tensor &x, const ReduceOptions &options, Location location) {
  OpScope scope("logsumexp", location);
  Tensor wide = asWideFloat(x);
  Ints axes = sortedAxes(options.axis, x.ndim());
  // The result does not depend on the shift, so no gradient need pass through it.
  Tensor peak = prim::reduce(Reduction::Max, stop_gradient(wide), axes);
  Tensor shift = where(isfinite(peak), peak, 0);
  Tensor total = prim::reduce(Reduction::Sum, exp(wide - insertAxes(shift, axes)), axes);
  Tensor isZero = total == 0;
  Tensor result = where(isZero, -inf, shift + log(where(isZero, 1, total)));
  return insertAxes(result, options.keepdims ? axes : Ints()).astype(floatFor(x.dtype()));
}

Tensor allclose(const Tensor &lhs, const Tensor &rhs, const CloseOptions &options, Location where) {
  OpScope scope("allclose", where);
  return all(isclose(lhs, rhs, options));
}

Tensor array_equal(const Tensor &lhs, const Tensor &rhs, const EqualOptions &options,
                   Location where) {
  OpScope scope("array_equal", where);
  if (!std::ranges::equal(lhs.shape(), rhs.shape(), mayBeEqual))
    return prim::integer(bool_, false);
  // Dynamic sizes may turn out to differ, so the elements are compared where both have some.
  Tensor x = lhs;
  Tensor y = rhs;
  Tensor haveOneShape = true;
  for (int64_t axis = 0; axis < lhs.ndim(); ++axis) {
    if (prim::knownDifference(lhs.size(axis), rhs.size(axis)) == 0)
      continue;
    haveOneShape &= equal(lhs.size(axis), rhs.size(axis));
    Size shared = lhs.size(axis).at_most(rhs.size(axis));
    x = prim::sliceAxis(x, axis, 0, shared);
    y = prim::sliceAxis(y, axis, 0, shared);
  }
  return haveOneShape & all(options.equal_nan ? (x == y) | (isnan(x) & isnan(y)) : x == y);
}

Tensor cumsum(const Tensor &x, const CumulativeOptions &options, Location where) {
  OpScope scope("cumsum", where);
  return accumulate(Reduction::Sum, x, options);
}

Tensor cumprod(const Tensor &x, const CumulativeOptions &options, Location where) {
  OpScope scope("cumprod", where);
  return accumulate(Reduction::Prod, x, options);
}

Tensor cummax(const Tensor &x, const CumulativeOptions &options, Location where) {
  OpScope scope("cummax", where);
  return runningExtreme(Reduction::Max, x, options);
}

Tensor cummin(const Tensor &x, const CumulativeOptions &options, Location where) {
  OpScope scope("cummin", where);
  return runningExtreme(Reduction::Min, x, options);
}

Tensor cumulative_sum(const Tensor &x, const CumulativeOptions &options, Location where) {
  OpScope scope("cumulative_sum", where);
  requireAxis(x, options);
  return cumsum(x, options);
}

Tensor cumulative_prod(const Tensor &x, const CumulativeOptions &options, Location where) {
  OpScope scope("cumulative_prod", where);
  requireAxis(x, options);
  return cumprod(x, options);
}

Tensor diff(const Tensor &x, const DiffOptions &options, Location where) {
  OpScope scope("diff", where);
  int64_t axis = normalizeAxis(options.axis, x.ndim());
  if (options.n < 0)
    fail<ValueError>("n is ", options.n, ", and must not be negative");
  if (options.n == 0)
    return x;
  Tensors parts{options.prepend, x, options.append};
  std::erase_if(parts, [](const Tensor &part) { return !part.has_value(); });
  parts = promote(parts);
  for (Tensor &part : parts)
    if (part.ndim() == 0)
      part = prim::splat(part, withSize(x.shape(), axis, 1));

  Tensor result = concat(parts, axis);
  for (int64_t round = 0; round < options.n && !result.size(axis).is(0); ++round) {
    Size length = (result.size(axis) - 1).at_least(0);
    Tensor later = prim::sliceAxis(result, axis, 1, length);
    Tensor earlier = prim::sliceAxis(result, axis, 0, length);
    result = result.dtype() == bool_ ? later != earlier : later - earlier;
  }
  return result;
}

} // namespace graphjit
