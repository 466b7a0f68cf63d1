// A traced function, as a value.

#pragma once

#include <graphjit/detail/callable.h>

namespace graphjit {

class Graph;

namespace detail {
struct GraphState;
GRAPHJIT_API flat::Tree call_graph(const Graph &graph, const flat::Tree &arguments,
                                   Location where = {});
} // namespace detail

/// Names `x`, so that `Graph::prune` can fetch it or feed it. Returns `x`.
GRAPHJIT_API Tensor name(const Tensor &x, const std::string &label, Location where = {});

struct PruneOptions {
  /// Named values that become inputs, in this order, after the old ones that are still needed. With
  /// no feeds, all inputs stay.
  std::vector<std::string> feeds{};
  /// Named values that become the results, in this order. With no fetches and no targets, the
  /// results stay.
  std::vector<std::string> fetches{};
  /// Named values that stay in the graph, but are not returned.
  std::vector<std::string> targets{};
};

struct FreezeOptions {
  /// Named values that become the results, in this order. With none, the results stay.
  std::vector<std::string> fetches{};
};

/// Immutable, and cheap to copy. Any thread may call it, also inside another trace, where it can be
/// differentiated and batched. It is compiled when it first runs.
class GRAPHJIT_API Graph {
public:
  /// Reads what `str` writes. `variables` stand for the arguments that are variables, in order.
  static Graph parse(std::string_view text, const std::vector<Variable> &variables = {},
                     Location where = {});
  // There are no moves, so no handle is ever empty.
  Graph(const Graph &) = default;
  Graph &operator=(const Graph &) = default;

  /// Takes the tensors of the traced arguments, nested or not. Static arguments may be left out.
  /// The keys of a map must be those that were traced.
  template <typename... Args>
  Results operator()(const Args &...args) const {
    return Results(call_with(args...).leaves);
  }

  const std::vector<Spec> &input_specs() const;
  std::vector<Spec> output_specs() const;
  /// The variables that the graph reads or assigns.
  std::vector<Variable> variables() const;
  /// What `name` has named, in program order.
  std::vector<std::string> names() const;

  /// The part that leads from the feeds to the fetches and the targets, with its effects.
  Graph prune(const PruneOptions &options, Location where = {}) const;
  /// The part that the fetches need, with the present value of each variable as a constant. It must
  /// assign none.
  Graph freeze(const FreezeOptions &options = {}, Location where = {}) const;

  /// MLIR that `graph-opt` reads.
  std::string str() const;
  /// A drawing for Graphviz.
  std::string to_dot() const;
  /// What the compiler makes of the graph: its device, its memory, and its kernels and copies with
  /// their source lines.
  std::string explain() const;

private:
  friend detail::GraphState;
  template <typename>
  friend class GraphOf;

  explicit Graph(std::shared_ptr<const detail::GraphState> state) : state_(std::move(state)) {}

  template <typename... Args>
  detail::flat::Tree call_with(const Args &...args) const {
    using Inputs = std::tuple<detail::Passed<Args>...>;
    return detail::call_graph(*this, detail::flatten<Inputs>(std::tie(args...), "arg"),
                              Location::unknown());
  }

  std::shared_ptr<const detail::GraphState> state_;
};

inline std::string to_string(const Graph &graph) { return graph.str(); }
GRAPHJIT_API std::ostream &operator<<(std::ostream &out, const Graph &graph);

/// A graph that is known to return a `Result`, as the function that it was traced from does.
template <typename Result>
class GraphOf : public Graph {
public:
  explicit GraphOf(const Graph &graph) : Graph(graph) {}

  template <typename... Args>
  auto operator()(const Args &...args) const {
    return detail::give<Result>(call_with(args...));
  }
  GraphOf freeze(Location where = {}) const { return GraphOf(Graph::freeze({}, where)); }
  Graph freeze(const FreezeOptions &options, Location where = {}) const {
    return Graph::freeze(options, where);
  }
};

} // namespace graphjit
