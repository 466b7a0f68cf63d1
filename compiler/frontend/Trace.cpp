#include "compiler/frontend/Trace.h"

#include "compiler/frontend/Body.h"
#include "compiler/frontend/Pins.h"
#include "compiler/frontend/VariableState.h"
#include "dialect/Regions.h"
#include "mlir/IR/Verifier.h"
#include "runtime/Limits.h"
#include "runtime/core/Elements.h"

namespace graphjit {

using namespace detail;

static thread_local Trace *currentTrace = nullptr;

bool is_tracing() { return currentTrace != nullptr; }

EagerScope::EagerScope() : suspended_(std::exchange(currentTrace, nullptr)) {}

EagerScope::~EagerScope() { currentTrace = static_cast<Trace *>(suspended_); }

namespace detail {
namespace {

const Frame &frameOf(const TensorImpl &traced) {
  return *static_cast<const Frame *>(traced.owner.get());
}

} // namespace

void refuseAsConcrete(const Tensor &x) {
  const TensorImpl *impl = TensorAccess::get(x);
  if (!impl)
    throw ValueError("a Tensor is empty: it was never assigned, or has been moved from");
  if (impl->kind == TensorImpl::Kind::Placeholder)
    throw TypeError("a Spec has no elements; it may stand in for an argument of `trace` only");

  const Frame &frame = frameOf(*impl);
  std::string tensor = formatv("a traced tensor, made by `{0}` at {1} inside the `{2}` at {3},",
                               impl->op, impl->origin.str(), frame.op, frame.where.str());
  if (!frame.open)
    throw TypeError(formatv("{0} is used outside it; return the tensor from the function that "
                            "`{1}` traces, or assign it to a Variable",
                            tensor, frame.op));
  if (frame.thread != std::this_thread::get_id())
    throw TypeError(tensor + " is used on another thread; a trace belongs to one thread");
  throw TypeError(tensor + " has no value yet; return it, show it with gj::print or pass it to "
                           "gj::callback, or if it is a number that sets a size or an axis, make "
                           "that a static argument");
}

Value buildConstant(ir::Builder &builder, const Tensor &x) {
  const gj_tensor &view = viewOf(x);
  mlir::RankedTensorType type = Type::of(x).toMlir(builder.getContext());
  auto bytes = static_cast<size_t>(runtime::byte_count(view));
  if (view.dtype == GJ_BOOL)
    return builder.constant(
        mlir::DenseElementsAttr::get(type, ArrayRef(static_cast<const bool *>(view.data), bytes)));
  return builder.constant(mlir::DenseElementsAttr::getFromRawBuffer(
      type, ArrayRef(static_cast<const char *>(view.data), bytes)));
}

Frame::Frame(const Trace *trace) : trace(trace) {
  if (const OpScope *scope = OpScope::current()) {
    op = scope->name();
    where = scope->where();
  }
}

Trace::Trace(Constants constants, std::shared_ptr<mlir::MLIRContext> context)
    : constants(constants), program{std::move(context)},
      insertion(mlir::UnknownLoc::get(this->context()), this->context()), outer(currentTrace),
      root(std::make_shared<Frame>(this)) {
  program.module = mlir::ModuleOp::create(insertion.getLoc());
  insertion.setInsertionPointToEnd(program.module->getBody());
  entry = mlir::func::FuncOp::create(builder(), "main", insertion.getFunctionType({}, {}))
              .addEntryBlock();
  insertion.setInsertionPointToEnd(entry);
  insertion.setListener(&tally);
  currentTrace = this;
}

Trace::~Trace() { close(); }

void Trace::close() {
  if (root->open.exchange(false))
    currentTrace = outer;
}

Trace *Trace::current() { return currentTrace; }

ir::Builder &Trace::builder() {
  limits::ops.require<ValueError>(tally.ops);
  mlir::Location loc = insertion.getUnknownLoc();
  if (const OpScope *scope = OpScope::current()) {
    if (Location where = scope->where(); where.is_known())
      loc = mlir::FileLineColLoc::get(context(), where.file(), where.line(), 0);
    loc = mlir::NameLoc::get(insertion.getStringAttr(scope->name()), loc);
  }
  insertion.setLoc(currentPin(*this).on(loc));
  return insertion;
}

//===----------------------------------------------------------------------===//
// Between tensors and values
//===----------------------------------------------------------------------===//

Value Trace::addArgument(mlir::Type type) {
  limits::arguments.require<ValueError>(entry->getNumArguments() + 1);
  return entry->addArgument(type, builder().getLoc());
}

Tensor Trace::addInput(const Type &type) {
  program.interface.inputs.push_back(type);
  return tensor(addArgument(type.toMlir(context())), type.weak);
}

Tensor Trace::tensor(Value value, bool weak) {
  Type type = Type::of(value.getType());
  checkedBytes(type.dtype, type.dims);
  Tensor x = allocateTensor(type.dtype, type.dims, 0);
  TensorImpl &impl = implOf(x);
  impl.kind = TensorImpl::Kind::Traced;
  impl.weak = weak;
  impl.value = value.getAsOpaquePointer();
  impl.owner = innermost ? innermost->frame : root;
  const OpScope *scope = OpScope::current();
  impl.op = scope ? scope->name() : "size";
  impl.origin = scope ? scope->where() : frameOf(impl).where;
  return x;
}

std::vector<Tensor> Trace::tensors(ValueRange values, ArrayRef<Type> types) {
  std::vector<Tensor> result;
  for (auto [i, value] : llvm::enumerate(values))
    result.push_back(tensor(value, i < types.size() && types[i].weak));
  return result;
}

Size Trace::size(ir::Size size) {
  if (auto value = llvm::dyn_cast<Value>(size))
    return Size::dynamic(tensor(value, true));
  return *ir::knownSize(size);
}

Value Trace::capture(const void *identity, const Capture &capture, mlir::Type type) {
  Value &argument = captured[identity];
  if (!argument) {
    argument = addArgument(type);
    program.interface.captures.push_back(capture);
  }
  return argument;
}

Value Trace::valueOf(const Tensor &x) {
  const TensorImpl &impl = implOf(x);
  if (impl.kind == TensorImpl::Kind::Traced && frameOf(impl).open && frameOf(impl).trace == this)
    return Value::getFromOpaquePointer(impl.value);
  requireConcrete(x);
  const gj_tensor &view = impl.view;
  if (!is_handle(impl.dtype()) && impl.device == GJ_HOST &&
      (constants == Constants::Small ? runtime::element_count(view) <= kMaxSmall : view.rank == 0))
    return buildConstant(builder(), x);
  return capture(&impl, x, Type::of(x).toMlir(context()));
}

SmallVector<Value> Trace::valuesOf(ArrayRef<Tensor> tensors) {
  return llvm::map_to_vector(tensors, [&](const Tensor &x) { return valueOf(x); });
}

Value Trace::operand(const Tensor &x) {
  if (constants == Constants::Scalars && isConcrete(x))
    return capture(&implOf(x), x, Type::of(x).toMlir(context()));
  return valueOf(x);
}

Value Trace::valueOf(const Variable &variable) {
  mlir::RankedTensorType type = VariableState::of(variable).type.toMlir(context());
  return capture(variable.id(), variable, ir::VariableType::get(type));
}

Value Trace::valueOfCapture(const Capture &capture) {
  return std::visit([&](const auto &held) { return valueOf(held); }, capture);
}

ir::Size Trace::sizeOf(const Size &size) {
  return size.is_static() ? insertion.size(size.value()) : valueOf(Tensor(size));
}

//===----------------------------------------------------------------------===//
// Whole functions
//===----------------------------------------------------------------------===//

int64_t Trace::addCallback(flat::HostFunction function) {
  program.interface.callbacks.push_back(std::move(function));
  return std::ssize(program.interface.callbacks) - 1;
}

void Trace::addLocal(const Variable &variable) {
  locals.emplace_back(variable, OpScope::current()->where());
}

SmallVector<Value> Trace::inlineFunction(mlir::func::FuncOp function, ValueRange arguments) {
  SmallVector<Value> cast(arguments);
  for (auto [argument, type] : llvm::zip_equal(cast, function.getArgumentTypes()))
    if (auto tensor = llvm::dyn_cast<mlir::RankedTensorType>(type))
      argument = builder().castTo(argument, tensor);
  mlir::IRMapping mapping;
  return ir::cloneBlock(insertion, function.front(), cast, mapping);
}

std::vector<Tensor> Trace::inlineProgram(const StoredProgram &stored, ArrayRef<Tensor> inputs) {
  Program callee = stored.load(program.context);
  callee.function().walk([&](ir::CallbackOp op) {
    op.setFunction(addCallback(stored.interface.callbacks[op.getFunction()]));
  });
  if (ir::Pin pin = currentPin(*this))
    callee.function().walk([&](mlir::Operation *op) {
      if (!ir::Pin::of(op))
        op->setLoc(ir::Pin{pin.name, /*isLenient=*/true}.on(op->getLoc()));
    });
  SmallVector<Value> arguments =
      llvm::map_to_vector(inputs, [&](const Tensor &x) { return operand(x); });
  for (const Capture &capture : stored.interface.captures)
    arguments.push_back(valueOfCapture(capture));
  return tensors(inlineFunction(callee.function(), arguments), stored.interface.results);
}

Program Trace::finish(ArrayRef<Tensor> results) {
  limits::results.require<ValueError>(results.size());
  SmallVector<Value> values = valuesOf(results);
  mlir::func::ReturnOp::create(builder(), values);
  program.function().setType(
      insertion.getFunctionType(entry->getArgumentTypes(), ValueRange(values).getTypes()));
  program.interface.results = typesOf(results);
  close();

  // One handle is among the locals and one among the captures. Any other was meant to keep state.
  for (const auto &[variable, where] : locals)
    if (VariableState::handles(variable) > 2)
      throw TypeError(formatv("the Variable made at {0} outlives the trace, but each call would "
                              "set it anew; make it before the call, as in a constructor, or in "
                              "C++ inside a gj::EagerScope",
                              where.str()));
  throwOnFailure(context(), [&] { return mlir::verify(program.module.get()); });
  return std::move(program);
}

} // namespace detail
} // namespace graphjit
