// Where `print` writes.

#pragma once

#include <graphjit/detail/export.h>

#include <functional>
#include <string_view>

namespace graphjit {

namespace detail {
/// Writes to the innermost `PrintScope` of this thread, or else to standard output.
void print_line(std::string_view line);
} // namespace detail

/// Until the scope ends, `sink` takes each line that this thread prints, with its newline. What it
/// throws leaves the call, at the call's next chance to be cancelled or else at its end.
class GRAPHJIT_API PrintScope {
public:
  explicit PrintScope(std::function<void(std::string_view line)> sink);
  ~PrintScope();
  PrintScope(const PrintScope &) = delete;
  PrintScope &operator=(const PrintScope &) = delete;

private:
  friend void detail::print_line(std::string_view line);
  std::function<void(std::string_view)> sink_;
  const PrintScope *outer_;
};

} // namespace graphjit
