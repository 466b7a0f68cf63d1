// The kinds of C++ types that signatures accept.

#pragma once

#include <concepts>
#include <string_view>
#include <type_traits>

namespace graphjit::detail {

/// A C++ type that has a dtype.
template <typename T>
concept Element = std::is_arithmetic_v<T> && sizeof(T) <= 8;

/// An integer type other than `bool`.
template <typename T>
concept Integer = std::integral<T> && !std::same_as<std::remove_cv_t<T>, bool>;

template <typename T>
concept Text = std::convertible_to<const T &, std::string_view>;

} // namespace graphjit::detail
