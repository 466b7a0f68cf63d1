// Traces a model: each node in turn, by its rule or by the body of its function.

#include <graphjit/import.h>

#include "compiler/import/Model.h"
#include "compiler/import/onnx/Node.h"
#include "compiler/import/onnx/Prepare.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"

#include <set>

namespace graphjit {
namespace importing::onnx {
namespace {

/// What all graphs of a model share.
struct Source {
  ModelProto model;
  std::optional<std::string> folder;
  /// The body of a loop or a function is traced more than once, but its tensors are loaded once.
  std::map<const TensorProto *, Tensor> loaded{};
};

/// The values of one graph.
class Scope final : public Surroundings {
public:
  /// For the main graph or a call of a function, which see no other's values.
  Scope(Source &source, const Opsets &opsets, Node::Attributes arguments = {})
      : source(source), opsets(opsets), arguments(std::move(arguments)) {}

  int64_t opset() const override { return opsets.at(""); }

  Tensor load(const TensorProto &tensor) override {
    Tensor &known = source.loaded[&tensor];
    return known.has_value() ? known : known = loadTensor(tensor, source.folder);
  }

  Data run(const GraphProto &graph, const Data &inputs) override {
    Scope inner(source, opsets, arguments);
    inner.outer = this;
    return inner.trace(graph, inputs);
  }

  /// An initializer that is already among `values` stands for that. Inputs beyond those given are
  /// left out.
  Data trace(const GraphProto &graph, const Data &inputs) {
    for (auto [i, input] : llvm::enumerate(graph.inputs))
      values[input.name] = i < inputs.size() ? inputs[i] : Datum();
    for (const TensorProto &tensor : graph.initializers)
      if (!values.contains(tensor.name))
        values[tensor.name] = load(tensor);
    for (const NodeProto &node : graph.nodes)
      trace(node, /*isMain=*/&graph == &source.model.graph);
    Data results;
    for (const ValueInfoProto &output : graph.outputs)
      results.push_back(find(output.name));
    return results;
  }

  std::map<Name, Datum> values;

private:
  Datum find(Name name) const {
    auto found = values.find(name);
    if (found != values.end() || !outer)
      return found != values.end() ? found->second : Datum();
    return outer->find(name);
  }

  Node::Attributes attributesOf(const NodeProto &node) const {
    Node::Attributes attributes;
    for (const AttributeProto &attribute : node.attributes) {
      if (attribute.reference.empty())
        attributes[attribute.name] = &attribute;
      else if (auto passed = arguments.find(attribute.reference); passed != arguments.end())
        attributes[attribute.name] = passed->second;
      else if (&opsets == &source.model.opsets)
        fail<ValueError>("the attribute `", attribute.name,
                         "` refers to that of a function, but "
                         "the node is in none");
    }
    return attributes;
  }

  Data apply(const NodeProto &node, Data inputs) {
    Node::Attributes attributes = attributesOf(node);
    const FunctionProto *function = source.model.functionFor(node);
    if (!function)
      return allRules().at(node.op)->apply(Node(node, std::move(inputs), attributes, *this));
    for (const AttributeProto &attribute : function->attributes)
      if (attribute.kind != AttributeProto::Kind::None)
        attributes.try_emplace(attribute.name, &attribute);
    return Scope(source, function->opsets, attributes).trace(function->body, inputs);
  }

  void trace(const NodeProto &node, bool isMain) {
    NodeScope scope(node.op, node.label());
    Data inputs;
    for (Name input : node.inputs)
      inputs.push_back(input.empty() ? Datum() : find(input));
    Data results = apply(node, std::move(inputs));
    for (auto [i, output] : llvm::enumerate(node.outputs)) {
      if (output.empty())
        continue;
      if (i >= results.size())
        fail<ValueError>("has no output ", i, " for \"", output, "\"");
      if (auto *x = std::get_if<Tensor>(&results[i]))
        *x = isMain ? nameValue(prim::strong(*x), std::string(output)) : prim::strong(*x);
      values[output] = results[i];
    }
  }

  Source &source;
  const Opsets &opsets;
  /// The attributes of the call that this graph is part of.
  const Node::Attributes arguments;
  const Scope *outer = nullptr;
};

std::vector<Spec> inputSpecs(const GraphProto &graph, const std::map<std::string, int64_t> &sizes) {
  std::vector<Spec> specs;
  std::set<std::string> names;
  for (const ValueInfoProto &input : graph.inputs) {
    std::vector<Dim> shape = *input.shape;
    for (Dim &dim : shape)
      if (!dim.name.empty() && sizes.contains(*names.insert(dim.name).first))
        dim = sizes.at(dim.name);
    specs.emplace_back(shape, *dtypeOf(input.dataType));
  }
  for (const auto &[name, size] : sizes) {
    if (!names.contains(name))
      fail<ValueError>("no input has a size named \"", name,
                       "\"; the names are: ", names.empty() ? "none" : llvm::join(names, ", "));
    if (size < 0)
      fail<ValueError>("the size \"", name, "\" must not be negative, but is ", size);
  }
  return specs;
}

/// Adds the values that `graph` uses as statistics, bounds or other settings.
void findSettings(const GraphProto &graph, std::set<Name> &settings) {
  static const std::map<Name, size_t> kFirstSetting{{"BatchNormalization", 3},
                                                    {"Clip", 1},
                                                    {"DequantizeLinear", 1},
                                                    {"Dropout", 1},
                                                    {"Pad", 1},
                                                    {"Pow", 1},
                                                    {"QuantizeLinear", 1},
                                                    {"Range", 0},
                                                    {"Resize", 1},
                                                    {"RotaryEmbedding", 1}};
  for (const NodeProto &node : llvm::reverse(graph.nodes)) {
    if (auto first = kFirstSetting.find(node.op); first != kFirstSetting.end())
      for (size_t i = first->second; i < node.inputs.size(); ++i)
        settings.insert(node.inputs[i]);
    bool passesOn = node.op == "Identity" || node.op == "Cast";
    if (passesOn && !node.outputs.empty() && settings.contains(node.outputs.front()))
      settings.insert(node.inputs.begin(), node.inputs.end());
    for (const AttributeProto &attribute : node.attributes)
      for (const GraphProto &inner : attribute.graphs)
        findSettings(inner, settings);
  }
}

std::set<Name> trainableNames(const GraphProto &graph, const OnnxOptions &options) {
  const auto *listed = std::get_if<std::vector<std::string>>(&options.trainable);
  std::set<Name> floats;
  for (const TensorProto &tensor : graph.initializers)
    if (is_floating(*dtypeOf(tensor.dataType)) && (listed || !tensor.dims.empty()))
      floats.insert(tensor.name);
  if (!listed) {
    std::set<Name> settings;
    findSettings(graph, settings);
    std::erase_if(floats, [&](const Name &name) { return settings.contains(name); });
    return std::get<bool>(options.trainable) ? floats : std::set<Name>();
  }
  for (const std::string &name : *listed)
    if (!floats.contains(name))
      fail<ValueError>("\"", name,
                       "\" cannot be trained: it is no float initializer that the "
                       "results depend on");
  return {listed->begin(), listed->end()};
}

Tensors checkedResults(const GraphProto &graph, const Data &data) {
  Tensors results;
  for (auto [output, datum] : llvm::zip_equal(graph.outputs, data)) {
    std::string what = "the output \"" + std::string(output.name) + '"';
    const Tensor &x = results.emplace_back(asTensor(datum, what));
    if (output.dataType != 0 && dtypeOf(output.dataType) != x.dtype())
      fail<TypeError>(what, " is declared as ", *dtypeOf(output.dataType), ", but is ",
                      prim::describe(x));
  }
  return results;
}

Graph importModel(std::string_view bytes, std::optional<std::string> folder,
                  const OnnxOptions &options) {
  Source source{parseModel(bytes), std::move(folder)};
  prepare(source.model, options.fetches);
  const GraphProto &graph = source.model.graph;
  std::set<Name> trainable = trainableNames(graph, options);
  auto function = [&](const Tensors &inputs) {
    Scope scope(source, source.model.opsets);
    for (const TensorProto &tensor : graph.initializers) {
      if (!trainable.contains(tensor.name))
        continue;
      std::optional<EagerScope> now(std::in_place);
      Variable variable(scope.load(tensor), {.name = std::string(tensor.name)});
      now.reset();
      scope.values[tensor.name] = variable.value();
    }
    return checkedResults(graph, scope.trace(graph, {inputs.begin(), inputs.end()}));
  };
  Labels labels;
  for (const ValueInfoProto &input : graph.inputs)
    labels.inputs.emplace_back(input.name);
  for (const ValueInfoProto &output : graph.outputs)
    labels.results.emplace_back(output.name);
  return traceModel(inputSpecs(graph, options.sizes), function, labels);
}

} // namespace
} // namespace importing::onnx

Graph import_onnx(const std::string &path, const OnnxOptions &options, Location where) {
  detail::OpScope scope("import_onnx", where);
  llvm::StringRef folder = llvm::sys::path::parent_path(path);
  return importing::onnx::importModel(importing::readModel(path),
                                      folder.empty() ? "." : folder.str(), options);
}

Graph import_onnx(std::span<const std::byte> model, const OnnxOptions &options, Location where) {
  detail::OpScope scope("import_onnx", where);
  return importing::onnx::importModel({reinterpret_cast<const char *>(model.data()), model.size()},
                                      std::nullopt, options);
}

std::vector<std::string> onnx_ops() {
  auto names = llvm::make_first_range(importing::onnx::allRules());
  return {names.begin(), names.end()};
}

} // namespace graphjit
