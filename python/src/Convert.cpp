#include "python/src/Convert.h"

#include "runtime/Limits.h"

#include <unordered_map>

namespace graphjit::python {
namespace {

Imported tensorListType("graphjit._list", "TensorList");

/// The object of each variable that has one. The GIL guards it.
auto &variableObjects = *new std::unordered_map<const void *, VariableObject *>;

template <typename T>
const T *instanceOf(nb::handle value) {
  static const nb::handle type = nb::type<T>();
  if (!value.type().is(type))
    return nullptr;
  if (!nb::inst_ready(value))
    refuse<TypeError>(std::string("this ") + nb::type_name(type).c_str() +
                      " was never initialised");
  return nb::inst_ptr<T>(value);
}

Tensor fromInteger(nb::handle value) {
  int overflow = 0;
  int64_t number = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
  if (overflow == 0)
    return number;
  uint64_t large = PyLong_AsUnsignedLongLong(value.ptr());
  if (!PyErr_Occurred())
    return large;
  PyErr_Clear();
  refuse<ValueError>("the integer " + show(value) +
                     " does not fit in 64 bits; write it as a float");
}

/// The items down to the list `value`, if each of the `rows` at its depth is as long. Lists may
/// share their rows, so this can be far more than fit in memory.
size_t countItems(nb::handle value, size_t rows) {
  size_t length = nb::len(value);
  if (!limits::list_items.admits(length) || !limits::list_items.admits(rows * length))
    refuse<ValueError>(limits::list_items.refusal());
  return rows * length;
}

ArrayLike nested(nb::handle value, int depth, size_t rows) {
  if (!isSequence(value))
    return toTensor(value);
  if (!limits::tree_depth.admits(depth))
    refuse<ValueError>(limits::tree_depth.refusal());
  ArrayLike list(std::initializer_list<ArrayLike>{});
  rows = countItems(value, rows);
  for (nb::handle row : itemsOf(value))
    list.rows.push_back(nested(row, depth + 1, rows));
  return list;
}

/// Whether `value` is a text, or a nested list whose first item is.
bool startsWithText(nb::handle value) {
  nb::object first = nb::borrow(value);
  size_t rows = 1;
  for (int depth = 0; depth < limits::rank.most && isSequence(first); ++depth) {
    rows = countItems(first, rows);
    if (rows == 0)
      break;
    first = first[0];
  }
  return isText(first);
}

/// Raises a failure of Python's as ours, unless it is ours already or no matter of types.
[[noreturn]] void refuseAs(const char *expected, nb::handle value) {
  static Imported errorType("graphjit._errors", "Error");
  nb::python_error error;
  if (error.matches(*errorType) ||
      !(error.matches(PyExc_TypeError) || error.matches(PyExc_OverflowError)))
    throw std::move(error);
  refuse<TypeError>(std::string("expected ") + expected + ", not " + show(value));
}

Tensor boundOf(nb::handle slice, const char *name) {
  nb::object bound = slice.attr(name);
  return bound.is_none() ? Tensor() : toTensor(bound);
}

Index toIndex(nb::handle item) {
  if (item.is_none())
    return newaxis;
  if (item.is(Py_Ellipsis))
    return ellipsis;
  if (PySlice_Check(item.ptr()))
    return slice(boundOf(item, "start"), boundOf(item, "stop"),
                 from<std::optional<int64_t>>(nb::object(item.attr("step"))).value_or(1));
  bool isEmptyList = isSequence(item) && nb::len(item) == 0;
  return toTensor(item, Sharing::Never, isEmptyList ? std::optional(int64) : std::nullopt);
}

} // namespace

VariableObject::VariableObject(const Variable &variable) : variable(variable) {
  variableObjects[variable.id()] = this;
}

VariableObject::~VariableObject() { variableObjects.erase(variable.id()); }

const TensorObject *asTensorObject(nb::handle value) { return instanceOf<TensorObject>(value); }

const Variable *asVariable(nb::handle value) {
  const auto *object = instanceOf<VariableObject>(value);
  return object ? &object->variable : nullptr;
}

bool isTensorList(nb::handle value) { return tensorListType.isTypeOf(value); }

bool isSequence(nb::handle value) {
  return PyTuple_Check(value.ptr()) || PyList_Check(value.ptr()) || PyRange_Check(value.ptr());
}

bool isTensorLike(nb::handle value) {
  return asTensorObject(value) || PyLong_Check(value.ptr()) || PyFloat_Check(value.ptr()) ||
         isSequence(value) || isArray(value) || isTensorList(value);
}

bool hasItems(nb::handle value) {
  return isSequence(value) ||
         (isArray(value) && nb::cast<int>(nb::getattr(value, "ndim", nb::int_(0))) != 0);
}

Tensor toTensor(nb::handle value, Sharing sharing, std::optional<DType> dtype) {
  PyObject *object = value.ptr();
  if (const TensorObject *x = asTensorObject(value))
    return x->tensor;
  if (PyBool_Check(object))
    return object == Py_True;
  if (PyLong_Check(object))
    return fromInteger(value);
  if (PyFloat_CheckExact(object) || (PyFloat_Check(object) && !isNumpy(value)))
    return PyFloat_AS_DOUBLE(object);
  if (const Variable *variable = asVariable(value))
    return variable->value();
  if (startsWithText(value) || (dtype == string && isSequence(value) && nb::len(value) == 0))
    return toStrings(value);
  if (isSequence(value))
    return asarray(nested(value, 0, 1), ArrayOptions{dtype});
  if (isTensorList(value))
    return list_of(toTensor(nb::object(value.attr("_leaf")))).stack();
  if (isArray(value))
    return fromArray(value, sharing);
  refuse<TypeError>("expected a tensor, an array, a number or a list of those, not " + show(value));
}

nb::object toPython(Tensor x) { return nb::cast(TensorObject{std::move(x)}); }

nb::object toPython(const Variable &variable) {
  if (auto found = variableObjects.find(variable.id()); found != variableObjects.end())
    return nb::find(*found->second);
  return nb::cast(new VariableObject(variable), nb::rv_policy::take_ownership);
}

nb::object toPython(const Size &size) {
  return size.is_static() ? nb::int_(size.value()) : nb::cast(TensorObject{size, true});
}

nb::object toPython(const Shape &shape) {
  return nb::tuple(nb::cast(static_cast<const std::vector<Size> &>(shape)));
}

nb::object toPython(const Several &several) { return nb::tuple(nb::cast(several.tensors)); }

nb::object toPython(const Bytes &bytes) { return nb::bytes(bytes.text.data(), bytes.text.size()); }

nb::list itemsOf(nb::handle value) {
  if (PyUnicode_Check(value.ptr()))
    refuse<TypeError>("expected a sequence, not the string " + show(value));
  nb::object iterator = nb::steal(PyObject_GetIter(value.ptr()));
  if (!iterator)
    refuseAs("a sequence", value);
  UserCodeScope user;
  return nb::list(iterator);
}

bool From<bool>::get(nb::handle value) {
  int truth = PyObject_IsTrue(value.ptr());
  if (truth < 0)
    refuseAs("a boolean", value);
  return truth != 0;
}

int64_t From<int64_t>::get(nb::handle value) {
  int64_t number = PyLong_AsLongLong(value.ptr());
  if (number == -1 && PyErr_Occurred())
    refuseAs("an integer of 64 bits", value);
  return number;
}

double From<double>::get(nb::handle value) {
  double number = PyFloat_AsDouble(value.ptr());
  if (number == -1 && PyErr_Occurred())
    refuseAs("a number", value);
  return number;
}

std::string From<std::string>::get(nb::handle value) {
  std::string text;
  if (!nb::try_cast(value, text))
    refuse<TypeError>("expected a string, not " + show(value));
  return text;
}

Bytes From<Bytes>::get(nb::handle value) { return {bytesOf(value)}; }

DType From<DType>::get(nb::handle value) {
  if (const TensorObject *x = asTensorObject(value))
    return x->tensor.dtype();
  return toDType(value);
}

Tensor From<Tensor>::get(nb::handle value) { return toTensor(value); }

Variable From<Variable>::get(nb::handle value) {
  if (const Variable *variable = asVariable(value))
    return *variable;
  refuse<TypeError>("expected a Variable, not " + show(value));
}

Size From<Size>::get(nb::handle value) {
  const TensorObject *x = asTensorObject(value);
  if (!x)
    return from<int64_t>(value);
  Size size = Size::dynamic(x->tensor);
  if (!size.is_static() && x->tensor.is_weak() && !x->isSize)
    refuse<TypeError>(
        "a traced number is used as a size; if it is an argument, list it in "
        "static_argnames, and for a size that varies between runs, use gj.asarray(n)");
  return size;
}

Shape From<Shape>::get(nb::handle value) { return from<OneOrMore<Size>>(value).items; }

Axes From<Axes>::get(nb::handle value) {
  // Most often `max(x, 0.0)` or `max(x, y)`.
  const TensorObject *x = asTensorObject(value);
  if (PyFloat_Check(value.ptr()) || (x && is_floating(x->tensor.dtype())))
    refuse<TypeError>("expected an integer scalar or several as the axis, not " +
                      (x ? to_string(Spec::of(x->tensor)) : show(value)) +
                      "; for two operands, see maximum and minimum");
  auto isBool = [](nb::handle axis) { return PyBool_Check(axis.ptr()); };
  bool isSequence = PyTuple_Check(value.ptr()) || PyList_Check(value.ptr());
  if (isSequence ? std::any_of(value.begin(), value.end(), isBool) : isBool(value))
    refuse<TypeError>("expected an integer or several as the axis, not " + show(value));
  return from<OneOrMore<int64_t>>(value).items;
}

Indices From<Indices>::get(nb::handle value) {
  std::vector<Index> items;
  if (!PyTuple_Check(value.ptr()))
    items.push_back(toIndex(value));
  else
    for (nb::handle item : value)
      items.push_back(toIndex(item));
  return {std::move(items)};
}

} // namespace graphjit::python
