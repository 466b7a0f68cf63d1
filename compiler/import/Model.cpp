#include "compiler/import/Model.h"

#include "compiler/frontend/Conform.h"
#include "compiler/frontend/Trace.h"
#include "compiler/frontend/jit/GraphState.h"
#include "compiler/frontend/ops/Fail.h"
#include "compiler/import/Weights.h"
#include "runtime/Limits.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/MemoryBuffer.h"

namespace graphjit::importing {

using namespace detail;

namespace {

/// Traced tensors point to the title of the node that made them, so titles last as long as a trace.
thread_local llvm::StringSet<> titles;
/// Calls and loops trace their bodies many times, and a node need not make an op that counts.
thread_local int64_t nodesTraced = 0;

const char *titleOf(std::string_view op, std::string_view node) {
  std::string title(op);
  if (!node.empty())
    title += " \"" + std::string(node) + '"';
  return titles.insert(title).first->getKeyData();
}

/// The inputs, each with the sizes of the first that has the same names.
Tensors addInputs(Trace &trace, const std::vector<Spec> &specs) {
  Tensors inputs;
  for (const Spec &spec : specs)
    inputs.push_back(trace.addInput(typeOf(spec)));
  llvm::StringMap<Size> named;
  for (auto [input, spec] : llvm::zip_equal(inputs, specs)) {
    Shape shape = input.shape();
    for (auto [size, dim] : llvm::zip_equal(shape, spec.shape()))
      if (!dim.name.empty())
        size = named.try_emplace(dim.name, size).first->second;
    input = prim::reshape(input, shape);
  }
  return inputs;
}

} // namespace

std::string readModel(const std::string &path) {
  auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false, /*RequiresNullTerminator=*/false,
                                          /*IsVolatile=*/true);
  if (file)
    return (*file)->getBuffer().str();
  std::string message = "cannot read " + path + ": " + file.getError().message();
  if (file.getError() == std::errc::no_such_file_or_directory)
    throw FileNotFoundError(message);
  throw Error(message);
}

Tensor tensorFromBytes(std::string_view bytes, const Ints &shape, DType dtype,
                       const std::string &what) {
  if (llvm::any_of(shape, [](int64_t size) { return size < 0; }))
    fail<ValueError>(what, " has a negative size");
  int64_t needed = checkedBytes(dtype, shape);
  if (needed != std::ssize(bytes))
    fail<ValueError>(what, " has ", bytes.size(), " bytes, but ", Spec(Shape(shape), dtype),
                     " takes ", needed);
  return prim::filled(dtype, shape, [&](void *data) {
    if (dtype == bool_)
      llvm::transform(bytes, static_cast<bool *>(data), [](char byte) { return byte != 0; });
    else
      bytes.copy(static_cast<char *>(data), bytes.size());
  });
}

std::vector<size_t> sortNodes(const std::vector<std::vector<size_t>> &inputsOf,
                              const std::function<std::string(size_t)> &nameOf) {
  enum class State : uint8_t { New, Open, Done };
  std::vector<State> states(inputsOf.size());
  std::vector<size_t> order;
  // The open nodes, each with how many of its inputs have been visited.
  std::vector<std::pair<size_t, size_t>> path;
  auto visit = [&](size_t node) {
    if (states[node] == State::Open) {
      std::string cycle = '"' + nameOf(node) + '"';
      for (size_t reader : llvm::make_first_range(llvm::reverse(path))) {
        cycle += " -> \"" + nameOf(reader) + '"';
        if (reader == node)
          break;
      }
      throw ValueError("the nodes form a cycle: " + cycle);
    }
    if (states[node] == State::New) {
      states[node] = State::Open;
      path.emplace_back(node, 0);
    }
  };
  for (size_t root = 0; root < inputsOf.size(); ++root) {
    for (visit(root); !path.empty();) {
      auto [node, visited] = path.back();
      if (visited < inputsOf[node].size()) {
        ++path.back().second;
        visit(inputsOf[node][visited]);
        continue;
      }
      states[node] = State::Done;
      order.push_back(node);
      path.pop_back();
    }
  }
  return order;
}

void Unsupported::raiseIfAny() const {
  constexpr size_t kMostShown = 20;
  if (nodes.empty())
    return;
  std::string message = "the model uses what cannot be imported:";
  for (const auto &[what, all] : nodes) {
    ArrayRef<std::string> shown = ArrayRef(all).take_front(kMostShown);
    message += "\n  " + what + ", at \"" + llvm::join(shown, "\", \"") + '"';
    if (all.size() > shown.size())
      message += " and " + std::to_string(all.size() - shown.size()) + " more";
  }
  throw ValueError(message + "\nImport only the part of the model that leads up to these nodes, or "
                             "export it without them");
}

NodeScope::NodeScope(std::string_view op, std::string_view node)
    : where(OpScope::current() ? OpScope::current()->where() : Location::unknown()),
      scope(titleOf(op, node), where) {
  limits::model_nodes.require<ValueError>(++nodesTraced);
}

Graph traceModel(const std::vector<Spec> &specs,
                 const std::function<Tensors(const Tensors &)> &function, Labels labels) {
  llvm::scope_exit forget([] { titles.clear(); });
  nodesTraced = 0;
  Trace trace(Trace::Constants::Small);
  Tensors results = function(addInputs(trace, specs));
  for (Tensor &result : results)
    result = prim::strong(result);
  Program program = trace.finish(results);
  foldWeights(program);
  const OpScope *scope = OpScope::current();
  return GraphState::make(program, {.specs = specs,
                                    .origin = scope ? scope->where() : Location::unknown(),
                                    .inputNames = std::move(labels.inputs),
                                    .resultNames = std::move(labels.results)});
}

Tensor nameValue(const Tensor &x, const std::string &label) {
  return label.empty() || isShapeArithmetic(x) ? x : name(x, label);
}

} // namespace graphjit::importing
