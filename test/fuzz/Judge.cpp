#include "test/fuzz/Judge.h"

#include "compiler/driver/Diagnostics.h"
#include "dialect/Devices.h"
#include "dialect/Ops.h"
#include "passes/lower/Passes.h"
#include "runtime/cuda/Devices.h"
#include "test/fuzz/Oracle.h"

#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "llvm/Support/xxhash.h"

namespace mlir::graph::fuzz {
namespace {

constexpr int64_t kMaxRefusals = 6;

/// Finds what `--graph-guard` rules out and generated code would not survive, but the interpreter
/// does.
struct Unguarded : reference::Observer {
  void computed(Operation *op, const reference::Values &values, Array &result) override {
    if (!isa<GatherOp, ScatterOp>(op))
      return;
    for (const Array &indices : values[op->getOperands().drop_front(isa<GatherOp>(op) ? 1 : 2)])
      for (int64_t i = 0; i < indices.count(); ++i)
        if (indices.integer(i) < 0)
          found = "a negative index";
  }
  void raised(Operation *op) override {
    if (op->hasTrait<RaisesOnBadInput>() || isa<LoopOp>(op))
      found = op->getName().getStringRef();
  }

  std::string found;
};

/// An op's choice follows from its kind and its type, so it survives the shrinking of a program.
void pinAtRandom(func::FuncOp function, ArrayRef<std::string> devices) {
  function.getBody().walk([&](Operation *op) {
    // A variable has one home, which its reads and writes cannot choose.
    if (op->getNumResults() != 1 || op->getNumRegions() > 0 ||
        llvm::any_of(op->getOperandTypes(), llvm::IsaPred<VariableType>))
      return;
    std::string text;
    llvm::raw_string_ostream(text) << op->getName() << op->getResult(0).getType();
    Dice dice(llvm::xxh3_64bits(text));
    if (dice.chance(0.4))
      op->setLoc(Pin{StringAttr::get(op->getContext(), dice.among(devices)), /*isLenient=*/true}.on(
          op->getLoc()));
  });
}

} // namespace

std::string unfit(const Twine &why) { return (kUnfit + ": " + why).str(); }

std::string checkCompiled(func::FuncOp function, const Subject &subject, const Arrays &inputs,
                          function_ref<std::string(const Outcome &)> check, bool starves) {
  OwningOpRef<ModuleOp> module = ModuleOp::create(function.getLoc());
  func::FuncOp copy = function.clone();
  copy.removeArgAttrsAttr();
  module->push_back(copy);

  if (subject.devices.size() > 1)
    pinAtRandom(copy, subject.devices);

  StringRef passes = subject.passes;
  DenseI64ArrayAttr promoted;
  if (!passes.empty()) {
    Diagnostics diagnostics(function.getContext());
    PassManager manager(copy->getName());
    if (failed(parsePassPipeline(passes, manager)) || failed(manager.run(copy)))
      return "compile error: " + diagnostics.errors();
    promoted = copy->getAttrOfType<DenseI64ArrayAttr>(kAssignedAttr);
    // Until variables are promoted, the program still has the signature that `inputs` are for.
    if (passes.contains("graph-guard") && !promoted) {
      Unguarded unguarded;
      runReference(copy, inputs, &unguarded);
      if (!unguarded.found.empty())
        return "unguarded: " + unguarded.found;
    }
  }
  auto executable = Executable::compile(
      *module, {.interpret = !passes.empty(),
                .device = subject.devices.empty() ? std::string() : subject.devices.front()});
  if (!executable.ok())
    return "compile error: " + std::string(executable.status().message());
  ArrayRef<int64_t> assigned =
      promoted ? promoted.asArrayRef() : (*executable)->assignedArguments();
  try {
    auto run = [&](RunOptions options) {
      return runGuarded(**executable, function.getFunctionType(), assigned, inputs, options);
    };
    Outcome plain = run({});
    std::string verdict = check(plain);
    if (verdict.empty())
      verdict = check(run({.scramble = true}));
    int64_t refusals = starves ? std::min(plain.allocations, kMaxRefusals) : 0;
    for (int64_t i = 0; i < refusals && verdict.empty(); ++i)
      verdict = check(run({.refused = i * plain.allocations / refusals}));
    return verdict;
  } catch (const graphjit::runtime::cuda::Fault &fault) {
    return std::string("device error: ") + fault.what();
  }
}

std::string judgeValues(func::FuncOp function, const Subject &subject) {
  Arrays inputs = inputsOf(function);
  Expectation expected = expect(function, inputs);
  if (!expected.unfit.empty())
    return unfit(expected.unfit);
  return checkCompiled(
      function, subject, inputs, [&](const Outcome &actual) { return compare(expected, actual); },
      /*starves=*/subject.passes.empty());
}

} // namespace mlir::graph::fuzz
