#include "compiler/codegen/common/CallFrame.h"

#include "runtime/abi.h"

#include "llvm/Support/SaveAndRestore.h"

namespace mlir::graph {

constexpr int64_t kMaxStackArena = 32 << 10;

Int bytesOf(Emitter &e, Type element, ArrayRef<Int> shape) {
  auto known =
      llvm::map_to_vector(shape, [](Int size) { return size.isConstant() ? size.constant : 1; });
  Int bytes = staticBytes(RankedTensorType::get(known, element));
  Type i64 = e.getI64Type();
  for (Int size : shape) {
    if (size.isConstant())
      continue;
    auto pair = LLVM::LLVMStructType::getLiteral(e.getContext(), {i64, e.getI1Type()});
    Value product = LLVM::SMulWithOverflowOp::create(e, pair, e.valueOf(bytes), e.valueOf(size));
    bytes = e.select(LLVM::ExtractValueOp::create(e, product, 1), e.valueOf(INT64_MAX),
                     LLVM::ExtractValueOp::create(e, product, 0));
  }
  return bytes;
}

void copyBytes(Emitter &e, Value to, Value from, Int bytes) {
  LLVM::MemcpyOp::create(e, to, from, e.valueOf(bytes), /*isVolatile=*/false);
}

static Value capacityIn(Emitter &e, Value cell) { return e.offset(cell, e.getI64Type(), 1); }

CallFrame::CallFrame(Emitter &e, func::FuncOp function, const BufferPlan &plan, Value context,
                     Descriptors results)
    : e(e), plan(plan), context(context), results(results), epilogue(e.newBlock(e.getI32Type())),
      exit(epilogue) {
  RuntimeCalls runtime(e, context);
  cellDevices.resize(plan.numCells());
  for (const Slot &slot : plan.slots)
    if (slot.kind == Slot::Kind::Cell)
      cellDevices[slot.place] = slot.device;

  SetVector<Device> gpus = devicesOf(function);
  for (Device gpu : gpus) {
    // The exit releases memory on every GPU, so it cannot serve until all are open.
    Value status = runtime.openDevice(gpu);
    Block *refused = e.newBlock();
    Block *open = e.newBlock();
    e.branchUnlikely(e.isNotZero(status), refused, open);
    e.enter(refused);
    LLVM::ReturnOp::create(e, status);
    e.enter(open);
    spares[gpu] = std::ssize(cellDevices);
    cellDevices.append(llvm::to_underlying(Spare::Parameters) + 1, gpu);
  }

  if (!cellDevices.empty()) {
    cells = e.stack(e.getI64Type(), 2 * std::ssize(cellDevices));
    e.forEach(0, std::ssize(cellDevices), [&](Int number) {
      Value cell = cellNumber(number);
      e.store(e.zero(e.pointerType()), cell);
      e.store(e.valueOf(-1), capacityIn(e, cell));
    });
  }

  int64_t bytes = plan.arenaBytes();
  arenaIsAllocated = bytes > kMaxStackArena;
  if (arenaIsAllocated) {
    arena = runtime.allocate(bytes, runtime.where());
    leaveIfNull(arena);
  } else {
    arena = e.stack(e.getI8Type(), std::max<int64_t>(bytes, 2));
  }
  if (!gpus.empty()) {
    reservations = e.newBlock();
    reserved = e.newBlock();
    e.branch(reservations);
    e.enter(reserved);
  }
  for (Device gpu : gpus)
    if (llvm::any_of(plan.slots, [&](const Slot &slot) {
          return slot.device == gpu && slot.kind == Slot::Kind::Arena;
        }))
      gpuArenas[gpu] = reserve(gpu, Spare::Arena, plan.arenaBytes(gpu));

  function.walk([&](CopyOp copy) {
    for (int64_t slot : {slotOf(copy.getInput()), slotOf(copy)})
      if (copy.getSwap() && plan.slots[slot].kind == Slot::Kind::Arena && !moving.contains(slot))
        makeMovable(slot);
  });
}

void CallFrame::makeMovable(int64_t slot) {
  moving[slot] = e.stack(e.pointerType());
  e.store(homeOf(slot), moving[slot]);
}

Value CallFrame::homeOf(int64_t slot) {
  if (Value home = privateHomes.lookup(slot))
    return home;
  const Slot &place = plan.slots[slot];
  if (place.kind == Slot::Kind::Result)
    return results.data(place.place);
  return e.offset(gpuArenas.lookup_or(place.device, arena), e.getI8Type(), place.place);
}

void CallFrame::withPrivateSlots(ArrayRef<int64_t> slots, function_ref<void()> body) {
  llvm::SaveAndRestore outerHomes(privateHomes);
  llvm::SaveAndRestore outerMoving(moving);
  llvm::SaveAndRestore outerExit(exit, e.newBlock(e.getI32Type()));

  // The slots overlap as they do in the arena, and the gaps between them are closed.
  auto order = llvm::to_vector(slots);
  llvm::sort(order,
             [&](int64_t a, int64_t b) { return plan.slots[a].place < plan.slots[b].place; });
  SmallVector<int64_t> offsets;
  int64_t skipped = 0;
  int64_t end = 0;
  for (int64_t slot : order) {
    const Slot &place = plan.slots[slot];
    skipped += std::max<int64_t>(place.place - end, 0) / 64 * 64;
    end = std::max(end, place.place + place.bytes);
    offsets.push_back(place.place - skipped);
  }
  Value area = e.stack(e.getI8Type(), std::max<int64_t>(end - skipped, 2));
  for (auto [slot, offset] : llvm::zip_equal(order, offsets)) {
    privateHomes[slot] = e.offset(area, e.getI8Type(), offset);
    if (moving.contains(slot))
      makeMovable(slot);
  }

  body();
  leave(e.zero(e.getI32Type()));
  e.enter(exit);
}

Value CallFrame::cellNumber(Int number) {
  return e.offset(cells, e.getI64Type(), e.mul(number, 2));
}

/// The variable that holds the address of the slot, if that can change.
Value CallFrame::cellOf(Value tensor) {
  const Slot &slot = plan.slots[slotOf(tensor)];
  return slot.kind == Slot::Kind::Cell ? cellNumber(slot.place) : moving.lookup(slotOf(tensor));
}

Value CallFrame::pointerOf(Value tensor) {
  Value cell = cellOf(tensor);
  return cell ? e.load(e.pointerType(), cell) : homeOf(slotOf(tensor));
}

/// A cell at least doubles, so that growing by steps takes amortised constant time.
Value CallFrame::growCell(Value cell, Device device, Int bytes, Int kept) {
  Values arguments{context, cell, e.valueOf(bytes), e.valueOf(kept),
                   RuntimeCalls(e, context).where()};
  std::string name = device ? "grow_cell_" + std::to_string(gpuNumber(device)) : "grow_cell";
  return e.callShared(name, e.getI32Type(), arguments, [&](ValueRange p) {
    RuntimeCalls runtime(e, p[0]);
    Int capacity = e.max(p[2], e.mul(e.load(e.getI64Type(), capacityIn(e, p[1])), 2));
    Value block = runtime.allocate(capacity, p[4], device);
    Value refused = e.integer(e.getI32Type(), GJ_OUT_OF_MEMORY);
    LLVM::ReturnOp::create(e, e.when(e.isNotZero(block), refused, [&] {
      Value old = e.load(e.pointerType(), p[1]);
      Values status{e.zero(e.getI32Type())};
      if (device)
        status = e.when(e.isNotZero(p[3]), status,
                        [&] { return Values{runtime.copy(device, block, device, old, p[3])}; });
      else
        copyBytes(e, block, old, p[3]);
      runtime.release(old, device);
      e.store(block, p[1]);
      e.store(e.valueOf(capacity), capacityIn(e, p[1]));
      return status;
    }));
  });
}

void CallFrame::reserveCell(int64_t number, Int bytes, Int kept) {
  Value cell = cellNumber(number);
  Block *grow = e.newBlock();
  Block *ready = e.newBlock();
  e.branchUnlikely(e.less(e.load(e.getI64Type(), capacityIn(e, cell)), bytes), grow, ready);
  e.enter(grow);
  leaveOnError(growCell(cell, cellDevices[number], bytes, kept));
  e.branch(ready);
  e.enter(ready);
}

Value CallFrame::reserve(Value tensor, ArrayRef<Int> shape, Int kept) {
  if (const Slot &slot = plan.slots[slotOf(tensor)]; slot.kind == Slot::Kind::Cell)
    reserveCell(slot.place, bytesOf(e, elementOf(tensor), shape), kept);
  return pointerOf(tensor);
}

Value CallFrame::reserve(Device device, Spare which, Int bytes) {
  int64_t number = spares.at(device) + llvm::to_underlying(which);
  if (bytes.isConstant())
    firstBytes[number] = std::max(firstBytes[number], bytes.constant);
  else
    reserveCell(number, bytes, 0);
  return e.load(e.pointerType(), cellNumber(number));
}

void CallFrame::swap(Value first, Value second) {
  auto exchange = [&](Type type, Value a, Value b) {
    Value old = e.load(type, a);
    e.store(e.load(type, b), a);
    e.store(old, b);
  };
  Value a = cellOf(first);
  Value b = cellOf(second);
  exchange(e.pointerType(), a, b);
  if (plan.slots[slotOf(first)].kind == Slot::Kind::Cell)
    exchange(e.getI64Type(), capacityIn(e, a), capacityIn(e, b));
}

Value CallFrame::adopt(Value tensor, const Storage &block) {
  Int bytes = bytesOf(e, block.element, block.shape);
  Value current = pointerOf(tensor);
  RuntimeCalls runtime(e, context);
  const Slot &slot = plan.slots[slotOf(tensor)];
  if (slot.kind != Slot::Kind::Cell) {
    Value status;
    if (slot.device)
      status = runtime.copy(slot.device, current, slot.device, block.pointer, bytes);
    else
      copyBytes(e, current, block.pointer, bytes);
    runtime.release(block.pointer, slot.device);
    if (status)
      leaveOnError(status);
    return current;
  }
  runtime.release(current, slot.device);
  e.store(block.pointer, cellOf(tensor));
  e.store(e.valueOf(bytes), capacityIn(e, cellOf(tensor)));
  return block.pointer;
}

Value CallFrame::giveAway(Value tensor) {
  Value block = pointerOf(tensor);
  e.store(e.zero(e.pointerType()), cellOf(tensor));
  return block;
}

void CallFrame::leave(Value status) { e.branch(exit, status); }

void CallFrame::leaveOnError(Value status) {
  Block *next = e.newBlock();
  e.branchUnlikely(e.isNotZero(status), exit, next, status);
  e.enter(next);
}

void CallFrame::leaveIfNull(Value block) {
  leaveOnError(e.select(e.isZero(block), e.integer(e.getI32Type(), GJ_OUT_OF_MEMORY),
                        e.zero(e.getI32Type())));
}

Block *CallFrame::newExit(function_ref<void()> last) {
  OpBuilder::InsertionGuard guard(e);
  Block *first = e.newBlock(e.getI32Type());
  e.enter(first);
  last();
  leave(first->getArgument(0));
  return first;
}

void CallFrame::withExit(Block *way, function_ref<void()> body) {
  llvm::SaveAndRestore outerExit(exit, way);
  body();
}

void CallFrame::finish() {
  if (reservations) {
    exit = epilogue;
    e.enter(reservations);
    for (auto [number, bytes] : firstBytes)
      reserveCell(number, bytes, 0);
    e.branch(reserved);
  }

  e.enter(epilogue);
  RuntimeCalls runtime(e, context);
  if (arenaIsAllocated)
    runtime.release(arena);
  for (int64_t first = 0, limit = 0; first < std::ssize(cellDevices); first = limit) {
    while (limit < std::ssize(cellDevices) && cellDevices[limit] == cellDevices[first])
      ++limit;
    e.forEach(first, limit, [&](Int number) {
      runtime.release(e.load(e.pointerType(), cellNumber(number)), cellDevices[first]);
    });
  }
  LLVM::ReturnOp::create(e, epilogue->getArgument(0));
}

} // namespace mlir::graph
