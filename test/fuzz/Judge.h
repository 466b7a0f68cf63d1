// Tests the compiler on one program.
//
// A verdict is empty if all is well, and otherwise "<kind>: <details>".

#pragma once

#include "test/fuzz/Run.h"

namespace mlir::graph::fuzz {

/// What is put to the test.
struct Subject {
  /// With a pipeline, what it leaves is interpreted in place of compiling.
  StringRef passes;
  /// The first is the default. With several, some of the ops are pinned to them at random.
  ArrayRef<std::string> devices;
};

/// The kind of verdict that blames nobody.
constexpr StringLiteral kUnfit = "unfit";
std::string unfit(const Twine &why);

/// Compiles `function`, and gives the first verdict of `check` on the ways of running it. If it
/// `starves`, those include runs in which one allocation is refused.
std::string checkCompiled(func::FuncOp function, const Subject &subject, const Arrays &inputs,
                          function_ref<std::string(const Outcome &)> check, bool starves = false);

/// Compares compiled code with the interpreter.
std::string judgeValues(func::FuncOp function, const Subject &subject);

/// For a function with `kGradientOrder`.
std::string judgeTransforms(func::FuncOp function, const Subject &subject);

} // namespace mlir::graph::fuzz
