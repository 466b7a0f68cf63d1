#include "runtime/hostcalls/Checkpoint.h"

#include <graphjit/checkpoint.h>
#include <graphjit/distributed.h>
#include <graphjit/effects.h>

#include "compiler/frontend/Bridge.h"
#include "compiler/frontend/Devices.h"
#include "compiler/frontend/Primitives.h"
#include "compiler/frontend/Ranks.h"
#include "compiler/frontend/Runnable.h"
#include "compiler/frontend/Trace.h"
#include "compiler/frontend/VariableState.h"
#include "compiler/frontend/store/Tensors.h"
#include "runtime/data/Iterator.h"
#include "runtime/formats/Files.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Regex.h"

namespace graphjit {

using namespace detail;

namespace {

std::string joinNames(llvm::StringRef outer, llvm::StringRef inner) {
  return (outer + (outer.empty() || inner.empty() ? "" : ".") + inner).str();
}

/// The leaves of `tree`, each with a name of its own.
std::vector<StateLeaf> checkedLeaves(const StateTree &tree) {
  std::vector<StateLeaf> leaves = leaves_of(tree);
  if (leaves.empty())
    throw ValueError("the tree holds no variable, iterator or tensor");
  llvm::StringSet<> names;
  for (auto &[name, variable, tensor] : leaves) {
    if (name.empty())
      name = variable && !variable->name().empty() ? variable->name() : "value";
    if (!names.insert(name).second)
      throw ValueError("two parts of the tree have the name `" + name + "`");
    Type type = variable ? VariableState::of(*variable).type : Type::of(tensor);
    if (type.dtype == string || (is_handle(type.dtype) && (variable || !type.dims.empty())))
      throw TypeError(
          formatv("`{0}` is {1}, and a checkpoint holds booleans, numbers and iterators", name,
                  type.str()));
  }
  return leaves;
}

/// The bytes of a checkpoint, and the tensors in them.
struct File {
  explicit File(const std::string &path) {
    runInterruptibly([&] {
      bytes = valueOrRaise(runtime::read_whole_file(path), "cannot read " + path);
      if (bytes.starts_with("\x89GJIT\r\n"))
        throw ValueError(path + " is a saved program, not a checkpoint; `load` reads it");
      tensors = valueOrRaise(runtime::parse_safetensors({bytes}), "cannot read " + path);
    });
  }

  std::string bytes;
  runtime::StoredTensors tensors;
};

/// Leaves, of what each rank has saved for itself, that of this rank, under its plain name. Returns
/// the number of those ranks if the job now has another, and then leaves none.
std::optional<int> keepOwnRank(runtime::StoredTensors &tensors) {
  std::optional<int> otherSize;
  runtime::StoredTensors kept;
  llvm::Regex pattern("^(.*)@[0-9]{1,6}/([0-9]{1,6})$");
  for (const auto &[name, tensor] : tensors) {
    SmallVector<llvm::StringRef> parts;
    if (!pattern.match(name, &parts))
      kept.emplace(name, tensor);
    else if (int size = std::stoi(parts[2].str()); size != distributed::size())
      otherSize = size;
    else if (name == runtime::name_on_rank(parts[1].str(), distributed::rank(), size))
      kept.emplace(parts[1], tensor);
  }
  tensors = std::move(kept);
  return otherSize;
}

runtime::StoredTensors renamed(const runtime::StoredTensors &tensors,
                               const std::map<std::string, std::string> &renames) {
  runtime::StoredTensors result;
  llvm::StringSet<> matched;
  for (const auto &[old, tensor] : tensors) {
    std::string name = old;
    // Of the prefixes of a name, the longest comes last.
    for (const auto &[from, to] : renames) {
      llvm::StringRef rest = old;
      if (rest.consume_front(from) && (from.empty() || rest.empty() || rest.consume_front("."))) {
        name = joinNames(to, rest);
        matched.insert(from);
      }
    }
    if (!result.emplace(name, tensor).second)
      throw ValueError("the renaming gives two tensors of the file the name `" + name + "`");
  }
  for (const auto &[from, to] : renames)
    if (!matched.contains(from))
      throw ValueError("cannot rename `" + from +
                       "`: no name in the file is that or lies under it");
  return result;
}

/// A host number has no width, so any scalar of its kind will do.
bool canRestore(const Type &type, const Type &stored) {
  if (!type.isWeakScalar())
    return type == stored;
  return stored.dims.empty() &&
         (is_floating(type.dtype) ? is_floating(stored.dtype) : is_integer(stored.dtype));
}

/// Gathers all that a restore would change, and all that stands in its way.
class Restorer {
public:
  Restorer(const std::vector<StateLeaf> &leaves, runtime::StoredTensors tensors) {
    for (const StateLeaf &leaf : leaves) {
      auto found = tensors.extract(leaf.name);
      if (!found)
        restored.missing.push_back(leaf.name);
      else if (!leaf.variable && is_handle(leaf.tensor.dtype()))
        prepareIterator(leaf, found.mapped());
      else
        prepareValue(leaf, found.mapped());
    }
    llvm::append_range(restored.unexpected, llvm::make_first_range(tensors));
  }

  /// A line for each problem.
  std::string problems(const RestoreOptions &options) const {
    std::string lines;
    bool isMissing = !options.allow_missing && !restored.missing.empty();
    bool isUnexpected = !options.allow_unexpected && !restored.unexpected.empty();
    for (const std::string &name : isMissing ? restored.missing : std::vector<std::string>())
      lines += "\n  missing: `" + name + "`";
    for (const std::string &name : isUnexpected ? restored.unexpected : std::vector<std::string>())
      lines += "\n  unexpected: `" + name + "`";
    lines += misfits;
    if (isMissing || isUnexpected)
      lines +=
          "\nto restore a part or under other names, use allow_missing, allow_unexpected or rename";
    return lines;
  }

  Restored commit() {
    Turn turn(variables, variables);
    // Waiting for an iterator can be cancelled, and then those before it go back.
    size_t moved = 0;
    try {
      runInterruptibly([&] {
        for (; moved < positions.size(); ++moved)
          positions[moved].first->take_position(*positions[moved].second);
      });
    } catch (const Cancelled &) {
      for (size_t i = 0; i < moved; ++i)
        positions[i].first->take_position(*positions[i].second);
      throw;
    }
    publishValues(variables, values);
    return std::move(restored);
  }

private:
  /// One object may be in the tree under several names, which must then agree.
  bool isFirstOf(const void *object, const StateLeaf &leaf, const runtime::StoredTensor &stored) {
    auto [first, isNew] = seen.try_emplace(object, leaf.name, stored.bytes);
    if (first->second.second != stored.bytes)
      misfits +=
          formatv("\n  conflicting: `{0}` and `{1}` are one in the tree, and differ in the file",
                  first->second.first, leaf.name);
    return isNew;
  }

  void prepareValue(const StateLeaf &leaf, const runtime::StoredTensor &stored) {
    Type type = leaf.variable ? VariableState::of(*leaf.variable).type : Type::of(leaf.tensor);
    if (!canRestore(type, typeOf(stored))) {
      misfits += formatv("\n  misshapen: `{0}` is {1} in the file, and {2} in the tree", leaf.name,
                         typeOf(stored).str(), type.str());
    } else if (!leaf.variable) {
      restored.tensors.emplace(leaf.name, copyOf(stored));
    } else if (isFirstOf(leaf.variable->id(), leaf, stored)) {
      variables.push_back(&VariableState::of(*leaf.variable));
      values.push_back(moveTo(variables.back()->device, copyOf(stored)));
    }
  }

  void prepareIterator(const StateLeaf &leaf, const runtime::StoredTensor &stored) {
    auto *iterator = objectOf<runtime::Iterator>(leaf.tensor);
    if (!iterator)
      throw TypeError("`" + leaf.name + "` is a resource, but no iterator");
    if (!isFirstOf(iterator, leaf, stored))
      return;
    auto other = runtime::make<runtime::Iterator>(iterator->dataset);
    runInterruptibly([&] {
      try {
        other->restore(stored.bytes);
        positions.emplace_back(iterator, other);
      } catch (const runtime::Archive::Refusal &refusal) {
        misfits += formatv("\n  misshapen: `{0}`: {1}", leaf.name, refusal.message);
      }
    });
  }

  Restored restored;
  std::string misfits;
  std::map<const void *, std::pair<std::string, absl::string_view>> seen;
  std::vector<VariableState *> variables;
  std::vector<Tensor> values;
  /// An iterator of the tree, and one that is where it should go.
  std::vector<std::pair<runtime::Iterator *, runtime::Ref<runtime::Iterator>>> positions;
};

} // namespace

StateTree::StateTree(std::initializer_list<Part> parts) {
  for (const auto &[name, part] : parts)
    add(name, part);
}

void StateTree::add(const std::string &name, const StateTree &part) {
  // By index, as `part` may be this tree.
  for (size_t i = 0, count = part.leaves_.size(); i < count; ++i) {
    leaves_.push_back(part.leaves_[i]);
    leaves_.back().name = joinNames(name, leaves_.back().name);
  }
}

static void saveState(const Tensor &path, const StateTree &tree, bool onAllRanks) {
  if (path.dtype() != string || path.ndim() != 0)
    throw TypeError("the path must be one string, not " + prim::describe(path));
  std::vector<StateLeaf> leaves = checkedLeaves(tree);
  std::vector<Variable> variables;
  for (const StateLeaf &leaf : leaves)
    if (leaf.variable)
      variables.push_back(*leaf.variable);
  std::vector<Tensor> held =
      onAllRanks && !is_tracing() ? valuesFromOwners(variables) : snapshot(variables);

  auto next = held.begin();
  std::vector<std::string> names;
  std::vector<Tensor> values;
  for (const StateLeaf &leaf : leaves) {
    names.push_back(leaf.name);
    values.push_back(leaf.variable ? *next++ : prim::strong(leaf.tensor));
  }
  if (Trace *trace = Trace::current()) {
    Value file = trace->valueOf(path);
    SmallVector<Value> operands = trace->valuesOf(values);
    ir::Builder &builder = trace->builder();
    ir::SaveCheckpointOp::create(
        builder, file, operands,
        builder.getStrArrayAttr(llvm::to_vector_of<llvm::StringRef>(names)), onAllRanks);
    return;
  }
  runInterruptibly([&] {
    SmallVector<gj_tensor> views = llvm::map_to_vector(values, viewOf);
    if (runtime::Failure failure = onAllRanks ? runtime::save_job_checkpoint(
                                                    text(path), names, views, currentLine().c_str())
                                              : runtime::save_checkpoint(text(path), names, views))
      raise(*failure);
  });
}

void save_checkpoint(const Tensor &path, const StateTree &tree, Location where) {
  OpScope scope("save_checkpoint", where);
  saveState(path, tree, /*onAllRanks=*/false);
}

void distributed::save_checkpoint(const Tensor &path, const StateTree &tree, Location where) {
  OpScope scope("save_checkpoint", where);
  saveState(path, tree, /*onAllRanks=*/true);
}

Restored load_checkpoint(const std::string &path, const StateTree &tree,
                         const RestoreOptions &options, Location where) {
  OpScope scope("load_checkpoint", where);
  if (is_tracing())
    throw TypeError("in a trace this would happen once, not in each run; restore before the call");
  std::vector<StateLeaf> leaves = checkedLeaves(tree);
  File file(path);
  std::optional<int> otherSize = keepOwnRank(file.tensors);
  Restorer restorer(leaves, renamed(file.tensors, options.rename));
  std::string problems = restorer.problems(options);
  if (!problems.empty() && otherSize)
    problems +=
        formatv("\nthe iterators and generators that {0} ranks have saved for themselves do "
                "not serve a job of {1}",
                *otherSize, distributed::size());
  if (!problems.empty())
    throw ValueError(path + " does not fit the tree, so nothing is restored:" + problems);
  return restorer.commit();
}

std::map<std::string, Tensor> load_checkpoint(const std::string &path, Location where) {
  OpScope scope("load_checkpoint", where);
  if (is_tracing())
    throw TypeError(
        "in a trace this would read the file once, not in each run; read it beforehand");
  File file(path);
  std::map<std::string, Tensor> tensors;
  for (const auto &[name, stored] : file.tensors)
    tensors.emplace(name, copyOf(stored));
  return tensors;
}

} // namespace graphjit
