#include "compiler/frontend/Runnable.h"

#include <graphjit/cancel.h>
#include <graphjit/output.h>

#include "compiler/frontend/Ranks.h"
#include "compiler/frontend/Trace.h"
#include "compiler/frontend/VariableState.h"
#include "runtime/core/Allocator.h"
#include "runtime/core/Context.h"
#include "runtime/core/Elements.h"
#include "runtime/core/Fork.h"
#include "runtime/data/Queue.h"
#include "runtime/hostcalls/Host.h"

#include "llvm/ADT/ScopeExit.h"

#include <mutex>

namespace graphjit::detail {
namespace {

template <typename... Args>
[[noreturn]] void raiseStatus(gj_status status, const Args &...message) {
  switch (status) {
  case GJ_INDEX_ERROR:
    throw IndexError(message...);
  case GJ_VALUE_ERROR:
    throw ValueError(message...);
  case GJ_ZERO_DIVISION:
    throw ZeroDivisionError(message...);
  case GJ_OUT_OF_MEMORY:
    throw MemoryError(message...);
  case GJ_FILE_NOT_FOUND:
    throw FileNotFoundError(message...);
  case GJ_END_OF_DATA:
    throw EndOfData(message...);
  case GJ_CANCELLED:
    throw Cancelled(message...);
  default:
    throw Error(message...);
  }
}

/// Drops the primitive's name from the start of a message, where the user's op will be named.
std::string withoutOpName(llvm::StringRef message) {
  auto [name, rest] = message.split(": ");
  return (rest.empty() || name.contains(' ') ? message : rest).str();
}

/// `x` in a form that code can take on `device`, be it a host number. For the host, `viewOf` does
/// it.
Tensor onDevice(gj_device device, const Tensor &x) {
  return device == GJ_HOST || implOf(x).device == device
             ? x
             : copyTo(device, residentViewOf(x), implOf(x).device);
}

/// Gives each result of a callback a copy of a tensor, or raises and gives none.
void handOver(ArrayRef<Tensor> tensors, llvm::MutableArrayRef<gj_tensor> results) {
  SmallVector<std::unique_ptr<void, decltype(&runtime::release)>> blocks;
  for (const Tensor &x : tensors) {
    int64_t bytes = runtime::byte_count(viewOf(x));
    if (!blocks.emplace_back(runtime::allocate(bytes), &runtime::release))
      throw MemoryError(formatv("out of memory: cannot allocate {0} bytes for a callback", bytes));
    std::memcpy(blocks.back().get(), x.data(), bytes);
  }
  for (auto [x, block, result] : llvm::zip_equal(tensors, blocks, results)) {
    result.data = block.release();
    llvm::copy(x.static_shape(), result.shape);
  }
}

} // namespace

void raise(const runtime::Error &error, bool isLocated) {
  if (error.cause)
    std::rethrow_exception(error.cause);
  if (isLocated)
    raiseStatus(error.status, Located(), error.message);
  raiseStatus(error.status, error.message);
}

ExecutablePtr compile(Program &program, mlir::graph::CompileOptions options,
                      ArrayRef<gj_device> inputs) {
  if (!options.device.empty())
    checkDevice(options.device);
  annotateDevices(program, options.device, inputs);
  const char *interpret = std::getenv("GRAPHJIT_INTERPRET");
  options.interpret |= interpret && std::string_view(interpret) == "1";
  auto executable = mlir::graph::Executable::compile(program.module.get(), options);
  if (!executable.ok())
    raiseStatus(absl::IsResourceExhausted(executable.status()) ? GJ_OUT_OF_MEMORY : GJ_CHECK_FAILED,
                std::string(executable.status().message()));
  return *std::move(executable);
}

/// The front end's side of one call. An exception in a hook waits here until the call has returned.
struct Runnable::Call {
  static gj_status guard(runtime::Context &context, function_ref<void(const Runnable &)> action) {
    auto &call = *static_cast<Call *>(context.user);
    try {
      action(call.runnable);
      return GJ_OK;
    } catch (...) {
      if (!call.host.cause)
        call.host.cause = std::current_exception();
      return GJ_HOST_ERROR;
    }
  }

  static gj_status publish(runtime::Context &context, const int64_t *slots, const gj_tensor *values,
                           int32_t count) {
    return guard(context, [&](const Runnable &runnable) {
      bool isLocal = count > 0 && slots[0] < 0;
      SmallVector<VariableState *> variables;
      SmallVector<Tensor> copies;
      for (int32_t i = 0; i < count; ++i) {
        int64_t slot = isLocal ? ~slots[i] : slots[i];
        variables.push_back(&runnable.variableAt(slot));
        gj_device device = runnable.executable->convention.argumentDevice(slot);
        copies.push_back(copyTo(device, values[i], device));
      }
      (isLocal ? draftValues : publishValues)(variables, copies);
    });
  }

  static gj_status callHost(runtime::Context &context, int64_t function, const char *where,
                            const gj_tensor *inputs, int32_t inputCount, gj_tensor *results,
                            int32_t resultCount) {
    runtime::Host &host = static_cast<Call *>(context.user)->host;
    if (function < 0)
      return host.call(context, function, where, inputs, inputCount, results, resultCount);
    return guard(context, [&](const Runnable &runnable) {
      std::vector<Tensor> arguments;
      for (const gj_tensor &input : ArrayRef(inputs, inputCount))
        arguments.push_back(copyTensor(input));
      std::vector<Tensor> answers = runnable.interface.callbacks[function](arguments);
      for (const Tensor &answer : answers)
        host.keep(viewOf(answer));
      handOver(answers, llvm::MutableArrayRef(results, resultCount));
    });
  }

  static void write(runtime::Context &context, const char *line, size_t length) {
    guard(context, [&](const Runnable &) { print_line({line, length}); });
  }

  /// Also stops a call whose `write` has thrown, which that hook cannot.
  static bool cancelled(runtime::Context &context) {
    bool stop = true;
    guard(context, [&](const Runnable &) { stop = CancelScope::requested(); });
    return stop || static_cast<Call *>(context.user)->host.cause;
  }

  static constexpr runtime::Hooks hooks{write, publish, callHost, cancelled,
                                        runtime::cuda::open_device};
  static constexpr runtime::Hooks privateHooks{write, nullptr, callHost, cancelled,
                                               runtime::cuda::open_device};

  const Runnable &runnable;
  runtime::Host &host;
};

Runnable::Runnable(ExecutablePtr executable, Interface interface, bool hasLines)
    : interface(std::move(interface)), executable(std::move(executable)), hasLines(hasLines) {
  const ir::Convention &convention = this->executable->convention;
  llvm::for_each(convention.gpus, requireDevice);
  auto addOutput = [&](const Type &type) {
    outputs.push_back({type, type.isStatic() ? checkedBytes(type.dtype, type.dims) : -1,
                       convention.resultDevice(outputs.size())});
  };
  llvm::for_each(this->interface.results, addOutput);
  for (int64_t argument : convention.assigned)
    addOutput(assigned.emplace_back(&variableAt(argument))->type);
  for (auto [i, capture] : llvm::enumerate(this->interface.captures)) {
    gj_device device = convention.argumentDevice(this->interface.inputs.size() + i);
    if (const auto *variable = std::get_if<Variable>(&capture))
      used.push_back(&VariableState::of(*variable));
    else
      constants.push_back(onDevice(device, std::get<Tensor>(capture)));
  }
  known = convention.gpus;
  for (const VariableState *variable : used)
    if (gj_device device = variable->device;
        device != GJ_HOST && !llvm::is_contained(known, device))
      known.push_back(device);
}

bool Runnable::serves(const DeviceChoice &original, const DeviceChoice &choice) const {
  auto isWithinReach = [&](const VariableState *variable) {
    gj_device device = variable->device.load(std::memory_order_relaxed);
    return device == GJ_HOST || llvm::is_contained(known, device);
  };
  return original == choice && suitsOwners(interface, used) &&
         (!choice.device.empty() || llvm::all_of(used, isWithinReach));
}

VariableState &Runnable::variableAt(int64_t argument) const {
  return VariableState::of(
      std::get<Variable>(interface.captures[argument - interface.inputs.size()]));
}

std::pair<Tensor, gj_tensor> Runnable::makeRoom(const Output &output) {
  const auto &[type, bytes, device] = output;
  if (device != GJ_HOST && bytes >= 0) {
    Tensor room = allocateOn(device, type.dtype, type.dims);
    return {room, residentViewOf(room)};
  }
  Tensor room = allocateTensor(type.dtype, type.dims, std::max<int64_t>(bytes, 0));
  gj_tensor view = implOf(room).view;
  return {std::move(room), view};
}

void Runnable::finish(const Output &output, Tensor &result, const gj_tensor &view) {
  const auto &[type, bytes, device] = output;
  if (bytes < 0 && device == GJ_HOST)
    implOf(result).view.data = implOf(result).block = view.data;
  else if (bytes < 0)
    result =
        tensorOn({view.data, runtime::cuda::Release{device}}, type.dtype, implOf(result).dims());
  if (device != GJ_HOST && (type.weak || is_handle(type.dtype)))
    result = copyTo(GJ_HOST, residentViewOf(result), device);
  if (type.weak)
    implOf(result).makeWeak();
  if (is_handle(type.dtype))
    result = copyTensor(implOf(result).view);
}

std::vector<Tensor> Runnable::run(ArrayRef<Tensor> inputs) const {
  std::optional<Turn> turn;
  std::vector<Tensor> values;
  if (!used.empty()) {
    turn.emplace(assigned, used);
    values = interface.residences.empty() ? publishedValues(used) : localValues(used);
  }
  llvm::scope_exit settle([&] { recordOwners(interface); });

  const ir::Convention &convention = executable->convention;
  SmallVector<gj_tensor, 16> views;
  std::vector<Tensor> moved;
  auto pass = [&](const Tensor &x) {
    gj_device device = convention.argumentDevice(views.size());
    views.push_back(device == GJ_HOST ? viewOf(x)
                                      : residentViewOf(moved.emplace_back(onDevice(device, x))));
  };
  llvm::for_each(inputs, pass);
  auto constant = constants.begin();
  auto value = values.begin();
  for (const Capture &capture : interface.captures) {
    const auto *variable = std::get_if<Variable>(&capture);
    gj_device device = convention.argumentDevice(views.size());
    if (variable && device != GJ_HOST)
      *value = replicaOf(VariableState::of(*variable), *value, device);
    pass(variable ? *value++ : *constant++);
  }

  size_t firstResult = views.size();
  std::vector<Tensor> results;
  results.reserve(outputs.size());
  for (const Output &output : outputs) {
    auto [result, view] = makeRoom(output);
    results.push_back(std::move(result));
    views.push_back(view);
  }

  runtime::Host host;
  if (auto error =
          call(ArrayRef(views).take_front(firstResult), views.data() + firstResult, host)) {
    if (hasLines || error->cause)
      raise(*error, error->status != GJ_CANCELLED);
    raiseStatus(error->status, withoutOpName(error->message));
  }

  auto finishEach = [&](size_t first, size_t limit) {
    for (size_t i = first; i < limit; ++i)
      finish(outputs[i], results[i], views[firstResult + i]);
  };
  // The variables come first, since a result may still run out of memory.
  size_t numResults = interface.results.size();
  if (!assigned.empty()) {
    finishEach(numResults, outputs.size());
    publishValues(assigned, llvm::MutableArrayRef(results).drop_front(numResults));
    results.resize(numResults);
  }
  finishEach(0, numResults);
  if (host.cause)
    std::rethrow_exception(host.cause);
  return results;
}

runtime::Failure Runnable::call(ArrayRef<gj_tensor> arguments, gj_tensor *results,
                                runtime::Host &host, bool publishes) const {
  Call call{*this, host};
  runtime::Context context(publishes ? &Call::hooks : &Call::privateHooks, &call);
  gj_status status = executable->call(&context, arguments.data(), results);
  if (status == GJ_OK)
    return nullptr;
  runtime::Failure failure = runtime::fail({status, context.message(), host.cause});
  runtime::Producer::fail_all({arguments.data(), arguments.size()}, *failure);
  return failure;
}

std::vector<Tensor> stage(function_ref<std::vector<Tensor>(Trace &)> build) {
  if (Trace *trace = Trace::current())
    return build(*trace);
  Trace trace(Trace::Constants::Scalars);
  Program program = trace.finish(build(trace));
  std::string device = DeviceChoice("", {}).device;
  takeOwnPart(program, device);
  annotateDevices(program, device, {});

  // Two generations bound the memory: a program that goes unused for a whole one is dropped.
  constexpr size_t kGeneration = 128;
  static runtime::Mutex mutex;
  static auto &recent = *new llvm::StringMap<ExecutablePtr>;
  static auto &older = *new llvm::StringMap<ExecutablePtr>;
  std::string key = StoredProgram(program).bytecode;
  std::unique_lock lock(mutex);
  ExecutablePtr executable = recent.lookup(key);
  if (!executable) {
    executable = older.lookup(key);
    if (!executable) {
      lock.unlock();
      executable = compile(program, {.device = device});
      lock.lock();
    }
    if (recent.size() >= kGeneration)
      older = std::exchange(recent, {});
    recent[key] = executable;
  }
  lock.unlock();
  return Runnable(std::move(executable), std::move(program.interface)).run({});
}

} // namespace graphjit::detail
