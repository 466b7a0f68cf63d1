// Calling a compiled library with tensors, through the C interface of the runtime library.

#include <graphjit/cancel.h>
#include <graphjit/library.h>
#include <graphjit/output.h>

#include "compiler/frontend/Bridge.h"
#include "compiler/frontend/Conform.h"
#include "compiler/frontend/Primitives.h"
#include "compiler/frontend/Runnable.h"
#include "runtime/aot/Instance.h"
#include "runtime/runtime.h"

#include "llvm/ADT/StringExtras.h"

namespace graphjit {

using namespace detail;

namespace {

/// What a scope of this thread has thrown into a library, where it cannot pass.
thread_local std::exception_ptr pending;

void print(void *, const char *line, int64_t length) try {
  print_line({line, static_cast<size_t>(length)});
} catch (...) {
  pending = std::current_exception();
}

int shouldStop(void *) try { return pending || CancelScope::requested(); } catch (...) {
  pending = std::current_exception();
  return 1;
}

void check(gj_status status) {
  if (status == GJ_OK && !pending)
    return;
  llvm::StringRef message = gj_error();
  message.consume_front("gj_open: ");
  raise(runtime::Error{status, message.str(), std::exchange(pending, nullptr)});
}

Type storedType(const gj_value &value) {
  Type type{static_cast<DType>(value.dtype), Dims(ArrayRef(value.shape, value.rank)),
            value.role == GJ_NUMBER};
  for (int64_t &size : type.dims)
    size = std::max(size, dynamic_size);
  return type;
}

Spec specOfValue(const gj_value &value, const gj_function &function) {
  std::vector<Dim> shape;
  for (int64_t size : ArrayRef(value.shape, value.rank))
    shape.push_back(size >= GJ_ANY_SIZE ? Dim(size) : Dim(function.sizes[GJ_NAMED_SIZE(size)]));
  auto dtype = static_cast<DType>(value.dtype);
  return {shape, value.role == GJ_NUMBER && dtype == float64 ? float32 : dtype,
          Location::unknown()};
}

/// A tensor that keeps the objects in `x`, in place of the references that the library gave.
Tensor adoptObjects(const Tensor &x) {
  if (!is_handle(x.dtype()))
    return x;
  Tensor kept = copyTensor(viewOf(x));
  llvm::for_each(runtime::handles_in(viewOf(x)), gj_release);
  return kept;
}

} // namespace

struct Library::State {
  ~State() {
    gj_destroy(instance);
    gj_close(library);
  }

  std::vector<std::string> namesOf(gj_role role) const {
    std::vector<std::string> names;
    for (const gj_value *value : ArrayRef(library->state, library->state_count))
      if (value->role == role)
        names.emplace_back(value->name);
    return names;
  }

  Type typeOfVariable(const std::string &name) const {
    for (const gj_value *value : ArrayRef(library->state, library->state_count))
      if (value->role == GJ_VARIABLE && value->name == name)
        return storedType(*value);
    throw ValueError(formatv("there is no variable `{0}`; the library has [{1}]", name,
                             llvm::join(namesOf(GJ_VARIABLE), ", ")));
  }

  const gj_library *library = nullptr;
  gj_instance *instance = nullptr;
};

Library::Library(const std::string &path, Location where) {
  OpScope scope("Library", where);
  auto state = std::make_shared<State>();
  check(gj_open(path.c_str(), &state->library));
  check(gj_create(state->library, &state->instance));
  gj_on_print(state->instance, print, nullptr);
  gj_on_poll(state->instance, shouldStop, nullptr);
  state_ = std::move(state);
}

std::vector<LibraryEntry> Library::entries() const {
  std::vector<LibraryEntry> entries;
  const gj_library &library = *state_->library;
  for (const gj_function *function : ArrayRef(library.functions, library.function_count)) {
    LibraryEntry &entry = entries.emplace_back(LibraryEntry{function->name});
    for (const gj_value *input : ArrayRef(function->inputs, function->input_count)) {
      entry.input_names.emplace_back(input->name);
      entry.input_specs.push_back(specOfValue(*input, *function));
    }
    for (const gj_value *result : ArrayRef(function->results, function->result_count)) {
      entry.output_names.emplace_back(result->name);
      entry.output_specs.push_back(specOfValue(*result, *function));
    }
  }
  return entries;
}

std::vector<Tensor> Library::call(const std::string &entry, const std::vector<Tensor> &inputs,
                                  Location where) const {
  OpScope scope("call", where);
  if (is_tracing())
    throw TypeError("a compiled library runs at once, and cannot be traced; use a callback");
  const gj_function *function = runtime::find_function(*state_->library, entry.c_str());
  check(function ? GJ_OK : GJ_VALUE_ERROR);
  if (std::ssize(inputs) != function->input_count)
    throw TypeError(formatv("`{0}` takes {1} tensors, but is given {2}", entry,
                            function->input_count, inputs.size()));

  SmallVector<Tensor> arguments;
  SmallVector<gj_tensor, 16> views;
  for (auto [i, x] : llvm::enumerate(inputs)) {
    const gj_value &input = *function->inputs[i];
    Type type = storedType(input);
    bool fits = Type::of(x) == type;
    arguments.push_back(fits ? x : conformTo(x, type, formatv("`{0}`", input.name)));
    views.push_back(viewOf(arguments.back()));
  }
  std::vector<Tensor> results;
  for (const gj_value *result : ArrayRef(function->results, function->result_count)) {
    Type type = storedType(*result);
    results.push_back(type.isStatic() ? allocateTensor(type.dtype, type.dims)
                                      : allocateTensor(type.dtype, type.dims, 0));
    views.push_back(viewOf(results.back()));
  }

  gj_tensor *outputs = views.data() + inputs.size();
  gj_status status =
      state_->instance->host->call(state_->instance, function, views.data(), outputs);
  for (size_t i = 0; status == GJ_OK && i < results.size(); ++i) {
    if (TensorImpl &result = implOf(results[i]); runtime::is_dynamic(*function->results[i]))
      result.view.data = result.block = outputs[i].data;
    results[i] = adoptObjects(results[i]);
  }
  check(status);
  return results;
}

std::vector<std::string> Library::variables() const { return state_->namesOf(GJ_VARIABLE); }

Tensor Library::read(const std::string &variable, Location where) const {
  OpScope scope("read", where);
  Type type = state_->typeOfVariable(variable);
  Tensor value = allocateTensor(type.dtype, type.dims);
  const gj_tensor &view = viewOf(value);
  check(gj_read(state_->instance, variable.c_str(), view.data, runtime::byte_count(view)));
  return adoptObjects(value);
}

void Library::write(const std::string &variable, const Tensor &value, Location where) const {
  OpScope scope("write", where);
  EagerScope eager;
  Tensor conformed = conformTo(value, state_->typeOfVariable(variable), "`" + variable + "`");
  const gj_tensor &view = viewOf(conformed);
  check(gj_write(state_->instance, variable.c_str(), view.data, runtime::byte_count(view)));
}

std::vector<std::string> Library::slots() const { return state_->namesOf(GJ_SLOT); }

void Library::bind(const std::string &slot, const Tensor &resource, Location where) const {
  OpScope scope("bind", where);
  if (Type::of(resource) != Type{DType::resource})
    throw TypeError(prim::describe(resource) + " is no dataset, iterator or queue");
  bind_handle(slot, viewOf(resource).data, where);
}

void Library::bind_handle(const std::string &slot, const void *address, Location where) const {
  OpScope scope("bind", where);
  check(gj_bind(state_->instance, slot.c_str(), *static_cast<const gj_handle *const *>(address)));
}

} // namespace graphjit
