#include <graphjit/asarray.h>

#include "compiler/frontend/Convert.h"
#include "compiler/frontend/Devices.h"
#include "compiler/frontend/Primitives.h"
#include "runtime/Limits.h"
#include "runtime/core/Elements.h"

namespace graphjit {

using namespace detail;

namespace {

/// A nested list, flattened.
struct Leaves {
  void add(const ArrayLike &value, size_t depth) {
    if (!value.is_list) {
      ArrayRef<int64_t> dims = implOf(value.tensor).dims();
      for (auto [axis, size] : llvm::enumerate(dims))
        expect(depth + axis, size);
      end(depth + dims.size());
      tensors.push_back(value.tensor);
      return;
    }
    limits::rank.require<ValueError>(depth + 1);
    expect(depth, std::ssize(value.rows));
    if (value.rows.empty())
      end(depth + 1);
    for (const ArrayLike &row : value.rows)
      add(row, depth + 1);
  }

  /// That of the tensors, or else of the highest kind among them and the host numbers.
  DType commonType() const {
    std::optional<DType> strong;
    std::optional<DType> weak;
    for (const Tensor &x : tensors) {
      if (x.is_weak())
        weak = std::max(weak.value_or(int64), x.dtype());
      else if (strong.value_or(x.dtype()) == x.dtype())
        strong = x.dtype();
      else
        throw TypeError(formatv("the list mixes {0} and {1}; give a dtype", dtype_name(*strong),
                                dtype_name(x.dtype())));
    }
    return strong && (!weak || canTake(*weak, *strong)) ? *strong : weak.value_or(float32);
  }

  std::vector<Tensor> tensors;
  Dims shape;

private:
  void expect(size_t axis, int64_t size) {
    if (!complete && axis == shape.size())
      shape.push_back(size);
    else if (axis >= shape.size() || shape[axis] != size)
      refuse();
  }
  void end(size_t rank) {
    complete = true;
    if (rank != shape.size())
      refuse();
  }
  [[noreturn]] void refuse() const {
    throw ValueError("the rows differ in shape; the first ones make it " + describeShape(shape));
  }

  bool complete = false;
};

Tensor stackWithOps(const ArrayLike &value, DType dtype) {
  if (!value.is_list)
    return prim::convert(value.tensor, dtype);
  std::vector<Tensor> rows;
  rows.reserve(value.rows.size());
  for (const ArrayLike &row : value.rows)
    rows.push_back(prim::expand(stackWithOps(row, dtype), 0));
  return prim::concat(rows, 0);
}

Tensor build(const ArrayLike &value, std::optional<DType> wanted) {
  Leaves leaves;
  leaves.add(value, 0);
  DType dtype = wanted ? *wanted : leaves.commonType();
  auto isOnHost = [](const Tensor &x) { return isConcrete(x) && implOf(x).device == GJ_HOST; };
  if (!llvm::all_of(leaves.tensors, isOnHost))
    return stackWithOps(value, dtype);
  auto isNumber = [](const Tensor &x) { return x.is_weak() || implOf(x).isHuge; };
  if (!value.is_list && !isNumber(value.tensor) && value.tensor.dtype() == dtype)
    return value.tensor;

  Tensor result = allocateTensor(dtype, leaves.shape);
  auto *out = static_cast<char *>(implOf(result).view.data);
  for (const Tensor &leaf : leaves.tensors) {
    Tensor part = isNumber(leaf) ? prim::convert(leaf, dtype) : leaf;
    int64_t count = runtime::element_count(viewOf(part));
    convertElements(part.data(), part.dtype(), out, dtype, count);
    out += count * itemsize(dtype);
  }
  return result;
}

} // namespace

Tensor asarray(const ArrayLike &value, const ArrayOptions &options, Location where) {
  OpScope scope("asarray", where);
  return deliver(build(value, options.dtype), options.device);
}

Tensor asarray(const ArrayLike &value, DType dtype, Location where) {
  return asarray(value, ArrayOptions{dtype}, where);
}

Tensor asarray(const ArrayLike &value, const Shape &shape, Location where) {
  OpScope scope("asarray", where);
  return prim::reshape(deliver(build(value, std::nullopt)), shape);
}

} // namespace graphjit
