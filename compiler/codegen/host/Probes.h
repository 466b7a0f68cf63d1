// The calls by which a profiled function tells when each of its steps begins and ends.

#pragma once

#include "compiler/codegen/common/Emitter.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::graph {

/// A variable that a profiled module exports. Whoever loads the module must point it to a `Probe`.
constexpr StringLiteral kProbeSymbol = "gj.probe";

/// Takes the number of a step that begins, as in `stepsOf`, or `kEndOfStep` for the end of the
/// innermost one. It is not told of the function itself, nor of the ends that an error skips.
using Probe = void(int64_t step);
constexpr int64_t kEndOfStep = -1;

class Probes {
public:
  Probes(Emitter &e, func::FuncOp function, bool isOn);

  /// The number of the first of `ops` that is a step. There is none unless probes are on, nor
  /// within a kernel, which any thread may run.
  std::optional<int64_t> firstStepOf(ArrayRef<Operation *> ops) const;
  void call(int64_t step);

private:
  Emitter &e;
  Region *host;
  DenseMap<Operation *, int64_t> numbers;
  LLVM::GlobalOp probe;
};

} // namespace mlir::graph
