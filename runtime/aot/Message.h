// What `gj_error` returns. It belongs to a thread, so that calls at once cannot mix theirs up.

#pragma once

#include "runtime/abi_types.h"

namespace graphjit::runtime {

/// Sets the message, of which the arguments may be a part, and returns `status`.
[[gnu::format(printf, 2, 3)]] gj_status refuse(gj_status status, const char *format, ...);

} // namespace graphjit::runtime
