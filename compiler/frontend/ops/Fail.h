// Throws an error whose message is made of anything that can be streamed.

#pragma once

#include <graphjit/error.h>

#include <sstream>

namespace graphjit::detail {

template <std::derived_from<Error> E, typename... Parts>
[[noreturn]] void fail(const Parts &...parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw E(message.str());
}

inline void checkAtLeast(const char *name, int64_t value, int64_t least) {
  if (value < least)
    fail<ValueError>(name, " must be at least ", least, ", not ", value);
}

} // namespace graphjit::detail
