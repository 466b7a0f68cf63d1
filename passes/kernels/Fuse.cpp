#include "dialect/Builder.h"
#include "dialect/Regions.h"
#include "passes/kernels/Access.h"
#include "passes/kernels/Grouping.h"
#include "passes/kernels/Passes.h"

#include "mlir/IR/IRMapping.h"

namespace mlir::graph {
#define GEN_PASS_DEF_FUSEPASS
#include "passes/kernels/Passes.h.inc"

namespace {

/// Gives each op that would write into an empty or filled tensor one of its own, made just before.
/// Making it again is cheaper than copying it.
void unshareFreshTensors(func::FuncOp function) {
  function.walk([](Operation *op) {
    for (OpOperand &operand : op->getOpOperands()) {
      Operation *maker = operand.get().getDefiningOp();
      bool isFresh = isa_and_present<EmptyOp>(maker) ||
                     (isa_and_present<BroadcastOp>(maker) && rankOf(maker->getOperand(0)) == 0);
      if (isFresh && (&operand == updatedOperand(op) || isa<LoopOp, YieldOp, GrowOp>(op)))
        operand.set(OpBuilder(op).clone(*maker)->getResult(0));
    }
  });
}

/// Moves an update up to the op that computes what it writes, so that one kernel can do both. It
/// passes no check, since that may guard it, and no other use of its base.
void raiseUpdates(Block &block) {
  constexpr int maxDistance = 256;
  for (auto update : llvm::to_vector(block.getOps<UpdateSliceOp>())) {
    if (!update.getBase().hasOneUse())
      continue;
    SmallVector<Operation *> moving{update};
    if (Operation *reshape = update.getUpdate().getDefiningOp();
        isUnitReshape(reshape) && reshape->getBlock() == &block && reshape->hasOneUse())
      moving.insert(moving.begin(), reshape);
    if (auto fresh = update.getBase().getDefiningOp<EmptyOp>();
        fresh && fresh->getBlock() == &block)
      moving.insert(moving.begin(), fresh);
    for (Operation *op : moving) {
      Operation *place = op;
      for (int distance = 0; distance < maxDistance && place->getPrevNode(); ++distance) {
        Operation *previous = place->getPrevNode();
        if (previous->getNumRegions() > 0 || isa<CheckOp, PollOp>(previous) ||
            llvm::any_of(op->getOperands(), [&](Value v) { return v.getDefiningOp() == previous; }))
          break;
        place = previous;
      }
      op->moveBefore(place);
    }
  }
}

/// Moves the sums that a loop only accumulates to the end of its body, where they split no kernels.
void sinkAccumulations(WhileOp loop) {
  Operation *yield = loop.getYield();
  for (auto [carry, next] : llvm::zip_equal(loop.getCarryArgs(), loop.getYieldedCarries())) {
    auto add = next.getDefiningOp<AddOp>();
    if (!add || !add->hasOneUse() || add->getBlock() != yield->getBlock() || add.getLhs() != carry)
      continue;
    auto sum = add.getRhs().getDefiningOp<ReduceOp>();
    if (sum && sum->hasOneUse() && sum->getBlock() == yield->getBlock() &&
        !sum.getInput().hasOneUse()) {
      sum->moveBefore(yield);
      add->moveBefore(yield);
    }
  }
}

/// Builds the kernel of `group` after its anchor, leaving the members as they are.
FusionOp outline(const Group &group) {
  auto body = std::make_unique<Block>();
  OpBuilder b(group.anchor->getContext());
  b.setInsertionPointToEnd(body.get());
  SmallVector<Value> inputs;
  auto addInput = [&](Value outer) {
    inputs.push_back(outer);
    return body->addArgument(outer.getType(), outer.getLoc());
  };

  IRMapping inner;
  for (Operation *member : llvm::reverse(group.members)) {
    Operation *copy = b.insert(member->cloneWithoutRegions());
    for (OpOperand &operand : copy->getOpOperands()) {
      Value outer = operand.get();
      auto constant = outer.getDefiningOp<ConstantOp>();
      if (&operand == updatedOperand(copy)) {
        // What is written in place is an input of its own, even if the kernel reads it too.
        bool chained = inner.contains(outer) && inner.lookup(outer).getDefiningOp<UpdateSliceOp>();
        operand.set(chained ? inner.lookup(outer) : addInput(outer));
        continue;
      }
      if (!inner.contains(outer))
        inner.map(outer, constant && constant.getElements().isSplat()
                             ? OpBuilder(copy).clone(*constant)->getResult(0)
                             : Value(addInput(outer)));
      operand.set(inner.lookup(outer));
    }
    inner.map(member->getResult(0), copy->getResult(0));
  }

  auto roots = llvm::map_to_vector(llvm::reverse(group.roots), [&](Operation *root) {
    return inner.lookup(root->getResult(0));
  });
  Location loc = group.anchor->getLoc();
  OutputOp::create(b, loc, roots);
  b.setInsertionPointAfter(group.anchor);
  auto fusion = FusionOp::create(b, loc, ValueRange(roots).getTypes(), inputs);
  setDevice(fusion, deviceOf(group.anchor));
  fusion.getBody().push_back(body.release());
  return fusion;
}

struct FusePass : impl::FusePassBase<FusePass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    unshareFreshTensors(function);
    eraseDeadOps(function.front());
    function.walk(sinkAccumulations);
    function.walk([](Block *block) { raiseUpdates(*block); });

    std::deque<Group> groups = groupOps(function);
    auto fusions = llvm::map_to_vector(groups, outline);
    for (auto [group, fusion] : llvm::zip(groups, fusions))
      for (auto [root, result] : llvm::zip(llvm::reverse(group.roots), fusion.getResults()))
        root->getResult(0).replaceAllUsesWith(result);
    eraseDeadOps(function.front());
  }
};

} // namespace
} // namespace mlir::graph
