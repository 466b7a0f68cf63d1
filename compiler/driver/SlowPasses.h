// Keeps two passes of LLVM's back end from the code on which they take far more than linear time.
//
// Loop strength reduction pays for the addresses of a kernel. But it also searches the arithmetic
// of random numbers, where a loop counter enters long chains of sums, and then takes seconds for
// one loop. Scheduling after register allocation is as slow in the many loads, stores and spills of
// a long function.

#pragma once

#include "llvm/ADT/StringSet.h"
#include "llvm/IR/OptBisect.h"
#include "llvm/IR/PassManager.h"

namespace mlir::graph {

/// In the context of `module`, it lets the back end reduce no loop, and schedule no long function
/// again.
class SlowPassGate : public llvm::OptPassGate {
public:
  explicit SlowPassGate(const llvm::Module &module);

  bool isEnabled() const override { return true; }
  bool shouldRunPass(llvm::StringRef pass, llvm::StringRef unit) const override;

private:
  /// As the back end describes them.
  llvm::StringSet<> longFunctions;
};

/// Adds a strength reduction that leaves out the loops with long expressions.
void addStrengthReduction(llvm::FunctionPassManager &passes);

} // namespace mlir::graph
