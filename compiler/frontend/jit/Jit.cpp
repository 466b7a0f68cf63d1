#include <graphjit/jit.h>

#include "compiler/frontend/Conform.h"
#include "compiler/frontend/Pins.h"
#include "compiler/frontend/Ranks.h"
#include "compiler/frontend/Setting.h"
#include "compiler/frontend/Trace.h"
#include "compiler/frontend/jit/Arguments.h"
#include "runtime/Limits.h"
#include "llvm/ADT/ScopeExit.h"

namespace graphjit::detail::flat {

namespace {

/// The function, compiled for one signature.
struct Entry {
  bool fits(const Tree &given, const void *givenOverload, const DeviceChoice &givenChoice) const {
    const std::vector<Type> &inputs = runnable.interface.inputs;
    if (overload != givenOverload || inputs.size() != given.leaves.size())
      return false;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const TensorImpl *leaf = TensorAccess::get(given.leaves[i]);
      if (!leaf || leaf->dtype() != inputs[i].dtype || leaf->weak != inputs[i].weak ||
          !canBeEqual(leaf->dims(), inputs[i].dims))
        return false;
    }
    return arguments == given.structure && settings.holds() && runnable.serves(choice, givenChoice);
  }

  const void *overload;
  DeviceChoice choice;
  Structure arguments;
  Structure results;
  SettingLog settings;
  Runnable runnable;
};

/// The inputs that a function is traced with.
struct Inputs {
  Tree tree;
  /// For each leaf, what stands for its own type, if anything.
  std::vector<const Spec *> specs;
};

} // namespace

struct Jit::State {
  /// Checks `arguments` against the specs that the user gave.
  Inputs conform(const Tree &arguments) const {
    checkLeaves(arguments);
    Inputs inputs{arguments, std::vector<const Spec *>(arguments.leaves.size())};
    ArrayRef<Spec> specs = options.input_specs;
    bool coversNumbers = specs.size() == arguments.leaves.size();
    size_t tensors = llvm::count_if(arguments.leaves, std::not_fn(std::mem_fn(&Tensor::is_weak)));
    if (!specs.empty() && !coversNumbers && specs.size() != tensors)
      throw TypeError(formatv("there are {0} input specs, but the arguments hold {1} tensors",
                              specs.size(), tensors));
    SpecMatcher matcher;
    for (auto [i, leaf, spec] : llvm::enumerate(inputs.tree.leaves, inputs.specs)) {
      spec = placeholderSpec(leaf);
      if (specs.empty() || (leaf.is_weak() && !coversNumbers))
        continue;
      const Spec &given = specs.consume_front();
      if (!spec) {
        spec = &given;
        leaf = matcher.match(leaf, given, "input " + std::to_string(i));
      }
    }
    return inputs;
  }

  std::pair<Program, Tree> trace(const OpScope &scope, const Inputs &inputs,
                                 const Function &function, const DeviceChoice &choice) const {
    Trace trace(Trace::Constants::Small);
    trace.device = choice.shownDevice();
    Tree traced = inputs.tree;
    for (auto [leaf, spec] : llvm::zip_equal(traced.leaves, inputs.specs)) {
      gj_device delivery = implOf(leaf).dtype() == DType::resource ? affinityOf(leaf) : GJ_HOST;
      leaf = trace.addInput(spec ? typeOf(*spec) : Type::of(leaf));
      implOf(leaf).device = delivery;
    }
    Tree result;
    {
      UserCodeScope user(scope);
      result = function(traced);
    }
    checkLeaves(result);
    return {trace.finish(result.leaves),
            Tree{{}, std::move(result.structure), std::move(result.names)}};
  }

  Entry compile(const OpScope &scope, const Tree &arguments, const Function &function,
                const void *overload, const DeviceChoice &choice) const {
    Inputs inputs = conform(arguments);
    llvm::for_each(arguments.leaves, requireConcrete);
    SettingLog settings;
    SettingLog::Recording recording(settings);
    auto [program, results] = trace(scope, inputs, function, choice);
    ir::CompileOptions options = compileOptions(choice);
    takeOwnPart(program, options.device);
    ExecutablePtr executable =
        detail::compile(program, options, llvm::map_to_vector(arguments.leaves, affinityOf));
    return {overload,
            choice,
            arguments.structure,
            std::move(results.structure),
            std::move(settings),
            Runnable(std::move(executable), std::move(program.interface))};
  }

  Tree run(const OpScope &scope, const Tree &arguments, const Function &function,
           const void *overload) {
    DeviceChoice choice(device, arguments.leaves);
    const Entry &entry = entries.findOrMake(
        [&](const Entry &known) { return known.fits(arguments, overload, choice); },
        [&] { return compile(scope, arguments, function, overload, choice); });
    entry.settings.replay();
    return {entry.runnable.run(arguments.leaves), entry.results};
  }

  Tree traceInline(const OpScope &scope, const Tree &arguments, const Function &function) const {
    thread_local int depth = 0;
    limits::calls.require<ValueError>(depth + 1);
    ++depth;
    llvm::scope_exit leave([] { --depth; });
    std::shared_ptr<void> pin = requestDevice(device, /*isLenient=*/true);
    Tree inputs = conform(arguments).tree;
    UserCodeScope user(scope);
    return function(inputs);
  }

  mlir::graph::CompileOptions compileOptions(const DeviceChoice &choice) const {
    return {.interpret = options.interpret, .fastMath = options.fast_math, .device = choice.device};
  }

  const JitOptions options;
  const Location where;
  /// As the compiler spells it. Empty to follow the arguments.
  std::string device{};
  Variants<Entry> entries{};
};

Jit::Jit(JitOptions options, Location where)
    : state_(std::make_unique<State>(std::move(options), where)) {
  OpScope scope("jit", where);
  if (const std::optional<std::string> &name = state_->options.device) {
    std::optional<gj_device> device = deviceNamed(*name);
    state_->device = device && !isRankDevice(*name) ? device_name(*device) : *name;
  }
}

Jit::~Jit() = default;

Tree Jit::call(const Tree &arguments, const Function &function, const void *overload) {
  OpScope scope("jit", state_->where);
  if (is_tracing())
    return state_->traceInline(scope, arguments, function);
  if (!state_->options.input_specs.empty())
    return state_->run(scope, state_->conform(arguments).tree, function, overload);
  return state_->run(scope, arguments, function, overload);
}

Graph Jit::trace(const Tree &arguments, const Function &function) const {
  OpScope scope("jit", state_->where);
  Inputs inputs = state_->conform(arguments);
  DeviceChoice choice(state_->device, arguments.leaves);
  auto [program, results] = state_->trace(scope, inputs, function, choice);
  Signature signature{
      {}, arguments.structure, results.structure, state_->compileOptions(choice), state_->where};
  for (auto [spec, type] : llvm::zip_equal(inputs.specs, program.interface.inputs))
    signature.specs.push_back(spec ? *spec : specOf(type));
  signature.inputNames = inputNamesOf(arguments);
  signature.resultNames = resultNamesOf(results);
  signature.inputDevices = llvm::map_to_vector(arguments.leaves, affinityOf);
  return GraphState::make(program, std::move(signature));
}

int Jit::compile_count() const { return state_->entries.size(); }

} // namespace graphjit::detail::flat
