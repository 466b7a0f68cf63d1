// The base of layers and models.

#pragma once

#include <graphjit/variable.h>

#include <map>

namespace graphjit {

namespace detail {
struct ModuleState;
} // namespace detail

/// The gradient with respect to a module: a tensor for each parameter, under its path.
using Gradients = std::map<std::string, Tensor>;

namespace nn {

/// A named tree of variables. Copies of a module share their variables and their mode.
///
///     struct Net : gj::nn::Module {
///       gj::Variable scale = add("scale", gj::Variable(gj::asarray(1.0f)));
///       Block block = add("block", Block());
///     };
class GRAPHJIT_API Module {
public:
  Module();
  // There are no moves, so no handle is ever empty.
  Module(const Module &) = default;
  Module &operator=(const Module &) = default;

  /// Makes `part`, a variable or a module, a child under a new name, and returns it.
  Variable add(const std::string &name, const Variable &part, Location where = {});
  template <std::derived_from<Module> M>
  M add(const std::string &name, M part, Location where = {}) {
    add_module(name, part, where);
    return part;
  }

  /// Every variable in the tree, under a path such as "block.weight". One that is shared appears
  /// once, under the path that was added first.
  std::map<std::string, Variable> variables() const;
  /// Those that are trainable floats.
  std::map<std::string, Variable> parameters() const;

  /// Takes the parameters in the tree out of training.
  void freeze() const;
  /// Undoes `freeze`. A variable that was made untrainable, such as a running mean, stays so.
  void unfreeze() const;

  /// Sets the mode of the whole tree, which starts as training. A compiled function that depends on
  /// the mode is traced again when it changes.
  void train(bool training = true) const;
  void eval() const { train(false); }
  bool training() const;

  /// Equal exactly for copies of the same module.
  const void *id() const { return state_.get(); }

private:
  void add_module(const std::string &name, const Module &part, Location where);
  std::shared_ptr<detail::ModuleState> state_;
};

} // namespace nn
} // namespace graphjit
