// Builds the LLVM dialect: index arithmetic that folds, vector plumbing, and structured control
// flow.

#pragma once

#include "compiler/codegen/Target.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/BuiltinOps.h"

#include "llvm/ADT/StringMap.h"

namespace mlir::graph {

/// An i64 that is `value + constant`, or `constant` alone. Keeping the constant apart lets
/// neighbouring accesses share one address computation.
struct Int {
  Int(int64_t constant = 0) : constant(constant) {}
  Int(Value value, int64_t constant = 0) : value(value), constant(constant) {}

  bool isConstant() const { return !value; }
  bool is(int64_t number) const { return !value && constant == number; }
  bool operator==(const Int &) const = default;

  Value value;
  int64_t constant;
};

using Ints = SmallVector<Int, 4>;
using Values = SmallVector<Value, 4>;

/// What is known of an i64.
struct Facts {
  /// Inclusive, and far from overflow.
  std::optional<std::pair<int64_t, int64_t>> range;
  /// A divisor; 0 if the number is 0.
  int64_t multipleOf = 1;
};

class Emitter : public ImplicitLocOpBuilder {
public:
  Emitter(ModuleOp module, Target target, bool fastMath);

  const Target &getTarget() const { return target; }
  bool isFastMath() const { return fastMath; }
  /// The lanes of a native vector of 32-bit elements: the unit in which loops are vectorised.
  int64_t nativeLanes() const { return target.vectorBytes / 4; }

  // Integers.

  Value valueOf(Int number);
  static Int intOf(Value value);
  Facts factsOf(Int number) const;
  void assume(Value value, Facts known) { facts[value] = known; }
  Int add(Int lhs, Int rhs);
  Int sub(Int lhs, Int rhs) { return add(lhs, mul(rhs, -1)); }
  Int mul(Int lhs, Int rhs);
  Int product(ArrayRef<Int> factors);
  /// For operands that are not negative. A divisor of 0 counts as 1.
  Int div(Int lhs, Int rhs);
  Int rem(Int lhs, Int rhs);
  Int ceilDiv(Int lhs, int64_t rhs) { return div(add(lhs, rhs - 1), rhs); }
  Int min(Int lhs, Int rhs);
  Int max(Int lhs, Int rhs);
  Value less(Int lhs, Int rhs);
  Value equal(Int lhs, Int rhs);
  /// For an integer or a pointer.
  Value isZero(Value value);
  Value isNotZero(Value value);
  /// Null stands for true.
  Value both(Value lhs, Value rhs);

  // Scalars and vectors. A width of 1 is a scalar.

  static Type vectorOf(Type element, int64_t width);
  static int64_t widthOf(Value value);
  Value constant(Type type, Attribute value);
  Value integer(Type element, int64_t value) { return integers(element, value); }
  Value integers(Type element, ArrayRef<int64_t> lanes);
  Value zero(Type type);
  Value splat(Value scalar, int64_t width);
  /// Picks lanes of `first` followed by `second`, which has its type. A pick of -1 is any lane.
  Value shuffle(Value first, ArrayRef<int32_t> picks, Value second = {});
  /// Drops lanes from the end, or adds lanes that hold anything.
  Value resize(Value vector, int64_t width);
  Value select(Value condition, Value onTrue, Value onFalse);
  /// Fused if the target can.
  Value multiplyAdd(Value lhs, Value rhs, Value addend);

  // Memory.

  Type pointerType() { return LLVM::LLVMPointerType::get(getContext()); }
  Value offset(Value pointer, Type element, Int index);
  /// The address is a multiple of `alignment` bytes, and of the size of an element.
  Value load(Type type, Value pointer, int64_t alignment = 1);
  void store(Value value, Value pointer, int64_t alignment = 1);
  /// Lasts as long as the current function's call, and is aligned to a cache line.
  Value stack(Type element, int64_t count = 1);
  /// The address of constant bytes.
  Value bytes(StringRef contents);
  Value string(StringRef text) { return bytes((text + Twine('\0')).str()); }

  // Control flow. State is what passes from trip to trip, or out of a branch.

  using Body = function_ref<Values(Int, ValueRange)>;
  /// Runs `body` for `first`, `first + 1`, ... up to `limit`; as straight-line code if there are at
  /// most `unrollUpTo` trips.
  Values forRange(Int first, Int limit, ValueRange state, Body body, int64_t unrollUpTo = 1);
  void forEach(Int first, Int limit, function_ref<void(Int)> body);
  Values when(Value condition, ValueRange state, function_ref<Values()> then);
  void either(Value condition, function_ref<void()> then, function_ref<void()> otherwise);
  /// A block that is not yet in the function; `enter` appends it and continues there.
  Block *newBlock(TypeRange arguments = {});
  void enter(Block *block);
  void branch(Block *to, ValueRange arguments = {});
  void branchUnlikely(Value condition, Block *rare, Block *common, ValueRange rareArguments = {});

  // Functions.

  /// The body of the module that functions and constant bytes go to.
  Block *getSymbols() const { return symbols; }
  /// While `body` runs they go to `module` instead, and are for `processor`.
  void within(Block *module, const Target &processor, function_ref<void()> body);

  /// Adds a function, under a name that begins with `name`. `body` must end every block.
  LLVM::LLVMFuncOp function(StringRef name, Type result, ArrayRef<Type> parameters,
                            function_ref<void(ValueRange)> body);
  /// Calls the function `name`, which `body` defines on first use.
  Value callShared(StringRef name, Type result, ValueRange arguments,
                   function_ref<void(ValueRange)> body);

  /// The address that `write` returns, which runs just after the definition of `registers`, once
  /// for each type that they are stored as: an f32 may also stand for an f16.
  Value spillOnce(Value registers, Type element, function_ref<Value()> write);

private:
  Value arithmetic(Value result, Facts known);
  template <typename Op>
  Value divide(Int lhs, Int rhs);

  Block *symbols;
  Target target;
  bool fastMath;
  DenseMap<Value, Facts> facts;
  /// Of the current function, where constants and stack slots go.
  Block *entry = nullptr;
  DenseMap<std::tuple<Block *, Type, Attribute>, Value> constants;
  DenseMap<std::pair<Value, Type>, Value> spills;
  DenseMap<std::pair<Block *, StringAttr>, LLVM::GlobalOp> globals;
  llvm::StringMap<LLVM::LLVMFuncOp> shared;
  llvm::StringMap<unsigned> names;
};

} // namespace mlir::graph
