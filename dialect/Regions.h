// What passes and transforms share about loops and branches: how values flow through them, what
// they do, and how to change them without copying their bodies.

#pragma once

#include "dialect/Builder.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::graph {

// Flow. There is an edge from an operand
//  - of a plain op, to each of its results; of an `assign`, to the variable;
//  - that starts or continues a carry, to the carry's argument and its result;
//  - that is a sequence or an input of `custom_vjp`, to the arguments that receive it;
//  - that is otherwise yielded, to the result that it becomes;
//  - that controls a loop or a branch, to each result of that op.

/// Whether `use` is a count, a selector, or the first or the yielded predicate of a `while`.
bool isControl(OpOperand &use);

/// Says whether an analysis follows the edge from `from` to `to`.
using FollowsEdge = function_ref<bool(OpOperand &from, Value to)>;

/// The seeds and all that they flow to, or all that flows to them. This is the fixpoint over loop
/// carries at every depth, and takes time linear in the edges followed. Null follows every edge.
DenseSet<Value> reachForward(ValueRange seeds, FollowsEdge follows = nullptr);
DenseSet<Value> reachBackward(ValueRange seeds, FollowsEdge follows = nullptr);

// Effects, of an op and all that it holds.

/// Whether `op` assigns, publishes, prints, checks, polls or calls the host. Reading is not seen.
bool hasObservableEffects(Operation *op);
/// In order of first appearance.
SetVector<Value> variablesAssigned(Operation *op);

// Blocks.

/// Whether `value` is defined in a region of `op`, at any depth.
bool isDefinedIn(Value value, Operation *op);
OperandRange yieldedBy(Region &region);
/// At any depth. Unlike pruning, it leaves the carries and results of what stays.
void eraseDeadOps(Block &block);

/// Copies the ops of `block` but its terminator to `builder`, with `arguments` for its own. Returns
/// what the copy yields. `mapping` gives the values to use for outer ones, and learns the copies.
SmallVector<Value> cloneBlock(OpBuilder &builder, Block &block, ValueRange arguments,
                              IRMapping &mapping);
/// Moves those ops instead, and leaves `block` fit only to be erased.
SmallVector<Value> moveBlock(OpBuilder &builder, Block &block, ValueRange arguments);
/// Replaces `op` by the ops of its `region`, which takes `arguments` and yields the results.
void replaceWithRegion(Operation *op, Region &region, ValueRange arguments = {});

// Changing what a loop or a branch holds. Each function moves the regions to a new op, gives it the
// uses and the attributes of the old one, and erases that. Values in the regions stay valid.

/// Adds carries, sequences and stacks, each after those there are. `body` runs before the yield,
/// sees the counter and the added carries and rows, and gives their next values and the rows of the
/// added stacks. It may change the body, but must not replace the loop.
LoopOp extendLoop(LoopOp loop, ValueRange inits, ValueRange sequences,
                  function_ref<Trip(Builder &, const Trip &)> body);
/// Drops the marked results, which are carries and stacks, and the marked sequences. Nothing but
/// the operands that go with them may use those results and their arguments.
LoopOp shrinkLoop(LoopOp loop, const BitVector &results, const BitVector &sequences);

/// Adds results. `branch` runs before the yield of each branch, and gives its values for them.
CondOp extendCond(CondOp cond, function_ref<SmallVector<Value>(Builder &, unsigned)> branch);
/// Drops the marked results, which must be unused.
CondOp shrinkCond(CondOp cond, const BitVector &results);

} // namespace mlir::graph
