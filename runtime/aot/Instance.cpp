#include "runtime/aot/Instance.h"

#include "runtime/aot/Message.h"
#include "runtime/aot/Processor.h"
#include "runtime/core/Allocator.h"
#include "runtime/core/Elements.h"
#include "runtime/runtime.h"

#include <inttypes.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

namespace graphjit::runtime {
namespace {

struct Lock {
  explicit Lock(Mutex &mutex) : mutex(mutex) { mutex.lock(); }
  Lock(const Lock &) = delete;
  ~Lock() { mutex.unlock(); }
  Mutex &mutex;
};

const gj_handle **handles_of(const gj_tensor &tensor) {
  return static_cast<const gj_handle **>(tensor.data);
}

int64_t bytes_of(const gj_value &type) { return byte_count(view_of(type, nullptr)); }

gj_status out_of_memory() { return refuse(GJ_OUT_OF_MEMORY, "out of memory"); }

} // namespace

void retain_objects(const gj_tensor &tensor) {
  if (is_handle(tensor.dtype))
    for (int64_t i = element_count(tensor); i-- > 0;)
      services->retain(handles_of(tensor)[i]);
}

Contents *Contents::make(const gj_value &type) {
  auto *contents = static_cast<Contents *>(allocate(sizeof(Contents) + bytes_of(type)));
  if (contents)
    *contents = {&type, 1, false};
  return contents;
}

void Contents::keep_objects() {
  retain_objects(view_of(*type, data()));
  has_objects = is_handle(type->dtype);
}

void Contents::release(Contents *contents) {
  if (!contents || __atomic_sub_fetch(&contents->references, 1, __ATOMIC_ACQ_REL) != 0)
    return;
  gj_tensor view = view_of(*contents->type, contents->data());
  for (int64_t i = contents->has_objects ? element_count(view) : 0; i-- > 0;)
    services->release(handles_of(view)[i]);
  runtime::release(contents);
}

//===----------------------------------------------------------------------===//
// Lifetime
//===----------------------------------------------------------------------===//

gj_status Instance::create(const gj_library *library, gj_instance **result) {
  *result = nullptr;
  const gj_stamp &stamp = *library->stamp;
  if (stamp.version > GJ_ABI_VERSION)
    return refuse(GJ_ABI_MISMATCH,
                  "%s needs version %u of the ABI, from graphjit %s, and this runtime library has "
                  "version %d; upgrade it",
                  stamp.name, stamp.version, stamp.release, GJ_ABI_VERSION);
  if (gj_status status = check_processor(*library))
    return status;
  if (library->needs && !services)
    return refuse(GJ_UNSUPPORTED,
                  "%s uses %s, so it needs the runtime library: link -lgraphjit-runtime, and pass "
                  "gj_runtime_library() to %s_create",
                  stamp.name, library->needs, stamp.name);

  auto *instance =
      static_cast<Instance *>(calloc(1, sizeof(Instance) + library->state_count * sizeof(Cell)));
  if (!instance)
    return out_of_memory();
  instance->host = &host_functions;
  instance->library = library;
  instance->references = 1;
  instance->cells = reinterpret_cast<Cell *>(instance + 1);
  for (int32_t place = 0; place < library->state_count; ++place) {
    if (gj_status status = instance->make_strings(place)) {
      instance->release();
      return status;
    }
  }
  *result = instance;
  return GJ_OK;
}

gj_status Instance::make_strings(int32_t place) {
  const gj_value &type = *library->state[place];
  if (type.dtype != GJ_STRING)
    return GJ_OK;
  Contents *contents = cells[place].contents = Contents::make(type);
  if (!contents)
    return out_of_memory();
  gj_tensor view = view_of(type, contents->data());
  memset(view.data, 0, byte_count(view));
  contents->has_objects = true;
  for (int64_t i = 0; i < element_count(view); ++i) {
    const gj_handle &text = static_cast<const gj_handle *>(type.data)[i];
    handles_of(view)[i] = services->make_string(text.text, text.length);
    if (!handles_of(view)[i])
      return out_of_memory();
  }
  return GJ_OK;
}

void Instance::release() {
  if (__atomic_sub_fetch(&references, 1, __ATOMIC_ACQ_REL) != 0)
    return;
  for (int32_t place = 0; place < library->state_count; ++place)
    Contents::release(cells[place].contents);
  free(this);
}

//===----------------------------------------------------------------------===//
// Sharing among threads
//===----------------------------------------------------------------------===//

bool Instance::should_stop() const {
  return (settings.should_stop && settings.should_stop(settings.poll_user) != 0) ||
         (services && services->is_interrupted());
}

void Instance::snapshot(Places places, Contents **contents) {
  if (places.count == 0)
    return;
  Lock lock(mutex);
  for (int32_t place : places) {
    Contents *held = *contents++ = cells[place].contents;
    if (held)
      __atomic_fetch_add(&held->references, 1, __ATOMIC_RELAXED);
  }
}

void Instance::publish(Places places, Contents **contents) {
  if (places.count == 0)
    return;
  Lock lock(mutex);
  for (int32_t place : places) {
    Contents *old = cells[place].contents;
    cells[place].contents = *contents;
    *contents++ = old;
  }
}

Instance::Turn::Turn(Instance &instance, Places places) : instance(instance), places(places) {
  constexpr timespec poll_period = {0, 20'000'000};
  while (places.count > 0) {
    uint32_t seen = 0;
    {
      Lock lock(instance.mutex);
      bool is_free = true;
      for (int32_t place : places) {
        const Cell &cell = instance.cells[place];
        bool is_taken = cell.is_taken && cell.process.is_current();
        is_free &= !is_taken;
        if (is_taken && pthread_equal(cell.taker, pthread_self())) {
          status = refuse(GJ_VALUE_ERROR, "`%s` cannot be assigned from within a call that does",
                          instance.library->state[place]->name);
          return;
        }
      }
      if (is_free) {
        for (int32_t place : places)
          instance.cells[place] = {instance.cells[place].contents, true, pthread_self(), {}};
        return;
      }
      seen = instance.turns_ended;
      instance.is_awaited = true;
    }
    syscall(SYS_futex, &instance.turns_ended, FUTEX_WAIT_PRIVATE, seen, &poll_period, nullptr, 0);
    if (instance.should_stop()) {
      status = refuse(GJ_CANCELLED, "the call was cancelled");
      return;
    }
  }
}

Instance::Turn::~Turn() {
  if (places.count == 0 || status != GJ_OK)
    return;
  Lock lock(instance.mutex);
  for (int32_t place : places)
    instance.cells[place].is_taken = false;
  if (instance.is_awaited) {
    instance.is_awaited = false;
    ++instance.turns_ended;
    syscall(SYS_futex, &instance.turns_ended, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
  }
}

//===----------------------------------------------------------------------===//
// Access by name
//===----------------------------------------------------------------------===//

const gj_function *find_function(const gj_library &library, const char *name) {
  for (int32_t i = 0; name && i < library.function_count; ++i)
    if (strcmp(library.functions[i]->name, name) == 0)
      return library.functions[i];
  Text known;
  for (int32_t i = 0; i < library.function_count; ++i)
    known.printf("%s`%s`", i ? ", " : "", library.functions[i]->name);
  refuse(GJ_VALUE_ERROR, "%s has no entry `%s`; it has %s", library.stamp->name, name ? name : "",
         known.c_str());
  return nullptr;
}

gj_status Instance::find(const char *name, gj_role role, int32_t &place) const {
  for (place = 0; name && place < library->state_count; ++place)
    if (library->state[place]->role == role && strcmp(library->state[place]->name, name) == 0)
      return GJ_OK;
  Text known;
  for (int32_t i = 0; i < library->state_count; ++i)
    if (library->state[i]->role == role)
      known.printf("%s`%s`", known.size() ? ", " : "", library->state[i]->name);
  return refuse(GJ_VALUE_ERROR, "%s has no %s `%s`; it has %s", library->stamp->name,
                role == GJ_SLOT ? "slot" : "variable", name ? name : "",
                known.size() ? known.c_str() : "none");
}

gj_status Instance::check_buffer(int32_t place, const void *data, int64_t bytes) const {
  const gj_value &type = *library->state[place];
  if (bytes != bytes_of(type))
    return refuse(GJ_VALUE_ERROR, "the variable `%s` has %" PRId64 " bytes, not %" PRId64,
                  type.name, bytes_of(type), bytes);
  return data || bytes == 0 ? GJ_OK
                            : refuse(GJ_VALUE_ERROR, "the buffer for `%s` is null", type.name);
}

gj_status Instance::read(const char *name, void *data, int64_t bytes) {
  int32_t place = 0;
  gj_status status = find(name, GJ_VARIABLE, place);
  status = status ? status : check_buffer(place, data, bytes);
  if (status || bytes == 0)
    return status;
  Contents *contents = nullptr;
  snapshot({&place, 1}, &contents);
  memcpy(data, contents ? contents->data() : library->state[place]->data, bytes);
  retain_objects(view_of(*library->state[place], data));
  Contents::release(contents);
  return GJ_OK;
}

gj_status Instance::assign(int32_t place, const void *data) {
  Turn turn(*this, {&place, 1});
  if (turn.status)
    return turn.status;
  Contents *contents = Contents::make(*library->state[place]);
  if (!contents)
    return out_of_memory();
  memcpy(contents->data(), data, bytes_of(*contents->type));
  contents->keep_objects();
  publish({&place, 1}, &contents);
  Contents::release(contents);
  return GJ_OK;
}

gj_status Instance::write(const char *name, const void *data, int64_t bytes) {
  int32_t place = 0;
  gj_status status = find(name, GJ_VARIABLE, place);
  status = status ? status : check_buffer(place, data, bytes);
  return status || bytes == 0 ? status : assign(place, data);
}

gj_status Instance::bind(const char *name, const gj_handle *resource) {
  int32_t place = 0;
  gj_status status = find(name, GJ_SLOT, place);
  return status ? status : assign(place, static_cast<const void *>(&resource));
}

constinit const gj_host host_functions = {
    .version = GJ_ABI_VERSION,
    .error = gj_error,
    .create = Instance::create,
    .destroy = [](gj_instance *self) { Instance::of(self).release(); },
    .call = [](gj_instance *self, const gj_function *function, const gj_tensor *inputs,
               gj_tensor *results) { return Instance::of(self).call(*function, inputs, results); },
    .read = [](gj_instance *self, const char *name, void *data,
               int64_t bytes) { return Instance::of(self).read(name, data, bytes); },
    .write = [](gj_instance *self, const char *name, const void *data,
                int64_t bytes) { return Instance::of(self).write(name, data, bytes); },
    .bind = [](gj_instance *self, const char *name,
               const gj_handle *resource) { return Instance::of(self).bind(name, resource); },
    .set_threads = [](gj_instance *self,
                      int32_t most) { Instance::of(self).settings.most_threads = most; },
    .on_print =
        [](gj_instance *self, gj_printer print, void *user) {
          Instance::of(self).settings.print = print;
          Instance::of(self).settings.print_user = user;
        },
    .on_poll =
        [](gj_instance *self, gj_poller should_stop, void *user) {
          Instance::of(self).settings.should_stop = should_stop;
          Instance::of(self).settings.poll_user = user;
        },
};

} // namespace graphjit::runtime
