// Functions that make tensors. Each takes `{.dtype = int32}`, and most the dtype by position too.

#pragma once

#include <graphjit/asarray.h>

namespace graphjit {

/// Zeros, float32 by default.
GRAPHJIT_API Tensor zeros(const Shape &shape, const ArrayOptions &options = {},
                          Location where = {});
Tensor zeros(const Shape &shape, std::same_as<DType> auto dtype, Location where = {}) {
  return zeros(shape, {.dtype = dtype}, where);
}

/// Ones, float32 by default.
GRAPHJIT_API Tensor ones(const Shape &shape, const ArrayOptions &options = {}, Location where = {});
Tensor ones(const Shape &shape, std::same_as<DType> auto dtype, Location where = {}) {
  return ones(shape, {.dtype = dtype}, where);
}

/// A tensor whose elements mean nothing, float32 by default.
GRAPHJIT_API Tensor empty(const Shape &shape, const ArrayOptions &options = {},
                          Location where = {});
Tensor empty(const Shape &shape, std::same_as<DType> auto dtype, Location where = {}) {
  return empty(shape, {.dtype = dtype}, where);
}

/// `value` broadcast to `shape`.
GRAPHJIT_API Tensor full(const Shape &shape, const Tensor &value, const ArrayOptions &options = {},
                         Location where = {});
Tensor full(const Shape &shape, const Tensor &value, std::same_as<DType> auto dtype,
            Location where = {}) {
  return full(shape, value, {.dtype = dtype}, where);
}

/// Zeros with the shape of `x`, and by default its dtype.
GRAPHJIT_API Tensor zeros_like(const Tensor &x, const ArrayOptions &options = {},
                               Location where = {});
Tensor zeros_like(const Tensor &x, std::same_as<DType> auto dtype, Location where = {}) {
  return zeros_like(x, {.dtype = dtype}, where);
}

/// Ones with the shape of `x`, and by default its dtype.
GRAPHJIT_API Tensor ones_like(const Tensor &x, const ArrayOptions &options = {},
                              Location where = {});
Tensor ones_like(const Tensor &x, std::same_as<DType> auto dtype, Location where = {}) {
  return ones_like(x, {.dtype = dtype}, where);
}

/// `empty` with the shape of `x`, and by default its dtype.
GRAPHJIT_API Tensor empty_like(const Tensor &x, const ArrayOptions &options = {},
                               Location where = {});
Tensor empty_like(const Tensor &x, std::same_as<DType> auto dtype, Location where = {}) {
  return empty_like(x, {.dtype = dtype}, where);
}

/// `value` with the shape of `x`, and by default its dtype.
GRAPHJIT_API Tensor full_like(const Tensor &x, const Tensor &value,
                              const ArrayOptions &options = {}, Location where = {});
Tensor full_like(const Tensor &x, const Tensor &value, std::same_as<DType> auto dtype,
                 Location where = {}) {
  return full_like(x, value, {.dtype = dtype}, where);
}

namespace detail {
/// An argument of `arange`: a number, a size or a scalar. An integer follows the rules of `Size`.
struct RangeBound {
  RangeBound(const Size &size) : value(size) {}
  template <Element T>
  RangeBound(T number) : value(number) {}
  RangeBound(const Tensor &scalar, Location where = {})
      : value(is_integer(scalar.dtype(where)) ? Tensor(Size(scalar, where)) : scalar) {}

  Tensor value;
};
} // namespace detail

/// From `start` up to but without `stop`: int64, or float32 if an argument is a float.
GRAPHJIT_API Tensor arange(const detail::RangeBound &start, const detail::RangeBound &stop,
                           const detail::RangeBound &step, const ArrayOptions &options = {},
                           Location where = {});
inline Tensor arange(const detail::RangeBound &start, const detail::RangeBound &stop,
                     const ArrayOptions &options = {}, Location where = {}) {
  return arange(start, stop, 1, options, where);
}
inline Tensor arange(const detail::RangeBound &stop, const ArrayOptions &options = {},
                     Location where = {}) {
  return arange(0, stop, 1, options, where);
}
Tensor arange(const detail::RangeBound &start, const detail::RangeBound &stop,
              const detail::RangeBound &step, std::same_as<DType> auto dtype, Location where = {}) {
  return arange(start, stop, step, {.dtype = dtype}, where);
}
Tensor arange(const detail::RangeBound &start, const detail::RangeBound &stop,
              std::same_as<DType> auto dtype, Location where = {}) {
  return arange(start, stop, 1, {.dtype = dtype}, where);
}
Tensor arange(const detail::RangeBound &stop, std::same_as<DType> auto dtype, Location where = {}) {
  return arange(0, stop, 1, {.dtype = dtype}, where);
}

struct LinspaceOptions {
  std::optional<DType> dtype{};
  std::optional<std::string> device{};
  /// Whether `stop` is the last element.
  bool endpoint = true;
};
/// `num` evenly spaced values from the scalar `start` to the scalar `stop`.
GRAPHJIT_API Tensor linspace(const Tensor &start, const Tensor &stop, const Size &num,
                             const LinspaceOptions &options = {}, Location where = {});

struct EyeOptions {
  /// The diagonal; positive ones are above the main one.
  int64_t k = 0;
  std::optional<DType> dtype{};
  std::optional<std::string> device{};
};
/// A matrix with ones on a diagonal and zeros elsewhere, float32 by default.
GRAPHJIT_API Tensor eye(const Size &rows, const Size &columns, const EyeOptions &options = {},
                        Location where = {});
inline Tensor eye(const Size &size, const EyeOptions &options = {}, Location where = {}) {
  return eye(size, size, options, where);
}
Tensor eye(const Size &size, std::same_as<DType> auto dtype, Location where = {}) {
  return eye(size, size, {.dtype = dtype}, where);
}

/// A square matrix with ones on the main diagonal, float32 by default.
GRAPHJIT_API Tensor identity(const Size &size, const ArrayOptions &options = {},
                             Location where = {});
Tensor identity(const Size &size, std::same_as<DType> auto dtype, Location where = {}) {
  return identity(size, {.dtype = dtype}, where);
}

struct OneHotOptions {
  DType dtype = float32;
  int64_t axis = -1;
};
/// A new axis of size `classes`, with a one at each index. An index out of range gives all zeros.
GRAPHJIT_API Tensor one_hot(const Tensor &indices, const Size &classes,
                            const OneHotOptions &options = {}, Location where = {});

/// The coordinates of a grid. `indexing` is "ij", or "xy", which swaps the first two axes.
GRAPHJIT_API std::vector<Tensor> meshgrid(const std::vector<Tensor> &vectors,
                                          std::string_view indexing = "xy", Location where = {});

/// The last two axes with zeros above diagonal `k`.
GRAPHJIT_API Tensor tril(const Tensor &x, int64_t k = 0, Location where = {});
/// The last two axes with zeros below diagonal `k`.
GRAPHJIT_API Tensor triu(const Tensor &x, int64_t k = 0, Location where = {});
/// A matrix with the vector `x` on diagonal `k`, or that diagonal of the matrix `x`.
GRAPHJIT_API Tensor diag(const Tensor &x, int64_t k = 0, Location where = {});

} // namespace graphjit
