// How a check that fails in a kernel, or a poll that is told to stop, reaches the host without the
// host waiting for each.
//
// The first such *site* writes its number and its operands to a record on the GPU, and raises a
// signal in the host's memory. Every kernel returns at once if the record is set, so none runs on
// what the check refused, and memory stays as it was at the site. The host looks at the signal
// whenever it has waited for the GPU, and it waits before it shows any effect.

#pragma once

#include "compiler/codegen/common/CallFrame.h"
#include "compiler/codegen/cuda/Team.h"

namespace mlir::graph::cuda {

class Failures {
public:
  /// Emits nothing, now or later, if there are no `sites`.
  Failures(Emitter &e, CallFrame &frame, RuntimeCalls runtime, func::FuncOp function,
           const BufferPlan &plan, Device device, ArrayRef<Operation *> sites);

  // On the host.

  /// Follows the launch of a kernel with `sites`.
  void expect(ArrayRef<Operation *> sites);
  /// Waits for all queued work, and leaves if any has failed.
  void wait();
  /// Does so only if a site may have been reached since the last wait.
  void settle();
  /// Does so only if a site is known to have failed.
  void glance();
  /// A counter on the GPU for the next launch to draw lanes from.
  Value newCounter();
  /// Whether the memory of `tensor` may hold what the host would need after a failure. A write to
  /// it that is no kernel would not be held back.
  bool isExposed(Value tensor) const;

  // In a kernel. Threads that share barriers must all get here, as a `team`.

  /// Ends a kernel that has no sites, if the record is set.
  void returnIfAny();
  /// The same for one that has, in which other threads may be setting it.
  void returnIfAny(const Team &team);
  Value isCancelled(const Team &team);
  /// Records `site` if it is the first, and ends the kernel.
  void report(const Team &team, Operation *site, ArrayRef<Storage> operands);

  /// A map reports its lowest lane that fails, as the host would. This notes a candidate, and ends
  /// the kernel.
  void nominate(const Team &team, Int lane);
  /// The lowest candidate so far, as an unsigned number that is all ones if there is none.
  Value nominee();

private:
  void findExposed(func::FuncOp function);
  void emitHandler();
  void raise(Operation *site, Value copy);
  Value fieldAt(Value base, int64_t offset) { return e.offset(base, e.getI8Type(), offset); }
  Value isSignalled();

  Emitter &e;
  CallFrame &frame;
  RuntimeCalls runtime;
  const BufferPlan &plan;
  Device device;
  /// A site's number is one more than its place here.
  SetVector<Operation *> sites;
  bool isOnlyGpu;
  int64_t recordBytes = 0;
  Value record;
  Value signals;
  /// A variable of the host.
  Value isExpecting;
  Block *handler = nullptr;
  DenseSet<int64_t> exposed;
};

} // namespace mlir::graph::cuda
