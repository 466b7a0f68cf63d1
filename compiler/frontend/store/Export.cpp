#include "compiler/frontend/store/Export.h"

#include <graphjit/detail/jit.h>

#include "compiler/frontend/Trace.h"
#include "compiler/frontend/VariableState.h"
#include "compiler/frontend/jit/Arguments.h"
#include "compiler/frontend/store/VariableNames.h"
#include "dialect/Boundary.h"
#include "dialect/Devices.h"
#include "runtime/base/Element.h"

#include "llvm/ADT/MapVector.h"

#include <ostream>

namespace graphjit {

using namespace detail;

namespace {

class Exporter {
public:
  // A context of its own takes the large constants away with it.
  explicit Exporter(Form form)
      : form(form), exported{ir::createContext(), nullptr},
        builder(mlir::UnknownLoc::get(exported.context.get()), exported.context.get()) {
    exported.module = mlir::ModuleOp::create(builder.getUnknownLoc());
  }

  Exported run(const std::map<std::string, Graph> &graphs, const StateTree &names) {
    if (form != Form::Listing)
      gatherVariables(graphs, names);
    for (const auto &[name, graph] : graphs)
      addFunction(name, GraphState::of(graph));
    return std::move(exported);
  }

private:
  struct Saved {
    std::string name;
    Tensor value;
  };

  void gatherVariables(const std::map<std::string, Graph> &graphs, const StateTree &tree) {
    std::vector<VariableState *> states;
    for (const auto &[variable, name] : nameVariables(graphs, tree)) {
      variables[variable.id()].name = name;
      states.push_back(&VariableState::of(variable));
    }
    for (auto [entry, value] : llvm::zip_equal(variables, publishedValues(states))) {
      entry.second.value = value;
      if (is_handle(value.dtype()))
        throw TypeError(formatv("the variable `{0}` holds {1}, and only booleans and numbers can "
                                "be saved",
                                entry.second.name, Type::of(value).str()));
      if (form == Form::Split)
        exported.tensors.emplace(kVariablePrefix.str() + entry.second.name, value);
    }
  }

  void addFunction(const std::string &name, const GraphState &graph) {
    Program program = graph.stored.load(exported.context);
    mlir::func::FuncOp function = program.function();
    function->moveBefore(exported.module->getBody(), exported.module->getBody()->end());
    function.setName(name);
    describeTypes(function, graph);
    if (form != Form::Listing)
      describeCalls(function, graph.signature);

    builder.setInsertionPointToStart(&function.front());
    llvm::BitVector inlined(function.getNumArguments());
    unsigned i = program.interface.inputs.size();
    for (const Capture &capture : program.interface.captures) {
      if (const auto *variable = std::get_if<Variable>(&capture))
        describeVariable(function, i, *variable);
      else if (const auto &x = std::get<Tensor>(capture); is_handle(x.dtype()))
        describeHandles(function, i, x);
      else if (form == Form::Split)
        function.setArgAttr(i, ir::kStoredAttr, builder.getStringAttr(storeConstant(x)));
      else
        inlineConstant(function.getArgument(i), x, inlined);
      ++i;
    }
    (void)function.eraseArguments(inlined);
    if (form != Form::Split)
      ir::showPins(function);
  }

  void describeTypes(mlir::func::FuncOp function, const GraphState &graph) {
    const Interface &interface = graph.stored.interface;
    for (auto [i, type, spec] : llvm::enumerate(interface.inputs, graph.signature.specs)) {
      if (type.weak)
        function.setArgAttr(i, ir::kWeakAttr, builder.getUnitAttr());
      auto names = llvm::map_to_vector(spec.shape(),
                                       [](const Dim &dim) { return llvm::StringRef(dim.name); });
      if (!llvm::all_of(names, std::mem_fn(&llvm::StringRef::empty)))
        function.setArgAttr(i, ir::kSizesAttr, builder.getStrArrayAttr(names));
    }
    for (auto [i, type] : llvm::enumerate(interface.results))
      if (type.weak)
        function.setResultAttr(i, ir::kWeakAttr, builder.getUnitAttr());
  }

  void describeCalls(mlir::func::FuncOp function, const Signature &signature) {
    for (unsigned i = 0; i < signature.specs.size(); ++i)
      if (std::string name = signature.inputName(i); !name.empty())
        function.setArgAttr(i, ir::kNameAttr, builder.getStringAttr(name));
    for (unsigned i = 0; i < function.getNumResults(); ++i)
      if (std::string name = signature.resultName(i); !name.empty())
        function.setResultAttr(i, ir::kNameAttr, builder.getStringAttr(name));
    if (signature.options.fastMath)
      function->setAttr(ir::kFastMathAttr, builder.getUnitAttr());
    if (!signature.argumentNesting.empty())
      function->setAttr(ir::kArgumentNestingAttr, builder.getStringAttr(signature.argumentNesting));
    if (!signature.resultNesting.empty())
      function->setAttr(ir::kResultNestingAttr, builder.getStringAttr(signature.resultNesting));
    describeStructure(function, ir::kArgumentsAttr, portable(signature.arguments));
    // Results that hold an object cannot be rebuilt in another process.
    if (portable(signature.results) == signature.results)
      describeStructure(function, ir::kResultsAttr, signature.results);
  }

  void describeStructure(mlir::func::FuncOp function, llvm::StringRef key,
                         const flat::Structure &structure) {
    SmallVector<mlir::Attribute> parts;
    for (int64_t code : structure.codes)
      parts.push_back(builder.getI64IntegerAttr(code));
    for (const flat::Constant &constant : structure.constants)
      parts.push_back(builder.getStringAttr(constant.get<std::string>()));
    if (!parts.empty())
      function->setAttr(key, builder.getArrayAttr(parts));
  }

  void describeVariable(mlir::func::FuncOp function, unsigned i, const Variable &variable) {
    if (form == Form::Listing)
      return;
    const Saved &saved = variables[variable.id()];
    function.setArgAttr(i, ir::kNameAttr, builder.getStringAttr(saved.name));
    if (form == Form::Whole)
      function.setArgAttr(i, ir::kValueAttr, elementsOf(saved.value));
    else
      function.setArgAttr(i, ir::kStoredAttr, builder.getStringAttr(kVariablePrefix + saved.name));
    if (!variable.trainable())
      function.setArgAttr(i, ir::kUntrainableAttr, builder.getUnitAttr());
    if (VariableState::of(variable).isRandomState)
      function.setArgAttr(i, ir::kRandomAttr, builder.getUnitAttr());
  }

  void describeHandles(mlir::func::FuncOp function, unsigned i, const Tensor &x) {
    SmallVector<llvm::StringRef> texts;
    for (const gj_handle *handle : runtime::handles_in(viewOf(x)))
      texts.emplace_back(runtime::text_of(handle).data(), runtime::text_of(handle).size());
    if (x.dtype() == string)
      function.setArgAttr(i, ir::kValueAttr, builder.getStrArrayAttr(texts));
    else if (form != Form::Listing && texts.size() == 1)
      function.setArgAttr(i, ir::kNameAttr, builder.getStringAttr(texts.front().trim("<>")));
  }

  std::string storeConstant(const Tensor &x) {
    std::string fresh = "constants/" + std::to_string(constants.size());
    const std::string &key = constants.try_emplace(&implOf(x), fresh).first->second;
    exported.tensors.emplace(key, x);
    return key;
  }

  mlir::Attribute elementsOf(const Tensor &x) {
    auto constant = buildConstant(builder, x).getDefiningOp<ir::ConstantOp>();
    mlir::Attribute elements = constant.getElements();
    constant.erase();
    return elements;
  }

  void inlineConstant(mlir::BlockArgument argument, const Tensor &x, llvm::BitVector &inlined) {
    argument.replaceAllUsesWith(buildConstant(builder, x));
    inlined.set(argument.getArgNumber());
  }

  const Form form;
  Exported exported;
  ir::Builder builder;
  llvm::MapVector<const void *, Saved> variables;
  llvm::DenseMap<const void *, std::string> constants;
};

} // namespace

Exported detail::exportGraphs(const std::map<std::string, Graph> &graphs, Form form,
                              const StateTree &names) {
  return Exporter(form).run(graphs, names);
}

std::string Graph::str() const {
  Exported exported = exportGraphs({{"main", *this}}, Form::Listing);
  std::string text;
  llvm::raw_string_ostream out(text);
  exported.module->print(out, mlir::OpPrintingFlags().assumeVerified());
  return text;
}

std::ostream &operator<<(std::ostream &out, const Graph &graph) { return out << graph.str(); }

flat::Description flat::description_of(const Graph &graph) {
  const Signature &signature = GraphState::of(graph).signature;
  return {signature.inputNames, signature.resultNames, signature.argumentNesting,
          signature.resultNesting};
}

Graph flat::with_description(const Graph &graph, const Description &description) {
  Signature signature = GraphState::of(graph).signature;
  signature.inputNames = description.input_names;
  signature.resultNames = description.result_names;
  signature.argumentNesting = description.argument_nesting;
  signature.resultNesting = description.result_nesting;
  return GraphState::make(GraphState::of(graph).stored.load(threadContext()), std::move(signature));
}

} // namespace graphjit
