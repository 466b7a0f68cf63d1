// Products and linear algebra.

#include "python/src/Define.h"

namespace graphjit::python {
namespace {

/// The `ord` of a norm, where none is Euclid's or Frobenius'.
struct Order {
  OptionalDouble value;
};

} // namespace

GRAPHJIT_FROM_PYTHON(Order, "float | str");
Order From<Order>::get(nb::handle value) {
  return {value.equal(nb::str("fro")) ? OptionalDouble() : from<double>(value)};
}

namespace {

constexpr Named<With<linalg::NormOptions>> kNorms[] = {
    {"norm", linalg::norm, "`matrix_norm` over two axes, and otherwise `vector_norm`."},
    {"vector_norm", linalg::vector_norm, "The `ord`-norm of the elements along axes."},
    {"matrix_norm", linalg::matrix_norm, "Frobenius' norm, or that of `ord` 1, -1, inf or -inf."},
};

constexpr auto kCross = [](const Tensor &x1, const Tensor &x2, int64_t axis) {
  return cross(x1, x2, axis);
};
constexpr const char *kCrossDoc = "The cross product of vectors of size 3 along an axis.";

void bindProducts(nb::module_ &ops) {
  def(
      ops, "vecdot",
      [](const Tensor &x1, const Tensor &x2, int64_t axis) { return vecdot(x1, x2, axis); }, "x1"_a,
      "x2"_a, "axis"_a = -1, "Dot products along an axis, with the other axes broadcast.");
  def(
      ops, "tensordot",
      [](const Tensor &x1, const Tensor &x2, const OneOrMore<Axes> &axes) {
        if (axes.isOne)
          return tensordot(x1, x2, axes.items.front().list->front());
        if (axes.items.size() != 2)
          throw ValueError("axes is a count, or a pair with the axes of each operand");
        return tensordot(x1, x2, axes.items[0], axes.items[1]);
      },
      "x1"_a, "x2"_a, "axes"_a = 2,
      "Contracts the last `axes` axes of `x1` with the first of `x2`, or a pair of lists of axes.");
  // NumPy's third argument is the axis of `x1` alone, so `axis` has no place here.
  def(ops, "cross", kCross, "x1"_a, "x2"_a, nb::kw_only(), "axis"_a = -1, kCrossDoc);
  def(
      ops, "convolve",
      [](const Tensor &a, const Tensor &v, const std::string &mode) {
        return convolve(a, v, {mode});
      },
      "a"_a, "v"_a, "mode"_a = "full",
      "The convolution of two vectors: \"full\", \"same\" or \"valid\". An empty one raises.");
  ops.def(
      "einsum",
      [](Arg<std::string> subscripts, const nb::args &operands, nb::handle) {
        UserOp scope("einsum");
        return unlocked(
            [text = *subscripts, all = from<Tensors>(operands)] { return einsum(text, all); });
      },
      "subscripts"_a, "operands"_a, "optimize"_a = nb::none(),
      "NumPy's `einsum`, such as \"bij,bjk->bik\". `optimize` has no effect.");
}

} // namespace

void bindLinalg(nb::module_ &ops, nb::module_ &module) {
  bindProducts(ops);
  def(
      module, "cholesky", [](const Tensor &a, bool upper) { return linalg::cholesky(a, {upper}); },
      "a"_a, nb::kw_only(), "upper"_a = false,
      "The lower triangular `L` with `L @ L.T == a`. Raises unless `a` is positive definite.");
  def(
      module, "solve_triangular",
      [](const Tensor &a, const Tensor &b, bool lower, bool transpose, bool unitDiagonal) {
        return linalg::solve_triangular(a, b, {lower, transpose, unitDiagonal});
      },
      "a"_a, "b"_a, nb::kw_only(), "lower"_a = false, "transpose"_a = false,
      "unit_diagonal"_a = false, "The `x` with `a @ x == b` for a triangular `a`.");
  def(
      module, "solve", [](const Tensor &a, const Tensor &b) { return linalg::solve(a, b); }, "a"_a,
      "b"_a,
      "The `x` with `a @ x == b`, for one vector or for matrices `b`. A singular `a` raises.");
  for (auto [name, function, doc] :
       {Named<Plain<>>{"inv", linalg::inv, "The inverse. A singular `a` raises."},
        {"det", linalg::det, "The determinant."}})
    def(module, name, [function](const Tensor &a) { return function(a, {}); }, "a"_a, doc);
  def(
      module, "slogdet",
      [](const Tensor &a) {
        auto [sign, logabsdet] = linalg::slogdet(a);
        return std::pair(sign, logabsdet);
      },
      "a"_a);
  def(
      module, "matrix_power", [](const Tensor &a, int64_t n) { return linalg::matrix_power(a, n); },
      "a"_a, "n"_a, "`a` multiplied by itself `n` times; for a negative `n`, its inverse is.");
  for (auto [name, function, doc] :
       {Named<Tensor (*)(const Tensor &, int64_t, Location)>{"diagonal", linalg::diagonal,
                                                             "Diagonal `offset` of each matrix."},
        {"trace", linalg::trace, "The sum of diagonal `offset` of each matrix."}})
    def(
        module, name,
        [function](const Tensor &a, int64_t offset) { return function(a, offset, {}); }, "a"_a,
        "offset"_a = 0, doc);
  def(module, "cross", kCross, "x1"_a, "x2"_a, "axis"_a = -1, kCrossDoc);
  for (const auto &row : kNorms)
    def(
        module, row.name,
        [&row](const Tensor &x, const std::optional<Order> &ord, const OptionalAxes &axis,
               bool keepdims) {
          return row.function(x, {ord.value_or(Order()).value, orAll(axis), keepdims}, {});
        },
        "x"_a, "ord"_a = nb::none(), "axis"_a = nb::none(), "keepdims"_a = false, row.doc);
}

} // namespace graphjit::python
