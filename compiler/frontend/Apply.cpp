#include "compiler/frontend/Apply.h"

#include "compiler/frontend/Runnable.h"
#include "runtime/core/Fork.h"

#include <mutex>
#include <shared_mutex>

namespace graphjit::detail {
namespace {

/// Work on strings, or on host numbers alone, stays on the host. Other ops run on the device of the
/// scope, or else on the first GPU that holds an operand.
gj_device deviceFor(const Application &application) {
  ArrayRef<Tensor> operands = application.operands;
  if (llvm::any_of(operands, [](const Tensor &x) { return is_handle(implOf(x).dtype()); }) ||
      application.weakResult ||
      (application.sizes.empty() && llvm::all_of(operands, std::mem_fn(&Tensor::is_weak))))
    return GJ_HOST;
  if (std::optional<gj_device> device = scopeDevice())
    return *device;
  for (const Tensor &x : operands)
    if (implOf(x).device != GJ_HOST)
      return implOf(x).device;
  return GJ_HOST;
}

/// Where a kernel on `device` takes `operand`. A scalar of the host needs no transfer.
gj_device entranceOf(const Tensor &operand, gj_device device) {
  return implOf(operand).view.rank == 0 && implOf(operand).device == GJ_HOST ? GJ_HOST : device;
}

llvm::SmallString<128> keyOf(const Application &application, gj_device device) {
  llvm::SmallString<128> key = application.name;
  auto add = [&](int64_t number) {
    const auto *bytes = reinterpret_cast<const char *>(&number);
    key.append(bytes, bytes + sizeof number);
  };
  key.push_back('\0');
  add(device);
  add(application.weakResult);
  add(std::ssize(application.sizes));
  for (ArrayRef<int64_t> attribute : application.attributes) {
    add(std::ssize(attribute));
    llvm::for_each(attribute, add);
  }
  for (const Tensor &operand : application.operands) {
    requireConcrete(operand);
    const gj_tensor &view = implOf(operand).view;
    add(view.dtype | view.rank << 8 | int64_t{entranceOf(operand, device) == GJ_HOST} << 32);
  }
  return key;
}

Program traceKernel(const Application &application, BuildOp build) {
  // The kernel serves every line that uses the op.
  UserCodeScope anonymous;
  Trace trace(Trace::Constants::Small);
  SmallVector<Value> operands;
  for (const Tensor &operand : application.operands) {
    Type type{implOf(operand).dtype(), Dims(operand.ndim(), dynamic_size)};
    operands.push_back(trace.valueOf(trace.addInput(type)));
  }
  ir::Sizes sizes;
  while (sizes.size() < application.sizes.size())
    sizes.push_back(trace.valueOf(trace.addInput({int64})));
  return trace.finish(
      trace.tensor(build(trace.builder(), operands, sizes), application.weakResult));
}

const Runnable &kernelFor(const Application &application, BuildOp build) {
  static std::shared_mutex mutex;
  static auto &kernels = *new llvm::StringMap<Runnable>;
  gj_device device = deviceFor(application);
  llvm::SmallString<128> key = keyOf(application, device);
  {
    runtime::ForkDelay delay;
    std::shared_lock lock(mutex);
    if (auto found = kernels.find(key); found != kernels.end())
      return found->second;
  }
  Program program = traceKernel(application, build);
  auto entrances = llvm::map_to_vector(application.operands,
                                       [&](const Tensor &x) { return entranceOf(x, device); });
  ExecutablePtr executable = compile(program, {.device = device_name(device)}, entrances);
  Runnable kernel(executable, program.interface, /*hasLines=*/false);
  runtime::ForkDelay delay;
  std::unique_lock lock(mutex);
  return kernels.try_emplace(key, std::move(kernel)).first->second;
}

void checkHandles(const Application &application) {
  constexpr llvm::StringRef kMoves[] = {"append", "broadcast", "concat",       "equal_strings",
                                        "gather", "reshape",   "scatter",      "select",
                                        "slice",  "transpose", "update_slice", "windows"};
  for (const Tensor &x : application.operands)
    if (is_handle(implOf(x).dtype()) && !llvm::is_contained(kMoves, application.name))
      throw TypeError("takes booleans or numbers, not " + Type::of(x).str());
}

} // namespace

Tensor applyOp(const Application &application, BuildOp build) {
  checkHandles(application);
  if (Trace *trace = Trace::current()) {
    SmallVector<Value> operands = trace->valuesOf(application.operands);
    ir::Sizes sizes = llvm::map_to_vector<4>(application.sizes,
                                             [&](const Size &size) { return trace->sizeOf(size); });
    return trace->tensor(build(trace->builder(), operands, sizes), application.weakResult);
  }
  SmallVector<Tensor, 8> inputs(application.operands.begin(), application.operands.end());
  inputs.append(application.sizes.begin(), application.sizes.end());
  return std::move(kernelFor(application, build).run(inputs).front());
}

} // namespace graphjit::detail
