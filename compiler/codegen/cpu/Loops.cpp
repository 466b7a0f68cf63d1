#include "compiler/codegen/cpu/Loops.h"

namespace mlir::graph {

Index spread(Emitter &e, Index index, const Loop &loop, Int start, Int count) {
  SmallVector<int64_t> box{count.isConstant() ? count.constant : loop.step};
  llvm::append_range(box, llvm::make_second_range(loop.inner));
  Index lanes = Index::whole(box);
  index.coords[loop.axis] = add(e, lanes.coords[0], start);
  for (auto [axis, coord] :
       llvm::zip(llvm::make_first_range(loop.inner), llvm::drop_begin(lanes.coords)))
    index.coords[axis] = coord;
  index.lanes = lanes.lanes;
  if (!count.isConstant() && loop.step > 1) {
    int64_t width = index.lanes.width;
    index.lanes.mask = LLVM::ICmpOp::create(e, LLVM::ICmpPredicate::slt,
                                            materialize(e, lanes.coords[0], width, e.getI32Type()),
                                            materialize(e, count, width, e.getI32Type()));
  }
  return index;
}

Values emitNest(Emitter &e, ArrayRef<Loop> loops, const Index &index, ValueRange state,
                NestBody body) {
  if (loops.empty())
    return body(index, state);
  const Loop &loop = loops.front();
  auto trip = [&](Int start, Int count, ValueRange current) {
    Index next = index;
    if (loop.isVector())
      next = spread(e, index, loop, start, count);
    else
      next.coords[loop.axis] = start;
    return emitNest(e, loops.drop_front(), next, current, body);
  };

  Int whole = e.div(loop.size, loop.step);
  Range trips = loop.trips.value_or(Range{0, whole});
  Int rest = e.rem(loop.size, loop.step);
  Values result = e.forRange(
      trips.begin, rest.is(0) || !loop.trips ? trips.end : e.min(trips.end, whole), state,
      [&](Int i, ValueRange current) { return trip(e.mul(i, loop.step), loop.step, current); },
      loop.unrollUpTo);
  if (rest.is(0))
    return result;

  // A static tail is a narrower vector, and a dynamic one is masked or goes position by position.
  Value hasTail = loop.trips          ? e.less(whole, trips.end)
                  : rest.isConstant() ? Value()
                                      : e.less(0, rest);
  Int start = e.mul(whole, loop.step);
  return e.when(hasTail, result, [&] {
    if (rest.isConstant() || loop.inner.empty())
      return trip(start, rest, result);
    return e.forRange(start, loop.size, result,
                      [&](Int position, ValueRange current) { return trip(position, 1, current); });
  });
}

void emitNest(Emitter &e, ArrayRef<Loop> loops, const Index &index,
              function_ref<void(const Index &)> body) {
  emitNest(e, loops, index, {}, [&](const Index &at, ValueRange) {
    body(at);
    return Values();
  });
}

} // namespace mlir::graph
