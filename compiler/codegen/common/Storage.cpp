#include "compiler/codegen/common/Storage.h"

#include "compiler/codegen/common/Elementwise.h"

#include <numeric>

namespace mlir::graph {

/// Up to this many elements are loaded whole and shuffled, if at least one in four is wanted.
constexpr int64_t kMaxSpan = 256;

namespace {

/// An access whose lanes lie at known distances from one another.
struct Pattern {
  Pattern(const Coord &at, const Lanes &lanes) : active(lanes.activeLanes()) {
    low = high = at.offsetOf(active.front());
    origin = low - active.front();
    for (int64_t lane : active) {
      low = std::min(low, at.offsetOf(lane));
      high = std::max(high, at.offsetOf(lane));
      isContiguous &= at.offsetOf(lane) == origin + lane;
    }
  }

  SmallVector<int64_t> active;
  int64_t low;
  int64_t high;
  /// If contiguous, lane `i` is at `origin + i`.
  int64_t origin;
  bool isContiguous = true;
};

} // namespace

static int64_t countOf(const Storage &small) {
  int64_t count = 1;
  for (Int size : small.shape)
    count *= size.constant;
  return count;
}

/// Where the address is out of bounds, zeros are read instead.
static Value guarded(Emitter &e, Value pointer, Value guard) {
  return guard ? e.select(guard, pointer, e.bytes(std::string(kMaxSpan * 8, '\0'))) : pointer;
}

/// Of the element at `position`, where that matters.
static int64_t alignmentAt(const Emitter &e, const Storage &storage, Int position) {
  if (!e.getTarget().isGpu || storage.isOnStack)
    return 1;
  return std::gcd<int64_t>(e.factsOf(position).multipleOf * byteWidth(storage.element),
                           e.getTarget().vectorBytes);
}

static bool hasMaskedLoads(const Emitter &e, const Storage &storage) {
  return !storage.isOnStack && (e.getTarget().hasAvx512 || (e.getTarget().vectorBytes == 32 &&
                                                            byteWidth(storage.element) >= 4));
}

/// LLVM 22 folds a masked load of AVX-512 into an instruction with the same mask, and may then take
/// it out again as a load with none, which reads past the buffer. A fence costs no instruction, and
/// keeps the two apart. Once test/codegen/masked-loads.mlir passes without it on a processor with
/// AVX-512, it can go.
static Value fenced(Emitter &e, Value loaded, Type stored) {
  int64_t width = Emitter::widthOf(loaded);
  Value whole = e.resize(loaded, std::max(width, 16 / byteWidth(stored)));
  Type floats = Emitter::vectorOf(e.getF32Type(), Emitter::widthOf(whole) * byteWidth(stored) / 4);
  Value bits = LLVM::BitcastOp::create(e, floats, whole);
  bits = LLVM::CallIntrinsicOp::create(e, floats, e.getStringAttr("llvm.arithmetic.fence"), bits)
             .getResult(0);
  return e.resize(LLVM::BitcastOp::create(e, whole.getType(), bits), width);
}

static Value maskedLoad(Emitter &e, Type stored, Value pointer, Value mask) {
  Type type = Emitter::vectorOf(stored, Emitter::widthOf(mask));
  Value loaded = LLVM::MaskedLoadOp::create(
      e, type, pointer, mask, e.zero(type),
      e.getI32IntegerAttr(static_cast<int32_t>(byteWidth(stored))), UnitAttr());
  return e.getTarget().hasAvx512 ? fenced(e, loaded, stored) : loaded;
}

/// The address of each lane. Offsets of 32 bits make a gather one instruction.
static Value laneAddresses(Emitter &e, Value pointer, Type stored, Coord at, int64_t width) {
  pointer = e.offset(pointer, stored, std::exchange(at.base, 0));
  bool isNarrow = !at.varying && llvm::all_of(at.offsets, llvm::isInt<32>);
  return LLVM::GEPOp::create(e, VectorType::get(width, e.pointerType()), stored, pointer,
                             materialize(e, at, width, isNarrow ? e.getI32Type() : e.getI64Type()));
}

static Value predicateOrAll(Emitter &e, const Lanes &lanes) {
  Value predicate = lanes.predicate(e);
  return predicate ? predicate : e.splat(e.integer(e.getI1Type(), 1), lanes.width);
}

static Value loadStored(Emitter &e, const Storage &from, const Coord &at, const Lanes &lanes) {
  Type stored = memoryType(from.element);
  if (!at.varying) {
    Pattern pattern(at, lanes);
    auto address = [&](int64_t offset) {
      return e.offset(from.pointer, stored, e.add(at.base, offset));
    };
    // A slice may have any stride, so the distance can overflow.
    auto distance = static_cast<uint64_t>(pattern.high) - static_cast<uint64_t>(pattern.low);
    auto span = static_cast<int64_t>(std::min<uint64_t>(distance, kMaxSpan)) + 1;
    if (pattern.isContiguous && span > 1 &&
        (lanes.mask || (span < lanes.width && hasMaskedLoads(e, from))))
      return maskedLoad(e, stored, address(pattern.origin), lanes.predicate(e));

    if (span == 1 || (!lanes.mask && span <= kMaxSpan &&
                      span <= std::max(4 * std::ssize(pattern.active), e.nativeLanes()))) {
      Value start = guarded(e, address(pattern.low), lanes.guard);
      Value whole = llvm::has_single_bit<uint64_t>(span) || span > Lanes::kMaxWidth ||
                            !hasMaskedLoads(e, from)
                        ? e.load(Emitter::vectorOf(stored, span), start,
                                 alignmentAt(e, from, e.add(at.base, pattern.low)))
                        : maskedLoad(e, stored, start, Lanes::first(span).predicate(e));
      SmallVector<int32_t> picks(lanes.width, -1);
      for (int64_t lane : pattern.active)
        picks[lane] = static_cast<int32_t>(at.offsetOf(lane) - pattern.low);
      return e.shuffle(whole, picks);
    }
  }
  Type type = Emitter::vectorOf(stored, lanes.width);
  return LLVM::masked_gather::create(e, type,
                                     laneAddresses(e, from.pointer, stored, at, lanes.width),
                                     predicateOrAll(e, lanes), e.zero(type), byteWidth(stored));
}

/// Writes registers to the stack where they are defined, which is outside the loops that read them.
static Storage spill(Emitter &e, const Storage &small) {
  Value pointer = e.spillOnce(small.registers, small.element, [&] { return addressOf(e, small); });
  return {small.element, small.shape, {}, pointer, /*isOnStack=*/true};
}

Value load(Emitter &e, const Storage &from, const Coord &at, const Lanes &lanes) {
  if (!from.registers)
    return fromMemory(e, e.getTarget(), loadStored(e, from, at, lanes), from.element);
  int64_t count = countOf(from);
  if (!at.isConstant() && count > 1)
    return load(e, spill(e, from), at, lanes);
  SmallVector<int32_t> picks(lanes.width, -1);
  for (int64_t lane : lanes.activeLanes())
    if (int64_t position = at.base.constant + at.offsetOf(lane); position >= 0 && position < count)
      picks[lane] = static_cast<int32_t>(position);
  return e.shuffle(from.registers, picks);
}

void store(Emitter &e, Value value, const Storage &to, const Coord &at, const Lanes &lanes) {
  Type stored = memoryType(to.element);
  auto alignment = static_cast<uint32_t>(byteWidth(stored));
  value = toMemory(e, e.getTarget(), value, to.element);
  Pattern pattern(at, lanes);
  if (at.varying || (lanes.mask && !pattern.isContiguous)) {
    LLVM::masked_scatter::create(e, value, laneAddresses(e, to.pointer, stored, at, lanes.width),
                                 predicateOrAll(e, lanes), alignment);
    return;
  }
  auto address = [&](int64_t offset) {
    return e.offset(to.pointer, stored, e.add(at.base, offset));
  };
  // A tail of known length takes plain stores. A masked one is slow before AVX-512, and on any
  // processor it stalls a load of the lanes that it left alone, such as that of the next row.
  if (lanes.mask) {
    LLVM::MaskedStoreOp::create(e, value, address(pattern.origin), lanes.predicate(e), alignment);
    return;
  }
  SmallVector<int32_t> run;
  for (auto [position, lane] : llvm::enumerate(pattern.active)) {
    run.push_back(static_cast<int32_t>(lane));
    if (position + 1 < pattern.active.size() &&
        at.offsetOf(pattern.active[position + 1]) == at.offsetOf(lane) + 1)
      continue;
    int64_t offset = at.offsetOf(run.front());
    e.store(e.shuffle(value, run), address(offset), alignmentAt(e, to, e.add(at.base, offset)));
    run.clear();
  }
}

Storage stackLike(Emitter &e, const Storage &like) {
  Value pointer = e.stack(memoryType(like.element), Lanes::first(countOf(like)).width);
  return {like.element, like.shape, {}, pointer, /*isOnStack=*/true};
}

/// The stack has room for whole vectors, and one wide access there forwards best.
static Index wholeIndex(const Storage &memory) {
  int64_t count = countOf(memory);
  return Index::whole(memory.isOnStack ? Lanes::first(count).width : count);
}

Value loadWhole(Emitter &e, const Storage &from) {
  Index index = wholeIndex(from);
  return load(e, from, index.coords[0], index.lanes);
}

void storeWhole(Emitter &e, Value registers, const Storage &to) {
  Index index = wholeIndex(to);
  store(e, registers, to, index.coords[0], index.lanes);
}

Value addressOf(Emitter &e, const Storage &storage) {
  if (storage.pointer)
    return storage.pointer;
  Storage memory = stackLike(e, storage);
  storeWhole(e, storage.registers, memory);
  return memory.pointer;
}

} // namespace mlir::graph
