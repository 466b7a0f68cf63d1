// The host functions that write files.

#include "runtime/formats/Events.h"
#include "runtime/hostcalls/Checkpoint.h"
#include "runtime/hostcalls/Host.h"

#include <charconv>

namespace graphjit::runtime {

/// Each text follows its length and a colon.
static std::vector<std::string> split_texts(absl::string_view joined) {
  std::vector<std::string> texts;
  for (const char *at = joined.begin(); at != joined.end();) {
    size_t length = 0;
    at = std::from_chars(at, joined.end(), length).ptr + 1;
    texts.emplace_back(at, length);
    at += length;
  }
  return texts;
}

static std::vector<gj_tensor> saved_values(const HostCall &call) {
  std::vector<gj_tensor> values(call.inputs.begin() + 1, call.inputs.end() - 2);
  for (size_t i = 0; i < values.size(); ++i)
    values[i].dtype = call.dtype(i);
  return values;
}

Failure HostCall::save_checkpoint() const {
  return runtime::save_checkpoint(std::string(text_of(handle(0))),
                                  split_texts(bytes(inputs.size() - 2)), saved_values(*this));
}

Failure HostCall::save_job_checkpoint() const {
  return runtime::save_job_checkpoint(std::string(text_of(handle(0))),
                                      split_texts(bytes(inputs.size() - 2)), saved_values(*this),
                                      where);
}

Failure HostCall::summary() const {
  std::string path(text_of(handle(0)));
  float value = *static_cast<const float *>(inputs[1].data);
  absl::Status status = append_scalar_event(path, bytes(3), value, integer(2));
  return status.ok() ? nullptr : fail(error_of(status, "cannot write " + path));
}

} // namespace graphjit::runtime
