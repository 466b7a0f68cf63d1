#include "dialect/Builder.h"
#include "dialect/HostCall.h"
#include "passes/lower/Passes.h"

#include "mlir/IR/AttrTypeSubElements.h"

namespace mlir::graph {

#define GEN_PASS_DEF_LOWERHOSTPASS
#include "passes/lower/Passes.h.inc"

namespace {

InvokeOp invoke(Builder &builder, const HostCall &call, ValueRange operands,
                TypeRange results = {}) {
  SmallVector<Value> inputs(operands);
  for (DenseElementsAttr setting : call.settings)
    inputs.push_back(builder.constant(setting));
  return InvokeOp::create(builder, results, call.function, inputs, ValueRange(), nullptr);
}

/// Ends each trip by releasing the objects that the loop has made and does not carry on. A loop
/// that stacks handles grows anyway, and leaves them all to the loop around it.
void releaseEachTrip(LoopOp loop) {
  auto stopAtNewObject = [](Operation *op) {
    bool makesOne = op->getNumRegions() == 0 &&
                    (op->hasTrait<CallsHost>() || isa<CallbackOp>(op)) &&
                    llvm::any_of(op->getResultTypes(), holdsHandles);
    return makesOne ? WalkResult::interrupt() : WalkResult::advance();
  };
  if (!loop->walk(stopAtNewObject).wasInterrupted() ||
      llvm::any_of(loop.getStacks().getTypes(), holdsHandles))
    return;
  Builder builder(loop);
  Type mark = RankedTensorType::get({}, builder.getI64Type());
  SmallVector<Value> kept{invoke(builder, {GJ_MARK_HANDLES}, {}, mark).getResult(0)};
  llvm::copy_if(loop.getYieldedCarries(), std::back_inserter(kept),
                [](Value carry) { return holdsHandles(carry.getType()); });
  builder.setInsertionPoint(loop.getYield());
  invoke(builder, {GJ_RELEASE_HANDLES}, kept);
}

/// Whether `op` has been replaced.
bool lower(Operation *op, Builder &builder) {
  if (op->hasTrait<CallsHost>()) {
    InvokeOp call = invoke(builder, HostCall::of(op), op->getOperands(), op->getResultTypes());
    call->setDiscardableAttrs(op->getDiscardableAttrDictionary());
    op->replaceAllUsesWith(call);
    return true;
  }
  if (auto empty = dyn_cast<EmptyOp>(op); empty && holdsHandles(empty.getType())) {
    empty.replaceAllUsesWith(builder.zeros(builder.getI64Type(), builder.shapeOf(empty)));
    return true;
  }
  if (!isa<PrintOp, CheckOp>(op) || llvm::none_of(op->getOperandTypes(), holdsHandles))
    return false;
  auto report = [&](ValueRange values, StringRef format, gj_status status) {
    invoke(builder, HostCall::report(op->getContext(), values, format, status), values);
  };
  if (auto print = dyn_cast<PrintOp>(op)) {
    report(print.getValues(), print.getFormat(), GJ_OK);
    return true;
  }
  auto check = cast<CheckOp>(op);
  builder.cond(check.getPredicate(), 2, [&](unsigned branch) {
    if (branch == 1)
      report(check.getValues(), check.getMessage(), statusOf(check.getFault()));
    return SmallVector<Value>();
  });
  return true;
}

struct LowerHost : impl::LowerHostPassBase<LowerHost> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    function.walk(releaseEachTrip);
    // Users come first, while their operands still tell which are handles.
    SmallVector<Operation *> ops;
    function.walk([&](Operation *op) { ops.push_back(op); });
    for (Operation *op : llvm::reverse(ops))
      if (Builder builder(op); lower(op, builder))
        op->erase();

    AttrTypeReplacer replacer;
    replacer.addReplacement([](Type type) -> std::optional<Type> {
      return isHandle(type) ? std::optional(IntegerType::get(type.getContext(), 64)) : std::nullopt;
    });
    replacer.recursivelyReplaceElementsIn(function, /*replaceAttrs=*/true, /*replaceLocs=*/false,
                                          /*replaceTypes=*/true);
  }
};

} // namespace
} // namespace mlir::graph
