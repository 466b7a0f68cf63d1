// Learns to balance a pole on a cart by REINFORCE, with the simulator inside the graph.
//
// The whole run is one compiled call: a loop that trains until the pole stays up, around the
// gradient of a batch of episodes, each of which is a loop that ends when its own pole falls.

#include <graphjit/graphjit.h>

using gj::Tensor;
namespace nn = gj::nn;

namespace {

constexpr int kEpisodes = 64;
constexpr int kMaxSteps = 200;
constexpr int kMaxRounds = 100;
constexpr int kTarget = 190;
constexpr double kGravity = 9.8;
constexpr double kForce = 10;
constexpr double kTick = 0.02;
constexpr double kTotalMass = 1.1;
constexpr double kPoleMass = 0.1;
constexpr double kHalfLength = 0.5;

/// `state` is the cart's position and speed, and the pole's angle and its rate.
Tensor advance(const Tensor &state, const Tensor &action) {
  Tensor speed = state[1];
  Tensor rate = state[3];
  Tensor sin = gj::sin(state[2]);
  Tensor cos = gj::cos(state[2]);
  double share = kPoleMass / kTotalMass;
  Tensor push = gj::where(action == 1, kForce, -kForce) / kTotalMass;
  push += share * kHalfLength * rate * rate * sin;
  Tensor turn = (kGravity * sin - cos * push) / (kHalfLength * (4.0 / 3 - share * cos * cos));
  return state + kTick * gj::stack({speed, push - share * kHalfLength * turn * cos, rate, turn});
}

struct Episode {
  Tensor state;
  Tensor logLikelihood = 0.0;
  Tensor steps = 0;
};

Episode play(const nn::Sequential &policy, const gj::random::Generator &rng, const Tensor &start) {
  auto isUp = [](const Episode &e) {
    return e.steps < kMaxSteps && gj::abs(e.state[0]) < 2.4 && gj::abs(e.state[2]) < 0.21;
  };
  auto act = [&](const Episode &e) {
    Tensor logits = policy(e.state);
    Tensor action = rng.categorical(logits);
    return Episode{advance(e.state, action), e.logLikelihood + nn::log_softmax(logits)[action],
                   e.steps + 1};
  };
  return gj::while_loop(isUp, act, Episode{start});
}

} // namespace

int main() {
  gj::random::Generator rng(0);
  nn::Sequential policy{nn::Linear(4, 32, rng), gj::tanh, nn::Linear(32, 2, rng)};
  gj::optim::Adam optimizer(policy, 0.02);

  // A value whose gradient makes the longer episodes likelier, and their mean length.
  auto loss = [&](const nn::Sequential &net) {
    Tensor starts = rng.uniform({kEpisodes, 4}, {.low = -0.05, .high = 0.05});
    Episode all = gj::vmap([&](Tensor start) { return play(net, rng, start); })(starts);
    Tensor advantages = (all.steps - gj::mean(all.steps)) / (gj::std(all.steps) + 1);
    return std::pair(-gj::mean(advantages * all.logLikelihood), gj::mean(all.steps));
  };
  auto isPoor = [](Tensor rounds, Tensor length) {
    return rounds < kMaxRounds && length < kTarget;
  };
  auto improve = [&](Tensor rounds, Tensor) {
    auto [gradients, length] = gj::grad(loss)(policy);
    optimizer.step(gradients);
    gj::print("round {}: the pole stays up for {:.1f} steps", rounds + 1, length);
    return std::pair(rounds + 1, length);
  };
  return gj::while_loop(isPoor, improve, std::pair(0, 0.0)).second >= kTarget ? 0 : 1;
}
