// A kernel is emitted with free use of the values around its launch, and closed over them after.

#pragma once

#include "compiler/codegen/common/Emitter.h"

namespace mlir::graph {

/// Replaces each value that `function` uses from another function, and returns those that must be
/// passed to it. `receive` is given them, and makes their counterparts at the function's start.
SmallVector<Value> closeOver(LLVM::LLVMFuncOp function,
                             function_ref<Values(ImplicitLocOpBuilder &, ValueRange)> receive);

/// Finds functions that differ only in name and locations.
class Twins {
public:
  /// The first function given that equals `function`, which may be itself.
  LLVM::LLVMFuncOp firstLike(LLVM::LLVMFuncOp function);

private:
  DenseMap<llvm::hash_code, SmallVector<LLVM::LLVMFuncOp, 1>> kept;
};

} // namespace mlir::graph
