#include "compiler/driver/Stages.h"

#include "compiler/codegen/cuda/Segments.h"
#include "compiler/codegen/host/Passes.h"
#include "compiler/driver/Diagnostics.h"
#include "compiler/driver/Environment.h"
#include "compiler/driver/Machine.h"
#include "compiler/driver/Pipeline.h"
#include "dialect/Devices.h"
#include "passes/kernels/BufferPlan.h"
#include "passes/kernels/Steps.h"

#include "llvm/ADT/StringExtras.h"

namespace mlir::graph {

static absl::Status run(PassManager &passes, ModuleOp module, TimingScope &timing) {
  const Environment &environment = Environment::get();
  passes.enableVerifier(environment.verify);
  passes.enableTiming(timing);
  if (environment.dump.passes)
    passes.enableIRPrinting([](Pass *, Operation *) { return false; },
                            [](Pass *, Operation *) { return true; }, /*printModuleScope=*/false);
  Diagnostics diagnostics(module.getContext());
  return failed(passes.run(module)) ? absl::InternalError(diagnostics.errors()) : absl::OkStatus();
}

func::FuncOp functionOf(ModuleOp module) { return cast<func::FuncOp>(module.getBody()->front()); }

absl::Status applyDevice(ModuleOp module, const CompileOptions &options) {
  if (!options.device.empty())
    setDefaultDevice(functionOf(module), options.device);
  return attachMachine(functionOf(module));
}

static absl::Status plan(ModuleOp module, const CompileOptions &options, bool explain,
                         TimingScope timing) {
  if (absl::Status status = applyDevice(module, options); !status.ok())
    return status;
  PipelineOptions pipeline;
  pipeline.cpu = options.processor();
  pipeline.explain = explain;
  pipeline.fastMath = options.fastMath;
  PassManager passes(module->getName());
  buildPlanningPipeline(passes, pipeline);
  return run(passes, module, timing);
}

absl::Status planProgram(ModuleOp module, const CompileOptions &options, TimingScope timing) {
  return plan(module, options, /*explain=*/false, std::move(timing));
}

absl::Status lowerProgram(ModuleOp module, const CompileOptions &options, bool profile,
                          TimingScope timing) {
  PassManager passes(module->getName());
  passes.addPass(createToLLVMPass(
      {.cpu = options.processor(), .fastMath = options.fastMath, .profile = profile}));
  return run(passes, module, timing);
}

absl::StatusOr<std::string> explainProgram(ModuleOp module, const CompileOptions &options) {
  Diagnostics diagnostics(module.getContext(), /*keepsRemarks=*/true);
  if (absl::Status status = plan(module, options, /*explain=*/true, {}); !status.ok())
    return status;
  FailureOr<BufferPlan> buffers = BufferPlan::read(functionOf(module));
  if (failed(buffers))
    return absl::InternalError(diagnostics.errors());
  std::vector<Step> steps = describeSteps(functionOf(module));
  auto count = [&](StringRef kind) {
    return llvm::count_if(steps, [&](const Step &step) { return step.kind == kind; });
  };

  std::string text;
  llvm::raw_string_ostream out(text);
  SetVector<Device> devices = devicesOf(functionOf(module));
  out << "device: "
      << (devices.empty() ? kHostName.str() : llvm::join(llvm::map_range(devices, nameOf), ", "))
      << "\nkernels: " << count("kernel") << "\ncopies: " << count("copy") << "\n";
  if (!devices.empty())
    out << "transfers: " << count("transfer") << "\n";
  out << "arena: " << buffers->arenaBytes() << " bytes\n";
  for (Device device : devices)
    out << "arena on " << nameOf(device) << ": " << buffers->arenaBytes(device) << " bytes\n";
  out << "buffers sized at run time: " << buffers->numCells() << "\n\nplacement:\n";
  StringRef reasons = diagnostics.remarks();
  if (reasons.empty())
    reasons = "every op on cpu: no pin, argument or option names another device";
  for (StringRef line : llvm::split(reasons, '\n'))
    out << "  " << line << "\n";
  out << "\n";
  cuda::Segments segments(functionOf(module), *buffers);
  for (auto [step, op] : llvm::zip_equal(steps, stepsOf(functionOf(module)))) {
    out.indent(2 * step.depth) << step.str();
    if (segments.contains(op))
      out << " [launch " << segments.numberOf(op) + 1 << "]";
    out << "\n";
  }
  return text;
}

} // namespace mlir::graph
