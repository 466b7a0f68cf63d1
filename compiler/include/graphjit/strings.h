// Tensors of strings. A string is any number of bytes.
//
// Whatever only moves elements takes them: indexing, `reshape`, `concatenate`, `where`, loops and
// branches. So do `==`, `!=`, `print` and `check`, and the functions of `io`.

#pragma once

#include <graphjit/asarray.h>

namespace graphjit {

template <detail::Text T>
Tensor asarray(const T &text, Location where = {}) {
  std::string_view view = text;
  return detail::strings({&view, 1}, {}, where);
}
template <detail::Text T>
Tensor asarray(const std::vector<T> &texts, Location where = {}) {
  return detail::strings(std::vector<std::string_view>(texts.begin(), texts.end()), texts.size(),
                         where);
}
template <detail::Text T>
Tensor asarray(std::initializer_list<T> texts, Location where = {}) {
  return asarray(std::vector<T>(texts), where);
}

template <detail::Text T>
Tensor operator==(const Operand &lhs, const T &rhs) {
  return lhs == Operand(asarray(rhs), lhs.where);
}
template <detail::Text T>
Tensor operator!=(const Operand &lhs, const T &rhs) {
  return lhs != Operand(asarray(rhs), lhs.where);
}

} // namespace graphjit
