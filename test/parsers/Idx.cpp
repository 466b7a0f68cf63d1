// IDX files, plain and compressed.

#include "runtime/formats/Idx.h"
#include "test/parsers/Target.h"

namespace graphjit::parsers {

void try_input(absl::string_view input) {
  auto array = runtime::readIdx(File(input).path());
  if (array.ok())
    require_array(array->dtype, array->shape, bytes_of(array->data));
  if (input.empty() || input[0] != 0)
    return;
  auto unpacked = runtime::readIdx(File(gzip(input)).path());
  require(unpacked.status() == array.status());
  require(!array.ok() || (unpacked->shape == array->shape && unpacked->data == array->data));
}

} // namespace graphjit::parsers
