// Random numbers. Seeds are fixed, and tolerances are about five standard errors.

#include "test/frontend/OpTable.h"

namespace graphjit::test {
namespace {

using random::Generator;
using testing::DoubleNear;
using testing::Pointwise;

constexpr int kDraws = 10'000;

std::vector<double> frequencies(const Tensor &values, int count) {
  return mean(one_hot(values, count), 0).to_vector<double>();
}

TEST(Random, StreamIsTheSameCompiledOrNot) {
  auto draw = [](const Generator &rng) {
    return concat({rng.bits({2}), rng.integers(0, 1000, {2}, {.dtype = uint64}),
                   bitcast(rng.uniform({2}, {.dtype = float64}), uint64)});
  };
  Generator eager(7);
  Tensor expected = stack({draw(eager), draw(eager), draw(eager)});
  Generator traced(7);
  auto trip = [&](Tensor carry, Tensor) { return std::pair(carry, draw(traced)); };
  Tensor actual = jit([&] { return scan(trip, 0, arange(3)).second; })();
  EXPECT_EQ(actual.to_vector<uint64_t>(), expected.to_vector<uint64_t>());
  EXPECT_EQ(unique(actual).size(), 18);
}

TEST(Random, SeedsAndStates) {
  auto first = jit([](Tensor seed) { return Generator(seed).bits(); });
  EXPECT_EQ(first(5).item<uint64_t>(), Generator(5).bits().item<uint64_t>());
  EXPECT_EQ(first(5).item<uint64_t>(), first(5).item<uint64_t>());
  EXPECT_NE(first(5).item<uint64_t>(), first(6).item<uint64_t>());

  Generator rng(1);
  Tensor saved = rng.state();
  auto drawn = rng.bits().item<uint64_t>();
  rng.state().assign(saved);
  EXPECT_EQ(rng.bits().item<uint64_t>(), drawn);
}

TEST(Random, LanesDiffer) {
  Generator rng(3);
  auto lanes = vmap([&](Tensor) { return rng.bits({2}); });
  EXPECT_EQ(unique(stack({lanes(arange(4)), lanes(arange(4))})).size(), 16);
}

TEST(Random, Floats) {
  Generator rng(11);
  for (DType dtype : {bfloat16, float16, float32, float64}) {
    SCOPED_TRACE(to_string(dtype));
    Tensor even = rng.uniform({kDraws}, {.low = 4, .high = 8, .dtype = dtype});
    EXPECT_EQ(even.dtype(), dtype);
    EXPECT_TRUE(all(even >= 4 && even < 8));
    EXPECT_THAT(frequencies(even.astype(int64) - 4, 4), testing::Each(DoubleNear(0.25, 0.025)));

    Tensor z =
        (rng.normal({kDraws}, {.mean = 1, .stddev = 2, .dtype = dtype}).astype(float64) - 1) / 2;
    EXPECT_NEAR(mean(z).item<double>(), 0, 0.05);
    EXPECT_NEAR(var(z).item<double>(), 1, 0.07);
    EXPECT_NEAR(mean(abs(z) > 1.96).item<double>(), 0.05, 0.011);
  }
}

TEST(Random, IntegersHaveNoModuloBias) {
  Generator rng(13);
  EXPECT_THAT(frequencies(rng.integers(-2, 3, {kDraws}) + 2, 5),
              testing::Each(DoubleNear(0.2, 0.02)));
  // The remainders of 64 bits by 3 * 2^62 would fall in its first third half of the time.
  Tensor large = rng.integers(INT64_MIN, int64_t{1} << 62, {kDraws});
  EXPECT_THAT(frequencies((large >> 62) + 2, 3), testing::Each(DoubleNear(1.0 / 3, 0.025)));
  EXPECT_THAT(frequencies(large % 3, 3), testing::Each(DoubleNear(1.0 / 3, 0.025)));
  EXPECT_NEAR(
      mean(rng.integers(INT64_MIN, INT64_MAX, {kDraws}, {.endpoint = true}) < 0).item<double>(),
      0.5, 0.025);
  EXPECT_EQ(unique(rng.integers(0, 256, {kDraws}, {.dtype = uint8})).size(), 256);

  EXPECT_THROW(rng.integers(3, 3), ValueError);
  EXPECT_THROW(rng.integers(0, 257, {}, {.dtype = uint8}), ValueError);
  EXPECT_THROW(rng.integers(0, 1.5), TypeError);
}

TEST(Random, Choices) {
  Generator rng(17);
  std::vector<double> odds{0, 0.3, 0.7};
  EXPECT_THAT(mean(rng.bernoulli(asarray(odds), {kDraws, 3}), 0).to_vector<double>(),
              Pointwise(DoubleNear(0.025), odds));
  Tensor classes = rng.categorical(log(asarray(odds)) + 100, {.shape = Shape{kDraws}});
  EXPECT_THAT(frequencies(classes, 3), Pointwise(DoubleNear(0.025), odds));
  EXPECT_TRUE(all(classes > 0));

  Tensor order = rng.permutation(1000);
  EXPECT_TRUE(all(sort(order) == arange(1000)));
  EXPECT_NEAR(mean(diff(order) > 0).item<double>(), 0.5, 0.05);
  Tensor rows = rng.permutation(arange(20).reshape({10, 2}));
  EXPECT_TRUE(all(sort(rows, 0) == arange(20).reshape({10, 2})) && all(diff(rows) == 1));
}

TEST(Random, CategoricalIsAlikeForOneDistributionAndForMany) {
  Generator rng(19);
  std::vector<double> odds{0.2, 0, 0.8};
  Tensor rows = broadcast_to(log(asarray(odds)), {kDraws, 3});
  EXPECT_THAT(frequencies(rng.categorical(rows), 3), Pointwise(DoubleNear(0.02), odds));
  EXPECT_TRUE(all(rng.categorical(asarray({0.0, inf, 0.0}), {.shape = Shape{9}}) == 1));
  // With noise for each class in each draw, this would be 10^12 numbers.
  Tensor many = rng.categorical(zeros({1'000'000}), {.shape = Shape{1'000'000}});
  EXPECT_NEAR(mean(many).item<double>(), 500'000, 1'500);
}

TEST(Random, Choice) {
  Generator rng(23);
  Tensor p = asarray({0, 1, 0, 3, 0});
  EXPECT_THAT(frequencies(rng.choice(5, {kDraws}, {.p = p}), 5),
              Pointwise(DoubleNear(0.022), {0.0, 0.25, 0.0, 0.75, 0.0}));
  EXPECT_THAT(frequencies(rng.choice(4, {kDraws}), 4), testing::Each(DoubleNear(0.25, 0.022)));
  EXPECT_EQ(rng.choice(ones({5, 2}), {3, 4}).shape(), Shape({3, 4, 2}));
  EXPECT_EQ(unique(rng.choice(100, {9, 10}, {.replace = false})).size(), 90);

  auto both = [&](Tensor) { return rng.choice(5, {2}, {.replace = false, .p = p}); };
  Tensor pairs = vmap(both)(arange(kDraws));
  EXPECT_TRUE(all(sort(pairs) == asarray({1, 3})));
  EXPECT_NEAR(mean(pairs[{slice(), 0}] == 3).item<double>(), 0.75, 0.022);

  EXPECT_THROW(rng.choice(0), ValueError);
  EXPECT_THROW(rng.choice(3, {4}, {.replace = false}), ValueError);
  EXPECT_THROW(rng.choice(5, {3}, {.replace = false, .p = p}), ValueError);
  EXPECT_THROW(rng.choice(4, {}, {.p = p}), ValueError);
  for (double weight : {-1.0, 0.0, inf, nan})
    EXPECT_THROW(rng.choice(2, {}, {.p = asarray({0.0, weight})}), ValueError) << weight;
}

} // namespace
} // namespace graphjit::test
