#include "compiler/codegen/cuda/Team.h"

#include "llvm/Support/FormatVariadic.h"

namespace mlir::graph::cuda {

/// A thread that works alone keeps tensors of this size in registers, which takes constant indices.
constexpr int64_t kMaxUnrolledTrips = 16;

Team Team::ofGrid(Emitter &e, Int blocks, int64_t threads) {
  auto widen = [&](Value number, Int limit) {
    Value wide = LLVM::ZExtOp::create(e, e.getI64Type(), number);
    if (limit.isConstant())
      e.assume(wide, {{{0, limit.constant - 1}}});
    return wide;
  };
  Team team{.blocks = blocks, .threads = threads};
  if (!blocks.isConstant())
    team.blocks = Value(LLVM::ZExtOp::create(e, e.getI64Type(), blockCount(e)));
  if (!blocks.is(1))
    team.block = widen(blockNumber(e), blocks);
  if (threads > 1)
    team.thread = widen(threadNumber(e), threads);
  return team;
}

Values stride(Emitter &e, Int first, Int limit, Int step, ValueRange state, Emitter::Body body) {
  if (step.is(1))
    return e.forRange(0, limit, state, body, kMaxUnrolledTrips);
  if (limit.is(0))
    return state;
  if (limit.isConstant() && step.isConstant() && limit.constant <= step.constant)
    return e.when(limit == step ? Value() : e.less(first, limit), state,
                  [&] { return body(first, state); });

  Value end = e.valueOf(limit);
  Values arguments = state;
  arguments.push_back(e.valueOf(first));
  Block *header = e.newBlock(ValueRange(arguments).getTypes());
  Block *exit = e.newBlock(state.getTypes());
  LLVM::CondBrOp::create(e, e.less(first, end), header, arguments, exit, state);

  e.enter(header);
  Value position = header->getArguments().back();
  if (auto range = e.factsOf(limit).range)
    e.assume(position, {{{0, range->second - 1}}});
  arguments = body(position, header->getArguments().drop_back());
  arguments.push_back(e.valueOf(e.add(position, step)));
  LLVM::CondBrOp::create(e, e.less(arguments.back(), end), header, arguments, exit,
                         ValueRange(arguments).drop_back());
  e.enter(exit);
  return Values(exit->getArguments());
}

static void deal(Emitter &e, Int first, Int limit, Int step, function_ref<void(Int)> body) {
  stride(e, first, limit, step, {}, [&](Int item, ValueRange) {
    body(item);
    return Values();
  });
}

void Team::forEach(Emitter &e, Int count, function_ref<void(Int)> body) const {
  deal(e, e.add(e.mul(block, threads), thread), count, e.mul(blocks, threads), body);
}

void Team::forEachByBlock(Emitter &e, Int count, function_ref<void(Int)> body) const {
  if (threads > 1 && blocks.is(1))
    return e.forEach(0, count, body);
  deal(e, block, count, blocks, body);
}

void Team::forEachByWarp(Emitter &e, Int count, function_ref<void(Int)> body) const {
  int64_t warps = threads / kWarp;
  deal(e, e.add(e.mul(block, warps), e.div(thread, kWarp)), count, e.mul(blocks, warps), body);
}

void Team::drawEach(Emitter &e, Value counter, Int count, function_ref<void(Int)> body) const {
  Block *again = e.newBlock();
  e.branch(again);
  e.enter(again);
  Value drawn = threads > 1 ? sharedMemory(e, "drawn", 8) : e.stack(e.getI64Type());
  barrier(e);
  onLeader(e, [&] {
    e.store(updateAtomically(e, LLVM::AtomicBinOp::add, counter, e.valueOf(1)), drawn);
  });
  barrier(e);
  Value item = e.load(e.getI64Type(), drawn);

  Block *taken = e.newBlock();
  Block *done = e.newBlock();
  LLVM::CondBrOp::create(e, e.less(item, count), taken, done);
  e.enter(taken);
  if (auto range = e.factsOf(count).range)
    e.assume(item, {{{0, range->second - 1}}});
  body(item);
  e.branch(again);
  e.enter(done);
}

void onlyIf(Emitter &e, Value condition, function_ref<void()> body) {
  e.when(condition, {}, [&] {
    body();
    return Values();
  });
}

void returnIf(Emitter &e, Value condition) {
  Block *end = e.newBlock();
  Block *next = e.newBlock();
  e.branchUnlikely(condition, end, next);
  e.enter(end);
  LLVM::ReturnOp::create(e, ValueRange());
  e.enter(next);
}

void Team::onLeader(Emitter &e, function_ref<void()> body) const {
  onlyIf(e, e.equal(thread, 0), body);
}

void Team::barrier(Emitter &e) const {
  if (threads > 1)
    blockBarrier(e);
}

Value Team::any(Emitter &e, Value predicate) const {
  return threads > 1 ? anyInBlock(e, predicate) : predicate;
}

Value sharedMemory(Emitter &e, StringRef name, int64_t bytes) {
  constexpr unsigned sharedSpace = 3;
  std::string symbol = llvm::formatv("{0}_{1}", name, bytes);
  auto global = cast_if_present<LLVM::GlobalOp>(
      SymbolTable::lookupSymbolIn(e.getSymbols()->getParentOp(), symbol));
  if (!global) {
    auto b = ImplicitLocOpBuilder::atBlockBegin(e.getLoc(), e.getSymbols());
    global = LLVM::GlobalOp::create(b, LLVM::LLVMArrayType::get(e.getI8Type(), bytes),
                                    /*isConstant=*/false, LLVM::Linkage::Internal, symbol,
                                    Attribute(), e.getTarget().vectorBytes, sharedSpace);
  }
  return LLVM::AddrSpaceCastOp::create(e, e.pointerType(), LLVM::AddressOfOp::create(e, global));
}

Value shuffleLanes(Emitter &e, Shuffle kind, Value value, int64_t distance) {
  Type type = value.getType();
  Type word = e.getI32Type();
  unsigned bits = type.getIntOrFloatBitWidth();
  if (bits < 32)
    return LLVM::TruncOp::create(
        e, type, shuffleWord(e, kind, LLVM::ZExtOp::create(e, word, value), distance));
  if (bits == 32)
    return LLVM::BitcastOp::create(
        e, type, shuffleWord(e, kind, LLVM::BitcastOp::create(e, word, value), distance));
  Value pair = LLVM::BitcastOp::create(e, Emitter::vectorOf(word, 2), value);
  for (int32_t half : {0, 1})
    pair = LLVM::InsertElementOp::create(
        e, pair, shuffleWord(e, kind, e.shuffle(pair, half), distance), e.integer(word, half));
  return LLVM::BitcastOp::create(e, type, pair);
}

Value updateAtomically(Emitter &e, LLVM::AtomicBinOp kind, Value pointer, Value operand) {
  return LLVM::AtomicRMWOp::create(e, kind, pointer, operand, LLVM::AtomicOrdering::monotonic,
                                   "device");
}

} // namespace mlir::graph::cuda
