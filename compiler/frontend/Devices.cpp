#include "compiler/frontend/Devices.h"

#include <graphjit/devices.h>

#include "compiler/frontend/Bridge.h"
#include "compiler/frontend/Pins.h"
#include "compiler/frontend/Primitives.h"
#include "compiler/frontend/Ranks.h"
#include "compiler/frontend/Runnable.h"
#include "compiler/frontend/Trace.h"
#include "compiler/frontend/VariableState.h"
#include "dialect/Devices.h"
#include "runtime/core/Fork.h"
#include "runtime/data/Iterator.h"

#include <mutex>

namespace graphjit {

using namespace detail;
namespace cuda = runtime::cuda;

namespace {

/// The owner of a tensor on a GPU, which its reshapes share.
struct GpuElements {
  const cuda::Block block;
  mutable runtime::Mutex mutex{};
  /// Made when the host first reads them.
  mutable Tensor onHost{};
};

const GpuElements &elementsOf(const TensorImpl &impl) {
  return *static_cast<const GpuElements *>(impl.owner.get());
}

} // namespace

void detail::onGpus(function_ref<void()> work) {
  try {
    work();
  } catch (const cuda::Fault &fault) {
    raise(runtime::Error{fault.status, fault.what()});
  }
}

std::optional<gj_device> detail::deviceNamed(std::string_view name) {
  std::optional<gj_device> device = cuda::parse_device(localDeviceName(name));
  if (!device && name != "auto")
    throw ValueError(formatv("there is no device \"{0}\"; write \"cpu\", \"auto\", or \"cuda:0\" "
                             "for the first GPU; in a job, \"rank:1/cpu\" is that of a rank",
                             name));
  return device;
}

void detail::requireDevice(gj_device device) {
  onGpus([&] { cuda::require_device(device); });
}

std::string detail::checkDevice(std::string_view name) {
  std::optional<gj_device> device = deviceNamed(name);
  requireDevice(device.value_or(GJ_HOST));
  return device && !isRankDevice(name) ? device_name(*device) : std::string(name);
}

std::optional<gj_device> detail::scopeDevice() {
  std::string name = pinnedDevice();
  return name.empty() ? std::nullopt : deviceNamed(name);
}

std::vector<std::string> devices() {
  std::vector<std::string> names{device_name(GJ_HOST)};
  for (const cuda::Description &gpu : cuda::describe_devices())
    names.push_back(device_name(gpu.device));
  return names;
}

//===----------------------------------------------------------------------===//
// Concrete tensors
//===----------------------------------------------------------------------===//

Tensor detail::tensorOn(cuda::Block block, DType dtype, ArrayRef<int64_t> dims) {
  Tensor x = allocateTensor(dtype, dims, 0);
  TensorImpl &impl = implOf(x);
  impl.device = block.get_deleter().device;
  impl.view.data = nullptr;
  impl.owner = std::make_shared<const GpuElements>(std::move(block));
  return x;
}

Tensor detail::allocateOn(gj_device device, DType dtype, ArrayRef<int64_t> dims) {
  cuda::Block block;
  onGpus([&] {
    block = cuda::allocate(device, llvm::is_contained(dims, 0) ? 0 : checkedBytes(dtype, dims));
  });
  return tensorOn(std::move(block), dtype, dims);
}

Tensor detail::copyTo(gj_device to, const gj_tensor &view, gj_device from) {
  if (to == GJ_HOST && from == GJ_HOST)
    return copyTensor(view);
  auto dtype = static_cast<DType>(view.dtype);
  ArrayRef dims(view.shape, view.rank);
  Tensor copy = to == GJ_HOST ? allocateTensor(dtype, dims) : allocateOn(to, dtype, dims);
  onGpus([&] {
    cuda::copy(to, residentViewOf(copy).data, from, view.data, runtime::byte_count(view));
  });
  return copy;
}

Tensor detail::moveTo(gj_device device, const Tensor &x) {
  requireConcrete(x);
  gj_device now = implOf(x).device;
  return now == device || !canMove(x) ? x : copyTo(device, residentViewOf(x), now);
}

Tensor detail::deliver(const Tensor &x, const std::optional<std::string> &device) {
  if (device)
    return x.to(*device);
  std::optional<gj_device> scope = is_tracing() ? std::nullopt : scopeDevice();
  return scope ? moveTo(*scope, x) : x;
}

gj_tensor detail::residentViewOf(const Tensor &x) {
  requireConcrete(x);
  const TensorImpl &impl = implOf(x);
  if (impl.device == GJ_HOST)
    return impl.view;
  return {elementsOf(impl).block.get(), impl.view.shape, impl.view.rank, impl.view.dtype};
}

void detail::fetchElements(const Tensor &x) {
  TensorImpl &impl = implOf(x);
  const GpuElements &elements = elementsOf(impl);
  std::unique_lock lock(elements.mutex);
  if (!elements.onHost.has_value()) {
    // The copy waits for the GPU, which may take any time.
    lock.unlock();
    Tensor copy = moveTo(GJ_HOST, x);
    lock.lock();
    if (!elements.onHost.has_value())
      elements.onHost = copy;
  }
  if (!impl.view.data)
    impl.view.data = implOf(elements.onHost).view.data;
}

gj_device detail::affinityOf(const Tensor &x) {
  const TensorImpl *impl = TensorAccess::get(x);
  if (!impl)
    return GJ_HOST;
  if (impl->dtype() != DType::resource || !isConcrete(x))
    return impl->device;
  if (const auto *iterator = objectOf<runtime::Iterator>(x))
    return iterator->dataset->device();
  const auto *dataset = objectOf<runtime::Dataset>(x);
  return dataset ? dataset->device() : GJ_HOST;
}

std::string Tensor::device(Location where) const {
  OpScope scope("device", where);
  if (is_traced() && Trace::current() && canMove(*this))
    return pinnedDevice().empty() ? Trace::current()->device : pinnedDevice();
  return device_name(canMove(*this) ? implOf(*this).device : GJ_HOST);
}

Tensor Tensor::to(std::string_view device, Location where) const {
  OpScope scope("to", where);
  std::optional<gj_device> target = deviceNamed(device);
  if (is_handle(dtype()) && target.value_or(GJ_HOST) != GJ_HOST)
    throw TypeError(
        formatv("{0} cannot leave the CPU; decode it to numbers first", prim::describe(*this)));
  bool isThere = (!is_traced() || !canMove(*this)) && target == implOf(*this).device &&
                 !(is_tracing() && isRankDevice(device));
  if (!target || isThere || is_handle(dtype()))
    return *this;
  Tensor x = prim::strong(*this);
  if (!is_tracing())
    return moveTo(*target, x);
  return moveTraced(x, isRankDevice(device) ? std::string(device) : device_name(*target));
}

Tensor Tensor::block_until_ready(Location where) const {
  OpScope scope("block_until_ready", where);
  if (gj_device device = implOf(*this).device; isConcrete(*this) && device != GJ_HOST)
    onGpus([&] { cuda::synchronize(device); });
  return *this;
}

std::shared_ptr<const void> device_data(const Tensor &x, Location where) {
  OpScope scope("device_data", where);
  void *data = residentViewOf(x).data;
  gj_device device = implOf(x).device;
  if (device == GJ_HOST)
    throw ValueError(prim::describe(x) + " is on the CPU; use its data()");
  x.block_until_ready();
  // The queue may reuse the block as soon as the tensor has ended.
  return {data, [x, device](const void *) {
            try {
              cuda::synchronize_all(device);
            } catch (const cuda::Fault &) {
              // The queue has failed too, and will reuse nothing.
              return;
            }
          }};
}

Tensor copy_of_device_data(const void *data, const Shape &shape, DType dtype,
                           std::string_view device, Location where) {
  OpScope scope("copy_of_device_data", where);
  gj_device gpu = deviceNamed(device).value_or(GJ_HOST);
  if (gpu == GJ_HOST)
    throw ValueError(formatv("\"{0}\" is no GPU; use Tensor::copy_of", device));
  // It is never read, and only checks the arguments.
  Tensor described = Tensor::wrap(data, shape, dtype, nullptr);
  onGpus([&] { cuda::synchronize_all(gpu); });
  return copyTo(gpu, viewOf(described), gpu).block_until_ready();
}

//===----------------------------------------------------------------------===//
// Calls
//===----------------------------------------------------------------------===//

DeviceChoice::DeviceChoice(const std::string &option, ArrayRef<Tensor> inputs)
    : device(option.empty() ? pinnedDevice() : option) {
  if (device.empty())
    for (const Tensor &x : inputs)
      if (gj_device gpu = affinityOf(x); gpu != GJ_HOST)
        gpus |= uint64_t{1} << gpu % 64;
}

std::string DeviceChoice::shownDevice() const {
  return !device.empty() ? device : device_name(gpus == 0 ? GJ_HOST : std::countr_zero(gpus));
}

void detail::annotateDevices(Program &program, std::string device, ArrayRef<gj_device> inputs) {
  mlir::func::FuncOp function = program.function();
  const Interface &interface = program.interface;
  SmallVector<gj_device> devices(inputs);
  devices.resize(interface.inputs.size(), GJ_HOST);
  for (const Capture &capture : interface.captures) {
    const auto *constant = std::get_if<Tensor>(&capture);
    devices.push_back(constant ? affinityOf(*constant)
                               : VariableState::of(std::get<Variable>(capture)).device.load());
  }

  mlir::Builder builder(program.context.get());
  for (auto [i, type, gpu] : llvm::enumerate(function.getArgumentTypes(), devices)) {
    auto tensor = llvm::dyn_cast<mlir::RankedTensorType>(type);
    bool isHandle = tensor && ir::isHandle(tensor.getElementType());
    // A dataset is on the host, wherever its elements go.
    if (gpu != GJ_HOST && isHandle && device.empty())
      device = device_name(gpu);
    if (gpu != GJ_HOST && !isHandle)
      function.setArgAttr(i, ir::kDeviceAttr, builder.getStringAttr(device_name(gpu)));
    if (tensor && !isHandle && i >= interface.inputs.size() && device == ir::kAutoName)
      function.setArgAttr(i, ir::kResidentAttr, builder.getUnitAttr());
  }
  if (!device.empty())
    ir::setDefaultDevice(function, device);
}

} // namespace graphjit
