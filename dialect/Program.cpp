#include "dialect/Program.h"

#include "dialect/Ops.h"
#include "runtime/Limits.h"

namespace mlir::graph {

namespace limits = graphjit::limits;

static LogicalResult verifyLimit(Operation *op, const limits::Limit &limit, size_t count) {
  return limit.admits(count) ? success() : emitError(op->getLoc(), limit.refusal());
}

static LogicalResult verifyRanks(Operation *op, TypeRange types) {
  for (Type type : types) {
    auto variable = dyn_cast<VariableType>(type);
    auto tensor = variable ? variable.getValueType() : dyn_cast<RankedTensorType>(type);
    if (tensor && failed(verifyLimit(op, limits::stored_rank, tensor.getRank())))
      return failure();
  }
  return success();
}

static LogicalResult verifySignature(func::FuncOp function) {
  if (failed(verifyRanks(function, function.getArgumentTypes())))
    return failure();
  auto isTensor = [](Type type) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    return tensor && isElementType(tensor.getElementType());
  };
  for (auto [i, type] : llvm::enumerate(function.getArgumentTypes())) {
    auto variable = dyn_cast<VariableType>(type);
    Type tensor = variable ? variable.getValueType() : type;
    if (!isTensor(tensor) || (variable && isHandle(variable.getValueType().getElementType())))
      return function.emitOpError("takes tensors of booleans or numbers and variables of those")
             << ", but argument " << i << " is " << type;
    if (failed(verifyPlainTensor(function, tensor)))
      return failure();
  }
  // Every result is an argument or comes from a graph op, so only a variable can slip through.
  for (auto [i, type] : llvm::enumerate(function.getResultTypes()))
    if (!isTensor(type))
      return function.emitOpError("returns tensors, but result ") << i << " is " << type;
  return success();
}

static LogicalResult verifyBlock(Block &block, unsigned depth) {
  if (failed(verifyLimit(block.getParentOp(), limits::stored_nesting, depth)))
    return failure();
  for (Operation &op : block) {
    if (!isa_and_present<GraphDialect>(op.getDialect()) && !isa<func::ReturnOp>(op))
      return op.emitOpError("is not a graph op, and cannot be part of a program");
    if (failed(verifyRanks(&op, op.getResultTypes())))
      return failure();
    for (Region &region : op.getRegions())
      for (Block &inner : region)
        if (failed(verifyBlock(inner, depth + 1)))
          return failure();
  }
  return success();
}

LogicalResult verifyProgram(func::FuncOp function) {
  if (!function.getBody().hasOneBlock())
    return function.emitOpError("needs a body of one block");
  return success(succeeded(verifySignature(function)) &&
                 succeeded(verifyBlock(function.front(), 0)));
}

} // namespace mlir::graph
