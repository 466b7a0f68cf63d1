// The compiled forms of one function, which threads share.

#pragma once

#include "runtime/core/Fork.h"

#include <atomic>
#include <mutex>
#include <thread>
#include <utility>

namespace graphjit::detail {

/// A recursive lock that is held while the user's code runs. So the wait for it can be cancelled,
/// and it is free in the child of a fork.
class CompileLock {
public:
  void lock();
  void unlock();

private:
  bool tryLock();

  runtime::Mutex mutex;
  runtime::Process process;
  std::thread::id holder;
  int depth = 0;
};

/// Variants are only ever added, so a call finds its own without a lock.
template <typename Variant>
class Variants {
public:
  Variants() = default;
  Variants(const Variants &) = delete;
  Variants &operator=(const Variants &) = delete;
  ~Variants() {
    for (const Node *node = newest; node;)
      delete std::exchange(node, node->older);
  }

  /// The newest that `fits`, or else the one that `make` gives. One thread makes a variant at a
  /// time, and the others may then use its work.
  const Variant &findOrMake(const auto &fits, const auto &make) {
    if (const Variant *variant = find(fits))
      return *variant;
    std::scoped_lock lock(compiling);
    if (const Variant *variant = find(fits))
      return *variant;
    auto *node = new Node{make(), nullptr};
    while (!newest.compare_exchange_weak(node->older, node)) {
    }
    return node->variant;
  }

  int size() const {
    int count = 0;
    for (const Node *node = newest; node; node = node->older)
      ++count;
    return count;
  }

private:
  struct Node {
    const Variant variant;
    const Node *older;
  };

  const Variant *find(const auto &fits) const {
    for (const Node *node = newest; node; node = node->older)
      if (fits(node->variant))
        return &node->variant;
    return nullptr;
  }

  CompileLock compiling;
  std::atomic<const Node *> newest = nullptr;
};

} // namespace graphjit::detail
