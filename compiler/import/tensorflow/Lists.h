// The one list behind TensorArrays, stacks and TensorLists.
//
// An element is any value, since gradient graphs keep lists of lists and of optionals, and elements
// may differ in size. The rows of a list are the tree of an element, with a column in place of each
// tensor: see Columns.h. Each column has at least as many rows as the list has elements.

#pragma once

#include "compiler/import/tensorflow/Value.h"

namespace graphjit::importing::tensorflow {

/// What a graph says of the shape of elements: nothing, or sizes of which -1 means any.
using ShapeHint = std::optional<Shape>;

class List {
public:
  /// The parts: an int64 scalar, the declared sizes of the elements plus one, and the rows.
  enum Part : uint8_t { kLength, kDeclared, kRows };

  explicit List(const Value &value) : value(value.as(Kind::List)) {}
  static List empty(const ShapeHint &shape);
  /// Elements that were never set read as zeros.
  static List reserved(const Size &length, const ShapeHint &shape);
  static List unstack(const Tensor &rows);
  operator Value() const { return value; }

  Size length() const;
  ShapeHint declaredShape() const;
  /// Whether an element has been added on any path, so that their type is known.
  bool isTyped() const { return !value.parts[kRows].isMissing(); }
  /// Gives an untyped list elements of `dtype` in the shape that is known of them.
  List &typed(DType dtype, const ShapeHint &shape);

  // `shape` serves for elements that were never set.

  Value get(const Size &index, const ShapeHint &shape = {}) const;
  /// The elements at `indices`, or with none all of them, which must have one shape.
  Tensor stack(const ShapeHint &shape = {}, const Tensor &indices = {}) const;
  /// The elements joined along their first axis, and their sizes there. If `unset` is not empty, it
  /// has that size for each element that was never set.
  std::pair<Tensor, Tensor> concat(const Tensor &unset = {}) const;

  List &set(const Size &index, const Value &element, prim::Update mode = prim::Update::Set);
  List &scatter(const Tensor &indices, const Tensor &rows, prim::Update mode = prim::Update::Set);
  /// Makes the elements the parts of `x` along its first axis that have these `lengths`.
  List &split(const Tensor &x, const Tensor &lengths, prim::Update mode = prim::Update::Set);
  List &resize(const Size &length);
  List &push(const Value &element);
  List &extend(const List &other);
  Value pop(const ShapeHint &shape = {});

private:
  const Value &column() const { return value.parts[kRows].as(Kind::Column); }
  Shape hintFor(const ShapeHint &shape, int64_t rank) const;
  void checkIndices(const Tensor &indices) const;

  Value value;
};

// The cotangent of a list or an optional has its structure.

Value zerosLike(const Value &value);
Value addValues(const Value &lhs, const Value &rhs);

} // namespace graphjit::importing::tensorflow
