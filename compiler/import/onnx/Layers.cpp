// Normalisation, attention and losses.

#include <graphjit/nn/functions.h>

#include "compiler/import/onnx/Node.h"

namespace graphjit::importing::onnx {
namespace {

/// The first input, in at least float32 and the precision that `stash_type` asks for.
Tensor stashed(const Node &n) {
  return astype(n[0], promote_types(workingType(n[0].dtype()), n.dtype("stash_type", float32)));
}

double epsilonOf(const Node &n) { return n.real("epsilon", 1e-5); }

/// `values`, one for each channel of `x`, in its dtype and rank.
Tensor perChannel(const Tensor &values, const Tensor &x) {
  return alongAxis(astype(reshape(values, {x.size(1)}), x.dtype()), 1, x.ndim());
}

struct Standardized {
  Standardized(const Tensor &x, const Ints &axes, double epsilon)
      : center(mean(x, axes, true)), values(x - center) {
    inverseDeviation = rsqrt(mean(square(values), axes, true) + epsilon);
    values = values * inverseDeviation;
  }

  Tensor center, values, inverseDeviation;
};

Tensors batchNormalization(const Node &n) {
  Tensor x = stashed(n);
  Tensor center = astype(n[3], x.dtype()), variance = astype(n[4], x.dtype());
  Tensors results(1);
  if (n.flag("training_mode")) {
    Ints axes = detail::otherAxes({1}, x.ndim());
    center = mean(x, axes);
    variance = var(x, axes);
    double momentum = n.real("momentum", 0.9);
    results.push_back(astype(n[3] * momentum + center * (1 - momentum), n[3].dtype()));
    results.push_back(astype(n[4] * momentum + variance * (1 - momentum), n[4].dtype()));
  }
  Tensor factor = astype(n[1], x.dtype()) / sqrt(variance + epsilonOf(n));
  results[0] = astype((x - perChannel(center, x)) * perChannel(factor, x) + perChannel(n[2], x),
                      n[0].dtype());
  return results;
}

Tensor instanceNormalization(const Node &n) {
  Tensor x = Standardized(stashed(n), axisRange(2, n[0].ndim()), epsilonOf(n)).values;
  return astype(x * perChannel(n[1], x) + perChannel(n[2], x), n[0].dtype());
}

Tensor groupNormalization(const Node &n) {
  Size groups = n.integer("num_groups");
  Size channels = n[0].size(1);
  Shape shape = withSize(n[0].shape(), 1, channels / groups);
  shape.insert(shape.begin() + 1, groups);
  Tensor x = Standardized(reshape(stashed(n), shape), axisRange(2, std::ssize(shape)), epsilonOf(n))
                 .values;
  // Before opset 21, the scale and the bias were those of a group.
  if (n.opset() >= 21)
    x = reshape(x, n[0].shape());
  return astype(reshape(x * perChannel(n[1], x) + perChannel(n[2], x), n[0].shape()), n[0].dtype());
}

Tensors layerNormalization(const Node &n) {
  Standardized x(stashed(n), axisRange(n.axis(-1), n[0].ndim()), epsilonOf(n));
  Tensor y = astype(x.values, n[0].dtype()) * stretchTo(n[1], n[0].shape());
  DType stash = n.dtype("stash_type", float32);
  return {n.has(2) ? y + stretchTo(n[2], y.shape()) : y, astype(x.center, stash),
          astype(x.inverseDeviation, stash)};
}

Tensor rmsNormalization(const Node &n) {
  Tensor x =
      nn::rms_norm(stashed(n), {.axis = axisRange(n.axis(-1), n[0].ndim()), .eps = epsilonOf(n)});
  return astype(x, n[1].dtype()) * stretchTo(n[1], x.shape());
}

Tensor lpNormalization(const Node &n) {
  int64_t p = n.integer("p", 2);
  if (p != 1 && p != 2)
    fail<ValueError>("`p` must be 1 or 2, not ", p);
  Tensor x = stashed(n);
  Tensor norm = p == 1 ? sum(abs(x), n.axis(-1), true) : sqrt(sum(square(x), n.axis(-1), true));
  return astype(x / where(norm == 0, 1, norm), n[0].dtype());
}

Tensor meanVarianceNormalization(const Node &n) {
  Ints axes = n.integers("axes", Ints{0, 2, 3});
  return (n[0] - mean(n[0], axes, true)) / (graphjit::std(n[0], axes, true) + 1e-9);
}

Tensor responseNormalization(const Node &n) {
  Size size = n.integer("size");
  return localResponseNorm(n[0], 1, (size - 1) / 2, size / 2, n.real("bias", 1),
                           n.real("alpha", 1e-4) / static_cast<double>(size.value()),
                           n.real("beta", 0.75));
}

/// `[batch, heads, length, features]`, from that or from `[batch, length, heads * features]`.
Tensor withHeads(const Tensor &x, const Node &n, Name heads) {
  if (x.ndim() == 4) {
    if (n.integer(heads, 0) != 0)
      requireSizes(x.size(1), prim::Comparison::Eq, n.integer(heads), "there are {} heads, not {}");
    return x;
  }
  if (x.ndim() != 3)
    fail<ValueError>("needs 3 or 4 axes, not the shape ", x.shape());
  Size count = n.integer(heads);
  return swapaxes(reshape(x, {x.size(0), x.size(1), count, x.size(2) / count}), 1, 2);
}

Tensor likeInput(const Tensor &y, const Node &n) {
  return n[0].ndim() == 4 ? y : flatten(swapaxes(y, 1, 2), 2);
}

/// `scores` with the mask added, and -inf for the keys that a query does not see.
Tensor masked(const Node &n, Tensor scores) {
  Tensor keys = arange(scores.size(3));
  if (n.has(3)) {
    requireRank(n[3], 1);
    Tensor bias = astype(n[3].dtype() == bool_ ? where(n[3], 0.0, -inf) : n[3], scores.dtype());
    std::vector<PadWidths::Pair> widths(bias.ndim());
    widths.back().second = scores.size(3) - bias.size(-1);
    scores =
        scores + stretchTo(prim::reshape(pad(bias, widths, {.constant_values = -inf}),
                                         withSize(bias.shape(), bias.ndim() - 1, scores.size(3))),
                           scores.shape());
  }
  if (n.flag("is_causal")) {
    Tensor queries = arange(scores.size(2)) + (n.has(4) ? n[4].size(2) : Size(0));
    scores = where(keys <= expand_dims(queries, 1), scores, -inf);
  }
  return n.has(6) ? where(keys < alongAxis(n[6], 0, 4), scores, -inf) : scores;
}

Tensors attention(const Node &n) {
  Tensor query = withHeads(n[0], n, "q_num_heads");
  Tensor key = withHeads(n[1], n, "kv_num_heads"), value = withHeads(n[2], n, "kv_num_heads");
  if (n.has(4) || n.has(5)) {
    key = concat({n[4], key}, 2);
    value = concat({n[5], value}, 2);
  }
  DType dtype = promote_types(workingType(query.dtype()), n.dtype("softmax_precision", float32));
  auto forEachQueryHead = [&](const Tensor &x) {
    return astype(repeat(x, query.size(1) / x.size(1), 1), dtype);
  };
  Tensor scale = n.given("scale") ? Tensor(n.real("scale")) : rsqrt(astype(query.size(3), dtype));

  // Any of these may be asked for.
  Tensors stages{prim::dot(astype(query, dtype), forEachQueryHead(key), {3}, {3}, {0, 1}, {0, 1}) *
                 scale};
  stages.push_back(masked(n, stages.back()));
  stages.push_back(stages.back());
  if (double cap = n.real("softcap", 0); cap > 0) {
    // Up to onnx 1.21 the standard caps the mask too, which would bring hidden keys back.
    constexpr double kHiding = -1e3;
    Tensor &scores = stages.back();
    scores = where(masked(n, zeros_like(scores)) <= kHiding, scores, tanh(scores / cap) * cap);
  }
  stages.push_back(nn::softmax(stages.back()));
  int64_t shown = n.integer("qk_matmul_output_mode", 0);
  if (shown < 0 || shown >= std::ssize(stages))
    fail<ValueError>("`qk_matmul_output_mode` must be between 0 and 3, not ", shown);
  Tensor y = matmul(stages.back(), forEachQueryHead(value));
  return {likeInput(astype(y, query.dtype()), n), key, value, astype(stages[shown], query.dtype())};
}

Tensor rotaryEmbedding(const Node &n) {
  Tensor x = withHeads(n[0], n, "num_heads");
  Size turned = n.integer("rotary_embedding_dim", 0);
  Size half = (turned.is(0) ? x.size(3) : turned) / 2;
  auto table = [&](const Tensor &cache) {
    return expand_dims(n.has(3) ? take(cache, n[3], 0) : cache, 1);
  };
  Tensor cosine = table(n[1]), sine = table(n[2]);
  bool alternates = n.flag("interleaved");
  Tensor real = prim::sliceAxis(x, 3, 0, half, alternates ? 2 : 1);
  Tensor imaginary = prim::sliceAxis(x, 3, alternates ? Size(1) : half, half, alternates ? 2 : 1);
  Tensor y = stack({cosine * real - sine * imaginary, sine * real + cosine * imaginary},
                   alternates ? 4 : 3);
  Tensor rest = prim::sliceAxis(x, 3, 2 * half, x.size(3) - 2 * half);
  return likeInput(concat({flatten(y, 3), rest}, 3), n);
}

Tensor negativeLogLikelihood(const Node &n, const Tensor &logs) {
  Tensor labels = astype(n[1], int64);
  Tensor counts =
      n.given("ignore_index") ? labels != n.integer("ignore_index") : ones_like(labels, bool_);
  labels = where(counts, labels, 0);
  prim::check(prim::Fault::Index, all(labels >= 0), "a label is negative, and not `ignore_index`");
  Tensor weights =
      where(counts, n.has(2) ? take(n[2], labels, 0) : prim::integer(logs.dtype(), 1), 0);
  Tensor picked = squeeze(take_along_axis(logs, expand_dims(labels, 1), 1), 1);
  Tensor losses = where(counts, -picked * weights, 0);
  Name reduction = n.choice("reduction", {"mean", "sum", "none"});
  if (reduction == "none")
    return losses;
  return reduction == "sum" ? sum(losses) : sum(losses) / sum(weights);
}

} // namespace

Rules layerRules() {
  static const Rule kRules[] = {
      {"BatchNormalization", 5, "epsilon momentum training_mode", batchNormalization, 7},
      {"GroupNormalization", 3, "epsilon num_groups stash_type", groupNormalization},
      {"InstanceNormalization", 3, "epsilon", instanceNormalization},
      {"LayerNormalization", 3, "axis epsilon stash_type", layerNormalization},
      {"LpNormalization", 1, "axis p", lpNormalization},
      {"LRN", 1, "alpha beta bias size", responseNormalization},
      {"MeanVarianceNormalization", 1, "axes", meanVarianceNormalization},
      {"RMSNormalization", 2, "axis epsilon stash_type", rmsNormalization},
      {"Attention", 7,
       "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap softmax_precision",
       attention},
      {"RotaryEmbedding", 4, "interleaved num_heads rotary_embedding_dim", rotaryEmbedding},
      {"NegativeLogLikelihoodLoss", 3, "ignore_index reduction",
       [](const Node &n) { return negativeLogLikelihood(n, n[0]); }},
      {"SoftmaxCrossEntropyLoss", 3, "ignore_index reduction",
       [](const Node &n) {
         Tensor logs = nn::log_softmax(n[0], 1);
         return Tensors{negativeLogLikelihood(n, logs), logs};
       }},
  };
  return kRules;
}

} // namespace graphjit::importing::onnx
