// Sizes and shapes.

#include "compiler/frontend/Primitives.h"
#include "compiler/frontend/TensorImpl.h"
#include "llvm/ADT/StringExtras.h"

#include <ostream>

namespace graphjit {

using namespace detail;

namespace {

std::string show(const Size &size) { return size.is_static() ? std::to_string(size.value()) : "?"; }

template <typename Op>
Size traced(const Size &lhs, const Size &rhs) {
  return Size::dynamic(prim::binary<Op>(lhs, rhs), Location::unknown());
}

/// `overflows` is one of LLVM's checked operations.
template <typename Op>
Size exact(auto overflows, const char *symbol, const Size &lhs, const Size &rhs) {
  if (!lhs.is_static() || !rhs.is_static())
    return traced<Op>(lhs, rhs);
  int64_t result = 0;
  if (overflows(lhs.value(), rhs.value(), result))
    throw MemoryError(
        formatv("the size {0} {1} {2} overflows 64 bits", show(lhs), symbol, show(rhs)));
  return result;
}

} // namespace

Tensor::Tensor(const Size &size) : Tensor(size.is_static() ? Tensor(size.value_) : size.traced_) {}

Size::Size(const Tensor &scalar, Location where) : Size(dynamic(scalar, where)) {
  OpScope scope("size", where);
  if (!is_static() && scalar.is_weak())
    throw TypeError("a traced number is used as a size or an axis; make it a static argument "
                    "(gj::Static, or static_argnames in Python), or say gj::Size::dynamic");
}

Size Size::dynamic(const Tensor &scalar, Location where) {
  OpScope scope("size", where);
  if (scalar.ndim() != 0 || !is_integer(scalar.dtype()))
    throw TypeError("a size must be an integer scalar, not " + prim::describe(scalar));
  if (std::optional<int64_t> known = prim::knownInteger(scalar))
    return *known;
  Size size;
  size.traced_ = prim::weak(scalar, false);
  return size;
}

int64_t Size::value(Location where) const {
  if (is_static())
    return value_;
  OpScope scope("size", where.is_known() ? where : implOf(traced_).origin);
  throw TypeError("a static number is needed, but only a run can tell this size; write "
                  "gj::Tensor(size) to compare it, keep it a gj::Size in a shape, or make it "
                  "static (gj::Static, or static_argnames in Python)");
}

Size Size::plus(const Size &other) const {
  if (is(0) || other.is(0))
    return is(0) ? other : *this;
  return exact<ir::AddOp>(llvm::AddOverflow<int64_t>, "+", *this, other);
}

Size Size::minus(const Size &other) const {
  if (other.is(0))
    return *this;
  return exact<ir::SubOp>(llvm::SubOverflow<int64_t>, "-", *this, other);
}

Size Size::times(const Size &other) const {
  if (is(1) || other.is(1))
    return is(1) ? other : *this;
  return exact<ir::MulOp>(llvm::MulOverflow<int64_t>, "*", *this, other);
}

Size Size::divided_by(const Size &other) const {
  if (other.is(0))
    throw ZeroDivisionError("the size " + show(*this) + " is divided by zero");
  if (other.is(1) || other.is(-1))
    return times(other);
  if (is_static() && other.is_static())
    return llvm::divideFloorSigned(value_, other.value_);
  return traced<ir::FloorDivOp>(*this, other);
}

Size Size::modulo(const Size &other) const { return minus(divided_by(other).times(other)); }

Size Size::at_least(const Size &other) const {
  if (is_static() && other.is_static())
    return std::max(value_, other.value_);
  return traced<ir::MaxOp>(*this, other);
}

Size Size::at_most(const Size &other) const {
  if (is_static() && other.is_static())
    return std::min(value_, other.value_);
  return traced<ir::MinOp>(*this, other);
}

std::ostream &operator<<(std::ostream &out, const Size &size) { return out << show(size); }

bool Shape::is_static() const { return llvm::all_of(*this, std::mem_fn(&Size::is_static)); }

Size Shape::product() const {
  Size fixed = 1;
  Size varying = 1;
  for (const Size &size : *this) {
    Size &part = size.is_static() ? fixed : varying;
    part = part * size;
  }
  return varying * fixed;
}

std::string to_string(const Shape &shape) {
  return "(" + llvm::join(llvm::map_to_vector(shape, show), ", ") +
         (shape.size() == 1 ? ",)" : ")");
}

std::ostream &operator<<(std::ostream &out, const Shape &shape) { return out << to_string(shape); }

} // namespace graphjit
