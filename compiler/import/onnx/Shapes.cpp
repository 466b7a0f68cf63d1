// Ops that make tensors, tell their shapes, or rearrange, join and cut them.

#include "compiler/import/Squeeze.h"
#include "compiler/import/onnx/Node.h"

namespace graphjit::importing::onnx {
namespace {

using prim::Comparison;

Tensor constant(const Node &n) {
  Tensors values;
  for (Name name :
       {"value", "sparse_value", "value_float", "value_floats", "value_int", "value_ints"})
    if (n.given(name))
      values.push_back(n.tensor(name));
  if (values.size() != 1)
    fail<ValueError>("has ", values.size(), " values, and needs one");
  return values.front();
}

Tensor range(const Node &n) {
  DType dtype = n.tensors().front().dtype();
  if (is_floating(dtype)) {
    Tensor start = scalarOf(n[0]), step = scalarOf(n[2]);
    Size count = sizeOf(astype(ceil((scalarOf(n[1]) - start) / step), int64)).at_least(0);
    return start + astype(prim::iota(count), dtype) * step;
  }
  Size start = sizeOf(n[0]), step = sizeOf(n[2]);
  Size count = step.is(1) ? sizeOf(n[1]) - start : -((start - sizeOf(n[1])) / step);
  return astype(prim::iota(isNonNegative(count) ? count : count.at_least(0)) * step + start, dtype);
}

Tensor shape(const Node &n) {
  return shapeOf(n[0])[slice(n.integer("start", 0), n.integer("end", n[0].ndim()))];
}

/// Without `allowzero`, a size of 0 stands for that of the input. One that was taken from a shape
/// is meant as it is, and stays the same symbolic size.
Tensor reshaped(const Node &n) {
  Shape sizes = sizesOf(n[1]);
  if (!n.flag("allowzero")) {
    for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
      Size &size = sizes[axis];
      if (size.is(0))
        size = n[0].size(axis);
      else if (axis < n[0].ndim() && !size.is_static() && !isNonNegative(size))
        size = Size::dynamic(where(Tensor(size) == 0, n[0].size(axis), size));
    }
  }
  return reshapeInferring(n[0], sizes);
}

Tensor flattened(const Node &n) {
  int64_t rank = n[0].ndim();
  int64_t axis = n.integer("axis", 1) == rank ? rank : n.axis(1);
  return prim::reshape(n[0], {detail::sizeOfAxes(n[0], axisRange(0, axis)),
                              detail::sizeOfAxes(n[0], axisRange(axis, rank))});
}

Tensor squeezed(const Node &n) {
  Tensor axes = n.optional(1, "axes");
  if (!axes.has_value() || axes.size().is(0))
    return squeezeAll(n[0]);
  // If the run chooses the axes, a size that is not 1 is an error only if it is chosen.
  Tensor x = knownInts(axes) ? n[0] : prim::castTo(n[0], Ints(n[0].ndim(), dynamic_size));
  return forAxes(axes, x.ndim(), [&](Ints chosen) {
    llvm::sort(chosen);
    return Tensors{detail::dropAxes(x, chosen)};
  })[0];
}

Tensor unsqueezed(const Node &n) {
  Tensor axes = n.required(1, "axes");
  return forAxes(axes, n[0].ndim() + axes.size(),
                 [&](const Ints &chosen) { return Tensors{expand_dims(n[0], chosen)}; })[0];
}

/// Unlike in `broadcast_to`, the sizes that are asked for may be 1 or missing too.
Tensor expanded(const Node &n) {
  Shape sizes = sizesOf(n[1]);
  Tensor x = detail::withRank(n[0], std::ssize(sizes));
  sizes.insert(sizes.begin(), x.ndim() - sizes.size(), 1);
  Tensors both{zeros(sizes, bool_), x};
  stretch(both);
  return broadcast_to(both[1], broadcast_shapes({both[0].shape(), both[1].shape()}));
}

Tensor tiled(const Node &n) {
  Shape counts = sizesOf(n[1]);
  if (std::ssize(counts) != n[0].ndim())
    fail<ValueError>("has ", counts.size(), " counts for the shape ", n[0].shape());
  return tile(n[0], counts);
}

Tensors splitUp(const Node &n) {
  int64_t axis = n.axis(0);
  int64_t count = n.integer("num_outputs", n.outputCount());
  Size whole = n[0].size(axis);
  Tensor given = n.optional(1, "split");
  Shape sizes = given.has_value() ? sizesOf(given) : Shape();
  if (count != n.outputCount() || (!sizes.empty() && std::ssize(sizes) != count))
    fail<ValueError>("the number of parts is not that of the ", n.outputCount(), " outputs");
  if (sizes.empty()) {
    sizes.assign(count, (whole + count - 1) / count);
    if (n.given("num_outputs"))
      sizes.back() = whole - sizes.front() * (count - 1);
  }
  Shape offsets{0};
  for (const Size &size : sizes)
    offsets.push_back(offsets.back() + size);
  requireSizes(offsets.back(), Comparison::Eq, whole,
               "the parts add up to {}, but the axis has size {}");
  Tensors parts;
  for (auto [offset, size] : llvm::zip(offsets, sizes))
    parts.push_back(prim::sliceAxis(n[0], axis, offset, size));
  return parts;
}

/// The axes that an op lists values for, which only the run may know.
class ListedAxes {
public:
  ListedAxes(const Tensor &given, int64_t count, int64_t rank)
      : axes(given.has_value() ? sizesOf(given) : Shape(axisRange(0, count))), rank(rank) {
    if (axes.is_static()) {
      axes = detail::normalizeAxes(Ints(axes), rank);
      return;
    }
    Tensor all = tensorOf(axes);
    all = where(all < 0, all + rank, all);
    prim::check(
        prim::Fault::Index, sum(any(expand_dims(all, 1) == arange(rank), 0)) == std::ssize(axes),
        "the axes {} are repeated, or out of range for rank " + std::to_string(rank), {given});
    axes = sizesOf(all);
  }

  /// A value for every axis.
  Shape spread(const Shape &values, const Size &otherwise) const {
    if (values.size() != axes.size())
      fail<ValueError>("has ", values.size(), " values for ", axes.size(), " axes");
    Shape result = std::vector(rank, otherwise);
    for (auto [axis, value] : llvm::zip_equal(axes, values)) {
      if (axis.is_static())
        result[axis] = value;
      for (int64_t other = 0; other < rank && !axis.is_static(); ++other)
        result[other] = Size::dynamic(where(Tensor(axis) == other, value, result[other]));
    }
    return result;
  }

private:
  Shape axes;
  int64_t rank;
};

/// A bound of a slice as a place between `least` and `most`.
Size clamped(const Size &bound, const Size &size, const Size &least, const Size &most) {
  // No axis is that long, so it is how exporters say "to the end".
  constexpr int64_t kEnd = int64_t{1} << 62;
  if (bound.is_static() && bound >= kEnd)
    return most;
  if (isNonNegative(bound))
    return bound.is(0) && isNonNegative(most) ? bound : bound.at_most(most);
  Size place = bound.is_static() ? bound + size
                                 : Size::dynamic(where(Tensor(bound) < 0, bound + size, bound));
  return place.at_least(least).at_most(most);
}

Tensor sliceAlong(const Tensor &x, int64_t axis, const Size &start, const Size &stop, Size step) {
  if (start.is(0) && stop.is(INT64_MAX) && step.is(1))
    return x;
  requireSizes(step, Comparison::Ne, 0, "the step is {}, and must not be {}");
  step = step.at_least(-INT64_MAX);
  Size size = x.size(axis);
  // -1 going backwards, and otherwise 0.
  Size before = step.at_most(0).at_least(-1);
  Size first = clamped(start, size, 0, size + before);
  Size end = clamped(stop, size, before, size + before);
  Size length = step.is(1) ? end - first : -((first - end) / step);
  // In this form, broadcasting can tell that `x[i:i + 1]` likely has one row.
  if (!length.is_static() && step.is(1) && prim::knownDifference(stop, start) == 1)
    length = Size::dynamic(astype(Tensor(end) > Tensor(first), int64)).at_most(1);
  if (!isNonNegative(length))
    length = length.at_least(0);
  if (!step.is_static())
    return take(x, prim::iota(length) * step + first, axis);
  bool isShort = length.is(0) || length.is(1);
  return prim::sliceAxis(x, axis, length.is(0) ? length : first, length,
                         isShort ? 1 : step.value());
}

Tensor sliced(const Node &n) {
  Tensor x = n[0];
  Tensor from = n.required(1, "starts"), to = n.required(2, "ends"), listed = n.optional(3, "axes");
  // If only a run can count the bounds, they are as many as the axes, or for the leading ones.
  bool isCounted = from.size().is_static() && to.size().is_static();
  auto boundsOf = [&](const Tensor &bounds, int64_t rest) {
    if (isCounted || listed.has_value())
      return sizesOf(isCounted ? bounds : reshape(bounds, {listed.size()}));
    Tensor others = full({x.ndim() - bounds.size()}, rest, int64);
    return sizesOf(reshape(concatenate({astype(bounds, int64), others}), {x.ndim()}));
  };
  requireSizes(from.size(), Comparison::Eq, to.size(), "there are {} starts and {} ends");
  Shape starts = boundsOf(from, 0);
  ListedAxes axes(listed, std::ssize(starts), x.ndim());
  Shape steps = axes.spread(n.has(4) ? boundsOf(n[4], 1) : Shape(Ints(starts.size(), 1)), 1);
  Shape stops = axes.spread(boundsOf(to, INT64_MAX), INT64_MAX);
  starts = axes.spread(starts, 0);
  for (int64_t axis = 0; axis < x.ndim(); ++axis)
    x = sliceAlong(x, axis, starts[axis], stops[axis], steps[axis]);
  return x;
}

Tensor padded(const Node &n) {
  Shape pads = sizesOf(n.required(1, "pads"));
  auto middle = pads.begin() + std::ssize(pads) / 2;
  ListedAxes axes(n.optional(3), n[0].ndim(), n[0].ndim());
  std::vector<PadWidths::Pair> widths;
  for (auto [before, after] : llvm::zip_equal(axes.spread({pads.begin(), middle}, 0),
                                              axes.spread({middle, pads.end()}, 0)))
    widths.emplace_back(before, after);
  Tensor value = n.optional(2, "value");
  return padOrCrop(
      n[0], widths,
      {std::string(n.choice("mode", {"constant", "reflect", "edge", "wrap"})),
       astype(value.has_value() && !value.size().is(0) ? scalarOf(value) : 0, n[0].dtype())});
}

Tensor centerCropPad(const Node &n) {
  int64_t rank = n[0].ndim();
  Ints axes = detail::normalizeAxes(n.integers("axes", axisRange(0, rank)), rank);
  Shape sizes = sizesOf(n[1]);
  if (sizes.size() != axes.size())
    fail<ValueError>("has ", sizes.size(), " sizes for ", axes.size(), " axes");
  std::vector<PadWidths::Pair> widths(rank);
  for (auto [axis, size] : llvm::zip_equal(axes, sizes)) {
    Size change = size - n[0].size(axis);
    Size before = change.at_least(0) / 2 - (-change).at_least(0) / 2;
    widths[axis] = {before, change - before};
  }
  return padOrCrop(n[0], widths);
}

Tensor triangle(const Node &n) {
  requireRank(n[0], 2);
  Tensor diagonals = arange(n[0].size(-1)) - expand_dims(arange(n[0].size(-2)), 1);
  Size k = n.has(1) ? sizeOf(n[1]) : Size(0);
  return where(n.flag("upper", true) ? diagonals >= k : diagonals <= k, n[0],
               prim::integer(n[0].dtype(), 0));
}

/// The shape of an image, and the size of its blocks.
std::pair<Shape, Size> blocksOf(const Node &n) {
  if (n[0].ndim() != 4 || n.integer("blocksize") < 1)
    fail<ValueError>("the shape ", n[0].shape(), " has no blocks of size ", n.integer("blocksize"));
  return {n[0].shape(), n.integer("blocksize")};
}

Tensor depthToSpace(const Node &n) {
  auto [s, block] = blocksOf(n);
  Size channels = s[1] / (block * block);
  Tensor blocks =
      n.choice("mode", {"DCR", "CRD"}) == "DCR"
          ? transpose(reshape(n[0], {s[0], block, block, channels, s[2], s[3]}), {0, 3, 4, 1, 5, 2})
          : transpose(reshape(n[0], {s[0], channels, block, block, s[2], s[3]}),
                      {0, 1, 4, 2, 5, 3});
  return reshape(blocks, {s[0], channels, s[2] * block, s[3] * block});
}

Tensor spaceToDepth(const Node &n) {
  auto [s, block] = blocksOf(n);
  Tensor blocks = reshape(n[0], {s[0], s[1], s[2] / block, block, s[3] / block, block});
  return reshape(transpose(blocks, {0, 3, 5, 1, 2, 4}),
                 {s[0], s[1] * block * block, s[2] / block, s[3] / block});
}

} // namespace

Tensor padOrCrop(Tensor x, std::vector<PadWidths::Pair> widths, const PadOptions &options) {
  for (int64_t axis = 0; axis < x.ndim(); ++axis) {
    auto &[before, after] = widths[axis];
    if (isNonNegative(before) && isNonNegative(after))
      continue;
    x = prim::sliceAxis(x, axis, -before.at_most(0),
                        x.size(axis) + before.at_most(0) + after.at_most(0));
    widths[axis] = {before.at_least(0), after.at_least(0)};
  }
  return pad(x, widths, options);
}

Rules shapeRules() {
  static const Rule kRules[] = {
      {"Constant", 0, "sparse_value value value_float value_floats value_int value_ints", constant},
      {"ConstantOfShape", 1, "value",
       [](const Node &n) {
         return prim::splat(n.given("value") ? scalarOf(n.tensor("value"))
                                             : prim::scalar(float32, 0),
                            sizesOf(n[0]));
       }},
      {"EyeLike", 1, "dtype k",
       [](const Node &n) {
         if (n[0].ndim() != 2)
           fail<ValueError>("needs a matrix, not the shape ", n[0].shape());
         return eye(n[0].size(0), n[0].size(1),
                    {n.integer("k", 0), n.dtype("dtype", n[0].dtype())});
       }},
      {"Range", 3, "", range},
      {"Shape", 1, "start end", shape},
      {"Size", 1, "", [](const Node &n) { return prod(shapeOf(n[0])); }},
      {"Reshape", 2, "allowzero", reshaped},
      {"Flatten", 1, "axis", flattened},
      {"Squeeze", 2, "axes", squeezed},
      {"Unsqueeze", 2, "axes", unsqueezed},
      {"Transpose", 1, "perm",
       [](const Node &n) {
         return transpose(n[0], n.given("perm") ? Axes(n.integers("perm")) : Axes());
       }},
      {"Expand", 2, "", expanded},
      {"Tile", 2, "", tiled, 6},
      {"Concat", Rule::kAny, "axis", [](const Node &n) { return concat(n.tensors(), n.axis()); }},
      {"Split", 2, "axis num_outputs split", splitUp},
      {"Slice", 5, "axes ends starts", sliced},
      {"Pad", 4, "mode pads value", padded},
      {"CenterCropPad", 2, "axes", centerCropPad},
      {"Trilu", 2, "upper", triangle},
      {"DepthToSpace", 1, "blocksize mode", depthToSpace},
      {"SpaceToDepth", 1, "blocksize", spaceToDepth},
  };
  return kRules;
}

} // namespace graphjit::importing::onnx
