// What the datasets of <graphjit/data.h> know of the nesting of their elements.

#pragma once

#include <graphjit/control.h>
#include <graphjit/detail/dataset.h>

namespace graphjit::detail {

/// How the tensors of an element nest.
template <typename T>
struct Nesting {
  flat::Tree tree(flat::Leaves leaves) const { return {std::move(leaves), structure}; }
  T operator()(flat::Leaves leaves) const { return unflatten<T>(tree(std::move(leaves))); }
  /// An element of tensors that have only their types.
  T example(const std::vector<Spec> &specs) const {
    flat::Leaves leaves;
    for (const Spec &spec : specs)
      leaves.push_back(placeholder_of(spec));
    return (*this)(std::move(leaves));
  }
  flat::Leaves leaves(const auto &element, const char *op, Location where) const {
    flat::Tree given = flatten<T>(element);
    expect(given.structure, op, where);
    return std::move(given.leaves);
  }
  void expect(const flat::Structure &other, const char *op, Location where) const {
    if (OpScope scope(op, where); other != structure)
      throw TypeError("the element has other keys or lengths than the rest");
  }

  flat::Structure structure;
};

inline std::vector<Spec> specs_of(const flat::Tree &tree) {
  std::vector<Spec> specs;
  specs.reserve(tree.leaves.size());
  for (const Tensor &leaf : tree.leaves)
    specs.push_back(Spec::of(leaf));
  return specs;
}

/// `value` with a tensor for each container of numbers or strings in it.
template <typename T>
auto as_columns(const T &value) {
  if constexpr (MapLike<T>) {
    std::map<typename T::key_type, decltype(as_columns(value.begin()->second))> columns;
    for (const auto &[key, column] : value)
      columns.emplace(key, as_columns(column));
    return columns;
  } else if constexpr (requires { requires !std::same_as<typename T::value_type, Tensor>; }) {
    return asarray(value);
  } else if constexpr (requires { value.first; }) {
    return std::pair(as_columns(value.first), as_columns(value.second));
  } else if constexpr (TupleLike<T>) {
    return std::apply([](const auto &...parts) { return std::make_tuple(as_columns(parts)...); },
                      value);
  } else {
    return value;
  }
}

/// A loop that ends when `source.try_next()` finds nothing.
template <typename Source, typename Init, typename Body>
ValueOf<Init> drain(const Source &source, const Init &init, Body &body, Location where) {
  using Carry = ValueOf<Init>;
  using State = std::pair<Tensor, Carry>;
  auto trip = [&](const State &state) {
    auto next = source.try_next(where);
    return State(
        next.first,
        unflatten<Carry>(flat::cond(
            next.first, [&] { return flatten<Carry>(body(state.second, next.second), "init"); },
            [&] { return flatten<Carry>(state.second, "init"); }, where)));
  };
  return while_loop([](const State &state) { return state.first; }, trip, std::pair(true, init), {},
                    where)
      .second;
}

/// The scalar that stands for the dataset or the queue with this `id`.
GRAPHJIT_API Tensor handle_at(const void *id);

} // namespace graphjit::detail
