// The settings of sources and stages, and what an iterator tells of itself.

#pragma once

#include <graphjit/io.h>

namespace graphjit::detail {
/// The value of an option that changes the type of a result, and so can only be left out or true.
struct True {
  consteval True(bool value) {
    if (!value)
      throw ValueError("leave this option out");
  }
};
} // namespace graphjit::detail

namespace graphjit::data {

/// Files in a given order, or one shell pattern such as "train-*.tfrecord", whose matches are
/// sorted.
struct Paths {
  template <detail::Text T>
  Paths(const T &pattern) : pattern(pattern) {}
  Paths(std::vector<std::string> files) : files(std::move(files)) {}
  Paths(std::initializer_list<std::string> files) : files(files) {}

  std::optional<std::string> pattern;
  std::vector<std::string> files;
};

struct RecordOptions {
  /// A longer record is refused before it is read.
  int64_t max_bytes = detail::default_max_bytes;
};

struct TextOptions {
  /// A name that iconv knows. With none, UTF-16 and UTF-32 are recognised and other bytes are kept.
  std::string encoding{};
  int64_t max_bytes = detail::default_max_bytes;
};

/// What is not given is worked out from the file.
struct CsvOptions {
  /// For any of the columns: bool, int32, int64, float32, float64 or string.
  std::map<std::string, DType> types{};
  /// For a file with no header.
  std::vector<std::string> names{};
  std::optional<char> delimiter{};
  /// '.' or ','.
  std::optional<char> decimal{};
  /// The lines before the header.
  std::optional<int64_t> skip_lines{};
  std::string encoding{};
  int64_t max_bytes = detail::default_max_bytes;
};

struct ShuffleOptions {
  /// With one, each new iterator has the same order. With none, each has its own.
  std::optional<uint64_t> seed{};
};

struct WithEpoch {
  detail::True with_epoch;
};

struct WithPadding {
  detail::True with_padding;
};

struct BatchOptions {
  /// Leaves out a last batch that is not full, which makes the size of batches static.
  bool drop_remainder = false;
};

struct PaddedBatchOptions {
  bool drop_remainder = false;
  /// A shape for each tensor of an element, with `dynamic_size` for the largest in the batch.
  std::vector<std::vector<int64_t>> padded_shapes{};
  /// A scalar for each tensor, or one for all numbers. With none: zeros and empty strings.
  std::vector<Tensor> padding_values{};
};

struct InterleaveOptions {
  /// The datasets that are open at once, and the elements that each gives in its turn.
  int64_t cycle_length = 4;
  int64_t block_length = 1;
};

struct StageStats {
  std::string name;
  int64_t elements = 0;
  /// Spent in the stage itself, summed over threads.
  double seconds = 0;
  /// The elements a second that it could give if nothing else held it up.
  double rate = 0;
  /// How full its buffer was on average, from 0 to 1, if it has one.
  std::optional<double> buffer_fill{};
};

struct Stats {
  /// Each after its inputs.
  std::vector<StageStats> stages;
  /// The name of the stage that takes longest, given the threads that it can use.
  std::string bottleneck;
  double elapsed_seconds = 0;
  /// How long the consumers have waited for elements.
  double waited_seconds = 0;
  /// The errors that `skip_errors` has passed over, and the messages of the first hundred.
  int64_t skipped = 0;
  std::vector<std::string> errors;
};

/// A table.
GRAPHJIT_API std::string to_string(const Stats &stats);
GRAPHJIT_API std::ostream &operator<<(std::ostream &out, const Stats &stats);

} // namespace graphjit::data
