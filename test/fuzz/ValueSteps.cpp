// The steps that add one op that is a function of its operands, with what keeps it valid.

#include "test/fuzz/Generator.h"

#include "compiler/reference/Rules.h"
#include "dialect/Shapes.h"
#include "test/fuzz/Functions.h"

#include <cmath>

namespace mlir::graph::fuzz {

//===----------------------------------------------------------------------===//
// Elementwise ops
//===----------------------------------------------------------------------===//

/// The name of an op that has one right answer for `element`. Half the time it is one of `usual`,
/// if that takes `element`.
static StringRef anyExact(Dice &dice, unsigned arity, Type element,
                          ArrayRef<ScalarFunction> usual) {
  if (ScalarFunction function = dice.among(usual); dice.chance(0.5) && function.takes(element))
    return function.name;
  auto suits = [&](const ScalarFunction &function) {
    return function.arity == arity && function.takes(element) &&
           !(function.isElementary && isFloat(element));
  };
  return dice.among(llvm::filter_to_vector(scalarFunctions(), suits)).name;
}

Value Generator::positive(Value value) {
  return b.add(smooth ? b.mul(value, value) : b.unary<AbsOp>(value), number(value, 0.5));
}

/// Rounds away the few ULP by which an elementary function may be off, but for rare inputs.
Value Generator::coarsen(Value value) {
  value = b.select(b.compare(Comparison::Eq, value, value), value, number(value, 3));
  value = b.binary<MinOp>(b.binary<MaxOp>(value, number(value, -4)), number(value, 4));
  double scale = byteWidth(elementOf(value)) == 2 ? 1.3 : 5.7;
  return b.mul(b.unary<RoundOp>(b.mul(value, number(value, scale))), number(value, 0.25));
}

/// A second operand for `item`, which by a fault has another size.
Value Generator::partner(const Item &item) {
  Dims shape = item.shape;
  if (!shape.empty() && fault())
    shape[dice.below(shape.size())] = computed(3);
  return make(item.element(), shape);
}

void Generator::unary() {
  Item x = pick();
  StringRef name = anyExact(dice, 1, x.element(), {NegOp::kFunction, AbsOp::kFunction});
  if (name == "graph.sqrt" && (smooth || dice.chance(0.9)))
    x.value = positive(x.value);
  add(b.elementwise(name, x.value), x.shape);
}

Value Generator::arithmetic(const Item &lhs, Value rhs) {
  Type element = lhs.element();
  StringRef name =
      anyExact(dice, 2, element, {AddOp::kFunction, SubOp::kFunction, MulOp::kFunction});
  bool divides = name == "graph.div" || name == "graph.floor_div" || name == "graph.mod";
  if (divides && smooth)
    rhs = positive(rhs);
  else if (divides && (isFloat(element) ? dice.chance(0.9) : !fault()))
    rhs = b.select(b.compare(Comparison::Eq, rhs, number(rhs, 0)), number(rhs, 3), rhs);
  else if (name == "graph.pow" && !fault())
    rhs = b.binary<MaxOp>(rhs, number(rhs, 0));
  return b.elementwise(name, {lhs.value, rhs});
}

void Generator::binary() {
  Item x = pick();
  add(arithmetic(x, dice.chance(0.2) ? make(x.element(), {}) : partner(x)), x.shape);
}

enum Domain : uint8_t { Any, Positive, Unit, AboveOne };

/// Where the first operand of an elementary function gives a number, with no pole or cut nearby.
static Domain smoothDomainOf(StringRef name) {
  auto isDefinedAt = [&](double x) { return std::isfinite(reference::floatRuleOf(name)(x, 0.5)); };
  if (!isDefinedAt(0.5))
    return AboveOne;
  if (!isDefinedAt(2) || name == "graph.tan")
    return Unit;
  return !isDefinedAt(-2) || name == "graph.atan2" ? Positive : Any;
}

void Generator::elementary() {
  ScalarFunction function = dice.among(
      llvm::filter_to_vector(scalarFunctions(), std::mem_fn(&ScalarFunction::isElementary)));
  Domain domain = smoothDomainOf(function.name);
  Item x = pick(0, isFloat);
  SmallVector<Value> operands{x.value};
  if (domain != Any && (smooth || dice.chance(0.8))) {
    Value large = b.add(positive(x.value), number(x.value, 1));
    operands[0] = domain == Positive ? positive(x.value)
                  : domain == Unit   ? b.div(x.value, large)
                                     : large;
  }
  if (function.arity == 2)
    operands.push_back(like(x));
  Value result = b.elementwise(function.name, operands);
  if (!smooth && depth == 0 && dice.chance(0.3))
    approximate.push_back(result);
  else
    add(smooth ? result : coarsen(result), x.shape);
}

void Generator::choice() {
  Item x = pick();
  Value other = partner(x);
  Value holds = b.compare(static_cast<Comparison>(dice.below(6)), x.value, other);
  if (dice.chance(0.25)) {
    add(holds, x.shape);
    return;
  }
  Item onTrue = dice.chance(0.5) ? x : Item{make(anyElement(), x.shape), x.shape};
  add(b.select(holds, onTrue.value, like(onTrue)), x.shape);
}

void Generator::retype() {
  if (smooth)
    return;
  Item x = pick();
  unsigned width = x.element().getIntOrFloatBitWidth();
  if (width == 1 || dice.chance(0.75)) {
    add(b.convert(x.value, anyElement()), x.shape);
    return;
  }
  SmallVector<Type> types{b.getIntegerType(width), b.getIntegerType(width, /*isSigned=*/false)};
  for (Type real : {b.getF16Type(), b.getBF16Type(), b.getF32Type(), b.getF64Type()})
    if (real.getIntOrFloatBitWidth() == width)
      types.push_back(real);
  add(b.bitcast(x.value, dice.among(types)), x.shape);
}

//===----------------------------------------------------------------------===//
// Shapes
//===----------------------------------------------------------------------===//

void Generator::source() {
  Dim length = dice.chance(0.5) ? computed(20) : anyDim(limit);
  Item x = pick(1);
  switch (dice.below(4)) {
  case 0:
    add(b.convert(b.iota(length.size), anyElement()), {length});
    break;
  case 1:
    add(DimOp::create(b, x.value, dice.below(x.rank())), {});
    break;
  case 2:
    add(make(anyElement(), {length}), {length});
    break;
  default:
    add(b.updateSlice(Update::Set, b.empty(x.element(), sizesOf(x.shape)), x.value,
                      Sizes(x.rank(), b.size(0))),
        x.shape);
  }
}

void Generator::broadcast() {
  Item x = pick();
  int64_t axis = dice.between(0, x.rank());
  Dim size = dice.chance(0.15) ? computed(4) : anyDim(limit / mostElements(x.shape));
  x.shape.insert(x.shape.begin() + axis, size);
  if (fits(x.shape))
    add(b.broadcast(x.value, axis, sizesOf(x.shape)), x.shape);
}

/// Merges, splits, swaps or adds sizes.
void Generator::reshape() {
  Item x = pick(1);
  Dims &shape = x.shape;
  for (int64_t count = dice.between(1, 2); count > 0; --count) {
    Dim *dim = &shape[dice.below(shape.size())];
    int64_t factor = dice.between(2, 5);
    if (dim->isStatic() && dim->most % factor == 0) {
      *dim = fixed(dim->most / factor);
      shape.insert(dim + dice.below(2), fixed(factor));
    } else if (dim != &shape.back() && dice.chance(0.3)) {
      std::swap(dim[0], dim[1]);
    } else if (dim != &shape.back()) {
      *dim = {b.mulSizes(dim[0].size, dim[1].size), dim[0].most * dim[1].most};
      shape.erase(dim + 1);
    } else {
      shape.insert(dim + dice.below(2), fault() ? computed(2) : fixed(1));
    }
  }
  if (shape.size() <= 5)
    add(b.reshape(x.value, sizesOf(shape)), shape);
}

void Generator::transpose() {
  Item x = pick(2);
  SmallVector<int64_t> permutation = dice.permutation(x.rank());
  add(b.transpose(x.value, permutation),
      llvm::map_to_vector<4>(permutation, [&](int64_t axis) { return x.shape[axis]; }));
}

/// Forgets a size, or learns one.
void Generator::recast() {
  Item x = pick(1);
  int64_t axis = dice.below(x.rank());
  Dim dim = x.shape[axis];
  Shape shape(typeOf(x.value).getShape());
  if (dim.isStatic())
    shape[axis] = ShapedType::kDynamic;
  else if (llvm::is_contained(givenDims, dim) || fault())
    shape[axis] = dim.most;
  add(b.castTo(x.value, typeOf(x.value).clone(shape)), x.shape);
}

void Generator::concat() {
  Item x = pick(1);
  int64_t axis = dice.below(x.rank());
  SmallVector<Value> parts{x.value};
  Dims joined = x.shape;
  joined[axis].size = {};
  for (int64_t count = dice.between(1, 3); count > 0; --count) {
    Dims shape = x.shape;
    if (dice.chance(0.5))
      shape[axis] = anyDim(limit / mostElements(without(shape, axis)));
    parts.insert(parts.begin() + dice.between(0, std::ssize(parts)), partner({x.value, shape}));
    joined[axis].most += shape[axis].most;
  }
  if (fits(joined))
    add(b.concat(parts, axis), joined);
}

Item Generator::grown(const Item &list) {
  Dims shape = list.shape;
  shape[0] = dice.chance(0.3) ? computed(3) : fixed(dice.among({0, 1, 1, 1, 2}));
  Value rows = partner({list.value, shape});
  shape[0] = {{}, list.shape[0].most + shape[0].most};
  return add(b.append(list.value, rows), shape);
}

void Generator::append() {
  if (Item list = pick(1); fits(list.shape))
    grown(list);
}

void Generator::windows() {
  Item x = pick(1);
  int64_t axis = dice.below(x.rank());
  int64_t size = dice.between(1, 4);
  int64_t stride = dice.among({1, 1, 2, 3});
  int64_t dilation = dice.among({1, 1, 2});
  Dims shape = x.shape;
  shape[axis] = {{}, shape[axis].most / stride};
  shape.insert(shape.begin() + axis + 1, fixed(size));
  if (!fits(shape))
    return;
  Item cut = add(b.windows(x.value, axis, size, stride, dilation), shape);
  if (isBool(x.element()) || dice.chance(0.5))
    return;
  if (fault())
    x.shape[axis] = computed(6);
  add(b.overlapAdd(dice.chance(0.5) ? cut.value : like(cut), axis, stride, dilation,
                   x.shape[axis].size),
      x.shape);
}

//===----------------------------------------------------------------------===//
// Indexing
//===----------------------------------------------------------------------===//

struct Generator::Box {
  Sizes offsets;
  Dims shape;
  Shape strides;
};

Generator::Box Generator::anyBox(const Dims &shape) {
  Box box;
  for (const Dim &whole : shape) {
    int64_t stride = dice.among({1, 1, 1, 1, 1, 2, 3, -1, -2});
    Dim size = whole;
    Size offset = b.size(0);
    if (dice.chance(0.35)) {
      stride = 1;
    } else {
      int64_t step = std::abs(stride);
      Size room = b.divSizes(b.addSizes(whole.size, b.size(step - 1)), b.size(step));
      size = dice.chance(0.2)   ? computed(whole.most)
             : dice.chance(0.4) ? fixed(1)
                                : fixed(dice.between(0, whole.most + 1));
      size = Dim::of(b.minSizes(size.size, room), std::min(size.most, whole.most));
      // From the first element of the box to its last.
      Size reach =
          b.mulSizes(b.maxSizes(b.subSizes(size.size, b.size(1)), b.size(0)), b.size(step));
      Size places = b.maxSizes(b.subSizes(whole.size, reach), b.size(1));
      std::optional<int64_t> known = knownSize(places);
      if (fault())
        offset = b.sub(below(b.size(whole.most + 3)), b.index(1));
      else if (dice.chance(0.5))
        offset = below(places);
      else if (known)
        offset = b.size(dice.below(*known));
      if (stride < 0)
        offset = b.addSizes(offset, reach);
    }
    box.offsets.push_back(offset);
    box.shape.push_back(size);
    box.strides.push_back(stride);
  }
  return box;
}

void Generator::slice() {
  Item x = pick(1);
  Box box = anyBox(x.shape);
  Value part = b.slice(x.value, box.offsets, sizesOf(box.shape), box.strides);
  if (box.shape[0] == fixed(1) && dice.chance(0.7))
    add(b.squeeze(part, 0), without(box.shape, 0));
  else
    add(part, box.shape);
}

struct Generator::Picks {
  SmallVector<int64_t> axes;
  SmallVector<Value> indices;
  Dims shape;
};

/// Picks nothing, if an axis may be empty, by means of a first size that is then 0.
Generator::Picks Generator::anyPicks(const Item &whole) {
  Picks picks{dice.subset(whole.rank(), dice.between(1, std::min<int64_t>(whole.rank(), 2)))};
  Dims others = without(whole.shape, picks.axes);
  for (int64_t rank = dice.among({0, 1, 1, 1, 2}); rank > 0; --rank)
    picks.shape.push_back(anyDim(limit / mostElements(others) / mostElements(picks.shape)));
  for (int64_t axis : picks.axes)
    if (Dim dim = whole.shape[axis]; !dim.isStatic() || dim.most == 0) {
      if (picks.shape.empty())
        picks.shape.push_back(fixed(2));
      Dim &first = picks.shape[0];
      first = Dim::of(b.mulSizes(first.size, b.minSizes(dim.size, b.size(1))), first.most);
    }
  for (int64_t axis : picks.axes) {
    Size count = b.addSizes(b.maxSizes(whole.shape[axis].size, b.size(1)), b.size(fault() ? 2 : 0));
    Value index = below(count, picks.shape);
    picks.indices.push_back(dice.chance(0.3) ? b.sub(index, b.valueOf(count)) : index);
  }
  picks.shape.append(others);
  return picks;
}

void Generator::gather() {
  Item x = pick(1);
  Picks picks = anyPicks(x);
  add(b.gather(x.value, picks.indices, picks.axes), picks.shape);
}

void Generator::scatter() {
  Item base = pick(1);
  Picks picks = anyPicks(base);
  Update mode = isBool(base.element()) ? Update::Set : dice.among({Update::Set, Update::Add});
  add(b.scatter(mode, base.value, partner({base.value, picks.shape}), picks.indices, picks.axes),
      base.shape);
}

Item Generator::updated(const Item &base) {
  Box box = anyBox(base.shape);
  // An update made from its own base overlaps what it is written to.
  Value update = dice.chance(0.3) ? adapt(base, box.shape) : make(base.element(), box.shape);
  Update mode = isBool(base.element()) ? Update::Set : dice.among({Update::Set, Update::Add});
  return add(b.updateSlice(mode, base.value, update, box.offsets, box.strides), base.shape);
}

void Generator::updateSlice() { updated(pick(1)); }

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

void Generator::reduce() {
  Item x = pick(1);
  Reduction kind = dice.among({Reduction::Max, Reduction::Min});
  if (!isBool(x.element()) && dice.chance(0.65))
    kind = dice.chance(0.8) ? Reduction::Sum : Reduction::Prod;
  if (dice.chance(0.25)) {
    add(b.cumulative(kind, x.value, dice.below(x.rank())), x.shape);
    return;
  }
  SmallVector<int64_t> axes =
      dice.subset(x.rank(), dice.chance(0.5) ? 1 : dice.between(1, x.rank()));
  add(b.reduce(kind, x.value, axes), without(x.shape, axes));
}

void Generator::order() {
  Item x = pick(1);
  int64_t axis = dice.below(x.rank());
  if (dice.chance(0.4))
    add(b.argsort(x.value), x.shape);
  else
    add(b.argReduce(dice.among({Reduction::Max, Reduction::Min}), x.value, axis),
        without(x.shape, axis));
}

void Generator::dot() {
  Item lhs = pick(dice.between(1, 2), isNumber);
  SmallVector<int64_t> axes = dice.permutation(lhs.rank());
  int64_t contracted = std::min(lhs.rank(), dice.among<int64_t>({0, 1, 1, 1, 1, 1, 1, 2}));
  int64_t batched = std::min(lhs.rank() - contracted, dice.among<int64_t>({0, 0, 0, 0, 1, 2}));
  ArrayRef<int64_t> paired = ArrayRef(axes).take_front(contracted + batched);

  // The axes of the right operand, paired ones first, and then where each of them goes.
  Dims sizes = llvm::map_to_vector<4>(paired, [&](int64_t axis) { return lhs.shape[axis]; });
  Dims result(sizes.begin() + contracted, sizes.end());
  result.append(without(lhs.shape, paired));
  int64_t room = limit / std::max(mostElements(sizes), mostElements(result));
  for (int64_t count = dice.among({0, 1, 1, 1, 1, 2}); count > 0; --count) {
    sizes.push_back(anyDim(room));
    room /= std::max<int64_t>(sizes.back().most, 1);
  }
  SmallVector<int64_t> places = dice.permutation(std::ssize(sizes));
  Dims shape(sizes.size());
  for (auto [size, place] : llvm::zip_equal(sizes, places))
    shape[place] = size;
  result.append(without(shape, ArrayRef(places).take_front(paired.size())));
  if (fits(result))
    add(b.dot(lhs.value, partner({lhs.value, shape}), paired.take_front(contracted),
              ArrayRef(places).take_front(contracted), paired.drop_front(contracted),
              ArrayRef(places).slice(contracted, batched)),
        result);
}

} // namespace mlir::graph::fuzz
