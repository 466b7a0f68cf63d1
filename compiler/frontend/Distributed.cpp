// The ops between ranks. Outside a trace they call the runtime as compiled code would, so one rank
// may run eagerly what another has compiled.

#include <graphjit/distributed.h>

#include "compiler/frontend/Bridge.h"
#include "compiler/frontend/Devices.h"
#include "compiler/frontend/Primitives.h"
#include "compiler/frontend/Ranks.h"
#include "compiler/frontend/Trace.h"
#include "compiler/frontend/VariableState.h"
#include "dialect/Ranks.h"
#include "runtime/ranks/Job.h"

namespace graphjit::distributed {

using namespace detail;
using runtime::ranks::Job;
using runtime::ranks::Site;

namespace {

Job &job() {
  Job *joined = nullptr;
  runInterruptibly([&] { joined = &Job::get(); });
  return *joined;
}

Tensor payload(const Tensor &x) {
  if (is_handle(x.dtype()))
    throw TypeError("only booleans and numbers travel between ranks, not " + prim::describe(x));
  return prim::strong(x);
}

Tensor rankNumber(const Tensor &rank) {
  if (!is_integer(rank.dtype()) || rank.ndim() != 0)
    throw TypeError("a rank is an integer scalar, not " + prim::describe(rank));
  return prim::convert(rank, int64);
}

/// Runs `op` now. Its result goes to `device`.
Tensor atOnce(gj_device device, function_ref<runtime::Array(Job &, Site)> op) {
  std::string line = currentLine();
  runtime::Array result;
  runInterruptibly([&] { result = op(Job::get(), {line.c_str()}); });
  return moveTo(scopeDevice().value_or(device), tensorOf(std::move(result)));
}

Tensor reduceOverRanks(const Tensor &x, Op op) {
  gj_reduction kind = op == Op::prod  ? GJ_PROD
                      : op == Op::max ? GJ_MAX
                      : op == Op::min ? GJ_MIN
                                      : GJ_SUM;
  if (Trace *trace = Trace::current()) {
    Value input = trace->valueOf(x);
    auto made = ir::AllReduceOp::create(trace->builder(), input, static_cast<ir::Reduction>(kind));
    if (op == Op::mean)
      made->setDiscardableAttr(ir::kJobSizeAttr, trace->builder().getI64IntegerAttr(size()));
    return trace->tensor(made);
  }
  const gj_tensor &view = viewOf(x);
  return atOnce(implOf(x).device, [&](Job &job, Site site) {
    return job.finish_reduce(*job.start_reduce({view}, {0}, kind, site))[0];
  });
}

/// The dtype in which `dtype` is reduced.
DType accumulatorOf(DType dtype, Op op) {
  if (dtype == float16 || dtype == bfloat16 || (op == Op::mean && !is_floating(dtype)))
    return is_floating(dtype) ? float32 : float64;
  return dtype == bool_ && op != Op::max && op != Op::min ? int64 : dtype;
}

} // namespace

void init(Location where) {
  OpScope scope("init", where);
  job();
}

int rank(Location where) {
  OpScope scope("rank", where);
  return job().rank;
}

int size(Location where) {
  OpScope scope("size", where);
  return job().size;
}

Tensor all_reduce(const Tensor &x, Op op, Location where) {
  OpScope scope("all_reduce", where);
  Tensor input = payload(x);
  DType dtype = input.dtype();
  Tensor total = reduceOverRanks(prim::convert(input, accumulatorOf(dtype, op)), op);
  if (op == Op::mean)
    return prim::convert(prim::binary<ir::DivOp>(total, prim::scalar(total.dtype(), size())),
                         is_floating(dtype) ? dtype : float32);
  return is_floating(dtype) ? prim::convert(total, dtype) : total;
}

Tensor all_gather(const Tensor &x, Location where) {
  OpScope scope("all_gather", where);
  Tensor input = payload(x);
  if (Trace *trace = Trace::current()) {
    Value value = trace->valueOf(input);
    SmallVector<int64_t> shape{size()};
    llvm::append_range(shape, ir::typeOf(value).getShape());
    return trace->tensor(
        ir::AllGatherOp::create(trace->builder(), ir::typeOf(value).clone(shape), value));
  }
  const gj_tensor &view = viewOf(input);
  return atOnce(implOf(input).device,
                [&](Job &job, Site site) { return job.all_gather(view, site); });
}

Tensor broadcast(const Tensor &x, const Tensor &root, Location where) {
  OpScope scope("broadcast", where);
  Tensor input = payload(x), source = rankNumber(root);
  if (Trace *trace = Trace::current()) {
    SmallVector<Value> operands = trace->valuesOf({input, source});
    return trace->tensor(ir::RankBroadcastOp::create(trace->builder(), operands[0], operands[1]));
  }
  const gj_tensor &view = viewOf(input);
  return atOnce(implOf(input).device, [&](Job &job, Site site) {
    return job.broadcast(view, source.item<int64_t>(), site);
  });
}

void barrier(Location where) {
  OpScope scope("barrier", where);
  all_reduce(prim::scalar(bool_, 0), Op::max);
}

void send(const Tensor &x, const Tensor &destination, const MessageOptions &options,
          Location where) {
  OpScope scope("send", where);
  Tensor input = payload(x), peer = rankNumber(destination);
  if (Trace *trace = Trace::current()) {
    SmallVector<Value> operands = trace->valuesOf({input, peer});
    ir::RankSendOp::create(trace->builder(), operands[0], operands[1], options.stop_gradient);
    return;
  }
  const gj_tensor &view = viewOf(input);
  std::string line = currentLine();
  runInterruptibly([&] { Job::get().send(view, peer.item<int64_t>(), {line.c_str()}); });
}

Tensor recv(const Spec &spec, const Tensor &source, const MessageOptions &options, Location where) {
  OpScope scope("recv", where);
  if (is_handle(spec.dtype()))
    throw TypeError("only booleans and numbers travel between ranks, not " + to_string(spec));
  Tensor peer = rankNumber(source);
  if (Trace *trace = Trace::current()) {
    Value sender = trace->valueOf(peer);
    mlir::Type type = Type::of(placeholder_of(spec)).toMlir(trace->context());
    return trace->tensor(
        ir::RankRecvOp::create(trace->builder(), type, sender, options.stop_gradient));
  }
  return atOnce(GJ_HOST, [&](Job &job, Site site) {
    runtime::ranks::Message message =
        job.receive(elementTypeOf(spec).front(), peer.item<int64_t>(), site);
    return runtime::Array::copy_of({message.bytes.data(), message.shape.data(),
                                    static_cast<int32_t>(message.shape.size()), message.dtype});
  });
}

void broadcast_variables(const StateTree &tree, int root, Location where) {
  OpScope scope("broadcast_variables", where);
  llvm::DenseSet<const void *> seen;
  for (const StateLeaf &leaf : leaves_of(tree)) {
    if (!leaf.variable)
      throw TypeError("`" + leaf.name + "` is no variable; for a tensor, use broadcast");
    const Variable &variable = *leaf.variable;
    VariableState *state = &VariableState::of(variable);
    if (seen.insert(state).second)
      variable.assign(broadcast(is_tracing() ? variable.value() : localValues(state).front(),
                                owner(variable).value_or(root)));
  }
}

std::optional<int> owner(const Variable &variable) {
  int rank = VariableState::of(variable).owner;
  return rank == kEveryRank ? std::nullopt : std::optional(rank);
}

} // namespace graphjit::distributed
