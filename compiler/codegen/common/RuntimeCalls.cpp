#include "compiler/codegen/common/RuntimeCalls.h"

#include "compiler/codegen/common/CallFrame.h"
#include "dialect/HostCall.h"
#include "dialect/Locations.h"

namespace mlir::graph {

// Every target has the 64-bit layout of the host, so offsets are taken from the header itself.

Value Descriptors::field(int64_t index, size_t offset) {
  return e.offset(array, e.getI8Type(), static_cast<int64_t>(index * sizeof(gj_tensor) + offset));
}

Descriptors Descriptors::describe(Emitter &e, ArrayRef<Storage> tensors) {
  Descriptors result(e, e.stack(e.getI64Type(),
                                std::ssize(tensors) * static_cast<int64_t>(sizeof(gj_tensor)) / 8));
  for (int64_t index = 0; index < std::ssize(tensors); ++index) {
    const Storage &tensor = tensors[index];
    result.setData(index, addressOf(e, tensor));
    e.store(e.stack(e.getI64Type(), std::ssize(tensor.shape)),
            result.field(index, offsetof(gj_tensor, shape)));
    e.store(e.integer(e.getI32Type(), std::ssize(tensor.shape)),
            result.field(index, offsetof(gj_tensor, rank)));
    e.store(e.integer(e.getI32Type(), abiTypeOf(tensor.element)),
            result.field(index, offsetof(gj_tensor, dtype)));
    result.setShape(index, tensor.shape);
  }
  return result;
}

Value Descriptors::data(int64_t index) {
  return e.load(e.pointerType(), field(index, offsetof(gj_tensor, data)));
}

void Descriptors::setData(int64_t index, Value pointer) {
  e.store(pointer, field(index, offsetof(gj_tensor, data)));
}

Storage Descriptors::read(int64_t index, RankedTensorType type) {
  Storage tensor{type.getElementType(), Ints(type.getShape()), {}, data(index)};
  for (int64_t axis = 0; axis < type.getRank(); ++axis) {
    if (!type.isDynamicDim(axis))
      continue;
    Value sizes = e.load(e.pointerType(), field(index, offsetof(gj_tensor, shape)));
    tensor.shape[axis] = e.load(e.getI64Type(), e.offset(sizes, e.getI64Type(), axis));
  }
  return tensor;
}

void Descriptors::setShape(int64_t index, ArrayRef<Int> shape) {
  Value sizes = e.load(e.pointerType(), field(index, offsetof(gj_tensor, shape)));
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis)
    e.store(e.valueOf(shape[axis]), e.offset(sizes, e.getI64Type(), axis));
}

Value RuntimeCalls::call(size_t offset, Type result, ValueRange arguments) {
  return callThrough(e.load(e.pointerType(), context), offset, result, arguments);
}

Value RuntimeCalls::callGpu(size_t offset, Type result, Device device, Values arguments) {
  arguments.insert(arguments.begin(), numberOf(device));
  Value field = e.offset(context, e.getI8Type(), static_cast<int64_t>(offsetof(gj_context, gpu)));
  return callThrough(e.load(e.pointerType(), field), offset, result, arguments);
}

Value RuntimeCalls::callThrough(Value table, size_t offset, Type result, ValueRange arguments) {
  Values operands{
      e.load(e.pointerType(), e.offset(table, e.getI8Type(), static_cast<int64_t>(offset))),
      context};
  llvm::append_range(operands, arguments);
  auto type =
      LLVM::LLVMFunctionType::get(result ? result : LLVM::LLVMVoidType::get(e.getContext()),
                                  llvm::to_vector(ValueRange(operands).drop_front().getTypes()));
  auto made = LLVM::CallOp::create(e, type, operands);
  return result ? made.getResult() : Value();
}

Value RuntimeCalls::where() { return e.string(sourceLineOf(e.getLoc())); }

Value RuntimeCalls::allocate(Int bytes, Value where, Device device) {
  if (device)
    return callGpu(offsetof(gj_gpu, allocate), e.pointerType(), device, {e.valueOf(bytes), where});
  return call(offsetof(gj_runtime, allocate), e.pointerType(), {e.valueOf(bytes), where});
}

void RuntimeCalls::release(Value block, Device device) {
  if (device)
    callGpu(offsetof(gj_gpu, release), {}, device, {block});
  else
    call(offsetof(gj_runtime, release), {}, block);
}

void RuntimeCalls::parallelFor(Value kernel, Value frame, Int count) {
  call(offsetof(gj_runtime, parallel_for), {}, {kernel, frame, e.valueOf(count)});
}

void RuntimeCalls::print(StringRef format, ArrayRef<Storage> values) {
  call(offsetof(gj_runtime, print), {},
       {e.string(format), Descriptors::describe(e, values).address(), count(values.size())});
}

Value RuntimeCalls::fail(Fault fault, StringRef format, ArrayRef<Storage> values) {
  return call(offsetof(gj_runtime, fail), e.getI32Type(),
              {e.integer(e.getI32Type(), statusOf(fault)), where(), e.string(format),
               Descriptors::describe(e, values).address(), count(values.size())});
}

Value RuntimeCalls::publish(Operation *site, ArrayRef<Storage> values) {
  ArrayRef<int64_t> slots = site->getAttrOfType<DenseI64ArrayAttr>("slots");
  auto function = site->getParentOfType<func::FuncOp>();
  // The status of the first step that fails is kept, so that one way out can release every block.
  Value status;
  auto then = [&](function_ref<Value()> step) {
    status = status ? e.when(e.isZero(status), status, [&] { return Values{step()}; })[0] : step();
  };
  SmallVector<Storage> places(values);
  SmallVector<std::pair<Value, Device>> blocks;
  for (auto [slot, saved, place] :
       llvm::zip_equal(slots, site->getOperands().take_back(values.size()), places)) {
    Device from = deviceOf(saved);
    Device to = argumentDevice(function, slot);
    if (from == to)
      continue;
    Int size = bytesOf(e, place.element, place.shape);
    Value source = addressOf(e, place);
    Value block = blocks.emplace_back(allocate(size, where(), to), to).first;
    then([&] {
      return e.select(e.isZero(block), e.integer(e.getI32Type(), GJ_OUT_OF_MEMORY),
                      e.zero(e.getI32Type()));
    });
    then([&] { return copy(to, block, from, source, size); });
    if (from)
      then([&] { return synchronize(from); });
    place = {place.element, place.shape, {}, block};
  }

  auto commit = dyn_cast<CommitOp>(site);
  SmallVector<int64_t> marked(slots);
  if (commit && commit.getLocal())
    llvm::transform(slots, marked.begin(), std::bit_not());
  StringRef bytes(reinterpret_cast<const char *>(marked.data()), slots.size() * sizeof(int64_t));
  then([&] {
    return call(offsetof(gj_runtime, publish), e.getI32Type(),
                {e.bytes(bytes), Descriptors::describe(e, places).address(), count(places.size())});
  });
  for (auto [block, device] : blocks)
    release(block, device);
  return status;
}

Value RuntimeCalls::callHost(int64_t function, ArrayRef<Storage> inputs, Descriptors results,
                             size_t numResults) {
  return call(offsetof(gj_runtime, call_host), e.getI32Type(),
              {e.valueOf(function), where(), Descriptors::describe(e, inputs).address(),
               count(inputs.size()), results.address(), count(numResults)});
}

Value RuntimeCalls::poll() { return call(offsetof(gj_runtime, poll), e.getI32Type(), {}); }

Value RuntimeCalls::argsort(Value keys, Value order, Int rows, Int length) {
  return call(offsetof(gj_runtime, argsort), e.getI32Type(),
              {keys, order, e.valueOf(rows), e.valueOf(length)});
}

Value RuntimeCalls::openDevice(Device device) {
  return call(offsetof(gj_runtime, open_device), e.getI32Type(), numberOf(device));
}

Value RuntimeCalls::copy(Device toDevice, Value to, Device fromDevice, Value from, Int bytes) {
  return callGpu(offsetof(gj_gpu, copy), e.getI32Type(), toDevice,
                 {to, numberOf(fromDevice), from, e.valueOf(bytes), where()});
}

Value RuntimeCalls::clear(Device device, Value to, Int bytes) {
  return callGpu(offsetof(gj_gpu, fill), e.getI32Type(), device,
                 {to, e.zero(e.getI32Type()), e.valueOf(bytes), where()});
}

Value RuntimeCalls::launch(Device device, Value kernel, Value sizes, Value arguments) {
  return callGpu(offsetof(gj_gpu, launch), e.getI32Type(), device,
                 {kernel, sizes, arguments, where()});
}

Value RuntimeCalls::gemm(Device device, Value product) {
  return callGpu(offsetof(gj_gpu, gemm), e.getI32Type(), device, {product, where()});
}

Value RuntimeCalls::synchronize(Device device) {
  return callGpu(offsetof(gj_gpu, synchronize), e.getI32Type(), device, {where()});
}

Value RuntimeCalls::signals(Device device) {
  return callGpu(offsetof(gj_gpu, signals), e.pointerType(), device, {where()});
}

} // namespace mlir::graph
