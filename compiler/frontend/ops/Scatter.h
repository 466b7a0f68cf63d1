// Updates that combine new values with the elements that they meet.

#pragma once

#include "compiler/frontend/ops/Shapes.h"

namespace graphjit::detail {

enum class Combine : uint8_t { Set, Add, Mul, Max, Min };

/// The mode of the primitives that does `combine`, if there is one.
std::optional<prim::Update> updateFor(Combine combine);
/// What `value` makes of `old`.
Tensor combined(Combine combine, const Tensor &old, const Tensor &value);
/// `prim::scatter` for any `combine`. Several updates of one element all count.
Tensor scatter(Combine combine, const Tensor &base, const Tensor &update, const Tensors &indices,
               const Ints &axes);

} // namespace graphjit::detail
