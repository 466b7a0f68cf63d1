// The host program: everything between the kernels.

#include "compiler/codegen/common/CallFrame.h"
#include "compiler/codegen/common/HostLoops.h"
#include "compiler/codegen/common/Program.h"
#include "compiler/codegen/cpu/Kernel.h"
#include "compiler/codegen/cuda/Gpus.h"
#include "compiler/codegen/host/Parts.h"
#include "compiler/codegen/host/Passes.h"
#include "compiler/codegen/host/Probes.h"
#include "passes/kernels/Fallbacks.h"
#include "runtime/abi.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

namespace mlir::graph {
#define GEN_PASS_DEF_TOLLVMPASS
#include "compiler/codegen/host/Passes.h.inc"

namespace {

/// LLVM is slow on huge functions, and on many tiny ones.
constexpr size_t kMaxInlineKernels = 48;

class BodyKernel : public Kernel {
public:
  BodyKernel(Int count, Int work, function_ref<void(Range)> body)
      : count(count), work(work), body(body) {}
  StringRef name() const override { return "lanes"; }
  Int items() override { return count; }
  Int cycles() override { return work; }
  void emit(Range range) override { body(range); }
  bool needsOwnFrame() const override { return true; }

private:
  Int count;
  Int work;
  function_ref<void(Range)> body;
};

class HostProgram : Program {
public:
  HostProgram(Emitter &e, cuda::KernelTable &table, func::FuncOp function, const BufferPlan &plan,
              const cuda::Segments &segments, ValueRange parameters, bool profile)
      : Program(e), plan(plan), segments(segments), context(parameters[0]), runtime(e, context),
        results(e, parameters[2]), frame(e, function, plan, context, results),
        gpus(e, table, frame, runtime, function, plan, segments), probes(e, function, profile),
        fallbacks(findFallbacks(function)) {
    size_t kernels = 0;
    function.walk([&](FusionOp) { ++kernels; });
    outlinesKernels = kernels > kMaxInlineKernels;

    Descriptors arguments(e, parameters[1]);
    for (BlockArgument argument : function.getArguments())
      bindMemory(argument, arguments.read(argument.getArgNumber(), typeOf(argument)));
    emitBlock(function.front());
    emitReturn(function.front().back().getOperands());
    e.setLoc(function.getLoc());
    frame.finish();
  }

private:
  bool isHeld(Value tensor) const override { return livesInRegisters(tensor); }
  Value pointerOf(Value tensor) override { return frame.pointerOf(tensor); }

  void emitOp(Operation &op) override {
    if (const cuda::Segment *segment = segments.dueAt(&op)) {
      asStep(probes.firstStepOf(segment->ops), [&] {
        withFallback(segment->lanes ? segment->ops.front() : nullptr,
                     [&] { gpus.run(*segment, storage); });
      });
      e.setLoc(op.getLoc());
    }
    if (segments.contains(&op))
      return;
    asStep(probes.firstStepOf(&op), [&] {
      TypeSwitch<Operation *>(&op)
          .Case<EmptyOp, GrowOp, CopyOp, RecvOp, ArgsortOp, FusionOp>(
              [&](auto known) { withFallback(known, [&] { emit(known); }); })
          .Case<WhileOp, PrintOp, CheckOp, CommitOp, CallbackOp, InvokeOp>(
              [&](auto known) { emit(known); })
          .Default([&](Operation *other) { Program::emitOp(*other); });
    });
  }

  /// A step that is being profiled ends when the GPUs have done it.
  void asStep(std::optional<int64_t> step, function_ref<void()> body) {
    if (!step)
      return body();
    probes.call(*step);
    body();
    gpus.wait();
    probes.call(kEndOfStep);
  }

  /// Memory to compute `tensor` in, before it is bound.
  Storage makeRoom(Value tensor, const Ints &shape) {
    Storage room{elementOf(tensor), shape};
    if (livesInRegisters(tensor))
      return stackLike(e, room);
    room.pointer = frame.reserve(tensor, shape);
    return room;
  }

  //===--------------------------------------------------------------------===//
  // Values
  //===--------------------------------------------------------------------===//

  void emit(EmptyOp op) {
    if (isHeld(op))
      bindAnything(op);
    else
      bindMemory(op, makeRoom(op, shapes.of(op)));
  }

  void emit(GrowOp op) {
    Ints shape = shapes.of(op);
    Int kept = bytesOf(e, elementOf(op), shapes.of(op.getList()));
    storage[op] = {elementOf(op), shape, {}, frame.reserve(op, shape, kept)};
  }

  void emit(CopyOp op) {
    if (!op.getSwap())
      return emitCopy(op.getInput(), op);
    frame.swap(op.getInput(), op);
    storage[op] = Storage(storage.at(op.getInput()));
  }

  void emit(RecvOp op) { emitCopy(op.getSource(), op); }

  void emitCopy(Value input, Value result) {
    Storage from = storage.at(input);
    Storage room = makeRoom(result, from.shape);
    if (deviceOf(input) || deviceOf(result))
      gpus.copy(input, from, result, room);
    else
      copyBytes(e, room.pointer, addressOf(e, from), bytesOf(e, from.element, from.shape));
    bindMemory(result, room);
  }

  void emit(ArgsortOp op) {
    Storage keys = storage.at(op.getInput());
    Storage order = makeRoom(op, keys.shape);
    if (deviceOf(op.getResult()))
      gpus.argsort(op, keys, order);
    else
      frame.leaveOnError(runtime.argsort(addressOf(e, keys), order.pointer,
                                         e.product(ArrayRef(keys.shape).drop_back()),
                                         keys.shape.back()));
    bindMemory(op, order);
  }

  void emit(FusionOp op) {
    Fusion fusion(e, op, storage);
    Value first = op.getRoots().front();
    if (op.getNumResults() == 1 && isHeld(op.getResult(0)) && isPointwise(first.getDefiningOp()))
      return bindRegisters(op.getResult(0), fusion.newGenerator().emit(
                                                first, Index::whole(typeOf(first).getShape())));

    SmallVector<Storage> rooms;
    for (auto [result, root] : llvm::zip_equal(op.getResults(), op.getRoots())) {
      Storage room = makeRoom(result, fusion.getShapes().of(root));
      if (OpOperand *base = updatedInput(result); base && room.isOnStack)
        storeWhole(e, storage.at(base->get()).registers, room);
      if (root.getDefiningOp<OverlapAddOp>() && !deviceOf(result))
        LLVM::MemsetOp::create(e, room.pointer, e.zero(e.getI8Type()),
                               e.valueOf(bytesOf(e, room.element, room.shape)),
                               /*isVolatile=*/false);
      fusion.bindResult(result.getResultNumber(), room);
      rooms.push_back(room);
    }
    if (deviceOf(op.getOperation())) {
      gpus.run(fusion);
    } else {
      auto matmuls = op.getBlock().getOps<MatmulOp>();
      std::unique_ptr<Kernel> kernel = matmuls.empty()
                                           ? planLoopKernel(e, fusion)
                                           : planMatmulKernel(e, fusion, *matmuls.begin());
      launch(e, *kernel, isInKernel ? Value() : context, outlinesKernels);
    }
    for (auto [result, room] : llvm::zip_equal(op.getResults(), rooms))
      bindMemory(result, room);
  }

  //===--------------------------------------------------------------------===//
  // Control flow
  //===--------------------------------------------------------------------===//

  void emitParallel(WhileOp op, const ParallelLoop &parallel) {
    Int count = e.max(shapes.scalar(parallel.count), 0);
    for (auto [carry, result, init] :
         llvm::zip_equal(op.getCarryArgs(), op.getResults(), op.getInits())) {
      Storage place = storage.at(init);
      storage[carry] = place;
      storage[result] = place;
    }
    bindRegisters(op.getResult(0), e.valueOf(count));

    auto trips = [&](Range range) {
      llvm::SaveAndRestore inKernel(isInKernel, true);
      llvm::SaveAndRestore ownBudget(budget, newBudget());
      frame.withPrivateSlots(parallel.privateSlots, [&] {
        e.forEach(range.begin, range.end, [&](Int counter) {
          bindRegisters(op.getCarryArgs()[0], e.valueOf(counter));
          emitBlock(op.getBlock());
        });
      });
    };
    BodyKernel kernel(count, e.mul(count, cyclesOf(op.getBlock())), trips);
    launch(e, kernel, context, /*outline=*/true);
    if (parallel.poll)
      stopIfCancelled(parallel.poll);
  }

  void emit(WhileOp op) {
    auto parallel = isInKernel ? std::nullopt : ParallelLoop::match(op, plan);
    if (parallel && !parallel->hasChecks && !parallel->hasCells && !cuda::touchesGpu(op))
      emitParallel(op, *parallel);
    else
      Program::emitOp(*op);
  }

  void emitReturn(ValueRange tensors) {
    gpus.settle();
    for (int64_t index = 0; index < std::ssize(tensors); ++index) {
      const Storage &place = storage.at(tensors[index]);
      if (place.registers) {
        storeWhole(e, place.registers, results.read(index, typeOf(tensors[index])));
      } else if (!typeOf(tensors[index]).hasStaticShape()) {
        results.setShape(index, place.shape);
        results.setData(index, frame.giveAway(tensors[index]));
      }
    }
    frame.leave(e.integer(e.getI32Type(), GJ_OK));
  }

  //===--------------------------------------------------------------------===//
  // Effects
  //===--------------------------------------------------------------------===//

  template <typename SavingOp>
  void save(SavingOp op) {
    if (op.getSaved().empty())
      return;
    gpus.settle();
    frame.leaveOnError(runtime.publish(op, storageOf(op.getSaved())));
  }

  /// The way out that publishes what `poll` saves.
  Block *exitAt(PollOp poll) {
    Block *&exit = exits[poll];
    if (!exit)
      exit = frame.newExit([&] { save(poll); });
    return exit;
  }

  void withFallback(Operation *step, function_ref<void()> body) {
    if (PollOp poll = fallbacks.lookup(step); poll && !isInKernel)
      frame.withExit(exitAt(poll), body);
    else
      body();
  }

  void emit(CheckOp op) {
    unlikely(fails(op), [&](Block *) {
      save(op);
      frame.leave(runtime.fail(op.getFault(), op.getMessage(), storageOf(op.getValues())));
    });
  }

  /// A kernel only returns. Its caller then asks again, and gets the same answer.
  void stopIfCancelled(PollOp op) override {
    if (!isInKernel)
      gpus.glance();
    Value status = runtime.poll();
    unlikely(e.isNotZero(status),
             [&](Block *) { isInKernel ? frame.leave(status) : e.branch(exitAt(op), status); });
  }

  void emit(CommitOp op) { save(op); }

  void emit(PrintOp op) {
    gpus.settle();
    runtime.print(op.getFormat(), storageOf(op.getValues()));
  }

  void emit(CallbackOp op) {
    callHost(op, [&](Value status) { frame.leaveOnError(status); });
  }

  void emit(InvokeOp op) {
    callHost(op, [&](Value status) {
      unlikely(e.isNotZero(status), [&](Block *) {
        save(op);
        frame.leave(status);
      });
    });
  }

  template <typename Op>
  void callHost(Op op, function_ref<void(Value status)> leaveOnError) {
    gpus.settle();
    auto wanted = llvm::map_to_vector(op.getResults(), [&](Value result) {
      auto shape = llvm::map_to_vector<4>(typeOf(result).getShape(), [](int64_t size) {
        return Int(ShapedType::isStatic(size) ? size : -1);
      });
      return Storage{elementOf(result), shape, {}, e.zero(e.pointerType())};
    });
    Descriptors answers = Descriptors::describe(e, wanted);
    auto function = static_cast<int64_t>(op.getFunction());
    SmallVector<Storage> inputs = storageOf(op.getInputs());
    auto homes = llvm::map_to_vector(
        op.getResults(), [](Value result) -> int64_t { return gpuNumber(deviceOf(result)); });
    if (function == GJ_NEXT && llvm::count(homes, GJ_HOST) < std::ssize(homes)) {
      function = GJ_NEXT_ON_DEVICES;
      StringRef bytes(reinterpret_cast<const char *>(homes.data()), homes.size_in_bytes());
      inputs.push_back({e.getI64Type(), {std::ssize(homes)}, {}, e.bytes(bytes)});
    }
    leaveOnError(runtime.callHost(function, inputs, answers, wanted.size()));
    for (OpResult result : op.getResults()) {
      Storage answer = answers.read(result.getResultNumber(), typeOf(result));
      if (livesInRegisters(result)) {
        bindMemory(result, answer);
        runtime.release(answer.pointer);
      } else {
        answer.pointer = frame.adopt(result, answer);
        storage[result] = answer;
      }
    }
  }

  const BufferPlan &plan;
  const cuda::Segments &segments;
  Value context;
  RuntimeCalls runtime;
  Descriptors results;
  CallFrame frame;
  cuda::Gpus gpus;
  Probes probes;
  DenseMap<Operation *, PollOp> fallbacks;
  DenseMap<Operation *, Block *> exits;
  bool outlinesKernels = false;
  /// Whether the code being emitted may run on a thread of the pool.
  bool isInKernel = false;
};

struct ToLLVMPass : impl::ToLLVMPassBase<ToLLVMPass> {
  using ToLLVMPassBase::ToLLVMPassBase;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    std::optional<Target> target = Target::named(cpu);
    if (!target) {
      module.emitError("unknown processor '") << cpu << "'";
      return signalPassFailure();
    }
    Emitter e(module, *target, fastMath);
    cuda::KernelTable kernels(module);
    auto functions = llvm::to_vector(module.getOps<func::FuncOp>());
    for (func::FuncOp function : functions) {
      FailureOr<BufferPlan> plan = BufferPlan::read(function);
      if (failed(plan))
        return signalPassFailure();
      cuda::Segments segments(function, *plan);
      if (failed(segments.verify(function)))
        return signalPassFailure();
      e.setLoc(function.getLoc());
      Type pointer = e.pointerType();
      LLVM::LLVMFuncOp entry =
          e.function(function.getName(), e.getI32Type(), {pointer, pointer, pointer},
                     [&](ValueRange parameters) {
                       HostProgram(e, kernels, function, *plan, segments, parameters, profile);
                     });
      entry.setLinkage(LLVM::Linkage::External);
    }
    for (auto made : llvm::to_vector(module.getOps<LLVM::LLVMFuncOp>()))
      cutIntoParts(e, made, partOps, /*isEntry=*/made.getLinkage() == LLVM::Linkage::External);
    for (func::FuncOp function : functions)
      function.erase();
    mergeIdenticalKernels(module);
    kernels.eraseTwins();
  }
};

} // namespace
} // namespace mlir::graph
