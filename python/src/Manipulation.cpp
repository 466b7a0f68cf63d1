// Functions that rearrange, join, split, repeat and pick elements.

#include "python/src/Define.h"

namespace graphjit::python {
namespace {

/// What is to be joined: tensors, or the rows of one, whose count may be dynamic.
struct Parts {
  Tensors tensors{};
  Tensor rows{};
};

} // namespace

GRAPHJIT_FROM_PYTHON(Parts, "collections.abc.Iterable[graphjit.typing.TensorLike]");
Parts From<Parts>::get(nb::handle value) {
  if (isTensorList(value) || (isArray(value) && hasItems(value)))
    return {.rows = toTensor(value)};
  return {from<Tensors>(value)};
}

GRAPHJIT_FROM_PYTHON(PadWidths, "object");
PadWidths From<PadWidths>::get(nb::handle value) {
  auto pairOf = [](nb::handle widths) {
    Shape sizes = from<Shape>(widths);
    if (sizes.empty() || sizes.size() > 2)
      refuse<ValueError>("expected a width before and one after, not " + show(widths));
    return PadWidths::Pair(sizes.front(), sizes.back());
  };
  std::vector<PadWidths::Pair> pairs;
  if (!hasItems(value) || (nb::len(value) != 0 && !hasItems(nb::object(value[0]))))
    pairs.push_back(pairOf(value));
  else
    for (nb::handle widths : itemsOf(value))
      pairs.push_back(pairOf(widths));
  return pairs;
}

namespace {

constexpr Named<Plain<>> kPlain[] = {
    {"ravel", ravel, "The elements as a vector."},
    {"atleast_1d", atleast_1d, "`x`, or a scalar as a vector."},
    {"atleast_2d", atleast_2d, "`x`, or a scalar or a vector as a matrix of one row."},
    {"matrix_transpose", matrix_transpose, "Exchanges the last two axes."},
    {"flatnonzero", flatnonzero, "Where in the flattened tensor the elements are not zero."},
    {"argwhere", argwhere, "`nonzero`, with one row for each element."},
};

Tensor join(const Parts &parts, OptionalInt axis) {
  if (!axis && parts.rows.has_value())
    return ravel(parts.rows);
  if (!axis) {
    Tensors vectors;
    for (const Tensor &x : parts.tensors)
      vectors.push_back(ravel(x));
    return concat(vectors);
  }
  if (!parts.rows.has_value())
    return concat(parts.tensors, *axis);
  int64_t rank = parts.rows.ndim() - 1;
  if (*axis < -rank || *axis >= rank)
    throw IndexError("axis " + std::to_string(*axis) + " is out of range for parts with " +
                     std::to_string(rank) + " axes");
  int64_t place = *axis < 0 ? *axis + rank : *axis;
  return flatten(moveaxis(parts.rows, 0, place), place, place + 1);
}

void bindShapes(nb::module_ &ops) {
  def(
      ops, "reshape",
      [](const Tensor &x, const Shape &shape, std::optional<bool>) { return reshape(x, shape); },
      "x"_a, "shape"_a, nb::kw_only(), "copy"_a = nb::none(),
      "The same elements in row-major order. One size may be -1, and is worked out.");
  def(
      ops, "flatten",
      [](const Tensor &x, int64_t first, int64_t last) { return flatten(x, first, last); }, "x"_a,
      "start_axis"_a = 0, "end_axis"_a = -1,
      "Merges the axes from `start_axis` to `end_axis`, both included.");
  def(
      ops, "expand_dims", [](const Tensor &x, const Axes &axis) { return expand_dims(x, axis); },
      "x"_a, "axis"_a = 0, "Inserts axes of size 1, at these places of the result.");
  for (auto [name, function, doc] :
       {Named<With<Axes>>{"squeeze", squeeze, "Drops axes of size 1, by default all."},
        {"flip", flip, "Reverses the elements along axes, by default all."}})
    def(
        ops, name,
        [function](const Tensor &x, const OptionalAxes &axis) {
          return function(x, orAll(axis), {});
        },
        "x"_a, "axis"_a = nb::none(), doc);
  for (const char *name : {"transpose", "permute_dims"})
    def(
        ops, name,
        [](const Tensor &x, const OptionalAxes &axes) { return transpose(x, orAll(axes)); }, "x"_a,
        "axes"_a = nb::none(),
        "Axis `i` of the result is `axes[i]` of `x`; by default, the reverse.");
  def(
      ops, "moveaxis",
      [](const Tensor &x, const Axes &source, const Axes &destination) {
        return moveaxis(x, source, destination);
      },
      "x"_a, "source"_a, "destination"_a, "Moves axes to new places, and keeps the others' order.");
  def(
      ops, "swapaxes",
      [](const Tensor &x, int64_t first, int64_t second) { return swapaxes(x, first, second); },
      "x"_a, "axis1"_a, "axis2"_a, "Exchanges two axes.");
  def(
      ops, "broadcast_to",
      [](const Tensor &x, const Shape &shape) { return broadcast_to(x, shape); }, "x"_a, "shape"_a,
      "`x` repeated along new leading axes and along axes of size 1.");
  ops.def(
      "broadcast_arrays",
      [](const nb::args &tensors) {
        UserOp scope("broadcast_arrays");
        return Several{unlocked([all = from<Tensors>(tensors)] { return broadcast_arrays(all); })};
      },
      "tensors"_a, "The tensors, each broadcast to their common shape.");
  ops.def(
      "broadcast_shapes",
      [](const nb::args &shapes) {
        UserOp scope("broadcast_shapes");
        return broadcast_shapes(from<std::vector<Shape>>(shapes));
      },
      "shapes"_a, "The shape that all of `shapes` broadcast to.");
}

void bindJoins(nb::module_ &ops) {
  for (const char *name : {"concat", "concatenate"})
    def(
        ops, name, [](const Parts &parts, OptionalInt axis) { return join(parts, axis); },
        "arrays"_a, "axis"_a = 0, "Joins tensors along an axis that they have, or flattened.");
  def(
      ops, "stack",
      [](const Parts &parts, int64_t axis) {
        return parts.rows.has_value() ? moveaxis(parts.rows, 0, axis) : stack(parts.tensors, axis);
      },
      "arrays"_a, "axis"_a = 0, "Joins tensors of one shape along a new axis.");
  for (auto [name, function, doc] :
       {Named<Tensor (*)(const Tensors &, Location)>{
            "hstack", hstack, "Joins along axis 1, or along axis 0 if the tensors are vectors."},
        {"vstack", vstack, "Joins along axis 0, with each vector as one row."},
        {"column_stack", column_stack, "Joins along axis 1, with each vector as one column."}})
    def(
        ops, name, [function](const Tensors &tensors) { return function(tensors, {}); }, "arrays"_a,
        doc);
  def(
      ops, "append",
      [](const Tensor &x, const Tensor &values, OptionalInt axis) {
        return append(x, values, axis);
      },
      "x"_a, "values"_a, "axis"_a = nb::none(),
      "Joins `values` to the end of `x` along an axis, or both flattened.");
  def(
      ops, "unstack", [](const Tensor &x, int64_t axis) { return Several{unstack(x, axis)}; },
      "x"_a, "axis"_a = 0, "The parts of `x` at each index of an axis, whose size must be static.");
  def(
      ops, "split",
      [](const Tensor &x, const OneOrMore<int64_t> &cuts, int64_t axis) {
        return cuts.isOne ? split(x, cuts.items.front(), axis) : split(x, cuts.items, axis);
      },
      "x"_a, "indices_or_sections"_a, "axis"_a = 0,
      "A number of equal parts along an axis, or the parts between a list of indices.");
  def(
      ops, "array_split",
      [](const Tensor &x, const OneOrMore<int64_t> &cuts, int64_t axis) {
        return cuts.isOne ? array_split(x, cuts.items.front(), axis)
                          : array_split(x, cuts.items, axis);
      },
      "x"_a, "indices_or_sections"_a, "axis"_a = 0,
      "`split`, but the size need not divide: the first parts are then one longer.");
}

void bindRepetitions(nb::module_ &ops) {
  def(
      ops, "roll",
      [](const Tensor &x, const OneOrMore<Tensor> &shift, const OptionalAxes &axis) {
        return shift.isOne ? roll(x, shift.items.front(), orAll(axis))
                           : roll(x, shift.items, orAll(axis));
      },
      "x"_a, "shift"_a, "axis"_a = nb::none(),
      "Rotates the elements along axes, or in the flattened tensor. `shift` may be traced.");
  def(
      ops, "tile", [](const Tensor &x, const Shape &counts) { return tile(x, counts); }, "x"_a,
      "reps"_a, "Repeats the whole tensor along each axis.");
  def(
      ops, "repeat",
      [](const Tensor &x, const Tensor &counts, OptionalInt axis) {
        return repeat(x, counts, axis);
      },
      "x"_a, "repeats"_a, "axis"_a = nb::none(),
      "Repeats each element along an axis, or of the flattened tensor.");
  def(
      ops, "pad",
      [](const Tensor &x, const PadWidths &widths, const std::string &mode, const Tensor &value) {
        return pad(x, widths, {mode, value});
      },
      "x"_a, "pad_width"_a, "mode"_a = "constant", nb::kw_only(), "constant_values"_a = 0,
      "`x` with a border: \"constant\", \"edge\", \"reflect\", \"symmetric\" or \"wrap\".");
  def(
      ops, "sliding_windows",
      [](const Tensor &x, int64_t axis, int64_t size, int64_t stride, int64_t dilation) {
        return sliding_windows(x, axis, size, {stride, dilation});
      },
      "x"_a, "axis"_a, "size"_a, nb::kw_only(), "stride"_a = 1, "dilation"_a = 1,
      "Replaces `axis` by two: each window of `size` elements that fits, and the place in it.");
  def(
      ops, "overlap_add",
      [](const Tensor &x, int64_t axis, const Size &length, int64_t stride, int64_t dilation) {
        return overlap_add(x, axis, length, {stride, dilation});
      },
      "x"_a, "axis"_a, "length"_a, nb::kw_only(), "stride"_a = 1, "dilation"_a = 1,
      "The transpose of `sliding_windows`: sums `axis` and the next into one axis of `length`.");
}

void bindPicks(nb::module_ &ops) {
  def(
      ops, "take",
      [](const Tensor &x, const Tensor &indices, OptionalInt axis) {
        return take(x, indices, axis);
      },
      "x"_a, "indices"_a, "axis"_a = nb::none(),
      "The parts of `x` at `indices` along an axis, or in the flattened tensor.");
  def(
      ops, "take_along_axis",
      [](const Tensor &x, const Tensor &indices, int64_t axis) {
        return take_along_axis(x, indices, axis);
      },
      "x"_a, "indices"_a, "axis"_a = -1, "For each of `indices`, the element there along `axis`.");
  def(
      ops, "put_along_axis",
      [](const Tensor &x, const Tensor &indices, const Tensor &values, int64_t axis) {
        return put_along_axis(x, indices, values, axis);
      },
      "x"_a, "indices"_a, "values"_a, "axis"_a = -1,
      "A new tensor: `x` with `values` at the places that `take_along_axis` reads.");
  def(
      ops, "dynamic_slice",
      [](const Tensor &x, const Tensors &offsets, const Shape &sizes) {
        return dynamic_slice(x, offsets, sizes);
      },
      "x"_a, "offsets"_a, "sizes"_a, "The box of `sizes` at `offsets`, which must fit.");
  def(
      ops, "dynamic_update_slice",
      [](const Tensor &x, const Tensor &update, const Tensors &offsets) {
        return dynamic_update_slice(x, update, offsets);
      },
      "x"_a, "update"_a, "offsets"_a, "`x` with the box at `offsets`, which must fit, replaced.");
  for (auto [name, function, doc] :
       {Named<With<DiagonalOptions>>{"diagonal", diagonal,
                                     "Replaces two axes by their diagonal, which comes last."},
        {"trace", trace, "The sum of `diagonal`."}})
    def(
        ops, name,
        [function](const Tensor &x, int64_t offset, int64_t first, int64_t second) {
          return function(x, {offset, first, second}, {});
        },
        "x"_a, "offset"_a = 0, "axis1"_a = 0, "axis2"_a = 1, doc);
  def(
      ops, "nonzero", [](const Tensor &x) { return Several{nonzero(x)}; }, "x"_a,
      "For each axis, the indices of the elements that are not zero.");
  def(
      ops, "unravel_index",
      [](const Tensor &indices, const Shape &shape) {
        return Several{unravel_index(indices, shape)};
      },
      "indices"_a, "shape"_a,
      "For each axis of `shape`, the indices of the elements at these places in row-major order.");
}

} // namespace

void bindManipulation(nb::module_ &ops) {
  for (const auto &row : kPlain)
    def(ops, row.name, [&row](const Tensor &x) { return row.function(x, {}); }, "x"_a, row.doc);
  bindShapes(ops);
  bindJoins(ops);
  bindRepetitions(ops);
  bindPicks(ops);
}

} // namespace graphjit::python
