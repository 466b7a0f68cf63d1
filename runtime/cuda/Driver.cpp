#include "runtime/cuda/Driver.h"

#include "runtime/core/Fork.h"

#include <absl/strings/str_cat.h>

#include <array>
#include <atomic>
#include <mutex>

namespace graphjit::runtime::cuda {
namespace {

/// CUDA 11.0 is the first to read PTX ISA 7.0.
constexpr int least_version = 11000;

constexpr int64_t never = -1;
/// The `fork_count` of the process that has started CUDA, or is starting it.
std::atomic<int64_t> started_in = never;

std::string describe(const DriverFunctions &functions, Result result) {
  const char *name = nullptr;
  const char *text = nullptr;
  if (functions.cuGetErrorName(result, &name) != success ||
      functions.cuGetErrorString(result, &text) != success)
    return absl::StrCat("error ", result);
  return absl::StrCat(name, " (", text, ")");
}

void check(const DriverFunctions &functions, Result result, const char *call) {
  if (result != success)
    throw Fault(result == out_of_memory ? GJ_OUT_OF_MEMORY : GJ_DEVICE_ERROR,
                absl::StrCat("the CUDA driver's ", call, " reports ", describe(functions, result)));
}

[[noreturn]] void refuse(const std::string &problem) { throw Fault(GJ_VALUE_ERROR, problem); }

void bind(DriverFunctions &functions) {
  Symbols symbols{dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL)};
  if (!symbols.library)
    refuse(absl::StrCat("there is no CUDA driver (", dlerror(),
                        "); install NVIDIA's driver, or use \"cpu\""));
  GRAPHJIT_CUDA_FUNCTIONS(GRAPHJIT_BIND_FUNCTION)

  int version = 0;
  Result result = functions.cuDriverGetVersion ? functions.cuDriverGetVersion(&version) : success;
  if (result == stub_library)
    refuse(
        "there is no CUDA driver, only the CUDA Toolkit's stub of libcuda.so.1; install NVIDIA's "
        "driver, and take the folder `stubs` out of LD_LIBRARY_PATH");
  if (version > 0 && version < least_version)
    refuse(absl::StrCat("the CUDA driver is too old: it supports CUDA ", version / 1000, ".",
                        version % 1000 / 10, ", and graphjit needs ", least_version / 1000,
                        ".0; update NVIDIA's driver"));
  if (symbols.missing)
    refuse(absl::StrCat("the CUDA driver is too old or incomplete: libcuda.so.1 has no ",
                        symbols.missing, "; update NVIDIA's driver"));
  check(functions, result, "cuDriverGetVersion");
}

Description inspect(const DriverFunctions &functions, gj_device number) {
  int device = 0;
  check(functions, functions.cuDeviceGet(&device, number), "cuDeviceGet");
  std::array<char, 256> model{};
  check(functions, functions.cuDeviceGetName(model.data(), model.size() - 1, device),
        "cuDeviceGetName");
  size_t bytes = 0;
  check(functions, functions.cuDeviceTotalMem(&bytes, device), "cuDeviceTotalMem");
  auto attribute = [&](int which) {
    int value = 0;
    check(functions, functions.cuDeviceGetAttribute(&value, which, device), "cuDeviceGetAttribute");
    return value;
  };
  // Clocks are in kilohertz and the bus in bits, and memory transfers twice in a cycle.
  return {.device = number,
          .model = model.data(),
          .memory_bytes = static_cast<int64_t>(bytes),
          .multiprocessors = attribute(multiprocessor_count),
          .compute_capability = 10 * attribute(capability_major) + attribute(capability_minor),
          .clock_hertz = 1e3 * attribute(clock_rate),
          .memory_bytes_per_second =
              2e3 * attribute(memory_clock_rate) * attribute(memory_bus_width) / 8};
}

std::vector<Description> start(DriverFunctions &functions) {
  bind(functions);
  Result result = functions.cuInit(0);
  int count = 0;
  if (result != no_device) {
    check(functions, result, "cuInit");
    check(functions, functions.cuDeviceGetCount(&count), "cuDeviceGetCount");
  }
  if (count == 0)
    refuse("the CUDA driver finds no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES");
  std::vector<Description> gpus;
  gpus.reserve(count);
  for (gj_device number = 0; number < count; ++number)
    gpus.push_back(inspect(functions, number));
  return gpus;
}

} // namespace

const Driver &driver() {
  static Driver *loaded = nullptr;
  // Unlike the guard of a static, this begins again in the child of a fork that has interrupted it.
  static std::once_flag once;
  std::call_once(once, [] {
    loaded = new Driver;
    if (is_forked())
      return;
    started_in = fork_count();
    try {
      loaded->gpus = start(*loaded);
    } catch (const Fault &fault) {
      loaded->problem = fault.what();
      started_in = never;
    }
  });
  return *loaded;
}

bool is_forked() {
  int64_t process = started_in.load(std::memory_order_relaxed);
  return process != never && process != fork_count();
}

std::string describe(Result result) { return describe(driver(), result); }

void check(Result result, const char *call) { check(driver(), result, call); }

bool is_switched_off(const char *name) {
  const char *value = std::getenv(name);
  return value && std::string_view(value) == "0";
}

// What these two undo has succeeded, so they fail only with a driver that is broken or shutting
// down. Any later call reports that.

Current::~Current() {
  ContextHandle popped = nullptr;
  driver().cuCtxPopCurrent(&popped);
}

void Event::Destroy::operator()(EventHandle event) const noexcept {
  if (!is_forked())
    driver().cuEventDestroy(event);
}

Event::Event(Stream stream) {
  EventHandle event = nullptr;
  GRAPHJIT_CUDA(cuEventCreate, &event, event_disable_timing);
  handle.reset(event);
  GRAPHJIT_CUDA(cuEventRecord, event, stream);
}

void Event::precede(Stream stream) const {
  if (handle)
    GRAPHJIT_CUDA(cuStreamWaitEvent, stream, handle.get(), 0);
}

bool Event::has_passed() const {
  Result result = handle ? driver().cuEventQuery(handle.get()) : success;
  if (result != not_ready)
    check(result, "cuEventQuery");
  return result == success;
}

void Event::wait() const {
  if (handle)
    GRAPHJIT_CUDA(cuEventSynchronize, handle.get());
}

} // namespace graphjit::runtime::cuda
