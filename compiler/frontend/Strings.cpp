#include <graphjit/strings.h>

#include "compiler/frontend/Bridge.h"
#include "compiler/frontend/Primitives.h"

namespace graphjit {

using namespace detail;

Tensor detail::strings(std::span<const std::string_view> texts, const Shape &shape,
                       Location where) {
  OpScope scope("asarray", where);
  Dims dims = dimsOf(std::vector<int64_t>(shape));
  if (checkedBytes(string, dims) != std::ssize(texts) * itemsize(string))
    throw ValueError(
        formatv("{0} strings do not fill the shape {1}", texts.size(), to_string(shape)));
  std::vector<runtime::Ref<const runtime::String>> objects;
  runtime::Array array(GJ_STRING, {dims.begin(), dims.end()});
  for (auto [handle, text] : llvm::zip_equal(runtime::handles_in(array.view()), texts))
    handle = objects.emplace_back(runtime::String::copy_of({text.data(), text.size()})).get();
  array.keep_objects();
  return tensorOf(std::move(array));
}

std::vector<std::string_view> detail::texts(const Tensor &x, Location where) {
  OpScope scope("to_vector", where);
  if (x.dtype() != string)
    throw TypeError("takes strings, not " + prim::describe(x));
  std::vector<std::string_view> views;
  for (const gj_handle *handle : runtime::handles_in(viewOf(x)))
    views.emplace_back(runtime::text_of(handle).data(), runtime::text_of(handle).size());
  return views;
}

std::string detail::text(const Tensor &x, Location where) {
  OpScope scope("item", where);
  std::vector<std::string_view> all = texts(x);
  if (all.size() != 1)
    throw ValueError(prim::describe(x) + " does not have exactly one element");
  return std::string(all[0]);
}

} // namespace graphjit
