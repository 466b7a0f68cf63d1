// The functions of a module as graphs: the reverse of Export.h. The module may come from anywhere.

#pragma once

#include <graphjit/saved.h>

#include "compiler/frontend/Program.h"
#include "runtime/formats/Safetensors.h"

namespace graphjit::detail {

/// The graphs of `module`, which verifies and is used up, with `tensors` beside it.
SavedProgram importGraphs(const std::shared_ptr<mlir::MLIRContext> &context, mlir::ModuleOp module,
                          const runtime::StoredTensors &tensors);
/// The graphs of MLIR's `source`. Locations give `name` as their file.
SavedProgram importGraphs(llvm::StringRef source, llvm::StringRef name);

} // namespace graphjit::detail
