// The types that a user's function takes and gives while it is traced.

#pragma once

#include <graphjit/detail/tree.h>
#include <graphjit/results.h>

namespace graphjit::detail {

/// Numbers become tensors in every role. Booleans and variables stay what they are in an argument,
/// and a module has a tangent of another type.
enum class Role : uint8_t { argument, value, tangent };

template <typename T, Role role>
struct InRole {
  static constexpr bool is_number =
      (Element<T> && !std::same_as<T, bool>) || std::same_as<T, Size> || std::same_as<T, Spec>;
  static constexpr bool has_value = std::same_as<T, bool> || std::same_as<T, Variable>;
  using type = std::conditional_t<
      is_number || (has_value && role != Role::argument), Tensor,
      std::conditional_t<std::derived_from<T, nn::Module> && role == Role::tangent, Gradients, T>>;
};

template <typename T, Role role>
using In = typename InRole<std::decay_t<const T>, role>::type;

template <Role role, typename... T>
struct InRole<std::tuple<T...>, role> : std::type_identity<std::tuple<In<T, role>...>> {};
template <Role role, typename A, typename B>
struct InRole<std::pair<A, B>, role> : std::type_identity<std::pair<In<A, role>, In<B, role>>> {};
template <Role role, typename T, size_t N>
struct InRole<std::array<T, N>, role> : std::type_identity<std::array<In<T, role>, N>> {};
template <Role role, typename T>
struct InRole<std::vector<T>, role> : std::type_identity<std::vector<In<T, role>>> {};
template <Role role, typename Key, typename T>
struct InRole<std::map<Key, T>, role> : std::type_identity<std::map<Key, In<T, role>>> {};
template <Role role, typename T>
struct InRole<std::optional<T>, role> : std::type_identity<std::optional<In<T, role>>> {};
template <Role role>
struct InRole<std::nullopt_t, role> : std::type_identity<std::optional<Tensor>> {};
template <Role role>
struct InRole<Results, role> : std::type_identity<std::vector<Tensor>> {};
template <typename T>
struct InRole<Borrowed<T>, Role::tangent> : std::type_identity<Gradients> {};

/// A `T` as a whole argument of a call.
template <typename T>
using Passed = std::conditional_t<std::derived_from<T, nn::Module> && std::is_polymorphic_v<T>,
                                  Borrowed<std::remove_cv_t<T>>, In<T, Role::argument>>;

template <typename T>
T &unwrap(T &argument) {
  return argument;
}
template <typename T>
T &unwrap(Borrowed<T> &argument) {
  return argument;
}

/// The same arguments with nothing borrowed, for a function that runs after the call has ended.
template <typename... T>
std::tuple<std::remove_reference_t<decltype(detail::unwrap(std::declval<T &>()))>...>
    owned(std::tuple<T...>);

/// A `T` as a result or a carry: with tensors for its numbers, booleans and variables.
template <typename T>
using ValueOf = In<T, Role::value>;

/// A derivative with respect to a `T`: also with `Gradients` for its modules.
template <typename T>
using TangentOf = In<T, Role::tangent>;

template <typename F, typename... Args>
auto invoke(F &function, Args &&...args) {
  static_assert(std::invocable<F &, Args...>, "expected a function that takes these arguments");
  if constexpr (std::is_void_v<std::invoke_result_t<F &, Args...>>) {
    function(std::forward<Args>(args)...);
    return Nothing();
  } else {
    return function(std::forward<Args>(args)...);
  }
}

template <typename F, typename Tuple>
auto apply(F &function, Tuple arguments) {
  return std::apply(
      [&](auto &...args) { return detail::invoke(function, detail::unwrap(args)...); }, arguments);
}

/// Undoes what `invoke` does about `void`.
template <typename T>
auto give(const flat::Tree &tree) {
  if constexpr (!std::same_as<T, Nothing>)
    return unflatten<T>(tree);
}

template <typename R, typename... Parameters>
std::tuple<std::type_identity<std::decay_t<Parameters>>...>
parameters_of(const std::function<R(Parameters...)> &);

/// The type in which argument `I` reaches `F`: the one that `F` declares, if it declares one.
template <typename F, size_t I, typename Arg>
constexpr auto parameter() {
  if constexpr (requires(F function) { std::get<I>(parameters_of(std::function{function})); }) {
    using Declared = typename std::tuple_element_t<I, decltype(parameters_of(
                                                          std::function{std::declval<F>()}))>::type;
    using Plain = std::conditional_t<std::same_as<Declared, Operand>, Tensor, Declared>;
    return std::type_identity<std::conditional_t<Handle<Declared>, Passed<Arg>, Plain>>();
  } else {
    return std::type_identity<Passed<Arg>>();
  }
}

template <typename F, typename... Args, size_t... I>
std::tuple<typename decltype(parameter<F, I, Args>())::type...> inputs(std::index_sequence<I...>);

/// The tuple that `F` is called with, when the user passes `Args`.
template <typename F, typename... Args>
using Inputs = decltype(inputs<F, Args...>(std::index_sequence_for<Args...>()));

template <typename F, typename Tuple>
using Output = ValueOf<decltype(detail::apply(std::declval<F &>(), std::declval<Tuple>()))>;

/// `function` as a function of trees. It refers to `function`.
template <typename Tuple, typename F>
flat::Function on_trees(F &function) {
  return [&function](const flat::Tree &arguments) {
    return flatten<Output<F, Tuple>>(detail::apply(function, unflatten<Tuple>(arguments)),
                                     "result");
  };
}

} // namespace graphjit::detail
