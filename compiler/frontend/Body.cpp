#include "compiler/frontend/Body.h"

#include "dialect/Regions.h"
#include "dialect/Sizes.h"
#include "runtime/Limits.h"

#include "mlir/Transforms/RegionUtils.h"

namespace graphjit::detail {

Body::Body(Trace &trace, Kind kind)
    : kind(kind), parent(trace.innermost), frame(std::make_shared<Frame>(&trace)), trace(trace) {
  unsigned depth = 1;
  for (const Body *outer = parent; outer; outer = outer->parent)
    ++depth;
  limits::nesting.require<ValueError>(depth);
  scaffold = ir::RematOp::create(trace.builder(), mlir::TypeRange());
  scaffold->getRegion(0).emplaceBlock();
  enter();
}

Body::~Body() {
  if (frame->open)
    leave();
  scaffold->erase();
}

void Body::enter() {
  frame->open = true;
  trace.innermost = this;
  trace.insertion.setInsertionPointToEnd(&block());
}

void Body::leave() {
  frame->open = false;
  trace.innermost = parent;
  trace.insertion.setInsertionPointToEnd(scaffold->getBlock());
}

Tensor Body::addArgument(const Type &type) {
  return trace.tensor(block().addArgument(type.toMlir(trace.context()), scaffold->getLoc()),
                      type.weak);
}

void Body::yield(ValueRange values) {
  ir::YieldOp::create(trace.builder(), values);
  leave();
}

/// A copy of `value` outside the body, or null.
Value Body::hoist(Value value, OuterSize sizeOfArgument) {
  mlir::IRMapping outer;
  auto isPending = [&](Value inner) {
    return ir::isDefinedIn(inner, scaffold) && !outer.contains(inner);
  };
  // With a stack of its own, since chains of ops can be long.
  for (SmallVector<Value> stack{value}; isPending(value);) {
    mlir::Operation *op = stack.back().getDefiningOp();
    if (!op || op->getNumRegions() != 0 || !mlir::isPure(op))
      return {};
    ir::Builder &builder = trace.builder();
    auto dim = llvm::dyn_cast<ir::DimOp>(op);
    auto needed = llvm::find_if(op->getOperands(), isPending);
    auto argument = dim ? llvm::dyn_cast<mlir::BlockArgument>(dim.getInput()) : nullptr;
    if (argument && argument.getOwner() == &block()) {
      ir::Size size = sizeOfArgument(argument, dim.getAxisAttr().getInt());
      if (!size)
        return {};
      outer.map(stack.pop_back_val(), builder.valueOf(size));
    } else if (auto cond = dim ? dim.getInput().getDefiningOp<ir::CondOp>() : nullptr) {
      // The first arm stands for all. Where they differ, what is made in this shape fails a check.
      mlir::Region &arm = cond->getRegion(0);
      ir::Builder inner(&arm.front().back());
      Value result =
          ir::yieldedBy(arm)[llvm::cast<mlir::OpResult>(dim.getInput()).getResultNumber()];
      Value size =
          hoist(inner.valueOf(inner.sizeOf(result, dim.getAxisAttr().getInt())), sizeOfArgument);
      if (!size)
        return {};
      outer.map(stack.pop_back_val(), size);
    } else if (needed != op->operand_end()) {
      stack.push_back(*needed);
    } else {
      builder.clone(*op, outer);
      stack.pop_back();
    }
  }
  return outer.lookupOrDefault(value);
}

std::optional<Shape> Body::outerShapeOf(const Tensor &x, OuterSize sizeOfArgument) {
  enter();
  ir::Sizes sizes = trace.builder().shapeOf(trace.valueOf(x));
  leave();
  Shape shape;
  for (ir::Size size : sizes) {
    if (auto value = llvm::dyn_cast<Value>(size))
      size = hoist(value, sizeOfArgument);
    if (!size)
      return std::nullopt;
    // It may be computed for a body that does not run, as `n - 1` for an `n` of 0.
    bool isAxis = ir::Extent::of(size).isAxis();
    shape.push_back(isAxis ? trace.size(size) : trace.size(size).at_least(0));
  }
  return shape;
}

SmallVector<Value> Body::moveInto(ir::Builder &builder, ValueRange arguments) {
  for (auto [own, given] : llvm::zip_equal(block().getArguments(), arguments))
    own.replaceAllUsesWith(given);
  SmallVector<Value> yielded(block().back().getOperands());
  block().back().erase();
  builder.getBlock()->getOperations().splice(builder.getInsertionPoint(), block().getOperations());
  return yielded;
}

void Body::moveInto(mlir::Region &region) { region.takeBody(scaffold->getRegion(0)); }

mlir::OwningOpRef<mlir::func::FuncOp> Body::outline(llvm::SetVector<Value> &captures) {
  mlir::Region &region = scaffold->getRegion(0);
  llvm::SetVector<Value> used;
  mlir::getUsedValuesDefinedAbove(region, region, used);

  // Constants are copied in, where transforms can see them.
  mlir::IRMapping inside;
  auto builder = mlir::OpBuilder::atBlockBegin(&block());
  for (Value value : used) {
    if (auto constant = value.getDefiningOp<ir::ConstantOp>())
      builder.clone(*constant, inside);
    else
      captures.insert(value);
  }
  for (Value value : captures)
    inside.map(value, block().addArgument(value.getType(), value.getLoc()));
  block().walk([&](mlir::Operation *op) {
    for (mlir::OpOperand &operand : op->getOpOperands())
      operand.set(inside.lookupOrDefault(operand.get()));
  });

  mlir::Operation &yield = block().back();
  builder.setInsertionPoint(&yield);
  mlir::func::ReturnOp::create(builder, yield.getLoc(), yield.getOperands());
  auto function = mlir::func::FuncOp::create(
      scaffold->getLoc(), "body",
      builder.getFunctionType(block().getArgumentTypes(), yield.getOperandTypes()));
  yield.erase();
  moveInto(function.getBody());
  return function;
}

} // namespace graphjit::detail
