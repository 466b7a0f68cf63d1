// A position in a dataset, which any number of threads may share.

#pragma once

#include "runtime/data/Dataset.h"

namespace graphjit::runtime {

struct StageStats {
  std::string name;
  int64_t elements;
  /// Spent in the stage itself, summed over threads.
  double seconds;
  /// What that comes to on the clock if the stage has all the threads that it can use.
  double critical_seconds;
  /// How full its buffer was on average, from 0 to 1, or -1 if it has none.
  double fill;
};

struct Stats {
  /// Each after its inputs.
  std::vector<StageStats> stages;
  double elapsed_seconds;
  /// Summed over the threads that asked for elements.
  double waited_seconds;
  int64_t skipped;
  std::vector<std::string> skipped_messages;
};

/// Each method may throw `Interrupted`.
class Iterator final : public Object {
public:
  explicit Iterator(DatasetRef dataset);
  /// Ends the threads. One that is stuck in a function of the host is left to end by itself.
  ~Iterator() override;

  /// As `Cursor::next`.
  bool next(Item &item);
  /// Throws `Archive::Refusal`.
  std::string save();
  /// Throws `Archive::Refusal`, and then nothing has changed.
  void restore(absl::string_view state);
  /// Goes to where `other` is, an iterator of the same dataset that nobody else uses or will use.
  void take_position(Iterator &other);
  /// Throws `Archive::Refusal`.
  Stats stats() const;

  bool is_inherited() const override { return !process.is_current(); }

  /// Sets the function that runs `wait` while an iterator's threads end, so that a host language
  /// can let go of a lock that they need.
  static void set_wait_wrapper(void (*wrapper)(const std::function<void()> &wait));

  const DatasetRef dataset;

private:
  struct Run;
  class Turn;
  static void end(std::shared_ptr<Run> run);

  const Process process;
  mutable std::mutex mutex;
  std::condition_variable freed;
  bool is_in_use = false;
  /// Replaced under both the turn and the mutex.
  std::shared_ptr<Run> run;
};

} // namespace graphjit::runtime
