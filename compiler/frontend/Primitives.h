// The ops of the graph dialect over tensors: what the op library is written in.
//
// In a trace a primitive adds its op to the graph, and otherwise it runs at once. Either way it
// first checks what the types of its operands tell, and throws under the current `OpScope`; the
// rest is checked by the running code. Nothing is promoted or broadcast, and axes are not negative.
// dialect/*.td has the meaning of each op.
//
// A weak operand counts as the int64 or float32 that it shows, except where said otherwise.

#pragma once

#include <graphjit/variable.h>

#include "compiler/frontend/Ir.h"

#include <functional>

namespace graphjit::detail::prim {

using Ints = std::vector<int64_t>;
using Tensors = std::vector<Tensor>;

using ir::Comparison;
using ir::Fault;
using ir::Reduction;
using ir::Update;

/// Such as "float32[2, ?]", for messages.
std::string describe(const Tensor &x);

// Weak scalars.

/// `x`, or if it is weak, the int64 or float32 that it shows.
Tensor strong(const Tensor &x);
/// The scalar `x` as a weak float if `isFloat`, and otherwise as a weak integer.
Tensor weak(const Tensor &x, bool isFloat);
/// The value of an integer or boolean scalar that is concrete or a traced constant.
std::optional<int64_t> knownInteger(const Tensor &x);
/// `lhs - rhs`, if it is the same in every run, as for `i + 3` and `i`.
std::optional<int64_t> knownDifference(const Size &lhs, const Size &rhs);

// New tensors.

/// A concrete tensor of rank 0. `value` is converted to `dtype`.
Tensor scalar(DType dtype, double value);
Tensor integer(DType dtype, int64_t value);
/// `scalar`, of rank 0, repeated to fill `shape`.
Tensor splat(const Tensor &scalar, const Shape &shape);
Tensor zeros(DType dtype, const Shape &shape);
Tensor iota(const Size &length);
/// A concrete tensor whose elements `fill` sets, given their address.
Tensor filled(DType dtype, const Ints &shape, const std::function<void(void *)> &fill);

// Elementwise ops. An operand of rank 0 is broadcast to the shape of the others. If all operands
// are weak, they are computed on at 64 bits, as floats if one of them or the op needs it, and a
// numeric result is weak. So is that of a `select` between weak values on a scalar condition.

Tensor elementwise(const ir::ScalarFunction &function, Tensors operands);
template <typename Op>
Tensor unary(const Tensor &x) {
  return elementwise(Op::kFunction, {x});
}
template <typename Op>
Tensor binary(const Tensor &lhs, const Tensor &rhs) {
  return elementwise(Op::kFunction, {lhs, rhs});
}
Tensor compare(Comparison comparison, const Tensor &lhs, const Tensor &rhs);
Tensor select(const Tensor &condition, const Tensor &onTrue, const Tensor &onFalse);
/// The result is never weak. A weak operand is converted from all its 64 bits, and raises if it is
/// an integer that does not fit. A concrete scalar stays concrete, at no cost.
Tensor convert(const Tensor &x, DType dtype);
Tensor bitcast(const Tensor &x, DType dtype);

// Shapes and indexing.

/// `x` with other sizes static: `shape` has `dynamic_size` for each that is not.
Tensor castTo(const Tensor &x, const Ints &shape);
/// `shape` is that of the whole result, of which `axes` are new.
Tensor broadcast(const Tensor &x, const Ints &axes, const Shape &shape);
/// No size is -1. Outside a trace, this and the next two share the elements of `x`.
Tensor reshape(const Tensor &x, const Shape &shape);
/// Inserts or drops an axis of size 1.
Tensor expand(const Tensor &x, int64_t axis);
Tensor squeeze(const Tensor &x, int64_t axis);
Tensor transpose(const Tensor &x, const Ints &permutation);
Tensor moveAxis(const Tensor &x, int64_t from, int64_t to);
Tensor concat(const Tensors &inputs, int64_t axis);
Tensor windows(const Tensor &x, int64_t axis, int64_t size, int64_t stride, int64_t dilation);
Tensor overlapAdd(const Tensor &x, int64_t axis, int64_t stride, int64_t dilation,
                  const Size &length);
/// No strides means strides of 1.
Tensor slice(const Tensor &x, const Shape &offsets, const Shape &shape, const Ints &strides = {});
Tensor sliceAxis(const Tensor &x, int64_t axis, const Size &offset, const Size &length,
                 int64_t stride = 1);
Tensor updateSlice(Update mode, const Tensor &base, const Tensor &update, const Shape &offsets,
                   const Ints &strides = {});
/// `x[index]` and its update, for an index that is not negative.
Tensor row(const Tensor &x, const Size &index);
Tensor updateRow(Update mode, const Tensor &base, const Tensor &row, const Size &index);
Tensor gather(const Tensor &x, const Tensors &indices, const Ints &axes);
Tensor scatter(Update mode, const Tensor &base, const Tensor &update, const Tensors &indices,
               const Ints &axes);
Tensor append(const Tensor &list, const Tensor &rows);

// Reductions.

Tensor reduce(Reduction kind, const Tensor &x, const Ints &axes);
Tensor reduceAll(Reduction kind, const Tensor &x);
Tensor argReduce(Reduction kind, const Tensor &x, int64_t axis);
Tensor cumulative(Reduction kind, const Tensor &x, int64_t axis);
Tensor argsort(const Tensor &x);
Tensor dot(const Tensor &lhs, const Tensor &rhs, const Ints &lhsContract, const Ints &rhsContract,
           const Ints &lhsBatch = {}, const Ints &rhsBatch = {});

// Effects.

/// Raises unless the boolean scalar `predicate` holds. Each `{}` in `message` is the next value.
void check(Fault fault, const Tensor &predicate, const std::string &message,
           const Tensors &values = {});

/// A uint64 scalar that no other draw from `state` gets. `state` is a uint64[2] of a seed and a
/// counter, which this advances. A whole `vmap` advances it once, and its draws derive from that
/// key, the lane, the place in the program and the trips of the loops around it.
Tensor nextKey(const Variable &state);

} // namespace graphjit::detail::prim
