// The functions on instances of `runtime/runtime.h`. A compiled library exports them under its own
// name. They use only the ABI, since an instance may run on another copy or another release.

#include "runtime/aot/Interface.h"

#include "runtime/aot/Instance.h"
#include "runtime/aot/Message.h"
#include "runtime/runtime.h"

namespace graphjit::runtime {

gj_status relay(const gj_host &host, gj_status status) {
  return status == GJ_OK ? status : refuse(status, "%s", host.error());
}

gj_status check_instance(const gj_instance *instance) {
  return instance ? GJ_OK : refuse(GJ_VALUE_ERROR, "the instance is null");
}

template <typename Function, typename... Arguments>
static gj_status forward(gj_instance *instance, Function gj_host::*function,
                         Arguments... arguments) {
  if (gj_status status = check_instance(instance))
    return status;
  return relay(*instance->host, (instance->host->*function)(instance, arguments...));
}

} // namespace graphjit::runtime

using namespace graphjit::runtime;

void gj_destroy(gj_instance *instance) {
  if (instance)
    instance->host->destroy(instance);
}

gj_status gj_call(gj_instance *instance, const char *entry, const gj_tensor *inputs,
                  int32_t input_count, gj_tensor *results, int32_t result_count) {
  if (gj_status status = check_instance(instance))
    return status;
  const gj_function *function = find_function(*instance->library, entry);
  if (!function)
    return GJ_VALUE_ERROR;
  input_count = inputs ? input_count : 0;
  result_count = results ? result_count : 0;
  if (input_count != function->input_count || result_count != function->result_count)
    return refuse(GJ_VALUE_ERROR, "%s: has %d inputs and %d results, not %d and %d", entry,
                  function->input_count, function->result_count, input_count, result_count);
  return forward(instance, &gj_host::call, function, inputs, results);
}

void gj_free(void *data) {
  if (data)
    static_cast<void (**)(void *)>(data)[-1](data);
}

gj_status gj_read(gj_instance *instance, const char *name, void *data, int64_t bytes) {
  return forward(instance, &gj_host::read, name, data, bytes);
}

gj_status gj_write(gj_instance *instance, const char *name, const void *data, int64_t bytes) {
  return forward(instance, &gj_host::write, name, data, bytes);
}

gj_status gj_bind(gj_instance *instance, const char *name, const gj_handle *resource) {
  return forward(instance, &gj_host::bind, name, resource);
}

void gj_set_threads(gj_instance *instance, int32_t most) {
  if (instance)
    instance->host->set_threads(instance, most);
}

void gj_on_print(gj_instance *instance, gj_printer print, void *user) {
  if (instance)
    instance->host->on_print(instance, print, user);
}

void gj_on_poll(gj_instance *instance, gj_poller should_stop, void *user) {
  if (instance)
    instance->host->on_poll(instance, should_stop, user);
}
