// What a `Graph` points to.

#pragma once

#include <graphjit/graph.h>

#include "compiler/frontend/Runnable.h"
#include "compiler/frontend/jit/Variants.h"

namespace graphjit::detail {

/// How a graph is called, besides the types in its interface.
struct Signature {
  /// One for each input, with the names of its sizes.
  std::vector<Spec> specs;
  flat::Structure arguments{};
  flat::Structure results{};
  mlir::graph::CompileOptions options{};
  /// Where the graph was traced or parsed, for the errors of a call that does not know its line.
  Location origin = Location::unknown();

  /// What the user calls the tensors: any text, not necessarily distinct, or nothing.
  std::string inputName(size_t i) const { return i < inputNames.size() ? inputNames[i] : ""; }
  std::string resultName(size_t i) const { return i < resultNames.size() ? resultNames[i] : ""; }
  std::vector<std::string> inputNames{};
  std::vector<std::string> resultNames{};
  /// How Python nests the tensors: see `flat::Description`.
  std::string argumentNesting{};
  std::string resultNesting{};
  /// Where the inputs were when the graph was traced, which `explain` takes them to be.
  SmallVector<gj_device> inputDevices{};
};

struct GraphState {
  /// The program and the signature each get the device that the other asks for.
  static Graph make(const Program &program, Signature signature);
  static const GraphState &of(const Graph &graph) { return *graph.state_; }
  GraphState(const Program &program, Signature signature)
      : stored(program), signature(std::move(signature)) {}

  const StoredProgram stored;
  const Signature signature;

  mutable Variants<std::pair<DeviceChoice, Runnable>> compiled;
};

/// The spec that shows `type`.
Spec specOf(const Type &type);

} // namespace graphjit::detail
