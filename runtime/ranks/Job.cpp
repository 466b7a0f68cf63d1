// Joining and leaving a job, and waiting in it.

#include "runtime/ranks/Job.h"

#include "runtime/base/Waiting.h"
#include "runtime/ranks/Launch.h"

#include <absl/cleanup/cleanup.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>

namespace graphjit::runtime::ranks {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

Job::Job(Transport *transport)
    : rank(transport ? transport->rank() : 0), size(transport ? transport->size() : 1),
      transport(transport), post(transport) {
  if (!transport)
    return;
  schedule.emplace(*transport);
  on_exit(leave_at_exit, this);
  std::thread(&Job::tend, this).detach();
}

Job &Job::get() {
  static std::atomic<Job *> current = nullptr;
  // Unlike the guard of a static, this begins again in the child of a fork that has interrupted it.
  static std::once_flag once;
  std::call_once(once, [] { current = new Job(connect()); });
  // The child of a process that is alone is a job of its own.
  if (Job *job = current; !job->transport && !job->process.is_current())
    current.compare_exchange_strong(job, new Job(nullptr));
  return *current;
}

/// MPI moves data only while it is being called, and the program's thread has gone on computing.
void Job::tend() {
  for (auto pause = 1ms;; pause = std::min(pause + 1ms, 20ms)) {
    std::this_thread::sleep_for(pause);
    Lock lock(mutex, std::try_to_lock);
    if (lock && has_left)
      return;
    if (lock && (!schedule->is_idle() || !post.is_idle())) {
      pause = 0ms;
      progress();
    }
  }
}

void Job::leave_at_exit(int status, void *self) {
  Job &job = *static_cast<Job *>(self);
  if (!job.process.is_current())
    return;
  std::fflush(nullptr);
  if (status != 0) {
    Lock lock(job.mutex, std::try_to_lock);
    return job.transport->abort(status);
  }
  try {
    job.leave();
  } catch (const std::exception &error) {
    std::fprintf(stderr, "graphjit: rank %d: %s\n", job.rank, error.what());
    Lock lock(job.mutex);
    job.transport->abort(EXIT_FAILURE);
  }
}

/// The end is a collective like any other, so that a rank which expects more gets an error.
void Job::leave() {
  Lock lock(mutex);
  if (breakage.empty()) {
    std::vector<int64_t> addressed = post.sent;
    lock.unlock();
    auto counts = std::make_shared<std::vector<int64_t>>(addressed.size() * addressed.size());
    collect({"the end of the program", {}}, [addressed, counts](Transport &transport) {
      transport.gather(addressed.data(), std::ssize(addressed) * 8, counts->data());
    });
    lock.lock();
    for (int peer = 0; peer < size; ++peer) {
      if ((*counts)[peer * size + rank] == post.received[peer])
        continue;
      std::optional<Message> lost;
      while (!lost)
        lost = post.try_receive(peer);
      throw Fault(absl::StrCat("the program has ended with no recv for what rank ", peer,
                               " sent with ", lost->sender.str()));
    }
  } else if (schedule->is_in_round()) {
    // The others may yet agree to it, and would then wait for this rank.
    throw Fault(breakage);
  }
  has_left = true;
  transport->finalize();
}

Job::Lock Job::enter() {
  if (!process.is_current())
    throw Fault("a forked process is no rank; communicate in its parent");
  Lock lock(mutex);
  if (has_left)
    throw Fault("this rank has left the job, as its process is ending");
  if (!breakage.empty())
    throw Fault(breakage);
  return lock;
}

void Job::abandon(const std::string &reason) {
  if (!breakage.empty() || !transport || has_left)
    return;
  breakage = reason;
  schedule->clear();
  post.announce_failure(reason);
}

void Job::progress() {
  try {
    if (schedule) {
      schedule->settle();
      schedule->offer();
    }
    post.progress();
  } catch (const std::exception &error) {
    // Every other rank finds a disagreement too, or is told by the one that has told this.
    if (breakage.empty())
      breakage = error.what();
    schedule->clear();
  }
}

void Job::wait(Lock &lock, const Call &call, absl::FunctionRef<bool()> is_done,
               absl::FunctionRef<void()> check) {
  constexpr auto spin = 20ms, patience = 50ms;
  Clock::time_point start = Clock::now(), next_poll = start + 1ms;
  try {
    for (progress(); !is_done(); progress()) {
      if (has_left || !breakage.empty())
        throw Fault(has_left ? "this rank has left the job" : breakage);
      Clock::time_point now = Clock::now();
      if (now - start > patience)
        check();
      lock.unlock();
      absl::Cleanup relock = [&] { lock.lock(); };
      if (now > next_poll) {
        InterruptScope::check();
        next_poll = now + 1ms;
      }
      if (now - start < spin)
        std::this_thread::yield();
      else
        std::this_thread::sleep_for(100us);
    }
  } catch (const Fault &fault) {
    abandon(fault.what());
    throw;
  } catch (...) {
    abandon(absl::StrCat("rank ", rank, " was interrupted at ", call.str()));
    throw;
  }
}

void Job::start(const std::shared_ptr<Group> &group) {
  started += group->members.size();
  if (!schedule) {
    group->finished = group->members.size();
    return;
  }
  schedule->add(group);
  schedule->offer();
}

void Job::await(Lock &lock, const Group &group) {
  const Call &call = group.members.front().call;
  wait(
      lock, call, [&] { return group.has_run(); },
      [&] { post.check_collective(call, schedule->next_number()); });
}

void Job::collect(const Call &call, std::function<void(Transport &)> run) {
  Lock lock = enter();
  auto group = std::make_shared<Group>(
      Group{{{started, call}},
            [run = std::move(run)](Transport &transport, size_t, size_t) { run(transport); }});
  start(group);
  await(lock, *group);
}

} // namespace graphjit::runtime::ranks
