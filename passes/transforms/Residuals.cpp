#include "passes/transforms/Residuals.h"

namespace mlir::graph {
namespace {

/// A rule that needs only the shape of a tensor must not keep its elements.
void takeSizesEarly(Block &forward, Block &backward) {
  DenseMap<std::pair<Value, int64_t>, DimOp> taken;
  backward.walk([&](DimOp dim) {
    if (dim.getInput().getParentBlock() != &forward)
      return;
    auto [entry, isNew] = taken.try_emplace({dim.getInput(), dim.getAxis()}, dim);
    if (!isNew) {
      dim.replaceAllUsesWith(entry->second.getResult());
      dim.erase();
    } else if (Operation *producer = dim.getInput().getDefiningOp()) {
      dim->moveAfter(producer);
    } else {
      dim->moveBefore(&forward.front());
    }
  });
}

/// Whether no loop has to tape `value` for a backward region to use it.
bool isPersistent(Value value) {
  while (true) {
    Operation *owner = value.getParentBlock()->getParentOp();
    if (auto barrier = value.getDefiningOp<BarrierOp>()) {
      value = barrier.getInput();
      continue;
    }
    if (isa<func::FuncOp>(owner))
      return true;
    auto loop = dyn_cast<LoopOp>(owner);
    if (!loop)
      return !owner->getParentOfType<LoopOp>();
    auto *row = llvm::find(loop.getRowArgs(), value);
    if (row == loop.getRowArgs().end())
      return false;
    value = loop.getSequences()[row - loop.getRowArgs().begin()];
  }
}

/// Ops that take less time than a load and a store of their result.
bool isCheapArithmetic(Operation *op) {
  return isa<AddOp, SubOp, MulOp, NegOp, AbsOp, MaxOp, MinOp, CompareOp, SelectOp, ConvertOp,
             BitcastOp, NotOp, AndOp, OrOp, XorOp, ShlOp, ShrOp, FloorOp, CeilOp, TruncOp>(op);
}

bool onlyMovesData(Operation *op) {
  return op->hasTrait<Remap>() ||
         isa<ConstantOp, IotaOp, EmptyOp, DimOp, GatherOp, NameOp, StopGradientOp, BarrierOp>(op);
}

/// Visits the ops in order, and finds for each value the way to get it that adds least to the tape,
/// given what is kept for the values before it.
class Chooser {
public:
  Chooser(Block &forward, Block &backward, ArrayRef<Value> free)
      : forward(forward), free(llvm::from_range, free) {
    // What is left of `dim` asks about outer values, and keeps none of them.
    backward.walk([&](Operation *op) {
      if (!isa<DimOp>(op))
        used.insert_range(op->getOperands());
    });
  }

  Residuals run() {
    for (Value argument : forward.getArguments())
      settle(argument, keep(argument));
    for (Operation &op : forward) {
      std::optional<Recipe> again = recompute(&op);
      for (Value result : op.getResults())
        settle(result, again ? *again : keep(result));
    }
    for (Operation &op : forward)
      if (op.getNumResults() == 1 && chosen.contains(op.getResult(0)) &&
          recipes.at(op.getResult(0)).recomputed)
        residuals.recomputed.push_back(&op);
    return std::move(residuals);
  }

private:
  struct Recipe {
    /// What following it would add to the tape.
    double bytes = 0;
    /// The arithmetic ops that it repeats.
    unsigned work = 0;
    bool recomputed = false;
    /// The same in every trip, so that it is later hoisted out of the backward loop.
    bool invariant = false;
    /// Made from a value that an outer loop would have to tape.
    bool borrowed = false;
  };

  Recipe keep(Value value) const {
    return {.bytes = free.contains(value) ? 0 : pessimisticBytes(value)};
  }

  Recipe recipeOf(Value value) const {
    if (value.getParentBlock() == &forward)
      return recipes.at(value);
    bool inLoop = isa<LoopOp>(forward.getParentOp());
    bool borrowed = !isPersistent(value) && !used.contains(value) && !knownElement(value);
    // A loop shares an outer value between its trips, and a branch has none to share it with.
    return {.bytes = borrowed && !inLoop ? pessimisticBytes(value) : 0,
            .invariant = inLoop,
            .borrowed = borrowed};
  }

  std::optional<Recipe> recompute(Operation *op) const {
    constexpr unsigned maxWork = 2;
    if (op->getNumResults() != 1 || op->getNumRegions() != 0 || !isMemoryEffectFree(op) ||
        op->hasTrait<CallsHost>())
      return std::nullopt;
    Value result = op->getResult(0);
    // A function's arguments are free to pass on, but that would keep them alive for a size.
    if (isa<DimOp>(op) && isa<func::FuncOp>(forward.getParentOp()))
      return std::nullopt;
    // Reading a part must never cause the whole to be taped: the tape would outgrow the work.
    if (isa<SliceOp, GatherOp>(op))
      if (Recipe whole = recipeOf(op->getOperand(0)); whole.bytes > 0 || whole.borrowed)
        return std::nullopt;

    Recipe recipe{.recomputed = true, .invariant = isa<LoopOp>(forward.getParentOp())};
    for (Value operand : SetVector<Value>(llvm::from_range, op->getOperands())) {
      Recipe input = recipeOf(operand);
      recipe.bytes += input.bytes;
      recipe.work += input.work;
      recipe.invariant &= input.invariant;
      recipe.borrowed |= input.borrowed;
    }
    if (recipe.invariant)
      return recipe;
    double bytes = keep(result).bytes;
    if (onlyMovesData(op) || isScalarOfWidth(result.getType(), 64)) {
      // On a tie the source is kept, as other views of it may follow.
      bool isCheap = onlyMovesData(op) || op->hasTrait<Elementwise>();
      return isCheap && recipe.bytes <= bytes ? std::optional(recipe) : std::nullopt;
    }
    if (isCheapArithmetic(op) && ++recipe.work <= maxWork && recipe.bytes < bytes)
      return recipe;
    return std::nullopt;
  }

  void settle(Value value, Recipe recipe) {
    recipes[value] = recipe;
    if (!used.contains(value))
      return;
    for (SmallVector<Value> pending{value}; !pending.empty();) {
      Value next = pending.pop_back_val();
      if (next.getParentBlock() != &forward || !chosen.insert(next).second)
        continue;
      recipes[next].bytes = 0;
      if (recipes[next].recomputed)
        llvm::append_range(pending, next.getDefiningOp()->getOperands());
      else
        residuals.kept.insert(next);
    }
  }

  Block &forward;
  DenseSet<Value> free, used, chosen;
  DenseMap<Value, Recipe> recipes;
  Residuals residuals;
};

} // namespace

void Residuals::deliver(OpBuilder &b, ValueRange copies, Block &backward) const {
  IRMapping mapping;
  mapping.map(kept, copies);
  for (Operation *op : recomputed)
    b.clone(*op, mapping);
  backward.walk([&](Operation *op) {
    for (OpOperand &operand : op->getOpOperands())
      if (Value copy = mapping.lookupOrNull(operand.get()))
        operand.set(copy);
  });
}

Residuals chooseResiduals(Block &forward, Block &backward, ArrayRef<Value> free) {
  eraseDeadOps(backward);
  takeSizesEarly(forward, backward);
  return Chooser(forward, backward, free).run();
}

} // namespace mlir::graph
