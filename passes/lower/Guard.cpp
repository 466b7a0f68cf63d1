#include "dialect/Regions.h"
#include "dialect/Shapes.h"
#include "passes/lower/Checks.h"
#include "passes/lower/Passes.h"

#include <limits>

namespace mlir::graph {

#define GEN_PASS_DEF_GUARDPASS
#include "passes/lower/Passes.h.inc"

namespace {

//===----------------------------------------------------------------------===//
// Stacks
//===----------------------------------------------------------------------===//

/// An axis of the rows of a stack.
struct RowAxis {
  size_t stack;
  int64_t axis;
};

SmallVector<RowAxis> axesThatMayVary(LoopOp loop, SizeAnalysis &sizes) {
  SmallVector<RowAxis> varying;
  for (auto [stack, row] : llvm::enumerate(loop.getYieldedRows()))
    for (int64_t axis = 0; axis < rankOf(row); ++axis)
      if (sizes.originOf(row, axis).isDefinedIn(loop))
        varying.push_back({stack, axis});
  return varying;
}

LoopOp asScan(LoopOp map) {
  LoopSpec spec = LoopSpec::of(map);
  spec.kind = LoopSpec::Kind::Scan;
  Builder builder(map);
  LoopOp scan = builder.loop(spec, [&](const Trip &trip) {
    SmallVector<Value> arguments{trip.control};
    arguments.append(trip.rows);
    return Trip{.rows = moveBlock(builder, map.getBlock(), arguments)};
  });
  map->replaceAllUsesWith(scan);
  map->erase();
  return scan;
}

/// Each trip compares its sizes with those of the last, which start as -1. So trips are no longer
/// independent.
void checkRows(LoopOp loop, ArrayRef<RowAxis> varying) {
  std::string prefix = messagePrefix(loop);
  const char *steps = isa<MapOp>(*loop) ? "lanes" : "trips";
  if (isa<MapOp>(*loop))
    loop = asScan(loop);
  Value none = Builder(loop).index(-1);
  SmallVector<Value> rows = loop.getYieldedRows();
  extendLoop(loop, SmallVector<Value>(varying.size(), none), {}, [&](Builder &b, const Trip &trip) {
    Trip next;
    for (auto [place, last] : llvm::zip_equal(varying, trip.carries)) {
      Value size = b.valueOf(b.sizeOf(rows[place.stack], place.axis));
      Value isFirst = b.compare(Comparison::Eq, last, none);
      b.check(Fault::Value, b.binary<OrOp>(isFirst, b.compare(Comparison::Eq, last, size)),
              prefix + "two " + steps + " give sizes {} and {} on axis " + Twine(place.axis) +
                  " of stacked result " + Twine(place.stack) + "; pad or mask to one shape",
              {last, size});
      next.carries.push_back(size);
    }
    return next;
  });
}

//===----------------------------------------------------------------------===//
// Single indices
//===----------------------------------------------------------------------===//

template <typename Op>
Sizes offsetsOf(Builder &builder, Op op, Value whole) {
  Sizes offsets(rankOf(whole), builder.size(0));
  for (auto [axis, index] : llvm::zip_equal(op.getAxes(), op.getIndices()))
    offsets[axis] = index;
  return offsets;
}

Sizes withUnitAxes(Builder &builder, Sizes shape, ArrayRef<int64_t> axes) {
  for (int64_t axis : axes)
    shape.insert(shape.begin() + axis, builder.size(1));
  return shape;
}

Value asSlice(Builder &b, GatherOp op) {
  Sizes kept;
  for (int64_t axis : otherAxes(rankOf(op.getInput()), op.getAxes()))
    kept.push_back(b.sizeOf(op.getInput(), axis));
  Sizes offsets = offsetsOf(b, op, op.getInput());
  return b.reshape(b.slice(op.getInput(), offsets, withUnitAxes(b, kept, op.getAxes())), kept);
}

Value asSlice(Builder &b, ScatterOp op) {
  Value box = b.reshape(op.getUpdate(), withUnitAxes(b, b.shapeOf(op.getUpdate()), op.getAxes()));
  return b.updateSlice(op.getMode(), op.getBase(), box, offsetsOf(b, op, op.getBase()));
}

template <typename Op>
void sliceSingleIndices(func::FuncOp function) {
  function.walk([](Op op) {
    if (rankOf(op.getIndices().front()) != 0)
      return;
    Builder builder(op);
    op.replaceAllUsesWith(asSlice(builder, op));
    op.erase();
  });
}

//===----------------------------------------------------------------------===//
// Polls
//===----------------------------------------------------------------------===//

/// Operations on elements that take a few milliseconds at most.
constexpr double kLittleWork = 1e7;
constexpr double kUnbounded = std::numeric_limits<double>::infinity();

/// Never zero, so that products stay numbers.
double countOf(ArrayRef<int64_t> shape) {
  double count = 1;
  for (int64_t size : shape)
    count *= ShapedType::isDynamic(size) ? kUnbounded : std::max(static_cast<double>(size), 1.0);
  return count;
}

double workOf(Operation *op) {
  auto elements = [](Value tensor) { return countOf(typeOf(tensor).getShape()); };
  if (isa<PrintOp, CallbackOp, InvokeOp, PublishOp, CommitOp>(op))
    return kUnbounded;
  if (!op->hasTrait<RaisesOnBadInput>())
    return 1;
  if (auto dot = dyn_cast<DotOp>(op))
    return elements(dot) *
           countOf(pickAxes(dot.getLhs().getType().getShape(), dot.getLhsContract()));
  if (isa<UpdateSliceOp, ScatterOp, AppendOp>(op))
    return elements(op->getOperand(1));
  return elements(isa<ReduceOp, ArgReduceOp, OverlapAddOp>(op) ? op->getOperand(0)
                                                               : op->getResult(0));
}

/// Returns the work of `op` and all that it holds.
double insertPolls(Operation *op) {
  double work = workOf(op);
  for (Region &region : op->getRegions())
    for (Operation &inner : region.front())
      work += insertPolls(&inner);
  auto loop = dyn_cast<LoopOp>(op);
  if (!loop)
    return work;
  for (Value row : llvm::concat<Value>(ValueRange(loop.getRowArgs()), loop.getYieldedRows()))
    work += countOf(typeOf(row).getShape());
  std::optional<int64_t> trips =
      loop.getCounter() ? knownSize(LoopSpec::of(loop).control) : std::nullopt;
  work *= trips ? std::max(static_cast<double>(*trips), 1.0) : kUnbounded;
  if (work >= kLittleWork && !isa<MapOp>(op) && !isa<PollOp>(loop.getBlock().front())) {
    OpBuilder builder = OpBuilder::atBlockBegin(&loop.getBlock());
    PollOp::create(builder, op->getLoc(), ValueRange(), nullptr);
  }
  return work;
}

struct Guard : impl::GuardPassBase<Guard> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    resolveDims(function);
    SizeAnalysis sizes(function);
    Ranges ranges(function, sizes);
    SmallVector<std::pair<LoopOp, SmallVector<RowAxis>>> ragged;
    function.walk([&](Operation *op) {
      insertChecks(op, sizes, ranges);
      if (auto loop = dyn_cast<LoopOp>(op))
        if (SmallVector<RowAxis> varying = axesThatMayVary(loop, sizes); !varying.empty())
          ragged.emplace_back(loop, std::move(varying));
    });

    // From here on ops are erased, which ends the analyses.
    for (auto &[loop, varying] : ragged)
      checkRows(loop, varying);
    sliceSingleIndices<GatherOp>(function);
    sliceSingleIndices<ScatterOp>(function);
    insertPolls(function);
  }
};

} // namespace
} // namespace mlir::graph
