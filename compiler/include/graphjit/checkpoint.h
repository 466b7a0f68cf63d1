// Checkpoints: the values of a training run, in a safetensors file.

#pragma once

#include <graphjit/detail/tree.h>
#include <graphjit/random.h>
#include <graphjit/strings.h>

namespace graphjit {

namespace data {
template <typename T>
class Iterator;
} // namespace data

class StateTree;

namespace detail {
/// A variable if there is one, or else a tensor, which may be the handle of an iterator.
struct StateLeaf {
  std::string name{};
  std::optional<Variable> variable{};
  Tensor tensor{};
};

inline const std::vector<StateLeaf> &leaves_of(const StateTree &tree);
} // namespace detail

/// Modules, optimizers, generators, variables, iterators and tensors, nested under names:
///
///     gj::StateTree state{{"model", net}, {"optimizer", adam}, {"data", batches}};
///
/// The names on the way to a leaf are joined by dots, as in "model.hidden.weight". The parts of a
/// vector are named "0", "1" and so on.
class GRAPHJIT_API StateTree {
public:
  using Part = std::pair<std::string, StateTree>;

  StateTree() = default;
  StateTree(std::initializer_list<Part> parts);
  StateTree(const nn::Module &module) : StateTree(module.variables()) {}
  StateTree(const Variable &variable) : leaves_{{.variable = variable}} {}
  StateTree(const random::Generator &generator) : StateTree(generator.state()) {}
  StateTree(const Tensor &tensor) : leaves_{{.tensor = tensor}} {}
  template <typename T>
  StateTree(const data::Iterator<T> &iterator)
      : StateTree(detail::flatten<data::Iterator<T>>(iterator).leaves.front()) {}
  template <typename T>
  StateTree(const std::map<std::string, T> &parts) {
    for (const auto &[name, part] : parts)
      add(name, part);
  }
  template <typename T>
  StateTree(const std::vector<T> &parts) {
    for (size_t i = 0; i < parts.size(); ++i)
      add(std::to_string(i), parts[i]);
  }

  /// An empty `name` adds the leaves of `part` under their own names.
  void add(const std::string &name, const StateTree &part);

private:
  friend const std::vector<detail::StateLeaf> &detail::leaves_of(const StateTree &tree);
  std::vector<detail::StateLeaf> leaves_;
};

inline const std::vector<detail::StateLeaf> &detail::leaves_of(const StateTree &tree) {
  return tree.leaves_;
}

/// Replaces the file at `path`, a string scalar, in one step. In a trace this is an effect, which
/// saves what the variables hold and where the iterators are at that point of each run.
GRAPHJIT_API void save_checkpoint(const Tensor &path, const StateTree &tree, Location where = {});
template <typename T>
  requires std::constructible_from<std::string, const T &>
void save_checkpoint(const T &path, const StateTree &tree, Location where = {}) {
  save_checkpoint(asarray(std::string(path)), tree, where);
}

struct RestoreOptions {
  /// Whether a leaf that the file lacks keeps its value.
  bool allow_missing = false;
  /// Whether the file may hold more than the tree.
  bool allow_unexpected = false;
  /// From a name in the file to the name in the tree. Either may also be the start of names, up to
  /// a dot, or empty for the root. The longest match counts, and each entry must match something.
  std::map<std::string, std::string> rename{};
};

struct Restored {
  /// The saved values of the leaves that are plain tensors, which cannot change in place.
  std::map<std::string, Tensor> tensors{};
  /// The leaves that the file lacks.
  std::vector<std::string> missing{};
  /// What the file holds besides, after renaming.
  std::vector<std::string> unexpected{};
};

/// Gives the variables and the iterators of `tree` their saved state. Otherwise it changes nothing,
/// and raises with every name that is missing, unexpected, or of another shape or dtype.
GRAPHJIT_API Restored load_checkpoint(const std::string &path, const StateTree &tree,
                                      const RestoreOptions &options = {}, Location where = {});
/// All that a checkpoint holds. The position of an iterator is a vector of bytes.
GRAPHJIT_API std::map<std::string, Tensor> load_checkpoint(const std::string &path,
                                                           Location where = {});

} // namespace graphjit
