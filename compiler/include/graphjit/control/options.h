// The settings and the bounds of loops.

#pragma once

#include <graphjit/tensor.h>

namespace graphjit {

struct LoopOptions {
  /// The gradient keeps the carries of some trips only, and recomputes the rest.
  bool checkpoint = false;
};

struct ScanOptions {
  bool reverse = false;
  bool checkpoint = false;
  /// The number of trips, which is needed if `xs` holds no tensor.
  std::optional<Size> length{};
};

/// The integers of Python's `range`, for `fori_loop`. Each bound is an integer scalar.
struct Range {
  Tensor start;
  Tensor stop;
  Tensor step;
};

inline Range range(Tensor stop) { return {0, std::move(stop), 1}; }
inline Range range(Tensor start, Tensor stop, Tensor step = 1) {
  return {std::move(start), std::move(stop), std::move(step)};
}

} // namespace graphjit
