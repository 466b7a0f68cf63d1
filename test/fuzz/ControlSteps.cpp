// The steps that add markers, effects, branches and loops.

#include "test/fuzz/Generator.h"

#include "dialect/Regions.h"
#include "dialect/Shapes.h"
#include "test/fuzz/Run.h"

namespace mlir::graph::fuzz {

constexpr int kMaxDepth = 3;
constexpr int64_t kMaxTrips = 5;

void Generator::inScope(function_ref<void()> body) {
  size_t size = pool.size();
  ++depth;
  body();
  --depth;
  pool.resize(size);
}

//===----------------------------------------------------------------------===//
// Markers
//===----------------------------------------------------------------------===//

void Generator::marker() {
  Item x = pick();
  if (depth == 0 && dice.chance(0.4))
    add(NameOp::create(b, "value" + std::to_string(labels++), x.value), x.shape);
  else if (!smooth && dice.chance(0.5))
    add(StopGradientOp::create(b, x.value), x.shape);
  else
    add(BarrierOp::create(b, x.value), x.shape);
}

void Generator::enclose() {
  Item x = pick(0, isFloat);
  Type type = x.value.getType();
  auto fill = [&](Region &region, size_t arguments,
                  function_ref<SmallVector<Value>(Block &)> body) {
    OpBuilder::InsertionGuard guard(b);
    Block *block = b.createBlock(&region, {}, SmallVector<Type>(arguments, type),
                                 SmallVector<Location>(arguments, b.getLoc()));
    inScope([&] { YieldOp::create(b, body(*block)); });
  };

  if (depth < kMaxDepth && dice.chance(0.6)) {
    auto remat = RematOp::create(b, TypeRange(type));
    fill(remat.getBody(), 0, [&](Block &) {
      steps(dice.between(1, 3));
      return SmallVector<Value>{arithmetic(x, like(x))};
    });
    add(remat.getResult(0), x.shape);
    return;
  }
  auto square = CustomVjpOp::create(b, TypeRange(type), ValueRange(x.value));
  auto product = [&](Block &block) {
    return b.mul(block.getArgument(0), block.getArguments().back());
  };
  fill(square.getPrimal(), 1, [&](Block &block) { return SmallVector<Value>{product(block)}; });
  fill(square.getForward(), 1, [&](Block &block) {
    return SmallVector<Value>{product(block), b.add(block.getArgument(0), block.getArgument(0))};
  });
  fill(square.getBackward(), 2, [&](Block &block) { return SmallVector<Value>{product(block)}; });
  add(square.getResult(0), x.shape);
}

//===----------------------------------------------------------------------===//
// Effects
//===----------------------------------------------------------------------===//

/// The dynamic sizes of a variable may have changed since it was last read.
void Generator::read() {
  if (variables.empty())
    return;
  Item variable = dice.among(variables);
  for (Dim &dim : variable.shape)
    dim.size = {};
  add(b.read(variable.value), variable.shape);
}

void Generator::assign() {
  if (variables.empty() || !mayHaveEffects)
    return;
  Item variable = dice.among(variables);
  RankedTensorType type = contentType(variable.value.getType());
  Dims shape = variable.shape;
  for (Dim &dim : shape)
    dim.size = {};
  Value value;
  if (dice.chance(0.4)) {
    value = make(type.getElementType(), variable.shape);
  } else {
    Item old = add(b.read(variable.value), shape);
    if (old.rank() > 0 && dice.chance(0.5))
      value = (type.isDynamicDim(0) && dice.chance(0.5) ? grown(old) : updated(old)).value;
    else
      value = arithmetic(old, like(old));
  }
  AssignOp::create(b, variable.value, b.castTo(value, type));
  // This shows that the assignment is complete, so running out of memory must not lose it.
  if (labels++ % 2 == 0)
    PrintOp::create(b, "assigned", ValueRange());
}

void Generator::observe() {
  if (!mayHaveEffects)
    return;
  Item x = pick();
  std::string format = "effect " + std::to_string(labels++) + ": {}";
  switch (dice.below(4)) {
  case 0: {
    // Nothing in the program says that this holds.
    Value holds = b.compare(Comparison::Lt, below(b.size(5)), b.index(faultRate > 0 ? 4 : 5));
    b.check(Fault::User, holds, format, x.value);
    break;
  }
  case 1:
    if (!smooth)
      add(CallbackOp::create(b, TypeRange(x.value.getType()), fault() ? kFailingCallback : 0,
                             ValueRange(x.value))
              .getResult(0),
          x.shape);
    break;
  case 2:
    if (!variables.empty())
      PublishOp::create(b, ValueRange(dice.among(variables).value));
    [[fallthrough]];
  default:
    PrintOp::create(b, format, ValueRange(x.value));
  }
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

void Generator::cond() {
  if (depth >= kMaxDepth)
    return;
  bool boolean = dice.chance(0.7);
  unsigned branches = boolean ? 2 : dice.between(1, 4);
  Value selector = boolean ? predicate() : b.sub(below(b.size(branches + 2)), b.index(1));
  SmallVector<Item> models;
  for (int64_t count = dice.among({0, 1, 1, 1, 2, 3}); count > 0; --count)
    models.push_back(pick());
  // The branches may disagree on a size of the first result.
  bool ragged = !models.empty() && models[0].rank() > 0 && dice.chance(0.2);

  CondOp op = b.cond(selector, branches, [&](unsigned) {
    SmallVector<Value> values;
    inScope([&] {
      steps(dice.between(0, 3));
      for (Item model : models) {
        if (ragged && values.empty()) {
          model.shape[0] = anyDim(model.shape[0].most);
          values.push_back(like(model));
        } else {
          values.push_back(nextCarry(model, values));
        }
      }
    });
    return values;
  });
  if (ragged)
    models[0].shape[0] = {{}, std::max<int64_t>(models[0].shape[0].most, 1)};
  for (auto [result, model] : llvm::zip_equal(op.getResults(), models))
    add(result, model.shape);
}

/// A value in the shape of `carry`: itself, a change to it, or any other, such as another carry.
Value Generator::nextCarry(const Item &carry, ArrayRef<Value> earlier) {
  switch (dice.below(8)) {
  case 0:
    return carry.value;
  case 1:
    for (const Item &item : pool)
      if (item.shape == carry.shape && item.element() == carry.element() &&
          llvm::is_contained(earlier, item.value))
        return item.value;
    [[fallthrough]];
  case 2:
  case 3:
    return like(carry);
  case 4:
  case 5:
    if (carry.rank() > 0)
      return updated(carry).value;
    [[fallthrough]];
  default:
    return add(arithmetic(carry, like(carry)), carry.shape).value;
  }
}

void Generator::loop() {
  if (depth >= kMaxDepth)
    return;
  using Kind = LoopSpec::Kind;
  LoopSpec spec{.kind = dice.among({Kind::While, Kind::While, Kind::Scan, Kind::Scan, Kind::Map})};
  spec.checkpoint = spec.kind != Kind::Map && dice.chance(0.15);
  spec.reverse = spec.kind == Kind::Scan && dice.chance(0.3);
  Dim trips = dice.chance(0.4) ? computed(kMaxTrips)
                               : anyDim(depth == 0 && limit < 10'000 ? 33 : kMaxTrips);

  SmallVector<Item> carries;
  if (spec.kind != Kind::Map)
    for (int64_t count = dice.among({0, 1, 1, 2, 2, 3}); count > 0; --count) {
      // Carries of one shape can be swapped, or start as one tensor.
      Item twin = carries.empty() ? pick() : carries.back();
      carries.push_back(carries.empty()    ? twin
                        : dice.chance(0.5) ? Item{like(twin), twin.shape}
                                           : pick());
    }
  // The last of them may be a list, whose first size changes.
  bool hasList = !carries.empty() && carries.back().rank() > 0 && dice.chance(0.25) &&
                 mostElements(without(carries.back().shape, 0)) * trips.most < limit;
  if (hasList) {
    Item &list = carries.back();
    RankedTensorType type = stackType(rowType(typeOf(list.value)), ShapedType::kDynamic);
    Dims none = list.shape;
    none[0].size = b.index(0);
    list.value =
        dice.chance(0.5) ? b.empty(list.element(), sizesOf(none)) : b.castTo(list.value, type);
    list.shape[0] = {{}, list.shape[0].most + trips.most};
  }
  for (const Item &carry : carries)
    spec.inits.push_back(carry.value);

  SmallVector<Dims> rowShapes;
  if (spec.kind == Kind::While) {
    spec.inits.push_back(b.index(0));
    spec.control = b.compare(Comparison::Gt, b.valueOf(trips.size), b.index(0));
  } else {
    spec.control = trips.size;
    // A count that is negative by a fault means no trips, and no sequence has so many rows.
    for (int64_t count = dice.among({0, 1, 1, 2}); count > 0; --count) {
      Item model = pick();
      if (model.rank() == 0 || model.shape[0] != trips)
        model.shape.insert(model.shape.begin(), trips);
      if (!fits(model.shape))
        continue;
      spec.sequences.push_back(like(model));
      rowShapes.push_back(without(model.shape, 0));
    }
  }

  SmallVector<Dims> stackShapes;
  bool hadEffects = std::exchange(mayHaveEffects, mayHaveEffects && spec.kind != Kind::Map);
  LoopOp op = b.loop(spec, [&](const Trip &trip) {
    Trip next;
    inScope([&] {
      Value counter = spec.kind == Kind::While ? trip.carries.back() : trip.control;
      add(counter, {});
      for (auto [row, shape] : llvm::zip_equal(trip.rows, rowShapes))
        add(row, shape);
      SmallVector<Item> current;
      for (auto [carry, argument] : llvm::zip(carries, trip.carries))
        current.push_back(add(argument, carry.shape));

      // Steps come after each new carry too, and may use the old one.
      for (const Item &carry : current) {
        steps(dice.between(0, 2));
        bool isList = hasList && &carry == &current.back();
        if (isList && dice.chance(0.8))
          next.carries.push_back(grown(dice.chance(0.3) ? updated(carry) : carry).value);
        else if (isList)
          next.carries.push_back(resize(carry, 0, computed(4)));
        else
          next.carries.push_back(nextCarry(carry, next.carries));
      }
      if (current.size() > 1 && current[0].shape == current[1].shape &&
          current[0].element() == current[1].element() && dice.chance(0.4))
        std::swap(next.carries[0], next.carries[1]);
      steps(dice.between(current.empty() ? 1 : 0, 2));

      // The rows of a stack keep one shape if their sizes come from outside.
      Operation *self = b.getBlock()->getParentOp();
      auto canStack = [&](const Item &item) {
        return item.rank() < 5 && mostElements(item.shape) * trips.most <= limit &&
               llvm::all_of(
                   item.shape,
                   [&](const Dim &dim) {
                     return dim.isStatic() || !isDefinedIn(cast<Value>(dim.size), self);
                   });
      };
      for (int64_t count = dice.between(current.empty() ? 1 : 0, 2); count > 0; --count)
        if (std::optional<Item> row = find(canStack)) {
          next.rows.push_back(row->value);
          stackShapes.push_back(row->shape);
        }

      if (spec.kind == Kind::While) {
        next.carries.push_back(b.add(counter, b.index(1)));
        next.control = b.compare(Comparison::Lt, next.carries.back(), b.valueOf(trips.size));
        if (dice.chance(0.4))
          next.control = b.binary<AndOp>(next.control, predicate());
      }
    });
    return next;
  });
  mayHaveEffects = hadEffects;

  for (auto [result, carry] : llvm::zip(op.getCarryResults(), carries))
    add(result, carry.shape);
  for (auto [stack, shape] : llvm::zip_equal(op.getStacks(), stackShapes)) {
    // After no trips, the dynamic sizes of a stack are 0.
    for (Dim &dim : shape)
      dim.size = {};
    shape.insert(shape.begin(), spec.kind == Kind::While ? Dim{{}, trips.most} : trips);
    add(stack, shape);
  }
}

} // namespace mlir::graph::fuzz
