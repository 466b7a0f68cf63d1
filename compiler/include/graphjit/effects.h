// What a function does besides giving results. Effects happen once, in program order, and only on
// the path taken.

#pragma once

#include <graphjit/detail/callable.h>
#include <graphjit/strings.h>

namespace graphjit {

namespace detail {

/// A text in which each `{}` or `{:spec}` stands for the next value, with the line it is on. A spec
/// is Python's, such as `.3f`, and `{{` and `}}` are braces.
struct Format {
  template <std::convertible_to<std::string_view> T>
  Format(const T &text, Location where = {}) : text(text), where(where) {}

  std::string text;
  Location where;
};

/// What a format can show.
template <typename T>
concept Printable = std::convertible_to<T, Tensor> || Text<T>;

template <Printable T>
Tensor printable(const T &value, Location where) {
  if constexpr (Text<T>)
    return asarray(value);
  else
    return Operand(value, where).tensor;
}

/// The types of the results of a callback, with the line they are on.
struct ResultSpecs {
  ResultSpecs(std::initializer_list<Spec> specs = {}, Location where = {})
      : specs(specs), where(where) {}
  ResultSpecs(std::vector<Spec> specs, Location where = {})
      : specs(std::move(specs)), where(where) {}
  ResultSpecs(std::nullopt_t, Location where = {}) : where(where) {}

  std::vector<Spec> specs;
  Location where;
};

/// One variable, those of a module, or several in a list or a map.
struct Variables {
  Variables(const Variable &variable) : list{variable} {}
  Variables(std::initializer_list<Variable> list) : list(list) {}
  Variables(std::vector<Variable> list) : list(std::move(list)) {}
  Variables(const nn::Module &module) : Variables(module.variables()) {}
  Variables(const std::map<std::string, Variable> &named) {
    for (const auto &[name, variable] : named)
      list.push_back(variable);
  }

  std::vector<Variable> list;
};

} // namespace detail

/// Writes a line to standard output.
template <detail::Printable... Values>
void print(const detail::Format &format, const Values &...values) {
  detail::flat::print(format.text, {detail::printable(values, format.where)...}, format.where);
}

/// Raises `Error` unless all of `pred` is true. With no values, `message` is taken as it stands.
template <detail::Printable... Values>
void check(const Tensor &pred, const detail::Format &message = "the check failed",
           const Values &...values) {
  detail::flat::check(pred, message.text, {detail::printable(values, message.where)...},
                      message.where);
}

/// Runs `function(args...)` on the host, on the calling thread, with concrete tensors. It returns
/// tensors of the types in `results`, or nothing for `{}`, and what it throws leaves the call. It
/// sees the call's assignments so far, and must not assign a variable that the call uses.
template <typename F, typename... Args>
Results callback(F function, const detail::ResultSpecs &results, const Args &...args) {
  using Inputs = decltype(detail::owned(std::declval<detail::Inputs<F, Args...>>()));
  detail::flat::Tree tree = detail::flatten<Inputs>(std::tie(args...));
  auto host = [function, structure = tree.structure](const std::vector<Tensor> &leaves) mutable {
    return detail::on_trees<Inputs>(function)({leaves, structure}).leaves;
  };
  return Results(detail::flat::callback(host, results.specs, tree.leaves, results.where));
}

template <typename F, typename... Args>
Tensor callback(F function, const std::same_as<Spec> auto &result, const Args &...args) {
  return callback(std::move(function), detail::ResultSpecs({result}, detail::location_of(result)),
                  args...);
}

/// Shows other threads what `variables` hold at this point of the running call, all at once.
GRAPHJIT_API void publish(const detail::Variables &variables, Location where = {});

/// The published values of `variables` at one moment.
GRAPHJIT_API std::vector<Tensor> snapshot(const detail::Variables &variables, Location where = {});

} // namespace graphjit
