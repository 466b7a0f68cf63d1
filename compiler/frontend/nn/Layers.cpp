#include "compiler/frontend/nn/Common.h"

#include <graphjit/nn/functions.h>
#include <graphjit/nn/layers.h>
#include <graphjit/transforms.h>

#include <cmath>

namespace graphjit::nn {

using namespace detail;

namespace {

/// Glorot's weights, for a shape that ends in inputs and outputs.
Variable glorotWeights(const random::Generator &rng, const Shape &shape, DType dtype) {
  Size count = weightShape(shape, dtype).product();
  int64_t fans = count / shape.back() + count / shape[shape.size() - 2];
  return uniformWeights(rng, shape, std::sqrt(6 / static_cast<double>(fans)), dtype);
}

Variable constantWeights(int64_t count, double value, DType dtype, bool trainable = true) {
  return Variable(full(weightShape({count}, dtype), value, dtype), {.trainable = trainable});
}

Shape kernelShape(int64_t inputs, int64_t outputs, const Spatial &size, int64_t groups) {
  if (size.values.empty() || size.values.size() > 2)
    fail<ValueError>("the kernel size has ", size.values.size(), " values; give one or two");
  if (groups < 1 || inputs % groups != 0 || outputs % groups != 0)
    fail<ValueError>(inputs, " input and ", outputs, " output channels do not split into ", groups,
                     " groups");
  return {size.values.front(), size.values.back(), inputs / groups, outputs};
}

} // namespace

Linear::Linear(int64_t in_features, int64_t out_features, const random::Generator &rng,
               const LinearOptions &options, Location where)
    : weight(within("Linear", where, [&] {
        return add("weight", glorotWeights(rng, {in_features, out_features}, options.dtype));
      })) {
  if (options.bias)
    bias = add("bias", constantWeights(out_features, 0, options.dtype));
}

Tensor Linear::operator()(const Tensor &x, Location where) const {
  OpScope scope("Linear", where);
  requireFeatures(x, weight.shape()[0]);
  Tensor product = matmul(x, weight);
  return bias ? product + *bias : product;
}

Conv2d::Conv2d(int64_t in_channels, int64_t out_channels, const Spatial &kernel_size,
               const random::Generator &rng, const Conv2dOptions &options, Location where)
    : weight(within("Conv2d", where,
                    [&] {
                      Shape shape =
                          kernelShape(in_channels, out_channels, kernel_size, options.groups);
                      return add("weight", glorotWeights(rng, shape, options.dtype));
                    })),
      options_{options.stride, options.padding, options.dilation, options.groups} {
  if (options.bias)
    bias = add("bias", constantWeights(out_channels, 0, options.dtype));
}

Tensor Conv2d::operator()(const Tensor &x, Location where) const {
  OpScope scope("Conv2d", where);
  Tensor product = conv2d(x, weight, options_);
  return bias ? product + *bias : product;
}

Embedding::Embedding(int64_t count, int64_t features, const random::Generator &rng,
                     const EmbeddingOptions &options, Location where)
    : weight(within("Embedding", where, [&] {
        Shape shape = weightShape({count, features}, options.dtype);
        return add("weight", Variable(rng.normal(shape, {.stddev = 1 / std::sqrt(features),
                                                         .dtype = options.dtype})));
      })) {}

Tensor Embedding::operator()(const Tensor &indices, Location where) const {
  OpScope scope("Embedding", where);
  return take(weight, indices, 0);
}

LayerNorm::LayerNorm(int64_t features, const LayerNormOptions &options, Location where)
    : weight(within("LayerNorm", where,
                    [&] { return add("weight", constantWeights(features, 1, options.dtype)); })),
      bias(add("bias", constantWeights(features, 0, options.dtype))), eps_(options.eps) {}

Tensor LayerNorm::operator()(const Tensor &x, Location where) const {
  OpScope scope("LayerNorm", where);
  requireFeatures(x, weight.shape()[0]);
  return layer_norm(x, {.scale = weight, .bias = bias, .eps = eps_});
}

BatchNorm::BatchNorm(int64_t features, const BatchNormOptions &options, Location where)
    : weight(within("BatchNorm", where,
                    [&] { return add("weight", constantWeights(features, 1, options.dtype)); })),
      bias(add("bias", constantWeights(features, 0, options.dtype))),
      running_mean(add("running_mean",
                       constantWeights(features, 0, promote_types(options.dtype, float32), false))),
      running_var(add("running_var", constantWeights(features, 1, running_mean.dtype(), false))),
      options_(options) {}

Tensor BatchNorm::operator()(const Tensor &x, Location location) const {
  OpScope scope("BatchNorm", location);
  requireFeatures(x, weight.shape()[0]);
  Tensor wide = widened(x);
  auto normalize = [&](const Tensor &center, const Tensor &variance) {
    return narrowedLike(x, (wide - center) * (weight * rsqrt(variance + options_.eps)) + bias);
  };
  if (!training())
    return normalize(running_mean, running_var);

  if (x.ndim() < 2)
    fail<ValueError>("needs a batch axis in training, but got the shape ", x.shape(),
                     "; call eval()");
  Tensor rows = flatten(wide, 0, -2);
  Tensor count = rows.size(0);
  Tensor center = mean(rows, 0);
  // That of no rows is NaN, which would reach the gradient of the weight.
  Tensor variance = where(count > 0, var(rows, 0), 1);
  // A batch too small to have a statistic leaves it as it is.
  auto blend = [&](const Variable &running, const Tensor &value, int needed) {
    Tensor next = running + options_.momentum * (stop_gradient(value) - running);
    running.assign(where(count >= needed, next, running).astype(running.dtype()));
  };
  blend(running_mean, center, 1);
  blend(running_var, variance * (count / (count - 1)), 2);
  return normalize(center, variance);
}

Dropout::Dropout(double rate, const random::Generator &rng, Location where)
    : rate_(rate), rng_(rng) {
  OpScope scope("Dropout", where);
  requireFraction(rate, "the rate");
  add("random_state", rng.state());
}

Tensor Dropout::operator()(const Tensor &x, Location where) const {
  OpScope scope("Dropout", where);
  return training() ? dropout(x, rate_, rng_) : x;
}

Sequential::Sequential(std::vector<Layer> layers) : layers_(std::move(layers)) {
  for (size_t place = 0; place < layers_.size(); ++place)
    if (const std::optional<Module> &module = layers_[place].module)
      add(std::to_string(place), *module);
}

Tensor Sequential::operator()(const Tensor &x, Location where) const {
  OpScope scope("Sequential", where);
  Tensor result = x;
  for (const Layer &layer : layers_)
    result = layer.apply(result);
  return result;
}

} // namespace graphjit::nn
