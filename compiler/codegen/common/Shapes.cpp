#include "compiler/codegen/common/Shapes.h"

#include "dialect/Shapes.h"

#include "llvm/ADT/TypeSwitch.h"

namespace mlir::graph {

Int Shapes::scalar(Value tensor) {
  if (auto constant = tensor.getDefiningOp<ConstantOp>())
    return constant.getElements().getSplatValue<int64_t>();
  return Emitter::intOf(storage.at(tensor).registers);
}

/// A negative constant has been refused by a check, but the code after that is compiled all the
/// same.
Int Shapes::size(Value tensor) {
  Int value = scalar(tensor);
  return value.isConstant() ? e.max(value, 0) : value;
}

Ints Shapes::of(Value tensor) {
  if (typeOf(tensor).hasStaticShape())
    return Ints(typeOf(tensor).getShape());
  if (auto stored = storage.find(tensor); stored != storage.end())
    return stored->second.shape;
  if (auto known = shapes.find(tensor); known != shapes.end())
    return known->second;
  Ints shape = compute(tensor.getDefiningOp());
  for (auto [size, declared] : llvm::zip_equal(shape, typeOf(tensor).getShape()))
    if (ShapedType::isStatic(declared))
      size = declared;
  return shapes[tensor] = shape;
}

Ints Shapes::withSizes(Value tensor, ValueRange sizes) {
  auto next = sizes.begin();
  return llvm::map_to_vector<4>(typeOf(tensor).getShape(), [&](int64_t declared) {
    return ShapedType::isStatic(declared) ? Int(declared) : size(*next++);
  });
}

Ints Shapes::compute(Operation *op) {
  auto without = [&](Value tensor, ArrayRef<int64_t> axes) {
    Ints shape = of(tensor);
    for (int64_t axis : llvm::reverse(axes))
      shape.erase(shape.begin() + axis);
    return shape;
  };
  return TypeSwitch<Operation *, Ints>(op)
      .Case<IotaOp, EmptyOp, ReshapeOp, SliceOp, MatmulOp, GrowOp>(
          [&](auto sized) { return withSizes(sized.getResult(), sized.getSizes()); })
      .Case([&](BroadcastOp broadcast) {
        Ints shape = of(broadcast.getInput());
        auto next = broadcast.getSizes().begin();
        for (int64_t axis : broadcast.getAxes())
          shape.insert(shape.begin() + axis,
                       broadcast.getType().isDynamicDim(axis) ? size(*next++) : 0);
        return shape;
      })
      .Case([&](TransposeOp transpose) {
        Ints shape = of(transpose.getInput());
        return llvm::map_to_vector<4>(transpose.getPermutation(),
                                      [&](int64_t a) { return shape[a]; });
      })
      .Case([&](ConcatOp concat) {
        Ints shape = of(concat.getInputs().front());
        for (Value piece : concat.getInputs().drop_front())
          shape[concat.getAxis()] = e.add(shape[concat.getAxis()], of(piece)[concat.getAxis()]);
        return shape;
      })
      .Case([&](WindowsOp windows) {
        Ints shape = of(windows.getInput());
        auto stride = static_cast<int64_t>(windows.getStride());
        auto reach = static_cast<int64_t>((windows.getSize() - 1) * windows.getDilation() + 1);
        Int &length = shape[windows.getAxis()];
        length = e.div(e.max(e.add(length, stride - reach), 0), stride);
        shape.insert(&length + 1, Int());
        return shape;
      })
      .Case([&](OverlapAddOp overlap) {
        Ints shape = without(overlap.getInput(), static_cast<int64_t>(overlap.getAxis()));
        if (!overlap.getSizes().empty())
          shape[overlap.getAxis()] = size(overlap.getSizes().front());
        return shape;
      })
      .Case([&](GatherOp gather) {
        Ints shape = of(gather.getIndices().front());
        shape.append(without(gather.getInput(), gather.getAxes()));
        return shape;
      })
      .Case([&](ReduceOp reduce) { return without(reduce.getInput(), reduce.getAxes()); })
      .Case([&](ArgReduceOp reduce) {
        return without(reduce.getInput(), static_cast<int64_t>(reduce.getAxis()));
      })
      .Default([&](Operation *other) { return of(other->getOperand(0)); });
}

/// Takes the shortest groups off the front of both lists, for as long as that can be proved right.
static SmallVector<AxisGroup> takeGroups(AxisGroup &rest, ArrayRef<Int> from, ArrayRef<Int> to) {
  SmallVector<AxisGroup> groups;
  while (!rest.input.empty() && !rest.result.empty()) {
    size_t inputs = 1;
    size_t results = 1;
    Int have = from[rest.input[0]];
    Int want = to[rest.result[0]];
    while (have != want) {
      bool needsInput = have.constant < want.constant;
      if (have.value || want.value ||
          (needsInput ? inputs == rest.input.size() : results == rest.result.size()))
        return groups;
      Int next = needsInput ? from[rest.input[inputs++]] : to[rest.result[results++]];
      Int &product = needsInput ? have : want;
      product = {next.value, product.constant * next.constant};
      if (next.value)
        return groups;
    }
    groups.push_back({{rest.input.begin(), rest.input.begin() + inputs},
                      {rest.result.begin(), rest.result.begin() + results}});
    rest.input.erase(rest.input.begin(), rest.input.begin() + inputs);
    rest.result.erase(rest.result.begin(), rest.result.begin() + results);
  }
  return groups;
}

SmallVector<AxisGroup> Shapes::groupsOf(ReshapeOp reshape) {
  Ints from = of(reshape.getInput());
  Ints to = of(reshape);
  auto longAxes = [](Value tensor) {
    return llvm::filter_to_vector(llvm::seq(rankOf(tensor)), [&](int64_t axis) {
      return typeOf(tensor).getDimSize(axis) != 1;
    });
  };
  auto flip = [](AxisGroup &group) {
    std::ranges::reverse(group.input);
    std::ranges::reverse(group.result);
  };
  AxisGroup middle{longAxes(reshape.getInput()), longAxes(reshape)};
  SmallVector<AxisGroup> groups = takeGroups(middle, from, to);
  flip(middle);
  SmallVector<AxisGroup> trailing = takeGroups(middle, from, to);
  if (!middle.input.empty() || !middle.result.empty())
    trailing.push_back(middle);
  for (AxisGroup &group : llvm::reverse(trailing)) {
    flip(group);
    groups.push_back(group);
  }
  return groups;
}

bool Shapes::isContiguous(Value tensor, int64_t outer, int64_t inner) {
  if (storage.contains(tensor) || isa_and_present<ConstantOp, MatmulOp>(tensor.getDefiningOp()))
    return true;
  if (auto known = contiguous.find({tensor, outer, inner}); known != contiguous.end())
    return known->second;
  bool result = computeContiguous(tensor.getDefiningOp(), outer, inner);
  return contiguous[{tensor, outer, inner}] = result;
}

bool Shapes::areNeighbours(Value tensor, int64_t outer, int64_t inner) {
  return outer < inner && llvm::all_of(
                              typeOf(tensor).getShape().slice(outer + 1, inner - outer - 1),
                              [](int64_t size) { return size == 1; });
}

bool Shapes::isBoxContiguous(Value whole, Value box, ArrayRef<int64_t> strides, int64_t outer,
                             int64_t inner) {
  return strides[outer] == 1 && strides[inner] == 1 && of(box)[inner] == of(whole)[inner] &&
         areNeighbours(whole, outer, inner) && isContiguous(whole, outer, inner);
}

bool Shapes::isPickContiguous(Value whole, ValueRange indices, ArrayRef<int64_t> axes,
                              int64_t outer, int64_t inner) {
  int64_t picked = rankOf(indices.front());
  if (inner < picked)
    return llvm::all_of(indices, [&](Value index) { return isContiguous(index, outer, inner); });
  if (outer < picked)
    return false;
  SmallVector<int64_t> rest = otherAxes(rankOf(whole), axes);
  return areNeighbours(whole, rest[outer - picked], rest[inner - picked]) &&
         isContiguous(whole, rest[outer - picked], rest[inner - picked]);
}

bool Shapes::areWindowsContiguous(Value whole, int64_t axis, int64_t outer, int64_t inner) {
  if (inner < axis)
    return isContiguous(whole, outer, inner);
  return outer > axis + 1 && isContiguous(whole, outer - 1, inner - 1);
}

bool Shapes::isReshapeContiguous(ReshapeOp reshape, int64_t outer, int64_t inner) {
  // The groups of both axes must be one run of the input, on whose last axis the position lands.
  SmallVector<int64_t> run;
  int found = 0;
  for (const AxisGroup &group : groupsOf(reshape)) {
    bool wasOpen = found == 1;
    int count = llvm::is_contained(group.result, outer) + llvm::is_contained(group.result, inner);
    if (count == 2)
      return true;
    if (count == 0 && wasOpen)
      return false;
    if (count == 1 && group.input.empty())
      return false;
    if (count == 1)
      run.append(group.input);
    found += count;
  }
  return found == 2 && llvm::all_of(llvm::zip(run, llvm::drop_begin(run)), [&](auto pair) {
           return isContiguous(reshape.getInput(), std::get<0>(pair), std::get<1>(pair));
         });
}

bool Shapes::computeContiguous(Operation *op, int64_t outer, int64_t inner) {
  auto allOperands = [&] {
    return llvm::all_of(op->getOperands(), [&](Value operand) {
      return areNeighbours(operand, outer, inner) && isContiguous(operand, outer, inner);
    });
  };
  if (op->hasTrait<Elementwise>() || isa<CastOp>(op))
    return allOperands();
  return TypeSwitch<Operation *, bool>(op)
      .Case([&](BroadcastOp broadcast) {
        SmallVector<int64_t> old = otherAxes(rankOf(broadcast), broadcast.getAxes());
        const auto *first = llvm::find(old, outer);
        const auto *second = llvm::find(old, inner);
        if (first == old.end() || second == old.end())
          return first == second;
        return isContiguous(broadcast.getInput(), first - old.begin(), second - old.begin());
      })
      .Case([&](TransposeOp transpose) {
        ArrayRef<int64_t> from = transpose.getPermutation();
        return areNeighbours(transpose.getInput(), from[outer], from[inner]) &&
               isContiguous(transpose.getInput(), from[outer], from[inner]);
      })
      .Case([&](ReshapeOp reshape) { return isReshapeContiguous(reshape, outer, inner); })
      .Case([&](ConcatOp concat) {
        auto axis = static_cast<int64_t>(concat.getAxis());
        return (axis < outer || axis > inner) && allOperands();
      })
      .Case([&](SliceOp slice) {
        return isBoxContiguous(slice.getInput(), slice, slice.getStrides(), outer, inner);
      })
      .Case([&](GatherOp gather) {
        return isPickContiguous(gather.getInput(), gather.getIndices(), gather.getAxes(), outer,
                                inner);
      })
      .Case([&](WindowsOp windows) {
        return areWindowsContiguous(windows.getInput(), static_cast<int64_t>(windows.getAxis()),
                                    outer, inner);
      })
      .Case<UpdateSliceOp, ScatterOp, OverlapAddOp>([](auto) { return true; })
      .Default(false);
}

bool Shapes::writesContiguously(Operation *root, int64_t outer, int64_t inner) {
  Value result = root->getResult(0);
  return TypeSwitch<Operation *, bool>(root)
      .Case([&](UpdateSliceOp update) {
        return isBoxContiguous(result, update.getUpdate(), update.getStrides(), outer, inner);
      })
      .Case([&](ScatterOp scatter) {
        return isPickContiguous(result, scatter.getIndices(), scatter.getAxes(), outer, inner);
      })
      .Case([&](OverlapAddOp overlap) {
        return areWindowsContiguous(result, static_cast<int64_t>(overlap.getAxis()), outer, inner);
      })
      .Default(true);
}

} // namespace mlir::graph
