#include "compiler/frontend/Pins.h"

#include <graphjit/device_scope.h>

#include "compiler/frontend/Devices.h"
#include "compiler/frontend/Trace.h"

namespace graphjit {
namespace detail {
namespace {

struct Request {
  std::string device;
  bool isLenient;
  const Trace *trace;
};

/// A Python generator may end its scope out of turn or on another thread, so scopes own their
/// requests, and this list finds out later which have ended.
thread_local std::vector<std::weak_ptr<const Request>> requests;

std::shared_ptr<const Request> innermostRequest() {
  for (; !requests.empty(); requests.pop_back())
    if (std::shared_ptr<const Request> request = requests.back().lock())
      return request;
  return nullptr;
}

} // namespace

std::shared_ptr<void> requestDevice(std::string_view device, bool isLenient) {
  if (device.empty())
    return nullptr;
  std::erase_if(requests, std::mem_fn(&std::weak_ptr<const Request>::expired));
  auto request = std::make_shared<Request>(std::string(device), isLenient, Trace::current());
  requests.push_back(request);
  return request;
}

std::string pinnedDevice() {
  std::shared_ptr<const Request> request = innermostRequest();
  return request ? request->device : std::string();
}

ir::Pin currentPin(const Trace &trace) {
  std::shared_ptr<const Request> request = innermostRequest();
  if (!request || request->trace != &trace || request->device == ir::kAutoName)
    return {};
  return {mlir::StringAttr::get(trace.context(), request->device), request->isLenient};
}

Tensor moveTraced(const Tensor &x, std::string_view device) {
  Trace &trace = *Trace::current();
  Value input = trace.valueOf(x);
  return trace.tensor(ir::MoveOp::create(trace.builder(), input, llvm::StringRef(device)),
                      x.is_weak());
}

} // namespace detail

DeviceScope::DeviceScope(const std::string &device, Location where) {
  detail::OpScope scope("device", where);
  request_ = detail::requestDevice(detail::checkDevice(device), /*isLenient=*/false);
}

DeviceScope::~DeviceScope() = default;

} // namespace graphjit
