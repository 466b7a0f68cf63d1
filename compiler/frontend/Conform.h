// Making tensors fit the places that they flow into.

#pragma once

#include <graphjit/detail/flat.h>
#include <graphjit/spec.h>

#include "compiler/frontend/Type.h"

namespace graphjit::detail {

/// The least type that values of both types can be given, if any. Sizes that differ are dynamic.
std::optional<Type> join(const Type &lhs, const Type &rhs);

/// `x` in `type`, which it joins to. `shape` is asked only if a host number must fill dynamic
/// sizes.
Tensor widenTo(const Tensor &x, const Type &type, function_ref<Shape()> shape);

/// `x` in `type`, for the place called `what`. Raises if that cannot be. A host number fills
/// `type`, or where that is dynamic, the shape of `model`, which the run requires of any other.
Tensor conformTo(const Tensor &x, const Type &type, const std::string &what,
                 const Tensor &model = {});

Type typeOf(const Spec &spec);
/// The spec that `x` stands for, or null.
const Spec *placeholderSpec(const Tensor &x);

/// Checks tensors against specs, and named sizes against each other.
class SpecMatcher {
public:
  /// Returns `x`, converted if it is a host number, and with the sizes that `spec` fixes.
  Tensor match(const Tensor &x, const Spec &spec, const std::string &what);

private:
  llvm::StringMap<std::pair<Size, std::string>> named;
};

/// Such as "`state.h`", or the place of the leaf if the tree has no names.
std::string leafName(const flat::Tree &tree, size_t leaf);

/// Raises unless the trees differ in their tensors only. The message begins with `problem`.
void checkSameStructure(const flat::Tree &expected, const flat::Tree &actual,
                        const std::string &problem);

/// Raises, with the name of the leaf, if one is empty.
void checkLeaves(const flat::Tree &tree);

/// Whether the one element of `x` is not zero, as a boolean scalar.
Tensor truthOf(const Tensor &x);

/// The format that prints as `text`.
std::string escapeFormat(std::string_view text);

/// `tree` with other leaves.
inline flat::Tree withLeaves(const flat::Tree &tree, ArrayRef<Tensor> leaves) {
  return {leaves.vec(), tree.structure, tree.names};
}

} // namespace graphjit::detail
