// The limits on programs and their arguments, which docs/limits.md lists. A release may raise one,
// and never lowers one. Every layer may include this file.

#pragma once

#include <cstdint>
#include <string>
#include <utility>

namespace graphjit::limits {

struct Limit {
  template <typename Count>
  constexpr bool admits(Count count) const {
    return std::cmp_less_equal(count, most);
  }

  /// The message for what goes past the limit.
  std::string refusal() const { return before + std::to_string(most) + after; }

  /// Throws an `E` unless the limit admits `count`.
  template <typename E, typename Count>
  void require(Count count) const {
    if (!admits(count))
      throw E(refusal());
  }

  const char *before;
  int64_t most;
  const char *after;
};

// What a user writes.

/// NumPy's.
constexpr Limit rank{"a tensor cannot have more than ", 64, " axes; merge some with reshape"};

constexpr Limit ops{"the trace has more than ", 1'000'000,
                    " ops; a loop whose condition is not traced is unrolled, so write a long one "
                    "with range, fori_loop, scan or while_loop"};

/// Inputs, variables and large constants together.
constexpr Limit arguments{"a function cannot use more than ", 100'000,
                          " tensors and variables from outside; stack those of one shape"};
constexpr Limit results{"a function cannot return more than ", 100'000,
                        " tensors; stack those of one shape"};

/// The body of a transform counts too.
constexpr Limit nesting{"control flow nests more than ", 100,
                        " deep; every branch is traced, so a recursion must become a while_loop"};
constexpr Limit calls{"calls nest more than ", 100,
                      " deep; every branch is traced, so a recursion must become a while_loop"};
/// Of one Python function, under traced conditions. Python's own stack ends not much later.
constexpr Limit recursions{"a function calls itself more than ", 50,
                           " deep under a traced condition; every branch is traced, so write it as "
                           "a loop"};

constexpr Limit tree_depth{"a value nests more than ", 200, " deep, or contains itself"};
/// A part that is held twice counts twice, so a small value can be a huge tree.
constexpr Limit tree_size{"a value has more than ", 1'000'000,
                          " parts; pass many numbers as one array"};
constexpr Limit list_items{"a nested list has more than ", 100'000'000, " items; use an array"};

constexpr Limit pieces{"a tensor cannot be cut into more than ", 10'000'000,
                       " pieces; use reshape, scan or vmap"};
/// The search for an order takes cubic time.
constexpr Limit factors{"there are more than ", 128, " operands; multiply some beforehand"};

/// A stage that is used twice counts twice.
constexpr Limit stages{"a dataset cannot have more than ", 1000,
                       " stages; do the work of several in one map"};

// What a file holds. Transforms add axes, regions and ops to what was written.

constexpr Limit stored_nesting{"loops and branches nest more than ", 2 * nesting.most, " deep"};
constexpr Limit stored_rank{"a value has more than ", rank.most + stored_nesting.most, " axes"};
/// A region in MLIR's generic form opens two, and attributes and types take a few more.
constexpr Limit brackets{"brackets nest over ", 5 * stored_nesting.most, " deep"};

/// Protobuf's own, so no valid model exceeds it.
constexpr Limit messages{"its messages nest more than ", 100, " deep"};
/// Counted once its functions are inlined.
constexpr Limit model_nodes{"the model has more than ", ops.most, " nodes"};
constexpr Limit model_nesting{"loops, branches and functions nest more than ", nesting.most,
                              " deep"};
constexpr Limit node_outputs{"a node cannot have more than ", results.most, " outputs"};

} // namespace graphjit::limits
