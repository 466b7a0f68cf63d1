// Ops that reorder or repeat the elements along axes: flips, rolls, tiles, borders and windows.

#include "compiler/frontend/ops/Fail.h"
#include "compiler/frontend/ops/Promotion.h"
#include "compiler/frontend/ops/Shapes.h"

#include <graphjit/ops.h>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringSwitch.h>

namespace graphjit {

using namespace detail;
using prim::Comparison;

namespace {

Tensor rollAxis(const Tensor &x, const Tensor &shift, int64_t axis) {
  requireScalar(shift, "the shift");
  Size size = x.size(axis);
  Size moved = Size::dynamic(asIndex(shift, "shifts")) % size.at_least(1);
  if (moved.is_static())
    return prim::concat(
        {prim::sliceAxis(x, axis, size - moved, moved), prim::sliceAxis(x, axis, 0, size - moved)},
        axis);
  return take(x, prim::iota(size) - moved, axis);
}

/// `x` with `axis` as long as `count` copies, which are whole if `copies` is the axis itself, and
/// of each element if it is the next.
Tensor repeatAxis(const Tensor &x, int64_t axis, const Size &count, int64_t copies) {
  if (count.is(1))
    return x;
  requireSizes(count, Comparison::Ge, 0, "the count {} is less than {}");
  Shape shape = x.shape();
  shape.insert(shape.begin() + copies, count);
  return flatten(prim::broadcast(x, {copies}, shape), axis, axis + 1);
}

enum class PadMode : uint8_t { Constant, Edge, Reflect, Symmetric, Wrap };

PadMode parsePadMode(const std::string &name) {
  auto mode = llvm::StringSwitch<std::optional<PadMode>>(name)
                  .Case("constant", PadMode::Constant)
                  .Case("edge", PadMode::Edge)
                  .Case("reflect", PadMode::Reflect)
                  .Case("symmetric", PadMode::Symmetric)
                  .Case("wrap", PadMode::Wrap)
                  .Default(std::nullopt);
  if (!mode)
    fail<ValueError>("unknown mode \"", name, "\"; use constant, edge, reflect, symmetric or wrap");
  return *mode;
}

/// The index in an axis of `size` that each of `places`, outside it, is a copy of.
Tensor sourceIndices(PadMode mode, const Tensor &places, const Size &size) {
  if (mode == PadMode::Edge)
    return clip(places, 0, size - 1);
  if (mode == PadMode::Wrap)
    return places % size.at_least(1);
  bool repeatsEdge = mode == PadMode::Symmetric;
  Size period = (repeatsEdge ? 2 * size : 2 * size - 2).at_least(1);
  Tensor phase = places % period;
  return minimum(phase, (repeatsEdge ? period - 1 : period) - phase);
}

Tensor padAxis(const Tensor &x, int64_t axis, const PadWidths::Pair &widths, PadMode mode,
               const Tensor &constant) {
  Size size = x.size(axis);
  auto border = [&](const Size &start, const Size &width) {
    requireSizes(width, Comparison::Ge, 0, "the width {} is less than {}; use a slice to crop");
    if (mode == PadMode::Constant)
      return prim::splat(constant, withSize(x.shape(), axis, width));
    requireSizes(size, Comparison::Ge, width.at_most(1),
                 "an axis of size {} has nothing to copy, and needs at least {}; use a constant");
    return take(x, sourceIndices(mode, prim::iota(width) + start, size), axis);
  };
  const auto &[before, after] = widths;
  Tensors parts{x};
  if (!before.is(0))
    parts.insert(parts.begin(), border(-before, before));
  if (!after.is(0))
    parts.push_back(border(size, after));
  return prim::concat(parts, axis);
}

void requirePositive(int64_t size, const WindowOptions &options) {
  if (size < 1 || options.stride < 1 || options.dilation < 1)
    fail<ValueError>("the window size ", size, ", the stride ", options.stride,
                     " and the dilation ", options.dilation, " must all be at least 1");
}

} // namespace

Tensor flip(const Tensor &x, const AxesOptions &options, Location where) {
  OpScope scope("flip", where);
  std::vector<Index> subscript(x.ndim(), slice());
  for (int64_t flipped : normalizeAxes(options.axis, x.ndim()))
    subscript[flipped].slice.step = -1;
  return x[subscript];
}

Tensor roll(const Tensor &x, const Tensor &shift, const AxesOptions &options, Location where) {
  OpScope scope("roll", where);
  if (!options.axis.list)
    return prim::reshape(rollAxis(ravel(x), shift, 0), x.shape());
  return roll(x, Tensors(options.axis.list->size(), shift), options.axis);
}

Tensor roll(const Tensor &x, const std::vector<Tensor> &shifts, const Axes &axis, Location where) {
  OpScope scope("roll", where);
  if (!axis.list || axis.list->size() != shifts.size())
    fail<ValueError>("got ", shifts.size(), " shifts, and needs an axis for each");
  Tensor result = x;
  for (auto [shift, rolled] : llvm::zip(shifts, *axis.list))
    result = rollAxis(result, shift, normalizeAxis(rolled, x.ndim()));
  return result;
}

Tensor tile(const Tensor &x, const Shape &repetitions, Location where) {
  OpScope scope("tile", where);
  Tensor result = withRank(x, std::ssize(repetitions));
  int64_t axis = result.ndim() - std::ssize(repetitions);
  for (const Size &count : repetitions) {
    result = repeatAxis(result, axis, count, axis);
    ++axis;
  }
  return result;
}

Tensor repeat(const Tensor &x, const Tensor &repeats, std::optional<int64_t> axis, Location where) {
  OpScope scope("repeat", where);
  auto [source, along] = axisOrFlat(x, axis);
  if (repeats.ndim() == 0)
    return repeatAxis(source, along, Size::dynamic(repeats), along + 1);
  Tensor counts = broadcast_to(asIndex(repeats, "counts"), {source.size(along)});
  Tensor least = prim::reduceAll(prim::Reduction::Min, counts);
  prim::check(prim::Fault::Value, least >= 0, "the count {} is less than 0", {least});
  // Each place takes the element whose index is the number of runs that have ended by then.
  Tensor ends = bincount(cumsum(counts), {.length = Size::dynamic(sum(counts))});
  return take(source, cumsum(ends), along);
}

Tensor pad(const Tensor &x, const PadWidths &widths, const PadOptions &options, Location where) {
  OpScope scope("pad", where);
  if (widths.pairs.size() != 1 && std::ssize(widths.pairs) != x.ndim())
    fail<ValueError>("got ", widths.pairs.size(), " pairs of widths for the shape ", x.shape(),
                     "; give one for each axis, or one for all");
  PadMode mode = parsePadMode(options.mode);
  requireScalar(options.constant_values, "the constant");
  Tensor constant = asElementsOf(x.dtype(), options.constant_values);
  Tensor result = x;
  for (int64_t axis = 0; axis < x.ndim(); ++axis)
    result =
        padAxis(result, axis, widths.pairs[widths.pairs.size() == 1 ? 0 : axis], mode, constant);
  return result;
}

Tensor sliding_windows(const Tensor &x, int64_t axis, int64_t size, const WindowOptions &options,
                       Location where) {
  OpScope scope("sliding_windows", where);
  requirePositive(size, options);
  return prim::windows(x, normalizeAxis(axis, x.ndim()), size, options.stride, options.dilation);
}

Tensor overlap_add(const Tensor &x, int64_t axis, const Size &length, const WindowOptions &options,
                   Location where) {
  OpScope scope("overlap_add", where);
  requireRank(x, 2);
  axis = normalizeAxis(axis, x.ndim() - 1);
  requirePositive(x.size(axis + 1).value(), options);
  return prim::overlapAdd(x, axis, options.stride, options.dilation, length);
}

} // namespace graphjit
