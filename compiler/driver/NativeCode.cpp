#include "compiler/driver/NativeCode.h"

#include "compiler/driver/Environment.h"
#include "compiler/driver/Object.h"
#include "runtime/core/Fork.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/ObjectFileInterface.h"
#include "llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h"
#include "llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h"
#include "llvm/Support/FormatVariadic.h"

#include <dlfcn.h>
#include <fstream>
#include <unistd.h>

namespace mlir::graph {
namespace {

namespace orc = llvm::orc;
namespace jitlink = llvm::jitlink;

absl::Status checkRunsHere(const Target &target) {
  std::optional<Target> host = Target::named("host");
  if (!host || host->triple != target.triple)
    return absl::InvalidArgumentError("this machine cannot run code for " + target.triple);
  for (StringRef feature : llvm::split(target.features, ','))
    if (feature.consume_front("+") &&
        llvm::is_contained(llvm::split(host->features, ','), ("-" + feature).str()))
      return absl::InvalidArgumentError(
          llvm::formatv("this processor cannot run code for {0}: it lacks {1}", target.cpu, feature)
              .str());
  return absl::OkStatus();
}

/// Finds what the code calls as this library would, so also when it was loaded with RTLD_LOCAL.
struct SystemSymbols : orc::DefinitionGenerator {
  llvm::Error tryToGenerate(orc::LookupState &state, orc::LookupKind kind, orc::JITDylib &library,
                            orc::JITDylibLookupFlags flags,
                            const orc::SymbolLookupSet &names) override {
    orc::SymbolMap found;
    for (const orc::SymbolStringPtr &name : llvm::make_first_range(names))
      if (void *address = dlsym(RTLD_DEFAULT, (*name).str().c_str()))
        found[name] = orc::ExecutorSymbolDef::fromPtr(address);
    return found.empty() ? llvm::Error::success() : library.define(orc::absoluteSymbols(found));
  }
};

struct PerfMap : orc::ObjectLinkingLayer::Plugin {
  static llvm::Error write(jitlink::LinkGraph &graph) {
    std::string lines;
    for (jitlink::Symbol *symbol : graph.defined_symbols())
      if (symbol->isCallable() && symbol->hasName())
        lines += llvm::formatv("{0:x-} {1:x-} {2}\n", symbol->getAddress().getValue(),
                               symbol->getSize(), *symbol->getName());
    std::ofstream(llvm::formatv("/tmp/perf-{0}.map", getpid()).str(), std::ios::app) << lines;
    return llvm::Error::success();
  }

  void modifyPassConfig(orc::MaterializationResponsibility &responsibility,
                        jitlink::LinkGraph &graph, jitlink::PassConfiguration &config) override {
    config.PostFixupPasses.emplace_back(write);
  }
  llvm::Error notifyFailed(orc::MaterializationResponsibility &responsibility) override {
    return llvm::Error::success();
  }
  llvm::Error notifyRemovingResources(orc::JITDylib &library, orc::ResourceKey key) override {
    return llvm::Error::success();
  }
  void notifyTransferringResources(orc::JITDylib &library, orc::ResourceKey to,
                                   orc::ResourceKey from) override {}
};

} // namespace

/// Does all its work on the thread that calls it.
struct NativeCode::Session {
  Session()
      : execution(llvm::cantFail(orc::SelfExecutorProcessControl::Create(
            nullptr, std::make_unique<orc::InPlaceTaskDispatcher>()))),
        linker(execution) {
    execution.setErrorReporter(
        [this](llvm::Error error) { causes += llvm::toString(std::move(error)) + "; "; });
    if (Environment::get().dump.perf)
      linker.addPlugin(std::make_shared<PerfMap>());
  }
  ~Session() { llvm::consumeError(execution.endSession()); }

  /// Gives what `object` exports.
  llvm::Expected<orc::SymbolMap> load(std::unique_ptr<llvm::MemoryBuffer> object) {
    auto exports = orc::getObjectFileInterface(execution, *object);
    if (!exports)
      return exports.takeError();
    auto names = orc::SymbolLookupSet::fromMapKeys(exports->SymbolFlags);
    orc::JITDylib &library = execution.createBareJITDylib("graph");
    library.addGenerator(std::make_unique<SystemSymbols>());
    if (llvm::Error error = linker.add(library, std::move(object), std::move(*exports)))
      return error;
    return execution.lookup({{&library, orc::JITDylibLookupFlags::MatchAllSymbols}}, names);
  }

  std::string causes;
  orc::ExecutionSession execution;
  orc::ObjectLinkingLayer linker;
};

NativeCode::NativeCode() : session(std::make_unique<Session>()) {}
NativeCode::~NativeCode() = default;

absl::StatusOr<std::unique_ptr<NativeCode>> NativeCode::compile(ModuleOp module,
                                                                const Target &target) {
  auto object = emitObject(module, target);
  if (!object.ok())
    return object.status();
  return load((*object)->getBuffer(), target);
}

absl::StatusOr<std::unique_ptr<NativeCode>> NativeCode::load(StringRef object,
                                                             const Target &target) {
  if (absl::Status status = checkRunsHere(target); !status.ok())
    return status;
  graphjit::runtime::ForkDelay delay;
  std::unique_ptr<NativeCode> code(new NativeCode);
  llvm::Expected<orc::SymbolMap> symbols =
      code->session->load(llvm::MemoryBuffer::getMemBufferCopy(object));
  if (!symbols)
    return absl::InternalError("cannot load compiled code: " + code->session->causes +
                               llvm::toString(symbols.takeError()));
  for (auto &[name, symbol] : *symbols)
    code->addresses[*name] = symbol.getAddress().toPtr<void *>();
  return code;
}

} // namespace mlir::graph
