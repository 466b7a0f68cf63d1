// What stands between the C functions on instances and the host that an instance runs on.

#pragma once

#include "runtime/abi_library.h"

namespace graphjit::runtime {

/// Makes the message of a host that has failed this copy's own. Returns `status`.
gj_status relay(const gj_host &host, gj_status status);

/// Fails for null.
gj_status check_instance(const gj_instance *instance);

} // namespace graphjit::runtime
