#include "passes/transforms/Emit.h"

namespace mlir::graph {

Axes axisRange(int64_t begin, int64_t end) { return llvm::to_vector(llvm::seq(begin, end)); }

bool holdsFloats(Value value) {
  return isa<RankedTensorType>(value.getType()) && isFloat(elementOf(value));
}

double pessimisticBytes(Value tensor) {
  constexpr int64_t largeSize = 1 << 16;
  auto bytes = static_cast<double>(byteWidth(elementOf(tensor)));
  for (int64_t size : typeOf(tensor).getShape())
    bytes *= static_cast<double>(ShapedType::isDynamic(size) ? largeSize : size);
  return bytes;
}

SmallVector<OpOperand *> capturingUses(Operation *op) {
  SmallVector<OpOperand *> uses;
  op->walk([&](Operation *inner) {
    for (OpOperand &use : inner->getOpOperands())
      if (inner != op && !isDefinedIn(use.get(), op))
        uses.push_back(&use);
  });
  return uses;
}

Value zerosLike(Builder &b, Value tensor) {
  return b.castTo(b.fullLike(tensor, 0), typeOf(tensor));
}

Value flip(Builder &b, Value input, int64_t axis) {
  Size length = b.sizeOf(input, axis);
  return b.sliceAxis(input, axis, b.subSizes(length, b.size(1)), length, -1);
}

Sizes mixedShape(Builder &b, RankedTensorType type, ValueRange dynamicSizes) {
  Sizes shape;
  auto next = dynamicSizes.begin();
  for (int64_t size : type.getShape())
    shape.push_back(ShapedType::isDynamic(size) ? Size(*next++) : b.size(size));
  return shape;
}

Value restoreSizes(Builder &b, Value stack, Value like) {
  if (ShapedType::isDynamicShape(typeOf(stack).getShape().drop_front()))
    stack = b.reshape(stack, b.shapeOf(like));
  return b.castTo(stack, typeOf(like));
}

DotLabels DotLabels::of(DotOp dot) {
  DotLabels labels{Axes(rankOf(dot.getLhs())), Axes(rankOf(dot.getRhs())),
                   axisRange(0, rankOf(dot))};
  int64_t next = 0;
  for (auto [left, right] : llvm::zip(dot.getLhsBatch(), dot.getRhsBatch()))
    labels.lhs[left] = labels.rhs[right] = next++;
  for (int64_t axis : dot.getLhsFree())
    labels.lhs[axis] = next++;
  for (int64_t axis : dot.getRhsFree())
    labels.rhs[axis] = next++;
  for (auto [left, right] : llvm::zip(dot.getLhsContract(), dot.getRhsContract()))
    labels.lhs[left] = labels.rhs[right] = next++;
  return labels;
}

/// The labels of the axes of `dot(lhs, rhs)`.
static Axes naturalOrder(const DotLabels &labels) {
  Axes order;
  for (int64_t label : labels.result)
    if (llvm::is_contained(labels.lhs, label) && llvm::is_contained(labels.rhs, label))
      order.push_back(label);
  for (int64_t label : llvm::concat<const int64_t>(labels.lhs, labels.rhs))
    if (llvm::is_contained(labels.result, label) && !llvm::is_contained(order, label))
      order.push_back(label);
  return order;
}

static int64_t axisOf(ArrayRef<int64_t> labels, int64_t label) {
  return llvm::find(labels, label) - labels.begin();
}

Value contract(Builder &b, Value lhs, Value rhs, const DotLabels &labels) {
  Axes order = naturalOrder(labels);
  DotLabels swapped{labels.rhs, labels.lhs, labels.result};
  if (order != labels.result && naturalOrder(swapped) == labels.result)
    return contract(b, rhs, lhs, swapped);

  Axes lhsBatch, rhsBatch, lhsContract, rhsContract, permutation;
  for (int64_t label : labels.result) {
    permutation.push_back(axisOf(order, label));
    if (llvm::is_contained(labels.lhs, label) && llvm::is_contained(labels.rhs, label)) {
      lhsBatch.push_back(axisOf(labels.lhs, label));
      rhsBatch.push_back(axisOf(labels.rhs, label));
    }
  }
  for (int64_t label : labels.lhs)
    if (!llvm::is_contained(labels.result, label)) {
      lhsContract.push_back(axisOf(labels.lhs, label));
      rhsContract.push_back(axisOf(labels.rhs, label));
    }
  return b.transpose(b.dot(lhs, rhs, lhsContract, rhsContract, lhsBatch, rhsBatch), permutation);
}

RematOp buildRemat(Builder &b, function_ref<SmallVector<Value>()> body) {
  // The result types are known only once the body is there.
  auto draft = RematOp::create(b, TypeRange());
  b.createBlock(&draft.getBody());
  SmallVector<Value> results = body();
  YieldOp::create(b, results);
  b.setInsertionPointAfter(draft);
  auto remat = RematOp::create(b, draft.getLoc(), ValueRange(results).getTypes());
  remat.getBody().takeBody(draft.getBody());
  draft.erase();
  return remat;
}

OwningOpRef<func::FuncOp> startFunction(func::FuncOp source, StringRef suffix) {
  auto function = func::FuncOp::create(source.getLoc(), (source.getName() + suffix).str(),
                                       FunctionType::get(source.getContext(), {}, {}));
  function.addEntryBlock();
  return function;
}

void finishFunction(func::FuncOp function, ArrayRef<Value> results) {
  Block &block = function.front();
  auto b = OpBuilder::atBlockEnd(&block);
  func::ReturnOp::create(b, function.getLoc(), results);
  function.setType(b.getFunctionType(block.getArgumentTypes(), ValueRange(results).getTypes()));
}

} // namespace mlir::graph
