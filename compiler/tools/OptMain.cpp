#include "compiler/tools/Mains.h"

#include "compiler/codegen/cuda/Nvvm.h"
#include "compiler/driver/Executable.h"
#include "compiler/driver/Pipeline.h"
#include "compiler/driver/Source.h"
#include "compiler/frontend/Bridge.h"
#include "compiler/frontend/drawing/Diagram.h"
#include "compiler/frontend/store/Bytecode.h"
#include "compiler/frontend/store/Export.h"
#include "compiler/frontend/store/Import.h"
#include "compiler/tools/Model.h"
#include "dialect/Program.h"
#include "runtime/formats/Files.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/thread.h"

namespace mlir::graph {
namespace {

namespace cl = llvm::cl;

constexpr const char *kOverview =
    "Runs passes on a model, and writes it as MLIR, as a saved program or as a drawing.\n\n"
    "MODEL is MLIR, by default on standard input, or a .gjit, .onnx, .pb or .pbtxt file.\n";

constexpr const char *kExamples = R"(
EXAMPLES:
  graph-opt model.gjit --mlir-elide-elementsattrs-if-larger=16
      Shows a saved program, without its weights.
  graph-opt model.gjit --entry=predict --graph-freeze -o frozen.gjit
      Saves one of its graphs, with the variables as constants.
  graph-opt model.gjit --dot | dot -Tsvg -o model.svg
      Draws it as it was traced.
  graph-opt model.gjit --graph-plan --dot | dot -Tsvg -o kernels.svg
      Draws its fusions and devices.
  graph-opt loop.mlir --graph-pipeline --mlir-print-ir-after-all
      Shows each stage of the compiler.

EXIT STATUS:
  0 on success, 1 if the model is refused, a pass fails or the output cannot be written, and 2 if
  the command line is wrong. A failure leaves an existing output file as it was.
)";

constexpr int kBadUsage = 2;

/// The parser and the printer also recurse where no bracket shows it, as in a chain of aliases.
constexpr unsigned kStackBytes = 1U << 30;

/// Our passes take for granted that a function is a program, and here it may be anything.
struct RequirePrograms : PassInstrumentation {
  void runBeforePass(Pass *pass, Operation *root) override {
    if (!pass->getArgument().starts_with("graph-"))
      return;
    root->walk<WalkOrder::PreOrder>([&](func::FuncOp function) {
      if (failed(verifyProgram(function)))
        signalPassFailure(pass);
      return WalkResult::skip();
    });
  }
};

/// Runs a function as a pass over the whole module.
struct OnModule : PassWrapper<OnModule, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(OnModule)
  explicit OnModule(std::function<LogicalResult(ModuleOp)> action) : action(std::move(action)) {}

  void runOnOperation() override {
    if (failed(action(getOperation())))
      signalPassFailure();
  }

  std::function<LogicalResult(ModuleOp)> action;
};

LogicalResult keepOnly(ModuleOp module, StringRef name) {
  auto functions = llvm::to_vector(module.getOps<func::FuncOp>());
  auto names = llvm::map_to_vector(functions, [](func::FuncOp each) { return each.getName(); });
  if (!llvm::is_contained(names, name))
    return emitError(module.getLoc(), "there is no graph \"")
           << name << "\"; the graphs are: " << llvm::join(names, ", ");
  for (func::FuncOp function : functions)
    if (function.getName() != name)
      function.erase();
  return success();
}

struct Options {
  cl::opt<std::string> input{cl::Positional, cl::desc("MODEL"), cl::init("-")};
  cl::opt<std::string> output{
      "o", cl::desc("Where to write; a name that ends in .gjit gives a saved program"),
      cl::value_desc("file"), cl::init("-")};
  cl::opt<bool> dot{"dot", cl::desc("Write a drawing for Graphviz of what the passes leave")};
  cl::opt<std::string> entry{"entry", cl::desc("Keep only this graph"), cl::value_desc("name")};
  cl::list<std::string> feeds{"feed", cl::desc("A named value that becomes an input"),
                              cl::value_desc("name"), cl::CommaSeparated};
  cl::list<std::string> fetches{"fetch", cl::desc("A named value that becomes a result"),
                                cl::value_desc("name"), cl::CommaSeparated};
  cl::extrahelp examples{kExamples};
};

/// MLIR's reader of bytecode trusts its input, so it only gets what MLIR's writer has just made.
std::unique_ptr<llvm::MemoryBuffer> freshBytecode(ModuleOp module, StringRef name) {
  std::string bytecode;
  llvm::raw_string_ostream out(bytecode);
  if (failed(writeBytecodeToFile(module, out)))
    throw graphjit::Error("cannot copy the program");
  return llvm::MemoryBuffer::getMemBufferCopy(bytecode, name);
}

/// The model as MLIR. Throws `graphjit::Error`.
std::unique_ptr<llvm::MemoryBuffer> readModel(const Options &options) {
  using namespace graphjit;
  std::string error;
  if (!tools::needsConversion(options.input) && options.feeds.empty() && options.fetches.empty()) {
    std::unique_ptr<llvm::MemoryBuffer> input = openInputFile(options.input, &error);
    if (input)
      error = std::string(checkBrackets(*input).message());
    if (!error.empty())
      throw ValueError(graphjit::detail::Located(), error);
    if (!isBytecode(*input))
      return input;
    graphjit::detail::OpScope scope("model", graphjit::Location::unknown());
    std::shared_ptr<MLIRContext> context = createContext();
    StringRef name = input->getBufferIdentifier();
    return freshBytecode(
        *graphjit::detail::readBytecode(*context, input->getBuffer(), "cannot read " + name.str()),
        name);
  }
  tools::ModelOptions model{{options.feeds.begin(), options.feeds.end()},
                            {options.fetches.begin(), options.fetches.end()}};
  if (!options.entry.empty())
    model.entries = {options.entry};
  SavedProgram program = tools::openModel(options.input, model);
  graphjit::detail::Exported exported = exportGraphs(program, graphjit::detail::Form::Whole);
  return freshBytecode(exported.module.get(), options.input);
}

/// Throws `graphjit::Error`.
LogicalResult optimize(const Options &options, DialectRegistry &registry) {
  const MlirOptMainConfig flags = MlirOptMainConfig::createFromCLOptions();
  if (flags.shouldShowDialects()) {
    llvm::outs() << "Available Dialects: " << llvm::join(registry.getDialectNames(), ",") << "\n";
    return success();
  }
  if (flags.shouldListPasses()) {
    printRegisteredPasses();
    return success();
  }

  std::string text;
  llvm::raw_string_ostream buffer(text);
  llvm::raw_ostream &out =
      options.output == "-" ? static_cast<raw_ostream &>(llvm::outs()) : buffer;
  bool saves = !options.dot && StringRef(options.output).ends_with(".gjit");
  MlirOptMainConfig config = flags;
  config.emitBytecode(flags.shouldEmitBytecode() || saves);
  if (saves || (flags.shouldEmitBytecode() && !flags.bytecodeVersionToEmit()))
    config.setEmitBytecodeVersion(graphjit::detail::kBytecodeVersion);
  config.setPassPipelineSetupFn([&](PassManager &passes) {
    passes.addInstrumentation(std::make_unique<RequirePrograms>());
    if (!options.entry.empty())
      passes.addPass(std::make_unique<OnModule>(
          [&](ModuleOp module) { return keepOnly(module, options.entry); }));
    LogicalResult result = flags.setupPassPipeline(passes);
    if (options.dot)
      passes.addPass(std::make_unique<OnModule>([&](ModuleOp module) {
        out << graphjit::detail::Diagram::of(module).toDot();
        return success();
      }));
    return result;
  });
  if (failed(MlirOptMain(options.dot ? llvm::nulls() : out, readModel(options), registry, config)))
    return failure();

  graphjit::detail::OpScope scope("output", graphjit::Location::unknown());
  if (saves)
    graphjit::save(options.output, graphjit::detail::importGraphs(text, options.output));
  else if (options.output != "-")
    if (absl::Status status = graphjit::runtime::replace_file(options.output, {text}); !status.ok())
      graphjit::detail::raise(status, "cannot write " + options.output);
  return success();
}

int run(int argc, char **argv) {
  llvm::InitLLVM llvm(argc, argv);
  // LLVM's own options would bury ours.
  for (auto &[name, option] : cl::getRegisteredOptions())
    if (name != "help" && name != "help-hidden" && name != "version")
      option->setHiddenFlag(cl::Hidden);
  cl::SetVersionPrinter([](raw_ostream &out) {
    out << "graph-opt " GRAPHJIT_VERSION " (MLIR " LLVM_VERSION_STRING ")\n";
  });
  DialectRegistry registry;
  registerDialects(registry);
  cuda::registerKernelDialects(registry);
  registerPasses();
  Options options;
  registerCLIOptions("", registry);
  if (!cl::ParseCommandLineOptions(argc, argv, kOverview, &llvm::errs()))
    return kBadUsage;

  LogicalResult result = failure();
  llvm::thread(std::optional(kStackBytes), [&] {
    try {
      result = optimize(options, registry);
    } catch (const graphjit::Error &error) {
      llvm::errs() << error.what() << "\n";
    }
  }).join();
  return asMainReturnCode(result);
}

} // namespace
} // namespace mlir::graph

int graphjit::tools::opt_main(int argc, char **argv) { return mlir::graph::run(argc, argv); }
