#include "runtime/core/Allocator.h"
#include "runtime/core/Context.h"
#include "runtime/core/Elements.h"
#include "runtime/core/Fork.h"
#include "runtime/core/Format.h"
#include "runtime/core/ThreadPool.h"

#include <gmock/gmock.h>

#include <atomic>
#include <cmath>
#include <cstring>
#include <mutex>
#include <numeric>
#include <random>
#include <thread>

namespace graphjit::runtime {
namespace {

using testing::ExitedWithCode;
using testing::HasSubstr;

constexpr int64_t mib = 1 << 20;

TEST(Allocator, BlocksAreAlignedAndApart) {
  std::vector<std::pair<char *, int64_t>> blocks;
  for (int64_t bytes = 0; bytes < 8 * mib; bytes += 1 + bytes / 5) {
    auto *block = static_cast<char *>(allocate(bytes));
    ASSERT_NE(block, nullptr);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(block) % 64, 0U);
    std::memset(block, static_cast<char>(bytes), bytes);
    blocks.emplace_back(block, bytes);
  }
  for (auto [block, bytes] : blocks) {
    EXPECT_TRUE(std::string_view(block, bytes) == std::string(bytes, static_cast<char>(bytes)));
    release(block);
  }
}

#if __has_feature(address_sanitizer)

TEST(Allocator, HidesNoFaultFromTheSanitizer) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  for (int64_t bytes : {int64_t{100}, 4 * mib}) {
    auto *block = static_cast<char *>(allocate(bytes));
    EXPECT_DEATH(block[bytes] = 1, "heap-buffer-overflow");
    release(block);
    EXPECT_DEATH(block[0] = 1, "heap-use-after-free");
  }
}

#else

TEST(Allocator, ReusesBlocks) {
  for (int64_t bytes : {int64_t{100}, mib, 64 * mib}) {
    void *first = allocate(bytes);
    release(first);
    int64_t reserved = reserved_bytes();
    void *second = allocate(bytes - 1);
    EXPECT_EQ(second, first);
    EXPECT_EQ(reserved_bytes(), reserved);
    release(second);
  }
}

TEST(Allocator, BoundsItsCache) {
  int64_t largest = std::min(256 * mib, memory_limit() / 4);
  for (int64_t bytes = mib; bytes <= largest; bytes += mib)
    release(allocate(bytes));
  EXPECT_LE(reserved_bytes(), 3 * largest);
}

TEST(Allocator, AThreadThatEndsGivesBackItsCache) {
  trim();
  int64_t before = reserved_bytes();
  void *foreign = allocate(300);
  std::thread([&] {
    release(foreign);
    for (int64_t bytes = 0; bytes < 5000; bytes += 100)
      release(allocate(bytes));
  }).join();
  EXPECT_GT(reserved_bytes(), before);
  trim();
  EXPECT_EQ(reserved_bytes(), before);
}

#endif

TEST(Allocator, RefusesMoreThanTheMachineHas) {
  EXPECT_EQ(allocate(INT64_MAX), nullptr);
  void *half = allocate(memory_limit() / 2 + 1);
  EXPECT_EQ(allocate(memory_limit() / 2 + 1), nullptr);
  release(half);

  Context context;
  EXPECT_EQ(context.runtime->allocate(&context, int64_t{1} << 46, "a.cpp:3"), nullptr);
  EXPECT_THAT(context.message(), HasSubstr("a.cpp:3: out of memory: cannot allocate 703687441776"));
  EXPECT_EQ(context.runtime->allocate(&context, -1, "a.cpp:4"), nullptr);
  EXPECT_THAT(context.message(), HasSubstr("overflows"));
}

bool covers_once(int64_t count) {
  std::vector<int> visits(count);
  auto visit = [](void *frame, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i)
      ++static_cast<int *>(frame)[i];
  };
  parallel_for(visit, visits.data(), count);
  return visits == std::vector<int>(count, 1);
}

/// Returns only if every thread of the pool takes a part. Each uses 8 MB of stack.
void meet() {
  std::atomic<int> arrived = 0;
  auto wait = [](void *frame, int64_t begin, int64_t end) {
    volatile char stack[8 * mib];
    for (int64_t i = sizeof stack - 1; i >= 0; i -= 4096)
      stack[i] = 1;
    auto &arrived = *static_cast<std::atomic<int> *>(frame);
    for (++arrived; arrived < thread_count();)
      std::this_thread::yield();
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 16 * mib);
  std::function<void()> call = [&] { parallel_for(wait, &arrived, thread_count()); };
  pthread_t caller;
  auto start = [](void *call) -> void * {
    (*static_cast<std::function<void()> *>(call))();
    return nullptr;
  };
  pthread_create(&caller, &attributes, start, &call);
  pthread_join(caller, nullptr);
}

TEST(ThreadPool, CoversEachItemOnceForManyCallers) {
  std::atomic<int> wrong = 0;
  std::vector<std::thread> callers(3);
  for (std::thread &caller : callers)
    caller = std::thread([&] {
      for (int round = 0; round < 5000; ++round)
        wrong += covers_once(round % 70) ? 0 : 1;
    });
  for (std::thread &caller : callers)
    caller.join();
  EXPECT_EQ(wrong, 0);
}

TEST(Fork, WaitsForAMutexAndMakesAnotherProcess) {
  Mutex mutex;
  Process parent;
  bool is_whole = false;
  std::atomic<bool> has_begun = false;
  std::jthread holder([&] {
    std::scoped_lock lock(mutex);
    has_begun = true;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    // Neither the allocator nor a nested delay waits for the fork that waits for this thread.
    ForkDelay nested;
    release(allocate(mib));
    is_whole = true;
  });
  while (!has_begun)
    std::this_thread::yield();
  pid_t child = fork();
  if (child == 0) {
    alarm(60);
    std::scoped_lock lock(mutex);
    _exit(is_whole && !parent.is_current() && Process().is_current() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(parent.is_current());
}

TEST(ThreadPool, WakesSleepersAndSurvivesAFork) {
  meet();
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  meet();
  pid_t child = fork();
  if (child == 0) {
    meet();
    _exit(covers_once(1000) && allocate(mib) ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

[[noreturn]] void exit_with_thread_count(const char *setting) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
  setenv("GRAPHJIT_NUM_THREADS", setting, 1);
  meet();
  _exit(covers_once(3) && covers_once(1001) ? thread_count() : 0);
}

TEST(ThreadPool, FollowsTheEnvironmentAndTheAffinity) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(exit_with_thread_count("5"), ExitedWithCode(5), "");
  EXPECT_EXIT(exit_with_thread_count(""), ExitedWithCode(1), "");
  EXPECT_EXIT(exit_with_thread_count("many"), ExitedWithCode(1), "not a positive integer");
}

TEST(Elements, HalvesRoundToNearestEven) {
  for (gj_dtype dtype : {GJ_FLOAT16, GJ_BFLOAT16}) {
    uint16_t bits = 0;
    for (; std::isfinite(widen_half(dtype, bits + 1)); ++bits) {
      double low = widen_half(dtype, bits);
      double middle = (low + widen_half(dtype, bits + 1)) / 2;
      ASSERT_EQ(narrow_to_half(dtype, -low), bits | 0x8000);
      ASSERT_EQ(narrow_to_half(dtype, std::nextafter(middle, 0.0)), bits);
      ASSERT_EQ(narrow_to_half(dtype, middle), bits + bits % 2);
      ASSERT_EQ(narrow_to_half(dtype, std::nextafter(middle, HUGE_VAL)), bits + 1);
    }
    EXPECT_EQ(narrow_to_half(dtype, 1e300), bits + 1);
    EXPECT_TRUE(std::isnan(widen_half(dtype, narrow_to_half(dtype, NAN))));
  }
  EXPECT_EQ(widen_half(GJ_FLOAT16, 0x7bff), 65504);
  EXPECT_EQ(widen_half(GJ_FLOAT16, 1), 0x1p-24);
  EXPECT_EQ(widen_half(GJ_BFLOAT16, 0x3fc0), 1.5);
  EXPECT_EQ(narrow_to_half(GJ_FLOAT16, 65520), 0x7c00);
}

template <typename T>
std::string show(const char *text, gj_dtype dtype, std::vector<T> data,
                 std::vector<int64_t> shape = {}) {
  gj_tensor tensor{data.data(), shape.data(), static_cast<int32_t>(shape.size()), dtype};
  Text out;
  format(out, text, &tensor, 1);
  return out.c_str();
}

TEST(Format, Scalars) {
  EXPECT_EQ(show<float>("{}", GJ_FLOAT32, {0.1F}), "0.1");
  EXPECT_EQ(show<double>("{}", GJ_FLOAT64, {0.1 + 0.2}), "0.30000000000000004");
  EXPECT_EQ(show<uint16_t>("{}", GJ_FLOAT16, {0x2e66}), "0.1");
  EXPECT_EQ(show<float>("{}", GJ_FLOAT32, {300, -0.0F, 1e-5F, 1e20F, -INFINITY, -NAN}, {6}),
            "[300.0, -0.0, 1e-05, 1e+20, -inf, nan]");
  EXPECT_EQ(show<int64_t>("{}", GJ_INT64, {INT64_MIN}), "-9223372036854775808");
  EXPECT_EQ(show<uint64_t>("{}", GJ_UINT64, {UINT64_MAX}), "18446744073709551615");
  EXPECT_EQ(show<uint8_t>("{}", GJ_BOOL, {1, 0}, {2}), "[True, False]");
}

TEST(Format, Specs) {
  EXPECT_EQ(show<float>("{{{:.3f}}}", GJ_FLOAT32, {2.5F}), "{2.500}");
  EXPECT_EQ(show<float>("{:+08.2f}", GJ_FLOAT32, {2.5F}), "+0002.50");
  EXPECT_EQ(show<float>("{:.1%}", GJ_FLOAT32, {0.875F}), "87.5%");
  EXPECT_EQ(show<float>("{:.2e}", GJ_FLOAT32, {-1234}), "-1.23e+03");
  EXPECT_EQ(show<int8_t>("{:4d}|", GJ_INT8, {-7}), "  -7|");
  EXPECT_EQ(show<int8_t>("{:*^6}|", GJ_INT8, {42}), "**42**|");
  EXPECT_EQ(show<int32_t>("{:<4x}|", GJ_INT32, {255}), "ff  |");
  EXPECT_EQ(show<int32_t>("{:.1f}", GJ_INT32, {3}), "3.0");
  EXPECT_EQ(show<int32_t>("{:n} {} {} {", GJ_INT32, {3}), "{:n} 3 {} {");

  EXPECT_EQ(count_placeholders("{} {{}} {:>5.2f}"), 2);
  for (const char *malformed : {"{", "}", "{0}", "{:.f}", "{:s}", "{:99999999999}", "{:"})
    EXPECT_EQ(count_placeholders(malformed), -1) << malformed;
}

TEST(Format, Tensors) {
  EXPECT_EQ(show<int16_t>("{}", GJ_INT16, {1, 2, 3, 4}, {2, 2}), "[[1, 2], [3, 4]]");
  EXPECT_EQ(show<int16_t>("{}", GJ_INT16, {}, {INT64_MAX, 0}), "[]");
  std::vector<int16_t> many(2000);
  std::iota(many.begin(), many.end(), 0);
  EXPECT_EQ(show("{}", GJ_INT16, many, {2, 1000}),
            "[[0, 1, 2, ..., 997, 998, 999], [1000, 1001, 1002, ..., 1997, 1998, 1999]]");
}

TEST(Sort, IsStableOnEachRow) {
  std::mt19937_64 random(1);
  Context context;
  for (int64_t length : {0, 1, 7, 48, 49, 3000})
    for (uint64_t mask : {0ULL, 3ULL, 0xf0000000ff00ULL, ~0ULL}) {
      std::vector<uint64_t> keys(2 * length);
      std::generate(keys.begin(), keys.end(), [&] { return random() & mask; });
      std::vector<int64_t> order(keys.size());
      ASSERT_EQ(context.runtime->argsort(&context, keys.data(), order.data(), 2, length), GJ_OK);
      for (int64_t start : {int64_t{0}, length}) {
        std::vector<int64_t> expected(length);
        std::iota(expected.begin(), expected.end(), 0);
        std::ranges::sort(expected, {}, [&](int64_t i) { return std::pair(keys[start + i], i); });
        EXPECT_TRUE(std::equal(expected.begin(), expected.end(), order.begin() + start));
      }
    }
}

TEST(Context, CallsItsHooks) {
  Hooks hooks;
  hooks.write = [](Context &context, const char *line, size_t length) {
    static_cast<std::string *>(context.user)->append(line, length);
  };
  hooks.cancelled = [](Context &context) {
    return !static_cast<std::string *>(context.user)->empty();
  };
  std::string printed;
  Context context(&hooks, &printed);
  const gj_runtime &runtime = *context.runtime;
  int32_t seven = 7;
  gj_tensor value{&seven, nullptr, 0, GJ_INT32};

  EXPECT_EQ(runtime.poll(&context), GJ_OK);
  EXPECT_STREQ(context.message(), "");
  runtime.print(&context, "x = {}", &value, 1);
  EXPECT_EQ(printed, "x = 7\n");
  EXPECT_EQ(runtime.poll(&context), GJ_CANCELLED);
  EXPECT_EQ(runtime.fail(&context, GJ_INDEX_ERROR, "a.cpp:3", "no row {}", &value, 1),
            GJ_INDEX_ERROR);
  EXPECT_STREQ(context.message(), "a.cpp:3: no row 7");
  EXPECT_EQ(runtime.call_host(&context, 0, "", nullptr, 0, nullptr, 0), GJ_HOST_ERROR);
}

} // namespace
} // namespace graphjit::runtime
