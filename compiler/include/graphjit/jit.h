// Functions that are traced and compiled on their first call with each signature.

#pragma once

#include <graphjit/detail/jit.h>

namespace graphjit {

struct JitOptions {
  /// The types of the tensors among the arguments, in order; those of numbers may be left out. The
  /// function is compiled once for all the values of a named or dynamic size.
  std::vector<Spec> input_specs{};
  std::optional<std::string> device{};
  /// Lets the compiler contract and reassociate elementwise float ops.
  bool fast_math = false;
  /// Runs on the reference interpreter, as `GRAPHJIT_INTERPRET=1` makes everything do.
  bool interpret = false;
};

/// What `jit` returns. Copies share their compiled code.
template <typename F>
class Jitted {
public:
  Jitted(F function, JitOptions options, Location where)
      : shared_(std::make_shared<Shared>(std::move(function), std::move(options), where)) {}
  // There are no moves, so no handle is ever empty.
  Jitted(const Jitted &) = default;
  Jitted &operator=(const Jitted &) = default;

  template <typename... Args>
  auto operator()(const Args &...args) const {
    using Inputs = detail::Inputs<F, Args...>;
    return detail::give<detail::Output<F, Inputs>>(
        shared_->jit.call(detail::flatten<Inputs>(std::tie(args...)),
                          detail::on_trees<Inputs>(shared_->function), &typeid(Inputs)));
  }

  /// The graph of a call, for which a `Spec` may stand in for any tensor.
  template <typename... Args>
  auto trace(const Args &...args) const {
    using Inputs = detail::Inputs<F, Args...>;
    return GraphOf<detail::Output<F, Inputs>>(
        shared_->jit.trace(detail::flatten<Inputs>(std::tie(args...), "arg"),
                           detail::on_trees<Inputs>(shared_->function)));
  }

  int compile_count() const { return shared_->jit.compile_count(); }

private:
  struct Shared {
    Shared(F function, JitOptions options, Location where)
        : function(std::move(function)), jit(std::move(options), where) {}
    F function;
    detail::flat::Jit jit;
  };
  std::shared_ptr<Shared> shared_;
};

/// Tensors and numbers are run-time inputs. Booleans, strings, enums and `Static` values are
/// static, and so is a number for a parameter such as `int axis`, if no parameter is `auto`. What
/// `function` captures is fixed when it is traced, except for the values of variables.
template <typename F>
Jitted<F> jit(F function, JitOptions options = {}, Location where = {}) {
  return {std::move(function), std::move(options), where};
}

} // namespace graphjit
