#include "passes/place/Passes.h"

#include "passes/lower/Passes.h"
#include "passes/place/Constraints.h"
#include "passes/place/Explain.h"
#include "passes/place/Follow.h"
#include "passes/place/Search.h"
#include "passes/place/Transfers.h"

#include "dialect/Program.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::graph {

#define GEN_PASS_DEF_CONSTRAINPASS
#define GEN_PASS_DEF_TRYHOSTPASS
#define GEN_PASS_DEF_PLACEPASS
#define GEN_PASS_DEF_VERIFYPLACEMENTPASS
#include "passes/place/Passes.h.inc"

namespace {

StringRef defaultOf(func::FuncOp function) {
  auto name = function->getAttrOfType<StringAttr>(kDeviceAttr);
  return name ? name.getValue() : StringRef(kHostName);
}

/// Whether `function` has only tensors, and no loop but a `while` with nothing but carries.
bool isLowered(func::FuncOp function) {
  WalkResult walk = function.getBody().walk([](Operation *op) {
    auto loop = dyn_cast<WhileOp>(op);
    bool holdsRegions = loop ? !loop.getStacks().empty() : op->getNumRegions() && !isa<CondOp>(op);
    return WalkResult(failure(holdsRegions || op->hasTrait<CallsHost>() ||
                              isa<NameOp, StopGradientOp, BarrierOp, PublishOp>(op)));
  });
  return !walk.wasInterrupted() && llvm::all_of(function.getArgumentTypes(), [](Type type) {
    return isa<RankedTensorType>(type) && !holdsHandles(type);
  });
}

/// With no pins and all arguments on one device, following them is the same as choosing it. That
/// also takes along what is made from nothing.
StringRef resolveDefault(const Problem &problem) {
  StringRef name = defaultOf(problem.function);
  SetVector<Device> devices = devicesOf(problem.function);
  bool hasPins = llvm::any_of(problem.nodes, [](const Problem::Node &node) {
    return node.fixed.reason == Reason::Pinned && node.hasOps();
  });
  return name == kFollowName && devices.size() == 1 && !hasPins ? nameOf(devices[0]) : name;
}

FailureOr<Assignment> chooseByCost(const Problem &problem, bool explain) {
  func::FuncOp function = problem.function;
  auto text = function->getAttrOfType<StringAttr>(kMachineAttr);
  llvm::Expected<Machine> machine = Machine::parse(text ? text.getValue() : "");
  if (!machine)
    return emitError(function.getLoc(), "cannot use the machine description: ")
           << llvm::toString(machine.takeError());
  FailureOr<Choice> choice = search(problem, *machine);
  if (failed(choice))
    return failure();
  for (const std::string &note : explain ? ArrayRef(choice->notes) : ArrayRef<std::string>())
    emitRemark(function.getLoc(), "estimate, ") << note;
  return std::move(choice->assignment);
}

void setBoundary(const Problem &problem, const Assignment &assignment, Device fallback) {
  func::FuncOp function = problem.function;
  auto name = StringAttr::get(function.getContext(), kDeviceAttr);
  auto decisionOn = [&](Value value) { return assignment[problem.nodeOf(value)]; };
  for (BlockArgument argument : function.getArguments()) {
    if (Device device = decisionOn(argument).device)
      function.setArgAttr(argument.getArgNumber(), name, device);
    else
      function.removeArgAttr(argument.getArgNumber(), name);
  }
  for (auto [index, value] : llvm::enumerate(function.front().back().getOperands())) {
    Decision decision = decisionOn(value);
    Device device =
        decision.device || decision.reason == Reason::Pinned ? decision.device : fallback;
    if (BlockArgument variable = problem.variableOfResult(index))
      device = deviceOf(variable);
    else if (auto pin = function.getResultAttrOfType<StringAttr>(index, kPinAttr))
      device = Pin{pin}.device();
    if (device)
      function.setResultAttr(index, name, device);
  }
}

LogicalResult place(func::FuncOp function, bool explain) {
  Problem problem(function);
  StringRef name = resolveDefault(problem);
  Device fallback = isDeviceName(name) ? deviceNamed(function.getContext(), name) : Device();
  Reason reason = name == defaultOf(function) ? Reason::Default : Reason::Follows;
  FailureOr<Assignment> assignment = name == kAutoName     ? chooseByCost(problem, explain)
                                     : name == kFollowName ? followArguments(problem)
                                                           : placeOn(problem, fallback, reason);
  if (failed(assignment))
    return failure();
  if (explain)
    explainDecisions(problem, *assignment);

  setBoundary(problem, *assignment, fallback);
  function.getBody().walk([&](Operation *op) {
    auto homes = llvm::map_to_vector(op->getResults(), [&](Value result) {
      return (*assignment)[problem.nodeOf(result)].device;
    });
    if (op->getNumRegions() != 0)
      setHomes(op, homes);
    else if (!homes.empty() && !isHostOnly(op))
      setDevice(op, homes.front());
  });
  flattenBranches(function);
  deferChecks(function);
  insertTransfers(function);
  function->removeAttr(kDeviceAttr);
  function->removeAttr(kMachineAttr);
  if (explain)
    explainTransfers(function);
  return success();
}

/// Whether `function` holds what only placement and the passes after it make.
bool isPlaced(func::FuncOp function) {
  return function.getBody()
      .walk([](Operation *op) {
        return WalkResult(
            failure(deviceOf(op) || isa<SendOp, RecvOp, FusionOp, MatmulOp, GrowOp, CopyOp>(op)));
      })
      .wasInterrupted();
}

struct ConstrainPass : impl::ConstrainPassBase<ConstrainPass> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(constrain(getOperation(), {device, machine, hostBoundary})))
      signalPassFailure();
  }
};

struct TryHostPass : impl::TryHostPassBase<TryHostPass> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (defaultOf(function) != kAutoName)
      return markAllAnalysesPreserved();
    auto staysOnHost = [&](bool explains) -> FailureOr<bool> {
      OwningOpRef<func::FuncOp> copy = function.clone();
      auto passes = PassManager::on<func::FuncOp>(&getContext());
      passes.enableVerifier(false);
      passes.addPass(createStripPass());
      passes.addPass(createLowerLoopsPass());
      passes.addPass(createPlacePass({.explain = explains}));
      if (failed(passes.run(*copy)))
        return failure();
      return devicesOf(*copy).empty();
    };
    FailureOr<bool> stays = staysOnHost(false);
    if (failed(stays))
      return signalPassFailure();
    if (*stays && explain)
      (void)staysOnHost(true);
    if (*stays)
      confineToHost(function);
  }
};

struct PlacePass : impl::PlacePassBase<PlacePass> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(run(getOperation())))
      signalPassFailure();
  }

  LogicalResult run(func::FuncOp function) {
    if (function.isExternal())
      return success();
    if (failed(constrain(function, {device, machine, hostBoundary})))
      return failure();
    if (!mayLeaveHost(function))
      return success();
    if (failed(verifyProgram(function)))
      return failure();
    if (isPlaced(function))
      return function.emitError("is placed or fused already");
    if (!isLowered(function)) {
      OpPassManager lowering(func::FuncOp::getOperationName());
      lowering.addPass(createStripPass());
      lowering.addPass(createLowerHostPass());
      lowering.addPass(createGuardPass());
      lowering.addPass(createPromoteVariablesPass());
      lowering.addPass(createLowerLoopsPass());
      if (failed(runPipeline(lowering, function)))
        return failure();
    }
    return place(function, explain);
  }
};

struct VerifyPlacementPass : impl::VerifyPlacementPassBase<VerifyPlacementPass> {
  void runOnOperation() override {
    WalkResult walk = getOperation().getBody().walk<WalkOrder::PreOrder>([](Operation *op) {
      if (failed(verifyOp(op)))
        return WalkResult::interrupt();
      return isa<FusionOp>(op) ? WalkResult::skip() : WalkResult::advance();
    });
    if (walk.wasInterrupted())
      return signalPassFailure();
    markAllAnalysesPreserved();
  }

  static LogicalResult verifyOp(Operation *op) {
    if (deviceOf(op) && (isHostOnly(op) || isa<WhileOp, CondOp>(op)))
      return op->emitOpError("is on ") << nameOf(deviceOf(op)) << ", but only the host can run it";
    if (auto fusion = dyn_cast<FusionOp>(op))
      for (Operation &member : fusion.getBlock().without_terminator())
        if (deviceOf(&member) != deviceOf(op) && !isa<ConstantOp>(member))
          return member.emitOpError("is on ")
                 << nameOf(deviceOf(&member)) << ", in a fusion on " << nameOf(deviceOf(op));
    for (OpOperand &use : op->getOpOperands())
      if (std::optional<Device> device = neededTransfer(use))
        return op->emitOpError("needs operand ")
               << use.getOperandNumber() << " on " << nameOf(*device) << ", but it is on "
               << nameOf(deviceOf(use.get()));
    return success();
  }
};

} // namespace
} // namespace mlir::graph
