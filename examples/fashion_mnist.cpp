// Trains a GRU on Fashion-MNIST, reading each image row by row. The whole run is one compiled call:
// a loop over epochs that stops on validation accuracy, a loop over batches, a scan over the rows,
// and a branch that skips a step whose gradient is not finite.
//
// Usage: fashion_mnist [folder of the four IDX files]

#include <graphjit/graphjit.h>

#include <chrono>
#include <cstdio>

using gj::Tensor;

namespace {

constexpr int kBatchSize = 100;
constexpr int kValidationSize = 10'000;
constexpr int kMaxEpochs = 12;
constexpr double kTargetAccuracy = 0.875;

/// One example or a batch of them. Pixels stay bytes until the model needs them.
struct Examples {
  Tensor images;
  Tensor labels;
};
using Dataset = gj::data::Dataset<Examples>;

Dataset load(const std::string &prefix) {
  return gj::data::from_tensor_slices(Examples{gj::io::read_idx(prefix + "-images-idx3-ubyte.gz"),
                                               gj::io::read_idx(prefix + "-labels-idx1-ubyte.gz")});
}

Dataset in_batches(const Dataset &data) { return data.batch(kBatchSize, {.drop_remainder = true}); }

struct Classifier : gj::nn::Module {
  explicit Classifier(const gj::random::Generator &rng)
      : gru(add("gru", gj::nn::GRU(28, 128, rng))),
        head(add("head", gj::nn::Linear(128, 10, rng))) {}

  Tensor operator()(const Tensor &images) const {
    auto [outputs, last] = gru(images / 127.5 - 1);
    return head(last);
  }

  gj::nn::GRU gru;
  gj::nn::Linear head;
};

Tensor loss(const Classifier &model, const Examples &batch) {
  return gj::nn::cross_entropy(model(batch.images), batch.labels);
}

Tensor accuracy(const Classifier &model, const Dataset &data) {
  Dataset batches = in_batches(data);
  Tensor correct = batches.reduce(0, [&](Tensor count, Examples batch) {
    return count + gj::sum(gj::argmax(model(batch.images), 1) == batch.labels);
  });
  return correct / (batches.size().value() * kBatchSize);
}

/// Seconds on the host's clock, read when the compiled program gets here.
Tensor now() {
  auto read = [] {
    auto time = std::chrono::steady_clock::now().time_since_epoch();
    return gj::asarray(std::chrono::duration<double>(time).count(), gj::float64);
  };
  return gj::callback(read, gj::Spec({}, gj::float64));
}

float train(const Dataset &known, const Dataset &test) {
  gj::random::Generator rng(0);
  Classifier model(rng);
  gj::optim::Adam adam(model, {.learning_rate = gj::optim::exponential_decay(5e-3, 0.6, 500)});

  int64_t split = known.size().value() - kValidationSize;
  Dataset validation = known.skip(split);
  auto batches = in_batches(known.take(split).shuffle({.seed = 0})).repeat().iterator();

  auto run_epoch = [&] {
    int64_t steps = split / kBatchSize;
    Tensor total = gj::fori_loop(
        0, steps,
        [&](Tensor i, Tensor sum) {
          auto [value, gradients] = gj::value_and_grad(loss)(model, batches.next());
          gj::cond(
              gj::isfinite(gj::optim::global_norm(gradients)), [&] { adam.step(gradients); },
              [&] { gj::print("skipped batch {}: its gradient is not finite", i); });
          return sum + value;
        },
        0);
    return total / steps;
  };

  auto run = gj::jit([&] {
    gj::while_loop(
        [](Tensor epoch, Tensor score) { return epoch <= kMaxEpochs && score < kTargetAccuracy; },
        [&](Tensor epoch, Tensor score) {
          Tensor start = now();
          Tensor mean_loss = run_epoch();
          score = accuracy(model, validation);
          gj::print("epoch {}: loss {:.3f}, validation accuracy {:.1f}%, {:.2f} s", epoch,
                    mean_loss, 100 * score, now() - start);
          return std::pair(epoch + 1, score);
        },
        std::pair(1, 0.0));
    return accuracy(model, test);
  });
  return run().item<float>();
}

} // namespace

int main(int argc, char **argv) try {
  std::string folder = argc > 1 ? argv[1] : "/usr/share/datasets/fashion-mnist";
  std::printf("test accuracy: %.1f%%\n",
              100 * train(load(folder + "/train"), load(folder + "/t10k")));
} catch (const gj::Error &error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
