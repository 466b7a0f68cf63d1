#include <graphjit/nn/module.h>

#include "compiler/frontend/VariableState.h"
#include "runtime/core/Fork.h"

#include <mutex>
#include <set>
#include <variant>

namespace graphjit {

using namespace detail;

struct detail::ModuleState {
  using Child = std::variant<Variable, std::shared_ptr<ModuleState>>;

  void add(const std::string &name, Child child) {
    std::scoped_lock lock(mutex);
    if (name.empty() || llvm::is_contained(llvm::make_first_range(children), name))
      throw ValueError("a part of a module needs a name of its own, which \"" + name + "\" is not");
    children.emplace_back(name, std::move(child));
    version.increment();
  }

  /// Visits this module, and all that is in it. Either visitor may be null.
  void walk(const std::string &prefix, function_ref<void(const ModuleState &)> visitModule,
            function_ref<void(const std::string &, const Variable &)> visitVariable) const {
    // A trace that has seen the children depends on them.
    version.get();
    if (visitModule)
      visitModule(*this);
    std::unique_lock lock(mutex);
    std::vector<std::pair<std::string, Child>> present = children;
    lock.unlock();
    for (const auto &[name, child] : present) {
      if (const auto *module = std::get_if<std::shared_ptr<ModuleState>>(&child))
        (*module)->walk(prefix + name + ".", visitModule, visitVariable);
      else if (visitVariable)
        visitVariable(prefix + name, std::get<Variable>(child));
    }
  }

  const Setting training{true};
  const Setting version{0};
  mutable runtime::Mutex mutex;
  std::vector<std::pair<std::string, Child>> children;
};

namespace nn {

Module::Module() : state_(std::make_shared<ModuleState>()) {}

Variable Module::add(const std::string &name, const Variable &part, Location where) {
  OpScope scope("add", where);
  state_->add(name, part);
  return part;
}

void Module::add_module(const std::string &name, const Module &part, Location where) {
  OpScope scope("add", where);
  auto refuseCycle = [&](const ModuleState &inner) {
    if (&inner == state_.get())
      throw ValueError("the part \"" + name + "\" would make the module contain itself");
  };
  part.state_->walk("", refuseCycle, nullptr);
  state_->add(name, part.state_);
}

std::map<std::string, Variable> Module::variables() const {
  std::map<std::string, Variable> found;
  std::set<const void *> seen;
  state_->walk("", nullptr, [&](const std::string &path, const Variable &variable) {
    if (seen.insert(variable.id()).second && !found.emplace(path, variable).second)
      throw ValueError("two variables of a module have the path \"" + path + "\"");
  });
  return found;
}

std::map<std::string, Variable> Module::parameters() const {
  std::map<std::string, Variable> found = variables();
  std::erase_if(found, [](const auto &entry) {
    return !is_floating(entry.second.dtype()) || !entry.second.trainable();
  });
  return found;
}

void Module::freeze() const {
  for (const auto &[path, variable] : parameters()) {
    variable.set_trainable(false);
    VariableState::of(variable).frozen.set(true);
  }
}

void Module::unfreeze() const {
  for (const auto &[path, variable] : variables())
    if (VariableState::of(variable).frozen.get() != 0)
      variable.set_trainable(true);
}

void Module::train(bool training) const {
  state_->walk("", [&](const ModuleState &module) { module.training.set(training); }, nullptr);
}

bool Module::training() const { return state_->training.get() != 0; }

} // namespace nn
} // namespace graphjit
