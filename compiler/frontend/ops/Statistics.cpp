#include "compiler/frontend/ops/Fail.h"
#include "compiler/frontend/ops/Promotion.h"
#include "compiler/frontend/ops/Shapes.h"

#include <graphjit/ops.h>

namespace graphjit {

using namespace detail;
using prim::Comparison;

namespace {

Tensor withNaNsAs(double value, const Tensor &x) {
  return is_floating(x.dtype()) ? where(isnan(x), value, x) : x;
}

/// `extreme` is `max` or `min`, to which `neutral` makes no difference.
Tensor extremeOfNumbers(Tensor (*extreme)(const Tensor &, const ExtremeOptions &, Location),
                        double neutral, const Tensor &x, ExtremeOptions options) {
  if (!is_floating(x.dtype()))
    return extreme(x, options, {});
  Tensor hasNoNumber = all(isnan(x), options.axis, options.keepdims);
  if (options.initial.has_value()) {
    hasNoNumber &= isnan(options.initial);
    options.initial = withNaNsAs(neutral, options.initial);
  }
  return where(hasNoNumber, nan, extreme(withNaNsAs(neutral, x), options, {}));
}

/// One more than the greatest of `bins`. It is static if they are concrete.
Size lengthToHold(const Tensor &bins) {
  std::optional<EagerScope> now;
  if (!bins.is_traced())
    now.emplace();
  return Size::dynamic(max(bins.astype(int64), {.initial = -1})) + 1;
}

/// `x` as a matrix with a row for each variable.
Tensor variablesOf(const Tensor &x, const CovOptions &options) {
  if (x.ndim() > 2)
    fail<ValueError>("needs a vector or a matrix, not ", prim::describe(x),
                     "; use vmap for a batch");
  return withRank(options.rowvar ? x : x.T(), 2);
}

} // namespace

Tensor nansum(const Tensor &x, const SumOptions &options, Location where) {
  OpScope scope("nansum", where);
  return sum(withNaNsAs(0, x), options);
}

Tensor nanmean(const Tensor &x, const SumOptions &options, Location where) {
  OpScope scope("nanmean", where);
  DType dtype = dtypeOfMean(x, options.dtype);
  Tensor total = nansum(x.astype(promote_types(dtype, float32)), options.axis, options.keepdims);
  return (total / count_nonzero(!isnan(x), options.axis, options.keepdims)).astype(dtype);
}

Tensor nanmax(const Tensor &x, const ExtremeOptions &options, Location where) {
  OpScope scope("nanmax", where);
  return extremeOfNumbers(max, -inf, x, options);
}

Tensor nanmin(const Tensor &x, const ExtremeOptions &options, Location where) {
  OpScope scope("nanmin", where);
  return extremeOfNumbers(min, inf, x, options);
}

Tensor bincount(const Tensor &x, const BincountOptions &options, Location where) {
  OpScope scope("bincount", where);
  if (x.ndim() != 1)
    fail<ValueError>("counts in a vector, not ", prim::describe(x), "; use ravel, or vmap");
  if (options.length && !options.minlength.is(0))
    fail<ValueError>("give length or minlength, not both");
  requireSizes(options.length.value_or(options.minlength), Comparison::Ge, 0,
               "the length {} is less than {}");
  Tensor bins = x.dtype() == bool_ ? x.astype(int64) : asIndex(x, "the elements");
  Tensor least = prim::reduceAll(prim::Reduction::Min, bins);
  prim::check(prim::Fault::Value, least >= 0, "the element {} is less than 0", {least});

  Tensor weights = options.weights.has_value() ? options.weights : ones_like(bins);
  if (weights.ndim() != 1)
    fail<ValueError>("the weights must be a vector, not ", prim::describe(weights));
  requireSizes(weights.size(), Comparison::Eq, x.size(), "got {} weights for {} elements");
  DType dtype = dtypeOfSum(weights.dtype());
  // A bin grows by one weight at a time, which in float32 would stall at 2 ** 24.
  DType wide = is_floating(dtype) ? float64 : dtype;

  if (!options.length)
    return zeros(lengthToHold(x).at_least(options.minlength), wide)
        .at[bins]
        .add(weights)
        .astype(dtype);
  // What is left out lands in one spare bin at the end.
  Tensor sums = zeros(*options.length + 1, wide).at[minimum(bins, *options.length)].add(weights);
  return prim::sliceAxis(sums, 0, 0, *options.length).astype(dtype);
}

Tensor cov(const Tensor &x, const CovOptions &options, Location where) {
  OpScope scope("cov", where);
  Tensors parts{variablesOf(x, options)};
  if (options.y.has_value())
    parts.push_back(variablesOf(options.y, options));
  DType dtype = floatFor(result_type(parts));
  for (Tensor &part : parts)
    part = part.astype(promote_types(dtype, float32));
  Tensor rows = concat(parts);
  Tensor deviations = rows - mean(rows, 1, true);
  Size divisor = (rows.size(1) - options.ddof.value_or(options.bias ? 0 : 1)).at_least(0);
  Tensor result = (matmul(deviations, deviations.T()) / divisor).astype(dtype);
  if (rows.size(0).is(1))
    return squeeze(result);
  requireSizes(rows.size(0), Comparison::Ne, 1,
               "a dynamic count of variables is {}, but only a static count of {} gives a scalar");
  return result;
}

} // namespace graphjit
