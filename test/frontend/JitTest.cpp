// Tensors, signatures, trees and graphs.

#include "test/frontend/Expect.h"

#include <thread>

namespace graphjit::test {
namespace {

TEST(Tensor, ComesFromNumbersListsAndContainers) {
  EXPECT_EQ(asarray(3.0).dtype(), float32);
  EXPECT_EQ(asarray(3).dtype(), int64);
  EXPECT_EQ(asarray(std::vector<double>{1, 2}).dtype(), float64);
  Tensor m = asarray({{1, 2.5}, {3, 4}});
  EXPECT_EQ(m.shape(), Shape({2, 2}));
  EXPECT_EQ(values(m), Values({1, 2.5, 3, 4}));
  EXPECT_EQ(asarray(1e10, float64).item<int32_t>(), INT32_MAX);
  EXPECT_THAT(raised<ValueError>([] { asarray({{1, 2}, {3}}); }), says(here(), "differ in shape"));
  EXPECT_THAT(raised<ValueError>([] { asarray(300, uint8); }), says("300 does not fit uint8"));
  EXPECT_THAT(raised<ValueError>([&] { m.item<float>(); }), says(here(), "float32[2, 2]"));
  EXPECT_THAT(raised<ValueError>([] { Tensor() + 1; }), says(here(), "is empty"));
}

TEST(Tensor, WrapsAndReshapesWithoutCopying) {
  auto owner = std::make_shared<std::vector<float>>(6, 2.0F);
  Tensor x = Tensor::wrap(owner->data(), {2, 3}, float32, owner).reshape({6});
  EXPECT_EQ(x.data<float>(), owner->data());
  EXPECT_EQ(owner.use_count(), 2);
  x = {};
  EXPECT_EQ(owner.use_count(), 1);
}

TEST(Tensor, SizesThatCannotBeRaise) {
  constexpr int64_t huge = int64_t{1} << 40;
  EXPECT_THAT(raised<MemoryError>([] { zeros({huge, huge}); }), says(here(), "overflows"));
  EXPECT_THAT(raised<MemoryError>([] { zeros({huge, 1024}); }), says(here(), "out of memory"));
  auto f = jit([](Tensor n) { return zeros(Size::dynamic(n)); });
  EXPECT_THAT(raised<MemoryError>([&] { f(huge * 1024); }), says(here(-1)));
  EXPECT_EQ(values(f(2)), Values({0, 0}));
}

TEST(Tensor, ErrorsAreTheSameCompiledOrNot) {
  auto divide = [](Tensor x) { return floor_divide(x, x); };
  std::string expected = here(-1) + ": floor_divide: integer division by zero";
  EXPECT_EQ(raised<ZeroDivisionError>([&] { divide(asarray(0)); }), expected);
  EXPECT_EQ(raised<ZeroDivisionError>([&] { jit(divide)(asarray(0)); }), expected);
}

TEST(Jit, CompilesOnceForEachSignature) {
  auto f = jit([](auto x, auto scale, auto negate) { return negate ? -x * scale : x * scale; });
  EXPECT_EQ(values(f(f32({1, 2}), 2.0, false)), Values({2, 4}));
  EXPECT_EQ(values(f(f32({3, 4}), 0.5, false)), Values({1.5, 2}));
  EXPECT_EQ(f.compile_count(), 1);
  EXPECT_EQ(values(f(f32({1, 2}), 2.0, true)), Values({-2, -4}));
  EXPECT_EQ(values(f(f32({1}), 2.0, true)), Values({-2}));
  EXPECT_EQ(f.compile_count(), 3);
}

TEST(Jit, NumbersAreWeakAndHeldAt64Bits) {
  auto f = jit([](Tensor x, Tensor a) { return std::pair(x * (a / 3), a + 1); });
  auto [product, alone] = f(asarray(1.0, float64), 0.1);
  EXPECT_EQ(product.item<double>(), 0.1 / 3);
  EXPECT_TRUE(alone.is_weak());
  EXPECT_EQ(*alone.data<float>(), 1.1F);
  auto add = jit([](Tensor x, Tensor n) { return x + n; });
  EXPECT_EQ(add(asarray(1, int8), 100).dtype(), int8);
  EXPECT_THAT(raised<ValueError>([&] { add(asarray(1, int8), 200); }), says(here(-2), "200"));
}

TEST(Jit, StaticArgumentsAreComparedByValue) {
  auto f = jit([](Static<std::vector<int64_t>> shape, const std::string &name, int step) {
    return full(*shape, static_cast<int>(name.size()) + step);
  });
  EXPECT_EQ(values(f(std::vector<int64_t>{2}, "ab", 1)), Values({3, 3}));
  EXPECT_EQ(values(f(std::vector<int64_t>{2}, std::string("ab"), 1)), Values({3, 3}));
  EXPECT_EQ(f.compile_count(), 1);
  EXPECT_EQ(values(f(std::vector<int64_t>{1}, "abc", 2)), Values({5}));
  EXPECT_THAT(raised<TypeError>([] { jit([](Tensor n) { return zeros({n}); })(3); }),
              says(here(), "static argument"));
}

struct Record {
  Tensor x;
  std::optional<Tensor> extra;
  std::map<std::string, std::vector<Tensor>> parts;
  int count;
};

TEST(Jit, TakesAndGivesTrees) {
  auto f = jit([](Record record) {
    record.parts["b"].push_back(record.parts["a"][1] * record.count);
    record.extra = record.x + 1;
    return record;
  });
  Record result = f(Record{f32(1), std::nullopt, {{"a", {f32(2), f32(3)}}}, 4});
  EXPECT_EQ(result.extra->item<float>(), 2);
  EXPECT_EQ(result.parts["b"].at(0).item<float>(), 12);
  EXPECT_EQ(result.count, 4);
  EXPECT_THAT(raised<ValueError>([&] { f(Record{}); }), says("is empty"));
}

TEST(Jit, NamedSizesCompileOnce) {
  auto f = jit([](Tensor x, Tensor y) { return sum(x * y) + x.size(0); },
               {.input_specs = {Spec({"n"}), Spec({"n"})}});
  EXPECT_EQ(f(f32({1, 2}), f32({3, 4})).item<float>(), 13);
  EXPECT_EQ(f(zeros({0}), zeros({0})).item<float>(), 0);
  EXPECT_EQ(f.compile_count(), 1);
  EXPECT_THAT(raised<ValueError>([&] { f(f32({1}), f32({1, 2})); }), says("`n` is 1", "but 2"));
  EXPECT_THAT(raised<TypeError>([&] { f(asarray({1}), f32({1})); }),
              says("float32[n]", "int64[1]"));
}

TEST(Jit, NestedCallsInlineAndLargeConstantsStayOut) {
  Tensor table = arange(1000, float32);
  auto inner = jit([&](Tensor i) { return table[i]; });
  auto outer = jit([&](Tensor i) { return inner(i) + inner(i + 1); }, {.interpret = true});
  EXPECT_EQ(outer(7).item<float>(), 15);
  EXPECT_EQ(inner.compile_count(), 0);
  EXPECT_THAT(outer.trace(7).to_dot(), says("constant\\nfloat32[1000]\", shape=ellipse"));
  EXPECT_THAT(raised<IndexError>([&] { outer(999); }), says(here(-5), "1000"));
  EXPECT_EQ(outer(-2).item<float>(), 1997);
}

TEST(Jit, ManyThreadsCompileOnce) {
  auto f = jit([](Tensor x) { return x * x; });
  std::atomic<int> total = 0;
  {
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (int t = 0; t < 4; ++t)
      threads.emplace_back([&, t] {
        for (int i = 0; i < 100; ++i)
          total += f(asarray(t)).item<int>();
      });
  }
  EXPECT_EQ(total, 1400);
  EXPECT_EQ(f.compile_count(), 1);
}

TEST(Jit, TracedTensorsStayInTheirTrace) {
  Tensor leaked;
  jit([&](Tensor x) { return leaked = x + 1; })(f32(1));
  EXPECT_THAT(raised<TypeError>([&] { leaked * 2; }), says(here(), here(-1), "outside"));
  EXPECT_THAT(raised<TypeError>([&] { jit([&](Tensor x) { return x + leaked; })(1); }),
              says(here(), here(-3), "outside"));
  EXPECT_THAT(raised<TypeError>([] { jit([](Tensor x) { return x > 0 ? x : -x; })(1); }),
              says(here(), "gj::cond"));
  EXPECT_THAT(raised<TypeError>([] { jit([](Tensor x) { return x.item<int>(); })(1); }),
              says(here(), "no value yet"));
  std::string message;
  jit([&](Tensor x) { std::jthread([&] { message = raised<TypeError>([&] { -x; }); }).join(); })(
      f32(1));
  EXPECT_THAT(message, says(here(-2), "another thread"));
  EXPECT_FALSE(is_tracing());
}

TEST(Jit, EndlessRecursionAndUnknownDevicesRaise) {
  std::function<Tensor(Tensor)> again;
  again = jit([&](Tensor x) { return again(x); });
  EXPECT_THAT(raised<ValueError>([&] { again(1); }), says("recursion"));
  EXPECT_THAT(raised<ValueError>([&] { jit(again, {.device = "tpu"}); }), says(here(), "tpu"));
}

TEST(Jit, AScopePinsTheOpsOfItsBlock) {
  Graph graph = jit([](Tensor x) {
                  {
                    auto pinned = device("cpu");
                    x = sin(x);
                  }
                  return cos(x);
                }).trace(Spec({2}));
  EXPECT_THAT(graph.str(), says("graph.sin %arg0 {graph.pin = \"cpu\"}", "graph.cos %0 :"));
  EXPECT_THAT(raised<ValueError>([] { auto pinned = device("tpu"); }), says(here(), "tpu"));
}

TEST(Graph, IsCutFrozenAndGivenANewHead) {
  Variable w(f32({2, 3}));
  auto g =
      jit([&](Tensor x) { return name(sum(name(x * w, "hidden")), "total"); }).trace(Spec({2}));
  EXPECT_EQ(g(f32({1, 1})).item<float>(), 5);
  EXPECT_EQ(g.names(), std::vector<std::string>({"hidden", "total"}));

  Graph base = g.prune({.fetches = {"hidden"}}).freeze();
  w.assign(0);
  EXPECT_TRUE(base.variables().empty());
  EXPECT_EQ(g(f32({1, 1})).item<float>(), 0);
  EXPECT_EQ(values(grad([&](Tensor x) { return sum(base(x) * x); })(f32({1, 2}))), Values({4, 12}));

  Graph head = g.prune({.feeds = {"hidden"}, .fetches = {"total"}});
  EXPECT_EQ(values(head(f32({4, 5}))), Values({9}));
  EXPECT_THAT(raised<ValueError>([&] { g.prune({.fetches = {"hiden"}}); }), says(here(), "hidden"));
  EXPECT_THAT(raised<ValueError>([&] { g(f32({1})); }), says("float32[2]", "float32[1]"));
  EXPECT_THAT(raised<ValueError>([&] { jit([&] { w.assign(1); }).trace().freeze(); }),
              says("assigns"));
}

TEST(Graph, SurvivesItsText) {
  Variable calls(0);
  Tensor table = arange(300, float32);
  Graph g = jit([&](Tensor x, Tensor y, Tensor i) {
              calls.assign_add(1);
              return x * y + table[i];
            }).trace(Spec({"n"}), Spec({"n"}), 0);
  Graph parsed = Graph::parse(g.str(), g.variables());
  EXPECT_EQ(parsed.input_specs(), g.input_specs());
  EXPECT_EQ(values(parsed(f32({1, 2}), f32({3, 4}), 299)), Values({302, 307}));
  EXPECT_EQ(calls.value().item<int>(), 1);
  EXPECT_THAT(raised<ValueError>([&] { Graph::parse(g.str()); }), says(here(), "1 variables"));
  EXPECT_THAT(raised<ValueError>([] { Graph::parse("func.func @"); }), says(here(), "<text>:1"));
}

} // namespace
} // namespace graphjit::test
