// `compile_library`: the choice of a name and a machine, and the order of the steps.

#include "compiler/aot/Description.h"
#include "compiler/aot/Kit.h"
#include "compiler/aot/Names.h"
#include "compiler/driver/Environment.h"
#include "compiler/driver/Object.h"
#include "compiler/frontend/Bridge.h"
#include "compiler/frontend/Type.h"
#include "dialect/Devices.h"
#include "runtime/aot/Processor.h"
#include "runtime/formats/Files.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"
#include "llvm/TargetParser/Triple.h"

namespace graphjit {

using namespace aot;
using llvm::formatv;
using llvm::StringRef;
using llvm::Triple;
using mlir::graph::Target;

StringRef aot::release() { return GRAPHJIT_VERSION; }

namespace {

/// NAME of libNAME.so or libNAME.so.1.
StringRef stemOf(StringRef path) {
  StringRef file = llvm::sys::path::filename(path);
  size_t suffix = file.ends_with(".so") ? file.size() - 3 : file.rfind(".so.");
  if (suffix == StringRef::npos || suffix == 0)
    throw ValueError(formatv("the library must be called libNAME.so, not {0}", quote(file)));
  StringRef stem = file.take_front(suffix);
  return stem.size() > 3 && stem.starts_with("lib") ? stem.drop_front(3) : stem;
}

std::string chooseName(StringRef stem, const std::string &given) {
  std::string name = given.empty() ? wordsOf(stem) : given;
  if (given.empty() && !name.empty() && llvm::isDigit(name.front()))
    name.insert(0, "lib");
  if (name.empty() || name != wordsOf(name) || llvm::isDigit(name.front()) ||
      name.size() >= sizeof(gj_stamp::name) || StringRef(name + "_").starts_with_insensitive("gj_"))
    throw ValueError(formatv("symbols cannot start with {0}; give a name of under {1} letters, "
                             "digits and single underscores that starts with a letter, and not "
                             "with gj_",
                             quote(given.empty() ? stem : StringRef(name)),
                             sizeof(gj_stamp::name)));
  return name;
}

Triple::ArchType architectureOf(const std::string &target) {
  Triple triple(Triple::normalize(target));
  bool isLinux = triple.isOSLinux() || !StringRef(target).contains('-');
  if (!llvm::is_contained({Triple::x86_64, Triple::aarch64}, triple.getArch()) || !isLinux ||
      (triple.hasEnvironment() && triple.getEnvironment() != Triple::GNU))
    throw ValueError(formatv("there is no target {0}; the targets are x86_64-linux-gnu and "
                             "aarch64-linux-gnu",
                             quote(target)));
  return triple.getArch();
}

/// What `Target::named` takes.
std::string chooseProcessor(const LibraryOptions &options) {
  if (options.cpu.empty() && options.target.empty())
    return mlir::graph::Environment::get().cpu;
  if (!options.cpu.empty() && options.cpu != "generic")
    return options.cpu == "native" ? "host" : options.cpu;
  std::string target = options.target.empty() ? LLVM_HOST_TRIPLE : options.target;
  return architectureOf(target) == Triple::x86_64 ? "x86-64" : "generic";
}

Target chooseTarget(const std::string &cpu, const std::string &wanted) {
  std::optional<Target> target = Target::named(cpu);
  if (!target)
    throw ValueError(formatv("there is no processor {0}; give host or a name that LLVM knows, such "
                             "as x86-64-v3, znver4 or neoverse-n1",
                             quote(cpu)));
  Triple triple(target->triple);
  if (!wanted.empty() && architectureOf(wanted) != triple.getArch())
    throw ValueError(formatv("the processor {0} is an {1}, and the target is {2}", cpu,
                             triple.getArchName(), wanted));
  if (kitFile(triple.getArchName() + "/runtime.o").empty())
    throw ValueError(formatv("this build of graphjit cannot make libraries for {0}: the C library "
                             "of that machine was not installed when it was built",
                             triple.getArchName()));
  // A processor shows this one by a version, and a library checks only bits.
  if (triple.isX86())
    target->features += ",-avx10.2";
  return *target;
}

void nameSymbols(Description &library) {
  NameSet suffixes;
  std::vector<std::string> symbols;
  for (const Export &function : kExports)
    symbols.push_back(library.name + "_" + suffixes.claim(function.suffix));
  for (Function &function : library.functions) {
    function.symbol = library.name + "_" + suffixes.claim(wordsOf(function.name), "entry");
    symbols.push_back(function.symbol);
  }
  for (const std::string &symbol : symbols)
    if (isSystemSymbol(Triple(library.target.triple).getArchName(), symbol))
      throw ValueError(
          formatv("{0} is a function of the C library; give the library another name", symbol));
}

void writeFile(const std::string &path, const std::string &bytes, bool isExecutable) {
  if (absl::Status status = runtime::replace_file(path, {bytes}, isExecutable); !status.ok())
    detail::raise(status, "cannot write " + path);
}

} // namespace

Description aot::startLibrary(const std::string &path, const LibraryOptions &options) {
  std::string cpu = chooseProcessor(options);
  Description library{.name = chooseName(stemOf(path), options.name),
                      .fileName = llvm::sys::path::filename(path).str(),
                      .cpu = cpu,
                      .target = chooseTarget(cpu, options.target),
                      .device = options.device == "cuda" ? "cuda:0" : options.device};
  if (library.device && library.device != "auto" && !mlir::graph::isDeviceName(*library.device))
    throw ValueError(
        formatv("there is no device {0}; give cpu, cuda, cuda:N or auto", quote(*library.device)));
  std::vector<std::string> features = mlir::graph::enabledFeatures(library.target);
  std::erase_if(features, [](auto &name) { return !runtime::is_instruction_set(name.c_str()); });
  library.features = llvm::join(features, ",");
  return library;
}

std::string aot::buildLibrary(Description &library, const std::map<std::string, Graph> &graphs,
                              const LibraryOptions &options) {
  if (graphs.empty())
    throw ValueError("there is no graph to compile");
  addFunctions(library, graphs, options);
  nameSymbols(library);
  return link(library, emitDescription(library));
}

void aot::writeLibrary(const std::string &path, const Description &library,
                       const std::string &bytes) {
  llvm::SmallString<128> header = llvm::sys::path::parent_path(path);
  llvm::sys::path::append(header, stemOf(path) + ".h");
  writeFile(path, bytes, /*isExecutable=*/true);
  writeFile(std::string(header), writeHeader(library), /*isExecutable=*/false);
}

void compile_library(const std::string &path, const std::map<std::string, Graph> &graphs,
                     const LibraryOptions &options, Location where) {
  detail::OpScope scope("compile_library", where);
  if (is_tracing())
    throw TypeError("in a trace this would happen once, not in each run; do it outside");
  Description library = startLibrary(path, options);
  writeLibrary(path, library, buildLibrary(library, graphs, options));
}

} // namespace graphjit
