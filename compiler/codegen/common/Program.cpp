#include "compiler/codegen/common/Program.h"

#include "compiler/codegen/common/Accumulator.h"
#include "compiler/codegen/common/Elementwise.h"
#include "compiler/codegen/common/HostLoops.h"

#include "llvm/ADT/TypeSwitch.h"

namespace mlir::graph {

/// A constant as memory of the code's own.
static Storage constantInMemory(Emitter &e, ConstantOp op) {
  DenseElementsAttr elements = op.getElements();
  std::string bytes;
  if (isBool(elements.getElementType()))
    llvm::append_range(bytes, elements.getValues<bool>());
  else
    for (int64_t i = elements.isSplat() ? elements.size() : 1; i > 0; --i)
      llvm::append_range(bytes, elements.getRawData());
  return {elementOf(op), Ints(op.getType().getShape()), {}, e.bytes(bytes)};
}

void Program::emitBlock(Block &block) {
  for (Operation &op : block) {
    e.setLoc(op.getLoc());
    emitOp(op);
  }
}

void Program::emitOp(Operation &op) {
  TypeSwitch<Operation *>(&op)
      .Case<ConstantOp, DimOp, WhileOp, CondOp, PollOp>([&](auto known) { emit(known); })
      // A transfer happens at its recv.
      .Case<SendOp, YieldOp, func::ReturnOp>([](auto) {})
      .Default([&](Operation *other) {
        isRegisterOp(other) ? emitOnRegisters(other) : emitAlias(other);
      });
}

//===----------------------------------------------------------------------===//
// Values
//===----------------------------------------------------------------------===//

SmallVector<Storage> Program::storageOf(ValueRange tensors) const {
  return llvm::map_to_vector(tensors, [&](Value tensor) { return storage.at(tensor); });
}

void Program::bindRegisters(Value tensor, Value registers) {
  storage[tensor] = {elementOf(tensor), Ints(typeOf(tensor).getShape()), registers};
}

void Program::bindMemory(Value tensor, const Storage &memory) {
  if (isHeld(tensor))
    bindRegisters(tensor, loadWhole(e, memory));
  else
    storage[tensor] = memory;
}

Type Program::registersFor(Value tensor) {
  return Emitter::vectorOf(registerType(elementOf(tensor)),
                           Lanes::first(typeOf(tensor).getNumElements()).width);
}

void Program::bindAnything(Value tensor) { bindRegisters(tensor, e.zero(registersFor(tensor))); }

void Program::emit(ConstantOp op) {
  if (isHeld(op))
    bindRegisters(op, emitConstant(e, op.getElements()));
  else
    storage[op] = constantInMemory(e, op);
}

void Program::emit(DimOp op) {
  bindRegisters(op, e.valueOf(shapes.of(op.getInput())[op.getAxis()]));
}

void Program::emitOnRegisters(Operation *op) {
  Value result = op->getResult(0);
  auto operands =
      llvm::map_to_vector(op->getOperands(), [&](Value v) { return storage.at(v).registers; });
  if (auto reduce = dyn_cast<ReduceOp>(op))
    bindRegisters(result, reduceRegisters(e, reduce, operands[0]));
  else if (op->hasTrait<Elementwise>())
    bindRegisters(result, emitOnLanes(e, op, operands));
  else
    bindRegisters(
        result,
        Generator(e, storage, shapes).emit(result, Index::whole(typeOf(result).getShape())));
}

/// A reshape or a cast of a buffer.
void Program::emitAlias(Operation *op) {
  Storage alias = storage.at(op->getOperand(0));
  alias.shape = shapes.of(op->getResult(0));
  storage[op->getResult(0)] = alias;
}

//===----------------------------------------------------------------------===//
// Control flow. Registers and dynamic sizes pass as block arguments, and buffers by their slots.
//===----------------------------------------------------------------------===//

Values Program::pack(ValueRange tensors) {
  Values packed;
  for (Value tensor : tensors) {
    const Storage &place = storage.at(tensor);
    if (place.registers)
      packed.push_back(place.registers);
    for (auto [size, declared] : llvm::zip_equal(place.shape, typeOf(tensor).getShape()))
      if (ShapedType::isDynamic(declared))
        packed.push_back(e.valueOf(size));
  }
  return packed;
}

void Program::enterAndUnpack(Block *block, ValueRange tensors) {
  e.enter(block);
  for (Value tensor : tensors) {
    if (isHeld(tensor)) {
      bindRegisters(tensor, block->addArgument(registersFor(tensor), e.getLoc()));
      continue;
    }
    Ints shape = llvm::map_to_vector<4>(typeOf(tensor).getShape(), [&](int64_t size) {
      return ShapedType::isStatic(size) ? Int(size)
                                        : Int(block->addArgument(e.getI64Type(), e.getLoc()));
    });
    storage[tensor] = {elementOf(tensor), shape, {}, pointerOf(tensor)};
  }
}

void Program::emit(WhileOp op) {
  Block *body = e.newBlock();
  Block *exit = e.newBlock();
  auto continueIf = [&](Value predicate, ValueRange carries) {
    Values packed = pack(carries);
    LLVM::CondBrOp::create(e, storage.at(predicate).registers, body, packed, exit, packed);
  };
  continueIf(op.getPredicate(), op.getInits());
  enterAndUnpack(body, op.getCarryArgs());
  emitBlock(op.getBlock());
  continueIf(op.getYieldedPredicate(), op.getYieldedCarries());
  enterAndUnpack(exit, op.getResults());
}

void Program::emit(CondOp op) {
  Value selector = storage.at(op.getSelector()).registers;
  Block *exit = e.newBlock();
  for (Region &branch : op.getBranches()) {
    Block *next = nullptr;
    if (int64_t number = branch.getRegionNumber(); number + 1 < op->getNumRegions()) {
      Block *taken = e.newBlock();
      next = e.newBlock();
      LLVM::CondBrOp::create(e, op.isBoolean() ? selector : e.less(selector, number + 1), taken,
                             next);
      e.enter(taken);
    }
    emitBlock(branch.front());
    e.branch(exit, pack(branch.front().back().getOperands()));
    if (next)
      e.enter(next);
  }
  enterAndUnpack(exit, op.getResults());
}

//===----------------------------------------------------------------------===//
// Checks and polls
//===----------------------------------------------------------------------===//

void Program::unlikely(Value condition, function_ref<void(Block *)> rare) {
  Block *taken = e.newBlock();
  Block *next = e.newBlock();
  e.branchUnlikely(condition, taken, next);
  e.enter(taken);
  rare(next);
  e.enter(next);
}

Value Program::fails(CheckOp op) {
  return LLVM::XOrOp::create(e, storage.at(op.getPredicate()).registers,
                             e.integer(e.getI1Type(), 1));
}

int64_t Program::cyclesOf(Block &block) {
  return static_cast<int64_t>(
      std::min<double>(estimateCycles(block, kPollInterval), kPollInterval));
}

Value Program::newBudget() {
  Value counter = e.stack(e.getI64Type());
  e.store(e.valueOf(kPollInterval), counter);
  return counter;
}

void Program::emit(PollOp op) {
  Value left = e.valueOf(e.sub(e.load(e.getI64Type(), budget), cyclesOf(*op->getBlock())));
  e.store(left, budget);
  unlikely(e.less(left, 1), [&](Block *next) {
    e.store(e.valueOf(kPollInterval), budget);
    stopIfCancelled(op);
    e.branch(next);
  });
}

} // namespace mlir::graph
