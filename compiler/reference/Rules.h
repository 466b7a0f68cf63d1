// What each op means that is a function of its operands, written to be read rather than to be fast.

#pragma once

#include "compiler/reference/Array.h"
#include "dialect/Ops.h"

#include <string>
#include <variant>

namespace mlir::graph::reference {

/// Why an op raises.
struct Refusal {
  gj_status status;
  std::string message;
};

/// "[2, 3]"
std::string describe(ArrayRef<int64_t> shape);

/// The shape of the result of `op`, unless it raises. This holds every check.
std::variant<Shape, Refusal> checkOperands(Operation *op, const Values &values);

/// Unary rules ignore `y`.
using FloatRule = Real (*)(Real x, Real y);
/// The rule for f64 of the scalar function `name`, or null. An elementary one is not yet rounded.
FloatRule floatRuleOf(StringRef name);

// Each fills the result of an op that passed its checks, which has at least one element. Each
// returns false for an op that is not of its family.

bool computeElementwise(Operation *op, const Values &values, Array &result);
/// The ops that make, move or replace elements.
bool computeIndexing(Operation *op, const Values &values, Array &result);
bool computeReduction(Operation *op, const Values &values, Array &result);

} // namespace mlir::graph::reference
