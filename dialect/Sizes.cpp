#include "dialect/Sizes.h"

#include "dialect/KernelOps.h"
#include "dialect/Regions.h"
#include "dialect/Shapes.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::graph {

std::optional<int64_t> knownSize(Size size) {
  if (auto attribute = dyn_cast<Attribute>(size))
    return cast<IntegerAttr>(attribute).getInt();
  if (auto constant = cast<Value>(size).getDefiningOp<ConstantOp>())
    return constant.getElements().getSplatValue<APInt>().getSExtValue();
  return std::nullopt;
}

Extent Extent::of(Value tensor, int64_t axis) {
  int64_t size = typeOf(tensor).getDimSize(axis);
  return ShapedType::isDynamic(size) ? Extent{tensor, axis} : constant(size);
}

Extent Extent::of(Size size) {
  if (std::optional<int64_t> known = knownSize(size))
    return constant(*known);
  if (auto dim = cast<Value>(size).getDefiningOp<DimOp>())
    return of(dim.getInput(), dim.getAxisAttr().getInt());
  return {cast<Value>(size), -1};
}

bool Extent::isDefinedIn(Operation *op) const { return value && graph::isDefinedIn(value, op); }

Size Extent::build(Builder &builder) const {
  if (isConstant())
    return builder.size(index);
  return isAxis() ? DimOp::create(builder, value, index).getResult() : value;
}

namespace {

using Sources = SmallVector<Extent, 2>;

/// False while the body is being built or extended, when nothing is known of what it yields. The
/// loop that is being extended has then no body at all, and may still be used.
bool isComplete(LoopOp loop) {
  return !loop->getRegion(0).empty() && !loop.getBlock().empty() && isa<YieldOp>(loop.getYield()) &&
         loop.getYield()->getNumOperands() == loop->getNumResults() + (loop.getCounter() ? 0 : 1);
}

Sources carrySources(LoopOp loop, size_t carry, int64_t axis) {
  if (!isComplete(loop))
    return {};
  return {Extent::of(loop.getInits()[carry], axis),
          Extent::of(loop.getYieldedCarries()[carry], axis)};
}

Sources argumentSources(BlockArgument argument, int64_t axis) {
  Operation *parent = argument.getOwner()->getParentOp();
  if (auto custom = dyn_cast_if_present<CustomVjpOp>(parent))
    if (argument.getParentRegion() != &custom.getBackward())
      return {Extent::of(custom.getInputs()[argument.getArgNumber()], axis)};
  auto loop = dyn_cast_if_present<LoopOp>(parent);
  if (!loop)
    return {};
  size_t place = argument.getArgNumber() - (loop.getCounter() ? 1 : 0);
  if (place < loop.getNumCarries())
    return carrySources(loop, place, axis);
  return {Extent::of(loop.getSequences()[place - loop.getNumCarries()], axis + 1)};
}

Sources regionResultSources(OpResult result, int64_t axis) {
  Operation *op = result.getOwner();
  size_t place = result.getResultNumber();
  if (auto loop = dyn_cast<LoopOp>(op)) {
    if (place < loop.getNumCarries())
      return carrySources(loop, place, axis);
    if (axis > 0 || !loop.getCounter())
      return {};
    if (!loop.getSequences().empty())
      return {Extent::of(loop.getSequences().front(), 0)};
    // The size of an axis is not negative, so it is the number of trips.
    Extent count = Extent::of(LoopSpec::of(loop).control);
    return count.isAxis() ? Sources{count} : Sources{};
  }
  Sources sources;
  if (isa<CondOp, RematOp, CustomVjpOp>(op))
    for (Region &region : op->getRegions().take_front(isa<CondOp>(op) ? op->getNumRegions() : 1))
      sources.push_back(Extent::of(yieldedBy(region)[place], axis));
  return sources;
}

Sources resultSources(OpResult result, int64_t axis) {
  Operation *op = result.getOwner();
  if (op->getNumRegions() != 0)
    return regionResultSources(result, axis);
  ArrayRef<int64_t> shape = typeOf(result).getShape();
  auto from = [](Value tensor, int64_t axis) { return Sources{Extent::of(tensor, axis)}; };
  auto given = [](ValueRange sizes, ArrayRef<int64_t> before) {
    return Sources{Extent::of(sizes[llvm::count(before, ShapedType::kDynamic)])};
  };
  auto kept = [&](Value input, ArrayRef<int64_t> dropped, int64_t place) {
    return from(input, otherAxes(rankOf(input), dropped)[place]);
  };
  if (op->hasTrait<Elementwise>() ||
      isa<CastOp, UpdateSliceOp, ScatterOp, CumulativeOp, ArgsortOp, StopGradientOp, BarrierOp,
          MoveOp, SendOp, RecvOp, AllReduceOp, RankBroadcastOp>(op))
    return from(op->getOperand(0), axis);
  return llvm::TypeSwitch<Operation *, Sources>(op)
      .Case<IotaOp, EmptyOp, ReshapeOp, SliceOp>(
          [&](auto op) { return given(op.getSizes(), shape.take_front(axis)); })
      .Case([&](BroadcastOp op) {
        ArrayRef<int64_t> before = op.getAxes().take_while([&](int64_t a) { return a < axis; });
        return llvm::is_contained(op.getAxes(), axis)
                   ? given(op.getSizes(), pickAxes(shape, before))
                   : from(op.getInput(), axis - std::ssize(before));
      })
      .Case([&](TransposeOp op) { return from(op.getInput(), op.getPermutation()[axis]); })
      .Case([&](ConcatOp op) {
        return axis == op.getAxisAttr().getInt() ? Sources{} : from(op.getOperand(0), axis);
      })
      .Case([&](WindowsOp op) {
        int64_t split = op.getAxisAttr().getInt();
        return axis == split ? Sources{} : from(op.getInput(), axis < split ? axis : axis - 1);
      })
      .Case([&](OverlapAddOp op) {
        int64_t joined = op.getAxisAttr().getInt();
        return axis == joined ? given(op.getSizes(), {})
                              : from(op.getInput(), axis < joined ? axis : axis + 1);
      })
      .Case([&](GatherOp op) {
        Value indices = op.getIndices().front();
        return axis < rankOf(indices) ? from(indices, axis)
                                      : kept(op.getInput(), op.getAxes(), axis - rankOf(indices));
      })
      .Case([&](AllGatherOp op) { return axis == 0 ? Sources{} : from(op.getInput(), axis - 1); })
      .Case([&](AppendOp op) { return axis == 0 ? Sources{} : from(op.getRows(), axis); })
      .Case([&](ReduceOp op) { return kept(op.getInput(), op.getAxes(), axis); })
      .Case([&](ArgReduceOp op) { return kept(op.getInput(), op.getAxisAttr().getInt(), axis); })
      .Case([&](DotOp op) {
        SmallVector<int64_t> left(op.getLhsBatch());
        left.append(op.getLhsFree());
        return axis < std::ssize(left)
                   ? from(op.getLhs(), left[axis])
                   : from(op.getRhs(), op.getRhsFree()[axis - std::ssize(left)]);
      })
      .Default(Sources{});
}

/// The axis `size` always has the value of one of its sources. None means that it is a new size.
Sources sourcesOf(Extent size) {
  if (auto argument = dyn_cast<BlockArgument>(size.value))
    return argumentSources(argument, size.index);
  return resultSources(cast<OpResult>(size.value), size.index);
}

Operation *ownerOf(Value value) {
  Operation *op = value.getDefiningOp();
  return op ? op : value.getParentBlock()->getParentOp();
}

} // namespace

SizeAnalysis::SizeAnalysis(Operation *root) : steps(SIZE_MAX) {
  // A question that starts in the middle of a cycle gets a cautious answer. So ask about carries
  // first, the outer ones before the inner.
  root->walk<WalkOrder::PreOrder>([&](LoopOp loop) {
    for (Value carry : loop.getCarryArgs())
      for (int64_t axis = 0; axis < rankOf(carry); ++axis)
        originOf(carry, axis);
  });
}

Extent SizeAnalysis::find(Extent size) {
  SmallVector<Extent *> path;
  while (size.isAxis()) {
    auto link = earlier.find(size.key());
    if (link == earlier.end() || link->second == size)
      break;
    path.push_back(&link->second);
    size = link->second;
  }
  for (Extent *link : path)
    *link = size;
  return size;
}

void SizeAnalysis::decide(Extent merge) {
  // The merges inside the op may feed one another, as swapped carries do. If only one size enters
  // them all, it is the size of each.
  constexpr size_t kMaxGroup = 16;
  SmallVector<Extent> group{merge};
  std::optional<Extent> entering;
  for (size_t i = 0; i < group.size(); ++i) {
    Sources sources = group[i].isAxis() ? sourcesOf(group[i]) : Sources{};
    if (sources.empty() || group.size() > kMaxGroup)
      return;
    for (Extent source : sources) {
      source = find(source);
      if (llvm::is_contained(group, source) || source == entering)
        continue;
      if (source.isDefinedIn(ownerOf(merge.value)))
        group.push_back(source);
      else if (std::exchange(entering, source))
        return;
    }
  }
  if (entering)
    for (Extent member : group)
      earlier[member.key()] = *entering;
}

Extent SizeAnalysis::originOf(Extent size) {
  // A depth-first search with a stack of its own, since chains of ops can be long. A merge is on
  // it a second time, to be decided once its sources have been visited.
  SmallVector<std::pair<Extent, bool>> stack{{size, false}};
  while (!stack.empty()) {
    auto [top, isVisited] = stack.pop_back_val();
    if (isVisited) {
      decide(top);
      continue;
    }
    if (!top.isAxis() || steps == 0 || !earlier.try_emplace(top.key(), top).second)
      continue;
    --steps;
    Sources sources = sourcesOf(top);
    if (sources.size() == 1 && !sources.front().isDefinedIn(ownerOf(top.value)))
      earlier[top.key()] = sources.front();
    else if (!sources.empty())
      stack.emplace_back(top, true);
    for (Extent source : llvm::reverse(sources))
      stack.emplace_back(source, false);
  }
  return find(size);
}

bool SizeAnalysis::haveSameShape(Value lhs, Value rhs) {
  return rankOf(lhs) == rankOf(rhs) && llvm::all_of(llvm::seq(rankOf(lhs)), [&](int64_t axis) {
           return Extent::of(lhs, axis) == Extent::of(rhs, axis) ||
                  originOf(lhs, axis) == originOf(rhs, axis);
         });
}

Size SizeAnalysis::compute(Builder &builder, Extent origin, function_ref<Size(Extent)> sizeOf) {
  Operation *op = origin.value.getDefiningOp();
  int64_t axis = origin.index;
  if (auto concat = dyn_cast_if_present<ConcatOp>(op);
      concat && concat.getAxisAttr().getInt() == axis) {
    Size total = builder.size(0);
    for (Value input : concat.getInputs())
      total = builder.addSizes(total, sizeOf(Extent::of(input, axis)));
    return total;
  }
  if (auto windows = dyn_cast_if_present<WindowsOp>(op);
      windows && windows.getAxisAttr().getInt() == axis) {
    int64_t span = windowSpan(windows.getSizeAttr().getInt(), windows.getDilationAttr().getInt());
    Size slack = builder.subSizes(sizeOf(Extent::of(windows.getInput(), axis)), builder.size(span));
    Size last = builder.divSizes(slack, windows.getStrideAttr());
    return builder.maxSizes(builder.addSizes(last, builder.size(1)), builder.size(0));
  }

  auto loop = dyn_cast_if_present<LoopOp>(op);
  if (!loop || cast<OpResult>(origin.value).getResultNumber() < loop.getNumCarries())
    return {};
  Size control = LoopSpec::of(loop).control;
  if (axis == 0)
    return loop.getCounter() ? builder.maxSizes(control, builder.size(0)) : Size();
  if (!isComplete(loop))
    return {};
  size_t stack = cast<OpResult>(origin.value).getResultNumber() - loop.getNumCarries();
  Extent row = originOf(loop.getYieldedRows()[stack], axis - 1);
  if (row.isDefinedIn(loop))
    return {};
  // After no trips, the dynamic sizes of a stack are 0.
  if (std::optional<int64_t> count = loop.getCounter() ? knownSize(control) : std::nullopt)
    return *count > 0 ? sizeOf(row) : builder.size(0);
  Value zero = builder.index(0), ran = cast<Value>(control);
  if (loop.getCounter())
    ran = builder.compare(Comparison::Gt, ran, zero);
  return builder.select(ran, builder.valueOf(sizeOf(row)), zero);
}

/// Spells out no more than `formulas` formulas, which bounds the time and the recursion.
static Size buildSize(Builder &builder, SizeAnalysis &analysis, Extent size, size_t &formulas) {
  Extent origin = analysis.originOf(size);
  if (origin.isAxis() && formulas > 0) {
    --formulas;
    auto part = [&](Extent other) { return buildSize(builder, analysis, other, formulas); };
    if (Size computed = analysis.compute(builder, origin, part))
      return computed;
  }
  return origin.build(builder);
}

Size Builder::sizeOf(Value tensor, int64_t axis) {
  Extent extent = Extent::of(tensor, axis);
  if (extent.isConstant())
    return size(extent.index);
  SizeAnalysis analysis;
  size_t formulas = 8;
  return valueOf(buildSize(*this, analysis, extent, formulas));
}

SmallVector<Value> stacksWithSizes(Builder &builder, LoopOp loop, ArrayRef<Sizes> firstRows) {
  SmallVector<Value> stacks(loop.getStacks());
  for (auto [i, stack, row] : llvm::enumerate(stacks, loop.getYieldedRows())) {
    if (typeOf(row).hasStaticShape() || typeOf(stack).getDimSize(0) > 0)
      continue;
    SizeAnalysis analysis(/*steps=*/1024);
    Sizes shape{builder.sizeOf(stack, 0)};
    for (int64_t axis = 0; axis < rankOf(row); ++axis) {
      Extent origin = analysis.originOf(row, axis);
      Size size =
          origin.isDefinedIn(loop) ? builder.sizeOf(stack, axis + 1) : origin.build(builder);
      if (origin.isDefinedIn(loop) && i < firstRows.size() && !firstRows[i].empty()) {
        Value ran = builder.compare(Comparison::Gt, builder.valueOf(shape[0]), builder.index(0));
        size = builder.select(ran, builder.valueOf(size), builder.valueOf(firstRows[i][axis]));
      }
      shape.push_back(size);
    }
    stack = builder.castTo(builder.reshape(stack, shape), typeOf(stack));
  }
  return stacks;
}

void resolveDims(Operation *root) {
  SmallVector<DimOp> dims;
  root->walk([&](DimOp dim) { dims.push_back(dim); });
  if (dims.empty())
    return;
  SizeAnalysis analysis(root);
  // Each size is built once, where its origin is defined, so that it serves every use. A formula
  // asks for its parts with new `graph.dim` ops, which join the list.
  DenseMap<std::pair<Value, int64_t>, Value> built;
  for (size_t i = 0; i < dims.size(); ++i) {
    DimOp dim = dims[i];
    Builder builder(dim);
    Extent origin = analysis.originOf(Extent::of(dim.getResult()));
    if (!origin.isAxis()) {
      dim.replaceAllUsesWith(builder.valueOf(origin.build(builder)));
      continue;
    }
    Value &size = built[origin.key()];
    if (!size) {
      builder.setInsertionPointAfterValue(origin.value);
      Size computed = analysis.compute(builder, origin, [&](Extent part) {
        Size spelled = part.build(builder);
        if (part.isAxis())
          dims.push_back(cast<Value>(spelled).getDefiningOp<DimOp>());
        return spelled;
      });
      size = builder.valueOf(computed ? computed : origin.build(builder));
      // A formula that is just one of its parts is yet to be resolved, with all its uses.
      if (!dims.empty() && size == dims.back().getResult() && dims.back() != dim) {
        dim.replaceAllUsesWith(std::exchange(size, Value()));
        continue;
      }
    }
    dim.replaceAllUsesWith(size);
  }
  for (DimOp dim : dims)
    dim.erase();
}

} // namespace mlir::graph
