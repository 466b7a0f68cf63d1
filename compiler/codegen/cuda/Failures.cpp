#include "compiler/codegen/cuda/Failures.h"

#include "compiler/codegen/common/Elementwise.h"
#include "compiler/codegen/cuda/Segments.h"
#include "runtime/abi.h"

#include "llvm/ADT/IntEqClasses.h"

namespace mlir::graph::cuda {
namespace {

// The record: the number of the site, or 0; the nominee, inverted; the counter of lanes; and then
// for each operand either its one element, or its address and its sizes.
constexpr int64_t kSiteOffset = 0;
constexpr int64_t kNomineeOffset = 8;
constexpr int64_t kCounterOffset = 16;
constexpr int64_t kOperandsOffset = 24;

// The words of `gj_gpu::signals`.
constexpr int64_t kCancelledOffset = 0;
constexpr int64_t kFailedOffset = 4;

int64_t bytesInRecord(Value operand) { return isSingle(operand) ? 8 : 8 * (1 + rankOf(operand)); }

/// For a word that another thread, or the other side of the bus, may write meanwhile.
Value loadAfresh(Emitter &e, Type type, Value pointer) {
  return LLVM::LoadOp::create(e, type, pointer, type.getIntOrFloatBitWidth() / 8,
                              /*isVolatile=*/true);
}

Value invert(Emitter &e, Value bits) { return LLVM::XOrOp::create(e, bits, e.valueOf(-1)); }

void branchIf(Emitter &e, Value condition, Block *rare) {
  Block *next = e.newBlock();
  e.branchUnlikely(condition, rare, next);
  e.enter(next);
}

} // namespace

Failures::Failures(Emitter &e, CallFrame &frame, RuntimeCalls runtime, func::FuncOp function,
                   const BufferPlan &plan, Device device, ArrayRef<Operation *> sites)
    : e(e), frame(frame), runtime(runtime), plan(plan), device(device),
      sites(llvm::from_range, sites), isOnlyGpu(devicesOf(function).size() == 1) {
  if (sites.empty())
    return;
  findExposed(function);
  for (Operation *site : sites) {
    int64_t bytes = kOperandsOffset;
    for (Value operand : site->getOperands())
      bytes += bytesInRecord(operand);
    recordBytes = std::max(recordBytes, bytes);
  }
  signals = runtime.signals(device);
  frame.leaveIfNull(signals);
  record = frame.reserve(device, CallFrame::Spare::Failure, recordBytes);
  frame.leaveOnError(runtime.clear(device, record, kOperandsOffset));
  isExpecting = e.stack(e.getI1Type());
  e.store(e.zero(e.getI1Type()), isExpecting);

  emitHandler();
  // Whatever else ends the call came later than a failure that is still on its way.
  frame.beforeLeaving([&] { settle(); });
}

void Failures::findExposed(func::FuncOp function) {
  llvm::IntEqClasses rings(plan.slots.size());
  function.walk([&](CopyOp copy) {
    if (copy.getSwap())
      rings.join(slotOf(copy), slotOf(copy.getInput()));
  });
  auto closeUnderSwaps = [&] {
    DenseSet<unsigned> leaders;
    for (int64_t slot : exposed)
      leaders.insert(rings.findLeader(slot));
    for (int64_t slot = 0; slot < std::ssize(plan.slots); ++slot)
      if (leaders.contains(rings.findLeader(slot)))
        exposed.insert(slot);
  };

  for (Operation *site : sites)
    for (Value operand : site->getOperands())
      if (!isSingle(operand) && needsSlot(operand))
        exposed.insert(slotOf(operand));
  closeUnderSwaps();
  for (int64_t needed : llvm::to_vector(exposed)) {
    const Slot &a = plan.slots[needed];
    for (auto [slot, b] : llvm::enumerate(plan.slots))
      if (a.kind == Slot::Kind::Arena && b.kind == a.kind && b.device == a.device &&
          a.place < b.place + b.bytes && b.place < a.place + a.bytes)
        exposed.insert(static_cast<int64_t>(slot));
  }
  closeUnderSwaps();
}

bool Failures::isExposed(Value tensor) const { return exposed.contains(slotOf(tensor)); }

//===----------------------------------------------------------------------===//
// On the host
//===----------------------------------------------------------------------===//

void Failures::expect(ArrayRef<Operation *> launched) {
  // The host goes on to move cells, and another GPU would go on to work on stale values.
  auto needsCell = [&](Operation *site) {
    return llvm::any_of(site->getOperands(), [&](Value operand) {
      return !isSingle(operand) && needsSlot(operand) &&
             plan.slots[slotOf(operand)].kind == Slot::Kind::Cell;
    });
  };
  if (launched.empty())
    return;
  if (!isOnlyGpu || llvm::any_of(launched, needsCell))
    wait();
  else
    e.store(e.integer(e.getI1Type(), 1), isExpecting);
}

Value Failures::newCounter() {
  Value counter = fieldAt(record, kCounterOffset);
  frame.leaveOnError(runtime.clear(device, counter, 8));
  return counter;
}

Value Failures::isSignalled() {
  return e.isNotZero(loadAfresh(e, e.getI32Type(), fieldAt(signals, kFailedOffset)));
}

void Failures::wait() {
  if (record)
    e.store(e.zero(e.getI1Type()), isExpecting);
  frame.leaveOnError(runtime.synchronize(device));
  if (record)
    branchIf(e, isSignalled(), handler);
}

void Failures::settle() {
  if (record)
    onlyIf(e, e.load(e.getI1Type(), isExpecting), [&] { wait(); });
}

void Failures::glance() {
  if (record)
    onlyIf(e, isSignalled(), [&] { wait(); });
}

void Failures::emitHandler() {
  OpBuilder::InsertionGuard guard(e);
  Location outer = e.getLoc();
  handler = e.newBlock();
  e.enter(handler);
  Value copy = e.stack(e.getI8Type(), recordBytes);
  frame.leaveOnError(runtime.copy({}, copy, device, record, recordBytes));
  frame.leaveOnError(runtime.synchronize(device));
  Value number = e.load(e.getI32Type(), fieldAt(copy, kSiteOffset));
  for (auto [place, site] : llvm::enumerate(sites.getArrayRef().drop_back())) {
    Block *taken = e.newBlock();
    Block *next = e.newBlock();
    Value own = e.integer(e.getI32Type(), static_cast<int64_t>(place) + 1);
    LLVM::CondBrOp::create(e, e.equal(number, own), taken, next);
    e.enter(taken);
    raise(site, copy);
    e.enter(next);
  }
  raise(sites.back(), copy);
  e.setLoc(outer);
}

/// Does what the host would have done at `site`, from a `copy` of the record.
void Failures::raise(Operation *site, Value copy) {
  e.setLoc(site->getLoc());
  auto check = dyn_cast<CheckOp>(site);
  auto poll = dyn_cast<PollOp>(site);
  size_t firstSaved = site->getNumOperands() - (check ? check.getSaved() : poll.getSaved()).size();

  SmallVector<Storage> operands;
  int64_t offset = kOperandsOffset;
  for (auto [number, operand] : llvm::enumerate(site->getOperands())) {
    Storage place{elementOf(operand), Ints(typeOf(operand).getShape())};
    if (isSingle(operand)) {
      // What is saved is published from its own device.
      place.pointer = fieldAt(number >= firstSaved && deviceOf(operand) ? record : copy, offset);
    } else {
      place.pointer = e.load(e.pointerType(), fieldAt(copy, offset));
      for (int64_t axis = 0; axis < rankOf(operand); ++axis)
        if (typeOf(operand).isDynamicDim(axis))
          place.shape[axis] = e.load(e.getI64Type(), fieldAt(copy, offset + 8 * (1 + axis)));
    }
    operands.push_back(place);
    offset += bytesInRecord(operand);
  }
  if (firstSaved < operands.size())
    frame.leaveOnError(runtime.publish(site, ArrayRef(operands).drop_front(firstSaved)));
  if (poll)
    return frame.leave(runtime.poll());

  // The status of the first step that fails is kept, so that one way out can release every block.
  MutableArrayRef<Storage> values = MutableArrayRef(operands).slice(1, check.getValues().size());
  Values blocks;
  Value status = e.zero(e.getI32Type());
  auto then = [&](function_ref<Value()> step) {
    status = e.when(e.isZero(status), status, [&] { return Values{step()}; })[0];
  };
  for (auto [value, place] : llvm::zip_equal(check.getValues(), values)) {
    if (isSingle(value))
      continue;
    Int bytes = bytesOf(e, place.element, place.shape);
    Value block = blocks.emplace_back(runtime.allocate(bytes, runtime.where()));
    then([&] {
      return e.select(e.isZero(block), e.integer(e.getI32Type(), GJ_OUT_OF_MEMORY), status);
    });
    then([&] { return runtime.copy({}, block, device, place.pointer, bytes); });
    then([&] { return runtime.synchronize(device); });
    place.pointer = block;
  }
  then([&] { return runtime.fail(check.getFault(), check.getMessage(), values); });
  for (Value block : blocks)
    runtime.release(block);
  frame.leave(status);
}

//===----------------------------------------------------------------------===//
// In a kernel
//===----------------------------------------------------------------------===//

void Failures::returnIfAny() {
  if (record)
    returnIf(e, e.isNotZero(e.load(e.getI32Type(), fieldAt(record, kSiteOffset))));
}

void Failures::returnIfAny(const Team &team) {
  Value number = loadAfresh(e, e.getI32Type(), fieldAt(record, kSiteOffset));
  returnIf(e, team.any(e, e.isNotZero(number)));
}

Value Failures::isCancelled(const Team &team) {
  // One thread asks, as the answer crosses the bus.
  Values answer = e.when(e.equal(team.thread, 0), e.zero(e.getI1Type()), [&] {
    return Values{e.isNotZero(loadAfresh(e, e.getI32Type(), fieldAt(signals, kCancelledOffset)))};
  });
  return team.any(e, answer[0]);
}

void Failures::report(const Team &team, Operation *site, ArrayRef<Storage> operands) {
  team.onLeader(e, [&] {
    Value number = e.integer(e.getI32Type(), llvm::find(sites, site) - sites.begin() + 1);
    Value outcome = LLVM::AtomicCmpXchgOp::create(
        e, fieldAt(record, kSiteOffset), e.zero(e.getI32Type()), number,
        LLVM::AtomicOrdering::monotonic, LLVM::AtomicOrdering::monotonic, "device");
    onlyIf(e, LLVM::ExtractValueOp::create(e, outcome, 1), [&] {
      int64_t offset = kOperandsOffset;
      for (auto [operand, place] : llvm::zip_equal(site->getOperands(), operands)) {
        if (isSingle(operand)) {
          e.store(toMemory(e, e.getTarget(), place.registers, place.element),
                  fieldAt(record, offset));
        } else {
          e.store(place.pointer, fieldAt(record, offset));
          for (int64_t axis = 0; axis < rankOf(operand); ++axis)
            if (typeOf(operand).isDynamicDim(axis))
              e.store(e.valueOf(place.shape[axis]), fieldAt(record, offset + 8 * (1 + axis)));
        }
        offset += bytesInRecord(operand);
      }
      LLVM::StoreOp::create(e, e.integer(e.getI32Type(), 1), fieldAt(signals, kFailedOffset),
                            /*alignment=*/4, /*isVolatile=*/true);
    });
  });
  LLVM::ReturnOp::create(e, ValueRange());
}

void Failures::nominate(const Team &team, Int lane) {
  team.onLeader(e, [&] {
    updateAtomically(e, LLVM::AtomicBinOp::umax, fieldAt(record, kNomineeOffset),
                     invert(e, e.valueOf(lane)));
  });
  LLVM::ReturnOp::create(e, ValueRange());
}

Value Failures::nominee() {
  return invert(e, loadAfresh(e, e.getI64Type(), fieldAt(record, kNomineeOffset)));
}

} // namespace mlir::graph::cuda
