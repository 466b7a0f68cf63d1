// Between the front end and the runtime library: tensors and arrays, errors and statuses.

#pragma once

#include <graphjit/spec.h>

#include "compiler/frontend/TensorImpl.h"
#include "runtime/base/Element.h"

#include <absl/status/statusor.h>

namespace graphjit::detail {

// These share the elements.
Tensor tensorOf(runtime::Array array);
std::vector<Tensor> tensorsOf(runtime::Arrays arrays);
runtime::Array arrayOf(const Tensor &x);
runtime::Arrays arraysOf(ArrayRef<Tensor> tensors);

runtime::ElementType elementTypeOf(ArrayRef<Spec> specs);
std::vector<Spec> specsOf(const runtime::ElementType &type);

/// A scalar of the dtype `resource`.
Tensor resourceOf(runtime::Ref<const runtime::Object> object);
/// The object of a concrete resource, if it is a `T`.
template <typename T>
T *objectOf(const Tensor &resource) {
  const gj_tensor &view = viewOf(resource);
  return view.dtype == GJ_RESOURCE && view.rank == 0
             ? dynamic_cast<T *>(runtime::Object::of(runtime::handles_in(view)[0]))
             : nullptr;
}

/// Raises under the current `OpScope`, with `place` before the message.
[[noreturn]] void raise(const absl::Status &status, const std::string &place = "");

template <typename T>
T valueOrRaise(absl::StatusOr<T> result, const std::string &place = "") {
  if (!result.ok())
    raise(result.status(), place);
  return *std::move(result);
}

/// Runs work of the runtime library on this thread, where a `CancelScope` can interrupt it, and
/// turns what it throws into the library's errors.
void runInterruptibly(function_ref<void()> work);

} // namespace graphjit::detail
