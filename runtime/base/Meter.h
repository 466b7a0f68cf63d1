// Where the time of a pipeline goes.

#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

namespace graphjit::runtime {

/// A clock that is cheap enough to read for each element, in units of its own.
inline int64_t ticks() {
#ifdef __x86_64__
  return static_cast<int64_t>(__builtin_ia32_rdtsc());
#else
  return std::chrono::steady_clock::now().time_since_epoch().count();
#endif
}

/// A sum that any thread may add to or read.
class Counter {
public:
  void operator+=(int64_t amount) { value.fetch_add(amount, std::memory_order_relaxed); }
  int64_t get() const { return value.load(std::memory_order_relaxed); }

private:
  std::atomic<int64_t> value = 0;
};

/// The measurements of one stage, over all its epochs.
struct Meter {
  explicit Meter(const char *name) : name(name) {}

  Meter &input(size_t slot, const char *stage) {
    std::scoped_lock lock(mutex);
    std::unique_ptr<Meter> &meter = inputs[{slot, stage}];
    if (!meter)
      meter = std::make_unique<Meter>(stage);
    return *meter;
  }

  void note_buffer(size_t held, size_t room) {
    filled += static_cast<int64_t>(held);
    offered += static_cast<int64_t>(room);
  }

  const char *const name;
  Counter elements;
  /// Ticks that one thread at a time can spend, and those that all threads share.
  Counter serial;
  Counter parallel;
  /// Sums over the times that an element was taken from the stage's buffer.
  Counter filled;
  Counter offered;

  mutable std::mutex mutex;
  std::map<std::pair<size_t, std::string>, std::unique_ptr<Meter>> inputs;
};

/// While it lives, this thread's time goes to `account`, if any, and not to the one before.
class Charge {
public:
  explicit Charge(Counter *account) : outer(switch_to(account)) {}
  ~Charge() { switch_to(outer); }
  Charge(const Charge &) = delete;
  Charge &operator=(const Charge &) = delete;

private:
  static Counter *switch_to(Counter *account) {
    static constinit thread_local struct {
      Counter *account;
      int64_t since;
    } running{};
    auto [before, since] = std::exchange(running, {account, ticks()});
    if (before)
      *before += running.since - since;
    return before;
  }

  Counter *outer;
};

} // namespace graphjit::runtime
