#include "passes/ranks/Homes.h"

#include "dialect/KernelOps.h"

namespace mlir::graph {
namespace {

/// Strings and resources cannot travel, so all that touches them is on rank 0.
bool touchesHandles(Operation *op) {
  return llvm::any_of(op->getOperandTypes(), holdsHandles) ||
         llvm::any_of(op->getResultTypes(), holdsHandles);
}

/// Such as a parameter transposed.
bool viewsVariable(Value value) {
  Operation *op = value.getDefiningOp();
  while (op && op->hasTrait<Remap>() && op->getNumOperands() != 0)
    op = op->getOperand(0).getDefiningOp();
  return isa_and_present<ReadOp>(op);
}

} // namespace

std::optional<RankDevice> rankDeviceOf(Operation *op) {
  auto move = dyn_cast<MoveOp>(op);
  StringAttr name = move ? move.getDeviceAttr() : Pin::of(op).name;
  return name ? RankDevice::parse(name) : std::nullopt;
}

Homes::Homes(func::FuncOp function) {
  drawPinned(function);
  // A carry is best where its next value is made, so the first one counts only after that.
  for (bool usesInits : {false, true}) {
    for (bool changed = true; changed;) {
      changed = false;
      function.getBody().walk([&](Operation *op) { changed |= drawThrough(op, usesInits); });
    }
  }
  findCommon(function);
}

void Homes::drawPinned(func::FuncOp function) {
  for (BlockArgument argument : function.getArguments())
    if (auto owner = function.getArgAttrOfType<IntegerAttr>(argument.getArgNumber(), kOwnerAttr))
      draw(argument, static_cast<int>(owner.getInt()));
  function.walk([&](AssignOp assign) {
    if (std::optional<RankDevice> device = rankDeviceOf(assign))
      draw(assign.getVariable(), device->rank);
  });
  function.getBody().walk([&](Operation *op) {
    std::optional<RankDevice> device = rankDeviceOf(op);
    if (!device || op->getNumRegions() != 0 ||
        isa<ConstantOp, ReadOp, YieldOp, func::ReturnOp>(op) || touchesHandles(op))
      return;
    for (Value result : op->getResults())
      draw(result, device->rank);
    drawVariables(op, device->rank, 0);
  });
}

/// Draws the variables that `user` reads, be it through views and the ops of their parameters.
void Homes::drawVariables(Operation *user, int rank, unsigned depth) {
  constexpr unsigned maxDepth = 4;
  for (Value operand : user->getOperands()) {
    Operation *op = operand.getDefiningOp();
    if (auto read = dyn_cast_if_present<ReadOp>(op))
      draw(read.getVariable(), rank);
    else if (op && op->hasTrait<Remap>() && !rankDeviceOf(op) && depth < maxDepth)
      drawVariables(op, rank, depth + 1);
  }
}

bool Homes::draw(Value value, std::optional<int> rank) {
  return rank && !holdsHandles(value.getType()) && drawn.try_emplace(value, *rank).second;
}

std::optional<int> Homes::drawnRank(Value value) const {
  auto found = drawn.find(value);
  return found == drawn.end() ? std::nullopt : std::optional(found->second);
}

/// That of the value which would cost most to move. Of two that are as large, a variable stays.
std::optional<int> Homes::heaviestRank(ValueRange values) const {
  std::optional<int> rank;
  std::pair<double, bool> most(-1, false);
  for (Value value : values) {
    if (!isDrawn(value))
      continue;
    auto broadcast = value.getDefiningOp<BroadcastOp>();
    if (std::pair weight(estimateElements(broadcast ? broadcast.getInput() : value),
                         viewsVariable(value));
        weight > most) {
      most = weight;
      rank = drawnRank(value);
    }
  }
  return rank;
}

bool Homes::drawThrough(Operation *op, bool usesInits) {
  if (auto read = dyn_cast<ReadOp>(op))
    return draw(read, drawnRank(read.getVariable()));
  if (auto assign = dyn_cast<AssignOp>(op))
    return draw(assign.getVariable(), drawnRank(assign.getValue()));
  bool changed = false;
  if (auto loop = dyn_cast<LoopOp>(op)) {
    for (auto [init, argument, yielded, result] :
         llvm::zip_equal(loop.getInits(), loop.getCarryArgs(), loop.getYieldedCarries(),
                         loop.getCarryResults())) {
      changed |= draw(argument, drawnRank(usesInits && !isDrawn(yielded) ? init : yielded));
      changed |= draw(result, drawnRank(argument));
    }
    for (auto [sequence, row] : llvm::zip_equal(loop.getSequences(), loop.getRowArgs()))
      changed |= draw(row, drawnRank(sequence));
    for (auto [row, stack] : llvm::zip_equal(loop.getYieldedRows(), loop.getStacks()))
      changed |= draw(stack, drawnRank(row));
  } else if (isa<CondOp>(op)) {
    for (Region &branch : op->getRegions())
      for (auto [yielded, result] : llvm::zip_equal(yieldedBy(branch), op->getResults()))
        changed |= draw(result, drawnRank(yielded));
  } else if (op->getNumResults() != 0 && isMemoryEffectFree(op) && !touchesHandles(op)) {
    std::optional<int> rank = heaviestRank(op->getOperands());
    // All results of an op are on one rank.
    for (Value result : op->getResults())
      changed |= draw(result, rank);
  }
  return changed;
}

void Homes::findCommon(func::FuncOp function) {
  function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    auto isCommon = [&](Value value) { return common.contains(value); };
    if (auto loop = dyn_cast<LoopOp>(op)) {
      if (loop.getCounter())
        common.insert(loop.getCounter());
      for (auto [sequence, row] : llvm::zip_equal(loop.getSequences(), loop.getRowArgs()))
        if (isCommon(sequence))
          common.insert(row);
    } else if (op->getNumRegions() == 0 && op->getNumResults() == 1 && isMemoryEffectFree(op) &&
               !op->hasTrait<CallsHost>() && !touchesHandles(op) && !isDrawn(op->getResult(0)) &&
               llvm::all_of(op->getOperands(), isCommon)) {
      common.insert(op->getResult(0));
    }
  });
}

int Homes::of(Value value) const {
  return common.contains(value) ? kEverywhere : drawnRank(value).value_or(0);
}

int Homes::of(Operation *op) const {
  if (isa<AssignOp, PublishOp>(op))
    return op->getNumOperands() == 0 ? 0 : of(op->getOperand(0));
  if (op->getNumResults() != 0)
    return of(op->getResult(0));
  if (touchesHandles(op))
    return 0;
  if (std::optional<RankDevice> device = rankDeviceOf(op))
    return device->rank;
  return isa<CheckOp>(op) ? drawnRank(op->getOperand(0)).value_or(0) : 0;
}

} // namespace mlir::graph
