// The structs and the function table of runtime/abi.h, as generated code sees them.

#pragma once

#include "compiler/codegen/common/Storage.h"
#include "dialect/Devices.h"
#include "dialect/Dialect.h"

namespace mlir::graph {

/// An array of `gj_tensor`.
class Descriptors {
public:
  Descriptors(Emitter &e, Value array) : e(e), array(array) {}
  /// A new array on the stack.
  static Descriptors describe(Emitter &e, ArrayRef<Storage> tensors);

  Value address() const { return array; }
  Value data(int64_t index);
  void setData(int64_t index, Value pointer);
  /// The tensor of type `type` that entry `index` describes.
  Storage read(int64_t index, RankedTensorType type);
  void setShape(int64_t index, ArrayRef<Int> shape);

private:
  Value field(int64_t index, size_t offset);

  Emitter &e;
  Value array;
};

/// Each call that can fail returns its status, and is given the emitter's location.
class RuntimeCalls {
public:
  RuntimeCalls(Emitter &e, Value context) : e(e), context(context) {}

  Value allocate(Int bytes, Value where, Device device = {});
  void release(Value block, Device device = {});
  void parallelFor(Value kernel, Value frame, Int count);
  void print(StringRef format, ArrayRef<Storage> values);
  Value fail(Fault fault, StringRef format, ArrayRef<Storage> values);
  /// `values` are what the op `site` saves. Those that are not on the device of their variable are
  /// copied there first.
  Value publish(Operation *site, ArrayRef<Storage> values);
  Value callHost(int64_t function, ArrayRef<Storage> inputs, Descriptors results,
                 size_t numResults);
  Value poll();
  Value argsort(Value keys, Value order, Int rows, Int length);

  Value openDevice(Device device);
  /// Between any two devices, or within one.
  Value copy(Device toDevice, Value to, Device fromDevice, Value from, Int bytes);
  Value clear(Device device, Value to, Int bytes);
  Value launch(Device device, Value kernel, Value sizes, Value arguments);
  Value gemm(Device device, Value product);
  Value synchronize(Device device);
  Value signals(Device device);

  /// The user's line, for messages.
  Value where();

private:
  Value call(size_t offset, Type result, ValueRange arguments);
  Value callGpu(size_t offset, Type result, Device device, Values arguments);
  Value callThrough(Value table, size_t offset, Type result, ValueRange arguments);
  Value numberOf(Device device) { return e.integer(e.getI32Type(), gpuNumber(device)); }
  Value count(size_t number) { return e.integer(e.getI32Type(), static_cast<int64_t>(number)); }

  Emitter &e;
  Value context;
};

} // namespace mlir::graph
