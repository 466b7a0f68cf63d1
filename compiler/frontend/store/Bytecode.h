// The part of MLIR's bytecode that saved programs are written in.

#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace graphjit::detail {

/// The last version in which an op stores its attributes by name. Later ones store them by place,
/// so that adding one to an op, here or upstream, would make old files unreadable.
constexpr int64_t kBytecodeVersion = 4;

/// Raises if `module` holds an attribute or a type that `readBytecode` does not know.
std::string writeBytecode(mlir::ModuleOp module);

/// The verified module in `bytes`, which may be anything. Raises `ValueError`, after `place`.
///
/// MLIR's own reader trusts counts and sizes, so a file made for it can abort the process or have
/// it read out of bounds. A checksum does not stop that.
mlir::OwningOpRef<mlir::ModuleOp> readBytecode(mlir::MLIRContext &context, llvm::StringRef bytes,
                                               const std::string &place);

} // namespace graphjit::detail
