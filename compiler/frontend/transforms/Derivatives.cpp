// `grad`, `vjp` and `jvp`: the function is traced, outlined, transformed, and inlined again.

#include <graphjit/transforms.h>

#include "compiler/frontend/Body.h"
#include "compiler/frontend/Conform.h"
#include "compiler/frontend/Primitives.h"
#include "compiler/frontend/Runnable.h"
#include "compiler/frontend/VariableState.h"
#include "passes/transforms/Transforms.h"

namespace graphjit::detail::flat {

namespace {

Type typeOf(const Source &source) {
  return source.variable ? VariableState::of(*source.variable).type : Type::of(source.tensor);
}

bool hasDerivative(const Type &type) { return is_floating(type.dtype) && !type.isUntypedList(); }

/// A function of the user's as one of the IR, whose first arguments are the active ones.
struct Outlined {
  Outlined(Trace &trace, const OpScope &scope, const Differentiable &traced,
           const std::vector<Source> &sources) {
    llvm::SetVector<Value> captures;
    for (const Source &source : sources) {
      if (!hasDerivative(sourceTypes.emplace_back(typeOf(source))))
        throw TypeError("a derivative can be taken with respect to floats only, not " +
                        sourceTypes.back().str() + "; use astype, or choose another argument");
      if (source.variable)
        captures.insert(trace.valueOf(*source.variable));
      else
        arguments.push_back(trace.operand(source.tensor));
    }
    active.assign(arguments.size() + captures.size(), true);

    Body body(trace);
    std::vector<Tensor> inputs;
    for (const Source &source : sources) {
      if (source.variable) {
        const auto *found = llvm::find(captures, trace.valueOf(*source.variable));
        places.push_back(arguments.size() + (found - captures.begin()));
      } else {
        places.push_back(inputs.size());
        inputs.push_back(body.addArgument(Type::of(source.tensor)));
      }
    }
    {
      UserCodeScope user(scope);
      result = traced(inputs);
    }
    checkLeaves(result);
    resultTypes = typesOf(result.leaves);
    body.yield(trace.valuesOf(result.leaves));
    function = body.outline(captures);
    llvm::append_range(arguments, captures);
    active.resize(arguments.size(), false);
  }

  /// Runs the forward half of the reverse derivative. Returns the results and then the residuals.
  std::vector<Tensor> linearize(Trace &trace, ArrayRef<bool> activeResults) {
    mlir::FailureOr<ir::Vjp> vjp;
    throwOnFailure(trace.context(), [&]() -> mlir::LogicalResult {
      return vjp = ir::buildVjp(*function, active, activeResults);
    });
    backward = std::move(vjp->backward);
    return trace.tensors(trace.inlineFunction(*vjp->forward, arguments), resultTypes);
  }

  mlir::OwningOpRef<mlir::func::FuncOp> function;
  mlir::OwningOpRef<mlir::func::FuncOp> backward;
  SmallVector<Value> arguments;
  SmallVector<bool> active;
  /// For each source, its argument and its type.
  std::vector<size_t> places;
  std::vector<Type> sourceTypes;
  Tree result;
  std::vector<Type> resultTypes;
};

/// The backward half of a derivative, which may outlive the trace that made it.
StoredProgram storeBackward(Trace &trace, Outlined &outlined) {
  Program program{trace.sharedContext(), mlir::ModuleOp::create(trace.builder().getLoc())};
  program.interface.callbacks = trace.callbacks();
  for (mlir::Type type : outlined.backward->getResultTypes())
    program.interface.results.push_back(Type::of(type));
  for (auto [place, type] : llvm::zip_equal(outlined.places, outlined.sourceTypes))
    program.interface.results[place].weak = type.weak;
  program.module->push_back(outlined.backward.release());
  return StoredProgram(program);
}

} // namespace

std::pair<Tree, std::vector<Tensor>>
value_and_grad(const Differentiable &function, const std::vector<Source> &sources, Location where) {
  OpScope scope("grad", where);
  Tree result;
  std::vector<Tensor> all = stage([&](Trace &trace) {
    Outlined outlined(trace, scope, function, sources);
    result = outlined.result;
    if (result.leaves.empty())
      throw TypeError("the function must return a float scalar, not nothing");
    const Type &loss = outlined.resultTypes.front();
    if (!hasDerivative(loss) || result.leaves.front().ndim() != 0)
      throw TypeError("the function must return a float scalar, not " + loss.str() +
                      (hasDerivative(loss) ? "; sum the result, or use vjp"
                                           : "; a count or an index has no derivative"));
    SmallVector<bool> activeResults(result.leaves.size());
    activeResults.front() = true;
    std::vector<Tensor> tensors = outlined.linearize(trace, activeResults);

    SmallVector<Value> seeds = trace.valuesOf(ArrayRef(tensors).drop_front(result.leaves.size()));
    seeds.push_back(trace.valueOf(prim::scalar(outlined.resultTypes.front().dtype, 1)));
    SmallVector<Value> gradients = trace.inlineFunction(*outlined.backward, seeds);
    tensors.resize(result.leaves.size());
    for (auto [place, type] : llvm::zip_equal(outlined.places, outlined.sourceTypes))
      tensors.push_back(trace.tensor(gradients[place], type.weak));
    return tensors;
  });
  return {withLeaves(result, ArrayRef(all).drop_back(sources.size())),
          ArrayRef(all).take_back(sources.size()).vec()};
}

std::pair<Tree, Pullback> vjp(const Differentiable &function, const std::vector<Source> &sources,
                              Location where) {
  OpScope scope("vjp", where);
  Tree result;
  std::vector<size_t> places;
  std::shared_ptr<const StoredProgram> backward;
  std::vector<Tensor> all = stage([&](Trace &trace) {
    Outlined outlined(trace, scope, function, sources);
    std::vector<Tensor> tensors =
        outlined.linearize(trace, llvm::map_to_vector(outlined.resultTypes, hasDerivative));
    result = outlined.result;
    places = outlined.places;
    backward = std::make_shared<const StoredProgram>(storeBackward(trace, outlined));
    return tensors;
  });
  std::vector<Tensor> residuals = ArrayRef(all).drop_front(result.leaves.size()).vec();
  result = withLeaves(result, ArrayRef(all).take_front(result.leaves.size()));

  auto pullback = [=](const Tree &cotangent) {
    OpScope scope("vjp", where);
    checkSameStructure(result, cotangent, "the cotangent differs in structure from the result");
    std::vector<Tensor> pulled = stage([&](Trace &trace) {
      std::vector<Tensor> inputs = residuals;
      for (auto [i, leaf, given] : llvm::enumerate(result.leaves, cotangent.leaves))
        if (Type type = Type::of(leaf); hasDerivative(type))
          inputs.push_back(conformTo(given, type, "the cotangent of " + leafName(result, i), leaf));
      return trace.inlineProgram(*backward, inputs);
    });
    std::vector<Tensor> each;
    each.reserve(places.size());
    for (size_t place : places)
      each.push_back(pulled[place]);
    return each;
  };
  return {result, pullback};
}

std::pair<Tree, Tree> jvp(const Differentiable &function, const std::vector<Source> &sources,
                          const std::vector<Tensor> &tangents, Location where) {
  OpScope scope("jvp", where);
  if (tangents.size() != sources.size())
    throw TypeError(
        formatv("there are {0} tangents for {1} primals", tangents.size(), sources.size()));
  Tree result;
  std::vector<Tensor> all = stage([&](Trace &trace) {
    Outlined outlined(trace, scope, function, sources);
    result = outlined.result;
    SmallVector<Value> seeds(llvm::count(outlined.active, true));
    for (auto [i, place, type] : llvm::enumerate(outlined.places, outlined.sourceTypes)) {
      Value seed = trace.operand(
          conformTo(tangents[i], type, "the tangent #" + std::to_string(i), sources[i].tensor));
      seeds[place] = seeds[place] ? trace.builder().add(seeds[place], seed) : seed;
    }
    mlir::FailureOr<mlir::OwningOpRef<mlir::func::FuncOp>> derived;
    throwOnFailure(trace.context(), [&]() -> mlir::LogicalResult {
      return derived = ir::buildJvp(*outlined.function, outlined.active);
    });
    outlined.arguments.append(seeds);
    std::vector<Type> types = outlined.resultTypes;
    llvm::append_range(types, outlined.resultTypes);
    return trace.tensors(trace.inlineFunction(**derived, outlined.arguments), types);
  });
  return {withLeaves(result, ArrayRef(all).take_front(result.leaves.size())),
          withLeaves(result, ArrayRef(all).take_back(result.leaves.size()))};
}

} // namespace graphjit::detail::flat
