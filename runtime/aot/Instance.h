// The host of `runtime/abi_library.h`: variables, and the turns that calls take to assign them.
//
// This folder needs only the C library, like the core. It is in the runtime library, and a copy is
// in each compiled library; the two differ only in their `Services`.

#pragma once

#include "runtime/abi_library.h"
#include "runtime/core/Context.h"
#include "runtime/core/Fork.h"

#include <pthread.h>

namespace graphjit::runtime {

/// What the runtime library adds to a host.
struct Services {
  /// Null if there is no memory.
  const gj_handle *(*make_string)(const char *bytes, int64_t length);
  const gj_handle *(*retain)(const gj_handle *handle);
  void (*release)(const gj_handle *handle);

  /// As in `Hooks`. The objects that a call makes are kept in `objects`, which starts as null.
  gj_status (*call_host)(void *&objects, Context &context, int64_t function, const char *where,
                         const gj_tensor *inputs, int32_t input_count, gj_tensor *results,
                         int32_t result_count);
  void (*end_call)(void *objects);
  gj_status (*open_device)(Context &context, gj_device device);
  /// Tells the consumers of a queue that its producer has failed.
  void (*fail_queue)(const gj_handle *queue, gj_status status, const char *message);
  /// Whether this thread works for a pipeline that wants it to stop.
  bool (*is_interrupted)();
};

/// Null in a compiled library, which then makes no instance that would need them.
extern const Services *const services;

extern const gj_host host_functions;

/// The elements of a variable, a slot or a constant string. They never change once published.
struct alignas(64) Contents {
  /// Its elements are yet to be set. Null if there is no memory.
  static Contents *make(const gj_value &type);
  void *data() { return this + 1; }
  /// Call once the elements are set: if they are handles, it keeps their objects.
  void keep_objects();
  /// Takes null.
  static void release(Contents *contents);

  const gj_value *type;
  int64_t references;
  bool has_objects;
};

inline gj_tensor view_of(const gj_value &type, const void *data) {
  return {const_cast<void *>(data), const_cast<int64_t *>(type.shape), type.rank, type.dtype};
}

/// Does nothing unless `tensor` holds handles.
void retain_objects(const gj_tensor &tensor);

/// Positions in a library's `state`.
struct Places {
  const int32_t *begin() const { return first; }
  const int32_t *end() const { return first + count; }
  const int32_t *first;
  int32_t count;
};

class Instance : public gj_instance {
public:
  static gj_status create(const gj_library *library, gj_instance **instance);
  static Instance &of(gj_instance *instance) { return *static_cast<Instance *>(instance); }
  void retain() { __atomic_fetch_add(&references, 1, __ATOMIC_RELAXED); }
  void release();

  gj_status call(const gj_function &function, const gj_tensor *inputs, gj_tensor *results);
  gj_status read(const char *name, void *data, int64_t bytes);
  gj_status write(const char *name, const void *data, int64_t bytes);
  gj_status bind(const char *name, const gj_handle *resource);
  /// Whether a call on this thread should.
  bool should_stop() const;

  /// Gives a reference to what each place holds, all at one moment, or null where that is still the
  /// library's own data.
  void snapshot(Places places, Contents **contents);
  /// Exchanges `contents` with those of `places`, whose turn the caller has.
  void publish(Places places, Contents **contents);

  struct Settings {
    int32_t most_threads;
    gj_printer print;
    void *print_user;
    gj_poller should_stop;
    void *poll_user;
  } settings;

  /// The right to assign some places, which is granted for all at once.
  class Turn {
  public:
    Turn(Instance &instance, Places places);
    ~Turn();
    Turn(const Turn &) = delete;

    /// Not GJ_OK if the wait was cancelled, or would never have ended.
    gj_status status = GJ_OK;

  private:
    Instance &instance;
    const Places places;
  };

private:
  struct Cell {
    Contents *contents;
    bool is_taken;
    pthread_t taker;
    /// Of the turn, since none outlasts a fork.
    Process process;
  };

  gj_status make_strings(int32_t place);
  gj_status find(const char *name, gj_role role, int32_t &place) const;
  gj_status check_buffer(int32_t place, const void *data, int64_t bytes) const;
  gj_status assign(int32_t place, const void *data);

  int64_t references;
  /// Guards the cells, and is never held for long.
  Mutex mutex;
  /// A futex. In the child of a fork, a condition variable would wait for the parent's waiters.
  uint32_t turns_ended;
  bool is_awaited;
  /// One for each of the library's `state`.
  Cell *cells;
};

/// The entry of that name, or null after a refusal.
const gj_function *find_function(const gj_library &library, const char *name);

/// Whether the library allocates a result of this type.
inline bool is_dynamic(const gj_value &type) {
  for (int32_t axis = 0; axis < type.rank; ++axis)
    if (type.shape[axis] < 0)
      return true;
  return false;
}

} // namespace graphjit::runtime
