#include "compiler/frontend/ops/Products.h"

#include "compiler/frontend/ops/Fail.h"
#include "compiler/frontend/ops/Promotion.h"

#include <graphjit/control.h>
#include <graphjit/ops.h>

#include <llvm/ADT/STLExtras.h>

namespace graphjit {

using namespace detail;

Tensor detail::contract(const Tensor &lhs, const Tensor &rhs, const Ints &lhsAxes,
                        const Ints &rhsAxes, const Ints &lhsBatch, const Ints &rhsBatch) {
  for (auto [left, right] : llvm::zip(lhsAxes, rhsAxes))
    if (!mayBeEqual(lhs.size(left), rhs.size(right)))
      fail<ValueError>("shapes ", lhs.shape(), " and ", rhs.shape(), " do not match: axis ", left,
                       " of the first has size ", lhs.size(left), ", but axis ", right,
                       " of the second has size ", rhs.size(right));
  DType dtype = result_type({lhs, rhs});
  DType numbers = dtype == bool_ ? int64 : dtype;
  return prim::dot(lhs.astype(numbers), rhs.astype(numbers), lhsAxes, rhsAxes, lhsBatch, rhsBatch)
      .astype(dtype);
}

namespace {

/// Contracts one axis of each, with all but their last `core` axes broadcast as a batch.
Tensor contractBatches(const Tensor &lhs, const Tensor &rhs, int64_t core) {
  auto batchOf = [&](const Tensor &x) {
    Shape shape = x.shape();
    shape.resize(x.ndim() - core);
    return shape;
  };
  std::optional<Shape> batch = commonShape(batchOf(lhs), batchOf(rhs));
  if (!batch)
    fail<ValueError>("the batch axes of ", lhs.shape(), " and ", rhs.shape(),
                     " cannot be broadcast together");
  auto stretched = [&](const Tensor &x) {
    Shape shape = *batch;
    llvm::append_range(shape, llvm::drop_begin(x.shape(), x.ndim() - core));
    return stretch(x, shape);
  };
  int64_t rank = std::ssize(*batch);
  Ints axes = axisRange(0, rank);
  return contract(stretched(lhs), stretched(rhs), {rank + core - 1}, {rank}, axes, axes);
}

/// The sum of a shifted copy of `signal` for each of `taps`. Windows over a border of zeros would
/// take memory for every product, and make a NaN of each zero that meets an infinite tap.
Tensor fullConvolution(const Tensor &signal, const Tensor &taps) {
  auto addCopy = [&](const Tensor &shift, const Tensor &total) {
    return prim::updateSlice(prim::Update::Add, total, signal * taps[shift],
                             {Size::dynamic(shift)});
  };
  return fori_loop(0, taps.size(), addCopy,
                   prim::zeros(signal.dtype(), {signal.size() + taps.size() - 1}));
}

} // namespace

Tensor dot(const Operand &lhs, const Operand &rhs) {
  OpScope scope("dot", lhs.where);
  const Tensor &x = lhs.tensor;
  const Tensor &y = rhs.tensor;
  if (x.ndim() == 0 || y.ndim() == 0)
    return x * y;
  return contract(x, y, {x.ndim() - 1}, {std::max(y.ndim() - 2, 0)});
}

Tensor matmul(const Operand &lhs, const Operand &rhs) {
  OpScope scope("matmul", lhs.where);
  const Tensor &x = lhs.tensor;
  const Tensor &y = rhs.tensor;
  if (x.ndim() == 0 || y.ndim() == 0)
    fail<ValueError>("shapes ", x.shape(), " and ", y.shape(), " include a scalar; use * to scale");
  // An operand with no batch is not repeated for that of the other, which makes one large product.
  if (x.ndim() == 1 || y.ndim() <= 2)
    return dot(x, y);
  if (x.ndim() == 2)
    return moveaxis(dot(x, y), 0, -2);
  return contractBatches(x, y, 2);
}

Tensor outer(const Operand &lhs, const Operand &rhs) {
  OpScope scope("outer", lhs.where);
  return prim::expand(ravel(lhs.tensor), 1) * ravel(rhs.tensor);
}

Tensor kron(const Operand &lhs, const Operand &rhs) {
  OpScope scope("kron", lhs.where);
  auto [x, y] = unify(lhs.tensor, rhs.tensor);
  int64_t rank = std::max(x.ndim(), y.ndim());
  x = withRank(x, rank);
  y = withRank(y, rank);
  Shape shape;
  Ints blocks;
  for (int64_t axis = 0; axis < rank; ++axis) {
    shape.push_back(x.size(axis) * y.size(axis));
    blocks.push_back(2 * axis);
  }
  return prim::reshape(insertAxes(x, otherAxes(blocks, 2 * rank)) * insertAxes(y, blocks), shape);
}

Tensor convolve(const Tensor &lhs, const Tensor &rhs, const ConvolveOptions &options,
                Location where) {
  OpScope scope("convolve", where);
  if (options.mode != "full" && options.mode != "same" && options.mode != "valid")
    fail<ValueError>("unknown mode \"", options.mode, "\"; use full, same or valid");
  if (lhs.ndim() > 1 || rhs.ndim() > 1)
    fail<ValueError>("needs vectors, not ", prim::describe(lhs), " and ", prim::describe(rhs),
                     "; use vmap for a batch");
  Size shorter = lhs.size().at_most(rhs.size());
  Size longer = lhs.size().at_least(rhs.size());
  requireSizes(shorter, prim::Comparison::Ge, 1, "a vector has {} elements, and needs at least {}");

  auto [x, y] = unify(lhs, rhs);
  DType dtype = x.dtype();
  DType wide = dtype == bool_ ? int64 : is_floating(dtype) ? promote_types(dtype, float32) : dtype;
  // The loop goes over the one that is likely the shorter.
  if (x.size().is_static() && (!y.size().is_static() || x.size() < y.size()))
    std::swap(x, y);
  Tensor full = fullConvolution(ravel(x.astype(wide)), ravel(y.astype(wide))).astype(dtype);
  if (options.mode == "same")
    return prim::sliceAxis(full, 0, (shorter - 1) / 2, longer);
  if (options.mode == "valid")
    return prim::sliceAxis(full, 0, shorter - 1, longer - shorter + 1);
  return full;
}

Tensor vecdot(const Tensor &lhs, const Tensor &rhs, int64_t axis, Location where) {
  OpScope scope("vecdot", where);
  return contractBatches(moveaxis(lhs, axis, -1), moveaxis(rhs, axis, -1), 1);
}

Tensor tensordot(const Tensor &lhs, const Tensor &rhs, int64_t count, Location where) {
  OpScope scope("tensordot", where);
  if (count < 0 || count > std::min(lhs.ndim(), rhs.ndim()))
    fail<ValueError>("cannot contract ", count, " axes of the shapes ", lhs.shape(), " and ",
                     rhs.shape());
  return contract(lhs, rhs, axisRange(lhs.ndim() - count, lhs.ndim()), axisRange(0, count));
}

Tensor tensordot(const Tensor &lhs, const Tensor &rhs, const Axes &lhs_axes, const Axes &rhs_axes,
                 Location where) {
  OpScope scope("tensordot", where);
  Ints left = normalizeAxes(lhs_axes, lhs.ndim());
  Ints right = normalizeAxes(rhs_axes, rhs.ndim());
  if (left.size() != right.size())
    fail<ValueError>("got ", left.size(), " axes of the first tensor but ", right.size(),
                     " of the second");
  return contract(lhs, rhs, left, right);
}

} // namespace graphjit
