// `cond` and `switch_`.

#include <graphjit/control.h>

#include "compiler/frontend/Body.h"
#include "compiler/frontend/Conform.h"
#include "compiler/frontend/Primitives.h"
#include "compiler/frontend/Runnable.h"
#include "compiler/frontend/control/Branches.h"

#include <deque>

namespace graphjit::detail::flat {

namespace {

/// The traced arms of one branch op.
class Arms {
public:
  Arms(Trace &trace, size_t count, function_ref<void(size_t)> run, function_ref<Tree(size_t)> give)
      : trace(trace) {
    for (size_t arm = 0; arm < count; ++arm) {
      bodies.emplace_back(trace);
      run(arm);
      bodies.back().leave();
    }
    for (auto [arm, body] : llvm::enumerate(bodies)) {
      body.enter();
      checkLeaves(results.emplace_back(give(arm)));
      checkSameStructure(results.front(), results.back(), "the branches differ in structure");
      body.leave();
    }
  }

  std::vector<Tensor> build(Value selector) {
    std::vector<Type> types;
    std::vector<Shape> shapes;
    shapes.reserve(results.front().leaves.size());
    for (size_t leaf = 0; leaf < results.front().leaves.size(); ++leaf)
      shapes.push_back(shapeForNumbers(leaf, types.emplace_back(joinedType(leaf))));
    for (auto [body, result] : llvm::zip_equal(bodies, results)) {
      body.enter();
      for (auto [leaf, type, shape] : llvm::zip_equal(result.leaves, types, shapes))
        leaf = widenTo(leaf, type, [&] { return shape; });
      body.yield(trace.valuesOf(result.leaves));
    }
    ir::Builder &builder = trace.builder();
    ir::CondOp op = builder.cond(selector, bodies.size(),
                                 [&](unsigned arm) { return bodies[arm].moveInto(builder, {}); });
    return trace.tensors(op.getResults(), types);
  }

  std::vector<Tree> results;

private:
  Type joinedType(size_t leaf) const {
    Type type = Type::of(results.front().leaves[leaf]);
    for (const Tree &result : results) {
      Type other = Type::of(result.leaves[leaf]);
      std::optional<Type> joined = join(type, other);
      // In a loop, the sizes may be those of a carry that has not been widened yet.
      bool sizesClash = !type.weak && !other.weak && !canBeEqual(type.dims, other.dims) &&
                        !bodies.front().isWithin(Body::Kind::Loop);
      if (!joined || sizesClash)
        throw TypeError(
            formatv("the branches differ in the type of {0}: one gives {1}, and a later "
                    "one {2}; convert or broadcast one of them",
                    leafName(result, leaf), type.str(), other.str()));
      type = *joined;
    }
    return type;
  }

  /// What a host number is broadcast to, if one must fill dynamic sizes.
  Shape shapeForNumbers(size_t leaf, const Type &type) {
    auto isNumber = [&](const Tree &result) {
      return Type::of(result.leaves[leaf]).isWeakScalar();
    };
    if (type.isStatic() || llvm::none_of(results, isNumber))
      return {};
    for (auto [body, result] : llvm::zip_equal(bodies, results))
      if (!result.leaves[leaf].is_weak())
        if (std::optional<Shape> shape = body.outerShapeOf(result.leaves[leaf]))
          return *shape;
    throw TypeError(formatv("{0} is a number in one branch, but its shape as {1} is known only "
                            "inside another; return a tensor from both",
                            leafName(results.front(), leaf), type.str()));
  }

  Trace &trace;
  std::deque<Body> bodies;
};

Tree branch(const OpScope &scope, function_ref<Tensor()> selector, size_t count,
            function_ref<void(size_t)> run, function_ref<Tree(size_t)> give) {
  auto asUser = [&](auto function) {
    return [&scope, function](size_t arm) {
      UserCodeScope user(scope);
      return function(arm);
    };
  };
  Tree result;
  result.leaves = stage([&](Trace &trace) {
    Value value = trace.operand(selector());
    Arms arms(trace, count, asUser(run), asUser(give));
    result = arms.results.front();
    return arms.build(value);
  });
  return result;
}

Tree branch(const OpScope &scope, function_ref<Tensor()> selector, ArrayRef<Branch> branches) {
  std::vector<Tree> results;
  return branch(
      scope, selector, branches.size(), [&](size_t arm) { results.push_back(branches[arm]()); },
      [&](size_t arm) { return std::move(results[arm]); });
}

} // namespace

Tree cond(const Tensor &pred, const Branch &if_true, const Branch &if_false, Location where) {
  OpScope scope("cond", where);
  return branch(scope, [&] { return truthOf(pred); }, {if_true, if_false});
}

Tree cond(const Tensor &pred, const std::function<void(size_t)> &run,
          const std::function<Tree(size_t)> &results, Location where) {
  OpScope scope("cond", where);
  return branch(scope, [&] { return truthOf(pred); }, 2, run, results);
}

Tree switch_(const Tensor &index, const std::vector<Branch> &branches, Location where) {
  OpScope scope("switch", where);
  if (branches.empty())
    throw ValueError("there must be at least one branch");
  if (index.ndim() != 0 || is_floating(index.dtype()))
    throw TypeError("the index must be an integer scalar, not " + prim::describe(index));
  auto selector = [&] {
    if (index.dtype() != uint64)
      return prim::convert(index, int64);
    Tensor last = prim::integer(uint64, std::ssize(branches) - 1);
    return prim::convert(prim::binary<ir::MinOp>(index, last), int64);
  };
  return branch(scope, selector, branches);
}

} // namespace graphjit::detail::flat

graphjit::detail::flat::Tree graphjit::detail::branch(const Tensor &selector, size_t count,
                                                      function_ref<void(size_t)> run,
                                                      function_ref<flat::Tree(size_t)> results) {
  OpScope scope("switch", Location::unknown());
  return flat::branch(scope, [&] { return selector; }, count, run, results);
}
