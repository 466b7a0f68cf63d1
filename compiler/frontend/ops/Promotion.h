// Brings the operands of an op to the dtype that it computes in.

#pragma once

#include "compiler/frontend/Primitives.h"

namespace graphjit::detail {

using prim::Tensors;

/// `operands` in their common dtype. None is weak.
Tensors promote(Tensors operands);

/// The operands in their common dtype, but still weak if both are.
std::pair<Tensor, Tensor> unify(const Tensor &lhs, const Tensor &rhs);
/// The same, with float32 in place of booleans and integers.
std::pair<Tensor, Tensor> unifyAsFloats(const Tensor &lhs, const Tensor &rhs);

inline DType floatFor(DType dtype) { return is_floating(dtype) ? dtype : float32; }
inline DType dtypeOfSum(DType dtype) {
  return is_floating(dtype) ? dtype : is_unsigned_integer(dtype) ? uint64 : int64;
}
/// `given`, which must be a float dtype, or by default `floatFor` that of `x`.
DType dtypeOfMean(const Tensor &x, std::optional<DType> given);
/// Keeps a weak operand weak.
Tensor asFloat(const Tensor &x);
/// `x` as float32 or float64, for a computation of several steps that rounds to `floatFor` once.
Tensor asWideFloat(const Tensor &x);
inline Tensor asBool(const Tensor &x) { return prim::convert(x, bool_); }
/// The integers `x` as int64, where one that is too large stays too large to be an index.
Tensor asIndex(const Tensor &x, const char *what = "indices");

/// `value` as elements of a tensor of `dtype`. Raises where that would cut off fractions.
Tensor asElementsOf(DType dtype, const Tensor &value);

} // namespace graphjit::detail
