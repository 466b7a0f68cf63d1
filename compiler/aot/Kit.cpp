#include "compiler/aot/Kit.h"

namespace graphjit::aot {

struct KitFile {
  const char *name;
  const char *bytes;
  size_t size;
};

/// Ends with a null name.
extern "C" const KitFile gj_kit_files[];

llvm::StringRef kitFile(const llvm::Twine &name) {
  for (const KitFile *file = gj_kit_files; file->name; ++file)
    if (file->name == name.str())
      return {file->bytes, file->size};
  return {};
}

bool isSystemSymbol(llvm::StringRef architecture, const std::string &symbol) {
  // The stand-ins hold little but their tables of names.
  std::string entry = '\0' + symbol + '\0';
  return kitFile(architecture + "/libc.so.6").contains(entry) ||
         kitFile(architecture + "/libm.so.6").contains(entry);
}

} // namespace graphjit::aot
