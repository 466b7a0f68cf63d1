// Reshaping, transposing, joining and splitting.

#include "compiler/frontend/ops/Fail.h"
#include "compiler/frontend/ops/Promotion.h"
#include "compiler/frontend/ops/Shapes.h"
#include "runtime/Limits.h"

#include <graphjit/ops/manipulation.h>

#include <llvm/ADT/STLExtras.h>

namespace graphjit {

using namespace detail;
using prim::Comparison;

namespace {

/// The size that -1 stands for among `others`. Dynamic sizes that `x` has too cancel, so that
/// `reshape(x, {x.size(0), -1})` has a static size, and works for no rows.
Size missingSize(const Tensor &x, Shape others) {
  Shape own = x.shape();
  std::erase_if(others, [&](const Size &size) {
    auto same = llvm::find_if(own, [&](const Size &candidate) {
      return !size.is_static() && prim::knownDifference(size, candidate) == 0;
    });
    if (same == own.end())
      return false;
    own.erase(same);
    return true;
  });
  Size divisor = others.product();
  requireSizes(divisor, Comparison::Gt, 0,
               "cannot work out the size -1, since the others multiply to {}; they must exceed {}");
  return own.product() / divisor;
}

void requireTensors(const Tensors &tensors) {
  if (tensors.empty())
    fail<ValueError>("needs at least one tensor");
}

/// Raises unless the shapes can be equal, apart from the axis `except`.
void requireSameShapes(const Tensors &tensors, std::optional<int64_t> except) {
  Shape first = tensors[0].shape();
  for (auto [place, x] : llvm::enumerate(tensors)) {
    Shape shape = x.shape();
    if (except && shape.size() == first.size())
      shape[*except] = first[*except];
    if (!std::ranges::equal(shape, first, mayBeEqual))
      fail<ValueError>("tensor 0 has shape ", first, " but tensor ", place, " has shape ",
                       x.shape(),
                       except ? "; they may differ only on axis " + std::to_string(*except)
                              : "; they must be the same");
  }
}

void requireSections(int64_t sections) {
  if (sections < 1)
    fail<ValueError>("cannot make ", sections, " parts");
  limits::pieces.require<ValueError>(sections);
}

Tensors withRanks(Tensors tensors, int64_t rank) {
  for (Tensor &x : tensors)
    x = withRank(x, rank);
  return tensors;
}

} // namespace

Tensor reshape(const Tensor &x, const Shape &shape, Location where) {
  OpScope scope("reshape", where);
  auto isMissing = [](const Size &size) { return size.is(-1); };
  Shape others = shape;
  std::erase_if(others, isMissing);
  if (others.size() + 1 < shape.size() ||
      llvm::any_of(others, [](const Size &size) { return size.is_static() && size < 0; }))
    fail<ValueError>("bad shape ", shape, "; one size may be -1, and no other may be negative");
  Shape sizes = shape;
  if (others.size() < shape.size())
    *llvm::find_if(sizes, isMissing) = missingSize(x, others);
  if (sizes.is_static() && !mayBeEqual(x.size(), sizes.product()))
    fail<ValueError>("cannot reshape ", x.shape(), ", which has ", x.size(), " elements, to ",
                     shape);
  return prim::reshape(x, sizes);
}

Tensor Tensor::reshape(const Shape &shape, Location where) const {
  return graphjit::reshape(*this, shape, where);
}

Tensor flatten(const Tensor &x, int64_t start_axis, int64_t end_axis, Location where) {
  OpScope scope("flatten", where);
  Shape shape = withRank(x, 1).shape();
  int64_t first = normalizeAxis(start_axis, std::ssize(shape));
  int64_t last = normalizeAxis(end_axis, std::ssize(shape));
  if (first > last)
    fail<ValueError>("the first axis, ", first, ", comes after the last, ", last);
  shape[last] = Shape(shape.begin() + first, shape.begin() + last + 1).product();
  shape.erase(shape.begin() + first, shape.begin() + last);
  return prim::reshape(x, shape);
}

Tensor ravel(const Tensor &x, Location where) {
  OpScope scope("ravel", where);
  return flatten(x);
}

Tensor expand_dims(const Tensor &x, const AxesOptions &options, Location where) {
  OpScope scope("expand_dims", where);
  if (!options.axis.list)
    fail<ValueError>("needs an axis");
  return insertAxes(x, sortedAxes(options.axis, x.ndim() + std::ssize(*options.axis.list)));
}

Tensor squeeze(const Tensor &x, const AxesOptions &options, Location where) {
  OpScope scope("squeeze", where);
  Ints axes = sortedAxes(options.axis, x.ndim());
  Ints shape(x.static_shape().begin(), x.static_shape().end());
  if (!options.axis.list) {
    if (llvm::is_contained(shape, dynamic_size))
      fail<ValueError>("cannot tell which sizes of ", x.shape(), " are 1; give the axes to drop");
    std::erase_if(axes, [&](int64_t candidate) { return shape[candidate] != 1; });
  }
  for (int64_t dropped : axes) {
    if (shape[dropped] != 1 && shape[dropped] != dynamic_size)
      fail<ValueError>("cannot drop axis ", dropped, " of ", x.shape(), ", whose size is not 1");
    shape[dropped] = 1;
  }
  return dropAxes(prim::castTo(x, shape), axes);
}

Tensor atleast_1d(const Tensor &x, Location where) {
  OpScope scope("atleast_1d", where);
  return withRank(x, 1);
}

Tensor atleast_2d(const Tensor &x, Location where) {
  OpScope scope("atleast_2d", where);
  return withRank(x, 2);
}

Tensor broadcast_to(const Tensor &x, const Shape &shape, Location where) {
  OpScope scope("broadcast_to", where);
  if (llvm::any_of(shape, [](const Size &size) { return size.is_static() && size < 0; }))
    fail<ValueError>("the shape ", shape, " has a negative size");
  Shape own = x.shape();
  auto fits = [](const Size &from, const Size &to) { return from.is(1) || mayBeEqual(from, to); };
  if (own.size() > shape.size() || !std::equal(own.rbegin(), own.rend(), shape.rbegin(), fits))
    fail<ValueError>("cannot broadcast ", own, " to ", shape,
                     "; counted from the last axis, each size must be that of the target, or 1");

  Ints known(x.static_shape().begin(), x.static_shape().end());
  for (auto [type, from, to] :
       llvm::zip(llvm::reverse(known), llvm::reverse(own), llvm::reverse(shape))) {
    if (from.is(1))
      continue;
    requireSizes(from, Comparison::Eq, to,
                 "cannot broadcast the size {} to {}; only a static size of 1 is stretched");
    if (to.is_static())
      type = to;
  }
  return stretch(prim::castTo(prim::strong(x), known), shape);
}

Shape broadcast_shapes(const std::vector<Shape> &shapes, Location where) {
  OpScope scope("broadcast_shapes", where);
  Shape result = commonShape(shapes);
  for (const Shape &shape : shapes)
    for (auto [from, to] : llvm::zip(llvm::reverse(shape), llvm::reverse(result)))
      if (!from.is(1))
        requireSizes(from, Comparison::Eq, to, "the sizes {} and {} cannot be broadcast together");
  return result;
}

std::vector<Tensor> broadcast_arrays(const std::vector<Tensor> &tensors, Location where) {
  OpScope scope("broadcast_arrays", where);
  std::vector<Shape> shapes;
  shapes.reserve(tensors.size());
  for (const Tensor &x : tensors)
    shapes.push_back(x.shape());
  Shape shape = commonShape(shapes);
  Tensors result;
  for (const Tensor &x : tensors)
    result.push_back(broadcast_to(x, shape));
  return result;
}

Tensor transpose(const Tensor &x, const Axes &axes, Location where) {
  OpScope scope("transpose", where);
  Ints order = normalizeAxes(axes, x.ndim());
  if (!axes.list)
    std::ranges::reverse(order);
  if (std::ssize(order) != x.ndim())
    fail<ValueError>("got ", order.size(), " axes for the shape ", x.shape(),
                     "; list each axis once");
  return prim::transpose(x, order);
}

Tensor Tensor::T(Location where) const { return transpose(*this, {}, where); }

Tensor Tensor::mT(Location where) const { return matrix_transpose(*this, where); }

Tensor permute_dims(const Tensor &x, const Axes &axes, Location where) {
  OpScope scope("permute_dims", where);
  return transpose(x, axes);
}

Tensor moveaxis(const Tensor &x, const Axes &source, const Axes &destination, Location where) {
  OpScope scope("moveaxis", where);
  Ints from = normalizeAxes(source, x.ndim());
  Ints to = normalizeAxes(destination, x.ndim());
  if (from.size() != to.size())
    fail<ValueError>("got ", from.size(), " axes to move but ", to.size(), " places for them");
  llvm::append_range(from, otherAxes(from, x.ndim()));
  llvm::append_range(to, otherAxes(to, x.ndim()));
  Ints order(x.ndim());
  for (auto [axis, place] : llvm::zip(from, to))
    order[place] = axis;
  return prim::transpose(x, order);
}

Tensor swapaxes(const Tensor &x, int64_t first, int64_t second, Location where) {
  OpScope scope("swapaxes", where);
  Ints order = axisRange(0, x.ndim());
  std::swap(order[normalizeAxis(first, x.ndim())], order[normalizeAxis(second, x.ndim())]);
  return prim::transpose(x, order);
}

Tensor matrix_transpose(const Tensor &x, Location where) {
  OpScope scope("matrix_transpose", where);
  requireRank(x, 2);
  return swapaxes(x, -2, -1);
}

Tensor concat(const std::vector<Tensor> &tensors, int64_t axis, Location where) {
  OpScope scope("concat", where);
  requireTensors(tensors);
  if (tensors[0].ndim() == 0)
    fail<ValueError>("scalars have no axis to be joined along; use stack");
  axis = normalizeAxis(axis, tensors[0].ndim());
  requireSameShapes(tensors, axis);
  return prim::concat(promote(tensors), axis);
}

Tensor concatenate(const std::vector<Tensor> &tensors, int64_t axis, Location where) {
  OpScope scope("concatenate", where);
  return concat(tensors, axis);
}

Tensor stack(const std::vector<Tensor> &tensors, int64_t axis, Location where) {
  OpScope scope("stack", where);
  requireTensors(tensors);
  axis = normalizeAxis(axis, tensors[0].ndim() + 1);
  requireSameShapes(tensors, std::nullopt);
  Tensors rows = promote(tensors);
  for (Tensor &row : rows)
    row = prim::expand(row, axis);
  return prim::concat(rows, axis);
}

Tensor hstack(const std::vector<Tensor> &tensors, Location where) {
  OpScope scope("hstack", where);
  requireTensors(tensors);
  return concat(withRanks(promote(tensors), 1), tensors[0].ndim() > 1 ? 1 : 0);
}

Tensor vstack(const std::vector<Tensor> &tensors, Location where) {
  OpScope scope("vstack", where);
  return concat(withRanks(promote(tensors), 2));
}

Tensor column_stack(const std::vector<Tensor> &tensors, Location where) {
  OpScope scope("column_stack", where);
  Tensors columns = promote(tensors);
  for (Tensor &x : columns)
    x = insertAxes(x, axisRange(x.ndim(), 2));
  return concat(columns, 1);
}

Tensor append(const Tensor &x, const Tensor &values, std::optional<int64_t> axis, Location where) {
  OpScope scope("append", where);
  Tensors parts = promote({x, values});
  return axis ? concat(parts, *axis) : concat({ravel(parts[0]), ravel(parts[1])});
}

std::vector<Tensor> unstack(const Tensor &x, int64_t axis, Location where) {
  OpScope scope("unstack", where);
  axis = normalizeAxis(axis, x.ndim());
  if (!x.size(axis).is_static())
    fail<ValueError>("axis ", axis, " of ", x.shape(),
                     " has a dynamic size; use scan to visit its parts");
  limits::pieces.require<ValueError>(x.size(axis).value());
  Tensors parts;
  for (int64_t index = 0; index < x.size(axis); ++index)
    parts.push_back(prim::squeeze(prim::sliceAxis(x, axis, index, 1), axis));
  return parts;
}

std::vector<Tensor> split(const Tensor &x, int64_t sections, int64_t axis, Location where) {
  OpScope scope("split", where);
  axis = normalizeAxis(axis, x.ndim());
  requireSections(sections);
  Size length = x.size(axis) / sections;
  requireSizes(x.size(axis), Comparison::Eq, length * sections,
               "the size {} does not split into " + std::to_string(sections) +
                   " equal parts, as {} would; give the indices to split at");
  Tensors parts;
  for (int64_t part = 0; part < sections; ++part)
    parts.push_back(prim::sliceAxis(x, axis, length * part, length));
  return parts;
}

std::vector<Tensor> split(const Tensor &x, const std::vector<int64_t> &indices, int64_t axis,
                          Location where) {
  OpScope scope("split", where);
  std::vector<Index> subscript(normalizeAxis(axis, x.ndim()) + 1, slice());
  Slice &range = subscript.back().slice;
  Tensors parts;
  for (size_t part = 0; part <= indices.size(); ++part) {
    range = {range.stop, part < indices.size() ? Tensor(indices[part]) : Tensor()};
    parts.push_back(x[subscript]);
  }
  return parts;
}

std::vector<Tensor> array_split(const Tensor &x, int64_t sections, int64_t axis, Location where) {
  OpScope scope("array_split", where);
  axis = normalizeAxis(axis, x.ndim());
  requireSections(sections);
  Size start = 0;
  Tensors parts;
  for (int64_t part = 0; part < sections; ++part) {
    Size length = (x.size(axis) + (sections - 1 - part)) / sections;
    parts.push_back(prim::sliceAxis(x, axis, start, length));
    start = start + length;
  }
  return parts;
}

} // namespace graphjit
