#include "dialect/Regions.h"
#include "dialect/Shapes.h"
#include "dialect/Sizes.h"
#include "passes/lower/Passes.h"

namespace mlir::graph {

#define GEN_PASS_DEF_LOWERLOOPSPASS
#include "passes/lower/Passes.h.inc"

namespace {

/// The carry that becomes a stack.
struct Stack {
  Value init;
  /// Rows are appended in the order of the trips, rather than set by the counter.
  bool isList;
};

Stack startStack(Builder &b, LoopOp loop, Value stack, Value row, SizeAnalysis &sizes) {
  bool isKnown = loop.getCounter() && llvm::none_of(llvm::seq(rankOf(row)), [&](int64_t axis) {
                   return sizes.originOf(row, axis).isDefinedIn(loop);
                 });
  if (!isKnown)
    return {b.emptyList(typeOf(row)), true};
  Sizes shape;
  for (int64_t axis = 0; axis < rankOf(stack); ++axis) {
    Extent size = Extent::of(stack, axis);
    // A size may be negative here, if it is the first trip that checks it.
    auto clamped = [&](Extent part) {
      return part.isAxis() ? part.build(b) : b.maxSizes(part.build(b), b.size(0));
    };
    shape.push_back(size.isConstant() ? size.build(b) : b.valueOf(sizes.compute(b, size, clamped)));
  }
  return {b.empty(elementOf(stack), shape), false};
}

/// Builds the `while` for one loop. Its carries are the counter if any, the old carries, and the
/// stacks.
class Lowering {
public:
  Lowering(LoopOp loop, ArrayRef<Stack> stacks)
      : b(loop), loop(loop), old(LoopSpec::of(loop)), stacks(stacks) {}

  void run() {
    LoopSpec spec{.kind = LoopSpec::Kind::While, .control = old.control};
    if (loop.getCounter()) {
      zero = b.index(0);
      one = b.index(1);
      count = b.valueOf(old.control);
      spec.control = b.compare(Comparison::Lt, zero, count);
      spec.inits.push_back(old.reverse ? b.sub(count, one) : zero);
    }
    spec.inits.append(old.inits);
    for (const Stack &stack : stacks)
      spec.inits.push_back(stack.init);

    LoopOp lowered = b.loop(spec, [&](const Trip &trip) { return makeTrip(trip.carries); });
    if (old.kind == LoopSpec::Kind::Map)
      lowered->setAttr(kParallelAttr, b.getUnitAttr());
    SmallVector<Value> results = lowered->getResults().take_back(loop->getNumResults());
    for (auto [result, stack, original] : llvm::zip_equal(
             MutableArrayRef(results).take_back(stacks.size()), stacks, loop.getStacks()))
      result = b.castTo(stack.isList && old.reverse ? reversed(result) : result, typeOf(original));
    loop->replaceAllUsesWith(results);
    loop->erase();
  }

private:
  Trip makeTrip(ArrayRef<Value> carries) {
    Value counter = count ? carries.front() : Value();
    SmallVector<Value> arguments(carries.drop_back(stacks.size()));
    for (Value sequence : old.sequences)
      arguments.push_back(b.row(sequence, counter));
    if (Block *body = b.getInsertionBlock(); isa<PollOp>(loop.getBlock().front()))
      loop.getBlock().front().moveBefore(body, body->begin());
    SmallVector<Value> yielded = moveBlock(b, loop.getBlock(), arguments);

    Trip next;
    ArrayRef<Value> values = yielded;
    if (!counter)
      next.control = values.consume_front();
    next.carries.assign(values.drop_back(stacks.size()));
    for (auto [stack, sofar, row] :
         llvm::zip_equal(stacks, carries.take_back(stacks.size()), values.take_back(stacks.size())))
      next.carries.push_back(stack.isList ? b.append(sofar, b.expand(row, 0))
                                          : b.updateRow(Update::Set, sofar, row, counter));
    if (counter) {
      counter = old.reverse ? b.sub(counter, one) : b.add(counter, one);
      next.control = old.reverse ? b.compare(Comparison::Ge, counter, zero)
                                 : b.compare(Comparison::Lt, counter, count);
      next.carries.insert(next.carries.begin(), counter);
    }
    return next;
  }

  Value reversed(Value list) {
    Size length = b.sizeOf(list, 0);
    return b.sliceAxis(list, 0, b.subSizes(length, one), length, -1);
  }

  Builder b;
  LoopOp loop;
  LoopSpec old;
  ArrayRef<Stack> stacks;
  /// Null for a `while`.
  Value count, zero, one;
};

struct LowerLoops : impl::LowerLoopsPassBase<LowerLoops> {
  using Base::Base;

  void runOnOperation() override {
    // All stacks are started before any loop is erased, which would end the analysis.
    SizeAnalysis sizes(getOperation());
    SmallVector<std::pair<LoopOp, SmallVector<Stack>>> plans;
    getOperation().walk([&](LoopOp loop) {
      if (isa<MapOp>(*loop) && keepMaps)
        return;
      if (auto plain = dyn_cast<WhileOp>(*loop); plain && loop.getStacks().empty())
        return plain.setCheckpoint(false);
      Builder builder(loop);
      SmallVector<Stack> &stacks = plans.emplace_back(loop, SmallVector<Stack>()).second;
      for (auto [stack, row] : llvm::zip_equal(loop.getStacks(), loop.getYieldedRows()))
        stacks.push_back(startStack(builder, loop, stack, row, sizes));
    });
    for (auto &[loop, stacks] : plans)
      Lowering(loop, stacks).run();
  }
};

} // namespace
} // namespace mlir::graph
