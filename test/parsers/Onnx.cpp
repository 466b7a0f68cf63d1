// ONNX models, through all of the importer.

#include <graphjit/import.h>

#include "test/parsers/Graphs.h"
#include "test/parsers/Messages.h"

namespace graphjit::parsers {

void try_input(absl::string_view input) {
  auto model = std::as_bytes(std::span(input.data(), input.size()));
  OnnxOptions options{.trainable = input.size() % 4 == 0};
  if (auto graph = unless_refused([&] { return import_onnx(model, options); }))
    require_valid(*graph);
}

extern "C" size_t LLVMFuzzerCustomMutator(char *data, size_t size, size_t max_size, unsigned seed) {
  static const std::vector<std::string> ops = onnx_ops();
  return mutate_message({data, size}, ops, seed).copy(data, max_size);
}

} // namespace graphjit::parsers
