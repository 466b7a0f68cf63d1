// The C++ types that can be arguments, results and loop carries, and how they become trees.
//
// Tensors and tensor lists are leaves. Tuples, pairs, arrays, vectors, maps, optionals and plain
// structs hold others. Whatever else is allowed is static: it is part of the structure, and is
// compared by value, or in the case of a variable or a module, by identity.

#pragma once

#include <graphjit/detail/flat.h>

namespace graphjit {

/// Makes any value with an `==` a static argument: the function is traced for each value.
template <typename T>
struct Static {
  Static(T value) : value(std::move(value)) {}
  operator const T &() const { return value; }
  const T &operator*() const { return value; }
  const T *operator->() const { return &value; }

  T value;
};

class TreeReader;
class TreeWriter;

/// Specialise this to make a tree of a class that is no plain struct. It needs
/// `static void write(TreeWriter &, const T &)` and `static T read(TreeReader &)`, which visit the
/// same parts in the same order.
template <typename T>
struct TreeNode;

namespace detail {
struct TreeBuilder;

template <typename T>
concept TreeType = requires(TreeReader &reader) { TreeNode<T>::read(reader); };

template <typename T>
T unflatten(const flat::Tree &tree);
} // namespace detail

class GRAPHJIT_API TreeWriter {
public:
  /// Writes `value` as the `T` that it converts to, part by part.
  template <typename T>
  void write(const auto &value) {
    static_assert(detail::TreeType<T>,
                  "wrap this value in graphjit::Static, or specialise TreeNode");
    TreeNode<T>::write(*this, value);
  }
  /// The same for the part at an index, at a key, or in the field that a literal names.
  template <typename T, typename Key>
  void write(const Key &key, const auto &value) {
    size_t length = path_.size();
    if (length != 0) {
      if constexpr (std::is_array_v<Key>)
        path_.append(".").append(key);
      else if constexpr (std::convertible_to<Key, std::string>)
        path_.append("[\"").append(key).append("\"]");
      else if constexpr (std::integral<Key>)
        path_.append("[").append(std::to_string(key)).append("]");
    }
    write<T>(value);
    if (length != 0)
      path_.resize(length);
  }

private:
  template <typename>
  friend struct TreeNode;
  friend detail::TreeBuilder;

  TreeWriter(const char *root, std::vector<detail::flat::Source> *sources)
      : path_(root), sources_(sources) {}

  void leaf(Tensor tensor) {
    if (sources_)
      sources_->push_back({tensor});
    if (!path_.empty())
      tree.names.push_back(path_);
    tree.leaves.push_back(std::move(tensor));
  }
  void leaf(const Variable &variable);
  void code(int64_t value) { tree.structure.codes.push_back(value); }
  void constant(detail::flat::Constant value) {
    tree.structure.constants.push_back(std::move(value));
  }
  /// Raises if a derivative is being asked for state that is written as a constant.
  void check_not_differentiated() const;
  /// The same for a float.
  void check_float_not_differentiated() const;
  /// Raises unless a copy of the type `known` holds all of an object of the type `actual`.
  static void check_not_sliced(const std::type_info &known, const std::type_info &actual);

  detail::flat::Tree tree;
  std::string path_;
  std::vector<detail::flat::Source> *sources_;
};

class TreeReader {
public:
  template <typename T>
  T read() {
    return TreeNode<T>::read(*this);
  }

private:
  template <typename>
  friend struct TreeNode;
  template <typename T>
  friend T detail::unflatten(const detail::flat::Tree &tree);

  explicit TreeReader(const detail::flat::Tree &tree) : tree_(tree) {}

  const Tensor &leaf() { return tree_.leaves.at(leaves_++); }
  int64_t code() { return tree_.structure.codes.at(codes_++); }
  const detail::flat::Constant &constant() { return tree_.structure.constants.at(constants_++); }

  const detail::flat::Tree &tree_;
  size_t leaves_ = 0;
  size_t codes_ = 0;
  size_t constants_ = 0;
};

} // namespace graphjit
