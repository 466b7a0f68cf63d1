#include <graphjit/profile.h>

#include "compiler/driver/Recorder.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

#include <ostream>

namespace graphjit {
namespace {

using mlir::graph::Recorder;
using mlir::graph::Step;
using Seconds = std::chrono::duration<double>;

/// A step that has run.
struct Node {
  const Step *step = nullptr;
  Recorder::Tally tally{};
  std::vector<Node> inner{};

  double seconds() const { return Seconds(tally.time).count(); }
  double selfSeconds() const {
    auto left = tally.time;
    for (const Node &node : inner)
      left -= node.tally.time;
    return Seconds(left).count();
  }
};

void sortByTime(std::vector<Node> &nodes) {
  llvm::sort(nodes, [](const Node &x, const Node &y) { return x.tally.time > y.tally.time; });
}

/// One tree for each function.
std::vector<Node> treesOf(const Recorder::Record &record) {
  std::vector<Node> calls;
  for (const auto &[steps, tallies] : record.functions) {
    // Going backwards, a step comes after all that are within it.
    std::vector<std::vector<Node>> inner(steps->size());
    for (size_t i = steps->size(); i-- > 0;) {
      const Step &step = (*steps)[i];
      sortByTime(inner[i]);
      if (tallies[i].runs > 0)
        (step.parent < 0 ? calls : inner[step.parent])
            .push_back({&step, tallies[i], std::move(inner[i])});
    }
  }
  sortByTime(calls);
  return calls;
}

void visit(llvm::ArrayRef<Node> nodes, llvm::function_ref<void(const Node &)> action) {
  for (const Node &node : nodes) {
    action(node);
    visit(node.inner, action);
  }
}

void writeEvent(llvm::json::OStream &json, const Recorder::Event &event) {
  auto microseconds = [&](llvm::StringRef key, Seconds time) {
    json.attributeBegin(key);
    json.rawValue(llvm::formatv("{0:f3}", 1e6 * time.count()).str());
    json.attributeEnd();
  };
  json.object([&] {
    json.attribute("name", event.step->title());
    json.attribute("cat", event.step->kind);
    json.attribute("ph", "X");
    json.attribute("pid", 1);
    json.attribute("tid", 1);
    microseconds("ts", event.start);
    microseconds("dur", event.time);
    json.attributeObject("args", [&] { json.attribute("source", event.step->place()); });
  });
}

} // namespace

struct Profile::State {
  const std::shared_ptr<Recorder> recorder = Recorder::start();
};

Profile::Profile() : state_(std::make_unique<State>()) {}
Profile::~Profile() { stop(); }

void Profile::stop() { state_->recorder->stop(); }

std::vector<ProfileEntry> Profile::entries() const {
  std::vector<ProfileEntry> entries;
  visit(treesOf(state_->recorder->read()), [&](const Node &node) {
    const Step &step = *node.step;
    entries.push_back({step.kind, step.title(), step.lines, step.depth, node.tally.runs,
                       node.seconds(), node.selfSeconds()});
  });
  return entries;
}

std::string Profile::str() const {
  std::vector<Node> calls = treesOf(state_->recorder->read());
  double total = 0;
  for (const Node &call : calls)
    total += call.seconds();
  std::string text = "  total ms    self ms    self       runs  step\n";
  llvm::raw_string_ostream out(text);
  visit(calls, [&](const Node &node) {
    const Step &step = *node.step;
    out << llvm::formatv("{0,10:f3} {1,10:f3} {2,7:p1} {3,10}  ", 1e3 * node.seconds(),
                         1e3 * node.selfSeconds(), total > 0 ? node.selfSeconds() / total : 0.0,
                         node.tally.runs);
    out.indent(2 * step.depth) << step.str() << "\n";
  });
  return text;
}

std::string Profile::chrome_trace() const {
  Recorder::Record record = state_->recorder->read();
  int64_t runs = 0;
  visit(treesOf(record), [&](const Node &node) { runs += node.tally.runs; });
  std::string text;
  llvm::raw_string_ostream out(text);
  llvm::json::OStream json(out);
  json.object([&] {
    json.attributeArray("traceEvents", [&] {
      for (const Recorder::Event &event : record.events)
        writeEvent(json, event);
    });
    json.attribute("displayTimeUnit", "ns");
    json.attributeObject(
        "otherData", [&] { json.attribute("dropped_events", runs - std::ssize(record.events)); });
  });
  return text;
}

std::ostream &operator<<(std::ostream &out, const Profile &profile) { return out << profile.str(); }

} // namespace graphjit
