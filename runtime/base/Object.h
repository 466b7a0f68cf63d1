// What handles point to: strings, datasets, iterators and queues.

#pragma once

#include "runtime/abi.h"

#include <absl/strings/string_view.h>

#include <atomic>
#include <utility>

namespace graphjit::runtime {

/// Counts its own references, so that a bare handle is enough to keep it.
class Object : public gj_handle {
public:
  explicit Object(absl::string_view text) : gj_handle{text.data(), std::ssize(text)} {}
  Object(const Object &) = delete;
  Object &operator=(const Object &) = delete;
  virtual ~Object() = default;

  /// Datasets and strings never change, and the others lock themselves.
  static Object *of(const gj_handle *handle) {
    return const_cast<Object *>(static_cast<const Object *>(handle));
  }

  void retain() const { references.fetch_add(1, std::memory_order_relaxed); }
  void release() const {
    if (references.fetch_sub(1, std::memory_order_acq_rel) == 1 && !is_inherited())
      delete this;
  }

  /// Whether it has threads, locks or files, and those are of a process that this one was forked
  /// from. It then refuses all use, and never ends.
  virtual bool is_inherited() const { return false; }

private:
  mutable std::atomic<int64_t> references = 0;
};

/// A counted pointer to an object, or null.
template <typename T>
class Ref {
public:
  Ref() = default;
  Ref(T *object) : object(object) {
    if (object)
      object->retain();
  }
  Ref(const Ref &other) : Ref(other.object) {}
  Ref(Ref &&other) noexcept : object(other.detach()) {}
  template <typename U>
  Ref(Ref<U> other) : object(other.detach()) {}
  Ref &operator=(Ref other) noexcept {
    std::swap(object, other.object);
    return *this;
  }
  ~Ref() {
    if (object)
      object->release();
  }

  T *get() const { return object; }
  T *operator->() const { return object; }
  T &operator*() const { return *object; }
  explicit operator bool() const { return object != nullptr; }

private:
  template <typename>
  friend class Ref;
  T *detach() { return std::exchange(object, nullptr); }

  T *object = nullptr;
};

template <typename T, typename... Args>
Ref<T> make(Args &&...args) {
  return new T(std::forward<Args>(args)...);
}

/// Immutable bytes, which follow the object in its allocation.
class String final : public Object {
public:
  static Ref<const String> copy_of(absl::string_view bytes, Ref<const String> file = {});
  static void operator delete(void *memory) { ::operator delete(memory); }

  /// The file that the bytes are the contents of, for messages.
  const Ref<const String> file;

private:
  String(absl::string_view bytes, Ref<const String> file) : Object(bytes), file(std::move(file)) {}
};

inline absl::string_view text_of(const gj_handle *handle) {
  return handle ? absl::string_view(handle->text, handle->length) : "";
}

} // namespace graphjit::runtime
