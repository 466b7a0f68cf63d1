// Nested values in flat form. The templates of this library only convert between C++ types and
// trees: the work is done by plain functions on trees, in the namespace `flat`, which the Python
// package calls directly.

#pragma once

#include <graphjit/spec.h>
#include <graphjit/variable.h>

#include <functional>
#include <typeinfo>

namespace graphjit::detail::flat {

/// An immutable value of any type, compared with that type's `==`.
class Constant {
public:
  template <std::equality_comparable T>
  static Constant of(T value) {
    return {std::make_shared<const T>(std::move(value)), typeid(T),
            [](const void *lhs, const void *rhs) -> bool {
              return *static_cast<const T *>(lhs) == *static_cast<const T *>(rhs);
            }};
  }

  template <typename T>
  bool holds() const {
    return *type_ == typeid(T);
  }
  /// Throws `std::bad_cast` unless the value is a `T`.
  template <typename T>
  const T &get() const {
    if (!holds<T>())
      throw std::bad_cast();
    return *static_cast<const T *>(value_.get());
  }

  bool operator==(const Constant &other) const {
    return *type_ == *other.type_ && equal_(value_.get(), other.value_.get());
  }

private:
  using Equal = bool (*)(const void *, const void *);
  Constant(std::shared_ptr<const void> value, const std::type_info &type, Equal equal)
      : value_(std::move(value)), type_(&type), equal_(equal) {}

  std::shared_ptr<const void> value_;
  const std::type_info *type_;
  Equal equal_;
};

/// All of a nested value but its tensors: lengths, keys and static values. Whoever makes a tree
/// chooses the encoding; the library only compares it and hands it back.
struct Structure {
  std::vector<int64_t> codes{};
  std::vector<Constant> constants{};
  bool operator==(const Structure &) const = default;
};

/// What the elements of an iterator are like, as a constant of the tree that holds it.
using ElementTypes = std::pair<std::vector<Spec>, Structure>;

struct Tree {
  std::vector<Tensor> leaves{};
  Structure structure{};
  /// What errors call the leaves, such as "state.h": a name for each, or none.
  std::vector<std::string> names{};
};

using Function = std::function<Tree(const Tree &)>;

/// `scalar` as a host number of its kind. A boolean stays as it is.
GRAPHJIT_API Tensor weak(const Tensor &scalar, Location where = {});

/// A leaf for a carry or a result that has no value on this path. It takes any type that the body
/// or another branch gives, with unspecified elements.
GRAPHJIT_API Tensor unset();

/// Whether `Module::freeze` is why `variable` is not trainable.
GRAPHJIT_API bool is_frozen(const Variable &variable);

/// What a derivative is taken with respect to: a variable if there is one, or else a tensor.
struct Source {
  Tensor tensor{};
  std::optional<Variable> variable{};
};

using HostFunction = std::function<std::vector<Tensor>(const std::vector<Tensor> &)>;

GRAPHJIT_API void print(const std::string &format, const std::vector<Tensor> &values,
                        Location where = {});
GRAPHJIT_API void check(const Tensor &pred, const std::string &message,
                        const std::vector<Tensor> &values = {}, Location where = {});
GRAPHJIT_API std::vector<Tensor> callback(HostFunction function, const std::vector<Spec> &results,
                                          const std::vector<Tensor> &arguments,
                                          Location where = {});

} // namespace graphjit::detail::flat
