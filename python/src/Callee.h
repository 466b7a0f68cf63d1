#pragma once

#include "python/src/Define.h"

namespace graphjit::python {

/// A function of Python's that the library calls.
struct Callee {
  template <typename Result, typename... Args>
  Result call(const Args &...args) const {
    Locked lock;
    nb::object result = callUser(function.get(), args...);
    if constexpr (!std::is_void_v<Result>)
      return from<Result>(result);
  }

  /// As one from leaves to leaves, which are given `names`.
  flat::Function onTrees(const std::vector<std::string> &names = {}) const {
    return [this, names](const flat::Tree &tree) {
      return flat::Tree{call<Tensors>(tree.leaves), {}, names};
    };
  }

  std::shared_ptr<PyObject> function;
  /// The collector cannot see `function`, so at exit the script's globals would never end, nor the
  /// files among them be flushed. Python does clear the globals of a module that is still held.
  std::shared_ptr<PyObject> script;
};

GRAPHJIT_FROM_PYTHON(Callee, "collections.abc.Callable[..., object]");
inline Callee From<Callee>::get(nb::handle value) {
  return {share(value), share(PyImport_AddModule("__main__"))};
}

} // namespace graphjit::python
