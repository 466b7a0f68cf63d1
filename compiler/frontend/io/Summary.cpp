#include <graphjit/strings.h>
#include <graphjit/summary.h>

#include "compiler/frontend/Bridge.h"
#include "compiler/frontend/Primitives.h"
#include "compiler/frontend/Trace.h"
#include "compiler/frontend/drawing/Diagram.h"
#include "runtime/formats/Events.h"
#include "runtime/formats/Files.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"

namespace graphjit::io {

using namespace detail;

namespace {

void checkWritten(const absl::Status &status, const std::string &path) {
  if (!status.ok())
    raise(status, "cannot write " + path);
}

/// Gives out names that differ, and in which TensorBoard finds no scope, port or control edge.
class Namer {
public:
  std::string operator()(const std::string &scope, std::string wish) {
    for (char &c : wish)
      c = llvm::isAlnum(c) || c == '.' ? c : '_';
    std::string stem = scope + wish;
    std::string name = stem;
    while (!counts.try_emplace(name, 0).second)
      name = stem + "_" + std::to_string(++counts[stem]);
    return name;
  }

private:
  llvm::StringMap<int> counts;
};

std::vector<runtime::EventNode> eventNodesOf(const Diagram &diagram) {
  Namer name;
  std::vector<std::string> scopes;
  scopes.reserve(diagram.boxes.size());
  for (const Diagram::Box &box : diagram.boxes)
    scopes.push_back(box.parent < 0 ? "" : name(scopes[box.parent], box.title) + "/");

  std::vector<runtime::EventNode> nodes;
  for (const Diagram::Node &node : diagram.nodes) {
    using Kind = Diagram::Node::Kind;
    bool isNamed = !node.detail.empty() &&
                   (node.kind == Kind::Variable || node.op == "name" || node.op == "input");
    // TensorBoard draws the ops of this name as small notes beside their users.
    std::string op = node.kind == Kind::Literal ? "Const" : node.op;
    nodes.push_back(
        {.name = name(scopes[node.box], isNamed ? node.op + "_" + node.detail : node.op),
         .op = op,
         .device = node.device,
         .attributes = {{"detail", node.detail}, {"types", llvm::join(node.types, "; ")}},
         .shapes = node.shapes});
  }
  for (auto [from, to] : llvm::zip_equal(diagram.nodes, nodes))
    for (const Diagram::Edge &edge : from.inputs)
      to.inputs.push_back(nodes[edge.from].name +
                          (edge.result == 0 ? "" : ":" + std::to_string(edge.result)));
  return nodes;
}

} // namespace

SummaryWriter::SummaryWriter(const std::string &directory, Location where) {
  OpScope scope("SummaryWriter", where);
  if (is_tracing())
    throw TypeError("a writer made in a trace would be shared by all runs; make it beforehand");
  path_ =
      asarray(valueOrRaise(runtime::create_event_file(directory), "cannot write in " + directory));
}

void SummaryWriter::add_scalar(const std::string &tag, const Tensor &value, const Tensor &step,
                               Location where) const {
  OpScope scope("add_scalar", where);
  if (tag.empty() || !llvm::json::isUTF8(tag))
    throw ValueError("the tag must be UTF-8, and not empty");
  if (is_handle(value.dtype()) ||
      llvm::any_of(value.static_shape(), [](int64_t n) { return n != 1; }))
    throw TypeError("the value must be one number, not " + prim::describe(value));
  if (!is_integer(step.dtype()) || step.ndim() != 0)
    throw TypeError("the step must be an integer scalar, not " + prim::describe(step));
  Tensor number = prim::convert(value.ndim() == 0 ? value : prim::reshape(value, {}), float32);
  Tensor count = prim::convert(step, int64);

  if (Trace *trace = Trace::current()) {
    SmallVector<Value> operands = trace->valuesOf({path_, number, count});
    ir::SummaryOp::create(trace->builder(), operands[0], operands[1], operands[2], tag);
    return;
  }
  checkWritten(
      runtime::append_scalar_event(path(), tag, number.item<float>(), count.item<int64_t>()),
      path());
}

void SummaryWriter::add_graph(const Graph &graph, Location where) const {
  OpScope scope("add_graph", where);
  if (is_tracing())
    throw TypeError("in a trace this would happen once, not in each run; add the graph beforehand");
  checkWritten(runtime::append_graph_event(path(), eventNodesOf(Diagram::of(graph))), path());
}

void SummaryWriter::flush(Location where) const {
  OpScope scope("flush", where);
  checkWritten(runtime::sync_file(path()), path());
}

std::string SummaryWriter::path() const { return text(path_); }

} // namespace graphjit::io
