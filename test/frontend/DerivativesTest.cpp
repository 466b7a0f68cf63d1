// Every derivative rule against finite differences, and every batching rule against a loop, for
// each of a list of programs and in each order of the transforms.

#include <graphjit/graphjit.h>

#include <cmath>
#include <gmock/gmock.h>
#include <numeric>

namespace gj = graphjit;

namespace {

using gj::slice;
using gj::Tensor;
using Pair = std::tuple<Tensor, Tensor>;

/// Takes a 3 x 4 matrix of numbers between 0.1 and 0.9, and an integer from 0 to 2.
using Program = std::function<Tensor(Tensor, Tensor)>;

struct Case {
  std::string name;
  Program program;
  /// False if the program has a custom rule.
  bool forward = true;
};

void PrintTo(const Case &each, std::ostream *out) { *out << each.name; }

Tensor ints(const std::vector<int64_t> &values) { return gj::asarray(values); }

const std::vector<Case> plainCases = {
    {"arithmetic", [](Tensor x, Tensor n) { return (x[0] * x - x[1]) / (x[2] + x) + -x * x; }},
    {"exponentials",
     [](Tensor x, Tensor n) {
       return gj::exp(x) + gj::expm1(x * x) + gj::sigmoid(x) + gj::erf(x);
     }},
    {"logarithms",
     [](Tensor x, Tensor n) { return gj::log(x) + gj::log1p(x) * gj::log2(x) + gj::log10(x); }},
    {"circular",
     [](Tensor x, Tensor n) {
       return gj::sin(x) + gj::cos(2 * x) + gj::tan(x) + gj::atan2(x, x[1]);
     }},
    {"inverse_circular",
     [](Tensor x, Tensor n) { return gj::asin(x) + 3 * gj::acos(x) + gj::atan(x); }},
    {"hyperbolic", [](Tensor x, Tensor n) { return gj::sinh(x) + gj::cosh(x) + gj::tanh(x); }},
    {"inverse_hyperbolic",
     [](Tensor x, Tensor n) { return gj::asinh(x) + gj::acosh(x + 1) + gj::atanh(x); }},
    {"powers",
     [](Tensor x, Tensor n) {
       return gj::sqrt(x) + gj::pow(x, x[0]) + gj::pow(x, 2.5) + gj::pow(x, n);
     }},
    {"remainder", [](Tensor x, Tensor n) { return (7 * x[0]) % x[1] + gj::floor(5 * x) * x; }},
    {"choices",
     [](Tensor x, Tensor n) {
       return gj::maximum(x[0], x[1]) * gj::minimum(x[1], x[2]) + gj::abs(x - 0.5) +
              gj::where(x > 0.5, x * x, -x);
     }},
    {"remaps",
     [](Tensor x, Tensor n) {
       return gj::transpose(gj::broadcast_to(x, {2, x.size(0), 4}), {1, 2, 0}).reshape({-1, 2});
     }},
    {"concat",
     [](Tensor x, Tensor n) { return gj::concat({x * x, gj::ones_like(x), x[slice(1, {})], x}); }},
    {"strided_slices",
     [](Tensor x, Tensor n) { return x[{slice({}, {}, -1), slice(1, 4, 2)}] * x[{0, slice(2)}]; }},
    {"tiles", [](Tensor x,
                 Tensor n) { return x[{slice(), slice(2)}] * gj::exp(x[{slice(), slice(2, 4)}]); }},
    {"tiles_with_a_gap",
     [](Tensor x, Tensor n) { return x[{slice(), 0}] * x[{slice(), 2}] * x[{slice(), 2}]; }},
    {"overlapping_slices",
     [](Tensor x, Tensor n) { return x[{slice(), slice(3)}] * x[{slice(), slice(1, 4)}]; }},
    {"traced_slice",
     [](Tensor x, Tensor n) { return gj::dynamic_slice(x, {1, n}, {2, 2}) * x[n][1]; }},
    {"update_slice",
     [](Tensor x, Tensor n) {
       return gj::dynamic_update_slice(x, gj::exp(x[{slice(2), slice(2)}]), {1, n}).at[n].add(x[0]);
     }},
    {"gather",
     [](Tensor x, Tensor n) {
       return x[ints({0, -1, 0}) + n] * x[{slice(2), ints({3, 3, 1, 0})}][1];
     }},
    {"scatter_add", [](Tensor x, Tensor n) { return x.at[ints({0, -1, 0}) + n].add(x * x); }},
    {"scatter_set_twice", [](Tensor x, Tensor n) { return x.at[ints({0, -1, 0}) + n].set(x * x); }},
    {"scatter_columns",
     [](Tensor x, Tensor n) { return x.at[{slice(), ints({3, 1, 3, 0})}].set(gj::exp(x)); }},
    {"windows", [](Tensor x, Tensor n) { return gj::sliding_windows(x, 1, 2, {.dilation = 2}); }},
    {"overlap_add", [](Tensor x, Tensor n) { return gj::overlap_add(x, 0, 11, {.stride = 2}); }},
    {"reductions",
     [](Tensor x, Tensor n) {
       return gj::sum(x, 0) * gj::max(x, 0) + gj::min(x) + gj::prod(x, 0);
     }},
    {"running",
     [](Tensor x, Tensor n) {
       return gj::cumsum(x, 0) * gj::cumprod(x, 1) + gj::cummax(x, 0) * gj::cummin(x, 1);
     }},
    {"sort", [](Tensor x, Tensor n) { return gj::sort(x) * x[gj::argmax(x[{slice(), 0}])]; }},
    {"matmul",
     [](Tensor x, Tensor n) { return gj::matmul(gj::matmul(x, x.T()), gj::matmul(x, x[n])); }},
    {"general_dot",
     [](Tensor x, Tensor n) {
       Tensor cube = x.reshape({-1, 2, 2});
       return gj::einsum("abc,dca->bd", cube, gj::transpose(gj::exp(cube), {1, 2, 0})) *
              gj::sum(gj::einsum("abc,acd->adb", cube, cube * cube), 0);
     }},
    {"mask", [](Tensor x, Tensor n) { return gj::sum(gj::exp(x[x > 0.5])); }},
    {"sized_by_data",
     [](Tensor x, Tensor n) { return gj::sum(gj::sin(x[slice(gj::Size::dynamic(n))]), 0); }}};

/// Makes `2 n` trips, though it cannot tell before they are over.
Tensor repeat(const Tensor &n, const std::function<Tensor(Tensor)> &step, const Tensor &start,
              gj::LoopOptions options = {}) {
  return std::get<1>(gj::while_loop([](Tensor left, Tensor) { return left > 0; },
                                    [&](Tensor left, Tensor y) { return Pair(left - 1, step(y)); },
                                    Pair(2 * n, start), options));
}

Tensor recurrent(const Tensor &x, const gj::ScanOptions &options) {
  auto cell = [&](Tensor h, Tensor row) {
    Tensor next = gj::tanh(gj::matmul(h, x.T()) + gj::sum(row * h));
    return Pair(gj::matmul(next, x), next);
  };
  auto [last, all] = gj::scan(cell, x[0], gj::concat({x, x * x}), options);
  return all + gj::sum(last);
}

Tensor smoothSquare(const Tensor &x) {
  return gj::custom_vjp([](Tensor y) { return y * y; }, [](Tensor y) { return Pair(y * y, 2 * y); },
                        [](Tensor slope, Tensor g) { return g * slope; })(x);
}

const std::vector<Case> controlCases = {
    {"cond",
     [](Tensor x, Tensor n) {
       return gj::cond(n > 0, [&] { return gj::sin(x * x[0]); }, [&] { return gj::exp(x[1]) + x; });
     }},
    {"cond_on_data",
     [](Tensor x, Tensor n) {
       return gj::cond(
           x[{0, 0}] > 0.5, [&] { return gj::log(x - 0.5 * x[{0, 0}] + 1); }, [&] { return x; });
     }},
    {"switch",
     [](Tensor x, Tensor n) {
       return gj::switch_(n, std::tuple([&] { return gj::exp(x) * x; },
                                        [&] { return gj::ones_like(x); },
                                        [&] { return gj::tanh(gj::sin(x)); }));
     }},
    {"scan", [](Tensor x, Tensor n) { return recurrent(x, {}); }},
    {"reverse_scan", [](Tensor x, Tensor n) { return recurrent(x, {.reverse = true}); }},
    {"checkpoint_scan", [](Tensor x, Tensor n) { return recurrent(x, {.checkpoint = true}); }},
    {"checkpoint_reverse_scan",
     [](Tensor x, Tensor n) { return recurrent(x, {.reverse = true, .checkpoint = true}); }},
    {"scan_of_no_rows",
     [](Tensor x, Tensor n) {
       auto step = [](Tensor c, Tensor row) { return Pair(gj::sin(c * row), c * row); };
       auto [last, all] = gj::scan(step, x[{slice(), 0}], x.T()[slice(gj::Size::dynamic(n))]);
       return last + gj::sum(all);
     }},
    {"counter",
     [](Tensor x, Tensor n) {
       return gj::fori_loop(
           -1, n - 1, [&](Tensor i, Tensor y) { return gj::sin(y * x[i]) * (i + 2); }, x);
     }},
    {"negative_count",
     [](Tensor x, Tensor n) {
       return gj::fori_loop(1, n, [&](Tensor, Tensor y) { return gj::sin(y * x); }, x);
     }},
    {"while_loop",
     [](Tensor x, Tensor n) {
       return repeat(n, [&](Tensor y) { return gj::sin(y * x) + x; }, x) * x;
     }},
    {"while_on_data",
     [](Tensor x, Tensor n) {
       return gj::while_loop([](Tensor y) { return gj::sum(y) > 0.7; },
                             [&](Tensor y) { return y * x; }, x);
     }},
    {"checkpoint_while",
     [](Tensor x, Tensor n) {
       return repeat(2 * n, [&](Tensor y) { return gj::sin(y * x) + x; }, x, {.checkpoint = true});
     }},
    {"swapped_carries",
     [](Tensor x, Tensor n) {
       auto [a, b] = gj::fori_loop(
           0, n + 1, [](Tensor, Tensor a, Tensor b) { return Pair(b, a * b); },
           Pair(x, gj::ones_like(x)));
       return a + 2 * b;
     }},
    {"one_value_yielded_twice",
     [](Tensor x, Tensor n) {
       auto step = [](Tensor, Tensor a, Tensor b) {
         Tensor next = gj::sin(a) * b;
         return Pair(next, next);
       };
       auto [a, b] = gj::fori_loop(0, n, step, Pair(x, x));
       return a * gj::exp(b);
     }},
    {"carries_kept_and_overwritten",
     [](Tensor x, Tensor n) {
       auto step = [&](Tensor, Tensor kept, Tensor, Tensor y) {
         return std::tuple(kept, x, gj::sin(y * kept));
       };
       auto [a, b, c] = gj::fori_loop(0, n, step, std::tuple(x * x, gj::exp(x), x));
       return a * b + c;
     }},
    {"fill_rows",
     [](Tensor x, Tensor n) {
       auto step = [&](Tensor i, Tensor rows) {
         return rows.at[i + 1].set(gj::sin(rows[i]) * x[i]);
       };
       return gj::fori_loop(0, n, step, x);
     }},
    {"fill_rows_in_a_branch",
     [](Tensor x, Tensor n) {
       auto step = [&](Tensor i, Tensor rows) {
         return gj::cond(
             i != n, [&] { return rows.at[i].add(rows[i - 1] * rows[0]); }, [&] { return rows; });
       };
       return gj::fori_loop(0, 3, step, x);
     }},
    {"while_in_scan_in_cond",
     [](Tensor x, Tensor n) {
       auto step = [&](Tensor c, Tensor row) {
         Tensor next = repeat(n, [&](Tensor y) { return gj::sin(y * row + c); }, c);
         return Pair(next, next * c);
       };
       return gj::cond(
           n < 2, [&] { return gj::scan(step, x[0], x).second; }, [&] { return x * x; });
     }},
    {"inner_loop_grows",
     [](Tensor x, Tensor n) {
       auto step = [&](Tensor i, Tensor y) {
         return gj::cond(
             i == 1, [&] { return y * x; },
             [&] { return repeat(i, [&](Tensor z) { return gj::cos(z * y); }, y); });
       };
       return gj::fori_loop(0, n + 1, step, x);
     }},
    {"growing_carry",
     [](Tensor x, Tensor n) {
       return gj::sum(
           repeat(n, [&](Tensor y) { return gj::concat({gj::sin(y), x * y[0]}); }, x), 0);
     }},
    {"list",
     [](Tensor x, Tensor n) {
       auto step = [&](Tensor i, gj::TensorList list) {
         Tensor next = gj::sin(list[-1] * list[0]);
         return gj::cond(
             i == 1, [&] { return list; }, [&] { return gj::TensorList(list).append(next); });
       };
       Tensor rows = gj::fori_loop(0, 2 * n, step, gj::TensorList::unstack(x)).stack();
       return gj::sum(gj::cumsum(rows, 0), 0);
     }},
    {"list_set_and_pop",
     [](Tensor x, Tensor n) {
       auto step = [&](Tensor i, gj::TensorList list) {
         list.append(gj::cos(x[i])).append(x[1]);
         Tensor last = list.pop();
         return list.set(0, list[0] * last).append(last * list[-1]);
       };
       return gj::sum(gj::fori_loop(0, n + 1, step, gj::TensorList()).stack(), 0);
     }},
    {"lanes_with_loops",
     [](Tensor x, Tensor n) {
       auto lane = [&](Tensor row, Tensor trips) {
         return repeat(trips, [&](Tensor y) { return gj::sin(y * row) + x[0]; }, row);
       };
       return gj::vmap(lane)(x, gj::arange(x.size(0)) * n % 3);
     }},
    {"lanes_with_branches",
     [](Tensor x, Tensor n) {
       Tensor large = gj::tile(x, {4, 1});
       auto lane = [&](Tensor y) {
         return gj::cond(
             y > 0.5, [&] { return gj::sqrt(y - 0.5) * large; }, [&] { return y + large; });
       };
       return gj::vmap(lane)(x[1]);
     }},
    {"remat",
     [](Tensor x, Tensor n) {
       auto inner = gj::remat([&](Tensor y) { return gj::tanh(y * x[n]); });
       return gj::remat([&](Tensor y) { return repeat(n, inner, y) * x; })(gj::sin(x));
     }},
    {"custom_rule",
     [](Tensor x, Tensor n) {
       return repeat(n, [&](Tensor y) { return gj::sin(smoothSquare(y) + smoothSquare(x)); }, x);
     },
     false}};

#undef PROGRAM

/// Numbers with no ties, no pattern, and none near 0.5, where programs branch.
Tensor matrix(int seed) {
  std::vector<double> values;
  values.reserve(12);
  for (int i = 0; i < 12; ++i)
    values.push_back(0.1 + 0.8 * std::fmod(0.6180339887 * (i + 1) * (i + 3 + seed), 1));
  return gj::asarray(values, {3, 4});
}

using Numbers = std::vector<double>;

Numbers numbers(const Tensor &tensor) { return tensor.to_vector<double>(); }

void expectClose(const Numbers &actual, const Numbers &expected, double tolerance) {
  double scale = 1;
  for (double value : expected)
    scale = std::max(scale, std::abs(value));
  EXPECT_THAT(actual, testing::Pointwise(testing::DoubleNear(tolerance * scale), expected));
}

/// The sum of the elements of `f`, each with a weight of its own.
Program weighted(const Program &f) {
  return [f](Tensor x, Tensor n) {
    Tensor flat = gj::ravel(f(x, n));
    return gj::sum(flat * gj::cos(gj::arange(flat.size(), gj::float64)));
  };
}
/// The same, with higher derivatives even if `f` is linear.
Program summary(const Program &f) {
  return weighted([f](Tensor x, Tensor n) { return gj::sin(f(x, n)); });
}
Program gradient(const Program &f) { return gj::grad(f); }
Program tangent(const Program &f, const Tensor &direction) {
  return [=](Tensor x, Tensor n) {
    return gj::jvp([&](Tensor y) { return f(y, n); }, x, direction).second;
  };
}

/// The parameters are a program, and whether the first size of its matrix is dynamic.
class Transforms : public testing::TestWithParam<std::tuple<Case, bool>> {
protected:
  Program interpret(const Program &f, bool lanes = false) const {
    return jit(f, {.interpret = true}, lanes);
  }

  Program jit(const Program &f, gj::JitOptions options = {}, bool lanes = false) const {
    if (std::get<1>(GetParam()) && lanes)
      options.input_specs = {gj::Spec({"lanes", "rows", 4}, gj::float64),
                             gj::Spec({"lanes"}, gj::int64)};
    else if (std::get<1>(GetParam()))
      options.input_specs = {gj::Spec({"rows", 4}, gj::float64), gj::Spec({}, gj::int64)};
    return gj::jit(f, options);
  }

  /// Calls `test` with each integer.
  static void forEachCount(const std::function<void(const Tensor &)> &test) {
    for (int64_t n = 0; n < 3; ++n) {
      SCOPED_TRACE("n = " + std::to_string(n));
      test(gj::asarray(n));
    }
  }

  /// The central difference of `f` along `direction`.
  Numbers slope(const Program &f, const Tensor &n, const Numbers &direction) const {
    constexpr double step = 1e-6;
    auto at = [&](double distance) {
      Numbers moved = numbers(x);
      for (size_t i = 0; i < moved.size(); ++i)
        moved[i] += distance * direction[i];
      return numbers(f(gj::asarray(moved, {3, 4}), n));
    };
    Numbers ahead = at(step), behind = at(-step);
    for (size_t i = 0; i < ahead.size(); ++i)
      ahead[i] = (ahead[i] - behind[i]) / (2 * step);
    return ahead;
  }

  void checkGradient(const Program &scalar) const {
    Program value = interpret(scalar), derivative = interpret(gradient(scalar));
    forEachCount([&](const Tensor &n) {
      Numbers direction = numbers(matrix(5)), actual = numbers(derivative(x, n));
      ASSERT_EQ(actual.size(), direction.size());
      expectClose({std::inner_product(actual.begin(), actual.end(), direction.begin(), 0.0)},
                  slope(value, n, direction), 1e-6);
    });
  }

  void checkTangent(const Program &f) const {
    Program value = interpret(f), derivative = interpret(tangent(f, matrix(5)));
    forEachCount([&](const Tensor &n) {
      expectClose(numbers(derivative(x, n)), slope(value, n, numbers(matrix(5))), 1e-6);
    });
  }

  /// Compares `lanes`, which takes a stack of matrices and one of integers, with `f` on each pair.
  void checkLanes(const Program &lanes, const Program &f, const std::vector<int> &seeds,
                  const std::vector<int64_t> &counts) const {
    Program single = interpret(f);
    Numbers matrices, expected;
    for (size_t lane = 0; lane < seeds.size(); ++lane) {
      Tensor each = matrix(seeds[lane]);
      std::ranges::copy(numbers(each), std::back_inserter(matrices));
      std::ranges::copy(numbers(single(each, gj::asarray(counts[lane]))),
                        std::back_inserter(expected));
    }
    Tensor stacked = gj::asarray(matrices, {seeds.size(), 3, 4});
    expectClose(numbers(interpret(lanes, true)(stacked, ints(counts))), expected, 1e-12);
  }

  /// Batches the matrix, the integer, and both.
  void checkBatching(const Program &f) const {
    checkLanes(gj::vmap(f), f, {0, 1, 2}, {2, 0, 1});
    checkLanes([&](Tensor xs, Tensor ns) { return gj::vmap(f, {std::nullopt, 0})(xs[0], ns); }, f,
               {0, 0}, {1, 2});
    for (int64_t n : {0, 2})
      checkLanes([&](Tensor xs, Tensor ns) { return gj::vmap(f, {0, std::nullopt})(xs, ns[0]); }, f,
                 {0, 1}, {n, n});
  }

  Program program = std::get<0>(GetParam()).program;
  bool hasForward = std::get<0>(GetParam()).forward;
  Tensor x = matrix(0);
};

TEST_P(Transforms, ReverseModeToTheThirdOrder) {
  Program scalar = summary(program);
  checkGradient(scalar);
  checkGradient(weighted(gradient(scalar)));
  if (!std::get<1>(GetParam()))
    checkGradient(weighted(gradient(weighted(gradient(scalar)))));
}

TEST_P(Transforms, ForwardModeAloneAndWithReverse) {
  checkTangent(gradient(summary(program)));
  if (!hasForward)
    return;
  checkTangent(program);
  checkTangent(tangent(program, matrix(3)));
  checkGradient(summary(tangent(program, matrix(3))));
}

TEST_P(Transforms, BatchingOfValuesAndDerivatives) {
  checkBatching(program);
  checkBatching(gradient(summary(program)));
  if (hasForward)
    checkLanes(gj::vmap(tangent(program, matrix(3))), tangent(program, matrix(3)), {0, 1}, {1, 2});
}

TEST_P(Transforms, DerivativesAndBatchingOfBatches) {
  Program scalar = summary(program);
  Program total = [&](Tensor xs, Tensor ns) { return gj::sum(gj::vmap(scalar)(xs, ns)); };
  checkLanes(gradient(total), gradient(scalar), {0, 1, 2}, {2, 0, 1});

  Program pairs = [&](Tensor y, Tensor n) {
    return gj::vmap(program, {0, std::nullopt})(gj::stack({y, y * y}), n);
  };
  checkGradient(summary(pairs));
  checkLanes(gj::vmap(pairs), pairs, {0, 1}, {2, 1});
  if (hasForward)
    checkTangent(pairs);
}

TEST_P(Transforms, CompiledGradientMatchesTheInterpreter) {
  Program derivative = gradient(summary(program));
  Program compiled = jit(derivative), interpreted = interpret(derivative);
  forEachCount([&](const Tensor &n) {
    expectClose(numbers(compiled(x, n)), numbers(interpreted(x, n)), 1e-12);
  });
}

std::string nameOf(const testing::TestParamInfo<Transforms::ParamType> &info) {
  return std::get<0>(info.param).name + (std::get<1>(info.param) ? "_dynamic" : "");
}

INSTANTIATE_TEST_SUITE_P(Plain, Transforms,
                         testing::Combine(testing::ValuesIn(plainCases), testing::Bool()), nameOf);
INSTANTIATE_TEST_SUITE_P(Control, Transforms,
                         testing::Combine(testing::ValuesIn(controlCases), testing::Bool()),
                         nameOf);

} // namespace
