// How the types that <graphjit/tree.h> lists become trees, and back.

#pragma once

#include <graphjit/detail/fields.h>
#include <graphjit/list.h>
#include <graphjit/nn/module.h>
#include <graphjit/tree.h>

#include <array>
#include <cstring>
#include <typeindex>

namespace graphjit {
namespace detail {

/// Leaves are named after `root`, unless it is empty. With `sources`, a variable written as a
/// tensor is not read, and each leaf is listed there.
struct TreeBuilder : TreeWriter {
  explicit TreeBuilder(const char *root = "", std::vector<flat::Source> *sources = nullptr)
      : TreeWriter(root, sources) {}
  using TreeWriter::tree;
};

/// What a function that returns `void` is taken to return.
struct Nothing {};

/// The tree of `value` as a `T`. Its leaves are named after `root`.
template <typename T>
flat::Tree flatten(const auto &value, const char *root = "") {
  static_assert(std::same_as<T, Nothing> == std::same_as<decltype(value), const Nothing &>,
                "a body must return the next carry, and a branch what the other branch returns");
  TreeBuilder writer(root);
  writer.write<T>(value);
  return std::move(writer.tree);
}

template <typename T>
T unflatten(const flat::Tree &tree) {
  return TreeReader(tree).read<T>();
}

template <typename T>
concept Handle = requires(const T &value) {
  { value.id() } -> std::same_as<const void *>;
};
template <typename T>
concept TupleLike = requires { std::tuple_size<T>::value; };
template <typename T>
concept MapLike = requires { typename T::mapped_type; };
template <typename T>
concept Bits = Element<T> || std::is_enum_v<T>;
template <typename T>
concept PlainStruct = std::is_aggregate_v<T> && std::is_class_v<T> && !TupleLike<T> && !Handle<T>;

/// A tree that is more than one tensor.
template <typename T>
concept Nested = TreeType<T> && !std::convertible_to<T, Tensor>;

/// `value` with `function` of each leaf in its place.
template <typename T>
T map_leaves(const auto &value, const auto &function) {
  flat::Tree tree = flatten<T>(value);
  for (Tensor &leaf : tree.leaves)
    leaf = function(leaf);
  return unflatten<T>(tree);
}

template <Handle T>
struct ByIdentity {
  T handle;
  bool operator==(const ByIdentity &other) const {
    // The `==` of a variable gives a tensor.
    if constexpr (requires { requires std::same_as<decltype(handle == other.handle), bool>; })
      return handle.id() == other.handle.id() && handle == other.handle;
    else
      return handle.id() == other.handle.id();
  }
};

/// The caller's own module, for the length of a call. A copy would lose its overrides.
template <typename T>
struct Borrowed {
  operator T &() const { return *module; }
  T *module;
};

} // namespace detail

template <>
struct TreeNode<Tensor> {
  static void write(TreeWriter &writer, const Tensor &value) { writer.leaf(value); }
  static void write(TreeWriter &writer, const Variable &value) { writer.leaf(value); }
  static void write(TreeWriter &writer, const std::same_as<Spec> auto &value) {
    writer.leaf(detail::placeholder_of(value));
  }
  static Tensor read(TreeReader &reader) { return reader.leaf(); }
};

template <>
struct TreeNode<TensorList> {
  static void write(TreeWriter &writer, const TensorList &value) {
    writer.leaf(detail::leaf_of(value));
  }
  static TensorList read(TreeReader &reader) { return detail::list_of(reader.leaf()); }
};

/// Compared bit by bit, so that a NaN equals itself and the two zeros differ.
template <detail::Bits T>
struct TreeNode<T> {
  static void write(TreeWriter &writer, T value) {
    if constexpr (std::floating_point<T>)
      writer.check_float_not_differentiated();
    write_static(writer, value);
  }
  static void write_static(TreeWriter &writer, T value) {
    int64_t bits = 0;
    std::memcpy(&bits, &value, sizeof value);
    writer.code(bits);
  }
  static T read(TreeReader &reader) {
    int64_t bits = reader.code();
    T value;
    std::memcpy(&value, &bits, sizeof value);
    return value;
  }
};

template <typename T>
  requires std::same_as<T, std::string> || std::same_as<T, std::string_view> ||
           std::same_as<T, const char *>
struct TreeNode<T> {
  static void write(TreeWriter &writer, std::string_view value) {
    writer.constant(detail::flat::Constant::of(std::string(value)));
  }
  static T read(TreeReader &reader) {
    const auto &text = reader.constant().get<std::string>();
    if constexpr (std::is_pointer_v<T>)
      return text.c_str();
    else
      return text;
  }
};

template <typename T>
struct TreeNode<Static<T>> {
  static void write(TreeWriter &writer, const T &value) {
    if constexpr (detail::Bits<T>)
      TreeNode<T>::write_static(writer, value);
    else
      writer.constant(detail::flat::Constant::of(value));
  }
  static Static<T> read(TreeReader &reader) {
    if constexpr (detail::Bits<T>)
      return reader.read<T>();
    else
      return reader.constant().get<T>();
  }
};

template <>
struct TreeNode<Shape> {
  static void write(TreeWriter &writer, const Shape &value) {
    writer.constant(detail::flat::Constant::of<std::vector<int64_t>>(value));
  }
  static Shape read(TreeReader &reader) { return reader.constant().get<std::vector<int64_t>>(); }
};

template <detail::Handle T>
struct TreeNode<T> {
  static void write(TreeWriter &writer, const T &value) {
    writer.check_not_differentiated();
    writer.check_not_sliced(typeid(T), typeid(value));
    writer.constant(detail::flat::Constant::of(detail::ByIdentity<T>{value}));
  }
  static T read(TreeReader &reader) {
    return reader.constant().get<detail::ByIdentity<T>>().handle;
  }
};

template <typename T>
struct TreeNode<detail::Borrowed<T>> {
  /// It outlives the call in the signature of a trace, so comparing must not follow `module`.
  struct Key {
    T *module;
    std::type_index type;
    detail::ByIdentity<std::conditional_t<std::copy_constructible<T>, T, nn::Module>> base;
    bool operator==(const Key &other) const { return type == other.type && base == other.base; }
  };

  static void write(TreeWriter &writer, const T &value) {
    writer.constant(
        detail::flat::Constant::of(Key{const_cast<T *>(&value), typeid(value), {value}}));
  }
  static detail::Borrowed<T> read(TreeReader &reader) {
    return {reader.constant().get<Key>().module};
  }
};

template <>
struct TreeNode<std::nullptr_t> {
  static void write(TreeWriter &, std::nullptr_t) {}
  static std::nullptr_t read(TreeReader &) { return nullptr; }
};

template <detail::TupleLike T>
struct TreeNode<T> {
  using Each = std::make_index_sequence<std::tuple_size_v<T>>;

  template <typename From>
  static void write(TreeWriter &writer, const From &value) {
    static_assert(std::tuple_size_v<From> == std::tuple_size_v<T>, "the number of parts differs");
    [&]<size_t... I>(std::index_sequence<I...>) {
      (writer.write<std::tuple_element_t<I, T>>(I, std::get<I>(value)), ...);
    }(Each());
  }
  static T read(TreeReader &reader) {
    return [&]<size_t... I>(std::index_sequence<I...>) {
      return T{reader.read<std::tuple_element_t<I, T>>()...};
    }(Each());
  }
};

template <typename T>
struct TreeNode<std::vector<T>> {
  static void write(TreeWriter &writer, const auto &values) {
    writer.code(static_cast<int64_t>(std::size(values)));
    size_t index = 0;
    for (const auto &value : values)
      writer.write<T>(index++, value);
  }
  static std::vector<T> read(TreeReader &reader) {
    std::vector<T> values;
    for (int64_t left = reader.code(); left > 0; --left)
      values.push_back(reader.read<T>());
    return values;
  }
};

template <typename Key, typename T>
struct TreeNode<std::map<Key, T>> {
  static void write(TreeWriter &writer, const detail::MapLike auto &values) {
    writer.code(static_cast<int64_t>(values.size()));
    for (const auto &[key, value] : values) {
      writer.write<Static<Key>>(key);
      // The quotes in its name tell a key from an index.
      if constexpr (std::integral<Key> || std::is_enum_v<Key>)
        writer.write<T>(std::to_string(static_cast<int64_t>(key)), value);
      else
        writer.write<T>(key, value);
    }
  }
  static void write(TreeWriter &writer, const nn::Module &module) {
    write(writer, module.parameters());
  }
  static std::map<Key, T> read(TreeReader &reader) {
    std::map<Key, T> values;
    for (int64_t left = reader.code(); left > 0; --left) {
      Key key = reader.read<Static<Key>>().value;
      values.emplace(std::move(key), reader.read<T>());
    }
    return values;
  }
};

template <typename T>
struct TreeNode<std::optional<T>> {
  template <typename From>
  static void write(TreeWriter &writer, const std::optional<From> &value) {
    writer.code(value ? 1 : 0);
    if (value)
      writer.write<T>(*value);
  }
  static void write(TreeWriter &writer, std::nullopt_t) { writer.code(0); }
  static void write(TreeWriter &writer, const auto &value) {
    writer.code(1);
    writer.write<T>(value);
  }
  static std::optional<T> read(TreeReader &reader) {
    if (reader.code() == 0)
      return std::nullopt;
    return reader.read<T>();
  }
};

namespace detail {
template <typename... Fields>
std::tuple<Fields...> values_of(std::tuple<const Fields &...>);
} // namespace detail

/// A field that is a plain number cannot hold a traced value, so it is static.
template <detail::PlainStruct T>
struct TreeNode<T> {
  using Fields = decltype(detail::values_of(detail::tie_fields(std::declval<T>())));

  static void write(TreeWriter &writer, const T &value) {
    writer.write<Fields>(detail::tie_fields(value));
  }
  static T read(TreeReader &reader) {
    return std::apply([](auto &&...fields) { return T{std::move(fields)...}; },
                      reader.read<Fields>());
  }
};

} // namespace graphjit
