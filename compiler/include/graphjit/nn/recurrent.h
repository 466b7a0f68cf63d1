// Recurrent layers. Each is one `scan`, so its compile time does not depend on the length.

#pragma once

#include <graphjit/nn/module.h>
#include <graphjit/random.h>

namespace graphjit::nn {

struct RecurrentOptions {
  /// Sequences are `[time, batch..., features]`, and not `[batch..., time, features]`.
  bool time_major = false;
  /// Runs from the last step to the first. Outputs stay in the places of their inputs.
  bool reverse = false;
  DType dtype = float32;
};

/// A gated recurrent unit. With `a = x @ input_weight + bias` and `b = h @ hidden_weight`, each in
/// three parts r, z and n:
///
///     r = sigmoid(a.r + b.r)
///     z = sigmoid(a.z + b.z)
///     n = tanh(a.n + r * (b.n + hidden_bias))
///     h = (1 - z) * n + z * h
class GRAPHJIT_API GRU : public Module {
public:
  GRU(int64_t input_size, int64_t hidden_size, const random::Generator &rng,
      const RecurrentOptions &options = {}, Location where = {});

  /// The state after each step, and the final one. `initial` is zeros if it is empty.
  std::pair<Tensor, Tensor> operator()(const Tensor &sequence, const Tensor &initial = {},
                                       Location where = {}) const;
  /// The state after one more input, `[batch..., features]`.
  Tensor step(const Tensor &x, const Tensor &state, Location where = {}) const;

  /// `[input_size, 3 * hidden_size]`.
  Variable input_weight;
  /// `[hidden_size, 3 * hidden_size]`.
  Variable hidden_weight;
  /// `[3 * hidden_size]`.
  Variable bias;
  /// `[hidden_size]`.
  Variable hidden_bias;

private:
  RecurrentOptions options_;
};

/// A long short-term memory. With `x @ input_weight + h @ hidden_weight + bias` in four parts i, f,
/// g and o, where the bias of f starts as 1:
///
///     c = sigmoid(f) * c + sigmoid(i) * tanh(g)
///     h = sigmoid(o) * tanh(c)
class GRAPHJIT_API LSTM : public Module {
public:
  /// `h` and `c`.
  using State = std::pair<Tensor, Tensor>;

  LSTM(int64_t input_size, int64_t hidden_size, const random::Generator &rng,
       const RecurrentOptions &options = {}, Location where = {});

  /// `h` after each step, and the final state. An empty part of `initial` is zeros.
  std::pair<Tensor, State> operator()(const Tensor &sequence, const State &initial = {},
                                      Location where = {}) const;
  /// The state after one more input, `[batch..., features]`.
  State step(const Tensor &x, const State &state, Location where = {}) const;

  /// `[input_size, 4 * hidden_size]`.
  Variable input_weight;
  /// `[hidden_size, 4 * hidden_size]`.
  Variable hidden_weight;
  /// `[4 * hidden_size]`.
  Variable bias;

private:
  RecurrentOptions options_;
};

} // namespace graphjit::nn
