// What lets the child of a fork go on. It has only the thread that forked, so whatever the others
// were in the middle of stays half done for good. There are two ways to deal with that: brief work
// delays the fork, and state that is in use for long knows which process it belongs to.

#pragma once

#include <pthread.h>
#include <stdint.h>

namespace graphjit::runtime {

/// The forks that lie between the process that loaded this code and this one.
uint32_t fork_count();

/// The process in which it was made.
class Process {
public:
  bool is_current() const { return forks == fork_count(); }

private:
  uint32_t forks = fork_count();
};

/// While it lives, a fork by another thread waits. That thread may hold any lock of the host's,
/// such as Python's, so the work must not run the user's code or wait for anything that might.
/// These nest.
class ForkDelay {
public:
  ForkDelay() { begin(); }
  ~ForkDelay() { end(); }
  ForkDelay(const ForkDelay &) = delete;
  ForkDelay &operator=(const ForkDelay &) = delete;

  static void begin();
  static void end();
};

/// A mutex that delays forks while it is held, so that a child finds it free and its data whole.
class Mutex {
public:
  constexpr Mutex() = default;
  Mutex(const Mutex &) = delete;
  Mutex &operator=(const Mutex &) = delete;

  void lock() {
    ForkDelay::begin();
    pthread_mutex_lock(&mutex);
  }
  void unlock() {
    pthread_mutex_unlock(&mutex);
    ForkDelay::end();
  }

private:
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
};

} // namespace graphjit::runtime
