// The program that a thread is building.

#pragma once

#include "compiler/frontend/Ir.h"
#include "compiler/frontend/Program.h"
#include "compiler/frontend/TensorImpl.h"
#include "dialect/Builder.h"

#include <thread>

namespace graphjit::detail {

using mlir::Value;
using mlir::ValueRange;

class Body;
class Trace;

/// The span in which a traced tensor may be used: that of a trace, or of a body in one. Tensors
/// keep their frame alive, so that a stray one can tell where it came from.
struct Frame {
  /// Begins under the current `OpScope`.
  explicit Frame(const Trace *trace);

  const Trace *const trace;
  const std::thread::id thread = std::this_thread::get_id();
  const char *op = "trace";
  Location where = Location::unknown();
  std::atomic<bool> open = true;
};

/// While it lives, the ops of this thread go into it.
class Trace {
public:
  /// Which concrete tensors become constants. The others are passed to the compiled code, so they
  /// are never copied or folded, and other values of them need no other code.
  enum class Constants : uint8_t { Small, Scalars };

  static constexpr int64_t kMaxSmall = 256;

  explicit Trace(Constants constants, std::shared_ptr<mlir::MLIRContext> context = threadContext());
  ~Trace();
  Trace(const Trace &) = delete;
  Trace &operator=(const Trace &) = delete;

  /// Null if ops run at once.
  static Trace *current();

  mlir::MLIRContext *context() const { return program.context.get(); }
  const std::shared_ptr<mlir::MLIRContext> &sharedContext() const { return program.context; }
  /// At the end of the innermost body, with the location of the current `OpScope`.
  ir::Builder &builder();
  /// The innermost open body, or null.
  Body *body() const { return innermost; }

  /// Inputs come before anything else.
  Tensor addInput(const Type &type);
  /// A traced tensor, which belongs to the innermost body.
  Tensor tensor(Value value, bool weak = false);
  /// A tensor for each value, which is weak if `types` has a type for it that is.
  std::vector<Tensor> tensors(ValueRange values, ArrayRef<Type> types);
  Size size(ir::Size size);

  /// Raises if `x` is traced and its frame is not open in this trace.
  Value valueOf(const Tensor &x);
  SmallVector<Value> valuesOf(ArrayRef<Tensor> tensors);
  Value valueOf(const Variable &variable);
  Value valueOfCapture(const Capture &capture);
  ir::Size sizeOf(const Size &size);
  /// The same as `valueOf`, except that a trace that is run once keeps even a scalar out of its
  /// code. For operands, whose values are likely to differ the next time.
  Value operand(const Tensor &x);

  int64_t addCallback(flat::HostFunction function);
  const std::vector<flat::HostFunction> &callbacks() const { return program.interface.callbacks; }
  /// Notes a variable that each run of the program makes anew.
  void addLocal(const Variable &variable);

  /// Copies the ops of `function`, with `arguments` cast to its types, and returns its results.
  SmallVector<Value> inlineFunction(mlir::func::FuncOp function, ValueRange arguments);
  std::vector<Tensor> inlineProgram(const StoredProgram &stored, ArrayRef<Tensor> inputs);

  /// Ends the trace.
  Program finish(ArrayRef<Tensor> results);

  /// Counts the random draws under `vmap`, to tell them apart.
  int64_t draws = 0;
  /// In the function of a dataset stage: the key of the element, which each random draw mixes in.
  Value elementKey;
  /// What traced tensors give as their device, where no scope says otherwise.
  std::string device = "auto";

private:
  friend Body;
  /// Counts the ops that are made, with those of a body that is then traced anew.
  struct Tally : mlir::OpBuilder::Listener {
    void notifyOperationInserted(mlir::Operation *, mlir::OpBuilder::InsertPoint) override {
      ++ops;
    }
    int64_t ops = 0;
  };

  Value addArgument(mlir::Type type);
  Value capture(const void *identity, const Capture &capture, mlir::Type type);
  void close();

  const Constants constants;
  Program program;
  Tally tally;
  ir::Builder insertion;
  mlir::Block *entry;
  Trace *const outer;
  const std::shared_ptr<Frame> root;
  Body *innermost = nullptr;
  llvm::DenseMap<const void *, Value> captured;
  std::vector<std::pair<Variable, Location>> locals;
};

/// The constant op for a concrete tensor.
Value buildConstant(ir::Builder &builder, const Tensor &x);

} // namespace graphjit::detail
