// Tensors from C++ numbers, lists and containers.

#pragma once

#include <graphjit/tensor.h>

#include <iterator>

namespace graphjit {

namespace detail {
/// A tensor, a number, or any nesting of braces and containers around them. A container of numbers
/// keeps their type; numbers in braces are host scalars, and give int64 or float32.
struct ArrayLike {
  template <std::convertible_to<Tensor> T>
  ArrayLike(const T &value) : tensor(Operand(value).tensor) {}
  ArrayLike(std::initializer_list<ArrayLike> rows) : rows(rows), is_list(true) {}

  template <typename Range,
            typename T = std::iter_value_t<decltype(std::begin(std::declval<const Range &>()))>>
  ArrayLike(const Range &range) {
    auto count = std::distance(std::begin(range), std::end(range));
    if constexpr (!Element<T>) {
      rows = std::vector<ArrayLike>(std::begin(range), std::end(range));
      is_list = true;
    } else if constexpr (std::contiguous_iterator<decltype(std::begin(range))>) {
      tensor = Tensor::copy_of(std::data(range), count, dtype_of<T>);
    } else {
      auto dense = std::make_unique<T[]>(count);
      std::copy(std::begin(range), std::end(range), dense.get());
      tensor = Tensor::copy_of(dense.get(), count, dtype_of<T>);
    }
  }

  Tensor tensor;
  std::vector<ArrayLike> rows;
  bool is_list = false;
};
} // namespace detail

struct ArrayOptions {
  std::optional<DType> dtype{};
  std::optional<std::string> device{};
};

/// The result is never weak. An integer that does not fit the dtype asked for raises, unless it is
/// an element of a tensor or a container, which is converted as by `astype`.
GRAPHJIT_API Tensor asarray(const detail::ArrayLike &value, const ArrayOptions &options = {},
                            Location where = {});
GRAPHJIT_API Tensor asarray(const detail::ArrayLike &value, DType dtype, Location where = {});
/// The elements of `value`, in `shape`.
GRAPHJIT_API Tensor asarray(const detail::ArrayLike &value, const Shape &shape,
                            Location where = {});

/// NumPy's other name for `asarray`.
inline Tensor array(const detail::ArrayLike &value, const ArrayOptions &options = {},
                    Location where = {}) {
  return asarray(value, options, where);
}
inline Tensor array(const detail::ArrayLike &value, DType dtype, Location where = {}) {
  return asarray(value, dtype, where);
}

} // namespace graphjit
