// Elements on their way to a GPU. Both functions throw `cuda::Fault`.
//
// An array stays on the host, where later stages and saved positions can read it. Its copy travels
// with it as its owner, and goes to the first that asks for one.

#pragma once

#include "runtime/base/Element.h"
#include "runtime/cuda/Devices.h"

namespace graphjit::runtime {

/// Starts to copy `array`, unless it holds handles.
void start_upload(Array &array, gj_device device);

/// The elements on `device`: the copy that has been started, or else a new one.
cuda::Block take_upload(const Array &array, gj_device device);

} // namespace graphjit::runtime
