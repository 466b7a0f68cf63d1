// Ops that combine or order the elements along axes, and products.

#include <graphjit/control.h>
#include <graphjit/linalg.h>
#include <graphjit/nn/functions.h>

#include "compiler/import/onnx/Node.h"

namespace graphjit::importing::onnx {
namespace {

using prim::Reduction;
using Reducer = Tensor (*)(const Tensor &x, const Ints &axes);

Tensor total(const Tensor &x, const Ints &axes) { return prim::reduce(Reduction::Sum, x, axes); }

Tensor asFloat(const Tensor &x) {
  return astype(x, is_integer(x.dtype()) ? float64 : workingType(x.dtype()));
}

Tensor average(const Tensor &x, const Ints &axes) {
  if (is_floating(x.dtype()))
    return mean(x, axes);
  Tensor whole = sum(x, axes);
  return divideTruncating(whole, astype(detail::sizeOfAxes(x, axes), whole.dtype()));
}

Tensor reduceWith(const Node &n, Reducer reducer) {
  const Tensor &x = n[0];
  Tensor axes = n.optional(1, "axes");
  bool isEmpty = !axes.has_value() || axes.size().is(0);
  if (n.flag("noop_with_empty_axes") && isEmpty)
    axes = tensorOf({});
  else if (isEmpty)
    axes = tensorOf(axisRange(0, x.ndim()));
  bool keepsAxes = n.flag("keepdims", true);
  return forAxes(axes, x.ndim(), [&](Ints chosen) {
    llvm::sort(chosen);
    Tensor result = astype(reducer(x, chosen), x.dtype());
    return Tensors{keepsAxes ? detail::insertAxes(result, chosen) : result};
  })[0];
}

template <Reducer reducer>
Tensor reduction(const Node &n) {
  return reduceWith(n, reducer);
}

template <Reduction kind>
Tensor plain(const Tensor &x, const Ints &axes) {
  return prim::reduce(kind, x, axes);
}

Tensor l1(const Tensor &x, const Ints &axes) { return total(abs(x), axes); }
Tensor l2(const Tensor &x, const Ints &axes) { return sqrt(total(square(asFloat(x)), axes)); }
Tensor logSum(const Tensor &x, const Ints &axes) { return log(total(asFloat(x), axes)); }
Tensor logSumExp(const Tensor &x, const Ints &axes) { return logsumexp(asFloat(x), axes); }
Tensor sumSquare(const Tensor &x, const Ints &axes) { return total(square(x), axes); }

template <Reduction kind>
Tensor argExtreme(const Node &n) {
  int64_t axis = n.axis(0);
  bool takesLast = n.flag("select_last_index");
  Tensor x = takesLast ? flip(n[0], axis) : n[0];
  ReduceOptions options{.axis = axis, .keepdims = n.flag("keepdims", true)};
  Tensor index = kind == Reduction::Max ? argmax(x, options) : argmin(x, options);
  return takesLast ? Tensor(x.size(axis) - 1) - index : index;
}

template <Reduction kind>
Tensor running(const Node &n) {
  const Tensor &x = n[0];
  bool isReversed = n.flag("reverse");
  bool isExclusive = n.flag("exclusive");
  Tensors results = forAxes(scalarOf(n[1]), x.ndim(), [&](const Ints &axes) {
    int64_t axis = axes.front();
    Tensor y = prim::cumulative(kind, isReversed ? flip(x, axis) : x, axis);
    if (isExclusive) {
      Tensor first = full(withSize(x.shape(), axis, 1), kind == Reduction::Prod, x.dtype());
      y = prim::sliceAxis(concat({first, y}, axis), axis, 0, x.size(axis));
    }
    return Tensors{isReversed ? flip(y, axis) : y};
  });
  return prim::reshape(results[0], x.shape());
}

/// Before opset 13, Softmax and its kin worked on `axis` and all after it.
Ints softmaxAxes(const Node &n) {
  return n.opset() < 13 ? axisRange(n.axis(1), n[0].ndim()) : Ints{n.axis(-1)};
}

Tensor hardmax(const Node &n) {
  Ints axes = softmaxAxes(n);
  int64_t axis = axes.front();
  Tensor x = flatten(n[0], axis, axes.back());
  return prim::reshape(one_hot(argmax(x, axis), x.size(axis), {x.dtype(), axis}), n[0].shape());
}

Tensors topK(const Node &n) {
  // With `sorted` = 0 any order will do.
  auto [values, indices] =
      top_k(n[0], sizeOf(n.required(1, "k")), {n.axis(-1), n.flag("largest", true)});
  return {values, indices};
}

/// Numbers that order the rows of a matrix as a dictionary would.
Tensor rankRows(const Tensor &matrix) {
  Size count = matrix.size(0);
  auto refine = [&](const Tensor &column, const Tensor &ranks) {
    Tensor within = unique_inverse(matrix[{slice(), column}]).inverse_indices;
    return prim::reshape(unique_inverse(ranks * count + within).inverse_indices, {count});
  };
  return fori_loop(0, matrix.size(1), refine, zeros({count}, int64));
}

Tensors distinct(const Node &n) {
  int64_t axis = n.given("axis") ? n.axis() : 0;
  Tensor x = n.given("axis") ? n[0] : ravel(n[0]);
  UniqueAll all = unique_all(x.ndim() == 1 ? x : rankRows(flatten(moveaxis(x, axis, 0), 1)));
  if (!n.flag("sorted", true)) {
    Tensor order = argsort(all.indices);
    all = {{}, all.indices[order], argsort(order)[all.inverse_indices], all.counts[order]};
  }
  return {take(x, all.indices, axis), all.indices, all.inverse_indices, all.counts};
}

Tensor product(const Node &n) {
  Tensors operands = n.tensors();
  stretch(operands, 2);
  return matmul(operands[0], operands.size() > 1 ? operands[1] : n[1]);
}

Tensor gemm(const Node &n) {
  if (n[0].ndim() != 2 || n[1].ndim() != 2)
    fail<ValueError>("needs two matrices, not the shapes ", n[0].shape(), " and ", n[1].shape());
  auto scaled = [&](const Tensor &x, Name factor) {
    return n.real(factor, 1) == 1 ? x : astype(x * n.real(factor), x.dtype());
  };
  Tensor y = prim::dot(n[0], n[1], {n.flag("transA") ? 0 : 1}, {n.flag("transB") ? 1 : 0});
  y = scaled(y, "alpha");
  return n.has(2) && n.real("beta", 1) != 0 ? y + stretchTo(scaled(n[2], "beta"), y.shape()) : y;
}

} // namespace

Rules reductionRules() {
  constexpr Name kReduce = "axes keepdims noop_with_empty_axes";
  static const Rule kRules[] = {
      {"ReduceL1", 2, kReduce, reduction<l1>},
      {"ReduceL2", 2, kReduce, reduction<l2>},
      {"ReduceLogSum", 2, kReduce, reduction<logSum>},
      {"ReduceLogSumExp", 2, kReduce, reduction<logSumExp>},
      {"ReduceMax", 2, kReduce, reduction<plain<Reduction::Max>>},
      {"ReduceMean", 2, kReduce, reduction<average>},
      {"ReduceMin", 2, kReduce, reduction<plain<Reduction::Min>>},
      {"ReduceProd", 2, kReduce, reduction<plain<Reduction::Prod>>},
      {"ReduceSum", 2, kReduce, reduction<total>},
      {"ReduceSumSquare", 2, kReduce, reduction<sumSquare>},
      {"ArgMax", 1, "axis keepdims select_last_index", argExtreme<Reduction::Max>},
      {"ArgMin", 1, "axis keepdims select_last_index", argExtreme<Reduction::Min>},
      {"CumProd", 2, "exclusive reverse", running<Reduction::Prod>},
      {"CumSum", 2, "exclusive reverse", running<Reduction::Sum>},
      {"Softmax", 1, "axis", [](const Node &n) { return nn::softmax(n[0], softmaxAxes(n)); }},
      {"LogSoftmax", 1, "axis",
       [](const Node &n) { return nn::log_softmax(n[0], softmaxAxes(n)); }},
      {"Hardmax", 1, "axis", hardmax},
      {"TopK", 2, "axis k largest sorted", topK},
      {"Unique", 1, "axis sorted", distinct},
      {"MatMul", 2, "", product},
      {"Gemm", 3, "alpha beta transA transB", gemm},
      {"Einsum", Rule::kAny, "equation",
       [](const Node &n) { return einsum(std::string(n.text("equation")), n.tensors()); }},
      {"Det", 1, "", [](const Node &n) { return linalg::det(n[0]); }},
  };
  return kRules;
}

} // namespace graphjit::importing::onnx
