#include "runtime/data/Session.h"

#include "runtime/base/Waiting.h"
#include "runtime/core/ThreadPool.h"

#include <absl/cleanup/cleanup.h>

#include <cstdio>
#include <cstdlib>
#include <random>

namespace graphjit::runtime {
namespace {

std::atomic<int> busy_anywhere = 0;
std::atomic<bool> all_paused = false;

[[gnu::constructor]] void forget_work_in_children() {
  pthread_atfork(nullptr, nullptr, [] {
    busy_anywhere = 0;
    all_paused = false;
  });
}

bool becomes_idle(const std::atomic<int> &busy) {
  using namespace std::chrono_literals;
  auto deadline = std::chrono::steady_clock::now() + 2s;
  while (busy > 0 && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(100us);
  return busy == 0;
}

} // namespace

Session::Session() {
  std::random_device entropy;
  nonce = uint64_t{entropy()} << 32 | entropy();
}

Session::~Session() {
  {
    std::scoped_lock lock(mutex);
    halted = true;
  }
  offered.notify_all();
  for (std::thread &worker : workers)
    worker.join();
}

void Session::offer(std::function<void()> task) {
  // The thread that offers is one of those counted.
  size_t count = thread_count() - 1;
  if (count == 0)
    return;
  std::unique_lock lock(mutex);
  tasks.push_back(std::move(task));
  if (workers.size() < count)
    workers.emplace_back(&Session::serve, this);
  lock.unlock();
  offered.notify_one();
}

void Session::serve() {
  while (true) {
    std::unique_lock lock(mutex);
    offered.wait(lock, [&] { return halted || !tasks.empty(); });
    if (halted)
      return;
    std::function<void()> task = std::move(tasks.front());
    tasks.pop_front();
    lock.unlock();
    task();
  }
}

bool Session::run_in_background(absl::FunctionRef<void()> work, const std::atomic<bool> &stop) {
  ++busy;
  ++busy_anywhere;
  absl::Cleanup leave = [&] {
    --busy_anywhere;
    --busy;
  };
  auto should_stop = [&] { return stop || halted || all_paused; };
  InterruptScope scope(should_stop);
  try {
    InterruptScope::check();
    work();
    return true;
  } catch (const Interrupted &) {
    return false;
  }
}

bool Session::halt() {
  halted = true;
  return becomes_idle(busy);
}

void Session::pause_all() {
  all_paused = true;
  becomes_idle(busy_anywhere);
  all_paused = false;
}

void Session::end_if_forked() const {
  if (process.is_current())
    return;
  std::fputs("graphjit: a function of a dataset has forked, and has returned in the child, where "
             "the iterator cannot go on; end the child with _exit\n",
             stderr);
  std::_Exit(EXIT_FAILURE);
}

void Session::note_skipped(const Error &error) {
  constexpr int64_t max_shown = 10;
  constexpr int64_t max_kept = 100;
  std::scoped_lock lock(mutex);
  if (++skip_count <= max_kept)
    skip_messages.push_back(error.message);
  if (skip_count <= max_shown)
    std::fprintf(stderr, "graphjit: skipped: %s%s\n", error.message.c_str(),
                 skip_count == max_shown ? " (the iterator's stats count any more)" : "");
}

std::pair<int64_t, std::vector<std::string>> Session::skipped() const {
  std::scoped_lock lock(mutex);
  return {skip_count, skip_messages};
}

} // namespace graphjit::runtime
