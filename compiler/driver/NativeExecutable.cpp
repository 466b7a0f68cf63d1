#include "compiler/driver/NativeExecutable.h"

#include "compiler/codegen/host/Probes.h"
#include "compiler/driver/Cache.h"
#include "compiler/driver/Environment.h"
#include "compiler/driver/NativeCode.h"
#include "compiler/driver/Object.h"
#include "compiler/driver/Recorder.h"
#include "compiler/driver/Source.h"
#include "compiler/driver/Stages.h"
#include "runtime/cuda/Devices.h"
#include "runtime/cuda/Modules.h"

#include "llvm/ADT/StringExtras.h"

namespace mlir::graph {
namespace {

namespace gpus = graphjit::runtime::cuda;

/// What compiling makes, and the cache keeps. Nothing in it belongs to one process: callbacks,
/// variables and large constants are known only by their places in the program.
struct Image {
  std::string pack() const { return convention.pack() + object; }

  static Image unpack(StringRef bytes) {
    Convention convention = Convention::unpack(bytes);
    return {std::move(convention), bytes.str()};
  }

  Convention convention;
  std::string object;
};

/// Loaded code.
struct Build {
  Convention convention;
  std::unique_ptr<NativeCode> code;
  gj_entry entry = nullptr;
  /// Only for code with probes.
  Steps steps;
};

/// Compiles one program, once.
class Compilation {
public:
  static absl::StatusOr<Build> run(ModuleOp module, StringRef bytecode,
                                   const CompileOptions &options, bool profile) {
    std::optional<Target> target = Target::named(options.processor());
    if (!target)
      return absl::InvalidArgumentError(
          "cannot generate code for the processor '" + options.processor() +
          "'; GRAPHJIT_CPU takes 'host' or a name that LLVM knows, such as 'x86-64-v3'");
    Compilation compilation(module, options, *std::move(target), profile);
    absl::StatusOr<Image> image = compilation.findOrCompile(bytecode);
    if (!image.ok())
      return image.status();
    return compilation.load(*image);
  }

private:
  Compilation(ModuleOp module, CompileOptions options, Target target, bool profile)
      : module(module), options(options), target(std::move(target)), profile(profile),
        // A function named `memcpy` must not stand in for the one that generated code calls.
        name("gj_" + functionOf(module).getName().str()) {
    timer.setEnabled(Environment::get().dump.times);
    timing = timer.getRootScope();
  }

  /// Null where the passes must run: for their steps, or to be shown.
  std::optional<Cache::Key> keyOf(StringRef bytecode) const {
    const Environment &environment = Environment::get();
    const auto &dump = environment.dump;
    if (environment.cacheDirectory.empty() || profile || dump.passes || dump.llvm ||
        dump.assembly || dump.ptx)
      return std::nullopt;
    // Stops compiling when an option is added, since the key needs it. The device is in the code.
    const auto &[interpret, fastMath, cpu, device] = options;
    return Cache::keyOf({bytecode, target.triple, target.cpu, target.features,
                         llvm::toStringRef(fastMath), llvm::toStringRef(environment.verify)});
  }

  absl::StatusOr<Image> findOrCompile(StringRef bytecode) {
    std::optional<Cache::Key> key = keyOf(bytecode);
    if (!key)
      return compile();
    Cache cache(Environment::get().cacheDirectory);
    if (std::optional<std::string> entry = cache.find(*key))
      return Image::unpack(*entry);
    absl::StatusOr<Image> image = compile();
    if (image.ok())
      cache.store(*key, image->pack());
    return image;
  }

  absl::StatusOr<Image> compile() {
    functionOf(module).setName(name);
    if (absl::Status status = planProgram(module, options, timing.nest("Plan")); !status.ok())
      return status;
    Convention convention = Convention::of(functionOf(module));
    if (profile)
      steps = std::make_shared<const std::vector<Step>>(describeSteps(functionOf(module)));
    if (absl::Status status = lowerProgram(module, options, profile, timing.nest("Lower"));
        !status.ok())
      return status;
    auto object = emitObject(module, target, timing.nest("LLVM"));
    if (!object.ok())
      return object.status();
    return Image{std::move(convention), (*object)->getBuffer().str()};
  }

  absl::StatusOr<Build> load(const Image &image) {
    TimingScope stage = timing.nest("Load");
    auto code = NativeCode::load(image.object, target);
    if (!code.ok())
      return code.status();
    gj_entry entry = (*code)->function<std::remove_pointer_t<gj_entry>>(name);
    if (!entry)
      return absl::InternalError("the pipeline made no entry for " + name);
    if (auto *probe = (*code)->variable<Probe *>(kProbeSymbol))
      *probe = Recorder::probe;
    return Build{image.convention, *std::move(code), entry, steps};
  }

  ModuleOp module;
  CompileOptions options;
  Target target;
  bool profile;
  std::string name;
  Steps steps;
  DefaultTimingManager timer;
  TimingScope timing;
};

class NativeExecutable final : public Executable {
public:
  NativeExecutable(Build build, std::string bytecode, CompileOptions options)
      : Executable(build.convention), plain(std::move(build)), bytecode(std::move(bytecode)),
        options(std::move(options)) {}

  gj_status call(gj_context *context, const gj_tensor *arguments,
                 gj_tensor *results) const override {
    std::optional<gpus::Modules::Scope> scope;
    if (modules)
      scope.emplace(*modules, *context);
    std::shared_ptr<Recorder> recorder = Recorder::current();
    if (!recorder)
      return plain.entry(context, arguments, results);

    std::call_once(compilesProfiled, [this] { profiled = compileProfiled(); });
    if (!profiled.ok())
      return context->runtime->fail(context, GJ_CHECK_FAILED, profiled.status().ToString().c_str(),
                                    "cannot compile this function for profiling", nullptr, 0);
    gj_status status = GJ_OK;
    recorder->record(
        profiled->steps, [&] { status = profiled->entry(context, arguments, results); },
        [&] { gpus::await_devices(*context); });
    return status;
  }

private:
  absl::StatusOr<Build> compileProfiled() const {
    std::unique_ptr<MLIRContext> context = createContext();
    auto module = parseModule(*context, bytecode);
    if (!module.ok())
      return module.status();
    return Compilation::run(**module, bytecode, options, /*profile=*/true);
  }

  const std::unique_ptr<gpus::Modules> modules =
      convention.gpus.empty() ? nullptr : std::make_unique<gpus::Modules>();
  const Build plain;
  const std::string bytecode;
  const CompileOptions options;
  mutable std::once_flag compilesProfiled;
  mutable absl::StatusOr<Build> profiled;
};

} // namespace

absl::StatusOr<std::shared_ptr<const Executable>>
createNativeExecutable(ModuleOp module, std::string bytecode, const CompileOptions &options) {
  absl::StatusOr<Build> build = Compilation::run(module, bytecode, options, /*profile=*/false);
  if (!build.ok())
    return build.status();
  return std::make_shared<NativeExecutable>(*std::move(build), std::move(bytecode), options);
}

} // namespace mlir::graph
