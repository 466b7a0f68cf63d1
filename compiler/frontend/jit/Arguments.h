// Matches the arguments of a call to a graph, which may come from another process or language.

#pragma once

#include "compiler/frontend/jit/GraphState.h"

namespace graphjit::detail {

/// What a file can hold of `structure`: codes and strings. Objects are left out.
flat::Structure portable(const flat::Structure &structure);

/// Such as "arg0.a" for the leaf `arg[0]["a"]`, and nothing for a whole argument.
std::vector<std::string> inputNamesOf(const flat::Tree &arguments);
/// Such as "0.y" for the leaf `result[0]["y"]`, and nothing for one that only has a position.
std::vector<std::string> resultNamesOf(const flat::Tree &result);

/// The leaves of `arguments` in the order of the inputs. Raises for a static argument or a key that
/// differs from the traced one, and for an object or a key that cannot be compared with it.
std::vector<Tensor> matchArguments(const Signature &signature, const flat::Tree &arguments);

} // namespace graphjit::detail
