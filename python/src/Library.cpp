// Libraries that are compiled ahead of time.

#include "python/src/Library.h"

#include "python/src/Define.h"

namespace graphjit::python {

void bindLibrary(nb::module_ &module) {
  using Name = const std::string &;
  def(module, "compile_library",
      [](const Bytes &path, const std::map<std::string, Graph> &graphs, Name name, Name target,
         Name cpu, const OptionalString &device, bool fastMath,
         const std::vector<std::string> &labels, const std::vector<Variable> &variables) {
        LibraryOptions options{name, target, cpu, device, fastMath};
        for (size_t i = 0; i < labels.size(); ++i)
          options.variables.add(labels[i], variables.at(i));
        compile_library(path.text, graphs, options);
      });

  nb::class_<LibraryEntry>(module, "LibraryEntry", "The signature of an entry of a library.")
      .def_ro("name", &LibraryEntry::name)
      .def_ro("input_names", &LibraryEntry::input_names)
      .def_ro("input_specs", &LibraryEntry::input_specs)
      .def_ro("output_names", &LibraryEntry::output_names)
      .def_ro("output_specs", &LibraryEntry::output_specs);

  nb::class_<Library> type(module, "Library");
  module.def("library", asOp("Library", [](const Bytes &path) { return Library(path.text); }));
  type.def("entries", &Library::entries)
      .def("variables", &Library::variables)
      .def("slots", &Library::slots);
  method(type, "call", asOp("call", [](const Library &self, Name entry, const Tensors &inputs) {
           return self.call(entry, inputs);
         }));
  method(type, "read",
         asOp("read", [](const Library &self, Name name) { return self.read(name); }));
  method(type, "write", asOp("write", [](const Library &self, Name name, const Tensor &value) {
           self.write(name, value);
         }));
  method(type, "bind", asOp("bind", [](const Library &self, Name slot, const Tensor &resource) {
           self.bind(slot, resource);
         }));
}

} // namespace graphjit::python
