// Whole files of arrays, and the writing of records.

#include <graphjit/io.h>

#include "compiler/frontend/Bridge.h"
#include "compiler/frontend/Primitives.h"
#include "runtime/core/Fork.h"
#include "runtime/formats/Example.h"
#include "runtime/formats/Npy.h"
#include "runtime/formats/TFRecord.h"

#include <mutex>

namespace graphjit::io {

using namespace detail;

static Tensor tensorFrom(absl::StatusOr<runtime::IdxArray> read, const std::string &path) {
  if (absl::IsResourceExhausted(read.status()))
    throw MemoryError("cannot read " + path + ": " + std::string(read.status().message()));
  auto array =
      std::make_shared<runtime::IdxArray>(valueOrRaise(std::move(read), "cannot read " + path));
  return Tensor::wrap(array->data.data(), array->shape, static_cast<DType>(array->dtype), array);
}

Tensor read_idx(const std::string &path, Location where) {
  OpScope scope("read_idx", where);
  return tensorFrom(runtime::readIdx(path), path);
}

Tensor read_npy(const std::string &path, Location where) {
  OpScope scope("read_npy", where);
  EagerScope eager;
  bool isTransposed = false;
  Tensor stored = tensorFrom(runtime::read_npy(path, isTransposed), path);
  return isTransposed ? stored.T() : stored;
}

std::string serialize_example(const Example &features, Location where) {
  OpScope scope("serialize_example", where);
  std::map<std::string, runtime::Feature> encoded;
  for (const auto &[key, x] : features) {
    runtime::Feature &feature = encoded[key];
    if (x.dtype() == string) {
      feature.kind = runtime::Feature::Kind::strings;
      for (std::string_view text : texts(x))
        feature.strings.emplace_back(text.data(), text.size());
    } else if (is_floating(x.dtype())) {
      feature.kind = runtime::Feature::Kind::floats;
      for (double value : x.to_vector<double>())
        if (std::isinf(feature.floats.emplace_back(static_cast<float>(value))) &&
            !std::isinf(value))
          throw ValueError(
              formatv("\"{0}\" has {1:e}, which is too large for a record's float32", key, value));
    } else {
      feature.kind = runtime::Feature::Kind::integers;
      llvm::copy(x.to_vector<int64_t>(), std::back_inserter(feature.integers));
      if (x.dtype() == uint64 &&
          llvm::any_of(feature.integers, [](int64_t value) { return value < 0; }))
        throw ValueError(
            formatv("\"{0}\" has a number that is too large for a record's int64", key));
    }
  }
  return runtime::serialize_example(encoded);
}

struct TFRecordWriter::State {
  void attempt(const auto &action) {
    if (!process.is_current())
      throw ValueError("the writer of " + path +
                       " was opened before this process was forked, and "
                       "is the parent's; write another file here");
    std::scoped_lock lock(mutex);
    if (absl::Status status = action(*writer); !status.ok())
      raise(status, "cannot write " + path);
  }

  std::string path;
  std::unique_ptr<runtime::TFRecordWriter> writer;
  std::mutex mutex{};
  runtime::Process process{};
};

TFRecordWriter::TFRecordWriter(const std::string &path, const WriterOptions &options,
                               Location where) {
  OpScope scope("TFRecordWriter", where);
  std::string name = llvm::StringRef(options.compression).lower();
  if (!name.empty() && name != "gzip" && name != "zlib")
    throw ValueError("there is no compression \"" + name + "\"; use \"gzip\" or \"zlib\"");
  using enum runtime::Compression;
  auto writer = runtime::TFRecordWriter::create(path, name.empty()     ? none
                                                      : name == "gzip" ? gzip
                                                                       : zlib);
  state_ = std::make_unique<State>(path, valueOrRaise(std::move(writer), "cannot write " + path));
}

TFRecordWriter::~TFRecordWriter() {
  // Closing would write to the parent's file.
  if (!state_->process.is_current())
    std::ignore = state_.release();
}

void TFRecordWriter::write(std::string_view record, Location where) {
  OpScope scope("write", where);
  state_->attempt([&](auto &writer) { return writer.write({record.data(), record.size()}); });
}

void TFRecordWriter::flush(Location where) {
  OpScope scope("flush", where);
  state_->attempt([](auto &writer) { return writer.flush(); });
}

void TFRecordWriter::close(Location where) {
  OpScope scope("close", where);
  if (state_->process.is_current())
    state_->attempt([](auto &writer) { return writer.close(); });
}

} // namespace graphjit::io
