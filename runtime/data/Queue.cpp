#include "runtime/data/Queue.h"

#include "runtime/base/Waiting.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>

#include <algorithm>

namespace graphjit::runtime {

// `dynamic_cast` knows a final class by the address of its vtable. These keep the one copy of each
// in this library, wherever the object is made.
Queue::~Queue() = default;
Producer::~Producer() = default;

Failure Queue::check_origin() const {
  if (!is_inherited())
    return nullptr;
  return fail({GJ_VALUE_ERROR, "the queue was made before this process was forked, and joins only "
                               "the threads of the parent; make a new one here"});
}

Failure Queue::put(Arrays parts, bool many) {
  if (Failure failure = check_origin())
    return failure;
  if (parts.size() != type.size())
    return fail({GJ_VALUE_ERROR,
                 absl::StrCat("the queue takes ", type.size(), " tensors, not ", parts.size())});
  int64_t count = many && !parts[0].shape().empty() ? parts[0].shape()[0] : 1;
  for (size_t i = 0; i < parts.size(); ++i) {
    ArrayType wanted = type[i];
    if (many)
      wanted.dims.insert(wanted.dims.begin(), count);
    if (!wanted.admits(parts[i].dtype(), parts[i].shape()))
      return fail(
          {GJ_VALUE_ERROR, absl::StrCat("the queue takes ", wanted.str(), ", not ",
                                        ArrayType{parts[i].dtype(), parts[i].shape()}.str())});
  }

  std::unique_lock lock(mutex);
  for (int64_t row = 0; row < count; ++row) {
    wait(changed, lock, [&] { return closed || std::ssize(items) < std::max(capacity, demand); });
    if (closed)
      return closed;
    Item &item = items.emplace_back();
    for (const Array &part : parts)
      item.parts.push_back(many ? part.row(row) : part);
    changed.notify_all();
  }
  return nullptr;
}

Failure Queue::get(Arrays &parts, int64_t count) {
  if (Failure failure = check_origin())
    return failure;
  int64_t wanted = count < 0 ? 1 : count;
  std::unique_lock lock(mutex);
  {
    // Others who still wait renew their demand when they wake.
    absl::Cleanup withdraw = [&] {
      demand = 0;
      changed.notify_all();
    };
    wait(changed, lock, [&] {
      if (demand < wanted) {
        demand = wanted;
        changed.notify_all();
      }
      return closed || std::ssize(items) >= wanted;
    });
  }
  if (std::ssize(items) < wanted)
    return closed;
  std::vector<Item> rows(std::move_iterator(items.begin()),
                         std::move_iterator(items.begin() + wanted));
  for (size_t i = 0; i < rows.size(); ++i)
    rows[i].origin.number = static_cast<int64_t>(i);
  if (Failure failure = check_stackable(rows, "get them one by one")) {
    std::ranges::move(rows, items.begin());
    return failure;
  }
  items.erase(items.begin(), items.begin() + wanted);
  lock.unlock();

  if (count < 0) {
    parts = std::move(rows[0].parts);
    return nullptr;
  }
  for (size_t part = 0; part < type.size(); ++part)
    parts.push_back(stack(rows, part, type[part]));
  return nullptr;
}

void Queue::close(Failure reason) {
  if (is_inherited())
    return;
  std::scoped_lock lock(mutex);
  if (!closed)
    closed = reason ? std::move(reason) : fail({GJ_END_OF_DATA, "the queue is closed"});
  changed.notify_all();
}

int64_t Queue::size() const {
  std::scoped_lock lock(mutex);
  return std::ssize(items);
}

void Producer::fail_all(absl::Span<const gj_tensor> arguments, const Error &error) {
  if (error.status == GJ_CANCELLED || error.status == GJ_END_OF_DATA)
    return;
  for (const gj_tensor &argument : arguments)
    if (argument.dtype == GJ_RESOURCE)
      for (const gj_handle *handle : handles_in(argument))
        if (auto *producer = dynamic_cast<Producer *>(Object::of(handle)))
          producer->queue->close(fail(error));
}

} // namespace graphjit::runtime
