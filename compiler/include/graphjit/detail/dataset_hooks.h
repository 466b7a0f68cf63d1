// What a host language tells the library about its datasets.

#pragma once

#include <graphjit/detail/dataset.h>

namespace graphjit::detail::flat {

/// The same dataset, which refuses the state of one whose tensors have other `names`.
GRAPHJIT_API Dataset with_names(const Dataset &dataset, std::string names);

/// `handler` gets the warnings of stages, which otherwise go to standard error.
GRAPHJIT_API void set_warning_handler(void (*handler)(const std::string &message));

} // namespace graphjit::detail::flat
