#include "compiler/frontend/Devices.h"
#include "compiler/frontend/ops/Fail.h"
#include "compiler/frontend/ops/Promotion.h"
#include "compiler/frontend/ops/Shapes.h"

#include <graphjit/device_scope.h>
#include <graphjit/ops.h>

#include <llvm/ADT/STLExtras.h>

namespace graphjit {

using namespace detail;

namespace {

Tensor fill(const Shape &shape, const Tensor &value, DType byDefault, const ArrayOptions &options) {
  // The elements are made where they are wanted, which spares a copy.
  std::optional<DeviceScope> scope;
  if (options.device && !is_tracing() && deviceNamed(*options.device))
    scope.emplace(*options.device);
  return deliver(broadcast_to(value.astype(options.dtype.value_or(byDefault)), shape),
                 options.device);
}

/// `ceil((stop - start) / step)`, and at least 0. It is static if the bounds are.
Size floatRangeLength(const Tensor &start, const Tensor &stop, const Tensor &step) {
  std::optional<EagerScope> now;
  if (!start.is_traced() && !stop.is_traced() && !step.is_traced())
    now.emplace();
  Tensor steps = ceil((stop - start) / step);
  prim::check(prim::Fault::Value, isfinite(steps), "cannot count from {} to {} in steps of {}",
              {start, stop, step});
  return Size::dynamic(maximum(steps, 0).astype(int64));
}

Size integerRangeLength(const Size &start, const Size &stop, const Size &step) {
  requireSizes(step, prim::Comparison::Ne, 0, "the step is {}, and must not be {}");
  std::optional<int64_t> known = prim::knownDifference(stop, start);
  Size distance = known ? Size(*known) : stop - start;
  return (step.is(1) ? distance : -(-distance / step)).at_least(0);
}

/// For each element of a matrix, the diagonal that it is on.
Tensor diagonalNumbers(const Size &rows, const Size &columns) {
  return prim::iota(columns) - prim::expand(prim::iota(rows), 1);
}

Tensor zeroUnless(const Tensor &condition, const Tensor &x) {
  return where(condition, x, prim::integer(x.dtype(), 0));
}

} // namespace

Tensor zeros(const Shape &shape, const ArrayOptions &options, Location where) {
  OpScope scope("zeros", where);
  return fill(shape, 0, float32, options);
}

Tensor ones(const Shape &shape, const ArrayOptions &options, Location where) {
  OpScope scope("ones", where);
  return fill(shape, 1, float32, options);
}

Tensor empty(const Shape &shape, const ArrayOptions &options, Location where) {
  OpScope scope("empty", where);
  return zeros(shape, options);
}

Tensor full(const Shape &shape, const Tensor &value, const ArrayOptions &options, Location where) {
  OpScope scope("full", where);
  return fill(shape, value, value.dtype(), options);
}

Tensor zeros_like(const Tensor &x, const ArrayOptions &options, Location where) {
  OpScope scope("zeros_like", where);
  return full_like(x, 0, options);
}

Tensor ones_like(const Tensor &x, const ArrayOptions &options, Location where) {
  OpScope scope("ones_like", where);
  return full_like(x, 1, options);
}

Tensor empty_like(const Tensor &x, const ArrayOptions &options, Location where) {
  OpScope scope("empty_like", where);
  return zeros_like(x, options);
}

Tensor full_like(const Tensor &x, const Tensor &value, const ArrayOptions &options,
                 Location where) {
  OpScope scope("full_like", where);
  bool followsX = !options.device && !is_tracing() && !scopeDevice();
  return fill(x.shape(), value, x.dtype(), {options.dtype, followsX ? x.device() : options.device});
}

Tensor arange(const RangeBound &start, const RangeBound &stop, const RangeBound &step,
              const ArrayOptions &options, Location where) {
  OpScope scope("arange", where);
  Tensors bounds{start.value, stop.value, step.value};
  for (const Tensor &bound : bounds)
    requireScalar(bound, "each argument");
  DType dtype = result_type(bounds);
  Tensor values;
  if (is_floating(dtype)) {
    for (Tensor &bound : bounds)
      bound = bound.astype(float64);
    values = bounds[0] + prim::iota(floatRangeLength(bounds[0], bounds[1], bounds[2])) * bounds[2];
  } else {
    Size first = Size::dynamic(start.value);
    Size stride = Size::dynamic(step.value);
    values = prim::iota(integerRangeLength(first, Size::dynamic(stop.value), stride));
    if (!stride.is(1))
      values *= stride;
    if (!first.is(0))
      values += first;
  }
  return deliver(values.astype(options.dtype.value_or(dtype)), options.device);
}

Tensor linspace(const Tensor &start, const Tensor &stop, const Size &num,
                const LinspaceOptions &options, Location location) {
  OpScope scope("linspace", location);
  requireScalar(start, "start");
  requireScalar(stop, "stop");
  DType dtype = options.dtype.value_or(floatFor(result_type({start, stop})));
  Tensor first = start.astype(float64);
  Tensor last = stop.astype(float64);
  Tensor counter = prim::iota(num);
  Size steps = (options.endpoint ? num - 1 : num).at_least(1);
  Tensor values = where(counter == steps, last, first + counter * ((last - first) / steps));
  return deliver((is_integer(dtype) ? floor(values) : values).astype(dtype), options.device);
}

Tensor eye(const Size &rows, const Size &columns, const EyeOptions &options, Location where) {
  OpScope scope("eye", where);
  Tensor isOne = diagonalNumbers(rows, columns) == options.k;
  return deliver(isOne.astype(options.dtype.value_or(float32)), options.device);
}

Tensor identity(const Size &size, const ArrayOptions &options, Location where) {
  OpScope scope("identity", where);
  return eye(size, {.dtype = options.dtype, .device = options.device});
}

Tensor one_hot(const Tensor &indices, const Size &classes, const OneHotOptions &options,
               Location where) {
  OpScope scope("one_hot", where);
  int64_t rank = indices.ndim() + 1;
  int64_t axis = normalizeAxis(options.axis, rank);
  Tensor isOne = prim::expand(asIndex(indices), axis) == alongAxis(prim::iota(classes), axis, rank);
  return isOne.astype(options.dtype);
}

std::vector<Tensor> meshgrid(const std::vector<Tensor> &vectors, std::string_view indexing,
                             Location where) {
  OpScope scope("meshgrid", where);
  if (indexing != "xy" && indexing != "ij")
    fail<ValueError>("unknown indexing \"", indexing, "\"; use \"xy\" or \"ij\"");
  Ints axes = axisRange(0, std::ssize(vectors));
  if (indexing == "xy" && axes.size() > 1)
    std::swap(axes[0], axes[1]);
  Tensors grids;
  for (auto [vector, axis] : llvm::zip(vectors, axes))
    grids.push_back(alongAxis(ravel(vector), axis, std::ssize(vectors)));
  return broadcast_arrays(grids);
}

Tensor tril(const Tensor &x, int64_t k, Location where) {
  OpScope scope("tril", where);
  requireRank(x, 2);
  return zeroUnless(diagonalNumbers(x.size(-2), x.size(-1)) <= k, x);
}

Tensor triu(const Tensor &x, int64_t k, Location where) {
  OpScope scope("triu", where);
  requireRank(x, 2);
  return zeroUnless(diagonalNumbers(x.size(-2), x.size(-1)) >= k, x);
}

Tensor diag(const Tensor &x, int64_t k, Location where) {
  OpScope scope("diag", where);
  if (x.ndim() == 2)
    return diagonal(x, {.offset = k});
  if (x.ndim() != 1)
    fail<ValueError>("needs a vector or a matrix, not ", prim::describe(x), "; see diagonal");
  Tensor row = pad(x, {{Size(k).at_least(0), (-Size(k)).at_least(0)}});
  return zeroUnless(diagonalNumbers(row.size(), row.size()) == k, row);
}

} // namespace graphjit
