// How the tensors in a list are held, though they may differ in size.
//
// A column is the tensors stacked, padded to the greatest, and then for each axis a vector of their
// sizes plus one, with 0 for an element that was never set. The vector is read only for a dynamic
// axis of a ragged column, and otherwise the compiler drops it.

#pragma once

#include "compiler/import/tensorflow/Value.h"

namespace graphjit::importing::tensorflow {

// Padded tensors.

Ints dimsOf(const Tensor &x);
Shape withRows(const Size &count, Shape shape);
Shape rowShape(const Tensor &rows);
/// `x` in `shape`, cut or padded with zeros.
Tensor resized(const Tensor &x, const Shape &shape);

// Columns, and the rows of a list, which are a tree of them.

/// The rows of a list of lists have columns of columns. This tells those that hold tensors.
bool isColumn(const Value &value);
void forgetFacts(Value &rows);
void makeRoom(Value &rows, const Size &count);
Value blankColumn(DType dtype, const Size &count, const Shape &shape);
/// The padded tensors of `column`, with room for an element of this type.
Tensor &admit(Value &column, DType dtype, const Shape &shape);
void clearRows(Value &rows, const Size &first, const Size &count);
/// A column that `rows` lacks is made with `count` rows.
void write(Value &rows, const Size &index, const Value &element, prim::Update mode,
           const Size &count);

// Reading. A hint is what the graph says of a size, or -1.

/// `stored` if that is one of a column's sizes, and otherwise `hinted` or the size of the padding.
Size chooseSize(const Tensor &stored, const Size &hinted, const Size &padded);
void checkSize(const Tensor &stored, const Size &size);
/// The size of an axis on which all rows have the size `padded`.
Size commonSize(const Size &padded, const Size &hinted);
Tensor readRow(const Value &column, const Size &index, const Shape &hint);
/// The index and the element, if `rows` is a blank column in which just that one has been set.
std::optional<std::pair<Size, Tensor>> soleRowOf(const Value &rows);

} // namespace graphjit::importing::tensorflow
