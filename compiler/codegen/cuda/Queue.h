// The host's side of one GPU: making kernels and queueing their launches.

#pragma once

#include "compiler/codegen/common/Closures.h"
#include "compiler/codegen/cuda/Failures.h"

namespace mlir::graph::cuda {

/// The kernels of all functions of a module. Equal ones are kept once.
class KernelTable {
public:
  explicit KernelTable(ModuleOp module) : module(module) {}

  /// Adds a kernel with no parameters yet, which may use values of the current function.
  LLVM::LLVMFuncOp define(Emitter &e, StringRef name, int64_t threads, function_ref<void()> body);
  /// The address of a `gj_gpu_kernel` for the finished `kernel`, or for its twin.
  Value describe(Emitter &e, LLVM::LLVMFuncOp kernel);
  /// Comes last, since the emitter remembers the values of every function.
  void eraseTwins();

private:
  ModuleOp module;
  int64_t count = 0;
  LLVM::GlobalOp ptx;
  Twins twins;
  SmallVector<Operation *> unused;
  DenseMap<Operation *, LLVM::GlobalOp> descriptors;
};

class Queue {
public:
  Queue(Emitter &e, KernelTable &table, CallFrame &frame, RuntimeCalls runtime, Device device,
        Failures failures);

  /// Queues a kernel, unless there are no `blocks`; it may get fewer. `body` may use the values
  /// that have been emitted before, which become parameters, and does not run after a failure.
  void launch(StringRef name, Int blocks, int64_t threads, function_ref<void(const Team &)> body);
  /// The same for the kernel of a segment, which sees to earlier failures itself.
  void launchProgram(StringRef name, Int blocks, int64_t threads,
                     function_ref<void(const Team &)> body);

  /// Memory that the kernels of one op pass between them. The next call may move it.
  Value scratch(Int bytes) { return frame.reserve(device, CallFrame::Spare::Scratch, bytes); }
  /// Waits until the bytes are on the host.
  void download(Value to, Value from, Int bytes);

  CallFrame &frame;
  RuntimeCalls runtime;
  Device device;
  Failures failures;

private:
  void enqueue(StringRef name, Int blocks, int64_t threads, bool isProgram,
               function_ref<void(const Team &)> body);
  Value passArguments(LLVM::LLVMFuncOp kernel);

  Emitter &e;
  KernelTable &table;
  // The arguments of `gj_gpu::launch`, which all launches share.
  Value sizes;
  Value words;
  Value addresses;
};

} // namespace mlir::graph::cuda
