// Batching copies a function op by op, as `Lanes.h` has decided.

#include "dialect/Sizes.h"
#include "passes/transforms/BatchRules.h"
#include "passes/transforms/Transforms.h"

namespace mlir::graph {
namespace {

class Batcher {
public:
  Batcher(Builder &b, const Lanes &lanes, BatchedValues &values)
      : b(b), lanes(lanes), values(values) {}

  void batch(Block &block) {
    Location outer = b.getLoc();
    SetVector<Operation *> perLane;
    for (Operation &op : block.without_terminator()) {
      b.setLoc(op.getLoc());
      if (lanes.runsPerLane(&op))
        perLane.insert(&op);
      else
        batch(&op);
      if (lanes.endsMap(&op))
        emitMap(std::exchange(perLane, {}));
    }
    b.setLoc(outer);
  }

  SmallVector<Value> getBatched(ValueRange originals) {
    return llvm::map_to_vector(originals, [&](Value value) { return values.getBatched(value); });
  }

private:
  /// The copies of `originals`, with lanes where the value that each becomes has them.
  SmallVector<Value> getAs(ValueRange originals, ValueRange targets) {
    return llvm::map_to_vector(llvm::zip_equal(originals, targets), [&](auto pair) {
      auto [original, target] = pair;
      return lanes.isBatched(target) ? values.getBatched(original) : values.get(original);
    });
  }

  void set(ValueRange originals, ValueRange copies) {
    for (auto [original, copy] : llvm::zip_equal(originals, copies))
      values.set(original, copy);
  }

  void batch(Operation *op) {
    auto isBatched = [&](Value value) { return lanes.isBatched(value); };
    auto emitRegion = [&](unsigned index) {
      batch(op->getRegion(index).front());
      return getAs(yieldedBy(op->getRegion(index)), op->getResults());
    };
    if (lanes.runsMasked(op))
      batchMasked(cast<WhileOp>(op));
    else if (auto loop = dyn_cast<LoopOp>(op))
      batch(loop);
    else if (auto cond = dyn_cast<CondOp>(op))
      set(op->getResults(),
          b.cond(values.get(cond.getSelector()), op->getNumRegions(), emitRegion).getResults());
    else if (isa<RematOp>(op))
      set(op->getResults(), buildRemat(b, [&] { return emitRegion(0); }).getResults());
    else if (auto custom = dyn_cast<CustomVjpOp>(op); custom && isBatchedWhole(custom))
      batch(custom);
    else if (llvm::any_of(op->getOperands(), isBatched))
      values.set(op->getResult(0), batchOp(b, op, values));
    else
      b.clone(*op, values.mapping);
  }

  bool isBatchedWhole(CustomVjpOp op) {
    return op.getNumResults() == 0 || lanes.isBatched(op.getResult(0));
  }

  /// Sequences and stacks keep their trips on the first axis, so there the lanes are on the second.
  void batch(LoopOp loop) {
    LoopSpec spec = LoopSpec::of(loop);
    spec.control = values.getSize(spec.control);
    spec.inits = getAs(loop.getInits(), loop.getCarryArgs());
    for (Value &sequence : spec.sequences)
      sequence = b.moveAxis(values.get(sequence), 0, lanes.isBatched(sequence) ? 1 : 0);

    LoopOp copy = b.loop(spec, [&](const Trip &trip) {
      if (loop.getCounter())
        values.set(loop.getCounter(), trip.control);
      set(loop.getCarryArgs(), trip.carries);
      set(loop.getRowArgs(), trip.rows);
      batch(loop.getBlock());
      return Trip{loop.getCounter() ? Value() : values.get(loop.getYield()->getOperand(0)),
                  getAs(loop.getYieldedCarries(), loop.getCarryArgs()),
                  getAs(loop.getYieldedRows(), loop.getStacks())};
    });

    set(loop.getCarryResults(), copy.getCarryResults());
    for (auto [original, stack] : llvm::zip_equal(loop.getStacks(), copy.getStacks()))
      values.set(original, lanes.isBatched(original) ? lanesFirst(stack) : stack);
  }

  /// Runs while any lane does. A finished lane is given the inputs of a running one, and what it
  /// makes of them is dropped. So it cannot raise, loop or overflow where no running lane does.
  void batchMasked(WhileOp loop) {
    SetVector<Value> captures;
    for (OpOperand *use : capturingUses(loop))
      if (lanes.isBatched(use->get()))
        captures.insert(use->get());
    SmallVector<Value> captured = getBatched(captures.getArrayRef());

    // The first carry is the predicate of each lane.
    LoopSpec spec = LoopSpec::of(loop);
    spec.inits = getBatched(loop->getOperands());
    spec.control = b.reduceAll(Reduction::Max, spec.inits.front());
    LoopOp copy = b.loop(spec, [&](const Trip &trip) {
      Value running = trip.carries.front();
      Value source =
          b.select(running, b.iota(values.getNumLanes()), b.argReduce(Reduction::Max, running, 0));
      auto borrow = [&](Value value) { return b.gather(value, source, {0}); };
      set(loop.getCarryArgs(), llvm::map_to_vector(llvm::drop_begin(trip.carries), borrow));
      set(captures.getArrayRef(), llvm::map_to_vector(captured, borrow));
      batch(loop.getBlock());

      Trip next;
      for (auto [now, before] :
           llvm::zip_equal(getBatched(yieldedBy(loop.getBody())), trip.carries))
        next.carries.push_back(
            b.select(b.broadcast(running, axisRange(1, rankOf(now)), b.shapeOf(now)), now, before));
      next.control = b.reduceAll(Reduction::Max, next.carries.front());
      return next;
    });
    set(captures.getArrayRef(), captured);
    set(loop.getResults(), copy->getResults().drop_front());
  }

  Value lanesFirst(Value stack) {
    // After no trips, a stack has lost a dynamic number of lanes.
    if (typeOf(stack).isDynamicDim(1)) {
      Sizes shape = b.shapeOf(stack);
      shape[1] = values.getNumLanes();
      stack = b.reshape(stack, shape);
    }
    return b.moveAxis(stack, 1, 0);
  }

  void batch(CustomVjpOp custom) {
    auto withLanes = [&](TypeRange types) {
      return llvm::map_to_vector(types,
                                 [&](Type type) -> Type { return values.batchedType(type); });
    };
    auto copy =
        CustomVjpOp::create(b, withLanes(custom.getResultTypes()), getBatched(custom.getInputs()));
    for (auto [from, to] : llvm::zip_equal(custom->getRegions(), copy->getRegions())) {
      OpBuilder::InsertionGuard guard(b);
      SmallVector<Location> locations(from.getNumArguments(), custom.getLoc());
      Block *block = b.createBlock(&to, {}, withLanes(from.getArgumentTypes()), locations);
      set(from.getArguments(), block->getArguments());
      batch(from.front());
      YieldOp::create(b, getBatched(yieldedBy(from)));
    }
    set(custom.getResults(), copy.getResults());
  }

  /// Runs `ops` as they are, once for each lane.
  void emitMap(const SetVector<Operation *> &ops) {
    Block *block = ops.front()->getBlock();
    auto isInside = [&](Operation *op) { return ops.contains(block->findAncestorOpInBlock(*op)); };
    SetVector<Value> inputs;
    SmallVector<Value> outputs;
    for (Operation *op : ops) {
      op->walk([&](Operation *inner) {
        for (Value value : inner->getOperands()) {
          Operation *owner = value.getDefiningOp();
          if (!isInside(owner ? owner : value.getParentBlock()->getParentOp()))
            inputs.insert(value);
        }
      });
      for (Value result : op->getResults())
        if (!llvm::all_of(result.getUsers(), isInside))
          outputs.push_back(result);
    }

    IRMapping mapping;
    for (Value input : inputs)
      mapping.map(input, values.get(input));
    inputs.remove_if([&](Value input) { return !lanes.isBatched(input); });
    LoopSpec spec{.kind = LoopSpec::Kind::Map,
                  .control = values.getNumLanes(),
                  .sequences = getBatched(inputs.getArrayRef())};
    LoopOp map = b.loop(spec, [&](const Trip &trip) {
      mapping.map(inputs, trip.rows);
      for (Operation *op : ops)
        b.clone(*op, mapping);
      return Trip{.rows = llvm::map_to_vector(outputs, [&](Value v) { return mapping.lookup(v); })};
    });
    set(outputs, stacksWithSizes(b, map));
  }

  Builder &b;
  const Lanes &lanes;
  BatchedValues &values;
};

LogicalResult checkBatchable(func::FuncOp function, ArrayRef<bool> batchedArguments) {
  if (batchedArguments.size() != function.getNumArguments())
    return emitError(function.getLoc()) << "the function has " << function.getNumArguments()
                                        << " arguments, not " << batchedArguments.size();
  if (!llvm::is_contained(batchedArguments, true))
    return emitError(function.getLoc(), "vmap needs at least one batched argument");
  for (auto [argument, batched] : llvm::zip_equal(function.getArguments(), batchedArguments))
    if (batched && isa<VariableType>(argument.getType()))
      return emitError(function.getLoc(), "a variable cannot be batched; pass its value instead");
  WalkResult walk = function.walk([](AssignOp assign) -> WalkResult {
    return emitError(assign.getLoc(),
                     "a variable cannot be assigned under vmap, as all lanes share "
                     "it; return the value, and assign it outside vmap");
  });
  return failure(walk.wasInterrupted());
}

} // namespace

FailureOr<OwningOpRef<func::FuncOp>>
buildBatched(func::FuncOp function, ArrayRef<bool> batchedArguments, int64_t numLanes) {
  if (failed(checkBatchable(function, batchedArguments)))
    return failure();
  OwningOpRef<func::FuncOp> batched = startFunction(function, "_batched");
  Block &source = function.front(), &block = batched->front();
  SmallVector<Value> seeds;
  Value first;
  for (auto [argument, hasLanes] : llvm::zip_equal(source.getArguments(), batchedArguments)) {
    Value copy = block.addArgument(
        hasLanes ? stackType(typeOf(argument), numLanes) : argument.getType(), argument.getLoc());
    if (hasLanes) {
      seeds.push_back(argument);
      first = first ? first : copy;
    }
  }

  Builder b(function.getLoc(), &block, block.end());
  Lanes lanes(source, seeds);
  BatchedValues values(b, lanes.getBatched(), b.sizeOf(first, 0));
  values.mapping.map(source.getArguments(), block.getArguments());
  Batcher batcher(b, lanes, values);
  batcher.batch(source);
  finishFunction(*batched, batcher.getBatched(source.back().getOperands()));
  return batched;
}

} // namespace mlir::graph
