#include "compiler/codegen/host/Parts.h"

#include "compiler/codegen/common/RuntimeCalls.h"
#include "runtime/abi.h"

#include "mlir/IR/Dominance.h"
#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::graph {
namespace {

/// Below this many parts, cutting saves less than it adds.
constexpr size_t kLeastParts = 4;
constexpr uint64_t kCacheLine = 64;

/// Whether `op` stands for a constant or an address, which each block can make for itself.
bool isRemade(Operation &op) {
  return isa<LLVM::ConstantOp, LLVM::ZeroOp, LLVM::PoisonOp, LLVM::AddressOfOp, LLVM::AllocaOp>(op);
}

size_t lengthOf(Block &block) { return llvm::count_if(block, std::not_fn(isRemade)); }

/// A power of two that is at least the size of `type` and its alignment, on any target.
uint64_t roomFor(Type type) {
  if (auto vector = dyn_cast<VectorType>(type))
    return llvm::PowerOf2Ceil(vector.getNumElements() * roomFor(vector.getElementType()));
  if (auto fields = dyn_cast<LLVM::LLVMStructType>(type)) {
    uint64_t end = 1;
    for (Type field : fields.getBody())
      end = llvm::alignTo(end, roomFor(field)) + roomFor(field);
    return llvm::PowerOf2Ceil(end);
  }
  return type.isIntOrFloat() ? llvm::PowerOf2Ceil(llvm::divideCeil(type.getIntOrFloatBitWidth(), 8))
                             : sizeof(void *);
}

/// A part takes the shared block and the number of the door to enter by. It ends by a tail call of
/// the next part, or returns what the function would.
class Cutter {
public:
  Cutter(Emitter &e, LLVM::LLVMFuncOp function, size_t partOps)
      : e(e), function(function), b(function.getLoc(), function.getContext()),
        entrance(&function.front()) {
    for (Block &block : llvm::make_early_inc_range(function))
      shorten(block, partOps);
    distribute(partOps);
    doorTo(entrance);
    for (Part &part : parts)
      addExits(part);
    for (Part &part : parts)
      addDoors(part);
    for (Part &part : parts)
      passValues(part);
  }

  /// Gives the function a body that runs its parts.
  void finish(bool isEntry) {
    LLVM::LLVMFunctionType type = function.getFunctionType();
    auto run = [&](Value shared, ValueRange arguments) {
      b.setInsertionPointToEnd(e.getBlock());
      return jump(entrance, arguments, shared).getResults();
    };
    auto bytes = static_cast<int64_t>(llvm::alignTo(sharedBytes, kCacheLine));
    e.setLoc(function.getLoc());
    LLVM::LLVMFuncOp whole =
        e.function("whole", type.getReturnType(), type.getParams(), [&](ValueRange arguments) {
          if (!isEntry) {
            LLVM::ReturnOp::create(e, run(e.stack(e.getI8Type(), bytes), arguments));
            return;
          }
          RuntimeCalls runtime(e, arguments.front());
          Value shared = runtime.allocate(bytes, runtime.where());
          Value refused = e.integer(e.getI32Type(), GJ_OUT_OF_MEMORY);
          LLVM::ReturnOp::create(e, e.when(e.isNotZero(shared), refused, [&] {
            Values status = run(shared, arguments);
            runtime.release(shared);
            return status;
          }));
        });
    function.getBody().takeBody(whole.getBody());
    whole.erase();
  }

private:
  struct Door {
    int32_t number;
    /// Where the arguments of its block wait.
    SmallVector<uint64_t> places;
  };

  struct Part {
    LLVM::LLVMFuncOp function;
    llvm::MapVector<Block *, Door> doors;
  };

  void shorten(Block &block, size_t partOps) {
    SmallVector<Operation *> cuts;
    size_t length = 0;
    for (Operation &op : llvm::make_early_inc_range(block)) {
      if (isRemade(op))
        op.moveBefore(&remade, remade.end());
      else if (++length % partOps == 0)
        cuts.push_back(&op);
    }
    for (Operation *cut : llvm::reverse(cuts)) {
      Block *rest = block.splitBlock(cut);
      b.setInsertionPointToEnd(&block);
      LLVM::BrOp::create(b, rest);
    }
  }

  /// Blocks lie in the order of the program, so a run of them has few edges that leave it.
  void distribute(size_t partOps) {
    auto blocks = llvm::to_vector(llvm::make_pointer_range(function.getBody()));
    DenseMap<Block *, size_t> numbers;
    SmallVector<size_t> starts{0};
    BitVector isInShortLoop(blocks.size());
    for (auto [i, block] : llvm::enumerate(blocks)) {
      numbers[block] = i;
      starts.push_back(starts.back() + lengthOf(*block));
      for (Block *next : block->getSuccessors())
        if (numbers.contains(next) && starts.back() - starts[numbers[next]] <= partOps)
          isInShortLoop.set(numbers[next] + 1, i + 1);
    }

    size_t first = 0;
    for (auto [i, block] : llvm::enumerate(blocks)) {
      if (i == 0 || starts[i] - starts[first] >= (isInShortLoop[i] ? 3 : 1) * partOps) {
        first = i;
        parts.push_back({e.function("part", function.getFunctionType().getReturnType(),
                                    {e.pointerType(), e.getI32Type()}, [](ValueRange) {})});
        parts.back().function.setNoInline(true);
      }
      Region &body = parts.back().function.getBody();
      block->moveBefore(&body, body.end());
      partOf[block] = parts.size() - 1;
    }
  }

  uint64_t reserve(uint64_t bytes, uint64_t alignment) {
    uint64_t place = llvm::alignTo(sharedBytes, std::min(alignment, kCacheLine));
    sharedBytes = place + bytes;
    return place;
  }
  uint64_t reserve(Type type) { return reserve(roomFor(type), roomFor(type)); }

  /// The shared block of the part that is being written.
  Value shared() { return b.getBlock()->getParent()->getArgument(0); }

  Value addressOf(uint64_t place, Value block) {
    Value offset = LLVM::ConstantOp::create(b, b.getI64Type(), static_cast<int64_t>(place));
    return LLVM::GEPOp::create(b, block.getType(), b.getI8Type(), block, offset);
  }
  Value load(Type type, uint64_t place) {
    return LLVM::LoadOp::create(b, type, addressOf(place, shared()), /*alignment=*/1);
  }
  void store(Value value, uint64_t place, Value block) {
    LLVM::StoreOp::create(b, value, addressOf(place, block), /*alignment=*/1);
  }

  const Door &doorTo(Block *block) {
    auto &doors = parts[partOf.at(block)].doors;
    auto [entry, isNew] = doors.insert({block, {static_cast<int32_t>(doors.size())}});
    if (isNew)
      for (Type type : block->getArgumentTypes())
        entry->second.places.push_back(reserve(type));
    return entry->second;
  }

  LLVM::CallOp jump(Block *target, ValueRange arguments, Value block) {
    const Door &door = doorTo(target);
    for (auto [argument, place] : llvm::zip_equal(arguments, door.places))
      store(argument, place, block);
    Value number = LLVM::ConstantOp::create(b, b.getI32Type(), door.number);
    return LLVM::CallOp::create(b, parts[partOf.at(target)].function, ValueRange{block, number});
  }

  Block *addBlock(Part &part, TypeRange arguments = {}) {
    Region &body = part.function.getBody();
    return b.createBlock(&body, body.end(), arguments,
                         SmallVector<Location>(arguments.size(), b.getLoc()));
  }

  void addExits(Part &part) {
    Region &body = part.function.getBody();
    llvm::MapVector<Block *, SmallVector<BlockOperand *>> leaving;
    for (Block &block : llvm::drop_begin(body))
      for (BlockOperand &edge : block.back().getBlockOperands())
        if (edge.get()->getParent() != &body)
          leaving[edge.get()].push_back(&edge);
    for (auto &[target, edges] : leaving) {
      Block *exit = addBlock(part, target->getArgumentTypes());
      LLVM::CallOp call = jump(target, exit->getArguments(), shared());
      call.setTailCallKind(LLVM::TailCallKind::MustTail);
      LLVM::ReturnOp::create(b, call.getResults());
      for (BlockOperand *edge : edges)
        edge->set(exit);
    }
  }

  void addDoors(Part &part) {
    SmallVector<Block *> ways;
    for (auto &[target, door] : part.doors) {
      ways.push_back(addBlock(part));
      Values arguments;
      for (auto [type, place] : llvm::zip_equal(target->getArgumentTypes(), door.places))
        arguments.push_back(load(type, place));
      LLVM::BrOp::create(b, arguments, target);
    }
    b.setInsertionPointToEnd(&part.function.front());
    if (ways.empty()) {
      LLVM::UnreachableOp::create(b);
      return;
    }
    Block *last = ways.pop_back_val();
    LLVM::SwitchOp::create(b, part.function.getArgument(1), last, ValueRange(),
                           llvm::to_vector(llvm::seq<int32_t>(ways.size())), ways,
                           SmallVector<ValueRange>(ways.size()));
  }

  /// A value goes through memory to each use that can be reached through a door without passing its
  /// definition again.
  void passValues(Part &part) {
    DominanceInfo dominance;
    for (Block &block : part.function) {
      DenseMap<Value, Value> fetched;
      for (Operation &op : block) {
        for (OpOperand &use : op.getOpOperands()) {
          Block *home = use.get().getParentBlock();
          if (home->getParent() == block.getParent() && dominance.dominates(home, &block))
            continue;
          Value &local = fetched[use.get()];
          if (!local) {
            b.setInsertionPoint(&op);
            local = fetch(use.get());
          }
          use.set(local);
        }
      }
    }
  }

  Value fetch(Value value) {
    auto slot = value.getDefiningOp<LLVM::AllocaOp>();
    if (!slot && value.getParentBlock() == &remade)
      return b.clone(*value.getDefiningOp())->getResult(0);
    auto [entry, isNew] = places.try_emplace(value);
    if (isNew && slot) {
      uint64_t count = Emitter::intOf(slot.getArraySize()).constant;
      entry->second = reserve(count * roomFor(slot.getElemType()), *slot.getAlignment());
    } else if (isNew) {
      entry->second = reserve(value.getType());
      OpBuilder::InsertionGuard guard(b);
      b.setInsertionPointAfterValue(value);
      store(value, entry->second, shared());
    }
    return slot ? addressOf(entry->second, shared()) : load(value.getType(), entry->second);
  }

  Emitter &e;
  LLVM::LLVMFuncOp function;
  ImplicitLocOpBuilder b;
  /// The ops that `isRemade`, until nothing uses them.
  Block remade;
  Block *entrance;
  std::vector<Part> parts;
  DenseMap<Block *, size_t> partOf;
  DenseMap<Value, uint64_t> places;
  uint64_t sharedBytes = 1;
};

} // namespace

void cutIntoParts(Emitter &e, LLVM::LLVMFuncOp function, size_t partOps, bool isEntry) {
  // A jump between parts is a tail call, which cannot give a result that is returned in memory.
  if (!isa<IntegerType, LLVM::LLVMVoidType>(function.getFunctionType().getReturnType()))
    return;
  size_t length = 0;
  for (Block &block : function)
    length += lengthOf(block);
  if (partOps > 0 && length > kLeastParts * partOps)
    Cutter(e, function, partOps).finish(isEntry);
}

} // namespace mlir::graph
