// Iterators and queues: ops in a trace, and otherwise plain calls of the runtime library.

#include <graphjit/detail/dataset.h>

#include "compiler/frontend/Conform.h"
#include "compiler/frontend/Primitives.h"
#include "compiler/frontend/Runnable.h"
#include "compiler/frontend/Trace.h"
#include "compiler/frontend/data/Elements.h"
#include "compiler/frontend/ops/Fail.h"
#include "dialect/Devices.h"
#include "runtime/data/Iterator.h"
#include "runtime/data/Queue.h"
#include "runtime/data/Uploads.h"

#include <ostream>

namespace graphjit {

using namespace detail;
using flat::Leaves;

namespace {

using Taken = std::pair<Tensor, Leaves>;

/// `Op` is `next` or `get`, and `settings` are its attributes.
template <typename Op>
Taken traceTaking(Trace &trace, const Tensor &source, ArrayRef<Spec> specs, auto... settings) {
  Value resource = trace.valueOf(source);
  auto types = llvm::map_to_vector(
      specs, [&](const Spec &spec) -> mlir::Type { return typeOf(spec).toMlir(trace.context()); });
  auto op = Op::create(trace.builder(), Type{bool_}.toMlir(trace.context()), types, resource,
                       settings...);
  if (gj_device device = affinityOf(source); device != GJ_HOST)
    op->setLoc(
        ir::Pin{mlir::StringAttr::get(trace.context(), device_name(device))}.on(op.getLoc()));
  return {trace.tensor(op.getFound()), trace.tensors(op.getParts(), {})};
}

/// What the op would give for `item`.
Taken finishTaking(runtime::Item item, ArrayRef<Spec> specs, bool isRequired,
                   gj_device device = GJ_HOST) {
  if (item.failure) {
    if (isRequired || item.failure->status != GJ_END_OF_DATA || item.failure->cause)
      raise(*item.failure);
    item.parts.clear();
    llvm::transform(elementTypeOf(specs), std::back_inserter(item.parts), runtime::Array::zeros);
  }
  Leaves parts;
  for (runtime::Array &part : item.parts) {
    auto dtype = static_cast<DType>(part.dtype());
    if (device == GJ_HOST || is_handle(dtype))
      parts.push_back(tensorOf(std::move(part)));
    else
      onGpus([&] { parts.push_back(tensorOn(take_upload(part, device), dtype, part.shape())); });
  }
  return {!item.failure, std::move(parts)};
}

runtime::Iterator &iteratorOf(const Tensor &handle) {
  if (handle.is_traced())
    throw TypeError("the iterator is traced, and has no position yet; use the one from outside the "
                    "trace, in a callback if need be");
  auto *iterator = objectOf<runtime::Iterator>(handle);
  if (!iterator)
    throw TypeError(prim::describe(handle) + " is no iterator");
  return *iterator;
}

Taken takeNext(const flat::Iterator &iterator, bool isRequired) {
  if (Trace *trace = Trace::current())
    return traceTaking<ir::NextOp>(*trace, iterator.handle(), iterator.specs(), isRequired);
  requireConcrete(iterator.handle());
  runtime::Item item;
  runInterruptibly([&] {
    if (!iteratorOf(iterator.handle()).next(item))
      item.failure = runtime::fail({GJ_END_OF_DATA, "the iterator has no more elements"});
  });
  return finishTaking(std::move(item), iterator.specs(), isRequired,
                      iteratorOf(iterator.handle()).dataset->device());
}

std::vector<Spec> stacked(std::vector<Spec> specs, const Dim &rows) {
  for (Spec &spec : specs) {
    std::vector<Dim> shape = spec.shape();
    shape.insert(shape.begin(), rows);
    spec = {shape, spec.dtype(), location_of(spec)};
  }
  return specs;
}

} // namespace

//===----------------------------------------------------------------------===//
// Iterators
//===----------------------------------------------------------------------===//

Leaves flat::Iterator::next(Location where) const {
  OpScope scope("next", where);
  return takeNext(*this, true).second;
}

Taken flat::Iterator::try_next(Location where) const {
  OpScope scope("next", where);
  return takeNext(*this, false);
}

std::string flat::Iterator::state(Location where) const {
  OpScope scope("state", where);
  if (is_tracing())
    throw TypeError("in a trace this would be the position before the graph runs; use a callback");
  std::string saved;
  runInterruptibly([&] { saved = iteratorOf(handle_).save(); });
  return saved;
}

void flat::Iterator::restore(std::string_view state, Location where) const {
  OpScope scope("restore", where);
  if (is_tracing())
    throw TypeError("in a trace this would happen once, not in each run; use a callback");
  runInterruptibly([&] { iteratorOf(handle_).restore({state.data(), state.size()}); });
}

data::Stats flat::Iterator::stats(Location where) const {
  OpScope scope("stats", where);
  runtime::Stats measured{};
  runInterruptibly([&] { measured = iteratorOf(handle_).stats(); });
  data::Stats stats{{},
                    {},
                    measured.elapsed_seconds,
                    measured.waited_seconds,
                    measured.skipped,
                    std::move(measured.skipped_messages)};
  double longest = -1;
  for (const auto &[name, elements, seconds, critical, fill] : measured.stages) {
    stats.stages.push_back({name, elements, seconds,
                            critical > 0 ? static_cast<double>(elements) / critical : 0,
                            fill < 0 ? std::nullopt : std::optional(fill)});
    if (critical > longest)
      std::tie(longest, stats.bottleneck) = std::tie(critical, name);
  }
  return stats;
}

void flat::Iterator::set_wait_wrapper(void (*wrapper)(const std::function<void()> &)) {
  runtime::Iterator::set_wait_wrapper(wrapper);
}

void flat::Iterator::pause_all() { runtime::Session::pause_all(); }

std::string data::to_string(const Stats &stats) {
  std::string table = "stage                elements   seconds   per second  buffer\n";
  for (const StageStats &stage : stats.stages)
    table += formatv("{0,-18} {1,10} {2,9:f3} {3,12:f0} {4,7}\n", stage.name, stage.elements,
                     stage.seconds, stage.rate,
                     stage.buffer_fill ? formatv("{0:p0}", *stage.buffer_fill).str() : "");
  table += formatv("bottleneck: {0}; the consumer waited {1:f3} s of {2:f3} s",
                   stats.bottleneck.empty() ? "none yet" : stats.bottleneck, stats.waited_seconds,
                   stats.elapsed_seconds);
  if (stats.skipped > 0)
    table += formatv("\nskipped: {0}", stats.skipped);
  for (const std::string &error : stats.errors)
    table += "\n  " + error;
  return table;
}

std::ostream &data::operator<<(std::ostream &out, const Stats &stats) {
  return out << to_string(stats);
}

//===----------------------------------------------------------------------===//
// Queues
//===----------------------------------------------------------------------===//

flat::Queue::Queue(std::vector<Spec> specs, int64_t capacity, Location where)
    : specs_(std::move(specs)) {
  OpScope scope("Queue", where);
  if (is_tracing())
    throw TypeError("a queue made in a trace would be shared by all runs; make it beforehand");
  checkAtLeast("the capacity", capacity, 1);
  auto queue = runtime::make<runtime::Queue>(elementTypeOf(specs_), capacity);
  handle_ = resourceOf(queue);
  producer_ = resourceOf(runtime::make<runtime::Producer>(queue));
}

void flat::Queue::put(const Leaves &element, bool many, Location where) const {
  OpScope scope(many ? "put_many" : "put", where);
  Leaves parts = conformElement(element, many ? stacked(specs_, "rows") : specs_);
  if (Trace *trace = Trace::current()) {
    Value queue = trace->valueOf(producer_);
    SmallVector<Value> values = trace->valuesOf(parts);
    ir::PutOp::create(trace->builder(), queue, values, many);
    return;
  }
  // The elements of a tensor may be borrowed from an array that its owner fills again.
  runtime::Failure failure;
  runInterruptibly([&] {
    runtime::Arrays copies;
    for (const Tensor &part : parts)
      copies.push_back(runtime::Array::copy_of(viewOf(part)));
    failure = objectOf<runtime::Queue>(handle_)->put(std::move(copies), many);
  });
  if (failure)
    raise(*failure);
}

Taken flat::Queue::get(std::optional<int64_t> count, bool is_required, Location where) const {
  OpScope scope(count ? "get_many" : "get", where);
  checkAtLeast("the count", count.value_or(0), 0);
  std::vector<Spec> specs = count ? stacked(specs_, *count) : specs_;
  if (Trace *trace = Trace::current())
    return traceTaking<ir::GetOp>(*trace, handle_, specs, is_required,
                                  count ? trace->builder().getI64IntegerAttr(*count) : nullptr);
  runtime::Item item;
  runInterruptibly([&] {
    item.failure = objectOf<runtime::Queue>(handle_)->get(item.parts, count.value_or(-1));
  });
  return finishTaking(std::move(item), specs, is_required);
}

void flat::Queue::close(std::exception_ptr error, Location where) const {
  OpScope scope("close", where);
  Trace *trace = Trace::current();
  if (trace && error)
    throw TypeError("a graph cannot close a queue with an error; a failed `check` does that");
  if (trace) {
    Value queue = trace->valueOf(producer_);
    ir::CloseOp::create(trace->builder(), queue);
    return;
  }
  objectOf<runtime::Queue>(handle_)->close(
      error ? runForDataset([&] { std::rethrow_exception(error); }) : nullptr);
}

int64_t flat::Queue::size() const {
  if (is_tracing())
    throw TypeError("in a trace the size of a queue would be that before the graph runs");
  const auto *queue = objectOf<runtime::Queue>(handle_);
  if (runtime::Failure failure = queue->check_origin())
    raise(*failure);
  return queue->size();
}

} // namespace graphjit
