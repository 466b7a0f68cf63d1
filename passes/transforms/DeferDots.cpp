#include "passes/transforms/DeferDots.h"

#include "dialect/Shapes.h"

namespace mlir::graph {
namespace {

struct Term {
  unsigned carry;
  AddOp add;
  /// Null unless the product is transposed before it is added.
  TransposeOp transpose;
  DotOp dot;
};

/// The dots that are added to a carry whose running value nothing else sees.
SmallVector<Term> findTerms(LoopOp loop, unsigned carry) {
  SmallVector<Term> terms;
  Value sum = loop.getCarryArgs()[carry];
  while (sum.hasOneUse() && sum != loop.getYieldedCarries()[carry]) {
    auto add = dyn_cast<AddOp>(*sum.user_begin());
    if (!add || add.getLhs() != sum || add->getParentOp() != loop)
      return {};
    auto transpose = add.getRhs().getDefiningOp<TransposeOp>();
    auto dot = (transpose ? transpose.getInput() : add.getRhs()).getDefiningOp<DotOp>();
    if (dot && dot->hasOneUse() && add.getRhs().hasOneUse())
      terms.push_back({carry, add, transpose, dot});
    sum = add;
  }
  return sum.hasOneUse() ? terms : SmallVector<Term>();
}

/// A product this deep is efficient as it is, and its operands are still in the cache.
bool isDeep(DotOp dot) {
  constexpr int64_t enough = 48;
  Shape summed = pickAxes(dot.getLhs().getType().getShape(), dot.getLhsContract());
  return ShapedType::isStaticShape(summed) && ShapedType::getNumElements(summed) >= enough;
}

bool isViewOfRow(LoopOp loop, Value value) {
  while (isa_and_present<ReshapeOp, TransposeOp, SliceOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return llvm::is_contained(loop.getRowArgs(), value);
}

} // namespace

void deferDots(LoopOp loop) {
  constexpr double maxGrowth = 4;
  double budget = 0;
  for (Value row : loop.getRowArgs())
    budget += typeOf(row).hasStaticShape() ? maxGrowth * pessimisticBytes(row) : 0;

  SmallVector<Term> terms;
  SetVector<Value> stacked;
  auto isAvailable = [&](Value v) {
    return llvm::is_contained(loop.getRowArgs(), v) || stacked.contains(v);
  };
  auto canStack = [&](Value v) { return isDefinedIn(v, loop) && typeOf(v).hasStaticShape(); };
  for (unsigned carry : llvm::seq(loop.getNumCarries()))
    for (Term term : findTerms(loop, carry)) {
      OperandRange operands = term.dot->getOperands();
      SmallVector<Value> missing(llvm::make_filter_range(operands, std::not_fn(isAvailable)));
      double bytes = llvm::sum_of(llvm::map_range(missing, pessimisticBytes));
      if (bytes > budget || isDeep(term.dot) || !llvm::all_of(operands, canStack) ||
          llvm::none_of(operands, [&](Value v) { return isViewOfRow(loop, v); }))
        continue;
      budget -= bytes;
      stacked.insert_range(missing);
      terms.push_back(term);
    }
  if (terms.empty())
    return;

  loop = extendLoop(loop, {}, {}, [&](Builder &, const Trip &) {
    return Trip{{}, {}, SmallVector<Value>(stacked.getArrayRef())};
  });
  IRMapping whole;
  whole.map(stacked, loop.getStacks().take_back(stacked.size()));
  whole.map(loop.getRowArgs(), loop.getSequences());

  for (auto [carry, add, transpose, dot] : terms) {
    Builder b(dot);
    b.setInsertionPointAfter(loop);
    constexpr int64_t trips = -1;
    DotLabels labels = DotLabels::of(dot);
    labels.lhs.insert(labels.lhs.begin(), trips);
    labels.rhs.insert(labels.rhs.begin(), trips);
    if (transpose)
      labels.result = Axes(transpose.getPermutation());
    Value total = contract(b, whole.lookup(dot.getLhs()), whole.lookup(dot.getRhs()), labels);

    add.replaceAllUsesWith(add.getLhs());
    add.erase();
    if (transpose)
      transpose.erase();
    dot.erase();

    Value result = loop.getCarryResults()[carry];
    auto start = dyn_cast_if_present<FloatAttr>(knownElement(loop.getInits()[carry]));
    if (start && start.getValue().isZero() &&
        loop.getYieldedCarries()[carry] == loop.getCarryArgs()[carry]) {
      result.replaceAllUsesWith(total);
    } else {
      auto sum = AddOp::create(b, result, total);
      result.replaceAllUsesExcept(sum, sum);
    }
  }
}

} // namespace mlir::graph
