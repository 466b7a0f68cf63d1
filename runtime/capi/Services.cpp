// The runtime library as the host of compiled libraries.

#include "runtime/aot/Instance.h"
#include "runtime/base/Waiting.h"
#include "runtime/capi/Boundary.h"
#include "runtime/cuda/Devices.h"
#include "runtime/data/Queue.h"
#include "runtime/hostcalls/Host.h"

namespace graphjit::runtime {
namespace {

gj_status call_host(void *&objects, Context &context, int64_t function, const char *where,
                    const gj_tensor *inputs, int32_t input_count, gj_tensor *results,
                    int32_t result_count) {
  objects = objects ? objects : new (std::nothrow) Host;
  if (!objects)
    return context.fail(GJ_OUT_OF_MEMORY, where, "out of memory");
  return static_cast<Host *>(objects)->call(context, function, where, inputs, input_count, results,
                                            result_count);
}

void fail_queue(const gj_handle *handle, gj_status status, const char *message) {
  guard("put", [&] {
    Producer producer(&object_as<Queue>(handle, "a queue"));
    const gj_handle *argument = &producer;
    Producer::fail_all({{static_cast<void *>(&argument), nullptr, 0, GJ_RESOURCE}},
                       {status, message});
  });
}

bool is_interrupted() try { return InterruptScope::requested(); } catch (const Interrupted &) {
  return true;
}

constexpr Services all_services{
    .make_string = gj_string,
    .retain = gj_retain,
    .release = gj_release,
    .call_host = call_host,
    .end_call = [](void *objects) { delete static_cast<Host *>(objects); },
    .open_device = cuda::open_device,
    .fail_queue = fail_queue,
    .is_interrupted = is_interrupted,
};

} // namespace

const Services *const services = &all_services;

} // namespace graphjit::runtime

using namespace graphjit::runtime;

const gj_host *gj_runtime_library() { return &host_functions; }

gj_status gj_create(const gj_library *library, gj_instance **instance) {
  if (!library || !instance)
    return refuse(GJ_VALUE_ERROR, "gj_create: an argument is null");
  return Instance::create(library, instance);
}

const gj_handle *gj_retain(const gj_handle *handle) {
  if (handle)
    Object::of(handle)->retain();
  return handle;
}

void gj_release(const gj_handle *handle) {
  if (handle)
    Object::of(handle)->release();
}

const gj_handle *gj_string(const char *bytes, int64_t length) {
  return guard_making(__func__, [&] {
    check_at_least("the length", length, 0);
    if (!bytes && length > 0)
      reject("the bytes are null");
    return String::copy_of({bytes, static_cast<size_t>(length)});
  });
}
