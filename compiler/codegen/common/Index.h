// Which elements of a tensor the lanes of a vector hold.

#pragma once

#include "compiler/codegen/common/Emitter.h"

namespace mlir::graph {

/// The position of each lane along one axis: `base + offsets[lane] + varying[lane]`. The less of it
/// that is dynamic, the cheaper the access: a splat, a load, a shuffle, and only then a gather.
struct Coord {
  Coord(Int base = 0) : base(base) {}

  bool isUniform() const { return offsets.empty() && !varying; }
  bool isConstant() const { return base.isConstant() && !varying; }
  int64_t offsetOf(int64_t lane) const { return offsets.empty() ? 0 : offsets[lane]; }
  bool operator==(const Coord &) const = default;

  Int base;
  /// Empty, or one for each lane.
  SmallVector<int64_t, 0> offsets;
  Value varying;
};

using Coords = SmallVector<Coord, 4>;

/// Which lanes count. The coordinates of the others may be anything, and are never accessed.
struct Lanes {
  static constexpr int64_t kMaxWidth = 64;

  /// The first `count` lanes of the narrowest vector that has them.
  static Lanes first(int64_t count);

  bool isActive(int64_t lane) const { return (active >> lane & 1) != 0; }
  SmallVector<int64_t> activeLanes() const;
  /// Whether each lane counts, as a vector; null if all do.
  Value predicate(Emitter &e) const;
  bool operator==(const Lanes &) const = default;

  /// A power of two, since LLVM splits other vectors into scalars where they cross blocks.
  int64_t width = 1;
  uint64_t active = 1;
  /// If set, lanes are off where this vector is false.
  Value mask;
  /// If set and false, all lanes are off, and `mask` says so too. Otherwise some lane is on.
  Value guard;
};

struct Index {
  /// All elements of a small tensor, in order.
  static Index whole(ArrayRef<int64_t> shape);

  bool isUniform() const;
  bool operator==(const Index &) const = default;

  Coords coords;
  Lanes lanes;
};

Coord add(Emitter &e, const Coord &lhs, const Coord &rhs);
Coord scale(Emitter &e, const Coord &coord, Int factor);
/// The row-major position. A coordinate may pass the size of its axis.
Coord flatten(Emitter &e, ArrayRef<Coord> coords, ArrayRef<Int> shape);
/// The quotient and the remainder.
std::pair<Coord, Coord> divide(Emitter &e, const Coord &coord, Int divisor, const Lanes &lanes);
/// The coordinate of each lane, as integers of type `element`.
Value materialize(Emitter &e, const Coord &coord, int64_t width, Type element);

/// The lanes of `lanes` whose coordinate is in `[0, size)`.
struct Part {
  Lanes lanes;
  /// Tells those lanes from the rest; null if that is all of them.
  Value condition;
};
/// Nothing, if there are known to be none.
std::optional<Part> partWithin(Emitter &e, const Coord &coord, Int size, const Lanes &lanes);

} // namespace mlir::graph
