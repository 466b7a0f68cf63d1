// When each buffer of a function is live.

#pragma once

#include "passes/kernels/Fallbacks.h"

namespace mlir::graph {

/// A set of moments. Each op has a tick of four: at the first it reads what it may write over, and
/// at the second it writes its results and reads its other operands.
class Lifetime {
public:
  static constexpr int64_t tick = 4;

  void add(int64_t first, int64_t last);
  void add(const Lifetime &other);
  bool contains(int64_t moment) const;
  bool overlaps(const Lifetime &other) const;

  /// The first and the last tick.
  std::pair<int64_t, int64_t> hull() const {
    return {spans.front().first / tick, spans.back().second / tick};
  }

private:
  /// Inclusive, disjoint and in order.
  SmallVector<std::pair<int64_t, int64_t>, 2> spans;
};

/// A value is live in a branch only if that branch, or what follows, uses it. One that a loop uses
/// from outside is live throughout the loop. An op that may allocate uses what its fallback saves.
class Lifetimes {
public:
  explicit Lifetimes(func::FuncOp function);

  Lifetime of(Value value) const;
  int64_t startOf(Operation *op) const { return extents.lookup(op).first; }
  bool hasFallbacks() const { return !fallbacks.empty(); }

private:
  struct Use {
    int64_t moment;
    Operation *user;
  };

  void number(Block &block);
  void cover(Block *block, int64_t from, ArrayRef<Use> within, Lifetime &lifetime) const;

  DenseMap<Operation *, PollOp> fallbacks;
  int64_t now = Lifetime::tick;
  DenseMap<Operation *, std::pair<int64_t, int64_t>> extents;
  DenseMap<Value, SmallVector<Use, 2>> uses;
};

} // namespace mlir::graph
