#include "compiler/driver/Object.h"

#include "compiler/codegen/cuda/Nvvm.h"
#include "compiler/driver/Diagnostics.h"
#include "compiler/driver/Environment.h"
#include "compiler/driver/SlowPasses.h"
#include "runtime/core/Fork.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/SmallVectorMemoryBuffer.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/IPO/AlwaysInliner.h"
#include "llvm/Transforms/InstCombine/InstCombine.h"
#include "llvm/Transforms/Scalar/EarlyCSE.h"
#include "llvm/Transforms/Scalar/LICM.h"
#include "llvm/Transforms/Scalar/SROA.h"
#include "llvm/Transforms/Scalar/SimplifyCFG.h"
#include "llvm/Transforms/Utils/Cloning.h"

#include <mutex>

namespace mlir::graph {
namespace {

/// A target machine serves one thread at a time, and its first use builds large tables. So those
/// that are not in use are kept.
class MachinePool {
public:
  static MachinePool &get() {
    static auto *pool = new MachinePool;
    return *pool;
  }

  /// Null for an architecture that is not linked in.
  std::unique_ptr<llvm::TargetMachine> take(const Target &target) {
    std::scoped_lock lock(mutex);
    auto found = llvm::find_if(spare, [&](const auto &machine) {
      return machine->getTargetTriple().str() == target.triple &&
             machine->getTargetCPU() == target.cpu &&
             machine->getTargetFeatureString() == target.features;
    });
    if (found == spare.end())
      return create(target);
    std::unique_ptr<llvm::TargetMachine> machine = std::move(*found);
    spare.erase(found);
    return machine;
  }

  void give(std::unique_ptr<llvm::TargetMachine> machine) {
    std::scoped_lock lock(mutex);
    spare.push_back(std::move(machine));
  }

private:
  MachinePool() {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  }

  static std::unique_ptr<llvm::TargetMachine> create(const Target &target) {
    llvm::Triple triple(target.triple);
    std::string error;
    const llvm::Target *backend = llvm::TargetRegistry::lookupTarget(triple, error);
    if (!backend)
      return nullptr;
    llvm::TargetOptions options;
    // Only where the IR asks for it: a product and a sum each round.
    options.AllowFPOpFusion = llvm::FPOpFusion::Standard;
    return std::unique_ptr<llvm::TargetMachine>(backend->createTargetMachine(
        triple, target.cpu, target.features, options, llvm::Reloc::PIC_, llvm::CodeModel::Small));
  }

  graphjit::runtime::Mutex mutex;
  std::vector<std::unique_ptr<llvm::TargetMachine>> spare;
};

void setAttributes(llvm::Module &module, const Target &target) {
  std::string vectorBits = std::to_string(8 * target.vectorBytes);
  for (llvm::Function &function : module) {
    if (function.isDeclaration())
      continue;
    function.setDoesNotThrow();
    // LLVM would split 512-bit vectors in two for most processors that have them.
    function.addFnAttr("prefer-vector-width", vectorBits);
    function.addFnAttr("min-legal-vector-width", vectorBits);
    // A large frame must not step over the guard page of a small stack.
    function.addFnAttr("probe-stack", "inline-asm");
    // The linker forgets the names of local functions, which a profiler needs.
    if (Environment::get().dump.perf)
      function.setLinkage(llvm::GlobalValue::ExternalLinkage);
  }
}

/// Selecting and scheduling instructions takes quadratic time in the length of a block, and most of
/// all in its stores, each of which is compared with every other.
void splitLongBlocks(llvm::Module &module) {
  constexpr size_t mostInstructions = 600;
  constexpr size_t mostStores = 80;
  SmallVector<llvm::Instruction *> cuts;
  for (llvm::Function &function : module) {
    for (llvm::BasicBlock &block : function) {
      size_t length = 0;
      size_t stores = 0;
      for (llvm::Instruction &instruction : block) {
        // Nothing may stand between a tail call and its return.
        if (&instruction == block.getTerminatingMustTailCall())
          break;
        length = isa<llvm::AllocaInst, llvm::PHINode>(instruction) ? 0 : length + 1;
        // A short copy becomes stores too.
        stores += isa<llvm::StoreInst, llvm::MemIntrinsic>(instruction) ? 1 : 0;
        if (length == mostInstructions || stores == mostStores) {
          cuts.push_back(&instruction);
          length = stores = 0;
        }
      }
    }
  }
  // A block whose address is taken is not merged back.
  for (llvm::Instruction *cut : llvm::reverse(cuts))
    llvm::BlockAddress::get(cut->getParent()->splitBasicBlock(cut));
}

/// The code is already vectorised and unrolled, so it needs only tidying. `-O3` takes several times
/// as long and gains nothing.
void optimize(llvm::Module &module, llvm::TargetMachine &machine, const Target &target) {
  llvm::LoopAnalysisManager loopAnalyses;
  llvm::FunctionAnalysisManager functionAnalyses;
  llvm::CGSCCAnalysisManager callGraphAnalyses;
  llvm::ModuleAnalysisManager moduleAnalyses;
  llvm::PassBuilder builder(&machine);
  builder.registerLoopAnalyses(loopAnalyses);
  builder.registerFunctionAnalyses(functionAnalyses);
  builder.registerModuleAnalyses(moduleAnalyses);
  builder.crossRegisterProxies(loopAnalyses, functionAnalyses, callGraphAnalyses, moduleAnalyses);

  llvm::FunctionPassManager tidy;
  tidy.addPass(llvm::SROAPass(llvm::SROAOptions::ModifyCFG));
  tidy.addPass(llvm::EarlyCSEPass(/*UseMemorySSA=*/true));
  tidy.addPass(llvm::InstCombinePass());
  tidy.addPass(llvm::SimplifyCFGPass());
  // `ptxas` hoists for itself, and knows how many registers that may take.
  if (!target.isGpu) {
    tidy.addPass(llvm::createFunctionToLoopPassAdaptor(llvm::LICMPass(llvm::LICMOptions()),
                                                       /*UseMemorySSA=*/true));
    addStrengthReduction(tidy);
  }
  llvm::ModulePassManager passes;
  passes.addPass(llvm::AlwaysInlinerPass());
  passes.addPass(llvm::createModuleToFunctionPassAdaptor(std::move(tidy)));
  passes.run(module, moduleAnalyses);
  if (!target.isGpu)
    splitLongBlocks(module);
}

SmallVector<char, 0> generate(llvm::Module &module, llvm::TargetMachine &machine,
                              llvm::CodeGenFileType kind) {
  SmallVector<char, 0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  llvm::legacy::PassManager passes;
  machine.addPassesToEmitFile(passes, stream, nullptr, kind);
  passes.run(module);
  return bytes;
}

/// An object file, or for a GPU the text of PTX.
std::unique_ptr<llvm::MemoryBuffer> finishObject(llvm::Module &module,
                                                 std::unique_ptr<llvm::TargetMachine> machine) {
  using enum llvm::CodeGenFileType;
  SmallVector<char, 0> object =
      generate(module, *machine, machine->getTargetTriple().isNVPTX() ? AssemblyFile : ObjectFile);
  MachinePool::get().give(std::move(machine));
  return std::make_unique<llvm::SmallVectorMemoryBuffer>(std::move(object),
                                                         /*RequiresNullTerminator=*/false);
}

absl::StatusOr<std::unique_ptr<llvm::MemoryBuffer>> compile(ModuleOp module, const Target &target,
                                                            TimingScope &timing) {
  const Environment &environment = Environment::get();
  std::unique_ptr<llvm::TargetMachine> machine = MachinePool::get().take(target);
  if (!machine)
    return absl::UnimplementedError("cannot generate code for " + target.triple);

  TimingScope stage = timing.nest("Translate");
  Builder builder(module);
  module->setAttr(LLVM::LLVMDialect::getTargetTripleAttrName(),
                  builder.getStringAttr(target.triple));
  module->setAttr(LLVM::LLVMDialect::getDataLayoutAttrName(),
                  builder.getStringAttr(machine->createDataLayout().getStringRepresentation()));
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  Diagnostics diagnostics(module.getContext());
  std::unique_ptr<llvm::Module> translated = translateModuleToLLVMIR(
      module, context, "graph", /*disableVerification=*/!environment.verify);
  if (!translated)
    return absl::InternalError("cannot translate to LLVM IR: " + diagnostics.errors());
  if (!target.isGpu)
    setAttributes(*translated, target);
  stage.stop();

  stage = timing.nest("Optimise");
  optimize(*translated, *machine, target);
  stage.stop();
  SlowPassGate gate(*translated);
  if (!target.isGpu)
    context.setOptPassGate(gate);
  if (environment.dump.llvm)
    llvm::errs() << *translated;
  if (environment.dump.assembly && !target.isGpu)
    llvm::errs() << generate(*llvm::CloneModule(*translated), *machine,
                             llvm::CodeGenFileType::AssemblyFile);

  stage = timing.nest("Generate machine code");
  return finishObject(*translated, std::move(machine));
}

/// Turns the kernels for GPUs, if there are any, into a string of the host's code.
absl::Status embedKernels(ModuleOp module, TimingScope &timing) {
  OwningOpRef<ModuleOp> kernels = cuda::takeKernels(module);
  if (!kernels)
    return absl::OkStatus();
  TimingScope stage = timing.nest("Generate PTX");
  auto ptx = compile(*kernels, Target::gpu(), stage);
  if (!ptx.ok())
    return ptx.status();
  if (Environment::get().dump.ptx)
    llvm::errs() << (*ptx)->getBuffer();
  Builder builder(module);
  StringAttr text = builder.getStringAttr((*ptx)->getBuffer() + Twine('\0'));
  auto global = module.lookupSymbol<LLVM::GlobalOp>(cuda::kPtxSymbol);
  global.setGlobalType(LLVM::LLVMArrayType::get(builder.getI8Type(), text.size()));
  global.setValueAttr(text);
  return absl::OkStatus();
}

} // namespace

absl::StatusOr<std::unique_ptr<llvm::MemoryBuffer>>
emitObject(ModuleOp module, const Target &target, TimingScope timing) {
  // LLVM has locks and tables that the whole process shares.
  graphjit::runtime::ForkDelay delay;
  if (absl::Status status = embedKernels(module, timing); !status.ok())
    return status;
  return compile(module, target, timing);
}

absl::StatusOr<std::unique_ptr<llvm::MemoryBuffer>> emitObject(llvm::Module &module,
                                                               const Target &target) {
  graphjit::runtime::ForkDelay delay;
  std::unique_ptr<llvm::TargetMachine> machine = MachinePool::get().take(target);
  if (!machine)
    return absl::UnimplementedError("cannot generate code for " + target.triple);
  module.setTargetTriple(machine->getTargetTriple());
  module.setDataLayout(machine->createDataLayout());
  return finishObject(module, std::move(machine));
}

std::vector<std::string> enabledFeatures(const Target &target) {
  std::vector<std::string> names;
  if (std::unique_ptr<llvm::TargetMachine> machine = MachinePool::get().take(target)) {
    for (const auto &feature : machine->getMCSubtargetInfo()->getEnabledProcessorFeatures())
      names.emplace_back(feature.Key);
    MachinePool::get().give(std::move(machine));
  }
  return names;
}

} // namespace mlir::graph
