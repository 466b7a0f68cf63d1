#include "runtime/capi/Boundary.h"

#include "runtime/base/Waiting.h"
#include "runtime/data/Archive.h"

namespace graphjit::runtime {

gj_status guard(const char *name, absl::FunctionRef<void()> body) try {
  body();
  return GJ_OK;
} catch (const Error &error) {
  return refuse(error.status, "%s: %s", name, error.message.c_str());
} catch (const Archive::Refusal &refusal) {
  return refuse(GJ_VALUE_ERROR, "%s: %s", name, refusal.message.c_str());
} catch (const Interrupted &) {
  return refuse(GJ_CANCELLED, "%s: the call was cancelled", name);
} catch (const std::bad_alloc &) {
  return refuse(GJ_OUT_OF_MEMORY, "%s: out of memory", name);
} catch (const std::exception &error) {
  return refuse(GJ_HOST_ERROR, "%s: %s", name, error.what());
}

const gj_handle *guard_making(const char *name, absl::FunctionRef<Ref<const Object>()> body) {
  const gj_handle *handle = nullptr;
  guard(name, [&] { handle = gj_retain(body().get()); });
  return handle;
}

void check_at_least(const char *name, int64_t value, int64_t least) {
  if (value < least)
    reject(name, " must be at least ", least, ", not ", value);
}

ElementType element_type_of(const gj_tensor *types, int32_t count) {
  if (!types || count < 1)
    reject("an element must hold at least one tensor");
  ElementType type;
  for (const gj_tensor &part : absl::Span<const gj_tensor>(types, count)) {
    if (part.dtype < GJ_BOOL || part.dtype > GJ_STRING)
      reject("tensor ", type.size(), " cannot have the dtype ", part.dtype);
    if (part.rank < 0 || (part.rank > 0 && !part.shape))
      reject("tensor ", type.size(), " has a negative rank or a null shape");
    type.push_back({part.dtype, Dims(part.shape, part.shape + part.rank)});
    for (int64_t size : type.back().dims)
      check_at_least("a size", size, -1);
  }
  return type;
}

Arrays copies_of(const gj_tensor *tensors, int32_t count) {
  Arrays copies;
  for (const ArrayType &type : element_type_of(tensors, count)) {
    const gj_tensor &tensor = tensors[copies.size()];
    for (int64_t size : type.dims)
      check_at_least("a size", size, 0);
    if (!tensor.data && element_count(tensor) != 0)
      reject("the data of tensor ", copies.size(), " is null");
    copies.push_back(Array::copy_of(tensor));
  }
  return copies;
}

} // namespace graphjit::runtime
