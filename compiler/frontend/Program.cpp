#include "compiler/frontend/Program.h"

#include "compiler/driver/Executable.h"
#include "dialect/Locations.h"
#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/Parser/Parser.h"

namespace graphjit::detail {

std::shared_ptr<mlir::MLIRContext> threadContext() {
  constexpr unsigned kUsesPerContext = 256;
  thread_local std::shared_ptr<mlir::MLIRContext> context;
  thread_local unsigned uses = 0;
  if (uses++ % kUsesPerContext == 0 || !context)
    context = mlir::graph::createContext();
  return context;
}

StoredProgram::StoredProgram(const Program &program) : interface(program.interface) {
  llvm::raw_string_ostream out(bytecode);
  throwOnFailure(program.context.get(),
                 [&] { return mlir::writeBytecodeToFile(program.module.get(), out); });
}

Program StoredProgram::load(std::shared_ptr<mlir::MLIRContext> context) const {
  Program program{std::move(context), nullptr, interface};
  throwOnFailure(program.context.get(), [&] {
    mlir::ParserConfig config(program.context.get(), /*verifyAfterParse=*/false);
    program.module = mlir::parseSourceString<mlir::ModuleOp>(bytecode, config);
    return mlir::success(static_cast<bool>(program.module));
  });
  return program;
}

std::optional<Failure> failureOf(mlir::MLIRContext *context,
                                 function_ref<mlir::LogicalResult()> step) {
  Failure failure;
  mlir::ScopedDiagnosticHandler handler(context, [&](mlir::Diagnostic &diagnostic) {
    mlir::Location loc = diagnostic.getLocation();
    if (diagnostic.getSeverity() == mlir::DiagnosticSeverity::Error && failure.message.empty())
      failure = {mlir::graph::sourceLineOf(loc), mlir::graph::userOpNameOf(loc).str(),
                 diagnostic.str()};
  });
  return mlir::succeeded(step()) ? std::nullopt : std::optional(failure);
}

void throwOnFailure(mlir::MLIRContext *context, function_ref<mlir::LogicalResult()> step) {
  std::optional<Failure> failure = failureOf(context, step);
  if (!failure)
    return;
  std::string message = (failure->op.empty() ? "" : failure->op + ": ") + failure->message;
  if (failure->line.empty())
    throw TypeError(message);
  throw TypeError(Located(), failure->line + ": " + message);
}

} // namespace graphjit::detail
