#include "test/fuzz/Run.h"

#include "dialect/HostCall.h"
#include "runtime/core/Allocator.h"
#include "runtime/core/Context.h"
#include "runtime/core/Elements.h"
#include "runtime/cuda/Devices.h"

#include <cstring>
#include <sys/mman.h>
#include <unistd.h>

namespace mlir::graph::fuzz {
namespace {

namespace runtime = graphjit::runtime;

constexpr int64_t kLargestBlock = int64_t{1} << 28;
/// As a float it is NaN, and as a boolean it is invalid.
constexpr char kPoison = '\xff';

/// Poisoned bytes between two pages that fault, as close to the second as alignment allows.
class GuardedBlock {
public:
  GuardedBlock(int64_t bytes, int64_t alignment)
      : bytes(bytes), page(getpagesize()), span(llvm::alignTo(bytes, page)),
        inside(static_cast<char *>(
                   mmap(nullptr, span + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) +
               page),
        start(inside + span - llvm::alignTo(bytes, alignment)) {
    mprotect(inside, span, PROT_READ | PROT_WRITE);
    std::memset(inside, kPoison, span);
  }
  GuardedBlock(const GuardedBlock &) = delete;
  ~GuardedBlock() { munmap(inside - page, span + 2 * page); }

  char *data() const { return start; }
  int64_t size() const { return bytes; }
  void freeze() { mprotect(inside, span, PROT_READ); }
  bool marginsAreIntact() const {
    return StringRef(inside, start - inside).find_first_not_of(kPoison) == StringRef::npos &&
           StringRef(inside, span).substr(start - inside + bytes).find_first_not_of(kPoison) ==
               StringRef::npos;
  }

private:
  int64_t bytes;
  size_t page;
  size_t span;
  char *inside;
  char *start;
};

Arrays copiesOf(const gj_tensor *tensors, size_t count) {
  return llvm::map_to_vector(ArrayRef(tensors, count), copyOf);
}

Array download(const gj_tensor &tensor, gj_device device) {
  if (device == GJ_HOST)
    return copyOf(tensor);
  Array copy = newArray(tensor.dtype, ArrayRef(tensor.shape, tensor.rank));
  runtime::cuda::copy(GJ_HOST, copy.tensor().data, device, tensor.data,
                      runtime::byte_count(tensor));
  return copy;
}

StringRef bytesOf(const Array &array) {
  gj_tensor tensor = array.tensor();
  return {static_cast<const char *>(tensor.data), static_cast<size_t>(runtime::byte_count(tensor))};
}

constexpr runtime::Hooks kHooks{.open_device = runtime::cuda::open_device};

class Recorder : runtime::Context {
public:
  Recorder(FunctionType type, const Arrays &inputs, RunOptions options, bool guarded,
           const Convention &convention)
      : Context(&kHooks), type(type), contents(inputs), options(options), guarded(guarded),
        convention(convention), standard(*runtime), functions(standard) {
    runtime = &functions;
    functions.allocate = as<&Recorder::request>;
    functions.release = as<&Recorder::release>;
    functions.parallel_for = as<&Recorder::parallelFor>;
    functions.print = as<&Recorder::print>;
    functions.fail = as<&Recorder::raise>;
    functions.publish = as<&Recorder::publish>;
    functions.call_host = as<&Recorder::callHost>;
    functions.poll = as<&Recorder::poll>;
    functions.open_device = as<&Recorder::openDevice>;
  }

  Outcome run(ArrayRef<int64_t> assigned,
              function_ref<gj_status(gj_context *, const gj_tensor *, gj_tensor *)> entry) {
    const Arrays inputs = contents;
    SmallVector<gj_tensor> arguments;
    for (const Array &input : inputs) {
      gj_tensor &argument = arguments.emplace_back(input.tensor());
      GuardedBlock &block = provide(argument);
      Array(argument).copy(0, input, 0, input.count());
      block.freeze();
      upload(argument, convention.argumentDevice(arguments.size() - 1));
    }
    SmallVector<Type> types(type.getResults());
    for (int64_t slot : assigned)
      types.push_back(contentType(type.getInput(slot)));
    SmallVector<reference::Shape> shapes(types.size());
    SmallVector<gj_tensor> results;
    for (auto [result, shape] : llvm::zip_equal(types, shapes)) {
      auto tensor = cast<RankedTensorType>(result);
      llvm::append_range(shape, tensor.getShape());
      results.push_back({nullptr, shape.data(), static_cast<int32_t>(shape.size()),
                         abiTypeOf(tensor.getElementType())});
      if (tensor.hasStaticShape()) {
        provide(results.back());
        upload(results.back(), convention.resultDevice(results.size() - 1));
      }
    }

    outcome.history.push_back({0, variables()});
    outcome.status = entry(this, arguments.data(), results.data());
    if (outcome.status == GJ_OK) {
      publish(assigned.data(), results.data() + type.getNumResults(),
              static_cast<int32_t>(assigned.size()));
      Arrays &values = record("results", nullptr, 0).values;
      for (auto [index, tensor] : llvm::enumerate(results)) {
        if (index < type.getNumResults())
          values.push_back(download(tensor, convention.resultDevice(index)));
        if (!cast<RankedTensorType>(types[index]).hasStaticShape())
          releaseResult(tensor, convention.resultDevice(index));
      }
    } else {
      outcome.message = message();
      record("error", nullptr, 0);
      require(!outcome.message.empty(), "failed with no message");
    }
    require(blocks.empty() && gpuBlocks.empty(), "leaked a block");
    for (auto [index, argument] : llvm::enumerate(arguments))
      require(bytesOf(download(argument, convention.argumentDevice(index))) ==
                  bytesOf(inputs[index]),
              "wrote to an argument");
    for (const auto &block : provided)
      require(block->marginsAreIntact(), "wrote outside a result");
    return std::move(outcome);
  }

private:
  /// A method as a function of the ABI.
  template <auto method, typename Result, typename... Arguments>
  static Result as(gj_context *context, Arguments... arguments) {
    return (static_cast<Recorder *>(context)->*method)(arguments...);
  }

  void require(bool holds, const char *misuse) {
    if (!holds && outcome.misuse.empty())
      outcome.misuse = misuse;
  }

  GuardedBlock &provide(gj_tensor &tensor) {
    provided.push_back(std::make_unique<GuardedBlock>(runtime::byte_count(tensor),
                                                      runtime::element_bytes(tensor.dtype)));
    tensor.data = provided.back()->data();
    return *provided.back();
  }

  void upload(gj_tensor &tensor, gj_device device) {
    if (device == GJ_HOST)
      return;
    int64_t bytes = runtime::byte_count(tensor);
    uploaded.push_back(runtime::cuda::allocate(device, bytes));
    runtime::cuda::copy(device, uploaded.back().get(), GJ_HOST, tensor.data, bytes);
    tensor.data = uploaded.back().get();
  }

  Arrays variables() const {
    Arrays published;
    for (auto [argument, content] : llvm::zip_equal(type.getInputs(), contents))
      if (isa<VariableType>(argument))
        published.push_back(content);
    return published;
  }

  Event &record(const Twine &what, const gj_tensor *values, size_t count) {
    return outcome.events.emplace_back(what.str(), copiesOf(values, count), variables());
  }

  /// The bytes to ask the real allocator for, which refuses a negative number.
  int64_t rationed(int64_t bytes) {
    bool refuses = outcome.allocations++ == options.refused;
    outcome.wasRefused |= refuses;
    return refuses || bytes > kLargestBlock ? -1 : bytes;
  }

  void *request(int64_t bytes, const char *where) { return allocate(rationed(bytes), where); }

  void *allocate(int64_t bytes, const char *where) {
    if (bytes < 0)
      return standard.allocate(this, -1, where);
    auto block =
        guarded ? std::make_unique<GuardedBlock>(bytes, runtime::block_alignment) : nullptr;
    void *data = guarded ? block->data() : runtime::allocate(bytes);
    blocks[data] = std::move(block);
    return data;
  }

  void release(void *data) {
    auto found = blocks.find(data);
    require(!data || found != blocks.end(), "released what is not an allocated block");
    if (found == blocks.end())
      return;
    if (guarded)
      require(found->second->marginsAreIntact(), "wrote outside a block");
    else
      runtime::release(data);
    blocks.erase(found);
  }

  /// The table of GPU functions is the call's own, so two of them can be watched.
  gj_status openDevice(gj_device device) {
    bool isFirst = !gpu;
    gj_status status = standard.open_device(this, device);
    if (isFirst && gpu) {
      standardGpu = *gpu;
      const_cast<gj_gpu *>(gpu)->allocate = as<&Recorder::allocateOnGpu>;
      const_cast<gj_gpu *>(gpu)->release = as<&Recorder::releaseOnGpu>;
    }
    return status;
  }

  void *allocateOnGpu(gj_device device, int64_t bytes, const char *where) {
    void *data = standardGpu.allocate(this, device, rationed(bytes), where);
    if (data) {
      standardGpu.fill(this, device, data, static_cast<uint8_t>(kPoison), bytes, where);
      gpuBlocks[data] = bytes;
    }
    return data;
  }

  void releaseOnGpu(gj_device device, void *data) {
    if (gpuBlocks.erase(data))
      standardGpu.release(this, device, data);
    else
      require(!data, "released what is not an allocated block");
  }

  void releaseResult(const gj_tensor &result, gj_device device) {
    if (device != GJ_HOST) {
      require(gpuBlocks.lookup_or(result.data, -1) >= runtime::byte_count(result),
              "gave a dynamic result that is not a whole block of its own");
      return releaseOnGpu(device, result.data);
    }
    auto found = blocks.find(result.data);
    require(found != blocks.end() &&
                (!guarded || found->second->size() >= runtime::byte_count(result)),
            "gave a dynamic result that is not a whole block of its own");
    release(result.data);
  }

  void parallelFor(gj_kernel kernel, void *frame, int64_t count) {
    if (!options.scramble)
      standard.parallel_for(this, kernel, frame, count);
    else
      for (int64_t item = count; item-- > 0;)
        kernel(frame, item, item + 1);
  }

  void print(const char *format, const gj_tensor *values, int32_t count) {
    record(Twine("print ") + format, values, count);
  }

  gj_status raise(gj_status status, const char *where, const char *format, const gj_tensor *values,
                  int32_t count) {
    if (status == GJ_CHECK_FAILED) {
      record(Twine("check ") + format, values, count);
      // They may be published before this or after.
      outcome.events.back().variables.clear();
    }
    return standard.fail(this, status, where, format, values, count);
  }

  gj_status publish(const int64_t *slots, const gj_tensor *values, int32_t count) {
    for (int32_t i = 0; i < count; ++i) {
      // There is only one thread to see them.
      int64_t slot = std::max(slots[i], ~slots[i]);
      contents[slot] = download(values[i], convention.argumentDevice(slot));
    }
    outcome.history.push_back({outcome.events.size(), variables()});
    return GJ_OK;
  }

  gj_status callHost(int64_t function, const char *where, const gj_tensor *inputs,
                     int32_t inputCount, gj_tensor *results, int32_t resultCount) {
    record("callback " + Twine(function), inputs, inputCount);
    auto fits = [&](int32_t i) {
      return i < inputCount && results[i].dtype == inputs[i].dtype &&
             llvm::equal(
                 ArrayRef(results[i].shape, results[i].rank),
                 ArrayRef(inputs[i].shape, inputs[i].rank),
                 [](int64_t wanted, int64_t size) { return wanted == -1 || wanted == size; });
    };
    if (function == kFailingCallback || !llvm::all_of(llvm::seq(resultCount), fits))
      return fail(GJ_HOST_ERROR, where, "the callback failed");
    for (int32_t i = 0; i < resultCount; ++i) {
      Array input(inputs[i]);
      llvm::copy(input.shape(), results[i].shape);
      results[i].data = allocate(runtime::byte_count(inputs[i]), where);
      Array(results[i]).copy(0, input, 0, input.count());
    }
    return GJ_OK;
  }

  gj_status poll() {
    return options.polls-- > 0 ? GJ_OK : fail(GJ_CANCELLED, nullptr, "the call was cancelled");
  }

  FunctionType type;
  /// Of each argument, as last published.
  Arrays contents;
  RunOptions options;
  bool guarded;
  const Convention &convention;
  const gj_runtime &standard;
  gj_gpu standardGpu{};
  gj_runtime functions;
  Outcome outcome;
  std::vector<std::unique_ptr<GuardedBlock>> provided;
  DenseMap<void *, std::unique_ptr<GuardedBlock>> blocks;
  std::vector<runtime::cuda::Block> uploaded;
  DenseMap<void *, int64_t> gpuBlocks;
};

} // namespace

Outcome runReference(func::FuncOp function, const Arrays &inputs, reference::Observer *observer,
                     RunOptions options) {
  return Recorder(function.getFunctionType(), inputs, options, /*guarded=*/false, {})
      .run(reference::assignedArguments(function),
           [&](gj_context *context, const gj_tensor *arguments, gj_tensor *results) {
             return reference::interpret(function, context, arguments, results, observer);
           });
}

Outcome runGuarded(const Executable &executable, FunctionType type, ArrayRef<int64_t> assigned,
                   const Arrays &inputs, RunOptions options) {
  setenv("GRAPHJIT_SIM_ORDER", options.scramble ? "reverse" : "forward", /*replace=*/1);
  return Recorder(type, inputs, options, /*guarded=*/true, executable.convention)
      .run(assigned, [&](gj_context *context, const gj_tensor *arguments, gj_tensor *results) {
        return executable.call(context, arguments, results);
      });
}

} // namespace mlir::graph::fuzz
