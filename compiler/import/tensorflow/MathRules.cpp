// Elementwise ops with their gradient ops, reductions and products.

#include <graphjit/linalg.h>
#include <graphjit/nn/functions.h>
#include <graphjit/ops.h>

#include "compiler/frontend/ops/Fail.h"
#include "compiler/frontend/ops/Shapes.h"
#include "compiler/import/Ops.h"
#include "compiler/import/tensorflow/Lists.h"
#include "compiler/import/tensorflow/Rules.h"

#include <numbers>

namespace graphjit::importing::tensorflow {

using detail::fail;
using prim::Reduction;

namespace {

/// The inputs, which must have one dtype, ready to be broadcast.
Tensors operandsOf(const Op &op, int64_t keptAxes = 0) {
  Tensors operands = op.tensors();
  for (const Tensor &x : operands)
    if (x.dtype() != operands.front().dtype())
      fail<TypeError>("the dtypes of ", prim::describe(operands.front()), " and ",
                      prim::describe(x), " differ");
  stretch(operands, keptAxes);
  return operands;
}

template <auto &function>
Tensor unary(const Op &op) {
  return function(op[0]);
}

template <auto &function>
Tensor binary(const Op &op) {
  Tensors operands = operandsOf(op);
  return function(operands[0], operands[1]);
}

using In = const Tensor &;

Tensor divideInType(In x, In y) { return is_floating(x.dtype()) ? x / y : divideTruncating(x, y); }
Tensor squaredDifference(In x, In y) { return square(x - y); }
// The operand that is not chosen is made harmless, so that no NaN gets into a gradient.
Tensor divideUnlessByZero(In x, In y) { return where(y == 0, 0, x / where(y == 0, 1, y)); }
Tensor multiplyUnlessByZero(In x, In y) { return where(y == 0, 0, x) * y; }
Tensor xdivy(In x, In y) { return x / where(x == 0, 1, y); }
Tensor xlogy(In x, In y) { return x * log(where(x == 0, 1, y)); }
Tensor xlog1py(In x, In y) { return x * log1p(where(x == 0, 0, y)); }

/// TensorFlow clamps the count, where the front end shifts every bit out.
Tensor shiftCount(In count) { return clip(count, 0, 8 * itemsize(count.dtype()) - 1); }
Tensor shiftLeft(In x, In y) { return x << shiftCount(y); }
Tensor shiftRight(In x, In y) { return x >> shiftCount(y); }

/// In doubles. Where `1 - erf` would lose digits of the result, it is Laplace's continued fraction.
Tensor erfc(const Op &op) {
  bool isDouble = op[0].dtype() == float64;
  double tailStart = isDouble ? 2 : 4;
  constexpr double kUnderflow = 30;
  Tensor x = astype(op[0], float64);
  Tensor t = where(x > tailStart, minimum(x, kUnderflow), kUnderflow);
  Tensor fraction = t;
  for (int term = isDouble ? 50 : 8; term > 0; --term)
    fraction = t + 0.5 * term / fraction;
  Tensor tail = exp(-t * t) * std::numbers::inv_sqrtpi / fraction;
  return astype(where(x > tailStart, tail, 1 - erf(x)), op[0].dtype());
}

constexpr double kSeluScale = 1.0507009873554805;
constexpr double kSeluScaleAlpha = 1.7580993408473768;

Value addN(const Op &op) {
  Value total = op.value(0);
  for (const Value &term : llvm::drop_begin(op.inputs))
    total = total.kind == Kind::Dense ? prim::binary<detail::ir::AddOp>(total.tensor, term.dense())
                                      : addValues(total, term);
  return total;
}

Tensor choose(Tensors operands) {
  stretch(operands);
  return where(operands[0], operands[1], operands[2]);
}

/// A vector chooses whole rows.
Tensor select(const Op &op) {
  Tensor condition =
      op[0].ndim() == 1 ? detail::alongAxis(op[0], 0, std::max(op[1].ndim(), 1)) : op[0];
  return where(condition, op[1], op[2]);
}

Tensor bitcastOp(const Op &op) {
  DType from = op[0].dtype();
  DType to = op.dtype("type");
  if (itemsize(from) != itemsize(to))
    fail<TypeError>("a bitcast from ", from, " to ", to, ", of another width, is not supported");
  return bitcast(op[0], to);
}

Tensor reduction(const Op &op, llvm::function_ref<Tensor(const Tensor &, const Ints &)> reduce) {
  return forAxes(op[1], op[0].ndim(), [&](Ints sorted) {
    llvm::sort(sorted);
    Tensor result = astype(reduce(op[0], sorted), op[0].dtype());
    return Tensors{op.flag("keep_dims") ? detail::insertAxes(result, sorted) : result};
  })[0];
}

/// With no elements, the result is the identity of the reduction.
template <Reduction kind>
Tensor reduce(const Op &op) {
  return reduction(op, [](const Tensor &x, const Ints &axes) {
    bool isSum = kind == Reduction::Sum && is_floating(x.dtype());
    return isSum ? sum(x, axes) : prim::reduce(kind, x, axes);
  });
}

Tensor meanOf(const Tensor &x, const Ints &axes) {
  if (is_floating(x.dtype()))
    return mean(x, axes);
  Tensor total = sum(x, axes);
  return divideTruncating(total, astype(detail::sizeOfAxes(x, axes).at_least(1), total.dtype()));
}

template <Reduction kind>
Tensor argReduce(const Op &op) {
  return forAxes(op[1], op[0].ndim(), [&](const Ints &axes) {
    Tensor index = kind == Reduction::Max ? argmax(op[0], axes) : argmin(op[0], axes);
    return Tensors{astype(index, op.dtype("output_type", int64))};
  })[0];
}

template <Reduction kind>
Tensor cumulative(const Op &op) {
  int64_t axis = detail::normalizeAxis(op.constant(1), op[0].ndim());
  auto ordered = [&](const Tensor &x) { return op.flag("reverse") ? flip(x, axis) : x; };
  CumulativeOptions options{axis, op[0].dtype(), op.flag("exclusive")};
  Tensor totals =
      kind == Reduction::Sum ? cumsum(ordered(op[0]), options) : cumprod(ordered(op[0]), options);
  return ordered(prim::sliceAxis(totals, axis, 0, op[0].size(axis)));
}

Tensor product(const Op &op, Name transposeLeft, Name transposeRight) {
  Tensors operands{op[0], op[1]};
  for (auto [x, flag] : llvm::zip_equal(operands, std::array{transposeLeft, transposeRight})) {
    detail::requireRank(x, 2);
    x = astype(op.flag(flag) ? matrix_transpose(x) : x, op.dtype("Tout", x.dtype()));
  }
  stretch(operands, 2);
  return matmul(operands[0], operands[1]);
}

/// Which axes of the result each operand of a broadcasting op lacks or stretches.
Tensors broadcastGradientArgs(const Op &op) {
  Shape shapes[] = {op.sizes(0), op.sizes(1)};
  size_t rank = std::max(shapes[0].size(), shapes[1].size());
  bool haveOneRank = shapes[0].size() == shapes[1].size();
  Ints reduced[2];
  for (Shape &shape : shapes)
    shape.insert(shape.begin(), rank - shape.size(), 1);
  for (auto [axis, left, right] : llvm::enumerate(shapes[0], shapes[1])) {
    for (Size *size : {&left, &right})
      if (!size->is_static() && isLikelyOne(left) != isLikelyOne(right) && isLikelyOne(*size)) {
        detail::requireSizes(*size, prim::Comparison::Eq, 1, "the size {} is not {}");
        *size = 1;
      }
    if (left.is(1))
      reduced[0].push_back(axis);
    if (right.is(1))
      reduced[1].push_back(axis);
    if (!left.is(1) && !right.is(1))
      detail::requireSizes(left, prim::Comparison::Eq, right,
                           "the sizes {} and {} differ; a gradient can undo the stretching of a "
                           "size only if that is static");
  }
  if (haveOneRank && reduced[0] == reduced[1])
    reduced[0] = reduced[1] = {};
  return {tensorOf(reduced[0], op[0].dtype()), tensorOf(reduced[1], op[0].dtype())};
}

Tensor bandPart(const Op &op) {
  detail::requireRank(op[0], 2);
  Tensor above = prim::iota(op[0].size(-1)) - prim::expand(prim::iota(op[0].size(-2)), 1);
  Tensor isKept = (op[1] < 0 || -above <= op[1]) && (op[2] < 0 || above <= op[2]);
  return where(isKept, op[0], zeros_like(op[0]));
}

constexpr int kAny = Rule::kAny;

// clang-format off
const Rule kRules[] = {
    {"Abs", 1, unary<graphjit::abs>}, {"Neg", 1, unary<negative>}, {"Sign", 1, unary<sign>},
    {"Floor", 1, unary<graphjit::floor>}, {"Ceil", 1, unary<graphjit::ceil>},
    {"Round Rint", 1, unary<graphjit::rint>}, {"Square", 1, unary<square>},
    {"Sqrt", 1, unary<graphjit::sqrt>}, {"Rsqrt", 1, unary<rsqrt>},
    {"Exp", 1, unary<graphjit::exp>}, {"Expm1", 1, unary<graphjit::expm1>},
    {"Log", 1, unary<graphjit::log>}, {"Log1p", 1, unary<graphjit::log1p>},
    {"Sin", 1, unary<graphjit::sin>}, {"Cos", 1, unary<graphjit::cos>},
    {"Tan", 1, unary<graphjit::tan>}, {"Asin", 1, unary<graphjit::asin>},
    {"Acos", 1, unary<graphjit::acos>}, {"Atan", 1, unary<graphjit::atan>},
    {"Sinh", 1, unary<graphjit::sinh>}, {"Cosh", 1, unary<graphjit::cosh>},
    {"Tanh", 1, unary<graphjit::tanh>}, {"Asinh", 1, unary<graphjit::asinh>},
    {"Acosh", 1, unary<graphjit::acosh>}, {"Atanh", 1, unary<graphjit::atanh>},
    {"Erf", 1, unary<graphjit::erf>}, {"Erfc", 1, erfc}, {"Sigmoid", 1, unary<sigmoid>},
    {"IsNan", 1, unary<graphjit::isnan>}, {"IsInf", 1, unary<graphjit::isinf>},
    {"IsFinite", 1, unary<graphjit::isfinite>}, {"LogicalNot", 1, unary<logical_not>},
    {"Invert", 1, unary<bitwise_invert>},
    {"Relu", 1, unary<nn::relu>}, {"Relu6", 1, unary<nn::relu6>},
    {"Softplus", 1, unary<nn::softplus>},

    {"Add AddV2", 2, binary<add>}, {"Sub", 2, binary<subtract>}, {"Mul", 2, binary<multiply>},
    {"Div RealDiv", 2, binary<divideInType>}, {"TruncateDiv", 2, binary<divideTruncating>},
    {"FloorDiv", 2, binary<floor_divide>}, {"FloorMod", 2, binary<graphjit::remainder>},
    {"Mod TruncateMod", 2, binary<remainderTruncating>}, {"Pow", 2, binary<graphjit::pow>},
    {"Maximum", 2, binary<maximum>}, {"Minimum", 2, binary<minimum>},
    {"Atan2", 2, binary<graphjit::atan2>}, {"SquaredDifference", 2, binary<squaredDifference>},
    {"DivNoNan", 2, binary<divideUnlessByZero>}, {"MulNoNan", 2, binary<multiplyUnlessByZero>},
    {"Xdivy", 2, binary<xdivy>}, {"Xlogy", 2, binary<xlogy>}, {"Xlog1py", 2, binary<xlog1py>},
    {"NextAfter", 2, binary<graphjit::nextafter>},
    {"Equal", 2, binary<equal>, "incompatible_shape_error"},
    {"NotEqual", 2, binary<not_equal>, "incompatible_shape_error"},
    {"Less", 2, binary<less>}, {"LessEqual", 2, binary<less_equal>},
    {"Greater", 2, binary<greater>}, {"GreaterEqual", 2, binary<greater_equal>},
    {"LogicalAnd", 2, binary<logical_and>}, {"LogicalOr", 2, binary<logical_or>},
    {"BitwiseAnd", 2, binary<bitwise_and>}, {"BitwiseOr", 2, binary<bitwise_or>},
    {"BitwiseXor", 2, binary<bitwise_xor>}, {"LeftShift", 2, binary<shiftLeft>},
    {"RightShift", 2, binary<shiftRight>},
    // clang-format on

    {"Reciprocal Inv", 1, [](const Op &op) { return divideInType(ones_like(op[0]), op[0]); }},
    {"Elu", 1, [](const Op &op) { return nn::elu(op[0]); }},
    {"Selu", 1,
     [](const Op &op) { return kSeluScale * nn::elu(op[0], kSeluScaleAlpha / kSeluScale); }},
    {"LeakyRelu", 1, [](const Op &op) { return nn::leaky_relu(op[0], op.real("alpha", 0.2F)); },
     "alpha"},
    {"Softsign", 1, [](const Op &op) { return op[0] / (1 + abs(op[0])); }},
    {"ApproximateEqual", 2,
     [](const Op &op) { return abs(op[0] - op[1]) < op.real("tolerance", 1e-5F); }, "tolerance"},
    {"ClipByValue", 3, [](const Op &op) { return maximum(minimum(op[0], op[2]), op[1]); }},
    {"AddN AccumulateNV2", kAny, addN, "shape"},
    {"Select", 3, select},
    {"SelectV2", 3, [](const Op &op) { return choose(op.tensors()); }},
    {"Cast", 1, [](const Op &op) { return astype(op[0], op.dtype("DstT")); },
     "DstT Truncate=false"},
    {"Bitcast", 1, bitcastOp, "type"},

    // These take the result, and then its cotangent.
    {"TanhGrad", 2, [](const Op &op) { return op[1] * (1 - op[0] * op[0]); }},
    {"SigmoidGrad", 2, [](const Op &op) { return op[1] * op[0] * (1 - op[0]); }},
    {"SqrtGrad", 2, [](const Op &op) { return 0.5 * op[1] / op[0]; }},
    {"RsqrtGrad", 2, [](const Op &op) { return -0.5 * op[1] * op[0] * op[0] * op[0]; }},
    {"ReciprocalGrad InvGrad", 2, [](const Op &op) { return -op[1] * op[0] * op[0]; }},
    // These take the cotangent, and then the input, or for Elu and Selu the result.
    {"ReluGrad", 2, [](const Op &op) { return where(op[1] > 0, op[0], 0); }},
    {"Relu6Grad", 2, [](const Op &op) { return where(op[1] > 0 && op[1] < 6, op[0], 0); }},
    {"LeakyReluGrad", 2,
     [](const Op &op) { return where(op[1] > 0, op[0], op[0] * op.real("alpha", 0.2F)); }, "alpha"},
    {"EluGrad", 2, [](const Op &op) { return where(op[1] < 0, op[0] * (op[1] + 1), op[0]); }},
    {"SeluGrad", 2,
     [](const Op &op) { return op[0] * where(op[1] < 0, op[1] + kSeluScaleAlpha, kSeluScale); }},
    {"SoftplusGrad", 2, [](const Op &op) { return op[0] * sigmoid(op[1]); }},
    {"SoftsignGrad", 2, [](const Op &op) { return op[0] / square(1 + abs(op[1])); }},
    {"BroadcastGradientArgs", 2, broadcastGradientArgs, "", "r0 r1"},

    {"Sum", 2, reduce<Reduction::Sum>, "keep_dims"},
    {"Prod", 2, reduce<Reduction::Prod>, "keep_dims"},
    {"Max Any", 2, reduce<Reduction::Max>, "keep_dims"},
    {"Min All", 2, reduce<Reduction::Min>, "keep_dims"},
    {"Mean", 2, [](const Op &op) { return reduction(op, meanOf); }, "keep_dims"},
    {"EuclideanNorm", 2,
     [](const Op &op) {
       return reduction(op, [](In x, const Ints &axes) { return sqrt(sum(x * x, axes)); });
     },
     "keep_dims"},
    {"ArgMax", 2, argReduce<Reduction::Max>, "output_type"},
    {"ArgMin", 2, argReduce<Reduction::Min>, "output_type"},
    {"Cumsum", 2, cumulative<Reduction::Sum>, "exclusive reverse"},
    {"Cumprod", 2, cumulative<Reduction::Prod>, "exclusive reverse"},
    {"L2Loss", 1, [](const Op &op) { return sum(square(op[0])) / 2; }},

    {"MatMul", 2, [](const Op &op) { return product(op, "transpose_a", "transpose_b"); },
     "transpose_a transpose_b grad_a grad_b"},
    {"BatchMatMul BatchMatMulV2 BatchMatMulV3", 2,
     [](const Op &op) { return product(op, "adj_x", "adj_y"); }, "adj_x adj_y grad_x grad_y Tout"},
    {"Einsum", kAny,
     [](const Op &op) { return einsum(std::string(op.text("equation")), op.tensors()); },
     "equation"},
    {"Cross", 2, [](const Op &op) { return linalg::cross(op[0], op[1]); }},
    {"MatrixBandPart", 3, bandPart, "Tindex"},
};

} // namespace

Rules mathRules() { return kRules; }

} // namespace graphjit::importing::tensorflow
