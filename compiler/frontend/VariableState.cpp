#include "compiler/frontend/VariableState.h"

#include <graphjit/cancel.h>
#include <graphjit/distributed.h>

#include "compiler/frontend/Devices.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/SmallVectorExtras.h"

#include <condition_variable>
#include <mutex>

namespace graphjit::detail {

/// A thread, as other threads see it under the lock.
struct Writer {
  ArrayRef<VariableState *> awaited;
};

namespace {

struct Shared {
  runtime::Mutex mutex;
  std::condition_variable_any released;
  std::vector<const Writer *> queue;
  /// That of the threads that wait.
  runtime::Process process;
};

Shared &shared() {
  static auto &instance = *new Shared;
  return instance;
}

thread_local Writer self;
thread_local const Turn *innermostTurn = nullptr;

bool overlap(ArrayRef<VariableState *> lhs, ArrayRef<VariableState *> rhs) {
  return llvm::any_of(lhs,
                      [&](VariableState *variable) { return llvm::is_contained(rhs, variable); });
}

/// Locks the turns. In the child of a fork, those who waited for one are gone.
std::unique_lock<runtime::Mutex> lockTurns() {
  auto &[mutex, released, queue, process] = shared();
  std::unique_lock lock(mutex);
  if (!std::exchange(process, {}).is_current()) {
    // The destructor would wait for them.
    std::construct_at(&released);
    queue.clear();
  }
  return lock;
}

/// No turn outlasts a fork.
const Writer *writerOf(const VariableState *variable) {
  return variable->turnProcess.is_current() ? variable->writer : nullptr;
}

bool hasOwnDraft(const VariableState *variable) {
  return variable->writer == &self && variable->draft.has_value();
}

/// Whether the writer of `variable` waits for this thread, be it through others. No cycle exists
/// without this thread, since the one that would have closed it has raised.
bool waitsForSelf(const VariableState *variable) {
  const Writer *writer = writerOf(variable);
  return writer == &self || (writer && llvm::any_of(writer->awaited, waitsForSelf));
}

} // namespace

std::vector<Tensor> publishedValues(ArrayRef<VariableState *> variables) {
  for (const VariableState *variable : variables)
    if (int owner = variable->owner; owner != kEveryRank && owner != distributed::rank())
      throw ValueError(
          formatv("{0} lives on rank {1}, and this is rank {2}; read it there, or first "
                  "call distributed.broadcast_variables on all ranks",
                  variable->describe(), owner, distributed::rank()));
  return localValues(variables);
}

std::vector<Tensor> localValues(ArrayRef<VariableState *> variables) {
  std::vector<Tensor> values;
  values.reserve(variables.size());
  std::scoped_lock lock(shared().mutex);
  for (const VariableState *variable : variables)
    values.push_back(hasOwnDraft(variable) ? variable->draft : variable->published);
  return values;
}

void publishValues(ArrayRef<VariableState *> variables, llvm::MutableArrayRef<Tensor> values) {
  // Tensors end outside the lock.
  std::vector<Tensor> stale;
  std::scoped_lock lock(shared().mutex);
  for (auto [variable, value] : llvm::zip_equal(variables, values)) {
    variable->device.store(implOf(value).device, std::memory_order_relaxed);
    variable->owner.store(kEveryRank, std::memory_order_relaxed);
    std::swap(variable->published, value);
    if (variable->draft.has_value())
      stale.push_back(std::exchange(variable->draft, {}));
    if (!variable->replicas.empty())
      llvm::append_range(stale, std::exchange(variable->replicas, {}));
  }
}

void draftValues(ArrayRef<VariableState *> variables, llvm::MutableArrayRef<Tensor> values) {
  std::scoped_lock lock(shared().mutex);
  for (auto [variable, value] : llvm::zip_equal(variables, values)) {
    variable->owner.store(kEveryRank, std::memory_order_relaxed);
    std::swap(variable->draft, value);
  }
}

Tensor replicaOf(VariableState &variable, const Tensor &value, gj_device device) {
  auto isThere = [&](const Tensor &x) { return implOf(x).device == device; };
  if (isThere(value))
    return value;
  auto isCurrent = [&] { return &implOf(variable.published) == &implOf(value); };
  std::unique_lock lock(shared().mutex);
  auto found = llvm::find_if(variable.replicas, isThere);
  if (found != variable.replicas.end() && isCurrent())
    return *found;
  lock.unlock();
  Tensor replica = moveTo(device, value);
  lock.lock();
  if (isCurrent() && llvm::none_of(variable.replicas, isThere))
    variable.replicas.push_back(replica);
  return replica;
}

Turn::Turn(ArrayRef<VariableState *> assigned, ArrayRef<VariableState *> used)
    : assigned(assigned), used(used), outer(innermostTurn) {
  for (const Turn *running = outer; running; running = running->outer)
    for (VariableState *variable : assigned)
      if (llvm::is_contained(running->used, variable))
        throw ValueError("a callback assigns " + variable->describe() +
                         " that the running call uses; return the value, and assign it there");
  if (!assigned.empty())
    wait();
  innermostTurn = this;
}

void Turn::wait() const {
  std::unique_lock lock = lockTurns();
  std::vector<const Writer *> &queue = shared().queue;
  self.awaited = assigned;
  queue.push_back(&self);
  llvm::scope_exit leave([&] {
    if (!lock)
      lock.lock();
    self.awaited = {};
    llvm::erase(queue, &self);
  });

  // A thread inside a call may hold what those before it wait for, so it does not queue.
  auto mustWait = [&] {
    return llvm::any_of(assigned, writerOf) ||
           (!outer &&
            std::any_of(queue.begin(), llvm::find(queue, &self),
                        [&](const Writer *other) { return overlap(other->awaited, assigned); }));
  };
  while (mustWait()) {
    for (const VariableState *variable : assigned)
      if (waitsForSelf(variable))
        throw ValueError("a callback assigns " + variable->describe() +
                         " that another call holds while it waits for this one");
    shared().released.wait_for(lock, std::chrono::milliseconds(1));
    lock.unlock();
    if (CancelScope::requested())
      throw Cancelled("the call was cancelled while it waited for a variable");
    lock = lockTurns();
  }
  for (VariableState *variable : assigned) {
    variable->writer = &self;
    variable->turnProcess = {};
    // One is left only by a thread that a fork has ended.
    variable->draft = {};
  }
}

Turn::~Turn() {
  innermostTurn = outer;
  if (assigned.empty())
    return;
  // A call that fails in a callback has published nothing since.
  SmallVector<VariableState *> drafted = llvm::filter_to_vector(assigned, hasOwnDraft);
  if (!drafted.empty()) {
    auto drafts = llvm::map_to_vector(drafted, std::mem_fn(&VariableState::draft));
    publishValues(drafted, drafts);
  }
  std::unique_lock lock = lockTurns();
  for (VariableState *variable : assigned)
    variable->writer = nullptr;
  if (!shared().queue.empty())
    shared().released.notify_all();
}

} // namespace graphjit::detail
