// Programs as text.

#pragma once

#include "absl/status/statusor.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/MemoryBufferRef.h"

namespace mlir::graph {

/// Fails if brackets nest so deep, also by way of aliases, that MLIR might overflow its stack.
absl::Status checkBrackets(llvm::MemoryBufferRef source);

/// The verified module in `text`, or the diagnostics. Locations give `name` as their file.
absl::StatusOr<OwningOpRef<ModuleOp>> parseModule(MLIRContext &context, StringRef text,
                                                  StringRef name = "<text>");

} // namespace mlir::graph
