// What transforms give where finite differences cannot tell: at kinks, on paths not taken, and with
// effects.

#include <graphjit/graphjit.h>

#include <gmock/gmock.h>

namespace gj = graphjit;

namespace {

using gj::Tensor;
using testing::ElementsAre;
using testing::FloatEq;
using testing::HasSubstr;
using Pair = std::tuple<Tensor, Tensor>;
using Function = std::function<Tensor(Tensor)>;

Tensor f32(const gj::detail::ArrayLike &values) { return gj::asarray(values, gj::float32); }
std::vector<float> floats(const Tensor &tensor) { return tensor.to_vector<float>(); }

/// The gradient of the sum of `f`.
std::vector<float> slopes(const Function &f, const Tensor &x) {
  return floats(gj::jit(gj::grad([&](Tensor y) { return gj::sum(f(y)); }))(x));
}

auto raises(const std::string &text) { return testing::ThrowsMessage<gj::Error>(HasSubstr(text)); }

TEST(Kinks, TiesShareTheDerivative) {
  EXPECT_THAT(slopes([](Tensor x) { return gj::maximum(x, 1); }, f32({0, 1, 2})),
              ElementsAre(0, 0.5, 1));
  EXPECT_THAT(slopes([](Tensor x) { return gj::minimum(1, x); }, f32({0, 1, 2})),
              ElementsAre(1, 0.5, 0));
  EXPECT_THAT(slopes([](Tensor x) { return gj::max(x); }, f32({3, 1, 3})),
              ElementsAre(0.5, 0, 0.5));
  EXPECT_THAT(slopes([](Tensor x) { return gj::abs(x); }, f32({-2, 0, 2})), ElementsAre(-1, 1, 1));
}

TEST(Kinks, PowersAreFiniteAtZero) {
  Tensor exponents = f32({0, 1, 2, 3});
  EXPECT_THAT(slopes([&](Tensor x) { return gj::pow(x, exponents); }, f32({0, 0, 0, 0})),
              ElementsAre(0, 1, 0, 0));
  EXPECT_THAT(slopes([](Tensor y) { return gj::pow(f32(0), y); }, f32({1, 2})), ElementsAre(0, 0));
  Function square = [](Tensor x) { return gj::pow(x, 2.0); };
  EXPECT_THAT(slopes(gj::grad(square), f32(0)), ElementsAre(2));
  EXPECT_THAT(slopes(gj::grad(gj::grad(square)), f32(0)), ElementsAre(0));
}

TEST(Kinks, ProductsMayHoldZeros) {
  Function product = [](Tensor x) { return gj::prod(x); };
  EXPECT_THAT(slopes(product, f32({2, 0, 3})), ElementsAre(0, 6, 0));
  EXPECT_THAT(slopes(product, f32({0, 0, 3})), ElementsAre(0, 0, 0));
  EXPECT_THAT(slopes(gj::grad(product), f32({0, 0, 3})), ElementsAre(3, 3, 0));
  EXPECT_THAT(slopes([](Tensor x) { return gj::cumprod(x); }, f32({2, 0, 3})),
              ElementsAre(1, 8, 0));
}

TEST(Conversions, PassDerivativesBetweenFloatsOnly) {
  Function f = [](Tensor x) {
    Tensor wide = x.astype(gj::float64);
    return (wide * wide).astype(gj::float16) + x.astype(gj::int32).astype(gj::float16);
  };
  EXPECT_THAT(slopes(f, f32({1.5, 3})), ElementsAre(3, 6));
  Tensor tangent = gj::jvp(f, f32({1.5, 3}), f32({1, 2})).second;
  EXPECT_EQ(tangent.dtype(), gj::float16);
  EXPECT_THAT(floats(tangent), ElementsAre(3, 12));
}

TEST(Loops, WeightCapturedByScan) {
  auto loss = [](Tensor w) {
    auto step = [&](Tensor h, Tensor x) { return Pair(w * h + x, w * h + x); };
    return gj::sum(gj::scan(step, f32(0), f32({1, 2, 3, 4})).second);
  };
  auto [value, gradient] = gj::jit(gj::value_and_grad(loss))(f32(0.5));
  EXPECT_EQ(value.item<float>(), 13.875);
  EXPECT_EQ(gradient.item<float>(), 9.75);
}

TEST(Loops, ThreeDerivativesOfAWhileAndOneOfNoTrips) {
  Function f = [](Tensor x) {
    return gj::while_loop([](Tensor y) { return y < 20; }, [&](Tensor y) { return y * x; }, x);
  };
  EXPECT_THAT(slopes(f, f32(2)), ElementsAre(80));
  EXPECT_THAT(slopes(gj::grad(f), f32(2)), ElementsAre(160));
  EXPECT_THAT(slopes(gj::grad(gj::grad(f)), f32(2)), ElementsAre(240));
  EXPECT_THAT(slopes(f, f32(30)), ElementsAre(1));
}

TEST(Loops, CheckpointsGiveTheSameGradientAtEachLength) {
  auto gradient = [](bool checkpoint) {
    return gj::jit(gj::grad([=](Tensor x, Tensor n) {
      return gj::fori_loop(0, n, [&](Tensor i, Tensor y) { return gj::sin(y + i) * x; }, x,
                           {.checkpoint = checkpoint});
    }));
  };
  auto plain = gradient(false), checkpointed = gradient(true);
  for (int n = -1; n < 17; ++n)
    EXPECT_FLOAT_EQ(checkpointed(f32(0.9), n).item<float>(), plain(f32(0.9), n).item<float>()) << n;
}

TEST(PathsNotTaken, PutNoNanInAGradient) {
  Function f = [](Tensor x) {
    return gj::cond(x > 0, [&] { return gj::sqrt(x); }, [&] { return 2 * x; });
  };
  auto expected = ElementsAre(2, 2, FloatEq(1.0F / 6));
  EXPECT_THAT(floats(gj::jit(gj::vmap(gj::grad(f)))(f32({-4, 0, 9}))), expected);
  EXPECT_THAT(slopes(gj::vmap(f), f32({-4, 0, 9})), expected);

  Function noTrips = [](Tensor x) {
    return gj::while_loop([](Tensor y) { return y > 0; }, [&](Tensor y) { return y - gj::sqrt(x); },
                          x);
  };
  EXPECT_THAT(slopes(noTrips, f32(-4)), ElementsAre(1));

  Function unusedCarry = [](Tensor x) {
    auto step = [](Tensor, Tensor y, Tensor) { return Pair(2 * y, gj::sqrt(y)); };
    return std::get<0>(gj::fori_loop(0, 2, step, Pair(x, x)));
  };
  EXPECT_THAT(slopes(unusedCarry, f32(-4)), ElementsAre(4));
}

TEST(PathsNotTaken, NeitherLoopNorRaiseUnderVmap) {
  auto countDown = [](Tensor x) {
    auto loop = [&] {
      return gj::while_loop([](Tensor y) { return y != 1; }, [](Tensor y) { return y - 1; }, x);
    };
    return gj::cond(x > 0, loop, [&] { return x; });
  };
  EXPECT_THAT(floats(gj::vmap(countDown)(gj::asarray({3, -2, 1}))), ElementsAre(1, -2, 1));

  Tensor table = f32({10, 20});
  auto lookUp = [&](Tensor i) {
    return gj::cond(i < 2, [&] { return table[i]; }, [] { return f32(0); });
  };
  EXPECT_THAT(floats(gj::vmap(lookUp)(gj::asarray({1, 7, 0}))), ElementsAre(20, 0, 10));
}

TEST(PathsNotTaken, AreNotRunByLanesThatLoopInStep) {
  // The large matrix has the lanes run in step. One more trip of any lane would index out of range,
  // and take the root of a negative number.
  Tensor identity = gj::eye(128), table = f32({2, 3});
  auto lane = [&](Tensor scale, Tensor trips) {
    auto step = [&](Tensor i, Tensor y) {
      Tensor left = trips - i;
      return Pair(i + 1, gj::matmul(y, identity) * table[2 - left] * scale *
                             gj::sqrt(gj::where(left > 0, 1.0, -1.0)));
    };
    return std::get<1>(gj::while_loop([&](Tensor i, Tensor) { return i < trips; }, step,
                                      Pair(gj::asarray(0), gj::full({128}, scale))))[0];
  };
  Function lanes = [&](Tensor scales) { return gj::vmap(lane)(scales, gj::asarray({0, 2, 1})); };
  EXPECT_THAT(floats(gj::jit(lanes)(f32({5, 2, 3}))), ElementsAre(5, FloatEq(48), FloatEq(27)));
  EXPECT_THAT(slopes(lanes, f32({5, 2, 3})), ElementsAre(1, FloatEq(72), FloatEq(18)));
}

TEST(Vmap, OffsetsOutOfRangeRaise) {
  auto pairs =
      gj::jit(gj::vmap([](Tensor i) { return gj::dynamic_slice(f32({1, 2, 3}), {i}, {2}); }));
  EXPECT_THAT(floats(pairs(gj::asarray({1, 0}))), ElementsAre(2, 3, 1, 2));
  EXPECT_THROW(pairs(gj::asarray({0, 2})), gj::IndexError);
  EXPECT_THROW(pairs(gj::asarray({-1, 0})), gj::IndexError);
}

TEST(Vmap, ResultsOfDifferentSizesRaise) {
  auto positives = gj::jit(gj::vmap([](Tensor x) { return x[x > 0]; }));
  EXPECT_THAT(floats(positives(f32({{1, -2}, {-3, 4}}))), ElementsAre(1, 4));
  EXPECT_THROW(positives(f32({{1, 2}, {-3, 4}})), gj::ValueError);
}

TEST(Vmap, ReadsVariablesButAssignsNone) {
  gj::Variable scale(f32(2));
  EXPECT_THAT(floats(gj::vmap([&](Tensor x) { return x * scale; })(f32({1, 2}))),
              ElementsAre(2, 4));
  auto assigns = [&](Tensor x) {
    scale.assign(x);
    return x;
  };
  EXPECT_THAT([&] { gj::vmap(assigns)(f32({1, 2})); }, raises("under vmap"));
}

/// Logs the values that pass through it.
struct Spy {
  Tensor operator()(const Tensor &x) const {
    gj::callback([log = log](Tensor seen) { log->push_back(seen.item<float>()); }, {}, x);
    return x;
  }
  std::shared_ptr<std::vector<float>> log = std::make_shared<std::vector<float>>();
};

TEST(Effects, HappenOnceAndInOrderUnderGradients) {
  for (bool checkpoint : {false, true}) {
    Spy spy;
    Function f = [&](Tensor x) {
      auto step = gj::remat([&](Tensor y) { return spy(y) * x; });
      return gj::fori_loop(0, 3, [&](Tensor, Tensor y) { return step(y); }, x,
                           {.checkpoint = checkpoint});
    };
    EXPECT_THAT(slopes(gj::grad(f), f32(2)), ElementsAre(48));
    EXPECT_THAT(*spy.log, ElementsAre(2, 4, 8));
  }
}

TEST(Effects, HappenForEachLaneThatReachesThem) {
  Spy spy;
  auto f = [&](Tensor x) { return gj::cond(x > 0, [&] { return spy(x); }, [&] { return x; }); };
  gj::vmap(f)(f32({1, -2, 3}));
  EXPECT_THAT(*spy.log, ElementsAre(1, 3));
}

TEST(Effects, DerivativesFlowThroughVariables) {
  gj::Variable state(f32(1));
  Function f = [&](Tensor x) {
    gj::fori_loop(0, 3, [&](Tensor i) {
      gj::cond(i != 1, [&] { gj::remat([&] { state.assign(state * x); })(); }, [] {});
    });
    return state.value();
  };
  EXPECT_THAT(slopes(f, f32(3)), ElementsAre(6));
  EXPECT_EQ(state.value().item<float>(), 9);
  EXPECT_EQ(gj::jvp(f, f32(2), f32(1)).second.item<float>(), 36);
  EXPECT_EQ(state.value().item<float>(), 36);
}

TEST(Effects, AVariableStandsForItsValueAtEntry) {
  gj::Variable w(f32(3));
  auto f = [](gj::Variable v) {
    v.assign(v * v);
    return 2 * v;
  };
  EXPECT_EQ(gj::grad(f)(w).item<float>(), 12);
  EXPECT_EQ(w.value().item<float>(), 9);
}

TEST(Remat, ReplaysRandomNumbers) {
  gj::random::Generator generator(7);
  auto noisy = gj::remat([&](Tensor x) {
    return gj::fori_loop(0, 2, [&](Tensor, Tensor y) { return y * generator.uniform(); }, x);
  });
  auto [value, gradient] = gj::jit(gj::value_and_grad(noisy))(f32(1));
  EXPECT_FLOAT_EQ(gradient.item<float>(), value.item<float>());
}

TEST(Remat, AsksTheHostOnce) {
  int calls = 0;
  auto f = gj::remat([&](Tensor x) {
    return x * x * gj::callback([&] { return f32(++calls); }, gj::Spec({}, gj::float32));
  });
  EXPECT_THAT(slopes(f, f32(3)), ElementsAre(6));
  EXPECT_EQ(calls, 1);
}

Tensor straightThrough(const Tensor &x) {
  return gj::custom_vjp([](Tensor y) { return gj::round(y); },
                        [](Tensor y) { return Pair(gj::round(y), y); },
                        [](Tensor y, Tensor g) { return g * y; })(x);
}

TEST(CustomRules, ReplaceTheDerivativeAlsoUnderVmap) {
  EXPECT_THAT(slopes(straightThrough, f32({0.25, 2})), ElementsAre(0.25, 2));
  EXPECT_THAT(slopes(gj::vmap(straightThrough), f32({0.25, 2})), ElementsAre(0.25, 2));
  EXPECT_THAT(slopes([](Tensor x) { return x * gj::stop_gradient(x); }, f32(3)), ElementsAre(3));
}

TEST(CustomRules, AreRefusedOnlyWhereADerivativeNeedsThem) {
  EXPECT_THAT([] { gj::jvp(straightThrough, f32(1), f32(1)); }, raises("no forward derivative"));
  Function inactive = [](Tensor x) { return x * straightThrough(f32(2.25)); };
  EXPECT_EQ(gj::jvp(inactive, f32(1), f32(1)).second.item<float>(), 2);

  auto host = [](Tensor x) { return gj::callback([](Tensor y) { return y; }, gj::Spec::of(x), x); };
  EXPECT_THAT([&] { slopes(host, f32(1)); }, raises("custom_vjp"));
  EXPECT_THAT(slopes([&](Tensor x) { return x * host(gj::stop_gradient(x)); }, f32(5)),
              ElementsAre(5));
}

} // namespace
