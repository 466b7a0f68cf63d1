#include "compiler/import/tensorflow/Columns.h"

#include <graphjit/control.h>
#include <graphjit/ops.h>

#include "compiler/frontend/Trace.h"
#include "compiler/frontend/ops/Fail.h"
#include "compiler/frontend/ops/Shapes.h"

namespace graphjit::importing::tensorflow {

namespace ir = detail::ir;
using detail::fail;
using prim::Fault;
using prim::Update;

//===----------------------------------------------------------------------===//
// Padded tensors
//===----------------------------------------------------------------------===//

Ints dimsOf(const Tensor &x) { return {x.static_shape().begin(), x.static_shape().end()}; }

static Shape zeroOffsets(int64_t rank) { return Ints(rank, 0); }

Shape withRows(const Size &count, Shape shape) {
  shape.insert(shape.begin(), count);
  return shape;
}

Shape rowShape(const Tensor &rows) {
  detail::requireRank(rows, 1);
  Shape shape = rows.shape();
  shape.erase(shape.begin());
  return shape;
}

Tensor resized(const Tensor &x, const Shape &shape) {
  Shape kept = x.shape();
  bool grows = false;
  for (auto [size, wanted] : llvm::zip_equal(kept, shape)) {
    bool fits = prim::knownDifference(size, wanted) >= 0;
    size = fits ? wanted : size.at_most(wanted);
    grows |= !fits;
  }
  Tensor part = prim::slice(x, zeroOffsets(x.ndim()), kept);
  if (!grows)
    return part;
  return prim::updateSlice(Update::Set, prim::zeros(x.dtype(), shape), part, zeroOffsets(x.ndim()));
}

/// `rows` with at least the sizes `needed`. Their number doubles, so that pushing is cheap. Any
/// other axis stays static only if it has the very size that is needed.
static Tensor withRoom(const Tensor &rows, const Shape &needed) {
  Ints dims = dimsOf(rows);
  Tensor fits;
  for (auto [axis, size] : llvm::enumerate(needed)) {
    std::optional<int64_t> spare = prim::knownDifference(rows.size(axis), size);
    if (axis == 0 ? spare >= 0 : spare == 0)
      continue;
    dims[axis] = dynamic_size;
    Tensor holds = Tensor(rows.size(axis)) >= size;
    fits = fits.has_value() ? fits && holds : holds;
  }
  if (!fits.has_value())
    return rows;
  auto grown = [&] {
    Shape shape = rows.shape();
    for (auto [axis, size, least] : llvm::enumerate(shape, needed))
      if (dims[axis] == dynamic_size)
        size = axis > 0
                   ? size.at_least(least)
                   : Size::dynamic(where(Tensor(size) < least, least.at_least(2 * size), size));
    Tensor zeros = prim::castTo(prim::zeros(rows.dtype(), shape), dims);
    return flat::Tree{{prim::updateSlice(Update::Set, zeros, rows, zeroOffsets(rows.ndim()))}};
  };
  return flat::cond(fits, [&] { return flat::Tree{{prim::castTo(rows, dims)}}; }, grown).leaves[0];
}

//===----------------------------------------------------------------------===//
// Columns
//===----------------------------------------------------------------------===//

bool isColumn(const Value &value) {
  return value.kind == Kind::Column && value.parts.front().kind == Kind::Dense;
}

static void forEachColumn(Value &rows, llvm::function_ref<void(Value &)> visit) {
  if (isColumn(rows))
    return visit(rows);
  for (Value &part : rows.parts)
    forEachColumn(part, visit);
}

void forgetFacts(Value &rows) {
  rows.facts.clear();
  llvm::for_each(rows.parts, forgetFacts);
}

void makeRoom(Value &rows, const Size &count) {
  forEachColumn(rows, [&](Value &column) {
    for (Value &part : column.parts)
      part = withRoom(part.tensor, withRows(count, rowShape(part.tensor)));
  });
}

Value blankColumn(DType dtype, const Size &count, const Shape &shape) {
  Value column(Kind::Column, Values(shape.size() + 1, prim::zeros(int64, count)));
  column.parts.front() = prim::zeros(dtype, withRows(count, shape));
  return column;
}

Tensor &admit(Value &column, DType dtype, const Shape &shape) {
  Tensor &data = column.parts.front().tensor;
  if (data.dtype() != dtype || data.ndim() != std::ssize(shape) + 1)
    fail<TypeError>("a list of ", data.dtype(), " elements of rank ", data.ndim() - 1,
                    " cannot also hold ", dtype, " in the shape ", shape);
  for (auto [axis, size] : llvm::enumerate(shape))
    column.isRagged |= prim::knownDifference(size, data.size(axis + 1)) != 0;
  return data = withRoom(data, withRows(data.size(0), shape));
}

static void setRow(Value &column, const Size &index, const Tensor &element, Update mode) {
  Shape shape = element.shape();
  Tensor &data = admit(column, element.dtype(), shape);
  data = prim::updateSlice(mode, data, prim::expand(element, 0),
                           withRows(index, zeroOffsets(element.ndim())));
  for (auto [sizes, size] : llvm::zip_equal(llvm::drop_begin(column.parts), shape))
    sizes = prim::updateRow(Update::Set, sizes.tensor, prim::strong(size + 1), index);
  column.facts = mode == Update::Set ? commonFacts(column.facts, factsOf(element)) : Facts();
}

void clearRows(Value &rows, const Size &first, const Size &count) {
  forEachColumn(rows, [&](Value &column) {
    for (Value &part : column.parts) {
      Shape shape = rowShape(part.tensor);
      part = prim::updateSlice(Update::Set, part.tensor,
                               prim::zeros(part.tensor.dtype(), withRows(count, shape)),
                               withRows(first, zeroOffsets(std::ssize(shape))));
    }
  });
}

void write(Value &rows, const Size &index, const Value &element, Update mode, const Size &count) {
  if (element.isMissing()) {
    clearRows(rows, index, 1);
    if (element.kind == Kind::Zeros)
      forgetFacts(rows);
    rows.kind = std::max(rows.kind, element.kind);
    return;
  }
  if (rows.isMissing()) {
    Kind others = rows.kind;
    rows = element.kind == Kind::Dense
               ? blankColumn(element.tensor.dtype(), count, element.tensor.shape())
               : Value(element.kind, Values(element.parts.size(), Value(others)), element.label);
    if (others == Kind::Absent)
      rows.facts = element.kind == Kind::Dense ? factsOf(element.tensor) : element.facts;
  }
  if (element.kind == Kind::Dense && isColumn(rows))
    return setRow(rows, index, element.tensor, mode);
  if (isColumn(rows) || rows.kind != element.kind || rows.label != element.label)
    fail<TypeError>("the elements of a list must be of one kind, and handles the same");
  rows.facts = commonFacts(rows.facts, element.facts);
  rows.isRagged |= element.isRagged;
  rows.parts.resize(std::max(rows.parts.size(), element.parts.size()));
  for (auto [i, part] : llvm::enumerate(rows.parts))
    write(part, index, i < element.parts.size() ? element.parts[i] : Value(), mode, count);
}

Size chooseSize(const Tensor &stored, const Size &hinted, const Size &padded) {
  if (hinted.is_static() && hinted >= 0)
    return hinted;
  return Size::dynamic(
      where(stored > 0, stored - 1, where(Tensor(hinted) >= 0, Tensor(hinted), Tensor(padded))));
}

void checkSize(const Tensor &stored, const Size &size) {
  prim::check(Fault::Value, all(stored == 0 || stored == size + 1),
              "the elements must have the size {} on one axis, but have {}", {size, stored - 1});
}

Size commonSize(const Size &padded, const Size &hinted) {
  if (!hinted.is(-1) && prim::knownDifference(padded, hinted) != 0)
    prim::check(Fault::Value, Tensor(hinted) < 0 || Tensor(hinted) == padded,
                "the elements must have the size {} on one axis, but have {}", {hinted, padded});
  return padded;
}

Tensor readRow(const Value &column, const Size &index, const Shape &hint) {
  const Tensor &data = column.parts.front().tensor;
  Shape shape = rowShape(data);
  // An element that was never set may be greater than the padding.
  bool mayExceed = false;
  for (auto [axis, size] : llvm::enumerate(shape)) {
    Size hinted = hint.empty() ? Size(-1) : hint[axis];
    if (size.is_static() || !column.isRagged) {
      size = commonSize(size, hinted);
      continue;
    }
    Tensor stored = prim::row(column.parts[axis + 1].tensor, index);
    size = chooseSize(stored, hinted, size);
    if (size.is_static())
      checkSize(stored, size);
    mayExceed |= !hinted.is(-1);
  }
  if (mayExceed)
    return resized(prim::row(data, index), shape);
  Shape offsets = withRows(index, zeroOffsets(std::ssize(shape)));
  return prim::squeeze(prim::slice(data, offsets, withRows(1, shape)), 0);
}

/// The op that makes `x` by setting one row of zeros to something else, or null.
static ir::UpdateSliceOp soleUpdateOf(const Tensor &x) {
  auto isZero = [](mlir::Value tensor) {
    mlir::TypedAttr element = ir::knownElement(tensor);
    return element && element == mlir::Builder(tensor.getContext()).getZeroAttr(element.getType());
  };
  auto update = detail::Trace::current()->valueOf(x).getDefiningOp<ir::UpdateSliceOp>();
  return update && isZero(update.getBase()) && !isZero(update.getUpdate()) &&
                 ir::typeOf(update.getUpdate()).getDimSize(0) == 1
             ? update
             : nullptr;
}

std::optional<std::pair<Size, Tensor>> soleRowOf(const Value &rows) {
  if (!isColumn(rows) ||
      !llvm::all_of(rows.parts, [](const Value &part) { return soleUpdateOf(part.tensor); }))
    return std::nullopt;
  ir::UpdateSliceOp update = soleUpdateOf(rows.parts.front().tensor);
  detail::Trace &trace = *detail::Trace::current();
  return std::pair(trace.size(update.getMixedOffsets().front()),
                   prim::squeeze(trace.tensor(update.getUpdate()), 0));
}

} // namespace graphjit::importing::tensorflow
