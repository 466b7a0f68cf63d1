#include "compiler/frontend/Conform.h"

#include "compiler/frontend/Primitives.h"
#include "compiler/frontend/Trace.h"
#include "llvm/ADT/StringExtras.h"

#include <ostream>

namespace graphjit {

using namespace detail;

Spec::Spec(std::vector<Dim> shape, DType dtype, Location where)
    : shape_(std::move(shape)), dtype_(dtype), where_(where) {
  OpScope scope("Spec", where);
  for (const Dim &dim : shape_)
    if (dim.size < dynamic_size)
      throw ValueError(to_string(*this) + " has a negative size");
  checkedBytes(dtype, typeOf(*this).dims);
}

Spec Spec::of(const Tensor &tensor, Location where) {
  if (const Spec *spec = placeholderSpec(tensor))
    return *spec;
  std::span<const int64_t> dims = tensor.static_shape(where);
  return {std::vector<Dim>(dims.begin(), dims.end()), tensor.dtype(), where};
}

Tensor detail::placeholder_of(const Spec &spec) {
  Tensor x = allocateTensor(spec.dtype(), typeOf(spec).dims, 0);
  implOf(x).kind = TensorImpl::Kind::Placeholder;
  implOf(x).owner = std::make_shared<const Spec>(spec);
  return x;
}

std::string to_string(const Spec &spec) {
  auto show = [](const Dim &dim) {
    return dim.size != dynamic_size ? std::to_string(dim.size) : dim.name.empty() ? "?" : dim.name;
  };
  return formatv("{0}[{1}]", dtype_name(spec.dtype()),
                 llvm::join(llvm::map_to_vector(spec.shape(), show), ", "));
}

std::ostream &operator<<(std::ostream &out, const Spec &spec) { return out << to_string(spec); }

namespace detail {
namespace {

Tensor castTo(const Tensor &x, ArrayRef<int64_t> dims) { return prim::castTo(x, dims.vec()); }

/// Raises unless `actual` may be `expected`, which the message calls `shown`.
void checkFits(const Type &actual, const Type &expected, const std::string &what,
               function_ref<std::string()> shown) {
  auto message = [&] { return what + " takes " + shown() + ", not " + actual.str(); };
  if (actual.isWeakScalar() ? !canTake(actual.dtype, expected.dtype)
                            : actual.dtype != expected.dtype)
    throw TypeError(message() + "; use astype");
  if (!canBeEqual(actual.dims, expected.dims))
    throw ValueError(message());
}

std::string listLeaves(const flat::Tree &tree) {
  if (tree.names.size() != tree.leaves.size() || tree.leaves.empty())
    return formatv("{0} tensors", tree.leaves.size());
  return "`" + llvm::join(tree.names, "`, `") + "`";
}

} // namespace

std::optional<Type> join(const Type &lhs, const Type &rhs) {
  if (lhs == rhs || lhs.isUnset() || rhs.isUnset())
    return lhs.isUnset() ? rhs : lhs;
  if (lhs.weak && rhs.weak)
    return lhs.dims.empty() && rhs.dims.empty() ? std::optional(Type{float64, {}, true})
                                                : std::nullopt;
  if (rhs.weak)
    return join(rhs, lhs);
  if (lhs.isWeakScalar())
    return canTake(lhs.dtype, rhs.dtype) ? std::optional(rhs) : std::nullopt;

  Type joined = rhs;
  if (lhs.isUntypedList() && !rhs.dims.empty()) {
    joined.dims.front() = dynamic_size;
    return joined;
  }
  if (lhs.dtype != rhs.dtype || lhs.dims.size() != rhs.dims.size())
    return std::nullopt;
  for (auto [size, other] : llvm::zip_equal(joined.dims, lhs.dims))
    size = size == other ? size : dynamic_size;
  return joined;
}

Tensor widenTo(const Tensor &x, const Type &type, function_ref<Shape()> shape) {
  Type from = Type::of(x);
  if (from == type)
    return x;
  if (type.isUntypedList())
    return leaf_of(TensorList());
  if (type.weak)
    return prim::weak(x, is_floating(type.dtype));
  if (!from.weak)
    return castTo(x, type.dims);
  Shape sizes(type.dims.begin(), type.dims.end());
  if (!from.isWeakScalar()) {
    for (Size &size : sizes)
      size = size.at_least(0);
    return castTo(prim::zeros(type.dtype, sizes), type.dims);
  }
  return castTo(prim::splat(prim::convert(x, type.dtype), type.isStatic() ? sizes : shape()),
                type.dims);
}

Tensor conformTo(const Tensor &x, const Type &type, const std::string &what, const Tensor &model) {
  Type from = Type::of(x);
  if (type.isWeakScalar() && from.dims.empty() && canTake(from.dtype, type.dtype))
    return prim::weak(x, is_floating(type.dtype));
  if (!from.weak || join(from, type) != type)
    checkFits(from, type, what, [&] { return type.str(); });
  for (int64_t axis = 0; !from.weak && model.has_value() && axis < x.ndim(); ++axis) {
    Size given = x.size(axis), wanted = model.size(axis);
    if (prim::knownDifference(given, wanted) != 0)
      prim::check(prim::Fault::Value, prim::compare(prim::Comparison::Eq, given, wanted),
                  "a derivative has the size {} on axis " + std::to_string(axis) +
                      ", where its value has {}",
                  {given, wanted});
  }
  return widenTo(x, type, [&] { return model.shape(); });
}

Type typeOf(const Spec &spec) {
  return {spec.dtype(),
          llvm::map_to_vector<4>(spec.shape(), [](const Dim &dim) { return dim.size; })};
}

const Spec *placeholderSpec(const Tensor &x) {
  const TensorImpl &impl = implOf(x);
  return impl.kind == TensorImpl::Kind::Placeholder ? static_cast<const Spec *>(impl.owner.get())
                                                    : nullptr;
}

Tensor SpecMatcher::match(const Tensor &x, const Spec &spec, const std::string &what) {
  Type actual = Type::of(x);
  Type expected = typeOf(spec);
  checkFits(actual, expected, what, [&] { return to_string(spec); });
  for (auto [size, fixed] : llvm::zip_equal(actual.dims, expected.dims))
    size = size == dynamic_size ? fixed : size;
  Tensor matched = castTo(prim::convert(x, spec.dtype()), actual.dims);

  for (auto [axis, dim] : llvm::enumerate(spec.shape())) {
    if (dim.name.empty())
      continue;
    Size size = matched.size(static_cast<int64_t>(axis));
    const auto &[first, source] = named.try_emplace(dim.name, size, what).first->second;
    if (prim::knownDifference(size, first) == 0)
      continue;
    if (size.is_static() && first.is_static())
      throw ValueError(formatv("the size `{0}` is {1} in {2}, but {3} in {4}", dim.name,
                               first.value(), source, size.value(), what));
    prim::check(prim::Fault::Value, prim::compare(prim::Comparison::Eq, first, size),
                "the size `" + escapeFormat(dim.name) + "` is {} in " + source + ", but {} in " +
                    what,
                {first, size});
  }
  return matched;
}

std::string leafName(const flat::Tree &tree, size_t leaf) {
  return leaf < tree.names.size() ? "`" + tree.names[leaf] + "`" : "#" + std::to_string(leaf);
}

void checkSameStructure(const flat::Tree &expected, const flat::Tree &actual,
                        const std::string &problem) {
  if (expected.leaves.size() == actual.leaves.size() && expected.structure == actual.structure)
    return;
  if (listLeaves(expected) != listLeaves(actual))
    throw TypeError(problem + ": it has " + listLeaves(expected) + " at first, and then " +
                    listLeaves(actual) + "; a list that grows must be a TensorList");
  throw TypeError(problem + ": a part that is no tensor differs, such as a length, a key or a "
                            "plain number in a struct; make what changes a Tensor");
}

void checkLeaves(const flat::Tree &tree) {
  for (auto [i, leaf] : llvm::enumerate(tree.leaves))
    if (!leaf.has_value())
      throw ValueError("the Tensor " + leafName(tree, i) +
                       " is empty: it was never assigned, or has been moved from");
}

Tensor truthOf(const Tensor &x) {
  if (!canBeEqual(implOf(x).dims(), Dims(x.ndim(), 1)))
    throw ValueError("the condition " + prim::describe(x) +
                     " has no single truth value; reduce it with any or all, or use where");
  Tensor truth = prim::convert(x, bool_);
  return x.ndim() == 0 ? truth : prim::reshape(truth, {});
}

std::string escapeFormat(std::string_view text) {
  std::string format;
  for (char character : text)
    format.append(character == '{' || character == '}' ? 2 : 1, character);
  return format;
}

} // namespace detail
} // namespace graphjit
