#include "compiler/driver/SlowPasses.h"

#include "compiler/driver/Object.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"

#include <gmock/gmock.h>

namespace mlir::graph {
namespace {

struct Witness : SlowPassGate {
  using SlowPassGate::SlowPassGate;

  bool shouldRunPass(StringRef pass, StringRef unit) const override {
    bool shouldRun = SlowPassGate::shouldRunPass(pass, unit);
    if (!shouldRun)
      skipped.push_back(unit.str());
    return shouldRun;
  }

  mutable std::vector<std::string> skipped;
};

/// What the back end skips a pass for, in an endless loop of so many instructions.
std::vector<std::string> skippedIn(int length) {
  llvm::LLVMContext context;
  llvm::Module module("test", context);
  llvm::IRBuilder<> builder(context);
  auto *function = llvm::Function::Create(llvm::FunctionType::get(builder.getVoidTy(), false),
                                          llvm::Function::ExternalLinkage, "f", module);
  builder.SetInsertPoint(llvm::BasicBlock::Create(context, "", function));
  auto *loop = llvm::BasicBlock::Create(context, "", function);
  builder.CreateBr(loop);
  builder.SetInsertPoint(loop);
  for (int i = 0; i < length; ++i)
    builder.CreateFreeze(builder.getInt32(i));
  builder.CreateBr(loop);

  Witness witness(module);
  context.setOptPassGate(witness);
  EXPECT_TRUE(emitObject(module, Target::named("x86-64-v3").value_or(Target())).ok());
  return witness.skipped;
}

// The passes are known only by their names, which LLVM may change.
TEST(SlowPasses, AreSkipped) {
  EXPECT_THAT(skippedIn(10), testing::ElementsAre("loop"));
  EXPECT_THAT(skippedIn(3000), testing::ElementsAre("loop", "function (f)"));
}

} // namespace
} // namespace mlir::graph
