#include "compiler/driver/SlowPasses.h"

#include "compiler/codegen/host/Parts.h"

#include "llvm/Analysis/IVUsers.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/IR/OptBisect.h"
#include "llvm/Transforms/Scalar/LoopPassManager.h"
#include "llvm/Transforms/Scalar/LoopStrengthReduce.h"
#include "llvm/Transforms/Utils/CanonicalizeFreezeInLoops.h"

namespace mlir::graph {
namespace {

/// More terms than the address of an element has.
constexpr unsigned kMaxExpressionSize = 48;

struct ReduceSimpleLoops : llvm::PassInfoMixin<ReduceSimpleLoops> {
  llvm::PreservedAnalyses run(llvm::Loop &loop, llvm::LoopAnalysisManager &analyses,
                              llvm::LoopStandardAnalysisResults &results,
                              llvm::LPMUpdater &updater) {
    const llvm::IVUsers &users = analyses.getResult<llvm::IVUsersAnalysis>(loop, results);
    for (const llvm::IVStrideUse &use : users)
      if (users.getReplacementExpr(use)->getExpressionSize() > kMaxExpressionSize)
        return llvm::PreservedAnalyses::all();
    return llvm::LoopStrengthReducePass().run(loop, analyses, results, updater);
  }
};

struct Gate : llvm::OptPassGate {
  bool isEnabled() const override { return true; }
  bool shouldRunPass(llvm::StringRef pass, llvm::StringRef unit) const override {
    if (pass == "post-RA-sched")
      return !(unit.consume_front("function (") && unit.starts_with(kPartName));
    return pass != "Loop Strength Reduction";
  }
};

} // namespace

void skipSlowPasses(llvm::LLVMContext &context) {
  static auto *gate = new Gate;
  context.setOptPassGate(*gate);
}

void addStrengthReduction(llvm::FunctionPassManager &passes) {
  llvm::LoopPassManager loopPasses;
  loopPasses.addPass(llvm::CanonicalizeFreezeInLoopsPass());
  loopPasses.addPass(ReduceSimpleLoops());
  passes.addPass(llvm::createFunctionToLoopPassAdaptor(std::move(loopPasses)));
}

} // namespace mlir::graph
