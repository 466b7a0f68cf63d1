#include "dialect/KernelOps.h"

#include "llvm/ADT/TypeSwitch.h"

#define GET_OP_CLASSES
#include "dialect/KernelOps.cpp.inc"

namespace mlir::graph {

void GraphDialect::registerKernelOps() {
  addOperations<
#define GET_OP_LIST
#include "dialect/KernelOps.cpp.inc"
      >();
}

bool isSmall(Value tensor) {
  auto type = dyn_cast<RankedTensorType>(tensor.getType());
  return type && type.hasStaticShape() && type.getNumElements() > 0 &&
         type.getNumElements() <= kMaxRegisterElements;
}

bool livesInRegisters(Value tensor) { return isSmall(tensor) && !isGpu(deviceOf(tensor)); }

bool isPointwise(Operation *op) {
  return op->hasTrait<Elementwise>() || op->hasTrait<Remap>() ||
         isa<ConstantOp, IotaOp, GatherOp>(op);
}

bool isReduction(Operation *op) { return isa<ReduceOp, ArgReduceOp, CumulativeOp>(op); }

bool isRegisterOp(Operation *op) {
  return (isPointwise(op) || isa<ReduceOp>(op)) && livesInRegisters(op->getResult(0)) &&
         llvm::all_of(op->getOperands(), livesInRegisters);
}

OpOperand *updatedOperand(Operation *op) {
  return isa<UpdateSliceOp, ScatterOp>(op) ? &op->getOpOperand(0) : nullptr;
}

Value domainOf(Operation *root) {
  if (updatedOperand(root))
    return root->getOperand(1);
  if (isReduction(root) || isa<OverlapAddOp>(root))
    return root->getOperand(0);
  return root->getResult(0);
}

SmallVector<int64_t> squeezedShape(Value tensor) {
  return llvm::filter_to_vector(typeOf(tensor).getShape(), [](int64_t size) { return size != 1; });
}

int64_t choosePanelWidth(int64_t columns, int64_t narrowest, int64_t widest) {
  int64_t width = widest;
  while (width > narrowest &&
         8 * llvm::alignTo(columns, width) > 9 * llvm::alignTo(columns, width / 2))
    width /= 2;
  return width;
}

double estimateElements(Value tensor) {
  constexpr int64_t typicalSize = 256;
  double elements = 1;
  for (int64_t size : typeOf(tensor).getShape())
    elements *= static_cast<double>(ShapedType::isDynamic(size) ? typicalSize : size);
  return elements;
}

int estimateCost(Operation *op) {
  return TypeSwitch<Operation *, int>(op)
      .Case<NegOp, AbsOp, NotOp, FloorOp, CeilOp, TruncOp, RoundOp, AddOp, SubOp, MulOp, MaxOp,
            MinOp, AndOp, OrOp, XorOp, ShlOp, ShrOp, CompareOp, SelectOp, ConvertOp, BitcastOp,
            ConcatOp, ReduceOp, CumulativeOp, UpdateSliceOp>([](auto) { return 1; })
      .Case<ArgReduceOp, OverlapAddOp>([](auto) { return 4; })
      .Case<DivOp, SqrtOp, GatherOp, ScatterOp, TransposeOp>([](auto) { return 8; })
      .Case<HashOp, PowOp, FloorDivOp, ModOp>([](auto) { return 80; })
      .Default([](Operation *other) { return other->hasTrait<Elementwise>() ? 24 : 0; });
}

//===----------------------------------------------------------------------===//
// FusionOp
//===----------------------------------------------------------------------===//

// (%inner = %outer : type, ...) -> types { ... }
ParseResult FusionOp::parse(OpAsmParser &parser, OperationState &state) {
  SmallVector<OpAsmParser::Argument> arguments;
  auto parseInput = [&]() -> ParseResult {
    OpAsmParser::UnresolvedOperand input;
    OpAsmParser::Argument &argument = arguments.emplace_back();
    return failure(parser.parseOperand(argument.ssaName, /*allowResultNumber=*/false) ||
                   parser.parseEqual() || parser.parseOperand(input) ||
                   parser.parseColonType(argument.type) ||
                   parser.resolveOperand(input, argument.type, state.operands));
  };
  return failure(parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren, parseInput) ||
                 parser.parseArrowTypeList(state.types) ||
                 parser.parseOptionalAttrDictWithKeyword(state.attributes) ||
                 parser.parseRegion(*state.addRegion(), arguments, /*enableNameShadowing=*/true));
}

void FusionOp::print(OpAsmPrinter &printer) {
  printer << '(';
  llvm::interleaveComma(getBlock().getArguments(), printer, [&](BlockArgument argument) {
    printer << argument << " = " << getOperand(argument.getArgNumber()) << " : "
            << argument.getType();
  });
  printer << ')';
  printer.printArrowTypeList(getResultTypes());
  printer.printOptionalAttrDictWithKeyword((*this)->getAttrs());
  printer << ' ';
  printer.printRegion(getBody(), /*printEntryBlockArgs=*/false);
}

LogicalResult FusionOp::verify() {
  Block &block = getBlock();
  if (block.getArgumentTypes() != getInputs().getTypes())
    return emitOpError("has a body whose arguments differ from its inputs");
  if (block.empty() || !isa<OutputOp>(block.back()) || getNumResults() == 0 ||
      getRoots().getTypes() != getResultTypes())
    return emitOpError("must output one root for each result, and at least one");

  for (Operation &op : block.without_terminator()) {
    if (isPointwise(&op) || isa<MatmulOp>(op))
      continue;
    if (!isa<UpdateSliceOp, ScatterOp, ReduceOp, ArgReduceOp, CumulativeOp, OverlapAddOp>(op))
      return op.emitOpError("cannot be fused");
    bool isRoot = llvm::all_of(op.getUses(), [](OpOperand &use) {
      return isa<OutputOp>(use.getOwner()) ||
             (isa<UpdateSliceOp>(use.getOwner()) && use.getOperandNumber() == 0);
    });
    if (!isRoot)
      return op.emitOpError("can only be a root of a fusion");
  }
  if (llvm::any_of(getRoots(), llvm::IsaPred<BlockArgument>))
    return emitOpError("has an input as a root");
  auto domains = llvm::map_range(
      getRoots(), [](Value root) { return squeezedShape(domainOf(root.getDefiningOp())); });
  if (!llvm::all_equal(domains))
    return emitOpError("has roots with different domains");
  return success();
}

//===----------------------------------------------------------------------===//
// MatmulOp and GrowOp
//===----------------------------------------------------------------------===//

template <typename Op>
static LogicalResult verifySizes(Op op) {
  if (op.getSizes().size() == op.getType().getNumDynamicDims())
    return success();
  return op.emitOpError("needs one size for each dynamic axis of ") << op.getType();
}

LogicalResult MatmulOp::verify() {
  RankedTensorType rhs = getRhs().getType();
  if (rankOf(getLhs()) != 3 || getType().getRank() == 0 ||
      (isPacked() ? !llvm::isPowerOf2_64(getPanelWidth()) || rhs.isDynamicDim(3)
                  : rhs.getRank() != 3))
    return emitOpError("multiplies B x M x K by B x K x N or by B x P x K x W");
  Type element = getType().getElementType();
  if (element.getIntOrFloatBitWidth() < 32 || elementOf(getLhs()) != element ||
      rhs.getElementType() != element)
    return emitOpError("takes and gives either f32 or f64");
  return verifySizes(*this);
}

LogicalResult GrowOp::verify() {
  if (getType().getRank() == 0 || !getType().isDynamicDim(0))
    return emitOpError("needs a list, whose first size is dynamic");
  return verifySizes(*this);
}

//===----------------------------------------------------------------------===//
// SendOp and RecvOp
//===----------------------------------------------------------------------===//

LogicalResult SendOp::verify() {
  auto recv = getResult().hasOneUse() ? dyn_cast<RecvOp>(*getResult().user_begin()) : nullptr;
  if (!recv || recv->getBlock() != (*this)->getBlock())
    return emitOpError("must be used by one recv in its block, and by nothing else");
  if (getTo() != nameOf(deviceOf(recv.getOperation())))
    return emitOpError("sends to ")
           << getTo() << ", but its recv is on " << nameOf(deviceOf(recv.getOperation()));
  if (getTo() == nameOf(deviceOf(getOperation())))
    return emitOpError("sends to its own device");
  return success();
}

LogicalResult RecvOp::verify() {
  auto send = getInput().getDefiningOp<SendOp>();
  if (!send)
    return emitOpError("must take the result of a send");
  if (getFrom() != nameOf(deviceOf(send.getOperation())))
    return emitOpError("receives from ")
           << getFrom() << ", but its send is on " << nameOf(deviceOf(send.getOperation()));
  return success();
}

} // namespace mlir::graph
