// What `graph-run` runs: one graph of a model, or one entry of a compiled library.

#pragma once

#include <graphjit/library.h>

#include "compiler/tools/Model.h"

namespace graphjit::tools {

struct Subject : LibraryEntry {
  std::function<std::vector<Tensor>(const std::vector<Tensor> &)> call;

  /// Each argument is FILE.npy or the text of a scalar, and may start with "NAME=". The others go
  /// to the remaining inputs in order. Throws `Stop`.
  std::vector<Tensor> readInputs(const std::vector<std::string> &arguments) const;
  /// Its name and the types of its tensors, a line each.
  std::string str() const;
};

struct RunOptions {
  bool interpret = false;
  std::string device{};
};

bool isLibrary(const std::string &path);

/// Compiles nothing yet. Throws `Error`.
std::vector<Subject> openSubjects(const std::string &path, const ModelOptions &model,
                                  const RunOptions &options);

} // namespace graphjit::tools
