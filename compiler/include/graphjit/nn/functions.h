// Activations, normalisation, dropout and attention, as plain functions.

#pragma once

#include <graphjit/ops/elementwise.h>
#include <graphjit/ops/options.h>
#include <graphjit/random.h>

namespace graphjit::nn {

using graphjit::sigmoid;
using graphjit::tanh;

/// `max(x, 0)`, with a gradient of 0 at 0.
GRAPHJIT_API Tensor relu(const Operand &x);
/// `relu`, but at most 6.
GRAPHJIT_API Tensor relu6(const Operand &x);
/// `x` if it is positive, otherwise `negative_slope * x`.
GRAPHJIT_API Tensor leaky_relu(const Operand &x, double negative_slope = 0.01);
/// `x` if it is positive, otherwise `alpha * (exp(x) - 1)`.
GRAPHJIT_API Tensor elu(const Operand &x, double alpha = 1);
/// `x` times the normal distribution function at `x`.
GRAPHJIT_API Tensor gelu(const Operand &x);
/// The usual approximation of `gelu` through `tanh`.
GRAPHJIT_API Tensor gelu_tanh(const Operand &x);
/// `x * sigmoid(x)`.
GRAPHJIT_API Tensor silu(const Operand &x);
/// `log(1 + exp(x))`, without overflow.
GRAPHJIT_API Tensor softplus(const Operand &x);
/// `log(sigmoid(x))`, without underflow.
GRAPHJIT_API Tensor log_sigmoid(const Operand &x);
/// `exp(x)`, scaled to sum to 1 along axes.
GRAPHJIT_API Tensor softmax(const Operand &x, const AxesOptions &options);
template <typename = void>
Tensor softmax(const Operand &x, const Axes &axis = -1) {
  return softmax(x, AxesOptions{.axis = axis});
}
/// `log(softmax(x))`, without underflow.
GRAPHJIT_API Tensor log_softmax(const Operand &x, const AxesOptions &options);
template <typename = void>
Tensor log_softmax(const Operand &x, const Axes &axis = -1) {
  return log_softmax(x, AxesOptions{.axis = axis});
}

struct NormalizeOptions {
  /// Multiplies the result, if given.
  Tensor scale{};
  /// Is added to the result, if given.
  Tensor bias{};
  Axes axis = -1;
  double eps = 1e-5;
};
/// `x` less its mean, divided by its standard deviation.
GRAPHJIT_API Tensor layer_norm(const Tensor &x, const NormalizeOptions &options = {},
                               Location where = {});
/// `x` divided by the root of its mean square.
GRAPHJIT_API Tensor rms_norm(const Tensor &x, const NormalizeOptions &options = {},
                             Location where = {});

/// Zeroes each element with probability `rate`, and scales the others to keep the mean.
GRAPHJIT_API Tensor dropout(const Tensor &x, double rate, const random::Generator &rng,
                            Location where = {});

struct AttentionOptions {
  /// Broadcast to `[..., queries, keys]`: booleans that are true where a key is seen, or floats to
  /// add to the scores.
  Tensor mask{};
  /// Whether query `i` sees only the keys up to `i`.
  bool causal = false;
  /// By default, one over the root of the number of features.
  std::optional<double> scale{};
};
/// `softmax(query @ key.T * scale) @ value` on `[..., length, features]`. A query that sees no key
/// gives zeros.
GRAPHJIT_API Tensor attention(const Tensor &query, const Tensor &key, const Tensor &value,
                              const AttentionOptions &options = {}, Location where = {});

} // namespace graphjit::nn
