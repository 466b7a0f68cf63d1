// Ops that tell shapes, make tensors, or rearrange their elements.

#include <graphjit/ops.h>

#include "compiler/frontend/ops/Fail.h"
#include "compiler/frontend/ops/Shapes.h"
#include "compiler/import/Ops.h"
#include "compiler/import/Squeeze.h"
#include "compiler/import/tensorflow/Lists.h"
#include "compiler/import/tensorflow/Rules.h"
#include "runtime/Limits.h"

namespace graphjit::importing::tensorflow {

using detail::fail;
using detail::normalizeAxis;
using detail::requireSizes;
using prim::Comparison;

namespace {

/// A list, an optional or a handle is a scalar.
Tensor shapeAt(const Op &op, size_t i) {
  DType dtype = op.dtype("out_type", int32);
  return op.value(i).kind > Kind::Dense ? tensorOf({}, dtype) : shapeOf(op[i], dtype);
}

Tensors shapeN(const Op &op) {
  Tensors shapes;
  for (size_t i = 0; i < op.inputs.size(); ++i)
    shapes.push_back(shapeAt(op, i));
  return shapes;
}

Tensor ensureShape(const Op &op) {
  PartialShape shape = op.shape("shape");
  if (!shape)
    return op[0];
  for (auto [size, known] : llvm::zip(*shape, op[0].static_shape()))
    size = size == dynamic_size ? known : size;
  return prim::castTo(op[0], *shape);
}

Tensor range(const Op &op) {
  DType dtype = op[0].dtype();
  if (is_integer(dtype))
    return arange(op.size(0), op.size(1), op.size(2), dtype);
  Tensors bounds = op.tensors();
  for (Tensor &bound : bounds)
    bound = knownValue(bound).value_or(bound);
  // The count is worked out in the type of the bounds.
  Tensor count = maximum(ceil((bounds[1] - bounds[0]) / bounds[2]), 0);
  return bounds[0] + astype(prim::iota(sizeOf(astype(count, int64))), dtype) * bounds[2];
}

Tensor oneHot(const Op &op) {
  return where(one_hot(op[0], op.size(1), {bool_, op.integer("axis", -1)}), op[2], op[3]);
}

Tensor broadcastArgs(const Op &op) {
  Shape lhs = op.sizes(0);
  Shape rhs = op.sizes(1);
  if (lhs.size() < rhs.size())
    std::swap(lhs, rhs);
  for (auto [size, other] : llvm::zip(llvm::reverse(lhs), llvm::reverse(rhs))) {
    prim::check(prim::Fault::Value,
                Tensor(size) == other || Tensor(size) == 1 || Tensor(other) == 1,
                "the sizes {} and {} cannot be broadcast together", {size, other});
    size = stretchedSize(size, other);
  }
  return tensorOf(lhs, op[0].dtype());
}

Tensor squeezeOp(const Op &op) {
  Ints axes = op.list("squeeze_dims").integers;
  return axes.empty() ? squeezeAll(op[0]) : squeeze(op[0], axes);
}

Tensors unpack(const Op &op) {
  int64_t axis = normalizeAxis(op.integer("axis", 0), op[0].ndim());
  Ints dims(op[0].static_shape().begin(), op[0].static_shape().end());
  dims[axis] = op.integer("num");
  if (dims[axis] < 0 || !limits::node_outputs.admits(dims[axis]))
    fail<ValueError>("cannot have ", dims[axis], " outputs");
  return unstack(prim::castTo(op[0], dims), axis);
}

Tensors splitInto(const Tensor &x, int64_t axis, const Shape &lengths) {
  Tensors parts;
  Size offset = 0;
  for (const Size &length : lengths) {
    parts.push_back(prim::sliceAxis(x, axis, offset, length));
    offset = offset + length;
  }
  requireSizes(offset, Comparison::Eq, x.size(axis), "the parts add up to {}, but the axis has {}");
  return parts;
}

Tensors splitEvenly(const Op &op) {
  int64_t axis = normalizeAxis(op.constant(0), op[1].ndim());
  int64_t count = op.integer("num_split");
  if (count < 1 || !limits::node_outputs.admits(count))
    fail<ValueError>("cannot have ", count, " outputs");
  return splitInto(op[1], axis, std::vector<Size>(count, op[1].size(axis) / count));
}

/// One length may be -1, for the rest.
Tensors splitUnevenly(const Op &op) {
  int64_t axis = normalizeAxis(op.constant(2), op[0].ndim());
  Shape lengths = op.sizes(1);
  Size rest = op[0].size(axis);
  for (const Size &length : lengths)
    rest = rest - length.at_least(0);
  for (Size &length : lengths)
    length = orIfNegative(length, rest);
  return splitInto(op[0], axis, lengths);
}

Tensors concatOffsets(const Op &op) {
  Tensors offsets;
  Size total = 0;
  for (const Tensor &given : op.tensors(1)) {
    Shape shape = sizesOf(given);
    int64_t axis = normalizeAxis(op.constant(0), std::ssize(shape));
    offsets.push_back(
        tensorOf(detail::withSize(Ints(shape.size(), 0), axis, total), given.dtype()));
    total = total + shape[axis];
  }
  return offsets;
}

/// A matrix with a row for each of `count` axes.
std::vector<PadWidths::Pair> widthsOf(const Tensor &paddings, size_t count) {
  Shape sizes = sizesOf(paddings);
  if (sizes.size() != 2 * count)
    fail<ValueError>("takes ", count, " pairs of widths, not ", prim::describe(paddings));
  std::vector<PadWidths::Pair> widths;
  widths.reserve(count);
  for (size_t i = 0; i < count; ++i)
    widths.emplace_back(sizes[2 * i], sizes[2 * i + 1]);
  return widths;
}

Tensor padOp(const Op &op) {
  Tensor fill = op.inputs.size() > 2 ? op[2] : prim::integer(op[0].dtype(), 0);
  return pad(op[0], widthsOf(op[1], op[0].ndim()), {.constant_values = fill});
}

Tensor mirrorPad(const Op &op, const Tensor &x) {
  return pad(x, widthsOf(op[1], x.ndim()), {.mode = llvm::StringRef(op.text("mode")).lower()});
}

Tensor mirrorPadGrad(const Op &op) {
  Shape shape = op[0].shape();
  for (auto [size, widths] : llvm::zip_equal(shape, widthsOf(op[1], shape.size())))
    size = size - widths.first - widths.second;
  return pullBack([&](const Tensor &x) { return mirrorPad(op, x); }, zeros(shape, op[0].dtype()),
                  op[0]);
}

Ints blockOf(const Op &op) {
  Ints block = op.constants(1);
  if (std::ssize(block) >= op[0].ndim() || llvm::any_of(block, [](int64_t it) { return it < 1; }))
    fail<ValueError>("the block ", Shape(block), " does not suit ", prim::describe(op[0]));
  return block;
}

/// From [batch, size, block, size, block, ..., rest] to [block, block, ..., batch, sizes, rest].
Ints blocksFirst(int64_t blocks, int64_t rank) {
  Ints order;
  for (int64_t i = 0; i < blocks; ++i)
    order.push_back(2 * i + 2);
  llvm::append_range(order, detail::otherAxes(order, rank + blocks));
  return order;
}

Tensor spaceToBatch(const Op &op) {
  Ints block = blockOf(op);
  std::vector<PadWidths::Pair> widths = widthsOf(op[2], block.size());
  widths.insert(widths.begin(), {0, 0});
  widths.resize(op[0].ndim());
  Tensor padded = pad(op[0], widths);
  Shape parted = padded.shape();
  for (int64_t i = std::ssize(block); i > 0; --i) {
    parted[i] = parted[i] / block[i - 1];
    parted.insert(parted.begin() + i + 1, block[i - 1]);
  }
  Ints order = blocksFirst(std::ssize(block), padded.ndim());
  return flatten(prim::transpose(prim::reshape(padded, parted), order), 0, std::ssize(block));
}

Tensor batchToSpace(const Op &op) {
  Ints block = blockOf(op);
  Shape parted = op[0].shape();
  parted[0] = parted[0] / Shape(block).product();
  parted.insert(parted.begin(), block.begin(), block.end());
  Ints order = detail::inversePermutation(blocksFirst(std::ssize(block), op[0].ndim()));
  Tensor x = prim::transpose(prim::reshape(op[0], parted), order);
  int64_t axis = 0;
  for (const auto &[before, after] : widthsOf(op[2], block.size())) {
    ++axis;
    x = flatten(x, axis, axis + 1);
    x = prim::sliceAxis(x, axis, before, x.size(axis) - before - after);
  }
  return x;
}

Tensor rollOp(const Op &op) {
  Tensors shifts;
  llvm::append_range(shifts, op.sizes(1));
  return roll(op[0], shifts, op.constants(2));
}

Tensor tileOp(const Op &op) {
  Shape counts = op.sizes(1);
  if (std::ssize(counts) != op[0].ndim())
    fail<ValueError>("the counts ", counts, " do not have the rank of ", prim::describe(op[0]));
  return tile(op[0], counts);
}

/// A matrix for each vector of `diagonals`, with that on its main diagonal.
Tensor withDiagonals(const Tensor &matrices, const Tensor &diagonals) {
  Tensor places = prim::iota(diagonals.size(-1));
  return matrices.at[{ellipsis, places, places}].set(diagonals);
}

void requireMainDiagonal(const Op &op, size_t input) {
  if (input < op.inputs.size() && llvm::any_of(op.constants(input), std::identity()))
    fail<ValueError>("only the main diagonal is supported");
}

Tensor matrixDiag(const Op &op) {
  requireMainDiagonal(op, 1);
  Shape shape = op[0].shape();
  shape.push_back(op[0].size(-1));
  if (op.inputs.size() == 1)
    return withDiagonals(zeros(shape, op[0].dtype()), op[0]);
  shape.end()[-2] = orIfNegative(op.size(2), shape.back());
  shape.back() = orIfNegative(op.size(3), shape.back());
  return withDiagonals(full(shape, op[4]), op[0]);
}

constexpr int kAny = Rule::kAny;

const Rule kRules[] = {
    {"Shape", 1, [](const Op &op) { return shapeAt(op, 0); }, "out_type"},
    {"ShapeN", kAny, shapeN, "out_type"},
    {"Size", 1, [](const Op &op) { return prim::reduceAll(prim::Reduction::Prod, shapeAt(op, 0)); },
     "out_type"},
    {"Rank", 1, [](const Op &op) { return prim::integer(int32, shapeAt(op, 0).size()); }},
    {"EnsureShape", 1, ensureShape, "shape"},
    {"BroadcastArgs", 2, broadcastArgs},

    {"Fill", 2, [](const Op &op) { return prim::splat(op[1], op.sizes(0)); }, "index_type"},
    {"Empty", 1, [](const Op &op) { return zeros(op.sizes(0), op.dtype("dtype")); }, "dtype init"},
    {"ZerosLike", 1, [](const Op &op) { return zerosLike(op.value(0)); }},
    {"OnesLike", 1, [](const Op &op) { return ones_like(op[0]); }},
    {"Range", 3, range},
    {"LinSpace", 3, [](const Op &op) { return linspace(op[0], op[1], op.size(2)); }},
    {"OneHot", 4, oneHot, "axis"},

    {"Reshape", 2, [](const Op &op) { return reshapeInferring(op[0], op.sizes(1)); }},
    {"ExpandDims", 2, [](const Op &op) { return expand_dims(op[0], op.constant(1)); }},
    {"Squeeze", 1, squeezeOp, "squeeze_dims"},
    {"Transpose ConjugateTranspose", 2,
     [](const Op &op) { return transpose(op[0], op.constants(1)); }},
    {"InvertPermutation", 1,
     [](const Op &op) {
       std::optional<Ints> known = knownInts(op[0]);
       if (!known)
         return astype(argsort(op[0]), op[0].dtype());
       Ints order = detail::normalizeAxes(*known, std::ssize(*known));
       return tensorOf(detail::inversePermutation(order), op[0].dtype());
     }},
    {"BroadcastTo", 2, [](const Op &op) { return stretchTo(op[0], op.sizes(1)); }},
    {"Tile", 2, tileOp},
    {"ReverseV2", 2, [](const Op &op) { return flip(op[0], op.constants(1)); }},
    {"ReverseSequence", 2,
     [](const Op &op) {
       return reverseSequences(op[0], op[1], op.integer("seq_dim"), op.integer("batch_dim", 0));
     },
     "seq_dim batch_dim"},
    {"Roll", 3, rollOp},

    {"Pack", kAny, [](const Op &op) { return stack(op.tensors(), op.integer("axis", 0)); }, "axis"},
    {"Unpack", 1, unpack, "num axis"},
    {"Concat", kAny, [](const Op &op) { return concat(op.tensors(1), op.constant(0)); }},
    {"ConcatV2", kAny,
     [](const Op &op) { return concat(op.tensors(0, 1), op.constant(op.inputs.size() - 1)); }},
    {"ConcatOffset", kAny, concatOffsets, "shape_type"},
    {"Split", 2, splitEvenly, "num_split"},
    {"SplitV", 3, splitUnevenly, "num_split"},

    {"Pad", 2, padOp},
    {"PadV2", 3, padOp},
    {"MirrorPad", 2, [](const Op &op) { return mirrorPad(op, op[0]); }, "mode=REFLECT|SYMMETRIC"},
    {"MirrorPadGrad", 2, mirrorPadGrad, "mode=REFLECT|SYMMETRIC"},
    {"SpaceToBatchND", 3, spaceToBatch},
    {"BatchToSpaceND", 3, batchToSpace},

    {"MatrixDiag", 1, matrixDiag},
    {"MatrixDiagV2 MatrixDiagV3", 5, matrixDiag, "align"},
    {"MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3", kAny,
     [](const Op &op) { return requireMainDiagonal(op, 1), diagonal(op[0], {0, -2, -1}); },
     "align"},
    {"MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3", kAny,
     [](const Op &op) { return requireMainDiagonal(op, 2), withDiagonals(op[0], op[1]); }, "align"},
};

} // namespace

Rules shapeRules() { return kRules; }

} // namespace graphjit::importing::tensorflow
