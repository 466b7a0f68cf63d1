// Fits a small net to a sine, and saves three graphs that share its variables. It then prints what
// serve.c should.
//
// Usage: train MODEL.gjit

#include <graphjit/graphjit.h>

#include <cstdio>

using gj::Tensor;

namespace {

struct Net : gj::nn::Module {
  explicit Net(const gj::random::Generator &rng)
      : hidden(add("hidden", gj::nn::Linear(1, 16, rng))),
        head(add("head", gj::nn::Linear(16, 1, rng))) {}

  Tensor operator()(const Tensor &x) const { return head(gj::tanh(hidden(x))); }

  gj::nn::Linear hidden;
  gj::nn::Linear head;
};

Tensor loss(const Net &net, const Tensor &x, const Tensor &y) {
  return gj::mean(gj::square(net(x) - y));
}

void show(const Tensor &values) {
  for (float value : values.to_vector<float>())
    std::printf("%.9g\n", value);
}

void train(const std::string &path) {
  Net net(gj::random::Generator(0));
  gj::optim::Adam adam(net, 0.02);
  auto step = [&](Tensor x, Tensor y) {
    auto [value, gradients] = gj::value_and_grad(loss)(net, x, y);
    adam.step(gradients);
    return value;
  };

  Tensor xs = gj::reshape(gj::linspace(-3, 3, 64), {64, 1});
  auto batches = gj::data::from_tensor_slices(std::pair(xs, gj::sin(xs)))
                     .shuffle({.seed = 0})
                     .repeat()
                     .batch(16, {.drop_remainder = true})
                     .iterator();
  auto fit = gj::jit([&](decltype(batches) source, Tensor steps) {
               auto next = [&](Tensor, Tensor) { return std::apply(step, source.next()); };
               return gj::fori_loop(0, steps, next, 0.0);
             }).trace(batches, 1);
  fit(batches, 2000);

  gj::Spec rows({"rows", 1});
  auto predict = gj::jit([&](Tensor x) { return net(x); }).trace(rows);
  auto one_step = gj::jit(step).trace(rows, rows);
  gj::save(path, {{"predict", predict}, {"step", one_step}, {"fit", fit}},
           {.variables = {{"net", net}, {"adam", adam}}});

  Tensor x = gj::asarray({{-1.5f}, {0.5f}, {2.0f}});
  show(predict(x));
  show(one_step(x, gj::zeros_like(x)));
  show(predict(x));
}

} // namespace

int main(int argc, char **argv) try {
  train(argc > 1 ? argv[1] : "curve.gjit");
} catch (const gj::Error &error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
