// The stages of the runtime library, with no compiler. This is the suite for ThreadSanitizer.

#include "runtime/base/Waiting.h"
#include "runtime/core/Allocator.h"
#include "runtime/data/Iterator.h"
#include "runtime/data/Queue.h"
#include "runtime/data/Sources.h"
#include "runtime/data/Stages.h"
#include "runtime/hostcalls/Host.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <future>
#include <numeric>

namespace graphjit::runtime {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Numbers = std::vector<int64_t>;

/// More than one, whatever the machine has.
const int has_threads = setenv("GRAPHJIT_NUM_THREADS", "4", 0);

constexpr int64_t failed = -1;

int64_t first_of(const Item &item) {
  return item.failure ? failed : *reinterpret_cast<const int64_t *>(item.parts[0].data());
}

/// All the numbers of up to `limit` elements.
Numbers drain(Iterator &iterator, int64_t limit = INT64_MAX) {
  Numbers numbers;
  for (Item item; limit-- > 0 && iterator.next(item);) {
    if (item.failure)
      numbers.push_back(failed);
    else
      for (const Array &part : item.parts)
        std::copy_n(reinterpret_cast<const int64_t *>(part.data()), element_count(part.view()),
                    std::back_inserter(numbers));
  }
  return numbers;
}

Numbers drain(const DatasetRef &dataset) { return drain(*make<Iterator>(dataset)); }

DatasetRef upto(int64_t count) { return range(0, 1, count); }

/// An element fails where `function` gives `failed`.
DatasetRef mapped(DatasetRef input, std::function<int64_t(const Item &)> function) {
  auto call = [function = std::move(function)](const Item &element, Item &result) {
    if (int64_t value = function(element); value == failed)
      result.failure = fail({.status = GJ_VALUE_ERROR, .message = "bad", .is_skippable = true});
    else
      result.parts.emplace_back(value);
  };
  return map(std::move(input), {call}, {{GJ_INT64}});
}

DatasetRef spoilt(DatasetRef input, int64_t bad) {
  return mapped(std::move(input), [bad](const Item &item) {
    return first_of(item) == bad ? failed : first_of(item);
  });
}

TEST(Pipeline, AParallelMapKeepsTheOrder) {
  Numbers expected(20'000);
  std::iota(expected.begin(), expected.end(), 1);
  auto increment = [](const Item &item) { return first_of(item) + 1; };
  EXPECT_EQ(drain(prefetch(batch(mapped(upto(20'000), increment), 64, false), 2)), expected);
}

TEST(Pipeline, EachOrderOfAWholeShuffleIsAsLikely) {
  std::map<Numbers, int> counts;
  for (uint64_t seed = 0; seed < 2400; ++seed)
    ++counts[drain(shuffle(upto(4), 4, seed))];
  ASSERT_EQ(counts.size(), 24U);
  for (const auto &[order, count] : counts)
    EXPECT_NEAR(count, 100, 40);
}

TEST(Pipeline, StateResumesAtEveryPosition) {
  auto noise = [](const Item &item) { return static_cast<int64_t>(item.key >> 40); };
  auto is_odd = [](const Item &item, Item &verdict) {
    *verdict.parts.emplace_back(GJ_BOOL, Dims()).data() = static_cast<char>(first_of(item) % 2);
  };
  auto expand = [](Item &item) {
    return prefetch(range(10 * first_of(item), 1, first_of(item)), 1);
  };
  for (const DatasetRef &dataset : {
           prefetch(batch(mapped(repeat(shuffle(upto(9), 9, {}), 3, false), noise), 2, false), 3),
           repeat(shuffle(filter(spoilt(upto(20), 7), {is_odd}), 4, {}), 2, true),
           repeat(cache(shuffle(upto(6), 3, {})), 2, false),
           zip({select("shard", spoilt(upto(30), 4), 1, 3, {}), repeat(upto(4), {}, false)}),
           skip_errors(batch(spoilt(interleave(upto(6), expand, {{GJ_INT64}}, 3, 2), 31), 2, true)),
       }) {
    SCOPED_TRACE(dataset->describe());
    Ref<Iterator> reader = make<Iterator>(dataset);
    std::vector<std::string> states{reader->save()};
    std::vector<Numbers> elements;
    while (!elements.emplace_back(drain(*reader, 1)).empty())
      states.push_back(reader->save());
    ASSERT_GT(states.size(), 5U);
    for (size_t position = 0; position < states.size(); ++position) {
      Ref<Iterator> resumed = make<Iterator>(dataset);
      resumed->restore(states[position]);
      for (size_t i = position; i < elements.size(); ++i)
        ASSERT_EQ(drain(*resumed, 1), elements[i]) << "from " << position;
    }
  }
}

TEST(Pipeline, DamagedStateChangesNothing) {
  Ref<Iterator> iterator = make<Iterator>(select("take", repeat(upto(5), {}, false), 0, 1, 3));
  std::string state = iterator->save();
  drain(*iterator, 1);
  for (size_t i = 0; i < state.size(); ++i) {
    std::string flipped = state;
    flipped[i] ^= 1;
    EXPECT_THROW(iterator->restore(flipped), Archive::Refusal);
    EXPECT_THROW(iterator->restore(state.substr(0, i)), Archive::Refusal);
  }
  EXPECT_THROW(iterator->restore(make<Iterator>(upto(5))->save()), Archive::Refusal);
  EXPECT_THAT(drain(*iterator), ElementsAre(1, 2));
}

TEST(Pipeline, AFailureKeepsItsPlaceInAZip) {
  EXPECT_THAT(drain(skip_errors(zip({spoilt(upto(3), 1), range(10, 1, 3)}))),
              ElementsAre(0, 10, 2, 12));
  // After a batch it has no place, and skipping it would pair the wrong elements.
  EXPECT_THAT(drain(skip_errors(zip({batch(spoilt(upto(4), 1), 2, false), upto(2)}))),
              ElementsAre(failed));
}

TEST(Pipeline, ThreadsShareAnIteratorWhileItIsSavedAndMeasured) {
  Ref<Iterator> iterator = make<Iterator>(prefetch(mapped(upto(4000), first_of), 8));
  std::vector<std::future<Numbers>> shares;
  shares.reserve(20);
  for (int i = 0; i < 20; ++i)
    shares.push_back(std::async(std::launch::async, [&] { return drain(*iterator); }));
  for (int i = 0; i < 20; ++i) {
    iterator->save();
    iterator->stats();
  }
  Numbers all;
  for (auto &share : shares)
    std::ranges::copy(share.get(), std::back_inserter(all));
  std::ranges::sort(all);
  EXPECT_EQ(all, drain(upto(4000)));
  for (const StageStats &stage : iterator->stats().stages)
    EXPECT_EQ(stage.elements, 4000) << stage.name;
}

TEST(Pipeline, AnInterruptionLosesNothing) {
  DatasetRef dataset =
      batch(zip({shuffle(mapped(upto(3000), first_of), 50, 1), prefetch(upto(3000), 2)}), 7, false);
  Ref<Iterator> iterator = make<Iterator>(dataset);
  Numbers numbers;
  int asked = 0;
  int interruptions = 0;
  {
    auto now_and_then = [&] { return ++asked % 3 == 0; };
    InterruptScope scope(now_and_then);
    for (size_t before = -1; before != numbers.size();) {
      try {
        Numbers element = drain(*iterator, 1);
        before = numbers.size();
        std::ranges::copy(element, std::back_inserter(numbers));
      } catch (const Interrupted &) {
        ++interruptions;
      }
    }
  }
  EXPECT_GT(interruptions, 0);
  EXPECT_EQ(numbers, drain(dataset));
}

TEST(Pipeline, WorkInFlightIsBounded) {
  std::atomic<int64_t> furthest = 0;
  auto megabyte = [&](const Item &element, Item &result) {
    ++furthest;
    result.parts.emplace_back(GJ_UINT8, Dims{1 << 20});
  };
  Ref<Iterator> iterator =
      make<Iterator>(prefetch(map(upto(1'000'000), {megabyte}, {{GJ_UINT8, {1 << 20}}}), 2));
  Item item;
  for (int i = 1; i <= 200; ++i) {
    ASSERT_TRUE(iterator->next(item));
    ASSERT_LE(furthest, i + 2 + 4 * 4 + 1);
  }
}

TEST(Pipeline, AnIteratorEndsWhileItsThreadSearchesForEver) {
  auto only_first = [](const Item &item, Item &verdict) {
    *verdict.parts.emplace_back(GJ_BOOL, Dims()).data() = first_of(item) == 0 ? 1 : 0;
  };
  EXPECT_THAT(drain(*make<Iterator>(prefetch(filter(upto(INT64_MAX), {only_first}), 2)), 1),
              ElementsAre(0));
}

TEST(Queue, PassesEveryElementOnceAndThenItsReason) {
  Queue queue({{GJ_INT64}}, 3);
  auto consume = [&](int64_t count) {
    int64_t sum = 0;
    while (true) {
      Arrays parts;
      if (Failure failure = queue.get(parts, count))
        return std::pair(sum, failure->message);
      const auto *numbers = reinterpret_cast<const int64_t *>(parts[0].data());
      sum += std::accumulate(numbers, numbers + element_count(parts[0].view()), int64_t{0});
    }
  };
  // One of them asks for more than the queue has room for.
  std::array consumers{std::async(std::launch::async, consume, -1),
                       std::async(std::launch::async, consume, 5)};
  auto produce = [&] {
    for (int64_t i = 1; i <= 500; ++i)
      ASSERT_FALSE(queue.put({Array(i)}, false));
  };
  {
    std::array producers{std::jthread(produce), std::jthread(produce)};
  }
  queue.close(fail({GJ_VALUE_ERROR, "the miner failed"}));
  int64_t total = 0;
  for (auto &consumer : consumers) {
    auto [sum, reason] = consumer.get();
    total += sum;
    EXPECT_EQ(reason, "the miner failed");
  }
  EXPECT_EQ(total, 500 * 501);
}

/// This is all that a program needs to give an iterator to a compiled library.
TEST(Host, ServesAnIteratorThroughTheAbi) {
  Host host;
  Hooks hooks{.call_host = [](Context &context, auto... arguments) {
    return static_cast<Host *>(context.user)->call(context, arguments...);
  }};
  Context context(&hooks, &host);
  Ref<Iterator> iterator = make<Iterator>(range(7, 1, 1));
  const gj_handle *handle = iterator.get();
  int64_t one = 1;
  int64_t dtype = GJ_INT64;
  std::array<gj_tensor, 3> inputs{{{static_cast<void *>(&handle), nullptr, 0, GJ_INT64},
                                   {&one, nullptr, 0, GJ_INT64},
                                   {&dtype, &one, 1, GJ_INT64}}};
  std::array<gj_tensor, 2> results{{{.dtype = GJ_BOOL}, {.dtype = GJ_INT64}}};
  auto next = [&] {
    return context.runtime->call_host(&context, GJ_NEXT, "a.py:3", inputs.data(), 3, results.data(),
                                      2);
  };
  ASSERT_EQ(next(), GJ_OK);
  EXPECT_EQ(*static_cast<int64_t *>(results[1].data), 7);
  for (const gj_tensor &result : results)
    release(result.data);
  EXPECT_EQ(next(), GJ_END_OF_DATA);
  EXPECT_THAT(context.message(), HasSubstr("a.py:3: next: the iterator has no more"));
}

} // namespace
} // namespace graphjit::runtime
