// The size of an array whose shape comes from outside.

#pragma once

#include "runtime/core/Elements.h"

namespace graphjit::runtime {

/// The bytes of an array, or -1 if a size is negative or their product overflows. A size of zero
/// does not hide an overflow among the others, since strides multiply those.
template <typename Sizes>
int64_t checked_byte_count(gj_dtype dtype, const Sizes &shape) {
  int64_t bytes = element_bytes(dtype);
  bool is_empty = false;
  for (int64_t size : shape) {
    is_empty |= size == 0;
    if (size < 0 || (size > 0 && __builtin_mul_overflow(bytes, size, &bytes)))
      return -1;
  }
  return is_empty ? 0 : bytes;
}

} // namespace graphjit::runtime
