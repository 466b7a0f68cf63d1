#include "compiler/import/tensorflow/Frames.h"

#include "compiler/frontend/ops/Fail.h"
#include "compiler/import/tensorflow/Rules.h"
#include "runtime/Limits.h"
#include "llvm/ADT/StringSwitch.h"

namespace graphjit::importing::tensorflow {

using detail::fail;

namespace {

constexpr size_t kOutermost = Frames::kOutermost;

class FrameFinder {
public:
  explicit FrameFinder(Dataflow &flow) : flow(flow), vertices(flow.vertices) {
    llvm::append_range(found.roles, llvm::map_range(vertices, roleOf));
    found.loopOf.assign(vertices.size(), kOutermost);
    entered.assign(vertices.size(), kOutermost);
    cutBackEdges();
    sort();
    for (size_t vertex : found.order)
      place(vertex);
    for (size_t vertex : found.order)
      connect(vertex);
    for (auto &[vertex, frame] : found.frames)
      finish(vertex, frame.loop);
    for (const Edge &result : flow.results)
      if (frameOfOutputs(result.vertex) != kOutermost)
        refuse(result.vertex, "lies inside a loop, so it cannot be fetched; fetch an Exit node");
    sort();
  }

  Frames found;

private:
  [[noreturn]] void refuse(size_t vertex, const char *problem) const {
    fail<ValueError>("the node \"", vertices[vertex].name, "\" ", problem);
  }

  void sort() {
    std::vector<std::vector<size_t>> sources;
    llvm::append_range(sources, llvm::map_range(vertices, sourcesOf));
    for (auto [own, loop] : llvm::zip_equal(sources, found.loopOf))
      if (loop != kOutermost)
        own.push_back(loop);
    found.order = sortNodes(sources, [&](size_t vertex) { return vertices[vertex].name; });
  }

  void cutBackEdges() {
    auto isBack = [&](const Edge &edge) { return found.roles[edge.vertex] == Role::NextIteration; };
    for (auto [i, vertex] : llvm::enumerate(vertices)) {
      auto back = llvm::find_if(vertex.inputs, isBack);
      if (back == vertex.inputs.end())
        continue;
      backEdges[i] = *back;
      vertex.inputs.erase(back);
      if (found.roles[i] != Role::Merge || vertex.inputs.size() != 1 ||
          found.roles[vertex.inputs.front().vertex] != Role::Enter)
        refuse(i, "reads a NextIteration node, but is no Merge of that and an Enter node");
      found.roles[i] = Role::LoopMerge;
    }
  }

  size_t frameOfOutputs(size_t vertex) const {
    return found.roles[vertex] == Role::Enter ? entered[vertex] : found.loopOf[vertex];
  }

  size_t addLoop(size_t parent, Name name) {
    auto [entry, isNew] = loops.try_emplace({parent, name}, vertices.size());
    if (!isNew)
      return entry->second;
    size_t depth = 1;
    for (size_t outer = parent; outer != kOutermost; outer = found.loopOf[outer])
      limits::model_nesting.require<ValueError>(++depth);
    vertices.push_back({.name = std::string(name)});
    found.roles.push_back(Role::Loop);
    found.loopOf.push_back(parent);
    found.frames[entry->second];
    return entry->second;
  }

  void place(size_t vertex) {
    std::vector<size_t> sources = sourcesOf(vertices[vertex]);
    size_t frame = sources.empty() ? kOutermost : frameOfOutputs(sources.front());
    if (llvm::any_of(sources, [&](size_t source) { return frameOfOutputs(source) != frame; }))
      refuse(vertex, "has inputs from different frames; a value must pass an Enter or an Exit "
                     "node, and none inside a loop can be fed");
    Role role = found.roles[vertex];
    if (frame == kOutermost &&
        llvm::is_contained({Role::Exit, Role::NextIteration, Role::LoopCond}, role))
      refuse(vertex, "lies in no loop");
    found.loopOf[vertex] = role == Role::Exit ? found.loopOf[frame] : frame;
    if (role == Role::Enter) {
      entered[vertex] = addLoop(frame, Attributes(*vertices[vertex].node).text("frame_name"));
      vertices[entered[vertex]].controls.push_back(vertex);
    }
  }

  /// Only a Merge may read a value that enters for the first trip alone, and only an Exit one that
  /// leaves.
  void checkInputs(size_t vertex) const {
    Role role = found.roles[vertex];
    for (const Edge &input : vertices[vertex].inputs) {
      if (found.roles[input.vertex] == Role::Enter && role != Role::LoopMerge &&
          !Attributes(*vertices[input.vertex].node).flag("is_constant", false))
        refuse(vertex, "reads an Enter node that is not constant, but is no Merge of a loop");
      if ((found.roles[input.vertex] == Role::LoopSwitch && input.port == 0) !=
          (role == Role::Exit))
        refuse(vertex, "breaks the form of a loop, whose Switch nodes lead to its Exit nodes");
    }
  }

  void connect(size_t vertex) {
    checkInputs(vertex);
    Vertex &own = vertices[vertex];
    Role &role = found.roles[vertex];
    size_t frame = found.loopOf[vertex];
    if (role == Role::LoopCond) {
      if (!conditions.try_emplace(frame, vertex).second)
        refuse(vertex, "is the second LoopCond of its loop");
    } else if (role == Role::LoopMerge) {
      if (frameOfOutputs(backEdges[vertex].vertex) != frame)
        refuse(vertex, "has inputs from different frames");
      found.frames[frame].loop.variables.push_back(
          {vertex, own.inputs.front(), backEdges[vertex], false});
    } else if (role == Role::Switch &&
               found.roles[sourceOf(flow, own.inputs[1]).vertex] == Role::LoopCond) {
      role = Role::LoopSwitch;
      own.inputs.pop_back();
    } else if (role == Role::Exit) {
      size_t loop = found.loopOf[own.inputs.front().vertex];
      Frame &left = found.frames[loop];
      left.loop.results.push_back(
          std::exchange(own.inputs.front(), {loop, left.loop.results.size()}));
      llvm::append_range(left.lastControls, std::exchange(own.controls, {}));
    }
  }

  void finish(size_t vertex, Loop &loop) const {
    if (!conditions.contains(vertex))
      fail<ValueError>("the loop \"", vertices[vertex].name, "\" has no LoopCond node");
    loop.predicate = {conditions.at(vertex), 0};
    for (LoopVariable &variable : loop.variables)
      variable.isFixed = sourceOf(flow, vertices[variable.next.vertex].inputs.front(), true) ==
                         Edge{variable.merge, 0};
  }

  Dataflow &flow;
  std::vector<Vertex> &vertices;
  std::map<size_t, Edge> backEdges;
  /// For each Enter node, its loop.
  std::vector<size_t> entered;
  std::map<std::pair<size_t, Name>, size_t> loops;
  std::map<size_t, size_t> conditions;
};

} // namespace

Role roleOf(const Vertex &vertex) {
  llvm::StringRef op = vertex.node ? vertex.node->op : "NoOp";
  op.consume_front("Ref");
  return llvm::StringSwitch<Role>(op)
      .Cases({"Identity", "NoOp", "Const"}, Role::Trivial)
      .Case("Enter", Role::Enter)
      .Case("Exit", Role::Exit)
      .Cases({"Switch", "_SwitchN"}, Role::Switch)
      .Case("Merge", Role::Merge)
      .Case("NextIteration", Role::NextIteration)
      .Case("LoopCond", Role::LoopCond)
      .Case("ControlTrigger", Role::ControlTrigger)
      .Default(Role::Other);
}

std::vector<size_t> sourcesOf(const Vertex &vertex) {
  std::vector<size_t> sources;
  sources.reserve(vertex.inputs.size() + vertex.controls.size());
  for (const Edge &input : vertex.inputs)
    sources.push_back(input.vertex);
  llvm::append_range(sources, vertex.controls);
  return sources;
}

Edge sourceOf(const Dataflow &flow, Edge edge, bool pastGates) {
  for (;;) {
    const Vertex &vertex = flow.vertices[edge.vertex];
    Role role = roleOf(vertex);
    bool isGate = role == Role::Switch || role == Role::Enter;
    if (vertex.inputs.empty() || (role != Role::Trivial && !(isGate && pastGates)))
      return edge;
    edge = vertex.inputs.front();
  }
}

Frames findFrames(Dataflow &flow) { return FrameFinder(flow).found; }

} // namespace graphjit::importing::tensorflow
