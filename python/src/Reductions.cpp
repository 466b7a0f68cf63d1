// Reductions, running totals, sorting and sets.

#include "python/src/Define.h"

namespace graphjit::python {
namespace {

constexpr Named<With<SumOptions>> kSums[] = {
    {"sum", sum, "The sum. Booleans and integers are summed at 64 bits."},
    {"prod", prod, "The product. Booleans and integers are multiplied at 64 bits."},
    {"mean", mean, "The mean, float32 for integers."},
};

constexpr Named<With<VarianceOptions>> kSpreads[] = {
    {"var", var, "The variance. `correction`, or `ddof`, is taken from the count."},
    {"std", std, "The standard deviation. `correction`, or `ddof`, is taken from the count."},
};

constexpr Named<With<ExtremeOptions>> kExtremes[] = {
    {"max", max, "The greatest element, or NaN if there is one. An empty axis needs `initial`."},
    {"min", min, "The least element, or NaN if there is one. An empty axis needs `initial`."},
};

constexpr Named<With<ReduceOptions>> kOthers[] = {
    {"argmax", argmax, "The first index of the maximum along an axis, or in the flattened tensor."},
    {"argmin", argmin, "The first index of the minimum along an axis, or in the flattened tensor."},
    {"all", all, "Whether no element is zero."},
    {"any", any, "Whether some element is not zero."},
    {"count_nonzero", count_nonzero, "How many elements are not zero."},
    {"logsumexp", logsumexp, "`log(sum(exp(x)))`, without needless overflow."},
    {"median", median, "The middle element or the mean of the middle two; NaN if there is one."},
};

constexpr Named<With<CumulativeOptions>> kRunning[] = {
    {"cumsum", cumsum, "The running sum along an axis, or of the flattened tensor."},
    {"cumprod", cumprod, "The running product along an axis, or of the flattened tensor."},
    {"cummax", cummax, "The running maximum along an axis, or of the flattened tensor."},
    {"cummin", cummin, "The running minimum along an axis, or of the flattened tensor."},
    {"cumulative_sum", cumulative_sum, "`cumsum`, but needs an axis unless `x` is a vector."},
    {"cumulative_prod", cumulative_prod, "`cumprod`, but needs an axis unless `x` is a vector."},
};

constexpr Named<With<SortOptions>> kSorts[] = {
    {"sort", sort,
     "The elements in order along an axis. Every sort is stable, and NaN is greatest."},
    {"argsort", argsort, "The indices that put the elements in order along an axis."},
};

void bindSorting(nb::module_ &ops) {
  for (const auto &row : kSorts)
    def(
        ops, row.name,
        [&row](const Tensor &x, OptionalInt axis, bool descending, bool, const OptionalString &) {
          return row.function(axis ? x : ravel(x), {axis.value_or(0), descending}, {});
        },
        "x"_a, "axis"_a = -1, nb::kw_only(), "descending"_a = false, "stable"_a = true,
        "kind"_a = nb::none(), row.doc);
  def(
      ops, "top_k",
      [](const Tensor &x, const Size &k, int64_t axis, bool largest) {
        return top_k(x, k, {axis, largest});
      },
      "x"_a, "k"_a, "axis"_a = -1, nb::kw_only(), "largest"_a = true,
      "The `k` greatest elements along an axis, greatest first, and their indices.");
  def(
      ops, "quantile",
      [](const Tensor &x, const Tensor &q, const OptionalAxes &axis, bool keepdims) {
        return quantile(x, q, orAll(axis), keepdims);
      },
      "x"_a, "q"_a, "axis"_a = nb::none(), nb::kw_only(), "keepdims"_a = false,
      "The value that the share `q` of the elements lies below. The axes of `q` come first.");
  def(
      ops, "searchsorted",
      [](const Tensor &sorted, const Tensor &values, const std::string &side,
         const OptionalTensor &sorter) {
        return searchsorted(sorted, values, {side, orEmpty(sorter)});
      },
      "x1"_a, "x2"_a, "side"_a = "left", "sorter"_a = nb::none(),
      "Where each of `x2` would go in the ascending vector `x1`.");
  def(
      ops, "isin",
      [](const Tensor &x, const Tensor &candidates, bool invert) {
        return isin(x, candidates, {invert});
      },
      "x1"_a, "x2"_a, nb::kw_only(), "invert"_a = false, "Whether each of `x1` is among `x2`.");
  for (auto [name, function, doc] :
       {Named<Plain<>>{"unique", unique, "The distinct elements, ascending, with one NaN at most."},
        {"unique_values", unique_values,
         "The distinct elements, ascending. Each NaN is distinct."}})
    def(ops, name, [function](const Tensor &x) { return function(x, {}); }, "x"_a, doc);
  ops.def("_unique_all", asOp("unique", [](const Tensor &x) {
            auto [values, indices, inverse, counts] = unique_all(x);
            return Several{{values, indices, inverse, counts}};
          }));
}

} // namespace

void bindReductions(nb::module_ &ops) {
  for (const auto &row : kSums)
    def(
        ops, row.name,
        [&row](const Tensor &x, const OptionalAxes &axis, OptionalDType dtype, bool keepdims) {
          return row.function(x, {.axis = orAll(axis), .dtype = dtype, .keepdims = keepdims}, {});
        },
        "x"_a, "axis"_a = nb::none(), "dtype"_a = nb::none(), nb::kw_only(), "keepdims"_a = false,
        row.doc);
  def(
      ops, "average",
      [](const Tensor &x, const OptionalAxes &axis, const OptionalTensor &weights, bool keepdims) {
        return average(x, {.axis = orAll(axis), .weights = orEmpty(weights), .keepdims = keepdims});
      },
      "x"_a, "axis"_a = nb::none(), "weights"_a = nb::none(), nb::kw_only(), "keepdims"_a = false,
      "The mean under `weights`, which have the shape of `x` or of the reduced axes.");
  for (const auto &row : kSpreads)
    def(
        ops, row.name,
        [&row](const Tensor &x, const OptionalAxes &axis, OptionalDouble correction,
               OptionalDouble ddof, bool keepdims) {
          double taken = either(correction, ddof, "correction or ddof").value_or(0);
          return row.function(x, {.axis = orAll(axis), .correction = taken, .keepdims = keepdims},
                              {});
        },
        "x"_a, "axis"_a = nb::none(), nb::kw_only(), "correction"_a = nb::none(),
        "ddof"_a = nb::none(), "keepdims"_a = false, row.doc);
  for (const auto &row : kExtremes)
    def(
        ops, row.name,
        [&row](const Tensor &x, const OptionalAxes &axis, bool keepdims,
               const OptionalTensor &initial) {
          return row.function(
              x, {.axis = orAll(axis), .keepdims = keepdims, .initial = orEmpty(initial)}, {});
        },
        "x"_a, "axis"_a = nb::none(), nb::kw_only(), "keepdims"_a = false, "initial"_a = nb::none(),
        row.doc);
  ops.attr("amax") = ops.attr("max");
  ops.attr("amin") = ops.attr("min");
  for (const auto &row : kOthers)
    def(
        ops, row.name,
        [&row](const Tensor &x, const OptionalAxes &axis, bool keepdims) {
          return row.function(x, {.axis = orAll(axis), .keepdims = keepdims}, {});
        },
        "x"_a, "axis"_a = nb::none(), nb::kw_only(), "keepdims"_a = false, row.doc);
  for (const auto &row : kRunning)
    def(
        ops, row.name,
        [&row](const Tensor &x, OptionalInt axis, OptionalDType dtype, bool includeInitial) {
          return row.function(x, {axis, dtype, includeInitial}, {});
        },
        "x"_a, "axis"_a = nb::none(), "dtype"_a = nb::none(), nb::kw_only(),
        "include_initial"_a = false, row.doc);
  def(
      ops, "diff",
      [](const Tensor &x, int64_t n, int64_t axis, const OptionalTensor &prepend,
         const OptionalTensor &append) {
        return diff(x, {axis, n, orEmpty(prepend), orEmpty(append)});
      },
      "x"_a, "n"_a = 1, "axis"_a = -1, "prepend"_a = nb::none(), "append"_a = nb::none(),
      "Each element less the one before it, `n` times over.");
  bindSorting(ops);
}

} // namespace graphjit::python
