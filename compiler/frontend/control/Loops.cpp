// `while_loop`, `fori_loop` and `scan`.

#include <graphjit/control.h>

#include "compiler/frontend/Body.h"
#include "compiler/frontend/Conform.h"
#include "compiler/frontend/Primitives.h"
#include "compiler/frontend/Runnable.h"
#include "dialect/Sizes.h"

namespace graphjit::detail::flat {

namespace {

/// The types of the carries, which widen until the body keeps them.
class Carries {
public:
  explicit Carries(const Tree &init)
      : types(typesOf(init.leaves)), init(init), shapes(types.size()),
        adoptions(llvm::count_if(init.leaves, std::mem_fn(&Tensor::is_weak))) {}

  /// Takes account of what `body`, which has been left, gives. Returns whether a type has changed.
  bool widen(const Tree &next, Body &body, Body::OuterSize firstSize) {
    checkLeaves(next);
    checkSameStructure(init, next, "the carry changes its structure");
    std::vector<Type> before = types;
    for (auto [i, type, leaf] : llvm::enumerate(types, next.leaves)) {
      Type given = Type::of(leaf);
      Type first = Type::of(init.leaves[i]);
      // What the body gives one host number may depend on what another has become.
      bool adopts = first.weak && !given.weak && given != type && (type.weak || adoptions > 0);
      std::optional<Type> joined = join(adopts ? first : type, given);
      if (!joined)
        throw TypeError(formatv("the carry {0} changes type: it enters the body as {1} and leaves "
                                "it as {2}; convert its initial value, or what the body returns",
                                leafName(init, i), type.str(), given.str()));
      type = *joined;
      if (adopts && first.isWeakScalar())
        shapes[i] = shapeBefore(body, leaf, firstSize, i);
    }
    --adoptions;
    return types != before;
  }

  Tree start() const {
    Tree tree = init;
    for (auto [leaf, type, shape] : llvm::zip_equal(tree.leaves, types, shapes))
      leaf = widenTo(leaf, type, [&] { return shape; });
    return tree;
  }

  /// A size of a carry as the loop starts.
  std::optional<Size> sizeAtStart(size_t i, int64_t axis) const {
    const Tensor &first = init.leaves[i];
    if (!first.is_weak())
      return first.size(axis);
    return axis < std::ssize(shapes[i]) ? std::optional(shapes[i][axis]) : std::nullopt;
  }

  std::vector<Type> types;

private:
  Shape shapeBefore(Body &body, const Tensor &leaf, Body::OuterSize firstSize, size_t i) const {
    std::optional<Shape> shape = body.outerShapeOf(leaf, firstSize);
    if (!shape)
      throw TypeError(formatv("the carry {0} starts as a number, but its shape as {1} is not known "
                              "before the loop; start it as a tensor",
                              leafName(init, i), Type::of(leaf).str()));
    return *shape;
  }

  const Tree &init;
  /// What each host number is broadcast to.
  std::vector<Shape> shapes;
  int64_t adoptions;
};

struct Loop {
  /// Null for a counted loop.
  function_ref<Tensor(const Tree &carry)> holds;
  /// Builds what the loop needs besides its carries.
  function_ref<ir::LoopSpec(Trace &)> prepare;
  function_ref<Scanned(const Tensor &counter, const Tree &carry, ArrayRef<Tensor> rows)> step;
};

/// Builds the op for a body that yields the predicate of a `while`, `spec.inits` and any rows.
SmallVector<Value> buildLoop(Trace &trace, const ir::LoopSpec &spec, Body &body,
                             ArrayRef<ir::Sizes> firstRows) {
  ir::Builder &builder = trace.builder();
  bool isWhile = spec.kind == ir::LoopSpec::Kind::While;
  ir::LoopOp op = builder.loop(spec, [&](const ir::Trip &) {
    SmallVector<Value> yielded = body.moveInto(builder, builder.getBlock()->getArguments());
    ArrayRef<Value> values = ArrayRef(yielded).drop_front(isWhile ? 1 : 0);
    return ir::Trip{isWhile ? yielded.front() : Value(),
                    SmallVector<Value>(values.take_front(spec.inits.size())),
                    SmallVector<Value>(values.drop_front(spec.inits.size()))};
  });
  SmallVector<Value> results(op.getCarryResults());
  results.append(ir::stacksWithSizes(builder, op, firstRows));
  return results;
}

/// Returns the last carries and then the stacks. `rows` receives the structure of the latter.
std::vector<Tensor> traceLoop(Trace &trace, const Loop &loop, const Tree &init, Tree &rows) {
  ir::LoopSpec spec = loop.prepare(trace);
  Carries carries(init);
  for (int64_t draws = trace.draws;; trace.draws = draws) {
    Body body(trace, Body::Kind::Loop);
    // Random draws under `vmap` tell trips apart, so there a `while` counts its own.
    bool carriesCounter = loop.holds && body.isWithin(Body::Kind::Lanes);
    Tensor counter;
    if (!loop.holds || carriesCounter) {
      counter = body.addArgument({int64, {}, true});
      body.ordinal = trace.valueOf(counter);
    }
    Tree carry = init;
    for (auto [leaf, type] : llvm::zip_equal(carry.leaves, carries.types))
      leaf = body.addArgument(type);
    std::vector<Tensor> inputs;
    for (Value sequence : spec.sequences) {
      Type type = Type::of(sequence.getType());
      type.dims.erase(type.dims.begin());
      inputs.push_back(body.addArgument(type));
    }

    Scanned trip = loop.step(counter, carry, inputs);
    body.leave();
    auto firstSize = [&](mlir::BlockArgument argument, int64_t axis) -> ir::Size {
      size_t place = argument.getArgNumber() - (counter.has_value() ? 1 : 0);
      if (place >= init.leaves.size())
        return trace.builder().sizeOf(spec.sequences[place - init.leaves.size()], axis + 1);
      std::optional<Size> size = carries.sizeAtStart(place, axis);
      return size ? trace.sizeOf(*size) : ir::Size();
    };
    if (carries.widen(trip.first, body, firstSize))
      continue;
    rows = std::move(trip.second);
    checkLeaves(rows);
    SmallVector<ir::Sizes> firstRows(rows.leaves.size());
    for (auto [row, sizes] : llvm::zip_equal(rows.leaves, firstRows))
      if (!Type::of(row).isStatic())
        for (const Size &size : body.outerShapeOf(row, firstSize).value_or(Shape()))
          sizes.push_back(trace.sizeOf(size));

    body.enter();
    for (auto [next, last, type] : llvm::zip_equal(trip.first.leaves, carry.leaves, carries.types))
      next = widenTo(next, type, [&] { return last.shape(); });
    std::vector<Tensor> yielded;
    if (loop.holds)
      yielded.push_back(truthOf(loop.holds(withLeaves(init, trip.first.leaves))));
    if (carriesCounter)
      yielded.push_back(prim::binary<ir::AddOp>(counter, 1));
    llvm::append_range(yielded, trip.first.leaves);
    llvm::append_range(yielded, llvm::map_range(rows.leaves, prim::strong));
    body.yield(trace.valuesOf(yielded));

    Tree start = carries.start();
    if (carriesCounter)
      spec.inits.push_back(trace.builder().index(0));
    for (auto [leaf, type] : llvm::zip_equal(start.leaves, carries.types))
      leaf = trace.tensor(spec.inits.emplace_back(trace.operand(leaf)), type.weak);
    if (loop.holds)
      spec.control = trace.valueOf(truthOf(loop.holds(start)));
    SmallVector<Value> results = buildLoop(trace, spec, body, firstRows);
    return trace.tensors(ArrayRef(results).drop_front(carriesCounter ? 1 : 0), carries.types);
  }
}

Scanned runLoop(const Loop &loop, const Tree &init) {
  checkLeaves(init);
  Tree rows;
  std::vector<Tensor> all = stage([&](Trace &trace) {
    // Python's capture finds the carries by giving up attempts, which must not change the draws.
    int64_t draws = trace.draws;
    try {
      return traceLoop(trace, loop, init, rows);
    } catch (...) {
      trace.draws = draws;
      throw;
    }
  });
  return {withLeaves(init, ArrayRef(all).take_front(init.leaves.size())),
          withLeaves(rows, ArrayRef(all).drop_front(init.leaves.size()))};
}

/// The length of a range, or the greatest size if it is longer.
Size countTrips(const Size &start, const Size &stop, const Size &step) {
  constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
  if (step.is(0))
    throw ValueError("the step of a range must not be zero");
  if (start.is(0) && step.is(1))
    return stop;
  std::optional<__int128> span = prim::knownDifference(stop, start);
  if (start.is_static() && stop.is_static())
    span = static_cast<__int128>(stop.value()) - start.value();
  if (span && step.is_static()) {
    __int128 count = (*span + step.value() - (step.value() > 0 ? 1 : -1)) / step.value();
    return static_cast<int64_t>(std::clamp<__int128>(count, 0, kMost));
  }

  using prim::binary;
  using prim::compare;
  if (!step.is_static())
    prim::check(prim::Fault::Value, compare(prim::Comparison::Ne, step, 0),
                "the step of a range must not be zero");
  // The distance may need all 64 bits.
  Tensor rises = compare(prim::Comparison::Gt, step, 0);
  Tensor low = prim::select(rises, start, stop);
  Tensor high = prim::select(rises, stop, start);
  Tensor distance = prim::bitcast(binary<ir::SubOp>(high, low), uint64);
  Tensor stride = prim::bitcast(prim::unary<ir::AbsOp>(step), uint64);
  Tensor last =
      binary<ir::FloorDivOp>(binary<ir::SubOp>(distance, prim::integer(uint64, 1)), stride);
  last = prim::bitcast(binary<ir::MinOp>(last, prim::integer(uint64, kMost - 1)), int64);
  return Size::dynamic(
      prim::select(compare(prim::Comparison::Lt, low, high), binary<ir::AddOp>(last, 1), 0));
}

/// The first size of all leaves of `xs`: static if one of them is.
Size countRows(const Tree &xs, std::optional<Size> count) {
  for (auto [i, x] : llvm::enumerate(xs.leaves)) {
    if (x.ndim() == 0 || x.is_weak())
      throw ValueError(
          formatv("{0} is {1}, which has no rows", leafName(xs, i), Type::of(x).str()));
    Size rows = x.size(0);
    if (count && count->is_static() && rows.is_static() && *count != rows)
      throw ValueError(formatv("{0} has {1} rows, but the loop has {2} trips", leafName(xs, i),
                               rows.value(), count->value()));
    if (count && !count->is_static() && rows.is_static())
      prim::check(prim::Fault::Value, prim::compare(prim::Comparison::Eq, rows, *count),
                  "a sequence has {} rows, but the loop has {} trips", {rows, *count});
    if (!count || rows.is_static())
      count = rows;
  }
  if (!count)
    throw ValueError("xs holds no tensor, so the option `length` is needed");
  return *count;
}

} // namespace

Tree while_loop(const std::function<Tensor(const Tree &)> &cond, const Function &body,
                const Tree &init, const LoopOptions &options, Location where) {
  OpScope scope("while_loop", where);
  auto holds = [&](const Tree &carry) {
    UserCodeScope user(scope);
    return cond(carry);
  };
  auto prepare = [&](Trace &) {
    return ir::LoopSpec{.kind = ir::LoopSpec::Kind::While, .checkpoint = options.checkpoint};
  };
  auto step = [&](const Tensor &, const Tree &carry, ArrayRef<Tensor>) {
    UserCodeScope user(scope);
    return Scanned(body(carry), {});
  };
  return runLoop({holds, prepare, step}, init).first;
}

Tree fori_loop(const Range &range, const std::function<Tree(const Tensor &, const Tree &)> &body,
               const Tree &init, const LoopOptions &options, Location where) {
  OpScope scope("fori_loop", where);
  for (const Tensor &bound : {range.start, range.stop, range.step})
    if (bound.ndim() != 0 || !is_integer(bound.dtype()))
      throw TypeError("a bound must be an integer scalar, not " + prim::describe(bound));
  Size start;
  Size stride;
  auto prepare = [&](Trace &trace) {
    start = Size::dynamic(range.start);
    stride = Size::dynamic(range.step);
    Size count = countTrips(start, Size::dynamic(range.stop), stride);
    return ir::LoopSpec{.control = trace.sizeOf(count), .checkpoint = options.checkpoint};
  };
  auto step = [&](const Tensor &counter, const Tree &carry, ArrayRef<Tensor>) {
    Tensor i = Size::dynamic(counter) * stride + start;
    UserCodeScope user(scope);
    return Scanned(body(i, carry), {});
  };
  return runLoop({nullptr, prepare, step}, init).first;
}

Scanned scan(const std::function<Scanned(const Tree &, const Tree &)> &body, const Tree &init,
             const Tree &xs, const ScanOptions &options, Location where) {
  OpScope scope("scan", where);
  checkLeaves(xs);
  auto prepare = [&](Trace &trace) {
    ir::Size count = trace.sizeOf(countRows(xs, options.length));
    return ir::LoopSpec{.control = count,
                        .sequences = trace.valuesOf(xs.leaves),
                        .reverse = options.reverse,
                        .checkpoint = options.checkpoint};
  };
  auto step = [&](const Tensor &, const Tree &carry, ArrayRef<Tensor> rows) {
    UserCodeScope user(scope);
    return body(carry, withLeaves(xs, rows));
  };
  return runLoop({nullptr, prepare, step}, init);
}

} // namespace graphjit::detail::flat
