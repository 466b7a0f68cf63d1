// Branches whose results are known only once all arms have been seen.

#pragma once

#include <graphjit/detail/flat.h>

#include "compiler/frontend/Type.h"

namespace graphjit::detail {

/// `run` traces each arm in turn, and then `results` is called inside each. `selector` is a boolean
/// scalar, for which arm 0 is that of true, or an int64 one.
flat::Tree branch(const Tensor &selector, size_t count, function_ref<void(size_t)> run,
                  function_ref<flat::Tree(size_t)> results);

} // namespace graphjit::detail
