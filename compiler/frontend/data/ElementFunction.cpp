#include "compiler/frontend/data/ElementFunction.h"

#include <graphjit/cancel.h>

#include "compiler/frontend/Bridge.h"
#include "compiler/frontend/Conform.h"
#include "compiler/frontend/Primitives.h"
#include "compiler/frontend/Trace.h"
#include "compiler/frontend/VariableState.h"
#include "compiler/frontend/jit/GraphState.h"
#include "dialect/Devices.h"
#include "dialect/Regions.h"
#include "runtime/base/Waiting.h"
#include "runtime/hostcalls/Host.h"

namespace graphjit::detail {
namespace {

/// Calls the compiled code with the arrays of the runtime, and takes no turn for any variable. The
/// state of a generator is private to each call, and nothing else is assigned.
class Caller {
public:
  /// `salt` tells the stage from the others that see the same element.
  Caller(Runnable compiled, runtime::ElementType type, uint64_t salt)
      : runnable(std::move(compiled)), type(std::move(type)), salt(salt) {
    for (const Capture &capture : runnable.interface.captures) {
      const auto *variable = std::get_if<Variable>(&capture);
      VariableState *state = variable ? &VariableState::of(*variable) : nullptr;
      Argument &argument = arguments.emplace_back();
      if (!state)
        argument.constant = std::get<Tensor>(capture);
      else if (llvm::is_contained(runnable.assignedVariables(), state))
        argument.seed = publishedValues(state)[0].data<uint64_t>()[0];
      else
        read.push_back(state);
    }
  }

  void operator()(const runtime::Item &input, runtime::Item &result) const {
    runtime::Failure failure;
    try {
      failure = call(input, result.parts);
    } catch (const std::bad_alloc &) {
      failure = runtime::fail({GJ_OUT_OF_MEMORY, "out of memory"});
    } catch (const Error &error) {
      failure = runtime::fail({GJ_HOST_ERROR, error.what(), std::current_exception()});
    }
    if (!failure)
      return;
    if (failure->status == GJ_CANCELLED && !failure->cause)
      throw runtime::Interrupted();
    runtime::Error error = *failure;
    error.message += " (in " + input.origin.str() + ")";
    error.is_skippable =
        !error.cause && error.status != GJ_OUT_OF_MEMORY && error.status != GJ_END_OF_DATA;
    result.failure = runtime::fail(std::move(error));
  }

private:
  runtime::Failure call(const runtime::Item &input, runtime::Arrays &parts) const {
    using RandomState = std::array<uint64_t, 2>;
    int64_t stateLength = 2;
    uint64_t key = runtime::mix(input.key, salt);
    std::vector<Tensor> values = read.empty() ? std::vector<Tensor>() : publishedValues(read);
    // Each generator's first state, and then its last.
    size_t generators = runnable.assignedVariables().size();
    SmallVector<RandomState, 4> states(2 * generators);
    RandomState *state = states.data();
    auto nextState = [&] { return gj_tensor{state++->data(), &stateLength, 1, GJ_UINT64}; };

    SmallVector<gj_tensor, 16> views;
    for (const runtime::Array &part : input.parts)
      views.push_back(part.view());
    views.push_back({&key, nullptr, 0, GJ_UINT64});
    auto value = values.begin();
    for (const auto &[constant, seed] : arguments) {
      if (seed)
        *state = {*seed, key};
      views.push_back(seed ? nextState() : viewOf(constant.has_value() ? constant : *value++));
    }

    size_t firstResult = views.size();
    auto isStatic = [&](size_t i) { return runnable.interface.results[i].isStatic(); };
    parts.reserve(type.size());
    for (auto [i, part] : llvm::enumerate(type)) {
      gj_tensor model{nullptr, const_cast<int64_t *>(part.dims.data()),
                      static_cast<int32_t>(part.dims.size()), part.dtype};
      views.push_back((isStatic(i) ? parts.emplace_back(part.dtype, part.dims)
                                   : parts.emplace_back(model, nullptr))
                          .view());
    }
    for (size_t i = 0; i < generators; ++i)
      views.push_back(nextState());

    runtime::Host host;
    CancelScope cancel(std::function<bool()>{runtime::InterruptScope::requested});
    if (runtime::Failure failure =
            runnable.call(ArrayRef(views).take_front(firstResult), views.data() + firstResult, host,
                          /*publishes=*/false))
      return failure;
    for (auto [i, part] : llvm::enumerate(parts)) {
      if (!isStatic(i))
        part = runtime::Array::adopt(views[firstResult + i]);
      part.keep_objects();
    }
    return nullptr;
  }

  /// For a capture: a constant, the seed of a generator, or neither for a variable that is read.
  struct Argument {
    Tensor constant{};
    std::optional<uint64_t> seed{};
  };

  const Runnable runnable;
  const runtime::ElementType type;
  const uint64_t salt;
  std::vector<Argument> arguments;
  std::vector<VariableState *> read;
};

/// Raises if `program` assigns a variable. Returns whether it has any other effect but errors.
bool checkEffects(const Program &program) {
  bool hasEffects = false;
  std::string assigned;
  program.function().walk([&](mlir::Operation *op) {
    if (auto assign = llvm::dyn_cast<ir::AssignOp>(op)) {
      size_t slot = llvm::cast<mlir::BlockArgument>(assign.getVariable()).getArgNumber();
      const VariableState &state = VariableState::of(
          std::get<Variable>(program.interface.captures[slot - program.interface.inputs.size()]));
      if (!state.isRandomState)
        assigned = state.describe();
    } else if (op->getNumRegions() == 0 && !llvm::isa<ir::CheckOp>(op)) {
      hasEffects |= ir::hasObservableEffects(op);
    }
  });
  if (!assigned.empty())
    throw TypeError(formatv("the function assigns {0}, but it runs on many elements at once; "
                            "assign in the loop over the dataset, or call eval() on the model",
                            assigned));
  return hasEffects;
}

} // namespace

std::pair<runtime::ElementFunction, runtime::ElementType>
compileForElements(const OpScope &scope, const flat::HostFunction &function,
                   const runtime::Dataset &input) {
  EagerScope eager;
  Trace trace(Trace::Constants::Small);
  trace.device = device_name(GJ_HOST);
  std::vector<Tensor> element;
  for (const Spec &spec : specsOf(input.facts.type))
    element.push_back(trace.addInput(typeOf(spec)));
  trace.elementKey = trace.valueOf(trace.addInput({uint64}));
  {
    UserCodeScope user(scope);
    element = function(element);
  }
  llvm::transform(element, element.begin(), prim::strong);
  Program program = trace.finish(element);
  runtime::ElementType type = elementTypeOf(llvm::map_to_vector(program.interface.results, specOf));
  bool hasEffects = checkEffects(program);

  uint64_t depth = 0;
  for (const auto *stage = &input; !stage->facts.inputs.empty(); stage = &*stage->facts.inputs[0])
    depth += llvm::is_contained({"map", "filter"}, llvm::StringRef(stage->facts.stage)) ? 1 : 0;
  ir::pinBoundaryToHost(program.function());
  ExecutablePtr executable = compile(program, {.device = device_name(GJ_HOST)});
  auto caller = std::make_shared<const Caller>(
      Runnable(std::move(executable), std::move(program.interface)), type, depth);
  return {{[caller](auto &...items) { (*caller)(items...); }, hasEffects}, type};
}

} // namespace graphjit::detail
