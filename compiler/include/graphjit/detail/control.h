// Loops and branches over trees, on which those of <graphjit/control.h> are built.

#pragma once

#include <graphjit/control/options.h>
#include <graphjit/detail/callable.h>

namespace graphjit::detail {
namespace flat {

/// The last carry, and the rows of all trips.
using Scanned = std::pair<Tree, Tree>;

// A function may be traced more than once, until the types of the carries settle.

GRAPHJIT_API Tree while_loop(const std::function<Tensor(const Tree &)> &cond, const Function &body,
                             const Tree &init, const LoopOptions &options = {},
                             Location where = {});
GRAPHJIT_API Tree fori_loop(const Range &range,
                            const std::function<Tree(const Tensor &, const Tree &)> &body,
                            const Tree &init, const LoopOptions &options = {}, Location where = {});
GRAPHJIT_API Scanned scan(const std::function<Scanned(const Tree &, const Tree &)> &body,
                          const Tree &init, const Tree &xs, const ScanOptions &options = {},
                          Location where = {});

using Branch = std::function<Tree()>;

GRAPHJIT_API Tree cond(const Tensor &pred, const Branch &if_true, const Branch &if_false,
                       Location where = {});
/// For a caller that knows the results only once it has seen both arms. `run` traces arm 0, for
/// true, and then arm 1. After that, `results` is called inside each in turn.
GRAPHJIT_API Tree cond(const Tensor &pred, const std::function<void(size_t arm)> &run,
                       const std::function<Tree(size_t arm)> &results, Location where = {});
GRAPHJIT_API Tree switch_(const Tensor &index, const std::vector<Branch> &branches,
                          Location where = {});

} // namespace flat

/// Passes a carry that is a tuple whole or spread out, whichever `function` takes.
template <typename Carry, typename F, typename... Before>
auto with_carry(F &function, const flat::Tree &tree, const Before &...before) {
  constexpr bool takes_whole = std::invocable<F &, const Before &..., Carry &>;
  static_assert(takes_whole || TupleLike<Carry>,
                "the function must take the carry, which in fori_loop follows a Tensor counter");
  Carry carry = unflatten<Carry>(tree);
  if constexpr (takes_whole)
    return detail::invoke(function, before..., carry);
  else
    return std::apply([&](auto &...parts) { return detail::invoke(function, before..., parts...); },
                      carry);
}

template <typename F, typename... Operands>
using BranchResult = Output<F, Inputs<F, Operands...>>;

template <typename Result, typename F, typename... Operands>
flat::Branch branch(F &function, const Operands &...operands) {
  return [&function, &operands...] {
    using Tuple = Inputs<std::decay_t<F>, Operands...>;
    return flatten<Result>(
        detail::apply(function, unflatten<Tuple>(flatten<Tuple>(std::tie(operands...)))), "result");
  };
}

} // namespace graphjit::detail
