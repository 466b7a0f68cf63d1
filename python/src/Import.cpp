// Graphs from the files of other frameworks.

#include "python/src/Define.h"

namespace graphjit::python {

void bindImport(nb::module_ &module) {
  using Names = std::vector<std::string>;
  def(module, "import_onnx",
      [](const Bytes &source, bool isPath, const Names &fetches,
         const std::map<std::string, int64_t> &sizes, bool trainsAll, const Names &trained) {
        OnnxOptions options{fetches, sizes, trained};
        if (trainsAll)
          options.trainable = true;
        return isPath ? import_onnx(source.text, options)
                      : import_onnx(std::as_bytes(std::span(source.text)), options);
      });
  module.def("onnx_ops", onnx_ops, "The ops that `import_onnx` supports, in alphabetical order.");
  def(module, "import_graphdef",
      [](const Bytes &path, const Names &feeds, const Names &fetches,
         const std::vector<Spec> &specs) {
        return import_graphdef(path.text, {feeds, fetches, specs});
      });
  module.def("graphdef_ops", graphdef_ops,
             "The ops that `import_graphdef` supports, in alphabetical order.");
}

} // namespace graphjit::python
