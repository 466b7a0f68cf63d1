#include "compiler/import/tensorflow/Schedule.h"

#include "compiler/frontend/ops/Fail.h"
#include "compiler/import/tensorflow/Frames.h"
#include "compiler/import/tensorflow/Rules.h"
#include "runtime/Limits.h"

#include <set>

namespace graphjit::importing::tensorflow {

using detail::fail;

namespace {

struct Predicate {
  auto operator<=>(const Predicate &) const = default;

  Edge selector;
  size_t arms = 0;
};

struct Outcome {
  bool operator==(const Outcome &) const = default;

  Predicate predicate;
  size_t arm = 0;
};

/// Outcomes that must all hold. The selector of each is alive if those before it hold.
struct Guard {
  void add(const Outcome &outcome) {
    auto same = std::ranges::find(outcomes, outcome.predicate, &Outcome::predicate);
    if (same == outcomes.end())
      outcomes.push_back(outcome);
    else
      isDead |= same->arm != outcome.arm;
  }

  void add(const Guard &other) {
    Guard shorter = other;
    if (other.outcomes.size() > outcomes.size())
      std::swap(*this, shorter);
    isDead |= shorter.isDead;
    for (const Outcome &outcome : shorter.outcomes)
      add(outcome);
  }

  /// The first outcome that `known` lacks, if any.
  const Outcome *beyond(const Guard &known) const {
    auto found = llvm::find_if(
        outcomes, [&](const Outcome &it) { return !llvm::is_contained(known.outcomes, it); });
    return found == outcomes.end() ? nullptr : &*found;
  }

  bool isAlways() const { return outcomes.empty() && !isDead; }

  std::vector<Outcome> outcomes;
  bool isDead = false;
};

using Vertices = std::vector<size_t>;

class Scheduler {
public:
  explicit Scheduler(Dataflow &flow)
      : frames(findFrames(flow)), flow(flow), infos(flow.vertices.size()) {
    for (size_t vertex : frames.order) {
      infos[vertex].sources = sourcesOf(flow.vertices[vertex]);
      for (const Edge &input : flow.vertices[vertex].inputs)
        infos[input.vertex].readers.emplace_back(input.port, vertex);
      findGuard(vertex);
    }
    for (const Edge &result : flow.results)
      requireAlive(result);
  }

  Steps outermost() {
    Vertices all;
    for (size_t vertex : frames.order)
      if (vertex >= flow.argumentCount && frames.loopOf[vertex] == Frames::kOutermost)
        all.push_back(vertex);
    return arrange(all, {}, 0);
  }

private:
  struct Info {
    Vertices sources;
    /// The port, and the vertex that reads it.
    std::vector<std::pair<size_t, size_t>> readers;
    /// When it is alive.
    Guard guard;
    /// Where it is traced. What computes nothing stays outside branches, so a constant stays one.
    Guard place;
    /// Of a Switch, and of a Merge that chooses.
    std::optional<Predicate> predicate;
    /// Of a Merge: the input for each arm, or the only one that can be alive.
    std::vector<size_t> choices;
  };

  //===--------------------------------------------------------------------===//
  // Guards
  //===--------------------------------------------------------------------===//

  /// Inside a loop, all that guards the loop holds.
  Guard guardOf(size_t source, size_t reader) const {
    bool enters = frames.roles[source] == Role::Enter && frames.roles[reader] != Role::Loop;
    return enters ? Guard() : infos[source].guard;
  }

  /// The arm of `predicate` in which a loop around `vertex` lies, if any. The gradient of a loop in
  /// a branch asks for that predicate again.
  std::optional<size_t> armAround(size_t vertex, const Predicate &predicate) const {
    while ((vertex = frames.loopOf[vertex]) != Frames::kOutermost)
      for (const Outcome &outcome : infos[vertex].guard.outcomes)
        if (outcome.predicate == predicate)
          return outcome.arm;
    return std::nullopt;
  }

  Guard guardOf(const Edge &edge, size_t reader) const {
    Guard guard = guardOf(edge.vertex, reader);
    if (frames.roles[edge.vertex] == Role::Switch) {
      const Predicate &predicate = *infos[edge.vertex].predicate;
      if (edge.port >= predicate.arms)
        fail<ValueError>("\"", flow.vertices[edge.vertex].name, "\" has no output ", edge.port);
      if (std::optional<size_t> arm = armAround(edge.vertex, predicate))
        guard.isDead |= *arm != edge.port;
      else
        guard.add(Outcome{predicate, edge.port});
    }
    return guard;
  }

  void requireAlive(const Edge &edge) const {
    if (!guardOf(edge, edge.vertex).isAlways())
      fail<ValueError>("\"", flow.vertices[edge.vertex].name,
                       "\" lies inside a branch, so it may have no value; use what the Merge "
                       "nodes of the branch give");
  }

  void findGuard(size_t vertex) {
    const Vertex &own = flow.vertices[vertex];
    Info &info = infos[vertex];
    Role role = frames.roles[vertex];
    if (role == Role::Merge)
      return findChoices(vertex);
    if (role == Role::ControlTrigger)
      return;
    for (const Edge &input : own.inputs)
      info.guard.add(guardOf(input, vertex));
    for (size_t control : own.controls)
      info.guard.add(guardOf(control, vertex));
    if (role == Role::Switch) {
      info.predicate = {sourceOf(flow, own.inputs[1], true), armsOf(*own.node)};
      selectors.insert(info.predicate->selector);
    }
    if (role != Role::Switch && role != Role::Trivial && role != Role::Enter) {
      info.place = info.guard;
      return;
    }
    for (size_t source : info.sources)
      if (frames.roles[source] != Role::Enter)
        info.place.add(infos[source].place);
  }

  /// A Merge is alive if one of its inputs is, whatever becomes of its control inputs.
  void findChoices(size_t vertex) {
    Info &info = infos[vertex];
    std::vector<std::pair<size_t, Guard>> alive;
    for (auto [i, input] : llvm::enumerate(flow.vertices[vertex].inputs))
      if (Guard guard = guardOf(input, vertex); !guard.isDead)
        alive.emplace_back(i, guard);
    info.guard = alive.empty() ? Guard{{}, true} : alive.front().second;
    for (const auto &[i, guard] : alive)
      std::erase_if(info.guard.outcomes,
                    [&](const Outcome &it) { return !llvm::is_contained(guard.outcomes, it); });
    info.place = info.guard;
    info.choices.assign(alive.size(), alive.size() == 1 ? alive.front().first : SIZE_MAX);
    if (alive.size() <= 1)
      return;
    for (const auto &[i, guard] : alive) {
      const Outcome *own = guard.beyond(info.guard);
      if (guard.outcomes.size() != info.guard.outcomes.size() + 1 ||
          own->predicate != info.predicate.value_or(own->predicate) ||
          own->predicate.arms != alive.size() || info.choices[own->arm] != SIZE_MAX)
        fail<ValueError>("the Merge \"", flow.vertices[vertex].name,
                         "\" does not have one input from each arm of one branch");
      info.predicate = own->predicate;
      info.choices[own->arm] = i;
    }
  }

  //===--------------------------------------------------------------------===//
  // Steps
  //===--------------------------------------------------------------------===//

  /// The branch that `vertex` belongs to where `known` holds, if any.
  std::optional<Predicate> branchOf(size_t vertex, const Guard &known) const {
    if (const Outcome *outcome = infos[vertex].place.beyond(known))
      return outcome->predicate;
    return frames.roles[vertex] == Role::Merge ? infos[vertex].predicate : std::nullopt;
  }

  /// A stack that takes the handle of a TensorArray keeps its shapes, so it waits for its writes.
  /// A write to a list waits for the reads of what it replaces, which would otherwise need a copy.
  bool isLate(size_t vertex) const {
    const Node *node = flow.vertices[vertex].node;
    if (node && node->op == "TensorListSetItem")
      return true;
    return node && node->op.starts_with("StackPush") && Attributes(*node).has("T") &&
           typeName(Attributes(*node).integer("T")) == "DT_RESOURCE";
  }

  /// The vertices of one branch that can run next, or none. If there is a choice, it is a branch
  /// that can be merged.
  Vertices nextBranch(const Vertices &pending, const std::set<size_t> &waiting,
                      const Guard &known) const {
    std::map<size_t, Predicate> inArms;
    std::map<Predicate, Vertices> ready;
    std::optional<Predicate> first, merged;
    for (size_t vertex : pending) {
      std::optional<Predicate> predicate = branchOf(vertex, known);
      auto blocks = [&](size_t source) {
        auto found = inArms.find(source);
        return waiting.contains(source) && (found == inArms.end() || found->second != predicate);
      };
      if (!predicate || llvm::any_of(infos[vertex].sources, blocks))
        continue;
      ready[*predicate].push_back(vertex);
      first = first ? first : predicate;
      if (infos[vertex].place.beyond(known))
        inArms[vertex] = *predicate;
      else if (!merged)
        merged = predicate;
    }
    return first ? ready[merged.value_or(*first)] : Vertices();
  }

  /// `pending` are in order, and `known` holds for all. Their other sources have run.
  Steps arrange(Vertices pending, const Guard &known, int depth) {
    limits::model_nesting.require<ValueError>(depth);
    std::erase_if(pending, [&](size_t vertex) { return infos[vertex].guard.isDead; });
    std::set<size_t> waiting(pending.begin(), pending.end());
    Steps steps;
    auto runReady = [&](bool evenLate) {
      for (size_t vertex : pending)
        if (waiting.contains(vertex) && !branchOf(vertex, known) && (evenLate || !isLate(vertex)) &&
            llvm::none_of(infos[vertex].sources, [&](size_t it) { return waiting.contains(it); })) {
          steps.push_back(stepOf(vertex, depth));
          waiting.erase(vertex);
        }
      std::erase_if(pending, [&](size_t vertex) { return !waiting.contains(vertex); });
    };
    for (runReady(false); !pending.empty();) {
      Vertices group = nextBranch(pending, waiting, known);
      if (!group.empty())
        steps.push_back(branchStep(group, known, depth));
      for (size_t vertex : group)
        waiting.erase(vertex);
      runReady(group.empty());
    }
    return steps;
  }

  Step stepOf(size_t vertex, int depth) {
    Step step{.vertex = vertex, .isUnguarded = infos[vertex].guard.isAlways()};
    if (frames.roles[vertex] == Role::Merge) {
      step.kind = Step::Kind::Branch;
      step.branch = {{}, std::vector<Steps>(1), {{vertex, infos[vertex].choices}}, {}};
    } else if (frames.roles[vertex] == Role::Loop) {
      step.kind = Step::Kind::Loop;
      step.loop = loopOf(vertex, depth);
    }
    return step;
  }

  /// The outputs of `members` that others read, or may take as a selector.
  void addEscapes(const Vertices &members, const std::set<size_t> &inside,
                  std::set<Edge> &escapes) const {
    for (size_t member : members)
      for (auto [port, reader] : infos[member].readers)
        if (!inside.contains(reader) || selectors.contains({member, port}))
          escapes.insert({member, port});
  }

  Step branchStep(const Vertices &group, const Guard &known, int depth) {
    Predicate predicate = *branchOf(group.front(), known);
    Step step{.kind = Step::Kind::Branch, .vertex = group.back()};
    step.branch.selector = predicate.selector;
    std::vector<Vertices> members(predicate.arms);
    for (size_t vertex : group) {
      if (const Outcome *outcome = infos[vertex].place.beyond(known))
        members[outcome->arm].push_back(vertex);
      else
        step.branch.merges.push_back({vertex, infos[vertex].choices});
    }
    std::set<size_t> inside(group.begin(), group.end());
    std::set<Edge> escapes;
    for (size_t arm = 0; arm < predicate.arms; ++arm) {
      Guard within = known;
      within.add(Outcome{predicate, arm});
      step.branch.arms.push_back(arrange(members[arm], within, depth + 1));
      addEscapes(members[arm], inside, escapes);
    }
    step.branch.escapes.assign(escapes.begin(), escapes.end());
    return step;
  }

  /// The steps from the Merge nodes of the loop at `vertex` to `roots`.
  Steps partOf(size_t vertex, Vertices roots, int depth) {
    std::set<size_t> needed;
    while (!roots.empty()) {
      size_t next = roots.back();
      roots.pop_back();
      if (frames.loopOf[next] == vertex && needed.insert(next).second)
        llvm::append_range(roots, infos[next].sources);
    }
    Vertices members;
    llvm::copy_if(frames.order, std::back_inserter(members), [&](size_t member) {
      return needed.contains(member) && frames.roles[member] != Role::LoopMerge;
    });
    return arrange(members, {}, depth + 1);
  }

  Loop loopOf(size_t vertex, int depth) {
    const Frame &frame = frames.frames.at(vertex);
    Loop loop = frame.loop;
    Vertices nexts;
    Vertices ends = frame.lastControls;
    for (const LoopVariable &variable : loop.variables) {
      requireAlive(variable.next);
      nexts.push_back(variable.next.vertex);
    }
    for (const Edge &result : loop.results) {
      requireAlive(result);
      ends.push_back(result.vertex);
    }
    requireAlive(loop.predicate);
    loop.test = partOf(vertex, {loop.predicate.vertex}, depth);
    loop.body = partOf(vertex, nexts, depth);
    loop.end = partOf(vertex, ends, depth);
    return loop;
  }

  const Frames frames;
  const Dataflow &flow;
  std::vector<Info> infos;
  std::set<Edge> selectors;
};

} // namespace

Steps schedule(Dataflow &flow) { return Scheduler(flow).outermost(); }

} // namespace graphjit::importing::tensorflow
