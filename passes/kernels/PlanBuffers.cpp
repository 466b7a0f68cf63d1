#include "passes/kernels/BufferPlan.h"
#include "passes/kernels/Lifetimes.h"
#include "passes/kernels/Passes.h"

#include "llvm/ADT/IntEqClasses.h"

#include <map>
#include <queue>

namespace mlir::graph {
#define GEN_PASS_DEF_PLANBUFFERSPASS
#include "passes/kernels/Passes.h.inc"

namespace {

using Hull = std::pair<int64_t, int64_t>;

/// Places blocks so that those whose hulls meet do not overlap, and returns their offsets.
SmallVector<int64_t> placeBlocks(ArrayRef<Hull> hulls, ArrayRef<int64_t> sizes) {
  auto order = llvm::to_vector(llvm::seq<size_t>(hulls.size()));
  llvm::stable_sort(order, [&](size_t a, size_t b) { return hulls[a].first < hulls[b].first; });

  SmallVector<int64_t> offsets(hulls.size());
  std::map<int64_t, int64_t> gaps{{0, std::numeric_limits<int64_t>::max()}}; // start to end
  using Ending = std::pair<int64_t, size_t>;
  std::priority_queue<Ending, std::vector<Ending>, std::greater<>> live;
  for (size_t block : order) {
    for (; !live.empty() && live.top().first < hulls[block].first; live.pop()) {
      int64_t start = offsets[live.top().second];
      int64_t end = start + sizes[live.top().second];
      if (auto after = gaps.extract(end))
        end = after.mapped();
      auto next = gaps.lower_bound(start);
      if (next != gaps.begin() && std::prev(next)->second == start)
        start = std::prev(next)->first;
      gaps[start] = end;
    }
    auto gap = llvm::find_if(gaps, [&](auto g) { return g.second - g.first >= sizes[block]; });
    // Blocks that exhaust the address space lie anywhere: no allocation of the arena can succeed.
    if (gap == gaps.end())
      continue;
    auto [start, end] = *gap;
    gaps.erase(gap);
    if (start + sizes[block] < end)
      gaps[start + sizes[block]] = end;
    offsets[block] = start;
    live.emplace(hulls[block].second, block);
  }
  return offsets;
}

/// Whole cache lines, and never whole pages: streams a page apart evict each other and alias.
int64_t paddedBytes(int64_t bytes) {
  constexpr int64_t line = 64;
  constexpr int64_t page = 4096;
  bytes = std::max(line, llvm::divideCeilSigned(bytes, line) * line);
  return bytes % page == 0 ? bytes + 5 * line : bytes;
}

/// The operands of `op` that must share a slot with some other value.
SmallVector<OpOperand *> sharedOperands(Operation &op) {
  SmallVector<OpOperand *> shared;
  if (isa<WhileOp, YieldOp, func::ReturnOp>(op))
    llvm::append_range(shared, llvm::make_pointer_range(op.getOpOperands()));
  else
    llvm::append_range(shared, llvm::map_range(op.getResults(), tiedOperand));
  llvm::erase_if(shared, [](OpOperand *use) { return !use || livesInRegisters(use->get()); });
  return shared;
}

/// Values that share a slot.
struct Class {
  Lifetime lifetime;
  int64_t bytes = 0;
  bool isDynamic = false;
  bool isSwapped = false;
  std::optional<int64_t> result;
  Device device{};
};

class Planner {
public:
  explicit Planner(func::FuncOp function) : function(function) {}

  void run() {
    isolate(function.front(), 0);
    Lifetimes lifetimes(function);
    formClasses(lifetimes);
    llvm::stable_sort(copies, [](const Copy &a, const Copy &b) { return a.depth > b.depth; });
    for (Copy &copy : copies)
      coalesce(copy, lifetimes);
    assignSlots();
  }

private:
  struct Copy {
    CopyOp op;
    unsigned depth;
    bool isLastUse = false;
  };

  CopyOp addCopy(OpBuilder &b, Location loc, Value input, unsigned depth) {
    CopyOp copy = CopyOp::create(b, loc, input);
    setDevice(copy, deviceOf(input));
    copies.push_back({copy, depth});
    return copy;
  }

  /// Inserts copies until values that must share a slot can, whatever else is live.
  void isolate(Block &block, unsigned depth) {
    auto loop = dyn_cast<WhileOp>(block.getParentOp());
    for (BlockArgument carry : block.getArguments()) {
      if (!loop || livesInRegisters(carry))
        continue;
      auto b = OpBuilder::atBlockBegin(&block);
      CopyOp copy = addCopy(b, loop.getLoc(), carry, depth);
      carry.replaceAllUsesExcept(copy, copy);
    }

    for (Operation &op : block) {
      // The copies that may allocate come first, while the variables are still where they were.
      SmallVector<OpOperand *> shared = sharedOperands(op);
      llvm::stable_sort(shared, [](OpOperand *a, OpOperand *b) {
        return !typeOf(a->get()).hasStaticShape() && typeOf(b->get()).hasStaticShape();
      });
      for (OpOperand *operand : shared) {
        OpBuilder b(&op);
        operand->set(addCopy(b, op.getLoc(), operand->get(), depth));
      }
      if (isa<WhileOp, CondOp>(op)) {
        for (Region &region : op.getRegions())
          isolate(region.front(), depth + (isa<WhileOp>(op) ? 1 : 0));
      }
      llvm::append_range(results, llvm::make_filter_range(op.getResults(), needsSlot));
    }
  }

  void formClasses(const Lifetimes &lifetimes) {
    auto add = [&](Value value) {
      if (!ids.try_emplace(value, classes.size()).second)
        return;
      RankedTensorType type = typeOf(value);
      classes.push_back({lifetimes.of(value), type.hasStaticShape() ? staticBytes(type) : 0,
                         !type.hasStaticShape()});
      classes.back().device = deviceOf(value);
      leaders.grow(classes.size());
    };
    auto tie = [&](Value result, Value other) {
      add(other);
      merge(result, other);
    };
    for (const Copy &copy : copies)
      add(copy.op->getResult(0));
    for (OpResult result : results) {
      add(result);
      unsigned index = result.getResultNumber();
      if (auto loop = dyn_cast<WhileOp>(result.getOwner())) {
        tie(result, loop.getInits()[index]);
        tie(result, loop.getCarryArgs()[index]);
        tie(result, loop.getYieldedCarries()[index]);
      } else if (auto cond = dyn_cast<CondOp>(result.getOwner())) {
        for (Region &branch : cond.getBranches())
          tie(result, branch.front().back().getOperand(index));
      } else if (OpOperand *tied = tiedOperand(result)) {
        tie(result, tied->get());
      }
    }
    for (auto [index, value] : llvm::enumerate(function.front().back().getOperands()))
      if (needsSlot(value) && typeOf(value).hasStaticShape())
        classOf(value).result = index;
  }

  unsigned leaderOf(Value value) const { return leaders.findLeader(ids.lookup(value)); }
  Class &classOf(Value value) { return classes[leaderOf(value)]; }

  void merge(Value a, Value b) {
    unsigned first = leaderOf(a);
    unsigned second = leaderOf(b);
    if (first == second)
      return;
    unsigned leader = leaders.join(first, second);
    Class &kept = classes[leader];
    const Class &lost = classes[first + second - leader];
    kept.lifetime.add(lost.lifetime);
    kept.bytes = std::max(kept.bytes, lost.bytes);
    kept.isDynamic |= lost.isDynamic;
    kept.isSwapped |= lost.isSwapped;
    kept.result = kept.result ? kept.result : lost.result;
  }

  void coalesce(Copy &copy, const Lifetimes &lifetimes) {
    Value input = copy.op.getInput();
    if (!needsSlot(input) || leaderOf(input) == leaderOf(copy.op))
      return;
    Class &from = classOf(input);
    Class &to = classOf(copy.op);
    // The caller's memory can neither grow nor be exchanged.
    bool isMovable = from.isDynamic || to.isDynamic || from.isSwapped || to.isSwapped;
    // A static value in a cell would be allocated by an op that has no fallback.
    bool hidesAllocation = from.isDynamic != to.isDynamic && lifetimes.hasFallbacks();
    if (!from.lifetime.overlaps(to.lifetime) && !((from.result || to.result) && isMovable) &&
        !hidesAllocation)
      return merge(input, copy.op);

    copy.isLastUse = !from.lifetime.contains(lifetimes.startOf(copy.op) + 1);
    if (copy.isLastUse && copy.depth > 0)
      from.isSwapped = to.isSwapped = true;
  }

  void assignSlots() {
    // Slots that swap keep each other's memory, so all of it is reserved while any is live.
    llvm::IntEqClasses rings(classes.size());
    for (Copy &copy : copies) {
      if (!copy.isLastUse || leaderOf(copy.op.getInput()) == leaderOf(copy.op))
        continue;
      const Class &from = classOf(copy.op.getInput());
      const Class &to = classOf(copy.op);
      copy.op.setSwap(from.isDynamic == to.isDynamic && !from.result && !to.result);
      if (copy.op.getSwap() && !from.isDynamic)
        rings.join(leaderOf(copy.op.getInput()), leaderOf(copy.op));
    }
    auto isLeader = [&](unsigned id) { return leaders.findLeader(id) == id; };
    auto slotClasses = llvm::filter_to_vector(llvm::seq<unsigned>(classes.size()), isLeader);
    SmallVector<Lifetime> reserved(classes.size());
    for (unsigned id : slotClasses)
      reserved[rings.findLeader(id)].add(classes[id].lifetime);

    BufferPlan plan;
    DenseMap<unsigned, int64_t> slotOfClass;
    for (unsigned id : slotClasses) {
      const Class &c = classes[id];
      slotOfClass[id] = static_cast<int64_t>(plan.slots.size());
      using enum Slot::Kind;
      plan.slots.push_back({c.result      ? Result
                            : c.isDynamic ? Cell
                                          : Arena,
                            c.result.value_or(0), c.bytes, c.device});
    }
    // Each device has an arena of its own, and cells that follow those of the devices before it.
    SetVector<Device> devices;
    for (const Slot &slot : plan.slots)
      devices.insert(slot.device);
    int64_t cells = 0;
    for (Device device : devices) {
      for (Slot::Kind kind : {Slot::Kind::Arena, Slot::Kind::Cell}) {
        SmallVector<Slot *> slots;
        SmallVector<Hull> hulls;
        SmallVector<int64_t> sizes;
        for (auto [slot, id] : llvm::zip(plan.slots, slotClasses)) {
          if (slot.kind != kind || slot.device != device)
            continue;
          slots.push_back(&slot);
          hulls.push_back(reserved[rings.findLeader(id)].hull());
          sizes.push_back(kind == Slot::Kind::Cell ? 1 : paddedBytes(slot.bytes));
        }
        int64_t first = kind == Slot::Kind::Cell ? cells : 0;
        for (auto [slot, place] : llvm::zip(slots, placeBlocks(hulls, sizes))) {
          slot->place = first + place;
          if (kind == Slot::Kind::Cell)
            cells = std::max(cells, slot->place + 1);
        }
      }
    }

    auto needless = llvm::filter_to_vector(copies, [&](Copy copy) {
      return needsSlot(copy.op.getInput()) && leaderOf(copy.op.getInput()) == leaderOf(copy.op);
    });
    for (Copy copy : needless) {
      copy.op.replaceAllUsesWith(copy.op.getInput());
      copy.op.erase();
    }
    plan.write(function, [&](Value value) { return slotOfClass.lookup(leaderOf(value)); });
  }

  func::FuncOp function;
  SmallVector<Copy> copies;
  SmallVector<OpResult> results;
  DenseMap<Value, unsigned> ids;
  SmallVector<Class> classes;
  llvm::IntEqClasses leaders;
};

struct PlanBuffersPass : impl::PlanBuffersPassBase<PlanBuffersPass> {
  void runOnOperation() override {
    if (failed(verifyFused(getOperation())))
      return signalPassFailure();
    Planner(getOperation()).run();
  }
};

} // namespace
} // namespace mlir::graph
