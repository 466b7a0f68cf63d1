// Saved programs, with the sizes and the checksum in their header put right.

#include <graphjit/saved.h>

#include "runtime/formats/Checksum.h"
#include "test/parsers/Graphs.h"

namespace graphjit::parsers {

void try_input(absl::string_view input) {
  constexpr size_t header_bytes = 32;
  std::string file(input);
  // The tensors start with the length of their own header.
  if (size_t json = file.find("{\"__metadata__", header_bytes + 8); json != file.npos) {
    size_t tensors = json - 8;
    patch(file, 16, uint64_t{tensors - header_bytes});
    patch(file, 24, uint64_t{file.size() - tensors});
    patch(file, 12, runtime::crc32c(absl::string_view(file).substr(16)));
  }
  if (auto program = unless_refused([&] { return load(File(file).path()); }))
    for (const auto &[name, graph] : *program)
      require_valid(graph);
}

} // namespace graphjit::parsers
