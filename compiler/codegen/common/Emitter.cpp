#include "compiler/codegen/common/Emitter.h"

#include "mlir/IR/Matchers.h"

#include "llvm/Support/SaveAndRestore.h"

#include <numeric>

namespace mlir::graph {

Emitter::Emitter(ModuleOp module, Target target, bool fastMath)
    : ImplicitLocOpBuilder(module.getLoc(), module.getContext()), symbols(module.getBody()),
      target(std::move(target)), fastMath(fastMath) {}

//===----------------------------------------------------------------------===//
// Integers
//===----------------------------------------------------------------------===//

// Constants wrap as the generated code would: an offset that a check refuses is still compiled.
static int64_t wrappingAdd(uint64_t lhs, uint64_t rhs) { return static_cast<int64_t>(lhs + rhs); }
static int64_t wrappingMul(uint64_t lhs, uint64_t rhs) { return static_cast<int64_t>(lhs * rhs); }

static bool isModest(int64_t number) { return llvm::isInt<31>(number); }

static Facts makeFacts(std::optional<std::pair<int64_t, int64_t>> range, int64_t multipleOf) {
  if (range && (!isModest(range->first) || !isModest(range->second)))
    range.reset();
  return {range, isModest(multipleOf) ? std::abs(multipleOf) : 1};
}

static Facts sumOf(const Facts &a, const Facts &b) {
  std::optional<std::pair<int64_t, int64_t>> range;
  if (a.range && b.range)
    range = {a.range->first + b.range->first, a.range->second + b.range->second};
  return makeFacts(range, std::gcd(a.multipleOf, b.multipleOf));
}

Facts Emitter::factsOf(Int number) const {
  Facts known = makeFacts({{number.constant, number.constant}}, number.constant);
  return number.value ? sumOf(known, facts.lookup(number.value)) : known;
}

Value Emitter::arithmetic(Value result, Facts known) {
  assume(result, known);
  return result;
}

Value Emitter::valueOf(Int number) {
  if (number.value && number.constant == 0)
    return number.value;
  Value constant = integer(getI64Type(), number.constant);
  if (!number.value)
    return constant;
  return arithmetic(LLVM::AddOp::create(*this, number.value, constant), factsOf(number));
}

Int Emitter::intOf(Value value) {
  APInt number;
  return matchPattern(value, m_ConstantInt(&number)) ? Int(number.getSExtValue()) : Int(value);
}

Int Emitter::add(Int lhs, Int rhs) {
  int64_t constant = wrappingAdd(lhs.constant, rhs.constant);
  if (!lhs.value || !rhs.value)
    return {lhs.value ? lhs.value : rhs.value, constant};
  return {arithmetic(LLVM::AddOp::create(*this, lhs.value, rhs.value),
                     sumOf(factsOf(lhs.value), factsOf(rhs.value))),
          constant};
}

Int Emitter::mul(Int lhs, Int rhs) {
  if (lhs.isConstant())
    std::swap(lhs, rhs);
  if (!rhs.isConstant())
    return arithmetic(LLVM::MulOp::create(*this, valueOf(lhs), valueOf(rhs)),
                      makeFacts({}, factsOf(lhs).multipleOf * factsOf(rhs).multipleOf));
  int64_t factor = rhs.constant;
  int64_t constant = wrappingMul(lhs.constant, factor);
  if (!lhs.value || factor == 0 || factor == 1)
    return {factor == 0 ? Value() : lhs.value, constant};
  Facts known;
  if (isModest(factor)) {
    known = factsOf(lhs.value);
    if (known.range)
      known.range = std::minmax({known.range->first * factor, known.range->second * factor});
    known = makeFacts(known.range, known.multipleOf * factor);
  }
  return {arithmetic(LLVM::MulOp::create(*this, lhs.value, valueOf(factor)), known), constant};
}

Int Emitter::product(ArrayRef<Int> factors) {
  Int result = 1;
  for (Int factor : factors)
    result = mul(result, factor);
  return result;
}

/// A GPU has no wider multiplier than 32 bits.
template <typename Op>
Value Emitter::divide(Int lhs, Int rhs) {
  auto isNarrow = [&](Int number) {
    auto range = factsOf(number).range;
    return range && range->first >= 0;
  };
  if (!target.isGpu || !isNarrow(lhs) || !isNarrow(rhs))
    return Op::create(*this, valueOf(lhs), valueOf(rhs));
  Value dividend = LLVM::TruncOp::create(*this, getI32Type(), valueOf(lhs));
  Value divisor = LLVM::TruncOp::create(*this, getI32Type(), valueOf(rhs));
  return LLVM::ZExtOp::create(*this, getI64Type(), Op::create(*this, dividend, divisor));
}

Int Emitter::div(Int lhs, Int rhs) {
  rhs = max(rhs, 1);
  if (rhs.is(1) || lhs.is(0))
    return lhs;
  if (lhs.isConstant() && rhs.isConstant())
    return lhs.constant / rhs.constant;
  Facts known;
  if (auto range = factsOf(lhs).range; range && range->first >= 0 && rhs.isConstant())
    known.range = {range->first / rhs.constant, range->second / rhs.constant};
  return arithmetic(divide<LLVM::UDivOp>(lhs, rhs), known);
}

Int Emitter::rem(Int lhs, Int rhs) {
  rhs = max(rhs, 1);
  Facts known;
  if (rhs.isConstant()) {
    if (lhs.isConstant())
      return lhs.constant % rhs.constant;
    int64_t divisor = std::gcd(factsOf(lhs).multipleOf, rhs.constant);
    if (divisor == rhs.constant)
      return 0;
    known = makeFacts({{0, rhs.constant - divisor}}, divisor);
  }
  return arithmetic(divide<LLVM::URemOp>(lhs, rhs), known);
}

Int Emitter::min(Int lhs, Int rhs) {
  if (lhs.isConstant() && rhs.isConstant())
    return std::min(lhs.constant, rhs.constant);
  auto left = factsOf(lhs).range;
  auto right = factsOf(rhs).range;
  Facts known;
  if (left && right) {
    if (left->second <= right->first || right->second <= left->first)
      return left->second <= right->first ? lhs : rhs;
    known.range = {std::min(left->first, right->first), std::min(left->second, right->second)};
  }
  return arithmetic(LLVM::SMinOp::create(*this, valueOf(lhs), valueOf(rhs)), known);
}

Int Emitter::max(Int lhs, Int rhs) {
  if (lhs.isConstant() && rhs.isConstant())
    return std::max(lhs.constant, rhs.constant);
  return {LLVM::SMaxOp::create(*this, valueOf(lhs), valueOf(rhs))};
}

Value Emitter::less(Int lhs, Int rhs) {
  if (lhs.isConstant() && rhs.isConstant())
    return integer(getI1Type(), lhs.constant < rhs.constant ? 1 : 0);
  return LLVM::ICmpOp::create(*this, LLVM::ICmpPredicate::slt, valueOf(lhs), valueOf(rhs));
}

Value Emitter::equal(Int lhs, Int rhs) {
  if (lhs.isConstant() && rhs.isConstant())
    return integer(getI1Type(), lhs.constant == rhs.constant ? 1 : 0);
  return LLVM::ICmpOp::create(*this, LLVM::ICmpPredicate::eq, valueOf(lhs), valueOf(rhs));
}

Value Emitter::isZero(Value value) {
  return LLVM::ICmpOp::create(*this, LLVM::ICmpPredicate::eq, value, zero(value.getType()));
}

Value Emitter::isNotZero(Value value) {
  return LLVM::ICmpOp::create(*this, LLVM::ICmpPredicate::ne, value, zero(value.getType()));
}

Value Emitter::both(Value lhs, Value rhs) {
  if (!lhs || !rhs)
    return lhs ? lhs : rhs;
  int64_t width = std::max(widthOf(lhs), widthOf(rhs));
  auto widen = [&](Value side) { return widthOf(side) == width ? side : splat(side, width); };
  return LLVM::AndOp::create(*this, widen(lhs), widen(rhs));
}

//===----------------------------------------------------------------------===//
// Scalars and vectors
//===----------------------------------------------------------------------===//

Type Emitter::vectorOf(Type element, int64_t width) {
  return width == 1 ? element : VectorType::get(width, element);
}

int64_t Emitter::widthOf(Value value) {
  auto vector = dyn_cast<VectorType>(value.getType());
  return vector ? vector.getNumElements() : 1;
}

Value Emitter::constant(Type type, Attribute value) {
  Value &known = constants[{entry, type, value}];
  if (!known) {
    InsertionGuard guard(*this);
    setInsertionPointToStart(entry);
    known = LLVM::ConstantOp::create(*this, type, value);
  }
  return known;
}

Value Emitter::integers(Type element, ArrayRef<int64_t> lanes) {
  auto bits = llvm::map_to_vector(lanes, [&](int64_t lane) {
    return APInt(64, static_cast<uint64_t>(lane)).trunc(element.getIntOrFloatBitWidth());
  });
  if (lanes.size() == 1)
    return constant(element, IntegerAttr::get(element, bits[0]));
  auto type = VectorType::get(std::ssize(lanes), element);
  return constant(type, DenseElementsAttr::get(type, bits));
}

Value Emitter::zero(Type type) {
  if (isa<LLVM::LLVMPointerType>(type))
    return LLVM::ZeroOp::create(*this, type);
  return constant(type, getZeroAttr(type));
}

Value Emitter::splat(Value scalar, int64_t width) {
  if (width == 1)
    return scalar;
  auto type = VectorType::get(width, scalar.getType());
  if (auto known = scalar.getDefiningOp<LLVM::ConstantOp>())
    return constant(type, DenseElementsAttr::get(type, known.getValue()));
  Value poison = LLVM::PoisonOp::create(*this, type);
  Value first = LLVM::InsertElementOp::create(*this, poison, scalar, integer(getI32Type(), 0));
  return LLVM::ShuffleVectorOp::create(*this, first, poison, SmallVector<int32_t>(width, 0));
}

Value Emitter::shuffle(Value first, ArrayRef<int32_t> picks, Value second) {
  auto width = static_cast<int32_t>(widthOf(first));
  if (width == 1 && !second)
    return splat(first, std::ssize(picks));
  if (width == 1)
    return picks[0] == 1 ? second : first;
  // A free lane is filled, since poison must not reach the branches of elementary functions.
  SmallVector<int32_t> mask(picks);
  bool isIdentity = std::ssize(picks) == width;
  for (auto [lane, pick] : llvm::enumerate(mask)) {
    if (pick < 0)
      pick = static_cast<int32_t>(lane) % width;
    isIdentity &= pick == static_cast<int32_t>(lane);
  }
  if (isIdentity)
    return first;
  if (mask.size() == 1)
    return LLVM::ExtractElementOp::create(*this, mask[0] < width ? first : second,
                                          integer(getI32Type(), mask[0] % width));
  return LLVM::ShuffleVectorOp::create(*this, first, second ? second : first, mask);
}

Value Emitter::resize(Value vector, int64_t width) {
  return shuffle(vector, SmallVector<int32_t>(width, -1));
}

Value Emitter::select(Value condition, Value onTrue, Value onFalse) {
  if (!condition || onTrue == onFalse)
    return onTrue;
  return LLVM::SelectOp::create(*this, condition, onTrue, onFalse);
}

Value Emitter::multiplyAdd(Value lhs, Value rhs, Value addend) {
  if (target.hasFma)
    return LLVM::FMAOp::create(*this, lhs, rhs, addend);
  return LLVM::FAddOp::create(*this, LLVM::FMulOp::create(*this, lhs, rhs), addend);
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

Value Emitter::offset(Value pointer, Type element, Int index) {
  for (Int part : {Int(index.value), Int(index.constant)})
    if (!part.is(0))
      pointer = LLVM::GEPOp::create(*this, pointerType(), element, pointer, valueOf(part));
  return pointer;
}

static unsigned alignmentOf(Type type, int64_t promised) {
  Type element = getElementTypeOrSelf(type);
  unsigned own = element.isIntOrFloat() ? element.getIntOrFloatBitWidth() / 8 : 8;
  return std::max(own, static_cast<unsigned>(promised));
}

Value Emitter::load(Type type, Value pointer, int64_t alignment) {
  return LLVM::LoadOp::create(*this, type, pointer, alignmentOf(type, alignment));
}

void Emitter::store(Value value, Value pointer, int64_t alignment) {
  LLVM::StoreOp::create(*this, value, pointer, alignmentOf(value.getType(), alignment));
}

Value Emitter::stack(Type element, int64_t count) {
  InsertionGuard guard(*this);
  setInsertionPointToStart(entry);
  Value size = LLVM::ConstantOp::create(*this, getI64Type(), getI64IntegerAttr(count));
  bool isScalar = count == 1 && !isa<VectorType>(element);
  return LLVM::AllocaOp::create(*this, pointerType(), element, size, isScalar ? 8 : 64);
}

Value Emitter::spillOnce(Value registers, Type element, function_ref<Value()> write) {
  Value &address = spills[{registers, element}];
  if (!address) {
    InsertionGuard guard(*this);
    llvm::SaveAndRestore inFunction(entry, &registers.getParentRegion()->front());
    setInsertionPointAfterValue(registers);
    address = write();
  }
  return address;
}

Value Emitter::bytes(StringRef contents) {
  StringAttr value = getStringAttr(contents);
  LLVM::GlobalOp &global = globals[{symbols, value}];
  if (!global) {
    InsertionGuard guard(*this);
    setInsertionPointToStart(symbols);
    global = LLVM::GlobalOp::create(*this, LLVM::LLVMArrayType::get(getI8Type(), contents.size()),
                                    /*isConstant=*/true, LLVM::Linkage::Private,
                                    ("data." + Twine(globals.size())).str(), value,
                                    /*alignment=*/contents.size() < 256 && !target.isGpu ? 8 : 64);
  }
  return LLVM::AddressOfOp::create(*this, global);
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

Block *Emitter::newBlock(TypeRange arguments) {
  auto *block = new Block();
  for (Type type : arguments)
    block->addArgument(type, getLoc());
  return block;
}

void Emitter::enter(Block *block) {
  entry->getParent()->push_back(block);
  setInsertionPointToEnd(block);
}

void Emitter::branch(Block *to, ValueRange arguments) { LLVM::BrOp::create(*this, arguments, to); }

void Emitter::branchUnlikely(Value condition, Block *rare, Block *common,
                             ValueRange rareArguments) {
  LLVM::CondBrOp::create(*this, condition, rare, rareArguments, common, ValueRange(),
                         std::pair<uint32_t, uint32_t>(1, 1 << 20));
}

Values Emitter::forRange(Int first, Int limit, ValueRange state, Body body, int64_t unrollUpTo) {
  bool tripsAreKnown = first.value == limit.value;
  if (tripsAreKnown && limit.constant - first.constant <= unrollUpTo) {
    Values current = state;
    for (int64_t step = first.constant; step < limit.constant; ++step)
      current = body({first.value, step}, current);
    return current;
  }

  Value end = valueOf(limit);
  Values arguments = state;
  arguments.push_back(valueOf(first));
  Block *header = newBlock(ValueRange(arguments).getTypes());
  Block *exit = newBlock(state.getTypes());
  if (tripsAreKnown)
    branch(header, arguments);
  else
    LLVM::CondBrOp::create(*this, less(first, end), header, arguments, exit, state);

  enter(header);
  Value counter = header->getArguments().back();
  auto low = factsOf(first).range;
  auto high = factsOf(limit).range;
  if (low && high)
    assume(counter, {{{low->first, high->second - 1}}});
  arguments = body(counter, header->getArguments().drop_back());
  arguments.push_back(valueOf({counter, 1}));
  LLVM::CondBrOp::create(*this, less(arguments.back(), end), header, arguments, exit,
                         ValueRange(arguments).drop_back());
  enter(exit);
  return Values(exit->getArguments());
}

void Emitter::forEach(Int first, Int limit, function_ref<void(Int)> body) {
  forRange(first, limit, {}, [&](Int counter, ValueRange) {
    body(counter);
    return Values();
  });
}

Values Emitter::when(Value condition, ValueRange state, function_ref<Values()> then) {
  if (Int known = condition ? intOf(condition) : 1; known.isConstant())
    return known.is(0) ? Values(state) : then();
  Block *taken = newBlock();
  Block *after = newBlock(state.getTypes());
  LLVM::CondBrOp::create(*this, condition, taken, ValueRange(), after, state);
  enter(taken);
  branch(after, then());
  enter(after);
  return Values(after->getArguments());
}

void Emitter::either(Value condition, function_ref<void()> then, function_ref<void()> otherwise) {
  if (Int known = intOf(condition); known.isConstant())
    return known.is(0) ? otherwise() : then();
  Block *first = newBlock();
  Block *second = newBlock();
  Block *after = newBlock();
  LLVM::CondBrOp::create(*this, condition, first, second);
  for (auto [block, body] : {std::pair(first, then), std::pair(second, otherwise)}) {
    enter(block);
    body();
    branch(after);
  }
  enter(after);
}

//===----------------------------------------------------------------------===//
// Functions
//===----------------------------------------------------------------------===//

void Emitter::within(Block *module, const Target &processor, function_ref<void()> body) {
  llvm::SaveAndRestore inModule(symbols, module);
  llvm::SaveAndRestore forProcessor(target, processor);
  body();
}

LLVM::LLVMFuncOp Emitter::function(StringRef name, Type result, ArrayRef<Type> parameters,
                                   function_ref<void(ValueRange)> body) {
  InsertionGuard guard(*this);
  setInsertionPointToEnd(symbols);
  unsigned repeats = names[name]++;
  auto type = LLVM::LLVMFunctionType::get(result ? result : LLVM::LLVMVoidType::get(getContext()),
                                          parameters);
  auto function = LLVM::LLVMFuncOp::create(
      *this, repeats == 0 ? name.str() : (name + "." + Twine(repeats)).str(), type,
      LLVM::Linkage::Internal);
  function.setNoUnwind(true);

  Block *outerEntry = std::exchange(entry, function.addEntryBlock(*this));
  setInsertionPointToEnd(entry);
  body(entry->getArguments());
  entry = outerEntry;
  return function;
}

Value Emitter::callShared(StringRef name, Type result, ValueRange arguments,
                          function_ref<void(ValueRange)> body) {
  if (!shared.contains(name)) {
    LLVM::LLVMFuncOp defined = function(name, result, llvm::to_vector(arguments.getTypes()), body);
    shared[name] = defined;
  }
  auto call = LLVM::CallOp::create(*this, shared[name], arguments);
  return result ? call.getResult() : Value();
}

} // namespace mlir::graph
