// The unary and binary ops of the dialect, so that a new one is tested without being listed.

#pragma once

#include "dialect/Ops.h"

namespace mlir::graph::fuzz {

ArrayRef<ScalarFunction> scalarFunctions();

/// Whether the result of `op` may be off by 4 ULP. `op` may be null.
bool isElementary(Operation *op);

} // namespace mlir::graph::fuzz
