// What the tests of tracing, control flow and state share.

#pragma once

#include <graphjit/graphjit.h>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace graphjit::test {

using Values = std::vector<double>;

inline Values values(const Tensor &x) { return x.to_vector<double>(); }

inline Tensor f32(const detail::ArrayLike &value) { return asarray(value, float32); }

/// "file:line", as errors show it.
inline std::string here(int offset = 0, Location where = {}) {
  return Location::at(where.file(), where.line() + offset).str();
}

/// The message of the `E` that `action` throws.
template <typename E>
std::string raised(const std::function<void()> &action) {
  try {
    action();
  } catch (const E &error) {
    return error.what();
  }
  return "nothing was raised";
}

template <typename... Parts>
auto says(const Parts &...parts) {
  return testing::AllOf(testing::HasSubstr(parts)...);
}

} // namespace graphjit::test
