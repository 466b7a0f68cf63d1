// The parts of the typed shells that need be no templates.

#include <graphjit/transforms.h>

#include "compiler/frontend/Conform.h"
#include "compiler/frontend/Primitives.h"
#include "compiler/frontend/TensorImpl.h"

namespace graphjit {

using namespace detail;

Tensor flat::weak(const Tensor &scalar, Location where) {
  OpScope scope("weak", where);
  return scalar.dtype() == bool_ ? scalar : prim::weak(scalar, is_floating(scalar.dtype()));
}

Tensor flat::unset() {
  Tensor x = false;
  implOf(x).makeWeak();
  return x;
}

void TreeWriter::leaf(const Variable &variable) {
  leaf(sources_ ? Tensor() : variable.value(Location::unknown()));
  if (sources_)
    sources_->back().variable = variable;
}

void TreeWriter::check_not_differentiated() const {
  if (sources_)
    throw TypeError("a struct has no place for the derivative of a variable or a module in it; "
                    "derive it from gj::nn::Module, or pass a tuple");
}

void TreeWriter::check_float_not_differentiated() const {
  if (sources_)
    throw TypeError("a struct has a static float, which has no derivative; declare the field as a "
                    "gj::Tensor, or as a gj::Static to leave it out");
}

void TreeWriter::check_not_sliced(const std::type_info &known, const std::type_info &actual) {
  if (known != actual)
    throw TypeError("a module would be copied as its base class here, and lose its overrides; "
                    "capture it, or pass it by its own type");
}

Results::operator Tensor() const {
  if (size() != 1)
    throw TypeError(formatv("{0} results are used as one tensor; pick one with []", size()));
  return front();
}

Primals::Primals(const std::vector<int> &argnums, size_t count)
    : where_(OpScope::current()->where()), selected_(count) {
  for (int argnum : argnums) {
    if (argnum < 0 || std::cmp_greater_equal(argnum, count))
      throw IndexError(formatv("argnums has {0}, but there are {1} arguments", argnum, count));
    selected_[argnum] = true;
  }
}

void Primals::push(Argument argument) {
  auto isTensor = [](const flat::Source &source) { return !source.variable; };
  if (argument.tangent_type && llvm::count_if(llvm::drop_begin(sources, argument.first_source),
                                              isTensor) != std::ssize(argument.tree.leaves))
    throw TypeError(formatv("argument {0} has a static number, which has no derivative; declare it "
                            "as a gj::Tensor",
                            arguments_.size()));
  arguments_.push_back(std::move(argument));
}

flat::Tree Primals::arguments_with(const std::vector<Tensor> &tensors) const {
  flat::Tree all;
  auto next = tensors.begin();
  for (const Argument &argument : arguments_) {
    for (const Tensor &leaf : argument.tree.leaves)
      all.leaves.push_back(argument.tangent_type ? *next++ : leaf);
    llvm::append_range(all.structure.codes, argument.tree.structure.codes);
    llvm::append_range(all.structure.constants, argument.tree.structure.constants);
  }
  return all;
}

flat::Tree Primals::tangent_tree(int argnum, const std::vector<Tensor> &derivatives,
                                 const std::type_info &type) const {
  OpScope scope("grad", where_);
  const Argument &argument = arguments_[argnum];
  if (*argument.tangent_type != type)
    throw TypeError(formatv("the gradient for argument {0} has another C++ type than that for the "
                            "first; write grad<{0}>(f)",
                            argnum));
  return withLeaves(
      argument.tangent,
      ArrayRef(derivatives).slice(argument.first_source, argument.tangent.leaves.size()));
}

void Primals::check_structure(const flat::Tree &tangents, Location where) const {
  OpScope scope("jvp", where);
  flat::Tree expected{std::vector<Tensor>(sources.size())};
  for (const Argument &argument : arguments_) {
    llvm::append_range(expected.structure.codes, argument.tangent.structure.codes);
    llvm::append_range(expected.structure.constants, argument.tangent.structure.constants);
  }
  checkSameStructure(expected, tangents, "the tangents differ in structure from the primals");
}

} // namespace graphjit
