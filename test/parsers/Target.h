// A fuzz target gives any bytes to one parser, uses the result, and aborts if that is wrong.

#pragma once

#include "runtime/abi_types.h"

#include <absl/strings/string_view.h>
#include <absl/types/span.h>

#include <source_location>
#include <string>

namespace graphjit::parsers {

/// Each target defines this.
void try_input(absl::string_view input);

void require(bool holds, std::source_location where = std::source_location::current());

/// Requires of a parsed array what all code takes for granted, and reads each of its bytes.
void require_array(gj_dtype dtype, absl::Span<const int64_t> shape, absl::string_view bytes);

/// A file in memory, for the parsers that take a path.
class File {
public:
  explicit File(absl::string_view contents = "");
  ~File();
  File(const File &) = delete;
  File &operator=(const File &) = delete;

  std::string path() const;

private:
  int descriptor;
};

std::string gzip(absl::string_view bytes);

template <typename T>
absl::string_view bytes_of(const T &values) {
  return {reinterpret_cast<const char *>(values.data()), values.size() * sizeof *values.data()};
}

/// Overwrites the bytes at `offset`, which `file` has.
template <typename T>
void patch(std::string &file, size_t offset, T value) {
  file.replace(offset, sizeof value, reinterpret_cast<const char *>(&value), sizeof value);
}

} // namespace graphjit::parsers
