// The elements that a user's code gives to a dataset or a queue.

#pragma once

#include "compiler/frontend/Bridge.h"

namespace graphjit::detail {

/// `tensors` checked against `specs`, with host numbers converted.
std::vector<Tensor> conformElement(ArrayRef<Tensor> tensors, ArrayRef<Spec> specs);

/// Runs a function of the user's for a dataset. What it throws is the failure.
runtime::Failure runForDataset(function_ref<void()> function);

} // namespace graphjit::detail
