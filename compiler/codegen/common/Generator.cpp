#include "compiler/codegen/common/Generator.h"

#include "compiler/codegen/common/Elementwise.h"
#include "dialect/Builder.h"
#include "dialect/Shapes.h"

#include "llvm/ADT/TypeSwitch.h"

namespace mlir::graph {

Value emitOnLanes(Emitter &e, Operation *op, ValueRange operands) {
  Value result = emitElementwise(e, e.getTarget(), op, operands);
  // Only the user's own arithmetic is relaxed: elementary functions depend on exact rounding.
  Operation *made = result.getDefiningOp();
  if (e.isFastMath() && isa<AddOp, SubOp, MulOp, DivOp>(op) &&
      isa_and_present<LLVM::FAddOp, LLVM::FSubOp, LLVM::FMulOp, LLVM::FDivOp>(made)) {
    using enum LLVM::FastmathFlags;
    made->setAttr("fastmathFlags", LLVM::FastmathFlagsAttr::get(e.getContext(), contract | arcp));
  }
  return result;
}

Value emitConstant(Emitter &e, DenseElementsAttr elements) {
  Type type = registerType(elements.getElementType());
  auto inRegister = [&](Attribute element) -> Attribute {
    if (auto integer = dyn_cast<IntegerAttr>(element))
      return IntegerAttr::get(type, integer.getValue());
    APFloat number = cast<FloatAttr>(element).getValue();
    bool losesInfo = false;
    if (type != elements.getElementType())
      number.convert(APFloat::IEEEsingle(), APFloat::rmNearestTiesToEven, &losesInfo);
    return FloatAttr::get(type, number);
  };
  auto lanes = llvm::map_to_vector(elements.getValues<Attribute>(), inRegister);
  if (lanes.size() == 1)
    return e.constant(type, lanes[0]);
  lanes.resize(Lanes::first(std::ssize(lanes)).width, lanes.front());
  auto vector = VectorType::get(std::ssize(lanes), type);
  return e.constant(vector, DenseElementsAttr::get(vector, lanes));
}

Value Generator::emit(Value tensor, const Index &index) {
  if (Value elements = supplied.lookup(tensor))
    return elements;
  for (auto &[known, elements] : emitted[tensor])
    if (known == index)
      return elements;

  Value elements;
  if (index.lanes.width > 1 && index.isUniform()) {
    Index one{index.coords, {.guard = index.lanes.guard}};
    elements = e.splat(emit(tensor, one), index.lanes.width);
  } else if (auto stored = storage.find(tensor); stored != storage.end()) {
    elements = load(e, stored->second, flatten(e, index.coords, stored->second.shape), index.lanes);
  } else {
    elements = compute(tensor.getDefiningOp(), index);
  }
  emitted[tensor].emplace_back(index, elements);
  return elements;
}

Value Generator::compute(Operation *op, const Index &index) {
  int64_t width = index.lanes.width;
  if (op->hasTrait<Elementwise>()) {
    auto operands = llvm::map_to_vector(op->getOperands(), [&](Value v) { return emit(v, index); });
    return emitOnLanes(e, op, operands);
  }
  if (auto constant = dyn_cast<ConstantOp>(op)) {
    DenseElementsAttr elements = constant.getElements();
    return e.splat(
        emitConstant(e, elements.resizeSplat(RankedTensorType::get({}, elementOf(constant)))),
        width);
  }
  if (isa<IotaOp>(op))
    return materialize(e, index.coords[0], width, e.getI64Type());
  if (auto concat = dyn_cast<ConcatOp>(op))
    return emitConcat(concat, index);
  return emit(op->getOperand(0), {placeInInput(op, index), index.lanes});
}

Value Generator::emitConcat(ConcatOp concat, const Index &index) {
  size_t axis = concat.getAxis();
  SmallVector<std::pair<Value, Int>> pieces;
  Int start;
  for (Value piece : concat.getInputs()) {
    pieces.emplace_back(piece, start);
    start = e.add(start, shapes.of(piece)[axis]);
  }
  // Paddings go first: equal ones then need no choice between them.
  std::ranges::stable_partition(pieces, [](auto piece) { return !!knownElement(piece.first); });

  Value result;
  for (auto [piece, offset] : pieces) {
    Coords coords = index.coords;
    coords[axis] = add(e, coords[axis], e.mul(offset, -1));
    if (std::optional<Part> part =
            partWithin(e, coords[axis], shapes.of(piece)[axis], index.lanes)) {
      Value elements = emit(piece, {coords, part->lanes});
      result = result ? e.select(part->condition, elements, result) : elements;
    }
  }
  return result ? result
                : e.zero(Emitter::vectorOf(registerType(elementOf(concat)), index.lanes.width));
}

Coords Generator::placeInInput(Operation *remap, const Index &index) {
  return TypeSwitch<Operation *, Coords>(remap)
      .Case([&](CastOp) { return index.coords; })
      .Case([&](BroadcastOp broadcast) {
        return llvm::map_to_vector<4>(otherAxes(rankOf(broadcast), broadcast.getAxes()),
                                      [&](int64_t axis) { return index.coords[axis]; });
      })
      .Case([&](TransposeOp transpose) {
        Coords coords(index.coords.size());
        for (auto [coord, axis] : llvm::zip_equal(index.coords, transpose.getPermutation()))
          coords[axis] = coord;
        return coords;
      })
      .Case([&](ReshapeOp reshape) { return placeInInput(reshape, index); })
      .Default([&](Operation *other) { return placeInWhole(other, index); });
}

Coords Generator::placeInInput(ReshapeOp reshape, const Index &index) {
  Ints from = shapes.of(reshape.getInput());
  Ints to = shapes.of(reshape);
  Coords coords(from.size());
  for (const AxisGroup &group : shapes.groupsOf(reshape)) {
    Coord position;
    for (int64_t axis : group.result)
      position = add(e, scale(e, position, to[axis]), index.coords[axis]);
    // The position is divided only where the input's axes cannot be walked as one.
    for (ArrayRef<int64_t> axes = group.input; !axes.empty();) {
      int64_t last = axes.back();
      Ints sizes{from[last]};
      for (;
           axes.size() > 1 && shapes.isContiguous(reshape.getInput(), axes.end()[-2], axes.back());
           axes = axes.drop_back())
        sizes.push_back(from[axes.end()[-2]]);
      axes = axes.drop_back();
      if (axes.empty())
        coords[last] = position;
      else
        std::tie(position, coords[last]) = divide(e, position, e.product(sizes), index.lanes);
    }
  }
  return coords;
}

Coords Generator::placeOfPicks(ValueRange indices, ArrayRef<int64_t> axes, const Index &index) {
  int64_t picked = rankOf(indices.front());
  Index which{Coords(ArrayRef(index.coords).take_front(picked)), index.lanes};
  if (which.isUniform())
    which.lanes = {.guard = index.lanes.guard};
  Coords coords(ArrayRef(index.coords).drop_front(picked));
  for (auto [tensor, axis] : llvm::zip_equal(indices, axes)) {
    Value positions = emit(tensor, which);
    Coord coord;
    if (which.lanes.width == 1)
      coord.base = Emitter::intOf(positions);
    else
      coord.varying = positions;
    coords.insert(coords.begin() + axis, coord);
  }
  return coords;
}

Coords Generator::placeInWhole(Operation *op, const Index &index) {
  return TypeSwitch<Operation *, Coords>(op)
      .Case<SliceOp, UpdateSliceOp>([&](auto box) {
        Coords coords;
        auto next = box.getOffsets().begin();
        for (auto [coord, offset, stride] :
             llvm::zip_equal(index.coords, box.getStaticOffsets(), box.getStrides()))
          coords.push_back(
              add(e, scale(e, coord, stride),
                  ShapedType::isStatic(offset) ? Int(offset) : shapes.scalar(*next++)));
        return coords;
      })
      .Case<GatherOp, ScatterOp>(
          [&](auto pick) { return placeOfPicks(pick.getIndices(), pick.getAxes(), index); })
      .Case<WindowsOp, OverlapAddOp>([&](auto windows) {
        Coords coords = index.coords;
        Coord *window = &coords[windows.getAxis()];
        *window = add(e, scale(e, window[0], static_cast<int64_t>(windows.getStride())),
                      scale(e, window[1], static_cast<int64_t>(windows.getDilation())));
        coords.erase(window + 1);
        return coords;
      });
}

std::pair<Storage, Coord> Generator::locate(Value view, Index index) {
  for (; !storage.contains(view); view = view.getDefiningOp()->getOperand(0)) {
    if (auto constant = view.getDefiningOp<ConstantOp>())
      return {{elementOf(view), {}, compute(constant, {})}, Coord()};
    if (!view.getDefiningOp<ConvertOp>())
      index.coords = placeInInput(view.getDefiningOp(), index);
  }
  const Storage &buffer = storage.at(view);
  return {buffer, flatten(e, index.coords, buffer.shape)};
}

} // namespace mlir::graph
