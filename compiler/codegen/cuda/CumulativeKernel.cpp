// Running reductions. Where lines are many or short, a thread takes each. Otherwise a block takes a
// line, chunk by chunk; and if lines are few, only a part of one, whose total a first kernel finds.

#include "compiler/codegen/common/Accumulator.h"
#include "compiler/codegen/cuda/Job.h"

namespace mlir::graph::cuda {
namespace {

constexpr int64_t kChunksPerPart = 8;
constexpr int64_t kEnoughBlocks = 128;

class CumulativeKernel {
public:
  CumulativeKernel(Job &job, CumulativeOp op)
      : job(job), e(job.e), fusion(job.fusion), op(op), accumulator(op),
        lines(e, fusion, [&](size_t axis) { return !isScanned(axis); }),
        line(e, fusion, [&](size_t axis) { return isScanned(axis); }) {}

  void emit() {
    auto isBelow = [](Int size, int64_t bound) {
      return size.isConstant() && size.constant < bound;
    };
    if (job.threads() == 1 || isBelow(line.size(), kWarp) ||
        (!isScanned(fusion.getDomain().size() - 1) && !isBelow(lines.size(), kWarp)))
      emitByThreads();
    else
      emitByBlocks();
  }

private:
  bool isScanned(size_t axis) { return std::cmp_equal(Fusion::axisIn(op, axis), op.getAxis()); }

  Index indexOf(Int number, Int position) {
    return line.at(e, lines.at(e, originOf(fusion), number), position);
  }

  Values step(const Index &index, ValueRange state) {
    Generator generator = fusion.newGenerator();
    return accumulator.step(e, generator, Fusion::indexIn(op, index), state, /*keepOthers=*/false);
  }

  void storeAt(const Index &index, Value total) {
    store(e, total, fusion.destinationOf(op), flatten(e, index.coords, fusion.getDomain()), {});
  }

  Value merge(Value earlier, Value later) { return accumulator.merge(e, earlier, later)[0]; }

  void emitByThreads() {
    job.run("cumulative", e.ceilDiv(lines.size(), job.threads()), [&](const Team &team) {
      team.forEach(e, lines.size(), [&](Int number) {
        stride(e, 0, line.size(), 1, accumulator.initial(e, 1),
               [&](Int position, ValueRange sofar) {
                 Index index = indexOf(number, position);
                 Values total = step(index, sofar);
                 storeAt(index, total[0]);
                 return total;
               });
      });
    });
  }

  void emitByBlocks() {
    Int chunks = e.ceilDiv(line.size(), job.threads());
    Int parts = 1;
    if (Int worthwhile = e.div(chunks, kChunksPerPart);
        job.queue && !worthwhile.is(0) && !worthwhile.is(1))
      parts = e.max(e.min(worthwhile, e.div(kEnoughBlocks, lines.size())), 1);
    Int items = e.mul(lines.size(), parts);
    Int chunksPerPart = e.div(e.add(chunks, e.add(parts, -1)), parts);
    Value totals = parts.is(1) ? Value() : job.queue->scratch(8 * kEnoughBlocks);
    Type type = accumulator.initial(e, 1)[0].getType();

    auto scanPart = [&](const Team &team, Int item, Value before, bool stores) {
      Int first = e.mul(e.rem(item, parts), chunksPerPart);
      return e.forRange(first, e.min(e.add(first, chunksPerPart), chunks), before,
                        [&](Int chunk, ValueRange sofar) {
                          return scanChunk(team, e.div(item, parts), chunk, sofar[0], stores);
                        })[0];
    };
    onlyIf(e, e.less(1, parts), [&] {
      job.run("totals", items, [&](const Team &team) {
        team.forEachByBlock(e, items, [&](Int item) {
          Value total = scanPart(team, item, accumulator.initial(e, 1)[0], /*stores=*/false);
          team.onLeader(e, [&] { e.store(total, e.offset(totals, type, item)); });
        });
      });
    });
    job.run("cumulative", items, [&](const Team &team) {
      team.forEachByBlock(e, items, [&](Int item) {
        Values before = accumulator.initial(e, 1);
        if (totals)
          before = e.forRange(
              e.sub(item, e.rem(item, parts)), item, before, [&](Int earlier, ValueRange sofar) {
                return Values{merge(sofar[0], e.load(type, e.offset(totals, type, earlier)))};
              });
        scanPart(team, item, before[0], /*stores=*/true);
      });
    });
  }

  /// Each thread takes one element, and all get the total that the next chunk starts from.
  Values scanChunk(const Team &team, Int number, Int chunk, Value before, bool stores) {
    Int position = e.add(e.mul(chunk, team.threads), team.thread);
    Value exists = e.less(position, line.size());
    Index index = indexOf(number, position);
    Values identity = accumulator.initial(e, 1);
    Value inWarp = e.when(exists, identity, [&] { return step(index, identity); })[0];

    Int lane = e.rem(team.thread, kWarp);
    for (int64_t distance = 1; distance < kWarp; distance *= 2) {
      Value below = shuffleLanes(e, Shuffle::FromBelow, inWarp, distance);
      inWarp = e.select(e.less(lane, distance), inWarp, merge(below, inWarp));
    }

    Type type = inWarp.getType();
    Value exchange = sharedMemory(e, "exchange", 16 * team.threads);
    Int warp = e.div(team.thread, kWarp);
    onlyIf(e, e.equal(lane, kWarp - 1), [&] { e.store(inWarp, e.offset(exchange, type, warp)); });
    team.barrier(e);
    Value total = before;
    for (int64_t other = 0; other < team.threads / kWarp; ++other) {
      total = merge(total, e.load(type, e.offset(exchange, type, other)));
      before = e.select(e.less(other, warp), total, before);
    }
    team.barrier(e);
    if (stores)
      onlyIf(e, exists, [&] { storeAt(index, merge(before, inWarp)); });
    return {total};
  }

  Job &job;
  Emitter &e;
  Fusion &fusion;
  CumulativeOp op;
  Accumulator accumulator;
  Axes lines;
  Axes line;
};

} // namespace

void emitCumulative(Job &job, CumulativeOp op) { CumulativeKernel(job, op).emit(); }

} // namespace mlir::graph::cuda
