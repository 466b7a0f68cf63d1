// What a `Tensor` points to.

#pragma once

#include "compiler/frontend/Type.h"
#include "runtime/abi.h"

#include <atomic>

namespace graphjit::detail {

/// Lives at the start of a block from the pool, which also holds its sizes and, where it can, its
/// elements. Immutable once a second handle to it exists, but for what `viewOf` adds.
struct TensorImpl {
  enum class Kind : uint8_t { Concrete, Traced, Placeholder };

  DType dtype() const { return static_cast<DType>(view.dtype); }
  ArrayRef<int64_t> dims() const { return {view.shape, static_cast<size_t>(view.rank)}; }
  /// Call once the elements are set.
  void makeWeak();

  std::atomic<int32_t> references = 1;
  Kind kind = Kind::Concrete;
  bool weak = false;
  /// A host integer of 2^63 or more. It is held as a uint64, and promotes as if it were weak.
  bool isHuge = false;
  /// The float32 that a concrete weak float shows.
  float shown = 0;
  /// Where the elements are. For a traced dataset or iterator, where it will deliver its own.
  gj_device device = GJ_HOST;
  /// The `data` of a tensor on a GPU is null until `viewOf` has copied it to the host.
  gj_tensor view{};
  /// The elements, if they are in a block of their own.
  void *block = nullptr;
  /// What keeps borrowed elements alive; the `Frame` of a traced tensor; a placeholder's `Spec`.
  std::shared_ptr<const void> owner;

  // Of a traced tensor: its `mlir::Value`, and the op that made it.
  const void *value = nullptr;
  const char *op = nullptr;
  Location origin = Location::unknown();
};

struct TensorAccess {
  static TensorImpl *get(const Tensor &x) { return x.at.impl; }
  /// Takes over a reference.
  static Tensor adopt(TensorImpl *impl) {
    Tensor x;
    x.at.impl = impl;
    return x;
  }
};

/// A new concrete tensor with room for `bytes` of elements, which its maker sets.
Tensor allocateTensor(DType dtype, ArrayRef<int64_t> dims, int64_t bytes);
inline Tensor allocateTensor(DType dtype, ArrayRef<int64_t> dims) {
  return allocateTensor(dtype, dims, checkedBytes(dtype, dims));
}
/// A new tensor with a copy of the elements of `view`.
Tensor copyTensor(const gj_tensor &view);
/// The elements of the concrete tensor `x` in another shape.
Tensor shareElements(const Tensor &x, ArrayRef<int64_t> dims);

/// Raises why `x` has no elements.
[[noreturn]] void refuseAsConcrete(const Tensor &x);

/// Raises if `x` is empty.
inline TensorImpl &implOf(const Tensor &x) {
  TensorImpl *impl = TensorAccess::get(x);
  if (!impl)
    refuseAsConcrete(x);
  return *impl;
}

inline bool isConcrete(const Tensor &x) { return implOf(x).kind == TensorImpl::Kind::Concrete; }

/// Raises unless `x` has elements.
inline void requireConcrete(const Tensor &x) {
  if (!isConcrete(x))
    refuseAsConcrete(x);
}

/// Gives a tensor on a GPU a copy of its elements on the host, unless it has one.
void fetchElements(const Tensor &x);

/// The elements, where the host can read them. That means waiting for those on a GPU.
inline const gj_tensor &viewOf(const Tensor &x) {
  requireConcrete(x);
  if (implOf(x).device != GJ_HOST)
    fetchElements(x);
  return implOf(x).view;
}

} // namespace graphjit::detail
