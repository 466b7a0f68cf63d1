#include "runtime/formats/Safetensors.h"

#include "runtime/Limits.h"
#include "runtime/core/Extent.h"
#include "runtime/formats/Checksum.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstring>

namespace graphjit::runtime {
namespace {

using Json = nlohmann::json;

constexpr int format_version = 1;
constexpr size_t length_bytes = 8;
constexpr size_t max_header_bytes = 100'000'000;
constexpr const char *metadata_key = "__metadata__";

/// In the order of `gj_dtype`.
constexpr std::array<absl::string_view, 13> dtype_names{
    "BOOL", "I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64", "F16", "BF16", "F32", "F64"};

// Our headers start with these, the version between them, and then the checksum of all that follows
// it. A tool that changes a tensor may well keep the metadata, but writes it without the spaces,
// and the stale checksum then does not count.
constexpr absl::string_view before_version = R"({"__metadata__": {"graphjit.version": ")";
constexpr absl::string_view before_checksum = R"(", "graphjit.crc32c": ")";
constexpr size_t checksum_digits = 8;

std::string own_opening() { return absl::StrCat(before_version, format_version, before_checksum); }

std::string in_hex(uint32_t checksum) { return absl::StrCat(absl::Hex(checksum, absl::kZeroPad8)); }

/// Ends the parsing of a file.
struct Refusal {
  std::string reason;
};

template <typename... Parts>
[[noreturn]] void refuse(const Parts &...parts) {
  throw Refusal{absl::StrCat(parts...)};
}

/// The version that `file` starts with, if it is ours, and otherwise 0.
int version_of(absl::string_view file) {
  file.remove_prefix(std::min(file.size(), length_bytes));
  if (!absl::StartsWith(file, before_version))
    return 0;
  file.remove_prefix(before_version.size());
  int version = 0;
  return absl::SimpleAtoi(file.substr(0, file.find('"')), &version) ? version : 0;
}

/// The parser does not recurse. Of two equal names it keeps one, which leaves bytes of no tensor.
Json parse_header(absl::string_view text) {
  Json header = Json::parse(text.begin(), text.end(), nullptr, /*allow_exceptions=*/false);
  if (!header.is_object())
    refuse("the file is damaged: its header is no JSON object");
  return header;
}

std::vector<int64_t> sizes_in(const Json &entry, const char *key, const std::string &name) {
  auto is_size = [](const Json &size) {
    return size.is_number_unsigned() && size.get<uint64_t>() <= INT64_MAX;
  };
  auto found = entry.find(key);
  if (found == entry.end() || !found->is_array() || !limits::rank.admits(found->size()) ||
      !std::all_of(found->begin(), found->end(), is_size))
    refuse("`", name, "` has no valid ", key);
  return found->get<std::vector<int64_t>>();
}

StoredTensor parse_entry(const std::string &name, const Json &entry, absl::string_view data) {
  auto dtype = entry.find("dtype");
  if (dtype == entry.end() || !dtype->is_string())
    refuse("`", name, "` has no valid dtype");
  const auto *known = std::ranges::find(dtype_names, absl::string_view(dtype->get<std::string>()));
  if (known == dtype_names.end())
    refuse("`", name, "` has the dtype ", dtype->dump(), ", which graphjit does not have");
  StoredTensor tensor{
      static_cast<gj_dtype>(known - dtype_names.begin()), sizes_in(entry, "shape", name), {}};

  int64_t bytes = checked_byte_count(tensor.dtype, tensor.shape);
  if (bytes < 0)
    refuse("the shape of `", name, "` overflows");
  std::vector<int64_t> offsets = sizes_in(entry, "data_offsets", name);
  if (offsets.size() != 2 || offsets[1] - offsets[0] != bytes)
    refuse("the offsets of `", name, "` do not span the ", bytes, " bytes of its shape");
  if (offsets[1] > std::ssize(data))
    refuse("the file is cut short: `", name, "` ends at byte ", offsets[1],
           " of its data, which has ", data.size());
  tensor.bytes = data.substr(offsets[0], bytes);
  return tensor;
}

/// The format has each byte belong to exactly one tensor.
void check_coverage(const StoredTensors &tensors, absl::string_view data) {
  std::vector<std::pair<const char *, size_t>> spans{{data.data() + data.size(), 0}};
  for (const auto &[name, tensor] : tensors)
    spans.emplace_back(tensor.bytes.data(), tensor.bytes.size());
  std::ranges::sort(spans);
  const char *end = data.data();
  for (auto [begin, size] : spans) {
    if (begin != end)
      refuse("the file is damaged: ",
             begin < end ? "tensors overlap" : "some bytes are of no tensor");
    end += size;
  }
}

StoredTensors parse(absl::string_view file) {
  if (version_of(file) > format_version)
    refuse("the file is from a newer release");
  uint64_t length = 0;
  if (file.size() <= length_bytes)
    refuse("the file is cut short: it has ", file.size(), " bytes");
  std::memcpy(&length, file.data(), length_bytes);
  absl::string_view rest = file.substr(length_bytes);
  if (length > max_header_bytes || rest.front() != '{')
    refuse("the file is damaged, or is no safetensors file");
  if (length > rest.size())
    refuse("the file is cut short: it has ", rest.size(), " of the ", length,
           " bytes of its header");

  Json header = parse_header(rest.substr(0, length));
  absl::string_view data = rest.substr(length);
  StoredTensors tensors;
  for (const auto &[name, entry] : header.get_ref<const Json::object_t &>())
    if (name != metadata_key)
      tensors.emplace(name, parse_entry(name, entry, data));
  check_coverage(tensors, data);

  if (std::string opening = own_opening(); absl::StartsWith(rest, opening)) {
    absl::string_view checksum = rest.substr(opening.size(), checksum_digits);
    if (checksum != in_hex(crc32c(rest.substr(opening.size() + checksum.size()))))
      refuse("the file is damaged: its checksum does not match");
  }
  for (const auto &[name, tensor] : tensors)
    if (tensor.dtype == GJ_BOOL && std::ranges::any_of(tensor.bytes, [](char c) { return c & ~1; }))
      refuse("`", name, "` has a boolean that is neither 0 nor 1");
  return tensors;
}

} // namespace

std::vector<absl::string_view> SafetensorsImage::pieces() const {
  std::vector<absl::string_view> all{header};
  all.insert(all.end(), elements.begin(), elements.end());
  return all;
}

absl::StatusOr<SafetensorsImage> lay_out_safetensors(const StoredTensors &tensors) {
  if (tensors.contains(metadata_key))
    return absl::InvalidArgumentError(absl::StrCat("the name ", metadata_key, " is reserved"));
  SafetensorsImage image;
  std::string entries = "\"}";
  size_t offset = 0;
  // The widest go first, so that each is aligned for a reader that maps the file.
  for (int64_t width : {8, 4, 2, 1}) {
    for (const auto &[name, tensor] : tensors) {
      if (element_bytes(tensor.dtype) != width)
        continue;
      Json entry{{"dtype", std::string(dtype_names[tensor.dtype])},
                 {"shape", tensor.shape},
                 {"data_offsets", {offset, offset + tensor.bytes.size()}}};
      try {
        absl::StrAppend(&entries, ",", Json(name).dump(), ":", entry.dump());
      } catch (const Json::type_error &) {
        return absl::InvalidArgumentError(absl::StrCat("the name `", name, "` is not UTF-8"));
      }
      offset += tensor.bytes.size();
      image.elements.push_back(tensor.bytes);
    }
  }
  entries += "}";
  std::string opening = own_opening();
  while ((opening.size() + checksum_digits + entries.size()) % 8 != 0)
    entries += ' ';

  uint32_t checksum = crc32c(entries);
  for (absl::string_view bytes : image.elements)
    checksum = crc32c(bytes, checksum);
  uint64_t length = opening.size() + checksum_digits + entries.size();
  if (length > max_header_bytes)
    return absl::InvalidArgumentError("the names take more than the 100 MB that a header may have");
  image.header = absl::StrCat(absl::string_view(reinterpret_cast<char *>(&length), length_bytes),
                              opening, in_hex(checksum), entries);
  return image;
}

absl::StatusOr<StoredTensors> parse_safetensors(absl::string_view file) {
  try {
    return parse(file);
  } catch (Refusal &refusal) {
    if (int version = version_of(file))
      absl::StrAppend(&refusal.reason, " (it has format version ", version,
                      ", and this graphjit reads up to version ", format_version, ")");
    return absl::DataLossError(refusal.reason);
  }
}

} // namespace graphjit::runtime
