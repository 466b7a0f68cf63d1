// Keeps two passes of LLVM's back end from the code on which they take far more than linear time.
//
// Loop strength reduction pays for the addresses of a kernel. But it also searches the arithmetic
// of random numbers, where a loop counter enters long chains of sums, and then takes seconds for
// one loop. Scheduling after register allocation is as slow in the many accesses that a part of a
// long function makes to its shared block.

#pragma once

#include "llvm/IR/PassManager.h"

namespace mlir::graph {

/// For modules of `context`, the back end then reduces no loop and schedules no part again.
void skipSlowPasses(llvm::LLVMContext &context);

/// Adds a strength reduction that leaves out the loops with long expressions.
void addStrengthReduction(llvm::FunctionPassManager &passes);

} // namespace mlir::graph
