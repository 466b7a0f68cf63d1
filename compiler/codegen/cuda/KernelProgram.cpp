#include "compiler/codegen/cuda/KernelProgram.h"

#include "compiler/codegen/cuda/Job.h"

#include "llvm/ADT/TypeSwitch.h"

namespace mlir::graph::cuda {

void KernelProgram::import(ArrayRef<Value> inputs, const StorageMap &outside) {
  for (Value input : inputs) {
    if (auto constant = input.getDefiningOp<ConstantOp>()) {
      Program::emitOp(*constant);
    } else if (deviceOf(input) == segment.device) {
      bindMemory(input, outside.at(input));
      hasRead |= isHeld(input);
    } else {
      storage[input] = outside.at(input);
    }
  }
}

void KernelProgram::run(ArrayRef<std::pair<Value, Storage>> outputs) {
  for (Operation *op : segment.ops) {
    e.setLoc(op->getLoc());
    emitOp(*op);
  }
  if (outputs.empty())
    return;
  beforeWriting();
  team.onLeader(e, [&] {
    for (const auto &[tensor, memory] : outputs)
      storeWhole(e, storage.at(tensor).registers, memory);
  });
}

void KernelProgram::emitOp(Operation &op) {
  // Nothing is outstanding where paths meet.
  if (isa<WhileOp, CondOp, YieldOp>(op) && (hasRead || hasWritten))
    barrier();
  TypeSwitch<Operation *>(&op)
      .Case<EmptyOp, GrowOp, CopyOp, RecvOp, FusionOp, WhileOp, CheckOp>(
          [&](auto known) { emit(known); })
      .Default([&](Operation *other) { Program::emitOp(*other); });
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

void KernelProgram::barrier() {
  team.barrier(e);
  hasRead = hasWritten = false;
}

void KernelProgram::beforeReading() {
  if (hasWritten)
    barrier();
  hasRead = true;
}

void KernelProgram::beforeWriting() {
  if (hasRead || hasWritten)
    barrier();
  hasWritten = true;
}

void KernelProgram::setBuffers(const LaneLoop &lanes, Value area) {
  int64_t offset = 0;
  for (auto [slot, bytes] : lanes.buffers) {
    slots[slot] = area ? e.offset(area, e.getI8Type(), offset) : e.stack(e.getI8Type(), bytes);
    offset += bytes;
  }
}

void KernelProgram::setHeap(const LaneLoop &lanes, Value start, Int bytes, Value isTooSmall) {
  heap = {start, bytes, isTooSmall, e.stack(e.getI64Type())};
  for (int64_t number : lanes.privateSlots)
    if (const Slot &slot = plan.slots[number];
        slot.kind == Slot::Kind::Cell && !heap.cells.contains(slot.place))
      heap.cells[slot.place] = {e.stack(e.pointerType()), e.stack(e.getI64Type())};
}

/// Null unless the lane has that cell for itself.
const KernelProgram::Cell *KernelProgram::cellOf(Value tensor) const {
  int64_t slot = slotOf(tensor);
  if (!heap.start || !llvm::is_contained(segment.lanes->privateSlots, slot) ||
      plan.slots[slot].kind != Slot::Kind::Cell)
    return nullptr;
  return &heap.cells.find(plan.slots[slot].place)->second;
}

Value KernelProgram::pointerOf(Value tensor) {
  const Cell *cell = cellOf(tensor);
  return cell ? e.load(e.pointerType(), cell->pointer) : slots.at(slotOf(tensor));
}

Storage KernelProgram::reserve(Value tensor, const Ints &shape, Int kept) {
  Type i64 = e.getI64Type();
  if (const Cell *cell = cellOf(tensor)) {
    Int bytes = bytesOf(e, elementOf(tensor), shape);
    Value capacity = e.load(i64, cell->capacity);
    unlikely(e.less(capacity, bytes), [&](Block *next) {
      Int wanted = e.max(bytes, e.mul(capacity, 2));
      Value used = e.load(i64, heap.used);
      unlikely(e.less(e.sub(heap.bytes, used), wanted), [&](Block *) {
        LLVM::StoreOp::create(e, e.integer(e.getI32Type(), 1), heap.isTooSmall, /*alignment=*/4,
                              /*isVolatile=*/true);
        LLVM::ReturnOp::create(e, ValueRange());
      });
      Int granted = e.mul(e.ceilDiv(wanted, kAlignment), kAlignment);
      Value block = e.offset(heap.start, e.getI8Type(), used);
      if (!kept.is(0)) {
        Ints words{e.ceilDiv(kept, 8)};
        team.barrier(e);
        emitCopy(e, team, {i64, words, {}, pointerOf(tensor)}, {i64, words, {}, block});
        team.barrier(e);
      }
      e.store(block, cell->pointer);
      e.store(e.valueOf(granted), cell->capacity);
      e.store(e.valueOf(e.add(used, granted)), heap.used);
      e.branch(next);
    });
  }
  return {elementOf(tensor), shape, {}, pointerOf(tensor)};
}

//===----------------------------------------------------------------------===//
// Values
//===----------------------------------------------------------------------===//

void KernelProgram::emit(EmptyOp op) {
  if (isHeld(op))
    bindAnything(op);
  else
    bindMemory(op, reserve(op, shapes.of(op)));
}

void KernelProgram::emit(GrowOp op) {
  Int kept = bytesOf(e, elementOf(op), shapes.of(op.getList()));
  bindMemory(op, reserve(op, shapes.of(op), kept));
}

/// Slots of the host cannot swap here, as it would not know how often they have.
void KernelProgram::emit(CopyOp op) {
  if (!op.getSwap() || isHeld(op) || !cellOf(op))
    return emitCopyOf(op.getInput(), op);
  auto exchange = [&](Type type, Value a, Value b) {
    Value old = e.load(type, a);
    e.store(e.load(type, b), a);
    e.store(old, b);
  };
  exchange(e.pointerType(), cellOf(op)->pointer, cellOf(op.getInput())->pointer);
  exchange(e.getI64Type(), cellOf(op)->capacity, cellOf(op.getInput())->capacity);
  storage[op] = Storage(storage.at(op.getInput()));
}

void KernelProgram::emitCopyOf(Value input, Value result) {
  Storage from = storage.at(input);
  if (isHeld(result))
    return bindRegisters(result, from.registers);
  beforeWriting();
  Storage room = reserve(result, from.shape);
  emitCopy(e, team, from, room);
  bindMemory(result, room);
}

void KernelProgram::emit(FusionOp op) {
  Fusion fusion(e, op, storage);
  Int elements = e.product(fusion.getDomain());
  bool isRepeated = llvm::all_of(op.getResults(), isSingle) && elements.isConstant() &&
                    elements.constant <= kMaxRepeatedElements;
  Team workers = isRepeated ? Team() : team;
  if (!isRepeated)
    beforeWriting();
  else if (!llvm::all_of(op.getInputs(), isSingle))
    beforeReading();

  SmallVector<Storage> rooms;
  for (auto [result, root] : llvm::zip_equal(op.getResults(), op.getRoots())) {
    Storage room{elementOf(result), fusion.getShapes().of(root)};
    if (!isHeld(result))
      room = reserve(result, room.shape);
    else if (workers.threads == 1)
      room = stackLike(e, room);
    else
      room.pointer = e.offset(sharedMemory(e, "scalars", kAlignment * op.getNumResults()),
                              e.getI8Type(), kAlignment * result.getResultNumber());
    if (OpOperand *base = updatedInput(result); base && isHeld(result)) {
      workers.onLeader(e, [&] { storeWhole(e, storage.at(base->get()).registers, room); });
      workers.barrier(e);
    }
    fusion.bindResult(result.getResultNumber(), room);
    rooms.push_back(room);
  }
  Job(e, fusion, workers).emit();
  if (!isRepeated && llvm::any_of(op.getResults(), isSingle))
    beforeReading();
  for (auto [result, room] : llvm::zip_equal(op.getResults(), rooms))
    bindMemory(result, room);
}

//===----------------------------------------------------------------------===//
// Lanes
//===----------------------------------------------------------------------===//

void KernelProgram::runLane(WhileOp map, Int number, bool reports) {
  if (!reports) {
    candidate = number;
    if (segment.lanes->poll)
      returnIf(e, isOvertaken());
  }
  if (heap.start)
    e.store(e.valueOf(0), heap.used);
  for (const Cell &cell : llvm::make_second_range(heap.cells)) {
    e.store(heap.start, cell.pointer);
    e.store(e.valueOf(0), cell.capacity);
  }
  for (auto [carry, init] : llvm::drop_begin(llvm::zip_equal(map.getCarryArgs(), map.getInits())))
    storage[carry] = Storage(storage.at(init));
  bindRegisters(map.getCarryArgs()[0], e.valueOf(number));
  emitBlock(map.getBlock());
}

void KernelProgram::emit(WhileOp op) {
  auto inner = segment.innerMaps.find(op);
  if (inner != segment.innerMaps.end() && team.threads > 1)
    shareOut(op, inner->second);
  else
    Program::emitOp(*op);
}

/// Each thread takes lanes for itself, and then the team goes on together.
void KernelProgram::shareOut(WhileOp map, const LaneLoop &lanes) {
  Int count = e.max(shapes.scalar(lanes.count), 0);
  for (auto [result, init] : llvm::zip_equal(map.getResults(), map.getInits()))
    storage[result] = Storage(storage.at(init));
  bindRegisters(map.getResult(0), e.valueOf(count));

  KernelProgram alone(e, Team(), segment, plan, failures, slots);
  alone.storage = storage;
  for (Value carry : map.getResults().drop_front())
    alone.slots[slotOf(carry)] = pointerOf(carry);
  alone.candidate = candidate;
  alone.heap.isTooSmall = heap.isTooSmall;
  alone.rejoin = e.newBlock(e.getI1Type());
  alone.setBuffers(lanes, {});
  team.forEach(e, count, [&](Int number) { alone.runLane(map, number, /*reports=*/true); });
  e.branch(alone.rejoin, e.zero(e.getI1Type()));
  e.enter(alone.rejoin);

  // What has stopped one thread stays so, and now stops the team.
  Value hasStopped = team.any(e, alone.rejoin->getArgument(0));
  if (lanes.poll)
    onlyIf(e, hasStopped, [&] { stopIfCancelled(lanes.poll); });
}

//===----------------------------------------------------------------------===//
// Checks and polls
//===----------------------------------------------------------------------===//

void KernelProgram::emit(CheckOp op) {
  unlikely(fails(op), [&](Block *) {
    if (candidate)
      failures.nominate(team, *candidate);
    else
      failures.report(team, op, storageOf(op->getOperands()));
  });
}

/// Whether a lower lane has failed, or may yet fail with a larger heap. The host would then not
/// have begun this one, which need not ever end.
Value KernelProgram::isOvertaken() {
  Value stops =
      LLVM::ICmpOp::create(e, LLVM::ICmpPredicate::ult, failures.nominee(), e.valueOf(*candidate));
  if (heap.isTooSmall) {
    Value word = LLVM::LoadOp::create(e, e.getI32Type(), heap.isTooSmall, /*alignment=*/4,
                                      /*isVolatile=*/true);
    stops = LLVM::OrOp::create(e, stops, e.isNotZero(word));
  }
  return team.any(e, stops);
}

void KernelProgram::stopIfCancelled(PollOp op) {
  auto stopIf = [&](Value condition, function_ref<void()> end) {
    unlikely(condition,
             [&](Block *) { rejoin ? e.branch(rejoin, e.integer(e.getI1Type(), 1)) : end(); });
  };
  stopIf(failures.isCancelled(team),
         [&] { failures.report(team, op, storageOf(op->getOperands())); });
  if (candidate)
    stopIf(isOvertaken(), [&] { LLVM::ReturnOp::create(e, ValueRange()); });
}

} // namespace mlir::graph::cuda
