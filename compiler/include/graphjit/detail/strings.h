// Between tensors of strings and their bytes.

#pragma once

#include <graphjit/location.h>

#include <span>
#include <vector>

namespace graphjit {

class Shape;
class Tensor;

namespace detail {

/// A concrete tensor of `texts` in row-major order.
GRAPHJIT_API Tensor strings(std::span<const std::string_view> texts, const Shape &shape,
                            Location where = {});
/// The elements of a concrete tensor of strings in row-major order. They live as long as `x`.
GRAPHJIT_API std::vector<std::string_view> texts(const Tensor &x, Location where = {});
/// The only element.
GRAPHJIT_API std::string text(const Tensor &x, Location where = {});

} // namespace detail
} // namespace graphjit
