#include "passes/kernels/Fallbacks.h"

#include "passes/kernels/BufferPlan.h"
#include "passes/lower/Passes.h"

namespace mlir::graph {

static bool isDynamic(Value tensor) { return !typeOf(tensor).hasStaticShape(); }

/// Memory of a static size is reserved before the call does anything else, except that of a sort.
static bool mayAllocate(Operation *op) {
  return TypeSwitch<Operation *, bool>(op)
      .Case([](ArgsortOp) { return true; })
      .Case<EmptyOp, GrowOp, RecvOp>([](auto maker) { return isDynamic(maker); })
      .Case([](CopyOp copy) {
        // What is given a dynamic shape in place lies in a cell from the start.
        auto makesDynamic = [](Operation *user) {
          return isa<ReshapeOp, CastOp>(user) && isDynamic(user->getResult(0));
        };
        return !copy.getSwap() && (isDynamic(copy) || llvm::any_of(copy->getUsers(), makesDynamic));
      })
      .Case([](FusionOp fusion) {
        auto isNew = [](OpResult result) { return isDynamic(result) && !tiedOperand(result); };
        // A GPU may hold the sums of a product apart from the results.
        return llvm::any_of(fusion.getResults(), isNew) ||
               (deviceOf(fusion.getOperation()) &&
                llvm::any_of(fusion.getBlock().getOps<MatmulOp>(), isDynamic));
      })
      .Default(false);
}

/// Returns whether any op of `block` may allocate.
static bool visit(Block &block, PollOp last, DenseMap<Operation *, PollOp> &fallbacks) {
  // Before a loop's poll come only the copies of its carries, which end as swaps or as nothing.
  if (isa<WhileOp>(block.getParentOp()) && !block.getOps<PollOp>().empty())
    last = {};
  bool any = false;
  for (Operation &op : block) {
    if (auto poll = dyn_cast<PollOp>(op))
      last = poll;
    bool holdsAny = false;
    if (isa<WhileOp, CondOp>(op))
      for (Region &region : op.getRegions())
        holdsAny |= visit(region.front(), last, fallbacks);
    // On a GPU, a map allocates for all its lanes at once.
    bool allocates = op.hasAttr(kParallelAttr)
                         ? holdsAny || llvm::any_of(op.getResults(), isDynamic)
                         : mayAllocate(&op);
    if (allocates && last && !last.getSaved().empty())
      fallbacks[&op] = last;
    any |= holdsAny || allocates;
  }
  return any;
}

DenseMap<Operation *, PollOp> findFallbacks(func::FuncOp function) {
  DenseMap<Operation *, PollOp> fallbacks;
  visit(function.front(), {}, fallbacks);
  return fallbacks;
}

} // namespace mlir::graph
