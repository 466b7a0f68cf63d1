// Many threads at once, and forks among them.

#include "test/frontend/Expect.h"

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <latch>
#include <semaphore>
#include <thread>

namespace graphjit::test {
namespace {

using namespace std::chrono_literals;

constexpr int kThreads = 16;

/// Runs `work` with each thread's number, starting all at the same moment.
void together(const std::function<void(int)> &work) {
  std::latch start(kThreads);
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int t = 0; t < kThreads; ++t)
    threads.emplace_back([&, t] {
      start.arrive_and_wait();
      EXPECT_NO_THROW(work(t));
    });
}

Tensor halve(const Tensor &x) {
  return while_loop([](Tensor y) { return max(y) > 1; }, [](Tensor y) { return y / 2; }, x);
}

TEST(Threads, ShareOneFunctionOverNewShapes) {
  auto f = jit([](Tensor x) { return sum(halve(x)); });
  together([&](int t) {
    for (int i = 0; i < 8; ++i) {
      int size = 1 + (t + i) % 4;
      EXPECT_EQ(f(full({size}, 12.0)).item<float>(), 0.75F * size);
    }
  });
  EXPECT_EQ(f.compile_count(), 4);
}

TEST(Threads, TransformCompileAndDropTheirOwnFunctions) {
  auto inner = jit(halve);
  together([&](int t) {
    auto loss = [&](Tensor x) { return sum(inner(x) * t); };
    Tensor rows = f32({{4, 1}, {1, 1}});
    if (t % 2 == 0)
      EXPECT_EQ(values(jit(grad(loss))(rows[0])), Values(2, t / 4.0));
    else
      EXPECT_EQ(values(vmap(loss)(rows)), Values({1.25 * t, 2.0 * t}));
  });
}

TEST(Threads, ShareGraphsEagerKernelsAndThePool) {
  auto graph = jit([](Tensor x) { return sum(x * x); }).trace(Spec({"n"}, int64));
  together([&](int t) {
    int64_t n = 100'000 + t;
    EXPECT_EQ(graph(arange(n)).item<int64_t>(), (n - 1) * n * (2 * n - 1) / 6);
    EXPECT_EQ(sum(arange(n) + 1).item<int64_t>(), n * (n + 1) / 2);
  });
}

TEST(Threads, LoseNoAssignmentAndNoDraw) {
  Variable up(asarray(0));
  Variable down(asarray(0));
  random::Generator rng(1);
  auto twice = jit([](Tensor x) { return x * 2; });
  auto step = jit([&] {
    up.assign_add(callback([&](Tensor x) { return twice(x); }, Spec({}, int64), asarray(1)));
    down.assign_sub(2);
    return rng.bits();
  });
  std::atomic<uint64_t> total = 0;
  together([&](int) {
    for (int i = 0; i < 20; ++i) {
      total += step().item<uint64_t>();
      std::vector<Tensor> both = snapshot({up, down});
      EXPECT_EQ(both[0].item<int>(), -both[1].item<int>());
    }
  });
  EXPECT_EQ(up.value().item<int>(), kThreads * 40);

  random::Generator alone(1);
  for (int i = 0; i < kThreads * 20; ++i)
    total -= alone.bits().item<uint64_t>();
  EXPECT_EQ(total, 0);
}

TEST(Threads, PassEachElementOnce) {
  constexpr int kEach = 50;
  auto source = data::range(kThreads / 2 * kEach).map([](Tensor x) { return x + 1; }).prefetch(4);
  auto iterator = source.iterator();
  data::Queue queue(Spec({}, int64), 3);
  auto pass = jit([&] { queue.put(iterator.next()); });
  std::atomic<int> total = 0;
  together([&](int t) {
    for (int i = 0; i < kEach; ++i) {
      if (t % 2 == 0)
        pass();
      else
        total += queue.get().item<int>();
    }
  });
  EXPECT_EQ(total, 400 * 401 / 2);
}

/// A thread that stays inside `work` for as long as this lives, where that calls its argument.
class Stuck {
public:
  explicit Stuck(const std::function<void(std::function<void()>)> &work)
      : thread(work, [this] {
          hasArrived.release();
          mayGo.acquire();
        }) {
    hasArrived.acquire();
  }
  ~Stuck() { mayGo.release(); }

private:
  std::binary_semaphore hasArrived{0};
  std::binary_semaphore mayGo{0};
  std::jthread thread;
};

TEST(Threads, StopWaitingForATraceWhenCancelled) {
  std::function<void()> pause;
  auto f = jit([&](Tensor x) { return pause(), x; });
  Stuck tracer([&](auto stay) { pause = stay, f(1); });
  CancelScope scope(5ms);
  EXPECT_THAT(raised<Cancelled>([&] { f(1); }), says("another thread compiled"));
}

/// Whether `work` is true in the child of a fork, and soon.
bool holdsInChild(const std::function<bool()> &work) {
  pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(work() ? 0 : 1);
  }
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

TEST(Fork, FreesATraceAndATurnThatAnotherThreadHeld) {
  std::function<void()> pauseTrace;
  auto f = jit([&](Tensor x) { return pauseTrace(), x + 1; });
  Stuck tracer([&](auto stay) { pauseTrace = stay, f(1); });
  Variable count(asarray(1));
  Stuck writer([&](auto stay) { jit([&] { callback(stay, {}), count.assign(5); })(); });
  EXPECT_TRUE(holdsInChild([&] {
    pauseTrace = [] {};
    count.assign_add(f(1));
    return count.value().item<int>() == 3;
  }));
}

TEST(Fork, MayComeAtAnyMoment) {
  Variable count(asarray(0));
  std::jthread compiler([](const std::stop_token &stop) {
    for (int i = 0; !stop.stop_requested(); ++i)
      jit(grad([&](Tensor x) { return sum(halve(x) * i); }))(f32({4}));
  });
  std::jthread writer([&](const std::stop_token &stop) {
    while (!stop.stop_requested())
      count.assign_add(1);
  });
  for (int i = 0; i < 8; ++i)
    EXPECT_TRUE(holdsInChild([&] {
      count.assign(7);
      return jit([&](Tensor x) { return x * count; })(asarray(i)).item<int>() == 7 * i;
    }));
}

TEST(Fork, LeavesAQueueToTheParent) {
  std::optional queue{data::Queue(Spec({}, int64), 1)};
  std::jthread waiter([&] { EXPECT_EQ(queue->get().item<int>(), 1); });
  std::this_thread::sleep_for(10ms);
  EXPECT_TRUE(holdsInChild([&] {
    std::string message = raised<ValueError>([&] { queue->put(2); });
    queue.reset();
    return message.find("forked") != std::string::npos;
  }));
  queue->put(1);
}

} // namespace
} // namespace graphjit::test
