// NumPy's files, plain and compressed. graphjit writes `.npz` archives, but reads none.

#include "runtime/formats/Npy.h"
#include "test/parsers/Target.h"

#include <absl/strings/match.h>

namespace graphjit::parsers {
namespace {

void read(absl::string_view contents) {
  bool is_transposed = false;
  auto array = runtime::read_npy(File(contents).path(), is_transposed);
  if (!array.ok())
    return;
  require_array(array->dtype, array->shape, bytes_of(array->data));
  if (absl::StartsWith(contents, "\x93")) {
    auto unpacked = runtime::read_npy(File(gzip(contents)).path(), is_transposed);
    require(unpacked.ok() && unpacked->shape == array->shape && unpacked->data == array->data);
  }
}

} // namespace

void try_input(absl::string_view input) {
  read(input);
  // A header that has grown or shrunk still ends with its line.
  constexpr size_t preamble = 10;
  if (size_t end = input.find('\n', preamble); end != input.npos) {
    std::string repaired(input);
    patch(repaired, preamble - 2, static_cast<uint16_t>(end + 1 - preamble));
    if (repaired != input)
      read(repaired);
  }
}

} // namespace graphjit::parsers
