// Functions that combine the elements along axes. Each takes `{.axis = 1, .keepdims = true}`, or
// the axes by position: `sum(x, 1)`, `sum(x, {0, 2})`, `sum(x, 1, true)`.

#pragma once

#include <graphjit/ops/elementwise.h>
#include <graphjit/ops/options.h>

namespace graphjit {

struct ReduceOptions {
  detail::ByName by_name{};
  Axes axis{};
  /// Keeps the reduced axes, with size 1.
  bool keepdims = false;
};

struct SumOptions {
  detail::ByName by_name{};
  Axes axis{};
  /// What the elements are converted to first.
  std::optional<DType> dtype{};
  bool keepdims = false;
};

struct ExtremeOptions {
  detail::ByName by_name{};
  Axes axis{};
  bool keepdims = false;
  /// A scalar that takes part too, so that an axis may be empty.
  Tensor initial{};
};

struct VarianceOptions {
  detail::ByName by_name{};
  Axes axis{};
  /// Taken from the count that divides the sum of squares; NumPy's `ddof`.
  double correction = 0;
  bool keepdims = false;
};

/// The sum. Booleans and integers are summed at 64 bits.
GRAPHJIT_API Tensor sum(const Tensor &x, const SumOptions &options = {}, Location where = {});
template <typename = void>
Tensor sum(const Tensor &x, const Axes &axis, bool keepdims = false, Location where = {}) {
  return sum(x, {.axis = axis, .keepdims = keepdims}, where);
}

/// The product. Booleans and integers are multiplied at 64 bits.
GRAPHJIT_API Tensor prod(const Tensor &x, const SumOptions &options = {}, Location where = {});
template <typename = void>
Tensor prod(const Tensor &x, const Axes &axis, bool keepdims = false, Location where = {}) {
  return prod(x, {.axis = axis, .keepdims = keepdims}, where);
}

/// The mean, float32 for integers.
GRAPHJIT_API Tensor mean(const Tensor &x, const SumOptions &options = {}, Location where = {});
template <typename = void>
Tensor mean(const Tensor &x, const Axes &axis, bool keepdims = false, Location where = {}) {
  return mean(x, {.axis = axis, .keepdims = keepdims}, where);
}

struct AverageOptions {
  detail::ByName by_name{};
  Axes axis{};
  /// In the shape of `x`, or in that of the reduced axes. By default all are equal.
  Tensor weights{};
  bool keepdims = false;
};
/// `sum(x * weights) / sum(weights)`.
GRAPHJIT_API Tensor average(const Tensor &x, const AverageOptions &options = {},
                            Location where = {});
template <typename = void>
Tensor average(const Tensor &x, const Axes &axis, Location where = {}) {
  return average(x, AverageOptions{.axis = axis}, where);
}

/// The variance.
GRAPHJIT_API Tensor var(const Tensor &x, const VarianceOptions &options = {}, Location where = {});
template <typename = void>
Tensor var(const Tensor &x, const Axes &axis, bool keepdims = false, Location where = {}) {
  return var(x, {.axis = axis, .keepdims = keepdims}, where);
}

/// The standard deviation. Where it is zero, so is its gradient.
GRAPHJIT_API Tensor std(const Tensor &x, const VarianceOptions &options = {}, Location where = {});
template <typename = void>
Tensor std(const Tensor &x, const Axes &axis, bool keepdims = false, Location where = {}) {
  return std(x, {.axis = axis, .keepdims = keepdims}, where);
}

/// The greatest element, or NaN if there is one. An empty axis raises.
GRAPHJIT_API Tensor max(const Tensor &x, const ExtremeOptions &options = {}, Location where = {});
template <typename = void>
Tensor max(const Tensor &x, const Axes &axis, bool keepdims = false, Location where = {}) {
  return max(x, {.axis = axis, .keepdims = keepdims}, where);
}

/// The least element, or NaN if there is one. An empty axis raises.
GRAPHJIT_API Tensor min(const Tensor &x, const ExtremeOptions &options = {}, Location where = {});
template <typename = void>
Tensor min(const Tensor &x, const Axes &axis, bool keepdims = false, Location where = {}) {
  return min(x, {.axis = axis, .keepdims = keepdims}, where);
}

// NumPy's other names for those two.
inline Tensor amax(const Tensor &x, const ExtremeOptions &options = {}, Location where = {}) {
  return max(x, options, where);
}
template <typename = void>
Tensor amax(const Tensor &x, const Axes &axis, bool keepdims = false, Location where = {}) {
  return max(x, axis, keepdims, where);
}
inline Tensor amin(const Tensor &x, const ExtremeOptions &options = {}, Location where = {}) {
  return min(x, options, where);
}
template <typename = void>
Tensor amin(const Tensor &x, const Axes &axis, bool keepdims = false, Location where = {}) {
  return min(x, axis, keepdims, where);
}

/// The first index of the maximum along one axis, or in the flattened tensor.
GRAPHJIT_API Tensor argmax(const Tensor &x, const ReduceOptions &options = {}, Location where = {});
template <typename = void>
Tensor argmax(const Tensor &x, const Axes &axis, bool keepdims = false, Location where = {}) {
  return argmax(x, {.axis = axis, .keepdims = keepdims}, where);
}

/// The first index of the minimum along one axis, or in the flattened tensor.
GRAPHJIT_API Tensor argmin(const Tensor &x, const ReduceOptions &options = {}, Location where = {});
template <typename = void>
Tensor argmin(const Tensor &x, const Axes &axis, bool keepdims = false, Location where = {}) {
  return argmin(x, {.axis = axis, .keepdims = keepdims}, where);
}

/// Whether no element is zero.
GRAPHJIT_API Tensor all(const Tensor &x, const ReduceOptions &options = {}, Location where = {});
template <typename = void>
Tensor all(const Tensor &x, const Axes &axis, bool keepdims = false, Location where = {}) {
  return all(x, {.axis = axis, .keepdims = keepdims}, where);
}

/// Whether some element is not zero.
GRAPHJIT_API Tensor any(const Tensor &x, const ReduceOptions &options = {}, Location where = {});
template <typename = void>
Tensor any(const Tensor &x, const Axes &axis, bool keepdims = false, Location where = {}) {
  return any(x, {.axis = axis, .keepdims = keepdims}, where);
}

/// How many elements are not zero.
GRAPHJIT_API Tensor count_nonzero(const Tensor &x, const ReduceOptions &options = {},
                                  Location where = {});
template <typename = void>
Tensor count_nonzero(const Tensor &x, const Axes &axis, bool keepdims = false,
                     Location where = {}) {
  return count_nonzero(x, {.axis = axis, .keepdims = keepdims}, where);
}

/// `log(sum(exp(x)))`, without needless overflow.
GRAPHJIT_API Tensor logsumexp(const Tensor &x, const ReduceOptions &options = {},
                              Location where = {});
template <typename = void>
Tensor logsumexp(const Tensor &x, const Axes &axis, bool keepdims = false, Location where = {}) {
  return logsumexp(x, {.axis = axis, .keepdims = keepdims}, where);
}

/// Whether `isclose` holds everywhere, as a boolean scalar.
GRAPHJIT_API Tensor allclose(const Tensor &lhs, const Tensor &rhs, const CloseOptions &options = {},
                             Location where = {});

struct EqualOptions {
  bool equal_nan = false;
};
/// Whether the shapes and all elements are equal, as a boolean scalar.
GRAPHJIT_API Tensor array_equal(const Tensor &lhs, const Tensor &rhs,
                                const EqualOptions &options = {}, Location where = {});

struct CumulativeOptions {
  /// With none, the tensor is flattened.
  std::optional<int64_t> axis{};
  std::optional<DType> dtype{};
  /// Starts the result with the value for no elements.
  bool include_initial = false;
};

/// The running sum.
GRAPHJIT_API Tensor cumsum(const Tensor &x, const CumulativeOptions &options = {},
                           Location where = {});
Tensor cumsum(const Tensor &x, detail::Integer auto axis, Location where = {}) {
  return cumsum(x, {.axis = axis}, where);
}

/// The running product.
GRAPHJIT_API Tensor cumprod(const Tensor &x, const CumulativeOptions &options = {},
                            Location where = {});
Tensor cumprod(const Tensor &x, detail::Integer auto axis, Location where = {}) {
  return cumprod(x, {.axis = axis}, where);
}

/// The running maximum.
GRAPHJIT_API Tensor cummax(const Tensor &x, const CumulativeOptions &options = {},
                           Location where = {});
Tensor cummax(const Tensor &x, detail::Integer auto axis, Location where = {}) {
  return cummax(x, {.axis = axis}, where);
}

/// The running minimum.
GRAPHJIT_API Tensor cummin(const Tensor &x, const CumulativeOptions &options = {},
                           Location where = {});
Tensor cummin(const Tensor &x, detail::Integer auto axis, Location where = {}) {
  return cummin(x, {.axis = axis}, where);
}

/// `cumsum`, but needs an axis unless `x` is a vector.
GRAPHJIT_API Tensor cumulative_sum(const Tensor &x, const CumulativeOptions &options = {},
                                   Location where = {});
Tensor cumulative_sum(const Tensor &x, detail::Integer auto axis, Location where = {}) {
  return cumulative_sum(x, {.axis = axis}, where);
}

/// `cumprod`, but needs an axis unless `x` is a vector.
GRAPHJIT_API Tensor cumulative_prod(const Tensor &x, const CumulativeOptions &options = {},
                                    Location where = {});
Tensor cumulative_prod(const Tensor &x, detail::Integer auto axis, Location where = {}) {
  return cumulative_prod(x, {.axis = axis}, where);
}

struct DiffOptions {
  int64_t axis = -1;
  /// How many times to take differences.
  int64_t n = 1;
  /// Joined to the ends of the axis first. A scalar is broadcast.
  Tensor prepend{};
  Tensor append{};
};
/// Each element less the one before it; for booleans, whether they differ.
GRAPHJIT_API Tensor diff(const Tensor &x, const DiffOptions &options = {}, Location where = {});

} // namespace graphjit
