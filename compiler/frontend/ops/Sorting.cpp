#include "compiler/frontend/ops/Fail.h"
#include "compiler/frontend/ops/Promotion.h"
#include "compiler/frontend/ops/Shapes.h"

#include <graphjit/control.h>
#include <graphjit/ops.h>
#include <graphjit/transforms.h>
#include <graphjit/variable.h>

#include <llvm/ADT/STLExtras.h>

namespace graphjit {

using namespace detail;
using prim::Comparison;

namespace {

/// The order of a sort, in which NaN is greatest.
Tensor precedes(const Tensor &lhs, const Tensor &rhs) {
  return is_floating(lhs.dtype()) ? (lhs < rhs) | (isnan(rhs) & !isnan(lhs)) : lhs < rhs;
}

/// Numbers in the range of `int32`, as `int64`, that order as a sort orders `x`.
Tensor ranksOf(const Tensor &x) {
  constexpr int64_t greatest = std::numeric_limits<int32_t>::max();
  if (!is_floating(x.dtype()))
    return astype(x, int64) - (x.dtype() == uint32 ? greatest + 1 : 0);
  // Adding zero makes the zeros equal. Negative floats order as their inverted bits do.
  Tensor wide = astype(stop_gradient(x), float32) + 0;
  Tensor bits = astype(bitcast(wide, int32), int64);
  return where(isnan(wide), greatest, where(bits < 0, bits ^ greatest, bits));
}

/// Whether `k` passes over the axis beat a sort of it, which costs about 64. Outside a trace the
/// loop would be compiled for each shape.
bool isWorthSelecting(const Tensor &x, int64_t axis, const Size &k) {
  Size length = x.size(axis);
  return is_tracing() && itemsize(x.dtype()) <= 4 && k.is_static() && length.is_static() &&
         k >= 1 && k <= 64 && length >= k * 2 && length <= std::numeric_limits<int32_t>::max();
}

/// The start of a stable `argsort` of the last axis. Each key holds a rank above an inverted index,
/// so all differ, and each pass finds the greatest below the one before.
Tensor selectFirst(const Tensor &x, const Size &k, bool descending) {
  constexpr int64_t lowBits = 0xFFFFFFFF;
  using Limits = std::numeric_limits<int64_t>;
  Tensor ranks = descending ? ranksOf(x) : ~ranksOf(x);
  Tensor keys = ranks * (lowBits + 1) + (lowBits - prim::iota(x.size(-1)));
  auto pass = [&](const Tensor &bound, const Tensor &) {
    Tensor best = max(where(keys <= expand_dims(bound, -1), keys, Limits::min()), -1);
    return std::pair(best - 1, best);
  };
  Shape rows = x.shape();
  rows.pop_back();
  Tensor found = scan(pass, full(rows, Limits::max(), int64), prim::iota(k)).second;
  return lowBits - (moveaxis(found, 0, -1) & lowBits);
}

/// `x` with `axes` merged into a first axis, along which it is sorted.
Tensor sortedOver(const Tensor &x, const Ints &axes) {
  requireSizes(sizeOfAxes(x, axes), Comparison::Ge, 1,
               "the reduced axes hold {} elements, and need at least {}");
  int64_t merged = std::ssize(axes);
  Tensor wide = asWideFloat(x);
  if (merged == 0)
    return expand_dims(wide, 0);
  return sort(flatten(moveaxis(wide, axes, axisRange(0, merged)), 0, merged - 1), 0);
}

/// The quantile `q / whole`.
Tensor quantileOutOf(int whole, const Tensor &x, const Tensor &q, const ReduceOptions &options) {
  Ints axes = sortedAxes(options.axis, x.ndim());
  Tensor sorted = sortedOver(x, axes);
  prim::check(prim::Fault::Value, all((q >= 0) & (q <= whole)),
              "q is {}, and must be from 0 to " + std::to_string(whole), {q});
  Tensor place = q.astype(float64) / whole * (sorted.size(0) - 1);
  Tensor low = sorted[floor(place).astype(int64)];
  Tensor high = sorted[ceil(place).astype(int64)];
  Tensor share =
      insertAxes((place - floor(place)).astype(low.dtype()), axisRange(q.ndim(), low.ndim()));
  // This form neither overflows nor subtracts one infinity from another.
  Tensor between = where(low == high, low, low * (1 - share) + high * share);
  Tensor result = where(isnan(sorted[-1]), nan, between).astype(floatFor(x.dtype()));
  for (int64_t &axis : axes)
    axis += q.ndim();
  return options.keepdims ? insertAxes(result, axes) : result;
}

/// The value at `x` of the line from `(x0, y0)` to `(x1, y1)`, which may be one point.
Tensor onLine(const Tensor &x, const Tensor &x0, const Tensor &y0, const Tensor &x1,
              const Tensor &y1) {
  Tensor slope = (y1 - y0) / where(x0 == x1, 1, x1 - x0);
  Tensor forwards = slope * (x - x0) + y0;
  // An infinity at one end spoils that, and NumPy then starts from the other.
  Tensor backwards = where((x == x0) | (y0 == y1), y0, slope * (x - x1) + y1);
  return where(isnan(forwards), backwards, forwards);
}

UniqueAll findUnique(const Tensor &x, bool mergesNaNs) {
  Tensor flat = ravel(x);
  Tensor order = argsort(flat);
  Tensor sorted = flat[order];
  Tensor places = prim::iota(flat.size());
  Tensor previous = sorted[places - 1];
  Tensor isFirst = (places == 0) | (mergesNaNs ? precedes(previous, sorted) : previous != sorted);
  Tensor starts = flatnonzero(isFirst);
  Tensor groups = cumsum(isFirst) - 1;
  return {.values = sorted[starts],
          .indices = order[starts],
          .inverse_indices = prim::reshape(zeros_like(order).at[order].set(groups), x.shape()),
          .counts = zeros_like(starts).at[groups].add(1)};
}

} // namespace

Tensor argsort(const Tensor &x, const SortOptions &options, Location where) {
  OpScope scope("argsort", where);
  int64_t axis = normalizeAxis(options.axis, x.ndim());
  int64_t last = x.ndim() - 1;
  Tensor rows = prim::moveAxis(x, axis, last);
  // Reversing before and after an ascending sort keeps equal elements in their order.
  Tensor order = options.descending ? x.size(axis) - 1 - flip(prim::argsort(flip(rows, last)), last)
                                    : prim::argsort(rows);
  return prim::moveAxis(order, last, axis);
}

Tensor sort(const Tensor &x, const SortOptions &options, Location where) {
  OpScope scope("sort", where);
  return take_along_axis(x, argsort(x, options), options.axis);
}

std::pair<Tensor, Tensor> top_k(const Tensor &x, const Size &k, const TopKOptions &options,
                                Location where) {
  OpScope scope("top_k", where);
  int64_t axis = normalizeAxis(options.axis, x.ndim());
  requireSizes(k, Comparison::Ge, 0, "k is {}, and must be at least {}");
  requireSizes(k, Comparison::Le, x.size(axis), "k is {}, but the axis has only {} elements");
  Tensor indices =
      isWorthSelecting(x, axis, k)
          ? moveaxis(selectFirst(moveaxis(x, axis, -1), k, options.largest), -1, axis)
          : prim::sliceAxis(argsort(x, {.axis = axis, .descending = options.largest}), axis, 0, k);
  return {take_along_axis(x, indices, axis), indices};
}

Tensor median(const Tensor &x, const ReduceOptions &options, Location location) {
  OpScope scope("median", location);
  Ints axes = sortedAxes(options.axis, x.ndim());
  Tensor sorted = sortedOver(x, axes);
  Size count = sorted.size(0);
  Tensor low = sorted[(count - 1) / 2];
  Tensor high = sorted[count / 2];
  Tensor middle = where(isinf(low + high), low / 2 + high / 2, (low + high) / 2);
  Tensor result = where(isnan(sorted[-1]), nan, middle).astype(floatFor(x.dtype()));
  return options.keepdims ? insertAxes(result, axes) : result;
}

Tensor quantile(const Tensor &x, const Tensor &q, const ReduceOptions &options, Location where) {
  OpScope scope("quantile", where);
  return quantileOutOf(1, x, q, options);
}

Tensor percentile(const Tensor &x, const Tensor &q, const ReduceOptions &options, Location where) {
  OpScope scope("percentile", where);
  return quantileOutOf(100, x, q, options);
}

Tensor searchsorted(const Tensor &sorted, const Tensor &values, const SearchOptions &options,
                    Location location) {
  OpScope scope("searchsorted", location);
  if (sorted.ndim() != 1)
    fail<ValueError>("searches a vector, not ", prim::describe(sorted), "; use vmap for a batch");
  if (options.side != "left" && options.side != "right")
    fail<ValueError>("unknown side \"", options.side, "\"; use \"left\" or \"right\"");
  Tensors operands =
      promote({options.sorter.has_value() ? take(sorted, options.sorter) : sorted, values});
  const Tensor &table = operands[0];
  const Tensor &wanted = operands[1];
  Tensor first = zeros_like(wanted, int64);
  if (table.size().is(0))
    return first;

  // Each answer is in `[first, first + span]`. The span is the same for all, so all take each trip.
  using Interval = std::pair<Tensor, Tensor>;
  auto halve = [&](const Interval &interval) -> Interval {
    const auto &[start, span] = interval;
    Tensor half = (span + 1) >> 1;
    Tensor probe = table[start + (half - 1)];
    Tensor isBeyond = options.side == "left" ? precedes(probe, wanted) : !precedes(wanted, probe);
    return {where(isBeyond, start + half, start), span - half};
  };
  return while_loop([](const Interval &interval) { return interval.second > 0; }, halve,
                    Interval(first, prim::strong(table.size())))
      .first;
}

Tensor interp(const Tensor &x, const Tensor &xp, const Tensor &fp, const InterpOptions &options,
              Location location) {
  OpScope scope("interp", location);
  if (xp.ndim() != 1 || fp.ndim() != 1)
    fail<ValueError>("xp and fp must be vectors, not ", prim::describe(xp), " and ",
                     prim::describe(fp), "; use vmap for a batch");
  requireSizes(xp.size(), Comparison::Eq, fp.size(), "xp has {} elements, but fp has {}");
  requireSizes(xp.size(), Comparison::Ge, 1, "got {} points, and needs at least {}");
  // Positions such as times need more digits than the result does.
  Tensor wanted =
      (x.is_weak() && is_floating(xp.dtype()) ? x.astype(xp.dtype()) : x).astype(float64);
  Tensor xs = xp.astype(float64);
  Tensor ys = fp.astype(float64);
  auto edge = [&](const Tensor &given, int64_t end) {
    if (!given.has_value())
      return ys[end];
    requireScalar(given, "each of left and right");
    return given.astype(float64);
  };
  Tensor isBefore = wanted < xs[0];
  Tensor isAfter = wanted > xs[-1];
  Tensor low = maximum(searchsorted(xs, wanted, {.side = "right"}) - 1, 0);
  Tensor high = minimum(low + 1, xs.size() - 1);
  // What lies outside is kept off the line, where an infinity would put a NaN into the gradient.
  Tensor inside = where(isBefore | isAfter, xs[low], wanted);
  Tensor result = where(isnan(wanted), nan, onLine(inside, xs[low], ys[low], xs[high], ys[high]));
  result = where(isBefore, edge(options.left, 0), where(isAfter, edge(options.right, -1), result));
  return result.astype(floatFor(result_type({x, xp, fp})));
}

Tensor isin(const Tensor &x, const Tensor &candidates, const IsInOptions &options, Location where) {
  OpScope scope("isin", where);
  Tensors operands = promote({x, candidates});
  Tensor table = sort(ravel(operands[1]));
  const Tensor &wanted = operands[0];
  Tensor isFound = (searchsorted(table, wanted) < searchsorted(table, wanted, {.side = "right"})) &
                   !isnan(wanted);
  return options.invert ? !isFound : isFound;
}

UniqueAll unique_all(const Tensor &x, const UniqueOptions &options, Location where) {
  OpScope scope("unique_all", where);
  return findUnique(x, options.equal_nan);
}

UniqueAll unique_all(const Tensor &x, Location where) {
  return unique_all(x, UniqueOptions(), where);
}

UniqueCounts unique_counts(const Tensor &x, Location where) {
  OpScope scope("unique_counts", where);
  UniqueAll found = unique_all(x);
  return {found.values, found.counts};
}

UniqueInverse unique_inverse(const Tensor &x, Location where) {
  OpScope scope("unique_inverse", where);
  UniqueAll found = unique_all(x);
  return {found.values, found.inverse_indices};
}

Tensor unique_values(const Tensor &x, Location where) {
  OpScope scope("unique_values", where);
  return unique_all(x).values;
}

Tensor unique(const Tensor &x, Location where) {
  OpScope scope("unique", where);
  return findUnique(x, true).values;
}

} // namespace graphjit
