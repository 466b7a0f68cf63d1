// Calling graphs, and making graphs of graphs. The latter is done by tracing a copy.

#include "compiler/driver/Stages.h"
#include "compiler/frontend/Body.h"
#include "compiler/frontend/Conform.h"
#include "compiler/frontend/Pins.h"
#include "compiler/frontend/Ranks.h"
#include "compiler/frontend/Trace.h"
#include "compiler/frontend/VariableState.h"
#include "compiler/frontend/jit/Arguments.h"
#include "dialect/Devices.h"
#include "dialect/Locations.h"
#include "passes/optimize/Freeze.h"
#include "passes/optimize/Prune.h"

namespace graphjit {

using namespace detail;

Spec detail::specOf(const Type &type) {
  return {std::vector<Dim>(type.dims.begin(), type.dims.end()),
          type.weak && type.dtype == float64 ? float32 : type.dtype, Location::unknown()};
}

Graph GraphState::make(const Program &program, Signature signature) {
  std::string &device = signature.options.device;
  if (!device.empty())
    ir::setDefaultDevice(program.function(), device);
  else if (auto own = program.function()->getAttrOfType<mlir::StringAttr>(ir::kDeviceAttr))
    device = own.str();
  return Graph(std::make_shared<const GraphState>(program, std::move(signature)));
}

static const Runnable &runnableFor(const GraphState &graph, ArrayRef<Tensor> inputs) {
  ir::CompileOptions options = graph.signature.options;
  DeviceChoice choice(options.device, inputs);
  auto fits = [&](const auto &known) { return known.second.serves(known.first, choice); };
  auto make = [&] {
    Program program = graph.stored.load(threadContext());
    options.device = choice.device;
    takeOwnPart(program, options.device);
    ExecutablePtr executable = compile(program, options, llvm::map_to_vector(inputs, affinityOf));
    return std::pair(choice, Runnable(executable, program.interface));
  };
  return graph.compiled.findOrMake(fits, make).second;
}

flat::Tree detail::call_graph(const Graph &graph, const flat::Tree &arguments, Location where) {
  const GraphState &state = GraphState::of(graph);
  const std::vector<Spec> &specs = state.signature.specs;
  const flat::Structure &results = state.signature.results;
  OpScope scope("graph", where.is_known() ? where : state.signature.origin);
  checkLeaves(arguments);

  std::vector<Tensor> inputs = matchArguments(state.signature, arguments);
  SpecMatcher matcher;
  for (auto [i, leaf, type] : llvm::enumerate(inputs, state.stored.interface.inputs)) {
    std::string what = "input " + std::to_string(i);
    leaf = type.weak ? conformTo(leaf, type, what) : matcher.match(leaf, specs[i], what);
  }
  if (Trace *trace = Trace::current()) {
    if (Body::isUnderVmap() && llvm::any_of(graph.variables(), [](auto &v) {
          return VariableState::of(v).isRandomState.load();
        }))
      throw TypeError("it draws random numbers, and was traced for one lane; call it in a loop, or "
                      "apply vmap to the function before it is traced");
    std::shared_ptr<void> pin = requestDevice(state.signature.options.device, /*isLenient=*/true);
    return {trace->inlineProgram(state.stored, inputs), results};
  }
  return {runnableFor(state, inputs).run(inputs), results};
}

const std::vector<Spec> &Graph::input_specs() const { return state_->signature.specs; }

std::vector<Spec> Graph::output_specs() const {
  std::vector<Spec> specs;
  llvm::append_range(specs, llvm::map_range(state_->stored.interface.results, specOf));
  return specs;
}

std::vector<Variable> Graph::variables() const {
  std::vector<Variable> variables;
  for (const Capture &capture : state_->stored.interface.captures)
    if (const auto *variable = std::get_if<Variable>(&capture))
      variables.push_back(*variable);
  return variables;
}

std::vector<std::string> Graph::names() const {
  std::vector<std::string> names;
  state_->stored.load(threadContext()).function().walk([&](ir::NameOp op) {
    names.push_back(op.getLabel().str());
  });
  return names;
}

std::string Graph::explain() const {
  OpScope scope("explain", state_->signature.origin);
  Program program = state_->stored.load(threadContext());
  ir::CompileOptions options = state_->signature.options;
  takeOwnPart(program, options.device);
  annotateDevices(program, options.device, state_->signature.inputDevices);
  auto text = ir::explainProgram(program.module.get(), options);
  if (!text.ok())
    throw Error(std::string(text.status().message()));
  return *std::move(text);
}

Graph Graph::prune(const PruneOptions &options, Location where) const {
  OpScope scope("prune", where);
  Trace trace(Trace::Constants::Small);
  Program old = state_->stored.load(trace.sharedContext());
  mlir::FailureOr<llvm::BitVector> dropped;
  if (auto failure = failureOf(trace.context(), [&]() -> mlir::LogicalResult {
        return dropped =
                   ir::prune(old.function(), {options.feeds, options.fetches, options.targets});
      }))
    throw ValueError(failure->message);

  // The pruned function takes the old inputs, the captures and the feeds. Inputs must come first.
  const auto &[inputs, captures, results, callbacks, residences] = old.interface;
  Signature signature = state_->signature;
  signature.specs.clear();
  signature.inputDevices.clear();
  signature.inputNames.clear();
  SmallVector<Value> arguments;
  for (auto [i, type] : llvm::enumerate(inputs)) {
    if (!dropped->test(i)) {
      arguments.push_back(trace.valueOf(trace.addInput(type)));
      signature.specs.push_back(state_->signature.specs[i]);
      signature.inputNames.push_back(state_->signature.inputName(i));
    }
  }
  llvm::append_range(signature.inputNames, options.feeds);
  SmallVector<Value> feeds;
  for (mlir::Type fed : old.function().getArgumentTypes().take_back(options.feeds.size())) {
    feeds.push_back(trace.valueOf(trace.addInput(Type::of(fed))));
    signature.specs.push_back(specOf(Type::of(fed)));
  }
  for (auto [i, capture] : llvm::enumerate(captures)) {
    bool isUsed = !dropped->test(inputs.size() + i);
    if (isUsed && old.function().getArgument(arguments.size()).use_empty())
      (void)old.function().eraseArgument(arguments.size());
    else if (isUsed)
      arguments.push_back(trace.valueOfCapture(capture));
  }
  arguments.append(feeds);
  for (const flat::HostFunction &callback : callbacks)
    trace.addCallback(callback);

  bool keepsResults = options.fetches.empty() && options.targets.empty();
  if (!keepsResults) {
    signature.results = {};
    signature.resultNames = options.fetches;
    signature.resultNesting.clear();
  }
  if (!feeds.empty()) {
    signature.arguments = {};
    signature.argumentNesting.clear();
  }
  SmallVector<Value> values = trace.inlineFunction(old.function(), arguments);
  return GraphState::make(
      trace.finish(trace.tensors(values, keepsResults ? ArrayRef(results) : ArrayRef<Type>())),
      std::move(signature));
}

Graph Graph::freeze(const FreezeOptions &options, Location where) const {
  OpScope scope("freeze", where);
  Graph pruned = prune({.fetches = options.fetches});
  Trace trace(Trace::Constants::Small);
  Program program = pruned.state_->stored.load(trace.sharedContext());
  mlir::func::FuncOp function = program.function();
  std::vector<Variable> all = pruned.variables();
  std::vector<Tensor> values = publishedValues(llvm::map_to_vector(
      all, [](const Variable &variable) { return &VariableState::of(variable); }));

  auto value = values.begin();
  for (auto [i, capture] : llvm::enumerate(program.interface.captures)) {
    const auto *variable = std::get_if<Variable>(&capture);
    if (!variable)
      continue;
    if (mlir::Operation *assignment =
            ir::firstAssignmentOf(function.getArgument(program.interface.inputs.size() + i)))
      throw ValueError(formatv("the graph assigns {0} at {1}, so that cannot be a constant; trace "
                               "the model after eval()",
                               VariableState::of(*variable).describe(),
                               ir::sourceLineOf(assignment->getLoc())));
    capture = *value++;
  }
  ir::passVariablesByValue(function);

  std::vector<Tensor> inputs;
  inputs.reserve(program.interface.inputs.size());
  for (const Type &type : program.interface.inputs)
    inputs.push_back(trace.addInput(type));
  return GraphState::make(trace.finish(trace.inlineProgram(StoredProgram(program), inputs)),
                          pruned.state_->signature);
}

} // namespace graphjit
