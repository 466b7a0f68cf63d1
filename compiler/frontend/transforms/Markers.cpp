// Ops that steer a transform. Outside a trace there is none to steer.

#include <graphjit/graph.h>
#include <graphjit/ops.h>
#include <graphjit/transforms.h>

#include "compiler/frontend/Body.h"
#include "compiler/frontend/Conform.h"
#include "compiler/frontend/Primitives.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/SaveAndRestore.h"

namespace graphjit {

using namespace detail;

namespace {

template <typename Op, typename... Attributes>
Tensor mark(const Tensor &x, const Attributes &...attributes) {
  Trace *trace = Trace::current();
  if (!trace) {
    requireConcrete(x);
    return x;
  }
  Value input = trace->valueOf(x);
  return trace->tensor(Op::create(trace->builder(), attributes..., input), x.is_weak());
}

template <typename Function, typename... Args>
auto callUser(const OpScope &scope, const Function &function, const Args &...args) {
  UserCodeScope user(scope);
  return function(args...);
}

flat::Tree addArguments(Body &body, flat::Tree tree) {
  for (Tensor &leaf : tree.leaves)
    leaf = body.addArgument(Type::of(leaf));
  return tree;
}

/// The lines of the `custom_vjp`s whose rules this thread is tracing.
thread_local std::vector<std::pair<const char *, int>> openRules;
/// A rule may call its own function, whose rules then serve the next derivative.
constexpr int kMostOpenRules = 3;

/// `result`, with a derivative that raises.
flat::Tree withoutDerivative(const flat::Tree &result) {
  auto same = [](const flat::Tree &tree) { return tree; };
  auto forward = [](const flat::Tree &tree) { return std::pair(tree, flat::Tree()); };
  auto backward = [](const flat::Tree &, const flat::Tree &cotangents) {
    for (const Tensor &cotangent : cotangents.leaves)
      if (is_floating(cotangent.dtype()))
        prim::check(prim::Fault::Value, all(cotangent == 0),
                    formatv("the rules of this custom_vjp are differentiated more than {0} deep "
                            "inside themselves; call the plain function in its rules",
                            kMostOpenRules));
    return cotangents;
  };
  llvm::SaveAndRestore unrelated(openRules, {});
  return flat::custom_vjp(same, forward, backward, result, OpScope::current()->where());
}

} // namespace

Tensor name(const Tensor &x, const std::string &label, Location where) {
  OpScope scope("name", where);
  if (label.empty())
    throw ValueError("a name must not be empty");
  return mark<ir::NameOp>(x, llvm::StringRef(label));
}

Tensor flat::stop_gradient(const Tensor &x, Location where) {
  OpScope scope("stop_gradient", where);
  return mark<ir::StopGradientOp>(x);
}

flat::Tree flat::remat(const std::function<Tree()> &function, Location where) {
  OpScope scope("remat", where);
  Trace *trace = Trace::current();
  if (!trace)
    return callUser(scope, function);
  Body body(*trace);
  Tree result = callUser(scope, function);
  checkLeaves(result);
  SmallVector<Value> values = trace->valuesOf(result.leaves);
  body.yield(values);
  auto op = ir::RematOp::create(trace->builder(), ValueRange(values).getTypes());
  body.moveInto(op.getBody());
  return withLeaves(result, trace->tensors(op.getResults(), typesOf(result.leaves)));
}

flat::Tree flat::custom_vjp(const Function &primal,
                            const std::function<std::pair<Tree, Tree>(const Tree &)> &forward,
                            const std::function<Tree(const Tree &, const Tree &)> &backward,
                            const Tree &arguments, Location where) {
  OpScope scope("custom_vjp", where);
  checkLeaves(arguments);
  Trace *trace = Trace::current();
  if (!trace)
    return callUser(scope, primal, arguments);
  std::pair line(where.file(), where.line());
  if (llvm::count(openRules, line) >= kMostOpenRules)
    return withoutDerivative(callUser(scope, primal, arguments));
  SmallVector<Value> inputs = trace->valuesOf(arguments.leaves);

  int64_t draws = trace->draws;
  Body primalBody(*trace);
  Tree result = callUser(scope, primal, addArguments(primalBody, arguments));
  checkLeaves(result);
  std::vector<Type> types = typesOf(result.leaves);
  SmallVector<Value> values = trace->valuesOf(result.leaves);
  primalBody.yield(values);

  openRules.push_back(line);
  llvm::scope_exit closeRule([] { openRules.pop_back(); });

  // The forward rule runs in the place of the primal, and so draws what that does.
  std::swap(draws, trace->draws);
  Body forwardBody(*trace);
  auto [again, residuals] = callUser(scope, forward, addArguments(forwardBody, arguments));
  checkSameStructure(result, again, "the result of the forward rule differs in structure");
  checkLeaves(residuals);
  for (auto [i, leaf, type] : llvm::enumerate(again.leaves, types))
    leaf = conformTo(leaf, type, leafName(result, i) + " of the forward rule");
  llvm::append_range(again.leaves, residuals.leaves);
  forwardBody.yield(trace->valuesOf(again.leaves));
  trace->draws = std::max(trace->draws, draws);

  Body backwardBody(*trace);
  Tree kept = addArguments(backwardBody, residuals);
  Tree cotangents = callUser(scope, backward, kept, addArguments(backwardBody, result));
  if (cotangents.leaves.size() != arguments.leaves.size())
    throw TypeError(formatv("the backward rule gives {0} cotangents for {1} tensors among the "
                            "arguments",
                            cotangents.leaves.size(), arguments.leaves.size()));
  for (auto [i, leaf, argument] : llvm::enumerate(cotangents.leaves, arguments.leaves))
    leaf = is_floating(argument.dtype())
               ? conformTo(leaf, Type::of(argument), "the cotangent of " + leafName(arguments, i),
                           argument)
               : widenTo(unset(), Type::of(argument), nullptr);
  backwardBody.yield(trace->valuesOf(cotangents.leaves));

  auto op = ir::CustomVjpOp::create(trace->builder(), ValueRange(values).getTypes(), inputs);
  primalBody.moveInto(op.getPrimal());
  forwardBody.moveInto(op.getForward());
  backwardBody.moveInto(op.getBackward());
  return withLeaves(result, trace->tensors(op.getResults(), types));
}

} // namespace graphjit
