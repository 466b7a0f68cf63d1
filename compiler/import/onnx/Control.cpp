// If, Loop and Scan.

#include <graphjit/control.h>
#include <graphjit/list.h>

#include "compiler/import/onnx/Node.h"

namespace graphjit::importing::onnx {
namespace {

using llvm::ArrayRef;

/// The codes of the tree tell tensors, sequences and missing values apart.
flat::Tree treeOf(ArrayRef<Datum> data) {
  flat::Tree tree;
  for (const Datum &datum : data) {
    tree.structure.codes.push_back(static_cast<int64_t>(datum.index()));
    if (const auto *x = std::get_if<Tensor>(&datum))
      tree.leaves.push_back(*x);
    else if (const auto *sequence = std::get_if<Sequence>(&datum))
      llvm::append_range(tree.leaves, sequence->leaves());
  }
  return tree;
}

Data dataOf(const flat::Tree &tree) {
  Data data;
  const Tensor *leaf = tree.leaves.data();
  for (int64_t code : tree.structure.codes) {
    if (code == 0)
      data.emplace_back();
    else if (code == 1)
      data.emplace_back(*leaf++);
    else
      data.emplace_back(Sequence::fromLeaves(std::exchange(leaf, leaf + Sequence::kLeaves)));
  }
  return data;
}

Tensors tensorsOf(ArrayRef<Datum> data, const std::string &what) {
  Tensors tensors;
  for (const Datum &datum : data)
    tensors.push_back(asTensor(datum, what));
  return tensors;
}

Tensor conditionOf(const Datum &datum) {
  const Tensor &x = asTensor(datum, "the condition");
  if (x.dtype() != bool_)
    throw TypeError("the condition must be a boolean, not " + prim::describe(x));
  return scalarOf(x);
}

bool isAlwaysTrue(const Tensor &condition) { return knownInts(condition) == Ints{1}; }

/// `x`, with those sizes dynamic in which `other` differs.
Tensor widened(const Tensor &x, const Tensor &other) {
  if (x.is_weak() || other.is_weak() || x.ndim() != other.ndim())
    return x;
  Ints shape;
  for (auto [size, otherSize] : llvm::zip_equal(x.static_shape(), other.static_shape()))
    shape.push_back(size == otherSize ? size : dynamic_size);
  return prim::castTo(x, shape);
}

Data branch(const Node &n) {
  constexpr Name kArms[] = {"then_branch", "else_branch"};
  Tensor condition = conditionOf(n[0]);
  // Exporters branch on ranks and sizes, and then the other arm may make no sense.
  if (std::optional<Ints> known = knownInts(condition))
    return n.run(kArms[known->front() ? 0 : 1], {});
  flat::Tree arms[2];
  auto run = [&](size_t arm) { arms[arm] = treeOf(n.run(kArms[arm], {})); };
  auto results = [&](size_t arm) {
    flat::Tree tree = arms[arm];
    for (auto [leaf, other] : llvm::zip(tree.leaves, arms[1 - arm].leaves))
      leaf = widened(leaf, other);
    return tree;
  };
  return dataOf(flat::cond(condition, run, results));
}

class Loop {
public:
  explicit Loop(const Node &n)
      : n(n), carries(ArrayRef(n.inputs).drop_front(std::min<size_t>(n.inputs.size(), 2))),
        stacks(std::ssize(n.graph("body").outputs) - 1 - std::ssize(carries)) {
    if (stacks < 0 || n.graph("body").inputs.size() != carries.size() + 2)
      fail<ValueError>("the body does not take and give a condition and ", carries.size(),
                       " carried values");
  }

  /// Null unless the condition stays true. A counted loop has stacks of a known size, and a cheaper
  /// gradient.
  std::optional<Data> counted(const Size &count) const {
    struct EndsEarly {};
    auto step = [&](const Tensor &i, const flat::Tree &carry) {
      Trip trip = run(i, dataOf(carry));
      if (!isAlwaysTrue(trip.continues))
        throw EndsEarly();
      return flat::Scanned(treeOf(trip.carries), {trip.rows});
    };
    try {
      if (stacks == 0)
        return dataOf(flat::fori_loop(
            range(count),
            [&](const Tensor &i, const flat::Tree &carry) { return step(i, carry).first; },
            treeOf(carries)));
      auto [last, rows] = flat::scan(
          [&](const flat::Tree &carry, const flat::Tree &i) { return step(i.leaves[0], carry); },
          treeOf(carries), {{prim::iota(count.at_least(0))}});
      Data results = dataOf(last);
      llvm::append_range(results, rows.leaves);
      return results;
    } catch (const EndsEarly &) {
      return std::nullopt;
    }
  }

  /// The state is the number of the trip, the condition, the carries and the stacks.
  Data conditional(const Size &most, const Tensor &enters) const {
    Data init{prim::integer(int64, 0), enters};
    llvm::append_range(init, carries);
    init.insert(init.end(), stacks, detail::leaf_of(TensorList()));
    auto holds = [&](const flat::Tree &state) {
      return most.is(INT64_MAX) ? state.leaves[1] : state.leaves[1] && state.leaves[0] < most;
    };
    auto step = [&](const flat::Tree &tree) {
      Data state = dataOf(tree);
      Trip trip = run(tree.leaves[0], ArrayRef(state).slice(2, carries.size()));
      Data next{tree.leaves[0] + 1, trip.continues};
      llvm::append_range(next, trip.carries);
      for (auto [list, row] : llvm::zip_equal(ArrayRef(tree.leaves).take_back(stacks), trip.rows))
        next.emplace_back(detail::leaf_of(detail::list_of(list).append(row)));
      return treeOf(next);
    };
    Data last = dataOf(flat::while_loop(holds, step, treeOf(init)));
    return {last.begin() + 2, last.end()};
  }

private:
  struct Trip {
    Tensor continues;
    Data carries;
    Tensors rows;
  };

  Trip run(const Tensor &i, ArrayRef<Datum> state) const {
    Data arguments;
    for (const Tensor &scalar : {prim::strong(i), prim::integer(bool_, 1)}) {
      const auto &declared = n.graph("body").inputs[arguments.size()].shape;
      arguments.emplace_back(detail::withRank(scalar, declared ? std::ssize(*declared) : 0));
    }
    llvm::append_range(arguments, state);
    Data results = n.run("body", arguments);
    return {conditionOf(results[0]), ArrayRef(results).slice(1, carries.size()).vec(),
            tensorsOf(ArrayRef(results).take_back(stacks), "each scan output")};
  }

  const Node &n;
  const ArrayRef<Datum> carries;
  const int64_t stacks;
};

/// As in ONNX Runtime and the standard's own evaluator, the body can end a loop that is given no
/// condition.
Data loop(const Node &n) {
  Loop loop(n);
  Tensor enters = n.has(1) ? conditionOf(n[1]) : prim::integer(bool_, 1);
  Size most = n.has(0) ? sizeOf(n[0]) : Size(INT64_MAX);
  if (!most.is(INT64_MAX) && isAlwaysTrue(enters))
    if (std::optional<Data> results = loop.counted(most))
      return *results;
  return loop.conditional(most, enters);
}

Tensors scan(const Node &n) {
  Tensors inputs = tensorsOf(n.inputs, "each input");
  int64_t scanned = n.integer("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(inputs))
    fail<ValueError>(scanned, " of ", inputs.size(), " inputs cannot be scanned");
  int64_t states = std::ssize(inputs) - scanned;
  int64_t stacks = std::ssize(n.graph("body").outputs) - states;
  if (stacks < 0)
    fail<ValueError>("the body has fewer outputs than the ", states, " states");
  auto directed = [](const Tensor &rows, int64_t direction) {
    if (direction != 0 && direction != 1)
      fail<ValueError>("a direction must be 0 or 1, not ", direction);
    return direction == 1 ? flip(rows, 0) : rows;
  };

  flat::Tree xs{ArrayRef(inputs).drop_front(states).vec()};
  for (auto [x, axis, direction] :
       llvm::zip_equal(xs.leaves, n.integers("scan_input_axes", scanned, 0),
                       n.integers("scan_input_directions", scanned, 0)))
    x = directed(moveaxis(x, axis, 0), direction);
  auto step = [&](const flat::Tree &carry, const flat::Tree &row) {
    Data arguments(carry.leaves.begin(), carry.leaves.end());
    llvm::append_range(arguments, row.leaves);
    Tensors results = tensorsOf(n.run("body", arguments), "each output of the body");
    return flat::Scanned({ArrayRef(results).take_front(states).vec()},
                         {ArrayRef(results).drop_front(states).vec()});
  };
  auto [last, ys] = flat::scan(step, {ArrayRef(inputs).take_front(states).vec()}, xs);
  for (auto [y, axis, direction] :
       llvm::zip_equal(ys.leaves, n.integers("scan_output_axes", stacks, 0),
                       n.integers("scan_output_directions", stacks, 0)))
    last.leaves.push_back(moveaxis(directed(y, direction), 0, axis));
  return last.leaves;
}

} // namespace

Rules controlRules() {
  static const Rule kRules[] = {
      {"If", 1, "then_branch else_branch", branch},
      {"Loop", Rule::kAny, "body", loop},
      {"Scan", Rule::kAny,
       "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "
       "scan_output_directions",
       scan, 9},
  };
  return kRules;
}

} // namespace graphjit::importing::onnx
