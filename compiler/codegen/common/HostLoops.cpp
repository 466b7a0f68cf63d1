#include "compiler/codegen/common/HostLoops.h"

#include "dialect/Regions.h"
#include "passes/lower/Passes.h"

namespace mlir::graph {

static double estimateCycles(FusionOp fusion, double unknown) {
  constexpr double lanes = 8;
  double cycles = 0;
  for (Operation &member : fusion.getBlock().without_terminator()) {
    Value domain = domainOf(&member);
    if (!typeOf(domain).hasStaticShape())
      return unknown;
    double cost = estimateCost(&member) + 0.25;
    if (auto matmul = dyn_cast<MatmulOp>(member)) {
      RankedTensorType lhs = matmul.getLhs().getType();
      cost += lhs.isDynamicDim(2) ? unknown : static_cast<double>(lhs.getDimSize(2)) / 2;
    }
    cycles += estimateElements(domain) * cost / lanes;
  }
  return cycles;
}

double estimateCycles(Block &block, double unknown) {
  double cycles = 4;
  for (Operation &op : block) {
    if (auto fusion = dyn_cast<FusionOp>(op)) {
      cycles += estimateCycles(fusion, unknown);
    } else if (isa<CondOp>(op)) {
      for (Region &branch : op.getRegions())
        cycles += estimateCycles(branch.front(), unknown);
    } else if (auto loop = dyn_cast<WhileOp>(op)) {
      constexpr double typicalTrips = 32;
      cycles += typicalTrips * estimateCycles(loop.getBlock(), unknown);
    } else if (auto copy = dyn_cast<CopyOp>(op)) {
      if (!copy.getSwap())
        cycles += copy.getType().hasStaticShape() ? estimateElements(copy) / 4 : unknown;
    } else {
      cycles +=
          isa<CallbackOp, InvokeOp, PrintOp, CommitOp, ArgsortOp>(op) ? unknown : estimateCost(&op);
    }
  }
  return cycles;
}

std::optional<ParallelLoop> ParallelLoop::match(WhileOp loop, const BufferPlan &plan) {
  constexpr int64_t maxPrivateBytes = 2 << 20;
  auto more = loop.getYieldedPredicate().getDefiningOp<CompareOp>();
  if (!loop->hasAttr(kParallelAttr) || !more || isDefinedIn(more.getRhs(), loop) ||
      loop.getNumCarries() == 0 || more.getLhs() != loop.getYieldedCarries().front() ||
      !isScalarOfWidth(more.getLhs().getType(), 64) ||
      llvm::any_of(loop.getResults().drop_front(), livesInRegisters))
    return std::nullopt;

  ParallelLoop parallel{more.getRhs()};
  auto shared = llvm::map_to_vector(loop.getResults(), [](Value carry) { return slotOf(carry); });
  SetVector<int64_t> own;
  int64_t bytes = 0;
  WalkResult walk = loop.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<PrintOp, CommitOp, CallbackOp, InvokeOp, ArgsortOp>(op))
      return WalkResult::interrupt();
    parallel.hasChecks |= isa<CheckOp>(op);
    if (auto poll = dyn_cast<PollOp>(op))
      parallel.poll = poll;
    for (Value result : llvm::make_filter_range(op->getResults(), needsSlot)) {
      int64_t slot = slotOf(result);
      if (llvm::is_contained(shared, slot) ? !isa<FusionOp>(op)
                                           : plan.slots[slot].kind == Slot::Kind::Result)
        return WalkResult::interrupt();
      if (llvm::is_contained(shared, slot) || !own.insert(slot))
        continue;
      if (plan.slots[slot].kind == Slot::Kind::Cell)
        parallel.hasCells = true;
      else
        bytes += plan.slots[slot].bytes;
    }
    return isa<FusionOp>(op) ? WalkResult::skip() : WalkResult::advance();
  });
  if (walk.wasInterrupted() || bytes > maxPrivateBytes)
    return std::nullopt;
  parallel.privateSlots = llvm::to_vector(own);
  return parallel;
}

} // namespace mlir::graph
