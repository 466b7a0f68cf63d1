// The extension `graphjit._core`. The package re-exports its functions on tensors, and wraps the
// rest.

#include "python/src/Define.h"
#include "python/src/Library.h"
#include "runtime/Limits.h"

NB_MODULE(_core, module) {
  using namespace graphjit::python;
  // A daemon thread or a compiled callback may well hold objects at exit.
  nb::set_leak_warnings(false);
  module.attr("version") = GRAPHJIT_VERSION;
  module.attr("most_recursions") = graphjit::limits::recursions.most;
  module.attr("recursion_refusal") = graphjit::limits::recursions.refusal().c_str();

  nb::module_ ops = module.def_submodule("ops", "Functions on tensors.");
  nb::module_ linalg = module.def_submodule("linalg", "Linear algebra.");
  nb::module_ nn = module.def_submodule("nn", "The functions of neural networks.");
  nb::module_ modules = module.def_submodule("modules", "What layers and optimizers wrap.");
  nb::module_ io = module.def_submodule("io", "What `graphjit.io` wraps.");
  nb::module_ image = module.def_submodule("image", "Functions on images.");
  nb::module_ data = module.def_submodule("data", "What `graphjit.data` wraps.");
  nb::module_ distributed = module.def_submodule("distributed", "What its namesake wraps.");
  nb::module_ storage = module.def_submodule("storage", "Checkpoints, saved programs and logs.");

  bindCalls(module);
  bindDTypes(module);
  bindValues(module, ops);
  bindTrees(module);
  bindCompilation(module);
  bindProfile(module);
  bindFlat(module);
  bindImport(module);
  bindElementwise(ops);
  bindReductions(ops);
  bindCreation(ops);
  bindManipulation(ops);
  bindLinalg(ops, linalg);
  bindRandom(module);
  bindNn(nn);
  bindModules(modules);
  bindStorage(storage);
  bindDistributed(distributed);
  bindIo(io);
  bindImage(image);
  bindData(data);
  bindLibrary(module);
}
