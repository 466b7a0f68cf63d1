// Functions that make tensors.

#include "python/src/Define.h"

namespace graphjit::python {
namespace {

constexpr Named<Tensor (*)(const Shape &, const ArrayOptions &, Location)> kOfShape[] = {
    {"zeros", zeros, "Zeros, float32 by default."},
    {"ones", ones, "Ones, float32 by default."},
    {"empty", empty, "A tensor whose elements mean nothing, float32 by default."},
};

constexpr Named<With<ArrayOptions>> kLike[] = {
    {"zeros_like", zeros_like, "Zeros with the shape of `x`, and by default its dtype."},
    {"ones_like", ones_like, "Ones with the shape of `x`, and by default its dtype."},
    {"empty_like", empty_like, "`empty` with the shape of `x`, and by default its dtype."},
};

constexpr Named<Tensor (*)(const Tensor &, int64_t, Location)> kDiagonals[] = {
    {"tril", tril, "The last two axes with zeros above diagonal `k`."},
    {"triu", triu, "The last two axes with zeros below diagonal `k`."},
    {"diag", diag, "A matrix with the vector `x` on diagonal `k`, or that diagonal of a matrix."},
};

Tensor imported(nb::handle value, OptionalDType dtype, const OptionalString &device,
                std::optional<bool> copy, Sharing byDefault) {
  Sharing sharing = !copy ? byDefault : *copy ? Sharing::Never : Sharing::Always;
  Tensor x = toTensor(value, sharing, dtype);
  bool moves = device && !x.is_traced() && *device != "auto" && !x.device().starts_with(*device);
  if (sharing == Sharing::Always &&
      (isSequence(value) || dtype.value_or(x.dtype()) != x.dtype() || moves))
    throw ValueError("a copy cannot be avoided; leave out copy=False");
  // A tensor may be a view of an array, which a copy is to be safe from. One on a GPU never is.
  if (copy == true && asTensorObject(value) && !x.is_traced() && !x.is_weak() &&
      !is_handle(x.dtype()) && x.device() == "cpu")
    x = Tensor::copy_of(x.data(), x.shape(), x.dtype());
  return unlocked([&] { return asarray(x, {dtype, device}); });
}

RangeBound toBound(nb::handle value) {
  Tensor x = toTensor(value);
  return x.is_traced() && is_integer(x.dtype()) ? RangeBound(from<Size>(value)) : RangeBound(x);
}

void bindImports(nb::module_ &ops) {
  using OptionalBool = std::optional<bool>;
  ops.def(
      "asarray",
      [](nb::handle x, Arg<OptionalDType> dtype, Arg<OptionalString> device,
         Arg<OptionalBool> copy) {
        UserOp scope("asarray");
        return imported(x, *dtype, *device, *copy, Sharing::Never);
      },
      "x"_a.none(), "dtype"_a = nb::none(), nb::kw_only(), "device"_a = nb::none(),
      "copy"_a = nb::none(),
      "A tensor of a number, a nested list or an array. Numbers give int64 or float32.\n\nAn array "
      "is copied. With `copy=False` it is shared, and must not change afterwards.");
  ops.attr("array") = ops.attr("asarray");
  ops.def(
      "from_dlpack",
      [](nb::handle x, Arg<OptionalString> device, Arg<OptionalBool> copy) {
        UserOp scope("from_dlpack");
        if (!nb::hasattr(x, "__dlpack__"))
          throw TypeError(show(x) + " has no __dlpack__; use gj.asarray");
        return imported(x, {}, *device, *copy, Sharing::IfPossible);
      },
      "x"_a, nb::kw_only(), "device"_a = nb::none(), "copy"_a = nb::none(),
      "A tensor that shares the elements of `x`, if they are dense and row-major.\n\nA tensor is a "
      "value, so `x` must not change while the tensor is in use.");
}

} // namespace

void bindCreation(nb::module_ &ops) {
  bindImports(ops);
  for (const auto &row : kOfShape)
    def(
        ops, row.name,
        [&row](const Shape &shape, OptionalDType dtype, const OptionalString &device) {
          return row.function(shape, {dtype, device}, {});
        },
        "shape"_a, "dtype"_a = nb::none(), nb::kw_only(), "device"_a = nb::none(), row.doc);
  for (const auto &row : kLike)
    def(
        ops, row.name,
        [&row](const Tensor &x, OptionalDType dtype, const OptionalString &device) {
          return row.function(x, {dtype, device}, {});
        },
        "x"_a, "dtype"_a = nb::none(), nb::kw_only(), "device"_a = nb::none(), row.doc);
  for (const auto &row : kDiagonals)
    def(
        ops, row.name, [&row](const Tensor &x, int64_t k) { return row.function(x, k, {}); }, "x"_a,
        "k"_a = 0, row.doc);

  def(
      ops, "full",
      [](const Shape &shape, const Tensor &value, OptionalDType dtype,
         const OptionalString &device) { return full(shape, value, {dtype, device}); },
      "shape"_a, "fill_value"_a, "dtype"_a = nb::none(), nb::kw_only(), "device"_a = nb::none(),
      "`fill_value` broadcast to `shape`.");
  def(
      ops, "full_like",
      [](const Tensor &x, const Tensor &value, OptionalDType dtype, const OptionalString &device) {
        return full_like(x, value, {dtype, device});
      },
      "x"_a, "fill_value"_a, "dtype"_a = nb::none(), nb::kw_only(), "device"_a = nb::none(),
      "`fill_value` with the shape of `x`, and by default its dtype.");
  ops.def(
      "arange",
      [](nb::handle start, nb::handle stop, nb::handle step, Arg<OptionalDType> dtype,
         Arg<OptionalString> device) {
        UserOp scope("arange");
        RangeBound first = stop.is_none() ? RangeBound(0) : toBound(start);
        RangeBound last = toBound(stop.is_none() ? start : stop);
        RangeBound stride = toBound(step);
        ArrayOptions options{*dtype, *device};
        return unlocked([&] { return arange(first, last, stride, options); });
      },
      "start"_a, "stop"_a = nb::none(), "step"_a = 1, "dtype"_a = nb::none(), nb::kw_only(),
      "device"_a = nb::none(),
      "From `start` up to but without `stop`: int64, or float32 if an argument is a float.");
  def(
      ops, "linspace",
      [](const Tensor &start, const Tensor &stop, const Size &num, bool endpoint,
         OptionalDType dtype, const OptionalString &device) {
        return linspace(start, stop, num, {dtype, device, endpoint});
      },
      "start"_a, "stop"_a, "num"_a = 50, "endpoint"_a = true, nb::kw_only(), "dtype"_a = nb::none(),
      "device"_a = nb::none(), "`num` evenly spaced values from `start` to `stop`.");
  def(
      ops, "eye",
      [](const Size &rows, const std::optional<Size> &columns, int64_t k, OptionalDType dtype,
         const OptionalString &device) {
        return eye(rows, columns ? *columns : rows, {k, dtype, device});
      },
      "n_rows"_a, "n_cols"_a = nb::none(), "k"_a = 0, "dtype"_a = nb::none(), nb::kw_only(),
      "device"_a = nb::none(), "Ones on diagonal `k` and zeros elsewhere, float32 by default.");
  def(
      ops, "identity",
      [](const Size &n, OptionalDType dtype, const OptionalString &device) {
        return identity(n, {dtype, device});
      },
      "n"_a, "dtype"_a = nb::none(), nb::kw_only(), "device"_a = nb::none(),
      "A square matrix with ones on the main diagonal, float32 by default.");
  def(
      ops, "one_hot",
      [](const Tensor &indices, const Size &classes, DType dtype, int64_t axis) {
        return one_hot(indices, classes, {dtype, axis});
      },
      "indices"_a, "num_classes"_a, nb::kw_only(), "dtype"_a = "float32", "axis"_a = -1,
      "A new axis with a one at each index. An index out of range gives all zeros.");
  ops.def(
      "meshgrid",
      [](const nb::args &vectors, Arg<std::string> indexing) {
        UserOp scope("meshgrid");
        return Several{unlocked(
            [all = from<Tensors>(vectors), order = *indexing] { return meshgrid(all, order); })};
      },
      "vectors"_a, "indexing"_a = "xy",
      "The coordinates of a grid. `indexing` is \"ij\", or \"xy\", which swaps the first two "
      "axes.");
}

} // namespace graphjit::python
