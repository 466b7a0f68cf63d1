#include "compiler/codegen/host/Probes.h"

#include "passes/kernels/Steps.h"

namespace mlir::graph {

Probes::Probes(Emitter &e, func::FuncOp function, bool isOn)
    : e(e), host(e.getInsertionBlock()->getParent()) {
  if (!isOn)
    return;
  for (auto [number, op] : llvm::enumerate(stepsOf(function)))
    numbers[op] = static_cast<int64_t>(number);

  auto module = function->getParentOfType<ModuleOp>();
  probe = module.lookupSymbol<LLVM::GlobalOp>(kProbeSymbol);
  if (probe)
    return;
  auto b = ImplicitLocOpBuilder::atBlockBegin(e.getLoc(), module.getBody());
  probe = LLVM::GlobalOp::create(b, e.pointerType(), /*isConstant=*/false, LLVM::Linkage::External,
                                 kProbeSymbol, Attribute());
  b.createBlock(&probe.getInitializerRegion());
  LLVM::ReturnOp::create(b, LLVM::ZeroOp::create(b, e.pointerType()).getResult());
}

std::optional<int64_t> Probes::firstStepOf(ArrayRef<Operation *> ops) const {
  for (Operation *op : ops)
    if (numbers.contains(op) && e.getInsertionBlock()->getParent() == host)
      return numbers.at(op);
  return std::nullopt;
}

void Probes::call(int64_t step) {
  auto type = LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(e.getContext()), e.getI64Type());
  Value callee = e.load(e.pointerType(), LLVM::AddressOfOp::create(e, probe));
  LLVM::CallOp::create(e, type, ValueRange{callee, e.valueOf(step)});
}

} // namespace mlir::graph
