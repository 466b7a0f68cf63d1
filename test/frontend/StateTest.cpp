// Variables, modules, effects, threads and cancellation.

#include "test/frontend/Expect.h"

#include <latch>
#include <thread>

namespace graphjit::test {
namespace {

int read(const Variable &variable) { return variable.value().item<int>(); }

void forever(const std::function<void()> &body) {
  auto trip = [&](Tensor going) {
    body();
    return going;
  };
  while_loop([](Tensor going) { return going; }, trip, true);
}

TEST(Variable, IsFoundByTheTracer) {
  Variable total(f32({0, 0}), {.name = "total"});
  auto f = jit([&](Tensor n) {
    fori_loop(0, n, [&](Tensor i) { cond(i % 2 == 1, [&] { total.assign_add(i); }, [] {}); });
    return total;
  });
  EXPECT_EQ(values(f(4)), Values({4, 4}));
  total.assign_sub(f32({1, 2}));
  EXPECT_EQ(values(f(2)), Values({4, 3}));
  EXPECT_THAT(raised<ValueError>([&] { total.assign(f32({1})); }), says(here(), "`total`"));
  EXPECT_THAT(raised<TypeError>([&] { Variable(1).assign(0.5); }), says(here(), "a host float"));
}

TEST(Variable, AsAnArgumentIsComparedByIdentity) {
  auto f = jit([](Variable a, Variable b) {
    a.assign_add(1);
    return b;
  });
  Variable x(0);
  Variable y(10);
  EXPECT_EQ(f(x, y).item<int>(), 10);
  EXPECT_EQ(f(x, x).item<int>(), 2);
}

TEST(Variable, MadeInATraceIsLocal) {
  auto f = jit([](Tensor x) {
    Variable local(x);
    local.assign_add(1);
    return local.value();
  });
  EXPECT_EQ(f(f32(1)).item<int>(), 2);
  EXPECT_EQ(f(f32(1)).item<int>(), 2);
  std::optional<Variable> kept;
  EXPECT_THAT(raised<TypeError>([&] { jit([&] { kept = Variable(0); })(); }),
              says(here(), "outlives"));
}

TEST(Variable, KeepsItsLastAssignmentAfterAFailure) {
  Variable last(0);
  auto f = jit([&](Tensor n) {
    fori_loop(0, n, [&](Tensor i) {
      check(i < 3, "too far: {}", i);
      last.assign(i);
    });
  });
  EXPECT_EQ(raised<Error>([&] { f(9); }), here(-4) + ": check: too far: 3");
  EXPECT_EQ(read(last), 2);
  f(2);
  EXPECT_EQ(read(last), 1);
  EXPECT_EQ(raised<Error>([] { check(asarray({true, false}), "{no}"); }), here() + ": check: {no}");
}

TEST(Variable, WritersTakeTurnsInAnyOrder) {
  Variable a(0);
  Variable b(0);
  auto bump = jit([](Variable first, Variable second) {
    first.assign_add(1);
    second.assign_add(1);
  });
  auto work = [&](bool swapped) {
    for (int i = 0; i < 200; ++i) {
      bump(swapped ? b : a, swapped ? a : b);
      a.assign_add(1);
    }
  };
  {
    std::jthread one(work, false);
    std::jthread other(work, true);
  }
  EXPECT_EQ(read(a), 800);
  EXPECT_EQ(read(b), 400);
}

TEST(Variable, ReadersSeeWhatIsPublishedWhole) {
  Variable a(zeros({500}, int64));
  Variable b(0);
  auto count = jit([&] {
    forever([&] {
      a.assign_add(1);
      b.assign_add(1);
      publish({a, b});
    });
  });
  std::jthread writer([&](std::stop_token stop) {
    CancelScope scope(std::move(stop));
    EXPECT_THROW(count(), Cancelled);
  });
  for (int seen = 0; seen < 50;) {
    std::vector<Tensor> both = snapshot({a, b});
    seen = both[1].item<int>();
    ASSERT_EQ(values(both[0]), Values(500, seen));
  }
  CancelScope impatient(std::chrono::milliseconds(2));
  EXPECT_THAT(raised<Cancelled>([&] { b.assign(0); }), says(here(), "waited"));
}

TEST(Cancel, StopsAnEndlessLoop) {
  Variable trips(0);
  auto f = jit([&] { forever([&] { trips.assign_add(1); }); });
  {
    CancelScope scope([polls = 0]() mutable { return ++polls > 2; });
    EXPECT_THROW(f(), Cancelled);
    EXPECT_GT(trips.value().item<int64_t>(), 0);
  }
  {
    CancelScope scope(std::chrono::steady_clock::now());
    EXPECT_THROW(f(), Cancelled);
  }
  CancelScope scope([]() -> bool { throw std::bad_cast(); });
  EXPECT_THROW(f(), std::bad_cast);
}

TEST(Effects, HappenOnceAndInOrderUnderGrad) {
  std::string log;
  PrintScope scope([&](std::string_view line) { log += line; });
  auto f = [&](Tensor x) {
    auto trip = [&](Tensor i, Tensor y) {
      print("{}: {:.1f}", i, y);
      callback([&] { log += "host\n"; }, {});
      return y * x;
    };
    return fori_loop(0, 2, trip, x);
  };
  EXPECT_EQ(grad(f)(f32(2)).item<float>(), 12);
  print("{{{}}}", asarray({1, 2}));
  EXPECT_EQ(log, "0: 2.0\nhost\n1: 4.0\nhost\n{[1, 2]}\n");
  EXPECT_THAT(raised<ValueError>([] { print("{} {}", 1); }), says(here(), "takes 2 values"));
}

TEST(Callback, GivesResultsAndCarriesExceptions) {
  auto f = jit([](Tensor n) {
    auto host = [](Tensor n) {
      if (n < 0)
        throw std::bad_cast();
      return n == 0 ? asarray({1}) : ones({n});
    };
    return sum(callback(host, Spec({dynamic_size}), n));
  });
  EXPECT_EQ(f(3).item<float>(), 3);
  EXPECT_THROW(f(-1), std::bad_cast);
  EXPECT_THAT(raised<TypeError>([&] { f(0); }), says(here(-4), "float32[?]", "int64[1]"));
  EXPECT_EQ(f(2).item<float>(), 2);
}

TEST(Callback, SeesAssignmentsButMayNotMakeThem) {
  Variable used(0);
  Variable other(0);
  auto f = jit([&] {
    used.assign(5);
    callback([&] { other.assign(used); }, {});
    callback([&] { used.assign(6); }, {});
  });
  EXPECT_THAT(raised<ValueError>(f), says(here(-2), "running call"));
  EXPECT_EQ(read(other), 5);
  EXPECT_EQ(read(used), 5);
}

TEST(Callback, RaisesRatherThanDeadlock) {
  Variable a(0);
  Variable b(0);
  std::latch bothHold(2);
  std::atomic<int> refused = 0;
  auto cross = [&](const Variable &own, const Variable &foreign) {
    auto host = [&] {
      bothHold.arrive_and_wait();
      foreign.assign(2);
    };
    auto f = jit([&] {
      own.assign(1);
      callback(host, {});
    });
    refused += raised<ValueError>(f).find("waits for this one") != std::string::npos;
  };
  {
    std::jthread one(cross, a, b);
    std::jthread other(cross, b, a);
  }
  EXPECT_EQ(refused, 1);
}

struct Leaf : nn::Module {
  Variable weight = add("weight", Variable(1.0));
  Variable mean = add("mean", Variable(0.0, {.trainable = false}));
};

struct Pair : nn::Module {
  Leaf first = add("first", Leaf());
  Leaf second = add("second", Leaf());
};

TEST(Module, IsANamedTreeWithFrozenParts) {
  using testing::ElementsAre;
  using testing::Key;
  Pair pair;
  EXPECT_EQ(pair.variables().size(), 4U);
  pair.first.freeze();
  EXPECT_THAT(pair.parameters(), ElementsAre(Key("second.weight")));
  pair.unfreeze();
  EXPECT_THAT(pair.parameters(), ElementsAre(Key("first.weight"), Key("second.weight")));
  EXPECT_THAT(raised<ValueError>([&] { pair.add("first", Leaf()); }), says(here(), "\"first\""));
  EXPECT_THAT(raised<ValueError>([&] { pair.first.add("up", pair); }), says("contain itself"));
}

TEST(Module, ModeAndFreezingAreNeverStale) {
  Pair pair;
  auto f = jit([&] { return pair.parameters().size() + (pair.second.training() ? 10 : 0); });
  EXPECT_EQ(f().item<int>(), 12);
  pair.eval();
  EXPECT_EQ(f().item<int>(), 2);
  pair.first.freeze();
  EXPECT_EQ(f().item<int>(), 1);
  pair.unfreeze();
  pair.train();
  EXPECT_EQ(f().item<int>(), 12);
  EXPECT_EQ(f.compile_count(), 3);
}

} // namespace
} // namespace graphjit::test
