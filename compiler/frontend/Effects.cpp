#include <graphjit/effects.h>
#include <graphjit/output.h>

#include "compiler/frontend/Conform.h"
#include "compiler/frontend/Devices.h"
#include "compiler/frontend/Primitives.h"
#include "compiler/frontend/Trace.h"
#include "runtime/core/Format.h"

namespace graphjit {

using namespace detail;

namespace {

/// The values that `format` shows. Raises unless it takes them all.
SmallVector<Tensor> shownIn(const std::string &format, ArrayRef<Tensor> values) {
  int32_t count =
      format.find('\0') == std::string::npos ? runtime::count_placeholders(format.c_str()) : -1;
  if (count < 0)
    throw ValueError("the format \"" + format +
                     "\" is malformed or not supported; write {} for a value, with no more than an "
                     "alignment, a sign, a width, a precision and a type as in {:>+8.3f}, and {{ "
                     "and }} for braces");
  if (count != std::ssize(values))
    throw ValueError(formatv("the format \"{0}\" takes {1} values, but there are {2}", format,
                             count, values.size()));
  return llvm::map_to_vector(values, prim::strong);
}

std::string formatted(const std::string &format, ArrayRef<Tensor> values) {
  SmallVector<gj_tensor> views = llvm::map_to_vector(values, viewOf);
  runtime::Text text;
  runtime::format(text, format.c_str(), views.data(), static_cast<int32_t>(views.size()));
  return text.c_str();
}

/// Calls `function` and checks what it gives.
std::vector<Tensor> callHost(const flat::HostFunction &function, const std::vector<Spec> &specs,
                             const std::vector<Tensor> &arguments, Location where) {
  UserCodeScope user;
  std::vector<Tensor> results = function(arguments);
  OpScope scope("callback", where);
  if (results.size() != specs.size())
    throw TypeError(formatv("the function returns {0} tensors, but there are {1} result specs",
                            results.size(), specs.size()));
  SpecMatcher matcher;
  for (auto [i, result, spec] : llvm::enumerate(results, specs))
    result = matcher.match(result, spec, "result " + std::to_string(i));
  return results;
}

} // namespace

void prim::check(Fault fault, const Tensor &predicate, const std::string &message,
                 const Tensors &values) {
  if (predicate.dtype() != bool_ || predicate.ndim() != 0)
    throw TypeError("the predicate must be a boolean scalar, not " + describe(predicate));
  SmallVector<Tensor> shown = shownIn(message, values);
  if (knownInteger(predicate) == 1)
    return;
  if (Trace *trace = Trace::current()) {
    Value holds = trace->valueOf(predicate);
    SmallVector<Value> operands = trace->valuesOf(shown);
    // The runtime adds the line.
    const OpScope *scope = OpScope::current();
    std::string op = scope ? escapeFormat(scope->name()) + ": " : "";
    trace->builder().check(fault, holds, op + message, operands);
    return;
  }

  std::string text = formatted(message, shown);
  switch (fault) {
  case Fault::User:
    throw Error(text);
  case Fault::Index:
    throw IndexError(text);
  case Fault::Value:
    throw ValueError(text);
  case Fault::ZeroDivision:
    throw ZeroDivisionError(text);
  }
}

void flat::check(const Tensor &pred, const std::string &message, const std::vector<Tensor> &values,
                 Location where) {
  OpScope scope("check", where);
  prim::check(prim::Fault::User, prim::reduceAll(prim::Reduction::Min, prim::convert(pred, bool_)),
              values.empty() ? escapeFormat(message) : message, values);
}

void flat::print(const std::string &format, const std::vector<Tensor> &values, Location where) {
  OpScope scope("print", where);
  SmallVector<Tensor> shown = shownIn(format, values);
  if (Trace *trace = Trace::current()) {
    SmallVector<Value> operands = trace->valuesOf(shown);
    ir::PrintOp::create(trace->builder(), format, operands);
    return;
  }
  print_line(formatted(format, shown) + "\n");
}

std::vector<Tensor> flat::callback(HostFunction function, const std::vector<Spec> &results,
                                   const std::vector<Tensor> &arguments, Location where) {
  OpScope scope("callback", where);
  where = OpScope::current()->where();
  Trace *trace = Trace::current();
  if (!trace) {
    std::vector<Tensor> onHost = arguments;
    for (Tensor &x : onHost)
      x = moveTo(GJ_HOST, x);
    return callHost(function, results, onHost, where);
  }

  SmallVector<Value> inputs = trace->valuesOf(arguments);
  int64_t index = trace->addCallback([function = std::move(function), results, where,
                                      types = typesOf(arguments)](std::vector<Tensor> copies) {
    for (auto [copy, type] : llvm::zip_equal(copies, types)) {
      if (type.weak)
        implOf(copy).makeWeak();
      // Compiled code passes handles as integers.
      if (gj_tensor view = viewOf(copy); is_handle(type.dtype)) {
        view.dtype = static_cast<gj_dtype>(type.dtype);
        copy = copyTensor(view);
      }
    }
    return callHost(function, results, copies, where);
  });
  SmallVector<mlir::Type> types = llvm::map_to_vector(results, [&](const Spec &spec) -> mlir::Type {
    return typeOf(spec).toMlir(trace->context());
  });
  return trace->tensors(ir::CallbackOp::create(trace->builder(), types, index, inputs).getResults(),
                        {});
}

} // namespace graphjit
