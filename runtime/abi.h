/* The interface between compiled graphs and whatever runs them. C99.
 *
 * Compiled libraries outlive the release that made them. So values and fields keep their meaning
 * and their place, new ones go at the end, and each addition raises GJ_ABI_VERSION. Code compiled
 * for version N runs on every runtime of version N or later.
 */

#ifndef GRAPHJIT_ABI_H
#define GRAPHJIT_ABI_H

#include "abi_types.h"

#ifdef __cplusplus
extern "C" {
#endif

#define GJ_ABI_VERSION 1

/* The functions of `call_host` that the runtime library provides. Each takes the operands of its op
 * and then its settings; see dialect/HostCall.cpp. */
enum {
  GJ_MARK_HANDLES = -1,    /* () -> mark */
  GJ_RELEASE_HANDLES = -2, /* (mark, kept...): ends the other handles made since the mark */
  GJ_REPORT = -3,          /* (values..., format, status, dtypes): `fail`, or `print` for GJ_OK */
  GJ_EQUAL_STRINGS = -4,
  GJ_READ_FILE = -5,
  GJ_PARSE_FEATURE = -6,
  GJ_DECODE_RAW = -7,
  GJ_DECODE_IMAGE = -8,
  GJ_RESIZE = -9,
  GJ_ITERATE = -10,
  GJ_NEXT = -11,
  GJ_GET = -12,
  GJ_PUT = -13,
  GJ_CLOSE = -14,
  GJ_SAVE_CHECKPOINT = -15,
  GJ_SUMMARY = -16,
  /* GJ_NEXT with the device of each result as one more operand. A result on a GPU gets a block from
   * `gj_gpu::allocate`. */
  GJ_NEXT_ON_DEVICES = -17,
  GJ_RANK = -18,
  GJ_ALL_REDUCE = -19,
  GJ_START_REDUCE = -20,
  GJ_FINISH_REDUCE = -21,
  GJ_ALL_GATHER = -22,
  GJ_BROADCAST = -23,
  GJ_SEND = -24,
  GJ_RECV = -25,
  GJ_SAVE_JOB_CHECKPOINT = -26
};

/* The setting of GJ_ALL_REDUCE and GJ_START_REDUCE. */
typedef int32_t gj_reduction;
enum { GJ_SUM = 0, GJ_PROD = 1, GJ_MAX = 2, GJ_MIN = 3 };

/* The host, or N for "cuda:N". */
typedef int32_t gj_device;
enum { GJ_HOST = -1 };

typedef struct gj_runtime gj_runtime;
typedef struct gj_gpu gj_gpu;

/* The state of one call. A runtime keeps what else it needs behind this header. */
typedef struct gj_context {
  const gj_runtime *runtime;
  const gj_gpu *gpu; /* null until `open_device` has succeeded */
} gj_context;

/* Does the work items in [begin, end). Of the runtime it calls only `poll`. */
typedef void (*gj_kernel)(void *frame, int64_t begin, int64_t end);

/* What compiled code asks of a runtime. A function that fails has recorded a message. */
struct gj_runtime {
  uint32_t version;

  /* Returns a block aligned to 64 bytes, also for 0 bytes, or null. A negative count stands for one
   * that overflowed. `where` is the source location, for the message. */
  void *(*allocate)(gj_context *context, int64_t bytes, const char *where);
  /* Takes back a block from `allocate`, or null. */
  void (*release)(gj_context *context, void *block);

  /* Covers [0, count) with calls of `kernel`, in any order and on any threads, and waits. */
  void (*parallel_for)(gj_context *context, gj_kernel kernel, void *frame, int64_t count);

  /* Each `{}` or `{:spec}` in `format` stands for the next value. `fail` records the message, after
   * `where`, and returns `status`. */
  void (*print)(gj_context *context, const char *format, const gj_tensor *values, int32_t count);
  gj_status (*fail)(gj_context *context, gj_status status, const char *where, const char *format,
                    const gj_tensor *values, int32_t count);

  /* Copies `values[i]` to the variable that is argument `slots[i]`, all in one step. Each value is
   * on the device of that argument. Before a callback, every slot is complemented: other threads
   * then see the values only if the call ends with no later ones. */
  gj_status (*publish)(gj_context *context, const int64_t *slots, const gj_tensor *values,
                       int32_t count);

  /* Runs a function of the host. On entry `results` have their rank, dtype and static sizes, and -1
   * for a dynamic size. On success each has all its sizes, and a block from `allocate`. */
  gj_status (*call_host)(gj_context *context, int64_t function, const char *where,
                         const gj_tensor *inputs, int32_t input_count, gj_tensor *results,
                         int32_t result_count);

  /* Returns GJ_CANCELLED if the call should stop. Loops ask every millisecond or sooner, kernels
   * on any thread, and once the call should stop it always should. */
  gj_status (*poll)(gj_context *context);

  /* Writes to each row of `order` the indices that sort that row of `keys`, stably and ascending.
   * Fails only for want of memory. */
  gj_status (*argsort)(gj_context *context, const uint64_t *keys, int64_t *order, int64_t rows,
                       int64_t length);

  /* Makes `context->gpu` ready for a GPU. Code opens each one that it uses, before all else. */
  gj_status (*open_device)(gj_context *context, gj_device device);
};

/* A kernel in a PTX module. It lies in writable memory, and `cache` is the runtime's. */
typedef struct gj_gpu_kernel {
  const char *ptx; /* ends with a zero; the kernels of a module share it */
  const char *name;
  void *cache; /* starts as null */
} gj_gpu_kernel;

/* `c[i] = a[i] @ b[i]` for `i < batch`, where `c[i]` is `m x n`. Matrices are dense and row-major,
 * and a transposed one is stored as its transpose. Products are summed at full precision, and in at
 * least float32. */
typedef struct gj_gemm {
  const void *a, *b;
  void *c;
  int64_t batch, m, n, k;
  int64_t a_stride, b_stride; /* the elements from one matrix to the next; 0 repeats it */
  int32_t a_transposed, b_transposed;
  gj_dtype dtype;
} gj_gemm;

/* What compiled code asks of GPUs. Only the calling thread does. Each GPU has one queue, whose work
 * runs in order, and only `synchronize` promises to wait for it. A call may return with work
 * queued. A function that fails has recorded a message, after `where`.
 *
 * A kernel reports a failed check by writing to a block that the code has allocated and zeroed for
 * the purpose, and reads back when it next waits. */
struct gj_gpu {
  /* As those of `gj_runtime`, with blocks aligned to 256 bytes that the host must not touch. Work
   * that is already queued may go on using a block that has been released. */
  void *(*allocate)(gj_context *context, gj_device device, int64_t bytes, const char *where);
  void (*release)(gj_context *context, gj_device device, void *block);

  /* Copies between memory that does not overlap, at least one side on a GPU, in order with the
   * queues of both sides. A source on the host may change as soon as this returns. A target on the
   * host is written by the next `synchronize` of `from_device` at the latest, and never after the
   * call has ended or without one of these two running. */
  gj_status (*copy)(gj_context *context, gj_device to_device, void *to, gj_device from_device,
                    const void *from, int64_t bytes, const char *where);
  gj_status (*fill)(gj_context *context, gj_device device, void *to, int32_t byte, int64_t bytes,
                    const char *where);

  /* `sizes` holds the blocks along x, y and z, and then the threads of a block along each. With no
   * blocks nothing runs. `arguments[i]` points to the value of parameter `i`, and is read at once.
   */
  gj_status (*launch)(gj_context *context, gj_device device, gj_gpu_kernel *kernel,
                      const int64_t *sizes, void **arguments, const char *where);

  /* Returns GJ_DECLINED, and does nothing, unless a library of the machine can do this product. */
  gj_status (*gemm)(gj_context *context, gj_device device, const gj_gemm *product,
                    const char *where);

  gj_status (*synchronize)(gj_context *context, gj_device device, const char *where);

  /* Returns two words of this call, or null. They start as zero, and have the same address on the
   * host and on `device`. From now on `synchronize` polls while it waits, and once the call should
   * stop it sets the first word, for kernels to see; it goes on waiting, and returns GJ_OK. The
   * second word is the code's own. */
  volatile int32_t *(*signals)(gj_context *context, gj_device device, const char *where);
};

/* A compiled function. `arguments` must have the types it was compiled for, and are only read; a
 * variable is passed as its value. `results` are the function's own, then the new value of each
 * variable that it assigns.
 *
 * The caller provides the `data` of a result with a static shape, apart from all other tensors. For
 * any other result it provides `shape`, and on success receives the sizes and a block from
 * `allocate`. After a failure nothing is left to release, and assigned variables have been
 * published.
 *
 * The `data` of each argument and result is on a device that was fixed when the function was
 * compiled, and on a GPU it is aligned to 256 bytes. Shapes are always on the host. */
typedef gj_status (*gj_entry)(gj_context *context, const gj_tensor *arguments, gj_tensor *results);

#ifdef __cplusplus
}
#endif

#endif /* GRAPHJIT_ABI_H */
