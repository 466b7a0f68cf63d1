// Compiled functions of trees, and what the Python package keeps with their graphs.

#pragma once

#include <graphjit/graph.h>

namespace graphjit {

struct JitOptions;

namespace detail::flat {

/// The compiled forms of one function. Any number of threads may call it at once.
class GRAPHJIT_API Jit {
public:
  Jit(JitOptions options, Location where);
  ~Jit();
  Jit(const Jit &) = delete;
  Jit &operator=(const Jit &) = delete;

  /// Traces and compiles `function` unless it has seen the signature: the types of the leaves, the
  /// structure, and `overload`, which tells apart calls whose trees look alike. Inside another
  /// trace, `function` becomes part of that.
  Tree call(const Tree &arguments, const Function &function, const void *overload = nullptr);
  /// A leaf may be the placeholder of a spec.
  Graph trace(const Tree &arguments, const Function &function) const;
  int compile_count() const;

private:
  struct State;
  std::unique_ptr<State> state_;
};

/// What Python knows of a graph, which is saved with it.
struct Description {
  /// A name for each tensor, or none.
  std::vector<std::string> input_names{};
  std::vector<std::string> result_names{};
  /// How the tensors nest, in the JSON of docs/reference/formats.md, or empty.
  std::string argument_nesting{};
  std::string result_nesting{};
};

GRAPHJIT_API Description description_of(const Graph &graph);
GRAPHJIT_API Graph with_description(const Graph &graph, const Description &description);

} // namespace detail::flat
} // namespace graphjit
