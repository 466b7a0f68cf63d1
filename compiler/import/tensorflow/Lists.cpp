#include "compiler/import/tensorflow/Lists.h"

#include <graphjit/control.h>
#include <graphjit/ops.h>

#include "compiler/frontend/ops/Fail.h"
#include "compiler/frontend/ops/Shapes.h"
#include "compiler/import/tensorflow/Columns.h"
#include "compiler/import/tensorflow/Control.h"

namespace graphjit::importing::tensorflow {

using detail::fail;
using prim::Fault;
using prim::Update;

namespace {

Value read(const Value &rows, const Size &index) {
  if (isColumn(rows))
    return withFacts(readRow(rows, index, {}), rows.facts);
  Value element = rows;
  for (Value &part : element.parts)
    part = read(part, index);
  // The list may have been stored before it had columns.
  if (element.kind == Kind::List && element.parts[List::kLength].kind == Kind::Dense)
    makeRoom(element.parts[List::kRows], List(element).length());
  return element;
}

Value encodeShape(const ShapeHint &shape) {
  if (!shape)
    return Value(Kind::Zeros);
  Shape sizes;
  for (const Size &size : *shape)
    sizes.push_back(size + 1);
  return tensorOf(sizes);
}

/// Whether part `i` of `value` holds elements, rather than lengths or sizes.
bool holdsElements(const Value &value, size_t i) {
  return value.kind == Kind::List     ? i == List::kRows
         : value.kind == Kind::Column ? i == 0
                                      : value.kind == Kind::Tuple || i > 0;
}

Value combine(const Value &lhs, const Value &rhs, bool areElements) {
  if (lhs.isMissing() || rhs.isMissing())
    return lhs.kind < rhs.kind ? rhs : lhs;
  Value sum = lhs.as(rhs.kind);
  if (sum.kind == Kind::Dense) {
    if (lhs.tensor.ndim() != rhs.tensor.ndim())
      fail<ValueError>("cannot add ", prim::describe(lhs.tensor), " and ",
                       prim::describe(rhs.tensor));
    Shape shape = lhs.tensor.shape();
    Ints dims = dimsOf(lhs.tensor);
    for (auto [axis, size] : llvm::enumerate(shape))
      if (prim::knownDifference(size, rhs.tensor.size(axis)) != 0) {
        size = size.at_least(rhs.tensor.size(axis));
        dims[axis] = dynamic_size;
      }
    return prim::castTo(
        prim::elementwise(areElements ? detail::ir::AddOp::kFunction : detail::ir::MaxOp::kFunction,
                          {resized(lhs.tensor, shape), resized(rhs.tensor, shape)}),
        dims);
  }
  sum.parts.resize(std::max(lhs.parts.size(), rhs.parts.size()));
  for (size_t i = 0; i < rhs.parts.size(); ++i)
    sum.parts[i] = combine(sum.parts[i], rhs.parts[i], areElements && holdsElements(sum, i));
  sum.facts.clear();
  sum.isRagged = sum.kind == Kind::Column;
  return sum;
}

} // namespace

//===----------------------------------------------------------------------===//
// Lists
//===----------------------------------------------------------------------===//

List List::empty(const ShapeHint &shape) {
  return List(Value(Kind::List, {prim::integer(int64, 0), encodeShape(shape), Value()}));
}

List List::reserved(const Size &length, const ShapeHint &shape) {
  detail::requireSizes(length, prim::Comparison::Ge, 0, "the length {} is less than {}");
  return List(Value(Kind::List, {prim::strong(length), encodeShape(shape), Value(Kind::Zeros)}));
}

List List::unstack(const Tensor &rows) {
  Shape shape = rowShape(rows);
  List list = reserved(rows.size(0), shape);
  Value &column = list.value.parts[kRows] = Value(Kind::Column, {rows});
  for (const Size &size : shape)
    column.parts.emplace_back(prim::splat(prim::strong(size + 1), rows.size(0)));
  return list;
}

Size List::length() const { return sizeOf(value.parts[kLength].dense()); }

ShapeHint List::declaredShape() const {
  if (value.parts[kDeclared].isMissing())
    return std::nullopt;
  Shape shape = sizesOf(value.parts[kDeclared].dense());
  for (Size &size : shape)
    size = size - 1;
  return shape;
}

Shape List::hintFor(const ShapeHint &shape, int64_t rank) const {
  Shape merged = Ints(rank, -1);
  for (const ShapeHint &hint : {declaredShape(), shape}) {
    if (hint && std::ssize(*hint) != rank)
      fail<ValueError>("elements of rank ", rank, " cannot have the shape ", *hint);
    for (int64_t axis = 0; hint && axis < rank; ++axis) {
      Size &size = merged[axis];
      const Size &given = (*hint)[axis];
      if (size.is(-1) || (given.is_static() && given >= 0))
        size = given;
      else if (!size.is_static() && !given.is_static())
        size = size.at_least(given);
    }
  }
  return merged;
}

List &List::typed(DType dtype, const ShapeHint &shape) {
  if (isTyped())
    return *this;
  ShapeHint any = shape ? shape : declaredShape();
  if (!any)
    fail<ValueError>("the list is read before any element is set, so the rank of its elements is "
                     "unknown; give it an element_shape");
  Shape sizes = hintFor(shape, std::ssize(*any));
  Ints dims{length().is_static() ? length().value() : dynamic_size};
  for (Size &size : sizes) {
    dims.push_back(size.is_static() && size >= 0 ? size.value() : dynamic_size);
    size = size.at_least(0);
  }
  Value &column = value.parts[kRows] = blankColumn(dtype, length(), sizes);
  column.parts.front() = prim::castTo(column.parts.front().tensor, dims);
  column.isRagged = true;
  return *this;
}

void List::checkIndices(const Tensor &indices) const {
  prim::check(Fault::Index, all(indices >= 0 && indices < length()),
              "the index {} is out of range for a list of {} elements", {indices, length()});
}

Value List::get(const Size &index, const ShapeHint &shape) const {
  checkIndices(index);
  const Value &rows = value.parts[kRows];
  if (!isColumn(rows) || !shape)
    return read(rows, index);
  int64_t rank = rows.parts.front().tensor.ndim() - 1;
  return withFacts(readRow(rows, index, hintFor(shape, rank)), rows.facts);
}

Tensor List::stack(const ShapeHint &shape, const Tensor &indices) const {
  if (indices.has_value())
    checkIndices(indices);
  auto pick = [&](const Value &part) {
    return indices.has_value() ? take(part.dense(), indices, 0)
                               : prim::sliceAxis(part.dense(), 0, 0, length());
  };
  Tensor data = pick(column().parts.front());
  Shape sizes = rowShape(data);
  Shape hint = hintFor(shape, std::ssize(sizes));
  for (auto [axis, size] : llvm::enumerate(sizes)) {
    if (size.is_static() || !column().isRagged) {
      size = commonSize(size, hint[axis]);
      continue;
    }
    Tensor stored = pick(column().parts[axis + 1]);
    size = chooseSize(max(stored, {.initial = 0}), hint[axis], size);
    checkSize(stored, size);
  }
  return resized(data, withRows(data.size(0), sizes));
}

std::pair<Tensor, Tensor> List::concat(const Tensor &unset) const {
  detail::requireRank(column().parts.front().dense(), 2);
  Size padding = column().parts.front().tensor.size(1);
  // Stacking checks that the other axes agree, once the first is taken as full.
  List full = *this;
  full.value.parts[kRows].parts[1] = zeros_like(column().parts[1].tensor);
  ShapeHint declared = declaredShape();
  if (declared && !declared->empty())
    full.value.parts[kDeclared] = encodeShape(detail::withSize(*declared, 0, -1));
  Tensor rows = full.stack();
  bool givesUnset = unset.has_value() && !unset.size().is(0);
  if (!givesUnset && (padding.is_static() || !column().isRagged))
    return {flatten(rows, 0, 1), prim::splat(prim::strong(padding), length())};

  Tensor stored = prim::sliceAxis(column().parts[1].tensor, 0, 0, length());
  Tensor otherwise = givesUnset
                         ? astype(unset, int64)
                         : Tensor(chooseSize(0, hintFor({}, rows.ndim() - 1).front(), padding));
  Tensor lengths = where(stored > 0, stored - 1, otherwise);
  Size most = Size::dynamic(max(lengths, {.initial = 0}));
  rows = flatten(resized(rows, detail::withSize(rows.shape(), 1, most)), 0, 1);
  return {rows[ravel(prim::iota(most) < prim::expand(lengths, 1))], lengths};
}

List &List::set(const Size &index, const Value &element, Update mode) {
  checkIndices(index);
  write(value.parts[kRows], index, element, mode, length());
  return *this;
}

List &List::scatter(const Tensor &indices, const Tensor &rows, Update mode) {
  Tensor places = astype(indices, int64);
  checkIndices(places);
  Shape shape = rowShape(rows);
  if (!isTyped())
    value.parts[kRows] = blankColumn(rows.dtype(), length(), shape);
  Value &column = value.parts[kRows];
  if (!isColumn(column))
    fail<TypeError>("tensors cannot be put into a list of lists");
  Tensor &data = admit(column, rows.dtype(), shape);
  data = prim::scatter(mode, data, resized(rows, withRows(rows.size(0), rowShape(data))), {places},
                       {0});
  for (auto [sizes, size] : llvm::zip_equal(llvm::drop_begin(column.parts), shape))
    sizes = sizes.tensor.at[places].set(size + 1);
  column.facts.clear();
  return *this;
}

List &List::split(const Tensor &x, const Tensor &lengths, Update mode) {
  detail::requireRank(x, 1);
  Tensor counts = prim::reshape(astype(lengths, int64), lengths.size(0));
  prim::check(Fault::Value, all(counts >= 0) && sum(counts) == x.size(0),
              "the lengths {} do not add up to {}", {counts, x.size(0)});
  Tensor steps = prim::iota(Size::dynamic(max(counts, {.initial = 0})));
  // The padding reads a row of zeros that is added at the end.
  Tensor sources = where(steps < prim::expand(counts, 1),
                         prim::expand(cumsum(counts) - counts, 1) + steps, x.size(0));
  Tensor places = prim::iota(counts.size(0));
  Tensor rows = take(resized(x, withRows(x.size(0) + 1, rowShape(x))), sources, 0);
  scatter(places, rows, mode);
  Values &parts = value.parts[kRows].parts;
  Ints dims = dimsOf(parts[0].tensor);
  dims[1] = dynamic_size;
  parts[0] = prim::castTo(parts[0].tensor, dims);
  parts[1] = parts[1].tensor.at[places].set(counts + 1);
  value.parts[kRows].isRagged = true;
  return *this;
}

List &List::resize(const Size &length) {
  detail::requireSizes(length, prim::Comparison::Ge, 0, "the length {} is less than {}");
  Value &rows = value.parts[kRows];
  Size kept = this->length().at_most(length);
  makeRoom(rows, length);
  clearRows(rows, kept, length - kept);
  forgetFacts(rows);
  rows.kind = std::max(rows.kind, Kind::Zeros);
  value.parts[kLength] = prim::strong(length);
  return *this;
}

List &List::push(const Value &element) {
  Size index = length();
  makeRoom(value.parts[kRows], index + 1);
  write(value.parts[kRows], index, element, Update::Set, index + 1);
  value.parts[kLength] = prim::strong(index + 1);
  return *this;
}

List &List::extend(const List &other) {
  Size first = length();
  resize(first + other.length());
  if (!other.isTyped())
    return *this;
  auto copy = [&](const Values &carries) {
    Size i = sizeOf(carries[0].dense());
    return Values{prim::strong(i + 1), List(carries[1]).set(first + i, other.get(i))};
  };
  auto remains = [&](const Values &carries) { return carries[0].dense() < other.length(); };
  Heap none;
  value =
      loop(none, {{prim::integer(int64, 0), "the index"}, {value, "the list"}}, remains, copy)[1];
  return *this;
}

Value List::pop(const ShapeHint &shape) {
  prim::check(Fault::Index, Tensor(length()) > 0, "the list is empty");
  Size last = (length() - 1).at_least(0);
  Value element = get(last, shape);
  value.parts[kLength] = prim::strong(last);
  return element;
}

Value zerosLike(const Value &value) {
  if (value.kind == Kind::Dense)
    return zeros_like(value.tensor);
  Value zeros = value;
  zeros.facts.clear();
  for (auto [i, part] : llvm::enumerate(zeros.parts))
    if (holdsElements(value, i))
      part = zerosLike(part);
  return zeros;
}

Value addValues(const Value &lhs, const Value &rhs) {
  if (lhs.kind != Kind::List)
    return combine(lhs, rhs, true);
  Size length = List(lhs).length();
  detail::requireSizes(length, prim::Comparison::Eq, List(rhs).length(),
                       "cannot add lists of {} and {} elements");
  // The gradient of a read is a list with one element set, which a loop adds to a sum in each trip.
  for (auto [whole, term] : {std::pair(&lhs, &rhs), std::pair(&rhs, &lhs)})
    if (auto row = soleRowOf(term->parts[List::kRows]); row && isColumn(whole->parts[List::kRows]))
      return List(*whole).set(row->first, row->second, Update::Add);
  Value sum = combine(lhs, rhs, true);
  sum.parts[List::kLength] = prim::strong(length);
  return sum;
}

} // namespace graphjit::importing::tensorflow
