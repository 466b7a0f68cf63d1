#include "compiler/codegen/common/Closures.h"
#include "compiler/codegen/common/RuntimeCalls.h"
#include "compiler/codegen/cpu/Kernel.h"

namespace mlir::graph {

/// Below this, handing work to other cores and moving its data there costs more than it saves.
constexpr int64_t kMinParallelCycles = 12000;

static Type frameOf(MLIRContext *context, ValueRange captured) {
  return LLVM::LLVMStructType::getLiteral(context, llvm::to_vector(captured.getTypes()));
}

static Value fieldOf(ImplicitLocOpBuilder &b, Type type, Value frame, size_t field) {
  return LLVM::GEPOp::create(b, frame.getType(), type, frame,
                             ArrayRef<LLVM::GEPArg>{0, static_cast<int32_t>(field)});
}

void launch(Emitter &e, Kernel &kernel, Value context, bool outline) {
  Int items = kernel.items();
  Int cycles = kernel.cycles();
  bool isSerial = !context || items.is(0) || items.is(1) ||
                  (cycles.isConstant() && cycles.constant < kMinParallelCycles);
  if (isSerial && !outline && !kernel.needsOwnFrame())
    return kernel.emit({0, items});

  Type i64 = e.getI64Type();
  LLVM::LLVMFuncOp function =
      e.function(kernel.name(), {}, {e.pointerType(), i64, i64}, [&](ValueRange arguments) {
        if (auto range = e.factsOf(items).range) {
          e.assume(arguments[1], {{{0, range->second - 1}}});
          e.assume(arguments[2], {{{1, range->second}}});
        }
        kernel.emit(isSerial ? Range{0, items} : Range{arguments[1], arguments[2]});
        LLVM::ReturnOp::create(e, ValueRange());
      });
  function.setNoInline(true);

  Type type;
  auto captured = closeOver(function, [&](ImplicitLocOpBuilder &b, ValueRange outer) {
    type = frameOf(b.getContext(), outer);
    Values inner;
    for (auto [field, value] : llvm::enumerate(outer))
      inner.push_back(LLVM::LoadOp::create(
          b, value.getType(), fieldOf(b, type, function.getArgument(0), field), /*alignment=*/1));
    return inner;
  });
  Value frame = e.stack(type);
  for (auto [field, value] : llvm::enumerate(captured))
    LLVM::StoreOp::create(e, value, fieldOf(e, type, frame, field), /*alignment=*/1);
  auto here = [&] {
    LLVM::CallOp::create(e, function, ValueRange{frame, e.valueOf(0), e.valueOf(items)});
  };
  auto shared = [&] {
    RuntimeCalls(e, context).parallelFor(LLVM::AddressOfOp::create(e, function), frame, items);
  };
  e.when(e.less(0, items), {}, [&] {
    e.either(isSerial ? e.less(0, 1) : e.less(cycles, kMinParallelCycles), here, shared);
    return Values();
  });
}

void mergeIdenticalKernels(ModuleOp module) {
  Twins twins;
  DenseMap<StringRef, StringRef> renamed;
  for (auto function : llvm::make_early_inc_range(module.getOps<LLVM::LLVMFuncOp>())) {
    if (!function.getNoInline() || function.getLinkage() != LLVM::Linkage::Internal)
      continue;
    if (LLVM::LLVMFuncOp first = twins.firstLike(function); first != function) {
      renamed[function.getName()] = first.getName();
      function.erase();
    }
  }
  module.walk([&](Operation *op) {
    if (auto address = dyn_cast<LLVM::AddressOfOp>(op);
        address && renamed.contains(address.getGlobalName()))
      address.setGlobalName(renamed[address.getGlobalName()]);
    if (auto call = dyn_cast<LLVM::CallOp>(op);
        call && renamed.contains(call.getCallee().value_or("")))
      call.setCallee(renamed[call.getCallee().value_or("")]);
  });
}

} // namespace mlir::graph
