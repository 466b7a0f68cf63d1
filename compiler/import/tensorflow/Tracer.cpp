#include "compiler/import/tensorflow/Tracer.h"

#include "compiler/frontend/ops/Fail.h"
#include "compiler/import/tensorflow/Rules.h"
#include "runtime/Limits.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/SaveAndRestore.h"

namespace graphjit::importing::tensorflow {

using detail::fail;

namespace {

void checkInputCount(const Vertex &vertex) {
  if (vertex.rule && vertex.rule->inputs != Rule::kAny &&
      std::ssize(vertex.inputs) != vertex.rule->inputs)
    fail<ValueError>(vertex.node->op, " \"", vertex.name, "\" takes ", vertex.rule->inputs,
                     " inputs, but has ", vertex.inputs.size());
}

Values asValues(const Values &values) { return values; }
Values asValues(const Value &value) { return {value}; }
Values asValues(const Tensor &x) { return {prim::strong(x)}; }
Values asValues(const Tensors &tensors) {
  Values values;
  llvm::append_range(values, llvm::map_range(tensors, prim::strong));
  return values;
}

} // namespace

/// One call of a routine.
class Tracer::Activation {
public:
  Activation(Tracer &tracer, const Routine &routine, std::string key)
      : tracer(tracer), flow(routine.flow), steps(routine.steps), key(std::move(key)),
        outputs(flow.vertices.size()) {}

  Values call(const Values &arguments, bool givesNames) {
    for (auto [i, argument] : llvm::enumerate(arguments)) {
      outputs[i] = {argument};
      if (givesNames)
        name(i);
    }
    for (const Step &step : steps) {
      run(step);
      if (givesNames && step.kind == Step::Kind::Node && step.isUnguarded)
        name(step.vertex);
      for (const Merge &merge : step.branch.merges)
        if (givesNames)
          name(merge.vertex);
    }
    return read(flow.results);
  }

private:
  /// A vertex in an arm that was not traced has no outputs, and gives absent values.
  Value read(const Edge &edge) const {
    const std::optional<Values> &all = outputs[edge.vertex];
    if (all && edge.port >= all->size())
      fail<ValueError>("\"", flow.vertices[edge.vertex].name, "\" has no output ", edge.port,
                       " that can be imported");
    return all ? (*all)[edge.port] : Value();
  }

  Values read(const std::vector<Edge> &edges) const {
    Values values;
    for (const Edge &edge : edges)
      values.push_back(read(edge));
    return values;
  }

  void name(size_t vertex) {
    const Vertex &own = flow.vertices[vertex];
    // What these give exists only inside a loop or a branch.
    if (own.node && (own.node->op.ends_with("Enter") || own.node->op.find("Switch") != Name::npos))
      return;
    for (auto [port, value] : llvm::enumerate(*outputs[vertex]))
      if (value.kind == Kind::Dense)
        value = nameValue(value.tensor, TensorName{own.name, port}.str());
  }

  void run(const Steps &all) {
    for (const Step &step : all)
      run(step);
  }

  void run(const Step &step) {
    const Vertex &vertex = flow.vertices[step.vertex];
    if (step.kind == Step::Kind::Node) {
      NodeScope scope(vertex.node->op, vertex.name);
      Op op(*vertex.node, read(vertex.inputs), tracer, tracer.heap, key + vertex.name);
      outputs[step.vertex] =
          std::visit([&](auto build) { return asValues(build(op)); }, vertex.rule->build);
    } else if (step.kind == Step::Kind::Branch) {
      NodeScope scope("the branch of", vertex.name);
      run(step.branch);
    } else {
      NodeScope scope("the loop", vertex.name);
      outputs[step.vertex] = run(step.loop);
    }
  }

  /// Forgets what an earlier trace of `all` left, whose tensors are gone.
  void forget(const Steps &all) {
    for (const Step &step : all) {
      if (step.kind != Step::Kind::Branch)
        outputs[step.vertex].reset();
      for (const Merge &merge : step.branch.merges)
        outputs[merge.vertex].reset();
      for (const Steps &arm : step.branch.arms)
        forget(arm);
    }
  }

  /// The results are the value and the index of each Merge, and then what escapes.
  void run(const Branch &own) {
    auto arm = [&](size_t i) {
      for (const Steps &each : own.arms)
        forget(each);
      run(own.arms[i]);
      Values results;
      for (const Merge &merge : own.merges) {
        results.push_back(read(flow.vertices[merge.vertex].inputs[merge.inputs[i]]));
        results.emplace_back(prim::integer(int32, merge.inputs[i]));
      }
      llvm::append_range(results, read(own.escapes));
      return results;
    };
    auto nameOf = [&](size_t i) {
      size_t merged = 2 * own.merges.size();
      size_t vertex = i < merged ? own.merges[i / 2].vertex : own.escapes[i - merged].vertex;
      return '"' + flow.vertices[vertex].name + '"';
    };
    Values results = own.arms.size() == 1
                         ? arm(0)
                         : tracer.choose(read(own.selector).dense(), own.arms.size(), arm, nameOf);
    for (const Steps &each : own.arms)
      forget(each);
    auto next = results.begin();
    for (const Merge &merge : own.merges) {
      outputs[merge.vertex] = Values(next, next + 2);
      next += 2;
    }
    for (const Edge &edge : own.escapes) {
      Values &all = outputs[edge.vertex] ? *outputs[edge.vertex] : outputs[edge.vertex].emplace();
      all.resize(std::max(all.size(), edge.port + 1));
      all[edge.port] = *next++;
    }
  }

  Values run(const Loop &own) {
    std::vector<Carry> carries;
    std::vector<Edge> nexts;
    for (const LoopVariable &variable : own.variables) {
      carries.push_back(
          {read(variable.first), '"' + flow.vertices[variable.merge].name + '"', variable.isFixed});
      nexts.push_back(variable.next);
    }
    auto runPart = [&](const Steps &part, const Values &values) {
      for (auto [variable, value] : llvm::zip_equal(own.variables, values))
        outputs[variable.merge] = {value};
      run(part);
    };
    auto test = [&](const Values &values) {
      runPart(own.test, values);
      return read(own.predicate).dense();
    };
    auto body = [&](const Values &values) {
      runPart(own.body, values);
      return read(nexts);
    };
    runPart(own.end, loop(tracer.heap, carries, test, body));
    return read(own.results);
  }

  Tracer &tracer;
  const Dataflow &flow;
  const Steps &steps;
  const std::string key;
  std::vector<std::optional<Values>> outputs;
};

Tracer::Tracer(const GraphDef &graph, Dataflow flow) {
  routines.try_emplace("", std::move(flow));
  Unsupported unsupported;
  for (std::vector<Name> pending{""}; !pending.empty();) {
    Name routine = pending.back();
    pending.pop_back();
    for (const Vertex &vertex : routines.at(routine).flow.vertices) {
      if (!vertex.node)
        continue;
      for (const std::string &obstacle : obstaclesOf(vertex.rule, *vertex.node))
        unsupported.add(obstacle,
                        routine.empty() ? vertex.name : std::string(routine) + '/' + vertex.name);
      for (Name callee : calleesOf(graph, *vertex.node))
        if (!routines.contains(callee)) {
          routines.try_emplace(callee, pruneFunction(graph, callee));
          pending.push_back(callee);
        }
    }
  }
  unsupported.raiseIfAny();
  for (Routine &routine : llvm::make_second_range(routines)) {
    llvm::for_each(routine.flow.vertices, checkInputCount);
    routine.steps = schedule(routine.flow);
  }
  countNodes(graph, routines.at(""), 0);
}

int64_t Tracer::countNodes(const GraphDef &graph, Routine &routine, int depth) {
  if (routine.inlinedNodes)
    return *routine.inlinedNodes;
  limits::model_nesting.require<ValueError>(depth);
  // A recursion ends here, and `call` reports it.
  routine.inlinedNodes = 0;
  int64_t count = 0;
  for (const Vertex &vertex : routine.flow.vertices) {
    if (!vertex.node)
      continue;
    for (Name callee : calleesOf(graph, *vertex.node))
      count += countNodes(graph, routines.at(callee), depth + 1);
    limits::model_nodes.require<ValueError>(++count);
  }
  routine.inlinedNodes = count;
  return count;
}

Tensors Tracer::run(const Tensors &feeds) {
  heap = {};
  const Routine &routine = routines.at("");
  Tensors fetches;
  Values results = Activation(*this, routine, "").call(asValues(feeds), /*givesNames=*/true);
  for (auto [edge, result] : llvm::zip_equal(routine.flow.results, results)) {
    NodeScope scope("the fetch", routine.flow.vertices[edge.vertex].name);
    fetches.push_back(result.dense());
  }
  return fetches;
}

Values Tracer::call(Name function, const Values &arguments, const std::string &key) {
  auto found = routines.find(function);
  if (function.empty() || found == routines.end())
    fail<ValueError>("\"", function, "\" is no function of the model");
  if (llvm::is_contained(openCalls, function))
    fail<ValueError>("the function \"", function, "\" calls itself");
  limits::model_nesting.require<ValueError>(openCalls.size() + 1);
  if (arguments.size() != found->second.flow.argumentCount)
    fail<ValueError>("the function \"", function, "\" takes ", found->second.flow.argumentCount,
                     " arguments, but is given ", arguments.size());
  openCalls.push_back(function);
  llvm::scope_exit close([&] { openCalls.pop_back(); });
  return Activation(*this, found->second, key + '/').call(arguments, /*givesNames=*/false);
}

Values Tracer::choose(const Tensor &selector, size_t count,
                      llvm::function_ref<Values(size_t)> trace,
                      llvm::function_ref<std::string(size_t)> nameOf) {
  auto traceArm = [&](size_t i) {
    llvm::SaveAndRestore open(arm, std::optional(i));
    return trace(i);
  };
  return branch(heap, selector, count, traceArm, nameOf);
}

std::vector<bool> Tracer::passedThrough(Name function) const {
  std::vector<bool> passed;
  if (auto found = routines.find(function); found != routines.end())
    for (auto [i, result] : llvm::enumerate(found->second.flow.results))
      passed.push_back(sourceOf(found->second.flow, result) == Edge{i, 0} &&
                       i < found->second.flow.argumentCount);
  return passed;
}

} // namespace graphjit::importing::tensorflow
