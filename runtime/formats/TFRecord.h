// TFRecord files. A record is its length as 8 bytes, a checksum of those, the payload, and a
// checksum of that. The whole file may be wrapped in gzip or zlib.

#pragma once

#include "runtime/formats/Input.h"

#include <cstdio>

struct z_stream_s;

namespace graphjit::runtime {

/// Opens a file of records, and recognises its compression.
absl::StatusOr<Input> open_tfrecords(const std::string &path);

/// How much a failed read has cost.
enum class Loss : uint8_t {
  one_record,
  /// The input is at the next intact record, but there is no telling how many came before it.
  some_records,
  rest_of_file,
};

/// Reads the next record, which is valid until `input` is used again. False at the end.
absl::StatusOr<bool> read_tfrecord(Input &input, int64_t max_bytes, absl::string_view &record,
                                   Loss &loss);

/// `record` with its length and its checksums.
std::string frame_tfrecord(absl::string_view record);

enum class Compression : uint8_t { none, gzip, zlib };

class TFRecordWriter {
public:
  static absl::StatusOr<std::unique_ptr<TFRecordWriter>> create(const std::string &path,
                                                                Compression compression);
  /// Closes the file, with nobody to tell of an error.
  ~TFRecordWriter();

  absl::Status write(absl::string_view record);
  /// Hands all records so far to the system.
  absl::Status flush();
  absl::Status close();

private:
  explicit TFRecordWriter(std::FILE *file);
  /// `mode` is zlib's flush mode.
  absl::Status append(absl::string_view bytes, int mode);
  void compress(absl::string_view bytes, int mode);
  /// Writes what is pending, if that is at least `least` bytes.
  absl::Status drain(size_t least);

  std::FILE *file;
  std::string pending;
  std::unique_ptr<z_stream_s> deflater;
};

} // namespace graphjit::runtime
