// Derivatives and batching over trees, on which those of <graphjit/transforms.h> are built.

#pragma once

#include <graphjit/detail/callable.h>

namespace graphjit::detail {
namespace flat {

/// Takes a traced tensor for each source that is not a variable.
using Differentiable = std::function<Tree(const std::vector<Tensor> &)>;
/// From a cotangent for each leaf of the result to one for each source.
using Pullback = std::function<std::vector<Tensor>(const Tree &)>;

/// The result, and the gradient of its first leaf for each source.
GRAPHJIT_API std::pair<Tree, std::vector<Tensor>> value_and_grad(const Differentiable &function,
                                                                 const std::vector<Source> &sources,
                                                                 Location where = {});
GRAPHJIT_API std::pair<Tree, Pullback> vjp(const Differentiable &function,
                                           const std::vector<Source> &sources, Location where = {});
/// The result and its tangent, given a tangent for each source.
GRAPHJIT_API std::pair<Tree, Tree> jvp(const Differentiable &function,
                                       const std::vector<Source> &sources,
                                       const std::vector<Tensor> &tangents, Location where = {});

/// `in_axes` has an axis, or none, for each leaf. `out_axes` has one for each leaf, or one for all.
GRAPHJIT_API Tree vmap(const Function &function, const Tree &arguments,
                       const std::vector<std::optional<int>> &in_axes,
                       const std::vector<int> &out_axes, Location where = {});

GRAPHJIT_API Tensor stop_gradient(const Tensor &x, Location where = {});
GRAPHJIT_API Tree remat(const std::function<Tree()> &function, Location where = {});
/// `forward` gives the result and the residuals. `backward` takes those and the cotangent of the
/// result, and gives one for each leaf of the arguments.
GRAPHJIT_API Tree custom_vjp(const Function &primal,
                             const std::function<std::pair<Tree, Tree>(const Tree &)> &forward,
                             const std::function<Tree(const Tree &, const Tree &)> &backward,
                             const Tree &arguments, Location where = {});

} // namespace flat

/// The arguments of a call, some of which are differentiated.
class GRAPHJIT_API Primals {
public:
  template <typename Inputs, typename... Args>
  static Primals of(const std::vector<int> &argnums, Location where, const Args &...args) {
    OpScope scope("grad", where);
    Primals primals(argnums, sizeof...(Args));
    [&]<size_t... I>(std::index_sequence<I...>) {
      (primals.add<std::tuple_element_t<I, Inputs>>(args), ...);
    }(std::index_sequence_for<Args...>());
    return primals;
  }

  /// Refers to `function` and to this.
  template <typename Inputs, typename F>
  flat::Differentiable bind(F &function) const {
    return [this, &function](const std::vector<Tensor> &tensors) {
      return on_trees<Inputs>(function)(arguments_with(tensors));
    };
  }

  /// The derivative for one argument, out of those for all sources.
  template <typename Tangent>
  Tangent pick(int argnum, const std::vector<Tensor> &derivatives) const {
    return unflatten<Tangent>(tangent_tree(argnum, derivatives, typeid(Tangent)));
  }

  /// Raises unless `tangents` has the structure of the derivatives for all arguments.
  void check_structure(const flat::Tree &tangents, Location where) const;

  std::vector<flat::Source> sources;

private:
  struct Argument {
    flat::Tree tree;
    /// These are set if the argument is differentiated.
    const std::type_info *tangent_type = nullptr;
    flat::Tree tangent{};
    size_t first_source = 0;
  };

  Primals(const std::vector<int> &argnums, size_t count);

  template <typename T>
  void add(const auto &value) {
    Argument argument{flatten<T>(value)};
    if (selected_[arguments_.size()]) {
      argument.first_source = sources.size();
      argument.tangent_type = &typeid(TangentOf<T>);
      TreeBuilder writer("", &sources);
      writer.write<TangentOf<T>>(unflatten<T>(argument.tree));
      argument.tangent = std::move(writer.tree);
    }
    push(std::move(argument));
  }
  void push(Argument argument);
  flat::Tree arguments_with(const std::vector<Tensor> &tensors) const;
  flat::Tree tangent_tree(int argnum, const std::vector<Tensor> &derivatives,
                          const std::type_info &type) const;

  Location where_ = Location::unknown();
  std::vector<bool> selected_;
  std::vector<Argument> arguments_;
};

// Ways to say which arguments are differentiated, each with the type of the gradient.

template <int... I>
struct FixedArgnums {
  std::vector<int> list() const { return {I...}; }
  template <typename Inputs>
  auto pick(const Primals &primals, const std::vector<Tensor> &all) const {
    std::tuple<TangentOf<std::tuple_element_t<I, Inputs>>...> each{
        primals.pick<TangentOf<std::tuple_element_t<I, Inputs>>>(I, all)...};
    if constexpr (sizeof...(I) == 1)
      return std::get<0>(std::move(each));
    else
      return each;
  }
};

struct OneArgnum {
  int argnum;
  std::vector<int> list() const { return {argnum}; }
  template <typename Inputs>
  auto pick(const Primals &primals, const std::vector<Tensor> &all) const {
    return primals.pick<TangentOf<std::tuple_element_t<0, Inputs>>>(argnum, all);
  }
};

struct ManyArgnums {
  std::vector<int> argnums;
  std::vector<int> list() const { return argnums; }
  template <typename Inputs>
  auto pick(const Primals &primals, const std::vector<Tensor> &all) const {
    std::vector<TangentOf<std::tuple_element_t<0, Inputs>>> each;
    each.reserve(argnums.size());
    for (int argnum : argnums)
      each.push_back(OneArgnum{argnum}.pick<Inputs>(primals, all));
    return each;
  }
};

/// The results of a graph count as their one tensor.
template <typename T>
std::conditional_t<std::same_as<T, Results>, Tensor, T> as_loss(T result) {
  return result;
}

template <typename F, typename Argnums, bool with_value>
struct Gradient {
  mutable F function;
  Argnums argnums;
  Location where;
  bool has_aux = false;

  template <typename... Args>
  auto operator()(const Args &...args) const {
    using In = Inputs<F, Args...>;
    auto call = [this](auto &...inputs) { return as_loss(detail::invoke(function, inputs...)); };
    using Out = Output<decltype(call), In>;
    if constexpr (TupleLike<Out>) {
      static_assert(std::tuple_size_v<Out> == 2 &&
                        std::same_as<std::tuple_element_t<0, Out>, Tensor>,
                    "return a scalar tensor, or a pair of one and anything else");
    } else {
      static_assert(std::same_as<Out, Tensor>, "return a scalar tensor");
      if (has_aux) {
        OpScope scope("grad", where);
        throw TypeError("has_aux is set, so the function must return a pair");
      }
    }
    Primals primals = Primals::of<In>(argnums.list(), where, args...);
    auto [value, all] = flat::value_and_grad(primals.bind<In>(call), primals.sources, where);
    auto gradient = argnums.template pick<In>(primals, all);
    if constexpr (with_value)
      return std::pair(unflatten<Out>(value), std::move(gradient));
    else if constexpr (TupleLike<Out>)
      return std::pair(std::move(gradient), std::get<1>(unflatten<Out>(value)));
    else
      return gradient;
  }
};

template <typename T>
auto as_tuple(const T &value) {
  if constexpr (TupleLike<T>)
    return value;
  else
    return std::tuple<T>(value);
}

template <typename... Args>
std::vector<int> all_argnums() {
  std::vector<int> argnums;
  while (argnums.size() < sizeof...(Args))
    argnums.push_back(static_cast<int>(argnums.size()));
  return argnums;
}

template <typename F, typename... Args>
auto vjp(Location where, F &function, const Args &...args) {
  using In = Inputs<F, Args...>;
  using Out = Output<F, In>;
  Primals primals = Primals::of<In>(all_argnums<Args...>(), where, args...);
  auto result = flat::vjp(primals.bind<In>(function), primals.sources, where);
  auto pullback = [primals, pull = std::move(result.second)](const Out &cotangent) {
    std::vector<Tensor> all = pull(flatten<Out>(cotangent, "cotangent"));
    return [&]<size_t... I>(std::index_sequence<I...>) {
      return TangentOf<In>{primals.pick<TangentOf<std::tuple_element_t<I, In>>>(I, all)...};
    }(std::index_sequence_for<Args...>());
  };
  return std::pair(unflatten<Out>(result.first), std::move(pullback));
}

/// One axis for all, or one for each: `0`, or `{1, std::nullopt}`.
template <typename Axis>
struct AxisChoice {
  AxisChoice(int axis = 0) : axes{axis}, for_all(true) {}
  AxisChoice(std::initializer_list<Axis> axes) : axes(axes) {}
  AxisChoice(std::vector<Axis> axes) : axes(std::move(axes)) {}

  std::vector<Axis> axes;
  bool for_all = false;
};

} // namespace graphjit::detail
