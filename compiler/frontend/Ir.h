// The graph dialect, under the name that the front end knows it by.

#pragma once

#include "dialect/Ops.h"

namespace graphjit::detail {

namespace ir = mlir::graph;

} // namespace graphjit::detail
