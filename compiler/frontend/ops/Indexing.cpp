#include "compiler/frontend/ops/Fail.h"
#include "compiler/frontend/ops/Promotion.h"
#include "compiler/frontend/ops/Shapes.h"

#include <graphjit/ops.h>

#include <llvm/ADT/STLExtras.h>

namespace graphjit {

using namespace detail;

namespace {

/// The subscript that takes `indices` along `axis`, and each place of the other axes.
std::vector<Index> subscriptAlongAxis(const Tensor &x, const Tensor &indices, int64_t axis) {
  axis = normalizeAxis(axis, x.ndim());
  if (indices.ndim() != x.ndim())
    fail<ValueError>("indices of the shape ", indices.shape(), " do not have the rank of ",
                     x.shape(), "; add axes with expand_dims");
  std::vector<Index> subscript;
  subscript.reserve(x.ndim());
  for (int64_t other = 0; other < x.ndim(); ++other)
    subscript.emplace_back(other == axis ? asIndex(indices)
                                         : alongAxis(prim::iota(x.size(other)), other, x.ndim()));
  return subscript;
}

Shape offsetsInto(const Tensor &x, const Tensors &offsets) {
  if (std::ssize(offsets) > x.ndim())
    fail<IndexError>("too many offsets: ", offsets.size(), " for the shape ", x.shape());
  Shape result;
  for (const Tensor &offset : offsets) {
    requireScalar(offset, "each offset");
    result.push_back(Size::dynamic(asIndex(offset, "offsets")));
  }
  result.resize(x.ndim());
  return result;
}

/// `unravel_index` for places that are known to be in range.
Tensors coordinatesOf(const Tensor &places, const Shape &shape) {
  Tensors indices(shape.size());
  indices[0] = places;
  for (size_t axis = shape.size() - 1; axis > 0; --axis) {
    Size size = shape[axis].at_least(1);
    indices[axis] = indices[0] % size;
    indices[0] = floor_divide(indices[0], size);
  }
  return indices;
}

} // namespace

Tensor take(const Tensor &x, const Tensor &indices, std::optional<int64_t> axis, Location where) {
  OpScope scope("take", where);
  auto [source, along] = axisOrFlat(x, axis);
  std::vector<Index> subscript(along, slice());
  subscript.emplace_back(asIndex(indices));
  return source[subscript];
}

Tensor take_along_axis(const Tensor &x, const Tensor &indices, int64_t axis, Location where) {
  OpScope scope("take_along_axis", where);
  return x[subscriptAlongAxis(x, indices, axis)];
}

Tensor put_along_axis(const Tensor &x, const Tensor &indices, const Tensor &values, int64_t axis,
                      Location where) {
  OpScope scope("put_along_axis", where);
  return x.at[subscriptAlongAxis(x, indices, axis)].set(values);
}

Tensor dynamic_slice(const Tensor &x, const std::vector<Tensor> &offsets, const Shape &sizes,
                     Location where) {
  OpScope scope("dynamic_slice", where);
  if (offsets.size() != sizes.size())
    fail<ValueError>("got ", offsets.size(), " offsets for the sizes ", sizes,
                     "; give one for each");
  Shape start = offsetsInto(x, offsets);
  Shape shape = x.shape();
  llvm::copy(sizes, shape.begin());
  return prim::slice(x, start, shape);
}

Tensor dynamic_update_slice(const Tensor &x, const Tensor &update,
                            const std::vector<Tensor> &offsets, Location where) {
  OpScope scope("dynamic_update_slice", where);
  if (update.ndim() != x.ndim())
    fail<ValueError>("an update of the shape ", update.shape(), " does not have the rank of ",
                     x.shape(), "; add axes with expand_dims");
  return prim::updateSlice(prim::Update::Set, x, asElementsOf(x.dtype(), update),
                           offsetsInto(x, offsets));
}

Tensor diagonal(const Tensor &x, const DiagonalOptions &options, Location where) {
  OpScope scope("diagonal", where);
  requireRank(x, 2);
  Tensor matrices = moveaxis(x, {options.axis1, options.axis2}, {-2, -1});
  Size firstRow = (-Size(options.offset)).at_least(0);
  Size firstColumn = Size(options.offset).at_least(0);
  Size length = (matrices.size(-2) - firstRow).at_most(matrices.size(-1) - firstColumn);
  Tensor steps = prim::iota(length.at_least(0));
  return matrices[{ellipsis, steps + firstRow, steps + firstColumn}];
}

Tensor trace(const Tensor &x, const DiagonalOptions &options, Location where) {
  OpScope scope("trace", where);
  return sum(diagonal(x, options), -1);
}

Tensor flatnonzero(const Tensor &x, Location location) {
  OpScope scope("flatnonzero", location);
  // The elements of a concrete tensor are counted now, so that the result has a static size.
  std::optional<EagerScope> now;
  if (!x.is_traced())
    now.emplace();
  Tensor mask = ravel(asBool(x));
  Size count = Size::dynamic(sum(mask));
  // The zeros all land in one spare place at the end.
  Tensor places = where(mask, cumsum(mask) - 1, count);
  return prim::sliceAxis(zeros({count + 1}, int64).at[places].set(prim::iota(mask.size())), 0, 0,
                         count);
}

std::vector<Tensor> nonzero(const Tensor &x, Location where) {
  OpScope scope("nonzero", where);
  requireRank(x, 1);
  return coordinatesOf(flatnonzero(x), x.shape());
}

std::vector<Tensor> where(const Operand &condition) {
  OpScope scope("where", condition.where);
  return nonzero(condition.tensor);
}

Tensor argwhere(const Tensor &x, Location where) {
  OpScope scope("argwhere", where);
  return stack(nonzero(x), 1);
}

std::vector<Tensor> unravel_index(const Tensor &indices, const Shape &shape, Location where) {
  OpScope scope("unravel_index", where);
  if (shape.empty())
    fail<ValueError>("needs a shape with at least one axis");
  for (const Size &size : shape)
    requireSizes(size, prim::Comparison::Ge, 0, "the size {} is less than {}");
  Tensor places = asIndex(indices);
  Size count = shape.product();
  prim::check(prim::Fault::Value, all((places >= 0) & (places < count)),
              "the indices {} are not all in range for {} elements", {places, count});
  return coordinatesOf(places, shape);
}

} // namespace graphjit
