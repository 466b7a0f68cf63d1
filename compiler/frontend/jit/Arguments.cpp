#include "compiler/frontend/jit/Arguments.h"

#include "llvm/ADT/StringExtras.h"

namespace graphjit::detail {

using llvm::StringRef;

namespace {

/// Returns whether it has left nothing out.
bool appendPortable(const flat::Structure &structure, flat::Structure &to) {
  bool isWhole = true;
  llvm::append_range(to.codes, structure.codes);
  for (const flat::Constant &constant : structure.constants) {
    if (constant.holds<std::string>())
      to.constants.push_back(constant);
    else if (constant.holds<std::vector<int64_t>>())
      to.constants.push_back(
          flat::Constant::of(to_string(Shape(constant.get<std::vector<int64_t>>()))));
    else if (constant.holds<flat::ElementTypes>())
      appendPortable(constant.get<flat::ElementTypes>().second, to);
    else
      isWhole = false;
  }
  return isWhole;
}

/// `[0]["a"].b` as ".0.a.b".
std::string dotted(StringRef path) {
  std::string text;
  for (char c : path)
    if (c != ']' && c != '"')
      text += c == '[' ? '.' : c;
  return text;
}

bool isPositional(StringRef path) {
  return path.find_first_not_of("0123456789.") == StringRef::npos;
}

/// The name of a leaf of the arguments, such as `arg[0]["a"]`, in its parts.
struct LeafName {
  explicit LeafName(StringRef name) : hasKey(name.contains('"')) {
    std::string text = dotted(name);
    auto [index, rest] = StringRef(text).split('.').second.split('.');
    argument = index.str();
    path = rest.str();
  }

  std::string argument;
  std::string path;
  bool hasKey;
};

/// Moves the leaves of one argument, which start at input `first`, to the inputs of their names.
/// Where either side has only positions, and no key is given, they stay in order.
void orderByName(const Signature &signature, ArrayRef<LeafName> given, size_t first,
                 std::vector<Tensor> &leaves) {
  bool hasKeys = llvm::any_of(given, std::mem_fn(&LeafName::hasKey));
  if (!hasKeys && llvm::all_of(given, [](const LeafName &leaf) { return isPositional(leaf.path); }))
    return;
  SmallVector<std::string> inputs;
  SmallVector<Tensor> ordered;
  SmallVector<bool> isTaken(given.size());
  bool hasPaths = false;
  for (size_t i = 0; i < given.size(); ++i) {
    const std::string &name = inputs.emplace_back(dotted(signature.inputName(first + i)));
    StringRef path = StringRef(name).split('.').second;
    hasPaths |= !isPositional(path);
    for (auto [j, leaf] : llvm::enumerate(given)) {
      if (!isTaken[j] && !leaf.path.empty() && (leaf.path == path || leaf.path == name)) {
        isTaken[j] = true;
        ordered.push_back(leaves[first + j]);
        break;
      }
    }
  }
  if (ordered.size() == given.size()) {
    llvm::move(ordered, leaves.begin() + static_cast<ptrdiff_t>(first));
    return;
  }
  if (hasKeys || hasPaths)
    throw TypeError(
        formatv("argument {0} has the keys `{1}`, but the inputs in their place are "
                "named `{2}`; pass the keys that were traced, or the tensors in order",
                given.front().argument,
                llvm::join(llvm::map_to_vector(given, std::mem_fn(&LeafName::path)), "`, `"),
                llvm::join(inputs, "`, `")));
}

} // namespace

flat::Structure portable(const flat::Structure &structure) {
  flat::Structure result;
  appendPortable(structure, result);
  return result;
}

std::vector<std::string> inputNamesOf(const flat::Tree &arguments) {
  std::vector<std::string> names;
  for (const std::string &name : arguments.names) {
    LeafName leaf(name);
    names.push_back(leaf.path.empty() ? "" : "arg" + leaf.argument + "." + leaf.path);
  }
  return names;
}

std::vector<std::string> resultNamesOf(const flat::Tree &result) {
  std::vector<std::string> names;
  for (const std::string &name : result.names) {
    std::string path = StringRef(dotted(name)).split('.').second.str();
    names.push_back(isPositional(path) ? "" : path);
  }
  return names;
}

std::vector<Tensor> matchArguments(const Signature &signature, const flat::Tree &arguments) {
  const flat::Structure none;
  const flat::Structure &expected = signature.arguments;
  if (arguments.structure != expected) {
    flat::Structure given;
    flat::Structure traced;
    bool isGivenWhole = appendPortable(arguments.structure, given);
    bool isTracedWhole = appendPortable(expected, traced);
    if (!isGivenWhole && isTracedWhole)
      throw TypeError("a module, a variable or another object would be ignored, so leave it out; a "
                      "loaded graph computes with the `variables` of its program");
    if (expected != none && arguments.structure != none && !(isGivenWhole && given == expected))
      throw TypeError("the static arguments, lengths or keys are not those that were traced");
  }
  if (arguments.leaves.size() != signature.specs.size())
    throw TypeError(formatv("takes {0} tensors, but is given {1}", signature.specs.size(),
                            arguments.leaves.size()));

  std::vector<Tensor> leaves = arguments.leaves;
  if (expected != none && arguments.structure != none)
    return leaves;
  SmallVector<LeafName> names(arguments.names.begin(), arguments.names.end());
  for (ArrayRef<LeafName> rest = names; !rest.empty();) {
    ArrayRef<LeafName> parts = rest.take_while(
        [&](const LeafName &leaf) { return leaf.argument == rest.front().argument; });
    orderByName(signature, parts, names.size() - rest.size(), leaves);
    rest = rest.drop_front(parts.size());
  }
  return leaves;
}

} // namespace graphjit::detail
