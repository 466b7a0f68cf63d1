// What flows through a pipeline: elements, and the errors that take their place.

#pragma once

#include "runtime/base/Object.h"
#include "runtime/core/Elements.h"

#include <absl/container/inlined_vector.h>
#include <absl/status/status.h>
#include <absl/types/span.h>

#include <exception>
#include <memory>
#include <vector>

namespace graphjit::runtime {

using Dims = absl::InlinedVector<int64_t, 3>;

struct ArrayType {
  /// Such as "float32[2, ?]".
  std::string str() const;
  bool admits(gj_dtype dtype, absl::Span<const int64_t> shape) const;
  bool operator==(const ArrayType &) const = default;

  gj_dtype dtype;
  /// Has -1 for a size that varies.
  Dims dims{};
};
using ElementType = std::vector<ArrayType>;

/// A dense tensor. Copies share their elements, so only a new array may be written to.
class Array {
public:
  Array() = default;
  /// Its elements are yet to be set. Throws `std::bad_alloc`.
  Array(gj_dtype dtype, Dims shape);
  /// `owner` keeps the elements, and any objects that they are handles to.
  Array(const gj_tensor &view, Ref<const Object> owner);
  explicit Array(Ref<const String> text);
  explicit Array(int64_t number) : type(GJ_INT64), word(number) {}
  static Array copy_of(const gj_tensor &view);
  /// Sizes that vary are 0.
  static Array zeros(ArrayType type);
  /// Takes over elements that are a block from `allocate`.
  static Array adopt(const gj_tensor &view);

  /// Call once the elements of a new array are set: if they are handles, it keeps their objects.
  void keep_objects();

  gj_dtype dtype() const { return type; }
  const Dims &shape() const { return dims; }
  /// These are valid until the array is moved.
  char *data() const { return pointer ? pointer : reinterpret_cast<char *>(&word); }
  gj_tensor view() const {
    return {data(), const_cast<int64_t *>(dims.data()), static_cast<int32_t>(dims.size()), type};
  }
  int64_t bytes() const { return byte_count(view()); }
  /// The bytes, with those of its strings.
  int64_t footprint() const;
  /// Hints that the array is about to be used.
  void prefetch() const { __builtin_prefetch(owner.get()); }
  /// Shares the elements.
  Array row(int64_t index) const;
  /// What keeps the elements, if anything has to.
  const Object *keeper() const { return owner.get(); }

private:
  gj_dtype type = GJ_BOOL;
  Dims dims;
  /// Null for a scalar that is held in `word`.
  char *pointer = nullptr;
  mutable int64_t word = 0;
  Ref<const Object> owner;
};
using Arrays = absl::InlinedVector<Array, 2>;

/// The elements of a tensor of handles.
inline absl::Span<const gj_handle *> handles_in(const gj_tensor &tensor) {
  return {static_cast<const gj_handle **>(tensor.data), static_cast<size_t>(element_count(tensor))};
}

/// Where an element comes from.
struct Origin {
  /// Such as "a.tfrecord, record 3, offset 120".
  std::string str() const;

  /// Null for an element that is only numbered.
  Ref<const String> file{};
  /// A record counts from 0, and a line from 1.
  int64_t number = 0;
  int64_t offset = 0;
  bool is_line = false;
};

struct Error {
  gj_status status;
  std::string message;
  /// What a function of the host threw, which is what the consumer should get.
  std::exception_ptr cause{};
  /// Whether the fault is in the data, and so `skip_errors` may pass over it.
  bool is_skippable = false;
  /// Whether it stands for exactly one element, so that those after it keep their positions.
  bool holds_place = true;
};
/// Null for success.
using Failure = std::shared_ptr<const Error>;

inline Failure fail(Error error) { return std::make_shared<const Error>(std::move(error)); }
/// The error for bad data or a file that cannot be read, with `place` before the message.
Error error_of(const absl::Status &status, absl::string_view place = "");

struct Item {
  Arrays parts{};
  /// If there is one, the parts mean nothing.
  Failure failure{};
  Origin origin{};
  /// Tells the element from all others in all epochs, to seed the random numbers drawn for it.
  uint64_t key = 0;
};

/// A number that looks random, and differs for each `value` under one `key`. Saved iterators rely
/// on it staying as it is.
constexpr uint64_t mix(uint64_t key, uint64_t value) {
  auto scramble = [](uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
  };
  return scramble(scramble(key) + (value + 1) * 0x9E3779B97F4A7C15);
}

/// Part `part` of each row, along a new first axis. With `padding`, a scalar, the rows may differ
/// in shape and are filled up to the largest; without, they must not.
Array stack(absl::Span<const Item> rows, size_t part, const ArrayType &type,
            const Array *padding = nullptr);
/// Why `rows` cannot be stacked without padding, if so.
Failure check_stackable(absl::Span<const Item> rows, absl::string_view advice);

} // namespace graphjit::runtime
