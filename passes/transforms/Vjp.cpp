// Reverse mode, in two steps. This file emits the backward function as if every forward value were
// in scope everywhere. `Tape.h` then brings each value that it used to where it is needed.

#include "passes/transforms/Prepare.h"
#include "passes/transforms/Pullbacks.h"
#include "passes/transforms/Tape.h"
#include "passes/transforms/Transforms.h"

namespace mlir::graph {
namespace {

/// Whether `value` is a list that has had rows appended, so that its cotangent is best left padded.
bool isAppendedTo(Value value) {
  while (keepsPadding(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  Operation *op = value.getDefiningOp();
  if (!op || op->getNumRegions() == 0)
    return isa_and_present<AppendOp>(op);
  unsigned index = cast<OpResult>(value).getResultNumber();
  if (auto loop = dyn_cast<LoopOp>(op))
    return index < loop.getNumCarries() && isAppendedTo(loop.getYieldedCarries()[index]);
  return isa<CondOp, RematOp>(op) && llvm::any_of(op->getRegions(), [&](Region &region) {
           Value yielded = yieldedBy(region)[index];
           return isDefinedIn(yielded, op) && isAppendedTo(yielded);
         });
}

/// The effects of `op` in the forward function, which leaves out those of custom backward rules.
SmallVector<Operation *> forwardEffects(Operation *op) {
  SmallVector<Operation *> effects;
  for (Region &region : op->getRegions().drop_back(isa<CustomVjpOp>(op) ? 1 : 0))
    for (Operation &inner : region.front()) {
      if (inner.getNumRegions() != 0)
        llvm::append_range(effects, forwardEffects(&inner));
      else if (!isMemoryEffectFree(&inner))
        effects.push_back(&inner);
    }
  return effects;
}

class Transposer {
public:
  Transposer(Builder &b, Activity &activity) : b(b), activity(activity) {}

  void transpose(Block &block, Cotangents &sums) {
    for (Operation &op : llvm::reverse(block)) {
      // An active `read` is an input.
      if (!activity.takesPart(&op) || isa<ReadOp>(op))
        continue;
      b.setLoc(op.getLoc());
      if (auto loop = dyn_cast<LoopOp>(op))
        transpose(loop, sums);
      else if (auto cond = dyn_cast<CondOp>(op))
        transpose(cond, sums);
      else if (auto remat = dyn_cast<RematOp>(op))
        transpose(remat, sums);
      else if (auto custom = dyn_cast<CustomVjpOp>(op))
        transpose(custom, sums);
      else
        pullBack(b, &op, sums);
    }
  }

  /// Inner ops come before those that hold them.
  ArrayRef<Mirror> getMirrors() const { return mirrors; }

private:
  /// A cotangent that the backward loop carries.
  struct Carried {
    /// The primal before the loop, at the start of a trip and at its end. For a captured value,
    /// these are all the same.
    Value before, start, end;
    bool padded;
  };

  Size tripCount(LoopOp loop) {
    if (auto whileOp = dyn_cast<WhileOp>(*loop))
      return Value(whileOp.getResult(*findTripCounter(whileOp)));
    return b.maxSizes(LoopSpec::of(loop).control, b.size(0));
  }

  /// Lanes stay independent if each gives its own term for what they all capture, which is worth
  /// the memory only for small values.
  static bool sumsLanesAfterwards(LoopOp loop, ArrayRef<Value> captures) {
    constexpr double limit = 256;
    // Messages meet by their order, which another rank's loop would reverse.
    auto stopAtHostCall = [](Operation *op) {
      return WalkResult(failure(op->hasTrait<CallsHost>()));
    };
    return isa<MapOp>(*loop) && !loop->walk(stopAtHostCall).wasInterrupted() &&
           llvm::all_of(captures, [](Value v) { return pessimisticBytes(v) <= limit; });
  }

  void transpose(LoopOp loop, Cotangents &sums) {
    LoopSpec spec{.control = tripCount(loop), .reverse = !LoopSpec::of(loop).reverse};
    SmallVector<Value> captures = activity.activeCaptures(loop), summedAfterwards;
    if (sumsLanesAfterwards(loop, captures)) {
      spec = {LoopSpec::Kind::Map, spec.control};
      std::swap(captures, summedAfterwards);
    }

    SmallVector<Carried> carried;
    for (Value capture : captures) {
      Cotangent sum = sums.takeWhole(capture);
      spec.inits.push_back(sum.value ? sum.value : zerosLike(b, capture));
      carried.push_back({capture, capture, capture, sum.padded});
    }
    for (auto [init, argument, yielded, result] :
         llvm::zip_equal(loop.getInits(), loop.getCarryArgs(), loop.getYieldedCarries(),
                         loop.getCarryResults())) {
      if (!activity.isActive(argument) && !activity.isActive(result))
        continue;
      bool padded = isAppendedTo(result);
      spec.inits.push_back(padded ? sums.takePaddedOrZeros(result).value
                                  : sums.takeOrZeros(result));
      carried.push_back({init, argument, yielded, padded});
    }
    SmallVector<Value> stackedRows;
    for (auto [stack, row] : llvm::zip_equal(loop.getStacks(), loop.getYieldedRows()))
      if (Value cotangent = sums.take(stack)) {
        spec.sequences.push_back(cotangent);
        stackedRows.push_back(row);
      }

    LoopOp backward = b.loop(spec, [&](const Trip &trip) {
      Cotangents inner(b, activity);
      for (auto [carry, cotangent] : llvm::zip_equal(carried, trip.carries))
        inner.add(carry.end, {cotangent, carry.padded});
      for (auto [row, cotangent] : llvm::zip_equal(stackedRows, trip.rows))
        inner.add(row, cotangent);
      transpose(loop.getBlock(), inner);
      b.setLoc(loop.getLoc());

      Trip next;
      for (const Carried &carry : carried)
        next.carries.push_back(carry.padded ? inner.takePaddedOrZeros(carry.start).value
                                            : inner.takeOrZeros(carry.start));
      for (Value capture : summedAfterwards)
        next.rows.push_back(inner.takeOrZeros(capture));
      for (Value row : loop.getRowArgs())
        if (activity.isActive(row))
          next.rows.push_back(inner.takeOrZeros(row));
      return next;
    });
    mirrors.push_back({loop, backward});

    for (auto [carry, cotangent] : llvm::zip_equal(carried, backward.getCarryResults()))
      sums.add(carry.before, {cotangent, carry.padded});
    auto stack = backward.getStacks().begin();
    for (Value capture : summedAfterwards)
      sums.add(capture, b.reduce(Reduction::Sum, *stack++, {0}));
    for (auto [sequence, row] : llvm::zip_equal(loop.getSequences(), loop.getRowArgs()))
      if (activity.isActive(row))
        sums.add(sequence, restoreSizes(b, *stack++, sequence));
  }

  /// Only the branch that ran is differentiated. It goes on adding to the sums of what it captures.
  void transpose(CondOp cond, Cotangents &sums) {
    SmallVector<Value> captures = activity.activeCaptures(cond);
    auto before = llvm::map_to_vector(captures, [&](Value v) { return sums.takeWhole(v); });
    auto results =
        llvm::map_to_vector(cond.getResults(), [&](Value v) { return sums.takePadded(v); });
    BitVector padded(captures.size());

    CondOp backward = b.cond(cond.getSelector(), cond.getNumRegions(), [&](unsigned branch) {
      Region &region = cond.getBranches()[branch];
      Cotangents inner(b, activity);
      for (auto [capture, sum] : llvm::zip_equal(captures, before))
        inner.add(capture, sum);
      for (auto [yielded, cotangent] : llvm::zip_equal(yieldedBy(region), results))
        inner.add(yielded, cotangent);
      transpose(region.front(), inner);
      b.setLoc(cond.getLoc());

      SmallVector<Value> after;
      for (auto [index, capture] : llvm::enumerate(captures)) {
        Cotangent sum = inner.takePaddedOrZeros(capture);
        padded[index] = padded[index] || sum.padded;
        after.push_back(sum.value);
      }
      return after;
    });
    mirrors.push_back({cond, backward});
    for (auto [index, capture] : llvm::enumerate(captures))
      sums.add(capture, {backward.getResult(index), padded[index]});
  }

  /// Differentiates a copy of the region that is made in the backward function. What the host
  /// answered cannot be asked again, so a region that depends on it keeps its values after all.
  void transpose(RematOp remat, Cotangents &sums) {
    bool replays = llvm::all_of(forwardEffects(remat), [](Operation *op) {
      return op->use_empty() && !isa<RankSendOp, RankRecvOp>(op);
    });
    RematOp source = remat;
    if (replays) {
      IRMapping mapping;
      source = cast<RematOp>(b.clone(*remat, mapping));
      activity.extendToCopies(mapping);
      for (Operation *effect : forwardEffects(source))
        effect->erase();
    }
    for (auto [result, yielded] : llvm::zip_equal(remat.getResults(), yieldedBy(source.getBody())))
      sums.add(yielded, sums.takePadded(result));
    transpose(source.getBody().front(), sums);
    if (!replays)
      return mirrors.push_back({remat, nullptr});

    Builder before(source);
    DenseMap<Value, Value> hidden;
    for (OpOperand *use : capturingUses(source)) {
      Value capture = use->get();
      if (knownElement(capture) || isScalarOfWidth(capture.getType(), 64))
        continue;
      if (!hidden.contains(capture))
        hidden[capture] = BarrierOp::create(before, capture);
      use->set(hidden[capture]);
    }
    replaceWithRegion(source, source.getBody());
  }

  void transpose(CustomVjpOp custom, Cotangents &sums) {
    OperandRange yielded = yieldedBy(custom.getForward());
    SmallVector<Value> arguments(yielded.drop_front(custom.getNumResults()));
    for (Value result : custom.getResults())
      arguments.push_back(sums.takeOrZeros(result));
    IRMapping mapping;
    SmallVector<Value> terms = cloneBlock(b, custom.getBackward().front(), arguments, mapping);
    for (auto [input, term] : llvm::zip_equal(custom.getInputs(), terms))
      sums.add(input, term);
    mirrors.push_back({custom, nullptr});
  }

  Builder &b;
  Activity &activity;
  SmallVector<Mirror> mirrors;
};

} // namespace

FailureOr<Vjp> buildVjp(func::FuncOp function, ArrayRef<bool> activeArguments,
                        ArrayRef<bool> activeResults) {
  FailureOr<Prepared> prepared = prepare(function, activeArguments, activeResults, Mode::Reverse);
  if (failed(prepared))
    return failure();
  Vjp vjp{std::move(prepared->function), startFunction(function, "_backward")};
  vjp.forward->setName((function.getName() + "_forward").str());

  Block &forward = vjp.forward->front(), &backward = vjp.backward->front();
  Builder b(function.getLoc(), &backward, backward.end());
  Cotangents sums(b, prepared->activity);
  for (auto [result, active] : llvm::zip_equal(forward.back().getOperands(), activeResults))
    if (active)
      sums.add(result, backward.addArgument(result.getType(), result.getLoc()));
  Transposer transposer(b, prepared->activity);
  transposer.transpose(forward, sums);
  finishFunction(*vjp.backward, llvm::map_to_vector(prepared->inputs,
                                                    [&](Value v) { return sums.takeOrZeros(v); }));

  for (Mirror mirror : transposer.getMirrors())
    connect(mirror);
  connect({*vjp.forward, *vjp.backward});
  // A name stands for one value, which is the forward one.
  vjp.backward->walk([](NameOp name) {
    name.replaceAllUsesWith(name.getInput());
    name.erase();
  });
  return vjp;
}

} // namespace mlir::graph
