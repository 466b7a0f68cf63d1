// The files that this build carries, so that linking needs nothing of the user's machine. For each
// architecture they are `<architecture>/runtime.o` and stand-ins for its `libc.so.6` and
// `libm.so.6`. See cmake/Kit.cmake.

#pragma once

#include "llvm/ADT/Twine.h"

namespace graphjit::aot {

/// Empty if there is no such file.
llvm::StringRef kitFile(const llvm::Twine &name);

/// Whether the C library of `architecture` has this symbol, which no library must take over.
bool isSystemSymbol(llvm::StringRef architecture, const std::string &symbol);

} // namespace graphjit::aot
