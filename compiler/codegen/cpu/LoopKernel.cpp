// The loops of every fusion that has no matmul. The kept axes are the outer loops and the reduced
// ones the inner, and the lanes of a vector lie either across results or along what one result
// sums.

#include "compiler/codegen/common/Accumulator.h"
#include "compiler/codegen/cpu/Kernel.h"

namespace mlir::graph {
namespace {

enum class Role : uint8_t {
  Kept,
  Reduced,
  /// Two positions may write one element, so neither lanes nor threads may share the axis.
  Ordered,
};

Role roleIn(Operation *root, int64_t axis) {
  if (auto reduce = dyn_cast<ReduceOp>(root))
    return llvm::is_contained(reduce.getAxes(), axis) ? Role::Reduced : Role::Kept;
  if (auto scatter = dyn_cast<ScatterOp>(root))
    return axis < rankOf(scatter.getIndices().front()) ? Role::Ordered : Role::Kept;
  if (!isa<ArgReduceOp, CumulativeOp, OverlapAddOp>(root))
    return Role::Kept;
  int64_t own = cast<IntegerAttr>(*root->getInherentAttr("axis")).getInt();
  if (isa<OverlapAddOp>(root))
    return axis == own || axis == own + 1 ? Role::Ordered : Role::Kept;
  return axis == own ? Role::Reduced : Role::Kept;
}

/// The product of the sizes of `loops`, where a dynamic size is large.
int64_t extentOf(ArrayRef<Loop> loops) {
  uint64_t extent = 1;
  for (const Loop &loop : loops)
    extent = llvm::SaturatingMultiply<uint64_t>(extent, loop.size.isConstant() ? loop.size.constant
                                                                               : 1 << 12);
  return static_cast<int64_t>(std::min<uint64_t>(extent, uint64_t{1} << 40));
}

class LoopKernel : public Kernel {
public:
  LoopKernel(Emitter &e, Fusion &fusion) : e(e), fusion(fusion) {
    for (Operation *root : fusion.getRoots())
      if (isReduction(root))
        reductions.emplace_back(root, Accumulator(root));
    findLoops();
    chooseLanes();
    chooseItems();
  }

  StringRef name() const override { return reductions.empty() ? "map" : "reduce"; }

  Int items() override { return shared ? outer[*shared].countTrips(e) : 1; }

  Int cycles() override {
    Int vectors = e.div(e.product(fusion.getDomain()), std::min(lanesPerTrip, e.nativeLanes()));
    return e.mul(vectors, fusion.getCost() / 2 + 1);
  }

  void emit(Range range) override {
    SmallVector<Loop> loops = outer;
    if (shared && !(range.begin.is(0) && range.end == items()))
      loops[*shared].trips = range;
    Index origin{Coords(fusion.getDomain().size()), {}};
    if (rowsPerFold > 1)
      return emitRowBlocks(loops, origin);
    emitNest(e, loops, origin, [&](const Index &index) {
      SmallVector<Values> states = reduceAt(index);
      for (auto [reduction, state] : llvm::zip_equal(reductions, states))
        if (!isa<CumulativeOp>(reduction.first))
          storeResult(reduction, reduction.second.fold(e, state, index.lanes.width), index);
    });
  }

private:
  using ReductionRoot = std::pair<Operation *, Accumulator>;

  /// One loop for each run of axes that have one role and can be walked as one.
  void findLoops() {
    Operation *lead = reductions.empty() ? fusion.getRoots().front() : reductions.front().first;
    for (auto [axis, size] : llvm::enumerate(fusion.getDomain())) {
      Role role = roleIn(lead, Fusion::axisIn(lead, axis));
      SmallVector<Loop> &loops = role == Role::Reduced ? inner : outer;
      if (axis > 0 && roles.back() == role && fusion.canMerge(axis - 1))
        loops.back() = {axis, e.mul(loops.back().size, size)};
      else
        loops.push_back({axis, size});
      roles.push_back(role);
    }
  }

  bool isCheap() const { return fusion.getCost() <= 16; }

  void chooseLanes() {
    constexpr int64_t maxUnrolledSum = 4;
    int64_t native = e.nativeLanes();
    // Several vectors a trip hide the latency of accumulators, and the cost of the loop itself.
    bool isStatic =
        roles.empty() || (roles.back() == Role::Reduced ? inner : outer).back().size.isConstant();
    int64_t vectors = !isCheap() ? (fusion.getCost() <= 64 && isStatic ? 2 : 1) : isStatic ? 4 : 2;
    int64_t lanes = std::min(native * vectors, Lanes::kMaxWidth);

    bool isRunning = !reductions.empty() && isa<CumulativeOp>(reductions.front().first);
    bool isShortSum = extentOf(inner) <= maxUnrolledSum && extentOf(outer) >= maxUnrolledSum &&
                      reductions.size() == fusion.getRoots().size();
    isAlong = !roles.empty() && roles.back() == Role::Reduced && !isRunning && !isShortSum;
    if (isAlong) {
      vectorize(inner, inner.size(), lanes);
      if (extentOf(inner) <= 32 * native && !outer.empty() && extentOf(outer.back()) >= 4)
        rowsPerFold = std::min(native, Lanes::first(lanesPerTrip).width);
      if (rowsPerFold > 1)
        outer.back().step = rowsPerFold;
      return;
    }

    size_t candidates = 0;
    while (candidates < outer.size() && roles[outer.end()[-1 - candidates].axis] == Role::Kept)
      ++candidates;
    bool isStrided = !roles.empty() && roles.back() == Role::Reduced;
    vectorize(outer, candidates, isStrided ? native : lanes);
    if (inner.empty() || isRunning)
      return;
    if (isCheap() && extentOf(inner) <= 2 * maxUnrolledSum) {
      for (Loop &loop : inner)
        loop.unrollUpTo = 2 * maxUnrolledSum;
    } else if (extentOf(inner.back()) >= 16) {
      chains = std::max<int64_t>(1, lanes / std::max(native, Lanes::first(lanesPerTrip).width));
    }
  }

  /// Spreads the last of `loops` over up to `lanes` lanes, and with it as many of the last
  /// `candidates` as it takes to fill a native vector.
  void vectorize(SmallVector<Loop> &loops, size_t candidates, int64_t lanes) {
    if (candidates == 0)
      return;
    SmallVector<std::pair<size_t, int64_t>, 2> whole;
    int64_t covered = 1;
    for (; candidates > 1 && loops.back().size.isConstant(); --candidates) {
      int64_t size = loops.back().size.constant;
      if (size == 0 || covered * size * 2 > e.nativeLanes())
        break;
      covered *= size;
      whole.insert(whole.begin(), {loops.pop_back_val().axis, size});
    }
    Loop &loop = loops.back();
    loop.inner = whole;
    loop.step = (whole.empty() ? lanes : e.nativeLanes()) / covered;
    // With constant positions, the edges of a padding are known and need no masks.
    loop.unrollUpTo = isCheap() ? 2 : 1;
    lanesPerTrip = covered * std::clamp<int64_t>(extentOf(loop), 1, loop.step);
  }

  /// Threads share the first loop that has trips enough, so that each keeps the same rows from one
  /// kernel to the next.
  void chooseItems() {
    constexpr int64_t enough = 16;
    int64_t most = 1;
    for (auto [position, loop] : llvm::enumerate(outer)) {
      int64_t trips = llvm::divideCeilSigned(extentOf(loop), loop.step);
      if (roles[loop.axis] == Role::Kept && trips > most && most < enough) {
        shared = position;
        most = trips;
      }
    }
  }

  /// Runs the reduced loops at `index`, and returns the state of each reduction.
  SmallVector<Values> reduceAt(const Index &index) {
    int64_t width = isAlong ? Lanes::first(lanesPerTrip).width : index.lanes.width;
    Values state;
    for (int64_t chain = 0; chain < chains; ++chain)
      for (const auto &[root, accumulator] : reductions)
        state.append(accumulator.initial(e, width));
    size_t chainSize = state.size() / chains;

    if (chains == 1) {
      state = emitNest(e, inner, index, state,
                       [&](const Index &at, ValueRange s) { return step(at, s); });
      return split(state);
    }
    state =
        emitNest(e, ArrayRef(inner).drop_back(), index, state, [&](const Index &at, ValueRange s) {
          return emitChains(inner.back(), at, s, chainSize);
        });
    SmallVector<Values> merged = split(ArrayRef(state).take_front(chainSize));
    for (int64_t chain = 1; chain < chains; ++chain)
      for (auto [reduction, total, part] : llvm::zip_equal(
               reductions, merged, split(ArrayRef(state).slice(chain * chainSize, chainSize))))
        total = reduction.second.merge(e, total, part);
    return merged;
  }

  /// Deals the positions of `loop` out to several independent accumulators.
  Values emitChains(const Loop &loop, Index index, ValueRange state, size_t chainSize) {
    auto advance = [&](Int position, size_t chain, Values &all) {
      index.coords[loop.axis] = position;
      llvm::copy(step(index, ArrayRef(all).slice(chain * chainSize, chainSize)),
                 &all[chain * chainSize]);
    };
    Int rounds = e.div(loop.size, chains);
    Values result = e.forRange(0, rounds, state, [&](Int round, Values all) {
      Int first = e.mul(round, chains);
      for (int64_t chain = 0; chain < chains; ++chain)
        advance(e.add(first, chain), chain, all);
      return all;
    });
    return e.forRange(e.mul(rounds, chains), loop.size, result, [&](Int position, Values all) {
      advance(position, 0, all);
      return all;
    });
  }

  SmallVector<Values> split(ValueRange state) const {
    return llvm::map_to_vector(reductions, [&](const ReductionRoot &reduction) {
      Values own = state.take_front(reduction.second.stateSize());
      state = state.drop_front(own.size());
      return own;
    });
  }

  /// Everything that happens at one index of the domain.
  Values step(const Index &index, ValueRange state) {
    Generator generator = fusion.newGenerator();
    Values next;
    for (auto [reduction, own] : llvm::zip_equal(reductions, split(state))) {
      auto &[root, accumulator] = reduction;
      next.append(accumulator.step(e, generator, Fusion::indexIn(root, index), own, isAlong));
      if (isa<CumulativeOp>(root))
        store(e, next.back(), fusion.destinationOf(root),
              flatten(e, index.coords, fusion.getDomain()), index.lanes);
    }
    fusion.storeRoots(generator, index);
    return next;
  }

  void storeResult(const ReductionRoot &reduction, ValueRange state, const Index &index) {
    Coord at;
    for (auto [role, coord, size] : llvm::zip_equal(roles, index.coords, fusion.getDomain()))
      if (role == Role::Kept)
        at = add(e, scale(e, at, size), coord);
    store(e, reduction.second.result(e, state), fusion.destinationOf(reduction.first), at,
          index.lanes);
  }

  /// Folding the lanes of one short row costs more than summing it. So the rows of a block are set
  /// aside as vectors, and then folded all together into one vector of results.
  void emitRowBlocks(ArrayRef<Loop> loops, const Index &origin) {
    const Loop &rows = loops.back();
    SmallVector<Values> aside;
    SmallVector<SmallVector<Type>> types;
    for (const auto &[root, accumulator] : reductions) {
      types.emplace_back(ValueRange(accumulator.initial(e, rowsPerFold)).getTypes());
      aside.push_back(
          llvm::map_to_vector<4>(types.back(), [&](Type t) { return e.stack(t, rowsPerFold); }));
    }
    auto emitBlock = [&](Index index, Int start, Int count) {
      e.forEach(0, count, [&](Int row) {
        index.coords[rows.axis] = e.add(start, row);
        for (auto [reduction, state, arrays] : llvm::zip_equal(reductions, reduceAt(index), aside))
          for (auto [part, array] :
               llvm::zip_equal(reduction.second.fold(e, state, rowsPerFold), arrays))
            e.store(part, e.offset(array, part.getType(), row));
      });
      for (auto [reduction, arrays, partTypes] : llvm::zip_equal(reductions, aside, types)) {
        SmallVector<Values> states(rowsPerFold);
        for (auto [row, state] : llvm::enumerate(states))
          for (auto [array, type] : llvm::zip_equal(arrays, partTypes))
            state.push_back(e.load(type, e.offset(array, type, static_cast<int64_t>(row))));
        Index results = spread(e, index, rows, start, count);
        auto folded = llvm::map_to_vector<4>(reduction.second.foldEach(e, states), [&](Value part) {
          return e.resize(part, results.lanes.width);
        });
        storeResult(reduction, folded, results);
      }
    };
    emitNest(e, loops.drop_back(), origin, [&](const Index &index) {
      Range blocks = rows.trips ? *rows.trips : Range{0, rows.countTrips(e)};
      e.forEach(blocks.begin, blocks.end, [&](Int block) {
        Int start = e.mul(block, rowsPerFold);
        emitBlock(index, start, e.min(e.sub(rows.size, start), rowsPerFold));
      });
    });
  }

  Emitter &e;
  Fusion &fusion;
  SmallVector<ReductionRoot, 1> reductions;
  SmallVector<Role> roles;
  SmallVector<Loop> outer;
  SmallVector<Loop> inner;
  /// The outer loop whose trips are the kernel's items.
  std::optional<size_t> shared;
  bool isAlong = false;
  int64_t lanesPerTrip = 1;
  int64_t chains = 1;
  int64_t rowsPerFold = 1;
};

} // namespace

std::unique_ptr<Kernel> planLoopKernel(Emitter &e, Fusion &fusion) {
  return std::make_unique<LoopKernel>(e, fusion);
}

} // namespace mlir::graph
