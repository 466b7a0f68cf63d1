// The memory that one call owns, laid out by the buffer plan, and the one exit that gives it back.

#pragma once

#include "compiler/codegen/common/RuntimeCalls.h"
#include "passes/kernels/BufferPlan.h"

#include <map>

namespace mlir::graph {

class CallFrame {
public:
  /// Growable blocks that each GPU has beside those of the plan.
  enum class Spare : uint8_t { Arena, Failure, Scratch, Parameters };

  /// Emits the prologue.
  CallFrame(Emitter &e, func::FuncOp function, const BufferPlan &plan, Value context,
            Descriptors results);

  /// The memory that the slot of `tensor` has now.
  Value pointerOf(Value tensor);
  /// The same, after making it large enough. If a cell has to move, it keeps its first `kept`
  /// bytes.
  Value reserve(Value tensor, ArrayRef<Int> shape, Int kept = 0);
  /// The block `which` of a GPU, after making it large enough. If it moves, it keeps nothing. Room
  /// for a constant number of bytes is made in the prologue.
  Value reserve(Device device, Spare which, Int bytes);
  void swap(Value first, Value second);
  /// Moves a block from the runtime's allocator into the slot of `tensor`, and returns its place.
  Value adopt(Value tensor, const Storage &block);
  /// Takes the block of `tensor` out of its cell, for the caller to keep.
  Value giveAway(Value tensor);

  /// Emits `body` as part of a kernel, in which `slots` are on the stack and leaving ends the body.
  void withPrivateSlots(ArrayRef<int64_t> slots, function_ref<void()> body);

  /// Ends the call with `status`.
  void leave(Value status);
  /// Does so unless `status` is `GJ_OK`.
  void leaveOnError(Value status);
  /// Does so if an allocation gave no `block`.
  void leaveIfNull(Value block);
  /// A way out, for a status, that passes through `last`, which may itself leave.
  Block *newExit(function_ref<void()> last);
  /// Makes each later way out pass through `last`.
  void beforeLeaving(function_ref<void()> last) { exit = newExit(last); }
  /// Emits `body`, which leaves through `way`.
  void withExit(Block *way, function_ref<void()> body);
  /// Emits the epilogue, after all else.
  void finish();

private:
  Value cellOf(Value tensor);
  Value homeOf(int64_t slot);
  void makeMovable(int64_t slot);
  Value cellNumber(Int number);
  Value growCell(Value cell, Device device, Int bytes, Int kept);
  void reserveCell(int64_t number, Int bytes, Int kept);

  Emitter &e;
  const BufferPlan &plan;
  Value context;
  Descriptors results;
  Block *epilogue;
  /// Where leaving leads.
  Block *exit;
  Value arena;
  bool arenaIsAllocated = false;
  /// Pairs of a pointer and a capacity.
  Value cells;
  SmallVector<Device> cellDevices;
  /// The number of the first spare cell of each GPU.
  DenseMap<Device, int64_t> spares;
  /// The bytes that spare cells start with, by number, and where the prologue reserves them.
  std::map<int64_t, int64_t> firstBytes;
  Block *reservations = nullptr;
  Block *reserved = nullptr;
  DenseMap<Device, Value> gpuArenas;
  /// For the arena slots that swap, a variable that holds their address.
  DenseMap<int64_t, Value> moving;
  DenseMap<int64_t, Value> privateHomes;
};

/// Saturates, so that an allocation of too much fails.
Int bytesOf(Emitter &e, Type element, ArrayRef<Int> shape);
void copyBytes(Emitter &e, Value to, Value from, Int bytes);

} // namespace mlir::graph
