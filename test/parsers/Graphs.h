// What the targets that read models do with a graph.

#pragma once

#include <graphjit/graph.h>

#include "test/parsers/Target.h"

namespace graphjit::parsers {

/// Reading the text of a graph verifies its module, and raises at any fault.
inline void require_valid(const Graph &graph) {
  Graph copy = Graph::parse(graph.str(), graph.variables());
  require(copy.output_specs().size() == graph.output_specs().size());
}

/// What `read` gives, or nothing if it refuses as the library may.
template <typename Read>
std::optional<std::invoke_result_t<Read>> unless_refused(Read read) {
  try {
    return read();
  } catch (const Error &) {
    return std::nullopt;
  }
}

} // namespace graphjit::parsers
