#include "compiler/codegen/common/Index.h"

#include <numeric>

namespace mlir::graph {

Lanes Lanes::first(int64_t count) {
  return {static_cast<int64_t>(llvm::PowerOf2Ceil(count)), llvm::maskTrailingOnes<uint64_t>(count)};
}

SmallVector<int64_t> Lanes::activeLanes() const {
  return llvm::filter_to_vector(llvm::seq(width), [&](int64_t lane) { return isActive(lane); });
}

static Value bitsAsVector(Emitter &e, uint64_t bits, int64_t width) {
  return e.integers(e.getI1Type(), llvm::map_to_vector(llvm::seq(width), [&](int64_t lane) {
                      return static_cast<int64_t>(bits >> lane & 1);
                    }));
}

Value Lanes::predicate(Emitter &e) const {
  Value dynamic = mask || !guard ? mask : e.splat(guard, width);
  return llvm::popcount(active) == width ? dynamic
                                         : e.both(dynamic, bitsAsVector(e, active, width));
}

/// Drops offsets that are the same in all active lanes.
static Coord normalize(Coord coord, const Lanes &lanes) {
  SmallVector<int64_t> active = lanes.activeLanes();
  int64_t first = coord.offsetOf(active.front());
  if (llvm::all_of(active, [&](int64_t lane) { return coord.offsetOf(lane) == first; })) {
    coord.base.constant += first;
    coord.offsets.clear();
  }
  return coord;
}

Index Index::whole(ArrayRef<int64_t> shape) {
  int64_t stride = ShapedType::getNumElements(shape);
  Index index{{}, Lanes::first(stride)};
  for (int64_t size : shape) {
    stride /= size;
    Coord &coord = index.coords.emplace_back();
    for (int64_t lane = 0; size > 1 && lane < index.lanes.width; ++lane)
      coord.offsets.push_back(lane / stride % size);
  }
  return index;
}

bool Index::isUniform() const {
  return llvm::all_of(coords, [](const Coord &coord) { return coord.isUniform(); });
}

Coord add(Emitter &e, const Coord &lhs, const Coord &rhs) {
  Coord sum = lhs.offsets.empty() ? rhs : lhs;
  sum.base = e.add(lhs.base, rhs.base);
  for (auto [lane, offset] : llvm::enumerate(sum.offsets))
    offset = e.add(lhs.offsetOf(lane), rhs.offsetOf(lane)).constant;
  if (lhs.varying && rhs.varying)
    sum.varying = LLVM::AddOp::create(e, lhs.varying, rhs.varying);
  else
    sum.varying = lhs.varying ? lhs.varying : rhs.varying;
  return sum;
}

Coord scale(Emitter &e, const Coord &coord, Int factor) {
  if (factor.is(1))
    return coord;
  Coord result(e.mul(coord.base, factor));
  if (factor.isConstant() && !coord.varying) {
    for (int64_t offset : coord.offsets)
      result.offsets.push_back(e.mul(offset, factor).constant);
  } else if (!coord.isUniform()) {
    Coord lanes = coord;
    lanes.base = 0;
    int64_t width = coord.varying ? Emitter::widthOf(coord.varying) : std::ssize(coord.offsets);
    result.varying = LLVM::MulOp::create(e, materialize(e, lanes, width, e.getI64Type()),
                                         e.splat(e.valueOf(factor), width));
  }
  return result;
}

Coord flatten(Emitter &e, ArrayRef<Coord> coords, ArrayRef<Int> shape) {
  Coord position;
  for (auto [coord, size] : llvm::zip_equal(coords, shape))
    position = add(e, scale(e, position, size), coord);
  return position;
}

Value materialize(Emitter &e, const Coord &coord, int64_t width, Type element) {
  auto narrow = [&](Value wide) -> Value {
    if (element.isInteger(64))
      return wide;
    return LLVM::TruncOp::create(e, Emitter::vectorOf(element, Emitter::widthOf(wide)), wide);
  };
  Value result = e.integers(element, llvm::map_to_vector(llvm::seq(width), [&](int64_t lane) {
                              return e.add(coord.base.constant, coord.offsetOf(lane)).constant;
                            }));
  if (coord.base.value)
    result = LLVM::AddOp::create(e, e.splat(narrow(coord.base.value), width), result);
  if (coord.varying)
    result = LLVM::AddOp::create(e, narrow(coord.varying), result);
  return result;
}

std::pair<Coord, Coord> divide(Emitter &e, const Coord &coord, Int divisor, const Lanes &lanes) {
  if (coord.isUniform())
    return {e.div(coord.base, divisor), e.rem(coord.base, divisor)};

  if (!coord.varying && divisor.isConstant() && divisor.constant > 0) {
    // The dynamic part is a whole number of grains, and so is the divisor.
    int64_t grain = std::gcd(e.factsOf(coord.base.value).multipleOf, divisor.constant);
    Coord grains;
    Coord rest;
    for (int64_t lane = 0; lane < lanes.width; ++lane) {
      int64_t known = coord.base.constant + coord.offsets[lane];
      grains.offsets.push_back(llvm::divideFloorSigned(known, grain));
      rest.offsets.push_back(llvm::mod(known, grain));
    }
    grains = normalize(grains, lanes);
    rest = normalize(rest, lanes);
    if (grain == divisor.constant) {
      if (coord.base.value)
        grains.base.value = LLVM::SDivOp::create(e, coord.base.value, e.valueOf(grain));
      return {grains, rest};
    }
    if (grains.isUniform()) {
      Int start(coord.base.value, grains.base.constant * grain);
      return {e.div(start, divisor), add(e, e.rem(start, divisor), rest)};
    }
  }

  Value positions = materialize(e, coord, lanes.width, e.getI64Type());
  Value by = e.splat(e.valueOf(e.max(divisor, 1)), lanes.width);
  std::pair<Coord, Coord> result;
  result.first.varying = LLVM::UDivOp::create(e, positions, by);
  result.second.varying = LLVM::URemOp::create(e, positions, by);
  return result;
}

std::optional<Part> partWithin(Emitter &e, const Coord &coord, Int size, const Lanes &lanes) {
  if (size.is(0))
    return std::nullopt;
  Part part{lanes};
  auto range = coord.varying ? std::nullopt : e.factsOf(coord.base).range;
  if (range && size.isConstant()) {
    uint64_t always = 0;
    uint64_t sometimes = 0;
    for (int64_t lane : lanes.activeLanes()) {
      int64_t low = range->first + coord.offsetOf(lane);
      int64_t high = range->second + coord.offsetOf(lane);
      always |= uint64_t{low >= 0 && high < size.constant} << lane;
      sometimes |= uint64_t{high >= 0 && low < size.constant} << lane;
    }
    if (sometimes == 0)
      return std::nullopt;
    if (always == lanes.active)
      return part;
    // Under a mask, the lanes that are left might all be off, which the guard would have to say.
    if (always == sometimes && !lanes.mask) {
      part.lanes.active = always;
      part.condition = bitsAsVector(e, always, lanes.width);
      return part;
    }
  }

  int64_t width = coord.isUniform() ? 1 : lanes.width;
  bool isNarrow = range && size.isConstant() && llvm::isInt<31>(size.constant) &&
                  llvm::all_of(coord.offsets, llvm::isInt<31>);
  Type element = isNarrow ? e.getI32Type() : e.getI64Type();
  part.condition =
      LLVM::ICmpOp::create(e, LLVM::ICmpPredicate::ult, materialize(e, coord, width, element),
                           materialize(e, size, width, element));
  if (width == 1) {
    part.lanes.guard = e.both(lanes.guard, part.condition);
    part.lanes.mask = lanes.mask ? e.both(lanes.mask, part.condition) : Value();
  } else {
    part.lanes.mask = e.both(lanes.predicate(e), part.condition);
    part.lanes.guard = LLVM::vector_reduce_or::create(e, e.getI1Type(), part.lanes.mask);
  }
  return part;
}

} // namespace mlir::graph
