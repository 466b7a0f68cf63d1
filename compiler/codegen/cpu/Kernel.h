// The loops that run a fusion on the CPU, and the way they are called.

#pragma once

#include "compiler/codegen/common/Fusion.h"
#include "compiler/codegen/cpu/Loops.h"

namespace mlir::graph {

/// Work in independent items. No result depends on how the items are divided among threads.
class Kernel {
public:
  virtual ~Kernel() = default;
  virtual StringRef name() const = 0;
  virtual Int items() = 0;
  /// Roughly, on one core.
  virtual Int cycles() = 0;
  virtual void emit(Range range) = 0;
  /// Whether the kernel has large arrays on the stack, which should not add up in its caller.
  virtual bool needsOwnFrame() const { return false; }
};

std::unique_ptr<Kernel> planLoopKernel(Emitter &e, Fusion &fusion);
std::unique_ptr<Kernel> planMatmulKernel(Emitter &e, Fusion &fusion, MatmulOp matmul);

/// Runs `kernel` at the current place: on the thread pool where that pays, otherwise in line or, if
/// `outline`, as a plain call. With no `context` it stays on this thread.
void launch(Emitter &e, Kernel &kernel, Value context, bool outline);

/// Keeps one of each set of identical kernel functions.
void mergeIdenticalKernels(ModuleOp module);

} // namespace mlir::graph
