// Verifiers of the ops that the runtime library carries out, and of the use of handles.

#include "dialect/Ops.h"

namespace mlir::graph {

LogicalResult verifyHandles(Operation *op) {
  if (llvm::none_of(op->getOperandTypes(), holdsHandles) &&
      llvm::none_of(op->getResultTypes(), holdsHandles))
    return success();
  auto mode = op->getAttrOfType<UpdateAttr>("mode");
  if (op->hasTrait<Remap>() || op->hasTrait<CallsHost>() || op->getNumRegions() != 0 ||
      (mode && mode.getValue() == Update::Set) ||
      isa<SelectOp, GatherOp, AppendOp, EmptyOp, DimOp, YieldOp, NameOp, StopGradientOp, BarrierOp,
          PrintOp, CheckOp, CallbackOp>(op))
    return success();
  return op->emitOpError("cannot compute with strings or resources, which may only be moved");
}

LogicalResult ParseFeatureOp::verify() {
  RankedTensorType type = getValues().getType();
  Type element = type.getElementType();
  if (!isString(element) && !element.isF32() && !isIndex(element))
    return emitOpError("gives strings, f32 or i64, not ") << element;
  if (getFallback() && (getLengths() || getFallback().getType() != type))
    return emitOpError("takes a fallback of the type of its values, and only without lengths");
  if (getLengths() && (type.getRank() == 0 || !type.isDynamicDim(0) ||
                       getLengths().getType().getShape() != ArrayRef(ShapedType::kDynamic)))
    return emitOpError("needs a dynamic number of steps, and a length for each");
  if (type.getNumDynamicDims() > (getLengths() ? 2 : 1))
    return emitOpError("can work out only one size of ") << type;
  return success();
}

LogicalResult DecodeRawOp::verify() {
  if (getType().getShape() != ArrayRef(ShapedType::kDynamic))
    return emitOpError("gives a vector of dynamic size, not ") << getType();
  return success();
}

LogicalResult DecodeImageOp::verify() {
  RankedTensorType type = getType();
  Type element = type.getElementType();
  if ((!element.isUnsignedInteger(8) && !element.isUnsignedInteger(16)) || type.getRank() != 3 ||
      !type.isDynamicDim(0) || !type.isDynamicDim(1) || type.getDimSize(2) == 0 ||
      type.getDimSize(2) > 4)
    return emitOpError("gives ?x?xC of ui8 or ui16 with C up to 4, not ") << type;
  if (getRatio() > 8 || !llvm::isPowerOf2_64(getRatio()))
    return emitOpError("takes a ratio of 1, 2, 4 or 8");
  return success();
}

LogicalResult ResizeOp::verify() {
  RankedTensorType from = getImages().getType();
  RankedTensorType to = getType();
  if (from.getRank() < 3 || to.getRank() != from.getRank() || !to.getElementType().isF32() ||
      (!from.getElementType().isF32() && !from.getElementType().isUnsignedInteger(8)) ||
      from.getShape().drop_back(3) != to.getShape().drop_back(3) ||
      from.getShape().back() != to.getShape().back())
    return emitOpError("changes the height and width of ui8 or f32 images and gives f32, so ")
           << from << " cannot become " << to;
  return success();
}

LogicalResult SaveCheckpointOp::verify() {
  if (getNames().size() != getValues().size())
    return emitOpError("has ") << getNames().size() << " names for " << getValues().size()
                               << " values";
  for (Value value : getValues())
    if (isHandle(elementOf(value)) && !isScalarOf<ResourceType>(value.getType()))
      return emitOpError("saves booleans, numbers and single iterators, not ") << value.getType();
  return success();
}

} // namespace mlir::graph
