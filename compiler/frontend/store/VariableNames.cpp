#include "compiler/frontend/store/VariableNames.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallPtrSet.h"
#include "llvm/ADT/StringSet.h"

namespace graphjit::detail {

std::vector<std::pair<Variable, std::string>>
nameVariables(const std::map<std::string, Graph> &graphs, const StateTree &tree) {
  std::vector<std::pair<Variable, std::string>> named;
  llvm::SmallPtrSet<const void *, 32> done;
  llvm::StringSet<> taken;
  auto add = [&](const Variable &variable, const std::string &name) {
    if (done.contains(variable.id()) || name.empty() || !taken.insert(name).second)
      return;
    done.insert(variable.id());
    named.emplace_back(variable, name);
  };
  std::vector<Variable> all;
  for (const StateLeaf &leaf : leaves_of(tree)) {
    if (!leaf.variable)
      continue;
    if (taken.contains(leaf.name))
      throw ValueError("two variables of the tree have the name `" + leaf.name + "`");
    add(all.emplace_back(*leaf.variable), leaf.name);
  }
  for (const auto &[name, graph] : graphs)
    llvm::append_range(all, graph.variables());

  // Numbered names come last, so that they take no name that a variable has.
  for (const Variable &variable : all)
    add(variable, variable.name());
  llvm::StringMap<int> counts;
  for (const Variable &variable : all) {
    std::string stem = variable.name().empty() ? "variable" : variable.name();
    while (!done.contains(variable.id()))
      add(variable, stem + "_" + std::to_string(++counts[stem]));
  }
  return named;
}

} // namespace graphjit::detail
