// Functions that rearrange, join, split or repeat the elements of tensors.

#pragma once

#include <graphjit/ops/options.h>

namespace graphjit {

class TensorList;

// Shapes.

/// The same elements in row-major order. One size may be -1, and is worked out.
GRAPHJIT_API Tensor reshape(const Tensor &x, const Shape &shape, Location where = {});
/// Merges the axes from `start_axis` to `end_axis`, both included.
GRAPHJIT_API Tensor flatten(const Tensor &x, int64_t start_axis = 0, int64_t end_axis = -1,
                            Location where = {});
/// The elements as a vector.
GRAPHJIT_API Tensor ravel(const Tensor &x, Location where = {});
/// Inserts axes of size 1, at these places of the result.
GRAPHJIT_API Tensor expand_dims(const Tensor &x, const AxesOptions &options, Location where = {});
template <typename = void>
Tensor expand_dims(const Tensor &x, const Axes &axis = 0, Location where = {}) {
  return expand_dims(x, AxesOptions{.axis = axis}, where);
}
/// Drops axes of size 1. With no axes, drops all such, and the shape must be static.
GRAPHJIT_API Tensor squeeze(const Tensor &x, const AxesOptions &options, Location where = {});
template <typename = void>
Tensor squeeze(const Tensor &x, const Axes &axis = {}, Location where = {}) {
  return squeeze(x, AxesOptions{.axis = axis}, where);
}
/// `x`, or a scalar as a vector.
GRAPHJIT_API Tensor atleast_1d(const Tensor &x, Location where = {});
/// `x`, or a scalar or a vector as a matrix of one row.
GRAPHJIT_API Tensor atleast_2d(const Tensor &x, Location where = {});

/// `x` repeated along new leading axes and along axes of size 1.
GRAPHJIT_API Tensor broadcast_to(const Tensor &x, const Shape &shape, Location where = {});
/// The tensors, each broadcast to their common shape.
GRAPHJIT_API std::vector<Tensor> broadcast_arrays(const std::vector<Tensor> &tensors,
                                                  Location where = {});
/// The shape that all of `shapes` broadcast to.
GRAPHJIT_API Shape broadcast_shapes(const std::vector<Shape> &shapes, Location where = {});

// The order of axes.

/// Axis `i` of the result is `axes[i]` of `x`. With no axes, their order is reversed.
GRAPHJIT_API Tensor transpose(const Tensor &x, const Axes &axes = {}, Location where = {});
/// The standard's name for `transpose`.
GRAPHJIT_API Tensor permute_dims(const Tensor &x, const Axes &axes, Location where = {});
/// Moves axes to new places, and keeps the order of the others.
GRAPHJIT_API Tensor moveaxis(const Tensor &x, const Axes &source, const Axes &destination,
                             Location where = {});
/// Exchanges two axes.
GRAPHJIT_API Tensor swapaxes(const Tensor &x, int64_t first, int64_t second, Location where = {});
/// Exchanges the last two axes.
GRAPHJIT_API Tensor matrix_transpose(const Tensor &x, Location where = {});

// Joining and splitting.

/// Joins tensors along an axis that they have.
GRAPHJIT_API Tensor concat(const std::vector<Tensor> &tensors, int64_t axis = 0,
                           Location where = {});
inline Tensor concat(const std::vector<Tensor> &tensors, AxisOptions options, Location where = {}) {
  return concat(tensors, options.axis, where);
}
/// NumPy's name for `concat`.
GRAPHJIT_API Tensor concatenate(const std::vector<Tensor> &tensors, int64_t axis = 0,
                                Location where = {});
inline Tensor concatenate(const std::vector<Tensor> &tensors, AxisOptions options,
                          Location where = {}) {
  return concatenate(tensors, options.axis, where);
}
/// Joins tensors of one shape along a new axis.
GRAPHJIT_API Tensor stack(const std::vector<Tensor> &tensors, int64_t axis = 0,
                          Location where = {});
inline Tensor stack(const std::vector<Tensor> &tensors, AxisOptions options, Location where = {}) {
  return stack(tensors, options.axis, where);
}
/// The elements of a list, along a new first axis.
Tensor stack(const std::same_as<TensorList> auto &list, Location where = {}) {
  return list.stack(where);
}
/// Joins along axis 1, or along axis 0 if the tensors are vectors or scalars.
GRAPHJIT_API Tensor hstack(const std::vector<Tensor> &tensors, Location where = {});
/// Joins along axis 0, with each vector as one row.
GRAPHJIT_API Tensor vstack(const std::vector<Tensor> &tensors, Location where = {});
/// Joins along axis 1, with each vector as one column.
GRAPHJIT_API Tensor column_stack(const std::vector<Tensor> &tensors, Location where = {});
/// Joins `values` to the end of `x` along an axis, or both flattened.
GRAPHJIT_API Tensor append(const Tensor &x, const Tensor &values, std::optional<int64_t> axis = {},
                           Location where = {});
inline Tensor append(const Tensor &x, const Tensor &values, AxisOptions options,
                     Location where = {}) {
  return append(x, values, options.axis, where);
}

/// The parts of `x` at each index of an axis, whose size must be static.
GRAPHJIT_API std::vector<Tensor> unstack(const Tensor &x, int64_t axis = 0, Location where = {});
inline std::vector<Tensor> unstack(const Tensor &x, AxisOptions options, Location where = {}) {
  return unstack(x, options.axis, where);
}
/// `sections` equal parts along an axis.
GRAPHJIT_API std::vector<Tensor> split(const Tensor &x, int64_t sections, int64_t axis = 0,
                                       Location where = {});
inline std::vector<Tensor> split(const Tensor &x, int64_t sections, AxisOptions options,
                                 Location where = {}) {
  return split(x, sections, options.axis, where);
}
/// The parts between `indices` along an axis.
GRAPHJIT_API std::vector<Tensor> split(const Tensor &x, const std::vector<int64_t> &indices,
                                       int64_t axis = 0, Location where = {});
inline std::vector<Tensor> split(const Tensor &x, std::initializer_list<int64_t> indices,
                                 int64_t axis = 0, Location where = {}) {
  return split(x, std::vector(indices), axis, where);
}
/// `split`, but the size need not divide: the first parts are then one longer than the others.
GRAPHJIT_API std::vector<Tensor> array_split(const Tensor &x, int64_t sections, int64_t axis = 0,
                                             Location where = {});
inline std::vector<Tensor> array_split(const Tensor &x, int64_t sections, AxisOptions options,
                                       Location where = {}) {
  return array_split(x, sections, options.axis, where);
}
inline std::vector<Tensor> array_split(const Tensor &x, const std::vector<int64_t> &indices,
                                       int64_t axis = 0, Location where = {}) {
  return split(x, indices, axis, where);
}
inline std::vector<Tensor> array_split(const Tensor &x, std::initializer_list<int64_t> indices,
                                       int64_t axis = 0, Location where = {}) {
  return split(x, indices, axis, where);
}

// Reordering and repeating.

/// Reverses the elements along axes.
GRAPHJIT_API Tensor flip(const Tensor &x, const AxesOptions &options, Location where = {});
template <typename = void>
Tensor flip(const Tensor &x, const Axes &axis = {}, Location where = {}) {
  return flip(x, AxesOptions{.axis = axis}, where);
}
/// Rotates the elements along axes, or in the flattened tensor. `shift` may be traced.
GRAPHJIT_API Tensor roll(const Tensor &x, const Tensor &shift, const AxesOptions &options,
                         Location where = {});
template <typename = void>
Tensor roll(const Tensor &x, const Tensor &shift, const Axes &axis = {}, Location where = {}) {
  return roll(x, shift, AxesOptions{.axis = axis}, where);
}
/// The same, with a shift for each axis.
GRAPHJIT_API Tensor roll(const Tensor &x, const std::vector<Tensor> &shifts, const Axes &axis,
                         Location where = {});
inline Tensor roll(const Tensor &x, std::initializer_list<Tensor> shifts, const Axes &axis,
                   Location where = {}) {
  return roll(x, std::vector(shifts), axis, where);
}
/// Repeats the whole tensor along each axis. Missing leading counts and axes are 1.
GRAPHJIT_API Tensor tile(const Tensor &x, const Shape &repetitions, Location where = {});
/// Repeats each element along an axis, or of the flattened tensor, by one count or a count each.
GRAPHJIT_API Tensor repeat(const Tensor &x, const Tensor &repeats, std::optional<int64_t> axis = {},
                           Location where = {});
inline Tensor repeat(const Tensor &x, const Tensor &repeats, AxisOptions options,
                     Location where = {}) {
  return repeat(x, repeats, options.axis, where);
}

/// How much to add before and after each axis: `1`, `{1, 2}` or `{{1, 2}, {0, 0}}`.
struct PadWidths {
  using Pair = std::pair<Size, Size>;

  PadWidths(detail::Integer auto width) : pairs{{width, width}} {}
  template <detail::Integer T>
  PadWidths(T before, T after) : pairs{{before, after}} {}
  PadWidths(std::initializer_list<Pair> pairs) : pairs(pairs) {}
  PadWidths(std::vector<Pair> pairs) : pairs(std::move(pairs)) {}

  /// One pair for each axis, or one for all.
  std::vector<Pair> pairs;
};

struct PadOptions {
  /// "constant", "edge", "reflect", "symmetric" or "wrap", as in NumPy.
  std::string mode = "constant";
  /// A scalar.
  Tensor constant_values = 0;
};
/// `x` with a border.
GRAPHJIT_API Tensor pad(const Tensor &x, const PadWidths &widths, const PadOptions &options = {},
                        Location where = {});

struct WindowOptions {
  int64_t stride = 1;
  /// The distance between the elements of one window.
  int64_t dilation = 1;
};
/// Replaces `axis` by two: each window of `size` elements that fits whole, and the place in it.
GRAPHJIT_API Tensor sliding_windows(const Tensor &x, int64_t axis, int64_t size,
                                    const WindowOptions &options = {}, Location where = {});
/// The transpose of `sliding_windows`: sums `axis` and the next back into one axis of `length`.
GRAPHJIT_API Tensor overlap_add(const Tensor &x, int64_t axis, const Size &length,
                                const WindowOptions &options = {}, Location where = {});

} // namespace graphjit
