#include "compiler/tools/Model.h"

#include <graphjit/import.h>

#include "compiler/frontend/Bridge.h"
#include "compiler/frontend/jit/GraphState.h"
#include "compiler/frontend/store/Import.h"
#include "compiler/import/tensorflow/File.h"
#include "runtime/formats/Files.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"

namespace graphjit::tools {
namespace {

SavedProgram onlyGraph(const Graph &graph) {
  SavedProgram program;
  program.emplace("main", graph);
  return program;
}

const std::vector<std::string> &inputNamesOf(const Graph &graph) {
  return detail::GraphState::of(graph).signature.inputNames;
}

/// As in a GraphDef, the feeds may also name inputs.
Graph pruned(const Graph &graph, const ModelOptions &options) {
  std::vector<std::string> inner = options.feeds;
  std::erase_if(inner, [&](const std::string &feed) {
    return llvm::is_contained(inputNamesOf(graph), feed) &&
           !llvm::is_contained(graph.names(), feed);
  });
  Graph part = graph.prune({inner, options.fetches});
  auto commonTo = [](std::vector<std::string> names, const std::vector<std::string> &others) {
    std::erase_if(names, [&](auto &name) { return !llvm::is_contained(others, name); });
    return names;
  };
  std::vector<std::string> order = commonTo(inputNamesOf(part), options.feeds);
  if (inner != options.feeds && order != commonTo(options.feeds, order))
    throw ValueError(
        "the model's own inputs stay first and in their order, so give the feeds as: " +
        llvm::join(order, ", "));
  return part;
}

SavedProgram pruned(SavedProgram program, const ModelOptions &options) {
  if (!options.feeds.empty() || !options.fetches.empty())
    for (auto &[name, graph] : program)
      if (options.entries.empty() || llvm::is_contained(options.entries, name))
        graph = pruned(graph, options);
  return program;
}

SavedProgram openText(const std::string &path, const ModelOptions &options) {
  std::string text = detail::valueOrRaise(runtime::read_whole_file(path), "cannot read " + path);
  return pruned(detail::importGraphs(text, path), options);
}

SavedProgram openSaved(const std::string &path, const ModelOptions &options) {
  return pruned(load(path), options);
}

SavedProgram openOnnx(const std::string &path, const ModelOptions &options) {
  // Fetching comes first, so that the rest of the model need not be supported.
  return pruned(onlyGraph(import_onnx(path, {.fetches = options.fetches, .sizes = options.sizes})),
                {options.feeds});
}

SavedProgram openGraphDef(const std::string &path, const ModelOptions &options) {
  return onlyGraph(import_graphdef(path, {options.feeds, options.fetches}));
}

struct Format {
  llvm::StringLiteral extension;
  SavedProgram (*open)(const std::string &path, const ModelOptions &options);
};

constexpr Format kFormats[] = {
    {".mlir", openText},   {".onnx", openOnnx},      {".gjit", openSaved},
    {".pb", openGraphDef}, {".pbtxt", openGraphDef},
};

/// Null for another extension, unless that is something of TensorFlow's, which raises.
const Format *formatOf(const std::string &path) {
  for (const Format &format : kFormats)
    if (llvm::sys::path::extension(path).equals_insensitive(format.extension))
      return &format;
  importing::tensorflow::refuseUnfrozen(path);
  return nullptr;
}

} // namespace

bool needsConversion(const std::string &path) {
  detail::OpScope scope("model", Location::unknown());
  const Format *format = formatOf(path);
  return format && format->open != openText;
}

SavedProgram openModel(const std::string &path, const ModelOptions &options) {
  detail::OpScope scope("model", Location::unknown());
  const Format *format = formatOf(path);
  if (!format)
    throw ValueError("cannot tell what " + path + " is: the name of a model ends in one of " +
                     llvm::join(llvm::map_range(kFormats, std::mem_fn(&Format::extension)), ", "));
  if (format->open != openOnnx && !options.sizes.empty())
    throw ValueError("--size is for ONNX models, and " + path + " is none");
  return format->open(path, options);
}

} // namespace graphjit::tools
