// What Python gives by keyword, or to any tree, C++ can say in the same words.

#include "test/frontend/Expect.h"

namespace graphjit::test {
namespace {

TEST(Keywords, AnAxisGoesByNameOrByPosition) {
  Tensor x = f32({{1, 2}, {3, 4}});
  Tensor firsts = asarray({{0}, {0}});
  EXPECT_EQ(values(take(x, 1, {.axis = 1})), Values({2, 4}));
  EXPECT_EQ(values(take_along_axis(x, firsts.T(), {.axis = 0})), Values({1, 2}));
  EXPECT_EQ(values(put_along_axis(x, firsts.T(), 0, {.axis = 0})), Values({0, 0, 3, 4}));
  EXPECT_EQ(values(flip(x, {.axis = 1})), Values({2, 1, 4, 3}));
  EXPECT_EQ(values(sum(x, {.axis = {0, 1}}) + mean(x, {.axis = 0})), Values({12, 13}));
  EXPECT_EQ(values(flip(x, {0, 1})), Values({4, 3, 2, 1}));
  EXPECT_EQ(values(flip(x, {0})), Values({3, 4, 1, 2}));
  EXPECT_EQ(values(roll(x, 1, {.axis = 0})), Values({3, 4, 1, 2}));
  EXPECT_EQ(values(unstack(x, {.axis = 1})[0]), Values({1, 3}));
  EXPECT_EQ(values(split(x, 2, {.axis = 1})[1]), Values({2, 4}));
  EXPECT_EQ(values(vecdot(x, x, {.axis = 0})), Values({10, 20}));
  EXPECT_EQ(values(nn::softmax(x * 1000, {.axis = 0})), Values({0, 0, 1, 1}));
  EXPECT_EQ(values(amax(x, {.axis = 1}) + amin(x, 0)), Values({3, 6}));
  EXPECT_EQ(values(x.mT()), Values({1, 3, 2, 4}));
  EXPECT_EQ(repeat(x, 2, {.axis = 1}).shape(), Shape({2, 4}));
  EXPECT_EQ(squeeze(expand_dims(firsts, {.axis = 0}), {.axis = 2}).shape(), Shape({1, 2}));
}

TEST(Keywords, OfCompilingAndDifferentiating) {
  auto total = jit([](Tensor x) { return sum(x); },
                   {.input_specs = {Spec({"n"})}, .device = "cpu", .fast_math = true});
  EXPECT_EQ(values(total(ones({2})) + total(ones({3}))), Values({5}));
  EXPECT_EQ(total.compile_count(), 1);

  auto product = [](Tensor x, Tensor y) { return std::pair(x * y, x + y); };
  auto [gradient, aux] = grad(product, 1, {.has_aux = true})(2.0, 3.0);
  EXPECT_EQ(values(stack({gradient, aux})), Values({2, 5}));
  auto alone = grad([](Tensor x) { return x; }, 0, {.has_aux = true});
  EXPECT_THAT(raised<TypeError>([&] { alone(1.0); }), says("must return a pair"));
}

TEST(Keywords, VariablesAreTakenAloneOrTogether) {
  Variable w(array({1, 2}), {.name = "w", .trainable = false, .dtype = float64});
  EXPECT_EQ(to_string(w.dtype()) + w.device(), "float64cpu");
  EXPECT_EQ(values(w[1] * w.size() + w.ndim()), Values({5}));

  nn::Module model;
  model.add("w", w);
  for (const auto &seen :
       {snapshot(w), snapshot({w}), snapshot(model), snapshot(model.variables())})
    EXPECT_EQ(values(seen.at(0)), Values({1, 2}));
  EXPECT_THAT(raised<Error>([&] { check(w < 0); }), says(here(), "the check failed"));
}

TEST(Keywords, CollectivesTakeTrees) {
  Gradients tree{{"a", f32({1, 2})}};
  EXPECT_EQ(distributed::all_gather(tree).at("a").shape(), Shape({1, 2}));
  EXPECT_EQ(values(distributed::broadcast(tree).at("a")), Values({1, 2}));
  distributed::send(std::pair(f32({3}), f32({4, 5})), 0);
  auto [first, second] = distributed::recv(std::pair(Spec({1}), Spec({"n"})), 0);
  EXPECT_EQ(values(concat({first, second})), Values({3, 4, 5}));
}

TEST(Keywords, OfDatasetsAndStrings) {
  auto words = data::from_tensor_slices(std::vector<std::string>{"a", "b"}).batch(2);
  auto endless = words.repeat({.with_epoch = true}).skip(3).iterator();
  auto [epoch, batch] = endless.next();
  EXPECT_EQ(epoch.item<int>(), 3);
  EXPECT_THAT(batch.to_vector<std::string>(), testing::ElementsAre("a", "b"));
}

/// A class that keeps its tensor to itself.
class Scaled {
public:
  explicit Scaled(Tensor value, int factor) : value(std::move(value)), factor(factor) {}
  Tensor get() const { return value * factor; }

private:
  friend TreeNode<Scaled>;
  Tensor value;
  int factor;
};

} // namespace
} // namespace graphjit::test

template <>
struct gj::TreeNode<gj::test::Scaled> {
  static void write(TreeWriter &writer, const test::Scaled &scaled) {
    writer.write<Tensor>("value", scaled.value);
    writer.write<int>(scaled.factor);
  }
  static test::Scaled read(TreeReader &reader) {
    Tensor value = reader.read<Tensor>();
    return test::Scaled(value, reader.read<int>());
  }
};

TEST(Keywords, AClassBecomesATreeThroughThePublicNames) {
  auto get = gj::jit([](const gj::test::Scaled &scaled) { return scaled.get(); });
  EXPECT_EQ(get(gj::test::Scaled(gj::asarray(2), 3)).item<int>(), 6);
}
