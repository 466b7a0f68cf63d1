// From graphs to the functions and the state of a library.

#include "compiler/aot/Description.h"
#include "compiler/aot/Names.h"
#include "compiler/driver/Object.h"
#include "compiler/driver/Stages.h"
#include "compiler/frontend/Bridge.h"
#include "compiler/frontend/Primitives.h"
#include "compiler/frontend/Trace.h"
#include "compiler/frontend/VariableState.h"
#include "compiler/frontend/jit/GraphState.h"
#include "compiler/frontend/store/VariableNames.h"
#include "dialect/Devices.h"
#include "dialect/Locations.h"
#include "dialect/Regions.h"
#include "runtime/data/Iterator.h"
#include "runtime/data/Queue.h"

#include "mlir/IR/AttrTypeSubElements.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"

namespace graphjit::aot {
namespace {

using namespace detail;

void check(const absl::Status &status) {
  if (!status.ok())
    throw Error(std::string(status.message()));
}

/// The program of `graph`, with results that are no host numbers.
Program programOf(const GraphState &graph) {
  Trace trace(Trace::Constants::Small, ir::createContext());
  auto inputs = llvm::map_to_vector(graph.stored.interface.inputs,
                                    [&](const Type &type) { return trace.addInput(type); });
  return trace.finish(llvm::map_to_vector(trace.inlineProgram(graph.stored, inputs), prim::strong));
}

/// Messages name source files without their folders, which tell only where the work was done.
void forgetFolders(mlir::ModuleOp module) {
  mlir::AttrTypeReplacer replacer;
  replacer.addReplacement([](mlir::FileLineColRange place) -> mlir::Attribute {
    return mlir::FileLineColLoc::get(place.getContext(),
                                     llvm::sys::path::filename(place.getFilename().getValue()),
                                     place.getStartLine(), place.getStartColumn());
  });
  replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/false, /*replaceLocs=*/true);
}

Datum valueOf(std::string name, const Type &type, gj_role role) {
  return {std::move(name), type.dtype, {type.dims.begin(), type.dims.end()}, role};
}

/// Each size of an input that is not static becomes a named one.
void describeTensors(Function &function, const Signature &signature, const Interface &interface) {
  static_assert(dynamic_size == GJ_ANY_SIZE);
  NameSet sizes;
  llvm::StringMap<int64_t> numbers;
  for (auto [name, type, spec] :
       llvm::zip_equal(nameTensors(signature.inputNames, interface.inputs.size(), "input"),
                       interface.inputs, signature.specs)) {
    function.inputs.push_back(valueOf(name, type, type.isWeakScalar() ? GJ_NUMBER : GJ_TENSOR));
    for (auto [axis, size, dim] : llvm::enumerate(function.inputs.back().shape, spec.shape())) {
      if (size != dynamic_size)
        continue;
      int64_t number = std::ssize(function.sizes);
      if (!dim.name.empty())
        number = numbers.try_emplace(dim.name, number).first->second;
      if (number == std::ssize(function.sizes))
        function.sizes.push_back(sizes.claim(dim.name, name + "_size" + llvm::Twine(axis)));
      size = GJ_NAMED_SIZE(number);
    }
  }
  for (auto [name, type] :
       llvm::zip_equal(nameTensors(signature.resultNames, interface.results.size(), "output"),
                       interface.results))
    function.results.push_back(valueOf(name, type, GJ_TENSOR));
}

void describeEffects(Function &function, mlir::func::FuncOp code) {
  code.walk([&](mlir::Operation *op) {
    function.hasEffects |=
        op->getNumRegions() == 0 && !llvm::isa<ir::CheckOp>(op) && ir::hasObservableEffects(op);
  });
  for (mlir::BlockArgument argument : code.getArguments())
    if (llvm::any_of(argument.getUses(), [](mlir::OpOperand &use) {
          return llvm::isa<ir::PutOp, ir::CloseOp>(use.getOwner()) && use.getOperandNumber() == 0;
        }))
      function.fed.push_back(static_cast<int32_t>(argument.getArgNumber()));
}

class LibraryBuilder {
public:
  LibraryBuilder(Description &library, const std::map<std::string, Graph> &graphs,
                 const LibraryOptions &options)
      : library(library), options(options) {
    NameSet names;
    for (const auto &[variable, name] : nameVariables(graphs, options.variables))
      variableNames[variable.id()] = names.claim(name, "variable");
  }

  void add(const std::string &name, const GraphState &graph) {
    if (name.empty() || name.find('\0') != std::string::npos)
      throw ValueError(quote(name) + " cannot be the name of an entry");
    Program program = programOf(graph);
    ir::CallbackOp callback;
    program.function().walk([&](ir::CallbackOp op) { callback = op; });
    if (callback)
      throw ValueError(formatv("{0} has a callback at {1}, and a library cannot hold its code; "
                               "return the values, or put them into a queue",
                               quote(name), ir::sourceLineOf(callback.getLoc())));
    Function function{.name = name,
                      .entry = "gj_entry_" + std::to_string(library.functions.size())};
    describeTensors(function, graph.signature, program.interface);
    for (const Capture &capture : program.interface.captures)
      function.captures.push_back(
          std::visit([&](const auto &held) { return placeOf(held); }, capture));
    describeEffects(function, program.function());
    compile(program, graph.signature.options, function);
    for (const Datum &value : llvm::concat<Datum>(function.inputs, function.results))
      noteHandles(value);
    library.functions.push_back(std::move(function));
  }

  void finish() {
    // All at one moment, as other threads may go on training.
    std::vector<Tensor> values = publishedValues(variables);
    auto value = values.begin();
    for (Datum &held : library.state) {
      if (held.role == GJ_VARIABLE)
        held.elements = *value++;
      noteHandles(held);
    }
    if (needs.size() > 1)
      needs.remove(kHostFunctions);
    library.needs = llvm::join(needs, " and ");
  }

private:
  static constexpr llvm::StringLiteral kHostFunctions =
      "the functions of `io`, `image` or `distributed`";

  void noteHandles(const Datum &value) {
    if (is_handle(value.dtype))
      needs.insert(value.dtype == string ? "strings" : "an iterator or a queue");
  }

  /// Adds what `describe` gives to the state, unless `identity` is there.
  int32_t intern(const void *identity, function_ref<Datum()> describe) {
    auto [found, isNew] = places.try_emplace(identity, library.state.size());
    if (isNew)
      library.state.push_back(describe());
    return found->second;
  }

  int32_t placeOf(const Variable &variable) {
    return intern(variable.id(), [&] {
      VariableState &state = *variables.emplace_back(&VariableState::of(variable));
      if (state.type.dtype == DType::resource)
        throw TypeError(state.describe() + " holds an iterator or a queue; pass that as an input");
      return valueOf(variableNames.at(variable.id()), state.type, GJ_VARIABLE);
    });
  }

  int32_t placeOf(const Tensor &tensor) {
    if (tensor.dtype() != DType::resource)
      return intern(&implOf(tensor), [&] {
        Datum constant = valueOf("", Type::of(tensor), GJ_CONSTANT);
        constant.elements = tensor;
        return constant;
      });
    if (auto *producer = objectOf<runtime::Producer>(tensor))
      return slotOf(*producer->queue, "queue", producer->queue->type);
    if (auto *queue = objectOf<runtime::Queue>(tensor))
      return slotOf(*queue, "queue", queue->type);
    if (auto *iterator = objectOf<runtime::Iterator>(tensor))
      return slotOf(*iterator, "iterator", iterator->dataset->facts.type);
    if (auto *dataset = objectOf<const runtime::Dataset>(tensor))
      return slotOf(*dataset, "dataset", dataset->facts.type);
    throw TypeError("a host program cannot provide " + prim::describe(tensor));
  }

  int32_t slotOf(const runtime::Object &object, const char *kind,
                 const runtime::ElementType &type) {
    return intern(&object, [&] {
      Datum slot = valueOf(slotNames.claim(kind), {DType::resource}, GJ_SLOT);
      auto parts = llvm::map_to_vector(type, [](const auto &part) { return part.str(); });
      slot.binding = formatv("{0} of ({1})", kind, llvm::join(parts, ", "));
      return slot;
    });
  }

  void compile(Program &program, ir::CompileOptions settings, Function &function) {
    settings.cpu = library.cpu;
    settings.device = library.device.value_or(settings.device);
    settings.fastMath |= options.fast_math;
    mlir::ModuleOp module = program.module.get();
    program.function().setName(function.entry);
    forgetFolders(module);
    ir::pinBoundaryToHost(program.function());
    check(ir::planProgram(module, settings));
    module.walk([&](ir::InvokeOp) { needs.insert(kHostFunctions); });
    ir::Convention convention = ir::Convention::of(program.function());
    if (!convention.gpus.empty())
      needs.insert("a GPU");
    for (int64_t argument : convention.assigned)
      function.assigned.push_back(function.captures[argument - function.inputs.size()]);
    check(ir::lowerProgram(module, settings, /*profile=*/false));
    auto object = ir::emitObject(module, library.target);
    check(object.status());
    function.object = (*object)->getBuffer();
  }

  Description &library;
  const LibraryOptions &options;
  llvm::DenseMap<const void *, int32_t> places;
  llvm::DenseMap<const void *, std::string> variableNames;
  NameSet slotNames;
  /// In the order of the state.
  std::vector<VariableState *> variables;
  llvm::SetVector<llvm::StringRef> needs;
};

} // namespace

void addFunctions(Description &library, const std::map<std::string, Graph> &graphs,
                  const LibraryOptions &options) {
  LibraryBuilder builder(library, graphs, options);
  for (const auto &[name, graph] : graphs)
    builder.add(name, GraphState::of(graph));
  builder.finish();
}

} // namespace graphjit::aot
