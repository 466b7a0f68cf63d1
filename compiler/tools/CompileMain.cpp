#include "compiler/aot/Description.h"
#include "compiler/tools/CommandLine.h"
#include "compiler/tools/Mains.h"

namespace graphjit::tools {
namespace {

constexpr const char *kSummary = R"(usage: graph-compile MODEL -o libNAME.so [OPTION...]

Compiles a model to a shared library that needs no compiler, and writes its C header NAME.h beside
it. MODEL is a .gjit, .mlir, .onnx, .pb or .pbtxt file. Each of its graphs becomes an entry.)";

constexpr const char *kExamples =
    R"(  graph-compile digits.gjit -o libdigits.so && gcc main.c -L. -ldigits
  graph-compile digits.gjit -o libdigits.so --entry predict --cpu x86-64-v3
  graph-compile net.onnx -o arm/libnet.so --size batch=1 --cpu neoverse-n1
  graph-compile frozen.pb -o libnet.so --feed x --fetch logits
)";

} // namespace

int compile_main(int argc, char **argv) {
  std::string output;
  std::vector<std::string> entries;
  LibraryOptions options;
  auto set = [](auto &field) { return [&field](const std::string &value) { field = value; }; };
  Tool tool{"graph-compile",
            kSummary,
            kExamples,
            {{"output", "libNAME.so", "the library to write", set(output), 'o'},
             {"name", "NAME", "what its symbols start with, in place of NAME", set(options.name)},
             {"entry", "NAME", "compile only this graph; may be repeated",
              [&](auto &name) { entries.push_back(name); }},
             {"target", "TARGET", "x86_64-linux-gnu or aarch64-linux-gnu", set(options.target)},
             {"cpu", "CPU",
              "host, or a processor that LLVM knows, such as x86-64-v3;\n"
              "by default host, or with --target the least that it has",
              set(options.cpu)},
             {"device", "DEVICE", "cpu, cuda, cuda:N or auto; a GPU needs the runtime library",
              set(options.device)},
             {"fast-math", nullptr, "let elementwise float ops be contracted and reassociated",
              [&](auto &) { options.fast_math = true; }}}};

  return tool.main(argc, argv, [&](const std::string &path, ModelOptions choices) {
    choices.entries = entries;
    if (output.empty())
      throw Stop{kUsage, "give the library to write, as in -o libNAME.so"};
    aot::Description library;
    attempt(kUsage, [&] { library = aot::startLibrary(output, options); });
    SavedProgram model;
    attempt(kBadFile, [&] { model = openModel(path, choices); });
    for (const std::string &entry : entries)
      checkEntry(entry,
                 {llvm::make_first_range(model).begin(), llvm::make_first_range(model).end()});
    if (!entries.empty())
      std::erase_if(model, [&](auto &graph) { return !llvm::is_contained(entries, graph.first); });
    std::string bytes = aot::buildLibrary(library, model, options);
    attempt(kBadFile, [&] { aot::writeLibrary(output, library, bytes); });
  });
}

} // namespace graphjit::tools
