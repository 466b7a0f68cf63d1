// Mutations of a protocol buffer that leave it one. A change of bytes would rarely get past the
// lengths of the messages around it. A target that uses this also has its inputs crossed by field.

#pragma once

#include <absl/strings/string_view.h>

#include <string>
#include <vector>

namespace graphjit::parsers {

/// Drops, repeats, moves or changes one field, perhaps to one of `words`. What is no message is
/// left to libFuzzer.
std::string mutate_message(absl::string_view message, const std::vector<std::string> &words,
                           unsigned seed);

} // namespace graphjit::parsers
