// NumPy's subscripts: `x[...]` and `x.at[...]`.
//
// A subscript is planned once, as a gather, a box within what was gathered, and a rearrangement of
// axes. Reading takes these steps forwards, and writing takes them backwards. The gather comes
// first so that `x[rows, a:b]`, and its gradient, cost those rows and not the whole of `x`.

#include "compiler/frontend/ops/Fail.h"
#include "compiler/frontend/ops/Promotion.h"
#include "compiler/frontend/ops/Scatter.h"
#include "compiler/frontend/ops/Shapes.h"

#include <graphjit/ops.h>

#include <llvm/ADT/STLExtras.h>

namespace graphjit {

using namespace detail;
using prim::Update;

namespace {

using Kind = Index::Kind;

bool isMask(const Index &item) { return item.kind == Kind::tensor && item.tensor.dtype() == bool_; }

bool isWhole(const Slice &slice) {
  return !slice.start.has_value() && !slice.stop.has_value() && slice.step == 1;
}

/// Raises unless `mask` has the sizes of the axes of `x` from `first` on.
void requireMaskFits(const Tensor &mask, const Tensor &x, int64_t first) {
  for (int64_t axis = 0; axis < mask.ndim(); ++axis) {
    Size given = mask.size(axis);
    Size wanted = x.size(first + axis);
    if (!mayBeEqual(given, wanted))
      fail<IndexError>("a mask of the shape ", mask.shape(), " does not match the shape ",
                       x.shape(), " from axis ", first);
    requireSizes(given, prim::Comparison::Eq, wanted,
                 "a mask of size {} indexes an axis of size {}");
  }
}

/// The elements of one axis that a slice takes.
struct Range {
  Size offset;
  Size length;
  int64_t stride = 1;
};

Size asBound(const Tensor &bound) {
  requireScalar(bound, "the bound of a slice");
  return Size::dynamic(asIndex(bound, "the bounds of a slice"));
}

/// `index`, plus `size` if `sign` is negative.
Size countFromEnd(const Size &index, const Size &size, const Size &sign) {
  if (sign.is_static())
    return sign < 0 ? index + size : index;
  return Size::dynamic(where(Tensor(sign) < 0, index + size, index));
}

/// Python's clamping of a bound: to `[0, size]`, or for a negative step to `[-1, size - 1]`.
Size clampBound(const Size &bound, const Size &size, bool isBackwards) {
  Size place = countFromEnd(bound, size, bound);
  Size least = isBackwards ? -1 : 0;
  if (!bound.is_static())
    return place.at_least(least).at_most(size + least);
  if (bound < 0)
    return place.at_least(least);
  return bound == 0 && !isBackwards ? bound : place.at_most(size + least);
}

Range resolve(const Slice &slice, const Size &size) {
  if (slice.step == 0)
    fail<ValueError>("the step of a slice must not be 0");
  bool isBackwards = slice.step < 0;
  int64_t step = std::max(slice.step, -INT64_MAX);
  int64_t magnitude = std::abs(step);
  auto rangeOf = [&](const Size &offset, const Size &distance) -> Range {
    Size length = magnitude == 1 ? distance : (distance - 1) / magnitude + 1;
    return {offset, length, length.is(0) || length.is(1) ? 1 : step};
  };
  std::optional<Size> start;
  std::optional<Size> stop;
  if (slice.start.has_value())
    start = asBound(slice.start);
  if (slice.stop.has_value())
    stop = asBound(slice.stop);

  // `i:i + 3` keeps its static length, so that it can be a loop's carry and live in registers. It
  // raises where clamping would have cut it short.
  if (start && stop && !start->is_static() && !isBackwards)
    if (auto distance = prim::knownDifference(*stop, *start); distance >= 0)
      return rangeOf(countFromEnd(*start, size, *stop), *distance);

  Size first = start ? clampBound(*start, size, isBackwards) : isBackwards ? size - 1 : Size(0);
  Size end = stop ? clampBound(*stop, size, isBackwards) : isBackwards ? Size(-1) : size;
  if (!start && !stop)
    return rangeOf(first, size);
  return rangeOf(first, (isBackwards ? first - end : end - first).at_least(0));
}

/// The scalar that `combine`, which is not `Set`, changes no element with.
Tensor neutralFor(Combine combine, DType dtype) {
  // Adding -0.0 changes no number, not even the sign of a zero.
  if (combine == Combine::Add || combine == Combine::Mul)
    return prim::scalar(dtype, combine == Combine::Add ? -0.0 : 1);
  // As an integer, an infinity saturates.
  return prim::scalar(dtype, combine == Combine::Max ? -inf : inf);
}

class Subscript {
public:
  Subscript(const Tensor &x, const std::vector<Index> &items) : original(x), base(x) {
    plan(expand(items));
  }

  Tensor read() const {
    Tensor result = prim::slice(gathered(), offsets, sizes, strides);
    return insertAxes(prim::transpose(dropAxes(result, dropped), order), inserted);
  }

  /// The shape of what `read` gives.
  Shape shape() const {
    Ints kept = otherAxes(dropped, std::ssize(sizes));
    Shape result;
    for (int64_t axis : order)
      result.push_back(sizes[kept[axis]]);
    for (int64_t axis : inserted)
      result.insert(result.begin() + axis, 1);
    return result;
  }

  Tensor write(Combine combine, const Tensor &value) const {
    Tensor update = dropAxes(broadcast_to(value, shape()), inserted);
    update = insertAxes(prim::transpose(update, inversePermutation(order)), dropped);
    if (indices.empty()) {
      std::optional<Update> mode = updateFor(combine);
      if (!mode)
        update = combined(combine, prim::slice(base, offsets, sizes, strides), update);
      return restore(prim::updateSlice(mode.value_or(Update::Set), base, update, offsets, strides));
    }
    if (hasBox) {
      Tensor around = gathered();
      if (combine != Combine::Set)
        around = full_like(around, neutralFor(combine, base.dtype()));
      update = prim::updateSlice(Update::Set, around, update, offsets, strides);
    }
    return restore(scatter(combine, base, update, indices, axes));
  }

private:
  Tensor gathered() const { return indices.empty() ? base : prim::gather(base, indices, axes); }
  Tensor restore(const Tensor &x) const { return dropAxes(x, maskAxes); }

  /// `items` with masks as integers, and with whole slices for the axes that they leave out. An
  /// ellipsis stays in place, since even an empty one parts the tensor indices around it.
  std::vector<Index> expand(std::vector<Index> items) {
    auto isEllipsis = [](const Index &item) { return item.kind == Kind::ellipsis; };
    int64_t ellipses = llvm::count_if(items, isEllipsis);
    if (ellipses > 1)
      fail<IndexError>("a subscript may have only one ellipsis");
    if (ellipses == 0)
      items.emplace_back(ellipsis);
    int64_t indexed = 0;
    for (const Index &item : items)
      indexed +=
          isMask(item) ? item.tensor.ndim() : item.kind == Kind::tensor || item.kind == Kind::slice;
    if (indexed > original.ndim())
      fail<IndexError>("too many indices: ", indexed, " for the shape ", original.shape());

    std::vector<Index> result;
    int64_t axis = 0;
    for (const Index &item : items) {
      if (isEllipsis(item)) {
        result.insert(result.end(), original.ndim() - indexed, slice());
        axis += original.ndim() - indexed;
      }
      if (isMask(item)) {
        for (const Tensor &index : expandMask(item.tensor, axis)) {
          result.emplace_back(index);
          ++axis;
        }
      } else {
        result.push_back(item);
        axis += item.kind == Kind::tensor || item.kind == Kind::slice;
      }
    }
    return result;
  }

  Tensors expandMask(const Tensor &mask, int64_t axis) {
    if (mask.ndim() == 0) {
      base = prim::expand(base, axis);
      maskAxes.push_back(axis);
      return {zeros({Size::dynamic(mask.astype(int64))}, int64)};
    }
    requireMaskFits(mask, base, axis);
    return nonzero(mask);
  }

  void plan(const std::vector<Index> &items) {
    bool hasArrays = false;
    bool hasTraced = false;
    for (const Index &item : items) {
      if (item.kind == Kind::tensor) {
        if (!is_integer(item.tensor.dtype()))
          fail<IndexError>("indices must be integers or booleans, not ",
                           prim::describe(item.tensor), "; convert with astype");
        hasArrays |= item.tensor.ndim() > 0;
        hasTraced |= !prim::knownInteger(item.tensor);
      }
      hasBox |= item.kind == Kind::slice && !isWhole(item.slice);
    }
    // Scalars go into the box where there is one anyway.
    bool gathers = hasArrays || (hasTraced && !hasBox);
    int64_t indexRank = gathers ? planGather(items) : 0;

    // The axes of the indices take the place of the items if those are adjacent, else go first.
    auto isTensor = [](const Index &item) { return item.kind == Kind::tensor; };
    bool areAdjacent =
        std::none_of(std::find_if_not(llvm::find_if(items, isTensor), items.end(), isTensor),
                     items.end(), isTensor);
    Ints pending = axisRange(0, indexRank);
    auto placeIndexAxes = [&] { llvm::append_range(order, std::exchange(pending, {})); };
    if (!areAdjacent)
      placeIndexAxes();

    int64_t axis = 0;
    for (const Index &item : items) {
      if (item.kind == Kind::newaxis) {
        inserted.push_back(std::ssize(order) + std::ssize(inserted));
      } else if (item.kind == Kind::slice) {
        order.push_back(std::ssize(sizes) - std::ssize(dropped));
        addToBox(resolve(item.slice, base.size(axis++)));
      } else if (isTensor(item) && gathers) {
        placeIndexAxes();
        ++axis;
      } else if (isTensor(item)) {
        dropped.push_back(std::ssize(sizes));
        addToBox({scalarOffset(item.tensor, axis++), 1});
      }
    }
  }

  /// Returns the rank of the indices.
  int64_t planGather(const std::vector<Index> &items) {
    std::vector<Shape> shapes;
    int64_t axis = 0;
    for (const Index &item : items) {
      if (item.kind == Kind::tensor) {
        indices.push_back(asIndex(item.tensor));
        requireInRange(indices.back(), axis);
        shapes.push_back(item.tensor.shape());
        axes.push_back(axis);
      }
      axis += item.kind == Kind::tensor || item.kind == Kind::slice;
    }
    Shape shape;
    for (const Shape &next : shapes) {
      std::optional<Shape> common = commonShape(shape, next);
      if (!common)
        fail<IndexError>("indices of the shapes ", shape, " and ", next,
                         " cannot be broadcast together");
      shape = *common;
    }
    for (Tensor &index : indices)
      index = stretch(index, shape);
    for (const Size &size : shape)
      addToBox({0, size});
    return std::ssize(shape);
  }

  void requireInRange(const Tensor &index, int64_t axis) const {
    std::optional<int64_t> known = index.ndim() == 0 ? prim::knownInteger(index) : std::nullopt;
    Size size = base.size(axis);
    if (known && size.is_static() && (*known < -size || *known >= size))
      fail<IndexError>("index ", *known, " is out of range for axis ", axis, " of the shape ",
                       base.shape());
  }

  Size scalarOffset(const Tensor &item, int64_t axis) const {
    Tensor index = asIndex(item);
    requireInRange(index, axis);
    Size place = Size::dynamic(index);
    return countFromEnd(place, base.size(axis), place);
  }

  void addToBox(const Range &range) {
    offsets.push_back(range.offset);
    sizes.push_back(range.length);
    strides.push_back(range.stride);
  }

  Tensor original;
  /// `original`, with an axis of size 1, among `maskAxes`, for each boolean scalar to index.
  Tensor base;
  Ints maskAxes;

  Tensors indices;
  Ints axes;

  /// Whether a slice leaves out or reorders elements.
  bool hasBox = false;
  Shape offsets;
  Shape sizes;
  Ints strides;

  /// The axes of the box that scalars index, the order of the rest, and the new axes after that.
  Ints dropped;
  Ints order;
  Ints inserted;
};

/// `value` without the leading axes of size 1 that exceed `rank`, which NumPy lets pass.
Tensor trimmedTo(Tensor value, int64_t rank) {
  while (value.ndim() > rank && value.size(0).is(1))
    value = prim::squeeze(value, 0);
  return value;
}

Tensor update(Combine combine, const Tensor &base, const std::vector<Index> &items,
              const Tensor &given) {
  if (combine != Combine::Set && base.dtype() == bool_)
    return update(combine, base.astype(int64), items, asBool(given)).astype(bool_);
  Tensor x = prim::strong(base);
  Tensor value = asElementsOf(x.dtype(), given);

  // One value for all that a mask picks is a choice, and needs no count of what it picks.
  if (items.size() == 1 && isMask(items[0]) && value.ndim() <= x.ndim() - items[0].tensor.ndim()) {
    const Tensor &mask = items[0].tensor;
    requireMaskFits(mask, x, 0);
    Shape shape = x.shape();
    value = broadcast_to(value, Shape(shape.begin() + mask.ndim(), shape.end()));
    return where(insertAxes(mask, axisRange(mask.ndim(), x.ndim())), combined(combine, x, value),
                 x);
  }
  Subscript subscript(x, items);
  return subscript.write(combine, trimmedTo(value, std::ssize(subscript.shape())));
}

} // namespace

Tensor Tensor::operator[](const Indices &indices) const {
  OpScope scope("index", indices.where);
  return Subscript(*this, indices.items).read();
}

Tensor Selection::get(Location where) const {
  OpScope scope("at.get", where);
  return base_[indices_];
}

Tensor Selection::set(const Tensor &value, Location where) const {
  OpScope scope("at.set", where);
  return update(Combine::Set, base_, indices_.items, value);
}

Tensor Selection::add(const Tensor &value, Location where) const {
  OpScope scope("at.add", where);
  return update(Combine::Add, base_, indices_.items, value);
}

Tensor Selection::multiply(const Tensor &value, Location where) const {
  OpScope scope("at.multiply", where);
  return update(Combine::Mul, base_, indices_.items, value);
}

Tensor Selection::min(const Tensor &value, Location where) const {
  OpScope scope("at.min", where);
  return update(Combine::Min, base_, indices_.items, value);
}

Tensor Selection::max(const Tensor &value, Location where) const {
  OpScope scope("at.max", where);
  return update(Combine::Max, base_, indices_.items, value);
}

} // namespace graphjit
