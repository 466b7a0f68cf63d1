// A stretch of a function, inside a kernel. All threads of a team follow it together. Each works
// out every tensor of one element for itself, so they agree on every branch and reach the same
// barriers, and they share the fusions.

#pragma once

#include "compiler/codegen/common/Program.h"
#include "compiler/codegen/cuda/Failures.h"
#include "compiler/codegen/cuda/Segments.h"

namespace mlir::graph::cuda {

/// Every thread would rather work through this many elements than wait for the others.
constexpr int64_t kMaxRepeatedElements = 4;

class KernelProgram : public Program {
public:
  /// `slots` has the address of each slot that the segment uses.
  KernelProgram(Emitter &e, const Team &team, const Segment &segment, const BufferPlan &plan,
                Failures &failures, DenseMap<int64_t, Value> slots)
      : Program(e), team(team), segment(segment), plan(plan), failures(failures),
        slots(std::move(slots)) {}

  void import(ArrayRef<Value> inputs, const StorageMap &outside);

  /// Runs the segment's ops, and then writes each of the held `outputs` to its memory.
  void run(ArrayRef<std::pair<Value, Storage>> outputs);

  /// Lays the buffers of a lane out in `area`, or if that is null on the stack.
  void setBuffers(const LaneLoop &lanes, Value area);
  /// Gives its cells `bytes` from `start` on. If they need more, the kernel sets the word at
  /// `isTooSmall` and the team ends.
  void setHeap(const LaneLoop &lanes, Value start, Int bytes, Value isTooSmall);
  /// Runs one trip of a map. Unless `reports`, a check that fails only nominates the lane.
  void runLane(WhileOp map, Int number, bool reports);

private:
  /// Two variables.
  struct Cell {
    Value pointer;
    Value capacity;
  };

  /// Nothing is given back until the lane ends.
  struct Heap {
    Value start;
    Int bytes;
    Value isTooSmall;
    /// A variable.
    Value used;
    llvm::MapVector<int64_t, Cell> cells;
  };

  bool isHeld(Value tensor) const override { return isSingle(tensor); }
  Value pointerOf(Value tensor) override;
  void stopIfCancelled(PollOp op) override;
  void emitOp(Operation &op) override;

  void emit(EmptyOp op);
  void emit(GrowOp op);
  void emit(CopyOp op);
  void emit(RecvOp op) { emitCopyOf(op.getSource(), op); }
  void emit(FusionOp op);
  void emit(WhileOp op);
  void emit(CheckOp op);
  void emitCopyOf(Value input, Value result);
  void shareOut(WhileOp map, const LaneLoop &lanes);

  const Cell *cellOf(Value tensor) const;
  /// The memory of `tensor`. If its cell has to move, it keeps its first `kept` bytes.
  Storage reserve(Value tensor, const Ints &shape, Int kept = 0);
  Value isOvertaken();

  void barrier();
  void beforeReading();
  void beforeWriting();

  Team team;
  const Segment &segment;
  const BufferPlan &plan;
  Failures &failures;
  DenseMap<int64_t, Value> slots;
  Heap heap;
  /// The lane that a failed check nominates.
  std::optional<Int> candidate;
  /// Set for a thread that has left its block's team for a while. If it must stop, it goes here
  /// with `true`, for the others would wait for it.
  Block *rejoin = nullptr;
  // What some thread may still be doing to memory, since the last barrier.
  bool hasRead = false;
  bool hasWritten = false;
};

} // namespace mlir::graph::cuda
