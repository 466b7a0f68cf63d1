// The host functions between ranks. The last input of most is the channel.

#include "runtime/hostcalls/Host.h"
#include "runtime/ranks/Job.h"

#include <algorithm>

namespace graphjit::runtime {

using ranks::Job;

namespace {

ranks::Site site_of(const HostCall &call) {
  return {call.where, call.integer(call.inputs.size() - 1)};
}

void give(const HostCall &call, size_t result, absl::Span<const int64_t> shape, const char *data) {
  auto *room = static_cast<char *>(call.allocate(result, shape));
  std::copy_n(data, byte_count(call.results[result]), room);
}

void give(const HostCall &call, absl::Span<const Array> arrays) {
  for (size_t i = 0; i < arrays.size(); ++i)
    give(call, i, arrays[i].shape(), arrays[i].data());
}

/// A `size` below 1 stands for any.
Job &job_of_size(int64_t size) {
  Job &job = Job::get();
  if (size > 0 && size != job.size)
    throw ranks::Fault(absl::StrCat("the graph was traced in a job of ", size,
                                    ", and this one has ", job.size, " ranks; trace it again"));
  return job;
}

gj_reduction kind_of(const HostCall &call) {
  return static_cast<gj_reduction>(call.integer(call.inputs.size() - 2));
}

/// The call keeps it, so that a failure before the finish is noticed.
struct Ticket final : Object {
  explicit Ticket(std::shared_ptr<Job::Reduction> reduction)
      : Object("<ticket>"), reduction(std::move(reduction)) {}

  const std::shared_ptr<Job::Reduction> reduction;
};

} // namespace

Failure HostCall::rank() const {
  give(*this, {Array(int64_t{Job::get().rank})});
  return nullptr;
}

Failure HostCall::all_reduce() const {
  Job &job = job_of_size(integer(1));
  give(*this,
       job.finish_reduce(*job.start_reduce({inputs[0]}, {0}, kind_of(*this), site_of(*this))));
  return nullptr;
}

Failure HostCall::start_reduce() const {
  size_t count = inputs.size() - 4;
  auto reduction = job_of_size(integer(count + 1))
                       .start_reduce(inputs.first(count),
                                     {static_cast<const int64_t *>(inputs[count].data), count},
                                     kind_of(*this), site_of(*this));
  give(*this, {Array(int64_t{std::ssize(host.tickets)})});
  host.tickets.emplace_back(make<Ticket>(std::move(reduction)));
  return nullptr;
}

Failure HostCall::finish_reduce() const {
  Ref<const Object> ticket = std::exchange(host.tickets[integer(0)], nullptr);
  while (!host.tickets.empty() && !host.tickets.back())
    host.tickets.pop_back();
  give(*this, Job::get().finish_reduce(*static_cast<const Ticket &>(*ticket).reduction));
  return nullptr;
}

Failure HostCall::all_gather() const {
  Job &job = job_of_size(results[0].shape[0]);
  give(*this, {job.all_gather(inputs[0], site_of(*this))});
  return nullptr;
}

Failure HostCall::broadcast() const {
  give(*this, {Job::get().broadcast(inputs[0], integer(1), site_of(*this))});
  return nullptr;
}

Failure HostCall::send() const {
  Job::get().send(inputs[0], integer(1), site_of(*this));
  return nullptr;
}

Failure HostCall::recv() const {
  const gj_tensor &wanted = results[0];
  ranks::Message message = Job::get().receive(
      {wanted.dtype, Dims(wanted.shape, wanted.shape + wanted.rank)}, integer(0), site_of(*this));
  give(*this, 0, message.shape, message.bytes.data());
  return nullptr;
}

} // namespace graphjit::runtime
