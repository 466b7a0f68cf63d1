// Reductions. The threads that share a result each take a stride of its terms, and then merge their
// states: by shuffles within a warp, and through shared memory between warps. If there are too few
// results to fill the GPU, blocks take parts of each, and a second kernel merges those. No step is
// atomic, so the order of a sum depends on the shape alone.

#include "compiler/codegen/common/Accumulator.h"
#include "compiler/codegen/cuda/Job.h"

namespace mlir::graph::cuda {
namespace {

/// The terms that make it worth a thread's while to join in.
constexpr int64_t kTermsPerThread = 4;
/// The same for a block.
constexpr int64_t kTripsPerPart = 16;
constexpr int64_t kEnoughBlocks = 512;

/// The least power of two from `size` up, within `[1, most]`; `otherwise` for a dynamic size.
int64_t powerOfTwoFor(Int size, int64_t most, int64_t otherwise) {
  return std::min(most, size.isConstant() ? static_cast<int64_t>(llvm::bit_ceil<uint64_t>(
                                                std::min(size.constant, most)))
                                          : otherwise);
}

/// How the threads of a block lie over results and terms.
struct Layout {
  /// Neighbouring threads take neighbouring terms.
  static Layout rows(Emitter &e, int64_t threads, Int results, Int terms) {
    int64_t worthwhile = powerOfTwoFor(e.ceilDiv(terms, kTermsPerThread), threads, kWarp);
    int64_t idle = threads / powerOfTwoFor(results, threads, threads);
    int64_t along = std::max(worthwhile, powerOfTwoFor(terms, idle, idle));
    return {along, threads / along, true};
  }

  /// Neighbouring threads take neighbouring results.
  static Layout columns(Emitter &e, int64_t threads, Int results, Int terms) {
    int64_t room = threads / powerOfTwoFor(results, std::min(kWarp, threads), kWarp);
    int64_t along = powerOfTwoFor(e.ceilDiv(terms, kTermsPerThread), room, room);
    return {along, threads / along, false};
  }

  /// The distance between two threads that share a result.
  int64_t pitch() const { return isByRows ? 1 : across; }

  /// The threads that share a result.
  int64_t along;
  /// The results that a block works on at once.
  int64_t across;
  bool isByRows;
};

bool isReduced(Operation *root, size_t domainAxis) {
  int64_t axis = Fusion::axisIn(root, domainAxis);
  auto reduce = dyn_cast<ReduceOp>(root);
  return reduce ? llvm::is_contained(reduce.getAxes(), axis)
                : std::cmp_equal(cast<ArgReduceOp>(root).getAxis(), axis);
}

class ReduceKernel {
public:
  explicit ReduceKernel(Job &job)
      : job(job), e(job.e), fusion(job.fusion),
        roots(llvm::filter_to_vector(fusion.getRoots(), isReduction)),
        kept(e, fusion, [&](size_t axis) { return !isReduced(roots.front(), axis); }),
        reduced(e, fusion, [&](size_t axis) { return isReduced(roots.front(), axis); }) {}

  void emit() {
    size_t rank = fusion.getDomain().size();
    bool isByRows = rank == 0 || isReduced(roots.front(), rank - 1);
    int64_t width = isByRows ? job.chooseWidth(reduced.rowLength()) : 1;
    Int results = kept.size();
    Int terms = e.div(reduced.size(), width);
    Layout layout = (isByRows ? Layout::rows : Layout::columns)(e, job.threads(), results, terms);

    Int tiles = e.ceilDiv(results, layout.across);
    Int parts = 1;
    if (Int worthwhile = e.div(terms, layout.along * kTripsPerPart);
        job.queue && !worthwhile.is(0) && !worthwhile.is(1))
      parts = e.max(e.min(worthwhile, e.div(kEnoughBlocks, tiles)), 1);
    Value isSplit = e.less(1, parts);
    if (!parts.is(1)) {
      partialCount =
          parts.isConstant() ? e.mul(results, parts).constant : kEnoughBlocks * layout.across;
      partials = job.queue->scratch(8 * partialCount * std::ssize(initial(1)));
    }

    job.run("reduce", e.mul(tiles, parts), [&](const Team &team) {
      sweep(
          team, layout, terms, parts, width,
          [&](Int result, Int term, ValueRange state) {
            return step(reduced.at(e, kept.at(e, originOf(fusion), result), term, width), state);
          },
          [&](Int result, Int part, ValueRange state) {
            e.either(
                parts.is(1) ? e.less(1, 0) : e.less(1, parts),
                [&] { storePartial(e.add(e.mul(result, parts), part), state); },
                [&] { storeResults(result, state); });
          });
    });
    onlyIf(e, isSplit, [&] { mergeParts(parts); });
  }

private:
  using Step = function_ref<Values(Int result, Int term, ValueRange state)>;
  using Finish = function_ref<void(Int result, Int part, ValueRange state)>;

  /// Takes `step` for each term of each result, and has one thread `finish` each part of a result.
  void sweep(const Team &team, Layout layout, Int terms, Int parts, int64_t width, Step step,
             Finish finish) {
    Int results = kept.size();
    Int seat = e.rem(e.div(team.thread, layout.pitch()), layout.along);
    Int column =
        layout.isByRows ? e.div(team.thread, layout.along) : e.rem(team.thread, layout.across);
    team.forEachByBlock(e, e.mul(e.ceilDiv(results, layout.across), parts), [&](Int item) {
      Int part = e.rem(item, parts);
      Int result = e.add(e.mul(e.div(item, parts), layout.across), column);
      Value exists =
          e.factsOf(results).multipleOf % layout.across == 0 ? Value() : e.less(result, results);
      Values state = initial(width);
      state = e.when(exists, state, [&] {
        return stride(e, e.add(e.mul(part, layout.along), seat), terms, e.mul(parts, layout.along),
                      state, [&](Int term, ValueRange own) { return step(result, term, own); });
      });
      state = mapStates(state, [&](Operation *root, ValueRange own, size_t) {
        Accumulator accumulator(root);
        return mergeThreads(team, layout, seat, accumulator, accumulator.fold(e, own, 1));
      });
      onlyIf(e, layout.along == 1 ? exists : e.both(exists, e.equal(seat, 0)),
             [&] { finish(result, part, state); });
    });
  }

  /// The first of the threads that share a result gets the state of them all.
  Values mergeThreads(const Team &team, Layout layout, Int seat, const Accumulator &accumulator,
                      Values state) {
    int64_t reach = layout.pitch() * layout.along;
    for (int64_t distance = layout.pitch(); distance < std::min(reach, kWarp); distance *= 2)
      state = accumulator.merge(e, state, llvm::map_to_vector(state, [&](Value part) {
                                  return shuffleLanes(e, Shuffle::Across, part, distance);
                                }));
    int64_t apart = std::max(layout.pitch(), kWarp);
    if (reach <= apart)
      return state;

    Value exchange = sharedMemory(e, "exchange", 16 * team.threads);
    auto placeOf = [&](int64_t part, int64_t distance) {
      return e.offset(e.offset(exchange, e.getI64Type(), part * team.threads),
                      state[part].getType(), e.add(team.thread, distance));
    };
    for (int64_t part = 0; part < std::ssize(state); ++part)
      e.store(state[part], placeOf(part, 0));
    team.barrier(e);
    Values merged = e.when(e.equal(seat, 0), state, [&] {
      Values total = state;
      for (int64_t distance = apart; distance < reach; distance += apart) {
        Values other;
        for (int64_t part = 0; part < std::ssize(state); ++part)
          other.push_back(e.load(state[part].getType(), placeOf(part, distance)));
        total = accumulator.merge(e, total, other);
      }
      return total;
    });
    team.barrier(e);
    return merged;
  }

  void mergeParts(Int parts) {
    Layout layout = Layout::rows(e, job.threads(), kept.size(), parts);
    job.run("merge", e.ceilDiv(kept.size(), layout.across), [&](const Team &team) {
      auto takePart = [&](Int result, Int part, ValueRange state) {
        Values other;
        for (auto [number, type] : llvm::enumerate(state.getTypes()))
          other.push_back(e.load(type, partialAt(number, type, e.add(e.mul(result, parts), part))));
        return mapStates(state, [&](Operation *root, ValueRange own, size_t first) {
          return Accumulator(root).merge(e, own, ArrayRef(other).slice(first, own.size()));
        });
      };
      sweep(team, layout, parts, 1, 1, takePart,
            [&](Int result, Int, ValueRange state) { storeResults(result, state); });
    });
  }

  // The states of all reductions lie in one list.

  Values initial(int64_t width) {
    Values state;
    for (Operation *root : roots)
      state.append(Accumulator(root).initial(e, width));
    return state;
  }

  /// `next` is also told where in the list the state of its root begins.
  Values mapStates(ValueRange state, function_ref<Values(Operation *, ValueRange, size_t)> next) {
    Values mapped;
    size_t first = 0;
    for (Operation *root : roots) {
      ValueRange own = state.slice(first, Accumulator(root).stateSize());
      mapped.append(next(root, own, first));
      first += own.size();
    }
    return mapped;
  }

  Values step(const Index &index, ValueRange state) {
    Generator generator = fusion.newGenerator();
    Values next = mapStates(state, [&](Operation *root, ValueRange own, size_t) {
      return Accumulator(root).step(e, generator, Fusion::indexIn(root, index), own,
                                    /*keepOthers=*/false);
    });
    fusion.storeRoots(generator, index);
    return next;
  }

  void storeResults(Int result, ValueRange state) {
    mapStates(state, [&](Operation *root, ValueRange own, size_t) {
      store(e, Accumulator(root).result(e, own), fusion.destinationOf(root), result, {});
      return Values();
    });
  }

  Value partialAt(size_t number, Type type, Int position) {
    return e.offset(e.offset(partials, e.getI64Type(), static_cast<int64_t>(number) * partialCount),
                    type, position);
  }

  void storePartial(Int position, ValueRange state) {
    for (auto [number, part] : llvm::enumerate(state))
      e.store(part, partialAt(number, part.getType(), position));
  }

  Job &job;
  Emitter &e;
  Fusion &fusion;
  SmallVector<Operation *> roots;
  Axes kept;
  Axes reduced;
  /// An array of `partialCount` for each value of the state.
  Value partials;
  int64_t partialCount = 0;
};

} // namespace

void emitReduce(Job &job) { ReduceKernel(job).emit(); }

} // namespace mlir::graph::cuda
