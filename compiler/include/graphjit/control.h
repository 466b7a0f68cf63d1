// Loops and branches that become nodes of the graph. Their functions are traced, not run trip by
// trip; outside `jit`, the one node is compiled and run at once.
//
// A carry is any tree. Its tensors keep their dtype and rank, but their sizes may change. One that
// starts as a host number takes the dtype and the shape that the body gives it.

#pragma once

#include <graphjit/detail/control.h>

namespace graphjit {

/// `while (cond(carry)) carry = body(carry);`
template <typename Cond, typename Body, typename Init>
detail::ValueOf<Init> while_loop(Cond cond, Body body, const Init &init,
                                 const LoopOptions &options = {}, Location where = {}) {
  using Carry = detail::ValueOf<Init>;
  return detail::unflatten<Carry>(detail::flat::while_loop(
      [&](const detail::flat::Tree &carry) -> Tensor {
        return detail::with_carry<Carry>(cond, carry);
      },
      [&](const detail::flat::Tree &carry) {
        return detail::flatten<Carry>(detail::with_carry<Carry>(body, carry), "init");
      },
      detail::flatten<Carry>(init, "init"), options, where));
}

/// `for (i : range) carry = body(i, carry);` where `i` is a weak integer. It is never unrolled.
template <typename Body, typename Init>
detail::ValueOf<Init> fori_loop(const std::same_as<Range> auto &range, Body body, const Init &init,
                                const LoopOptions &options = {}, Location where = {}) {
  using Carry = detail::ValueOf<Init>;
  return detail::unflatten<Carry>(detail::flat::fori_loop(
      range,
      [&](const Tensor &i, const detail::flat::Tree &carry) {
        return detail::flatten<Carry>(detail::with_carry<Carry>(body, carry, i), "init");
      },
      detail::flatten<Carry>(init, "init"), options, where));
}

template <typename Body, typename Init>
detail::ValueOf<Init> fori_loop(const Tensor &lo, const Tensor &hi, Body body, const Init &init,
                                const LoopOptions &options = {}, Location where = {}) {
  return fori_loop(range(lo, hi), std::move(body), init, options, where);
}

/// A loop with no carry, run for the effects of `body(i)`.
template <typename Body>
void fori_loop(const std::same_as<Range> auto &range, Body body, Location where = {}) {
  auto trip = [&](const Tensor &i, detail::Nothing) { return body(i); };
  static_assert(std::is_void_v<std::invoke_result_t<Body &, const Tensor &>>,
                "a loop that returns a value needs an init");
  fori_loop(range, trip, detail::Nothing(), {}, where);
}

template <typename Body>
void fori_loop(const Tensor &lo, const Tensor &hi, Body body, Location where = {}) {
  fori_loop(range(lo, hi), std::move(body), where);
}

/// `[carry, ys[i]] = body(carry, xs[i])` for each row of `xs`. Returns the carry and `ys`.
template <typename Body, typename Init, typename Xs>
auto scan(Body body, const Init &init, const Xs &xs, const ScanOptions &options = {},
          Location where = {}) {
  using Carry = detail::ValueOf<Init>;
  using Row = detail::ValueOf<Xs>;
  using Step = detail::Output<Body, std::tuple<Carry, Row>>;
  static_assert(detail::TupleLike<Step>, "the body must return a pair of the carry and an output");
  using Ys = std::tuple_element_t<1, Step>;
  auto [carry, ys] = detail::flat::scan(
      [&](const detail::flat::Tree &carry, const detail::flat::Tree &row) -> detail::flat::Scanned {
        auto [next, y] = detail::apply(body, std::tuple<Carry, Row>(detail::unflatten<Carry>(carry),
                                                                    detail::unflatten<Row>(row)));
        return {detail::flatten<Carry>(next, "init"), detail::flatten<Ys>(y, "ys")};
      },
      detail::flatten<Carry>(init, "init"), detail::flatten<Row>(xs, "xs"), options, where);
  return std::pair<Carry, Ys>(detail::unflatten<Carry>(carry), detail::unflatten<Ys>(ys));
}

/// `pred ? if_true(operands...) : if_false(operands...)`. The branches give results of one type,
/// except that a host number takes the type of the other's tensor, and that sizes may differ inside
/// a loop, where a carry may be growing.
template <typename IfTrue, typename IfFalse, typename... Operands>
auto cond(const Operand &pred, IfTrue if_true, IfFalse if_false, const Operands &...operands) {
  using Result = detail::BranchResult<IfTrue, Operands...>;
  return detail::give<Result>(
      detail::flat::cond(pred.tensor, detail::branch<Result>(if_true, operands...),
                         detail::branch<Result>(if_false, operands...), pred.where));
}

/// `branches[index](operands...)`, with `index` clamped to the branches there are. `branches` is a
/// tuple of lambdas or a container of functions.
template <typename Branches, typename... Operands>
auto switch_(const Operand &index, Branches branches, const Operands &...operands) {
  std::vector<detail::flat::Branch> all;
  if constexpr (detail::TupleLike<Branches>) {
    using Result = detail::BranchResult<std::tuple_element_t<0, Branches>, Operands...>;
    std::apply([&](auto &...each) { all = {detail::branch<Result>(each, operands...)...}; },
               branches);
    return detail::give<Result>(detail::flat::switch_(index.tensor, all, index.where));
  } else {
    using Result = detail::BranchResult<typename Branches::value_type, Operands...>;
    for (auto &each : branches)
      all.push_back(detail::branch<Result>(each, operands...));
    return detail::give<Result>(detail::flat::switch_(index.tensor, all, index.where));
  }
}

/// Branches that each return one tensor may be listed in braces.
template <typename... Operands>
Tensor switch_(const Operand &index,
               std::type_identity_t<std::initializer_list<
                   std::function<Tensor(detail::In<Operands, detail::Role::argument>...)>>>
                   branches,
               const Operands &...operands) {
  std::vector<detail::flat::Branch> all;
  for (auto &each : branches)
    all.push_back(detail::branch<Tensor>(each, operands...));
  return detail::flat::switch_(index.tensor, all, index.where).leaves.front();
}

} // namespace graphjit
