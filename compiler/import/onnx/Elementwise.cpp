// Ops that work element by element, conversions and random numbers.

#include <graphjit/nn/functions.h>

#include "compiler/import/onnx/Node.h"

#include <random>

namespace graphjit::importing::onnx {
namespace {

Tensor quotient(const Operand &lhs, const Operand &rhs) {
  return is_floating(lhs.tensor.dtype()) ? lhs / rhs : divideTruncating(lhs.tensor, rhs.tensor);
}

Tensor fold(const Node &n, Rule::Binary combine) {
  Tensors operands = n.tensors();
  stretch(operands);
  Tensor result = operands.front();
  for (const Tensor &operand : llvm::drop_begin(operands))
    result = combine(result, operand);
  return result;
}

Tensor modulo(const Node &n) {
  Rule::Binary truncating = [](const Operand &lhs, const Operand &rhs) {
    return remainderTruncating(lhs.tensor, rhs.tensor);
  };
  return fold(n, n.flag("fmod") ? truncating : remainder);
}

/// The exponent may have any dtype; the result has that of the base.
Tensor raised(const Node &n) {
  DType dtype = n[0].dtype();
  DType working = dtype == n[1].dtype() || (is_integer(dtype) && is_integer(n[1].dtype())) ? dtype
                  : is_integer(dtype) ? float64
                                      : workingType(dtype);
  Tensors operands{astype(n[0], working), astype(n[1], working)};
  stretch(operands);
  return astype(pow(operands[0], operands[1]), dtype);
}

Tensor choose(const Node &n) {
  Tensors operands{n[0], n[1], n[2]};
  if (n[0].dtype() != bool_ || n[1].dtype() != n[2].dtype())
    fail<TypeError>("cannot choose by ", n[0].dtype(), " between ", n[1].dtype(), " and ",
                    n[2].dtype());
  stretch(operands);
  return where(operands[0], operands[1], operands[2]);
}

Tensor clipped(const Node &n) {
  Tensor x = n[0];
  if (Tensor low = n.optional(1, "min"); low.has_value())
    x = maximum(x, astype(scalarOf(low), x.dtype()));
  if (Tensor high = n.optional(2, "max"); high.has_value())
    x = minimum(x, astype(scalarOf(high), x.dtype()));
  return x;
}

Tensor hardSigmoid(const Tensor &x, double alpha, double beta) {
  return clip(alpha * x + beta, 0, 1);
}

Tensor shrink(const Node &n) {
  double bias = n.real("bias", 0);
  double limit = n.real("lambd", 0.5);
  Tensor x = is_floating(n[0].dtype()) ? n[0] : astype(n[0], float64);
  return astype(where(x < -limit, x + bias, where(x > limit, x - bias, 0)), n[0].dtype());
}

/// A stream of its own for each node, which advances from call to call.
random::Generator generatorWith(std::optional<uint64_t> seed) {
  EagerScope now;
  return random::Generator(seed ? *seed : std::random_device()());
}

random::Generator generatorFor(const Node &n) {
  return generatorWith(n.given("seed") ? std::optional(std::bit_cast<uint64_t>(n.real("seed")))
                                       : std::nullopt);
}

Tensor uniform(const Node &n, const Shape &shape, DType otherwise) {
  return generatorFor(n).uniform(
      shape, {n.real("low", 0), n.real("high", 1), n.dtype("dtype", otherwise)});
}

Tensor normal(const Node &n, const Shape &shape, DType otherwise) {
  return generatorFor(n).normal(
      shape, {n.real("mean", 0), n.real("scale", 1), n.dtype("dtype", otherwise)});
}

Tensor multinomial(const Node &n) {
  Tensor drawn = generatorFor(n).categorical(
      expand_dims(n[0], 1), {.shape = Shape{n[0].size(0), n.integer("sample_size", 1)}});
  return astype(drawn, n.dtype("dtype", int32));
}

Tensors dropout(const Node &n) {
  const Tensor &x = n[0];
  if (!n.has(2) || knownInts(n[2]) == Ints{0})
    return {x, ones_like(x, n.opset() < 10 ? x.dtype() : bool_)};
  Tensor ratio = n.optional(1, "ratio");
  ratio = where(scalarOf(n[2]), ratio.has_value() ? astype(scalarOf(ratio), float32) : 0.5, 0);
  auto seed = n.given("seed") ? std::optional<uint64_t>(n.integer("seed")) : std::nullopt;
  Tensor kept = generatorWith(seed).uniform(x.shape()) >= ratio;
  return {where(kept, x * astype(1 / (1 - ratio), x.dtype()), 0), kept};
}

} // namespace

Rules elementwiseRules() {
  // `saturate` and `round_mode` bear only on 8-bit floats, which are refused.
  static const Rule kRules[] = {
      {"Abs", 1, "", abs},
      {"Acos", 1, "", acos},
      {"Acosh", 1, "", acosh},
      {"Asin", 1, "", asin},
      {"Asinh", 1, "", asinh},
      {"Atan", 1, "", atan},
      {"Atanh", 1, "", atanh},
      {"BitwiseNot", 1, "", bitwise_invert},
      {"Ceil", 1, "", ceil},
      {"Cos", 1, "", cos},
      {"Cosh", 1, "", cosh},
      {"Erf", 1, "", erf},
      {"Exp", 1, "", exp},
      {"Floor", 1, "", floor},
      {"IsNaN", 1, "", isnan},
      {"Log", 1, "", log},
      {"Neg", 1, "", negative},
      {"Not", 1, "", logical_not},
      {"Reciprocal", 1, "", reciprocal},
      {"Relu", 1, "", nn::relu},
      {"Round", 1, "", rint},
      {"Sigmoid", 1, "", sigmoid},
      {"Sign", 1, "", sign},
      {"Sin", 1, "", sin},
      {"Sinh", 1, "", sinh},
      {"Softplus", 1, "", nn::softplus},
      {"Sqrt", 1, "", sqrt},
      {"Tan", 1, "", tan},
      {"Tanh", 1, "", tanh},
      {"IsInf", 1, "detect_negative detect_positive",
       [](const Node &n) {
         return (n[0] == -inf && n.flag("detect_negative", true)) ||
                (n[0] == inf && n.flag("detect_positive", true));
       }},

      {"Add", 2, "", add},
      {"And", 2, "", logical_and},
      {"BitwiseAnd", 2, "", bitwise_and},
      {"BitwiseOr", 2, "", bitwise_or},
      {"BitwiseXor", 2, "", bitwise_xor},
      {"Div", 2, "", quotient},
      {"Equal", 2, "", equal},
      {"Greater", 2, "", greater},
      {"GreaterOrEqual", 2, "", greater_equal},
      {"Less", 2, "", less},
      {"LessOrEqual", 2, "", less_equal},
      {"Mul", 2, "", multiply},
      {"Or", 2, "", logical_or},
      {"Sub", 2, "", subtract},
      {"Xor", 2, "", logical_xor},
      {"BitShift", 2, "direction",
       [](const Node &n) {
         if (!n.given("direction"))
           throw ValueError("the attribute `direction` is missing");
         return fold(n,
                     n.choice("direction", {"LEFT", "RIGHT"}) == "LEFT" ? left_shift : right_shift);
       }},
      {"Mod", 2, "fmod", modulo},
      {"Pow", 2, "", raised},
      {"Max", Rule::kAny, "", [](const Node &n) { return fold(n, maximum); }},
      {"Min", Rule::kAny, "", [](const Node &n) { return fold(n, minimum); }},
      {"Sum", Rule::kAny, "", [](const Node &n) { return fold(n, add); }},
      {"Mean", Rule::kAny, "", [](const Node &n) { return fold(n, add) / std::ssize(n.inputs); }},
      {"Where", 3, "", choose},
      {"Clip", 3, "min max", clipped},

      {"Celu", 1, "alpha",
       [](const Node &n) {
         double alpha = n.real("alpha", 1);
         return where(n[0] > 0, n[0], alpha * expm1(minimum(n[0], 0) / alpha));
       }},
      {"Elu", 1, "alpha", [](const Node &n) { return nn::elu(n[0], n.real("alpha", 1)); }},
      {"Gelu", 1, "approximate",
       [](const Node &n) {
         return n.choice("approximate", {"none", "tanh"}) == "none" ? nn::gelu(n[0])
                                                                    : nn::gelu_tanh(n[0]);
       }},
      {"HardSigmoid", 1, "alpha beta",
       [](const Node &n) { return hardSigmoid(n[0], n.real("alpha", 0.2), n.real("beta", 0.5)); }},
      {"HardSwish", 1, "", [](const Node &n) { return n[0] * hardSigmoid(n[0], 1.0 / 6, 0.5); }},
      {"LeakyRelu", 1, "alpha",
       [](const Node &n) { return nn::leaky_relu(n[0], n.real("alpha", 0.01)); }},
      {"Mish", 1, "", [](const Node &n) { return n[0] * tanh(nn::softplus(n[0])); }},
      {"PRelu", 2, "",
       [](const Operand &x, const Operand &slope) { return where(x.tensor < 0, x * slope, x); }, 7},
      {"Selu", 1, "alpha gamma",
       [](const Node &n) {
         return n.real("gamma", 1.05070102214813) *
                nn::elu(n[0], n.real("alpha", 1.67326319217682));
       },
       6},
      {"Shrink", 1, "bias lambd", shrink},
      {"Softsign", 1, "", [](const Node &n) { return n[0] / (1 + abs(n[0])); }},
      {"Swish", 1, "alpha",
       [](const Node &n) { return n[0] * sigmoid(n.real("alpha", 1) * n[0]); }},
      {"ThresholdedRelu", 1, "alpha",
       [](const Node &n) { return where(n[0] > n.real("alpha", 1), n[0], 0); }},

      {"Identity", 1, "", [](const Node &n) { return n.inputs; }},
      {"BitCast", 1, "to",
       [](const Node &n) {
         return bitcast(n[0].dtype() == bool_ ? astype(n[0], uint8) : n[0], n.dtype("to"));
       }},
      {"Cast", 1, "to saturate round_mode",
       [](const Node &n) { return astype(n[0], n.dtype("to")); }},
      {"CastLike", 2, "saturate round_mode",
       [](const Node &n) { return astype(n[0], n[1].dtype()); }},

      {"Bernoulli", 1, "dtype seed",
       [](const Node &n) {
         return astype(generatorFor(n).bernoulli(n[0]), n.dtype("dtype", n[0].dtype()));
       }},
      {"Dropout", 3, "ratio seed", dropout, 7},
      {"Multinomial", 1, "dtype sample_size seed", multinomial},
      {"RandomNormal", 0, "dtype mean scale seed shape",
       [](const Node &n) { return normal(n, n.integers("shape"), float32); }},
      {"RandomNormalLike", 1, "dtype mean scale seed",
       [](const Node &n) { return normal(n, n[0].shape(), n[0].dtype()); }},
      {"RandomUniform", 0, "dtype high low seed shape",
       [](const Node &n) { return uniform(n, n.integers("shape"), float32); }},
      {"RandomUniformLike", 1, "dtype high low seed",
       [](const Node &n) { return uniform(n, n[0].shape(), n[0].dtype()); }},
  };
  return kRules;
}

} // namespace graphjit::importing::onnx
