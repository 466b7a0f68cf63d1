// What the host program asks of the GPUs that a function uses. With none, this emits nothing.

#pragma once

#include "compiler/codegen/common/Fusion.h"
#include "compiler/codegen/cuda/Queue.h"
#include "compiler/codegen/cuda/Segments.h"

#include <deque>

namespace mlir::graph::cuda {

class Gpus {
public:
  Gpus(Emitter &e, KernelTable &table, CallFrame &frame, RuntimeCalls runtime,
       func::FuncOp function, const BufferPlan &plan, const Segments &segments);

  // Each of these queues the work of some ops.
  void run(const Segment &segment, StorageMap &storage);
  void run(Fusion &fusion);
  void argsort(ArgsortOp op, const Storage &keys, const Storage &order);
  /// Fills the memory `to` of `result`, which may be on another device than `input`.
  void copy(Value input, const Storage &from, Value result, const Storage &to);

  // These leave if a kernel has failed, as those of `Failures` do.
  void wait();
  void settle();
  void glance();

private:
  Queue &queueOf(Device device);

  Emitter &e;
  const BufferPlan &plan;
  std::deque<Queue> queues;
};

} // namespace mlir::graph::cuda
