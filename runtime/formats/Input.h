// The bytes of a file, read once from front to back.

#pragma once

#include "runtime/formats/Checksum.h"

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>

#include <memory>
#include <string>

namespace graphjit::runtime {

/// The most bytes that a record, a line or a whole file may have, unless the user says otherwise.
inline constexpr int64_t default_max_bytes = int64_t{256} << 20;

/// A buffer that grows with the bytes that are really there, whatever is asked for. A failure shows
/// as an early end, so all that comes before it can be read.
class Input {
public:
  class Source;

  /// A missing file gives `NotFound`.
  static absl::StatusOr<Input> open(const std::string &path);
  /// The text of a plain or compressed file as UTF-8, with no byte order mark. With no `encoding`,
  /// UTF-16 and UTF-32 are recognised and anything else is taken as it is.
  static absl::StatusOr<Input> open_text(const std::string &path, const std::string &encoding = "");
  Input(Input &&) noexcept;
  Input &operator=(Input &&) noexcept;
  ~Input();

  /// Unwraps gzip or zlib from here on, if that is what comes next. Joined streams are all read.
  void decompress_if_compressed();

  /// All that is buffered, which is at least `count` bytes unless the input ends first. It is valid
  /// until the next `peek`.
  absl::string_view peek(size_t count) {
    if (end - begin < count)
      fill(count);
    return {buffer.get() + begin, end - begin};
  }
  /// Steps over bytes that have been peeked at.
  void consume(size_t count) {
    if (is_summed && count > 0) {
      sum = crc32c({buffer.get() + begin, count}, sum);
      last = buffer[begin + count - 1];
    }
    begin += count;
    consumed += static_cast<int64_t>(count);
  }
  /// Steps over any bytes. False if the input ends first.
  bool skip(int64_t count);

  /// The bytes consumed, after any decompression and transcoding.
  int64_t offset() const { return consumed; }
  void start_checksum() { is_summed = true; }
  /// Of the bytes consumed since `start_checksum`.
  uint32_t checksum() const { return sum; }
  /// Whether those end with a line break.
  bool is_after_line() const { return last == '\n' || last == '\r'; }
  /// Why the input ended, if not at its proper end.
  const absl::Status &status() const { return failure; }

private:
  explicit Input(std::unique_ptr<Source> source);
  void fill(size_t count);

  /// Null after the end.
  std::unique_ptr<Source> source;
  std::unique_ptr<char[]> buffer;
  size_t capacity = 0;
  size_t begin = 0;
  size_t end = 0;
  int64_t consumed = 0;
  bool is_summed = false;
  uint32_t sum = 0;
  char last = 0;
  absl::Status failure;
};

/// Reads up to the next LF, CRLF or CR, which is dropped. False at the end.
absl::StatusOr<bool> read_line(Input &input, int64_t max_bytes, absl::string_view &line);

/// What `errno` says.
absl::Status last_system_error();

} // namespace graphjit::runtime
