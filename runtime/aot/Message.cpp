#include "runtime/aot/Message.h"

#include "runtime/runtime.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

namespace graphjit::runtime {

/// Of a fixed size, since a destructor could not run once the library is unloaded.
static thread_local char message[4096];

gj_status refuse(gj_status status, const char *format, ...) {
  char text[sizeof message];
  va_list arguments;
  va_start(arguments, format);
  if (vsnprintf(text, sizeof text, format, arguments) >= static_cast<int>(sizeof text))
    memcpy(text + sizeof text - sizeof "...", "...", sizeof "...");
  va_end(arguments);
  memcpy(message, text, strlen(text) + 1);
  return status;
}

} // namespace graphjit::runtime

const char *gj_error() { return graphjit::runtime::message; }
