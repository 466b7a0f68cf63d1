#include "passes/kernels/BufferPlan.h"
#include "passes/kernels/Fallbacks.h"
#include "passes/kernels/Passes.h"

#include "llvm/ADT/IntEqClasses.h"

namespace mlir::graph {
#define GEN_PASS_DEF_VERIFYBUFFERSPASS
#include "passes/kernels/Passes.h.inc"

namespace {

/// The value that each slot is sure to hold.
using Contents = DenseMap<int64_t, Value>;

class Simulator {
public:
  Simulator(func::FuncOp function, const BufferPlan &plan)
      : plan(plan), fallbacks(findFallbacks(function)), rings(plan.slots.size()),
        ringMembers(plan.slots.size()) {
    function.walk([&](CopyOp copy) {
      if (copy.getSwap() && needsSlot(copy.getInput()) && needsSlot(copy) &&
          plan.slots[slotOf(copy)].kind == Slot::Kind::Arena)
        rings.join(slotOf(copy.getInput()), slotOf(copy));
    });
    for (size_t slot = 0; slot < plan.slots.size(); ++slot)
      ringMembers[rings.findLeader(slot)].push_back(plan.slots[slot]);
  }

  LogicalResult run(Block &block, Contents &contents) {
    for (Operation &op : block) {
      auto recv = dyn_cast<RecvOp>(op);
      ValueRange read = recv ? recv.getInput().getDefiningOp()->getOperands() : op.getOperands();
      if (!isa<DimOp>(op) && failed(checkReads(&op, read, contents)))
        return failure();
      LogicalResult status = isa<WhileOp>(op)  ? runLoop(cast<WhileOp>(op), contents)
                             : isa<CondOp>(op) ? runCond(cast<CondOp>(op), contents)
                                               : runSimple(&op, contents);
      PollOp fallback = fallbacks.lookup(&op);
      if (failed(status) || (fallback && failed(checkReads(&op, fallback.getSaved(), contents))))
        return failure();
    }
    return success();
  }

private:
  static bool overlap(const Slot &a, const Slot &b) {
    if (a.kind != b.kind || a.device != b.device)
      return false;
    if (a.kind != Slot::Kind::Arena)
      return a.place == b.place;
    return a.place < b.place + b.bytes && b.place < a.place + a.bytes;
  }

  /// Slots that swap may each be in the memory of any of them, though never in the same.
  bool mayOverlap(int64_t a, int64_t b) const {
    unsigned first = rings.findLeader(a);
    unsigned second = rings.findLeader(b);
    if (first == second && a == b)
      return true;
    for (const Slot &x : ringMembers[first])
      for (const Slot &y : ringMembers[second])
        if (&x != &y && overlap(x, y))
          return true;
    return false;
  }

  void write(Value value, Contents &contents) const {
    int64_t slot = slotOf(value);
    if (slot < 0)
      return;
    for (auto entry = contents.begin(); entry != contents.end(); ++entry)
      if (mayOverlap(slot, entry->first))
        contents.erase(entry);
    contents[slot] = value;
  }

  static LogicalResult checkReads(Operation *op, ValueRange values, const Contents &contents) {
    for (Value value : values) {
      if (!needsSlot(value) || contents.lookup(slotOf(value)) == value)
        continue;
      InFlightDiagnostic error = op->emitOpError("needs a value of slot ")
                                 << slotOf(value) << " that may have been overwritten";
      error.attachNote(value.getLoc()) << "defined here";
      return error;
    }
    return success();
  }

  static LogicalResult checkTied(Operation *op, ValueRange sources, ValueRange targets) {
    for (auto [source, target] : llvm::zip(sources, targets))
      if (slotOf(source) != slotOf(target))
        return op->emitOpError("must pass on a value in slot ")
               << slotOf(target) << ", but it is in slot " << slotOf(source);
    return success();
  }

  LogicalResult runSimple(Operation *op, Contents &contents) const {
    auto fusion = dyn_cast<FusionOp>(op);
    SmallVector<bool> aligned =
        fusion ? alignedInputs(fusion) : SmallVector<bool>(op->getNumOperands());
    for (OpResult result : op->getResults()) {
      if (!needsSlot(result))
        continue;
      OpOperand *tied = tiedOperand(result);
      if (tied && failed(checkTied(op, tied->get(), result)))
        return failure();
      for (OpOperand &operand : op->getOpOperands()) {
        int64_t slot = slotOf(operand.get());
        if (slot < 0 || &operand == tied || !mayOverlap(slot, slotOf(result)))
          continue;
        if (slot != slotOf(result) || !aligned[operand.getOperandNumber()] ||
            !isWrittenInStep(result))
          return op->emitOpError("writes result ")
                 << result.getResultNumber() << " over operand " << operand.getOperandNumber()
                 << " while reading it";
      }
      write(result, contents);
    }
    if (auto copy = dyn_cast<CopyOp>(op); copy && copy.getSwap())
      contents.erase(slotOf(copy.getInput()));
    if (isa<func::ReturnOp>(op))
      return checkResults(op);
    return checkReads(op, op->getResults(), contents);
  }

  LogicalResult checkResults(Operation *op) const {
    for (auto [index, value] : llvm::enumerate(op->getOperands())) {
      if (livesInRegisters(value))
        continue;
      const Slot *slot = needsSlot(value) ? &plan.slots[slotOf(value)] : nullptr;
      if (!slot || (typeOf(value).hasStaticShape() ? slot->kind != Slot::Kind::Result ||
                                                         slot->place != static_cast<int64_t>(index)
                                                   : llvm::count(op->getOperands(), value) != 1))
        return op->emitOpError("result ") << index << " is not in memory that the caller gets";
    }
    return success();
  }

  static void intersect(Contents &contents, const Contents &other) {
    for (auto entry = contents.begin(); entry != contents.end(); ++entry)
      if (other.lookup(entry->first) != entry->second)
        contents.erase(entry);
  }

  static void rename(ValueRange values, Contents &contents) {
    for (Value value : values)
      if (needsSlot(value))
        contents[slotOf(value)] = value;
  }

  LogicalResult runLoop(WhileOp loop, Contents &contents) {
    if (failed(checkTied(loop, loop.getInits(), loop.getResults())) ||
        failed(checkTied(loop.getYield(), loop.getYieldedCarries(), loop.getResults())))
      return failure();
    // A later trip finds only what no trip overwrites.
    loop.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
      for (Value result : op->getResults())
        write(result, contents);
      if (auto copy = dyn_cast<CopyOp>(op); copy && copy.getSwap())
        contents.erase(slotOf(copy.getInput()));
      return isa<FusionOp>(op) ? WalkResult::skip() : WalkResult::advance();
    });
    Contents before = contents;
    for (auto entry = before.begin(); entry != before.end(); ++entry)
      if (loop.getBody().isAncestor(entry->second.getParentRegion()))
        contents.erase(entry->first);
    Contents inside = contents;
    rename(loop.getCarryArgs(), inside);
    if (failed(run(loop.getBlock(), inside)))
      return failure();
    rename(loop.getResults(), contents);
    return success();
  }

  LogicalResult runCond(CondOp cond, Contents &contents) {
    const Contents before = contents;
    for (Region &branch : cond.getBranches()) {
      Contents inside = before;
      Operation *yield = &branch.front().back();
      if (failed(run(branch.front(), inside)) ||
          failed(checkTied(yield, yield->getOperands(), cond.getResults())))
        return failure();
      intersect(contents, inside);
    }
    rename(cond.getResults(), contents);
    return success();
  }

  const BufferPlan &plan;
  DenseMap<Operation *, PollOp> fallbacks;
  llvm::IntEqClasses rings;
  SmallVector<SmallVector<Slot, 1>> ringMembers;
};

struct VerifyBuffersPass : impl::VerifyBuffersPassBase<VerifyBuffersPass> {
  void runOnOperation() override {
    FailureOr<BufferPlan> plan = BufferPlan::read(getOperation());
    Contents contents;
    if (failed(plan) ||
        failed(Simulator(getOperation(), *plan).run(getOperation().front(), contents)))
      return signalPassFailure();
    markAllAnalysesPreserved();
  }
};

} // namespace
} // namespace mlir::graph
