// Saved programs: named graphs with their variables, in a `.gjit` file.

#pragma once

#include <graphjit/checkpoint.h>
#include <graphjit/graph.h>

namespace graphjit {

struct SaveOptions {
  /// Gives variables the names that they have in a checkpoint of this tree. Any other is saved
  /// under its own name, with a number added if that is empty or taken.
  StateTree variables{};
};

/// Replaces the file at `path` in one step. A graph must have no callback, and must take any
/// iterator as an argument.
GRAPHJIT_API void save(const std::string &path, const std::map<std::string, Graph> &graphs,
                       const SaveOptions &options = {}, Location where = {});

/// Graphs by name, and the variables that they share.
struct GRAPHJIT_API SavedProgram : std::map<std::string, Graph> {
  /// Raises if there is no such graph.
  const Graph &operator[](const std::string &name) const;

  std::map<std::string, Variable> variables{};
};

/// Each load makes variables of its own. It runs no code from the file.
GRAPHJIT_API SavedProgram load(const std::string &path, Location where = {});

} // namespace graphjit
