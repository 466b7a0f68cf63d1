// The operators and the methods that tensors and variables share.

#pragma once

#include "python/src/Define.h"

namespace graphjit::python {

template <typename F>
void property(nb::handle type, const char *name, F getter, const char *doc) {
  static Imported propertyType("builtins", "property");
  nb::object function = nb::cpp_function(getter, nb::is_method(), nb::is_getter(), doc);
  type.attr(name) = (*propertyType)(function, nb::none(), nb::none(), doc);
}

/// The classes of `x.at` and `x.at[indices]`.
void bindSelection(nb::module_ &module);
/// `ops` has the functions that methods pass their arguments on to.
void bindOperators(nb::handle type, nb::handle ops);
/// For a variable.
void refuseAugmentedAssignments(nb::handle type);

} // namespace graphjit::python
