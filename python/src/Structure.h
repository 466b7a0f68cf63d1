// Python's trees: tuples, lists, dicts, named tuples and dataclasses around leaves and constants.

#pragma once

#include "python/src/Convert.h"

namespace graphjit::python {

/// Decides what the leaves of a tree are. Whatever is no leaf and no container is a constant.
enum class Role : uint8_t {
  /// Tensors, arrays and numbers, but not booleans. A spec stands for a tensor.
  Argument,
  /// Also booleans and variables: those of a result or a carry.
  Value,
  /// Those of an argument, and variables: what a callback is given the values of.
  Operand,
  /// Also modules: what has a derivative. No constant may hide any of them.
  Primal,
  /// None.
  Static,
};

using Leaves = std::vector<nb::object>;

/// All of a tree but its leaves. Everything here needs the GIL.
class Structure {
public:
  Structure() { nodes.reserve(8); }

  /// Appends the tree `value`.
  void add(nb::handle value, Role role, Leaves &leaves, int depth = 0);
  /// Appends a tuple of the next `count` trees.
  void addTuple(size_t count) { nodes.push_back({Kind::Tuple, count}); }
  /// Appends a dict of the next `count` pairs of trees, each a key and a value.
  void addDict(size_t count) { nodes.push_back({Kind::Dict, count}); }

  /// The tree with these leaves.
  nb::object build(std::span<const nb::object> leaves) const;
  nb::object build(std::span<const Tensor> leaves) const;

  /// The leaves of `value`, which must have this structure, though its dicts may be in another
  /// order, and tuples and lists count as alike. Otherwise raises, starting with `problem`.
  Leaves match(nb::handle value, const std::string &root, const std::string &problem) const;

  /// The path from `root` to each leaf, such as "state['h'][0]".
  std::vector<std::string> names(const std::string &root) const;
  /// Whether each leaf stands for a `TensorList`.
  std::vector<bool> areLists() const;
  /// The constants that are no keys, each with its path.
  std::vector<std::pair<std::string, nb::object>> constants(const std::string &root) const;

  /// A copy that does not keep alive the constants that equal nothing but themselves. It serves
  /// only on the left of `==`. `onEnd` is called with the weak reference to one that ends.
  Structure weakened(nb::handle onEnd) const;
  bool hasEnded() const;

  bool operator==(const Structure &other) const;
  int traverse(visitproc visit, void *arg) const;

private:
  enum class Kind : uint8_t { Leaf, Rows, Constant, Tuple, List, Dict, Record };

  /// In preorder. A dict or a record has `count` pairs of a key, which is a constant, and a tree.
  struct Node {
    Kind kind;
    size_t count = 0;
    /// The constant, or the type of the container if that is not the plain one.
    nb::object object{};
    /// Whether `object` is a weak reference to the constant.
    bool isWeak = false;
  };

  class Builder;
  class Matcher;
  using Visitor = std::function<void(const Node &, const std::string &path)>;

  void addRecord(nb::handle value, Role role, Leaves &leaves, int depth);
  void addConstant(nb::handle value, Role role);
  const Node *walk(const Node *node, const std::string &path, const Visitor &visit) const;
  static std::string step(const Node &parent, size_t index, nb::handle key);

  std::vector<Node> nodes;
};

/// The tensors that `leaves` stand for.
std::vector<Tensor> toTensors(const Leaves &leaves, Sharing sharing);

} // namespace graphjit::python
