// The classes `Tensor`, `Variable` and `Spec`.

#include "python/src/Operators.h"

namespace graphjit::python {
namespace {

/// `self` as a tensor with elements, which `use` needs.
Tensor concreteAnywhere(nb::handle self, const char *use, const char *fix) {
  Tensor x = toTensor(self);
  if (x.is_traced() && is_tracing())
    refuse<TypeError>("a traced " + to_string(Spec::of(x)) + " has no value yet, so it cannot be " +
                      use + "; " + fix);
  if (x.is_traced())
    x.data();
  return x;
}

/// The same, ready for the host to read. Other threads run while this one waits for a GPU.
Tensor concrete(nb::handle self, const char *use, const char *fix) {
  Tensor x = concreteAnywhere(self, use, fix);
  if (x.device() != "cpu")
    unlocked([&] { x.data(); });
  return x;
}

constexpr const char *kMakeStatic = "keep it a tensor and use the functions of gj, not those of "
                                    "math, or if it is an argument, list it in static_argnames";

nb::object itemOf(nb::handle self, const char *op) {
  UserOp scope(op);
  Tensor x = concrete(self, "a Python number, a size or an axis", kMakeStatic);
  if (x.dtype() == string)
    return toPython(Bytes{text(x)});
  if (x.dtype() == bool_)
    return nb::bool_(x.item<bool>());
  if (is_floating(x.dtype()))
    return nb::float_(x.item<double>());
  return x.dtype() == uint64 ? nb::int_(x.item<uint64_t>()) : nb::int_(x.item<int64_t>());
}

nb::object numpyOf(nb::handle self) {
  UserOp scope("numpy");
  return toNumpy(concrete(self, "a NumPy array", "use the functions of gj, or gj.callback"));
}

void bindConversions(nb::handle type) {
  method(type, "__bool__", [](nb::handle self) {
    UserOp scope("bool");
    Tensor x = concrete(self, "a Python bool",
                        "conditions are not captured inside built-ins such as `sorted` and "
                        "`list.index`, libraries, generators, or functions with no source; use "
                        "gj.sort, gj.argmax, gj.where, gj.cond or gj.while_loop");
    if (x.size() != 1)
      refuse<ValueError>(to_string(Spec::of(x)) +
                         " has no single truth value; use gj.any or gj.all");
    return x.item<bool>();
  });
  method(type, "__int__", [](nb::handle self) { return nb::int_(itemOf(self, "int")); });
  method(type, "__float__", [](nb::handle self) { return nb::float_(itemOf(self, "float")); });
  method(
      type, "__round__",
      [](nb::handle self, const nb::args &digits) {
        return itemOf(self, "round").attr("__round__")(*digits);
      },
      nb::sig("def __round__(self, ndigits: int = ..., /) -> typing.Any"));
  method(type, "__bytes__", [](nb::handle self) {
    return toTensor(self).dtype() == string ? itemOf(self, "bytes")
                                            : numpyOf(self).attr("tobytes")();
  });
  method(type, "__index__", [](nb::handle self) {
    UserOp scope("index");
    Tensor x = toTensor(self);
    if (x.ndim() != 0 || !is_integer(x.dtype()))
      refuse<TypeError>("expected an integer scalar, not " + to_string(Spec::of(x)));
    if (x.is_traced() && is_tracing())
      if (Size known = Size::dynamic(x); known.is_static())
        return nb::int_(known.value());
    return nb::int_(itemOf(self, "index"));
  });
  method(
      type, "item", [](nb::handle self) { return itemOf(self, "item"); },
      nb::sig("def item(self) -> typing.Any"), "The only element, as a Python number.");
  method(
      type, "tolist",
      [](nb::handle self) {
        return toTensor(self).is_weak() ? itemOf(self, "tolist") : numpyOf(self).attr("tolist")();
      },
      nb::sig("def tolist(self) -> typing.Any"), "The elements, in nested lists.");
  method(type, "numpy", numpyOf, nb::sig("def numpy(self) -> graphjit.typing.Array"),
         "A read-only view of the elements.");
  method(
      type, "__array__",
      [](nb::handle self, nb::handle dtype, nb::handle copy) {
        static Imported array("numpy", "array");
        if (copy.is(nb::bool_(false)) && toTensor(self).device() != "cpu")
          refuse<ValueError>("the elements are on a GPU, so a copy cannot be avoided");
        if (!dtype.is_none() && toTensor(self).is_weak())
          return (*array)(itemOf(self, "numpy"), dtype);
        return (*array)(numpyOf(self), dtype, "copy"_a = copy);
      },
      "dtype"_a = nb::none(), "copy"_a = nb::none(),
      nb::sig("def __array__(self, dtype: typing.Any = None, copy: bool | None = None) -> "
              "graphjit.typing.Array"));
  method(
      type, "__dlpack__",
      [](nb::handle self, const nb::kwargs &options) {
        UserOp scope("dlpack");
        return toDlpack(concreteAnywhere(self, "given to another library", "use gj.callback"),
                        options);
      },
      nb::sig("def __dlpack__(self, **options: typing.Any) -> typing.Any"));
  method(type, "__dlpack_device__", [](nb::handle self) { return dlpackDevice(toTensor(self)); });
  method(type, "__array_namespace__", [](nb::handle, const nb::kwargs &) -> nb::object {
    return nb::module_::import_("graphjit");
  });
  method(type, "__format__", [](nb::handle self, const nb::str &spec) {
    if (nb::len(spec) == 0)
      return nb::str(self);
    UserOp scope("format");
    concrete(self, "formatted", "use gj.print, which runs with the graph");
    return nb::str(nb::builtins()["format"](itemOf(self, "format"), spec));
  });
}

std::string describe(nb::handle self, const char *prefix) {
  static Imported arrayToString("numpy", "array2string");
  std::string start = std::string(prefix) + "(";
  nb::object array = numpyOf(self);
  std::string device = toTensor(self).device();
  return start +
         from<std::string>((*arrayToString)(array, "separator"_a = ", ", "prefix"_a = start)) +
         ", dtype=" + nb::str(nb::object(array.attr("dtype"))).c_str() +
         (device == "cpu" ? ")" : ", device='" + device + "')");
}

void bindTensor(nb::class_<TensorObject> &type) {
  type.def_prop_ro("dtype", [](const TensorObject &x) { return x.tensor.dtype(); })
      .def_prop_ro("ndim", [](const TensorObject &x) { return x.tensor.ndim(); })
      .def_prop_ro(
          "shape",
          [](const TensorObject &x) {
            OpScope scope("shape", x.tensor.is_traced() ? userLine() : Location::unknown());
            return x.tensor.shape();
          },
          "The sizes of the axes. One that only a run can tell is a traced integer.")
      .def_prop_ro(
          "size",
          [](const TensorObject &x) {
            UserOp scope("size");
            return x.tensor.size();
          },
          "The number of elements.")
      .def_prop_ro("device", [](const TensorObject &x) { return x.tensor.device(); })
      .def_prop_ro(
          "is_traced", [](const TensorObject &x) { return x.tensor.is_traced(); },
          "Whether the tensor stands for a value of a graph, and has no elements.")
      .def_prop_ro(
          "is_weak", [](const TensorObject &x) { return x.tensor.is_weak(); },
          "Whether the tensor stands for a Python number, and takes the dtype of what it meets.")
      .def(
          "block_until_ready",
          [](TensorObject &x) -> TensorObject & {
            if (x.tensor.device() != "cpu") {
              UserOp scope("block_until_ready");
              unlocked([&] { x.tensor.block_until_ready(); });
            }
            return x;
          },
          nb::rv_policy::reference, "Waits for the elements, and returns this tensor.")
      .def("__repr__",
           [](nb::handle self) {
             Tensor x = toTensor(self);
             return x.is_traced() ? to_string(x) : describe(self, "Tensor");
           })
      .def("__str__",
           [](nb::handle self) {
             Tensor x = toTensor(self);
             return x.is_traced() ? nb::str(to_string(x).c_str()) : nb::str(numpyOf(self));
           })
      .def("__hash__",
           [](nb::handle) -> int64_t {
             refuse<TypeError>("a tensor cannot be a key of a dict or a member of a set");
           })
      .def("__reduce__", [](nb::handle self) {
        nb::module_ package = nb::module_::import_("graphjit._ops");
        Tensor x = toTensor(self);
        return nb::make_tuple(
            package.attr("restore"),
            nb::make_tuple(x.is_weak() ? itemOf(self, "pickle") : numpyOf(self), x.device()));
      });
  for (const char *name : {"copy", "__copy__"})
    type.def(name, [](const TensorObject &x) { return x; }, "The same value, which never changes.");
  type.def("__deepcopy__", [](const TensorObject &x, nb::handle) { return x; });
  for (const char *name : {"to", "to_device"})
    method(type, name,
           asOp(name, [](const Tensor &x, const std::string &device) { return x.to(device); }),
           "device"_a, "The tensor on `device`.");
}

void bindVariable(nb::class_<VariableObject> &type) {
  type.def(
          "__init__",
          [](VariableObject *self, nb::handle value, Arg<OptionalString> name, Arg<bool> trainable,
             Arg<OptionalDType> dtype) {
            UserOp scope("Variable");
            Tensor first = asarray(toTensor(value, Sharing::Never, *dtype), ArrayOptions{*dtype});
            new (self) VariableObject(Variable(first, {(*name).value_or(""), *trainable}));
          },
          "value"_a, nb::kw_only(), "name"_a = nb::none(), "trainable"_a = true,
          "dtype"_a = nb::none())
      .def_prop_ro("dtype", [](const VariableObject &self) { return self.variable.dtype(); })
      .def_prop_ro("shape", [](const VariableObject &self) { return self.variable.shape(); })
      .def_prop_ro("ndim", [](const VariableObject &self) { return self.variable.shape().size(); })
      .def_prop_ro("size",
                   [](const VariableObject &self) { return self.variable.shape().product(); })
      .def_prop_ro("device",
                   [](const VariableObject &self) { return self.variable.value().device(); })
      .def_prop_ro("name", [](const VariableObject &self) { return self.variable.name(); })
      .def_prop_rw(
          "trainable", [](const VariableObject &self) { return self.variable.trainable(); },
          [](const VariableObject &self, bool trainable) {
            self.variable.set_trainable(trainable);
          },
          "Whether the variable is among the parameters of its module.")
      .def("__hash__",
           [](const VariableObject &self) { return std::hash<const void *>()(self.variable.id()); })
      .def("__repr__",
           [](nb::handle self) {
             Variable variable = from<Variable>(self);
             return is_tracing()
                        ? "<Variable " + to_string(Spec(variable.shape(), variable.dtype())) + ">"
                        : describe(self, "Variable");
           })
      .def("__getstate__",
           [](nb::handle self) {
             return nb::make_tuple(numpyOf(self), self.attr("name"), self.attr("trainable"),
                                   self.attr("device"), flat::is_frozen(from<Variable>(self)));
           })
      .def("__setstate__", [](VariableObject *self, const nb::tuple &state) {
        bool isFrozen = from<bool>(state[4]);
        Variable variable(toTensor(state[0]).to(from<std::string>(state[3])),
                          {from<std::string>(state[1]), from<bool>(state[2]) || isFrozen});
        if (isFrozen) {
          nn::Module holder;
          holder.add("variable", variable);
          holder.freeze();
        }
        new (self) VariableObject(variable);
      });
  property(type, "value", asOp("value", [](const Tensor &value) { return value; }),
           "What the variable holds now.");

  using Assign = void (Variable::*)(const Tensor &, Location) const;
  for (auto [name, assign, doc] :
       {Named<Assign>{"assign", &Variable::assign,
                      "Replaces the value by one of its dtype and shape."},
        {"assign_add", &Variable::assign_add, "Adds to the value."},
        {"assign_sub", &Variable::assign_sub, "Subtracts from the value."}})
    method(
        type, name,
        [name, assign](const VariableObject &self, nb::handle value) {
          UserOp scope(name);
          Tensor x = toTensor(value, Sharing::Never, self.variable.dtype());
          unlocked([&] { (self.variable.*assign)(x, Location::unknown()); });
        },
        "value"_a, doc);

  refuseAugmentedAssignments(type);
}

Dim toDim(nb::handle size) {
  if (size.is_none())
    return dynamic_size;
  return PyUnicode_Check(size.ptr()) ? Dim(from<std::string>(size)) : Dim(from<Size>(size));
}

nb::tuple shapeOf(const Spec &spec) {
  nb::list sizes;
  for (const Dim &dim : spec.shape())
    sizes.append(dim.size != dynamic_size ? nb::cast(dim.size)
                 : dim.name.empty()       ? nb::none()
                                          : nb::cast(dim.name));
  return nb::tuple(sizes);
}

void bindSpec(nb::module_ &module) {
  nb::class_<Spec>(module, "Spec",
                   "The type of a tensor. A size is a number, `None` for any, or a name for any "
                   "that is the same\nwherever the name appears.")
      .def(
          "__init__",
          [](Spec *self, nb::handle shape, Arg<DType> dtype) {
            UserOp scope("Spec");
            std::vector<Dim> dims;
            for (nb::handle size :
                 hasItems(shape) ? itemsOf(shape) : itemsOf(nb::make_tuple(shape)))
              dims.push_back(toDim(size));
            new (self) Spec(std::move(dims), *dtype, scope.where());
          },
          "shape"_a, "dtype"_a = "float32")
      .def_static("of", asOp("Spec", [](const Tensor &x) { return Spec::of(x); }), "x"_a,
                  "The type of `x`.")
      .def_prop_ro("shape", shapeOf)
      .def_prop_ro("dtype", &Spec::dtype)
      .def(
          "__eq__",
          [](const Spec &self, nb::handle other) {
            return nb::isinstance<Spec>(other) && self == from<Spec>(other);
          },
          nb::arg().none())
      .def("__hash__", [](const Spec &self) { return nb::hash(shapeOf(self)); })
      .def("__str__", [](const Spec &self) { return to_string(self); })
      .def("__repr__", [](const Spec &self) { return "Spec(" + to_string(self) + ")"; })
      .def("__reduce__", [](const Spec &self) {
        return nb::make_tuple(nb::type<Spec>(), nb::make_tuple(shapeOf(self), self.dtype()));
      });
}

} // namespace

void bindValues(nb::module_ &module, nb::handle ops) {
  nb::class_<TensorObject> tensor(
      module, "Tensor", nb::is_final(), nb::is_weak_referenceable(),
      "An immutable array. It has elements, or it is traced and stands for a value of a graph.");
  nb::class_<VariableObject> variable(
      module, "Variable", nb::is_final(),
      "A tensor that can be replaced by another of its dtype and shape. As an operand it stands "
      "for\nits value.");
  def(
      module, "devices", [] { return devices(); },
      "\"cpu\", and then \"cuda:N\" for each GPU that can be used. To learn why one is missing, "
      "ask for it.");
  bindSelection(module);
  bindSpec(module);
  for (nb::handle type : {nb::handle(tensor), nb::handle(variable)}) {
    bindOperators(type, ops);
    bindConversions(type);
    property(type, "nbytes", asOp("nbytes", [](const Tensor &x) { return x.nbytes(); }),
             "The number of bytes that the elements take.");
  }
  bindTensor(tensor);
  bindVariable(variable);
}

} // namespace graphjit::python
