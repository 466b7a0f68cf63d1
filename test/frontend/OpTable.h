// Tables of expressions over sample tensors, each with its result or its error.

#pragma once

#include <graphjit/graphjit.h>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

namespace graphjit::test {

struct Samples {
  Tensor v = asarray({3.0, -1.0, 4.0, -1.5, 0.5});
  Tensor m = asarray({{1.0, -2.0, 3.0}, {4.0, 0.0, -6.0}});
  Tensor t = arange(24, int32).reshape({2, 3, 4});
  /// Not symmetric, and in need of pivoting.
  Tensor a = asarray({{0.0, 2.0, 1.0}, {3.0, 1.0, -1.0}, {-4.0, 2.0, 5.0}}, float64);
  Tensor image = (arange(40, float32) * 7 % 11 - 5).reshape({1, 4, 5, 2});
  Tensor special = asarray({-inf, -0.0, 0.0, 2.5, inf, nan});
  Tensor i = asarray({2, 0, -1});
  Tensor k = asarray(1);
  Tensor r = asarray({3, 1, 3, 0, 1, 3});
  Tensor u = asarray({0, 200, 255}, uint8);
  Tensor b = asarray({{true, false, true}, {false, false, true}});
  Tensor none = zeros({0, 3});
};

struct Expression {
  const char *text;
  Tensor (*evaluate)(const Samples &);
  int line;
};

#define OP(...)                                                                                    \
  Expression {                                                                                     \
    #__VA_ARGS__,                                                                                  \
        [](const Samples &samples) -> Tensor {                                                     \
          [[maybe_unused]] const auto &[v, m, t, a, image, special, i, k, r, u, b, none] =         \
              samples;                                                                             \
          return __VA_ARGS__;                                                                      \
        },                                                                                         \
        __LINE__                                                                                   \
  }

struct Array {
  DType dtype;
  std::vector<int64_t> shape;
  std::vector<double> values;
};

/// NaNs, infinities and integers must be exact, and so must the sign of a negative zero.
inline void expectArray(const Tensor &actual, const Array &expected) {
  EXPECT_EQ(actual.dtype(), expected.dtype);
  ASSERT_EQ(std::vector<int64_t>(actual.shape()), expected.shape);
  double tolerance = !is_floating(expected.dtype) ? 0 : itemsize(expected.dtype) > 2 ? 2e-5 : 4e-3;
  auto matches = [&](double x, double y) {
    if (y == 0 && std::signbit(y))
      return x == 0 && std::signbit(x);
    if (!std::isfinite(y))
      return x == y || (std::isnan(x) && std::isnan(y));
    return std::abs(x - y) <= tolerance * (std::abs(y) + 0.05);
  };
  EXPECT_TRUE(std::ranges::equal(actual.to_vector<double>(), expected.values, matches))
      << "got " << actual << ", expected " << testing::PrintToString(expected.values);
}

inline const Samples &samples() {
  static const Samples shared;
  return shared;
}

/// The types of the samples, with a name for each size but 1.
inline std::vector<Spec> namedSpecs() {
  std::vector<Spec> specs;
  for (const Tensor &x : detail::flatten<Samples>(samples()).leaves) {
    std::vector<Dim> shape;
    for (int64_t size : x.static_shape())
      shape.push_back(size == 1 ? Dim(1) : Dim("n" + std::to_string(size)));
    specs.emplace_back(shape, x.dtype());
  }
  return specs;
}

enum class Mode : uint8_t { eager, static_sizes, named_sizes };

inline Tensor evaluate(const Expression &expression, Mode mode) {
  if (mode == Mode::eager)
    return expression.evaluate(samples());
  JitOptions options;
  if (mode == Mode::named_sizes)
    options.input_specs = namedSpecs();
  return jit(expression.evaluate, options)(samples());
}

inline std::string describe(const Expression &expression, Mode mode) {
  const char *names[] = {"eager", "with static sizes", "with named sizes"};
  return std::string(expression.text) + ", " + names[static_cast<int>(mode)];
}

struct Result {
  Expression expression;
  Array expected;
};

inline void expectResults(std::initializer_list<Result> table) {
  for (const auto &[expression, expected] : table) {
    for (Mode mode : {Mode::eager, Mode::static_sizes, Mode::named_sizes}) {
      SCOPED_TRACE(describe(expression, mode));
      EXPECT_NO_THROW(expectArray(evaluate(expression, mode), expected));
    }
  }
}

struct Refusal {
  Expression expression;
  /// Part of the message outside `jit`, where all sizes and values are known.
  const char *message;
};

/// Each expression raises an `E` that names its line, in every mode.
template <typename E>
void expectRefusals(std::initializer_list<Refusal> table) {
  for (const Refusal &row : table) {
    for (Mode mode : {Mode::eager, Mode::static_sizes, Mode::named_sizes}) {
      SCOPED_TRACE(describe(row.expression, mode));
      auto message =
          testing::AllOf(testing::HasSubstr(".cpp:" + std::to_string(row.expression.line) + ":"),
                         testing::HasSubstr(mode == Mode::eager ? row.message : ""));
      EXPECT_THAT([&] { evaluate(row.expression, mode); }, testing::ThrowsMessage<E>(message));
    }
  }
}

} // namespace graphjit::test
