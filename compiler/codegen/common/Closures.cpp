#include "compiler/codegen/common/Closures.h"

#include "mlir/IR/IRMapping.h"

#include "llvm/ADT/SetVector.h"

namespace mlir::graph {

SmallVector<Value> closeOver(LLVM::LLVMFuncOp function,
                             function_ref<Values(ImplicitLocOpBuilder &, ValueRange)> receive) {
  Region &body = function.getBody();
  SmallVector<OpOperand *> uses;
  llvm::SetVector<Value> captured;
  IRMapping inside;
  auto b = ImplicitLocOpBuilder::atBlockBegin(function.getLoc(), &body.front());
  body.walk([&](Operation *op) {
    for (OpOperand &use : op->getOpOperands())
      if (use.get().getParentRegion() != &body)
        uses.push_back(&use);
  });
  for (OpOperand *use : uses) {
    Operation *maker = use->get().getDefiningOp();
    bool isVisibleSymbol = isa_and_present<LLVM::AddressOfOp>(maker) &&
                           maker->getParentOp()->getParentOp() == function->getParentOp();
    if (!isVisibleSymbol && !isa_and_present<LLVM::ConstantOp>(maker))
      captured.insert(use->get());
    else if (!inside.contains(use->get()))
      b.clone(*maker, inside);
  }
  inside.map(captured, receive(b, captured.getArrayRef()));
  for (OpOperand *use : uses)
    use->set(inside.lookup(use->get()));
  return llvm::to_vector(captured);
}

LLVM::LLVMFuncOp Twins::firstLike(LLVM::LLVMFuncOp function) {
  llvm::hash_code hash = llvm::hash_value(0);
  function.getBody().walk([&](Operation *op) {
    hash = llvm::hash_combine(
        hash, OperationEquivalence::computeHash(op, OperationEquivalence::ignoreHashValue,
                                                OperationEquivalence::ignoreHashValue,
                                                OperationEquivalence::IgnoreLocations));
  });
  for (LLVM::LLVMFuncOp other : kept[hash])
    if (other.getFunctionType() == function.getFunctionType() &&
        other->getDiscardableAttrDictionary() == function->getDiscardableAttrDictionary() &&
        OperationEquivalence::isRegionEquivalentTo(&other.getBody(), &function.getBody(),
                                                   OperationEquivalence::IgnoreLocations))
      return other;
  return kept[hash].emplace_back(function);
}

} // namespace mlir::graph
