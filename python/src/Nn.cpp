#include "python/src/Nn.h"

namespace graphjit::python {

using namespace nn;

Spatial From<Spatial>::get(nb::handle value) { return from<OneOrMore<int64_t>>(value).items; }

Padding From<Padding>::get(nb::handle value) {
  if (PyUnicode_Check(value.ptr()))
    return from<std::string>(value);
  std::vector<Padding::Pair> pairs;
  for (const auto &[widths, isOne] : from<OneOrMore<OneOrMore<int64_t>>>(value).items) {
    if (!isOne && widths.size() != 2)
      refuse<ValueError>("the padding of an axis is a width or a pair of them, not as in " +
                         show(value));
    pairs.emplace_back(widths.front(), widths.back());
  }
  return pairs;
}

namespace {

/// A function of two tensors and its options.
template <typename Options>
using OfTwo = Tensor (*)(const Tensor &, const Tensor &, const Options &, Location);

constexpr Named<Unary> kActivations[] = {
    {"relu", relu, "`max(x, 0)`, with a gradient of 0 at 0."},
    {"relu6", relu6, "`relu`, but at most 6."},
    {"gelu", gelu, "`x` times the normal distribution function at `x`."},
    {"gelu_tanh", gelu_tanh, "The usual approximation of `gelu` through `tanh`."},
    {"silu", silu, "`x * sigmoid(x)`."},
    {"softplus", softplus, "`log(1 + exp(x))`, without overflow."},
    {"log_sigmoid", log_sigmoid, "`log(sigmoid(x))`, without underflow."},
};

constexpr Named<OfTwo<ConvOptions>> kConvolutions[] = {
    {"conv1d", conv1d, "Cross-correlation of `[N, W, C]` with a kernel `[W, C / groups, O]`."},
    {"conv2d", conv2d,
     "Cross-correlation of `[N, H, W, C]` with a kernel `[H, W, C / groups, O]`."},
    {"conv3d", conv3d, "The same as `conv2d`, with three spatial axes."},
};

constexpr Named<OfTwo<ConvTransposeOptions>> kTransposed[] = {
    {"conv_transpose1d", conv_transpose1d,
     "Adds a copy of the kernel `[W, C / groups, O]` for each element of `[N, W, C]`."},
    {"conv_transpose2d", conv_transpose2d,
     "Adds a copy of the kernel `[H, W, C / groups, O]` for each element of `[N, H, W, C]`."},
};

constexpr Named<Tensor (*)(const Tensor &, const Spatial &, const PoolOptions &, Location)>
    kPools[] = {
        {"max_pool1d", max_pool1d, "The maximum of each window of `[N, W, C]`."},
        {"max_pool2d", max_pool2d, "The maximum of each window of `[N, H, W, C]`."},
        {"avg_pool1d", avg_pool1d, "The mean of each window of `[N, W, C]`."},
        {"avg_pool2d", avg_pool2d, "The mean of each window of `[N, H, W, C]`."},
};

constexpr Named<OfTwo<LossOptions>> kLosses[] = {
    {"mse_loss", mse_loss, "The squared difference of two tensors of the same shape."},
    {"l1_loss", l1_loss, "The absolute difference of two tensors of the same shape."},
};

void bindFunctions(nb::module_ &module) {
  for (const auto &row : kActivations)
    def(module, row.name, [&row](const Tensor &x) { return row.function(x); }, "x"_a, row.doc);
  def(
      module, "leaky_relu", [](const Tensor &x, double slope) { return leaky_relu(x, slope); },
      "x"_a, "negative_slope"_a = 0.01, "`x` if it is positive, otherwise `negative_slope * x`.");
  def(
      module, "elu", [](const Tensor &x, double alpha) { return elu(x, alpha); }, "x"_a,
      "alpha"_a = 1.0, "`x` if it is positive, otherwise `alpha * (exp(x) - 1)`.");
  for (auto [name, function, doc] :
       {Named<Tensor (*)(const Operand &, const Axes &)>{
            "softmax", softmax, "`exp(x)`, scaled to sum to 1 along axes."},
        {"log_softmax", log_softmax, "`log(softmax(x))`, without underflow."}})
    def(
        module, name, [function](const Tensor &x, const Axes &axis) { return function(x, axis); },
        "x"_a, "axis"_a = -1, doc);
  for (auto [name, function, doc] :
       {Named<With<NormalizeOptions>>{"layer_norm", layer_norm,
                                      "`x` less its mean, divided by its standard deviation."},
        {"rms_norm", rms_norm, "`x` divided by the root of its mean square."}})
    def(
        module, name,
        [function](const Tensor &x, const OptionalTensor &scale, const OptionalTensor &bias,
                   const Axes &axis, double eps) {
          return function(x, {orEmpty(scale), orEmpty(bias), axis, eps}, {});
        },
        "x"_a, "scale"_a = nb::none(), "bias"_a = nb::none(), nb::kw_only(), "axis"_a = -1,
        "eps"_a = NormalizeOptions().eps, doc);
  def(
      module, "dropout",
      [](const Tensor &x, double rate, const random::Generator &rng) {
        return dropout(x, rate, rng);
      },
      "x"_a, "rate"_a, "rng"_a,
      "Zeroes each element with probability `rate`, and scales the others to keep the mean.");
  def(
      module, "attention",
      [](const Tensor &query, const Tensor &key, const Tensor &value, const OptionalTensor &mask,
         bool causal, OptionalDouble scale) {
        return attention(query, key, value, {orEmpty(mask), causal, scale});
      },
      "query"_a, "key"_a, "value"_a, nb::kw_only(), "mask"_a = nb::none(), "causal"_a = false,
      "scale"_a = nb::none(),
      "`softmax(query @ key.T * scale) @ value` on `[..., length, features]`.\n\n`mask` has "
      "booleans that are true where a key is seen, or floats to add to the scores.");
}

void bindConvolutions(nb::module_ &module) {
  for (const auto &row : kConvolutions)
    def(
        module, row.name,
        [&row](const Tensor &x, const Tensor &kernel, const Spatial &stride, const Padding &padding,
               const Spatial &dilation, int64_t groups) {
          return row.function(x, kernel, {stride, padding, dilation, groups}, {});
        },
        "x"_a, "kernel"_a, nb::kw_only(), "stride"_a = 1, "padding"_a = "valid", "dilation"_a = 1,
        "groups"_a = 1, row.doc);
  for (const auto &row : kTransposed)
    def(
        module, row.name,
        [&row](const Tensor &x, const Tensor &kernel, const Spatial &stride, const Padding &padding,
               const Spatial &dilation, int64_t groups, const Spatial &extra) {
          return row.function(x, kernel, {stride, padding, dilation, groups, extra}, {});
        },
        "x"_a, "kernel"_a, nb::kw_only(), "stride"_a = 1, "padding"_a = "valid", "dilation"_a = 1,
        "groups"_a = 1, "output_padding"_a = 0, row.doc);
  for (const auto &row : kPools)
    def(
        module, row.name,
        [&row](const Tensor &x, const Spatial &window, const std::optional<Spatial> &stride,
               const Padding &padding) { return row.function(x, window, {stride, padding}, {}); },
        "x"_a, "window"_a, "stride"_a = nb::none(), "padding"_a = "valid", row.doc);
}

void bindLosses(nb::module_ &module) {
  for (const auto &row : kLosses)
    def(
        module, row.name,
        [&row](const Tensor &predictions, const Tensor &targets, const std::string &reduction) {
          return row.function(predictions, targets, {reduction}, {});
        },
        "predictions"_a, "targets"_a, nb::kw_only(), "reduction"_a = "mean", row.doc);
  def(
      module, "binary_cross_entropy_with_logits",
      [](const Tensor &logits, const Tensor &targets, const std::string &reduction) {
        return binary_cross_entropy_with_logits(logits, targets, {reduction});
      },
      "logits"_a, "targets"_a, nb::kw_only(), "reduction"_a = "mean",
      "The cross entropy of `sigmoid(logits)` against probabilities of the same shape.");
  def(
      module, "cross_entropy",
      [](const Tensor &logits, const Tensor &targets, int64_t axis, double smoothing,
         const std::string &reduction) {
        return cross_entropy(logits, targets, {axis, smoothing, reduction});
      },
      "logits"_a, "targets"_a, nb::kw_only(), "axis"_a = -1, "label_smoothing"_a = 0.0,
      "reduction"_a = "mean",
      "The cross entropy of `softmax(logits)` against class indices or probabilities.");
  def(
      module, "huber_loss",
      [](const Tensor &predictions, const Tensor &targets, double delta,
         const std::string &reduction) {
        return huber_loss(predictions, targets, {delta, reduction});
      },
      "predictions"_a, "targets"_a, nb::kw_only(), "delta"_a = 1.0, "reduction"_a = "mean",
      "Half the squared difference up to `delta`, and linear beyond.");
}

} // namespace

void bindNn(nb::module_ &module) {
  bindFunctions(module);
  bindConvolutions(module);
  bindLosses(module);
}

} // namespace graphjit::python
