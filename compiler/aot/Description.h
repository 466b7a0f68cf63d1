// What goes into a compiled library. It mirrors `runtime/abi_library.h`, which has the meanings.

#pragma once

#include <graphjit/library.h>

#include "compiler/codegen/Target.h"
#include "runtime/abi_library.h"

namespace graphjit::aot {

struct Datum {
  /// Whether the library allocates a result of this type.
  bool isDynamic() const {
    return std::ranges::any_of(shape, [](int64_t size) { return size < 0; });
  }

  std::string name;
  DType dtype;
  std::vector<int64_t> shape;
  gj_role role;
  /// Of a constant or a variable.
  Tensor elements{};
  /// Of a slot, such as "an iterator of (float32[?, 3], int64[?])".
  std::string binding{};
};

struct Function {
  std::string name;
  /// The exported function with typed parameters, and the hidden `gj_entry` in `object`.
  std::string symbol{};
  std::string entry{};
  std::string object{};
  std::vector<Datum> inputs{};
  std::vector<Datum> results{};
  std::vector<std::string> sizes{};
  std::vector<int32_t> captures{};
  std::vector<int32_t> assigned{};
  std::vector<int32_t> fed{};
  bool hasEffects = false;
};

struct Description {
  std::string name;
  std::string fileName;
  /// As `Target::named` takes it.
  std::string cpu;
  mlir::graph::Target target;
  std::optional<std::string> device;
  std::string features{};
  /// Empty if it runs by itself.
  std::string needs{};
  std::vector<Function> functions{};
  std::vector<Datum> state{};
};

/// The version of graphjit.
llvm::StringRef release();

/// A function that each library exports as NAME_`suffix`, and what that is in the embedded runtime.
struct Export {
  const char *suffix;
  const char *definition;
};
inline constexpr Export kExports[] = {
    {"library", "gj_self_library"},
    {"create", "gj_self_create"},
    {"destroy", "gj_destroy"},
    {"error", "gj_error"},
    {"call", "gj_call"},
    {"free", "gj_free"},
    {"read", "gj_read"},
    {"write", "gj_write"},
    {"bind", "gj_bind"},
    {"set_threads", "gj_set_threads"},
    {"on_print", "gj_on_print"},
    {"on_poll", "gj_on_poll"},
};

// `compile_library` in three steps, which throw `Error`: for bad options, for graphs that cannot be
// compiled, and for files that cannot be written.

Description startLibrary(const std::string &path, const LibraryOptions &options);
/// Completes `library`, and returns the file.
std::string buildLibrary(Description &library, const std::map<std::string, Graph> &graphs,
                         const LibraryOptions &options);
void writeLibrary(const std::string &path, const Description &library, const std::string &bytes);

// Their parts.

/// Compiles each graph, and adds it and what it captures to `library`.
void addFunctions(Description &library, const std::map<std::string, Graph> &graphs,
                  const LibraryOptions &options);
/// An object with the description, the weights and the typed entries.
std::string emitDescription(const Description &library);
/// The whole file, from that object.
std::string link(const Description &library, const std::string &description);
std::string writeHeader(const Description &library);

} // namespace graphjit::aot
