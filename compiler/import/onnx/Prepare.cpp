#include "compiler/import/onnx/Prepare.h"

#include "compiler/import/Model.h"
#include "compiler/import/onnx/Node.h"
#include "runtime/Limits.h"
#include "llvm/ADT/StringExtras.h"

#include <set>

namespace graphjit::importing::onnx {
namespace {

/// Values, each with something that reads it.
using Reads = std::map<Name, std::string>;

constexpr size_t kNoNode = SIZE_MAX;

/// The node that defines each value of `graph`, if it is not an input or an initializer.
std::map<Name, size_t> definitionsOf(const GraphProto &graph) {
  std::map<Name, size_t> definitions;
  auto define = [&](Name name, size_t node) {
    if (!name.empty() && !definitions.try_emplace(name, node).second)
      fail<ValueError>("the value \"", name, "\" is defined twice");
  };
  for (const TensorProto &tensor : graph.initializers)
    define(tensor.name, kNoNode);
  std::map<Name, size_t> defaults = definitions;
  for (const ValueInfoProto &input : graph.inputs)
    if (defaults.erase(input.name) == 0)
      define(input.name, kNoNode);
  for (auto [i, node] : llvm::enumerate(graph.nodes))
    for (Name output : node.outputs)
      define(output, i);
  return definitions;
}

/// Leaves `graph` with the nodes and initializers that it needs, in order. Returns what it reads.
Reads arrange(GraphProto &graph);

/// What `graph` reads from the graphs around it.
Reads arrangeNested(GraphProto &graph) {
  Reads reads = arrange(graph);
  for (const auto &[name, node] : definitionsOf(graph))
    reads.erase(name);
  return reads;
}

Reads readsOf(NodeProto &node) {
  Reads reads;
  for (Name input : node.inputs)
    if (!input.empty())
      reads[input] = "the node \"" + node.label() + '"';
  for (AttributeProto &attribute : node.attributes)
    for (GraphProto &graph : attribute.graphs)
      reads.merge(arrangeNested(graph));
  return reads;
}

Reads arrange(GraphProto &graph) {
  std::map<Name, size_t> definitions = definitionsOf(graph);
  std::vector<Reads> reads;
  std::vector<std::vector<size_t>> inputsOf;
  for (NodeProto &node : graph.nodes) {
    inputsOf.emplace_back();
    for (const auto &[name, reader] : reads.emplace_back(readsOf(node)))
      if (auto found = definitions.find(name);
          found != definitions.end() && found->second != kNoNode)
        inputsOf.back().push_back(found->second);
  }
  std::vector<size_t> order = sortNodes(inputsOf, [&](size_t i) { return graph.nodes[i].label(); });

  Reads needed;
  for (const ValueInfoProto &output : graph.outputs)
    needed[output.name] = "an output";
  std::vector<NodeProto> nodes;
  for (size_t i : llvm::reverse(order)) {
    if (llvm::none_of(graph.nodes[i].outputs, [&](Name name) { return needed.contains(name); }))
      continue;
    needed.merge(reads[i]);
    nodes.push_back(std::move(graph.nodes[i]));
  }
  std::ranges::reverse(nodes);
  graph.nodes = std::move(nodes);
  std::erase_if(graph.initializers, [&](const TensorProto &x) { return !needed.contains(x.name); });
  return needed;
}

void requireDefined(const GraphProto &graph, const Reads &reads) {
  std::map<Name, size_t> definitions = definitionsOf(graph);
  for (const auto &[name, reader] : reads)
    if (!definitions.contains(name))
      fail<ValueError>(reader, " reads \"", name,
                       "\", which is no input, initializer or output "
                       "of a node");
}

/// Finds all that is unsupported in a graph and in the functions that it calls.
class Survey {
public:
  explicit Survey(ModelProto &model) : model(model) {}

  /// Returns how many nodes `graph` has once its calls are inlined.
  int64_t visit(const GraphProto &graph, const Opsets &opsets) {
    limits::model_nesting.require<ValueError>(depth++);
    for (const TensorProto &tensor : graph.initializers)
      requireType(tensor.dataType, tensor.name);
    int64_t count = 0;
    for (const NodeProto &node : graph.nodes) {
      count += model.functionFor(node) ? visitCall(node) : visitOp(node, opsets);
      limits::model_nodes.require<ValueError>(count);
    }
    --depth;
    return count;
  }

  void visitBoundary(const ValueInfoProto &value, bool isInput) {
    std::string role = isInput ? "an input" : "an output";
    if (!value.otherKind.empty())
      unsupported.add(role + " that is " + std::string(value.otherKind), std::string(value.name));
    else if (isInput && !value.shape)
      unsupported.add("an input of unknown rank", std::string(value.name));
    else if (isInput || value.dataType != 0)
      requireType(value.dataType, value.name);
  }

  Unsupported unsupported;

private:
  void requireType(int64_t dataType, Name value) {
    if (!dtypeOf(dataType))
      unsupported.add("the type " + nameOfDataType(dataType), std::string(value));
  }

  void report(const NodeProto &node, const std::string &detail = "") {
    std::string domain = node.domain.empty() ? "" : std::string(node.domain) + ".";
    unsupported.add(domain + std::string(node.op) + detail, node.label());
  }

  void requireSignature(const NodeProto &node, size_t mostInputs, std::set<Name> attributes) {
    if (node.inputs.size() > mostInputs)
      report(node, " with " + std::to_string(node.inputs.size()) + " inputs");
    for (const AttributeProto &attribute : node.attributes)
      if (attributes.erase(attribute.name) == 0)
        report(node, " with the attribute `" + std::string(attribute.name) + "`");
  }

  int64_t visitOp(const NodeProto &node, const Opsets &opsets) {
    auto rule = allRules().find(node.op);
    if (!node.domain.empty() || rule == allRules().end()) {
      report(node);
    } else if (!opsets.contains("") || opsets.at("") < rule->second->since) {
      report(node, " before opset " + std::to_string(rule->second->since));
    } else {
      auto names = llvm::split(rule->second->attributes, ' ');
      requireSignature(node, rule->second->mostInputs, {names.begin(), names.end()});
    }
    int64_t count = 1;
    for (const AttributeProto &attribute : node.attributes)
      for (const GraphProto &graph : attribute.graphs)
        count += visit(graph, opsets);
    return count;
  }

  int64_t visitCall(const NodeProto &node) {
    FunctionProto &function = model.functions.at({node.domain, node.op, node.overload});
    std::set<Name> names;
    for (const AttributeProto &attribute : function.attributes)
      names.insert(attribute.name);
    requireSignature(node, function.body.inputs.size(), names);
    for (const auto *attributes : {&node.attributes, &std::as_const(function.attributes)})
      for (const AttributeProto &attribute : *attributes)
        if (!attribute.graphs.empty())
          report(node, " with a graph as the attribute `" + std::string(attribute.name) + "`");

    if (auto known = sizes.find(&function); known != sizes.end()) {
      if (known->second == 0)
        fail<ValueError>("the function ", node.op, " calls itself");
      return known->second;
    }
    sizes[&function] = 0;
    function.opsets.insert(model.opsets.begin(), model.opsets.end());
    requireDefined(function.body, arrange(function.body));
    int64_t size = 1 + visit(function.body, function.opsets);
    return sizes[&function] = size;
  }

  ModelProto &model;
  /// 0 for a function that is being visited.
  std::map<const FunctionProto *, int64_t> sizes;
  int depth = 0;
};

} // namespace

void prepare(ModelProto &model, const std::vector<std::string> &fetches) {
  GraphProto &graph = model.graph;
  std::map<Name, size_t> definitions = definitionsOf(graph);
  if (!fetches.empty())
    graph.outputs.clear();
  for (const std::string &fetch : fetches) {
    if (!definitions.contains(fetch))
      fail<ValueError>("the model has no value \"", fetch, "\" to fetch");
    graph.outputs.push_back({fetch});
  }
  std::set<Name> initialized;
  for (const TensorProto &tensor : graph.initializers)
    initialized.insert(tensor.name);

  Reads reads = arrange(graph);
  requireDefined(graph, reads);
  std::erase_if(graph.inputs, [&](const ValueInfoProto &input) {
    return initialized.contains(input.name) || (!fetches.empty() && !reads.contains(input.name));
  });

  Survey survey(model);
  survey.visit(graph, model.opsets);
  for (const ValueInfoProto &input : graph.inputs)
    survey.visitBoundary(input, true);
  for (const ValueInfoProto &output : graph.outputs)
    survey.visitBoundary(output, false);
  survey.unsupported.raiseIfAny();
}

} // namespace graphjit::importing::onnx
