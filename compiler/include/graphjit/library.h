// Shared libraries that are compiled ahead of time, and run with no compiler.

#pragma once

#include <graphjit/checkpoint.h>
#include <graphjit/data.h>
#include <graphjit/saved.h>

namespace graphjit {

struct LibraryOptions {
  /// What the symbols start with. By default, NAME of the file libNAME.so.
  std::string name{};
  /// "x86_64" or "aarch64", or a Linux triple with one of them. By default, that of `cpu`.
  std::string target{};
  /// "host", or a processor that LLVM knows, such as "x86-64-v3" or "neoverse-n1". By default the
  /// host, or if there is a `target`, the least of its processors.
  std::string cpu{};
  /// In place of that of each graph; this machine need not have it. Inputs, results and variables
  /// stay on the host.
  std::optional<std::string> device{};
  /// For all graphs, and not only those that were traced with it.
  bool fast_math = false;
  /// Names variables, as for `save`.
  StateTree variables{};
};

/// Writes a library with an entry for each graph, and beside it the C header NAME.h. The variables
/// of each instance start with their present values. A graph must have no callback.
GRAPHJIT_API void compile_library(const std::string &path,
                                  const std::map<std::string, Graph> &graphs,
                                  const LibraryOptions &options = {}, Location where = {});
/// The same with one entry, "main".
inline void compile_library(const std::string &path, const Graph &graph,
                            const LibraryOptions &options = {}, Location where = {}) {
  compile_library(path, std::map<std::string, Graph>{{"main", graph}}, options, where);
}

/// The signature of one entry of a library.
struct LibraryEntry {
  std::string name;
  std::vector<std::string> input_names;
  std::vector<Spec> input_specs;
  std::vector<std::string> output_names;
  std::vector<Spec> output_specs;
};

/// One instance of a compiled library, of this release or an earlier one. Copies share it, and any
/// thread may use it. Loading a library runs its code.
class GRAPHJIT_API Library {
public:
  explicit Library(const std::string &path, Location where = {});
  // There are no moves, so no handle is ever empty.
  Library(const Library &) = default;
  Library &operator=(const Library &) = default;

  std::vector<LibraryEntry> entries() const;
  /// Runs at once, so it cannot be traced.
  std::vector<Tensor> call(const std::string &entry, const std::vector<Tensor> &inputs,
                           Location where = {}) const;

  std::vector<std::string> variables() const;
  Tensor read(const std::string &variable, Location where = {}) const;
  void write(const std::string &variable, const Tensor &value, Location where = {}) const;

  /// Each stands for a dataset, an iterator or a queue that a graph had captured.
  std::vector<std::string> slots() const;
  template <typename T>
  void bind(const std::string &slot, const data::Iterator<T> &iterator, Location where = {}) const {
    bind(slot, detail::flatten<data::Iterator<T>>(iterator).leaves.front(), where);
  }
  /// For a dataset or a queue.
  template <typename Source>
    requires requires(const Source &source) { source.id(); } && (!std::same_as<Source, Variable>)
  void bind(const std::string &slot, const Source &source, Location where = {}) const {
    bind_handle(slot, source.id(), where);
  }
  /// For the handle of an iterator.
  void bind(const std::string &slot, const Tensor &resource, Location where = {}) const;

private:
  void bind_handle(const std::string &slot, const void *address, Location where) const;

  struct State;
  std::shared_ptr<const State> state_;
};

} // namespace graphjit
