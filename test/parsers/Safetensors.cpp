// Checkpoints. One with another header than graphjit's own has no checksum to put right.

#include "runtime/formats/Safetensors.h"
#include "test/parsers/Target.h"

#include <absl/strings/str_join.h>

namespace graphjit::parsers {
namespace {

using namespace runtime;

void read(absl::string_view file) {
  absl::StatusOr<StoredTensors> tensors = parse_safetensors(file);
  if (!tensors.ok())
    return;
  std::string written = absl::StrJoin(lay_out_safetensors(*tensors).value().pieces(), "");
  StoredTensors copies = parse_safetensors(written).value();
  require(copies.size() == tensors->size());
  for (const auto &[name, tensor] : *tensors) {
    require_array(tensor.dtype, tensor.shape, tensor.bytes);
    const StoredTensor &copy = copies.at(name);
    require(copy.dtype == tensor.dtype && copy.shape == tensor.shape && copy.bytes == tensor.bytes);
  }
}

} // namespace

void try_input(absl::string_view input) {
  read(input);
  // A header that has grown or shrunk still ends with two braces and its padding.
  if (size_t braces = input.find("}}", sizeof(uint64_t)); braces != input.npos) {
    size_t end = std::min(input.find_first_not_of(' ', braces + 2), input.size());
    std::string repaired(input);
    patch(repaired, 0, uint64_t{end - sizeof(uint64_t)});
    if (repaired != input)
      read(repaired);
  }
}

} // namespace graphjit::parsers
