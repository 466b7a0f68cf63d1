// How errors and graph nodes learn which op they belong to.

#pragma once

#include <graphjit/location.h>

namespace graphjit::detail {

/// Declares that the op `name`, called at `where`, runs on this thread until the scope ends. Errors
/// and graph nodes take the name and the line of the outermost scope, so that an op made of other
/// ops speaks as one. `name` must be a literal, or live as long.
class GRAPHJIT_API OpScope {
public:
  OpScope(const char *name, Location where) noexcept;
  ~OpScope();
  OpScope(const OpScope &) = delete;
  OpScope &operator=(const OpScope &) = delete;

  const char *name() const { return name_; }
  Location where() const { return where_; }
  /// The outermost scope of this thread, or null.
  static const OpScope *current() noexcept;

private:
  const char *name_;
  Location where_;
};

/// Sets the open scopes aside while an op runs a function of the user's, whose ops then speak for
/// themselves.
class GRAPHJIT_API UserCodeScope {
public:
  UserCodeScope() noexcept;
  /// Does so only if `op` is outermost: otherwise the function is part of the enclosing op.
  explicit UserCodeScope(const OpScope &op) noexcept;
  ~UserCodeScope();
  UserCodeScope(const UserCodeScope &) = delete;
  UserCodeScope &operator=(const UserCodeScope &) = delete;

private:
  const OpScope *suspended_;
};

/// Marks the message of an error that already says where it arose.
struct Located {};

} // namespace graphjit::detail
