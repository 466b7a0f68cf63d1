#include "compiler/frontend/data/Elements.h"

#include "compiler/frontend/Conform.h"
#include "compiler/frontend/Primitives.h"
#include "compiler/frontend/Runnable.h"

namespace graphjit::detail {

std::vector<Tensor> conformElement(ArrayRef<Tensor> tensors, ArrayRef<Spec> specs) {
  if (tensors.size() != specs.size())
    throw TypeError(
        formatv("the element has {0} tensors, and its spec {1}", tensors.size(), specs.size()));
  SpecMatcher matcher;
  std::vector<Tensor> matched;
  for (auto [i, x, spec] : llvm::enumerate(tensors, specs))
    matched.push_back(
        prim::strong(matcher.match(x, spec, formatv("tensor {0} of the element", i))));
  return matched;
}

runtime::Failure runForDataset(function_ref<void()> function) {
  UserCodeScope user;
  try {
    function();
    return nullptr;
  } catch (const std::exception &error) {
    return runtime::fail({GJ_HOST_ERROR, error.what(), std::current_exception()});
  } catch (...) {
    // The unwinding of a thread that is made to exit is no C++ exception, and must go on.
    if (!std::current_exception())
      throw;
    return runtime::fail({GJ_HOST_ERROR, "unknown exception", std::current_exception()});
  }
}

} // namespace graphjit::detail
