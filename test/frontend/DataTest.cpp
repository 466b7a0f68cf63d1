// The C++ side of the input pipeline. test/python has the formats and the stages in depth.

#include <graphjit/graphjit.h>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <future>

namespace {

using gj::Tensor;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::vector<int64_t> numbersOf(const gj::data::Dataset<Tensor> &dataset) {
  std::vector<int64_t> numbers;
  for (const Tensor &element : dataset)
    std::ranges::copy(element.to_vector<int64_t>(), std::back_inserter(numbers));
  return numbers;
}

struct Scratch {
  ~Scratch() { std::filesystem::remove(path); }
  std::string path = testing::TempDir() + "graphjit-data-" + std::to_string(getpid());
};

TEST(Data, RecordsGoThroughAPipelineIntoACompiledLoop) {
  Scratch file;
  gj::io::TFRecordWriter writer(file.path, {.compression = "gzip"});
  for (int i = 0; i < 10; ++i)
    writer.write(
        gj::io::serialize_example({{"n", i}, {"kind", gj::asarray(i % 2 ? "odd" : "even")}}));
  writer.close();

  gj::io::Features schema{{"n", {{}, gj::int64}},
                          {"kind", {{}, gj::string}},
                          {"weight", {{}, gj::float32, {.default_value = 0.5}}}};
  auto batches = gj::data::tfrecords(file.path)
                     .shuffle(4, {.seed = 1})
                     .map([&](Tensor record) { return gj::io::parse_example(record, schema); })
                     .filter([](gj::io::Example row) { return row["kind"] == "odd"; })
                     .map([](gj::io::Example row) { return std::pair(row["n"], row["weight"]); })
                     .batch(2)
                     .prefetch(2);
  for (bool interpret : {false, true}) {
    auto total = gj::jit(
        [&] {
          return batches.reduce(
              0, [](Tensor sum, auto batch) { return sum + gj::sum(batch.first * batch.second); });
        },
        {.interpret = interpret});
    EXPECT_EQ(total().item<float>(), 12.5);
    EXPECT_EQ(total().item<float>(), 12.5);
  }
}

TEST(Data, ElementsKeepTheirNesting) {
  auto named = gj::data::from_tensor_slices(
      std::tuple(std::vector<std::string>{"a", "b", "c"}, std::vector{1.0F, 2.0F, 3.0F}));
  std::string seen;
  for (const auto &[epoch, pair] : named.zip(gj::data::range(2)).repeat(2, {.with_epoch = true}))
    seen += to_string(epoch) + std::get<0>(pair.first).item<std::string>() +
            to_string(pair.second) + " ";
  EXPECT_EQ(seen, "0a0 0b1 1a0 1b1 ");

  gj::Variable sum(0.0F);
  named.for_each([&](Tensor name, Tensor x) { sum.assign_add(gj::where(name != "b", x, 0)); });
  EXPECT_EQ(sum.value().item<float>(), 4);

  Scratch file;
  std::ofstream(file.path) << "z;a\n1,5;x\n";
  gj::io::Example row = gj::data::csv(file.path).iterator().next();
  EXPECT_EQ(row["z"].item<float>(), 1.5);
  EXPECT_EQ(row["a"].item<std::string>(), "x");
}

TEST(Data, GeneratorsInterleaveAndPad) {
  auto upto = [](Tensor limit) {
    auto make = [limit] {
      return [limit, i = 0]() mutable -> std::optional<Tensor> {
        return ++i > limit.item<int>() ? std::nullopt : std::optional(gj::arange(1, i + 1));
      };
    };
    return gj::data::from_generator(make, gj::Spec({gj::dynamic_size}, gj::int64));
  };
  EXPECT_THAT(numbersOf(gj::data::range(2, 0, -1).interleave(upto).padded_batch(3)),
              ElementsAre(1, 0, 1, 0, 1, 2));
}

TEST(Data, AnIteratorIsAnInputOfACompiledFunction) {
  using Iterator = gj::data::Iterator<Tensor>;
  auto twice = gj::jit([](const Iterator &iterator) { return 2 * iterator.next(); });
  Iterator first = gj::data::range(1, 2).iterator();
  std::string start = first.state();
  EXPECT_EQ(twice(first).item<int>(), 2);
  EXPECT_THROW(twice(first), gj::EndOfData);
  EXPECT_EQ(twice(gj::data::range(5, 9).iterator()).item<int>(), 10);
  first.restore(start);
  EXPECT_EQ(twice(first).item<int>(), 2);
  EXPECT_EQ(twice.compile_count(), 1);
}

TEST(Data, AProducersErrorReachesTheConsumer) {
  gj::data::Queue queue(gj::Spec({}, gj::int64), 2);
  auto produce = gj::jit([&] { gj::fori_loop(0, 5, [&](Tensor i) { queue.put(12 % (3 - i)); }); });
  auto producer = std::async(std::launch::async, produce);
  EXPECT_THAT(queue.get_many(3).to_vector<int>(), ElementsAre(0, 0, 0));
  EXPECT_THROW(queue.get(), gj::ZeroDivisionError);
  EXPECT_THROW(producer.get(), gj::ZeroDivisionError);
}

TEST(Data, Refusals) {
  auto numbers = gj::data::range(3);
  EXPECT_THAT([&] { gj::jit([&] { numbersOf(numbers); })(); },
              ThrowsMessage<gj::TypeError>(HasSubstr("use for_each or reduce")));
  EXPECT_THAT([] { gj::data::files("/no/such/*.png"); },
              ThrowsMessage<gj::FileNotFoundError>(HasSubstr("DataTest.cpp")));
  EXPECT_THROW(gj::asarray("a") + gj::asarray("b"), gj::TypeError);
  EXPECT_THROW(gj::asarray({"a", "b"}).to_vector<int>(), gj::TypeError);

  gj::data::Queue empty(gj::Spec({}, gj::int64), 1);
  gj::CancelScope soon(std::chrono::milliseconds(1));
  EXPECT_THROW(empty.get(), gj::Cancelled);
}

TEST(Saving, ATreeNamesItsLeaves) {
  gj::random::Generator rng(0);
  gj::nn::Linear layer(2, 2, rng);
  std::vector<gj::Variable> list{gj::Variable(gj::asarray(1)), gj::Variable(gj::asarray(2))};
  Scratch file;
  gj::save_checkpoint(file.path, {{"a", {{"layer", layer}, {"rng", rng}}}, {"list", list}});
  using testing::Key;
  EXPECT_THAT(gj::load_checkpoint(file.path),
              ElementsAre(Key("a.layer.bias"), Key("a.layer.weight"), Key("a.rng"), Key("list.0"),
                          Key("list.1")));
  gj::Restored restored = gj::load_checkpoint(file.path, {{"0", list[1]}, {"1", gj::asarray(0)}},
                                              {.allow_unexpected = true, .rename = {{"list", ""}}});
  EXPECT_EQ(list[1].value().item<int>(), 1);
  EXPECT_EQ(restored.tensors.at("1").item<int>(), 2);
}

TEST(Saving, AProgramKeepsItsKeysAndStaticArguments) {
  using Named = std::map<std::string, Tensor>;
  auto f = gj::jit([](Tensor x, bool negate) { return Named{{"y", negate ? -x : x}}; });
  Scratch file;
  Tensor x = gj::asarray(2.0f);
  gj::save(file.path, {{"f", f.trace(x, true)}});
  gj::GraphOf<Named> loaded(gj::load(file.path).at("f"));
  EXPECT_EQ(loaded(x, true).at("y").item<float>(), -2);
  EXPECT_THAT([&] { loaded(x, false); }, ThrowsMessage<gj::TypeError>(HasSubstr("static")));
}

} // namespace
