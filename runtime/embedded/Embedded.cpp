// What a compiled library has besides the core and `runtime/aot`. The compiler refers to the C
// names, in compiler/aot.

#include "runtime/aot/Instance.h"
#include "runtime/aot/Interface.h"
#include "runtime/aot/Message.h"
#include "runtime/core/Allocator.h"
#include "runtime/core/ThreadPool.h"

#include <alloca.h>
#include <string.h>

using namespace graphjit::runtime;

const Services *const graphjit::runtime::services = nullptr;

extern "C" {

/// The description, which the compiler writes.
extern const gj_library gj_self;

const gj_library *gj_self_library() { return &gj_self; }

gj_status gj_self_create(gj_instance **instance, const gj_host *host) {
  if (!instance)
    return refuse(GJ_VALUE_ERROR, "the place for the instance is null");
  host = host ? host : &host_functions;
  return relay(*host, host->create(&gj_self, instance));
}

/// The body of each typed entry, which puts its parameters after the instance in `words`, one each.
gj_status gj_self_call(gj_instance *instance, int32_t index, void **words) {
  const gj_function &function = *gj_self.functions[index];
  const auto *sizes = reinterpret_cast<const int64_t *>(words);
  void **word = words + function.size_count;
  void **first_result = word + function.input_count;
  auto *inputs = static_cast<gj_tensor *>(
      alloca((function.input_count + function.result_count) * sizeof(gj_tensor)));
  gj_tensor *results = inputs + function.input_count;

  for (int32_t i = 0; i < function.input_count; ++i, ++word) {
    const gj_value &type = *function.inputs[i];
    inputs[i] = view_of(type, type.rank == 0 ? static_cast<void *>(word) : *word);
    inputs[i].shape = static_cast<int64_t *>(alloca(type.rank * sizeof(int64_t)));
    for (int32_t axis = 0; axis < type.rank; ++axis) {
      int64_t size = type.shape[axis];
      inputs[i].shape[axis] = size >= 0 ? size : sizes[GJ_NAMED_SIZE(size)];
    }
  }
  gj_status status = check_instance(instance);
  for (int32_t i = 0; i < function.result_count; ++i) {
    const gj_value &type = *function.results[i];
    results[i] = view_of(type, *word++);
    if (!is_dynamic(type))
      continue;
    void *shape = *word++;
    results[i].shape = static_cast<int64_t *>(shape ? shape : alloca(type.rank * sizeof(int64_t)));
    if (results[i].data)
      *static_cast<void **>(results[i].data) = nullptr;
    else
      status = refuse(GJ_VALUE_ERROR, "%s: `%s` is null", function.name, type.name);
  }
  if (status != GJ_OK)
    return status;
  if (instance->library != &gj_self)
    return refuse(GJ_VALUE_ERROR, "%s: the instance is one of %s, not of %s", function.name,
                  instance->library->stamp->name, gj_self.stamp->name);

  status = relay(*instance->host, instance->host->call(instance, &function, inputs, results));
  word = first_result;
  for (int32_t i = 0; status == GJ_OK && i < function.result_count; ++i, ++word)
    if (is_dynamic(*function.results[i]))
      *static_cast<void **>(*word++) = results[i].data;
  return status;
}

// The C library leaves these to its static part and to the compiler's start-up files, of which a
// compiled library has neither. The linker defines the handle.

extern char __dso_handle;
int __register_atfork(void (*prepare)(), void (*parent)(), void (*child)(), void *handle);
void __cxa_finalize(void *handle);

int pthread_atfork(void (*prepare)(), void (*parent)(), void (*child)()) noexcept {
  return __register_atfork(prepare, parent, child, &__dso_handle);
}

/// Leaves no thread, and no handler of forks or of ending threads, that points into this library.
[[gnu::destructor]] static void unload() {
  end_workers();
  retire_pool();
  __cxa_finalize(&__dso_handle);
}
}
