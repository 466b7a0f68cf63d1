#include "dialect/Regions.h"
#include "passes/lower/Passes.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::graph {

#define GEN_PASS_DEF_PROMOTEVARIABLESPASS
#include "passes/lower/Passes.h.inc"

namespace {

/// What a variable holds, and whether this call may have assigned it.
struct State {
  Value value;
  bool assigned = false;
};

/// The variables that may have been assigned, and their values. One that has not been must not be
/// published, since another thread may have assigned it meanwhile.
struct Saving {
  explicit Saving(ArrayRef<State> states, function_ref<bool(size_t)> wanted = nullptr) {
    for (auto [slot, state] : llvm::enumerate(states)) {
      if (state.assigned && (!wanted || wanted(slot))) {
        slots.push_back(static_cast<int64_t>(slot));
        values.push_back(state.value);
      }
    }
  }

  template <typename Op>
  void addTo(Op op) const {
    if (slots.empty())
      return;
    op.getSavedMutable().assign(values);
    op.setSlots(slots);
  }

  void commitBefore(Operation *op) const {
    Builder builder(op);
    if (!slots.empty())
      CommitOp::create(builder, /*local=*/isa<CallbackOp>(op), values,
                       builder.getDenseI64ArrayAttr(slots));
  }

  SmallVector<int64_t> slots;
  SmallVector<Value> values;
};

bool isDynamic(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && !tensor.hasStaticShape();
}

/// Whether `op` may lead to a step that allocates while the call is under way, be it only the
/// transfer of an operand. This must cover each step for which `findFallbacks` looks for a poll.
bool mayNeedMemory(Operation *op) {
  auto stopAtNeed = [&](Operation *inner) {
    if (isa<DimOp, ReadOp, AssignOp>(inner))
      return WalkResult::advance();
    return WalkResult(failure(isa<ArgsortOp>(inner) ||
                              llvm::any_of(inner->getOperandTypes(), isDynamic) ||
                              llvm::any_of(inner->getResultTypes(), isDynamic)));
  };
  return op->walk(stopAtNeed).wasInterrupted();
}

/// Walks a function in program order, knowing what each variable holds.
class Promoter {
public:
  explicit Promoter(func::FuncOp function) : states(function.getNumArguments()) {
    // Until the last op that needs a variable is gone, a read stands for its argument.
    Block &block = function.front();
    Block::iterator first = block.begin();
    Builder builder(function.getLoc(), &block, first);
    for (BlockArgument argument : function.getArguments())
      if (isa<VariableType>(argument.getType()))
        states[argument.getArgNumber()].value = builder.read(argument);
    hasDynamicVariable = llvm::any_of(
        states, [](State state) { return state.value && isDynamic(state.value.getType()); });
    visit(llvm::make_range(first, block.end()));
    Saving last(states);
    block.back().insertOperands(block.back().getNumOperands(), last.values);

    for (ReadOp read : llvm::make_early_inc_range(block.getOps<ReadOp>())) {
      Value argument = read.getVariable();
      argument.setType(read.getType());
      read.replaceAllUsesWith(argument);
      read.erase();
    }
    function->setAttr(kAssignedAttr, builder.getDenseI64ArrayAttr(last.slots));
    function_interface_impl::setFunctionType(
        function,
        builder.getFunctionType(block.getArgumentTypes(), block.back().getOperandTypes()));
  }

private:
  static unsigned slotOf(Value variable) { return cast<BlockArgument>(variable).getArgNumber(); }

  SmallVector<Value> valuesOf(ArrayRef<Value> variables) {
    return llvm::map_to_vector(variables,
                               [&](Value variable) { return states[slotOf(variable)].value; });
  }

  void assign(ArrayRef<Value> variables, ValueRange values) {
    for (auto [variable, value] : llvm::zip_equal(variables, values))
      states[slotOf(variable)] = {value, true};
    isPollStale |= !variables.empty();
  }

  void visit(iterator_range<Block::iterator> ops) {
    for (Operation &op : llvm::make_early_inc_range(ops)) {
      bool passesVariablesOn = isa<LoopOp, CondOp>(op) || op.hasTrait<OpTrait::IsTerminator>();
      if (isPollStale && (mayNeedMemory(&op) || (hasDynamicVariable && passesVariablesOn))) {
        Builder builder(&op);
        visit(PollOp::create(builder, ValueRange(), nullptr));
      }
      llvm::TypeSwitch<Operation *>(&op)
          .Case([&](ReadOp op) {
            op.replaceAllUsesWith(states[slotOf(op.getVariable())].value);
            op.erase();
          })
          .Case([&](AssignOp op) {
            assign(op.getVariable(), op.getValue());
            op.erase();
          })
          .Case([&](PublishOp op) {
            BitVector listed(states.size());
            for (Value variable : op.getVariables())
              listed.set(slotOf(variable));
            Saving(states, [&](size_t slot) { return listed.test(slot); }).commitBefore(op);
            op.erase();
          })
          .Case([&](PollOp op) { visit(op); })
          .Case<CheckOp, InvokeOp>([&](auto op) { Saving(states).addTo(op); })
          .Case([&](CallbackOp op) { Saving(states).commitBefore(op); })
          .Case<LoopOp, CondOp>([&](auto op) {
            // A poll inside does not serve what follows.
            SetVector<Value> variables = variablesAssigned(op);
            bool willBeStale = isPollStale || !variables.empty();
            visit(op, variables.getArrayRef());
            isPollStale = willBeStale;
          });
    }
  }

  void visit(PollOp poll) {
    Saving(states).addTo(poll);
    isPollStale = false;
  }

  void visit(LoopOp loop, ArrayRef<Value> variables) {
    if (variables.empty())
      return visit(loop.getBlock());
    loop = extendLoop(loop, valuesOf(variables), {}, [&](Builder &builder, const Trip &trip) {
      assign(variables, trip.carries);
      visit(*builder.getInsertionBlock());
      return Trip{.carries = valuesOf(variables)};
    });
    assign(variables, loop.getCarryResults().take_back(variables.size()));
  }

  void visit(CondOp cond, ArrayRef<Value> variables) {
    auto before =
        llvm::map_to_vector(variables, [&](Value variable) { return states[slotOf(variable)]; });
    cond = extendCond(cond, [&, wasStale = isPollStale](Builder &builder, unsigned) {
      isPollStale = wasStale;
      for (auto [variable, state] : llvm::zip_equal(variables, before))
        states[slotOf(variable)] = state;
      visit(*builder.getInsertionBlock());
      return valuesOf(variables);
    });
    assign(variables, cond.getResults().take_back(variables.size()));
  }

  /// By argument.
  SmallVector<State> states;
  /// Whether a variable may have been assigned since the last poll that dominates this place.
  bool isPollStale = false;
  /// Such a one may need memory as a carry or a result.
  bool hasDynamicVariable = false;
};

WalkResult refuseMarkedRegion(Operation *op) {
  if (!isa<RematOp, CustomVjpOp>(op))
    return success();
  return LogicalResult(op->emitOpError("must be removed by --graph-strip before this pass"));
}

struct PromoteVariables : impl::PromoteVariablesPassBase<PromoteVariables> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (function.walk(refuseMarkedRegion).wasInterrupted())
      return signalPassFailure();
    if (!function->hasAttr(kAssignedAttr)) {
      Promoter promoter(function);
    } else if (llvm::any_of(function.getArgumentTypes(), llvm::IsaPred<VariableType>)) {
      function.emitOpError("has both variables and '") << kAssignedAttr << "'";
      signalPassFailure();
    }
  }
};

} // namespace
} // namespace mlir::graph
