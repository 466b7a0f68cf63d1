// Measures the elementary functions against the interpreter's, which are the C library's
// `long double` ones.

#include "compiler/reference/Rules.h"
#include "test/compiler/ElementwiseKernels.h"
#include "test/fuzz/Functions.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"

#include <bit>
#include <cmath>
#include <numbers>
#include <random>

namespace mlir::graph::testing {
namespace {

using reference::Real;

/// The function varies most within this distance of zero, in f32. In f64 the same or 8 times it.
double reachOf(const ScalarFunction &function) {
  return llvm::StringSwitch<double>(function.name.drop_front(strlen("graph.")))
      .Cases({"asin", "acos", "atanh"}, 1)
      .Case("log1p", 3)
      .Case("erf", 4.5)
      .Case("tanh", 10)
      .Cases({"expm1", "sinh", "cosh"}, 90)
      .Cases({"exp", "logistic"}, 105)
      .Cases({"sin", "cos", "tan"}, 1e5)
      .Default(4);
}

template <typename T>
struct Format {
  using Limits = std::numeric_limits<T>;
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

  static uint64_t bitsOf(Real x) { return std::bit_cast<Bits>(static_cast<T>(x)); }
  static T valueOf(uint64_t bits) { return std::bit_cast<T>(static_cast<Bits>(bits)); }
  static Type type(MLIRContext &context) {
    return sizeof(T) == 4 ? Type(Float32Type::get(&context)) : Float64Type::get(&context);
  }

  /// Infinite for a wrong sign, a wrong NaN, or a zero or infinity that should be exact.
  static double ulps(T got, Real exact) {
    if (std::isnan(got) || std::isnan(exact))
      return std::isnan(got) && std::isnan(exact) ? 0 : INFINITY;
    if (std::signbit(got) != std::signbit(exact))
      return INFINITY;
    if (exact == 0 || std::isinf(exact))
      return got == exact ? 0 : INFINITY;
    // Infinity counts as the number after the largest.
    Real overflow = ldexpl(1, Limits::max_exponent);
    Real size = fminl(fabsl(exact), overflow);
    int exponent = std::clamp(ilogbl(size), Limits::min_exponent - 1, Limits::max_exponent - 1);
    Real distance = fabsl(fminl(fabsl(got), overflow) - size);
    return static_cast<double>(ldexpl(distance, Limits::digits - 1 - exponent));
  }

  /// Where formulas switch, overflow or have special values, each with its neighbours.
  static Column edges() {
    Column bits{bitsOf(NAN), bitsOf(INFINITY), bitsOf(-INFINITY)};
    Real largest = Limits::max(), least = Limits::denorm_min();
    for (Real x : std::initializer_list<Real>{
             least, Limits::min(), 0.5, 0.75, 1, 1.5, 2, 3, 20, 40, 0x1p20, 0x1p28,
             ldexpl(1, Limits::digits - 1), ldexpl(1, Limits::digits), logl(largest), logl(least),
             logl(2 * largest), largest,
             // The numbers that come nearest to a multiple of pi / 2.
             sizeof(T) == 4 ? 0x1.f37c8ap+95 : 0x1.6ac5b262ca1ffp+849})
      for (int step : {-1, 0, 1})
        bits.insert(bits.end(), {bitsOf(x) + step, bitsOf(-x) + step});
    return bits;
  }

  static uint64_t draw(double reach, std::mt19937_64 &random) {
    Real unit = static_cast<Real>(static_cast<int64_t>(random())) * 0x1p-63;
    Real tiny = ldexpl(unit, -static_cast<int>(random() % Limits::digits));
    switch (random() % 8) {
    case 0:
    case 1:
      return static_cast<Bits>(random());
    case 2:
      return bitsOf(unit * reach);
    case 3:
      return bitsOf(unit * reach * (sizeof(T) == 4 ? 0.25 : 8));
    case 4:
      return bitsOf(unit * 2);
    case 5:
      return bitsOf(tiny);
    case 6:
      return bitsOf(copysignl(1, unit) + fabsl(tiny) * (random() % 2 == 0 ? 1 : -1));
    default:
      return bitsOf(roundl(tiny * 0x1p24) * std::numbers::pi_v<Real> / 2);
    }
  }

  static std::vector<Column> sample(const ScalarFunction &function, size_t count) {
    std::mt19937_64 random(1);
    double reach = reachOf(function);
    Column xs, ys, special = edges();
    for (uint64_t x : special)
      for (uint64_t y : function.arity == 2 ? special : Column{0}) {
        xs.push_back(x);
        ys.push_back(y);
      }
    for (size_t i = 0; i < count; ++i) {
      xs.push_back(draw(reach, random));
      ys.push_back(draw(reach, random));
      // Most random powers are 0, 1 or infinite, so half are aimed at the range of the type.
      if (function.name == PowOp::getOperationName() && i % 2 == 0) {
        Real exponent = (static_cast<Real>(random()) * 0x1p-63 - 1) * log2l(Limits::denorm_min());
        Real y = exponent / log2l(fabsl(valueOf(xs.back())));
        ys.back() = bitsOf(valueOf(xs.back()) < 0 ? roundl(y) : y);
      }
    }
    return function.arity == 2 ? std::vector{xs, ys} : std::vector<Column>{xs};
  }
};

class Ulp : public ::testing::Test {
protected:
  void SetUp() override {
    if (std::numeric_limits<Real>::digits < 64)
      GTEST_SKIP() << "long double is too short to be a reference";
  }

  /// Checks each function, and appends its greatest error on each processor to its row.
  template <typename T>
  void measure(size_t count, std::vector<std::string> &rows) {
    using F = Format<T>;
    std::vector<std::string> names = runnableProcessors();
    std::vector<std::unique_ptr<ElementwiseKernels>> processors;
    for (const std::string &name : names) {
      auto &kernels = processors.emplace_back(new ElementwiseKernels(*context, name));
      for (const ScalarFunction &function : functions)
        kernels->add(SmallVector<Type>(function.arity, F::type(*context)),
                     name == "host" ? SmallVector<int64_t>{16, 1, 3, 19}
                                    : SmallVector<int64_t>{8, 1},
                     [&](Builder &b, ValueRange operands) {
                       return b.elementwise(function.name, operands);
                     });
      ASSERT_NO_FATAL_FAILURE(kernels->compile());
    }
    for (auto [index, function] : llvm::enumerate(functions)) {
      std::vector<Column> operands = F::sample(function, count);
      reference::FloatRule rule = reference::floatRuleOf(function.name);
      ASSERT_TRUE(rule) << "add " << function.name.str()
                        << " to compiler/reference/Elementwise.cpp";
      std::vector<Real> exact;
      for (auto [x, y] : llvm::zip(operands.front(), operands.back()))
        exact.push_back(rule(F::valueOf(x), F::valueOf(y)));
      for (auto [name, kernels] : llvm::zip(names, processors)) {
        SCOPED_TRACE(name + " " + function.name.str());
        Column got = kernels->run(index, operands);
        std::vector<double> errors(got.size());
        for (size_t i = 0; i < got.size(); ++i)
          errors[i] = F::ulps(F::valueOf(got[i]), exact[i]);
        size_t worst = std::ranges::max_element(errors) - errors.begin();
        EXPECT_LE(errors[worst], 4)
            << std::hexfloat << F::valueOf(operands.front()[worst]) << ", "
            << F::valueOf(operands.back()[worst]) << " gives " << F::valueOf(got[worst]);
        rows[index] += llvm::formatv(" {0:f1} |", std::ceil(errors[worst] * 10) / 10);
      }
    }
  }

  /// Checks that powers of ten and their logarithms are exact, as far as the type holds them.
  template <typename T>
  void checkPowersOfTen(int greatest) {
    using F = Format<T>;
    Column tens, exponents, powers;
    for (int exponent = 0; exponent <= greatest; ++exponent) {
      tens.push_back(F::bitsOf(10));
      exponents.push_back(F::bitsOf(exponent));
      powers.push_back(F::bitsOf(powl(10, exponent)));
    }
    Type type = F::type(*context);
    for (const std::string &name : runnableProcessors()) {
      ElementwiseKernels kernels(*context, name);
      size_t pow = kernels.add({type, type}, 4, [](Builder &b, ValueRange operands) {
        return b.binary<PowOp>(operands[0], operands[1]);
      });
      size_t log10 = kernels.add(
          type, 4, [](Builder &b, ValueRange operands) { return b.unary<Log10Op>(operands[0]); });
      ASSERT_NO_FATAL_FAILURE(kernels.compile());
      EXPECT_EQ(kernels.run(pow, {tens, exponents}), powers) << name;
      EXPECT_EQ(kernels.run(log10, powers), exponents) << name;
    }
  }

  std::unique_ptr<MLIRContext> context = createContext();
  SmallVector<ScalarFunction> functions =
      llvm::filter_to_vector(fuzz::scalarFunctions(), std::mem_fn(&ScalarFunction::isElementary));
};

/// Also prints the rows of the table in docs/numerics.md, for which `ULP_ARGUMENTS` is a million.
TEST_F(Ulp, EveryFunctionIsWithinFour) {
  const char *asked = std::getenv("ULP_ARGUMENTS");
  size_t count = asked ? std::stoul(asked) : 4000;
  std::vector<std::string> rows;
  for (const ScalarFunction &function : functions)
    rows.push_back(llvm::formatv("| `{0}` |", function.name.drop_front(strlen("graph."))));
  measure<float>(count, rows);
  measure<double>(count, rows);
  for (const std::string &row : rows)
    llvm::outs() << row << "\n";
}

TEST_F(Ulp, PowersOfTenAreExact) {
  checkPowersOfTen<float>(10);
  checkPowersOfTen<double>(22);
}

TEST_F(Ulp, ConstantExponentsKeepTheBound) {
  using F = Format<float>;
  const double exponents[] = {-1, -0.5, 0, 0.5, 1, 2, 3, 4, 5};
  Type type = F::type(*context);
  ElementwiseKernels kernels(*context, "host");
  for (double y : exponents)
    kernels.add({type, type}, 8, [&](Builder &b, ValueRange operands) {
      return PowOp::create(b, operands[0], b.scalar(type, y));
    });
  ASSERT_NO_FATAL_FAILURE(kernels.compile());
  Column xs = F::sample(LogOp::kFunction, 4000)[0];
  for (auto [index, y] : llvm::enumerate(exponents)) {
    Column got = kernels.run(index, {xs, Column(xs.size(), F::bitsOf(y))});
    for (auto [x, power] : llvm::zip(xs, got))
      ASSERT_LE(F::ulps(F::valueOf(power), powl(F::valueOf(x), y)), 4) << F::valueOf(x) << " " << y;
  }
}

} // namespace
} // namespace mlir::graph::testing
