#include "compiler/frontend/nn/Common.h"

#include <graphjit/nn/functions.h>
#include <graphjit/transforms.h>

#include <cmath>

namespace graphjit::nn {

using namespace detail;

namespace {

/// `x` less its maximum along `axis`, which changes no softmax and keeps `exp` from overflowing.
Tensor belowPeak(const Tensor &x, const Axes &axis) {
  return x - max(stop_gradient(x), {.axis = axis, .keepdims = true, .initial = -inf});
}

Tensor scaleToUnit(const Tensor &x, const Tensor &centered, const NormalizeOptions &options) {
  Tensor result = centered * rsqrt(mean(square(centered), options.axis, true) + options.eps);
  if (options.scale.has_value())
    result *= options.scale;
  if (options.bias.has_value())
    result += options.bias;
  return narrowedLike(x, result);
}

} // namespace

Tensor relu(const Operand &x) {
  OpScope scope("relu", x.where);
  return where(x <= 0, 0, x);
}

Tensor relu6(const Operand &x) {
  OpScope scope("relu6", x.where);
  return where(x >= 6, 6, relu(x));
}

Tensor leaky_relu(const Operand &x, double negative_slope) {
  OpScope scope("leaky_relu", x.where);
  return where(x > 0, x, negative_slope * x);
}

Tensor elu(const Operand &x, double alpha) {
  OpScope scope("elu", x.where);
  Tensor isPositive = x > 0;
  return where(isPositive, x, alpha * expm1(where(isPositive, 0, x)));
}

Tensor gelu(const Operand &x) {
  OpScope scope("gelu", x.where);
  Tensor wide = widened(x.tensor);
  return narrowedLike(x.tensor, 0.5 * wide * (1 + erf(wide * std::sqrt(0.5))));
}

Tensor gelu_tanh(const Operand &x) {
  OpScope scope("gelu_tanh", x.where);
  Tensor wide = widened(x.tensor);
  Tensor inner = std::sqrt(2 / pi) * (wide + 0.044715 * wide * wide * wide);
  return narrowedLike(x.tensor, 0.5 * wide * (1 + tanh(inner)));
}

Tensor silu(const Operand &x) {
  OpScope scope("silu", x.where);
  return x * sigmoid(x);
}

Tensor softplus(const Operand &x) {
  OpScope scope("softplus", x.where);
  return logaddexp(x, 0);
}

Tensor log_sigmoid(const Operand &x) {
  OpScope scope("log_sigmoid", x.where);
  return -softplus(-1.0 * x);
}

Tensor softmax(const Operand &x, const AxesOptions &options) {
  OpScope scope("softmax", x.where);
  Tensor weights = exp(belowPeak(widened(x.tensor), options.axis));
  return narrowedLike(x.tensor, weights / sum(weights, options.axis, true));
}

Tensor log_softmax(const Operand &x, const AxesOptions &options) {
  OpScope scope("log_softmax", x.where);
  Tensor shifted = belowPeak(widened(x.tensor), options.axis);
  return narrowedLike(x.tensor, shifted - log(sum(exp(shifted), options.axis, true)));
}

Tensor layer_norm(const Tensor &x, const NormalizeOptions &options, Location where) {
  OpScope scope("layer_norm", where);
  Tensor wide = widened(x);
  return scaleToUnit(x, wide - mean(wide, options.axis, true), options);
}

Tensor rms_norm(const Tensor &x, const NormalizeOptions &options, Location where) {
  OpScope scope("rms_norm", where);
  return scaleToUnit(x, widened(x), options);
}

Tensor dropout(const Tensor &x, double rate, const random::Generator &rng, Location location) {
  OpScope scope("dropout", location);
  requireFraction(rate, "the rate");
  if (rate == 0)
    return x;
  return where(rng.bernoulli(rate, x.shape()), 0, x * (rate == 1 ? 0 : 1 / (1 - rate)));
}

Tensor attention(const Tensor &query, const Tensor &key, const Tensor &value,
                 const AttentionOptions &options, Location location) {
  OpScope scope("attention", location);
  auto differ = [](const Size &lhs, const Size &rhs) {
    return lhs.is_static() && rhs.is_static() && lhs != rhs;
  };
  if (std::min({query.ndim(), key.ndim(), value.ndim()}) < 2 ||
      differ(query.size(-1), key.size(-1)) || differ(key.size(-2), value.size(-2)))
    fail<ValueError>("needs the shapes [..., queries, features], [..., keys, features] and "
                     "[..., keys, any], but got ",
                     query.shape(), ", ", key.shape(), " and ", value.shape());
  Tensor scale = options.scale ? Tensor(*options.scale) : rsqrt(query.size(-1));
  Tensor scores = matmul(widened(query) * scale, matrix_transpose(key));
  if (options.causal)
    scores = where(expand_dims(arange(query.size(-2)), 1) >= arange(key.size(-2)), scores, -inf);
  auto mix = [&](const Tensor &weights) { return matmul(narrowedLike(query, weights), value); };
  const Tensor &mask = options.mask;
  if (!mask.has_value())
    return mix(softmax(scores));

  if (is_integer(mask.dtype()))
    fail<TypeError>("a mask of ", mask.dtype(),
                    " could select or be added; convert it to bool or to a float");
  scores = mask.dtype() == bool_ ? where(mask, scores, -inf) : scores + mask;
  Tensor isBlind = all(scores == -inf, -1, true);
  return mix(where(isBlind, 0, softmax(where(isBlind, 0, scores))));
}

} // namespace graphjit::nn
