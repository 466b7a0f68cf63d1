#include "compiler/frontend/drawing/Diagram.h"

#include "compiler/frontend/Ir.h"
#include "compiler/frontend/jit/GraphState.h"
#include "dialect/Boundary.h"
#include "dialect/Devices.h"
#include "dialect/KernelOps.h"
#include "dialect/Regions.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/Format.h"

namespace graphjit::detail {
namespace {

using mlir::Operation;
using mlir::Value;
using Box = Diagram::Box;
using Node = Diagram::Node;

/// `text`, cut if it is very long, with each byte that cannot be shown as `\xNN`.
std::string printable(llvm::StringRef text) {
  constexpr size_t kMaxLength = 200;
  std::string shown;
  while (!text.empty() && shown.size() < kMaxLength) {
    size_t length = llvm::getUTF8SequenceSize(text.bytes_begin(), text.bytes_end());
    if (length > 1 || llvm::isPrint(text.front()))
      shown += text.take_front(length);
    else
      shown += formatv("\\x{0:x-2}", static_cast<unsigned>(*text.bytes_begin()));
    text = text.drop_front(std::max<size_t>(length, 1));
  }
  return text.empty() ? shown : shown + "...";
}

std::string textOf(mlir::Attribute attribute) {
  auto text = llvm::dyn_cast_if_present<mlir::StringAttr>(attribute);
  return text ? printable(text.getValue()) : "";
}

/// Where `op` has been placed, or else where it is pinned.
std::string deviceNameOf(Operation *op) {
  for (llvm::StringRef key : {ir::kDeviceAttr, ir::kPinAttr})
    if (op->hasAttr(key))
      return textOf(op->getAttr(key));
  return textOf(ir::Pin::of(op).name);
}

std::string titleOf(Operation *op) {
  bool isOwn = llvm::isa_and_present<ir::GraphDialect, mlir::func::FuncDialect>(op->getDialect());
  return printable(isOwn ? op->getName().stripDialect() : op->getName().getStringRef());
}

/// What tells `op` from others of its name: its enums and its text.
std::string detailOf(Operation *op) {
  SmallVector<std::string> parts;
  for (mlir::NamedAttribute attribute : op->getAttrDictionary()) {
    mlir::Attribute value = attribute.getValue();
    if (attribute.getName().strref().contains('.'))
      continue;
    if (llvm::isa<mlir::StringAttr>(value))
      parts.push_back(textOf(value));
    else if (auto comparison = llvm::dyn_cast<ir::ComparisonAttr>(value);
             comparison && llvm::isa<ir::CompareOp>(op))
      parts.emplace_back(stringifyEnum(comparison.getValue()));
    else if (auto kind = llvm::dyn_cast<ir::ReductionAttr>(value);
             kind && attribute.getName() == "kind")
      parts.emplace_back(stringifyEnum(kind.getValue()));
    else if (auto mode = llvm::dyn_cast<ir::UpdateAttr>(value);
             mode && attribute.getName() == "mode")
      parts.emplace_back(stringifyEnum(mode.getValue()));
  }
  return llvm::join(parts, " ");
}

/// The one number that all elements of `value` are, if it is such a constant.
std::optional<std::string> literalOf(Value value) {
  auto constant = value.getDefiningOp<ir::ConstantOp>();
  if (!constant || !constant.getElements().isSplat())
    return std::nullopt;
  auto element = constant.getElements().getSplatValue<mlir::Attribute>();
  llvm::SmallString<32> text;
  if (auto real = llvm::dyn_cast<mlir::FloatAttr>(element))
    llvm::raw_svector_ostream(text) << llvm::format("%g", real.getValueAsDouble());
  else if (auto truth = llvm::dyn_cast<mlir::BoolAttr>(element))
    text = truth.getValue() ? "true" : "false";
  else if (auto integer = llvm::dyn_cast<mlir::IntegerAttr>(element))
    integer.getValue().toString(text, 10, !integer.getType().isUnsignedInteger());
  return text.str().str();
}

class Sketcher {
public:
  Diagram run(mlir::ModuleOp module) {
    for (Operation &op : *module.getBody()) {
      if (auto function = llvm::dyn_cast<mlir::func::FuncOp>(op))
        addFunction(function);
      else if (op.getNumRegions() != 0)
        addNested(&op, -1);
    }
    for (const auto &[node, value, isBack] : uses) {
      // A literal is repeated beside each user, since long edges would tell nothing.
      int box = diagram.nodes[node].box;
      std::optional<std::string> literal = literalOf(value);
      Diagram::Edge edge = literal
                               ? Diagram::Edge{addNode({Node::Kind::Literal, "constant", *literal,
                                                        diagram.nodes[node].device, box},
                                                       value)}
                               : sources.lookup_or(value, Diagram::Edge{-1});
      edge.isBack = isBack && !literal;
      if (edge.from >= 0)
        diagram.nodes[node].inputs.push_back(edge);
    }
    return std::move(diagram);
  }

private:
  int addBox(Box::Kind kind, std::string title, std::string device, int parent) {
    diagram.boxes.push_back({kind, std::move(title), std::move(device), parent});
    return static_cast<int>(diagram.boxes.size()) - 1;
  }

  int addNode(Node node, mlir::ValueRange results = {}, mlir::ValueRange operands = {}) {
    int number = static_cast<int>(diagram.nodes.size());
    for (Value result : results) {
      sources[result] = {number, static_cast<unsigned>(node.types.size())};
      describe(result.getType(), node);
    }
    for (Value operand : operands)
      use(number, operand);
    diagram.nodes.push_back(std::move(node));
    return number;
  }

  void use(int node, Value value, bool isBack = false) {
    uses.emplace_back(node, aliases.lookup_or(value, value), isBack);
  }

  static void describe(mlir::Type type, Node &node) {
    if (auto variable = llvm::dyn_cast<ir::VariableType>(type))
      type = variable.getValueType();
    auto tensor = llvm::dyn_cast<mlir::RankedTensorType>(type);
    if (!tensor || !ir::isElementType(tensor.getElementType())) {
      std::string text;
      llvm::raw_string_ostream(text) << type;
      node.types.push_back(printable(text));
      node.shapes.emplace_back();
      return;
    }
    Type known = Type::of(tensor);
    node.types.push_back(known.str());
    node.shapes.emplace_back(known.dims.begin(), known.dims.end());
  }

  void addFunction(mlir::func::FuncOp function) {
    int box = addBox(Box::Kind::Function, printable(function.getName()),
                     textOf(function->getAttr(ir::kDeviceAttr)), -1);
    for (mlir::BlockArgument argument : function.getBody().getArguments()) {
      auto attribute = [&](llvm::StringRef key) {
        return function.getArgAttr(argument.getArgNumber(), key);
      };
      Node node{Node::Kind::Argument, "input", textOf(attribute(ir::kNameAttr)),
                textOf(attribute(ir::kDeviceAttr)), box};
      if (llvm::isa<ir::VariableType>(argument.getType()))
        std::tie(node.kind, node.op) = std::pair(Node::Kind::Variable, "variable");
      else if (attribute(ir::kValueAttr) || attribute(ir::kStoredAttr))
        node.op = "constant";
      else if (node.detail.empty())
        node.detail = std::to_string(argument.getArgNumber());
      addNode(std::move(node), argument);
    }
    addRegion(function.getBody(), box);
  }

  /// Adds the arguments that have no node yet, and the ops. Returns the node of the last op.
  int addRegion(mlir::Region &region, int box) {
    int last = -1;
    for (mlir::Block &block : region) {
      for (mlir::BlockArgument argument : block.getArguments())
        if (!sources.contains(argument))
          addArgument("argument", argument.getArgNumber(), argument, box);
      for (Operation &op : block)
        last = addOp(&op, box);
    }
    return last;
  }

  int addArgument(const char *role, size_t number, Value argument, int box) {
    return addNode(
        {Node::Kind::Argument, role, std::to_string(number), textOf(ir::deviceOf(argument)), box},
        argument);
  }

  int addOp(Operation *op, int box) {
    if (op->getNumResults() == 1 && literalOf(op->getResult(0)))
      return -1;
    if (auto loop = llvm::dyn_cast<ir::LoopOp>(op))
      return addLoop(loop, box);
    if (llvm::isa<ir::FusionOp>(op))
      return addFusion(op, box);
    if (op->getNumRegions() != 0)
      return addNested(op, box);
    Node::Kind kind =
        op->hasTrait<mlir::OpTrait::IsTerminator>() ? Node::Kind::Control : Node::Kind::Op;
    return addNode({kind, titleOf(op), detailOf(op), deviceNameOf(op), box}, op->getResults(),
                   op->getOperands());
  }

  /// The results come from the yield, and so do the carries of the next trip.
  int addLoop(ir::LoopOp loop, int parent) {
    int box = addBox(Box::Kind::Loop, titleOf(loop), deviceNameOf(loop), parent);
    Value counter = loop.getCounter();
    SmallVector<Value> controls;
    for (mlir::OpOperand &operand : loop->getOpOperands())
      if (ir::isControl(operand))
        controls.push_back(operand.get());
    addNode({Node::Kind::Control, counter ? "counter" : "enter", "", "", box},
            counter ? mlir::ValueRange(counter) : mlir::ValueRange(), controls);
    SmallVector<int> carries;
    for (auto [i, argument, init] : llvm::enumerate(loop.getCarryArgs(), loop.getInits()))
      use(carries.emplace_back(addArgument("carry", i, argument, box)), init);
    for (auto [i, argument, rows] : llvm::enumerate(loop.getRowArgs(), loop.getSequences()))
      use(addArgument("row", i, argument, box), rows);
    for (Operation &op : loop.getYield()->getBlock()->without_terminator())
      addOp(&op, box);
    int yield = addNode({Node::Kind::Control, "yield", "", "", box}, loop->getResults(),
                        loop.getYield()->getOperands());
    for (auto [i, carry] : llvm::enumerate(carries))
      diagram.nodes[carry].inputs.push_back({yield, static_cast<unsigned>(i), true});
    return yield;
  }

  /// Values pass straight through the walls of a fusion.
  int addFusion(Operation *fusion, int parent) {
    int box = addBox(Box::Kind::Fusion, "fusion", deviceNameOf(fusion), parent);
    mlir::Block &body = fusion->getRegion(0).front();
    for (auto [argument, operand] : llvm::zip(body.getArguments(), fusion->getOperands()))
      aliases.try_emplace(argument, aliases.lookup_or(operand, operand));
    for (Operation &op : body.without_terminator())
      addOp(&op, box);
    for (auto [result, output] : llvm::zip(fusion->getResults(), body.back().getOperands()))
      aliases.try_emplace(result, aliases.lookup_or(output, output));
    return -1;
  }

  int addNested(Operation *op, int parent) {
    auto cond = llvm::dyn_cast<ir::CondOp>(op);
    std::string title = llvm::StringRef(titleOf(op) + " " + detailOf(op)).rtrim().str();
    int box =
        addBox(cond ? Box::Kind::Branches : Box::Kind::Other, title, deviceNameOf(op), parent);
    SmallVector<Diagram::Edge> ends;
    for (mlir::Region &region : op->getRegions()) {
      unsigned number = region.getRegionNumber();
      std::string label = formatv("{0} {1}", cond ? "case" : "region", number);
      if (cond && ir::isBool(ir::elementOf(op->getOperand(0))))
        label = number == 0 ? "true" : "false";
      int inner = op->getNumRegions() == 1 ? box : addBox(Box::Kind::Branch, label, "", box);
      if (int last = addRegion(region, inner); last >= 0)
        ends.push_back({last});
    }
    int end = addNode({Node::Kind::Control, cond ? "choose" : "results", "", "", box},
                      op->getResults(), op->getOperands());
    llvm::append_range(diagram.nodes[end].inputs, ends);
    return end;
  }

  Diagram diagram;
  llvm::DenseMap<Value, Diagram::Edge> sources;
  llvm::DenseMap<Value, Value> aliases;
  /// Resolved last, since a block may use what a later one defines.
  std::vector<std::tuple<int, Value, bool>> uses;
};

} // namespace

Diagram Diagram::of(mlir::ModuleOp module) { return Sketcher().run(module); }

Diagram Diagram::of(const Graph &graph) {
  const GraphState &state = GraphState::of(graph);
  Program program = state.stored.load(threadContext());
  mlir::func::FuncOp function = program.function();
  mlir::Builder builder(program.context.get());
  unsigned i = 0;
  for (; i < program.interface.inputs.size(); ++i)
    function.setArgAttr(i, ir::kNameAttr, builder.getStringAttr(state.signature.inputName(i)));
  for (const Capture &capture : program.interface.captures) {
    if (const auto *variable = std::get_if<Variable>(&capture))
      function.setArgAttr(i++, ir::kNameAttr, builder.getStringAttr(variable->name()));
    else
      function.setArgAttr(i++, ir::kStoredAttr, builder.getUnitAttr());
  }
  return of(program.module.get());
}

} // namespace graphjit::detail
