#include "python/src/Operators.h"

namespace graphjit::python {
namespace {

struct Operator {
  const char *op;
  Binary function;
  const char *name;
  const char *reflected = nullptr;
  const char *inPlace = nullptr;
};

constexpr Operator kOperators[] = {
    {"add", add, "__add__", "__radd__", "__iadd__"},
    {"subtract", subtract, "__sub__", "__rsub__", "__isub__"},
    {"multiply", multiply, "__mul__", "__rmul__", "__imul__"},
    {"divide", divide, "__truediv__", "__rtruediv__", "__itruediv__"},
    {"floor_divide", floor_divide, "__floordiv__", "__rfloordiv__", "__ifloordiv__"},
    {"remainder", remainder, "__mod__", "__rmod__", "__imod__"},
    {"pow", pow, "__pow__", "__rpow__", "__ipow__"},
    {"matmul", matmul, "__matmul__", "__rmatmul__", "__imatmul__"},
    {"bitwise_and", bitwise_and, "__and__", "__rand__", "__iand__"},
    {"bitwise_or", bitwise_or, "__or__", "__ror__", "__ior__"},
    {"bitwise_xor", bitwise_xor, "__xor__", "__rxor__", "__ixor__"},
    {"bitwise_left_shift", bitwise_left_shift, "__lshift__", "__rlshift__", "__ilshift__"},
    {"bitwise_right_shift", bitwise_right_shift, "__rshift__", "__rrshift__", "__irshift__"},
    {"equal", equal, "__eq__"},
    {"not_equal", not_equal, "__ne__"},
    {"less", less, "__lt__"},
    {"less_equal", less_equal, "__le__"},
    {"greater", greater, "__gt__"},
    {"greater_equal", greater_equal, "__ge__"},
};

/// The methods that are functions of the same name.
constexpr const char *kMethods[] = {
    "all",      "any",   "argmax",  "argmin", "argsort", "astype",   "clip",    "cumprod", "cumsum",
    "diagonal", "dot",   "flatten", "max",    "mean",    "min",      "nonzero", "prod",    "ravel",
    "repeat",   "round", "squeeze", "std",    "sum",     "swapaxes", "take",    "trace",   "var"};

using TensorOrNotImplemented = nb::typed<nb::object, TensorObject>;

bool isSizeOrInteger(nb::handle value) {
  const TensorObject *x = asTensorObject(value);
  return x ? x->isSize : PyLong_Check(value.ptr());
}

auto binaryOperator(const Operator &op, bool isReflected) {
  return [&op, isReflected](nb::handle self, nb::handle other) {
    // A weak tensor stands for a Python number, with which `[0] * n` repeats the list.
    const TensorObject *x = asTensorObject(self);
    bool isKnown = isTensorLike(other) || (x && x->tensor.dtype() == string && isText(other));
    if (!isKnown || (x && x->tensor.is_weak() && isSequence(other)))
      return nb::borrow<TensorOrNotImplemented>(Py_NotImplemented);
    UserOp scope(op.op);
    Tensor lhs = toTensor(isReflected ? other : self);
    Tensor rhs = toTensor(isReflected ? self : other);
    Tensor result = unlocked([&] { return op.function(lhs, rhs); });
    bool isSize = isSizeOrInteger(self) && isSizeOrInteger(other) && is_integer(result.dtype());
    return nb::borrow<TensorOrNotImplemented>(nb::cast(TensorObject{std::move(result), isSize}));
  };
}

auto unaryOperator(const char *op, Unary function) {
  return [op, function](nb::handle self) {
    UserOp scope(op);
    Tensor x = toTensor(self);
    return TensorObject{unlocked([&] { return function(x); }), isSizeOrInteger(self)};
  };
}

auto divmodOperator(bool isReflected) {
  return [isReflected](nb::handle self, nb::handle other) {
    UserOp scope("divmod");
    Tensor lhs = toTensor(isReflected ? other : self);
    Tensor rhs = toTensor(isReflected ? self : other);
    bool isSize = isSizeOrInteger(self) && isSizeOrInteger(other);
    return unlocked([&] {
      return std::pair(TensorObject{floor_divide(lhs, rhs), isSize},
                       TensorObject{remainder(lhs, rhs), isSize});
    });
  };
}

/// `self`, which is one of `first` and `second`, as a size if both are.
TensorObject chosenFrom(nb::handle self, nb::handle first, nb::handle second) {
  return {toTensor(self), isSizeOrInteger(first) && isSizeOrInteger(second)};
}

/// Calls the function `name` of `ops`. NumPy's functions call such methods with `out=None`.
auto forwardTo(nb::handle ops, const char *name) {
  return [ops, name](nb::handle self, const nb::args &args, const nb::kwargs &kwargs) {
    nb::dict given;
    for (auto [key, value] : kwargs)
      if (!value.is_none() || !(key.equal(nb::str("out")) || key.equal(nb::str("dtype"))))
        given[key] = value;
    return ops.attr(name)(self, *args, **given);
  };
}

/// The arguments of `x.reshape(2, 3)` or of `x.reshape((2, 3))`.
nb::object spreadOrWhole(const nb::args &args) {
  return args.size() == 1 ? nb::object(args[0]) : nb::object(args);
}

int64_t lengthOf(nb::handle self) {
  UserOp scope("len");
  Tensor x = toTensor(self);
  if (x.ndim() == 0)
    refuse<TypeError>("a scalar has no length and no rows");
  if (!x.size(0).is_static())
    refuse<TypeError>("only a run can tell the length of " + to_string(Spec::of(x)) +
                      "; use x.shape[0]");
  return x.size(0);
}

/// `x.at`.
struct At {
  Tensor base;
};

void refuseItemAssignment(nb::handle self, nb::handle, nb::handle) {
  refuse<TypeError>(asVariable(self)
                        ? "a variable is assigned whole; write w.assign(w.at[i].set(v))"
                        : "a tensor is a value and never changes; write x = x.at[i].set(v)");
}

constexpr Named<Tensor (Selection::*)(const Tensor &, Location) const> kUpdates[] = {
    {"set", &Selection::set, "The tensor with this part replaced."},
    {"add", &Selection::add,
     "The tensor with `value` added to this part. Repeated indices all count."},
    {"multiply", &Selection::multiply,
     "The tensor with this part multiplied by `value`. Repeated indices all count."},
    {"mul", &Selection::mul, "JAX's other name for `multiply`."},
    {"min", &Selection::min,
     "The tensor with this part at most `value`. Repeated indices all count."},
    {"max", &Selection::max,
     "The tensor with this part at least `value`. Repeated indices all count."}};

} // namespace

void bindSelection(nb::module_ &module) {
  nb::class_<Selection> selection(module, "Selection", "The part `x.at[indices]` of a tensor.");
  method(selection, "get", asOp("get", [](const Selection &self) { return self.get(); }),
         "This part.");
  for (auto [name, update, doc] : kUpdates)
    method(selection, name,
           asOp(name, [update](const Selection &self,
                               const Tensor &value) { return (self.*update)(value, {}); }),
           "value"_a, doc);
  nb::class_<At> at(module, "At");
  at.def("__repr__", [](const At &self) { return "<" + to_string(Spec::of(self.base)) + ">.at"; });
  method(at, "__getitem__",
         asOp("at", [](const At &self, const Indices &indices) { return self.base.at[indices]; }),
         nb::arg().none());
  method(at, "__setitem__", refuseItemAssignment, nb::arg().none(), nb::arg().none());
}

void bindOperators(nb::handle type, nb::handle ops) {
  // NumPy's operators then leave `array + tensor` to the tensor.
  type.attr("__array_priority__") = 1000;
  for (const Operator &op : kOperators) {
    method(type, op.name, binaryOperator(op, false), nb::arg().none());
    if (op.reflected)
      method(type, op.reflected, binaryOperator(op, true), nb::arg().none());
  }
  for (auto [name, op, function] :
       {std::tuple<const char *, const char *, Unary>{"__neg__", "negative", negative},
        {"__pos__", "positive", positive},
        {"__abs__", "abs", abs},
        {"__invert__", "bitwise_invert", bitwise_invert}})
    method(type, name, unaryOperator(op, function));
  method(type, "__divmod__", divmodOperator(false));
  method(type, "__rdivmod__", divmodOperator(true));
  method(type, "_chosen_from", chosenFrom);
  method(type, "__getitem__",
         asOp("index", [](const Tensor &x, const Indices &indices) { return x[indices]; }),
         nb::arg().none());
  method(type, "__setitem__", refuseItemAssignment, nb::arg().none(), nb::arg().none());
  method(type, "__len__", lengthOf);
  method(type, "__iter__", [](nb::handle self) {
    nb::dict builtins = nb::builtins();
    return nb::borrow<nb::typed<nb::iterator, TensorObject>>(
        builtins["map"](self.attr("__getitem__"), builtins["range"](lengthOf(self))));
  });
  method(type, "__contains__", [](nb::handle self, nb::handle value) {
    return from<bool>(self.attr("__eq__")(value).attr("any")());
  });

  for (const char *name : kMethods)
    method(type, name, forwardTo(ops, name),
           nb::sig((std::string("def ") + name +
                    "(self, *args: typing.Any, **kwargs: typing.Any) -> typing.Any")
                       .c_str()),
           (std::string("The function `") + name + "` of this tensor.").c_str());
  method(
      type, "reshape",
      [ops](nb::handle self, const nb::args &shape) {
        return nb::borrow<nb::typed<nb::object, TensorObject>>(
            ops.attr("reshape")(self, spreadOrWhole(shape)));
      },
      "shape"_a, "The same elements in another shape: `x.reshape(2, -1)` or `x.reshape((2, -1))`.");
  method(
      type, "transpose",
      [ops](nb::handle self, const nb::args &axes) {
        return nb::borrow<nb::typed<nb::object, TensorObject>>(
            ops.attr("transpose")(self, axes.empty() ? nb::none() : spreadOrWhole(axes)));
      },
      "axes"_a, "The axes in the order given, or in reverse.");
  property(type, "T", asOp("T", [](const Tensor &x) { return x.T(); }),
           "The axes in reverse order.");
  property(type, "mT", asOp("mT", [](const Tensor &x) { return matrix_transpose(x); }),
           "The last two axes exchanged.");
  property(
      type, "at", asOp("at", [](const Tensor &x) { return At{x}; }),
      "`x.at[i].set(v)`, and likewise `add`, `multiply`, `min` and `max`, give an updated tensor.");
}

void refuseAugmentedAssignments(nb::handle type) {
  for (const Operator &op : kOperators)
    if (op.inPlace)
      method(type, op.inPlace, [](nb::handle, nb::handle) {
        refuse<TypeError>("an augmented assignment would replace the variable by a tensor; use "
                          "assign, assign_add or assign_sub");
      });
}

} // namespace graphjit::python
