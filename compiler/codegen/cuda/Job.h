// A fusion to be run on a GPU, and the loop skeletons that run it.

#pragma once

#include "compiler/codegen/common/Fusion.h"
#include "compiler/codegen/cuda/Queue.h"

namespace mlir::graph::cuda {

/// The threads are either those of kernels that the job launches, or a team of the kernel that is
/// being emitted. So one skeleton serves a grid, a loop that stays in one block, and a single lane.
class Job {
public:
  /// Of the blocks that a job launches.
  static constexpr int64_t kThreads = 256;

  Job(Emitter &e, Fusion &fusion, Queue &queue)
      : e(e), fusion(fusion), queue(&queue), team{.threads = kThreads} {}
  Job(Emitter &e, Fusion &fusion, const Team &team) : e(e), fusion(fusion), team(team) {}

  /// Chooses the skeleton.
  void emit();

  /// Of each block that `run` gives.
  int64_t threads() const { return team.threads; }
  /// Emits `body` for a team, which if launched has about `blocks` blocks. It may use the values
  /// that have been emitted before.
  void run(StringRef name, Int blocks, function_ref<void(const Team &)> body);

  /// The elements that a thread takes at once, from a row of `length`.
  int64_t chooseWidth(Int length) const;

  Emitter &e;
  Fusion &fusion;
  /// Null inside a kernel. Only a job that has a queue can run in stages.
  Queue *queue = nullptr;

private:
  Team team;
};

/// Some axes of a fusion's domain, walked as one range in row-major order.
class Axes {
public:
  Axes(Emitter &e, Fusion &fusion, function_ref<bool(size_t axis)> includes);

  Int size() const { return count; }
  /// Of the last run of axes that needs no division.
  Int rowLength() const { return runs.empty() ? 1 : runs.back().second; }
  bool isOneRow() const { return runs.size() <= 1; }

  /// `index` at positions `item * width` and on, in `width` lanes. They must lie in one row.
  Index at(Emitter &e, Index index, Int item, int64_t width = 1) const;

private:
  /// The last axis of each run, and the product of its sizes.
  SmallVector<std::pair<size_t, Int>> runs;
  Int count = 1;
};

/// The first element of the fusion's domain.
inline Index originOf(const Fusion &fusion) { return {Coords(fusion.getDomain().size()), {}}; }

/// The coordinates of the element at the row-major `position`.
Index unflatten(Emitter &e, Int position, ArrayRef<Int> shape);

void emitMap(Job &job);
void emitOverlapAdd(Job &job, OverlapAddOp op);
void emitReduce(Job &job);
void emitCumulative(Job &job, CumulativeOp op);
void emitScatter(Job &job, ScatterOp op);
void emitMatmul(Job &job, MatmulOp op);

/// Writes to each row of `order` the indices that sort that row of `keys`.
void launchArgsort(Emitter &e, Queue &queue, const Storage &keys, const Storage &order);

void emitCopy(Emitter &e, const Team &team, const Storage &from, const Storage &to);

} // namespace mlir::graph::cuda
