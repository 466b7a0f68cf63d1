// Between Python's values and the library's.
//
// nanobind's own casters can only say no, so arguments are converted by `From<T>`, which raises a
// `gj.Error` that says why. Results go through casters.

#pragma once

#include "python/src/Arrays.h"
#include "python/src/Strings.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace graphjit::python {

/// Python's `Tensor`.
struct TensorObject {
  Tensor tensor;
  /// Tells a traced size, and sums and products of such, from a number that was an argument. Both
  /// are weak, but only the first may be used as a size.
  bool isSize = false;
};

/// Python's `Variable`. A variable has at most one at a time, so that `is` works.
struct VariableObject {
  explicit VariableObject(const Variable &variable);
  ~VariableObject();
  VariableObject(const VariableObject &) = delete;
  VariableObject &operator=(const VariableObject &) = delete;

  const Variable variable;
};

/// Tensors that Python gets as a tuple.
struct Several {
  std::vector<Tensor> tensors;
};

/// What Python has as `bytes`, or as any text.
struct Bytes {
  std::string text;
};

// These are null if `value` has another type.
const TensorObject *asTensorObject(nb::handle value);
const Variable *asVariable(nb::handle value);

bool isTensorList(nb::handle value);
bool isSequence(nb::handle value);
/// Whether `toTensor` knows the type of `value`.
bool isTensorLike(nb::handle value);

/// A number becomes a weak tensor. `dtype` is for the numbers in a nested list.
Tensor toTensor(nb::handle value, Sharing sharing = Sharing::Never,
                std::optional<DType> dtype = {});

nb::object toPython(Tensor x);
nb::object toPython(const Variable &variable);
nb::object toPython(const Size &size);
nb::object toPython(const Shape &shape);
nb::object toPython(const Several &several);
nb::object toPython(const Bytes &bytes);

/// `hint` is the type that signatures show. By default, `T` is a bound class.
template <typename T>
struct From {
  static constexpr auto hint = nb::detail::const_name<T>();
  static const T &get(nb::handle value) {
    if (!nb::isinstance<T>(value))
      refuse<TypeError>(std::string("expected a ") + nb::type_name(nb::type<T>()).c_str() +
                        ", not " + show(value));
    return nb::cast<const T &>(value);
  }
};

#define GRAPHJIT_FROM_PYTHON(Type, text)                                                           \
  template <>                                                                                      \
  struct From<Type> {                                                                              \
    static constexpr auto hint = nb::detail::const_name(text);                                     \
    static Type get(nb::handle value);                                                             \
  }

GRAPHJIT_FROM_PYTHON(bool, "bool");
GRAPHJIT_FROM_PYTHON(int64_t, "typing.SupportsIndex");
GRAPHJIT_FROM_PYTHON(double, "typing.SupportsFloat");
GRAPHJIT_FROM_PYTHON(std::string, "str");
GRAPHJIT_FROM_PYTHON(Bytes, "object");
GRAPHJIT_FROM_PYTHON(DType, "graphjit.typing.DTypeLike");
GRAPHJIT_FROM_PYTHON(Tensor, "graphjit.typing.TensorLike");
GRAPHJIT_FROM_PYTHON(Variable, "graphjit.Variable");
GRAPHJIT_FROM_PYTHON(Size, "typing.SupportsIndex");
GRAPHJIT_FROM_PYTHON(Shape, "graphjit.typing.ShapeLike");
GRAPHJIT_FROM_PYTHON(Axes, "graphjit.typing.AxesLike");
GRAPHJIT_FROM_PYTHON(Indices, "object");

template <typename T>
decltype(auto) from(nb::handle value) {
  return From<T>::get(value);
}

/// The items of anything iterable but a string.
nb::list itemsOf(nb::handle value);

template <typename T>
struct From<std::optional<T>> {
  static constexpr auto hint = nb::detail::optional_name(From<T>::hint);
  static std::optional<T> get(nb::handle value) {
    return value.is_none() ? std::nullopt : std::optional<T>(std::in_place, from<T>(value));
  }
};

template <typename T>
struct From<std::vector<T>> {
  static constexpr auto hint = nb::detail::const_name("collections.abc.Iterable[") + From<T>::hint +
                               nb::detail::const_name("]");
  static std::vector<T> get(nb::handle value) {
    std::vector<T> items;
    for (nb::handle item : itemsOf(value))
      items.push_back(from<T>(item));
    return items;
  }
};

template <typename T>
struct From<std::map<std::string, T>> {
  static constexpr auto hint = nb::detail::const_name("collections.abc.Mapping[str, ") +
                               From<T>::hint + nb::detail::const_name("]");
  static std::map<std::string, T> get(nb::handle value) {
    std::map<std::string, T> items;
    for (nb::handle key : itemsOf(value))
      items.emplace(from<std::string>(key), from<T>(nb::object(value[key])));
    return items;
  }
};

/// A `T` alone, or several in a sequence.
template <typename T>
struct OneOrMore {
  std::vector<T> items;
  bool isOne = false;
};

/// Whether `value` is a tuple, a list, a range or an array with an axis.
bool hasItems(nb::handle value);

template <typename T>
struct From<OneOrMore<T>> {
  static constexpr auto hint =
      From<T>::hint + nb::detail::const_name(" | ") + From<std::vector<T>>::hint;
  static OneOrMore<T> get(nb::handle value) {
    if (hasItems(value))
      return {from<std::vector<T>>(value)};
    return {{from<T>(value)}, true};
  }
};

/// A parameter that is still Python's, and is to become a `T`.
template <typename T>
struct Arg {
  decltype(auto) operator*() const { return from<T>(object); }
  nb::handle object;
};

template <typename T>
inline constexpr auto kParameterHint = From<T>::hint;
/// nanobind itself adds "| None".
template <typename T>
inline constexpr auto kParameterHint<std::optional<T>> = From<T>::hint;

} // namespace graphjit::python

namespace nanobind::detail {

template <typename T>
struct type_caster<graphjit::python::Arg<T>> {
  NB_TYPE_CASTER(graphjit::python::Arg<T>, graphjit::python::kParameterHint<T>)
  bool from_python(handle source, uint32_t, cleanup_list *) noexcept {
    value.object = source;
    return true;
  }
};

template <typename T>
struct has_arg_defaults<graphjit::python::Arg<std::optional<T>>> : std::true_type {};

#define GRAPHJIT_TO_PYTHON(Type, text)                                                             \
  template <>                                                                                      \
  struct type_caster<Type> {                                                                       \
    static constexpr auto Name = const_name(text);                                                 \
    static handle from_cpp(const Type &value, rv_policy, cleanup_list *) noexcept {                \
      try {                                                                                        \
        return graphjit::python::toPython(value).release();                                        \
      } catch (python_error & error) {                                                             \
        error.restore();                                                                           \
        return {};                                                                                 \
      } catch (...) {                                                                              \
        return PyErr_NoMemory();                                                                   \
      }                                                                                            \
    }                                                                                              \
  }

GRAPHJIT_TO_PYTHON(graphjit::DType, "graphjit.typing.DType");
GRAPHJIT_TO_PYTHON(graphjit::Tensor, "graphjit.Tensor");
GRAPHJIT_TO_PYTHON(graphjit::Variable, "graphjit.Variable");
GRAPHJIT_TO_PYTHON(graphjit::Size, "typing.Any");
GRAPHJIT_TO_PYTHON(graphjit::Shape, "tuple[typing.Any, ...]");
GRAPHJIT_TO_PYTHON(graphjit::python::Bytes, "bytes");
GRAPHJIT_TO_PYTHON(graphjit::python::Several, "tuple[graphjit.Tensor, ...]");

} // namespace nanobind::detail
