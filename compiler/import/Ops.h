// What other formats share and the front end lacks, or defines otherwise.

#pragma once

#include "compiler/frontend/ops/Scatter.h"
#include "compiler/import/Known.h"

namespace graphjit::importing {

/// `reshape`, where the size that is -1 may be one that only a run can tell.
Tensor reshapeInferring(const Tensor &x, Shape shape);

/// `function` of the distinct axes in the tensor `axes`, made non-negative. If only a run can tell
/// them, there is a branch for each set of axes, in increasing order, and all sizes of the results
/// are dynamic.
Tensors forAxes(const Tensor &axes, int64_t rank,
                const std::function<Tensors(const Ints &)> &function);

// Broadcasting. The front end stretches only a static size of 1. These stretch a dynamic one too,
// unless it is related to the size that it meets, and so presumably equal. If not, the run raises.

/// The size that two sizes broadcast to.
Size stretchedSize(const Size &lhs, const Size &rhs);
/// Prepares `operands` for the front end's broadcasting, apart from their last `kept` axes.
void stretch(Tensors &operands, int64_t kept = 0);
/// `x` in `shape`.
Tensor stretchTo(const Tensor &x, const Shape &shape);

/// C's `/` and `%`, for integers and floats.
Tensor divideTruncating(const Tensor &lhs, const Tensor &rhs);
Tensor remainderTruncating(const Tensor &lhs, const Tensor &rhs);

/// The last axis of `indices` holds an index for each of the axes of `x` after the first
/// `batchAxes`, which both tensors share.
Tensor gatherNd(const Tensor &x, const Tensor &indices, int64_t batchAxes = 0);

using detail::Combine;
/// `base` with `updates` combined into `base[indices...]`. All of `indices` have one shape.
Tensor scatterLeading(const Tensor &base, const Tensors &indices, const Tensor &updates,
                      Combine combine);
/// The same for indices as `gatherNd` takes them.
Tensor scatterNd(const Tensor &base, const Tensor &indices, const Tensor &updates, Combine combine);

/// Reverses the first `lengths[b]` steps along `timeAxis`, for each `b` along `batchAxis`.
Tensor reverseSequences(const Tensor &x, const Tensor &lengths, int64_t timeAxis,
                        int64_t batchAxis);

/// `x / (bias + alpha * s) ** beta`, where `s` sums the squares from `before` places earlier to
/// `after` places later along `axis`.
Tensor localResponseNorm(const Tensor &x, int64_t axis, int64_t before, int64_t after, double bias,
                         double alpha, double beta);

} // namespace graphjit::importing
