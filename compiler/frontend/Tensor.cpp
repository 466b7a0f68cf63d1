// The storage of tensors, and what can be asked of one without running an op.

#include "compiler/frontend/Bridge.h"
#include "compiler/frontend/Convert.h"
#include "compiler/frontend/Devices.h"
#include "compiler/frontend/Primitives.h"
#include "compiler/frontend/Trace.h"
#include "runtime/Limits.h"
#include "runtime/core/Allocator.h"
#include "runtime/core/Elements.h"
#include "runtime/core/Format.h"

#include <ostream>

namespace graphjit {

using namespace detail;

//===----------------------------------------------------------------------===//
// Storage
//===----------------------------------------------------------------------===//

void TensorImpl::makeWeak() {
  weak = true;
  if (kind == Kind::Concrete && view.dtype == GJ_FLOAT64 && view.rank == 0)
    shown = static_cast<float>(*static_cast<const double *>(view.data));
}

Tensor detail::allocateTensor(DType dtype, ArrayRef<int64_t> dims, int64_t bytes) {
  limits::rank.require<ValueError>(dims.size());
  auto header = static_cast<int64_t>(
      llvm::alignTo<runtime::block_alignment>(sizeof(TensorImpl) + dims.size() * sizeof(int64_t)));
  int64_t total = 0;
  void *block = llvm::AddOverflow(header, bytes, total) ? nullptr : runtime::allocate(total);
  if (!block)
    throw MemoryError(formatv("out of memory: cannot allocate {0} bytes for {1}", bytes,
                              Type{dtype, Dims(dims)}.str()));
  auto *impl = new (block) TensorImpl;
  impl->view = {static_cast<char *>(block) + header, reinterpret_cast<int64_t *>(impl + 1),
                static_cast<int32_t>(dims.size()), static_cast<gj_dtype>(dtype)};
  std::uninitialized_copy(dims.begin(), dims.end(), impl->view.shape);
  return TensorAccess::adopt(impl);
}

Tensor detail::copyTensor(const gj_tensor &view) {
  auto dtype = static_cast<DType>(view.dtype);
  if (is_handle(dtype))
    return tensorOf(runtime::Array::copy_of(view));
  Tensor copy = allocateTensor(dtype, ArrayRef(view.shape, view.rank));
  convertElements(view.data, dtype, implOf(copy).view.data, dtype, runtime::element_count(view));
  return copy;
}

Tensor detail::shareElements(const Tensor &x, ArrayRef<int64_t> dims) {
  const TensorImpl &base = implOf(x);
  Tensor shared = allocateTensor(base.dtype(), dims, 0);
  implOf(shared).device = base.device;
  implOf(shared).view.data = base.device == GJ_HOST ? viewOf(x).data : nullptr;
  implOf(shared).owner = base.owner ? base.owner : std::make_shared<const Tensor>(x);
  return shared;
}

TensorImpl *Tensor::retain(TensorImpl *impl) noexcept {
  if (impl)
    impl->references.fetch_add(1, std::memory_order_relaxed);
  return impl;
}

void Tensor::release(TensorImpl *impl) noexcept {
  // The only handle cannot be copied meanwhile, which spares it the locked instruction.
  if (impl->references.load(std::memory_order_acquire) != 1 &&
      impl->references.fetch_sub(1, std::memory_order_acq_rel) != 1)
    return;
  if (impl->block)
    runtime::release(impl->block);
  impl->~TensorImpl();
  runtime::release(impl);
}

Tensor Tensor::At::tensor() const { return TensorAccess::adopt(retain(impl)); }

Tensor Tensor::from_number(const void *number, DType dtype) {
  // What no weak integer holds can only be meant as a uint64.
  bool keepsType = dtype == bool_;
  if (dtype == uint64) {
    int64_t bits = 0;
    convertElements(number, uint64, &bits, int64, 1);
    keepsType = bits < 0;
  }
  DType held = keepsType ? dtype : is_floating(dtype) ? float64 : int64;
  Tensor x = allocateTensor(held, {}, sizeof(int64_t));
  convertElements(number, dtype, implOf(x).view.data, held, 1);
  if (!keepsType)
    implOf(x).makeWeak();
  implOf(x).isHuge = held == uint64;
  return x;
}

/// A tensor with no room for elements, which borrows `data`.
static Tensor borrow(const void *data, const Shape &shape, DType dtype) {
  if (is_handle(dtype))
    throw TypeError(formatv("a {0} cannot be made of raw bytes; use asarray", dtype_name(dtype)));
  Dims dims = dimsOf(std::vector<int64_t>(shape));
  if (checkedBytes(dtype, dims) != 0 && !data)
    throw ValueError("the address of the elements is null");
  Tensor x = allocateTensor(dtype, dims, 0);
  if (data)
    implOf(x).view.data = const_cast<void *>(data);
  return x;
}

Tensor Tensor::copy_of(const void *data, const Shape &shape, DType dtype, Location where) {
  OpScope scope("copy_of", where);
  return copyTensor(viewOf(borrow(data, shape, dtype)));
}

Tensor Tensor::wrap(const void *data, const Shape &shape, DType dtype,
                    std::shared_ptr<const void> owner, Location where) {
  OpScope scope("wrap", where);
  if (reinterpret_cast<uintptr_t>(data) % itemsize(dtype) != 0)
    throw ValueError(
        formatv("the address is not aligned for {0}; use Tensor::copy_of", dtype_name(dtype)));
  Tensor x = borrow(data, shape, dtype);
  implOf(x).owner = std::move(owner);
  return x;
}

//===----------------------------------------------------------------------===//
// Types
//===----------------------------------------------------------------------===//

bool Tensor::is_traced() const { return at.impl && !isConcrete(*this); }

bool Tensor::is_weak() const { return at.impl && at.impl->weak; }

DType Tensor::dtype(Location where) const {
  OpScope scope("dtype", where);
  const TensorImpl &impl = implOf(*this);
  return impl.weak && impl.dtype() == float64 ? float32 : impl.dtype();
}

std::span<const int64_t> Tensor::static_shape(Location where) const {
  OpScope scope("shape", where);
  return implOf(*this).dims();
}

int Tensor::ndim(Location where) const { return static_cast<int>(static_shape(where).size()); }

Shape Tensor::shape(Location where) const {
  Shape shape;
  for (int axis = 0, rank = ndim(where); axis < rank; ++axis)
    shape.push_back(size(axis, where));
  return shape;
}

Size Tensor::size(Location where) const {
  OpScope scope("size", where);
  return shape().product();
}

Size Tensor::nbytes(Location where) const {
  OpScope scope("nbytes", where);
  if (is_handle(dtype()))
    throw TypeError(formatv("the elements of {0} have no fixed size", prim::describe(*this)));
  return size() * itemsize(dtype());
}

Size Tensor::size(int64_t axis, Location where) const {
  OpScope scope("size", where);
  ArrayRef<int64_t> dims = implOf(*this).dims();
  int64_t rank = std::ssize(dims);
  if (axis < -rank || axis >= rank)
    throw IndexError(formatv("axis {0} is out of range for {1}", axis, prim::describe(*this)));
  axis += axis < 0 ? rank : 0;
  if (dims[axis] != dynamic_size)
    return dims[axis];
  Trace *trace = Trace::current();
  if (!trace)
    refuseAsConcrete(*this);
  return trace->size(trace->builder().sizeOf(trace->valueOf(*this), axis));
}

//===----------------------------------------------------------------------===//
// Elements
//===----------------------------------------------------------------------===//

size_t Tensor::count(Location where) const {
  OpScope scope("to_vector", where);
  return runtime::element_count(residentViewOf(*this));
}

void Tensor::read_elements(void *out, DType dtype) const {
  const gj_tensor &view = viewOf(*this);
  convertElements(view.data, at.impl->dtype(), out, dtype, runtime::element_count(view));
}

void Tensor::read_item(void *out, DType dtype, Location where) const {
  OpScope scope("item", where);
  if (count(where) != 1)
    throw ValueError(prim::describe(*this) + " does not have exactly one element");
  read_elements(out, dtype);
}

const void *Tensor::data(Location where) const {
  OpScope scope("data", where);
  const void *held = viewOf(*this).data;
  return dtype() == at.impl->dtype() ? held : &at.impl->shown;
}

const void *Tensor::typed_data(DType dtype, Location where) const {
  OpScope scope("data", where);
  if (this->dtype() != dtype)
    throw TypeError(formatv("the elements of {0} are not {1}; use astype or to_vector",
                            prim::describe(*this), dtype_name(dtype)));
  return data();
}

Tensor::operator bool() const {
  // A conversion cannot learn its caller's line, but a condition is mostly made where it is tested.
  OpScope scope("if", at.impl ? at.impl->origin : Location::unknown());
  if (is_traced() && Trace::current()) {
    Trace::current()->valueOf(*this);
    throw TypeError(formatv("the {0} made by `{1}` is traced, so C++ cannot branch on it; use "
                            "gj::cond, gj::while_loop or gj::where",
                            prim::describe(*this), at.impl->op));
  }
  if (count(Location::unknown()) != 1)
    throw ValueError(prim::describe(*this) + " has no single truth value; use gj::any or gj::all");
  return item<bool>();
}

std::string to_string(const Tensor &tensor) {
  if (!tensor.has_value())
    return "<no tensor>";
  if (tensor.is_traced())
    return "<traced " + prim::describe(tensor) + ">";
  runtime::Text text;
  runtime::format(text, "{}", &viewOf(prim::strong(tensor)), 1);
  return text.c_str();
}

std::ostream &operator<<(std::ostream &out, const Tensor &tensor) {
  return out << to_string(tensor);
}

} // namespace graphjit
