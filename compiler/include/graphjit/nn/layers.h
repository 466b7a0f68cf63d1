// Modules that map one tensor to another. Those with random weights draw them from `rng` when made.

#pragma once

#include <graphjit/nn/convolution.h>
#include <graphjit/nn/module.h>
#include <graphjit/random.h>

#include <functional>

namespace graphjit::nn {

struct LinearOptions {
  bool bias = true;
  DType dtype = float32;
};

/// `x @ weight + bias` on the last axis. Starts from Glorot's uniform weights and a zero bias.
class GRAPHJIT_API Linear : public Module {
public:
  Linear(int64_t in_features, int64_t out_features, const random::Generator &rng,
         const LinearOptions &options = {}, Location where = {});
  Tensor operator()(const Tensor &x, Location where = {}) const;

  /// `[in_features, out_features]`.
  Variable weight;
  std::optional<Variable> bias;
};

struct Conv2dOptions {
  Spatial stride = 1;
  Padding padding = "valid";
  Spatial dilation = 1;
  int64_t groups = 1;
  bool bias = true;
  DType dtype = float32;
};

/// `conv2d(x, weight) + bias`. Starts from Glorot's uniform weights and a zero bias.
class GRAPHJIT_API Conv2d : public Module {
public:
  Conv2d(int64_t in_channels, int64_t out_channels, const Spatial &kernel_size,
         const random::Generator &rng, const Conv2dOptions &options = {}, Location where = {});
  Tensor operator()(const Tensor &x, Location where = {}) const;

  /// `[height, width, in_channels / groups, out_channels]`.
  Variable weight;
  std::optional<Variable> bias;

private:
  ConvOptions options_;
};

struct EmbeddingOptions {
  DType dtype = float32;
};

/// The row of `weight` for each index. Rows start normally distributed, with a length near 1.
class GRAPHJIT_API Embedding : public Module {
public:
  Embedding(int64_t count, int64_t features, const random::Generator &rng,
            const EmbeddingOptions &options = {}, Location where = {});
  Tensor operator()(const Tensor &indices, Location where = {}) const;

  /// `[count, features]`.
  Variable weight;
};

struct LayerNormOptions {
  double eps = 1e-5;
  DType dtype = float32;
};

/// `layer_norm` over the last axis, with a learned scale, `weight`, and a learned `bias`.
class GRAPHJIT_API LayerNorm : public Module {
public:
  explicit LayerNorm(int64_t features, const LayerNormOptions &options = {}, Location where = {});
  Tensor operator()(const Tensor &x, Location where = {}) const;

  Variable weight;
  Variable bias;

private:
  double eps_;
};

struct BatchNormOptions {
  /// The share of each batch in the running statistics.
  double momentum = 0.1;
  double eps = 1e-5;
  DType dtype = float32;
};

/// Normalises each feature of the last axis. In training it uses the statistics of the batch, and
/// updates the running ones, with the unbiased variance. Otherwise it uses the running ones.
class GRAPHJIT_API BatchNorm : public Module {
public:
  explicit BatchNorm(int64_t features, const BatchNormOptions &options = {}, Location where = {});
  Tensor operator()(const Tensor &x, Location where = {}) const;

  Variable weight;
  Variable bias;
  Variable running_mean;
  Variable running_var;

private:
  BatchNormOptions options_;
};

/// `dropout` in training, and otherwise the identity. The state of `rng` is among its variables.
class GRAPHJIT_API Dropout : public Module {
public:
  Dropout(double rate, const random::Generator &rng, Location where = {});
  Tensor operator()(const Tensor &x, Location where = {}) const;

private:
  double rate_;
  random::Generator rng_;
};

/// Modules and functions applied in turn: `Sequential{Linear(4, 8, rng), relu, Linear(8, 1, rng)}`.
/// A module is a child under its place, such as "0".
class GRAPHJIT_API Sequential : public Module {
public:
  class Layer {
  public:
    template <std::invocable<Tensor> F>
    Layer(F layer) : apply(layer) {
      if constexpr (std::derived_from<F, Module>)
        module = layer;
    }

  private:
    friend Sequential;
    std::function<Tensor(const Tensor &)> apply;
    std::optional<Module> module;
  };

  explicit Sequential(std::vector<Layer> layers);
  Sequential(std::initializer_list<Layer> layers) : Sequential(std::vector(layers)) {}
  Tensor operator()(const Tensor &x, Location where = {}) const;

private:
  std::vector<Layer> layers_;
};

} // namespace graphjit::nn
