#include "test/fuzz/Functions.h"

namespace mlir::graph::fuzz {

template <typename... Ops>
static std::vector<ScalarFunction> functionsAmong() {
  std::vector<ScalarFunction> functions;
  auto add = [&]<typename Op>(Op) {
    if constexpr (requires { Op::kFunction; })
      functions.push_back(Op::kFunction);
  };
  (add(Ops()), ...);
  return functions;
}

ArrayRef<ScalarFunction> scalarFunctions() {
  static const std::vector<ScalarFunction> functions = functionsAmong<
#define GET_OP_LIST
#include "dialect/Ops.cpp.inc"
      >();
  return functions;
}

bool isElementary(Operation *op) {
  auto isThis = [&](const ScalarFunction &function) {
    return function.isElementary && function.name == op->getName().getStringRef();
  };
  return op && llvm::any_of(scalarFunctions(), isThis) && isFloat(elementOf(op->getResult(0)));
}

} // namespace mlir::graph::fuzz
