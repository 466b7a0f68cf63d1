#include "compiler/reference/Interpreter.h"

#include "compiler/reference/Rules.h"
#include "dialect/HostCall.h"
#include "dialect/KernelOps.h"
#include "dialect/Locations.h"
#include "runtime/core/Elements.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::graph::reference {
namespace {

using Arrays = SmallVector<Array>;

/// Valid as long as `arrays` are.
SmallVector<gj_tensor> tensorsOf(ArrayRef<Array> arrays) {
  return llvm::map_to_vector(arrays, [](const Array &array) { return array.tensor(); });
}

int32_t countOf(ValueRange values) { return static_cast<int32_t>(values.size()); }

/// One call. A method that fails has set `status`, and has had the runtime record a message.
class Call {
public:
  Call(func::FuncOp function, gj_context *context, Observer *observer)
      : function(function), context(context), runtime(*context->runtime), observer(observer),
        assigned(assignedArguments(function)) {}

  gj_status run(const gj_tensor *arguments, gj_tensor *results) {
    Arrays inputs;
    for (const gj_tensor &argument : ArrayRef(arguments, function.getNumArguments()))
      inputs.emplace_back(argument);
    if (failed(run(function.getBody(), inputs)) || failed(deliver(results)))
      (void)publish(assigned);
    return status;
  }

private:
  //===--------------------------------------------------------------------===//
  // Errors and memory
  //===--------------------------------------------------------------------===//

  /// Takes what the runtime answered on behalf of `op`. The first error stands.
  LogicalResult accept(Operation *op, gj_status answer) {
    if (answer != GJ_OK && status == GJ_OK) {
      status = answer;
      if (observer)
        observer->raised(op);
    }
    return success(answer == GJ_OK);
  }

  LogicalResult fail(Operation *op, gj_status kind, StringRef format, ValueRange shown = {}) {
    return accept(op, runtime.fail(context, kind, sourceLineOf(op->getLoc()).c_str(),
                                   format.str().c_str(), tensorsOf(values[shown]).data(),
                                   countOf(shown)));
  }

  LogicalResult refuse(Operation *op, const Refusal &refusal) {
    StringRef name = userOpNameOf(op->getLoc());
    std::string text = name.empty() ? op->getName().stripDialect().str() : name.str();
    return fail(op, refusal.status, text + ": " + refusal.message);
  }

  /// Gives `tensor` a block for its shape.
  LogicalResult allocateData(Operation *op, gj_tensor &tensor) {
    int64_t bytes = reference::countOf(ArrayRef(tensor.shape, tensor.rank));
    if (llvm::MulOverflow(bytes, graphjit::runtime::element_bytes(tensor.dtype), bytes))
      bytes = -1;
    tensor.data = runtime.allocate(context, bytes, sourceLineOf(op->getLoc()).c_str());
    return accept(op, tensor.data ? GJ_OK : GJ_OUT_OF_MEMORY);
  }

  LogicalResult allocate(Operation *op, gj_dtype dtype, Shape shape, Array &array) {
    gj_tensor tensor{nullptr, shape.data(), static_cast<int32_t>(shape.size()), dtype};
    if (failed(allocateData(op, tensor)))
      return failure();
    array = Array(tensor, context);
    return success();
  }

  LogicalResult deliver(gj_tensor *results) {
    Operation *end = function.front().getTerminator();
    SmallVector<Value> outputs(end->getOperands());
    for (int64_t slot : assigned)
      outputs.push_back(function.getArgument(slot));

    SmallVector<void *> blocks;
    for (auto [i, output] : llvm::enumerate(outputs)) {
      const Array &array = values[output];
      gj_tensor tensor = array.tensor();
      auto variable = dyn_cast<VariableType>(output.getType());
      if (!(variable ? variable.getValueType() : typeOf(output)).hasStaticShape()) {
        if (failed(allocateData(end, tensor))) {
          for (void *block : blocks)
            runtime.release(context, block);
          return failure();
        }
        results[i].data = blocks.emplace_back(tensor.data);
        llvm::copy(array.shape(), results[i].shape);
      }
      tensor.data = results[i].data;
      Array(tensor).copy(0, array, 0, array.count());
    }
    return success();
  }

  //===--------------------------------------------------------------------===//
  // Ops
  //===--------------------------------------------------------------------===//

  LogicalResult run(Region &region, ArrayRef<Array> arguments) {
    values.set(region.getArguments(), arguments);
    for (Operation &op : region.front().without_terminator())
      if (failed(run(&op)))
        return failure();
    return success();
  }

  LogicalResult run(Operation *op) {
    return TypeSwitch<Operation *, LogicalResult>(op)
        .Case<NameOp, StopGradientOp, BarrierOp, MoveOp, SendOp, RecvOp, ReadOp>(
            [&](Operation *op) { return copy(op->getOperand(0), op->getResult(0)); })
        .Case([&](AssignOp op) { return copy(op.getValue(), op.getVariable()); })
        .Case([&](RematOp op) { return runAs(op, op.getBody(), {}); })
        .Case([&](CustomVjpOp op) { return runAs(op, op.getPrimal(), op.getInputs()); })
        .Case<PublishOp, PrintOp, CallbackOp, InvokeOp, CheckOp, PollOp, CommitOp, CondOp, WhileOp>(
            [&](auto op) { return runOp(op); })
        .Case([&](ScanOp op) { return runCounted(op, tripsOf(op), op.getReverse()); })
        .Case([&](MapOp op) { return runCounted(op, tripsOf(op), /*reverse=*/false); })
        .Default(
            [&](Operation *op) { return op->hasTrait<CallsHost>() ? runOnHost(op) : compute(op); });
  }

  LogicalResult copy(Value from, Value to) {
    values.set(to, values[from]);
    return success();
  }

  LogicalResult compute(Operation *op) {
    std::variant<Shape, Refusal> checked = checkOperands(op, values);
    if (auto *refusal = std::get_if<Refusal>(&checked))
      return refuse(op, *refusal);
    Array result;
    if (failed(allocate(op, abiTypeOf(elementOf(op->getResult(0))), std::get<0>(checked), result)))
      return failure();
    if (result.count() > 0 && !computeElementwise(op, values, result) &&
        !computeIndexing(op, values, result) && !computeReduction(op, values, result))
      return refuse(op, {GJ_VALUE_ERROR, "the interpreter has no rule for this op"});
    if (observer)
      observer->computed(op, values, result);
    values.set(op->getResult(0), std::move(result));
    return success();
  }

  //===--------------------------------------------------------------------===//
  // Effects
  //===--------------------------------------------------------------------===//

  LogicalResult publish(ArrayRef<int64_t> slots, ValueRange contents, bool isLocal) {
    if (slots.empty())
      return success();
    auto marked = llvm::map_to_vector(slots, [&](int64_t slot) { return isLocal ? ~slot : slot; });
    return accept(function, runtime.publish(context, marked.data(),
                                            tensorsOf(values[contents]).data(), countOf(contents)));
  }

  LogicalResult publish(ArrayRef<int64_t> slots, bool isLocal = false) {
    SmallVector<Value> variables;
    for (int64_t slot : slots)
      variables.push_back(function.getArgument(slot));
    return publish(slots, variables, isLocal);
  }

  template <typename Op>
  LogicalResult publishSaved(Op op, bool isLocal = false) {
    return publish(op.getSlots().value_or(ArrayRef<int64_t>()), op.getSaved(), isLocal);
  }

  /// A variable that the call only reads is left alone: another call may have assigned it since.
  LogicalResult runOp(PublishOp op) {
    return publish(llvm::filter_to_vector(assigned, [&](int64_t slot) {
      return llvm::is_contained(op.getVariables(), function.getArgument(slot));
    }));
  }

  LogicalResult runOp(CommitOp op) { return publishSaved(op, op.getLocal()); }

  LogicalResult runOp(PrintOp op) {
    runtime.print(context, op.getFormat().str().c_str(), tensorsOf(values[op.getValues()]).data(),
                  countOf(op.getValues()));
    return success();
  }

  LogicalResult runOp(CheckOp op) {
    if (values.scalar(op.getPredicate()) != 0)
      return success();
    (void)publishSaved(op);
    return fail(op, statusOf(op.getFault()), op.getMessage(), op.getValues());
  }

  LogicalResult poll(Operation *op) { return accept(op, runtime.poll(context)); }

  LogicalResult runOp(PollOp op) {
    if (succeeded(poll(op)))
      return success();
    (void)publishSaved(op);
    return failure();
  }

  LogicalResult runOp(CallbackOp op) {
    if (failed(publish(assigned, /*isLocal=*/true)))
      return failure();
    return callHost(op, op.getFunctionAttr().getInt(), values[op.getInputs()]);
  }

  LogicalResult runOp(InvokeOp op) {
    if (succeeded(callHost(op, op.getFunctionAttr().getInt(), values[op.getInputs()])))
      return success();
    (void)publishSaved(op);
    return failure();
  }

  LogicalResult runOnHost(Operation *op) {
    HostCall call = HostCall::of(op);
    Arrays inputs = values[op->getOperands()];
    for (DenseElementsAttr setting : call.settings) {
      Array &array = inputs.emplace_back();
      if (failed(allocate(op, abiTypeOf(setting.getElementType()),
                          Shape(setting.getType().getShape()), array)))
        return failure();
      for (auto [i, bits] : llvm::enumerate(setting.getValues<APInt>()))
        array.setInteger(static_cast<int64_t>(i), bits.getSExtValue());
    }
    return callHost(op, call.function, inputs);
  }

  LogicalResult callHost(Operation *op, int64_t number, const Arrays &inputs) {
    SmallVector<Shape> shapes(op->getNumResults());
    SmallVector<gj_tensor> results;
    for (auto [result, shape] : llvm::zip_equal(op->getResults(), shapes)) {
      for (int64_t size : typeOf(result).getShape())
        shape.push_back(ShapedType::isDynamic(size) ? -1 : size);
      results.push_back({nullptr, shape.data(), static_cast<int32_t>(shape.size()),
                         abiTypeOf(elementOf(result))});
    }
    if (failed(accept(op, runtime.call_host(context, number, sourceLineOf(op->getLoc()).c_str(),
                                            tensorsOf(inputs).data(),
                                            static_cast<int32_t>(inputs.size()), results.data(),
                                            countOf(op->getResults())))))
      return failure();
    for (auto [result, tensor] : llvm::zip_equal(op->getResults(), results))
      values.set(result, Array(tensor, context));
    return success();
  }

  //===--------------------------------------------------------------------===//
  // Control flow
  //===--------------------------------------------------------------------===//

  /// Runs `region`, and gives what it yields to `op`.
  LogicalResult runAs(Operation *op, Region &region, ValueRange arguments) {
    if (failed(run(region, values[arguments])))
      return failure();
    values.set(op->getResults(), values[region.front().getTerminator()->getOperands()]);
    return success();
  }

  LogicalResult runOp(CondOp op) {
    int64_t selector = values.scalar(op.getSelector());
    int64_t last = op->getNumRegions() - 1;
    int64_t branch = op.isBoolean() ? 1 - selector : std::clamp<int64_t>(selector, 0, last);
    return runAs(op, op->getRegion(branch), {});
  }

  /// What a loop has after some trips.
  struct Progress {
    Arrays carries;
    /// For each trip, its row of each stack.
    std::vector<Arrays> rows;
  };

  LogicalResult runTrip(LoopOp loop, ArrayRef<Array> arguments, Progress &progress) {
    if (failed(poll(loop)) || failed(run(loop->getRegion(0), arguments)))
      return failure();
    progress.carries = values[loop.getYieldedCarries()];
    if (loop.getStacks().empty())
      return success();
    progress.rows.push_back(values[loop.getYieldedRows()]);
    for (auto [first, last] : llvm::zip_equal(progress.rows.front(), progress.rows.back()))
      if (first.shape() != last.shape())
        return refuse(loop, {GJ_VALUE_ERROR,
                             llvm::formatv("the rows of a stack must have one shape, and have {0} "
                                           "and {1}",
                                           describe(first.shape()), describe(last.shape()))});
    return success();
  }

  LogicalResult finish(LoopOp loop, const Progress &progress) {
    values.set(loop.getCarryResults(), progress.carries);
    for (auto [which, result] : llvm::enumerate(loop.getStacks())) {
      Shape shape{std::ssize(progress.rows)};
      if (progress.rows.empty())
        for (int64_t size : typeOf(result).getShape().drop_front())
          shape.push_back(ShapedType::isDynamic(size) ? 0 : size);
      else
        llvm::append_range(shape, progress.rows.front()[which].shape());
      Array stack;
      if (failed(allocate(loop, abiTypeOf(elementOf(result)), shape, stack)))
        return failure();
      for (int64_t trip = 0; trip < shape[0]; ++trip) {
        const Array &row = progress.rows[trip][which];
        stack.copy(trip * row.count(), row, 0, row.count());
      }
      values.set(result, std::move(stack));
    }
    return success();
  }

  LogicalResult runOp(WhileOp op) {
    Progress progress{values[op.getInits()]};
    for (Value predicate = op.getPredicate(); values.scalar(predicate) != 0;
         predicate = op.getYieldedPredicate())
      if (failed(runTrip(op, Arrays(progress.carries), progress)))
        return failure();
    return finish(op, progress);
  }

  template <typename Op>
  int64_t tripsOf(Op op) const {
    return std::max<int64_t>(0, op.getCount() ? values.scalar(op.getCount())
                                              : op.getStaticCountAttr().getInt());
  }

  LogicalResult runCounted(LoopOp loop, int64_t trips, bool reverse) {
    Arrays sequences = values[loop.getSequences()];
    for (const Array &sequence : sequences)
      if (sequence.shape()[0] != trips)
        return refuse(loop, {GJ_VALUE_ERROR,
                             llvm::formatv("a sequence has {0} rows, but the loop makes {1} trips",
                                           sequence.shape()[0], trips)});

    Progress progress{values[loop.getInits()]};
    for (int64_t trip = 0; trip < trips; ++trip) {
      int64_t counter = reverse ? trips - 1 - trip : trip;
      Arrays arguments(1);
      if (failed(allocate(loop, GJ_INT64, {}, arguments[0])))
        return failure();
      arguments[0].setInteger(0, counter);
      llvm::append_range(arguments, progress.carries);
      for (const Array &sequence : sequences) {
        Array &row = arguments.emplace_back();
        if (failed(allocate(loop, sequence.dtype(), View(sequence).without(0).sizes, row)))
          return failure();
        row.copy(0, sequence, counter * row.count(), row.count());
      }
      if (failed(runTrip(loop, arguments, progress)))
        return failure();
    }
    if (reverse)
      std::reverse(progress.rows.begin(), progress.rows.end());
    return finish(loop, progress);
  }

  func::FuncOp function;
  gj_context *context;
  const gj_runtime &runtime;
  Observer *observer;
  std::vector<int64_t> assigned;
  Values values;
  gj_status status = GJ_OK;
};

} // namespace

std::vector<int64_t> assignedArguments(func::FuncOp function) {
  std::vector<int64_t> slots;
  for (BlockArgument argument : function.getArguments())
    if (isa<VariableType>(argument.getType()) &&
        llvm::any_of(argument.getUsers(), llvm::IsaPred<AssignOp>))
      slots.push_back(argument.getArgNumber());
  return slots;
}

gj_status interpret(func::FuncOp function, gj_context *context, const gj_tensor *arguments,
                    gj_tensor *results, Observer *observer) {
  return Call(function, context, observer).run(arguments, results);
}

} // namespace mlir::graph::reference
