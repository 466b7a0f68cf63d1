// The exceptions of the library. Each leaves the process, and the function that threw, usable.

#pragma once

#include <graphjit/detail/scope.h>

#include <stdexcept>
#include <string>

namespace graphjit {

/// The base of all errors, and that of a failed `check`. `what()` is "file:line: op: message".
class GRAPHJIT_API Error : public std::runtime_error {
public:
  /// Inside an op, the line and the op are put before `message`.
  explicit Error(const std::string &message);
  Error(detail::Located, const std::string &message) : std::runtime_error(message) {}
};

/// An index or an axis out of range.
class GRAPHJIT_API IndexError : public Error {
public:
  using Error::Error;
};

/// A dtype, a structure or a traced tensor where it cannot be.
class GRAPHJIT_API TypeError : public Error {
public:
  using Error::Error;
};

/// Shapes that disagree, or another bad value.
class GRAPHJIT_API ValueError : public Error {
public:
  using Error::Error;
};

/// An integer division by zero.
class GRAPHJIT_API ZeroDivisionError : public Error {
public:
  using Error::Error;
};

class GRAPHJIT_API FileNotFoundError : public Error {
public:
  using Error::Error;
};

/// An iterator that has no more elements, or a queue that is closed.
class GRAPHJIT_API EndOfData : public Error {
public:
  using Error::Error;
};

/// A size that overflows or cannot be allocated.
class GRAPHJIT_API MemoryError : public Error {
public:
  using Error::Error;
};

/// A call that was cancelled, or ran past its deadline.
class GRAPHJIT_API Cancelled : public Error {
public:
  using Error::Error;
};

} // namespace graphjit
