// Graphs from the files of other frameworks, none of which needs to be installed.
//
// An imported graph takes its inputs in order, and is as any other. What cannot be imported
// faithfully raises.

#pragma once

#include <graphjit/graph.h>

#include <map>
#include <variant>

namespace graphjit {

struct OnnxOptions {
  /// The values of the model that become the results, in place of its outputs. Nodes and inputs
  /// that do not lead to them are dropped, so they need not be supported.
  std::vector<std::string> fetches{};
  /// Fixes named sizes, as in `{{"batch", 1}}`. Code for static sizes is faster.
  std::map<std::string, int64_t> sizes{};
  /// The float initializers that become variables of the same names. `true` stands for all but
  /// scalars, running statistics and other settings of ops.
  std::variant<bool, std::vector<std::string>> trainable = false;
};

/// The ONNX model in a file. Its external data must lie in the folder of that file, or below.
GRAPHJIT_API Graph import_onnx(const std::string &path, const OnnxOptions &options = {},
                               Location where = {});
/// The same for the bytes of a file, which cannot have external data.
GRAPHJIT_API Graph import_onnx(std::span<const std::byte> model, const OnnxOptions &options = {},
                               Location where = {});
/// The ops that `import_onnx` supports, in alphabetical order.
GRAPHJIT_API std::vector<std::string> onnx_ops();

struct GraphDefOptions {
  /// The tensors that become the inputs, in this order, as "node" or "node:1". Any tensor outside
  /// loops and branches can be fed. By default, the placeholders that the fetches need.
  std::vector<std::string> feeds{};
  /// The tensors that become the results; "^node" runs a node for its checks. What does not lead to
  /// them is dropped, so it need not be supported. By default, the nodes that nothing reads.
  std::vector<std::string> fetches{};
  /// The type of each feed, where the graph leaves its rank open, or to fix or name sizes.
  std::vector<Spec> input_specs{};
};

/// The frozen TensorFlow GraphDef in a file, binary or text.
GRAPHJIT_API Graph import_graphdef(const std::string &path, const GraphDefOptions &options = {},
                                   Location where = {});
/// The ops that `import_graphdef` supports, in alphabetical order.
GRAPHJIT_API std::vector<std::string> graphdef_ops();

} // namespace graphjit
