// A bounded queue between threads.

#pragma once

#include "runtime/base/Element.h"
#include "runtime/core/Fork.h"

#include <condition_variable>
#include <deque>
#include <mutex>

namespace graphjit::runtime {

/// A method that waits may throw `Interrupted`.
class Queue final : public Object {
public:
  Queue(ElementType type, int64_t capacity)
      : Object("<queue>"), type(std::move(type)), capacity(capacity) {}
  ~Queue() override;

  /// Puts one element, or with `many`, each row of the parts. Fails if they are of the wrong type
  /// or the queue is closed.
  Failure put(Arrays parts, bool many);
  /// Gets one element, or with a `count` that is not negative, a stack of that many. Once the queue
  /// is closed and has too few, fails with the reason for which it was.
  Failure get(Arrays &parts, int64_t count = -1);
  /// Wakes all who wait. With no `reason`, that is GJ_END_OF_DATA. The first reason stands.
  void close(Failure reason = nullptr);
  /// Only for the process that made the queue.
  int64_t size() const;

  bool is_inherited() const override { return !process.is_current(); }
  /// Fails if it is.
  Failure check_origin() const;

  const ElementType type;
  const int64_t capacity;

private:
  const Process process;
  mutable std::mutex mutex;
  std::condition_variable changed;
  std::deque<Item> items;
  /// The most that a waiting `get` needs at once, which may be more than the capacity.
  int64_t demand = 0;
  Failure closed;
};

/// What a graph that puts into a queue holds in its place. If the graph's call fails, so does the
/// queue: its consumers get the error and do not wait for ever.
class Producer final : public Object {
public:
  explicit Producer(Ref<Queue> queue) : Object("<queue>"), queue(std::move(queue)) {}
  ~Producer() override;

  /// For whoever calls compiled code. A cancelled call, or one that ran out of data, does nothing.
  static void fail_all(absl::Span<const gj_tensor> arguments, const Error &error);

  const Ref<Queue> queue;
};

} // namespace graphjit::runtime
