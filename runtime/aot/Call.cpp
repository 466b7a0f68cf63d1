// One call of an entry. Compiled code trusts its arguments, so they are all checked here.

#include "runtime/aot/Instance.h"
#include "runtime/aot/Message.h"
#include "runtime/core/Allocator.h"
#include "runtime/core/Elements.h"
#include "runtime/core/Names.h"

#include <alloca.h>
#include <inttypes.h>
#include <string.h>

namespace graphjit::runtime {
namespace {

template <typename T>
T *zeroed(void *memory, size_t count) {
  return static_cast<T *>(memset(memory, 0, count * sizeof(T)));
}

/// An array of zeros that lasts until the function returns.
#define GJ_STACK_ARRAY(T, count) zeroed<T>(alloca((count) * sizeof(T)), count)

//===----------------------------------------------------------------------===//
// Checks
//===----------------------------------------------------------------------===//

/// Such as "float32[batch, 3]".
void describe(Text &out, const gj_function &function, const gj_tensor &type, bool has_names) {
  out.printf("%s[", dtype_name(type.dtype));
  for (int32_t axis = 0; type.shape && axis < type.rank; ++axis) {
    int64_t size = type.shape[axis];
    out.append(axis ? ", " : "");
    if (size >= 0 || !has_names)
      out.printf("%" PRId64, size);
    else
      out.append(size == GJ_ANY_SIZE ? "?" : function.sizes[GJ_NAMED_SIZE(size)]);
  }
  out.append("]");
}

[[gnu::cold]] gj_status refuse_type(const gj_function &function, const gj_value &wanted,
                                    const gj_tensor &given) {
  Text text;
  describe(text, function, view_of(wanted, nullptr), true);
  text.append(", not ");
  describe(text, function, given, false);
  return refuse(GJ_VALUE_ERROR, "%s: `%s` is %s", function.name, wanted.name, text.c_str());
}

bool has_form(const gj_value &wanted, const gj_tensor &given) {
  return given.dtype == wanted.dtype && given.rank == wanted.rank &&
         (given.shape || given.rank == 0);
}

/// `sizes` holds one more than each named size, or 0 until that is known.
gj_status check_tensor(const gj_function &function, const gj_value &wanted, const gj_tensor &given,
                       uint64_t *sizes) {
  if (!has_form(wanted, given))
    return refuse_type(function, wanted, given);
  int64_t span = element_bytes(given.dtype);
  for (int32_t axis = 0; axis < given.rank; ++axis) {
    int64_t size = given.shape[axis];
    if (size < 0 || (wanted.shape[axis] >= 0 && size != wanted.shape[axis]))
      return refuse_type(function, wanted, given);
    if (size > 0 && __builtin_mul_overflow(span, size, &span))
      return refuse(GJ_VALUE_ERROR, "%s: the size of `%s` in bytes overflows 64 bits",
                    function.name, wanted.name);
    if (wanted.shape[axis] >= GJ_ANY_SIZE)
      continue;
    int64_t number = GJ_NAMED_SIZE(wanted.shape[axis]);
    if (sizes[number] != 0 && sizes[number] - 1 != static_cast<uint64_t>(size))
      return refuse(GJ_VALUE_ERROR,
                    "%s: the size `%s` is %" PRIu64 " at first, but %" PRId64 " in `%s`",
                    function.name, function.sizes[number], sizes[number] - 1, size, wanted.name);
    sizes[number] = static_cast<uint64_t>(size) + 1;
  }
  if (element_count(given) == 0)
    return GJ_OK;
  if (!given.data)
    return refuse(GJ_VALUE_ERROR, "%s: `%s` is null", function.name, wanted.name);
  if (!__builtin_is_aligned(given.data, element_bytes(given.dtype)))
    return refuse(GJ_VALUE_ERROR, "%s: `%s` is not aligned for %s", function.name, wanted.name,
                  dtype_name(given.dtype));
  for (int64_t i = given.dtype == GJ_RESOURCE ? element_count(given) : 0; i-- > 0;)
    if (!static_cast<const gj_handle *const *>(given.data)[i])
      return refuse(GJ_VALUE_ERROR, "%s: `%s` is null", function.name, wanted.name);
  return GJ_OK;
}

/// The addresses of the elements of a tensor.
struct Extent {
  static Extent of(const gj_tensor &tensor) {
    auto begin = reinterpret_cast<uintptr_t>(tensor.data);
    return {begin, tensor.data ? begin + byte_count(tensor) : begin};
  }
  /// The first of `others` that overlaps this, or -1.
  int32_t find_in(const Extent *others, int32_t count) const {
    for (int32_t i = 0; i < count && begin != end; ++i)
      if (others[i].begin != others[i].end && begin < others[i].end && others[i].begin < end)
        return i;
    return -1;
  }
  uintptr_t begin;
  uintptr_t end;
};

/// Also sets the extent of each result, which is empty if the library allocates it.
gj_status check_tensors(const gj_function &function, const gj_tensor *inputs, gj_tensor *results,
                        Extent *extents) {
  for (int32_t i = 0; i < function.result_count; ++i)
    if (is_dynamic(*function.results[i]))
      results[i].data = nullptr;
  auto *sizes = GJ_STACK_ARRAY(uint64_t, function.size_count);
  for (int32_t i = 0; i < function.input_count; ++i)
    if (gj_status status = check_tensor(function, *function.inputs[i], inputs[i], sizes))
      return status;
  for (int32_t i = 0; i < function.result_count; ++i) {
    const gj_value &wanted = *function.results[i];
    if (is_dynamic(wanted)) {
      if (!has_form(wanted, results[i]))
        return refuse_type(function, wanted, results[i]);
      continue;
    }
    if (gj_status status = check_tensor(function, wanted, results[i], sizes))
      return status;
    extents[i] = Extent::of(results[i]);
    if (int32_t other = extents[i].find_in(extents, i); other >= 0)
      return refuse(GJ_VALUE_ERROR, "%s: the results `%s` and `%s` overlap", function.name,
                    function.results[other]->name, wanted.name);
  }
  return GJ_OK;
}

//===----------------------------------------------------------------------===//
// Running
//===----------------------------------------------------------------------===//

/// Holds all that a call must give back, however it ends.
struct Call {
  ~Call() {
    for (int32_t i = 0; i < function.input_count; ++i)
      if (copies[i])
        release(copies[i]);
    for (int32_t i = 0; i < function.capture_count; ++i)
      Contents::release(captured[i]);
    for (int32_t i = 0; i < function.assigned_count; ++i)
      Contents::release(assigned[i]);
    if (objects)
      services->end_call(objects);
  }

  static Call &of(Context &context) { return *static_cast<Call *>(context.user); }
  const gj_value &state(int32_t place) const { return *instance.library->state[place]; }
  gj_status out_of_memory() const {
    return refuse(GJ_OUT_OF_MEMORY, "%s: out of memory", function.name);
  }

  /// Compiled code may write a result before it has read all inputs, so an input that lies in one
  /// is copied.
  gj_status pass_inputs(const gj_tensor *inputs, const Extent *extents,
                        gj_tensor *arguments) const {
    for (int32_t i = 0; i < function.input_count; ++i) {
      arguments[i] = inputs[i];
      if (Extent::of(inputs[i]).find_in(extents, function.result_count) < 0)
        continue;
      copies[i] = allocate(byte_count(inputs[i]));
      if (!copies[i])
        return out_of_memory();
      arguments[i].data = memcpy(copies[i], inputs[i].data, byte_count(inputs[i]));
    }
    return GJ_OK;
  }

  gj_status pass_state(gj_tensor *arguments, gj_tensor *results) const {
    instance.snapshot({function.captures, function.capture_count}, captured);
    for (int32_t i = 0; i < function.capture_count; ++i) {
      const gj_value &type = state(function.captures[i]);
      arguments[i] = view_of(type, captured[i] ? captured[i]->data() : type.data);
      if (type.role == GJ_SLOT && (!captured[i] || !handle_in(arguments[i])))
        return refuse(GJ_VALUE_ERROR, "%s: nothing is bound to the slot `%s`; call %s_bind first",
                      function.name, type.name, instance.library->stamp->name);
    }
    for (int32_t i = 0; i < function.assigned_count; ++i) {
      assigned[i] = Contents::make(state(function.assigned[i]));
      if (!assigned[i])
        return out_of_memory();
      results[i] = view_of(*assigned[i]->type, assigned[i]->data());
    }
    return GJ_OK;
  }

  static const gj_handle *handle_in(const gj_tensor &scalar) {
    return *static_cast<const gj_handle **>(scalar.data);
  }

  gj_status run(const gj_tensor *arguments, gj_tensor *results) {
    const Instance::Settings &settings = instance.settings;
    Hooks hooks{.write = settings.print ? write : nullptr,
                .publish = publish,
                .call_host = services ? call_host : nullptr,
                .cancelled = cancelled,
                .open_device = services ? services->open_device : nullptr};
    Context context(&hooks, this);
    context.most_threads = settings.most_threads;
    gj_status status = function.entry(&context, arguments, results);
    if (status == GJ_OK)
      return status;
    for (int32_t i = 0; i < function.fed_count; ++i)
      services->fail_queue(handle_in(arguments[function.fed[i]]), status, context.message());
    return refuse(status, "%s", context.message());
  }

  static void write(Context &context, const char *line, size_t length) {
    const Instance::Settings &settings = of(context).instance.settings;
    settings.print(settings.print_user, line, static_cast<int64_t>(length));
  }

  static bool cancelled(Context &context) { return of(context).instance.should_stop(); }

  static gj_status call_host(Context &context, int64_t function, const char *where,
                             const gj_tensor *inputs, int32_t input_count, gj_tensor *results,
                             int32_t result_count) {
    return services->call_host(of(context).objects, context, function, where, inputs, input_count,
                               results, result_count);
  }

  static gj_status publish(Context &context, const int64_t *slots, const gj_tensor *values,
                           int32_t count) {
    Call &call = of(context);
    auto *places = GJ_STACK_ARRAY(int32_t, count);
    auto **copies = GJ_STACK_ARRAY(Contents *, count);
    int32_t made = 0;
    for (; made < count; ++made) {
      places[made] = call.function.captures[slots[made] - call.function.input_count];
      copies[made] = Contents::make(call.state(places[made]));
      if (!copies[made])
        break;
      memcpy(copies[made]->data(), values[made].data, byte_count(values[made]));
      copies[made]->keep_objects();
    }
    if (made == count)
      call.instance.publish({places, count}, copies);
    for (int32_t i = 0; i < made; ++i)
      Contents::release(copies[i]);
    return made == count ? GJ_OK : context.fail(GJ_OUT_OF_MEMORY, nullptr, "out of memory");
  }

  Instance &instance;
  const gj_function &function;
  void **const copies;
  Contents **const captured;
  Contents **const assigned;
  void *objects = nullptr;
};

} // namespace

gj_status Instance::call(const gj_function &function, const gj_tensor *inputs, gj_tensor *results) {
  auto *extents = GJ_STACK_ARRAY(Extent, function.result_count);
  if (gj_status status = check_tensors(function, inputs, results, extents))
    return status;
  Places assigned{function.assigned, function.assigned_count};
  Turn turn(*this, assigned);
  if (turn.status)
    return turn.status;

  auto *arguments = GJ_STACK_ARRAY(gj_tensor, function.input_count + function.capture_count);
  auto *outputs = GJ_STACK_ARRAY(gj_tensor, function.result_count + function.assigned_count);
  auto **copies = GJ_STACK_ARRAY(void *, function.input_count);
  auto **contents = GJ_STACK_ARRAY(Contents *, function.capture_count + function.assigned_count);
  for (int32_t i = 0; i < function.result_count; ++i)
    outputs[i] = results[i];
  Call call{*this, function, copies, contents, contents + function.capture_count};
  if (gj_status status = call.pass_inputs(inputs, extents, arguments))
    return status;
  if (gj_status status =
          call.pass_state(arguments + function.input_count, outputs + function.result_count))
    return status;
  if (gj_status status = call.run(arguments, outputs))
    return status;

  for (int32_t i = 0; i < function.result_count; ++i) {
    results[i].data = outputs[i].data;
    retain_objects(results[i]);
  }
  for (int32_t i = 0; i < function.assigned_count; ++i)
    call.assigned[i]->keep_objects();
  publish(assigned, call.assigned);
  return GJ_OK;
}

} // namespace graphjit::runtime
