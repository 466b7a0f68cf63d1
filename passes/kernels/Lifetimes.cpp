#include "passes/kernels/Lifetimes.h"

#include "passes/kernels/BufferPlan.h"

namespace mlir::graph {

void Lifetime::add(int64_t first, int64_t last) {
  auto *begin = llvm::partition_point(spans, [&](auto span) { return span.second + 1 < first; });
  auto *end = begin;
  for (; end != spans.end() && end->first <= last + 1; ++end) {
    first = std::min(first, end->first);
    last = std::max(last, end->second);
  }
  spans.insert(spans.erase(begin, end), {first, last});
}

void Lifetime::add(const Lifetime &other) {
  for (auto [first, last] : other.spans)
    add(first, last);
}

bool Lifetime::contains(int64_t moment) const {
  Lifetime instant;
  instant.add(moment, moment);
  return overlaps(instant);
}

bool Lifetime::overlaps(const Lifetime &other) const {
  if (other.spans.size() > spans.size())
    return other.overlaps(*this);
  return llvm::any_of(other.spans, [&](auto theirs) {
    const auto *ours =
        llvm::partition_point(spans, [&](auto s) { return s.second < theirs.first; });
    return ours != spans.end() && ours->first <= theirs.second;
  });
}

Lifetimes::Lifetimes(func::FuncOp function) : fallbacks(findFallbacks(function)) {
  number(function.front());
}

void Lifetimes::number(Block &block) {
  for (Operation &op : block) {
    int64_t start = now;
    now += Lifetime::tick;
    auto fusion = dyn_cast<FusionOp>(op);
    SmallVector<bool> readFirst =
        fusion ? alignedInputs(fusion) : SmallVector<bool>(op.getNumOperands(), isa<CopyOp>(op));
    // Sizes are known apart from the elements.
    if (!isa<DimOp>(op))
      for (auto [operand, first] : llvm::zip(op.getOperands(), readFirst))
        if (needsSlot(operand))
          uses[operand].push_back({first ? start : start + 1, &op});
    if (auto recv = dyn_cast<RecvOp>(op); recv && needsSlot(recv.getSource()))
      uses[recv.getSource()].push_back({start + 1, &op});
    if (PollOp fallback = fallbacks.lookup(&op))
      for (Value saved : llvm::make_filter_range(fallback.getSaved(), needsSlot))
        uses[saved].push_back({start + 1, &op});

    if (op.getNumRegions() == 0 || fusion) {
      extents[&op] = {start, start};
      continue;
    }
    for (Region &region : op.getRegions())
      number(region.front());
    extents[&op] = {start, now};
    now += Lifetime::tick;
  }
}

Lifetime Lifetimes::of(Value value) const {
  int64_t birth = 0;
  int64_t written = 0;
  if (auto result = dyn_cast<OpResult>(value)) {
    written = extents.lookup(result.getOwner()).second + 1;
    birth = isWrittenInStep(result) ? written : written - 1;
  } else {
    birth = written = startOf(value.getParentBlock()->getParentOp()) + 1;
  }
  Lifetime lifetime;
  lifetime.add(birth, written);
  if (auto found = uses.find(value); found != uses.end())
    cover(value.getParentBlock(), birth, found->second, lifetime);
  return lifetime;
}

void Lifetimes::cover(Block *block, int64_t from, ArrayRef<Use> within, Lifetime &lifetime) const {
  Operation *last = block->findAncestorOpInBlock(*within.back().user);
  if (last == within.back().user) {
    for (const Use &use : llvm::reverse(within)) {
      if (use.user != last)
        break;
      lifetime.add(from, use.moment);
    }
    return;
  }
  auto [start, end] = extents.lookup(last);
  if (!isa<CondOp>(last))
    return lifetime.add(from, end);

  lifetime.add(from, start + 1);
  for (Region &region : last->getRegions()) {
    Block &branch = region.front();
    int64_t entry = startOf(&branch.front());
    int64_t exit = startOf(&branch.back()) + 1;
    const auto *first = llvm::partition_point(within, [&](Use use) { return use.moment < entry; });
    const auto *limit = llvm::partition_point(within, [&](Use use) { return use.moment <= exit; });
    if (first != limit)
      cover(&branch, entry - 1, {first, limit}, lifetime);
  }
}

} // namespace mlir::graph
