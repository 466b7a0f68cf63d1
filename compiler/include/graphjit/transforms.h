// Functions made from functions: derivatives and batching. They compose in any order, with one
// another, with control flow and with `jit`.

#pragma once

#include <graphjit/detail/transforms.h>

namespace graphjit {

struct GradOptions {
  int argnums = 0;
  /// A function that returns a pair of a scalar and anything else has an aux, set or not.
  bool has_aux = false;
};

/// For a call that has given its `argnums` by position.
struct AuxOptions {
  bool has_aux = false;
};

// The gradient of a function that returns a float scalar. A variable or a module among the
// arguments is differentiated too. With an aux, the result is `[gradient, aux]`.
//
// `grad<0, 2>(f)` gives a tuple. So that its type is known, a gradient chosen at run time, as by
// `grad(f, 1)` or `grad(f, {0, 2})`, must have the type of that for the first argument.

template <int first, int... rest, typename F>
auto grad(F function, Location where = {}) {
  return detail::Gradient<F, detail::FixedArgnums<first, rest...>, false>{function, {}, where};
}
template <typename F>
auto grad(F function, GradOptions options = {}, Location where = {}) {
  return detail::Gradient<F, detail::OneArgnum, false>{
      function, {options.argnums}, where, options.has_aux};
}
template <typename F>
auto grad(F function, detail::Integer auto argnum, AuxOptions options = {}, Location where = {}) {
  return grad(std::move(function), GradOptions{static_cast<int>(argnum), options.has_aux}, where);
}
template <typename F, detail::Integer I>
auto grad(F function, std::initializer_list<I> argnums, AuxOptions options = {},
          Location where = {}) {
  return detail::Gradient<F, detail::ManyArgnums, false>{
      function, {{argnums.begin(), argnums.end()}}, where, options.has_aux};
}

// As `grad`, but the result is `[value, gradient]`, where the value includes any aux.

template <int first, int... rest, typename F>
auto value_and_grad(F function, Location where = {}) {
  return detail::Gradient<F, detail::FixedArgnums<first, rest...>, true>{function, {}, where};
}
template <typename F>
auto value_and_grad(F function, GradOptions options = {}, Location where = {}) {
  return detail::Gradient<F, detail::OneArgnum, true>{
      function, {options.argnums}, where, options.has_aux};
}
template <typename F>
auto value_and_grad(F function, detail::Integer auto argnum, AuxOptions options = {},
                    Location where = {}) {
  return value_and_grad(std::move(function), GradOptions{static_cast<int>(argnum), options.has_aux},
                        where);
}
template <typename F, detail::Integer I>
auto value_and_grad(F function, std::initializer_list<I> argnums, AuxOptions options = {},
                    Location where = {}) {
  return detail::Gradient<F, detail::ManyArgnums, true>{
      function, {{argnums.begin(), argnums.end()}}, where, options.has_aux};
}

/// Returns `[result, pullback]`. The pullback takes a cotangent of the result, and gives a tuple
/// with one for each primal.
template <typename F, typename A>
auto vjp(F function, const A &a, Location where = {}) {
  return detail::vjp(where, function, a);
}
template <typename F, typename A, typename B>
auto vjp(F function, const A &a, const B &b, Location where = {}) {
  return detail::vjp(where, function, a, b);
}
template <typename F, typename... Args>
  requires(sizeof...(Args) > 2)
auto vjp(F function, const Args &...args) {
  return detail::vjp(Location::unknown(), function, args...);
}

/// Returns `[result, tangent]`. `primals` and `tangents` are tuples, or else one argument each.
template <typename F, typename Primal, typename Tangent>
auto jvp(F function, const Primal &primals, const Tangent &tangents, Location where = {}) {
  return std::apply(
      [&]<typename... Args>(const Args &...args) {
        using In = detail::Inputs<F, Args...>;
        using Out = detail::Output<F, In>;
        auto all = detail::Primals::of<In>(detail::all_argnums<Args...>(), where, args...);
        detail::flat::Tree given =
            detail::flatten<detail::TangentOf<In>>(detail::as_tuple(tangents));
        all.check_structure(given, where);
        auto [value, tangent] =
            detail::flat::jvp(all.template bind<In>(function), all.sources, given.leaves, where);
        return std::pair(detail::unflatten<Out>(value), detail::unflatten<Out>(tangent));
      },
      detail::as_tuple(primals));
}

struct VmapOptions {
  /// The axis along which each argument is batched, or `std::nullopt` if the lanes share it.
  detail::AxisChoice<std::optional<int>> in_axes{};
  /// Where the lanes go in each tensor of the result.
  detail::AxisChoice<int> out_axes{};
};

/// Runs `function` on each slice of its arguments, and stacks the results. Each lane takes its own
/// branches and trips. The function may read variables, but not assign them.
template <typename F>
auto vmap(F function, VmapOptions options = {}, Location where = {}) {
  auto shared = std::make_shared<F>(std::move(function));
  return [shared, options, where]<typename... Args>(const Args &...args) {
    using In = detail::Inputs<F, Args...>;
    const auto &[given, for_all] = options.in_axes;
    if (!for_all && given.size() != sizeof...(Args)) {
      detail::OpScope scope("vmap", where);
      throw ValueError("in_axes has " + std::to_string(given.size()) + " entries for " +
                       std::to_string(sizeof...(Args)) + " arguments");
    }
    detail::TreeBuilder writer("arguments");
    std::vector<std::optional<int>> axes;
    [&]<size_t... I>(std::index_sequence<I...>) {
      ((writer.write<std::tuple_element_t<I, In>>(I, args),
        axes.resize(writer.tree.leaves.size(),
                    options.in_axes.axes[options.in_axes.for_all ? 0 : I])),
       ...);
    }(std::index_sequence_for<Args...>());
    return detail::give<detail::Output<F, In>>(detail::flat::vmap(
        detail::on_trees<In>(*shared), writer.tree, axes, options.out_axes.axes, where));
  };
}
template <typename F>
auto vmap(F function, detail::Integer auto in_axis, detail::AxisChoice<int> out_axes = {},
          Location where = {}) {
  return vmap(std::move(function), {static_cast<int>(in_axis), std::move(out_axes)}, where);
}
template <typename F>
auto vmap(F function, std::initializer_list<std::optional<int>> in_axes,
          detail::AxisChoice<int> out_axes = {}, Location where = {}) {
  return vmap(std::move(function), VmapOptions{in_axes, std::move(out_axes)}, where);
}

/// The same values, with no derivative.
template <typename T>
detail::ValueOf<T> stop_gradient(const T &value, Location where = {}) {
  return detail::map_leaves<detail::ValueOf<T>>(
      value, [&](const Tensor &x) { return detail::flat::stop_gradient(x, where); });
}

/// The same function, whose gradient recomputes what is inside rather than keeping it.
template <typename F>
auto remat(F function, Location where = {}) {
  auto shared = std::make_shared<F>(std::move(function));
  return [shared, where]<typename... Args>(const Args &...args) {
    using In = detail::Inputs<F, Args...>;
    auto body = [&] {
      return detail::on_trees<In>(*shared)(detail::flatten<In>(std::tie(args...)));
    };
    return detail::give<detail::Output<F, In>>(detail::flat::remat(body, where));
  };
}

/// `primal`, with a reverse derivative of its own. Under a gradient, `forward(args...)` runs in its
/// place and returns `[result, residuals]`. `backward(residuals, cotangent)` returns the cotangents
/// of the tensors among the arguments, as a tuple or alone.
template <typename Primal, typename Forward, typename Backward>
auto custom_vjp(Primal primal, Forward forward, Backward backward, Location where = {}) {
  return [primal, forward, backward, where]<typename... Args>(const Args &...args) {
    using In = detail::Inputs<Primal, Args...>;
    using Out = detail::Output<const Primal, In>;
    using Residuals = std::tuple_element_t<1, detail::Output<const Forward, In>>;
    using Back = std::tuple<Residuals, Out>;
    return detail::unflatten<Out>(detail::flat::custom_vjp(
        detail::on_trees<In>(primal),
        [&](const detail::flat::Tree &arguments) {
          auto [result, residuals] = detail::apply(forward, detail::unflatten<In>(arguments));
          return std::pair(detail::flatten<Out>(result, "result"),
                           detail::flatten<Residuals>(residuals));
        },
        [&](const detail::flat::Tree &residuals, const detail::flat::Tree &cotangent) {
          return detail::flatten<detail::Output<const Backward, Back>>(
              detail::apply(backward, Back(detail::unflatten<Residuals>(residuals),
                                           detail::unflatten<Out>(cotangent))));
        },
        detail::flatten<In>(std::tie(args...), "arguments"), where));
  };
}

} // namespace graphjit
