#include <graphjit/list.h>

#include "compiler/frontend/Conform.h"
#include "compiler/frontend/Primitives.h"
#include "compiler/frontend/TensorImpl.h"

namespace graphjit {

using namespace detail;

namespace {

/// The type of the elements. A list that is known to be empty holds a dynamic size as 0.
Type elementsOf(const Tensor &rows) {
  Type type = Type::of(rows);
  if (type.dims.front() == 0)
    llvm::replace(type.dims, int64_t{0}, dynamic_size);
  type.dims.erase(type.dims.begin());
  return type;
}

Tensor checkedIndex(const Tensor &rows, const Tensor &index) {
  if (index.ndim() != 0 || !is_integer(index.dtype()))
    throw TypeError("an index must be an integer scalar, not " + prim::describe(index));
  if (rows.is_weak())
    throw IndexError("the list is empty; if an earlier trip of a loop fills it, make it with the "
                     "Spec of its elements");
  return prim::convert(index, int64);
}

Tensor asElement(const Tensor &element, const Tensor &rows) {
  return conformTo(element, elementsOf(rows), "the list", element);
}

} // namespace

TensorList::TensorList() : rows_(allocateTensor(float64, 0)) { implOf(rows_).makeWeak(); }

TensorList::TensorList(const Spec &element, Location where) {
  OpScope scope("TensorList", where);
  Dims dims = typeOf(element).dims;
  dims.insert(dims.begin(), 0);
  llvm::replace(dims, dynamic_size, int64_t{0});
  rows_ = allocateTensor(element.dtype(), dims);
}

TensorList detail::list_of(Tensor leaf) {
  if (leaf.ndim() == 0)
    throw ValueError("a list cannot be made of the scalar " + prim::describe(leaf));
  TensorList list;
  list.rows_ = std::move(leaf);
  return list;
}

TensorList TensorList::unstack(const Tensor &rows, Location where) {
  OpScope scope("unstack", where);
  return list_of(rows);
}

TensorList &TensorList::append(const Tensor &element, Location where) {
  OpScope scope("append", where);
  Tensor row = prim::expand(rows_.is_weak() ? element : asElement(element, rows_), 0);
  if (rows_.static_shape().front() != 0) {
    rows_ = prim::append(rows_, row);
    return *this;
  }
  prim::Ints shape = implOf(row).dims().vec();
  shape.front() = dynamic_size;
  rows_ = prim::castTo(row, shape);
  return *this;
}

TensorList &TensorList::set(const Tensor &index, const Tensor &element, Location where) {
  OpScope scope("set", where);
  Tensor place = checkedIndex(rows_, index);
  rows_ = prim::scatter(prim::Update::Set, rows_, asElement(element, rows_), {place}, {0});
  return *this;
}

Tensor TensorList::pop(Location where) {
  OpScope scope("pop", where);
  Tensor last = (*this)[-1];
  Size count = size();
  prim::check(prim::Fault::Index, prim::compare(prim::Comparison::Gt, count, 0),
              "the list is empty");
  prim::Ints shape = implOf(rows_).dims().vec();
  shape.front() = dynamic_size;
  rows_ = prim::castTo(prim::sliceAxis(rows_, 0, 0, (count - 1).at_least(0)), shape);
  return last;
}

Size TensorList::size(Location where) const { return rows_.size(0, where); }

Tensor TensorList::operator[](const Operand &index) const {
  OpScope scope("index", index.where);
  return prim::gather(rows_, {checkedIndex(rows_, index.tensor)}, {0});
}

Tensor TensorList::stack(Location where) const {
  OpScope scope("stack", where);
  if (rows_.is_weak())
    throw ValueError("the list never had an element, so it has no type; make it with a Spec");
  return rows_;
}

} // namespace graphjit
