// Which stretches of a planned function run as one kernel: small ops in a row, a loop whose steps
// each fit one block, and a map with a lane for each thread or block. Falling back to one launch
// for each fusion is always right, so this only has to be sure of what it accepts.

#pragma once

#include "compiler/codegen/common/HostLoops.h"

namespace mlir::graph::cuda {

/// A map whose lanes run side by side.
struct LaneLoop : ParallelLoop {
  /// The private slots of static size that hold more than single elements, with their bytes.
  SmallVector<std::pair<int64_t, int64_t>> buffers;
  /// Their sum.
  int64_t bytes = 0;
  /// Whether a lane is small enough for one thread. Otherwise it takes a block.
  bool isByThreads = false;
};

struct Segment {
  Device device;
  /// In order, from one block. The host may have ops of its own between them, which do not depend
  /// on them.
  SmallVector<Operation *> ops;
  /// The checks and polls, at any depth.
  SmallVector<Operation *> sites;
  /// The most elements that one step ranges over.
  int64_t widest = 1;
  /// Set if `ops` is one map.
  std::optional<LaneLoop> lanes;
  /// The maps at any depth whose lanes the threads of a block can share out. None has a check or a
  /// cell.
  DenseMap<Operation *, LaneLoop> innerMaps;
};

/// Of every buffer that a kernel lays out for itself, so that vectors can be loaded from it.
constexpr int64_t kAlignment = 16;

class Segments {
public:
  Segments(func::FuncOp function, const BufferPlan &plan);

  /// Fails, with a diagnostic, if a check on a GPU is in no segment.
  LogicalResult verify(func::FuncOp function) const;

  /// The segment that the host must launch when it gets to `op`, or null.
  const Segment *dueAt(Operation *op) const;
  /// Whether `op` is one of the `ops` of a segment.
  bool contains(Operation *op) const { return members.contains(op); }
  /// Equal for the ops of one segment.
  size_t numberOf(Operation *member) const { return members.at(member); }
  /// The checks and polls that kernels on `device` make.
  SmallVector<Operation *> sitesOn(Device device) const;

private:
  void partition(Block &block);

  const BufferPlan &plan;
  llvm::MapVector<Operation *, Segment> due;
  DenseMap<Operation *, size_t> members;
};

/// Whether `tensor` has one element. Inside a segment, every thread has such a tensor in a
/// register.
bool isSingle(Value tensor);

/// The operands of `op`, with what a `recv` receives in place of the tensor in flight.
SmallVector<Value> inputsOf(Operation *op);

/// Visits `root` and the ops in its regions, but not the members of fusions.
void forEachStep(Operation *root, function_ref<void(Operation *)> visit);

bool touchesGpu(Operation *root);

} // namespace mlir::graph::cuda
