// LLVM's time on a function grows faster than its length, and its frame grows with it. So a long
// one is cut into parts that jump to each other, and that keep what they share in one block.

#pragma once

#include "compiler/codegen/common/Emitter.h"

namespace mlir::graph {

/// Cuts `function` into parts of about `partOps` ops, if that makes more than a few. An entry gets
/// the block from the runtime, and any other function has it on the stack.
void cutIntoParts(Emitter &e, LLVM::LLVMFuncOp function, size_t partOps, bool isEntry);

} // namespace mlir::graph
