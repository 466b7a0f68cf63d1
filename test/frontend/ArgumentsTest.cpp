// What reaches a traced function or a loaded graph: modules, keys and static values.

#include "test/frontend/Expect.h"

#include <filesystem>
#include <unistd.h>

namespace graphjit::test {
namespace {

using Named = std::map<std::string, Tensor>;

struct Abstract : nn::Module {
  Variable w = add("w", Variable(2.0f));
  virtual ~Abstract() = default;
  virtual Tensor forward(const Tensor &x) const = 0;
};
struct Base : Abstract {
  Tensor forward(const Tensor &x) const override { return w * x; }
};
struct Derived : Base {
  Tensor forward(const Tensor &x) const override { return 10 * w * x; }
};

struct Scratch {
  std::filesystem::path path = testing::TempDir() + "arguments-" + std::to_string(getpid());
  ~Scratch() { std::filesystem::remove(path); }
};

Graph reloaded(const Graph &graph) {
  Scratch file;
  save(file.path, {{"f", graph}});
  return load(file.path)["f"];
}

float only(const Tensor &x) { return x.item<float>(); }

TEST(ModuleArgument, KeepsItsOverrides) {
  Derived derived;
  const Base &base = derived;
  Abstract &abstract = derived;
  auto forward = [](const Abstract &m, Tensor x) { return m.forward(x); };
  auto f = jit(forward);
  EXPECT_EQ(only(f(base, 3.0)), 60);
  EXPECT_EQ(only(f(Base(base), 3.0)), 6);
  EXPECT_EQ(only(f(abstract, 3.0)), 60);
  EXPECT_EQ(only(f.trace(abstract, 1.0)(abstract, 3.0)), 60);
  EXPECT_EQ(only(grad(forward)(abstract, 3.0).at("w")), 30);
  EXPECT_EQ(only(grad([](auto &m) { return m.forward(3.0); })(base).at("w")), 30);
  EXPECT_EQ(values(vmap(forward, {std::nullopt, 0})(base, f32({1, 2}))), Values({20, 40}));
  EXPECT_EQ(only(remat(forward)(base, 3.0)), 60);
}

TEST(ModuleArgument, IsNeverSliced) {
  Derived derived;
  const Base &base = derived;
  auto nested = jit([](auto parts) { return std::get<0>(parts).forward(1.0); });
  EXPECT_THAT(raised<TypeError>([&] { nested(std::tie(base)); }), says("base class"));
  EXPECT_THAT(raised<TypeError>([&] { callback([](const Base &) {}, {}, base); }),
              says("base class"));
}

TEST(ModuleArgument, IsComparedWithItsOwnOperator) {
  struct Scale : nn::Module {
    float k = 2;
    bool operator==(const Scale &other) const { return k == other.k; }
  } scale;
  auto f = jit([](const Scale &m, Tensor x) { return m.k * x; });
  EXPECT_EQ(only(f(scale, 1.0)), 2);
  scale.k = 3;
  EXPECT_EQ(only(f(scale, 1.0)), 3);
  f(Scale(scale), 1.0);
  EXPECT_EQ(f.compile_count(), 2);
}

TEST(StructArgument, HasNoDerivativeForAFloat) {
  struct Plain {
    float a;
    Tensor y;
  };
  struct Marked {
    Static<float> a;
    int n;
    Tensor y;
  };
  EXPECT_THAT(raised<TypeError>([] { grad([](Plain p) { return p.a * p.y; })(Plain{5, 1.0}); }),
              says("static float", "gj::Static"));
  EXPECT_EQ(only(grad([](Marked p) { return *p.a * p.n * p.y; })(Marked{5, 2, 1.0}).y), 10);
  EXPECT_EQ(only(grad([](Tensor x, Plain p) { return p.a * x; })(1.0, Plain{5, 1.0})), 5);
}

TEST(LoadedGraph, RefusesObjectsAndChecksTheRest) {
  Base saved;
  Base other;
  auto f = jit([](const Base &m, Named x) { return m.forward(x.at("a")); });
  Graph g = reloaded(f.trace(saved, Named{{"a", f32(1)}}));
  EXPECT_THAT(raised<TypeError>([&] { g(other, Named{{"a", f32(3)}}); }), says("`variables`"));
  EXPECT_THAT(raised<TypeError>([&] { g(other.w, f32(3)); }), says("`variables`"));
  EXPECT_THAT(raised<TypeError>([&] { g(Named{{"b", f32(3)}}); }), says("keys"));
  EXPECT_EQ(only(g(Named{{"a", f32(3)}})), 6);
  EXPECT_EQ(only(grad([&](Tensor x) { return g(x); })(f32(3))), 2);

  Graph h = reloaded(jit([](Tensor x, Shape s) { return x * s[0]; }).trace(f32(1), Shape{2}));
  EXPECT_EQ(only(h(f32(3), Shape{2})), 6);
  EXPECT_THAT(raised<TypeError>([&] { h(f32(3), Shape{4}); }), says("static"));
}

TEST(LoadedGraph, ChecksTheKeysOfAnIterator) {
  auto rows = [](const char *key) {
    return data::from_tensor_slices(Named{{key, f32({1, 2})}}).iterator();
  };
  Graph g = reloaded(jit([](auto it) { return it.next().at("x"); }).trace(rows("x")));
  EXPECT_EQ(only(g(rows("x"))), 1);
  EXPECT_THAT(raised<TypeError>([&] { g(rows("p")); }), says("keys"));
}

TEST(LoadedGraph, KeepsTheNamesOfLeaves) {
  auto f = jit([](Tensor x, Named d) { return Named{{"y", x + d.at("a")}}; });
  auto names = detail::flat::description_of(reloaded(f.trace(f32(1), Named{{"a", f32(1)}})));
  EXPECT_THAT(names.input_names, testing::ElementsAre("", "arg1.a"));
  EXPECT_THAT(names.result_names, testing::ElementsAre("y"));
}

TEST(LoadedGraph, MatchesKeysToTheNamesFromPython) {
  Graph unnamed = jit([](Tensor b, Tensor a) { return a - b; }).trace(f32(1), f32(1));
  Graph g = reloaded(detail::flat::with_description(unnamed, {.input_names = {"d.b", "d.a"}}));
  Named given{{"a", f32(1)}, {"b", f32(10)}};
  EXPECT_EQ(only(g(given)), -9);
  EXPECT_EQ(only(g(std::vector{f32(1), f32(10)})), 9);
  EXPECT_THAT(raised<TypeError>([&] { g(Named{{"p", f32(1)}, {"q", f32(1)}}); }), says("`d.b`"));
  EXPECT_THAT(raised<TypeError>([&] { unnamed(given); }), says("in order"));
}

template <typename T>
concept SecondAxis = requires(Tensor x, T axis) { sum(x, {0, axis}); };
static_assert(SecondAxis<int> && !SecondAxis<bool>);

TEST(Mistakes, AreNamed) {
  random::Generator rng(0);
  EXPECT_THAT(raised<ValueError>([&] { rng.bernoulli({3}); }), says("from 0 to 1, not 3"));
  auto draw = jit([&](Tensor p) { return rng.bernoulli(p); });
  EXPECT_EQ(values(draw(f32({0, 1}))), Values({0, 1}));
  EXPECT_TRUE(all(draw(f32({1, 1.5}))).item<bool>());
  auto isShort = jit([](Tensor x) { return x.size(0) < 3; });
  EXPECT_THAT(raised<TypeError>([&] { isShort.trace(Spec({"n"})); }), says("gj::Tensor(size)"));
  EXPECT_THAT(raised<ValueError>([] { SavedProgram()["f"]; }), says("no graph `f`"));
}

TEST(Spellings, ThatPythonSuggests) {
  Tensor x = f32({-1, 2, 3});
  EXPECT_EQ(values(clip(x, {.min = 0})), Values({0, 2, 3}));
  EXPECT_EQ(values(clip(x, {.max = 0})), Values({-1, 0, 0}));
  EXPECT_EQ(values(x[slice(1, std::nullopt)]), Values({2, 3}));
  EXPECT_EQ(Spec({std::nullopt, 3}), Spec({dynamic_size, 3}));
  EXPECT_THAT(raised<Error>([] { jit([] { check(false, "{} {}", "name", 1); })(); }),
              says("name 1"));

  Variable total(0);
  fori_loop(range(4), [&](Tensor i) { total.assign_add(i); });
  EXPECT_EQ(total.item<int>(), 6);
  Scratch file;
  save_checkpoint(file.path, {{"total", total}});
  EXPECT_EQ(only(load_checkpoint(file.path).at("total")), 6);
}

} // namespace
} // namespace graphjit::test
