#include "compiler/driver/Pipeline.h"

#include "compiler/codegen/cpu/Tile.h"
#include "compiler/codegen/host/Passes.h"
#include "compiler/driver/Environment.h"
#include "passes/kernels/Passes.h"
#include "passes/lower/Passes.h"
#include "passes/optimize/Passes.h"
#include "passes/place/Passes.h"
#include "passes/ranks/Passes.h"
#include "passes/transforms/Passes.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Transforms/Passes.h"

namespace mlir::graph {

void registerDialects(DialectRegistry &registry) {
  registry.insert<GraphDialect, func::FuncDialect, LLVM::LLVMDialect>();
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
}

void registerPasses() {
  registerTransformsPasses();
  registerOptimizePasses();
  registerLowerPasses();
  registerRanksPasses();
  registerPlacePasses();
  registerKernelsPasses();
  registerCodegenPasses();
  registerCSEPass();
  registerCanonicalizerPass();
  PassPipelineRegistration<PipelineOptions>("graph-pipeline",
                                            "Compile a program to the LLVM dialect", buildPipeline);
  PassPipelineRegistration<PipelineOptions>(
      "graph-plan", "Compile a program as far as its kernels and buffers", buildPlanningPipeline);
}

void buildPlanningPipeline(OpPassManager &passes, const PipelineOptions &options) {
  OpPassManager &function = passes.nest<func::FuncOp>();

  // What is unused goes before errors become checks, since no check is ever dropped. Barriers stay
  // for as long as equal computations are merged.
  function.addPass(createStripPass({.keepBarriers = true}));
  function.addPass(createCancelTransposesPass());
  function.addPass(createSimplifyPass());
  function.addPass(createHoistPass());

  // Reductions over ranks may start early while only the program's own checks stand in their way.
  function.addPass(createBucketPass());

  // Pins are judged while strings and assignments can still be told from other ops.
  function.addPass(createConstrainPass({options.device, options.machine, options.hostBoundary}));
  function.addPass(createLowerHostPass());

  // Checks come before counted loops go, as their counters prove most indices to be in range.
  // Variables go last, so that whatever can fail learns what they hold where it stands.
  function.addPass(createGuardPass());
  function.addPass(createLowerLoopsPass({.keepMaps = true}));
  function.addPass(createPromoteVariablesPass());
  function.addPass(createTryHostPass({.explain = options.explain}));
  function.addPass(createChooseLayoutsPass());
  function.addPass(createVectorizeMapsPass());
  function.addPass(createSimplifyPass());
  function.addPass(createHoistPass());
  function.addPass(createStripPass());

  // Maps are lowered after the last simplification, which could blur that their trips are
  // independent.
  function.addPass(createTileRowsPass());
  function.addPass(createLowerLoopsPass());

  // Placement sees the ops that will run, and every later pass keeps to its decisions.
  function.addPass(createPlacePass({.explain = options.explain}));

  // From here on the graph is shaped for kernels, and simplifying would undo that. Dots are lowered
  // after hoisting, which shows whose operands can be packed outside a loop.
  Target target = Target::named(options.cpu).value_or(Target());
  function.addPass(
      createLowerDotsPass({.panelBytes = static_cast<unsigned>(tileRowBytes(target))}));
  function.addPass(createDecomposePass());
  function.addPass(createFusePass());
  function.addPass(createPlanBuffersPass());
  if (Environment::get().verify) {
    function.addPass(createVerifyPlacementPass());
    function.addPass(createVerifyBuffersPass());
  }
}

void buildPipeline(OpPassManager &passes, const PipelineOptions &options) {
  buildPlanningPipeline(passes, options);
  passes.addPass(createToLLVMPass({.cpu = options.cpu, .fastMath = options.fastMath}));
}

} // namespace mlir::graph
