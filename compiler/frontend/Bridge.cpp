#include "compiler/frontend/Bridge.h"

#include <graphjit/cancel.h>

#include "compiler/frontend/Conform.h"
#include "compiler/frontend/Primitives.h"
#include "compiler/frontend/Runnable.h"
#include "runtime/base/Waiting.h"
#include "runtime/data/Archive.h"
#include "runtime/ranks/Call.h"

namespace graphjit::detail {
namespace {

struct HeldTensor final : runtime::Object {
  explicit HeldTensor(Tensor tensor) : Object({}), tensor(std::move(tensor)) {}
  Tensor tensor;
};

} // namespace

Tensor tensorOf(runtime::Array array) {
  Tensor x = allocateTensor(static_cast<DType>(array.dtype()), array.shape(), 0);
  auto held = std::make_shared<const runtime::Array>(std::move(array));
  implOf(x).view.data = held->data();
  implOf(x).owner = std::move(held);
  return x;
}

std::vector<Tensor> tensorsOf(runtime::Arrays arrays) {
  std::vector<Tensor> tensors;
  for (runtime::Array &array : arrays)
    tensors.push_back(tensorOf(std::move(array)));
  return tensors;
}

runtime::Array arrayOf(const Tensor &x) {
  Tensor strong = prim::strong(x);
  return {viewOf(strong), runtime::make<HeldTensor>(strong)};
}

runtime::Arrays arraysOf(ArrayRef<Tensor> tensors) {
  runtime::Arrays arrays;
  llvm::transform(tensors, std::back_inserter(arrays), arrayOf);
  return arrays;
}

runtime::ElementType elementTypeOf(ArrayRef<Spec> specs) {
  if (specs.empty())
    throw TypeError("an element must hold at least one tensor");
  runtime::ElementType type;
  for (const Spec &spec : specs) {
    if (spec.dtype() == DType::resource)
      throw TypeError("an element cannot hold an iterator or a queue");
    Dims dims = typeOf(spec).dims;
    type.push_back({static_cast<gj_dtype>(spec.dtype()), {dims.begin(), dims.end()}});
  }
  return type;
}

std::vector<Spec> specsOf(const runtime::ElementType &type) {
  std::vector<Spec> specs;
  for (const auto &[dtype, dims] : type)
    specs.emplace_back(std::vector<Dim>(dims.begin(), dims.end()), static_cast<DType>(dtype),
                       Location::unknown());
  return specs;
}

Tensor resourceOf(runtime::Ref<const runtime::Object> object) {
  const gj_handle *handle = object.get();
  return copyTensor({static_cast<void *>(&handle), nullptr, 0, GJ_RESOURCE});
}

void raise(const absl::Status &status, const std::string &place) {
  raise(runtime::error_of(status, place));
}

void runInterruptibly(function_ref<void()> work) {
  // On a thread of a pipeline, whoever stops that thread stops this work too.
  auto isCancelled = [] {
    return CancelScope::requested() || runtime::InterruptScope::requested();
  };
  runtime::InterruptScope scope(isCancelled);
  try {
    EagerScope eager;
    work();
  } catch (const runtime::Interrupted &) {
    throw Cancelled("the call was cancelled");
  } catch (const runtime::Archive::Refusal &refusal) {
    throw ValueError(refusal.message);
  } catch (const runtime::ranks::Fault &fault) {
    raise(runtime::Error{fault.status, fault.what()});
  } catch (const std::bad_alloc &) {
    throw MemoryError("out of memory");
  }
}

} // namespace graphjit::detail
