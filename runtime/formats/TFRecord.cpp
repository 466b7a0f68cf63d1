#include "runtime/formats/TFRecord.h"

#include "runtime/formats/Checksum.h"

#include <absl/strings/str_cat.h>
#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <bit>
#include <cstring>
#include <utility>

namespace graphjit::runtime {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr size_t length_bytes = 8;
constexpr size_t checksum_bytes = 4;
constexpr size_t header_bytes = length_bytes + checksum_bytes;

uint32_t checksum(absl::string_view bytes) { return std::rotr(crc32c(bytes), 15) + 0xA282EAD8; }

template <typename T>
T load(const char *bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

/// Whether `count` bytes are followed by their checksum.
bool is_intact(const char *bytes, size_t count) {
  return checksum({bytes, count}) == load<uint32_t>(bytes + count);
}

absl::Status cut_short(const Input &input, size_t present, uint64_t needed, const char *part) {
  if (!input.status().ok())
    return input.status();
  return absl::DataLossError(absl::StrCat("the file is cut short: it has ", present, " of the ",
                                          needed, " bytes of the record", part));
}

/// Steps from a damaged header to the next intact one. If the bytes between end in their own
/// checksum, they were one record.
Loss skip_damage(Input &input, uint64_t max_bytes) {
  for (size_t next = header_bytes + checksum_bytes;
       next - header_bytes - checksum_bytes <= max_bytes; ++next) {
    absl::string_view bytes = input.peek(next + header_bytes);
    bool is_last = bytes.size() == next && input.status().ok();
    if (bytes.size() < next)
      break;
    bool is_header = bytes.size() >= next + header_bytes &&
                     load<uint64_t>(&bytes[next]) <= max_bytes &&
                     is_intact(&bytes[next], length_bytes);
    if (is_header || is_last) {
      input.consume(next);
      return is_intact(&bytes[header_bytes], next - header_bytes - checksum_bytes)
                 ? Loss::one_record
                 : Loss::some_records;
    }
  }
  return Loss::rest_of_file;
}

} // namespace

absl::StatusOr<Input> open_tfrecords(const std::string &path) {
  absl::StatusOr<Input> input = Input::open(path);
  // The length of a first record can look like the start of a compressed stream.
  if (input.ok())
    if (absl::string_view start = input->peek(header_bytes);
        start.size() < header_bytes || !is_intact(start.data(), length_bytes))
      input->decompress_if_compressed();
  return input;
}

absl::StatusOr<bool> read_tfrecord(Input &input, int64_t max_bytes, absl::string_view &record,
                                   Loss &loss) {
  loss = Loss::rest_of_file;
  absl::string_view bytes = input.peek(header_bytes);
  if (bytes.empty() && input.status().ok())
    return false;
  if (bytes.size() < header_bytes)
    return cut_short(input, bytes.size(), header_bytes, "'s header");
  if (!is_intact(bytes.data(), length_bytes)) {
    bool is_first = input.offset() == 0;
    loss = skip_damage(input, max_bytes);
    return absl::DataLossError(
        absl::StrCat("the checksum of the record's length is wrong",
                     is_first && loss != Loss::one_record ? "; this may be no TFRecord file" : ""));
  }

  auto length = load<uint64_t>(bytes.data());
  if (std::cmp_greater(length, max_bytes)) {
    if (std::in_range<int64_t>(length) && input.skip(static_cast<int64_t>(length)) &&
        input.skip(header_bytes + checksum_bytes))
      loss = Loss::one_record;
    return absl::InvalidArgumentError(absl::StrCat(
        "the record has ", length, " bytes, more than max_bytes, which is ", max_bytes));
  }
  size_t total = header_bytes + length + checksum_bytes;
  bytes = input.peek(total);
  if (bytes.size() < total)
    return cut_short(input, bytes.size(), total, "");
  input.consume(total);
  record = bytes.substr(header_bytes, length);
  if (is_intact(record.data(), length))
    return true;
  loss = Loss::one_record;
  return absl::DataLossError("the checksum of the record is wrong");
}

absl::StatusOr<std::unique_ptr<TFRecordWriter>> TFRecordWriter::create(const std::string &path,
                                                                       Compression compression) {
  std::FILE *file = std::fopen(path.c_str(), "wbe");
  if (!file)
    return errno == ENOENT ? absl::NotFoundError("no such folder") : last_system_error();
  std::unique_ptr<TFRecordWriter> writer(new TFRecordWriter(file));
  // The child of a fork would write what stdio's buffer holds once more when it exits.
  if (std::setvbuf(file, nullptr, _IONBF, 0) != 0)
    return last_system_error();
  if (compression != Compression::none) {
    constexpr int gzip_wrapper = 16;
    constexpr int memory_level = 8;
    auto stream = std::make_unique<z_stream>();
    if (deflateInit2(stream.get(), Z_DEFAULT_COMPRESSION, Z_DEFLATED,
                     MAX_WBITS + (compression == Compression::gzip ? gzip_wrapper : 0),
                     memory_level, Z_DEFAULT_STRATEGY) != Z_OK)
      return absl::ResourceExhaustedError("out of memory");
    writer->deflater = std::move(stream);
  }
  return writer;
}

TFRecordWriter::TFRecordWriter(std::FILE *file) : file(file) {}

TFRecordWriter::~TFRecordWriter() { close().IgnoreError(); }

absl::Status TFRecordWriter::drain(size_t least) {
  if (pending.size() < least)
    return absl::OkStatus();
  bool is_written = std::fwrite(pending.data(), 1, pending.size(), file) == pending.size();
  pending.clear();
  return is_written ? absl::OkStatus() : last_system_error();
}

absl::Status TFRecordWriter::append(absl::string_view bytes, int mode) {
  constexpr size_t buffer_bytes = 64 << 10;
  if (!file)
    return absl::FailedPreconditionError("the writer is closed");
  if (deflater)
    compress(bytes, mode);
  else
    pending.append(bytes.data(), bytes.size());
  return drain(mode == Z_NO_FLUSH ? buffer_bytes : 0);
}

void TFRecordWriter::compress(absl::string_view bytes, int mode) {
  std::array<Bytef, 16384> packed;
  do {
    size_t step = std::min(bytes.size(), packed.size());
    deflater->next_in = reinterpret_cast<const Bytef *>(bytes.data());
    deflater->avail_in = step;
    deflater->next_out = packed.data();
    deflater->avail_out = packed.size();
    deflate(deflater.get(), mode);
    bytes.remove_prefix(step - deflater->avail_in);
    pending.append(packed.begin(), packed.end() - deflater->avail_out);
  } while (!bytes.empty() || deflater->avail_out == 0);
}

std::string frame_tfrecord(absl::string_view record) {
  auto bytes_of = [](const auto &value) {
    return absl::string_view(reinterpret_cast<const char *>(&value), sizeof value);
  };
  uint64_t length = record.size();
  return absl::StrCat(bytes_of(length), bytes_of(checksum(bytes_of(length))), record,
                      bytes_of(checksum(record)));
}

absl::Status TFRecordWriter::write(absl::string_view record) {
  return append(frame_tfrecord(record), Z_NO_FLUSH);
}

absl::Status TFRecordWriter::flush() { return append({}, Z_SYNC_FLUSH); }

absl::Status TFRecordWriter::close() {
  if (!file)
    return absl::OkStatus();
  absl::Status status = append({}, Z_FINISH);
  if (deflater)
    deflateEnd(deflater.get());
  if (std::fclose(std::exchange(file, nullptr)) != 0)
    status.Update(last_system_error());
  return status;
}

} // namespace graphjit::runtime
