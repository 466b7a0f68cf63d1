// Summaries of data: reductions that skip missing values, counts and covariances.

#pragma once

#include <graphjit/ops/reductions.h>

namespace graphjit {

/// `sum` of the elements that are not NaN.
GRAPHJIT_API Tensor nansum(const Tensor &x, const SumOptions &options = {}, Location where = {});
template <typename = void>
Tensor nansum(const Tensor &x, const Axes &axis, bool keepdims = false, Location where = {}) {
  return nansum(x, {.axis = axis, .keepdims = keepdims}, where);
}

/// `mean` of the elements that are not NaN, or NaN if there is none.
GRAPHJIT_API Tensor nanmean(const Tensor &x, const SumOptions &options = {}, Location where = {});
template <typename = void>
Tensor nanmean(const Tensor &x, const Axes &axis, bool keepdims = false, Location where = {}) {
  return nanmean(x, {.axis = axis, .keepdims = keepdims}, where);
}

/// `max` of the elements that are not NaN, or NaN if all are.
GRAPHJIT_API Tensor nanmax(const Tensor &x, const ExtremeOptions &options = {},
                           Location where = {});
template <typename = void>
Tensor nanmax(const Tensor &x, const Axes &axis, bool keepdims = false, Location where = {}) {
  return nanmax(x, {.axis = axis, .keepdims = keepdims}, where);
}

/// `min` of the elements that are not NaN, or NaN if all are.
GRAPHJIT_API Tensor nanmin(const Tensor &x, const ExtremeOptions &options = {},
                           Location where = {});
template <typename = void>
Tensor nanmin(const Tensor &x, const Axes &axis, bool keepdims = false, Location where = {}) {
  return nanmin(x, {.axis = axis, .keepdims = keepdims}, where);
}

struct BincountOptions {
  /// One for each element, to be summed in place of ones. The result has the dtype of their `sum`.
  Tensor weights{};
  Size minlength = 0;
  /// The size of the result, which then does not depend on the elements. Greater ones are left out.
  std::optional<Size> length{};
};
/// How often each integer from 0 to the greatest occurs in the vector `x`. A negative one raises.
GRAPHJIT_API Tensor bincount(const Tensor &x, const BincountOptions &options = {},
                             Location where = {});

struct CovOptions {
  /// More variables, laid out as those of `x`.
  Tensor y{};
  /// Whether a variable is a row, and not a column.
  bool rowvar = true;
  /// Makes `ddof` 0 by default, and not 1.
  bool bias = false;
  /// Taken from the count of observations that divides the sums.
  std::optional<int64_t> ddof{};
};
/// The covariance of each pair of variables, or for a single variable, a scalar.
GRAPHJIT_API Tensor cov(const Tensor &x, const CovOptions &options = {}, Location where = {});

} // namespace graphjit
