#include "compiler/import/Weights.h"

#include "compiler/frontend/Runnable.h"
#include "compiler/frontend/Trace.h"

namespace graphjit::importing {

using namespace detail;
using mlir::Operation;

namespace {

/// The values that are the same in every run.
class Constants {
public:
  explicit Constants(const Program &program) {
    auto arguments = program.function().getArguments().drop_front(program.interface.inputs.size());
    for (auto [argument, capture] : llvm::zip_equal(arguments, program.interface.captures)) {
      const auto *tensor = std::get_if<Tensor>(&capture);
      if (tensor && !is_handle(tensor->dtype())) {
        weights[argument] = *tensor;
        stored[argument] = tensor->size();
        mostElements += stored[argument];
      }
    }
    program.function().walk([&](Operation *op) { visit(op); });
  }

  /// The results of `ops` that others use, or what they repeat, if they are larger than that.
  llvm::SetVector<Value> worthStoring() const {
    llvm::SetVector<Value> used;
    for (Operation *op : ops)
      if (llvm::any_of(op->getUsers(), [&](Operation *user) { return !ops.contains(user); }))
        used.insert(op->getResult(0));
    llvm::SetVector<Value> chosen;
    for (size_t i = 0; i < used.size(); ++i) {
      Value value = used[i];
      if (weights.contains(value) || value.getDefiningOp<ir::ConstantOp>() ||
          stored.lookup(value) == 0)
        continue;
      if (ir::typeOf(value).getNumElements() <= stored.lookup(value))
        chosen.insert(value);
      else
        used.insert_range(value.getDefiningOp()->getOperands());
    }
    return chosen;
  }

  std::vector<Tensor> evaluate(ArrayRef<Value> values, const Program &program) const {
    Trace trace(Trace::Constants::Small, program.context);
    mlir::IRMapping mapping;
    for (const auto &[argument, tensor] : weights)
      mapping.map(argument, trace.valueOf(tensor));
    for (Operation *op : ops)
      trace.builder().clone(*op, mapping);
    auto copies = llvm::map_to_vector(values, [&](Value value) { return mapping.lookup(value); });
    Program once = trace.finish(trace.tensors(copies, {}));
    return Runnable(compile(once), once.interface).run({});
  }

  /// In program order.
  llvm::SetVector<Operation *> ops;

private:
  void visit(Operation *op) {
    auto isConstant = [&](Value operand) { return stored.contains(operand); };
    if (!llvm::all_of(op->getOperands(), isConstant))
      return;
    // A weight that could be fed could not be folded.
    if (auto name = llvm::dyn_cast<ir::NameOp>(op)) {
      name.replaceAllUsesWith(name.getInput());
      return name.erase();
    }
    if (op->getNumResults() != 1 || op->getNumRegions() != 0 || !mlir::isPure(op) ||
        op->hasTrait<ir::CallsHost>() || ir::isHandle(ir::elementOf(op->getResult(0))) ||
        !ir::typeOf(op->getResult(0)).hasStaticShape() ||
        ir::typeOf(op->getResult(0)).getNumElements() > mostElements)
      return;
    int64_t elements = 0;
    // The shorter ones are sizes and axes, which the compiler folds.
    if (auto constant = llvm::dyn_cast<ir::ConstantOp>(op);
        constant && constant.getElements().size() > 16)
      elements = constant.getElements().size();
    for (Value operand : op->getOperands())
      elements = llvm::isa<ir::ConcatOp>(op) ? elements + stored[operand]
                                             : std::max(elements, stored[operand]);
    stored[op->getResult(0)] = elements;
    ops.insert(op);
  }

  llvm::MapVector<Value, Tensor> weights;
  /// For each constant value, how many elements of weights it is made of.
  llvm::DenseMap<Value, int64_t> stored;
  /// A few bytes may describe a huge value. One that outgrows all the weights is left to the run.
  int64_t mostElements = 1 << 20;
};

} // namespace

void foldWeights(Program &program) {
  mlir::func::FuncOp function = program.function();
  std::vector<Capture> &captures = program.interface.captures;
  Constants constants(program);
  if (SmallVector<Value> values = constants.worthStoring().takeVector(); !values.empty()) {
    std::vector<Tensor> tensors = constants.evaluate(values, program);
    for (auto [value, tensor] : llvm::zip_equal(values, tensors)) {
      value.replaceAllUsesWith(function.front().addArgument(value.getType(), value.getLoc()));
      captures.emplace_back(tensor);
    }
  }
  for (Operation *op : llvm::reverse(constants.ops))
    if (op->use_empty())
      op->erase();
  for (size_t i = captures.size(); i-- > 0;) {
    size_t argument = program.interface.inputs.size() + i;
    if (function.getArgument(argument).use_empty()) {
      function.front().eraseArgument(argument);
      captures.erase(captures.begin() + i);
    }
  }
  function.setType(mlir::FunctionType::get(
      function.getContext(), function.front().getArgumentTypes(), function.getResultTypes()));
}

} // namespace graphjit::importing
