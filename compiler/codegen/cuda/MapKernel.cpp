// Fusions in which each result is some thread's alone.

#include "compiler/codegen/common/Elementwise.h"
#include "compiler/codegen/cuda/Job.h"

namespace mlir::graph::cuda {
namespace {

void storeAt(Fusion &fusion, const Index &index) {
  Generator generator = fusion.newGenerator();
  fusion.storeRoots(generator, index);
}

/// Whether `tensor` is only ever read at the index of the domain.
bool isReadInStep(Value tensor) {
  SetVector<Value> derived;
  derived.insert(tensor);
  for (size_t i = 0; i < derived.size(); ++i) {
    for (Operation *user : derived[i].getUsers()) {
      if (user->hasTrait<Elementwise>())
        derived.insert(user->getResult(0));
      else if (!isa<OutputOp>(user))
        return false;
    }
  }
  return true;
}

/// A transpose whose input runs along another axis of the domain than the results do.
struct Turn {
  static std::optional<Turn> find(Fusion &fusion) {
    constexpr int64_t shortest = 16;
    const Ints &domain = fusion.getDomain();
    auto isLong = [&](Int size) { return !size.isConstant() || size.constant >= shortest; };
    for (auto transpose : fusion.getOp().getBlock().getOps<TransposeOp>()) {
      if (!isReadInStep(transpose) || transpose->use_empty() || domain.empty())
        continue;
      auto inputAxis = [&](size_t axis) {
        return transpose.getPermutation()[Fusion::axisIn(transpose, axis)];
      };
      size_t axis = 0;
      for (size_t other = 1; other < domain.size(); ++other)
        axis = inputAxis(other) > inputAxis(axis) ? other : axis;
      if (axis + 1 < domain.size() && isLong(domain[axis]) && isLong(domain.back()))
        return Turn{transpose, axis};
    }
    return std::nullopt;
  }

  TransposeOp op;
  size_t axis;
};

/// A square tile is read along one axis and written along the other, so that both are coalesced.
/// Its rows in shared memory are one element longer, which puts those of a column in different
/// banks.
void emitTurned(Job &job, Turn turn) {
  Emitter &e = job.e;
  Fusion &fusion = job.fusion;
  const Ints &domain = fusion.getDomain();
  size_t last = domain.size() - 1;
  Ints tiles = domain;
  for (size_t axis : {turn.axis, last})
    tiles[axis] = e.ceilDiv(domain[axis], kWarp);
  Int count = e.product(tiles);

  job.run("transpose", count, [&](const Team &team) {
    Type element = registerType(elementOf(turn.op));
    Value tile = sharedMemory(
        e, "tile", kWarp * (kWarp + 1) * std::max<int64_t>(4, byteWidth(elementOf(turn.op))));
    Int lane = e.rem(team.thread, kWarp);
    Int warp = e.div(team.thread, kWarp);
    team.forEachByBlock(e, count, [&](Int item) {
      Index corner = unflatten(e, item, tiles);
      auto sweep = [&](bool isReading, function_ref<void(const Index &, Value)> visit) {
        int64_t warps = team.threads / kWarp;
        e.forEach(0, kWarp / warps, [&](Int round) {
          Int line = e.add(e.mul(round, warps), warp);
          auto [row, column] = isReading ? std::pair(lane, line) : std::pair(line, lane);
          Index index = corner;
          Value isInside;
          for (auto [axis, offset] : {std::pair(turn.axis, row), std::pair(last, column)}) {
            Int coord = e.add(e.mul(corner.coords[axis].base, kWarp), offset);
            index.coords[axis] = coord;
            if (e.factsOf(domain[axis]).multipleOf % kWarp != 0)
              isInside = e.both(isInside, e.less(coord, domain[axis]));
          }
          onlyIf(e, isInside, [&] {
            visit(index, e.offset(tile, element, e.add(e.mul(row, kWarp + 1), column)));
          });
        });
        team.barrier(e);
      };
      sweep(/*isReading=*/true, [&](const Index &index, Value place) {
        e.store(fusion.newGenerator().emit(turn.op, Fusion::indexIn(turn.op, index)), place);
      });
      sweep(/*isReading=*/false, [&](const Index &index, Value place) {
        Generator generator = fusion.newGenerator();
        generator.supply(turn.op, e.load(element, place));
        fusion.storeRoots(generator, index);
      });
    });
  });
}

} // namespace

void emitMap(Job &job) {
  Emitter &e = job.e;
  Fusion &fusion = job.fusion;
  if (std::optional<Turn> turn = job.queue ? Turn::find(fusion) : std::nullopt)
    return emitTurned(job, *turn);

  Axes axes(e, fusion, [](size_t) { return true; });
  // A single row may have any length, as what is left after its vectors goes one by one.
  int64_t width = job.chooseWidth(axes.isOneRow() ? 0 : axes.rowLength());
  Int vectors = e.div(axes.size(), width);
  Int rest = axes.isOneRow() ? e.rem(axes.size(), width) : 0;
  job.run("map", e.ceilDiv(axes.size(), width * job.threads()), [&](const Team &team) {
    team.forEach(e, vectors,
                 [&](Int item) { storeAt(fusion, axes.at(e, originOf(fusion), item, width)); });
    team.forEach(e, rest, [&](Int item) {
      storeAt(fusion, axes.at(e, originOf(fusion), e.add(e.mul(vectors, width), item)));
    });
  });
}

/// Each result sums the windows that reach it, in their order, so none needs an atomic.
void emitOverlapAdd(Job &job, OverlapAddOp op) {
  constexpr int64_t maxUnrolled = 4;
  Emitter &e = job.e;
  const Storage &result = job.fusion.destinationOf(op);
  size_t axis = op.getAxis();
  Int windows = job.fusion.getShapes().of(op.getInput())[axis];
  int64_t size = op.getInput().getType().getDimSize(op.getAxis() + 1);
  auto step = static_cast<int64_t>(op.getStride());
  Int count = e.product(result.shape);

  job.run("overlap_add", e.ceilDiv(count, job.threads()), [&](const Team &team) {
    team.forEach(e, count, [&](Int position) {
      Index here = unflatten(e, position, result.shape);
      auto addWindow = [&](Int trip, ValueRange sum) {
        Int within = e.sub(size - 1, trip);
        Int start =
            e.sub(here.coords[axis].base, e.mul(within, static_cast<int64_t>(op.getDilation())));
        return e.when(e.less(-1, start), sum, [&] {
          Index index = here;
          index.coords[axis] = e.div(start, step);
          index.coords.insert(index.coords.begin() + axis + 1, within);
          Value reaches =
              e.both(e.equal(e.rem(start, step), 0), e.less(index.coords[axis].base, windows));
          return e.when(reaches, sum, [&] {
            return Values{emitCombine(e, Reduction::Sum, result.element, sum[0],
                                      job.fusion.newGenerator().emit(op.getInput(), index))};
          });
        });
      };
      Value zero = e.zero(registerType(result.element));
      store(e, e.forRange(0, size, zero, addWindow, maxUnrolled)[0], result, position, {});
    });
  });
}

void emitCopy(Emitter &e, const Team &team, const Storage &from, const Storage &to) {
  Type stored = memoryType(from.element);
  team.forEach(e, e.product(from.shape), [&](Int position) {
    e.store(e.load(stored, e.offset(from.pointer, stored, position)),
            e.offset(to.pointer, stored, position));
  });
}

} // namespace mlir::graph::cuda
