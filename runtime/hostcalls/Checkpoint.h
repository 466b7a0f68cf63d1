// Writing a checkpoint, for compiled code and the front end alike.

#pragma once

#include "runtime/base/Element.h"

namespace graphjit::runtime {

/// Replaces the file at `path`. Each value holds booleans or numbers, or is the handle of an
/// iterator, whose position becomes a vector of bytes. Throws `Interrupted` and `std::bad_alloc`.
Failure save_checkpoint(const std::string &path, absl::Span<const std::string> names,
                        absl::Span<const gj_tensor> values);

/// The same as a collective, of which rank 0 writes the file. Positions and the states of random
/// generators that differ between ranks go under `name_on_rank`. It also throws `ranks::Fault`.
Failure save_job_checkpoint(const std::string &path, absl::Span<const std::string> names,
                            absl::Span<const gj_tensor> values, const char *where);

/// Such as "data@1/4", for rank 1 of 4.
std::string name_on_rank(absl::string_view name, int rank, int size);

} // namespace graphjit::runtime
