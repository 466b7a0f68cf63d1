// What every importer does around its rules.

#pragma once

#include <graphjit/graph.h>

#include "compiler/import/Known.h"

#include <map>

namespace graphjit::importing {

/// All the bytes of a file.
std::string readModel(const std::string &path);

/// A copy of little-endian elements. Raises, naming `what`, unless they fill `shape` exactly.
Tensor tensorFromBytes(std::string_view bytes, const Ints &shape, DType dtype,
                       const std::string &what);

/// An order in which each node follows those that `inputsOf` lists for it, and which is otherwise
/// the given one. Raises, naming its nodes, if there is a cycle.
std::vector<size_t> sortNodes(const std::vector<std::vector<size_t>> &inputsOf,
                              const std::function<std::string(size_t)> &nameOf);

/// Collects what cannot be imported, so that one error lists it all.
class Unsupported {
public:
  /// `what` is an op, or a phrase such as "Conv with the attribute `x`".
  void add(const std::string &what, const std::string &node) { nodes[what].push_back(node); }
  void raiseIfAny() const;

private:
  std::map<std::string, std::vector<std::string>> nodes;
};

/// While it lives, errors and the ops of the graph speak of this node, as in `Conv "conv1"`.
class NodeScope {
public:
  NodeScope(std::string_view op, std::string_view node);

private:
  Location where;
  detail::UserCodeScope suspended;
  OpScope scope;
};

/// What tools call the tensors of a graph.
struct Labels {
  std::vector<std::string> inputs{};
  std::vector<std::string> results{};
};

/// The graph of `function`. Inputs share each named size, and whatever depends on constants alone
/// is computed now.
Graph traceModel(const std::vector<Spec> &specs,
                 const std::function<Tensors(const Tensors &)> &function, Labels labels = {});

/// `name(x, label)`, except for a constant or shape arithmetic: rules look through those, so they
/// cannot be fed.
Tensor nameValue(const Tensor &x, const std::string &label);

} // namespace graphjit::importing
