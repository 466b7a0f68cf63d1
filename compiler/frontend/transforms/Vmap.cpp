// `vmap`, and the random keys that its lanes draw.

#include <graphjit/transforms.h>

#include "compiler/frontend/Body.h"
#include "compiler/frontend/Conform.h"
#include "compiler/frontend/Primitives.h"
#include "compiler/frontend/Runnable.h"
#include "compiler/frontend/VariableState.h"
#include "passes/transforms/Transforms.h"

namespace graphjit {

using namespace detail;

namespace {

int64_t checkedAxis(int axis, int rank, const flat::Tree &tree, size_t leaf, const char *fix) {
  if (axis < -rank || axis >= rank)
    throw IndexError(formatv("axis {0} is out of range for {1}, which is {2}; {3}", axis,
                             leafName(tree, leaf), Type::of(tree.leaves[leaf]).str(), fix));
  return axis < 0 ? axis + rank : axis;
}

/// The batched leaves with their lanes in front, all of one first size.
std::vector<Tensor> gatherLanes(const flat::Tree &arguments, ArrayRef<std::optional<int>> axes) {
  std::vector<Tensor> batched;
  std::optional<Size> lanes;
  for (auto [i, x, axis] : llvm::enumerate(arguments.leaves, axes)) {
    if (!axis)
      continue;
    int64_t from = checkedAxis(*axis, x.ndim(), arguments, i, "give it no axis in in_axes");
    Size size = batched.emplace_back(prim::moveAxis(x, from, 0)).size(0);
    if (lanes && prim::knownDifference(size, *lanes) != 0) {
      if (size.is_static() && lanes->is_static())
        throw ValueError(formatv("{0} has {1} lanes, but an earlier argument has {2}",
                                 leafName(arguments, i), size.value(), lanes->value()));
      prim::check(prim::Fault::Value, prim::compare(prim::Comparison::Eq, size, *lanes),
                  "an argument has {} lanes, but an earlier one has {}", {size, *lanes});
    }
    if (!lanes || size.is_static())
      lanes = size;
  }
  if (!lanes)
    throw ValueError("at least one tensor must have an axis in in_axes");
  for (Tensor &x : batched) {
    prim::Ints shape = implOf(x).dims().vec();
    shape.front() = dimsOf(*lanes).front();
    x = prim::castTo(x, shape);
  }
  return batched;
}

/// Draws a key, and advances the counter in `state`.
Value drawKey(const Trace &trace, ir::Builder &builder, Value state) {
  Value pair = builder.read(state);
  Value seed = builder.row(pair, builder.size(0));
  Value counter = builder.row(pair, builder.size(1));
  Value next = builder.add(counter, builder.integer(ir::elementOf(pair), 1));
  ir::AssignOp::create(builder, state,
                       builder.updateRow(ir::Update::Set, pair, next, builder.size(1)));
  Value key = builder.binary<ir::HashOp>(seed, counter);
  return trace.elementKey ? builder.binary<ir::HashOp>(key, trace.elementKey) : key;
}

} // namespace

flat::Tree flat::vmap(const Function &function, const Tree &arguments,
                      const std::vector<std::optional<int>> &in_axes,
                      const std::vector<int> &out_axes, Location where) {
  OpScope scope("vmap", where);
  checkLeaves(arguments);
  if (in_axes.size() != arguments.leaves.size())
    throw ValueError(formatv("in_axes has {0} entries for {1} tensors", in_axes.size(),
                             arguments.leaves.size()));
  Tree result;
  result.leaves = stage([&](Trace &trace) {
    std::vector<Tensor> batched = gatherLanes(arguments, in_axes);
    batched.insert(batched.begin(), prim::iota(batched.front().size(0)));
    SmallVector<Value> operands = trace.valuesOf(batched);
    // Each outermost `vmap` has keys of its own.
    if (!Body::isUnderVmap())
      trace.draws = 0;

    Body body(trace, Body::Kind::Lanes);
    body.ordinal = trace.valueOf(body.addArgument({int64}));
    Tree lane = arguments;
    const Tensor *next = &batched.front();
    for (auto [leaf, axis] : llvm::zip_equal(lane.leaves, in_axes))
      if (axis)
        leaf = body.addArgument({leaf.dtype(), Dims(implOf(*++next).dims().drop_front())});
    {
      UserCodeScope user(scope);
      result = function(lane);
    }
    checkLeaves(result);
    if (out_axes.size() != 1 && out_axes.size() != result.leaves.size())
      throw ValueError(formatv("out_axes has {0} entries for {1} tensors", out_axes.size(),
                               result.leaves.size()));
    body.yield(trace.valuesOf(llvm::map_to_vector(result.leaves, prim::strong)));

    llvm::SetVector<Value> captures;
    mlir::OwningOpRef<mlir::func::FuncOp> single = body.outline(captures);
    SmallVector<bool> isBatched(operands.size(), true);
    llvm::append_range(operands, captures);
    isBatched.resize(operands.size(), false);
    mlir::FailureOr<mlir::OwningOpRef<mlir::func::FuncOp>> all;
    throwOnFailure(trace.context(), [&]() -> mlir::LogicalResult {
      return all = ir::buildBatched(*single, isBatched, ir::typeOf(operands[0]).getDimSize(0));
    });

    std::vector<Tensor> stacked = trace.tensors(trace.inlineFunction(**all, operands), {});
    for (auto [i, x] : llvm::enumerate(stacked)) {
      int axis = out_axes[out_axes.size() == 1 ? 0 : i];
      x = prim::moveAxis(x, 0, checkedAxis(axis, x.ndim(), result, i, "change out_axes"));
    }
    return stacked;
  });
  return result;
}

Tensor prim::nextKey(const Variable &state) {
  VariableState::of(state).isRandomState = true;
  Trace *trace = Trace::current();
  if (!trace) {
    VariableState *variable = &VariableState::of(state);
    Turn turn(variable, variable);
    std::vector<uint64_t> pair = state.value().to_vector<uint64_t>();
    auto word = [](uint64_t bits) { return Tensor::copy_of(&bits, {}, uint64); };
    Tensor key = binary<ir::HashOp>(word(pair.at(0)), word(pair.at(1)++));
    Tensor next = Tensor::copy_of(pair.data(), 2, uint64);
    publishValues(variable, next);
    return key;
  }

  Body *lanes = nullptr;
  SmallVector<Value> path;
  for (Body *body = trace->body(); body && body->isWithin(Body::Kind::Lanes); body = body->parent) {
    lanes = body;
    if (body->ordinal)
      path.push_back(body->ordinal);
  }
  Value variable = trace->valueOf(state);
  if (!lanes)
    return trace->tensor(drawKey(*trace, trace->builder(), variable));

  Value &shared = lanes->keys[state.id()];
  if (!shared) {
    ir::Builder outside = lanes->outerBuilder();
    shared = drawKey(*trace, outside, variable);
  }
  ir::Builder &builder = trace->builder();
  path.push_back(builder.index(trace->draws++));
  Value key = shared;
  for (Value ordinal : llvm::reverse(path))
    key = builder.binary<ir::HashOp>(key, builder.bitcast(ordinal, ir::elementOf(key)));
  return trace->tensor(key);
}

} // namespace graphjit
