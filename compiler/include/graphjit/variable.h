// State that outlives a call.

#pragma once

#include <graphjit/tensor.h>

namespace graphjit {

namespace detail {
struct VariableState;
} // namespace detail

struct VariableOptions {
  std::string name{};
  bool trainable = true;
  /// What the first value is converted to.
  std::optional<DType> dtype{};
};

/// A handle to a tensor that can be replaced by another of its dtype and shape. Copies of a handle
/// are the same variable. The tracer finds the variables that a function uses.
///
/// A call publishes its assignments when it ends, however it ends, and at `publish`. Other threads
/// read the last published value, and calls that assign the same variable take turns.
class GRAPHJIT_API Variable {
public:
  /// `value` must be concrete. In a trace, compute it in an `EagerScope`.
  explicit Variable(const Tensor &value, VariableOptions options = {}, Location where = {});
  // There are no moves, so no handle is ever empty.
  Variable(const Variable &) = default;
  Variable &operator=(const Variable &) = default;

  Tensor value(Location where = {}) const;
  operator Tensor() const { return value(Location::unknown()); }
  Tensor operator[](const detail::Indices &indices) const { return value(indices.where)[indices]; }
  template <typename T>
  T item(Location where = {}) const {
    return value(where).item<T>(where);
  }

  /// `value` has the dtype and the shape of the variable, or is a host number.
  void assign(const Tensor &value, Location where = {}) const;
  void assign_add(const Tensor &value, Location where = {}) const;
  void assign_sub(const Tensor &value, Location where = {}) const;

  DType dtype() const;
  Shape shape() const;
  int ndim() const { return static_cast<int>(shape().size()); }
  Size size() const { return shape().product(); }
  std::string device(Location where = {}) const { return value(where).device(where); }
  const std::string &name() const;

  /// Whether the variable is among the parameters of its module. A compiled function that depends
  /// on this is traced again when it changes.
  bool trainable() const;
  void set_trainable(bool trainable) const;

  /// Equal exactly for handles of the same variable.
  const void *id() const { return state_.get(); }

private:
  friend detail::VariableState;
  std::shared_ptr<detail::VariableState> state_;
};

/// Whether ops on this thread build a graph rather than run.
GRAPHJIT_API bool is_tracing();

/// Until it ends, ops on this thread run at once, even in the middle of a trace.
class GRAPHJIT_API EagerScope {
public:
  EagerScope();
  ~EagerScope();
  EagerScope(const EagerScope &) = delete;
  EagerScope &operator=(const EagerScope &) = delete;

private:
  void *suspended_;
};

} // namespace graphjit
