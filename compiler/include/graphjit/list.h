// A list that can grow inside a compiled loop.

#pragma once

#include <graphjit/spec.h>

namespace graphjit {

class TensorList;

namespace detail {
/// The one leaf that stands for a list in a tree, and back.
inline const Tensor &leaf_of(const TensorList &list);
GRAPHJIT_API TensorList list_of(Tensor leaf);
} // namespace detail

/// Tensors of one dtype and shape. Like a tensor it is a value, so a loop that appends to a list
/// must carry it. In a compiled function, appending takes amortised constant time.
class GRAPHJIT_API TensorList {
public:
  /// Takes its type from the first element, also if only a later trip or another branch adds one.
  TensorList();
  explicit TensorList(const Spec &element, Location where = {});
  /// The rows of `rows`.
  static TensorList unstack(const Tensor &rows, Location where = {});

  TensorList &append(const Tensor &element, Location where = {});
  TensorList &set(const Tensor &index, const Tensor &element, Location where = {});
  /// Removes the last element and returns it.
  Tensor pop(Location where = {});

  Size size(Location where = {}) const;
  /// A negative index counts from the end.
  Tensor operator[](const Operand &index) const;
  /// The elements along a new first axis.
  Tensor stack(Location where = {}) const;

private:
  friend const Tensor &detail::leaf_of(const TensorList &list);
  friend TensorList detail::list_of(Tensor leaf);
  Tensor rows_;
};

inline const Tensor &detail::leaf_of(const TensorList &list) { return list.rows_; }

} // namespace graphjit
