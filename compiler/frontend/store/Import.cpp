#include "compiler/frontend/store/Import.h"

#include "compiler/driver/Source.h"
#include "compiler/frontend/Trace.h"
#include "compiler/frontend/VariableState.h"
#include "compiler/frontend/jit/GraphState.h"
#include "compiler/frontend/store/Bytecode.h"
#include "compiler/frontend/store/Export.h"
#include "compiler/frontend/store/Tensors.h"
#include "dialect/Boundary.h"
#include "dialect/Devices.h"
#include "dialect/KernelOps.h"
#include "dialect/Program.h"
#include "dialect/Regions.h"

#include "mlir/Bytecode/BytecodeReader.h"

namespace graphjit {

using namespace detail;
using mlir::func::FuncOp;

namespace {

std::string textOf(mlir::Attribute attribute) {
  auto text = llvm::dyn_cast_if_present<mlir::StringAttr>(attribute);
  return text ? text.str() : "";
}

Type parseType(mlir::Type tensor, mlir::Attribute weak) {
  Type type = Type::of(tensor);
  type.weak = weak && type.dims.empty() && (type.dtype == int64 || type.dtype == float64);
  return type;
}

Spec parseSpec(const Type &type, mlir::ArrayAttr names) {
  Spec spec = specOf(type);
  std::vector<Dim> shape = spec.shape();
  for (auto [dim, name] : llvm::zip(shape, names ? names.getValue() : ArrayRef<mlir::Attribute>()))
    if (dim.size == dynamic_size)
      dim.name = textOf(name);
  return {shape, spec.dtype(), Location::unknown()};
}

flat::Structure parseStructure(mlir::ArrayAttr parts) {
  flat::Structure structure;
  for (mlir::Attribute part : parts ? parts.getValue() : ArrayRef<mlir::Attribute>()) {
    if (auto code = llvm::dyn_cast<mlir::IntegerAttr>(part))
      structure.codes.push_back(code.getValue().trySExtValue().value_or(0));
    else
      structure.constants.push_back(flat::Constant::of(textOf(part)));
  }
  return structure;
}

Tensor copyOf(mlir::DenseElementsAttr elements) {
  Type type = Type::of(elements.getType());
  Tensor x = allocateTensor(type.dtype, type.dims);
  auto *data = static_cast<char *>(implOf(x).view.data);
  if (type.dtype == bool_) {
    llvm::copy(elements.getValues<bool>(), data);
    return x;
  }
  for (int64_t left = elements.isSplat() ? elements.size() : 1; left > 0; --left)
    data = llvm::copy(elements.getRawData(), data);
  return x;
}

/// Raises unless `op` is a program that refers to nothing outside its module. Fusions are undone,
/// since compiling makes its own.
FuncOp checkedFunction(mlir::Operation &op) {
  auto function = llvm::dyn_cast<FuncOp>(op);
  if (!function)
    throw ValueError(formatv("the module holds a {0}, and may hold only func.func",
                             op.getName().getStringRef()));
  if (auto failure = failureOf(op.getContext(), [&] { return ir::verifyProgram(function); }))
    throw ValueError(failure->line + ": " + failure->message);
  function.walk([](ir::FusionOp fusion) {
    ir::replaceWithRegion(fusion, fusion.getBody(), fusion.getInputs());
  });
  mlir::Operation *refused = nullptr;
  function.walk([&](mlir::Operation *inner) {
    if (inner->hasTrait<ir::Internal>() || llvm::isa<ir::CallbackOp>(inner) ||
        inner->hasAttr("slots"))
      refused = inner;
  });
  if (!refused)
    return function;
  llvm::StringRef name = refused->getName().getStringRef();
  if (refused->hasTrait<ir::Internal>())
    throw ValueError(
        formatv("the {0} is internal to the compiler; give the graph as it was traced", name));
  throw ValueError(
      formatv("the {0} refers to a callback or a variable that the module does not hold", name));
}

/// A context of its own takes the large constants away with it.
struct Parsed {
  Parsed(llvm::StringRef source, llvm::StringRef name) {
    if (mlir::isBytecode(llvm::MemoryBufferRef(source, name))) {
      module = readBytecode(*context, source, "cannot read " + name.str());
      return;
    }
    auto parsed = ir::parseModule(*context, source, name);
    if (!parsed.ok())
      throw ValueError(llvm::StringRef(std::string(parsed.status().message())).rtrim().str());
    module = *std::move(parsed);
  }

  const std::shared_ptr<mlir::MLIRContext> context = ir::createContext();
  mlir::OwningOpRef<mlir::ModuleOp> module;
};

class Importer {
public:
  Importer(std::shared_ptr<mlir::MLIRContext> context, mlir::ModuleOp module,
           runtime::StoredTensors tensors = {})
      : context(std::move(context)), tensors(std::move(tensors)) {
    for (mlir::Operation &op : *module.getBody())
      functions.push_back(checkedFunction(op));
    if (functions.empty())
      throw ValueError("the module holds no func.func");
  }

  /// The variables that the attributes of `function` describe, in order.
  std::vector<Variable> variablesOf(FuncOp function) {
    std::vector<Variable> variables;
    for (auto [i, type] : llvm::enumerate(function.getArgumentTypes()))
      if (auto variable = llvm::dyn_cast<ir::VariableType>(type))
        variables.push_back(variableAt(function, i, variable.getValueType()));
    return variables;
  }

  /// `variables` stand for the arguments that are variables.
  Graph graphOf(FuncOp function, const std::vector<Variable> &variables) {
    ir::absorbPins(function);
    Trace trace(Trace::Constants::Small, context);
    Signature signature = signatureOf(function);
    SmallVector<Value> arguments(function.getNumArguments());
    for (auto [i, tensor] : llvm::enumerate(function.getArgumentTypes())) {
      if (llvm::isa<ir::VariableType>(tensor) || hasValue(function, i))
        continue;
      Type type = parseType(tensor, function.getArgAttr(i, ir::kWeakAttr));
      arguments[i] = trace.valueOf(trace.addInput(type));
      signature.specs.push_back(
          parseSpec(type, function.getArgAttrOfType<mlir::ArrayAttr>(i, ir::kSizesAttr)));
      signature.inputNames.push_back(textOf(function.getArgAttr(i, ir::kNameAttr)));
    }
    auto variable = variables.begin();
    for (auto [i, type] : llvm::enumerate(function.getArgumentTypes())) {
      if (auto held = llvm::dyn_cast<ir::VariableType>(type))
        arguments[i] = bind(trace, *variable++, held, arguments);
      else if (!arguments[i])
        arguments[i] = trace.valueOf(valueAt(function, i, type));
    }
    captureLargeConstants(trace, function, arguments);

    std::vector<Type> results;
    for (auto [i, tensor] : llvm::enumerate(function.getResultTypes())) {
      results.push_back(parseType(tensor, function.getResultAttr(i, ir::kWeakAttr)));
      signature.resultNames.push_back(textOf(function.getResultAttr(i, ir::kNameAttr)));
    }
    return GraphState::make(
        trace.finish(trace.tensors(trace.inlineFunction(function, arguments), results)),
        std::move(signature));
  }

  SmallVector<FuncOp> functions;
  std::map<std::string, Variable> named;

private:
  static Signature signatureOf(FuncOp function) {
    Signature signature{.origin = OpScope::current()->where()};
    signature.arguments =
        parseStructure(function->getAttrOfType<mlir::ArrayAttr>(ir::kArgumentsAttr));
    signature.results = parseStructure(function->getAttrOfType<mlir::ArrayAttr>(ir::kResultsAttr));
    signature.options.fastMath = function->hasAttr(ir::kFastMathAttr);
    signature.options.device = textOf(function->getAttr(ir::kDeviceAttr));
    signature.argumentNesting = textOf(function->getAttr(ir::kArgumentNestingAttr));
    signature.resultNesting = textOf(function->getAttr(ir::kResultNestingAttr));
    return signature;
  }

  static Value bind(Trace &trace, const Variable &variable, ir::VariableType type,
                    ArrayRef<Value> others) {
    const VariableState &state = VariableState::of(variable);
    Value argument = trace.valueOf(variable);
    if (argument.getType() != type)
      throw TypeError(formatv("{0} holds {1}, but the graph takes {2}", state.describe(),
                              state.type.str(), Type::of(type.getValueType()).str()));
    if (llvm::is_contained(others, argument))
      throw ValueError(state.describe() + " is given for two arguments");
    return argument;
  }

  static void captureLargeConstants(Trace &trace, FuncOp function, SmallVector<Value> &arguments) {
    SmallVector<ir::ConstantOp> large;
    function.walk([&](ir::ConstantOp op) {
      if (!op.getElements().isSplat() && op.getElements().size() > Trace::kMaxSmall)
        large.push_back(op);
    });
    for (ir::ConstantOp op : large) {
      arguments.push_back(trace.valueOf(copyOf(op.getElements())));
      (void)function.insertArgument(function.getNumArguments(), op.getType(), {}, op.getLoc());
      op.replaceAllUsesWith(function.getArguments().back());
      op.erase();
    }
  }

  static bool hasValue(FuncOp function, unsigned i) {
    return function.getArgAttr(i, ir::kValueAttr) || function.getArgAttr(i, ir::kStoredAttr);
  }

  Tensor valueAt(FuncOp function, unsigned i, mlir::Type tensor) {
    Type type = Type::of(tensor);
    mlir::Attribute value = function.getArgAttr(i, ir::kValueAttr);
    if (auto dense = llvm::dyn_cast_if_present<mlir::DenseIntOrFPElementsAttr>(value);
        dense && dense.getType() == tensor)
      return copyOf(dense);
    if (auto list = llvm::dyn_cast_if_present<mlir::ArrayAttr>(value);
        list && type.dtype == string && type.isStatic() &&
        llvm::all_of(list, llvm::IsaPred<mlir::StringAttr>)) {
      auto texts = llvm::to_vector_of<std::string_view>(list.getAsValueRange<mlir::StringAttr>());
      return strings(texts, {type.dims.begin(), type.dims.end()});
    }
    if (auto found = tensors.find(textOf(function.getArgAttr(i, ir::kStoredAttr)));
        found != tensors.end() && typeOf(found->second) == type) {
      auto [copy, isNew] = copies.try_emplace(found->first);
      if (isNew)
        copy->second = detail::copyOf(found->second);
      return copy->second;
    }
    throw ValueError(formatv("argument {0} of @{1} has no value of the type {2}; a saved program "
                             "holds the values of variables, and text needs the attribute {3}",
                             i, function.getName(), type.str(), ir::kValueAttr));
  }

  Variable variableAt(FuncOp function, unsigned i, mlir::Type type) {
    std::string name = textOf(function.getArgAttr(i, ir::kNameAttr));
    if (name.empty())
      name = formatv("{0}.{1}", function.getName(), i);
    mlir::Attribute value = function.getArgAttr(i, ir::kValueAttr);
    if (auto found = named.find(name); found != named.end()) {
      if (value && value != firstValues.lookup(name))
        throw ValueError("the variable `" + name + "` is given two values");
      return found->second;
    }
    firstValues[name] = value;
    Variable variable(valueAt(function, i, type),
                      {name, !function.getArgAttr(i, ir::kUntrainableAttr)});
    VariableState::of(variable).isRandomState = function.getArgAttr(i, ir::kRandomAttr) != nullptr;
    return named.emplace(name, variable).first->second;
  }

  const std::shared_ptr<mlir::MLIRContext> context;
  const runtime::StoredTensors tensors;
  std::map<std::string, Tensor> copies;
  llvm::StringMap<mlir::Attribute> firstValues;
};

} // namespace

SavedProgram detail::importGraphs(const std::shared_ptr<mlir::MLIRContext> &context,
                                  mlir::ModuleOp module, const runtime::StoredTensors &tensors) {
  EagerScope eager;
  Importer importer(context, module, tensors);
  SavedProgram program;
  for (FuncOp function : importer.functions)
    program.emplace(function.getName().str(),
                    importer.graphOf(function, importer.variablesOf(function)));
  program.variables = std::move(importer.named);

  // The variables that no graph uses still belong in a checkpoint.
  for (const auto &[key, stored] : tensors) {
    llvm::StringRef rest = key;
    if (rest.consume_front(kVariablePrefix) && !program.variables.contains(rest.str()))
      program.variables.emplace(rest, Variable(copyOf(stored), {rest.str(), /*trainable=*/false}));
  }
  return program;
}

SavedProgram detail::importGraphs(llvm::StringRef source, llvm::StringRef name) {
  Parsed parsed(source, name);
  return importGraphs(parsed.context, *parsed.module, {});
}

Graph Graph::parse(std::string_view text, const std::vector<Variable> &variables, Location where) {
  OpScope scope("parse", where);
  EagerScope eager;
  Parsed parsed(text, "<text>");
  Importer importer(parsed.context, *parsed.module);
  if (importer.functions.size() != 1)
    throw ValueError("the text must hold exactly one func.func");
  FuncOp function = importer.functions.front();

  size_t wanted = 0;
  bool hasValues = true;
  for (auto [i, type] : llvm::enumerate(function.getArgumentTypes())) {
    if (llvm::isa<ir::VariableType>(type)) {
      ++wanted;
      hasValues &= function.getArgAttr(i, ir::kValueAttr) != nullptr;
    }
  }
  if (variables.empty() && hasValues)
    return importer.graphOf(function, importer.variablesOf(function));
  if (wanted != variables.size())
    throw ValueError(
        formatv("the graph uses {0} variables, but {1} are given", wanted, variables.size()));
  return importer.graphOf(function, variables);
}

} // namespace graphjit
