// No op of a program may lack a rule or a test. CONTRIBUTING.md has the steps that these ask for.

#include "compiler/driver/Source.h"
#include "compiler/reference/Rules.h"
#include "dialect/Builder.h"
#include "dialect/HostCall.h"
#include "passes/transforms/Transforms.h"
#include "test/fuzz/Functions.h"
#include "test/fuzz/Judge.h"
#include "test/fuzz/Oracle.h"

#include "llvm/Support/MemoryBuffer.h"
#include <gtest/gtest.h>

#include <cmath>

namespace mlir::graph {
namespace {

template <typename... Ops>
SmallVector<OperationName> namesOf(MLIRContext &context) {
  return {OperationName(Ops::getOperationName(), &context)...};
}

/// `numbers` are repeated to fill it, and each dynamic size is 2.
fuzz::Array arrayOf(Type type, ArrayRef<double> numbers) {
  RankedTensorType tensor = fuzz::contentType(type);
  reference::Shape shape(tensor.getShape());
  llvm::replace(shape, ShapedType::kDynamic, int64_t{2});
  fuzz::Array array = fuzz::newArray(abiTypeOf(tensor.getElementType()), shape);
  for (int64_t i = 0; i < array.count(); ++i) {
    double number = numbers[i % numbers.size()];
    if (array.holdsFloats())
      array.setReal(i, number);
    else
      array.setInteger(i, isBool(tensor.getElementType()) ? 1 : std::lround(number));
  }
  return array;
}

TEST(Registry, EachOpHasItsRulesAndATest) {
  std::unique_ptr<MLIRContext> context = createContext();
  auto file = llvm::MemoryBuffer::getFile(EVERY_OP_FILE);
  ASSERT_TRUE(file);
  auto module = parseModule(*context, (*file)->getBuffer());
  ASSERT_TRUE(module.ok()) << module.status();

  // The interpreter raises at an op that it has no rule for.
  DenseSet<OperationName> tested;
  for (func::FuncOp function : (*module)->getOps<func::FuncOp>()) {
    function.walk([&](Operation *op) { tested.insert(op->getName()); });
    // These need files and datasets, and run in the tests of the input pipeline.
    if (function.getName() == "host")
      continue;
    fuzz::Arrays inputs(
        llvm::map_range(function.getArgumentTypes(), [](Type type) { return arrayOf(type, 2); }));
    fuzz::Outcome outcome = fuzz::runReference(function, inputs);
    EXPECT_EQ(outcome.status, GJ_OK) << outcome.message << "; see compiler/reference";
  }

  for (OperationName name : namesOf<
#define GET_OP_LIST
#include "dialect/Ops.cpp.inc"
           >(*context)) {
    SCOPED_TRACE(name.getStringRef().str());
    EXPECT_TRUE(tested.contains(name)) << "add it to " << EVERY_OP_FILE;
    EXPECT_TRUE(hasDerivativeRule(name)) << "add it to passes/transforms/Derivatives.cpp";
    EXPECT_TRUE(hasBatchingRule(name)) << "add it to passes/transforms/BatchRules.cpp";
  }
}

/// A program that is `function` alone.
OwningOpRef<func::FuncOp> programOf(const ScalarFunction &function, RankedTensorType type) {
  Builder b(UnknownLoc::get(type.getContext()), type.getContext());
  auto program = func::FuncOp::create(
      b, "f", b.getFunctionType(SmallVector<Type>(function.arity, type), type));
  b.setInsertionPointToStart(program.addEntryBlock());
  func::ReturnOp::create(b, b.elementwise(function.name, program.getArguments()));
  return program;
}

// Each function is smooth and finite at one of these points at least, and none raises.
constexpr double kPoints[2][3] = {{0.7, 1.6, -2.2}, {2.3, 0.9, 1.7}};

TEST(Registry, EachScalarFunctionCompilesToWhatTheInterpreterGives) {
  std::unique_ptr<MLIRContext> context = createContext();
  mlir::Builder b(context.get());
  const Type elements[] = {b.getF32Type(), b.getI1Type(), b.getIntegerType(64, /*isSigned=*/false)};
  for (const ScalarFunction &function : fuzz::scalarFunctions())
    for (Type element : llvm::make_filter_range(elements, function.takes)) {
      SCOPED_TRACE(function.name.str());
      auto type = RankedTensorType::get(std::size(kPoints[0]), element);
      OwningOpRef<func::FuncOp> program = programOf(function, type);
      fuzz::Arrays inputs;
      for (unsigned i = 0; i < function.arity; ++i)
        inputs.push_back(arrayOf(type, kPoints[i]));
      fuzz::Outcome reference = fuzz::runReference(*program, inputs);
      ASSERT_EQ(reference.status, GJ_OK) << "add it to compiler/reference/Elementwise.cpp";
      fuzz::Expectation expected = fuzz::expect(*program, inputs);
      auto compare = [&](const fuzz::Outcome &actual) { return fuzz::compare(expected, actual); };
      EXPECT_EQ(fuzz::checkCompiled(*program, {}, inputs, compare), "");
    }
}

TEST(Registry, EachScalarFunctionHasTheDerivativesOfItsValues) {
  constexpr double kStep = 1e-6;
  std::unique_ptr<MLIRContext> context = createContext();
  auto type = RankedTensorType::get({}, Float64Type::get(context.get()));
  for (const ScalarFunction &function : fuzz::scalarFunctions()) {
    reference::FloatRule value = reference::floatRuleOf(function.name);
    if (!value)
      continue;
    SCOPED_TRACE(function.name.str());
    OwningOpRef<func::FuncOp> program = programOf(function, type);
    auto jvp = buildJvp(*program, SmallVector<bool>(function.arity, true));
    ASSERT_TRUE(succeeded(jvp)) << "add it to passes/transforms/Derivatives.cpp";
    int numFinite = 0;
    for (auto [x, y] : llvm::zip_equal(kPoints[0], kPoints[1]))
      for (unsigned by = 0; by < function.arity; ++by) {
        double dx = by == 0 ? kStep : 0, dy = kStep - dx;
        auto change = static_cast<double>(value(x + dx, y + dy) - value(x - dx, y - dy)) / 2;
        if (!std::isfinite(change))
          continue;
        fuzz::Arrays inputs;
        for (double number : function.arity == 1 ? std::vector{x, dx} : std::vector{x, y, dx, dy})
          inputs.push_back(arrayOf(type, number));
        auto tangent = static_cast<double>(fuzz::runReference(**jvp, inputs).results()[1].real(0));
        EXPECT_NEAR(tangent, change, 1e-7 * (kStep + std::fabs(change)))
            << "by operand " << by << " at " << x;
        ++numFinite;
      }
    EXPECT_GT(numFinite, 0);
  }
}

} // namespace
} // namespace mlir::graph
