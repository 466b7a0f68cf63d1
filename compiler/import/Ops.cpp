#include "compiler/import/Ops.h"

#include <graphjit/control.h>
#include <graphjit/ops.h>

#include "compiler/frontend/ops/Fail.h"
#include "compiler/frontend/ops/Shapes.h"

#include <numeric>

namespace graphjit::importing {

using namespace detail;

namespace {

/// Whether the dynamic `size` is best taken to equal `other`.
bool isPresumed(const Size &size, const Size &other) {
  return other.is(1) || (!other.is_static() && areRelated(size, other));
}

Tensor stretchAxis(const Tensor &x, int64_t axis, const Size &target) {
  Tensor size = x.size(axis);
  prim::check(prim::Fault::Value, size == 1 || size == target,
              "the size {} cannot be broadcast to {}", {size, target});
  return take(x, prim::iota(target) * astype(size != 1, int64), axis);
}

/// The ways to choose `count` of the axes from `first` up to `rank`.
void addChoices(Ints &chosen, int64_t count, int64_t first, int64_t rank, std::vector<Ints> &all) {
  constexpr size_t kMostBranches = 70;
  if (all.size() > kMostBranches)
    fail<ValueError>("there are too many ways to choose among ", rank,
                     " axes to leave the choice to the run; make the axes constant");
  if (count == 0)
    return all.push_back(chosen);
  for (int64_t axis = first; axis + count <= rank; ++axis) {
    chosen.push_back(axis);
    addChoices(chosen, count - 1, axis + 1, rank, all);
    chosen.pop_back();
  }
}

Tensors splitIndices(const Tensor &indices, int64_t most) {
  requireRank(indices, 1);
  if (!is_integer(indices.dtype()) || indices.size(-1) > most)
    fail<ValueError>(prim::describe(indices), " holds no indices into ", most, " axes");
  return unstack(astype(indices, int64), -1);
}

} // namespace

Tensor reshapeInferring(const Tensor &x, Shape shape) {
  if (auto missing = llvm::find_if(shape, [](const Size &size) { return size.is(-1); });
      missing != shape.end()) {
    if (x.shape().is_static() && shape.is_static())
      return reshape(x, shape);
    *missing = 1;
    *missing = quotientOfProducts(x.shape(), shape);
    return prim::reshape(x, shape);
  }
  Shape given = shape;
  for (Size &size : given)
    if (!size.is_static() && !isNonNegative(size))
      size = Size::dynamic(where(Tensor(size) == -1, 1, size));
  Size missing = x.size() / given.product().at_least(1);
  for (Size &size : shape)
    if (!size.is_static() && !isNonNegative(size))
      size = Size::dynamic(where(Tensor(size) == -1, missing, size));
  return prim::reshape(x, shape);
}

Tensors forAxes(const Tensor &axes, int64_t rank,
                const std::function<Tensors(const Ints &)> &function) {
  Shape given = sizesOf(axes);
  if (given.is_static())
    return function(normalizeAxes(Ints(given), rank));

  std::vector<Ints> choices;
  Ints chosen;
  addChoices(chosen, std::ssize(given), 0, rank, choices);
  if (choices.empty())
    fail<ValueError>(given.size(), " axes are given for a rank of ", rank);
  Tensor listed = tensorOf(given);
  Tensor sorted = sort(where(listed < 0, listed + rank, listed));
  Tensor index = -1;
  std::vector<flat::Branch> branches;
  for (const Ints &choice : choices) {
    index = where(all(sorted == tensorOf(choice)), std::ssize(branches), index);
    branches.emplace_back([&] {
      Tensors results = function(choice);
      for (Tensor &result : results)
        result = prim::castTo(result, Ints(result.ndim(), dynamic_size));
      return flat::Tree{results};
    });
  }
  prim::check(prim::Fault::Index, index >= 0,
              "the axes {} are repeated, or out of range for rank " + std::to_string(rank),
              {listed});
  return flat::switch_(index, branches).leaves;
}

Size stretchedSize(const Size &lhs, const Size &rhs) {
  if (lhs.is(1) || (rhs.is_static() && !rhs.is(1)))
    return rhs;
  if (lhs.is_static() || isPresumed(lhs, rhs))
    return lhs;
  return Size::dynamic(where(Tensor(lhs) == 1, rhs, lhs));
}

void stretch(Tensors &operands, int64_t kept) {
  auto isStatic = [](const Tensor &x) {
    return !llvm::is_contained(x.static_shape(), dynamic_size);
  };
  if (llvm::all_of(operands, isStatic))
    return;
  for (int64_t axis = -kept - 1;; --axis) {
    std::vector<Tensor *> present;
    for (Tensor &x : operands)
      if (x.ndim() >= -axis)
        present.push_back(&x);
    if (present.size() < 2)
      return;
    Shape sizes;
    for (const Tensor *x : present)
      sizes.push_back(x->size(axis));
    Size target = std::accumulate(sizes.begin(), sizes.end(), Size(1), stretchedSize);
    for (size_t i = 0; i < sizes.size(); ++i) {
      auto isMet = [&](const Size &other) { return isPresumed(sizes[i], other); };
      if (!sizes[i].is_static() && !llvm::all_of(sizes, isMet))
        *present[i] = stretchAxis(*present[i], axis, target);
    }
  }
}

Tensor stretchTo(const Tensor &x, const Shape &shape) {
  Tensor result = x;
  for (int64_t axis = -std::min<int64_t>(x.ndim(), std::ssize(shape)); axis < 0; ++axis) {
    const Size &target = shape.end()[axis];
    if (Size size = x.size(axis); !size.is_static() && !isPresumed(size, target))
      result = stretchAxis(result, axis, target);
  }
  return broadcast_to(result, shape);
}

Tensor divideTruncating(const Tensor &lhs, const Tensor &rhs) {
  if (is_floating(lhs.dtype()))
    return trunc(lhs / rhs);
  auto isSize = [](const Tensor &x) {
    return x.shape().is_static() && x.size() <= 8 && isShapeArithmetic(x) &&
           llvm::all_of(sizesOf(x), isNonNegative);
  };
  if (is_unsigned_integer(lhs.dtype()) || (isSize(lhs) && isSize(rhs)))
    return floor_divide(lhs, rhs);
  Tensor roundedAway = lhs % rhs != 0 && (lhs < 0) != (rhs < 0);
  return floor_divide(lhs, rhs) + astype(roundedAway, lhs.dtype());
}

Tensor remainderTruncating(const Tensor &lhs, const Tensor &rhs) {
  if (is_floating(lhs.dtype()))
    return copysign(abs(lhs) % abs(rhs), lhs);
  return lhs - divideTruncating(lhs, rhs) * rhs;
}

Tensor gatherNd(const Tensor &x, const Tensor &indices, int64_t batchAxes) {
  if (batchAxes < 0 || batchAxes >= indices.ndim())
    fail<ValueError>(prim::describe(indices), " cannot have ", batchAxes, " batch axes");
  Tensors parts = splitIndices(indices, x.ndim() - batchAxes);
  Shape shape = indices.shape();
  shape.pop_back();
  for (int64_t axis = batchAxes - 1; axis >= 0; --axis) {
    requireSizes(x.size(axis), prim::Comparison::Eq, shape[axis],
                 "a batch axis has size {} in the data, but {} in the indices");
    parts.insert(parts.begin(), prim::broadcast(prim::iota(shape[axis]),
                                                otherAxes({axis}, std::ssize(shape)), shape));
  }
  if (parts.empty()) {
    llvm::append_range(shape, x.shape());
    return broadcast_to(x, shape);
  }
  return prim::gather(x, parts, axisRange(0, std::ssize(parts)));
}

Tensor scatterLeading(const Tensor &base, const Tensors &indices, const Tensor &updates,
                      Combine combine) {
  if (!updateFor(combine) && (indices.empty() || base.ndim() < std::ssize(indices)))
    fail<ValueError>(indices.size(), " indices do not suit ", prim::describe(base));
  return scatter(combine, base, updates, indices, axisRange(0, std::ssize(indices)));
}

Tensor scatterNd(const Tensor &base, const Tensor &indices, const Tensor &updates,
                 Combine combine) {
  return scatterLeading(base, splitIndices(indices, base.ndim()), updates, combine);
}

Tensor reverseSequences(const Tensor &x, const Tensor &lengths, int64_t timeAxis,
                        int64_t batchAxis) {
  Ints axes = normalizeAxes({timeAxis, batchAxis}, x.ndim());
  Size count = x.size(axes[0]);
  prim::check(prim::Fault::Value, all(lengths >= 0 && astype(lengths, int64) <= count),
              "the lengths {} must be between 0 and {}", {lengths, count});
  Tensor steps = expand_dims(prim::iota(count), 1);
  Tensor ends = prim::reshape(astype(lengths, int64), {1, x.size(axes[1])});
  Tensor sources = where(steps < ends, ends - 1 - steps, steps);
  Tensor reversed = moveaxis(x, axes, {0, 1})[{sources, prim::iota(x.size(axes[1]))}];
  return moveaxis(reversed, {0, 1}, axes);
}

Tensor localResponseNorm(const Tensor &x, int64_t axis, int64_t before, int64_t after, double bias,
                         double alpha, double beta) {
  axis = normalizeAxis(axis, x.ndim());
  std::vector<PadWidths::Pair> widths(x.ndim());
  widths[axis] = {before, after};
  Tensor squares = sliding_windows(pad(square(x), widths), axis, Size(before) + after + 1);
  return x / pow(bias + alpha * sum(squares, axis + 1), beta);
}

} // namespace graphjit::importing
