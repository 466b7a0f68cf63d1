#include "compiler/codegen/common/Accumulator.h"

#include "compiler/codegen/common/Elementwise.h"

#include "llvm/ADT/TypeSwitch.h"

namespace mlir::graph {

Accumulator::Accumulator(Operation *op) : input(op->getOperand(0)), element(elementOf(input)) {
  kind = TypeSwitch<Operation *, Reduction>(op).Case<ReduceOp, ArgReduceOp, CumulativeOp>(
      [](auto reduction) { return reduction.getKind(); });
  if (auto arg = dyn_cast<ArgReduceOp>(op)) {
    axisOfPosition = arg.getAxis();
    positionType = IntegerType::get(
        op->getContext(), llvm::isUInt<31>(typeOf(input).getDimSize(arg.getAxis())) ? 32 : 64);
  }
}

static Attribute identityOf(Reduction kind, Type element) {
  Type type = registerType(element);
  if (auto real = dyn_cast<FloatType>(type)) {
    if (kind == Reduction::Sum || kind == Reduction::Prod)
      return FloatAttr::get(real, kind == Reduction::Sum ? 0.0 : 1.0);
    return FloatAttr::get(real, APFloat::getInf(real.getFloatSemantics(), kind == Reduction::Max));
  }
  unsigned bits = type.getIntOrFloatBitWidth();
  if (kind == Reduction::Sum || kind == Reduction::Prod)
    return IntegerAttr::get(type, kind == Reduction::Sum ? 0 : 1);
  APInt least = isBool(element) || element.isUnsignedInteger() ? APInt::getMinValue(bits)
                                                               : APInt::getSignedMinValue(bits);
  return IntegerAttr::get(type, kind == Reduction::Max ? least : ~least);
}

Values Accumulator::initial(Emitter &e, int64_t width) const {
  Values state{e.splat(e.constant(registerType(element), identityOf(kind, element)), width)};
  if (axisOfPosition)
    state.push_back(e.zero(Emitter::vectorOf(positionType, width)));
  return state;
}

/// A NaN is better than any number, and no better than another NaN.
Value Accumulator::isBetter(Emitter &e, Value candidate, Value best) const {
  bool isMax = kind == Reduction::Max;
  if (!isFloat(element))
    return emitCompare(e, isMax ? Comparison::Gt : Comparison::Lt, element, candidate, best);
  using LLVM::FCmpPredicate;
  return e.both(
      LLVM::FCmpOp::create(e, isMax ? FCmpPredicate::ugt : FCmpPredicate::ult, candidate, best),
      LLVM::FCmpOp::create(e, FCmpPredicate::ord, best, best));
}

Values Accumulator::step(Emitter &e, Generator &generator, const Index &index, ValueRange state,
                         bool keepOthers) const {
  int64_t width = Emitter::widthOf(state[0]);
  auto elementsOf = [&](Value tensor) { return e.resize(generator.emit(tensor, index), width); };
  Value counts;
  if (keepOthers) {
    Lanes lanes = index.lanes;
    lanes.width = width;
    lanes.mask = lanes.mask ? e.resize(lanes.mask, width) : Value();
    counts = lanes.predicate(e);
  }

  if (axisOfPosition) {
    Value candidate = elementsOf(input);
    Value position = materialize(e, index.coords[*axisOfPosition], index.lanes.width, positionType);
    Value take = e.both(counts, isBetter(e, candidate, state[0]));
    return {e.select(take, candidate, state[0]),
            e.select(take, e.resize(position, width), state[1])};
  }
  auto product = input.getDefiningOp<MulOp>();
  Value next =
      product && kind == Reduction::Sum && (element.isF32() || element.isF64())
          ? e.multiplyAdd(elementsOf(product.getLhs()), elementsOf(product.getRhs()), state[0])
          : emitCombine(e, kind, element, state[0], elementsOf(input));
  return {e.select(counts, next, state[0])};
}

Values Accumulator::merge(Emitter &e, ValueRange first, ValueRange second) const {
  if (!axisOfPosition)
    return {emitCombine(e, kind, element, first[0], second[0])};
  Value isEarlier = LLVM::ICmpOp::create(e, LLVM::ICmpPredicate::slt, second[1], first[1]);
  Value winsTie =
      e.select(isBetter(e, first[0], second[0]), e.zero(isEarlier.getType()), isEarlier);
  Value take = LLVM::OrOp::create(e, isBetter(e, second[0], first[0]), winsTie);
  return {e.select(take, second[0], first[0]), e.select(take, second[1], first[1])};
}

/// `count` lanes of each part of the states, from `start` in steps of `stride`.
static Values pick(Emitter &e, ValueRange first, ValueRange second, int64_t start, int64_t stride,
                   int64_t count) {
  auto picks = llvm::map_to_vector(
      llvm::seq(count), [&](int64_t lane) { return static_cast<int32_t>(start + lane * stride); });
  Values picked;
  for (auto [a, b] : llvm::zip_equal(first, second))
    picked.push_back(e.shuffle(a, picks, b));
  return picked;
}

Values Accumulator::fold(Emitter &e, Values state, int64_t width) const {
  for (int64_t half = Emitter::widthOf(state[0]) / 2; half >= width; half /= 2)
    state = merge(e, pick(e, state, state, 0, 1, half), pick(e, state, state, half, 1, half));
  return state;
}

Values Accumulator::foldEach(Emitter &e, SmallVector<Values> states) const {
  int64_t width = std::ssize(states);
  for (size_t count = states.size() / 2; count > 0; count /= 2)
    for (size_t i = 0; i < count; ++i)
      states[i] = merge(e, pick(e, states[2 * i], states[2 * i + 1], 0, 2, width),
                        pick(e, states[2 * i], states[2 * i + 1], 1, 2, width));
  return states[0];
}

Value Accumulator::result(Emitter &e, ValueRange state) const {
  if (!axisOfPosition)
    return state[0];
  if (positionType.isInteger(64))
    return state[1];
  return LLVM::ZExtOp::create(e, Emitter::vectorOf(e.getI64Type(), Emitter::widthOf(state[1])),
                              state[1]);
}

Value reduceRegisters(Emitter &e, ReduceOp reduce, Value registers) {
  // A vector of booleans is best tested as a whole.
  if (isBool(elementOf(reduce)) && reduce.getType().getNumElements() == 1 &&
      Emitter::widthOf(registers) > 1) {
    Value all = e.select(Lanes::first(typeOf(reduce.getInput()).getNumElements()).predicate(e),
                         registers, Accumulator(reduce).initial(e, Emitter::widthOf(registers))[0]);
    if (reduce.getKind() == Reduction::Max)
      return LLVM::vector_reduce_or::create(e, e.getI1Type(), all);
    return LLVM::vector_reduce_and::create(e, e.getI1Type(), all);
  }

  // `sources[k]` lists the lanes that result element `k` still has to merge.
  ArrayRef<int64_t> shape = typeOf(reduce.getInput()).getShape();
  Index whole = Index::whole(shape);
  SmallVector<SmallVector<int32_t>> sources(reduce.getType().getNumElements());
  for (int64_t lane : whole.lanes.activeLanes()) {
    int64_t target = 0;
    for (auto [axis, size] : llvm::enumerate(shape))
      if (!llvm::is_contained(reduce.getAxes(), axis))
        target = target * size + whole.coords[axis].offsetOf(lane);
    sources[target].push_back(static_cast<int32_t>(lane));
  }

  Accumulator accumulator(reduce);
  int64_t targets = std::ssize(sources);
  int64_t count = std::ssize(sources.front());
  do {
    int64_t width = Emitter::widthOf(registers);
    int64_t half = llvm::divideCeilSigned(count, 2);
    SmallVector<int32_t> lower(Lanes::first(half * targets).width, -1);
    SmallVector<int32_t> upper = lower;
    for (auto [target, lanes] : llvm::enumerate(sources)) {
      for (int64_t i = 0; i < half; ++i) {
        auto lane = static_cast<int32_t>(i * targets + static_cast<int64_t>(target));
        lower[lane] = lanes[i];
        upper[lane] = half + i < count ? lanes[half + i] : static_cast<int32_t>(width);
        lanes[i] = lane;
      }
    }
    Value identity = accumulator.initial(e, width)[0];
    registers =
        accumulator.merge(e, e.shuffle(registers, lower), e.shuffle(registers, upper, identity))[0];
    count = half;
  } while (count > 1);
  return roundTo(e, e.getTarget(), registers, elementOf(reduce));
}

} // namespace mlir::graph
