// What can be told of a traced tensor before it runs.
//
// Other formats compute shapes with ordinary ops on vectors of integers. These functions look back
// through such ops, one element at a time, so that rules work on plain tensors and yet a size that
// went through a vector comes out as static, or as symbolic, as it went in.

#pragma once

#include <graphjit/detail/flat.h>

#include "compiler/frontend/Primitives.h"

namespace graphjit::importing {

namespace flat = detail::flat;
namespace prim = detail::prim;
using detail::dtype_name;
using detail::is_handle;
using detail::OpScope;
using prim::Ints;
using prim::Tensors;

/// `x` as a concrete tensor, if it is one, or is small and the same in every run.
std::optional<Tensor> knownValue(const Tensor &x);
/// The same for integers or booleans, in row-major order.
std::optional<Ints> knownInts(const Tensor &x);

/// The elements of a tensor of integers. Their number must be static; they may be negative.
Shape sizesOf(const Tensor &x);
/// The only element.
Size sizeOf(const Tensor &x);
/// A vector of `sizes`.
Tensor tensorOf(const Shape &sizes, DType dtype = int64);
/// The vector of the sizes of `x`, whose elements are known not to be negative.
Tensor shapeOf(const Tensor &x, DType dtype = int64);

/// Whether `x` is small, and made of constants and sizes alone.
bool isShapeArithmetic(const Tensor &x);
bool isNonNegative(const Size &size);

// These look through names, where a pruned graph may be fed other sizes. So what follows from
// them must be checked by the run.

/// Whether `size` is 1 unless a tensor is empty, as that of `x[:1]` is.
bool isLikelyOne(const Size &size);
/// Whether two dynamic sizes stem from a common one, and neither alone is likely 1.
bool areRelated(const Size &lhs, const Size &rhs);
/// The product of `dividend` over that of `divisor`, with common factors cancelled first.
Size quotientOfProducts(const Shape &dividend, const Shape &divisor);

} // namespace graphjit::importing
