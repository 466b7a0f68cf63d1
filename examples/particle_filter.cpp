// Finds where a plane is from the height of the ground below it, with a particle filter.
//
// The particles are variables, so `update` runs in a compiled loop over a whole flight, and also
// ships as a library that particle_filter.c calls once for each reading.
//
// Usage: particle_filter [libfilter.so]

#include <graphjit/graphjit.h>

using gj::Tensor;

namespace {

constexpr int kParticles = 4096;
constexpr int kSteps = 300;
constexpr double kSpeed = 1.0;
constexpr double kDrift = 0.2;
constexpr double kNoise = 0.3;

Tensor ground(const Tensor &x) {
  return 2 * gj::sin(0.31 * x) + gj::sin(0.73 * x) + gj::sin(0.057 * x);
}

struct Filter {
  Tensor move(const Tensor &x) const {
    return x + rng.normal(x.shape(), {.mean = kSpeed, .stddev = kDrift});
  }

  /// The mean position, and an interval that holds the true one nine times in ten.
  std::pair<Tensor, Tensor> update(const Tensor &height) const {
    Tensor x = move(positions);
    Tensor w = gj::nn::softmax(gj::log(weights) - 0.5 * gj::square((height - ground(x)) / kNoise));
    Tensor mean = gj::average(x, {.weights = w});
    Tensor interval = gj::quantile(rng.choice(x, 200, {.p = w}), gj::asarray({0.05, 0.95}));
    positions.assign(x);
    weights.assign(w);
    // Resampling adds noise, so it waits until the weight lies on few particles.
    auto resample = [&] {
      positions.assign(rng.choice(x, kParticles, {.p = w}));
      weights.assign(1.0 / kParticles);
    };
    gj::cond(1 / gj::sum(w * w) < kParticles / 2, resample, [] {});
    return {mean, interval};
  }

  gj::random::Generator rng{0};
  // At first the plane may be anywhere.
  gj::Variable positions{rng.uniform(kParticles, {.high = 100})};
  gj::Variable weights{gj::full(kParticles, 1.0 / kParticles)};
};

/// The median error, and the share of the steps in which the interval was right.
std::pair<Tensor, Tensor> fly(const Filter &filter, const Tensor &start) {
  auto step = [&](Tensor x, Tensor) {
    x = filter.move(x);
    auto [mean, interval] = filter.update(ground(x) + filter.rng.normal({}, {.stddev = kNoise}));
    return std::pair(x, std::pair(gj::abs(mean - x), interval[0] <= x && x <= interval[1]));
  };
  auto [errors, hits] = gj::scan(step, start, gj::arange(kSteps)).second;
  return {gj::median(errors), gj::mean(hits)};
}

} // namespace

int main(int argc, char **argv) {
  Filter filter;
  if (argc > 1) {
    auto update = gj::jit([&](Tensor height) { return filter.update(height); });
    gj::compile_library(argv[1], {{"update", update.trace(gj::Spec({}))}});
  }
  auto [error, coverage] = gj::jit([&](Tensor x) { return fly(filter, x); })(gj::asarray(42.0));
  gj::print("median error {:.4f}, {:.1f}% within the interval", error, 100 * coverage);
  return error < 0.35 && coverage > 0.7 && coverage < 0.99 ? 0 : 1;
}
