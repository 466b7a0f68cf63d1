// Reductions, running totals, statistics, sorting and sets.

#include "python/src/Define.h"

namespace graphjit::python {
namespace {

constexpr Named<With<SumOptions>> kSums[] = {
    {"sum", sum, "The sum. Booleans and integers are summed at 64 bits."},
    {"prod", prod, "The product. Booleans and integers are multiplied at 64 bits."},
    {"mean", mean, "The mean, float32 for integers."},
    {"nansum", nansum, "`sum` of the elements that are not NaN."},
    {"nanmean", nanmean, "`mean` of the elements that are not NaN, or NaN if there is none."},
};

constexpr Named<With<VarianceOptions>> kSpreads[] = {
    {"var", var, "The variance. `correction`, or `ddof`, is taken from the count."},
    {"std", std, "The standard deviation. `correction`, or `ddof`, is taken from the count."},
};

constexpr Named<With<ExtremeOptions>> kExtremes[] = {
    {"max", max, "The greatest element, or NaN if there is one. An empty axis needs `initial`."},
    {"min", min, "The least element, or NaN if there is one. An empty axis needs `initial`."},
    {"nanmax", nanmax, "`max` of the elements that are not NaN, or NaN if all are."},
    {"nanmin", nanmin, "`min` of the elements that are not NaN, or NaN if all are."},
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

constexpr Named<Tensor (*)(const Tensor &, const Tensor &, const ReduceOptions &, Location)>
    kQuantiles[] = {
        {"quantile", quantile,
         "The value that the share `q` of the elements lies below. The axes of `q` come first."},
        {"percentile", percentile, "`quantile`, with `q` from 0 to 100."},
};

void bindStatistics(nb::module_ &ops) {
  def(
      ops, "bincount",
      [](const Tensor &x, const OptionalTensor &weights, const Size &minlength,
         const std::optional<Size> &length) {
        return bincount(x, {orEmpty(weights), minlength, length});
      },
      "x"_a, "weights"_a = nb::none(), "minlength"_a = 0, nb::kw_only(), "length"_a = nb::none(),
      "How often each integer from 0 to the greatest occurs in the vector `x`, or the `sum` of its "
      "`weights`.\n\n`length` fixes the size of the result, as `vmap` needs, and leaves out "
      "greater integers.");
  def(
      ops, "cov",
      [](const Tensor &x, const OptionalTensor &y, bool rowvar, bool bias, OptionalInt ddof) {
        return cov(x, {orEmpty(y), rowvar, bias, ddof});
      },
      "x"_a, "y"_a = nb::none(), "rowvar"_a = true, "bias"_a = false, "ddof"_a = nb::none(),
      "The covariance of each pair of rows of `x` and `y`, or without `rowvar`, of columns.");
}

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
  for (const auto &row : kQuantiles)
    def(
        ops, row.name,
        [&row](const Tensor &x, const Tensor &q, const OptionalAxes &axis, bool keepdims) {
          return row.function(x, q, {.axis = orAll(axis), .keepdims = keepdims}, {});
        },
        "x"_a, "q"_a, "axis"_a = nb::none(), nb::kw_only(), "keepdims"_a = false, row.doc);
  def(
      ops, "searchsorted",
      [](const Tensor &sorted, const Tensor &values, const std::string &side,
         const OptionalTensor &sorter) {
        return searchsorted(sorted, values, {side, orEmpty(sorter)});
      },
      "x1"_a, "x2"_a, "side"_a = "left", "sorter"_a = nb::none(),
      "Where each of `x2` would go in the ascending vector `x1`.");
  def(
      ops, "interp",
      [](const Tensor &x, const Tensor &xp, const Tensor &fp, const OptionalTensor &left,
         const OptionalTensor &right) {
        return interp(x, xp, fp, {orEmpty(left), orEmpty(right)});
      },
      "x"_a, "xp"_a, "fp"_a, "left"_a = nb::none(), "right"_a = nb::none(),
      "The values at `x` of the straight lines between the points `(xp, fp)`. `xp` must ascend.");
  def(
      ops, "isin",
      [](const Tensor &x, const Tensor &candidates, bool invert) {
        return isin(x, candidates, {invert});
      },
      "x1"_a, "x2"_a, nb::kw_only(), "invert"_a = false, "Whether each of `x1` is among `x2`.");
  def(
      ops, "unique_values", [](const Tensor &x) { return unique_values(x); }, "x"_a,
      "The distinct elements, ascending. Each NaN is distinct.");
  ops.def("_unique_all", asOp("unique", [](const Tensor &x, bool equalNan) {
            auto [values, indices, inverse, counts] = unique_all(x, UniqueOptions{equalNan});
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
  bindStatistics(ops);
  bindSorting(ops);
}

} // namespace graphjit::python
