// The `gj_gpu` of runtime/abi.h. No exception leaves it.

#include "runtime/cuda/Gpu.h"
#include "runtime/cuda/Modules.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <span>

namespace graphjit::runtime::cuda {
namespace {

/// What one call of compiled code has going on one GPU.
class Visit {
public:
  Visit(Context &context, Gpu &gpu) : gpu(gpu), context(context) {}
  Visit(const Visit &) = delete;
  Visit &operator=(const Visit &) = delete;

  ~Visit() {
    if (is_forked())
      return;
    for (const Download &download : downloads)
      gpu.inbox.give_back(download.buffer, download.bytes);
    if (!words)
      return;
    try {
      // The kernels of a call that has failed need not finish.
      if (*context.message())
        words[0] = 1;
      if (is_busy)
        gpu.synchronize();
      gpu.signals.give_back(const_cast<int32_t *>(words), signal_bytes);
    } catch (const Fault &) {
      // The failure of a kernel stays with its GPU, so the next use reports it again.
      return;
    }
  }

  /// A small copy goes to a pinned buffer first, so that several cost one wait.
  void download(void *to, const void *from, int64_t bytes) {
    constexpr size_t max_downloads = 64;
    bool is_large = bytes > Inbox::max_bytes;
    // A large one must land after those before it, and its own wait cannot be cancelled.
    if (is_large ? words || !downloads.empty() : downloads.size() >= max_downloads)
      wait();
    if (is_large)
      return copy(GJ_HOST, to, gpu.device, from, bytes);
    gpu.run([&] {
      downloads.push_back({gpu.inbox.take(bytes), to, bytes});
      GRAPHJIT_CUDA(cuMemcpyDtoHAsync, downloads.back().buffer, address_of(from), bytes, gpu.queue);
    });
  }

  /// An upload waits when the outbox is full, and that wait cannot be cancelled. So behind a kernel
  /// that may never end, the outbox is not allowed to fill.
  void make_room(int64_t bytes) {
    if (!words || !is_busy)
      return;
    uploaded += bytes;
    if (uploaded > Outbox::bytes_without_wait)
      drain();
  }

  void drain() {
    if (words)
      gpu.synchronize([&] { words[0] = context.poll() == GJ_OK ? 0 : 1; });
    else
      gpu.synchronize();
    is_busy = false;
    uploaded = 0;
  }

  void wait() {
    drain();
    for (auto [buffer, to, bytes] : std::exchange(downloads, {})) {
      std::memcpy(to, buffer, bytes);
      gpu.inbox.give_back(buffer, bytes);
    }
  }

  volatile int32_t *signals() {
    if (!words) {
      words = static_cast<int32_t *>(gpu.run([&] { return gpu.signals.take(signal_bytes); }));
      words[0] = 0;
      words[1] = 0;
    }
    return words;
  }

  Gpu &gpu;
  /// Whether a kernel has been launched since the last wait.
  bool is_busy = false;

private:
  static constexpr int64_t signal_bytes = 2 * sizeof(int32_t);

  struct Download {
    void *buffer;
    void *to;
    int64_t bytes;
  };

  Context &context;
  std::vector<Download> downloads;
  volatile int32_t *words = nullptr;
  /// The bytes that are queued behind kernels.
  int64_t uploaded = 0;
};

/// What `gj_context::gpu` points to.
struct Call : gj_gpu {
  static Call &of(gj_context *context) {
    return *static_cast<Call *>(const_cast<gj_gpu *>(context->gpu));
  }
  std::map<gj_device, Visit> visits{};
};

Visit &visit(gj_context *context, gj_device device) {
  return Call::of(context)
      .visits.try_emplace(device, *static_cast<Context *>(context), Gpu::get(device))
      .first->second;
}

template <typename Work>
gj_status attempt(gj_context *context, const char *where, const Work &work) {
  auto fail = [&](gj_status status, const char *message) {
    return static_cast<Context *>(context)->fail(status, where, message);
  };
  try {
    work();
    return GJ_OK;
  } catch (const Fault &fault) {
    return fail(fault.status, fault.what());
  } catch (const std::bad_alloc &) {
    return fail(GJ_OUT_OF_MEMORY, "out of memory");
  }
}

void launch_on(const gj_context &context, Gpu &gpu, gj_gpu_kernel &kernel,
               std::span<const int64_t, 6> sizes, void **arguments) {
  if (std::ranges::find(sizes, 0) != sizes.end())
    return;
  // The driver knows the real limits, and must see the real sizes.
  auto size = [&](size_t i) {
    return static_cast<unsigned>(std::min<uint64_t>(sizes[i], UINT32_MAX));
  };
  FunctionHandle function = Modules::find(context, kernel, gpu);
  auto launch = [&] {
    return driver().cuLaunchKernel(function, size(0), size(1), size(2), size(3), size(4), size(5),
                                   0, gpu.queue, arguments, nullptr);
  };
  // A launch may need memory for the stacks of its threads, or for code that is loaded lazily.
  if (Result result = gpu.with_room(launch); result != success)
    check(result, absl::StrCat("cuLaunchKernel of ", kernel.name, " on ", sizes[0], " x ", sizes[1],
                               " x ", sizes[2], " blocks")
                      .c_str());
}

namespace abi {

void *allocate(gj_context *context, gj_device device, int64_t bytes, const char *where) {
  void *block = nullptr;
  attempt(context, where, [&] { block = cuda::allocate(device, bytes).release(); });
  return block;
}

void release(gj_context *context, gj_device device, void *block) {
  if (block)
    Release{device}(block);
}

gj_status copy(gj_context *context, gj_device to_device, void *to, gj_device from_device,
               const void *from, int64_t bytes, const char *where) {
  return attempt(context, where, [&] {
    if (to_device == GJ_HOST && bytes > 0)
      return visit(context, from_device).download(to, from, bytes);
    if (from_device == GJ_HOST && bytes > 0)
      visit(context, to_device).make_room(bytes);
    cuda::copy(to_device, to, from_device, from, bytes);
  });
}

gj_status fill(gj_context *context, gj_device device, void *to, int32_t byte, int64_t bytes,
               const char *where) {
  return bytes == 0 ? GJ_OK : attempt(context, where, [&] {
    Gpu &gpu = Gpu::get(device);
    gpu.run([&] {
      GRAPHJIT_CUDA(cuMemsetD8Async, address_of(to), static_cast<unsigned char>(byte), bytes,
                    gpu.queue);
    });
  });
}

gj_status launch(gj_context *context, gj_device device, gj_gpu_kernel *kernel, const int64_t *sizes,
                 void **arguments, const char *where) {
  return attempt(context, where, [&] {
    Visit &current = visit(context, device);
    current.is_busy = true;
    Gpu &gpu = current.gpu;
    gpu.run([&] {
      launch_on(*context, gpu, *kernel, std::span<const int64_t, 6>(sizes, 6), arguments);
    });
  });
}

gj_status gemm(gj_context *context, gj_device device, const gj_gemm *product, const char *where) {
  bool is_declined = false;
  gj_status status = attempt(context, where, [&] {
    Gpu &gpu = Gpu::get(device);
    is_declined = !gpu.run([&] { return gpu.blas.multiply(*product); });
  });
  return is_declined ? GJ_DECLINED : status;
}

gj_status synchronize(gj_context *context, gj_device device, const char *where) {
  return attempt(context, where, [&] { visit(context, device).wait(); });
}

volatile int32_t *signals(gj_context *context, gj_device device, const char *where) {
  volatile int32_t *words = nullptr;
  attempt(context, where, [&] { words = visit(context, device).signals(); });
  return words;
}

constexpr gj_gpu table{allocate, release, copy, fill, launch, gemm, synchronize, signals};

} // namespace abi
} // namespace

gj_status open_device(Context &context, gj_device device) {
  return attempt(&context, nullptr, [&] {
    if (!context.gpu) {
      context.gpu = new Call{abi::table};
      context.close_devices = [](Context &ended) { delete &Call::of(&ended); };
    }
    visit(&context, device);
  });
}

void await_devices(gj_context &context) {
  if (!context.gpu)
    return;
  try {
    for (auto &[device, each] : Call::of(&context).visits)
      each.drain();
  } catch (const Fault &) {
    return;
  }
}

} // namespace graphjit::runtime::cuda
