// Decides what a program must give, to the bit, or finds that it has more than one right answer.
//
// A compiler has these freedoms, and a program is fit to judge it only if none of them shows:
//  - Sums and products may be reordered. So each must be exact in any order.
//  - An unused value may be dropped with its error. So a value that raises must be printed next.
//  - The bits of a NaN are unspecified. So none may reach a bitcast.
//  - Elementary functions may be off by 4 ULP, a reduction may give either zero, and `empty` holds
//    anything. So the outcome must stay the same when these are nudged one way or the other.

#pragma once

#include "test/fuzz/Run.h"

namespace mlir::graph::fuzz {

struct Expectation {
  Outcome outcome;
  /// Whether a reduction made a zero, of a sign that may have spread.
  bool zerosAreUnsigned = false;
  /// For each result, whether it comes straight from an elementary function.
  SmallVector<bool> approximate;
  /// What the variables held at first, and after each assignment.
  std::vector<Outcome::Published> assignments;
  /// Why the program is unfit, if it is.
  std::string unfit;
};

/// Changes `function` where that makes it fit: it rounds the terms of a sum, or prints a value.
/// This is done only where a run shows the need, so that other ops stay next to each other.
void repair(func::FuncOp function);

Expectation expect(func::FuncOp function, const Arrays &inputs);

/// The first difference, as "<kind>: <details>", or nothing. A call that has run out of memory may
/// have ended anywhere, if its variables are as they were at some moment since its last event.
std::string compare(const Expectation &expected, const Outcome &actual);

} // namespace mlir::graph::fuzz
