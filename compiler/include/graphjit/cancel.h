// Stopping a call that is running.

#pragma once

#include <graphjit/detail/export.h>

#include <chrono>
#include <functional>
#include <stop_token>

namespace graphjit {

/// Until the scope ends, compiled loops on this thread ask it about once a millisecond whether to
/// stop, and so do calls that wait for a variable. They then throw `Cancelled`. Scopes nest.
class GRAPHJIT_API CancelScope {
public:
  /// Stops when another thread asks the token's `std::stop_source`.
  explicit CancelScope(std::stop_token token);
  explicit CancelScope(std::chrono::steady_clock::time_point deadline);
  explicit CancelScope(std::chrono::duration<double> timeout);
  /// Stops if `should_stop` is true. If it throws, so does the call.
  explicit CancelScope(std::function<bool()> should_stop);
  ~CancelScope();
  CancelScope(const CancelScope &) = delete;
  CancelScope &operator=(const CancelScope &) = delete;

  /// Whether a scope of this thread says to stop.
  static bool requested();

private:
  std::function<bool()> should_stop_;
  const CancelScope *outer_;
};

} // namespace graphjit
