// Sorting, searching and sets. Sorts are stable, and NaN counts as greater than every number.

#pragma once

#include <graphjit/ops/reductions.h>

namespace graphjit {

struct SortOptions {
  int64_t axis = -1;
  bool descending = false;
  /// Has no effect: every sort is stable.
  bool stable = true;
};

/// The elements in order along an axis.
GRAPHJIT_API Tensor sort(const Tensor &x, const SortOptions &options = {}, Location where = {});
Tensor sort(const Tensor &x, detail::Integer auto axis, Location where = {}) {
  return sort(x, {.axis = axis}, where);
}

/// The indices that put the elements in order along an axis.
GRAPHJIT_API Tensor argsort(const Tensor &x, const SortOptions &options = {}, Location where = {});
Tensor argsort(const Tensor &x, detail::Integer auto axis, Location where = {}) {
  return argsort(x, {.axis = axis}, where);
}

struct TopKOptions {
  int64_t axis = -1;
  /// If false, the least elements, least first.
  bool largest = true;
};
/// The `k` greatest elements along an axis, greatest first, and their indices.
GRAPHJIT_API std::pair<Tensor, Tensor> top_k(const Tensor &x, const Size &k,
                                             const TopKOptions &options = {}, Location where = {});

/// The middle element or the mean of the middle two; NaN if there is one. An empty axis raises.
GRAPHJIT_API Tensor median(const Tensor &x, const ReduceOptions &options = {}, Location where = {});
template <typename = void>
Tensor median(const Tensor &x, const Axes &axis, bool keepdims = false, Location where = {}) {
  return median(x, {.axis = axis, .keepdims = keepdims}, where);
}

/// The value that the share `q` of the elements lies below, on the line between the nearest two;
/// NaN if there is one. The axes of `q` come first. An empty axis raises.
GRAPHJIT_API Tensor quantile(const Tensor &x, const Tensor &q, const ReduceOptions &options = {},
                             Location where = {});
template <typename = void>
Tensor quantile(const Tensor &x, const Tensor &q, const Axes &axis, bool keepdims = false,
                Location where = {}) {
  return quantile(x, q, {.axis = axis, .keepdims = keepdims}, where);
}

/// `quantile`, with `q` from 0 to 100.
GRAPHJIT_API Tensor percentile(const Tensor &x, const Tensor &q, const ReduceOptions &options = {},
                               Location where = {});
template <typename = void>
Tensor percentile(const Tensor &x, const Tensor &q, const Axes &axis, bool keepdims = false,
                  Location where = {}) {
  return percentile(x, q, {.axis = axis, .keepdims = keepdims}, where);
}

struct SearchOptions {
  /// "left" for the first place that keeps the order, "right" for the last.
  std::string side = "left";
  /// Indices that sort the vector, if it is not sorted itself.
  Tensor sorter{};
};
/// Where each of `values` would go in the ascending vector `sorted`.
GRAPHJIT_API Tensor searchsorted(const Tensor &sorted, const Tensor &values,
                                 const SearchOptions &options = {}, Location where = {});

struct InterpOptions {
  /// The scalars for what lies outside the points; by default, the first and the last of `fp`.
  Tensor left{};
  Tensor right{};
};
/// The values at `x` of the straight lines between the points `(xp, fp)`. `xp` must ascend.
GRAPHJIT_API Tensor interp(const Tensor &x, const Tensor &xp, const Tensor &fp,
                           const InterpOptions &options = {}, Location where = {});

struct IsInOptions {
  bool invert = false;
};
/// Whether each element of `x` is among `candidates`.
GRAPHJIT_API Tensor isin(const Tensor &x, const Tensor &candidates, const IsInOptions &options = {},
                         Location where = {});

struct UniqueAll {
  /// The distinct elements, ascending.
  Tensor values;
  /// Where each first occurs in the flattened tensor.
  Tensor indices;
  /// For each element of the tensor, its place in `values`.
  Tensor inverse_indices;
  Tensor counts;
};

struct UniqueCounts {
  Tensor values;
  Tensor counts;
};

struct UniqueInverse {
  Tensor values;
  Tensor inverse_indices;
};

struct UniqueOptions {
  /// Takes all NaNs for one element, as `unique` does.
  bool equal_nan = false;
};

/// The distinct elements and where they occur. Each NaN is distinct.
GRAPHJIT_API UniqueAll unique_all(const Tensor &x, Location where = {});
GRAPHJIT_API UniqueAll unique_all(const Tensor &x, const UniqueOptions &options,
                                  Location where = {});
/// The `values` and `counts` of `unique_all`.
GRAPHJIT_API UniqueCounts unique_counts(const Tensor &x, Location where = {});
/// The `values` and `inverse_indices` of `unique_all`.
GRAPHJIT_API UniqueInverse unique_inverse(const Tensor &x, Location where = {});
/// The `values` of `unique_all`.
GRAPHJIT_API Tensor unique_values(const Tensor &x, Location where = {});
/// `unique_values`, but with one NaN at most, as in NumPy.
GRAPHJIT_API Tensor unique(const Tensor &x, Location where = {});

} // namespace graphjit
