// Slicing, gathering, scattering, searching and sorting.

#include <graphjit/ops.h>

#include "compiler/frontend/ops/Fail.h"
#include "compiler/frontend/ops/Shapes.h"
#include "compiler/import/Ops.h"
#include "compiler/import/tensorflow/Rules.h"
#include "runtime/Limits.h"

namespace graphjit::importing::tensorflow {

using detail::fail;
using detail::normalizeAxis;

namespace {

/// TensorFlow does not count these from the end.
Tensor indicesOf(const Tensor &indices) {
  if (std::optional<Ints> known = knownInts(indices);
      !known || llvm::any_of(*known, [](int64_t index) { return index < 0; })) {
    Tensor least = prim::reduceAll(prim::Reduction::Min, indices);
    prim::check(prim::Fault::Index, least >= 0, "the index {} is negative", {least});
  }
  return astype(indices, int64);
}

Tensor sliceOp(const Op &op) {
  Shape offsets = op.sizes(1);
  Shape sizes = op.sizes(2);
  for (auto [size, offset, whole] : llvm::zip(sizes, offsets, op[0].shape()))
    size = orIfNegative(size, whole - offset);
  return prim::slice(op[0], offsets, sizes);
}

/// The subscript of a StridedSlice node, or of one of its kin.
detail::Indices subscriptOf(const Op &op) {
  constexpr size_t kMostItems = 32;
  Shape starts = op.sizes(1);
  Shape stops = op.sizes(2);
  Ints steps = op.constants(3);
  if (starts.size() != steps.size() || stops.size() != steps.size() || steps.size() > kMostItems)
    fail<ValueError>("the bounds ", starts, " and ", stops, " do not suit the steps ",
                     Shape(steps));
  std::vector<Index> items;
  for (size_t i = 0; i < steps.size(); ++i) {
    auto isSet = [&](Name mask) { return (op.integer(mask, 0) >> i & 1) != 0; };
    // The front end keeps `i:i + 3` at that length and raises, where TensorFlow cuts it short.
    Tensor stop = stops[i].is_static() ? stops[i] : stops[i].at_least(INT64_MIN + 1);
    if (isSet("ellipsis_mask"))
      items.emplace_back(ellipsis);
    else if (isSet("new_axis_mask"))
      items.emplace_back(newaxis);
    else if (isSet("shrink_axis_mask"))
      items.emplace_back(starts[i]);
    else
      items.emplace_back(slice(isSet("begin_mask") ? Tensor() : Tensor(starts[i]),
                               isSet("end_mask") ? Tensor() : stop, steps[i]));
  }
  return items;
}

Tensor gatherOp(const Op &op) {
  const Tensor &x = op[0];
  Tensor indices = indicesOf(op[1]);
  int64_t batchAxes = op.integer("batch_dims", 0);
  batchAxes += batchAxes < 0 ? indices.ndim() : 0;
  int64_t axis = normalizeAxis(op.inputs.size() > 2 ? op.constant(2) : 0, x.ndim());
  if (batchAxes == 0)
    return take(x, indices, axis);
  if (batchAxes < 0 || batchAxes > std::min<int64_t>(axis, indices.ndim()))
    fail<ValueError>("there cannot be ", batchAxes, " batch axes");
  // The axes between the batch and `axis` come out after those of the indices, and are moved back.
  Tensor picked = gatherNd(prim::moveAxis(x, axis, batchAxes), expand_dims(indices, -1), batchAxes);
  return moveaxis(picked, detail::axisRange(indices.ndim(), indices.ndim() + axis - batchAxes),
                  detail::axisRange(batchAxes, axis));
}

template <Combine combine>
Tensor tensorScatter(const Op &op) {
  return scatterNd(op[0], indicesOf(op[1]), op[2], combine);
}

/// The identity of `combine`. For a maximum or a minimum it is finite.
Tensor identityOf(Combine combine, DType dtype) {
  if (combine != Combine::Max && combine != Combine::Min)
    return prim::integer(dtype, combine == Combine::Mul);
  if (is_floating(dtype))
    return prim::scalar(dtype, combine == Combine::Max ? finfo(dtype).min : finfo(dtype).max);
  return prim::integer(dtype, combine == Combine::Max ? iinfo(dtype).min
                                                      : static_cast<int64_t>(iinfo(dtype).max));
}

/// Rows with a negative id are dropped, by way of one more segment.
Tensor segments(const Tensor &x, const Tensor &ids, const Size &count, Combine combine) {
  detail::requireRank(x, ids.ndim());
  prim::check(prim::Fault::Index, all(astype(ids, int64) < count), "an id is not below {}",
              {count});
  Shape shape = x.shape();
  shape.erase(shape.begin(), shape.begin() + ids.ndim());
  shape.insert(shape.begin(), count + 1);
  Tensor all = scatterLeading(prim::splat(identityOf(combine, x.dtype()), shape),
                              {where(ids < 0, count, astype(ids, int64))}, x, combine);
  return prim::sliceAxis(all, 0, 0, count);
}

template <Combine combine>
Tensor unsortedSegments(const Op &op) {
  return segments(op[0], op[1], op.size(2), combine);
}

/// With `isMean`, the sum is divided. An empty segment gives 0, or for a product 1.
template <Combine combine, bool isMean = false>
Tensor sortedSegments(const Op &op) {
  Tensor ids = indicesOf(op[1]);
  Size count = Size::dynamic(max(ids + 1, {.initial = 0}));
  Tensor result = segments(op[0], ids, count, combine);
  Tensor members =
      detail::alongAxis(segments(ones_like(ids), ids, count, Combine::Add), 0, result.ndim());
  if (isMean && is_floating(result.dtype()))
    return result / astype(maximum(members, 1), result.dtype());
  if (isMean)
    return divideTruncating(result, astype(maximum(members, 1), result.dtype()));
  return where(members > 0, result, combine == Combine::Mul ? 1 : 0);
}

Tensor dynamicStitch(const Op &op) {
  Tensors all = op.tensors();
  size_t count = all.size() / 2;
  Tensors indices;
  Tensors rows;
  for (size_t i = 0; i < count; ++i) {
    detail::requireRank(all[count + i], all[i].ndim());
    Shape shape = all[count + i].shape();
    shape.erase(shape.begin(), shape.begin() + all[i].ndim());
    shape.insert(shape.begin(), all[i].size());
    indices.push_back(ravel(all[i]));
    rows.push_back(prim::reshape(all[count + i], shape));
  }
  Tensor places = indicesOf(concat(indices));
  Tensor joined = concat(rows);
  // Gradients stitch shapes together, and those stay known through a gather.
  if (std::optional<Ints> known = knownInts(places)) {
    std::map<int64_t, int64_t> sourceOf;
    for (auto [source, place] : llvm::enumerate(*known))
      sourceOf[place] = static_cast<int64_t>(source);
    auto sources = llvm::make_second_range(sourceOf);
    if (!sourceOf.empty() && sourceOf.rbegin()->first + 1 == std::ssize(sourceOf) &&
        sourceOf.begin()->first == 0)
      return take(joined, tensorOf(Ints(sources.begin(), sources.end())), 0);
  }
  Size length = Size::dynamic(max(places + 1, {.initial = 0}));
  return zeros(detail::withSize(joined.shape(), 0, length), joined.dtype()).at[places].set(joined);
}

Tensors dynamicPartition(const Op &op) {
  int64_t count = op.integer("num_partitions");
  limits::node_outputs.require<ValueError>(count);
  prim::check(prim::Fault::Index, all(op[1] >= 0 && op[1] < count), "a partition is not in [0, {})",
              {count});
  Tensors parts;
  for (int64_t i = 0; i < count; ++i)
    parts.push_back(op[0][op[1] == i]);
  return parts;
}

Tensor whereOp(const Op &op) {
  if (op[0].ndim() == 0)
    return zeros({sizeOf(astype(astype(op[0], bool_), int64)), 0}, int64);
  return argwhere(op[0]);
}

Tensors topK(const Op &op) {
  auto [values, indices] = top_k(op[0], op.inputs.size() > 1 ? op.size(1) : Size(op.integer("k")));
  return {values, astype(indices, op.dtype("index_type", int32))};
}

/// A target that is out of range, or whose score is not finite, is in no top.
Tensor inTopK(const Op &op) {
  Tensor isTarget = one_hot(op[1], op[0].size(1), {bool_});
  Tensor score = sum(where(isTarget, op[0], 0), 1, true);
  Size k = op.inputs.size() > 2 ? op.size(2) : Size(op.integer("k"));
  return any(isTarget, 1) && all(isfinite(op[0]), 1) && sum(op[0] > score, 1) < k;
}

/// In the order in which they first occur.
Tensors uniqueOp(const Op &op) {
  UniqueAll sorted = unique_all(op[0]);
  Tensor order = argsort(sorted.indices);
  DType dtype = op.dtype("out_idx", int32);
  return {sorted.values[order], astype(argsort(order)[sorted.inverse_indices], dtype),
          astype(sorted.counts[order], dtype)};
}

Tensors listDiff(const Op &op) {
  DType dtype = op.dtype("out_idx", int32);
  std::optional<Ints> all = is_integer(op[0].dtype()) ? knownInts(op[0]) : std::nullopt;
  if (std::optional<Ints> dropped = all ? knownInts(op[1]) : std::nullopt) {
    Ints places;
    for (auto [place, element] : llvm::enumerate(*all))
      if (!llvm::is_contained(*dropped, element))
        places.push_back(static_cast<int64_t>(place));
    return {op[0][tensorOf(places)], tensorOf(places, dtype)};
  }
  Tensor places = flatnonzero(!isin(op[0], op[1]));
  return {op[0][places], astype(places, dtype)};
}

template <bool isUpper>
Tensor bound(const Op &op) {
  Tensor sorted = expand_dims(op[0], -2);
  Tensor values = expand_dims(op[1], -1);
  return astype(sum(isUpper ? sorted <= values : sorted < values, -1), op.dtype("out_type", int32));
}

Tensor bucketize(const Op &op) {
  const std::vector<float> &boundaries = op.list("boundaries").reals;
  if (!std::ranges::is_sorted(boundaries))
    fail<ValueError>("the boundaries must be sorted");
  return astype(sum(!(expand_dims(op[0], -1) < asarray(boundaries)), -1), int32);
}

/// Counts each row of `x` apart. Weights without elements stand for ones.
Tensor countBins(const Op &op, const Tensor &x) {
  Size bins = op.size(1), rows = x.size(0);
  prim::check(prim::Fault::Index, all(x >= 0), "a value to count is negative");
  Tensor ids = where(astype(x, int64) < bins, expand_dims(arange(rows) * bins, 1) + x, rows * bins);
  bool isBinary = op.flag("binary_output");
  Tensor weights =
      isBinary || op[2].size().is(0) ? ones_like(x, op[2].dtype()) : reshape(op[2], x.shape());
  Tensor sums = graphjit::bincount(ravel(ids), {.weights = ravel(weights), .length = rows * bins});
  Tensor counts = reshape(astype(sums, weights.dtype()), {rows, bins});
  return isBinary ? minimum(counts, 1) : counts;
}

Tensor bincount(const Op &op) {
  bool hasRows = op.node.op == "DenseBincount" && op[0].ndim() == 2;
  return hasRows ? countBins(op, op[0]) : countBins(op, reshape(op[0], {1, op[0].size()}))[0];
}

constexpr int kAny = Rule::kAny;
constexpr llvm::StringRef kMasks =
    "begin_mask end_mask ellipsis_mask new_axis_mask shrink_axis_mask";
constexpr llvm::StringRef kPolicy = "bad_indices_policy=|DEFAULT|ERROR";

const Rule kRules[] = {
    {"Slice", 3, sliceOp},
    {"StridedSlice", 4, [](const Op &op) { return op[0][subscriptOf(op)]; }, kMasks},
    {"StridedSliceGrad", 5,
     [](const Op &op) { return zeros(op.sizes(0), op[4].dtype()).at[subscriptOf(op)].set(op[4]); },
     kMasks},
    {"TensorStridedSliceUpdate", 5,
     [](const Op &op) { return op[0].at[subscriptOf(op)].set(op[4]); }, kMasks},

    {"Gather", 2, gatherOp, "validate_indices"},
    {"GatherV2", 3, gatherOp, "batch_dims"},
    {"GatherNd", 2, [](const Op &op) { return gatherNd(op[0], indicesOf(op[1])); }, kPolicy},
    {"ScatterNd", 3,
     [](const Op &op) {
       return scatterNd(zeros(op.sizes(2), op[1].dtype()), indicesOf(op[0]), op[1], Combine::Add);
     },
     kPolicy},
    {"TensorScatterUpdate", 3, tensorScatter<Combine::Set>, kPolicy},
    {"TensorScatterAdd", 3, tensorScatter<Combine::Add>, kPolicy},
    {"TensorScatterMax", 3, tensorScatter<Combine::Max>, kPolicy},
    {"TensorScatterMin", 3, tensorScatter<Combine::Min>, kPolicy},
    {"TensorScatterSub", 3,
     [](const Op &op) { return scatterNd(op[0], indicesOf(op[1]), -op[2], Combine::Add); },
     kPolicy},
    {"DynamicStitch ParallelDynamicStitch", kAny, dynamicStitch},
    {"DynamicPartition", 2, dynamicPartition, "num_partitions"},

    {"UnsortedSegmentSum", 3, unsortedSegments<Combine::Add>},
    {"UnsortedSegmentProd", 3, unsortedSegments<Combine::Mul>},
    {"UnsortedSegmentMax", 3, unsortedSegments<Combine::Max>},
    {"UnsortedSegmentMin", 3, unsortedSegments<Combine::Min>},
    {"SegmentSum", 2, sortedSegments<Combine::Add>},
    {"SegmentMean", 2, sortedSegments<Combine::Add, true>},
    {"SegmentProd", 2, sortedSegments<Combine::Mul>},
    {"SegmentMax", 2, sortedSegments<Combine::Max>},
    {"SegmentMin", 2, sortedSegments<Combine::Min>},

    {"Where", 1, whereOp},
    {"TopK", 1, topK, "k sorted", "values indices"},
    {"TopKV2", 2, topK, "sorted index_type", "values indices"},
    {"InTopK", 2, inTopK, "k"},
    {"InTopKV2", 3, inTopK},
    {"Unique UniqueWithCounts", 1, uniqueOp, "out_idx", "y idx count"},
    {"ListDiff", 2, listDiff, "out_idx", "out idx"},
    {"Bucketize", 1, bucketize, "boundaries"},
    {"Bincount DenseBincount", 3, bincount, "binary_output"},
    {"LowerBound", 2, bound<false>, "out_type"},
    {"UpperBound", 2, bound<true>, "out_type"},
};

} // namespace

Rules indexingRules() { return kRules; }

} // namespace graphjit::importing::tensorflow
