#include "dialect/Devices.h"
#include "dialect/KernelOps.h"
#include "dialect/Regions.h"
#include "passes/lower/Passes.h"

namespace mlir::graph {

#define GEN_PASS_DEF_STRIPPASS
#include "passes/lower/Passes.h.inc"

namespace {

struct Strip : impl::StripPassBase<Strip> {
  using Base::Base;

  void runOnOperation() override {
    absorbPins(getOperation());
    getOperation().walk([&](Operation *op) {
      if (isa<NameOp, StopGradientOp>(op) || (isa<BarrierOp>(op) && !keepBarriers)) {
        op->replaceAllUsesWith(op->getOperands());
        op->erase();
      } else if (isa<RematOp, CustomVjpOp, FusionOp>(op)) {
        replaceWithRegion(op, op->getRegion(0), op->getOperands());
      }
    });
  }
};

} // namespace
} // namespace mlir::graph
