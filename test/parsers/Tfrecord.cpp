// Files of records: as they are, with their checksums put right, and compressed.

#include "runtime/formats/TFRecord.h"
#include "test/parsers/Target.h"

#include <cstring>

namespace graphjit::parsers {
namespace {

using namespace runtime;

constexpr int64_t max_bytes = 1000;
constexpr size_t header_bytes = 12;
constexpr size_t framing_bytes = 16;

/// The intact records of `contents` in their frames, and a mark for each loss.
std::string read_all(absl::string_view contents) {
  File file(contents);
  Input input = open_tfrecords(file.path()).value();
  std::string found;
  while (true) {
    int64_t before = input.offset();
    absl::string_view record;
    Loss loss{};
    absl::StatusOr<bool> more = read_tfrecord(input, max_bytes, record, loss);
    if (more.ok() && !*more)
      return found;
    found += more.ok() ? frame_tfrecord(record) : std::to_string(static_cast<int>(loss));
    if (!more.ok() && loss == Loss::rest_of_file)
      return found;
    require(input.offset() > before);
  }
}

/// A valid file, whose records are cut from `input` by the lengths that it has.
std::string reframe(absl::string_view input) {
  std::string file;
  while (input.size() >= framing_bytes) {
    uint64_t length = 0;
    std::memcpy(&length, input.data(), sizeof length);
    absl::string_view record = input.substr(header_bytes, length % (max_bytes + 1));
    file += frame_tfrecord(record);
    input.remove_prefix(std::min(input.size(), record.size() + framing_bytes));
  }
  return file;
}

} // namespace

void try_input(absl::string_view input) {
  read_all(input);
  std::string valid = reframe(input);
  require(read_all(valid) == valid);

  // Compression changes neither what is read nor what is lost, also in two joined streams.
  std::string damaged = frame_tfrecord("first") + std::string(input);
  size_t half = damaged.size() / 2;
  require(read_all(gzip(damaged.substr(0, half)) + gzip(damaged.substr(half))) ==
          read_all(damaged));
}

} // namespace graphjit::parsers
