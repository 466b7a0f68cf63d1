// Tensors, their sizes, their operators and their indexing.

#pragma once

#include <graphjit/detail/strings.h>
#include <graphjit/dtype.h>
#include <graphjit/error.h>

#include <algorithm>
#include <compare>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace graphjit {

class Selection;
class Shape;
class Size;

namespace detail {
struct Indices;
struct TensorImpl;
struct TensorAccess;
} // namespace detail

/// Stands in `Tensor::static_shape` and in a `Spec` for a size that only a run can tell.
inline constexpr int64_t dynamic_size = -1;

/// An immutable array, cheap to copy. It is concrete, and has elements, or it is traced, and stands
/// for a value of the graph that this thread is building.
///
/// A host number converts to a weak tensor: a scalar, held at 64 bits, that takes the dtype of the
/// tensor it meets, and shows as int64 or float32 when it stands alone.
class GRAPHJIT_API Tensor {
public:
  /// An empty handle, to be assigned to. Any other use raises.
  Tensor() = default;
  template <detail::Element T>
  Tensor(T number) : Tensor(from_number(&number, dtype_of<T>)) {}
  /// A weak integer.
  Tensor(const Size &size);

  Tensor(const Tensor &other) noexcept { at.impl = retain(other.at.impl); }
  Tensor(Tensor &&other) noexcept { std::swap(at.impl, other.at.impl); }
  Tensor &operator=(Tensor other) & noexcept {
    std::swap(at.impl, other.at.impl);
    return *this;
  }
  ~Tensor() {
    if (at.impl)
      release(at.impl);
  }

  /// A copy of dense, row-major elements.
  static Tensor copy_of(const void *data, const Shape &shape, DType dtype, Location where = {});
  /// A view of dense, row-major elements, which must not change. `owner` lives as long as the view.
  static Tensor wrap(const void *data, const Shape &shape, DType dtype,
                     std::shared_ptr<const void> owner, Location where = {});

  bool has_value() const { return at.impl != nullptr; }
  bool is_traced() const;
  bool is_weak() const;

  DType dtype(Location where = {}) const;
  int ndim(Location where = {}) const;
  Shape shape(Location where = {}) const;
  /// The shape, with `dynamic_size` for each size that is traced. It lives as long as the tensor.
  std::span<const int64_t> static_shape(Location where = {}) const;
  /// The number of elements.
  Size size(Location where = {}) const;
  /// The size of one axis; a negative axis counts from the end.
  Size size(int64_t axis, Location where = {}) const;
  /// The number of bytes that the elements take. Raises for strings.
  Size nbytes(Location where = {}) const;

  std::string device(Location where = {}) const;
  Tensor to(std::string_view device, Location where = {}) const;
  Tensor block_until_ready(Location where = {}) const;

  /// The only element, converted as `astype` does.
  template <detail::Element T>
  T item(Location where = {}) const {
    T value;
    read_item(&value, dtype_of<T>, where);
    return value;
  }
  template <std::same_as<std::string> T>
  T item(Location where = {}) const {
    return detail::text(*this, where);
  }
  /// The elements in row-major order, converted as `astype` does.
  template <detail::Element T>
  std::vector<T> to_vector(Location where = {}) const {
    std::vector<std::conditional_t<std::same_as<T, bool>, char, T>> values(count(where));
    read_elements(values.data(), dtype_of<T>);
    if constexpr (std::same_as<T, bool>)
      return {values.begin(), values.end()};
    else
      return values;
  }
  template <std::same_as<std::string> T>
  std::vector<T> to_vector(Location where = {}) const {
    std::vector<std::string_view> views = detail::texts(*this, where);
    return {views.begin(), views.end()};
  }
  /// The elements, dense and row-major. They live as long as the tensor.
  const void *data(Location where = {}) const;
  /// The same, if `T` is their type.
  template <detail::Element T>
  const T *data(Location where = {}) const {
    return static_cast<const T *>(typed_data(dtype_of<T>, where));
  }
  /// Whether the only element is not zero.
  explicit operator bool() const;

  Tensor astype(DType dtype, Location where = {}) const;
  /// One size may be -1, and is worked out.
  Tensor reshape(const Shape &shape, Location where = {}) const;
  /// The axes in reverse order.
  Tensor T(Location where = {}) const;
  /// The last two axes exchanged.
  Tensor mT(Location where = {}) const;

  /// NumPy's indexing: `x[i]`, `x[{i, slice(a, b)}]`, `x[{ellipsis, newaxis}]`, `x[mask]`.
  Tensor operator[](const detail::Indices &indices) const;

  /// `x.at[i].set(v)` and `x.at[i].add(v)` give an updated tensor. So that `at` can be a member
  /// that costs nothing, it is where a tensor keeps its one pointer.
  class GRAPHJIT_API At {
  public:
    Selection operator[](const detail::Indices &indices) const;
    At(const At &) = delete;
    At &operator=(const At &) = delete;

  private:
    friend Tensor;
    friend detail::TensorAccess;
    At() {}
    Tensor tensor() const;
    detail::TensorImpl *impl = nullptr;
  } at;

private:
  static Tensor from_number(const void *number, DType dtype);
  static detail::TensorImpl *retain(detail::TensorImpl *impl) noexcept;
  static void release(detail::TensorImpl *impl) noexcept;
  size_t count(Location where) const;
  void read_item(void *out, DType dtype, Location where) const;
  void read_elements(void *out, DType dtype) const;
  const void *typed_data(DType dtype, Location where) const;
};

/// The elements in nested brackets, or the type of a traced tensor.
GRAPHJIT_API std::string to_string(const Tensor &tensor);
GRAPHJIT_API std::ostream &operator<<(std::ostream &out, const Tensor &tensor);

//===----------------------------------------------------------------------===//
// Sizes
//===----------------------------------------------------------------------===//

namespace detail {
/// A size and either a size or an integer, in any order.
template <typename A, typename B>
concept SizePair = (std::same_as<A, Size> && (std::same_as<B, Size> || Integer<B>)) ||
                   (Integer<A> && std::same_as<B, Size>);
} // namespace detail

/// A size or an offset: a constant, or in a trace possibly a value that only a run can tell.
/// Arithmetic works on both. Whatever needs the number itself, comparisons included, raises for one
/// that is not static.
class GRAPHJIT_API Size {
public:
  Size() = default;
  template <detail::Integer T>
  Size(T value) : value_(static_cast<int64_t>(value)) {}
  /// An integer scalar. A traced host number raises, since it was likely meant to be static.
  Size(const Tensor &scalar, Location where = {});
  /// Any integer scalar.
  static Size dynamic(const Tensor &scalar, Location where = {});

  bool is_static() const { return !traced_.has_value(); }
  /// Whether this is known to be `value`. Never raises.
  bool is(int64_t value) const { return is_static() && value_ == value; }
  int64_t value(Location where = {}) const;
  operator int64_t() const { return value(Location::unknown()); }

  Size at_least(const Size &other) const;
  Size at_most(const Size &other) const;

  // As in Python, `/` rounds down and `%` has the sign of `rhs`.
  template <typename A, detail::SizePair<A> B>
  friend Size operator+(const A &lhs, const B &rhs) {
    return Size(lhs).plus(rhs);
  }
  template <typename A, detail::SizePair<A> B>
  friend Size operator-(const A &lhs, const B &rhs) {
    return Size(lhs).minus(rhs);
  }
  template <typename A, detail::SizePair<A> B>
  friend Size operator*(const A &lhs, const B &rhs) {
    return Size(lhs).times(rhs);
  }
  template <typename A, detail::SizePair<A> B>
  friend Size operator/(const A &lhs, const B &rhs) {
    return Size(lhs).divided_by(rhs);
  }
  template <typename A, detail::SizePair<A> B>
  friend Size operator%(const A &lhs, const B &rhs) {
    return Size(lhs).modulo(rhs);
  }
  template <std::same_as<Size> A>
  friend Size operator-(const A &size) {
    return Size(0).minus(size);
  }

private:
  friend Tensor;
  Size plus(const Size &other) const;
  Size minus(const Size &other) const;
  Size times(const Size &other) const;
  Size divided_by(const Size &other) const;
  Size modulo(const Size &other) const;

  int64_t value_ = 0;
  Tensor traced_;
};

template <typename A, detail::SizePair<A> B>
bool operator==(const A &lhs, const B &rhs) {
  return static_cast<int64_t>(lhs) == static_cast<int64_t>(rhs);
}
template <typename A, detail::SizePair<A> B>
std::strong_ordering operator<=>(const A &lhs, const B &rhs) {
  return static_cast<int64_t>(lhs) <=> static_cast<int64_t>(rhs);
}
/// The number, or "?".
GRAPHJIT_API std::ostream &operator<<(std::ostream &out, const Size &size);

/// The sizes of the axes of a tensor: `{2, 3}`, `{x.size(0), 4}`, `5`, or a vector of integers.
class GRAPHJIT_API Shape : public std::vector<Size> {
public:
  Shape() = default;
  Shape(std::initializer_list<Size> sizes) : vector(sizes) {}
  Shape(std::vector<Size> sizes) : vector(std::move(sizes)) {}
  template <std::input_iterator Iterator>
  Shape(Iterator first, Iterator last) : vector(first, last) {}
  template <detail::Integer T>
  Shape(T size) : vector{Size(size)} {}
  Shape(const Size &size) : vector{size} {}
  template <detail::Integer T>
  Shape(const std::vector<T> &sizes) : vector(sizes.begin(), sizes.end()) {}
  Shape(std::span<const int64_t> sizes) : vector(sizes.begin(), sizes.end()) {}

  bool is_static() const;
  /// The number of elements.
  Size product() const;
  operator std::vector<int64_t>() const { return {begin(), end()}; }
  friend bool operator==(const Shape &lhs, const Shape &rhs) {
    return std::equal(lhs.begin(), lhs.end(), rhs.begin(), rhs.end());
  }
};

/// Such as "(2, ?)".
GRAPHJIT_API std::string to_string(const Shape &shape);
GRAPHJIT_API std::ostream &operator<<(std::ostream &out, const Shape &shape);

//===----------------------------------------------------------------------===//
// Operators
//===----------------------------------------------------------------------===//

/// A tensor, a variable or a number, with the line on which it meets an operator or a function.
struct Operand {
  template <std::convertible_to<Tensor> T>
  Operand(const T &value, Location where = {}) : tensor(convert(value, where)), where(where) {}

  Tensor tensor;
  Location where;

private:
  template <typename T>
  static Tensor convert(const T &value, Location where) {
    if constexpr (requires { requires std::same_as<decltype(value.value(where)), Tensor>; })
      return value.value(where);
    else
      return value;
  }
};

GRAPHJIT_API Tensor operator+(const Operand &x);
GRAPHJIT_API Tensor operator-(const Operand &x);
GRAPHJIT_API Tensor operator~(const Operand &x);

GRAPHJIT_API Tensor operator+(const Operand &lhs, const Operand &rhs);
GRAPHJIT_API Tensor operator-(const Operand &lhs, const Operand &rhs);
GRAPHJIT_API Tensor operator*(const Operand &lhs, const Operand &rhs);
/// True division.
GRAPHJIT_API Tensor operator/(const Operand &lhs, const Operand &rhs);
/// Has the sign of `rhs`, as in Python.
GRAPHJIT_API Tensor operator%(const Operand &lhs, const Operand &rhs);
GRAPHJIT_API Tensor operator&(const Operand &lhs, const Operand &rhs);
GRAPHJIT_API Tensor operator|(const Operand &lhs, const Operand &rhs);
GRAPHJIT_API Tensor operator^(const Operand &lhs, const Operand &rhs);
GRAPHJIT_API Tensor operator<<(const Operand &lhs, const Operand &rhs);
GRAPHJIT_API Tensor operator>>(const Operand &lhs, const Operand &rhs);

// Elementwise, so both sides are evaluated. These take a plain tensor, to be a better match than
// the built-in operators on `bool`.
GRAPHJIT_API Tensor operator!(const Tensor &x);
GRAPHJIT_API Tensor operator&&(const Tensor &lhs, const Operand &rhs);
GRAPHJIT_API Tensor operator||(const Tensor &lhs, const Operand &rhs);
inline Tensor operator&&(const Tensor &x, bool y) { return x && Operand(y, Location::unknown()); }
inline Tensor operator||(const Tensor &x, bool y) { return x || Operand(y, Location::unknown()); }
inline Tensor operator&&(bool x, const Tensor &y) { return y && x; }
inline Tensor operator||(bool x, const Tensor &y) { return y || x; }

GRAPHJIT_API Tensor operator==(const Operand &lhs, const Operand &rhs);
GRAPHJIT_API Tensor operator!=(const Operand &lhs, const Operand &rhs);
GRAPHJIT_API Tensor operator<(const Operand &lhs, const Operand &rhs);
GRAPHJIT_API Tensor operator<=(const Operand &lhs, const Operand &rhs);
GRAPHJIT_API Tensor operator>(const Operand &lhs, const Operand &rhs);
GRAPHJIT_API Tensor operator>=(const Operand &lhs, const Operand &rhs);

// These rebind `x`. Other copies of the tensor keep their value.
inline Tensor &operator+=(Tensor &x, const Operand &y) { return x = Operand(x, y.where) + y; }
inline Tensor &operator-=(Tensor &x, const Operand &y) { return x = Operand(x, y.where) - y; }
inline Tensor &operator*=(Tensor &x, const Operand &y) { return x = Operand(x, y.where) * y; }
inline Tensor &operator/=(Tensor &x, const Operand &y) { return x = Operand(x, y.where) / y; }
inline Tensor &operator%=(Tensor &x, const Operand &y) { return x = Operand(x, y.where) % y; }
inline Tensor &operator&=(Tensor &x, const Operand &y) { return x = Operand(x, y.where) & y; }
inline Tensor &operator|=(Tensor &x, const Operand &y) { return x = Operand(x, y.where) | y; }
inline Tensor &operator^=(Tensor &x, const Operand &y) { return x = Operand(x, y.where) ^ y; }
inline Tensor &operator<<=(Tensor &x, const Operand &y) { return x = Operand(x, y.where) << y; }
inline Tensor &operator>>=(Tensor &x, const Operand &y) { return x = Operand(x, y.where) >> y; }

//===----------------------------------------------------------------------===//
// Indexing
//===----------------------------------------------------------------------===//

/// Python's `start:stop:step`. A bound is an integer scalar, or empty for "to the end".
struct Slice {
  Tensor start;
  Tensor stop;
  int64_t step = 1;
};

namespace detail {
/// One end of a slice, which `{}` and `std::nullopt` leave open.
struct Bound {
  Bound() = default;
  Bound(std::nullopt_t) {}
  template <std::convertible_to<Tensor> T>
  Bound(const T &value) : tensor(Operand(value).tensor) {}

  Tensor tensor;
};
} // namespace detail

/// `slice()` is `:`, `slice(b)` is `:b`, `slice(a, {})` is `a:`, and `slice({}, {}, -1)` is `::-1`.
inline Slice slice() { return {}; }
inline Slice slice(detail::Bound stop) { return {{}, std::move(stop.tensor)}; }
inline Slice slice(detail::Bound start, detail::Bound stop, int64_t step = 1) {
  return {std::move(start.tensor), std::move(stop.tensor), step};
}

inline constexpr struct NewAxis {
} newaxis;
inline constexpr struct Ellipsis {
} ellipsis;

/// What stands between two commas of a subscript.
struct Index {
  enum class Kind : uint8_t { tensor, slice, newaxis, ellipsis };

  /// An integer, or a tensor of integers or booleans.
  template <std::convertible_to<Tensor> T>
  Index(const T &value) : kind(Kind::tensor), tensor(Operand(value).tensor) {}
  Index(Slice slice) : kind(Kind::slice), slice(std::move(slice)) {}
  Index(NewAxis) : kind(Kind::newaxis) {}
  Index(Ellipsis) : kind(Kind::ellipsis) {}

  Kind kind;
  Tensor tensor;
  Slice slice;
};

namespace detail {
/// A whole subscript, with the line it is on.
struct Indices {
  Indices(std::initializer_list<Index> items, Location where = {}) : items(items), where(where) {}
  Indices(std::vector<Index> items, Location where = {}) : items(std::move(items)), where(where) {}
  template <std::convertible_to<Index> T>
  Indices(const T &item, Location where = {}) : items{Index(item)}, where(where) {}

  std::vector<Index> items;
  Location where;
};
} // namespace detail

/// The part `x.at[indices]` of a tensor.
class GRAPHJIT_API Selection {
public:
  Tensor get(Location where = {}) const;
  /// The tensor with this part replaced. Of several values for one element, the last stays.
  [[nodiscard]] Tensor set(const Tensor &value, Location where = {}) const;
  /// The tensor with `value` added to this part. Several values for one element all count.
  [[nodiscard]] Tensor add(const Tensor &value, Location where = {}) const;
  /// The same for a product, a minimum and a maximum.
  [[nodiscard]] Tensor multiply(const Tensor &value, Location where = {}) const;
  [[nodiscard]] Tensor min(const Tensor &value, Location where = {}) const;
  [[nodiscard]] Tensor max(const Tensor &value, Location where = {}) const;
  /// JAX's other name for `multiply`.
  [[nodiscard]] Tensor mul(const Tensor &value, Location where = {}) const {
    return multiply(value, where);
  }

private:
  friend Tensor::At;
  Selection(Tensor base, detail::Indices indices)
      : base_(std::move(base)), indices_(std::move(indices)) {}

  Tensor base_;
  detail::Indices indices_;
};

inline Selection Tensor::At::operator[](const detail::Indices &indices) const {
  return {tensor(), indices};
}

} // namespace graphjit
