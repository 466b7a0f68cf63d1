// The functions that compiled code calls by a negative number: see `runtime/abi.h`.

#pragma once

#include "runtime/base/Element.h"
#include "runtime/core/Context.h"
#include "runtime/formats/Example.h"

namespace graphjit::runtime {

/// Serves one call of a compiled function, from the `call_host` hook of its context, and keeps the
/// objects that the call makes. So the caller takes what it wants of the results before this ends.
class Host {
public:
  /// As `gj_runtime::call_host`. It throws only what the context's hooks do.
  gj_status call(Context &context, int64_t function, const char *where, const gj_tensor *inputs,
                 int32_t input_count, gj_tensor *results, int32_t result_count);

  /// Keeps the objects of `tensor`, if it holds handles.
  void keep(const gj_tensor &tensor);

  /// The first thing that a function of the host threw, in this call or in a dataset that it read.
  std::exception_ptr cause;

private:
  friend class HostCall;

  absl::InlinedVector<Ref<const Object>, 4> objects;
  /// The reductions that have been started. One that has been finished is null.
  std::vector<Ref<const Object>> tickets;

  /// Each feature is parsed by a call of its own, so the entries of the last record are kept.
  struct {
    Ref<const Object> record;
    ExamplePart part = ExamplePart::features;
    std::vector<ExampleEntry> entries;
  } parsed;
};

/// One use of a function, whose operands the verifier of its op has checked.
class HostCall {
public:
  int64_t integer(size_t input) const { return *static_cast<const int64_t *>(inputs[input].data); }
  const gj_handle *handle(size_t input) const { return handles_in(inputs[input])[0]; }
  absl::string_view bytes(size_t input) const {
    return {static_cast<const char *>(inputs[input].data),
            static_cast<size_t>(byte_count(inputs[input]))};
  }

  /// Compiled code has no types for handles, so the last input lists those of some tensors.
  gj_dtype dtype(size_t index) const {
    return static_cast<gj_dtype>(static_cast<const int64_t *>(inputs.back().data)[index]);
  }

  /// Gives a result its sizes, which must be as the type says, and room. Throws `std::bad_alloc`.
  void *allocate(size_t result, absl::Span<const int64_t> shape) const;
  /// Keeps an object until the compiled code is done with it.
  const gj_handle *keep(Ref<const Object> object) const;

  Failure mark_handles() const;
  Failure release_handles() const;
  Failure report() const;
  Failure iterate() const;
  Failure next() const;
  Failure next_on_devices() const;
  Failure get() const;
  Failure put() const;
  Failure close() const;

  Failure equal_strings() const;
  Failure read_file() const;
  Failure parse_feature() const;
  Failure decode_raw() const;
  Failure decode_image() const;
  Failure resize() const;

  Failure save_checkpoint() const;
  Failure save_job_checkpoint() const;
  Failure summary() const;

  Failure rank() const;
  Failure all_reduce() const;
  Failure start_reduce() const;
  Failure finish_reduce() const;
  Failure all_gather() const;
  Failure broadcast() const;
  Failure send() const;
  Failure recv() const;

  Host &host;
  Context &context;
  const char *where;
  absl::Span<const gj_tensor> inputs;
  absl::Span<gj_tensor> results;
  /// The device of each result, or none if all are on the host.
  absl::Span<const int64_t> homes{};

private:
  /// Sets the results of `next` or `get`: whether there was an element, and its parts or zeros.
  Failure deliver(const Arrays &parts, Failure failure, bool is_required) const;
  /// Finds a feature of the record that is the first input.
  absl::Status find_feature(ExamplePart part, absl::string_view key,
                            const ExampleEntry *&entry) const;
};

} // namespace graphjit::runtime
