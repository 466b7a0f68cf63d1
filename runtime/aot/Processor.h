// Whether this processor can run a compiled library. Features have LLVM's names.

#pragma once

#include "runtime/abi_library.h"

namespace graphjit::runtime {

/// Whether the feature, of any architecture, adds instructions that LLVM may choose by itself.
bool is_instruction_set(const char *feature);

/// Refuses with the features that are lacking, if any.
gj_status check_processor(const gj_library &library);

} // namespace graphjit::runtime
