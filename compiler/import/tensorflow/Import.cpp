// `import_graphdef`: which tensors are fed and fetched, and of what type the feeds are.

#include <graphjit/import.h>

#include "compiler/frontend/Type.h"
#include "compiler/frontend/ops/Fail.h"
#include "compiler/import/tensorflow/File.h"
#include "compiler/import/tensorflow/Frames.h"
#include "compiler/import/tensorflow/Rules.h"
#include "compiler/import/tensorflow/Tracer.h"
#include "llvm/ADT/StringExtras.h"

#include <set>

namespace graphjit {

using namespace importing;
using namespace importing::tensorflow;
using detail::fail;

namespace {

bool isPlaceholder(const Node &node) {
  return node.op == "Placeholder" || node.op == "PlaceholderV2";
}

std::string quoted(const std::vector<TensorName> &tensors) {
  return '"' + llvm::join(llvm::map_to_vector(tensors, std::mem_fn(&TensorName::str)), "\", \"") +
         '"';
}

/// The nodes that nothing reads, but for what building a loop or a branch leaves over, and what
/// freezing does: the reads of variables, as copies of constants that a result only waits for.
std::vector<std::string> plainOutputs(const GraphDef &graph) {
  std::set<Name> read, awaited, switches;
  std::map<Name, const Node *> nodes;
  for (const Node &node : graph.nodes) {
    if (roleOf({.node = &node, .name = {}}) == Role::Switch)
      switches.insert(node.name);
    nodes[node.name] = &node;
    for (Name input : node.inputs) {
      if (input.starts_with('^'))
        awaited.insert(input.substr(1));
      else
        read.insert(TensorName::parse(input).node);
    }
  }
  auto copiesConstant = [&](const Node &copy) {
    const Node *node = &copy;
    // The bound ends a cycle.
    for (size_t i = 0; node && node->op == "Identity" && !node->inputs.empty() && i < nodes.size();
         ++i)
      node = nodes[TensorName::parse(node->inputs.front()).node];
    return node && node->op == "Const";
  };
  std::vector<std::string> fetches;
  for (const Node &node : graph.nodes) {
    bool isLeftOver = node.inputs.empty() || node.inputs.front().starts_with('^') ||
                      switches.contains(TensorName::parse(node.inputs.front()).node) ||
                      switches.contains(node.name) || node.op == "Assert" || node.op == "PrintV2";
    if (read.contains(node.name) || isLeftOver)
      continue;
    if (!awaited.contains(node.name) || !copiesConstant(node))
      fetches.emplace_back(node.name);
  }
  return fetches;
}

/// The placeholders that `flow` needs and is not given, in the order of the file.
std::vector<TensorName> unfedIn(const Dataflow &flow) {
  std::set<const Node *> nodes;
  for (const Vertex &vertex : flow.vertices)
    if (vertex.node && isPlaceholder(*vertex.node))
      nodes.insert(vertex.node);
  std::vector<TensorName> names;
  names.reserve(nodes.size());
  for (const Node *node : nodes)
    names.push_back({node->name});
  return names;
}

/// Freezing a `tf.function`, whose first result is called "Identity", shuffles its placeholders and
/// drops the names of the arguments. So the order of the file may be the default only if a call
/// would notice that two inputs are swapped.
void requireDistinguishable(const GraphDef &graph, const std::vector<TensorName> &feeds) {
  if (!llvm::is_contained(plainOutputs(graph), "Identity"))
    return;
  auto mayBeEqual = [](int64_t a, int64_t b) { return a == b || std::min(a, b) < 0; };
  std::vector<Attributes> earlier;
  for (const TensorName &feed : feeds) {
    Attributes own(findNode(graph, feed.node, "the feed"));
    for (const Attributes &other : earlier) {
      PartialShape shape = own.shape("shape"), otherShape = other.shape("shape");
      if (!own.has("_user_specified_name") && own.dtype("dtype") == other.dtype("dtype") &&
          (!shape || !otherShape || std::ranges::equal(*shape, *otherShape, mayBeEqual)))
        fail<ValueError>("a frozen function does not keep the order of its inputs, and some of ",
                         quoted(feeds),
                         " have the same type; list them as the feeds, in the "
                         "order that you will pass them");
    }
    earlier.push_back(own);
  }
}

/// What the attributes of its node say of `tensor`, if that includes its rank.
std::optional<Spec> declaredSpec(const GraphDef &graph, const TensorName &tensor) {
  const Node &node = findNode(graph, tensor.node, "the feed");
  Attributes own(node);
  if (isPlaceholder(node) && tensor.port != 0)
    fail<ValueError>("\"", node.name, "\" has no output ", tensor.port);
  auto shapeIn = [&](const Attributes &attributes, Name name) -> PartialShape {
    const Attribute &shapes = attributes.list(name);
    bool has = shapes.kind == Attribute::Kind::Shape && tensor.port < shapes.texts.size();
    return has ? decodeShape(shapes.texts[tensor.port]) : std::nullopt;
  };

  PartialShape shape;
  const Ints *types = nullptr;
  if (node.op.starts_with("Placeholder")) {
    shape = shapeIn(own, "shape");
    types = &own.list("dtype").integers;
  } else if (node.op.starts_with("QueueDequeue") && !node.inputs.empty()) {
    Name queue = TensorName::parse(node.inputs.front()).node;
    shape = shapeIn(Attributes(findNode(graph, queue, "the queue")), "shapes");
    if (shape && node.inputs.size() > 1)
      shape->insert(shape->begin(), dynamic_size);
    types = &own.list("component_types").integers;
  } else if (node.op.starts_with("Iterator")) {
    shape = shapeIn(own, "output_shapes");
    types = &own.list("output_types").integers;
  } else if (!findRule(graph, node)) {
    // The type of a result can only be guessed from these, and a call checks it.
    types = &own.list(own.has("dtype") ? "dtype" : own.has("Tout") ? "Tout" : "T").integers;
  }
  shape = shape ? shape : shapeIn(own, "_output_shapes");
  if (!shape || !types || tensor.port >= types->size())
    return std::nullopt;
  return Spec(Shape(*shape), dtypeOf((*types)[tensor.port]));
}

Spec specOfFeed(const GraphDef &graph, const TensorName &tensor);

/// The type that `tensor` has when it is computed. What that depends on is fed if it must be.
Spec inferredSpec(const GraphDef &graph, const TensorName &tensor) {
  std::vector<std::string> fetches{tensor.str()};
  std::vector<TensorName> feeds = unfedIn(pruneGraph(graph, {}, fetches));
  std::vector<Spec> specs;
  specs.reserve(feeds.size());
  for (const TensorName &feed : feeds)
    specs.push_back(specOfFeed(graph, feed));
  Tracer tracer(graph, pruneGraph(graph, feeds, fetches));
  return traceModel(specs, [&](const Tensors &inputs) { return tracer.run(inputs); })
      .output_specs()
      .front();
}

Spec specOfFeed(const GraphDef &graph, const TensorName &tensor) {
  if (std::optional<Spec> declared = declaredSpec(graph, tensor))
    return *declared;
  // Such a placeholder is mostly a rate or a count, and a call checks that it is.
  if (const Node &node = findNode(graph, tensor.node, "the feed"); isPlaceholder(node))
    return {Shape(), Attributes(node).dtype("dtype")};
  try {
    return inferredSpec(graph, tensor);
  } catch (const Error &error) {
    fail<ValueError>("the graph does not tell the type of the feed \"", tensor.str(),
                     "\"; give it in `input_specs`. It cannot be worked out, because of this:\n",
                     error.what());
  }
}

/// A spec that the user gives may say more than the graph, but nothing else.
void checkSpec(const GraphDef &graph, const TensorName &tensor, const Spec &given) {
  const Node &node = findNode(graph, tensor.node, "the feed");
  if (!isPlaceholder(node))
    return;
  Attributes own(node);
  PartialShape shape = own.shape("shape");
  auto agrees = [](int64_t size, const Dim &dim) {
    return size == dynamic_size || dim.size == size;
  };
  if (own.dtype("dtype") != given.dtype() ||
      (shape && !std::ranges::equal(*shape, given.shape(), agrees)))
    fail<ValueError>("the spec ", given, " does not suit the placeholder \"", node.name, "\" of ",
                     own.dtype("dtype"),
                     shape ? " in the shape " + detail::describeShape(*shape) : "");
}

std::vector<Spec> specsOf(const GraphDef &graph, const std::vector<TensorName> &feeds,
                          const std::vector<Spec> &given) {
  if (!given.empty() && given.size() != feeds.size())
    fail<ValueError>("there are ", given.size(), " input specs for ", feeds.size(), " feeds");
  std::vector<Spec> specs;
  for (auto [i, feed] : llvm::enumerate(feeds)) {
    if (!given.empty())
      checkSpec(graph, feed, given[i]);
    specs.push_back(given.empty() ? specOfFeed(graph, feed) : given[i]);
  }
  return specs;
}

} // namespace

Graph import_graphdef(const std::string &path, const GraphDefOptions &options, Location where) {
  OpScope scope("import_graphdef", where);
  const std::string bytes = readGraphDef(path);
  const GraphDef graph = decodeGraph(bytes);
  if (graph.nodes.empty())
    fail<ValueError>(path, " has no nodes: it is empty, or no GraphDef");

  std::vector<std::string> fetches =
      options.fetches.empty() ? plainOutputs(graph) : options.fetches;
  if (fetches.empty())
    fail<ValueError>("the graph has no plain outputs; name the tensors to fetch");
  std::vector<TensorName> feeds;
  llvm::append_range(feeds, llvm::map_range(options.feeds, TensorName::parse));
  if (feeds.empty()) {
    feeds = unfedIn(pruneGraph(graph, {}, fetches));
    requireDistinguishable(graph, feeds);
  }
  Dataflow flow = pruneGraph(graph, feeds, fetches);
  std::vector<TensorName> unfed = unfedIn(flow);
  Tracer tracer(graph, std::move(flow));
  if (!unfed.empty())
    fail<ValueError>("the fetches need placeholders that are not fed: ", quoted(unfed),
                     "; add them to the feeds");

  Labels names;
  llvm::append_range(names.inputs, llvm::map_range(feeds, std::mem_fn(&TensorName::str)));
  for (const std::string &fetch : fetches)
    if (!fetch.starts_with('^'))
      names.results.push_back(TensorName::parse(fetch).str());
  std::vector<Spec> specs = specsOf(graph, feeds, options.input_specs);
  try {
    return traceModel(specs, [&](const Tensors &inputs) { return tracer.run(inputs); }, names);
  } catch (const Error &error) {
    for (const TensorName &feed : feeds)
      if (options.input_specs.empty() && isPlaceholder(findNode(graph, feed.node, "the feed")) &&
          !declaredSpec(graph, feed))
        throw ValueError(
            detail::Located(),
            error.what() + ("\nThe rank of \"" + feed.str()) +
                "\" is unknown, so it was taken for a scalar; give it in `input_specs`");
    throw;
  }
}

std::vector<std::string> graphdef_ops() { return supportedOps(); }

} // namespace graphjit
