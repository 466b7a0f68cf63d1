#include "passes/lower/Checks.h"

#include "dialect/Locations.h"
#include "dialect/Shapes.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::graph {
namespace {

/// A tensor with the same set of elements as `tensor`, and perhaps fewer of each.
Value withoutRepeats(Value tensor) {
  while (auto broadcast = tensor.getDefiningOp<BroadcastOp>()) {
    if (llvm::any_of(pickAxes(broadcast.getType().getShape(), broadcast.getAxes()),
                     [](int64_t size) { return ShapedType::isDynamic(size) || size == 0; }))
      break;
    tensor = broadcast.getInput();
  }
  return tensor;
}

class Checker {
public:
  Checker(Operation *op, SizeAnalysis &sizes, const Ranges &ranges)
      : subject(op), b(op), sizes(sizes), ranges(ranges) {}

  void check(Operation *op) {
    if (op->hasTrait<Elementwise>())
      return checkElementwise(op);
    llvm::TypeSwitch<Operation *>(op)
        .Case<IotaOp, EmptyOp, BroadcastOp>([&](auto op) { checkNewSizes(op, op.getSizes()); })
        .Case<CastOp, ReshapeOp, ConcatOp, OverlapAddOp, AppendOp, DotOp, ScatterOp, LoopOp>(
            [&](auto op) { checkOp(op); })
        .Case([&](SliceOp op) {
          checkNotNegative(op.getSizes());
          checkBox(op, op.getInput(), ownShape(op, op.getSizes()));
        })
        .Case([&](UpdateSliceOp op) { checkBox(op, op.getBase(), shapeOf(op.getUpdate())); })
        .Case([&](GatherOp op) {
          checkOneShape(op.getIndices(), "indices");
          checkIndices(op, op.getInput());
        });
  }

private:
  using Extents = SmallVector<Extent, 4>;

  void require(Fault fault, Value predicate, const Twine &message, ValueRange values = {}) {
    b.check(fault, predicate, messagePrefix(subject) + message, values);
  }

  Value valueOf(Extent size) { return b.valueOf(size.build(b)); }
  Value both(Value lhs, Value rhs) { return b.binary<AndOp>(lhs, rhs); }
  Value either(Value lhs, Value rhs) { return b.binary<OrOp>(lhs, rhs); }
  Value compare(Comparison comparison, Value lhs, int64_t rhs) {
    return b.compare(comparison, lhs, b.integer(elementOf(lhs), rhs));
  }

  Extents shapeOf(Value tensor) {
    return llvm::map_to_vector<4>(llvm::seq(rankOf(tensor)),
                                  [&](int64_t axis) { return sizes.originOf(tensor, axis); });
  }

  /// The shape of `result`, whose dynamic sizes are `given`, told without `result` itself.
  Extents ownShape(Value result, ValueRange given) {
    auto next = given.begin();
    return llvm::map_to_vector<4>(typeOf(result).getShape(), [&](int64_t size) {
      return ShapedType::isDynamic(size) ? sizes.originOf(Extent::of(*next++))
                                         : Extent::constant(size);
    });
  }

  // Sizes.

  /// `message` has a place for each of the two sizes.
  void checkEqual(Extent lhs, Extent rhs, const Twine &message) {
    lhs = sizes.originOf(lhs);
    rhs = sizes.originOf(rhs);
    if (lhs == rhs)
      return;
    Value left = valueOf(lhs), right = valueOf(rhs);
    require(Fault::Value, b.compare(Comparison::Eq, left, right), message, {left, right});
  }

  void checkOneShape(ValueRange tensors, StringRef what, ArrayRef<int64_t> except = {},
                     StringRef fix = "") {
    for (Value other : tensors.drop_front())
      for (int64_t axis : otherAxes(rankOf(other), except))
        checkEqual(Extent::of(tensors.front(), axis), Extent::of(other, axis),
                   what + " have sizes {} and {} on axis " + Twine(axis) + fix);
  }

  void checkNotNegative(ValueRange given) {
    for (Value size : given)
      if (ranges.of(size).least < 0)
        require(Fault::Value, compare(Comparison::Ge, size, 0), "size {} is negative", size);
  }

  /// The sizes of `shape` as values, and a format for them.
  std::pair<SmallVector<Value>, std::string> describe(ArrayRef<Extent> shape) {
    return {llvm::map_to_vector(shape, [&](Extent size) { return valueOf(size); }),
            "[" + llvm::join(SmallVector<StringRef>(shape.size(), "{}"), ", ") + "]"};
  }

  /// Memory bounds the axis of a tensor that has elements, which spares most broadcasts a check. A
  /// reshape takes nothing on trust, since a product that wrapped might pass for the right count.
  void checkCountable(ArrayRef<Extent> shape) {
    constexpr double kLimit = 0x1p62, kLongestStoredAxis = 0x1p40;
    double most = 1;
    for (Extent size : shape)
      most *= size.isAxis() && !isa<ReshapeOp>(subject)
                  ? kLongestStoredAxis
                  : static_cast<double>(ranges.ofSize(size).most);
    auto isFactor = [](Extent size) { return size != Extent::constant(1); };
    if (most < kLimit || llvm::count_if(shape, isFactor) < 2)
      return;
    // In floats the product does not wrap. A NaN comes of a zero, and passes.
    auto [values, format] = describe(shape);
    Value count = b.convert(values.front(), b.getF64Type());
    for (Value size : ArrayRef(values).drop_front())
      count = b.mul(count, b.convert(size, b.getF64Type()));
    Value tooMany = b.compare(Comparison::Ge, count, b.scalar(b.getF64Type(), kLimit));
    require(Fault::Value, b.unary<NotOp>(tooMany), "the size of shape " + format + " overflows",
            values);
  }

  void checkNewSizes(Value result, ValueRange given) {
    checkNotNegative(given);
    if (!given.empty())
      checkCountable(shapeOf(result));
  }

  void checkOp(CastOp op) {
    for (int64_t axis = 0; axis < rankOf(op); ++axis)
      checkEqual(Extent::of(op.getInput(), axis), Extent::of(op, axis),
                 "axis " + Twine(axis) + " has size {}, but must have size {}");
  }

  void checkOp(ReshapeOp op) {
    if (!mayRaise(op))
      return;
    Extents shape = ownShape(op, op.getSizes());
    checkNotNegative(op.getSizes());
    checkCountable(shape);
    auto [values, format] = describe(shape);
    Value from = b.valueOf(b.product(b.shapeOf(op.getInput())));
    Value to = b.valueOf(b.product(Sizes(values.begin(), values.end())));
    values.insert(values.begin(), from);
    require(Fault::Value, b.compare(Comparison::Eq, from, to),
            "cannot reshape {} elements into shape " + format, values);
  }

  void checkOp(ConcatOp op) { checkOneShape(op.getInputs(), "parts", op.getAxisAttr().getInt()); }

  void checkOp(DotOp op) {
    auto checkPairs = [&](StringRef what, ArrayRef<int64_t> left, ArrayRef<int64_t> right) {
      for (auto [l, r] : llvm::zip_equal(left, right))
        checkEqual(Extent::of(op.getLhs(), l), Extent::of(op.getRhs(), r),
                   what + " axes " + Twine(l) + " and " + Twine(r) + " have sizes {} and {}");
    };
    checkPairs("batch", op.getLhsBatch(), op.getRhsBatch());
    checkPairs("contracted", op.getLhsContract(), op.getRhsContract());
  }

  void checkOp(AppendOp op) {
    Extents list = shapeOf(op.getList()), rows = shapeOf(op.getRows());
    for (size_t axis = 1; axis < list.size(); ++axis) {
      if (list[axis] == rows[axis])
        continue;
      Value old = valueOf(list[axis]), added = valueOf(rows[axis]);
      Value isFirst = compare(Comparison::Eq, valueOf(list[0]), 0);
      require(Fault::Value, either(isFirst, b.compare(Comparison::Eq, old, added)),
              "rows have sizes {} and {} on axis " + Twine(axis - 1) +
                  "; pad them, or join them as they come with concat",
              {old, added});
    }
  }

  void checkOp(LoopOp loop) {
    Extent count = loop.getCounter() ? Extent::of(LoopSpec::of(loop).control) : Extent();
    for (auto [i, sequence] : llvm::enumerate(loop.getSequences())) {
      if (sizes.originOf(sequence, 0) == sizes.originOf(count))
        continue;
      checkEqual(Extent::of(sequence, 0), Extent::of(b.maxSizes(count.build(b), b.size(0))),
                 "sequence " + Twine(i) + " has {} rows, but the loop makes {} trips");
    }
  }

  // Elements.

  void checkElementwise(Operation *op) {
    checkOneShape(op->getOperands(), "operands", {},
                  "; a size known only at run time is not broadcast, even if it is 1: for a "
                  "static 1, write x[0][None] in place of x[:1]");
    if (!isa<FloorDivOp, ModOp, PowOp>(op) || !isInteger(elementOf(op->getResult(0))))
      return;
    Bounds bounds = ranges.of(op->getOperand(1));
    Value rhs = withoutRepeats(op->getOperand(1));
    if (isa<PowOp>(op) && bounds.least < 0) {
      Value least = b.reduceAll(Reduction::Min, rhs);
      require(Fault::Value, compare(Comparison::Ge, least, 0),
              "cannot raise an integer to the negative power {}", least);
    } else if (!isa<PowOp>(op) && bounds.contains(0)) {
      require(Fault::ZeroDivision, b.reduceAll(Reduction::Min, compare(Comparison::Ne, rhs, 0)),
              "integer division by zero");
    }
  }

  // Boxes and indices.

  bool provesFit(Extent extent, Size offset, Extent size, int64_t stride) {
    std::optional<int64_t> fixed = knownSize(offset);
    Bounds first = fixed ? Bounds{*fixed, *fixed} : ranges.of(cast<Value>(offset));
    __int128 count = ranges.ofSize(size).most, reach = (count - 1) * stride;
    if (count == 0 || (fixed == 0 && stride == 1 && size == extent) ||
        (count == 1 && first.least >= 0 && first.below == extent))
      return true;
    return first.least + std::min<__int128>(reach, 0) >= 0 &&
           first.most + std::max<__int128>(reach, 0) < ranges.ofSize(extent).least;
  }

  /// Whether a box fits on one axis. Where a term could wrap, another one is false.
  Value buildFit(Value extent, Value offset, Value size, int64_t stride) {
    Value startsInside = both(compare(Comparison::Ge, offset, 0), //
                              b.compare(Comparison::Lt, offset, extent));
    if (knownSize(size) == 1)
      return startsInside;
    Value room = stride < 0 ? offset : b.sub(b.sub(extent, offset), b.index(1));
    Value steps = b.valueOf(b.divSizes(room, b.size(std::abs(stride))));
    Value endsInside = b.compare(Comparison::Le, b.sub(size, b.index(1)), steps);
    return either(compare(Comparison::Eq, size, 0), both(startsInside, endsInside));
  }

  template <typename Op>
  void checkBox(Op op, Value whole, ArrayRef<Extent> part) {
    for (auto [axis, extent, mixed, size, stride] :
         llvm::enumerate(shapeOf(whole), op.getMixedOffsets(), part, op.getStrides())) {
      if (provesFit(extent, mixed, size, stride))
        continue;
      Value length = valueOf(extent), offset = b.valueOf(mixed), count = valueOf(size);
      Value fits = buildFit(length, offset, count, stride);
      std::string tail = outOfRange(axis);
      if (knownSize(count) == 1)
        require(Fault::Index, fits, "index {}" + tail, {offset, length});
      else
        require(Fault::Index, fits,
                "a slice of {} elements from {} with stride " + Twine(stride) + tail,
                {count, offset, length});
    }
  }

  static std::string outOfRange(size_t axis) {
    return " is out of range for axis " + std::to_string(axis) + " of size {}";
  }

  void checkOp(OverlapAddOp op) {
    int64_t axis = op.getAxisAttr().getInt(), stride = op.getStrideAttr().getInt();
    int64_t span =
        windowSpan(op.getInput().getType().getDimSize(axis + 1), op.getDilationAttr().getInt());
    checkNewSizes(op, op.getSizes());
    Extent extent = sizes.originOf(op, axis), windows = sizes.originOf(op.getInput(), axis);
    if (provesFit(extent, b.size(span - 1), windows, stride))
      return;
    Value length = valueOf(extent), count = valueOf(windows);
    require(Fault::Value, buildFit(length, b.index(span - 1), count, stride),
            "{} windows do not fit into a length of {}", {count, length});
  }

  template <typename Op>
  void checkIndices(Op op, Value whole) {
    for (auto [use, axis] : llvm::zip_equal(op.getIndicesMutable(), op.getAxes())) {
      Extent extent = sizes.originOf(whole, axis);
      Bounds bounds = ranges.of(use.get());
      __int128 shortest = ranges.ofSize(extent).least;
      bool mayBeHigh = bounds.most >= shortest && bounds.below != extent;
      bool mayBeLow = bounds.least < -shortest;
      if (!mayBeHigh && bounds.least >= 0)
        continue;
      Value length = valueOf(extent), distinct = withoutRepeats(use.get());
      if (mayBeHigh || mayBeLow) {
        Value worst = b.reduceAll(Reduction::Max, distinct);
        Value fits = b.compare(Comparison::Lt, worst, length);
        if (mayBeLow) {
          Value least = b.reduceAll(Reduction::Min, distinct);
          worst = least == worst ? worst : b.select(fits, least, worst);
          fits = both(fits, b.compare(Comparison::Ge, least, b.unary<NegOp>(length)));
        }
        require(Fault::Index, fits, "index {}" + outOfRange(axis), {worst, length});
      }
      if (bounds.least < 0) {
        Value isNegative = compare(Comparison::Lt, use.get(), 0);
        use.set(b.select(isNegative, b.add(use.get(), length), use.get()));
      }
    }
  }

  void checkOp(ScatterOp op) {
    checkOneShape(op.getIndices(), "indices");
    Extents picked = shapeOf(op.getIndices().front());
    for (int64_t axis : otherAxes(rankOf(op.getBase()), op.getAxes()))
      picked.push_back(Extent::of(op.getBase(), axis));
    for (auto [axis, given, wanted] : llvm::enumerate(shapeOf(op.getUpdate()), picked))
      checkEqual(given, wanted,
                 "the update has size {} on axis " + Twine(axis) + ", but must have size {}");
    checkIndices(op, op.getBase());
  }

  Operation *subject;
  Builder b;
  SizeAnalysis &sizes;
  const Ranges &ranges;
};

} // namespace

std::string messagePrefix(Operation *op) {
  StringRef name = userOpNameOf(op->getLoc());
  std::string prefix;
  for (char c : name.empty() ? op->getName().stripDialect() : name)
    prefix.append(c == '{' || c == '}' ? 2 : 1, c);
  return prefix + ": ";
}

void insertChecks(Operation *op, SizeAnalysis &sizes, const Ranges &ranges) {
  Checker(op, sizes, ranges).check(op);
}

} // namespace mlir::graph
