// Control flow, transforms, effects and lists, on lists of leaves. The package adds the trees.
//

#include "python/src/Callee.h"

namespace graphjit::python {
namespace {

using flat::Tree;
using Names = std::vector<std::string>;

using flat::Source;

struct Pullback {
  flat::Pullback pull;
};

} // namespace

GRAPHJIT_FROM_PYTHON(Source, "object");
Source From<Source>::get(nb::handle value) {
  const Variable *variable = asVariable(value);
  return variable ? Source{{}, *variable} : Source{toTensor(value)};
}

/// Python gives a pair of the leaves and their names.
GRAPHJIT_FROM_PYTHON(Tree, "tuple[collections.abc.Sequence[object], list[str]]");
Tree From<Tree>::get(nb::handle value) {
  return {from<Tensors>(nb::object(value[0])), {}, from<Names>(nb::object(value[1]))};
}

using TwoTrees = std::pair<Tree, Tree>;
GRAPHJIT_FROM_PYTHON(TwoTrees, "object");
TwoTrees From<TwoTrees>::get(nb::handle value) {
  return {from<Tree>(nb::object(value[0])), from<Tree>(nb::object(value[1]))};
}

namespace {

void bindControl(nb::module_ &module) {
  module.def("flat_cond",
             asOp("cond", [](const Tensor &pred, const Callee &trace, const Callee &results) {
               return flat::cond(
                          pred, [&](size_t arm) { trace.call<void>(arm); },
                          [&](size_t arm) { return results.call<Tree>(arm); })
                   .leaves;
             }));
  module.def("flat_switch",
             asOp("switch", [](const Tensor &index, int64_t count, const Callee &branch) {
               std::vector<flat::Branch> branches;
               branches.reserve(count);
               for (int64_t arm = 0; arm < count; ++arm)
                 branches.emplace_back([&branch, arm] { return branch.call<Tree>(arm); });
               return flat::switch_(index, branches).leaves;
             }));
  module.def("flat_while",
             asOp("while_loop",
                  [](const Callee &cond, const Callee &body, const Tensors &init,
                     const Names &names, bool checkpoint) {
                    auto holds = [&](const Tree &carry) { return cond.call<Tensor>(carry.leaves); };
                    return flat::while_loop(holds, body.onTrees(names), {init, {}, names},
                                            {checkpoint})
                        .leaves;
                  }),
             "cond"_a, "body"_a, "init"_a, "names"_a, "checkpoint"_a = false);
  module.def(
      "flat_fori",
      asOp("fori_loop",
           [](const Tensor &stop, const Callee &body, const Tensors &init, const Names &names,
              const Tensor &start, const Tensor &step, bool checkpoint) {
             auto trip = [&](const Tensor &i, const Tree &carry) {
               return Tree{body.call<Tensors>(i, carry.leaves), {}, names};
             };
             return flat::fori_loop({start, stop, step}, trip, {init, {}, names}, {checkpoint})
                 .leaves;
           }),
      "stop"_a, "body"_a, "init"_a, "names"_a, "start"_a = 0, "step"_a = 1, "checkpoint"_a = false);
  module.def("flat_scan",
             asOp("scan", [](const Callee &body, const Tree &init, const Tree &xs, bool reverse,
                             bool checkpoint, const std::optional<Size> &length) {
               auto trip = [&](const Tree &carry, const Tree &row) {
                 return body.call<TwoTrees>(carry.leaves, row.leaves);
               };
               auto [carry, ys] = flat::scan(trip, init, xs, {reverse, checkpoint, length});
               return std::pair(carry.leaves, ys.leaves);
             }));
  def(module, "as_tensor", [](const Tensor &x) { return x; });
  def(module, "weak", [](const Tensor &scalar) { return flat::weak(scalar); });
  module.def("unset", flat::unset);
}

flat::Differentiable differentiable(const Callee &function) {
  return [&](const Tensors &inputs) { return function.call<Tree>(inputs); };
}

void bindTransforms(nb::module_ &module) {
  using Sources = std::vector<Source>;
  nb::class_<Pullback> pullback(module, "Pullback");
  method(pullback, "__call__", asOp("vjp", [](const Pullback &self, const Tree &cotangent) {
           return self.pull(cotangent);
         }));

  module.def("flat_grad", asOp("grad", [](const Callee &function, const Sources &sources) {
               auto [value, gradients] = flat::value_and_grad(differentiable(function), sources);
               return std::pair(value.leaves, gradients);
             }));
  module.def("flat_vjp", asOp("vjp", [](const Callee &function, const Sources &sources) {
               auto [value, pull] = flat::vjp(differentiable(function), sources);
               return std::pair(value.leaves, Pullback{pull});
             }));
  module.def("flat_jvp", asOp("jvp", [](const Callee &function, const Sources &sources,
                                        const Tensors &tangents) {
               auto [value, tangent] = flat::jvp(differentiable(function), sources, tangents);
               return std::pair(value.leaves, tangent.leaves);
             }));
  module.def("flat_vmap", asOp("vmap", [](const Callee &function, const Tree &arguments,
                                          const std::vector<OptionalInt> &axes) {
               std::vector<std::optional<int>> narrow;
               narrow.reserve(axes.size());
               for (OptionalInt axis : axes)
                 narrow.push_back(
                     axis ? std::optional<int>(std::clamp<int64_t>(*axis, INT_MIN, INT_MAX))
                          : std::nullopt);
               return flat::vmap(function.onTrees(), arguments, narrow, {0}).leaves;
             }));
  module.def("flat_remat", asOp("remat", [](const Callee &function) {
               return flat::remat([&] { return Tree{function.call<Tensors>()}; }).leaves;
             }));
  module.def("flat_custom_vjp", asOp("custom_vjp", [](const Callee &primal, const Callee &forward,
                                                      const Callee &backward, const Tree &arguments,
                                                      const std::string &file, int64_t line) {
               return flat::custom_vjp(
                          [&](const Tree &inputs) { return primal.call<Tree>(inputs.leaves); },
                          [&](const Tree &inputs) { return forward.call<TwoTrees>(inputs.leaves); },
                          [&](const Tree &residuals, const Tree &cotangent) {
                            return Tree{backward.call<Tensors>(residuals.leaves, cotangent.leaves)};
                          },
                          arguments, Location::at(file, static_cast<int>(line)))
                   .leaves;
             }));
  def(module, "stop_gradient", [](const Tensor &x) { return flat::stop_gradient(x); });
}

void bindEffects(nb::module_ &module) {
  using Variables = std::vector<Variable>;
  def(module, "print",
      [](const std::string &format, const Tensors &values) { flat::print(format, values); });
  def(module, "check", [](const Tensor &pred, const std::string &message, const Tensors &values) {
    flat::check(pred, message, values);
  });

  def(module, "callback",
      [](const Callee &function, const std::vector<Spec> &results, const Tensors &arguments) {
        auto host = [function](const Tensors &inputs) { return function.call<Tensors>(inputs); };
        return flat::callback(host, results, arguments);
      });
  def(module, "publish", [](const Variables &variables) { publish(variables); });
  def(module, "snapshot", [](const Variables &variables) { return snapshot(variables); });
  def(
      module, "name", [](const Tensor &x, const std::string &label) { return name(x, label); },
      "x"_a, "label"_a, "Names `x`, so that `Graph.prune` can fetch it or feed it. Returns `x`.");
}

/// Each takes the leaf of a list, and gives the new one if the list changes.
void bindLists(nb::module_ &module) {
  module.def("list_new", asOp("TensorList", [](const std::optional<Spec> &element) {
               return leaf_of(element ? TensorList(*element) : TensorList());
             }));
  module.def("list_unstack", asOp("unstack", [](const Tensor &rows) {
               return leaf_of(TensorList::unstack(rows));
             }));
  module.def("list_append", asOp("append", [](const Tensor &leaf, const Tensor &element) {
               return leaf_of(list_of(leaf).append(element));
             }));
  module.def("list_set",
             asOp("set", [](const Tensor &leaf, const Tensor &index, const Tensor &element) {
               return leaf_of(list_of(leaf).set(index, element));
             }));
  module.def("list_pop", asOp("pop", [](const Tensor &leaf) {
               TensorList list = list_of(leaf);
               Tensor last = list.pop();
               return std::pair(leaf_of(list), last);
             }));
  module.def("list_get", asOp("index", [](const Tensor &leaf, const Tensor &index) {
               return list_of(leaf)[index];
             }));
}

} // namespace

void bindFlat(nb::module_ &module) {
  bindControl(module);
  bindTransforms(module);
  bindEffects(module);
  bindLists(module);
}

} // namespace graphjit::python
