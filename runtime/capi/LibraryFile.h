// The file of a compiled library, before any of it runs.

#pragma once

#include "runtime/abi_library.h"

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>

namespace graphjit::runtime {

struct LibraryFile {
  /// Fails unless `bytes` are a 64-bit ELF file with a stamp, and hold all that their headers say.
  static absl::StatusOr<LibraryFile> parse(absl::string_view bytes);

  gj_stamp stamp;
  size_t stamp_offset;
  /// What the stamp should have.
  uint32_t checksum;
  uint16_t machine;
};

} // namespace graphjit::runtime
