#include "test/fuzz/Oracle.h"

#include "compiler/reference/Rules.h"
#include "dialect/Builder.h"
#include "runtime/core/Elements.h"
#include "test/fuzz/Functions.h"

#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

#include <bit>
#include <cmath>

namespace mlir::graph::fuzz {
namespace {

using reference::Real;

/// The 4 that are allowed, and the rounding of the reference.
constexpr int64_t kUlps = 5;

/// How `op` combines floats, if it does.
std::optional<Reduction> reductionOf(Operation *op) {
  if (op->getNumResults() != 1 || !isFloat(elementOf(op->getResult(0))))
    return std::nullopt;
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return reduce.getKind();
  if (auto cumulative = dyn_cast<CumulativeOp>(op))
    return cumulative.getKind();
  return isa<DotOp, OverlapAddOp>(op) ? std::optional(Reduction::Sum) : std::nullopt;
}

/// The bits of a float's magnitude, which count its ULPs from zero.
int64_t ulpsFromZero(const Array &array, int64_t index) {
  gj_tensor tensor = array.tensor();
  int64_t width = graphjit::runtime::element_bytes(tensor.dtype);
  uint64_t bits = 0;
  std::memcpy(&bits, static_cast<char *>(tensor.data) + index * width, width);
  return static_cast<int64_t>(bits & llvm::maskTrailingOnes<uint64_t>(8 * width - 1));
}

//===----------------------------------------------------------------------===//
// Exactness
//===----------------------------------------------------------------------===//

/// Where the set bits of some finite numbers lie: from 2^low to just under 2^high.
struct BitRange {
  int64_t low = 0;
  int64_t high = 0;
  /// The most bits that one of them adds to a product.
  int64_t digits = 0;

  explicit BitRange(const Array &array) {
    for (int64_t i = 0; i < array.count(); ++i) {
      auto value = static_cast<double>(array.real(i));
      if (value == 0 || !std::isfinite(value))
        continue;
      int exponent = 0;
      auto significand = static_cast<uint64_t>(std::frexp(std::fabs(value), &exponent) * 0x1p53);
      int own = 53 - std::countr_zero(significand);
      low = std::min<int64_t>(low, exponent - own);
      high = std::max<int64_t>(high, exponent);
      digits = std::max<int64_t>(digits, own > 1 ? own : 0);
    }
  }
};

int64_t termsOf(Operation *op, const Array &input, const Array &result) {
  if (auto dot = dyn_cast<DotOp>(op))
    return reference::View(input).along(dot.getLhsContract()).count();
  if (auto cumulative = dyn_cast<CumulativeOp>(op))
    return input.shape()[cumulative.getAxis()];
  if (auto overlap = dyn_cast<OverlapAddOp>(op))
    return input.shape()[overlap.getAxis() + 1];
  return input.count() / result.count();
}

bool isExactInAnyOrder(Operation *op, Reduction kind, const reference::Values &values,
                       const Array &result) {
  if (kind == Reduction::Max || kind == Reduction::Min || result.count() == 0)
    return true;
  const Array &input = values[op->getOperand(0)];
  int64_t terms = termsOf(op, input, result);
  int64_t precision = result.dtype() == GJ_FLOAT64 ? 53 : 24;
  BitRange bits(input);
  if (kind == Reduction::Prod)
    return terms * bits.digits <= precision &&
           terms * std::max(-bits.low, bits.high - (bits.digits == 0 ? 1 : 0)) < 120;
  int64_t span = bits.high - bits.low + llvm::Log2_64_Ceil(std::max<int64_t>(terms, 1));
  if (isa<DotOp>(op)) {
    BitRange other(values[op->getOperand(1)]);
    span += other.high - other.low;
  }
  return span <= precision;
}

bool holdsNan(const Array &array) {
  return llvm::any_of(llvm::seq(array.count()),
                      [&](int64_t i) { return std::isnan(array.real(i)); });
}

bool isPrintedNext(Operation *op) {
  auto print = dyn_cast_if_present<PrintOp>(op->getNextNode());
  return print && llvm::is_contained(print.getValues(), op->getResult(0));
}

/// Finds the first op at which a freedom shows.
struct Inspector : reference::Observer {
  void computed(Operation *op, const reference::Values &values, Array &result) override {
    std::optional<Reduction> kind = reductionOf(op);
    if (!hazard && ((kind && !isExactInAnyOrder(op, *kind, values, result)) ||
                    (isa<BitcastOp>(op) && holdsNan(values[op->getOperand(0)]))))
      hazard = op;
    for (int64_t i = 0; kind && i < result.count(); ++i)
      madeZero |= result.real(i) == 0;
    nudges |= isElementary(op) || isa<EmptyOp>(op);
  }

  void raised(Operation *op) override {
    if (!hazard && !isa<CheckOp, CallbackOp>(op) &&
        (op->getNumRegions() > 0 || !isPrintedNext(op))) {
      hazard = op;
      hazardRaised = true;
    }
  }

  Operation *hazard = nullptr;
  bool hazardRaised = false;
  bool madeZero = false;
  bool nudges = false;
};

struct Nudger : reference::Observer {
  explicit Nudger(int direction) : direction(direction) {}

  void computed(Operation *op, const reference::Values &values, Array &result) override {
    bool nudged = isElementary(op) && !llvm::all_of(op->getUsers(), llvm::IsaPred<func::ReturnOp>);
    bool flipped = direction < 0 && reductionOf(op);
    bool filled = isa<EmptyOp>(op);
    for (int64_t i = 0; (nudged || flipped || filled) && i < result.count(); ++i) {
      if (filled)
        result.holdsFloats() ? result.setReal(i, 99 * direction)
                             : result.setInteger(i, direction - 1 ? -1 : 0);
      else if (nudged)
        result.setReal(i, result.real(i) * (1 + direction * relativeError(result.dtype())));
      else if (result.real(i) == 0)
        result.setReal(i, -result.real(i));
    }
  }

  void raised(Operation *op) override {}

  /// Those of 16 bits are computed as f32, and so are off by one ULP at most.
  static Real relativeError(gj_dtype dtype) {
    if (dtype == GJ_FLOAT16 || dtype == GJ_BFLOAT16)
      return dtype == GJ_FLOAT16 ? 0x1p-10 : 0x1p-7;
    return kUlps * (dtype == GJ_FLOAT32 ? 0x1p-23 : 0x1p-52);
  }

  int direction;
};

/// A value near `value` that is safe as an operand of `op`.
Value tame(Builder &b, Operation *op, Value value) {
  auto number = [&](double x) { return b.scalar(elementOf(value), x); };
  if (isa<BitcastOp>(op))
    return b.select(b.compare(Comparison::Eq, value, value), value, number(1));
  if (reductionOf(op) == Reduction::Prod)
    return b.select(b.compare(Comparison::Lt, value, number(0)), number(-1), number(1));
  value = b.binary<MinOp>(b.binary<MaxOp>(value, number(-15)), number(15));
  return b.unary<RoundOp>(value);
}

//===----------------------------------------------------------------------===//
// Comparison
//===----------------------------------------------------------------------===//

bool agree(const Array &expected, const Array &actual, int64_t i, bool zerosAreUnsigned,
           bool approximate) {
  Real x = expected.real(i);
  Real y = actual.real(i);
  if (std::isnan(x) || std::isnan(y))
    return std::isnan(x) && std::isnan(y);
  if (std::signbit(x) != std::signbit(y))
    return x == y && zerosAreUnsigned;
  return x == y ||
         (approximate && std::abs(ulpsFromZero(expected, i) - ulpsFromZero(actual, i)) <= kUlps);
}

std::string compare(const Array &expected, const Array &actual, bool zerosAreUnsigned,
                    bool approximate) {
  if (expected.shape() != actual.shape() || expected.dtype() != actual.dtype())
    return llvm::formatv("has shape {0} and dtype {1}, not {2} and {3}",
                         reference::describe(actual.shape()), actual.dtype(),
                         reference::describe(expected.shape()), expected.dtype());
  auto wrong = llvm::filter_to_vector(llvm::seq(expected.count()), [&](int64_t i) {
    return !agree(expected, actual, i, zerosAreUnsigned, approximate);
  });
  if (wrong.empty())
    return {};
  std::string text = llvm::formatv("of shape {0} differs in {1} elements",
                                   reference::describe(expected.shape()), wrong.size());
  llvm::raw_string_ostream stream(text);
  for (int64_t i : ArrayRef(wrong).take_front(4))
    stream << "; [" << i
           << llvm::format("] is %.20Lg, not %.20Lg", actual.real(i), expected.real(i));
  return text;
}

/// Runs a copy of `function` that publishes after each assignment.
std::vector<Outcome::Published> assignmentsOf(func::FuncOp function, const Arrays &inputs) {
  OwningOpRef<func::FuncOp> copy = function.clone();
  copy->walk([](AssignOp assign) {
    Builder b(assign);
    b.setInsertionPointAfter(assign);
    PublishOp::create(b, assign.getVariable());
  });
  return runReference(*copy, inputs, nullptr, kBriefly).history;
}

std::string judgeOutOfMemory(const Expectation &expected, const Outcome &actual) {
  auto isSame = [&](const Array &x, const Array &y) {
    return compare(x, y, expected.zerosAreUnsigned, /*approximate=*/false).empty();
  };
  size_t seen = actual.events.size() - 1;
  for (const Outcome::Published &moment : llvm::reverse(expected.assignments)) {
    if (moment.eventsBefore <= seen &&
        llvm::equal(moment.variables, actual.events.back().variables, isSame))
      return {};
    if (moment.eventsBefore < seen)
      break;
  }
  return "wrong variable: not its last assignment after '" + actual.message + "'";
}

} // namespace

void repair(func::FuncOp function) {
  Arrays inputs = inputsOf(function);
  for (DenseSet<Operation *> tamed;;) {
    Inspector inspector;
    runReference(function, inputs, &inspector, kBriefly);
    Operation *op = inspector.hazard;
    if (!op || op->getNumRegions() > 0 || isa<func::ReturnOp>(op))
      return;
    Builder b(op);
    if (inspector.hazardRaised) {
      b.setInsertionPointAfter(op);
      PrintOp::create(b, "raises: {}", op->getResults());
    } else if (tamed.insert(op).second) {
      for (OpOperand &operand : op->getOpOperands())
        if (isFloat(elementOf(operand.get())))
          operand.set(tame(b, op, operand.get()));
    } else {
      return;
    }
  }
}

Expectation expect(func::FuncOp function, const Arrays &inputs) {
  Inspector inspector;
  Expectation expected{runReference(function, inputs, &inspector, kBriefly), inspector.madeZero};
  for (Value result : function.front().getTerminator()->getOperands())
    expected.approximate.push_back(isElementary(result.getDefiningOp()));

  if (expected.outcome.status == GJ_CANCELLED || expected.outcome.status == GJ_OUT_OF_MEMORY)
    expected.unfit = "it is too large";
  else if (inspector.hazard)
    expected.unfit = inspector.hazardRaised ? "its error may be dropped" : "it is inexact";
  else if (inspector.nudges || inspector.madeZero)
    for (Nudger nudger : {Nudger(1), Nudger(-1)})
      if (!compare(expected, runReference(function, inputs, &nudger, kBriefly)).empty())
        expected.unfit = "it is sensitive to rounding";
  if (expected.unfit.empty())
    expected.assignments = assignmentsOf(function, inputs);
  return expected;
}

std::string compare(const Expectation &expected, const Outcome &actual) {
  if (!actual.misuse.empty())
    return "misuse: it " + actual.misuse;
  bool ranOut = actual.status == GJ_OUT_OF_MEMORY && actual.wasRefused;
  if (actual.status != expected.outcome.status && !ranOut)
    return llvm::formatv("wrong status: {0} '{1}', not {2} '{3}'", actual.status, actual.message,
                         expected.outcome.status, expected.outcome.message);
  // Each list ends with an event that appears nowhere else, so a difference in length shows.
  for (auto [x, y] : llvm::zip(expected.outcome.events, actual.events)) {
    if (ranOut && &y == &actual.events.back())
      return judgeOutOfMemory(expected, actual);
    if (x.what != y.what || x.values.size() != y.values.size())
      return llvm::formatv("wrong effect: '{0}' in place of '{1}'", y.what, x.what);
    for (size_t i = 0; i < x.values.size(); ++i)
      if (std::string text = compare(x.values[i], y.values[i], expected.zerosAreUnsigned,
                                     x.what == "results" && expected.approximate[i]);
          !text.empty())
        return llvm::formatv("wrong value: value {0} of '{1}' {2}", i, x.what, text);
    for (size_t i = 0; i < x.variables.size(); ++i)
      if (std::string text = compare(x.variables[i], y.variables[i], expected.zerosAreUnsigned,
                                     /*approximate=*/false);
          !text.empty())
        return llvm::formatv("wrong variable: variable {0} at '{1}' {2}", i, x.what, text);
  }
  return {};
}

} // namespace mlir::graph::fuzz
