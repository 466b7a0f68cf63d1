// How errors and graphs learn which line of the user's program they stem from.

#pragma once

#include <graphjit/detail/export.h>

#include <string>
#include <string_view>

namespace graphjit {

/// A line of source code. As a defaulted last parameter, `Location where = {}`, it is the caller's.
class GRAPHJIT_API Location {
  /// Keeps strings and numbers from converting to a location.
  struct Here {};

public:
  constexpr Location(Here = {}, const char *file = __builtin_FILE(), int line = __builtin_LINE())
      : file_(file), line_(line) {}

  /// A line of a program in another language. The name of the file is kept for good.
  static Location at(std::string_view file, int line);
  static constexpr Location unknown() { return {Here{}, nullptr, 0}; }

  constexpr bool is_known() const { return file_ != nullptr; }
  constexpr const char *file() const { return file_; }
  constexpr int line() const { return line_; }
  /// "file:line".
  std::string str() const;

private:
  const char *file_;
  int line_;
};

} // namespace graphjit
