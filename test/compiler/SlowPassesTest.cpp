#include "compiler/driver/SlowPasses.h"

#include "compiler/codegen/host/Parts.h"
#include "compiler/driver/Object.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/OptBisect.h"

#include <gmock/gmock.h>

namespace mlir::graph {
namespace {

struct Witness : llvm::OptPassGate {
  explicit Witness(const llvm::OptPassGate &gate) : gate(gate) {}

  bool isEnabled() const override { return true; }
  bool shouldRunPass(StringRef pass, StringRef unit) const override {
    bool shouldRun = gate.shouldRunPass(pass, unit);
    if (!shouldRun)
      skipped.push_back(unit.str());
    return shouldRun;
  }

  const llvm::OptPassGate &gate;
  mutable std::vector<std::string> skipped;
};

/// What the back end skips a pass for, in an endless loop that is called `name`.
std::vector<std::string> skippedIn(StringRef name) {
  llvm::LLVMContext context;
  skipSlowPasses(context);
  Witness witness(context.getOptPassGate());
  context.setOptPassGate(witness);

  llvm::Module module("test", context);
  llvm::IRBuilder<> builder(context);
  auto *function = llvm::Function::Create(llvm::FunctionType::get(builder.getVoidTy(), false),
                                          llvm::Function::ExternalLinkage, name, module);
  builder.SetInsertPoint(llvm::BasicBlock::Create(context, "", function));
  auto *loop = llvm::BasicBlock::Create(context, "", function);
  builder.CreateBr(loop);
  builder.SetInsertPoint(loop);
  builder.CreateBr(loop);
  EXPECT_TRUE(emitObject(module, Target::named("x86-64-v3").value_or(Target())).ok());
  return witness.skipped;
}

// The passes are known only by their names, which LLVM may change.
TEST(SlowPasses, AreSkipped) {
  EXPECT_THAT(skippedIn("kernel"), testing::ElementsAre("loop"));
  EXPECT_THAT(skippedIn(kPartName), testing::ElementsAre("loop", "function (part)"));
}

} // namespace
} // namespace mlir::graph
