#include "passes/transforms/Lanes.h"

#include "llvm/ADT/TypeSwitch.h"

namespace mlir::graph {

/// Whether `op`, or an op inside it, has an operand for which `test` holds.
static bool usesAny(Operation *op, function_ref<bool(Value)> test) {
  auto stopAtUser = [&](Operation *inner) {
    return llvm::any_of(inner->getOperands(), test) ? WalkResult::interrupt()
                                                    : WalkResult::advance();
  };
  return op->walk(stopAtUser).wasInterrupted();
}

Lanes::Lanes(Block &body, ArrayRef<Value> batchedArguments) : seeds(batchedArguments) {
  // All lanes of a batched value have one shape, so `dim` does not pass batching on.
  auto follows = [&](OpOperand &from, Value to) {
    return !isa<DimOp>(from.getOwner()) && !isBatched(to);
  };
  while (!seeds.empty()) {
    batched.insert_range(reachForward(std::exchange(seeds, {}), follows));
    mapEnds.clear();
    visit(body);
  }
}

void Lanes::seed(ValueRange values) {
  llvm::copy_if(values, std::back_inserter(seeds), [&](Value value) { return !isBatched(value); });
}

bool Lanes::isRagged(Value value) const {
  return runsPerLane(value.getDefiningOp()) && !typeOf(value).hasStaticShape();
}

bool Lanes::isWorthMasking(WhileOp loop) const {
  // Masking copies the state of each lane in each trip, which the product has to outweigh.
  SetVector<Value> state(llvm::from_range, loop.getResults());
  for (OpOperand *use : capturingUses(loop))
    if (isBatched(use->get()))
      state.insert(use->get());
  double largeBytes =
      std::max(64.0 * 1024, 8 * llvm::sum_of(llvm::map_range(state, pessimisticBytes)));
  auto sharesLargeOperand = [&](DotOp dot) {
    return llvm::any_of(dot->getOperands(), [&](Value operand) {
      return !isBatched(operand) && !isDefinedIn(operand, loop) &&
             pessimisticBytes(operand) >= largeBytes;
    });
  };
  // Finished lanes repeat the work of another, which must not be seen, and are then masked out.
  return !hasObservableEffects(loop) && loop.getStacks().empty() &&
         llvm::all_of(loop.getResults(), [](Value v) { return typeOf(v).hasStaticShape(); }) &&
         llvm::any_of(loop.getBlock().getOps<DotOp>(), sharesLargeOperand);
}

bool Lanes::needsOwnLane(Operation *op) {
  auto differs = [&](Value value) { return isBatched(value); };
  auto isBatchedControl = [&](OpOperand &use) { return isControl(use) && isBatched(use.get()); };
  auto loop = dyn_cast<WhileOp>(op);
  if (llvm::any_of(op->getOpOperands(), isBatchedControl) ||
      (loop && isBatched(loop.getYieldedPredicate()))) {
    if (!loop || !isWorthMasking(loop))
      return true;
    masked.insert(op);
    seed(loop.getCarryArgs());
  }
  if (op->getNumRegions() == 0)
    return llvm::TypeSwitch<Operation *, bool>(op)
        .Case<IotaOp, EmptyOp, BroadcastOp, ReshapeOp, SliceOp, OverlapAddOp>(
            [&](auto sized) { return llvm::any_of(sized.getSizes(), differs); })
        // A list grows cheaply along its first axis only, which is where the lanes would be.
        .Case<CheckOp, AppendOp>([&](auto) { return usesAny(op, differs); })
        .Default(isa<PrintOp, CallbackOp, InvokeOp>(op) || op->hasTrait<CallsHost>());

  // A custom rule is batched whole, as it may give a different cotangent to each lane of any input.
  if (isa<CustomVjpOp>(op) &&
      (usesAny(op, differs) || hasObservableEffects(op) || op->getNumResults() == 0)) {
    seed(op->getResults());
    for (Region &region : op->getRegions())
      seed(region.getArguments());
  }
  bool yieldsRagged = false;
  for (Region &region : op->getRegions()) {
    visit(region.front());
    yieldsRagged |= llvm::any_of(yieldedBy(region), [&](Value value) { return isRagged(value); });
  }
  return yieldsRagged;
}

void Lanes::visit(Block &block) {
  // The results of the `map` that is being formed, its last op, and the last op that it must reach.
  DenseSet<Value> held;
  Operation *last = nullptr, *horizon = nullptr;
  for (Operation &op : block) {
    auto joinsMap = [&] {
      return last && (hasObservableEffects(&op) ||
                      usesAny(&op, [&](Value value) { return held.contains(value); }));
    };
    if (&op != &block.back() && (runsPerLane(&op) || joinsMap() || needsOwnLane(&op))) {
      perLane.insert(last = &op);
      held.insert_range(op.getResults());
      seed(op.getResults());
      horizon = horizon ? horizon : &op;
      for (Value result : op.getResults())
        if (isRagged(result))
          for (Operation *user : result.getUsers())
            if (user = block.findAncestorOpInBlock(*user); horizon->isBeforeInBlock(user))
              horizon = user;
    }
    if (&op == horizon) {
      mapEnds.insert(last);
      held.clear();
      last = horizon = nullptr;
    }
  }
}

} // namespace mlir::graph
