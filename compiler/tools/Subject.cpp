#include "compiler/tools/Subject.h"

#include <graphjit/io.h>

#include "compiler/aot/Names.h"
#include "compiler/frontend/Conform.h"
#include "compiler/frontend/Primitives.h"
#include "compiler/frontend/jit/GraphState.h"
#include "compiler/tools/CommandLine.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"

namespace graphjit::tools {
namespace {

using namespace detail;
using llvm::StringRef;

Subject subjectOf(const std::string &name, const Graph &traced, const RunOptions &options) {
  const GraphState &state = GraphState::of(traced);
  Signature signature = state.signature;
  signature.options.interpret |= options.interpret;
  if (!options.device.empty())
    signature.options.device = options.device;
  Graph graph = GraphState::make(state.stored.load(threadContext()), signature);
  std::vector<Spec> results = graph.output_specs();
  return {
      {name, aot::nameTensors(signature.inputNames, signature.specs.size(), "input"),
       signature.specs, aot::nameTensors(signature.resultNames, results.size(), "output"), results},
      [graph](const std::vector<Tensor> &inputs) { return call_graph(graph, {inputs}).leaves; }};
}

/// Empty unless `text` is a value for `spec`. A number stays a host number.
Tensor parseScalar(StringRef text, const Spec &spec) {
  if (!spec.shape().empty() || text.ends_with(".npy"))
    return {};
  if (spec.dtype() == string)
    return asarray(text.str());
  if (spec.dtype() == bool_ &&
      (text.equals_insensitive("true") || text.equals_insensitive("false")))
    return text.equals_insensitive("true");
  if (int64_t integer = 0; !text.getAsInteger(10, integer))
    return integer;
  if (uint64_t large = 0; !text.getAsInteger(10, large))
    return large;
  if (double real = 0; !text.empty() && llvm::to_float(text, real))
    return real;
  return {};
}

Tensor readInput(const std::string &argument, const Spec &spec, const std::string &name) {
  if (spec.dtype() == DType::resource)
    throw ValueError(name + " is an iterator or a queue, which only a program can provide");
  Tensor x = parseScalar(argument, spec);
  if (!x.has_value())
    x = io::read_npy(argument, Location::unknown());
  // NumPy's format has no bfloat16.
  if (spec.dtype() == bfloat16 && x.dtype() == float32)
    x = prim::convert(x, bfloat16);
  // It may be for a host number, which takes a scalar of any width.
  bool mayBeNumber =
      spec.shape().empty() && x.ndim() == 0 && llvm::is_contained({float32, int64}, spec.dtype());
  if (!mayBeNumber)
    SpecMatcher().match(x, spec, argument + ": " + name);
  return x;
}

} // namespace

std::vector<Tensor> Subject::readInputs(const std::vector<std::string> &arguments) const {
  std::vector<std::optional<std::string>> given(input_names.size());
  std::vector<std::string> unnamed;
  for (StringRef argument : arguments) {
    auto named = llvm::find_if(input_names, [&](auto &n) { return argument.starts_with(n + "="); });
    if (named == input_names.end())
      unnamed.emplace_back(argument);
    else if (std::exchange(given[named - input_names.begin()],
                           argument.drop_front(named->size() + 1).str()))
      throw Stop{kUsage, "the input " + aot::quote(*named) + " is given twice"};
  }
  if (arguments.size() != given.size())
    throw Stop{kUsage, formatv("give --input {0} times, not {1}, for\n{2}", given.size(),
                               arguments.size(), StringRef(str()).rtrim())};

  std::vector<Tensor> inputs;
  auto next = unnamed.begin();
  attempt(kBadFile, [&] {
    for (auto [argument, spec, name] : llvm::zip_equal(given, input_specs, input_names))
      inputs.push_back(readInput(argument ? *argument : *next++, spec, aot::quote(name)));
  });
  return inputs;
}

std::string Subject::str() const {
  std::string text = "entry " + aot::quote(name) + "\n";
  for (auto [label, spec] : llvm::zip_equal(input_names, input_specs))
    text += formatv("  input  {0}: {1}\n", aot::quote(label), to_string(spec));
  for (auto [label, spec] : llvm::zip_equal(output_names, output_specs))
    text += formatv("  output {0}: {1}\n", aot::quote(label), to_string(spec));
  return text;
}

bool isLibrary(const std::string &path) {
  StringRef file = llvm::sys::path::filename(path);
  return file.ends_with(".so") || (file.contains(".so.") && llvm::isDigit(file.back()));
}

std::vector<Subject> openSubjects(const std::string &path, const ModelOptions &model,
                                  const RunOptions &options) {
  std::vector<Subject> subjects;
  if (!isLibrary(path)) {
    for (const auto &[name, graph] : openModel(path, model))
      subjects.push_back(subjectOf(name, graph, options));
    return subjects;
  }
  Library library(path, Location::unknown());
  for (const LibraryEntry &entry : library.entries())
    subjects.push_back({entry, [library, name = entry.name](const std::vector<Tensor> &inputs) {
                          return library.call(name, inputs, Location::unknown());
                        }});
  return subjects;
}

} // namespace graphjit::tools
