#include "dialect/Regions.h"

namespace mlir::graph {
namespace {

using Targets = SmallVector<Value, 2>;
using Origins = SmallVector<OpOperand *, 2>;

bool holds(OperandRange operands, OpOperand &use) {
  return !operands.empty() && use.getOperandNumber() >= operands.getBeginOperandIndex() &&
         use.getOperandNumber() < operands.getBeginOperandIndex() + operands.size();
}

size_t placeIn(OperandRange operands, OpOperand &use) {
  return use.getOperandNumber() - operands.getBeginOperandIndex();
}

OpOperand *useAt(OperandRange operands, size_t place) { return operands.getBase() + place; }

/// The regions whose yields become the results of `op`, which is no loop.
MutableArrayRef<Region> resultRegions(Operation *op) {
  return isa<CustomVjpOp>(op) ? op->getRegions().take_front(2) : op->getRegions();
}

Targets targetsOf(OpOperand &use) {
  Operation *user = use.getOwner();
  Operation *op = isa<YieldOp>(user) ? user->getParentOp() : user;
  if (isControl(use))
    return Targets(op->getResults());
  if (auto loop = dyn_cast<LoopOp>(op)) {
    OperandRange carries = op == user ? loop.getInits() : loop.getYieldedCarries();
    if (holds(carries, use))
      return {loop.getCarryArgs()[placeIn(carries, use)], op->getResult(placeIn(carries, use))};
    if (op == user)
      return {loop.getRowArgs()[placeIn(loop.getSequences(), use)]};
    return {loop.getStacks()[placeIn(loop.getYieldedRows(), use)]};
  }
  unsigned place = use.getOperandNumber();
  if (op != user) {
    bool isResult = user->getParentRegion()->getRegionNumber() < resultRegions(op).size() &&
                    place < op->getNumResults();
    return isResult ? Targets{op->getResult(place)} : Targets{};
  }
  if (auto custom = dyn_cast<CustomVjpOp>(op))
    return {custom.getPrimal().getArgument(place), custom.getForward().getArgument(place)};
  if (auto assign = dyn_cast<AssignOp>(op); assign && &use == &assign.getValueMutable())
    return {assign.getVariable()};
  return Targets(op->getResults());
}

Origins carryOrigins(LoopOp loop, size_t carry) {
  return {useAt(loop.getInits(), carry), useAt(loop.getYieldedCarries(), carry)};
}

Origins argumentOrigins(BlockArgument argument) {
  Operation *op = argument.getOwner()->getParentOp();
  if (auto loop = dyn_cast_if_present<LoopOp>(op)) {
    if (argument == loop.getCounter())
      return {};
    size_t place = argument.getArgNumber() - (loop.getCounter() ? 1 : 0);
    if (place < loop.getNumCarries())
      return carryOrigins(loop, place);
    return {useAt(loop.getSequences(), place - loop.getNumCarries())};
  }
  if (auto custom = dyn_cast_if_present<CustomVjpOp>(op))
    if (argument.getParentRegion() != &custom.getBackward())
      return {&op->getOpOperand(argument.getArgNumber())};
  Origins origins;
  if (isa<VariableType>(argument.getType()))
    for (Operation *user : argument.getUsers())
      if (auto assign = dyn_cast<AssignOp>(user))
        origins.push_back(&assign.getValueMutable());
  return origins;
}

Origins resultOrigins(OpResult result) {
  Operation *op = result.getOwner();
  if (op->getNumRegions() == 0)
    return Origins(llvm::make_pointer_range(op->getOpOperands()));
  size_t place = result.getResultNumber();
  Origins origins;
  if (auto loop = dyn_cast<LoopOp>(op)) {
    origins = place < loop.getNumCarries()
                  ? carryOrigins(loop, place)
                  : Origins{useAt(loop.getYieldedRows(), place - loop.getNumCarries())};
    if (isa<WhileOp>(op))
      origins.push_back(&loop.getYield()->getOpOperand(0));
  } else {
    for (Region &region : resultRegions(op))
      origins.push_back(useAt(yieldedBy(region), place));
  }
  if (op->getNumOperands() > 0 && isControl(op->getOpOperand(0)))
    origins.push_back(&op->getOpOperand(0));
  return origins;
}

/// The values reached so far, and those of them whose edges are yet to be followed.
struct Search {
  explicit Search(ValueRange seeds) {
    for (Value seed : seeds)
      reach(seed);
  }
  void reach(Value value) {
    if (reached.insert(value).second)
      pending.push_back(value);
  }

  DenseSet<Value> reached;
  SmallVector<Value> pending;
};

} // namespace

bool isControl(OpOperand &use) {
  Operation *op = use.getOwner();
  if (use.getOperandNumber() != 0)
    return false;
  if (auto scan = dyn_cast<ScanOp>(op))
    return scan.getCount() != nullptr;
  if (auto map = dyn_cast<MapOp>(op))
    return map.getCount() != nullptr;
  return isa<WhileOp, CondOp>(op) || (isa<YieldOp>(op) && isa<WhileOp>(op->getParentOp()));
}

DenseSet<Value> reachForward(ValueRange seeds, FollowsEdge follows) {
  Search search(seeds);
  while (!search.pending.empty())
    for (OpOperand &use : search.pending.pop_back_val().getUses())
      for (Value target : targetsOf(use))
        if (!follows || follows(use, target))
          search.reach(target);
  return std::move(search.reached);
}

DenseSet<Value> reachBackward(ValueRange seeds, FollowsEdge follows) {
  Search search(seeds);
  while (!search.pending.empty()) {
    Value target = search.pending.pop_back_val();
    auto argument = dyn_cast<BlockArgument>(target);
    for (OpOperand *use :
         argument ? argumentOrigins(argument) : resultOrigins(cast<OpResult>(target)))
      if (!follows || follows(*use, target))
        search.reach(use->get());
  }
  return std::move(search.reached);
}

bool hasObservableEffects(Operation *op) {
  auto stopAtEffect = [](Operation *inner) {
    return isa<AssignOp, PublishOp, PrintOp, CallbackOp, CheckOp, PollOp, CommitOp, IterateOp,
               NextOp, GetOp, PutOp, CloseOp, SaveCheckpointOp, SummaryOp, InvokeOp, AllReduceOp,
               AllGatherOp, RankBroadcastOp, RankSendOp, RankRecvOp, StartReduceOp, FinishReduceOp>(
               inner)
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  return op->walk(stopAtEffect).wasInterrupted();
}

SetVector<Value> variablesAssigned(Operation *op) {
  SetVector<Value> variables;
  op->walk([&](AssignOp assign) { variables.insert(assign.getVariable()); });
  return variables;
}

void eraseDeadOps(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    if (isOpTriviallyDead(&op)) {
      op.erase();
      continue;
    }
    for (Region &region : op.getRegions())
      eraseDeadOps(region.front());
  }
}

bool isDefinedIn(Value value, Operation *op) {
  Operation *holder = value.getParentBlock() ? value.getParentBlock()->getParentOp() : nullptr;
  return holder && op->getNumRegions() != 0 && op->isAncestor(holder);
}

OperandRange yieldedBy(Region &region) { return region.front().back().getOperands(); }

SmallVector<Value> cloneBlock(OpBuilder &builder, Block &block, ValueRange arguments,
                              IRMapping &mapping) {
  mapping.map(block.getArguments(), arguments);
  for (Operation &op : block.without_terminator())
    builder.clone(op, mapping);
  return llvm::map_to_vector(block.back().getOperands(),
                             [&](Value value) { return mapping.lookupOrDefault(value); });
}

SmallVector<Value> moveBlock(OpBuilder &builder, Block &block, ValueRange arguments) {
  for (auto [argument, value] : llvm::zip_equal(block.getArguments(), arguments))
    argument.replaceAllUsesWith(value);
  builder.getInsertionBlock()->getOperations().splice(builder.getInsertionPoint(),
                                                      block.getOperations(), block.begin(),
                                                      block.back().getIterator());
  return block.back().getOperands();
}

void replaceWithRegion(Operation *op, Region &region, ValueRange arguments) {
  OpBuilder builder(op);
  op->replaceAllUsesWith(moveBlock(builder, region.front(), arguments));
  op->erase();
}

} // namespace mlir::graph
