#include "compiler/frontend/Type.h"

#include "compiler/frontend/TensorImpl.h"
#include "dialect/HostCall.h"
#include "runtime/Limits.h"
#include "runtime/core/Extent.h"
#include "runtime/core/Names.h"
#include "llvm/ADT/StringExtras.h"

#include <ostream>

namespace graphjit {

std::string_view detail::dtype_name(DType dtype) {
  return runtime::dtype_name(static_cast<gj_dtype>(dtype));
}

std::ostream &operator<<(std::ostream &out, DType dtype) { return out << to_string(dtype); }

namespace detail {
namespace {

std::string listSizes(ArrayRef<int64_t> dims) {
  auto show = [](int64_t size) { return size == dynamic_size ? "?" : std::to_string(size); };
  return llvm::join(llvm::map_to_vector(dims, show), ", ");
}

} // namespace

Type Type::of(const Tensor &x) {
  const TensorImpl &impl = implOf(x);
  return {impl.dtype(), Dims(impl.dims()), impl.weak};
}

Type Type::of(mlir::Type tensor, bool weak) {
  auto ranked = llvm::cast<mlir::RankedTensorType>(tensor);
  Type type{static_cast<DType>(mlir::graph::abiTypeOf(ranked.getElementType())),
            Dims(ranked.getShape()), weak};
  llvm::replace(type.dims, mlir::ShapedType::kDynamic, dynamic_size);
  return type;
}

mlir::RankedTensorType Type::toMlir(mlir::MLIRContext *context) const {
  Dims shape = dims;
  llvm::replace(shape, dynamic_size, mlir::ShapedType::kDynamic);
  return mlir::RankedTensorType::get(shape, elementType(context, dtype));
}

std::string Type::str() const {
  if (isUntypedList())
    return "an empty list";
  if (isUnset())
    return "no value";
  if (weak)
    return is_floating(dtype) ? "a host float" : "a host integer";
  return formatv("{0}[{1}]", dtype_name(dtype), listSizes(dims));
}

std::vector<Type> typesOf(ArrayRef<Tensor> tensors) {
  std::vector<Type> types;
  for (const Tensor &x : tensors)
    types.push_back(Type::of(x));
  return types;
}

mlir::Type elementType(mlir::MLIRContext *context, DType dtype) {
  switch (dtype) {
  case bool_:
    return mlir::IntegerType::get(context, 1);
  case float16:
    return mlir::Float16Type::get(context);
  case bfloat16:
    return mlir::BFloat16Type::get(context);
  case float32:
    return mlir::Float32Type::get(context);
  case float64:
    return mlir::Float64Type::get(context);
  case string:
    return mlir::graph::StringType::get(context);
  case DType::resource:
    return mlir::graph::ResourceType::get(context);
  default:
    return mlir::IntegerType::get(context, 8 * itemsize(dtype),
                                  is_signed_integer(dtype) ? mlir::IntegerType::Signless
                                                           : mlir::IntegerType::Unsigned);
  }
}

bool canTake(DType weak, DType dtype) {
  return is_floating(dtype) || (is_integer(dtype) && !is_floating(weak));
}

bool canBeEqual(ArrayRef<int64_t> lhs, ArrayRef<int64_t> rhs) {
  return std::ranges::equal(lhs, rhs, [](int64_t a, int64_t b) {
    return a == b || a == dynamic_size || b == dynamic_size;
  });
}

std::string describeShape(ArrayRef<int64_t> dims) {
  return "(" + listSizes(dims) + (dims.size() == 1 ? ",)" : ")");
}

int64_t checkedBytes(DType dtype, ArrayRef<int64_t> dims) {
  limits::rank.require<ValueError>(dims.size());
  auto known = llvm::make_filter_range(dims, [](int64_t size) { return size >= 0; });
  int64_t bytes = runtime::checked_byte_count(static_cast<gj_dtype>(dtype), known);
  if (bytes < 0)
    throw MemoryError(
        formatv("the size in bytes of {0} overflows 64 bits", Type{dtype, Dims(dims)}.str()));
  return bytes;
}

Dims dimsOf(const Shape &shape) {
  limits::rank.require<ValueError>(shape.size());
  return llvm::map_to_vector<4>(shape, [&](const Size &size) {
    if (size.is_static() && size.value() < 0)
      throw ValueError("the shape " + to_string(shape) + " has a negative size");
    return size.is_static() ? size.value() : dynamic_size;
  });
}

} // namespace detail
} // namespace graphjit
