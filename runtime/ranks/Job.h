// The processes that train together, as one of them sees it.

#pragma once

#include "runtime/base/Element.h"
#include "runtime/core/Fork.h"
#include "runtime/ranks/Post.h"
#include "runtime/ranks/Schedule.h"

#include <absl/functional/function_ref.h>

#include <mutex>
#include <thread>

namespace graphjit::runtime::ranks {

/// Tensors are in host memory. Any function may throw `Fault`, `std::bad_alloc`, and while it
/// waits, `Interrupted`. Once ranks have disagreed, or one has given up waiting, nothing could tell
/// which later calls belong together. So the job is then *broken*, and all of them throw.
class Job {
public:
  class Reduction;

  /// Joins on first use. The process leaves when it exits, and with a failure ends all ranks.
  static Job &get();

  /// Copies `inputs`, which have one dtype. `places` is as of `graph.start_reduce`.
  std::shared_ptr<Reduction> start_reduce(absl::Span<const gj_tensor> inputs,
                                          absl::Span<const int64_t> places, gj_reduction kind,
                                          Site site);
  std::vector<Array> finish_reduce(Reduction &reduction);
  /// Whether `flag` is true on any rank, or on all. `what` is for messages.
  bool vote(bool flag, bool is_any_enough, const char *what);

  Array all_gather(const gj_tensor &input, Site site);
  Array broadcast(const gj_tensor &input, int64_t root, Site site);
  /// The `text` of each rank.
  std::vector<std::string> share(const Call &call, std::string text);

  void send(const gj_tensor &input, int64_t peer, Site site);
  Message receive(const ArrayType &type, int64_t peer, Site site);

  const int rank;
  const int size;

private:
  using Lock = std::unique_lock<std::mutex>;

  explicit Job(Transport *transport);
  static void leave_at_exit(int status, void *job);
  void leave();
  void tend();

  Lock enter();
  int checked_rank(int64_t peer) const;
  void start(const std::shared_ptr<Group> &group);
  /// Runs one collective. With no other rank, `run` is not called.
  void collect(const Call &call, std::function<void(Transport &)> run);
  void await(Lock &lock, const Group &group);
  /// Makes progress until `is_done`. `check` runs now and then in a long wait.
  void wait(Lock &lock, const Call &call, absl::FunctionRef<bool()> is_done,
            absl::FunctionRef<void()> check);
  void progress();
  /// Breaks the job for all ranks, unless it is broken already.
  void abandon(const std::string &reason);

  Transport *const transport;
  const Process process;
  std::mutex mutex;
  Post post;
  std::optional<Schedule> schedule;
  /// The collectives started so far, and before the reductions that are open.
  uint64_t started = 0, before_open = 0;
  int open_reductions = 0;
  std::string breakage;
  bool has_left = false;
};

/// Ending one that has not been finished breaks the job.
class Job::Reduction {
public:
  Reduction(Job &job, std::shared_ptr<Group> group) : job(job), group(std::move(group)) {}
  ~Reduction();
  Reduction(const Reduction &) = delete;
  Reduction &operator=(const Reduction &) = delete;

private:
  friend Job;
  Job &job;
  /// Null once it has been finished.
  std::shared_ptr<Group> group;
  std::vector<Array> results;
};

} // namespace graphjit::runtime::ranks
