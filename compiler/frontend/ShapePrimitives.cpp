// The primitives that make, rearrange, index and reduce tensors.

#include "compiler/frontend/Apply.h"
#include "compiler/frontend/Primitives.h"
#include "dialect/Shapes.h"

#include <numeric>

namespace graphjit::detail::prim {
namespace {

ArrayRef<int64_t> dims(const Tensor &x) { return implOf(x).dims(); }

Tensors allStrong(Tensors tensors) {
  for (Tensor &x : tensors)
    x = strong(x);
  return tensors;
}

Shape joined(Shape first, const Shape &second) {
  llvm::append_range(first, second);
  return first;
}

void checkAxis(int64_t axis, int64_t rank) {
  if (axis < 0 || axis >= rank)
    throw IndexError(formatv("axis {0} is out of range for {1} axes", axis, rank));
}

void checkAxes(ArrayRef<int64_t> axes, int64_t rank) {
  for (auto [i, axis] : llvm::enumerate(axes)) {
    checkAxis(axis, rank);
    if (llvm::is_contained(axes.take_front(i), axis))
      throw ValueError(formatv("axis {0} is given twice", axis));
  }
}

void checkIncreasing(ArrayRef<int64_t> axes, int64_t rank) {
  checkAxes(axes, rank);
  if (!llvm::is_sorted(axes))
    throw ValueError("the axes " + describeShape(axes) + " do not increase");
}

void checkSameDType(const Tensor &x, const Tensor &y) {
  if (x.dtype() != y.dtype())
    throw TypeError(formatv("the dtypes of {0} and {1} differ", describe(x), describe(y)));
}

void checkNumbers(const Tensor &x) {
  if (x.dtype() == bool_)
    throw TypeError("takes numbers, not " + describe(x));
}

void checkReduction(Reduction kind, const Tensor &x) {
  if (kind == Reduction::Sum || kind == Reduction::Prod)
    checkNumbers(x);
}

void checkUpdate(Update mode, const Tensor &base, const Tensor &update) {
  checkSameDType(base, update);
  if (mode == Update::Add)
    checkNumbers(base);
}

/// Raises unless the tensors can have the same sizes on all axes but `axis`.
void checkJoinable(const Tensor &x, const Tensor &y, int64_t axis) {
  checkSameDType(x, y);
  checkAxis(axis, x.ndim());
  if (x.ndim() != y.ndim() || !canBeEqual(ir::dropAxes(dims(x), axis), ir::dropAxes(dims(y), axis)))
    throw ValueError(
        formatv("{0} and {1} cannot be joined along axis {2}", describe(x), describe(y), axis));
}

void checkWindow(int64_t size, int64_t stride, int64_t dilation) {
  constexpr int64_t kMost = std::numeric_limits<int32_t>::max();
  if (std::min({size, stride, dilation}) < 1 || std::max({size, stride, dilation}) > kMost)
    throw ValueError(formatv("a window's size, stride and dilation must be in [1, {0}], but are "
                             "{1}, {2} and {3}",
                             kMost, size, stride, dilation));
}

void checkBox(const Tensor &x, const Shape &offsets, ArrayRef<int64_t> box, const Ints &strides) {
  size_t rank = x.ndim();
  if (offsets.size() != rank || box.size() != rank || (!strides.empty() && strides.size() != rank))
    throw ValueError(formatv("a part of shape {0} at {1} does not have the rank of {2}",
                             describeShape(box), to_string(offsets), describe(x)));
  if (llvm::is_contained(strides, 0))
    throw ValueError("a step must not be zero");
}

/// The shape of the `gather` with these operands.
Dims checkedGatherShape(const Tensor &x, const Tensors &indices, const Ints &axes) {
  checkIncreasing(axes, x.ndim());
  if (indices.size() != axes.size())
    throw ValueError(formatv("there are {0} indices for {1} axes", indices.size(), axes.size()));
  Dims shape;
  for (const Tensor &index : indices) {
    if (index.dtype() != int64)
      throw TypeError("an index must be int64, not " + describe(index));
    if (&index == &indices.front())
      shape = Dims(dims(index));
    if (!canBeEqual(shape, dims(index)))
      throw ValueError(formatv("the indices have the shapes {0} and {1}", describeShape(shape),
                               describeShape(dims(index))));
    for (auto [size, other] : llvm::zip_equal(shape, dims(index)))
      size = std::max(size, other);
  }
  shape.append(ir::dropAxes(dims(x), axes));
  return shape;
}

Shape rowOffsets(const Tensor &x, int64_t axis, const Size &offset) {
  checkAxis(axis, x.ndim());
  Shape offsets = std::vector<Size>(x.ndim());
  offsets[axis] = offset;
  return offsets;
}

} // namespace

//===----------------------------------------------------------------------===//
// Shapes
//===----------------------------------------------------------------------===//

Tensor splat(const Tensor &scalar, const Shape &shape) {
  Ints axes(shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  return broadcast(scalar, axes, shape);
}

Tensor zeros(DType dtype, const Shape &shape) { return splat(integer(dtype, 0), shape); }

Tensor iota(const Size &length) {
  checkedBytes(int64, dimsOf(length));
  return applyOp({"iota", {}, {}, length},
                 [](ir::Builder &builder, auto, auto sizes) { return builder.iota(sizes[0]); });
}

Tensor castTo(const Tensor &x, const Ints &shape) {
  if (!canBeEqual(dims(x), shape))
    throw ValueError(describe(x) + " does not have the shape " + describeShape(shape));
  Trace *trace = Trace::current();
  if (!trace || dims(x) == ArrayRef(shape))
    return strong(x);
  mlir::RankedTensorType type = Type{x.dtype(), Dims(ArrayRef(shape))}.toMlir(trace->context());
  return trace->tensor(trace->builder().castTo(trace->valueOf(x), type));
}

Tensor broadcast(const Tensor &x, const Ints &axes, const Shape &shape) {
  Dims result = dimsOf(shape);
  checkIncreasing(axes, std::ssize(shape));
  if (!canBeEqual(dims(x), ir::dropAxes(result, axes)))
    throw ValueError(describe(x) + " cannot be broadcast to " + to_string(shape));
  checkedBytes(x.dtype(), result);
  if (axes.empty() && isConcrete(x))
    return strong(x);
  return applyOp({"broadcast", {axes}, {strong(x)}, shape},
                 [&](ir::Builder &builder, auto values, auto sizes) {
                   return builder.broadcast(values[0], axes, sizes);
                 });
}

Tensor reshape(const Tensor &x, const Shape &shape) {
  Dims result = dimsOf(shape);
  int64_t bytes = checkedBytes(x.dtype(), result);
  if (shape.is_static() && Type::of(x).isStatic()) {
    if (bytes != checkedBytes(x.dtype(), dims(x)))
      throw ValueError(describe(x) + " cannot be reshaped to " + to_string(shape));
    if (isConcrete(x) && (!is_tracing() || x.ndim() != 0))
      return shareElements(strong(x), result);
  }
  return applyOp({"reshape", {}, {strong(x)}, shape},
                 [](ir::Builder &builder, auto values, auto sizes) {
                   return builder.reshape(values[0], sizes);
                 });
}

Tensor expand(const Tensor &x, int64_t axis) {
  checkAxis(axis, x.ndim() + 1);
  Shape shape = x.shape();
  shape.insert(shape.begin() + axis, 1);
  return reshape(x, shape);
}

Tensor squeeze(const Tensor &x, int64_t axis) {
  checkAxis(axis, x.ndim());
  if (!canBeEqual(dims(x)[axis], 1))
    throw ValueError(formatv("axis {0} of {1} does not have size 1", axis, describe(x)));
  Ints single = dims(x).vec();
  single[axis] = 1;
  Tensor checked = castTo(x, single);
  Shape shape = checked.shape();
  shape.erase(shape.begin() + axis);
  return reshape(checked, shape);
}

Tensor transpose(const Tensor &x, const Ints &permutation) {
  if (std::ssize(permutation) != x.ndim())
    throw ValueError(describeShape(permutation) + " is no order of the axes of " + describe(x));
  checkAxes(permutation, x.ndim());
  if (llvm::is_sorted(permutation))
    return strong(x);
  return applyOp({"transpose", {permutation}, {x}}, [&](ir::Builder &builder, auto values, auto) {
    return builder.transpose(values[0], permutation);
  });
}

Tensor moveAxis(const Tensor &x, int64_t from, int64_t to) {
  checkAxis(from, x.ndim());
  checkAxis(to, x.ndim());
  SmallVector<int64_t> permutation = ir::otherAxes(x.ndim(), from);
  permutation.insert(permutation.begin() + to, from);
  return transpose(x, ArrayRef(permutation).vec());
}

Tensor concat(const Tensors &inputs, int64_t axis) {
  if (inputs.empty())
    throw ValueError("there are no tensors to join");
  // Comparing each with one that has each size static finds every conflict.
  Tensors models(std::max(inputs.front().ndim(), 1), inputs.front());
  for (const Tensor &input : inputs)
    for (auto [i, model] : llvm::enumerate(models)) {
      checkJoinable(model, input, axis);
      if (dims(model)[i] == dynamic_size)
        model = input;
    }
  if (inputs.size() == 1)
    return inputs.front();

  // A kernel is compiled for each number of inputs, so outside a trace that number is bounded.
  constexpr size_t kMostAtOnce = 8;
  if (!is_tracing() && inputs.size() > kMostAtOnce) {
    Tensors groups;
    for (ArrayRef<Tensor> rest = inputs; !rest.empty();) {
      ArrayRef<Tensor> group = rest.take_front(kMostAtOnce);
      groups.push_back(concat(group.vec(), axis));
      rest = rest.drop_front(group.size());
    }
    return concat(groups, axis);
  }
  return applyOp({"concat", {axis}, inputs}, [&](ir::Builder &builder, auto values, auto) {
    return builder.concat(values, axis);
  });
}

Tensor windows(const Tensor &x, int64_t axis, int64_t size, int64_t stride, int64_t dilation) {
  checkAxis(axis, x.ndim());
  checkWindow(size, stride, dilation);
  return applyOp({"windows", {axis, size, stride, dilation}, {x}},
                 [&](ir::Builder &builder, auto values, auto) {
                   return builder.windows(values[0], axis, size, stride, dilation);
                 });
}

Tensor overlapAdd(const Tensor &x, int64_t axis, int64_t stride, int64_t dilation,
                  const Size &length) {
  checkNumbers(x);
  checkAxis(axis, x.ndim() - 1);
  int64_t size = x.size(axis + 1);
  checkWindow(size, stride, dilation);
  int64_t count = dims(x)[axis];
  int64_t room = dimsOf(length).front();
  if (count > 0 && room != dynamic_size &&
      !ir::boxFits(room, ir::windowSpan(size, dilation) - 1, count, stride))
    throw ValueError(formatv("the windows of {0} do not fit a length of {1}", describe(x), room));
  return applyOp({"overlap_add", {axis, size, stride, dilation}, {x}, length},
                 [&](ir::Builder &builder, auto values, auto sizes) {
                   ir::Shape shape(ir::typeOf(values[0]).getShape());
                   shape[axis + 1] = size;
                   Value input = builder.castTo(values[0], ir::typeOf(values[0]).clone(shape));
                   return builder.overlapAdd(input, axis, stride, dilation, sizes[0]);
                 });
}

//===----------------------------------------------------------------------===//
// Indexing
//===----------------------------------------------------------------------===//

Tensor slice(const Tensor &x, const Shape &offsets, const Shape &shape, const Ints &strides) {
  checkBox(x, offsets, dimsOf(shape), strides);
  return applyOp({"slice", {strides}, {strong(x)}, joined(offsets, shape)},
                 [&](ir::Builder &builder, auto values, auto sizes) {
                   return builder.slice(values[0], sizes.take_front(offsets.size()),
                                        sizes.drop_front(offsets.size()), strides);
                 });
}

Tensor sliceAxis(const Tensor &x, int64_t axis, const Size &offset, const Size &length,
                 int64_t stride) {
  Shape offsets = rowOffsets(x, axis, offset);
  Shape shape = x.shape();
  shape[axis] = length;
  Ints strides(shape.size(), 1);
  strides[axis] = stride;
  return slice(x, offsets, shape, strides);
}

Tensor updateSlice(Update mode, const Tensor &base, const Tensor &update, const Shape &offsets,
                   const Ints &strides) {
  checkUpdate(mode, base, update);
  checkBox(base, offsets, dims(update), strides);
  return applyOp(
      {"update_slice", {static_cast<int64_t>(mode), strides}, allStrong({base, update}), offsets},
      [&](ir::Builder &builder, auto values, auto sizes) {
        return builder.updateSlice(mode, values[0], values[1], sizes, strides);
      });
}

Tensor row(const Tensor &x, const Size &index) { return squeeze(sliceAxis(x, 0, index, 1), 0); }

Tensor updateRow(Update mode, const Tensor &base, const Tensor &row, const Size &index) {
  Shape offsets = rowOffsets(base, 0, index);
  if (!canBeEqual(dims(base).drop_front(), dims(row)))
    throw ValueError(describe(row) + " is no row of " + describe(base));
  // To `update_slice`, a smaller row is just a smaller box.
  for (int64_t axis = 0; axis < row.ndim(); ++axis) {
    Size own = row.size(axis);
    Size whole = base.size(axis + 1);
    if (knownDifference(own, whole) != 0)
      check(Fault::Value, compare(Comparison::Eq, own, whole),
            "a row has size {} where the tensor has {}", {own, whole});
  }
  return updateSlice(mode, base, expand(row, 0), offsets);
}

Tensor gather(const Tensor &x, const Tensors &indices, const Ints &axes) {
  checkedGatherShape(x, indices, axes);
  Tensors operands = indices;
  operands.push_back(x);
  return applyOp({"gather", {axes}, allStrong(std::move(operands))},
                 [&](ir::Builder &builder, auto values, auto) {
                   return builder.gather(values.back(), values.drop_back(), axes);
                 });
}

Tensor scatter(Update mode, const Tensor &base, const Tensor &update, const Tensors &indices,
               const Ints &axes) {
  checkUpdate(mode, base, update);
  if (Dims picked = checkedGatherShape(base, indices, axes); !canBeEqual(picked, dims(update)))
    throw ValueError(
        formatv("{0} cannot update a part of shape {1}", describe(update), describeShape(picked)));
  Tensors operands{base, update};
  llvm::append_range(operands, indices);
  return applyOp({"scatter", {static_cast<int64_t>(mode), axes}, allStrong(std::move(operands))},
                 [&](ir::Builder &builder, auto values, auto) {
                   return builder.scatter(mode, values[0], values[1], values.drop_front(2), axes);
                 });
}

Tensor append(const Tensor &list, const Tensor &rows) {
  checkJoinable(list, rows, 0);
  return applyOp({"append", {}, {list, rows}}, [](ir::Builder &builder, auto values, auto) {
    return builder.append(values[0], values[1]);
  });
}

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

Tensor reduce(Reduction kind, const Tensor &x, const Ints &axes) {
  checkReduction(kind, x);
  checkIncreasing(axes, x.ndim());
  if (axes.empty())
    return strong(x);
  return applyOp({"reduce", {static_cast<int64_t>(kind), axes}, {x}},
                 [&](ir::Builder &builder, auto values, auto) {
                   return builder.reduce(kind, values[0], axes);
                 });
}

Tensor reduceAll(Reduction kind, const Tensor &x) {
  return reduce(kind, x, ArrayRef<int64_t>(ir::otherAxes(x.ndim(), {})).vec());
}

Tensor argReduce(Reduction kind, const Tensor &x, int64_t axis) {
  checkAxis(axis, x.ndim());
  return applyOp({"arg_reduce", {static_cast<int64_t>(kind), axis}, {x}},
                 [&](ir::Builder &builder, auto values, auto) {
                   return builder.argReduce(kind, values[0], axis);
                 });
}

Tensor cumulative(Reduction kind, const Tensor &x, int64_t axis) {
  checkReduction(kind, x);
  checkAxis(axis, x.ndim());
  return applyOp({"cumulative", {static_cast<int64_t>(kind), axis}, {x}},
                 [&](ir::Builder &builder, auto values, auto) {
                   return builder.cumulative(kind, values[0], axis);
                 });
}

Tensor argsort(const Tensor &x) {
  checkAxis(0, x.ndim());
  return applyOp({"argsort", {}, {x}}, [](ir::Builder &builder, auto values, auto) {
    return builder.argsort(values[0]);
  });
}

Tensor dot(const Tensor &lhs, const Tensor &rhs, const Ints &lhsContract, const Ints &rhsContract,
           const Ints &lhsBatch, const Ints &rhsBatch) {
  checkSameDType(lhs, rhs);
  checkNumbers(lhs);
  auto left = llvm::to_vector(llvm::concat<const int64_t>(lhsBatch, lhsContract));
  auto right = llvm::to_vector(llvm::concat<const int64_t>(rhsBatch, rhsContract));
  checkAxes(left, lhs.ndim());
  checkAxes(right, rhs.ndim());
  if (lhsBatch.size() != rhsBatch.size() ||
      !canBeEqual(ir::pickAxes(dims(lhs), left), ir::pickAxes(dims(rhs), right)))
    throw ValueError(formatv("the axes {0} of {1} and {2} of {3} differ in size",
                             describeShape(left), describe(lhs), describeShape(right),
                             describe(rhs)));
  return applyOp({"dot", {lhsContract, rhsContract, lhsBatch, rhsBatch}, allStrong({lhs, rhs})},
                 [&](ir::Builder &builder, auto values, auto) {
                   return builder.dot(values[0], values[1], lhsContract, rhsContract, lhsBatch,
                                      rhsBatch);
                 });
}

} // namespace graphjit::detail::prim
