#include "compiler/frontend/ops/Scatter.h"

#include <graphjit/control.h>
#include <graphjit/ops.h>

namespace graphjit::detail {

std::optional<prim::Update> updateFor(Combine combine) {
  if (combine == Combine::Set)
    return prim::Update::Set;
  if (combine == Combine::Add)
    return prim::Update::Add;
  return std::nullopt;
}

Tensor combined(Combine combine, const Tensor &old, const Tensor &value) {
  switch (combine) {
  case Combine::Set:
    return value;
  case Combine::Add:
    return old + value;
  case Combine::Mul:
    return old * value;
  case Combine::Max:
    return maximum(old, value);
  case Combine::Min:
    return minimum(old, value);
  }
  llvm_unreachable("unknown combination");
}

Tensor scatter(Combine combine, const Tensor &base, const Tensor &update, const Tensors &indices,
               const Ints &axes) {
  if (std::optional<prim::Update> mode = updateFor(combine))
    return prim::scatter(*mode, base, update, indices, axes);

  auto apply = [&](const Tensor &whole, const Tensor &value, const Tensors &place) {
    Tensor part = combined(combine, prim::gather(whole, place, axes), value);
    return prim::scatter(prim::Update::Set, whole, part, place, axes);
  };
  if (indices.front().ndim() == 0)
    return apply(base, update, indices);

  // Several updates may meet, so they are applied one by one.
  Shape rows{indices.front().size()};
  for (int64_t axis : otherAxes(axes, base.ndim()))
    rows.push_back(base.size(axis));
  flat::Tree steps{{prim::reshape(update, rows)}};
  for (const Tensor &index : indices)
    steps.leaves.push_back(ravel(index));
  auto step = [&](const flat::Tree &carry, const flat::Tree &row) {
    Tensors place(row.leaves.begin() + 1, row.leaves.end());
    return flat::Scanned({{apply(carry.leaves.front(), row.leaves.front(), place)}}, {});
  };
  return flat::scan(step, {{base}}, steps).first.leaves.front();
}

} // namespace graphjit::detail
