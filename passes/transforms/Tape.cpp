#include "passes/transforms/Tape.h"
#include "passes/transforms/DeferDots.h"
#include "passes/transforms/Prepare.h"
#include "passes/transforms/Residuals.h"

#include "dialect/Sizes.h"

namespace mlir::graph {
namespace {

/// Lanes that add to one list have to take turns.
LoopOp makeSequential(LoopOp loop) {
  auto map = dyn_cast<MapOp>(*loop);
  if (!map)
    return loop;
  Builder b(map);
  auto scan = ScanOp::create(b, map.getResultTypes(), map.getCount(), map.getStaticCount(),
                             ValueRange(), map.getSequences());
  scan.getBody().takeBody(map.getBody());
  map.replaceAllUsesWith(scan);
  map.erase();
  return scan;
}

/// The tape of a loop is stacks of the forward loop, which are sequences of the backward one. A
/// value whose shape may change between trips goes on a flat list, and its place there is stacked.
class LoopTape {
public:
  LoopTape(LoopOp forward, LoopOp backward)
      : forward(forward), backward(backward), counter(forward.getCounter()),
        rows(forward.getYieldedRows()) {
    if (auto whileOp = dyn_cast<WhileOp>(*forward))
      counter = forward.getCarryArgs()[*findTripCounter(whileOp)];
    SmallVector<Value> free(rows);
    llvm::append_range(free, forward.getRowArgs());
    free.push_back(counter);
    residuals = chooseResiduals(forward.getBlock(), backward.getBlock(), free);
  }

  void record() {
    size_t numStacks = rows.size();
    Builder before(forward);
    SmallVector<Value> lists;
    std::optional<SizeAnalysis> sizes;
    for (Value value : residuals.kept) {
      if (value == counter || llvm::is_contained(forward.getRowArgs(), value) ||
          llvm::is_contained(rows, value))
        continue;
      if (hasOneShape(value, sizes)) {
        rows.push_back(value);
      } else {
        ragged.insert({value, {}});
        lists.push_back(before.emptyList(RankedTensorType::get({}, elementOf(value))));
      }
    }
    if (!lists.empty())
      forward = makeSequential(forward);

    // An outer loop needs a place for each stack of this one. With a stack for each number of a
    // place, their count would multiply from level to level.
    bool joinsPlaces = !lists.empty() && forward->getParentOfType<LoopOp>();
    forward = extendLoop(forward, lists, {}, [&](Builder &b, const Trip &trip) {
      Trip next;
      for (auto [entry, list] : llvm::zip_equal(ragged, trip.carries)) {
        auto &[value, place] = entry;
        Sizes shape = b.shapeOf(value);
        place.offset = b.valueOf(b.sizeOf(list, 0));
        for (auto [axis, size] : llvm::enumerate(shape))
          if (typeOf(value).isDynamicDim(axis))
            place.sizes.push_back(b.valueOf(size));
        numbers.insert(place.offset);
        numbers.insert_range(place.sizes);
        next.carries.push_back(b.append(list, b.reshape(value, {b.product(shape)})));
      }
      if (joinsPlaces) {
        auto parts = llvm::map_to_vector(numbers, [&](Value each) { return b.expand(each, 0); });
        joined = rows.emplace_back(b.concat(parts, 0));
      } else {
        llvm::append_range(rows, numbers);
      }
      llvm::append_range(next.rows, llvm::drop_begin(rows, numStacks));
      return next;
    });
    for (auto [entry, list] :
         llvm::zip_equal(ragged, forward.getCarryResults().take_back(lists.size())))
      entry.second.list = list;
  }

  LoopOp replay() {
    DenseMap<Value, Value> sources;
    for (auto [row, stack] : llvm::zip_equal(rows, forward.getStacks()))
      sources.try_emplace(row, stack);
    for (auto [row, sequence] : llvm::zip_equal(forward.getRowArgs(), forward.getSequences()))
      sources[row] = sequence;

    SetVector<Value> wanted;
    for (Value value : residuals.kept)
      if (value != counter && !ragged.contains(value))
        wanted.insert(value);
    wanted.insert_range(joined ? ArrayRef(joined) : numbers.getArrayRef());
    Builder before(backward);
    Size count = LoopSpec::of(backward).control;
    int64_t length = isa<Value>(count) ? ShapedType::kDynamic : *knownSize(count);
    auto sequences = llvm::map_to_vector(wanted, [&](Value value) {
      Value source = sources.at(value);
      return before.castTo(source, stackType(typeOf(value), length));
    });

    return extendLoop(backward, {}, sequences, [&](Builder &b, const Trip &trip) {
      Block &body = *b.getBlock();
      OpBuilder::InsertionGuard guard(b);
      b.setInsertionPointToStart(&body);
      IRMapping copies;
      copies.map(wanted, trip.rows);
      copies.map(counter, trip.control);
      if (joined)
        for (auto [i, number] : llvm::enumerate(numbers))
          copies.map(number, b.row(copies.lookup(joined), b.size(static_cast<int64_t>(i))));
      for (auto &[value, place] : ragged) {
        auto sizes =
            llvm::map_to_vector(place.sizes, [&](Value size) { return copies.lookup(size); });
        Sizes shape = mixedShape(b, typeOf(value), sizes);
        Value flat = b.sliceAxis(place.list, 0, copies.lookup(place.offset), b.product(shape));
        copies.map(value, b.castTo(b.reshape(flat, shape), typeOf(value)));
      }
      residuals.deliver(
          b, llvm::map_to_vector(residuals.kept, [&](Value v) { return copies.lookup(v); }), body);
      return Trip();
    });
  }

private:
  struct Place {
    Value list, offset;
    SmallVector<Value> sizes;
  };

  /// Whether `value` is sure to have the same shape in every trip.
  bool hasOneShape(Value value, std::optional<SizeAnalysis> &sizes) const {
    if (typeOf(value).hasStaticShape())
      return true;
    if (!sizes)
      sizes.emplace(forward);
    return llvm::none_of(llvm::seq(rankOf(value)), [&](int64_t axis) {
      Extent origin = sizes->originOf(value, axis);
      return origin.value && isDefinedIn(origin.value, forward);
    });
  }

  LoopOp forward, backward;
  Value counter;
  /// What each stack of the forward loop holds.
  SmallVector<Value> rows;
  llvm::MapVector<Value, Place> ragged;
  /// The offsets and sizes of all places, and the one row that holds them, if any.
  SetVector<Value> numbers;
  Value joined;
  Residuals residuals;
};

/// Residuals are added results, which branches share by type and leave unset if they have no use
/// for them.
void connectBranches(CondOp forward, CondOp backward) {
  SmallVector<Residuals> residuals;
  SmallVector<RankedTensorType> types;
  SmallVector<SmallVector<size_t>> slots;
  for (auto [there, back] : llvm::zip_equal(forward.getBranches(), backward.getBranches())) {
    residuals.push_back(chooseResiduals(there.front(), back.front(), {}));
    SmallVector<size_t> &mine = slots.emplace_back();
    DenseMap<Type, size_t> searched;
    for (Value value : residuals.back().kept) {
      size_t &slot = searched[value.getType()];
      slot = std::find(types.begin() + slot, types.end(), typeOf(value)) - types.begin();
      if (slot == types.size())
        types.push_back(typeOf(value));
      mine.push_back(slot++);
    }
  }

  forward = extendCond(forward, [&](Builder &b, unsigned branch) {
    SmallVector<Value> values(types.size());
    for (auto [slot, value] : llvm::zip_equal(slots[branch], residuals[branch].kept))
      values[slot] = value;
    for (auto [value, type] : llvm::zip_equal(values, types))
      if (!value) {
        SmallVector<Value> zeros(type.getNumDynamicDims(), b.index(0));
        value = b.castTo(b.empty(type.getElementType(), mixedShape(b, type, zeros)), type);
      }
    return values;
  });
  ResultRange added = forward.getResults().take_back(types.size());
  for (auto [back, kept, mine] : llvm::zip_equal(backward.getBranches(), residuals, slots)) {
    Builder b(&back.front().front());
    kept.deliver(b,
                 llvm::map_to_vector(mine, [&](size_t i) { return b.castTo(added[i], types[i]); }),
                 back.front());
  }
}

void connectFunctions(func::FuncOp forward, func::FuncOp backward) {
  SmallVector<Value> arguments(forward.getArguments());
  Residuals residuals = chooseResiduals(forward.front(), backward.front(), arguments);
  auto terminator = cast<func::ReturnOp>(forward.front().back());
  terminator.getOperandsMutable().append(residuals.kept.getArrayRef());

  SmallVector<Value> copies;
  for (Value value : residuals.kept)
    copies.push_back(
        backward.front().insertArgument(copies.size(), value.getType(), value.getLoc()));
  auto b = OpBuilder::atBlockBegin(&backward.front());
  residuals.deliver(b, copies, backward.front());

  forward.removeResAttrsAttr();
  for (func::FuncOp function : {forward, backward})
    function.setType(b.getFunctionType(function.front().getArgumentTypes(),
                                       function.front().back().getOperandTypes()));
}

} // namespace

void connect(Mirror mirror) {
  auto [forward, backward] = mirror;
  if (auto loop = dyn_cast<LoopOp>(forward)) {
    LoopTape tape(loop, cast<LoopOp>(backward));
    tape.record();
    deferDots(tape.replay());
  } else if (auto cond = dyn_cast<CondOp>(forward)) {
    connectBranches(cond, cast<CondOp>(backward));
  } else if (auto custom = dyn_cast<CustomVjpOp>(forward)) {
    Operation *yield = custom.getForward().front().getTerminator();
    yield->eraseOperands(custom.getNumResults(), yield->getNumOperands() - custom.getNumResults());
    replaceWithRegion(custom, custom.getForward(), custom.getInputs());
  } else if (auto remat = dyn_cast<RematOp>(forward)) {
    replaceWithRegion(remat, remat.getBody());
  } else {
    connectFunctions(cast<func::FuncOp>(forward), cast<func::FuncOp>(backward));
  }
}

} // namespace mlir::graph
