#include "compiler/frontend/ops/Promotion.h"

#include "compiler/frontend/TensorImpl.h"
#include "compiler/frontend/ops/Fail.h"

#include <graphjit/ops/types.h>

#include <cfloat>

namespace graphjit {

using namespace detail;

namespace {

enum class Kind : uint8_t { Bool, Integer, Float };

Kind kindOf(DType dtype) {
  return is_floating(dtype) ? Kind::Float : is_integer(dtype) ? Kind::Integer : Kind::Bool;
}

/// The narrowest dtype for all values of a signed and an unsigned one. NumPy's choice where there
/// is none is float64.
DType promoteMixedIntegers(DType withSign, DType withoutSign) {
  if (itemsize(withSign) > itemsize(withoutSign))
    return withSign;
  switch (withoutSign) {
  case uint8:
    return int16;
  case uint16:
    return int32;
  case uint32:
    return int64;
  default:
    return float64;
  }
}

} // namespace

DType promote_types(DType lhs, DType rhs) {
  if (lhs == rhs)
    return lhs;
  if (is_handle(lhs) || is_handle(rhs))
    fail<TypeError>(lhs, " and ", rhs, " have no common dtype");
  if (kindOf(lhs) != kindOf(rhs))
    return kindOf(lhs) > kindOf(rhs) ? lhs : rhs;
  if (is_signed_integer(lhs) != is_signed_integer(rhs))
    return is_signed_integer(lhs) ? promoteMixedIntegers(lhs, rhs) : promoteMixedIntegers(rhs, lhs);
  if (itemsize(lhs) == itemsize(rhs))
    return float32;
  return itemsize(lhs) > itemsize(rhs) ? lhs : rhs;
}

DType result_type(const std::vector<Tensor> &operands, Location where) {
  OpScope scope("result_type", where);
  if (operands.empty())
    fail<ValueError>("needs at least one tensor");
  for (const Tensor &x : operands)
    if (is_handle(x.dtype()) || is_handle(operands[0].dtype()))
      promote_types(operands[0].dtype(), x.dtype());
  // Integers give way to a float before they meet each other, so that order does not matter.
  Kind kind = Kind::Bool;
  for (const Tensor &x : operands)
    kind = std::max(kind, kindOf(x.dtype()));
  std::optional<DType> result;
  DType integers = int64;
  for (const Tensor &x : operands) {
    if (implOf(x).isHuge)
      integers = uint64;
    else if (!x.is_weak() && kindOf(x.dtype()) == kind)
      result = promote_types(result.value_or(x.dtype()), x.dtype());
  }
  return result.value_or(kind == Kind::Float ? float32 : kind == Kind::Integer ? integers : bool_);
}

bool can_cast(DType from, DType to) {
  return is_handle(from) == is_handle(to) && promote_types(from, to) == to;
}

bool isdtype(DType dtype, std::string_view kind, Location where) {
  OpScope scope("isdtype", where);
  const std::pair<std::string_view, bool> kinds[] = {
      {"bool", dtype == bool_},
      {"signed integer", is_signed_integer(dtype)},
      {"unsigned integer", is_unsigned_integer(dtype)},
      {"integral", is_integer(dtype)},
      {"real floating", is_floating(dtype)},
      {"complex floating", false},
      {"numeric", is_integer(dtype) || is_floating(dtype)}};
  std::string names;
  for (auto [name, holds] : kinds) {
    if (name == kind)
      return holds;
    names += (names.empty() ? "\"" : ", \"") + std::string(name) + "\"";
  }
  fail<ValueError>("unknown kind \"", kind, "\"; use one of ", names);
}

Tensor astype(const Tensor &x, DType dtype, Location where) {
  OpScope scope("astype", where);
  return prim::convert(x, dtype);
}

Tensor Tensor::astype(DType dtype, Location where) const {
  return graphjit::astype(*this, dtype, where);
}

Tensor bitcast(const Tensor &x, DType dtype, Location where) {
  OpScope scope("bitcast", where);
  if (itemsize(x.dtype()) != itemsize(dtype) || x.dtype() == bool_ || dtype == bool_)
    fail<TypeError>("cannot read the bits of ", x.dtype(), " as ", dtype,
                    "; both must be numbers of one width");
  return prim::bitcast(prim::strong(x), dtype);
}

FloatInfo finfo(DType dtype, Location where) {
  OpScope scope("finfo", where);
  switch (dtype) {
  case float16:
    return {16, 0x1p-10, 0x1.ffcp15, -0x1.ffcp15, 0x1p-14, dtype};
  case bfloat16:
    return {16, 0x1p-7, 0x1.fep127, -0x1.fep127, 0x1p-126, dtype};
  case float32:
    return {32, FLT_EPSILON, FLT_MAX, -FLT_MAX, FLT_MIN, dtype};
  case float64:
    return {64, DBL_EPSILON, DBL_MAX, -DBL_MAX, DBL_MIN, dtype};
  default:
    fail<TypeError>(dtype, " is not a float dtype; use iinfo for integers");
  }
}

IntegerInfo iinfo(DType dtype, Location where) {
  OpScope scope("iinfo", where);
  if (!is_integer(dtype))
    fail<TypeError>(dtype, " is not an integer dtype; use finfo for floats");
  int bits = 8 * itemsize(dtype);
  uint64_t ones = UINT64_MAX >> (64 - bits);
  if (is_unsigned_integer(dtype))
    return {bits, ones, 0, dtype};
  return {bits, ones >> 1, -static_cast<int64_t>(ones >> 1) - 1, dtype};
}

Tensors detail::promote(Tensors operands) {
  DType dtype = result_type(operands);
  for (Tensor &x : operands)
    x = prim::convert(x, dtype);
  return operands;
}

std::pair<Tensor, Tensor> detail::unify(const Tensor &lhs, const Tensor &rhs) {
  DType dtype = result_type({lhs, rhs});
  if (lhs.is_weak() && rhs.is_weak() && dtype != bool_)
    return {prim::weak(lhs, is_floating(dtype)), prim::weak(rhs, is_floating(dtype))};
  return {prim::convert(lhs, dtype), prim::convert(rhs, dtype)};
}

std::pair<Tensor, Tensor> detail::unifyAsFloats(const Tensor &lhs, const Tensor &rhs) {
  if (lhs.is_weak() && rhs.is_weak())
    return {prim::weak(lhs, true), prim::weak(rhs, true)};
  DType dtype = floatFor(result_type({lhs, rhs}));
  return {prim::convert(lhs, dtype), prim::convert(rhs, dtype)};
}

DType detail::dtypeOfMean(const Tensor &x, std::optional<DType> given) {
  DType dtype = given.value_or(floatFor(x.dtype()));
  if (!is_floating(dtype))
    fail<TypeError>("needs a float dtype, not ", dtype);
  return dtype;
}

Tensor detail::asFloat(const Tensor &x) {
  return x.is_weak() ? prim::weak(x, true) : prim::convert(x, floatFor(x.dtype()));
}

Tensor detail::asWideFloat(const Tensor &x) {
  return prim::convert(x, promote_types(x.dtype(), float32));
}

Tensor detail::asIndex(const Tensor &x, const char *what) {
  if (!is_integer(x.dtype()))
    fail<TypeError>(what, " must be integers, not ", prim::describe(x), "; convert with astype");
  if (x.dtype() != uint64)
    return prim::convert(x, int64);
  return prim::convert(prim::binary<ir::MinOp>(x, prim::integer(uint64, INT64_MAX)), int64);
}

Tensor detail::asElementsOf(DType dtype, const Tensor &value) {
  if (is_floating(value.dtype()) && !is_floating(dtype))
    fail<TypeError>("cannot store ", prim::describe(value), " in a tensor of ", dtype,
                    "; convert one of them with astype");
  return prim::convert(value, dtype);
}

} // namespace graphjit
