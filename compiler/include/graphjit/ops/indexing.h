// Functions that pick or replace elements. `x[...]` and `x.at[...]` are declared with `Tensor`. As
// there, a negative index counts from the end, and one that is out of range raises.

#pragma once

#include <graphjit/ops/options.h>

namespace graphjit {

/// The parts of `x` at `indices` along an axis, or in the flattened tensor.
GRAPHJIT_API Tensor take(const Tensor &x, const Tensor &indices, std::optional<int64_t> axis = {},
                         Location where = {});
inline Tensor take(const Tensor &x, const Tensor &indices, AxisOptions options,
                   Location where = {}) {
  return take(x, indices, options.axis, where);
}
/// For each of `indices`, the element at that place along `axis`. The other axes are broadcast.
GRAPHJIT_API Tensor take_along_axis(const Tensor &x, const Tensor &indices, int64_t axis = -1,
                                    Location where = {});
inline Tensor take_along_axis(const Tensor &x, const Tensor &indices, AxisOptions options,
                              Location where = {}) {
  return take_along_axis(x, indices, options.axis, where);
}
/// `x` with `values` at the places that `take_along_axis` reads.
GRAPHJIT_API Tensor put_along_axis(const Tensor &x, const Tensor &indices, const Tensor &values,
                                   int64_t axis = -1, Location where = {});
inline Tensor put_along_axis(const Tensor &x, const Tensor &indices, const Tensor &values,
                             AxisOptions options, Location where = {}) {
  return put_along_axis(x, indices, values, options.axis, where);
}

/// The box of `sizes` at `offsets`, which may be traced. Further axes are whole. The box must fit.
GRAPHJIT_API Tensor dynamic_slice(const Tensor &x, const std::vector<Tensor> &offsets,
                                  const Shape &sizes, Location where = {});
/// `x` with the box at `offsets` replaced by `update`. Further offsets are 0. The box must fit.
GRAPHJIT_API Tensor dynamic_update_slice(const Tensor &x, const Tensor &update,
                                         const std::vector<Tensor> &offsets, Location where = {});

struct DiagonalOptions {
  /// Positive ones are above the main diagonal.
  int64_t offset = 0;
  int64_t axis1 = 0;
  int64_t axis2 = 1;
};
/// Replaces two axes by their diagonal, which comes last.
GRAPHJIT_API Tensor diagonal(const Tensor &x, const DiagonalOptions &options = {},
                             Location where = {});
/// The sum of `diagonal`.
GRAPHJIT_API Tensor trace(const Tensor &x, const DiagonalOptions &options = {},
                          Location where = {});

/// For each axis, the indices of the elements that are not zero, in row-major order.
GRAPHJIT_API std::vector<Tensor> nonzero(const Tensor &x, Location where = {});
/// NumPy's other spelling of `nonzero`.
GRAPHJIT_API std::vector<Tensor> where(const Operand &condition);
/// The indices of the elements that are not zero in the flattened tensor.
GRAPHJIT_API Tensor flatnonzero(const Tensor &x, Location where = {});
/// `nonzero`, with one row for each element.
GRAPHJIT_API Tensor argwhere(const Tensor &x, Location where = {});
/// For each axis of `shape`, the indices of the elements at these places in row-major order. A
/// negative place raises.
GRAPHJIT_API std::vector<Tensor> unravel_index(const Tensor &indices, const Shape &shape,
                                               Location where = {});

} // namespace graphjit
