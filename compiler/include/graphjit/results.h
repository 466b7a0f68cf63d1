// What a graph or a callback gives.

#pragma once

#include <graphjit/tensor.h>

namespace graphjit {

/// The results of a graph or a callback, which convert to a tensor if there is just one.
class GRAPHJIT_API Results : public std::vector<Tensor> {
public:
  explicit Results(std::vector<Tensor> tensors) : vector(std::move(tensors)) {}
  operator Tensor() const;
};

} // namespace graphjit
