#include "passes/place/Constraints.h"

#include "dialect/KernelOps.h"
#include "dialect/Locations.h"
#include "dialect/Ranks.h"

#include "llvm/Support/MemoryBuffer.h"

namespace mlir::graph {
namespace {

/// Checks each device that `function` names, and tells whether any is not the host.
FailureOr<bool> namesOtherDevices(func::FuncOp function) {
  bool isValid = true;
  bool found = false;
  auto visit = [&](Attribute attribute, Location loc) {
    auto name = dyn_cast_if_present<StringAttr>(attribute);
    if (name && isDeviceName(name))
      found |= name != kHostName;
    else if (name && RankDevice::parse(name) && std::exchange(isValid, false))
      emitError(loc) << "the function uses " << name
                     << ", so it must be partitioned for a rank; call it in a job";
    else if (attribute && std::exchange(isValid, false))
      emitError(loc) << attribute << " is not a device; write \"cpu\" or \"cuda:N\"";
  };

  Attribute choice = function->getAttr(kDeviceAttr);
  auto name = dyn_cast_if_present<StringAttr>(choice);
  if (name && (name == kAutoName || name == kFollowName))
    found = true;
  else
    visit(choice, function.getLoc());
  for (unsigned i = 0; i < function.getNumArguments(); ++i) {
    visit(function.getArgAttr(i, kPinAttr), function.getLoc());
    if (!name || name != kHostName)
      visit(function.getArgAttr(i, kDeviceAttr), function.getLoc());
  }
  for (unsigned i = 0; i < function.getNumResults(); ++i)
    visit(function.getResultAttr(i, kPinAttr), function.getLoc());
  function.getBody().walk([&](Operation *op) {
    auto move = dyn_cast<MoveOp>(op);
    visit(move ? move.getDeviceAttr() : Pin::of(op).name, op->getLoc());
    // The pin of a `next` has become the homes of its results, if this has been done before.
    found |= op->getRawDictionaryAttrs().contains(kHomesAttr);
  });
  if (!isValid)
    return failure();
  return found;
}

LogicalResult pinHostOp(Operation *op) {
  Pin pin = Pin::of(op);
  bool insists = pin && !pin.isLenient && isGpu(pin.device());
  if (insists && refusesPins(op))
    return emitError(op->getLoc())
           << userNameOf(op) << ": cannot run on " << pin.name.getValue()
           << ": the op is pinned there by the device block around it, but only the host can run `"
           << op->getName().stripDialect()
           << "`; move it out of that block, or put it in a block for \"cpu\"";
  if (auto next = dyn_cast<NextOp>(op); next && insists)
    setHomes(op, llvm::map_to_vector(op->getResults(), [&](Value result) {
               return result == next.getFound() || holdsHandles(result.getType()) ? Device()
                                                                                  : pin.device();
             }));
  if (op->getNumRegions() == 0 && (llvm::any_of(op->getOperandTypes(), holdsHandles) ||
                                   llvm::any_of(op->getResultTypes(), holdsHandles)))
    op->setLoc(Pin{StringAttr::get(op->getContext(), kHostName)}.on(op->getLoc()));
  return success();
}

std::string placeOf(Operation *op) {
  std::string line = sourceLineOf(op->getLoc());
  return ("`" + userNameOf(op) + "`" + (line.empty() ? "" : " at ") + line).str();
}

LogicalResult pinVariables(func::FuncOp function) {
  DenseMap<Value, AssignOp> firstPinned;
  WalkResult walk = function.walk([&](AssignOp assign) -> WalkResult {
    Pin pin = Pin::of(assign);
    // A random generator serves ops on every device, and only counts their draws.
    if (!pin || pin.isLenient || isRandomBits(elementOf(assign.getValue())))
      return success();
    AssignOp first = firstPinned.try_emplace(assign.getVariable(), assign).first->second;
    StringRef home = Pin::of(first).name;
    if (home != pin.name.getValue())
      return emitError(assign.getLoc())
             << userNameOf(assign) << ": cannot run on " << pin.name.getValue()
             << ": the op is pinned there and updates a variable; a variable lives on the device "
                "of its updates; and "
             << placeOf(first) << ", which updates the same one, is pinned to " << home
             << "; pin both to one device, or assign the variable outside the device blocks";
    auto variable = dyn_cast<BlockArgument>(assign.getVariable());
    if (variable && !function.getArgAttr(variable.getArgNumber(), kPinAttr))
      function.setArgAttr(variable.getArgNumber(), kPinAttr, pin.name);
    return success();
  });
  return failure(walk.wasInterrupted());
}

LogicalResult applyOptions(func::FuncOp function, const ConstrainPassOptions &options) {
  if (!options.device.empty())
    setDefaultDevice(function, options.device);
  if (options.machine.empty())
    return success();
  auto file = llvm::MemoryBuffer::getFile(options.machine);
  if (!file)
    return emitError(function.getLoc()) << "cannot read the machine description " << options.machine
                                        << ": " << file.getError().message();
  function->setAttr(kMachineAttr, StringAttr::get(function.getContext(), (*file)->getBuffer()));
  return success();
}

} // namespace

StringRef userNameOf(Operation *op) {
  StringRef name = userOpNameOf(op->getLoc());
  return name.empty() ? op->getName().stripDialect() : name;
}

void confineToHost(func::FuncOp function) {
  function->removeAttr(kDeviceAttr);
  function->removeAttr(kMachineAttr);
  auto device = StringAttr::get(function.getContext(), kDeviceAttr);
  for (unsigned i = 0; function.getArgAttrsAttr() && i < function.getNumArguments(); ++i)
    if (function.getArgAttr(i, device))
      function.removeArgAttr(i, device);
  function.walk([](MoveOp move) {
    move.replaceAllUsesWith(move.getInput());
    move.erase();
  });
}

LogicalResult constrain(func::FuncOp function, const ConstrainPassOptions &options) {
  absorbPins(function);
  if (failed(applyOptions(function, options)))
    return failure();
  FailureOr<bool> leavesHost = namesOtherDevices(function);
  if (failed(leavesHost))
    return failure();
  if (!*leavesHost) {
    confineToHost(function);
    return success();
  }
  if (!mayLeaveHost(function))
    setDefaultDevice(function, kFollowName);
  if (options.hostBoundary)
    pinBoundaryToHost(function);

  mlir::Builder builder(function.getContext());
  StringAttr host = builder.getStringAttr(kHostName);
  for (auto [i, type] : llvm::enumerate(function.getArgumentTypes())) {
    if (isa<VariableType>(type))
      function.setArgAttr(i, kResidentAttr, builder.getUnitAttr());
    else if (holdsHandles(type))
      function.setArgAttr(i, kPinAttr, host);
  }
  for (auto [i, type] : llvm::enumerate(function.getResultTypes()))
    if (holdsHandles(type))
      function.setResultAttr(i, kPinAttr, host);
  WalkResult walk =
      function.getBody().walk([](Operation *op) -> WalkResult { return pinHostOp(op); });
  return walk.wasInterrupted() ? failure() : pinVariables(function);
}

} // namespace mlir::graph
