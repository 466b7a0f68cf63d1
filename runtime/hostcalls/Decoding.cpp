// The host functions of strings, files, records and images.

#include "runtime/formats/Input.h"
#include "runtime/formats/Resize.h"
#include "runtime/hostcalls/Host.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

namespace graphjit::runtime {
namespace {

Failure refuse(const auto &...parts) {
  return fail(error_of(absl::InvalidArgumentError(absl::StrCat(parts...))));
}

Dims dims_of(const gj_tensor &tensor) { return {tensor.shape, tensor.shape + tensor.rank}; }

/// The file that a string was read from, or nothing.
absl::string_view file_of(const gj_handle *text) {
  return text ? text_of(static_cast<const String *>(text)->file.get()) : "";
}

const char *name_of(Feature::Kind kind) {
  return kind == Feature::Kind::strings  ? "string"
         : kind == Feature::Kind::floats ? "float32"
                                         : "int64";
}

/// What the values of a feature must be, and where they go.
struct FeatureType {
  /// Works out the size that is variable, if one is, from the longest of `steps`.
  Failure fit(absl::Span<const Feature> steps) {
    auto variable = std::ranges::find(shape, -1);
    int64_t unit = 1;
    for (int64_t size : shape)
      unit *= size < 0 ? 1 : size;
    int64_t longest = 0;
    for (const Feature &step : steps) {
      auto count = static_cast<int64_t>(step.size());
      // A writer cannot always tell the kind of an empty list.
      if (step.kind != kind && count > 0)
        return refuse("the feature \"", key, "\" holds ", name_of(step.kind), ", not ",
                      name_of(kind));
      if (variable == shape.end() || unit == 0 ? count != unit : count % unit != 0)
        return refuse("the feature \"", key, "\" has ", count, " values, which do not make ",
                      name_of(kind), "[", absl::StrJoin(shape, ", "), "]");
      longest = std::max(longest, count);
    }
    if (variable != shape.end())
      *variable = unit == 0 ? 0 : longest / unit;
    stride = variable == shape.end() ? unit : longest;
    return nullptr;
  }

  absl::string_view key;
  Feature::Kind kind;
  /// Of one step.
  Dims shape;
  int64_t stride = 0;
};

} // namespace

Failure HostCall::equal_strings() const {
  if (dims_of(inputs[0]) != dims_of(inputs[1]))
    return refuse("the shapes (", absl::StrJoin(dims_of(inputs[0]), ", "), ") and (",
                  absl::StrJoin(dims_of(inputs[1]), ", "), ") differ");
  std::ranges::transform(handles_in(inputs[0]), handles_in(inputs[1]),
                         static_cast<bool *>(allocate(0, dims_of(inputs[0]))), std::equal_to(),
                         text_of, text_of);
  return nullptr;
}

Failure HostCall::read_file() const {
  std::string path(text_of(handle(0)));
  int64_t max_bytes = integer(1);
  absl::StatusOr<Input> input = Input::open(path);
  if (!input.ok())
    return fail(error_of(input.status(), path));
  // A pipe or a device does not tell its size beforehand.
  struct stat facts{};
  stat(path.c_str(), &facts);
  absl::string_view contents =
      facts.st_size > max_bytes ? "" : input->peek(static_cast<size_t>(max_bytes) + 1);
  if (std::max<int64_t>(facts.st_size, std::ssize(contents)) > max_bytes)
    return refuse(path, ": the file is larger than max_bytes, which is ", max_bytes);
  if (!input->status().ok())
    return fail(error_of(input->status(), path));
  *static_cast<const gj_handle **>(allocate(0, {})) =
      keep(String::copy_of(contents, static_cast<const String *>(handle(0))));
  return nullptr;
}

absl::Status HostCall::find_feature(ExamplePart part, absl::string_view key,
                                    const ExampleEntry *&entry) const {
  auto &[record, parsed_part, entries] = host.parsed;
  if (!record || record.get() != handle(0) || parsed_part != part) {
    constexpr size_t usual_entries = 8;
    record = {};
    entries.clear();
    entries.reserve(usual_entries);
    if (absl::Status status = list_entries(text_of(handle(0)), part, entries); !status.ok())
      return status;
    record = Object::of(handle(0));
    parsed_part = part;
  }
  for (const ExampleEntry &each : entries)
    if (each.key == key)
      entry = &each;
  return absl::OkStatus();
}

Failure HostCall::parse_feature() const {
  size_t settings = inputs.size() - 3;
  const gj_tensor *fallback = settings > 1 ? &inputs[1] : nullptr;
  bool is_list = results.size() > 1;
  bool is_optional = integer(settings + 1) != 0;
  gj_dtype dtype = this->dtype(0);
  Dims shape = dims_of(results[0]);
  FeatureType type{bytes(settings),
                   dtype == GJ_STRING    ? Feature::Kind::strings
                   : dtype == GJ_FLOAT32 ? Feature::Kind::floats
                                         : Feature::Kind::integers,
                   Dims(shape.begin() + (is_list ? 1 : 0), shape.end())};

  const ExampleEntry *entry = nullptr;
  absl::Status status =
      find_feature(is_list ? ExamplePart::feature_lists : ExamplePart::features, type.key, entry);
  Feature single;
  std::vector<Feature> list;
  if (entry)
    status = is_list ? parse_feature_list(entry->encoded, list)
                     : runtime::parse_feature(entry->encoded, single);
  if (!status.ok())
    return fail(error_of(status, file_of(handle(0))));

  bool is_absent = is_list ? !entry : single.kind == Feature::Kind::none;
  if (is_absent && fallback) {
    std::memcpy(allocate(0, dims_of(*fallback)), fallback->data, byte_count(*fallback));
    return nullptr;
  }
  if (is_absent && !is_optional) {
    auto quote = [](std::string *out, const ExampleEntry &each) {
      absl::StrAppend(out, "\"", each.key, "\"");
    };
    return refuse("the feature \"", type.key, "\" is missing and has no default; the record has [",
                  absl::StrJoin(host.parsed.entries, ", ", quote), "]");
  }

  absl::Span<const Feature> steps = is_list ? absl::MakeConstSpan(list) : absl::Span(&single, 1);
  if (Failure failure = type.fit(steps))
    return failure;
  shape = type.shape;
  if (is_list)
    shape.insert(shape.begin(), std::ssize(steps));
  auto *out = static_cast<char *>(allocate(0, shape));
  std::memset(out, 0, byte_count(results[0]));
  for (const Feature &step : steps) {
    std::ranges::copy(step.floats, reinterpret_cast<float *>(out));
    std::ranges::copy(step.integers, reinterpret_cast<int64_t *>(out));
    std::ranges::transform(step.strings, reinterpret_cast<const gj_handle **>(out),
                           [&](absl::string_view text) { return keep(String::copy_of(text)); });
    out += type.stride * element_bytes(dtype);
  }
  if (is_list)
    std::ranges::transform(steps, static_cast<int64_t *>(allocate(1, {std::ssize(steps)})),
                           &Feature::size);
  return nullptr;
}

Failure HostCall::decode_raw() const {
  absl::string_view text = text_of(handle(0));
  int64_t width = element_bytes(results[0].dtype);
  if (std::ssize(text) % width != 0)
    return refuse(text.size(), " bytes are no whole number of ",
                  ArrayType{results[0].dtype, {-1}}.str());
  std::memcpy(allocate(0, {std::ssize(text) / width}), text.data(), text.size());
  return nullptr;
}

Failure HostCall::decode_image() const {
  DecodeOptions options{.channels = std::max<int64_t>(results[0].shape[2], 0),
                        .wide = results[0].dtype == GJ_UINT16,
                        .ratio = integer(1),
                        .orient = integer(2) != 0,
                        .max_pixels = integer(3)};
  absl::Status status =
      runtime::decode_image(text_of(handle(0)), options, [&](const ImageShape &shape) {
        return allocate(0, {shape.height, shape.width, shape.channels});
      });
  return status.ok() ? nullptr : fail(error_of(status, file_of(handle(0))));
}

Failure HostCall::resize() const {
  const gj_tensor &images = inputs[0];
  const int64_t *last = images.shape + images.rank - 3;
  ImageShape source{last[0], last[1], last[2]};
  int64_t height = integer(1);
  int64_t width = integer(2);
  Dims shape = dims_of(images);
  shape.end()[-3] = height;
  shape.end()[-2] = width;
  if (std::min({source.height, source.width, height, width}) < 1 ||
      !ArrayType{GJ_FLOAT32, dims_of(results[0])}.admits(GJ_FLOAT32, shape))
    return refuse("cannot make ", height, " x ", width, " pixels from ", source.height, " x ",
                  source.width);

  auto *out = static_cast<float *>(allocate(0, shape));
  auto resize_each = [&](const auto *in) {
    for (const auto *end = in + element_count(images); in != end;
         in += source.height * source.width * source.channels) {
      resize_bilinear(in, source, out, height, width, integer(3) != 0);
      out += height * width * source.channels;
    }
  };
  if (images.dtype == GJ_UINT8)
    resize_each(static_cast<const uint8_t *>(images.data));
  else
    resize_each(static_cast<const float *>(images.data));
  return nullptr;
}

} // namespace graphjit::runtime
