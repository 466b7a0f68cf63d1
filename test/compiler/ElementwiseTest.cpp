// Checks the ops whose results are exact against LLVM's arbitrary-precision arithmetic.

#include "test/compiler/ElementwiseKernels.h"

#include "mlir/Support/DebugStringHelper.h"
#include "llvm/ADT/APSInt.h"

#include <cmath>
#include <random>

namespace mlir::graph::testing {
namespace {

constexpr auto nearest = APFloat::rmNearestTiesToEven;

/// The bits of a result from those of the first and last operand; nothing where any will do.
using Reference = std::function<std::optional<uint64_t>(uint64_t, uint64_t)>;

uint64_t bitsOf(const APFloat &x) { return x.bitcastToAPInt().getZExtValue(); }

APFloat rounded(APFloat x, Type element) {
  bool losesInfo = false;
  x.convert(cast<FloatType>(element).getFloatSemantics(), nearest, &losesInfo);
  return x;
}

APSInt integerOf(Type element, uint64_t bits) {
  return APSInt(APInt(element.getIntOrFloatBitWidth(), bits),
                isBool(element) || element.isUnsignedInteger());
}

/// Limits of every type and their neighbours, then numbers of random size that are often a tie, or
/// just off one, for a shorter type.
Column interesting(Type element, size_t count) {
  unsigned width = element.getIntOrFloatBitWidth();
  Column values;
  if (isFloat(element)) {
    for (double x : {0.0, 0.5, 1.0, 1.5, 2.5, 0x1p-25, 0x1p-14, 128.0, 256.0, 32768.0, 65520.0,
                     0x1p23, 0x1p31, 0x1p32, 0x1p52, 0x1p63, 0x1p64, 0x1.ffp127, HUGE_VAL})
      for (int step : {-1, 0, 1})
        for (double sign : {1, -1})
          values.push_back(bitsOf(rounded(APFloat(sign * x), element)) + step);
  } else {
    for (uint64_t x : {uint64_t{0}, uint64_t{3}, uint64_t{width}, uint64_t{1} << (width - 1)})
      values.insert(values.end(), {x - 1, x, x + 1, -x});
  }
  std::mt19937_64 random(2);
  while (values.size() < count) {
    uint64_t bits = random() >> (random() % 64);
    if (isFloat(element) && random() % 2 == 0)
      bits = bitsOf(rounded(APFloat(static_cast<double>(bits) * 0x1p-30), element));
    if (random() % 2 == 0)
      bits = (bits & (~uint64_t{0} << random() % width)) + random() % 3 - 1;
    values.push_back(random() % 2 == 0 ? bits : -bits);
  }
  for (uint64_t &value : values)
    value &= llvm::maxUIntN(width);
  return values;
}

uint64_t converted(Type from, Type to, uint64_t bits) {
  if (isBool(to))
    return isFloat(from) ? !floatOf(from, bits).isZero() : bits != 0;
  if (isFloat(from) && isFloat(to))
    return bitsOf(rounded(floatOf(from, bits), to));
  if (isFloat(from)) {
    APSInt result = integerOf(to, 0);
    bool isExact = false;
    floatOf(from, bits).convertToInteger(result, APFloat::rmTowardZero, &isExact);
    return result.getZExtValue();
  }
  APSInt integer = integerOf(from, bits);
  if (!isFloat(to))
    return integer.extOrTrunc(to.getIntOrFloatBitWidth()).getZExtValue();
  APFloat result = floatOf(to, 0);
  result.convertFromAPInt(integer, integer.isSigned(), nearest);
  return bitsOf(result);
}

/// Python's `divmod` of floats, with IEEE's results for a divisor of zero.
template <typename T>
std::pair<double, double> divmod(T x, T y) {
  T rest = std::fmod(x, y);
  if (y == 0)
    return {x / y, rest};
  T quotient = (x - rest) / y;
  if (rest == 0) {
    rest = std::copysign(T{0}, y);
  } else if ((y < 0) != (rest < 0)) {
    rest += y;
    quotient -= 1;
  }
  if (quotient == 0)
    return {std::copysign(T{0}, x / y), rest};
  T whole = std::floor(quotient);
  return {quotient - whole > T{0.5} ? whole + 1 : whole, rest};
}

class Exact : public ::testing::TestWithParam<std::string> {
protected:
  struct Case {
    std::string name;
    Type operand, result;
    size_t arity;
    Reference reference;
    std::optional<uint64_t> constantRhs;
  };

  void expect(Case expected, ElementwiseKernels::Build build) {
    kernels.add(SmallVector<Type>(expected.arity, expected.operand), {8, 1}, build);
    cases.push_back(std::move(expected));
  }

  void expect(const std::string &name, Type element, size_t arity, Reference reference) {
    expect(
        {name, element, element, arity, std::move(reference)},
        [&](Builder &b, ValueRange operands) { return b.elementwise("graph." + name, operands); });
  }

  /// Also with each of `constants` as a right operand that the graph knows.
  template <typename Op>
  void expectWithConstants(Type element, ArrayRef<int64_t> constants, const Reference &reference) {
    std::string name = Op::getOperationName().drop_front(strlen("graph.")).str();
    expect(name, element, 2, reference);
    for (int64_t constant : constants)
      expect({name, element, element, 2, reference, converted(b.getI64Type(), element, constant)},
             [&](Builder &b, ValueRange operands) {
               return Op::create(b, operands[0], b.integer(element, constant));
             });
  }

  /// The order is a negative number, zero, a positive number or nothing.
  void expectOrder(Type element,
                   const std::function<std::optional<int>(uint64_t, uint64_t)> &order) {
    const std::pair<Comparison, bool (*)(double)> comparisons[] = {
        {Comparison::Eq, [](double c) { return c == 0; }},
        {Comparison::Ne, [](double c) { return c != 0; }},
        {Comparison::Lt, [](double c) { return c < 0; }},
        {Comparison::Le, [](double c) { return c <= 0; }},
        {Comparison::Gt, [](double c) { return c > 0; }},
        {Comparison::Ge, [](double c) { return c >= 0; }}};
    for (auto [comparison, holds] : comparisons)
      expect({stringifyEnum(comparison).str(), element, b.getI1Type(), 2,
              [=](uint64_t x, uint64_t y) { return holds(order(x, y) ? *order(x, y) : NAN); }},
             [&](Builder &b, ValueRange v) { return b.compare(comparison, v[0], v[1]); });
    auto choice = [=](int sign) {
      return [=](uint64_t x, uint64_t y) {
        return !order(x, x) || order(x, y).value_or(0) * sign > 0 ? x : y;
      };
    };
    expectWithConstants<MaxOp>(element, 0, choice(1));
    expectWithConstants<MinOp>(element, 1, choice(-1));
  }

  void check() {
    ASSERT_NO_FATAL_FAILURE(kernels.compile());
    for (auto [index, expected] : llvm::enumerate(cases)) {
      SCOPED_TRACE(expected.name + " of " + debugString(expected.operand) + " to " +
                   debugString(expected.result));
      std::vector<Column> operands = operandsOf(expected);
      Column got = kernels.run(index, operands);
      for (size_t i = 0; i < got.size(); ++i) {
        uint64_t x = operands.front()[i], y = operands.back()[i];
        std::optional<uint64_t> right = expected.reference(x, y);
        if (right && !identical(expected.result, got[i], *right)) {
          ADD_FAILURE() << std::hex << x << ", " << y << " gives " << got[i] << ", not " << *right;
          break;
        }
      }
    }
  }

  static std::vector<Column> operandsOf(const Case &expected) {
    Column xs = interesting(expected.operand, 2000);
    if (expected.arity == 1)
      return {xs};
    if (expected.constantRhs)
      return {xs, Column(xs.size(), *expected.constantRhs)};
    // Random pairs, and every pair of the most special values.
    Column ys(xs.rbegin(), xs.rend());
    Column special(xs.begin(), xs.begin() + 18);
    if (isFloat(expected.operand))
      special.insert(special.end(), xs.begin() + 108, xs.begin() + 114);
    for (uint64_t x : special) {
      xs.insert(xs.end(), special.size(), x);
      llvm::append_range(ys, special);
    }
    return {xs, ys};
  }

  SmallVector<Type> floats() {
    return {b.getF16Type(), b.getBF16Type(), b.getF32Type(), b.getF64Type()};
  }

  SmallVector<Type> integers() {
    SmallVector<Type> types;
    for (unsigned width : {8, 16, 32, 64})
      types.append({b.getIntegerType(width), b.getIntegerType(width, /*isSigned=*/false)});
    return types;
  }

  std::unique_ptr<MLIRContext> context = createContext();
  mlir::Builder b{context.get()};
  ElementwiseKernels kernels{*context, GetParam()};
  std::vector<Case> cases;
};

TEST_P(Exact, Floats) {
  for (Type element : floats()) {
    auto of = [=](auto f) {
      return [=](uint64_t x, uint64_t y) {
        return bitsOf(f(floatOf(element, x), floatOf(element, y)));
      };
    };
    using F = const APFloat &;
    expect("neg", element, 1, of([](F x, F) { return -x; }));
    expect("abs", element, 1, of([](F x, F) { return abs(x); }));
    expect("add", element, 2, of(std::plus()));
    expect("sub", element, 2, of(std::minus()));
    expect("mul", element, 2, of(std::multiplies()));
    expect("div", element, 2, of(std::divides()));
    expect("sqrt", element, 1,
           of([=](F x, F) { return rounded(APFloat(std::sqrt(x.convertToDouble())), element); }));
    for (auto [name, mode] : {std::pair{"floor", APFloat::rmTowardNegative},
                              {"ceil", APFloat::rmTowardPositive},
                              {"trunc", APFloat::rmTowardZero},
                              {"round", nearest}})
      expect(name, element, 1, of([mode](APFloat x, F) {
               x.roundToIntegral(mode);
               return x;
             }));
    auto part = [&](double std::pair<double, double>::*which) {
      return of([=](F x, F y) {
        auto both = element.isF64() ? divmod(x.convertToDouble(), y.convertToDouble())
                                    : divmod(x.convertToFloat(), y.convertToFloat());
        return rounded(APFloat(both.*which), element);
      });
    };
    expect("floor_div", element, 2, part(&std::pair<double, double>::first));
    expect("mod", element, 2, part(&std::pair<double, double>::second));
    expectOrder(element, [=](uint64_t x, uint64_t y) -> std::optional<int> {
      APFloat::cmpResult order = floatOf(element, x).compare(floatOf(element, y));
      if (order == APFloat::cmpUnordered)
        return std::nullopt;
      return order - APFloat::cmpEqual;
    });
  }
  check();
}

TEST_P(Exact, Integers) {
  using Wide = __int128;
  auto floorDiv = [](Wide x, Wide y) { return x / y - (x % y != 0 && (x < 0) != (y < 0)); };
  SmallVector<Type> types = integers();
  types.push_back(b.getI1Type());
  for (Type element : types) {
    unsigned width = element.getIntOrFloatBitWidth();
    bool isSigned = integerOf(element, 0).isSigned();
    auto valueOf = [=](uint64_t x) { return isSigned ? Wide{llvm::SignExtend64(x, width)} : x; };
    auto of = [=](auto f) {
      return [=](uint64_t x, uint64_t y) -> std::optional<uint64_t> {
        std::optional<Wide> result = f(valueOf(x), valueOf(y));
        return result ? std::optional<uint64_t>(*result & llvm::maxUIntN(width)) : std::nullopt;
      };
    };
    expect("not", element, 1, of([](Wide x, Wide) { return ~x; }));
    expect("and", element, 2, of(std::bit_and()));
    expect("or", element, 2, of(std::bit_or()));
    expect("xor", element, 2, of(std::bit_xor()));
    expectOrder(element, [=](uint64_t x, uint64_t y) {
      return (valueOf(x) > valueOf(y)) - (valueOf(x) < valueOf(y));
    });
    if (isBool(element))
      continue;

    auto count = [=](Wide y) { return y < 0 || y > width ? width : y; };
    expect("neg", element, 1, of([](Wide x, Wide) { return -x; }));
    expect("abs", element, 1, of([](Wide x, Wide) { return x < 0 ? -x : x; }));
    expect("add", element, 2, of(std::plus()));
    expect("sub", element, 2, of(std::minus()));
    expect("mul", element, 2, of([](uint64_t x, uint64_t y) { return x * y; }));
    expect("shl", element, 2, of([=](Wide x, Wide y) { return x << count(y); }));
    expect("shr", element, 2, of([=](Wide x, Wide y) { return x >> count(y); }));
    expectWithConstants<FloorDivOp>(element, {7, 8}, of([=](Wide x, Wide y) {
                                      return y == 0 ? std::nullopt : std::optional(floorDiv(x, y));
                                    }));
    expectWithConstants<ModOp>(element, {7, 8}, of([=](Wide x, Wide y) {
                                 return y == 0 ? std::nullopt
                                               : std::optional(x - floorDiv(x, y) * y);
                               }));
    expectWithConstants<PowOp>(element, 5, of([](uint64_t x, Wide y) -> std::optional<Wide> {
                                 if (y < 0)
                                   return std::nullopt;
                                 uint64_t power = 1;
                                 for (int bit = 63; bit >= 0; --bit)
                                   power *= power * ((y >> bit & 1) != 0 ? x : 1);
                                 return power;
                               }));
  }
  check();
}

TEST_P(Exact, Conversions) {
  SmallVector<Type> types = integers();
  types.append(floats());
  types.push_back(b.getI1Type());
  for (Type from : types) {
    for (Type to : types) {
      if (from == to)
        continue;
      expect({"convert", from, to, 1, [=](uint64_t x, uint64_t) { return converted(from, to, x); }},
             [&](Builder &b, ValueRange operands) { return b.convert(operands[0], to); });
      if (from.getIntOrFloatBitWidth() != to.getIntOrFloatBitWidth())
        continue;
      // A processor's own conversion of an f16 makes a signalling NaN quiet.
      auto same = [=](uint64_t x, uint64_t) {
        return from.isF16() && floatOf(from, x).isSignaling() ? std::nullopt : std::optional(x);
      };
      expect({"bitcast", from, to, 1, same},
             [&](Builder &b, ValueRange operands) { return b.bitcast(operands[0], to); });
    }
  }
  check();
}

TEST_P(Exact, SelectAndHash) {
  Type bits = b.getIntegerType(64, /*isSigned=*/false);
  size_t select = kernels.add({b.getI1Type(), bits, bits}, {1, 5},
                              [](Builder &b, ValueRange v) { return b.select(v[0], v[1], v[2]); });
  size_t hash = kernels.add({bits, bits}, {1, 5},
                            [](Builder &b, ValueRange v) { return b.binary<HashOp>(v[0], v[1]); });
  ASSERT_NO_FATAL_FAILURE(kernels.compile());
  EXPECT_EQ(kernels.run(select, {{1, 0}, {2, 3}, {4, 5}}), (Column{2, 5}));
  // The known answers that the authors of Threefry publish.
  EXPECT_EQ(kernels.run(hash, {{0, ~uint64_t{0}, 0x03707344'13198a2e},
                               {0, ~uint64_t{0}, 0x85a308d3'243f6a88}}),
            (Column{0x99ba4efe'6b200159, 0xbb002be7'1cb996fc, 0x483df7a0'c4923a9c}));
}

class Baseline : public Exact {};

TEST_P(Baseline, CallsNoLibrary) {
  for (Type element : floats()) {
    auto add = [&](const std::string &name, size_t arity) {
      kernels.add(SmallVector<Type>(arity, element), {4, 1}, [&](Builder &b, ValueRange operands) {
        return b.elementwise("graph." + name, operands);
      });
    };
    for (const char *name : {"floor", "ceil", "trunc", "round", "sqrt", "exp", "log", "sin"})
      add(name, 1);
    for (const char *name : {"mul", "mod", "pow", "max"})
      add(name, 2);
    for (Type other : {floats().front(), floats().back(), integers().back()})
      for (auto [from, to] : {std::pair(element, other), {other, element}})
        if (from != to)
          kernels.add(from, {4, 1}, [&](Builder &b, ValueRange v) { return b.convert(v[0], to); });
  }
  EXPECT_EQ(kernels.undefinedSymbols(), std::vector<std::string>());
}

INSTANTIATE_TEST_SUITE_P(Processors, Baseline, ::testing::Values("x86-64", "neoverse-n1"));
INSTANTIATE_TEST_SUITE_P(Processors, Exact, ::testing::ValuesIn(runnableProcessors()));

} // namespace
} // namespace mlir::graph::testing
