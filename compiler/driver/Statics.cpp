// Makes the static objects of this library, which are mostly those of LLVM and MLIR, safe beside a
// thread that forks or exits. The linker sends the calls that begin and end their lives here.

#include "runtime/core/Fork.h"

#include "llvm/Support/raw_ostream.h"

using graphjit::runtime::ForkDelay;

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's names.
extern "C" {

int __real___cxa_guard_acquire(int64_t *guard);
void __real___cxa_guard_release(int64_t *guard);
void __real___cxa_guard_abort(int64_t *guard);

/// The child of a fork would wait for ever at a static that another thread was initialising.
int __wrap___cxa_guard_acquire(int64_t *guard) {
  ForkDelay::begin();
  int mustInitialize = __real___cxa_guard_acquire(guard);
  if (!mustInitialize)
    ForkDelay::end();
  return mustInitialize;
}

void __wrap___cxa_guard_release(int64_t *guard) {
  __real___cxa_guard_release(guard);
  ForkDelay::end();
}

void __wrap___cxa_guard_abort(int64_t *guard) {
  __real___cxa_guard_abort(guard);
  ForkDelay::end();
}

/// LLVM makes each `ManagedStatic` under one lock, for which the child would wait likewise.
void __real__ZNK4llvm17ManagedStaticBase21RegisterManagedStaticEPFPvvEPFvS1_E(
    void *self, void *(*create)(), void (*destroy)(void *));
void __wrap__ZNK4llvm17ManagedStaticBase21RegisterManagedStaticEPFPvvEPFvS1_E(
    void *self, void *(*create)(), void (*destroy)(void *)) {
  ForkDelay delay;
  __real__ZNK4llvm17ManagedStaticBase21RegisterManagedStaticEPFPvvEPFvS1_E(self, create, destroy);
}

/// None is destroyed, since another thread may still be compiling while the process exits.
int __wrap___cxa_atexit(void (*)(void *), void *, void *) { return 0; }
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

/// The one destructor that matters: it writes what is buffered, and reports if that fails.
[[gnu::destructor]] static void endStandardOutput() { std::destroy_at(&llvm::outs()); }
