#include "passes/kernels/Access.h"

#include "llvm/ADT/TypeSwitch.h"

namespace mlir::graph {

bool isUnitReshape(Operation *op) {
  auto reshape = dyn_cast_or_null<ReshapeOp>(op);
  // Two dynamic sizes could change while their product stays.
  return reshape && reshape.getType().getNumDynamicDims() <= 1 &&
         squeezedShape(reshape) == squeezedShape(reshape.getInput()) &&
         estimateElements(reshape) > 0;
}

/// The permutation, less the axes of size 1.
static SmallVector<int64_t> movingAxes(TransposeOp transpose) {
  return llvm::filter_to_vector(transpose.getPermutation(), [&](int64_t axis) {
    return transpose.getInput().getType().getDimSize(axis) != 1;
  });
}

bool movesLastAxis(Operation *op) {
  auto transpose = dyn_cast<TransposeOp>(op);
  SmallVector<int64_t> axes = transpose ? movingAxes(transpose) : SmallVector<int64_t>();
  return !axes.empty() && axes.back() != *llvm::max_element(axes);
}

bool mergesAxes(ReshapeOp reshape) {
  if (isUnitReshape(reshape))
    return false;
  SmallVector<int64_t> parts = squeezedShape(reshape);
  SmallVector<int64_t> sizes = squeezedShape(reshape.getInput());
  for (int64_t size : llvm::reverse(sizes)) {
    if (ShapedType::isDynamic(size))
      return reshape.getInput().getType().getNumDynamicDims() > 1 || sizes.front() != size;
    int64_t covered = 1;
    while (covered < size && !parts.empty() && parts.back() > 0)
      covered *= parts.pop_back_val();
    if (covered != size)
      return true;
  }
  return false;
}

bool isDense(Operation *op) {
  if (auto transpose = dyn_cast<TransposeOp>(op))
    return llvm::is_sorted(movingAxes(transpose));
  auto slice = dyn_cast<SliceOp>(op);
  if (!slice)
    return isa<ReshapeOp, CastOp>(op);
  bool inside = false;
  for (auto [size, whole, stride] : llvm::zip(
           slice.getType().getShape(), slice.getInput().getType().getShape(), slice.getStrides())) {
    if ((size != 1 && stride != 1) || (inside && (size != whole || ShapedType::isDynamic(size))))
      return false;
    inside |= size != 1;
  }
  return true;
}

bool areDisjoint(UpdateSliceOp first, UpdateSliceOp second) {
  for (int64_t axis = 0; axis < rankOf(first); ++axis) {
    auto before = [axis](UpdateSliceOp low, UpdateSliceOp high) {
      int64_t start = low.getStaticOffsets()[axis];
      int64_t limit = high.getStaticOffsets()[axis];
      return start >= 0 && limit >= 0 && low.getStrides()[axis] == 1 &&
             high.getStrides()[axis] == 1 &&
             typeOf(low.getUpdate()).getDimSize(axis) <= limit - start;
    };
    if (before(first, second) || before(second, first))
      return true;
  }
  return false;
}

SmallVector<bool> reducedAxes(Operation *root) {
  SmallVector<bool> reduced;
  auto isReduced = [&](size_t axis) -> bool {
    return TypeSwitch<Operation *, bool>(root)
        .Case([&](ReduceOp op) { return llvm::is_contained(op.getAxes(), axis); })
        .Case<ArgReduceOp, CumulativeOp>([&](auto op) { return op.getAxis() == axis; });
  };
  for (auto [axis, size] : llvm::enumerate(typeOf(domainOf(root)).getShape()))
    if (size != 1)
      reduced.push_back(isReduced(axis));
  return reduced;
}

bool walksColumns(Operation *op) {
  constexpr double large = 1 << 13;
  if (!isReduction(op) || estimateElements(domainOf(op)) < large)
    return false;
  SmallVector<bool> reduced = reducedAxes(op);
  return reduced.front() && !reduced.back();
}

} // namespace mlir::graph
