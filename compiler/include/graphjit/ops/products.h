// Sums of products. Operands are promoted, and those of booleans are ors of ands.

#pragma once

#include <graphjit/ops/options.h>

namespace graphjit {

/// Python's `@`: products of the last two axes, with leading axes broadcast. A vector is a row on
/// the left and a column on the right.
GRAPHJIT_API Tensor matmul(const Operand &lhs, const Operand &rhs);
/// NumPy's `dot`: contracts the last axis of `lhs` with the last but one, or only, axis of `rhs`.
GRAPHJIT_API Tensor dot(const Operand &lhs, const Operand &rhs);
/// The product of each element of `lhs` with each of `rhs`, as a matrix.
GRAPHJIT_API Tensor outer(const Operand &lhs, const Operand &rhs);
/// The Kronecker product: a block `lhs[i] * rhs` for each element of `lhs`.
GRAPHJIT_API Tensor kron(const Operand &lhs, const Operand &rhs);
/// Dot products along an axis, with the other axes broadcast.
GRAPHJIT_API Tensor vecdot(const Tensor &lhs, const Tensor &rhs, int64_t axis = -1,
                           Location where = {});
inline Tensor vecdot(const Tensor &lhs, const Tensor &rhs, AxisOptions options,
                     Location where = {}) {
  return vecdot(lhs, rhs, options.axis, where);
}

/// Contracts the last `count` axes of `lhs` with the first `count` of `rhs`.
GRAPHJIT_API Tensor tensordot(const Tensor &lhs, const Tensor &rhs, int64_t count = 2,
                              Location where = {});
/// Contracts each of `lhs_axes` with the same place of `rhs_axes`.
GRAPHJIT_API Tensor tensordot(const Tensor &lhs, const Tensor &rhs, const Axes &lhs_axes,
                              const Axes &rhs_axes, Location where = {});

struct ConvolveOptions {
  /// "full" for every overlap, "same" for the length of the longer vector, or "valid" for the
  /// complete overlaps.
  std::string mode = "full";
};
/// The convolution of two vectors. An empty one raises.
GRAPHJIT_API Tensor convolve(const Tensor &lhs, const Tensor &rhs,
                             const ConvolveOptions &options = {}, Location where = {});

namespace detail {
/// The text of an `einsum`, with the line it is on.
struct Subscripts {
  template <std::convertible_to<std::string> T>
  Subscripts(const T &text, Location where = {}) : text(text), where(where) {}

  std::string text;
  Location where;
};
} // namespace detail

/// NumPy's `einsum`, such as "bij,bjk->bik", with `...`, diagonals and an implicit result.
GRAPHJIT_API Tensor einsum(const detail::Subscripts &subscripts,
                           const std::vector<Tensor> &operands);
template <std::convertible_to<Tensor>... Operands>
Tensor einsum(const detail::Subscripts &subscripts, const Operands &...operands) {
  return einsum(subscripts, std::vector<Tensor>{operands...});
}

} // namespace graphjit
