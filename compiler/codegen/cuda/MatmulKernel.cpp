// A block sums a tile of the result in its threads' registers, from slabs of the two factors that
// pass through shared memory. The factors are whatever the fusion computes, so a convolution reads
// its windows where they lie.

#include "compiler/codegen/cuda/Gemm.h"

namespace mlir::graph::cuda {
namespace {

/// The threads of a block form a square of this side.
constexpr int64_t kSide = 16;
static_assert(kSide * kSide == Job::kThreads);
/// The depth of a slab.
constexpr int64_t kSlab = 16;
/// Along either axis, the most results that a thread sums: one access to shared memory.
constexpr int64_t kMaxSpan = 4;
/// About as many as a GPU has multiprocessors.
constexpr int64_t kEnoughBlocks = 128;
/// A sum is shared among blocks only in parts of at least this many terms.
constexpr int64_t kMinPart = 256;

/// Whether neighbours in memory lie along the middle axis of `factor` rather than the last.
bool isTurned(Value factor) {
  Operation *op = factor.getDefiningOp();
  if (auto transpose = dyn_cast_if_present<TransposeOp>(op))
    return transpose.getPermutation()[1] == 2;
  return op && (op->hasTrait<Elementwise>() || isa<CastOp>(op)) && isTurned(op->getOperand(0));
}

/// Takes the element at `position` in the product through the rest of the fusion.
void finishElement(Job &job, MatmulOp op, Int position, Value sum) {
  Generator generator = job.fusion.newGenerator();
  generator.supply(op, sum);
  job.fusion.storeRoots(generator, unflatten(job.e, position, job.fusion.getDomain()));
}

/// Finishes a product that lies in memory as `parts` arrays like `sums`, which it adds in order.
void finishFromMemory(Job &job, MatmulOp op, const Storage &sums, Int parts) {
  Emitter &e = job.e;
  Int count = e.product(sums.shape);
  job.run("matmul_finish", e.ceilDiv(count, job.threads()), [&](const Team &team) {
    team.forEach(e, count, [&](Int position) {
      Values sum =
          e.forRange(1, parts, load(e, sums, position, {}), [&](Int part, ValueRange sofar) {
            Value term = load(e, sums, e.add(e.mul(part, count), position), {});
            return Values{LLVM::FAddOp::create(e, sofar[0], term)};
          });
      finishElement(job, op, position, sum[0]);
    });
  });
}

/// Inside another kernel, whose products are small, a thread sums each result on its own.
void emitUntiled(Job &job, const Product &product) {
  Emitter &e = job.e;
  MatmulOp op = product.op;
  Ints shape{product.batches, product.rows, product.columns};
  job.run("matmul", 1, [&](const Team &team) {
    team.forEach(e, e.product(shape), [&](Int position) {
      Coords at = unflatten(e, position, shape).coords;
      Values sum =
          e.forRange(0, product.depth, e.zero(elementOf(op)), [&](Int k, ValueRange sofar) {
            Generator generator = job.fusion.newGenerator();
            Value left = generator.emit(op.getLhs(), {{at[0], at[1], k}, {}});
            Value right = generator.emit(op.getRhs(), {{at[0], k, at[2]}, {}});
            return Values{e.multiplyAdd(left, right, sofar[0])};
          });
      finishElement(job, op, position, sum[0]);
    });
  });
}

class TiledMatmul {
public:
  TiledMatmul(Job &job, const Product &product)
      : job(job), e(job.e), op(product.op), product(product), element(elementOf(op)),
        lhs{op.getLhs(), "lhs", /*depthAxis=*/2, product.rows},
        rhs{op.getRhs(), "rhs", /*depthAxis=*/1, product.columns} {
    for (Factor *factor : {&lhs, &rhs})
      while (factor->span > 1 && factor->length.isConstant() &&
             factor->length.constant <= factor->tile() / 2)
        factor->span /= 2;
    // Smaller tiles read more, which matters less than idle multiprocessors.
    while (lhs.span * rhs.span > kMaxSpan && isTooFew(countTiles()))
      (lhs.span >= rhs.span ? lhs : rhs).span /= 2;
    if (isTooFew(countTiles()))
      parts = e.max(e.min(e.div(product.depth, kMinPart), mostParts()), 1);
  }

  void emit() {
    Storage partial{element, {product.batches, product.rows, product.columns}};
    // Whatever the depth, so that a static result needs no memory in the middle of a call.
    if (!parts.is(1))
      partial.pointer = job.queue->scratch(
          e.mul(parts.isConstant() ? parts : mostParts(), bytesOf(e, element, partial.shape)));
    Ints grid{parts, product.batches, e.ceilDiv(lhs.length, lhs.tile()),
              e.ceilDiv(rhs.length, rhs.tile())};
    Int blocks = e.product(grid);
    Int slabs = e.div(e.add(e.ceilDiv(product.depth, kSlab), e.sub(parts, 1)), parts);

    job.run("matmul", blocks, [&](const Team &team) {
      lhs.place = e.div(team.thread, kSide);
      rhs.place = e.rem(team.thread, kSide);
      for (Factor *factor : {&lhs, &rhs})
        factor->slab = sharedMemory(e, factor->name, kSlab * factor->line() * byteWidth(element));
      team.forEachByBlock(e, blocks, [&](Int item) {
        Coords at = unflatten(e, item, grid).coords;
        lhs.start = e.mul(at[2].base, lhs.tile());
        rhs.start = e.mul(at[3].base, rhs.tile());
        Values sums = sumTile(team, at[1].base, e.mul(at[0].base, slabs), slabs);
        Int matrix = e.add(e.mul(at[0].base, product.batches), at[1].base);
        storeTile(sums, e.mul(matrix, product.rows), partial);
      });
    });
    if (partial.pointer)
      finishFromMemory(job, op, partial, parts);
  }

private:
  /// One of the two, seen along its axis that is not summed.
  struct Factor {
    int64_t tile() const { return kSide * span; }
    /// A slab has a line for each step of depth. Padding spreads a column over the banks.
    int64_t line() const { return tile() + kMaxSpan; }

    Value tensor;
    StringRef name;
    size_t depthAxis;
    Int length;
    /// How many neighbouring results a thread sums.
    int64_t span = kMaxSpan;

    // In the kernel: where the tile starts, and which of its spans is the thread's.
    Int start = 0;
    Int place = 0;
    Value slab{};
  };

  static bool isTooFew(Int tiles) { return tiles.isConstant() && tiles.constant < kEnoughBlocks; }

  Int mostParts() { return e.div(kEnoughBlocks, countTiles()); }

  Int countTiles() {
    return e.product(
        {product.batches, e.ceilDiv(lhs.length, lhs.tile()), e.ceilDiv(rhs.length, rhs.tile())});
  }

  /// Null if it is always true.
  Value isInside(const Factor &factor, Int coord) {
    return e.factsOf(factor.length).multipleOf % factor.tile() == 0 ? Value()
                                                                    : e.less(coord, factor.length);
  }

  /// Adds the thread's share of a slab to `fetched`, as addresses in shared memory and what belongs
  /// there. Neighbouring threads read neighbours in memory, and zeros lie beyond the edges.
  void fetch(const Team &team, const Factor &factor, Int batch, Int begin, Int end,
             SmallVectorImpl<std::pair<Value, Value>> &fetched) {
    bool runsInDepth = isTurned(factor.tensor) == (factor.depthAxis == 1);
    int64_t run = runsInDepth ? kSlab : factor.tile();
    Int near = e.rem(team.thread, run);
    Int far = e.div(team.thread, run);
    for (int64_t share = 0; share < factor.span; ++share, far = e.add(far, team.threads / run)) {
      auto [k, across] = runsInDepth ? std::pair(near, far) : std::pair(far, near);
      Int depth = e.add(begin, k);
      Int coord = e.add(factor.start, across);
      Index index{{batch, coord, coord}, {}};
      index.coords[factor.depthAxis] = depth;
      Values value =
          e.when(e.both(e.less(depth, end), isInside(factor, coord)), e.zero(element),
                 [&] { return Values{job.fusion.newGenerator().emit(factor.tensor, index)}; });
      fetched.emplace_back(e.offset(factor.slab, element, e.add(e.mul(k, factor.line()), across)),
                           value[0]);
    }
  }

  Values multiplySlabs(Values sums) {
    auto spanAt = [&](const Factor &factor, int64_t k) {
      Int position = e.add(e.mul(factor.place, factor.span), k * factor.line());
      return e.load(Emitter::vectorOf(element, factor.span),
                    e.offset(factor.slab, element, position),
                    std::min<int64_t>(factor.span * byteWidth(element), e.getTarget().vectorBytes));
    };
    for (int64_t k = 0; k < kSlab; ++k) {
      Value left = spanAt(lhs, k);
      Value right = spanAt(rhs, k);
      for (auto [row, sum] : llvm::enumerate(sums))
        sum = e.multiplyAdd(e.splat(e.shuffle(left, static_cast<int32_t>(row)), rhs.span), right,
                            sum);
    }
    return sums;
  }

  /// The thread's rows of sums over `count` slabs. Each trip fetches one slab while it multiplies
  /// the one before, so there is a trip more than there are slabs.
  Values sumTile(const Team &team, Int batch, Int first, Int count) {
    Int end = e.min(e.mul(e.add(first, count), kSlab), product.depth);
    Values zeros(lhs.span, e.zero(Emitter::vectorOf(element, rhs.span)));
    return e.forRange(0, e.add(count, 1), zeros, [&](Int trip, ValueRange sofar) {
      SmallVector<std::pair<Value, Value>> fetched;
      for (const Factor *factor : {&lhs, &rhs})
        fetch(team, *factor, batch, e.mul(e.add(first, trip), kSlab), end, fetched);
      Values sums = e.when(e.less(0, trip), sofar, [&] { return multiplySlabs(sofar); });
      team.barrier(e);
      for (auto [address, value] : fetched)
        e.store(value, address);
      team.barrier(e);
      return sums;
    });
  }

  /// Visits `values` in a loop that rotates them, so that they stay in registers and yet `body`,
  /// which may be long, is emitted once.
  void forEachOf(ValueRange values, function_ref<void(Int, Value)> body) {
    e.forRange(0, std::ssize(values), values, [&](Int number, ValueRange left) {
      body(number, left.front());
      Values rotated(left.drop_front());
      rotated.push_back(left.front());
      return rotated;
    });
  }

  /// To `partial` if it has memory, and otherwise through the rest of the fusion. `firstRow` counts
  /// the rows of all matrices before this one.
  void storeTile(ValueRange sums, Int firstRow, const Storage &partial) {
    ArrayRef<Int> domain = job.fusion.getDomain();
    int64_t width = rhs.span == kMaxSpan ? job.chooseWidth(product.columns) : 1;
    Int firstColumn = e.add(rhs.start, e.mul(rhs.place, rhs.span));
    forEachOf(sums, [&](Int number, Value line) {
      Int own = e.add(e.add(lhs.start, e.mul(lhs.place, lhs.span)), number);
      Int row = e.add(firstRow, own);
      Values pieces;
      for (int32_t lane = 0; lane < rhs.span / width; ++lane)
        pieces.push_back(width == 1 ? e.shuffle(line, lane) : line);
      onlyIf(e, isInside(lhs, own), [&] {
        Index index = unflatten(e, row, domain.drop_back());
        forEachOf(pieces, [&](Int piece, Value sum) {
          Int column = e.add(firstColumn, piece);
          Index lanes = Index::whole(width);
          Coord columns = add(e, column, lanes.coords[0]);
          onlyIf(e, isInside(rhs, column), [&] {
            if (partial.pointer)
              return store(e, sum, partial, add(e, e.mul(row, product.columns), columns),
                           lanes.lanes);
            Index at{index.coords, lanes.lanes};
            at.coords.push_back(columns);
            Generator generator = job.fusion.newGenerator();
            generator.supply(op, sum);
            job.fusion.storeRoots(generator, at);
          });
        });
      });
    });
  }

  Job &job;
  Emitter &e;
  MatmulOp op;
  const Product &product;
  Type element;
  Factor lhs;
  Factor rhs;
  /// Into how many each sum is cut, for as many blocks. The sizes alone decide, so results repeat.
  Int parts = 1;
};

} // namespace

void emitMatmul(Job &job, MatmulOp op) {
  Product product(job.fusion, op);
  if (!job.queue)
    return emitUntiled(job, product);
  Value isLeft = offerToLibrary(job, product,
                                [&](const Storage &sums) { finishFromMemory(job, op, sums, 1); });
  onlyIf(job.e, isLeft, [&] { TiledMatmul(job, product).emit(); });
}

} // namespace mlir::graph::cuda
