// The type of a tensor, without its elements.

#pragma once

#include <graphjit/tensor.h>

namespace graphjit {

class Spec;

namespace detail {
/// A tensor that has only this type, and stands for the spec among the arguments of `trace`.
GRAPHJIT_API Tensor placeholder_of(const Spec &spec);
inline Location location_of(const Spec &spec);
} // namespace detail

/// One size of a `Spec`: a number, `dynamic_size` or `std::nullopt` for any, or a name for any that
/// is the same wherever the name appears.
struct Dim {
  template <detail::Integer T>
  Dim(T size) : size(static_cast<int64_t>(size)) {}
  Dim(const Size &size) : size(size.is_static() ? size.value() : dynamic_size) {}
  Dim(std::nullopt_t) {}
  Dim(std::string name) : name(std::move(name)) {}
  Dim(const char *name) : name(name) {}
  bool operator==(const Dim &) const = default;

  int64_t size = dynamic_size;
  std::string name;
};

/// Such as `Spec({"batch", 3}, float32)`.
class GRAPHJIT_API Spec {
public:
  Spec(std::vector<Dim> shape, DType dtype = float32, Location where = {});
  Spec(std::initializer_list<Dim> shape, DType dtype = float32, Location where = {})
      : Spec(std::vector<Dim>(shape), dtype, where) {}
  Spec(const Shape &shape, DType dtype = float32, Location where = {})
      : Spec(std::vector<Dim>(shape.begin(), shape.end()), dtype, where) {}
  static Spec of(const Tensor &tensor, Location where = {});

  const std::vector<Dim> &shape() const { return shape_; }
  DType dtype() const { return dtype_; }
  bool operator==(const Spec &other) const {
    return dtype_ == other.dtype_ && shape_ == other.shape_;
  }

private:
  friend Location detail::location_of(const Spec &spec);

  std::vector<Dim> shape_;
  DType dtype_;
  Location where_;
};

inline Location detail::location_of(const Spec &spec) { return spec.where_; }

/// Such as "float32[batch, 3]".
GRAPHJIT_API std::string to_string(const Spec &spec);
GRAPHJIT_API std::ostream &operator<<(std::ostream &out, const Spec &spec);

} // namespace graphjit
