#include "runtime/core/Fork.h"

#include "runtime/core/Allocator.h"

namespace graphjit::runtime {
namespace {

/// New readers wait behind a writer, so busy threads cannot put a fork off for ever.
constexpr pthread_rwlock_t open_gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

/// Shared by the threads that delay forks, and held alone by one that forks.
pthread_rwlock_t gate = open_gate;
constinit thread_local int32_t delays = 0;
uint32_t forks = 0;

void close_gate() { pthread_rwlock_wrlock(&gate); }

void reopen_in_parent() { pthread_rwlock_unlock(&gate); }

void reopen_in_child() {
  gate = open_gate;
  ++forks;
}

[[gnu::constructor]] void watch_forks() {
  // Work that delays a fork may allocate, so the gate must close before the allocator locks its
  // pool. This makes the allocator register first, and the last to register runs first.
  reserved_bytes();
  pthread_atfork(close_gate, reopen_in_parent, reopen_in_child);
}

} // namespace

uint32_t fork_count() { return forks; }

void ForkDelay::begin() {
  if (delays++ == 0)
    pthread_rwlock_rdlock(&gate);
}

void ForkDelay::end() {
  if (--delays == 0)
    pthread_rwlock_unlock(&gate);
}

} // namespace graphjit::runtime
