// The host functions of handles, iterators and queues.

#include "runtime/hostcalls/Host.h"

#include "runtime/base/Waiting.h"
#include "runtime/core/Allocator.h"
#include "runtime/core/Extent.h"
#include "runtime/core/Format.h"
#include "runtime/data/Iterator.h"
#include "runtime/data/Queue.h"
#include "runtime/data/Uploads.h"
#include "runtime/ranks/Call.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace graphjit::runtime {
namespace {

struct Function {
  int64_t number;
  /// What messages start with.
  const char *prefix;
  Failure (HostCall::*run)() const;
};

constexpr std::array<Function, 26> functions{{
    {GJ_MARK_HANDLES, "", &HostCall::mark_handles},
    {GJ_RELEASE_HANDLES, "", &HostCall::release_handles},
    {GJ_REPORT, "", &HostCall::report},
    {GJ_EQUAL_STRINGS, "equal: ", &HostCall::equal_strings},
    {GJ_READ_FILE, "read_file: ", &HostCall::read_file},
    {GJ_PARSE_FEATURE, "parse_example: ", &HostCall::parse_feature},
    {GJ_DECODE_RAW, "decode_raw: ", &HostCall::decode_raw},
    {GJ_DECODE_IMAGE, "decode_image: ", &HostCall::decode_image},
    {GJ_RESIZE, "resize: ", &HostCall::resize},
    {GJ_ITERATE, "iterator: ", &HostCall::iterate},
    {GJ_NEXT, "next: ", &HostCall::next},
    {GJ_GET, "get: ", &HostCall::get},
    {GJ_PUT, "put: ", &HostCall::put},
    {GJ_CLOSE, "close: ", &HostCall::close},
    {GJ_NEXT_ON_DEVICES, "next: ", &HostCall::next_on_devices},
    {GJ_SAVE_CHECKPOINT, "save_checkpoint: ", &HostCall::save_checkpoint},
    {GJ_SUMMARY, "add_scalar: ", &HostCall::summary},
    {GJ_RANK, "rank: ", &HostCall::rank},
    {GJ_ALL_REDUCE, "all_reduce: ", &HostCall::all_reduce},
    {GJ_START_REDUCE, "all_reduce: ", &HostCall::start_reduce},
    {GJ_FINISH_REDUCE, "all_reduce: ", &HostCall::finish_reduce},
    {GJ_ALL_GATHER, "all_gather: ", &HostCall::all_gather},
    {GJ_BROADCAST, "broadcast: ", &HostCall::broadcast},
    {GJ_SEND, "send: ", &HostCall::send},
    {GJ_RECV, "recv: ", &HostCall::recv},
    {GJ_SAVE_JOB_CHECKPOINT, "save_checkpoint: ", &HostCall::save_job_checkpoint},
}};

template <typename T>
T *resource(const gj_handle *handle) {
  return dynamic_cast<T *>(Object::of(handle));
}

Queue *queue_of(const gj_handle *handle) {
  auto *producer = resource<Producer>(handle);
  return producer ? producer->queue.get() : resource<Queue>(handle);
}

Failure wrong_resource(const gj_handle *handle, const char *wanted) {
  return fail({GJ_VALUE_ERROR, absl::StrCat("\"", text_of(handle), "\" is not ", wanted)});
}

} // namespace

gj_status Host::call(Context &context, int64_t function, const char *where, const gj_tensor *inputs,
                     int32_t input_count, gj_tensor *results, int32_t result_count) {
  const auto *known = std::ranges::find(functions, function, &Function::number);
  if (known == functions.end())
    return context.fail(GJ_ABI_MISMATCH, where, "the code needs a newer runtime library");
  HostCall call{*this,
                context,
                where,
                {inputs, static_cast<size_t>(input_count)},
                {results, static_cast<size_t>(result_count)}};
  for (gj_tensor &result : call.results)
    result.data = nullptr;
  auto is_cancelled = [&] { return context.runtime->poll(&context) != GJ_OK; };
  InterruptScope scope(is_cancelled);
  Failure failure;
  try {
    failure = (call.*known->run)();
  } catch (const Interrupted &) {
    failure = fail({GJ_CANCELLED, "the call was cancelled"});
  } catch (const std::bad_alloc &) {
    failure = fail({GJ_OUT_OF_MEMORY, "out of memory"});
  } catch (const cuda::Fault &fault) {
    failure = fail({fault.status, fault.what()});
  } catch (const ranks::Fault &fault) {
    failure = fail({fault.status, fault.what()});
  } catch (const std::exception &error) {
    failure = fail({GJ_HOST_ERROR, error.what(), std::current_exception()});
  }
  if (!failure)
    return GJ_OK;
  for (gj_tensor &result : call.results)
    release(std::exchange(result.data, nullptr));
  cause = cause ? cause : failure->cause;
  return context.fail(failure->status, where, (known->prefix + failure->message).c_str());
}

void Host::keep(const gj_tensor &tensor) {
  if (is_handle(tensor.dtype))
    for (const gj_handle *handle : handles_in(tensor))
      objects.emplace_back(Object::of(handle));
}

void *HostCall::allocate(size_t index, absl::Span<const int64_t> shape) const {
  gj_tensor &result = results[index];
  int64_t size = checked_byte_count(result.dtype, shape);
  if (size < 0)
    throw std::bad_alloc();
  std::ranges::copy(shape, result.shape);
  result.data = runtime::allocate(size);
  if (!result.data)
    throw std::bad_alloc();
  return result.data;
}

const gj_handle *HostCall::keep(Ref<const Object> object) const {
  return host.objects.emplace_back(std::move(object)).get();
}

Failure HostCall::mark_handles() const {
  *static_cast<int64_t *>(allocate(0, {})) = std::ssize(host.objects);
  return nullptr;
}

Failure HostCall::release_handles() const {
  auto &objects = host.objects;
  int64_t mark = std::clamp<int64_t>(integer(0), 0, std::ssize(objects));
  int64_t carried = 0;
  for (const gj_tensor &tensor : inputs.subspan(1))
    carried += element_count(tensor);
  // Waiting until half are sure to go keeps the cost of a trip constant, however much is carried.
  if (std::ssize(objects) - mark <= 2 * carried)
    return nullptr;

  std::vector<const gj_handle *> live;
  for (const gj_tensor &tensor : inputs.subspan(1))
    std::ranges::copy(handles_in(tensor), std::back_inserter(live));
  std::ranges::sort(live);
  std::vector<bool> is_kept(live.size());
  auto goes = [&](const Ref<const Object> &object) {
    auto found = std::ranges::lower_bound(live, static_cast<const gj_handle *>(object.get()));
    if (found == live.end() || *found != object.get() || is_kept[found - live.begin()])
      return true;
    is_kept[found - live.begin()] = true;
    return false;
  };
  objects.erase(std::remove_if(objects.begin() + mark, objects.end(), goes), objects.end());
  return nullptr;
}

Failure HostCall::report() const {
  size_t count = inputs.size() - 3;
  std::vector<gj_tensor> values(inputs.begin(), inputs.begin() + count);
  for (size_t i = 0; i < count; ++i)
    values[i].dtype = dtype(i);
  std::string text(bytes(count));
  auto status = static_cast<gj_status>(integer(count + 1));
  if (status == GJ_OK) {
    context.runtime->print(&context, text.c_str(), values.data(), static_cast<int32_t>(count));
    return nullptr;
  }
  Text message;
  format(message, text.c_str(), values.data(), static_cast<int32_t>(count));
  return fail({status, message.c_str()});
}

Failure HostCall::iterate() const {
  auto *dataset = resource<const Dataset>(handle(0));
  if (!dataset)
    return wrong_resource(handle(0), "a dataset");
  *static_cast<const gj_handle **>(allocate(0, {})) = keep(make<Iterator>(dataset));
  return nullptr;
}

Failure HostCall::deliver(const Arrays &parts, Failure failure, bool is_required) const {
  if (failure && (is_required || failure->status != GJ_END_OF_DATA || failure->cause))
    return failure;
  if (!failure && parts.size() != results.size() - 1)
    return fail(
        {GJ_VALUE_ERROR, absl::StrCat("the element has ", parts.size(),
                                      " tensors, and the graph takes ", results.size() - 1)});
  *static_cast<bool *>(allocate(0, {})) = !failure;
  // The results get these only once nothing can fail.
  std::vector<std::pair<size_t, cuda::Block>> uploads;
  for (size_t i = 1; i < results.size(); ++i) {
    ArrayType type{dtype(i - 1), Dims(results[i].shape, results[i].shape + results[i].rank)};
    Array zeros = failure ? Array::zeros(type) : Array();
    const Array &part = failure ? zeros : parts[i - 1];
    if (!type.admits(part.dtype(), part.shape()))
      return fail({GJ_VALUE_ERROR,
                   absl::StrCat("the element has ", ArrayType{part.dtype(), part.shape()}.str(),
                                " where the graph takes ", type.str())});
    if (!homes.empty() && homes[i] != GJ_HOST) {
      std::ranges::copy(part.shape(), results[i].shape);
      uploads.emplace_back(i, take_upload(part, static_cast<gj_device>(homes[i])));
      continue;
    }
    std::memcpy(allocate(i, part.shape()), part.data(), part.bytes());
    host.keep(part.view());
  }
  for (auto &[i, block] : uploads)
    results[i].data = block.release();
  return nullptr;
}

Failure HostCall::next() const {
  auto *iterator = resource<Iterator>(handle(0));
  if (!iterator)
    return wrong_resource(handle(0), "an iterator");
  Item item;
  if (!iterator->next(item))
    item.failure = fail({GJ_END_OF_DATA, "the iterator has no more elements"});
  return deliver(item.parts, item.failure, integer(1) != 0);
}

Failure HostCall::next_on_devices() const {
  HostCall plain = *this;
  plain.inputs.remove_suffix(1);
  plain.homes = {static_cast<const int64_t *>(inputs.back().data), results.size()};
  return plain.next();
}

Failure HostCall::get() const {
  Queue *queue = queue_of(handle(0));
  if (!queue)
    return wrong_resource(handle(0), "a queue");
  Arrays parts;
  Failure failure = queue->get(parts, integer(2));
  return deliver(parts, std::move(failure), integer(1) != 0);
}

Failure HostCall::put() const {
  Queue *queue = queue_of(handle(0));
  if (!queue)
    return wrong_resource(handle(0), "a queue");
  Arrays parts;
  for (gj_tensor part : inputs.subspan(1, inputs.size() - 3)) {
    part.dtype = dtype(parts.size());
    parts.push_back(Array::copy_of(part));
  }
  return queue->put(std::move(parts), integer(inputs.size() - 2) != 0);
}

Failure HostCall::close() const {
  Queue *queue = queue_of(handle(0));
  if (!queue)
    return wrong_resource(handle(0), "a queue");
  queue->close();
  return nullptr;
}

} // namespace graphjit::runtime
