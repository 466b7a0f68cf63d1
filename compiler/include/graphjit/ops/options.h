// What the arguments and the option structs of many ops are made of.

#pragma once

#include <graphjit/tensor.h>

namespace graphjit {

namespace detail {
/// An entry in a list of axes. It is no `bool`, so that `sum(x, {0, true})` does not compile.
struct Axis {
  template <std::convertible_to<int64_t> T>
    requires(Integer<T> || !std::is_arithmetic_v<T>)
  Axis(const T &axis) : axis(static_cast<int64_t>(axis)) {}
  operator int64_t() const { return axis; }

  int64_t axis;
};
} // namespace detail

/// One axis, a list of axes, or nothing, which most ops take as all. Negative ones count from the
/// end.
struct Axes {
  Axes() = default;
  Axes(std::nullopt_t) {}
  template <detail::Integer T>
  Axes(T axis) : list(std::vector{static_cast<int64_t>(axis)}) {}
  Axes(std::initializer_list<detail::Axis> axes) : list(std::in_place, axes.begin(), axes.end()) {}
  template <detail::Integer T>
  Axes(const std::vector<T> &axes) : list(std::in_place, axes.begin(), axes.end()) {}

  std::optional<std::vector<int64_t>> list;
};

namespace detail {
/// As the first member of an option struct, makes callers name the others. So `sum(x, {0, 1})` can
/// only be a list of axes.
struct ByName {
  constexpr ByName() {}
};
} // namespace detail

/// Gives axes by name. Wherever a function takes them by position too, that overload is a template,
/// so that it loses a tie: g++ 12 would also make an `Axes` of `{.axis = 1}`.
struct AxesOptions {
  detail::ByName by_name{};
  Axes axis{};
};

/// Gives by name the one axis that a function also takes by position.
struct AxisOptions {
  detail::ByName by_name{};
  int64_t axis = 0;
};

} // namespace graphjit
