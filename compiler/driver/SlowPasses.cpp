#include "compiler/driver/SlowPasses.h"

#include "llvm/Analysis/IVUsers.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Scalar/LoopPassManager.h"
#include "llvm/Transforms/Scalar/LoopStrengthReduce.h"
#include "llvm/Transforms/Utils/CanonicalizeFreezeInLoops.h"

namespace mlir::graph {
namespace {

/// More terms than the address of an element has.
constexpr unsigned kMaxExpressionSize = 48;
/// More instructions than a kernel has, or a loop around a few of them.
constexpr unsigned kMaxScheduledLength = 2000;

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

} // namespace

SlowPassGate::SlowPassGate(const llvm::Module &module) {
  for (const llvm::Function &function : module)
    if (function.getInstructionCount() > kMaxScheduledLength)
      longFunctions.insert(("function (" + function.getName() + ")").str());
}

bool SlowPassGate::shouldRunPass(llvm::StringRef pass, llvm::StringRef unit) const {
  if (pass == "post-RA-sched")
    return !longFunctions.contains(unit);
  return pass != "Loop Strength Reduction";
}

void addStrengthReduction(llvm::FunctionPassManager &passes) {
  llvm::LoopPassManager loopPasses;
  loopPasses.addPass(llvm::CanonicalizeFreezeInLoopsPass());
  loopPasses.addPass(ReduceSimpleLoops());
  passes.addPass(llvm::createFunctionToLoopPassAdaptor(std::move(loopPasses)));
}

} // namespace mlir::graph
