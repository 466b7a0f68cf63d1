#include "compiler/frontend/ops/Shapes.h"

#include "compiler/frontend/ops/Fail.h"
#include "runtime/Limits.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/Sequence.h>

namespace graphjit::detail {

Ints axisRange(int64_t first, int64_t last) {
  auto range = llvm::seq(first, std::max(first, last));
  return {range.begin(), range.end()};
}

Ints otherAxes(const Ints &axes, int64_t rank) {
  Ints others = axisRange(0, rank);
  std::erase_if(others, [&](int64_t axis) { return llvm::is_contained(axes, axis); });
  return others;
}

Ints inversePermutation(const Ints &permutation) {
  Ints inverse(permutation.size());
  for (auto [place, axis] : llvm::enumerate(permutation))
    inverse[axis] = static_cast<int64_t>(place);
  return inverse;
}

int64_t normalizeAxis(int64_t axis, int64_t rank) {
  if (rank == 0)
    fail<IndexError>("axis ", axis, " is out of range for a scalar, which has no axes");
  if (axis < -rank || axis >= rank)
    fail<IndexError>("axis ", axis, " is out of range for rank ", rank, "; use one from ", -rank,
                     " to ", rank - 1);
  return axis < 0 ? axis + rank : axis;
}

Ints normalizeAxes(const Axes &axes, int64_t rank) {
  if (!axes.list)
    return axisRange(0, rank);
  Ints result;
  for (int64_t given : *axes.list) {
    int64_t axis = normalizeAxis(given, rank);
    if (llvm::is_contained(result, axis))
      fail<ValueError>("axis ", axis, " is given twice");
    result.push_back(axis);
  }
  return result;
}

Ints sortedAxes(const Axes &axes, int64_t rank) {
  Ints result = normalizeAxes(axes, rank);
  llvm::sort(result);
  return result;
}

Tensor insertAxes(Tensor x, const Ints &axes) {
  for (int64_t axis : axes)
    x = prim::expand(x, axis);
  return x;
}

Tensor dropAxes(Tensor x, const Ints &axes) {
  for (int64_t axis : llvm::reverse(axes))
    x = prim::squeeze(x, axis);
  return x;
}

Tensor withRank(const Tensor &x, int64_t rank) {
  return insertAxes(x, axisRange(0, rank - x.ndim()));
}

Tensor alongAxis(const Tensor &vector, int64_t axis, int64_t rank) {
  return insertAxes(vector, otherAxes({axis}, rank));
}

std::pair<Tensor, int64_t> axisOrFlat(const Tensor &x, std::optional<int64_t> axis) {
  if (axis)
    return {x, normalizeAxis(*axis, x.ndim())};
  return {x.ndim() == 1 ? x : prim::reshape(x, {x.size()}), 0};
}

Size sizeOfAxes(const Tensor &x, const Ints &axes) {
  Shape sizes;
  for (int64_t axis : axes)
    sizes.push_back(x.size(axis));
  return sizes.product();
}

Shape withSize(Shape shape, int64_t axis, const Size &size) {
  shape[axis] = size;
  return shape;
}

void requireRank(const Tensor &x, int64_t atLeast) {
  if (x.ndim() < atLeast)
    fail<ValueError>("needs a tensor of rank ", atLeast, " or more, not ", prim::describe(x));
}

void requireScalar(const Tensor &x, const char *what) {
  if (x.ndim() != 0)
    fail<ValueError>(what, " must be a scalar, not ", prim::describe(x));
}

static bool holds(int64_t lhs, prim::Comparison comparison, int64_t rhs) {
  switch (comparison) {
  case prim::Comparison::Eq:
    return lhs == rhs;
  case prim::Comparison::Ne:
    return lhs != rhs;
  case prim::Comparison::Lt:
    return lhs < rhs;
  case prim::Comparison::Le:
    return lhs <= rhs;
  case prim::Comparison::Gt:
    return lhs > rhs;
  case prim::Comparison::Ge:
    return lhs >= rhs;
  }
  llvm_unreachable("unknown comparison");
}

void requireSizes(const Size &lhs, prim::Comparison comparison, const Size &rhs,
                  const std::string &message) {
  if (lhs.is_static() && rhs.is_static()) {
    if (holds(lhs, comparison, rhs))
      return;
    std::string text = message;
    for (int64_t value : {lhs.value(), rhs.value()})
      text.replace(text.find("{}"), 2, std::to_string(value));
    throw ValueError(text);
  }
  std::optional<int64_t> difference = prim::knownDifference(lhs, rhs);
  if (!difference || !holds(*difference, comparison, 0))
    prim::check(prim::Fault::Value, prim::compare(comparison, lhs, rhs), message, {lhs, rhs});
}

bool mayBeEqual(const Size &lhs, const Size &rhs) {
  return !lhs.is_static() || !rhs.is_static() || lhs == rhs;
}

std::optional<Shape> commonShape(const Shape &lhs, const Shape &rhs) {
  if (lhs.size() < rhs.size())
    return commonShape(rhs, lhs);
  Shape result = lhs;
  for (auto [size, other] : llvm::zip(llvm::reverse(result), llvm::reverse(rhs))) {
    if (other.is(1))
      continue;
    if (!size.is(1) && !mayBeEqual(size, other))
      return std::nullopt;
    if (size.is(1) || other.is_static())
      size = other;
  }
  return result;
}

Shape commonShape(const std::vector<Shape> &shapes) {
  Shape result;
  for (const Shape &shape : shapes) {
    std::optional<Shape> common = commonShape(result, shape);
    if (!common) {
      std::string list;
      for (const Shape &listed : shapes)
        list += (list.empty() ? "" : " and ") + to_string(listed);
      fail<ValueError>("shapes ", list,
                       " cannot be broadcast together; counted from the last axis, sizes must be "
                       "equal or 1");
    }
    result = *common;
  }
  return result;
}

Tensor stretch(const Tensor &x, const Shape &shape) {
  limits::rank.require<ValueError>(shape.size());
  int64_t lead = std::ssize(shape) - x.ndim();
  Ints added = axisRange(0, lead);
  Ints stretched;
  for (int64_t axis = 0; axis < x.ndim(); ++axis) {
    if (x.static_shape()[axis] == 1 && !shape[lead + axis].is(1)) {
      stretched.push_back(axis);
      added.push_back(lead + axis);
    }
  }
  if (added.empty())
    return x;
  Shape own = shape;
  for (int64_t axis : otherAxes(added, std::ssize(shape)))
    own[axis] = x.size(axis - lead);
  return prim::broadcast(dropAxes(x, stretched), added, own);
}

Tensors stretchOperands(Tensors operands) {
  auto shaped = llvm::make_filter_range(operands, [](const Tensor &x) { return x.ndim() > 0; });
  if (llvm::all_of(shaped, [&](const Tensor &x) {
        return llvm::equal(x.static_shape(), shaped.begin()->static_shape());
      }))
    return operands;
  std::vector<Shape> shapes;
  for (const Tensor &x : shaped)
    shapes.push_back(x.shape());
  Shape shape = commonShape(shapes);
  for (Tensor &x : shaped)
    x = stretch(x, shape);
  return operands;
}

} // namespace graphjit::detail
