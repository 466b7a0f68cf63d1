// Everything between the fusions that is the same wherever it runs: values in registers, loops and
// branches. The host runs a whole function, and a GPU's kernel may run a stretch of one.

#pragma once

#include "compiler/codegen/common/Shapes.h"

namespace mlir::graph {

class Program {
public:
  virtual ~Program() = default;

protected:
  /// The cycles between two questions whether to stop.
  static constexpr int64_t kPollInterval = 1 << 19;

  explicit Program(Emitter &e) : e(e), shapes(e, storage), budget(newBudget()) {}

  /// Is given terminators too. Knows the ops that touch no buffer and have no effect, and polls.
  virtual void emitOp(Operation &op);
  /// Whether `tensor` is in registers here.
  virtual bool isHeld(Value tensor) const = 0;
  /// The memory that the slot of `tensor` has now.
  virtual Value pointerOf(Value tensor) = 0;
  virtual void stopIfCancelled(PollOp op) = 0;

  void emitBlock(Block &block);
  void bindRegisters(Value tensor, Value registers);
  /// Loads a tensor that is held.
  void bindMemory(Value tensor, const Storage &memory);
  /// Gives a held tensor unspecified elements.
  void bindAnything(Value tensor);
  SmallVector<Storage> storageOf(ValueRange tensors) const;

  /// Runs `rare`, which ends its last block, if `condition` holds; it is given the way back.
  void unlikely(Value condition, function_ref<void(Block *)> rare);
  /// Whether the predicate of `op` is false.
  Value fails(CheckOp op);
  static int64_t cyclesOf(Block &block);
  Value newBudget();

  Emitter &e;
  StorageMap storage;
  Shapes shapes;
  /// The cycles left until the next poll.
  Value budget;

private:
  void emit(ConstantOp op);
  void emit(DimOp op);
  void emit(WhileOp op);
  void emit(CondOp op);
  void emit(PollOp op);
  void emitOnRegisters(Operation *op);
  void emitAlias(Operation *op);
  Type registersFor(Value tensor);
  Values pack(ValueRange tensors);
  void enterAndUnpack(Block *block, ValueRange tensors);
};

} // namespace mlir::graph
