// The child of a fork would wait for ever at a function-local static that another thread was
// initialising, and MLIR has one for nearly every type and op. So the linker sends the guards of
// all in this library here.

#include "runtime/core/Fork.h"

using graphjit::runtime::ForkDelay;

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's names.
extern "C" {

int __real___cxa_guard_acquire(int64_t *guard);
void __real___cxa_guard_release(int64_t *guard);
void __real___cxa_guard_abort(int64_t *guard);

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
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
