// Where the C++ of the runtime library meets its C interface, `runtime/runtime.h`.

#pragma once

#include "runtime/aot/Message.h"
#include "runtime/base/Element.h"
#include "runtime/runtime.h"

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>
#include <absl/strings/str_cat.h>

namespace graphjit::runtime {

/// Runs the C function `name`. What `body` throws, which may be an `Error`, becomes a status and a
/// message.
gj_status guard(const char *name, absl::FunctionRef<void()> body);
/// The same for one that gives its caller a reference, or null.
const gj_handle *guard_making(const char *name, absl::FunctionRef<Ref<const Object>()> body);

[[noreturn]] void reject(const auto &...parts) {
  throw Error{GJ_VALUE_ERROR, absl::StrCat(parts...)};
}

template <typename T>
T value_or_throw(absl::StatusOr<T> result, absl::string_view place = "") {
  if (!result.ok())
    throw error_of(result.status(), place);
  return *std::move(result);
}

/// `kind` is what a `T` is called.
template <typename T>
T &object_as(const gj_handle *handle, const char *kind) {
  auto *object = dynamic_cast<T *>(Object::of(handle));
  if (!object)
    reject(handle ? absl::StrCat("\"", text_of(handle), "\"") : "null", " is not ", kind);
  return *object;
}

void check_at_least(const char *name, int64_t value, int64_t least);

// These check what the host program gives.

/// A size may be -1.
ElementType element_type_of(const gj_tensor *types, int32_t count);
Arrays copies_of(const gj_tensor *tensors, int32_t count);

} // namespace graphjit::runtime
