// Ops are visited from last to first, so each knows all that is demanded of it: by which kernels,
// at which indices, how often. A kernel never moves once it is made, and takes in only ops that
// stand before it. So order alone shows that a fusion is legal, and no cycle can form.

#include "passes/kernels/Grouping.h"

#include "dialect/Builder.h"
#include "passes/kernels/Access.h"

#include "mlir/Transforms/RegionUtils.h"

namespace mlir::graph {
namespace {

// These keep the code of a kernel, and the depth of the recursion that emits it, bounded.
constexpr size_t kMaxMembers = 160;
constexpr size_t kMaxRoots = 16;
constexpr size_t kMaxRemapCopies = 12;
constexpr size_t kMaxElementwiseCopies = 4;

// A cheap op is computed again rather than stored, within these limits.
constexpr double kMaxRepeats = 3;
constexpr unsigned kMaxRepeatedOps = 4;

/// What a kernel needs of the ops that it takes in. Each form is stricter than the one before.
enum class Form : uint8_t {
  Any,
  /// Addressed by a flat index, as under a reshape that merges axes.
  Flat,
  /// A buffer with strides, as the left operand of a matmul.
  Strided,
  /// Both: a contiguous part of a buffer.
  Dense,
  /// A whole buffer.
  Stored,
};

/// One way in which a kernel reads a value.
struct Demand {
  Group *group;
  /// Equal for demands that index alike; 0 if the index is that of the kernel's domain.
  unsigned path = 0;
  /// How often an element is read, on average.
  double reads = 1;
  Form form = Form::Any;
  /// How many ops between the root and here are computed more than once.
  unsigned repeatedOps = 0;
  /// Whether it is for a matmul on a GPU. That reads each element into shared memory for many uses,
  /// so it can afford to split an index or widen a float.
  bool isStaged = false;
};

/// Whether `op` makes a large tensor out of next to nothing.
bool isFree(Operation *op) {
  return isa<IotaOp>(op) || (isa<BroadcastOp>(op) && isSmall(op->getOperand(0)));
}

/// Whether a GPU's library should get the chance to compute `matmul`. A convolution is better off
/// reading its windows in place.
bool suitsLibrary(MatmulOp matmul) {
  auto readsWindows = [](Value factor) {
    Operation *op = factor.getDefiningOp();
    while (isa_and_present<ReshapeOp, TransposeOp, CastOp, ConvertOp>(op))
      op = op->getOperand(0).getDefiningOp();
    return isa_and_present<WindowsOp>(op);
  };
  double columns = static_cast<double>(matmul.getType().getShape().back());
  return !readsWindows(matmul.getLhs()) && !readsWindows(matmul.getRhs()) &&
         (columns < 0 || estimateElements(matmul.getLhs()) * columns >= kLibraryProduct);
}

/// Whether a kernel anchored at `op` must visit some axis in order, or has no loop at all.
bool standsAlone(Operation *op) {
  return isa<ScatterOp, CumulativeOp, OverlapAddOp>(op) ||
         (isPointwise(op) && livesInRegisters(op->getResult(0)));
}

class Grouper {
public:
  std::deque<Group> run(func::FuncOp function) {
    SmallVector<Operation *> ops;
    function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
      positions[op] = ops.size();
      ops.push_back(op);
      survey(op);
      return isa<FusionOp>(op) ? WalkResult::skip() : WalkResult::advance();
    });
    for (Operation *op : ops)
      findDeadline(op);
    for (Operation *op : llvm::reverse(ops))
      visit(op);
    return std::move(groups);
  }

private:
  size_t positionOf(const Group *group) const { return positions.lookup(group->anchor); }

  /// The buffer that `tensor` is, under other shapes.
  static Value sourceOf(Value tensor) {
    while (isa_and_present<ReshapeOp, CastOp>(tensor.getDefiningOp()))
      tensor = tensor.getDefiningOp()->getOperand(0);
    return tensor;
  }

  /// Gathers what a decision needs to know of the ops before it.
  void survey(Operation *op) {
    auto overwrites = [&](Value tensor) { overwritten[sourceOf(tensor)].push_back(positions[op]); };
    if (updatedOperand(op) || isa<GrowOp>(op))
      overwrites(op->getOperand(0));
    else if (auto loop = dyn_cast<LoopOp>(op))
      llvm::for_each(loop.getInits(), overwrites);
    else if (isa<CondOp>(op))
      visitUsedValuesDefinedAbove(op->getRegions(), [&](OpOperand *use) {
        if (llvm::is_contained(op->getResultTypes(), use->get().getType()))
          overwrites(use->get());
      });

    if (!isPointwise(op) || isa<ConstantOp, IotaOp>(op) || livesInRegisters(op->getResult(0)))
      return;
    bool flat = isa<BroadcastOp>(op) ? estimateElements(op->getOperand(0)) == 1
                                     : op->hasTrait<Elementwise>() || isDense(op);
    if (!flat || llvm::any_of(op->getOperands(), [&](Value v) { return shaped.contains(v); }))
      shaped.insert(op->getResult(0));
  }

  void findDeadline(Operation *op) {
    if (!isPointwise(op) || livesInRegisters(op->getResult(0)))
      return;
    size_t deadline = SIZE_MAX;
    for (Value operand :
         llvm::make_filter_range(op->getOperands(), std::not_fn(livesInRegisters))) {
      ArrayRef<size_t> updates = overwritten[sourceOf(operand)];
      const auto *next = llvm::upper_bound(updates, positions.lookup(op));
      deadline = std::min({deadline, deadlines.lookup_or(operand, SIZE_MAX),
                           next == updates.end() ? SIZE_MAX : *next});
    }
    deadlines[op->getResult(0)] = deadline;
  }

  void visit(Operation *op) {
    bool isKernelOp =
        isPointwise(op) || isReduction(op) || updatedOperand(op) || isa<MatmulOp, OverlapAddOp>(op);
    if (!isKernelOp || isRegisterOp(op) || isa<ConstantOp>(op))
      return leaveInPlace(op);
    if (standsAlone(op))
      return addRoot(op, startGroup(op));
    if (op->hasTrait<Elementwise>())
      return visitElementwise(op);
    if (isPointwise(op))
      return visitRemap(op);
    if (auto matmul = dyn_cast<MatmulOp>(op))
      return visitMatmul(matmul);
    if (auto update = dyn_cast<UpdateSliceOp>(op); update && extendChain(update))
      return;
    Group *group = siblingOf(op);
    addRoot(op, group ? group : startGroup(op));
  }

  void leaveInPlace(Operation *op) {
    for (Value operand : op->getOperands())
      neededAt[operand] = positions[op];
  }

  void visitElementwise(Operation *op) {
    Value result = op->getResult(0);
    SmallVector<Demand> wanted = demands.lookup(result);
    double reads = 0;
    unsigned repeatedOps = 0;
    bool possible = !neededAt.contains(result) && wanted.size() <= kMaxElementwiseCopies;
    for (const Demand &demand : wanted) {
      possible &= canTake(demand, op);
      reads += demand.reads;
      repeatedOps = std::max(repeatedOps, demand.repeatedOps);
    }
    bool repeats = reads > 1.01;
    if (possible &&
        (!repeats || (isCheap(op) && reads <= kMaxRepeats && repeatedOps < kMaxRepeatedOps))) {
      for (Demand demand : wanted) {
        demand.repeatedOps += repeats ? 1 : 0;
        admit(op, demand);
      }
      return;
    }
    Group *group = firstUserOf(op);
    if (!group)
      group = siblingOf(op);
    addRoot(op, group ? group : startGroup(op));
  }

  /// Computing `op` again reads no more memory than loading its result would.
  static bool isCheap(Operation *op) {
    llvm::SmallDenseSet<Value> large;
    for (Value operand : op->getOperands())
      if (!operand.getDefiningOp<BroadcastOp>())
        large.insert(operand);
    return estimateCost(op) <= 1 && large.size() <= 1;
  }

  void visitRemap(Operation *op) {
    Value result = op->getResult(0);
    llvm::MapVector<Group *, SmallVector<Demand, 2>> byGroup;
    for (const Demand &demand : demands.lookup(result))
      byGroup[demand.group].push_back(demand);

    bool stored = neededAt.contains(result);
    // What is slow to read is read once.
    bool slow = movesLastAxis(op) || isa<GatherOp>(op);
    for (auto &[group, wanted] : byGroup) {
      bool possible = (isFree(op) || wanted.size() <= kMaxRemapCopies) &&
                      llvm::all_of(wanted, [&](const Demand &demand) {
                        return canTake(demand, op) && !(slow && demand.reads > kMaxRepeats);
                      });
      if (!possible) {
        stored = true;
        continue;
      }
      for (const Demand &demand : wanted)
        admit(op, demand);
    }
    if (!stored)
      return;
    // A reshape of a buffer is the same buffer.
    if (isa<ReshapeOp, CastOp>(op) && !livesInRegisters(op->getOperand(0)) &&
        !isView(op->getOperand(0)))
      return leaveInPlace(op);
    addRoot(op, startGroup(op));
  }

  static bool isView(Value tensor) {
    Operation *op = tensor.getDefiningOp();
    return op && op->hasTrait<Remap>() && isDense(op) && sourceOf(tensor).getDefiningOp<SliceOp>();
  }

  void visitMatmul(MatmulOp matmul) {
    Group *group = firstUserOf(matmul);
    if (!group || group->hasMatmul || isReduction(group->anchor)) {
      group = startGroup(matmul);
    } else if (!neededAt.contains(matmul) && demands.lookup(matmul).size() == 1) {
      return admit(matmul, {group});
    }
    addRoot(matmul, group);
  }

  /// Whether the kernel of `demand` can compute `op` rather than load it.
  bool canTake(const Demand &demand, Operation *op) const {
    Value result = op->getResult(0);
    if (deviceOf(op) != deviceOf(demand.group->anchor))
      return false;
    if (demand.isStaged && widensHalves(op))
      return true;
    switch (demand.form) {
    case Form::Stored:
      return false;
    case Form::Dense:
      if (!isDense(op))
        return false;
      break;
    case Form::Strided:
      if (!isa<SliceOp, TransposeOp, ReshapeOp, CastOp, BroadcastOp, WindowsOp>(op))
        return false;
      break;
    case Form::Flat:
      if (shaped.contains(result) && !isDense(op))
        return false;
      break;
    case Form::Any:
      break;
    }
    if (isFree(op))
      return true;
    if (demand.group->members.size() >= kMaxMembers)
      return false;
    // Work does not move into a loop.
    if (op->getBlock() != demand.group->anchor->getBlock() &&
        (!op->hasTrait<Remap>() || isa<ConcatOp>(op) || movesLastAxis(op)))
      return false;
    // Reading a part of a buffer after an update of it would force a copy of the whole.
    return !isa<SliceOp, GatherOp>(op) || deadlines.lookup(result) > positionOf(demand.group);
  }

  /// Whether `op` may be stored by `group`, in time for all other users.
  bool canJoin(Operation *op, const Group *group) const {
    Value result = op->getResult(0);
    if (group->anchor->getBlock() != op->getBlock() || standsAlone(group->anchor) ||
        deviceOf(group->anchor) != deviceOf(op) || group->members.size() >= kMaxMembers ||
        group->roots.size() >= kMaxRoots ||
        neededAt.lookup_or(result, SIZE_MAX) < positionOf(group))
      return false;
    return llvm::all_of(demands.lookup(result), [&](const Demand &demand) {
      return demand.group == group ? demand.path == 0 && isPointwiseOrMatmul(op)
                                   : positionOf(demand.group) > positionOf(group);
    });
  }

  static bool isPointwiseOrMatmul(Operation *op) { return isPointwise(op) || isa<MatmulOp>(op); }

  /// The first kernel that uses `op`, if it can compute and store it for the others.
  Group *firstUserOf(Operation *op) const {
    Group *first = nullptr;
    for (const Demand &demand : demands.lookup(op->getResult(0)))
      if (!first || positionOf(demand.group) < positionOf(first))
        first = demand.group;
    return first && canJoin(op, first) && !walksColumns(first->anchor) ? first : nullptr;
  }

  /// A later kernel with the domain of `op` that can take it as one more root.
  Group *siblingOf(Operation *op) {
    // A kernel has room for one matmul, and an epilogue is better off with its own.
    bool isEpilogue =
        op->hasTrait<Elementwise>() && llvm::any_of(op->getOperands(), [](Value operand) {
          return operand.getDefiningOp<MatmulOp>() && operand.hasOneUse();
        });
    auto suits = [&](const Group *group) {
      if (isReduction(op) != isReduction(group->anchor) || !canJoin(op, group) ||
          (isEpilogue && group->hasMatmul))
        return false;
      return !isReduction(op) || reducedAxes(op) == reducedAxes(group->anchor);
    };
    // Best is one that reads the same elements.
    SmallVector<Value> inputs{domainOf(op)};
    if (op->hasTrait<Elementwise>())
      inputs = op->getOperands();
    for (Value input : inputs) {
      while (isUnitReshape(input.getDefiningOp()))
        input = input.getDefiningOp()->getOperand(0);
      if (input.getDefiningOp<BroadcastOp>())
        continue;
      // Later demands come from earlier kernels, which are the ones that can be in time.
      for (const Demand &demand : llvm::reverse(ArrayRef(demands[input]).take_back(kMaxRoots)))
        if (demand.path == 0 && suits(demand.group))
          return demand.group;
    }
    Group *next = groups.empty() ? nullptr : &groups.back();
    return next && typeOf(domainOf(op)).hasStaticShape() && hasSameDomain(op, next) && suits(next)
               ? next
               : nullptr;
  }

  static bool hasSameDomain(Operation *op, const Group *group) {
    return squeezedShape(domainOf(op)) == squeezedShape(domainOf(group->anchor));
  }

  /// Lets one kernel write several equal, disjoint boxes of a tensor.
  bool extendChain(UpdateSliceOp update) {
    SmallVector<Demand> wanted = demands.lookup(update);
    if (!update->hasOneUse() || wanted.size() != 1 || wanted[0].form != Form::Stored)
      return false;
    Group *group = wanted[0].group;
    if (group->anchor->getBlock() != update->getBlock() || group->members.size() >= kMaxMembers ||
        !typeOf(update.getUpdate()).hasStaticShape() || !hasSameDomain(update, group))
      return false;
    for (Operation *later = update; !llvm::is_contained(group->roots, later);) {
      later = *later->user_begin();
      auto next = dyn_cast<UpdateSliceOp>(later);
      if (!next || !areDisjoint(update, next))
        return false;
    }
    admit(update, {group});
    return true;
  }

  Group *startGroup(Operation *op) { return &groups.emplace_back(Group{op}); }

  void addRoot(Operation *op, Group *group) {
    group->roots.push_back(op);
    admit(op, {group});
  }

  /// Makes `op` a member of the kernel, and passes the demand on to its operands.
  void admit(Operation *op, const Demand &demand) {
    Group *group = demand.group;
    if (group->members.empty() || group->members.back() != op)
      group->members.push_back(op);
    group->hasMatmul |= isa<MatmulOp>(op);
    for (OpOperand &operand : op->getOpOperands()) {
      Demand next = demandOn(operand, demand);
      SmallVector<Demand> &all = demands[operand.get()];
      // Only the latest are searched, lest a value with many users take quadratic time.
      auto recent = MutableArrayRef(all).take_back(4 * kMaxRemapCopies);
      auto *same = llvm::find_if(recent, [&](const Demand &other) {
        return other.group == group && other.path == next.path;
      });
      if (same == recent.end())
        all.push_back(next);
      else
        same->repeatedOps = std::max(same->repeatedOps, next.repeatedOps);
    }
  }

  Demand demandOn(OpOperand &operand, Demand demand) {
    Operation *op = operand.getOwner();
    Value input = operand.get();
    if (op->hasTrait<Elementwise>() || (isUnitReshape(op) && operand.getOperandNumber() == 0) ||
        (!isPointwiseOrMatmul(op) && &operand != updatedOperand(op) && input == domainOf(op)))
      return demand;

    demand.path = ++numPaths;
    // A kernel finds its boxes before its loops begin.
    if (&operand == updatedOperand(op) || isOffset(operand)) {
      demand.form = Form::Stored;
    } else if (isa<MatmulOp>(op) && isGpu(deviceOf(op))) {
      demand.form = suitsLibrary(cast<MatmulOp>(op)) ? Form::Strided : Form::Any;
      demand.reads = demand.form == Form::Strided ? 1 : 2;
      demand.isStaged = true;
    } else if (auto matmul = dyn_cast<MatmulOp>(op)) {
      // Each block of rows packs the right operand anew.
      bool isLhs = operand.getOperandNumber() == 0;
      demand.form = isLhs ? Form::Strided : matmul.isPacked() ? Form::Stored : Form::Any;
      demand.reads = isLhs ? 1 : 2;
    } else if (!isa<ConcatOp>(op)) {
      demand.reads *= estimateElements(isPointwise(op) ? op->getResult(0) : domainOf(op)) /
                      std::max(estimateElements(input), 1.0);
      if (movesLastAxis(op))
        demand.reads *= 2;
      if (auto reshape = dyn_cast<ReshapeOp>(op);
          reshape && mergesAxes(reshape) && !(demand.isStaged && demand.form == Form::Any))
        demand.form = demand.form >= Form::Strided ? Form::Dense : Form::Flat;
    }
    return demand;
  }

  std::deque<Group> groups;
  DenseMap<Operation *, size_t> positions;
  /// Where buffers are updated in place, in increasing order.
  DenseMap<Value, SmallVector<size_t>> overwritten;
  /// The first update in place of any buffer that a value, if fused, would read.
  DenseMap<Value, size_t> deadlines;
  /// Values that, if fused, would need a flat index split into coordinates.
  DenseSet<Value> shaped;
  DenseMap<Value, SmallVector<Demand>> demands;
  /// The first use of a value by an op outside all kernels.
  DenseMap<Value, size_t> neededAt;
  unsigned numPaths = 0;
};

} // namespace

bool widensHalves(Operation *op) {
  return isa<ConvertOp>(op) && elementOf(op->getResult(0)).isF32() &&
         isa<Float16Type, BFloat16Type>(elementOf(op->getOperand(0)));
}

std::deque<Group> groupOps(func::FuncOp function) { return Grouper().run(function); }

} // namespace mlir::graph
