// Runs a pruned graph, and the functions that it calls, on traced tensors.

#pragma once

#include <graphjit/random.h>

#include "compiler/import/tensorflow/Control.h"
#include "compiler/import/tensorflow/Schedule.h"

namespace graphjit::importing::tensorflow {

class Tracer {
public:
  /// Raises for all that is not supported, at once, and for control flow that is malformed.
  Tracer(const GraphDef &graph, Dataflow flow);

  /// The fetches. Each value outside loops, branches and calls gets the name of its node.
  Tensors run(const Tensors &feeds);
  /// `key` tells this call from others.
  Values call(Name function, const Values &arguments, const std::string &key);
  /// For each argument of `function`, whether it is also the result in that place.
  std::vector<bool> passedThrough(Name function) const;
  /// `branch`, with this tracer's heap.
  Values choose(const Tensor &selector, size_t count, llvm::function_ref<Values(size_t)> trace,
                llvm::function_ref<std::string(size_t)> nameOf);
  /// The arm of the innermost branch that is being traced, if there is one.
  std::optional<size_t> openArm() const { return arm; }

  /// By the key of their node, which may be traced more than once.
  std::map<std::string, random::Generator> generators;

private:
  struct Routine {
    Dataflow flow;
    Steps steps{};
    std::optional<int64_t> inlinedNodes{};
  };
  class Activation;

  /// How many nodes `routine` has once its calls are inlined. Raises past the limits.
  int64_t countNodes(const GraphDef &graph, Routine &routine, int depth);

  /// The graph itself has no name.
  std::map<Name, Routine> routines;
  std::vector<Name> openCalls;
  std::optional<size_t> arm;
  Heap heap;
};

} // namespace graphjit::importing::tensorflow
