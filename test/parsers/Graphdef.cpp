// TensorFlow's graphs, binary and text, through all of the importer.

#include <graphjit/import.h>

#include "test/parsers/Graphs.h"
#include "test/parsers/Messages.h"

namespace graphjit::parsers {

void try_input(absl::string_view input) {
  if (auto graph = unless_refused([&] { return import_graphdef(File(input).path()); }))
    require_valid(*graph);
}

extern "C" size_t LLVMFuzzerCustomMutator(char *data, size_t size, size_t max_size, unsigned seed) {
  static const std::vector<std::string> ops = graphdef_ops();
  return mutate_message({data, size}, ops, seed).copy(data, max_size);
}

} // namespace graphjit::parsers
