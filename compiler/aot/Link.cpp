// Linking with lld, in this process.

#include "compiler/aot/Description.h"
#include "compiler/aot/Kit.h"
#include "compiler/frontend/Bridge.h"
#include "runtime/capi/LibraryFile.h"
#include "runtime/core/Fork.h"
#include "runtime/formats/Files.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Signals.h"
#include "llvm/TargetParser/Triple.h"

#include <mutex>

LLD_HAS_DRIVER(elf)

/// Stands for the start of each target that is left out: see CMakeLists.txt.
extern "C" void gj_skip_target() {}

namespace graphjit::aot {
namespace {

using llvm::StringRef;

/// The linker reads and writes only files.
class Scratch {
public:
  Scratch() {
    if (std::error_code error = llvm::sys::fs::createUniqueDirectory("graphjit", folder))
      throw Error("cannot make a temporary folder: " + error.message() + "; set TMPDIR");
  }
  ~Scratch() { std::ignore = llvm::sys::fs::remove_directories(folder); }
  Scratch(const Scratch &) = delete;

  std::string pathOf(StringRef name) const { return (folder + "/" + name).str(); }

  std::string add(StringRef name, StringRef bytes) const {
    std::error_code error;
    llvm::raw_fd_ostream file(pathOf(name), error);
    if (!error) {
      file << bytes;
      file.close();
      error = file.error();
      file.clear_error();
    }
    if (error)
      throw Error("cannot write " + pathOf(name) + ": " + error.message() + "; set TMPDIR");
    return pathOf(name);
  }

private:
  llvm::SmallString<128> folder;
};

void runLinker(const std::vector<std::string> &arguments) {
  static runtime::Mutex mutex;
  static bool isUsable = true;
  std::scoped_lock lock(mutex);
  if (!isUsable)
    throw Error("the linker has failed in this process, and cannot run again");
  std::string messages;
  llvm::raw_string_ostream log(messages);
  lld::Result result =
      lld::lldMain(llvm::map_to_vector(arguments, [](auto &text) { return text.c_str(); }), log,
                   log, {{lld::Gnu, &lld::elf::link}});
  // LLVM takes over the signals of the process to remove a draft of the output.
  llvm::sys::unregisterHandlers();
  isUsable = result.canRunAgain;
  if (result.retCode != 0)
    throw Error("cannot link the library: " + StringRef(messages).trim().str());
}

void setChecksum(std::string &bytes) {
  runtime::LibraryFile file = detail::valueOrRaise(runtime::LibraryFile::parse(bytes));
  std::memcpy(&bytes[file.stamp_offset + offsetof(gj_stamp, checksum)], &file.checksum,
              sizeof file.checksum);
}

} // namespace

std::string link(const Description &library, const std::string &description) {
  Scratch scratch;
  std::string output = scratch.pathOf("library.so");
  std::vector<std::string> arguments{"ld.lld",
                                     "-shared",
                                     "--threads=1",
                                     "--no-mmap-output-file",
                                     "--gc-sections",
                                     "--eh-frame-hdr",
                                     "--build-id",
                                     "--hash-style=gnu",
                                     "--no-undefined",
                                     "-Bsymbolic",
                                     "-znow",
                                     "--soname=" + library.fileName,
                                     "--output=" + output,
                                     scratch.add("description.o", description)};
  std::vector<std::string> exports;
  for (const Export &function : kExports) {
    exports.push_back(library.name + "_" + function.suffix);
    arguments.push_back("--defsym=" + exports.back() + "=" + function.definition);
  }
  for (const Function &function : library.functions) {
    exports.push_back(function.symbol);
    arguments.push_back(scratch.add(function.entry + ".o", function.object));
  }
  arguments.push_back(
      "--version-script=" +
      scratch.add("exports", "{ global: " + llvm::join(exports, "; ") + "; local: *; };"));
  arguments.emplace_back("--as-needed");
  for (StringRef name : {"runtime.o", "libc.so.6", "libm.so.6"})
    arguments.push_back(
        scratch.add(name, kitFile(llvm::Triple(library.target.triple).getArchName() + "/" + name)));

  runLinker(arguments);
  std::string bytes = detail::valueOrRaise(runtime::read_whole_file(output), output);
  setChecksum(bytes);
  return bytes;
}

} // namespace graphjit::aot
