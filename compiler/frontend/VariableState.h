// What a `Variable` points to, and how threads share it.

#pragma once

#include <graphjit/variable.h>

#include "compiler/frontend/Setting.h"
#include "compiler/frontend/Type.h"
#include "runtime/abi.h"
#include "runtime/core/Fork.h"

namespace graphjit::detail {

struct Writer;

constexpr int kEveryRank = -1;

struct VariableState {
  static VariableState &of(const Variable &variable) { return *variable.state_; }
  static long handles(const Variable &variable) { return variable.state_.use_count(); }
  /// Such as "the variable `w`".
  std::string describe() const {
    return name.empty() ? "a variable" : "the variable `" + name + "`";
  }

  const Type type;
  const std::string name;
  const Setting trainable;
  /// Whether `Module::freeze` is why it is not trainable.
  const Setting frozen{0};
  /// Whether random numbers have been drawn from it.
  std::atomic<bool> isRandomState = false;
  /// That of the published value.
  std::atomic<gj_device> device = GJ_HOST;
  /// The one rank whose published value is current, or `kEveryRank`.
  std::atomic<int> owner = kEveryRank;

  // One lock guards these in all variables, so that several can change in one step.
  Tensor published{};
  /// Copies of it on other GPUs, where calls have read it.
  std::vector<Tensor> replicas{};
  const Writer *writer = nullptr;
  /// What the writer's callbacks read in its place. The end of the turn publishes it.
  Tensor draft{};
  runtime::Process turnProcess{};
};

/// Raises if another rank owns one of them.
std::vector<Tensor> publishedValues(ArrayRef<VariableState *> variables);
/// What this rank holds, be it stale.
std::vector<Tensor> localValues(ArrayRef<VariableState *> variables);
/// Exchanges `values` with those of `variables`, whose turn the caller has. They then have no
/// owner.
void publishValues(ArrayRef<VariableState *> variables, llvm::MutableArrayRef<Tensor> values);
/// The same for their drafts.
void draftValues(ArrayRef<VariableState *> variables, llvm::MutableArrayRef<Tensor> values);
/// `value`, which `variable` has published, on a GPU. The copy lasts until the next assignment.
Tensor replicaOf(VariableState &variable, const Tensor &value, gj_device device);

/// The right to assign some variables. It is granted for all at once, first come first served.
class Turn {
public:
  /// Waits. Raises if that would never end, or if a call that this thread is in uses a variable in
  /// `assigned`. Both lists must outlive the turn.
  Turn(ArrayRef<VariableState *> assigned, ArrayRef<VariableState *> used);
  ~Turn();
  Turn(const Turn &) = delete;
  Turn &operator=(const Turn &) = delete;

private:
  void wait() const;

  const ArrayRef<VariableState *> assigned;
  const ArrayRef<VariableState *> used;
  const Turn *const outer;
};

} // namespace graphjit::detail
