// The threads that share a piece of work, and what they can do together.

#pragma once

#include "compiler/codegen/common/Emitter.h"
#include "compiler/codegen/cuda/Nvvm.h"

namespace mlir::graph::cuda {

constexpr int64_t kWarp = 32;

/// A whole grid, one block, or by default one thread alone. Work is dealt out in strides, so any
/// number of blocks gives the same result.
struct Team {
  /// At the start of a kernel, whose number of `blocks` the host has worked out.
  static Team ofGrid(Emitter &e, Int blocks, int64_t threads);

  /// The same threads, as if their block were the only one.
  Team blockAlone() const { return {.thread = thread, .threads = threads}; }

  /// Gives each item to one thread. Neighbouring threads get neighbouring items.
  void forEach(Emitter &e, Int count, function_ref<void(Int)> body) const;
  /// Gives each item to all threads of one block, so `body` may hold barriers.
  void forEachByBlock(Emitter &e, Int count, function_ref<void(Int)> body) const;
  /// Gives each item to all lanes of one warp, so `body` may hold shuffles.
  void forEachByWarp(Emitter &e, Int count, function_ref<void(Int)> body) const;
  /// Gives each item to all threads of the team that draws it from the i64 `counter`, which starts
  /// as 0. So the items before one that has begun have all begun, whichever blocks the GPU runs.
  void drawEach(Emitter &e, Value counter, Int count, function_ref<void(Int)> body) const;
  /// Runs `body` on the first thread of each block.
  void onLeader(Emitter &e, function_ref<void()> body) const;

  // Every thread of the block must reach these.
  void barrier(Emitter &e) const;
  /// A barrier that also tells whether `predicate` holds in any thread.
  Value any(Emitter &e, Value predicate) const;

  Int block = 0;
  Int blocks = 1;
  /// Within the block.
  Int thread = 0;
  /// Of a block: 1, or a power of two from `kWarp` up.
  int64_t threads = 1;
};

/// Runs `body` for `first`, `first + step`, ... below `limit`. `first` is less than `step`, and not
/// negative.
Values stride(Emitter &e, Int first, Int limit, Int step, ValueRange state, Emitter::Body body);

/// Runs `body` if `condition`, which may be null for true, holds.
void onlyIf(Emitter &e, Value condition, function_ref<void()> body);

/// Ends the thread if `condition` holds.
void returnIf(Emitter &e, Value condition);

/// Memory of the block, aligned for any vector. One name and size is one memory throughout a
/// kernel, so a barrier must part one use from the next.
Value sharedMemory(Emitter &e, StringRef name, int64_t bytes);

/// The scalar `value` of another lane. All lanes of the warp must get here together.
Value shuffleLanes(Emitter &e, Shuffle kind, Value value, int64_t distance);

/// An update of the integer at `pointer` that is atomic among all threads of the GPU. Returns what
/// it was before.
Value updateAtomically(Emitter &e, LLVM::AtomicBinOp kind, Value pointer, Value operand);

} // namespace mlir::graph::cuda
