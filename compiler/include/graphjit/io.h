// Files, records and encoded images.
//
// The functions of tensors run on the host, in a graph or at once. Each takes one string, or works
// on each of a tensor of them. Unused results cost nothing in a graph, and raise nothing.

#pragma once

#include <graphjit/spec.h>
#include <graphjit/strings.h>

#include <map>

namespace graphjit::detail {
/// The most bytes of a record, a line or a file that are read unless an option allows more.
inline constexpr int64_t default_max_bytes = int64_t{256} << 20;
} // namespace graphjit::detail

namespace graphjit::io {

/// The array in an IDX file, the format of MNIST, plain or gzipped. It is read now, also in a
/// trace.
GRAPHJIT_API Tensor read_idx(const std::string &path, Location where = {});
/// The same for NumPy's `.npy` format.
GRAPHJIT_API Tensor read_npy(const std::string &path, Location where = {});

struct ReadOptions {
  int64_t max_bytes = detail::default_max_bytes;
};

/// The contents of a file, read each time that the graph runs.
GRAPHJIT_API Tensor read_file(const Tensor &path, const ReadOptions &options = {},
                              Location where = {});
template <detail::Text T>
Tensor read_file(const T &path, const ReadOptions &options = {}, Location where = {}) {
  return read_file(asarray(path), options, where);
}

struct FeatureOptions {
  /// What a record that lacks the feature gives. A feature list takes any value to mean no steps.
  Tensor default_value{};
};

/// How to read one feature of a record.
struct Feature {
  /// One size may be `dynamic_size`; the feature is then empty if absent. Records hold strings,
  /// float32 and int64; another dtype is converted to from the one of its kind.
  Feature(std::vector<int64_t> shape, DType dtype, FeatureOptions options = {})
      : shape(std::move(shape)), dtype(dtype), default_value(std::move(options.default_value)) {}
  Feature(std::vector<int64_t> shape, DType dtype, const std::convertible_to<Tensor> auto &value)
      : Feature(std::move(shape), dtype, FeatureOptions{value}) {}

  std::vector<int64_t> shape;
  DType dtype;
  Tensor default_value;
};

using Features = std::map<std::string, Feature>;
using Example = std::map<std::string, Tensor>;

/// The features of a serialised `tf.train.Example`.
GRAPHJIT_API Example parse_example(const Tensor &record, const Features &features,
                                   Location where = {});
/// The context and the feature lists of a `tf.train.SequenceExample`. The shape of a list's feature
/// is that of one step. Steps of variable size are padded with zeros, and the key with ".lengths"
/// added has the number of values in each.
GRAPHJIT_API std::pair<Example, Example> parse_sequence_example(const Tensor &record,
                                                                const Features &context,
                                                                const Features &sequences,
                                                                Location where = {});
/// A `tf.train.Example` of concrete tensors, each flattened to strings, float32 or int64.
GRAPHJIT_API std::string serialize_example(const Example &features, Location where = {});

/// The bytes as a vector of little-endian numbers.
GRAPHJIT_API Tensor decode_raw(const Tensor &bytes, DType dtype, Location where = {});

struct ImageOptions {
  /// 1 for gray, 2 with alpha, 3 for RGB, 4 with alpha, or 0 for those of the image.
  int channels = 0;
  /// uint8 or uint16.
  DType dtype = uint8;
  /// 2, 4 or 8 decodes a JPEG that many times smaller, and much faster. Sizes round up.
  int ratio = 1;
  /// Whether to turn the image as its EXIF orientation says.
  bool exif_rotate = false;
  /// A larger image is refused before it is decoded.
  int64_t max_pixels = int64_t{1} << 27;
};

/// The pixels of a PNG or a JPEG, as height x width x channels.
GRAPHJIT_API Tensor decode_image(const Tensor &bytes, const ImageOptions &options = {},
                                 Location where = {});
Tensor decode_image(const Tensor &bytes, detail::Integer auto channels, Location where = {}) {
  return decode_image(bytes, {.channels = static_cast<int>(channels)}, where);
}

struct WriterOptions {
  /// "gzip", "zlib", or empty for none.
  std::string compression{};
};

/// Writes a file that TensorFlow reads. Any thread may use it. It is closed when it ends, but only
/// `close` can tell of an error.
class GRAPHJIT_API TFRecordWriter {
public:
  explicit TFRecordWriter(const std::string &path, const WriterOptions &options = {},
                          Location where = {});
  ~TFRecordWriter();
  TFRecordWriter(const TFRecordWriter &) = delete;
  TFRecordWriter &operator=(const TFRecordWriter &) = delete;

  void write(std::string_view record, Location where = {});
  void flush(Location where = {});
  void close(Location where = {});

private:
  struct State;
  std::unique_ptr<State> state_;
};

} // namespace graphjit::io
