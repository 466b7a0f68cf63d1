// The fields of a plain struct, found without the help of its author.

#pragma once

#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

namespace graphjit::detail {

inline constexpr std::size_t max_fields = 16;

struct AnyField {
  template <typename T>
  operator T() const &&;
};

/// The most initialisers that the aggregate `T` takes, up to `N`.
template <typename T, std::size_t N = max_fields + 1>
constexpr std::size_t count_fields() {
  constexpr bool fits = []<std::size_t... I>(std::index_sequence<I...>) {
    return requires { T{std::conditional_t<I == 0, AnyField, AnyField>{}...}; };
  }(std::make_index_sequence<N>());
  if constexpr (fits || N == 0)
    return N;
  else
    return count_fields<T, N - 1>();
}

/// A tuple of references to the fields of `value`.
template <typename T>
auto tie_fields(const T &value) {
  constexpr std::size_t count = count_fields<T>();
  static_assert(count <= max_fields, "split this struct, or specialise graphjit::TreeNode for it");
#define GRAPHJIT_TIE(N, ...)                                                                       \
  if constexpr (count == (N)) {                                                                    \
    const auto &[__VA_ARGS__] = value;                                                             \
    return std::tie(__VA_ARGS__);                                                                  \
  }
  GRAPHJIT_TIE(1, a)
  GRAPHJIT_TIE(2, a, b)
  GRAPHJIT_TIE(3, a, b, c)
  GRAPHJIT_TIE(4, a, b, c, d)
  GRAPHJIT_TIE(5, a, b, c, d, e)
  GRAPHJIT_TIE(6, a, b, c, d, e, f)
  GRAPHJIT_TIE(7, a, b, c, d, e, f, g)
  GRAPHJIT_TIE(8, a, b, c, d, e, f, g, h)
  GRAPHJIT_TIE(9, a, b, c, d, e, f, g, h, i)
  GRAPHJIT_TIE(10, a, b, c, d, e, f, g, h, i, j)
  GRAPHJIT_TIE(11, a, b, c, d, e, f, g, h, i, j, k)
  GRAPHJIT_TIE(12, a, b, c, d, e, f, g, h, i, j, k, l)
  GRAPHJIT_TIE(13, a, b, c, d, e, f, g, h, i, j, k, l, m)
  GRAPHJIT_TIE(14, a, b, c, d, e, f, g, h, i, j, k, l, m, n)
  GRAPHJIT_TIE(15, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)
  GRAPHJIT_TIE(16, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
#undef GRAPHJIT_TIE
  if constexpr (count == 0) {
    static_assert(std::is_empty_v<T>, "specialise graphjit::TreeNode for this struct");
    return std::tuple<>();
  }
}

} // namespace graphjit::detail
