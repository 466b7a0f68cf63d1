// Loops, branches and lists, and the transforms over them.

#include "test/frontend/Expect.h"

#include <set>

namespace graphjit::test {
namespace {

Tensor halve(const Tensor &x) {
  return while_loop([](Tensor y) { return sum(y * y) > 1; }, [](Tensor y) { return y / 2; }, x);
}

TEST(While, RunsCompiledOrNot) {
  EXPECT_EQ(values(jit(halve)(f32({3, 4}))), Values({0.375, 0.5}));
  EXPECT_EQ(values(halve(f32({3, 4}))), Values({0.375, 0.5}));
  EXPECT_EQ(values(halve(f32({0.5, 0}))), Values({0.5, 0}));
}

TEST(While, OneBranchResultFeedsTwoCarries) {
  auto f = jit([](Tensor start) {
    auto [go, s, a, b] = while_loop([](Tensor go, Tensor, Tensor, Tensor) { return go; },
                                    [](Tensor, Tensor s, Tensor, Tensor) {
                                      Tensor go = s < 1;
                                      Tensor both =
                                          cond(go, [&] { return s + 3; }, [] { return 50; });
                                      return std::tuple(go, where(go, both, s), both, both);
                                    },
                                    std::tuple(true, start, 0, 0));
    return s + a - b;
  });
  EXPECT_EQ(f(asarray(0)).item<int>(), 3);
}

TEST(Fori, SwapsCarriesAndKeepsItsInitialValues) {
  auto f = jit([](Tensor x, Tensor y, Tensor n) {
    auto [a, b] = fori_loop(
        0, n, [&](Tensor, Tensor a, Tensor b) { return std::pair(b, a + x); }, std::pair(x, y));
    return concatenate({a, b, x});
  });
  EXPECT_EQ(values(f(f32({1}), f32({10}), 3)), Values({11, 3, 1}));
  EXPECT_EQ(values(f(f32({1}), f32({10}), -1)), Values({1, 10, 1}));
}

TEST(Fori, FollowsPythonsRange) {
  auto digits = [](Tensor start, Tensor stop, Tensor step) {
    return fori_loop(
        range(start, stop, step), [](Tensor i, Tensor n) { return n * 10 + i % 10; }, 0);
  };
  auto compiled = jit(digits);
  for (auto [start, stop, step, expected] : std::vector<std::array<int64_t, 4>>{
           {1, 8, 3, 147}, {5, 0, -2, 531}, {5, 5, 1, 0}, {INT64_MIN, INT64_MAX, INT64_MAX, 296}}) {
    EXPECT_EQ(digits(start, stop, step).item<int64_t>(), expected);
    EXPECT_EQ(compiled(start, stop, step).item<int64_t>(), expected);
  }
  EXPECT_THAT(raised<ValueError>([&] { compiled(0, 1, 0); }), says("must not be zero"));
}

TEST(Carry, NumberTakesTheTypeThatTheBodyGives) {
  auto total = [](Tensor rows, Tensor n) {
    return fori_loop(0, n, [&](Tensor i, Tensor sum) { return sum + rows[i]; }, 0);
  };
  Tensor rows = f32({{0, 1}, {2, 3}, {4, 5}});
  auto anyWidth = jit(total, {.input_specs = {Spec({3, "width"})}});
  EXPECT_EQ(values(jit(total)(rows, 3)), Values({6, 9}));
  EXPECT_EQ(values(anyWidth(rows, 3)), Values({6, 9}));
  EXPECT_EQ(values(anyWidth(rows, 0)), Values({0, 0}));
  EXPECT_EQ(anyWidth(rows, 0).dtype(), float32);

  auto chained = [&](Tensor, Tensor a, Tensor b) { return std::pair(a + b + f32(1), b + rows[1]); };
  EXPECT_EQ(values(fori_loop(0, 2, chained, std::pair(0, 0)).first), Values({4, 5}));
}

TEST(Carry, Grows) {
  auto twice = [](Tensor, Tensor x) { return concatenate({x, x + 1}); };
  EXPECT_EQ(values(fori_loop(0, 2, twice, f32({0}))), Values({0, 1, 1, 2}));
}

TEST(Carry, ThatChangesIsNamed) {
  auto retype = [](Tensor, Tensor a, Tensor b) { return std::pair(a, b / 2); };
  std::pair init(f32(1), asarray(1));
  EXPECT_THAT(raised<TypeError>([&] { fori_loop(0, 2, retype, init); }),
              says(here(), "`init[1]`", "int64[]", "float32[]"));
  auto push = [](Tensor i, std::vector<Tensor> all) {
    all.push_back(i);
    return all;
  };
  EXPECT_THAT(raised<TypeError>([&] { fori_loop(0, 2, push, std::vector<Tensor>()); }),
              says(here(), "structure", "TensorList"));
  auto truncate = [](Tensor, Tensor) { return asarray(1); };
  EXPECT_THAT(raised<TypeError>([&] { fori_loop(0, 2, truncate, 0.5); }), says("a host float"));
}

TEST(Body, KeepsItsTensorsAndSurvivesAnException) {
  auto f = jit([](Tensor x) {
    Tensor inner;
    fori_loop(0, 2, [&](Tensor i) { inner = x + i; });
    EXPECT_THAT(raised<TypeError>([&] { inner + 1; }), says(here(), here(-1), "fori_loop"));
    EXPECT_THROW(
        cond(x > 0, [&] { return x; }, []() -> Tensor { throw std::bad_cast(); }), std::bad_cast);
    return x + 1;
  });
  EXPECT_EQ(f(f32(1)).item<float>(), 2);
}

TEST(Scan, StacksRowsInEitherDirection) {
  auto add = [](Tensor sum, Tensor x) { return std::pair(sum + x, sum + x); };
  auto [total, sums] = scan(add, 0, f32({1, 2, 3}), {.reverse = true});
  EXPECT_EQ(total.item<float>(), 6);
  EXPECT_EQ(values(sums), Values({6, 5, 3}));
  EXPECT_EQ(scan(add, 0, zeros({0, 2})).second.shape(), Shape({0, 2}));
  auto anyShape =
      jit([&](Tensor x) { return scan(add, 0, x).first; }, {.input_specs = {Spec({"n", "m"})}});
  EXPECT_EQ(values(anyShape(f32({{1, 2}, {3, 4}}))), Values({4, 6}));

  auto count = [](Tensor n, auto) { return std::pair(n + 1, n); };
  EXPECT_EQ(values(scan(count, 5, nullptr, {.length = 2}).second), Values({5, 6}));
  EXPECT_THAT(raised<ValueError>([&] { scan(count, 0, std::pair(f32({1}), f32({1, 2}))); }),
              says(here(), "`xs[1]` has 2 rows"));
}

TEST(Branch, RunsOnlyThePathTaken) {
  auto f = jit([](Tensor x, Tensor i) {
    return cond(i < x.size(0), [&] { return x[i]; }, [] { return -1; });
  });
  EXPECT_EQ(f(f32({4, 5}), 1).item<float>(), 5);
  EXPECT_EQ(f(f32({4, 5}), 9).item<float>(), -1);
  auto pick = jit([](Tensor i) {
    return switch_(
        i,
        {[](Tensor x) { return x; }, [](Tensor x) { return x * 2; }, [](Tensor x) { return -x; }},
        f32(3));
  });
  EXPECT_EQ(values(stack({pick(-5), pick(1), pick(7)})), Values({3, 6, -3}));
}

TEST(Branch, ThatDiffersIsNamed) {
  auto one = [] { return std::pair(1, f32({1})); };
  auto two = [] { return std::pair(1, f32({1, 2})); };
  EXPECT_THAT(raised<TypeError>([&] { cond(true, one, two); }),
              says(here(), "`result[1]`", "float32[2]"));
  EXPECT_THAT(raised<ValueError>([&] { cond(f32({1, 1}), one, one); }), says(here(), "any or all"));
}

TEST(Branch, UnsetTakesAnyType) {
  namespace flat = detail::flat;
  auto arm = [](size_t i) { return flat::Tree{{i == 0 ? f32({1, 2}) : flat::unset()}}; };
  EXPECT_EQ(values(flat::cond(true, [](size_t) {}, arm).leaves.at(0)), Values({1, 2}));
}

TEST(TensorList, GrowsInLoopsAndBranches) {
  auto f = jit([](Tensor n) {
    auto body = [](Tensor i, TensorList list) {
      return cond(
          i != 1, [](TensorList l, Tensor i) { return l.append(3 * i + 2); },
          [](TensorList l, Tensor) { return l; }, list, i);
    };
    return fori_loop(0, n, body, TensorList());
  });
  TensorList list = f(4);
  EXPECT_EQ(values(list.stack()), Values({2, 8, 11}));
  EXPECT_EQ(f(0).stack().shape(), Shape({0}));
  EXPECT_EQ(list.set(0, 7).pop().item<int>(), 11);
  EXPECT_EQ(values(list.stack()), Values({7, 8}));
  EXPECT_THAT(raised<IndexError>([&] { list[2]; }), says(here()));
  EXPECT_THAT(raised<TypeError>([&] { list.append(f32(1)); }), says(here(), "int64[]"));
  EXPECT_EQ(TensorList(Spec({"n"})).append(f32({1, 2})).stack().shape(), Shape({1, 2}));
}

TEST(Grad, GoesThroughAWhileToAnyOrder) {
  EXPECT_EQ(values(grad([](Tensor x) { return sum(halve(x)); })(f32({3, 4}))),
            Values({0.125, 0.125}));
  auto power = jit([](Tensor x) {
    return while_loop([](Tensor y) { return y < 20; }, [&](Tensor y) { return y * x; }, x);
  });
  EXPECT_EQ(grad(power)(f32(2)).item<float>(), 80);
  EXPECT_EQ(grad(power)(f32(30)).item<float>(), 1);
  EXPECT_EQ(grad(grad(grad(power)))(f32(2)).item<float>(), 240);
}

TEST(Grad, GoesThroughACheckpointedScanWithAnAux) {
  auto loss = [](Tensor w) {
    auto step = [&](Tensor h, Tensor x) { return std::pair(w * h + x, w * h + x); };
    auto [last, all] = scan(step, 0, f32({1, 2, 3, 4}), {.checkpoint = true});
    return std::pair(sum(all), last);
  };
  auto [value, gradient] = jit(value_and_grad(loss, {.has_aux = true}))(f32(0.5));
  EXPECT_EQ(values(stack({value.first, value.second, gradient})), Values({13.875, 6.125, 9.75}));
}

struct Line : nn::Module {
  Variable slope = add("slope", Variable(2.0));
  Variable calls = add("calls", Variable(0));
};

TEST(Grad, TakesChosenArgumentsVariablesAndModules) {
  auto product = [](Tensor a, Tensor b) { return a * b; };
  EXPECT_EQ(grad(product, 1)(f32(2), f32(3)).item<float>(), 2);
  EXPECT_EQ(values(stack(grad(product, {1, 0})(f32(2), f32(3)))), Values({2, 3}));

  Line line;
  auto apply = [](const Line &model, Tensor x) {
    model.calls.assign_add(1);
    return model.slope * model.slope * x;
  };
  auto [forModel, forInput] = grad<0, 1>(apply)(line, 3.0);
  EXPECT_EQ(forModel.size(), 1U);
  EXPECT_EQ(forModel.at("slope").item<float>(), 12);
  EXPECT_EQ(forInput.item<float>(), 4);
  EXPECT_EQ(line.calls.value().item<int>(), 1);
  EXPECT_EQ(grad([&](Variable) { return line.slope * 5; })(line.slope).item<float>(), 5);

  EXPECT_THAT(raised<TypeError>([&] { grad(apply, 1)(line, 3.0); }), says(here(), "grad<1>"));
  EXPECT_THAT(raised<TypeError>([&] { grad(product)(1, 2); }), says(here(), "floats only"));
  EXPECT_THAT(raised<TypeError>([&] { grad(product)(1.0, f32({1})); }), says(here(), "scalar"));
  EXPECT_THAT(raised<IndexError>([&] { grad(product, 2)(1.0, 2.0); }), says(here(), "argnums"));
}

TEST(Grad, VjpAndJvpAgree) {
  auto f = [](Tensor x, Tensor y) { return x * x * y; };
  auto [result, pullback] = vjp(f, f32({1, 2}), f32(3));
  EXPECT_EQ(values(result), Values({3, 12}));
  EXPECT_EQ(values(std::get<0>(pullback(f32({1, 0})))), Values({6, 0}));
  EXPECT_EQ(values(std::get<1>(pullback(1.0))), Values({5}));
  EXPECT_EQ(values(jvp(f, std::tuple(f32({1, 2}), f32(3)), std::tuple(0.0, 1.0)).second),
            Values({1, 4}));
  EXPECT_THAT(raised<ValueError>([&] { pullback(f32({1})); }), says("cotangent", "float32[2]"));
}

TEST(Grad, HeedsMarkers) {
  EXPECT_EQ(grad([](Tensor x) { return x * stop_gradient(x); })(f32(3)).item<float>(), 3);
  EXPECT_EQ(grad(remat([](Tensor x) { return x * x; }))(f32(3)).item<float>(), 6);
  std::function<Tensor(Tensor)> square;
  square =
      custom_vjp([](Tensor x) { return x * x; }, [&](Tensor x) { return std::pair(square(x), x); },
                 [](Tensor x, Tensor cotangent) { return 7 * x * cotangent; });
  EXPECT_EQ(jit(square)(f32(3)).item<float>(), 9);
  EXPECT_EQ(grad(square)(f32(3)).item<float>(), 21);
}

TEST(Vmap, MapsAxesAndLetsLanesPart) {
  auto scale = [](Tensor x, Tensor by) { return x * by; };
  Tensor m = f32({{1, 2}, {3, 4}});
  EXPECT_EQ(values(vmap(scale, {1, std::nullopt})(m, 2)), Values({2, 6, 4, 8}));
  EXPECT_EQ(values(vmap(scale, 0, -1)(m, f32({1, 10}))), Values({1, 30, 2, 40}));
  EXPECT_EQ(values(vmap(halve)(f32({{3, 4}, {0, 2}}))), Values({0.375, 0.5, 0, 1}));
  auto root = [](Tensor x) { return cond(x > 0, [&] { return sqrt(x); }, [&] { return 2 * x; }); };
  EXPECT_EQ(values(jit(vmap(grad(root)))(f32({-4, 0, 4}))), Values({2, 2, 0.25}));

  EXPECT_THAT(raised<ValueError>([&] { vmap(scale)(m, f32({1})); }), says(here(), "1 lanes"));
  Variable v(0.0);
  EXPECT_THAT(raised<TypeError>([&] { vmap([&](Tensor x) { v.assign(x); })(f32({1})); }),
              says(here(), "under vmap"));
}

TEST(Vmap, DrawsDifferByLaneTripAndCall) {
  auto draws = [](random::Generator &rng) {
    return vmap([&](Tensor) {
      auto draw = [&](Tensor i, Tensor all) {
        return std::pair(i + 1, all.at[i].set(rng.uniform()));
      };
      auto more = [](Tensor i, Tensor) { return i < 3; };
      return while_loop(more, draw, std::pair(1, rng.uniform({3}))).second;
    })(zeros({2}));
  };
  random::Generator plain(1);
  random::Generator compiled(1);
  auto f = jit([&] { return draws(compiled); });
  Values all = values(stack({f(), f(), compiled.uniform({2, 3})}));
  EXPECT_EQ(std::set(all.begin(), all.end()).size(), 18U);
  EXPECT_EQ(values(stack({draws(plain), draws(plain), plain.uniform({2, 3})})), all);
}

} // namespace
} // namespace graphjit::test
