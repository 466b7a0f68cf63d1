#include "runtime/data/Archive.h"

#include "runtime/core/Extent.h"
#include "runtime/formats/Checksum.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <cstring>

namespace graphjit::runtime {
namespace {

constexpr absl::string_view magic = "\x89GJITER\n";
constexpr int64_t format_version = 1;

} // namespace

void Archive::require(bool holds) {
  if (!holds)
    throw Refusal{"the state is damaged or cut short"};
}

Archive::Archive(absl::string_view state) : loading(true), unread(state) {
  if (!absl::ConsumePrefix(&unread, magic))
    throw Refusal{"these bytes are not the state of an iterator"};
  int64_t version = 0;
  number(version);
  if (version != format_version)
    throw Refusal{absl::StrCat("the state has format version ", version,
                               ", and this graphjit reads version ", format_version)};
  int64_t checksum = 0;
  number(checksum);
  require(checksum == crc32c(unread));
}

std::string Archive::finish() const {
  Archive header;
  for (int64_t field : {format_version, int64_t{crc32c(saved)}})
    header.number(field);
  return absl::StrCat(magic, header.saved, saved);
}

void Archive::bytes(char *data, int64_t size) {
  if (!loading) {
    saved.append(data, size);
    return;
  }
  require(size <= room());
  std::memcpy(data, unread.data(), size);
  unread.remove_prefix(size);
}

void Archive::count(int64_t &value, int64_t limit) {
  number(value);
  require(value >= 0 && value <= limit);
}

void Archive::text(std::string &value) {
  int64_t size = std::ssize(value);
  count(size, room());
  value.resize(size);
  bytes(value.data(), size);
}

void Archive::array(Array &array, const ArrayType &type) {
  Dims shape = loading ? type.dims : array.shape();
  for (int64_t &size : shape)
    number(size);
  int64_t size = checked_byte_count(type.dtype, shape);
  require(size >= 0 && size <= room() && type.admits(type.dtype, shape));
  if (loading)
    array = Array(type.dtype, shape);
  if (type.dtype != GJ_STRING) {
    bytes(array.data(), size);
    require(type.dtype != GJ_BOOL ||
            std::none_of(array.data(), array.data() + size, [](char flag) { return flag & ~1; }));
    return;
  }

  std::vector<Ref<const String>> loaded;
  for (const gj_handle *&handle : handles_in(array.view())) {
    std::string value(loading ? "" : text_of(handle));
    text(value);
    if (loading)
      handle = loaded.emplace_back(String::copy_of(value)).get();
  }
  if (loading)
    array.keep_objects();
}

void Archive::item(Item &item, const ElementType &type) {
  std::string file(text_of(item.origin.file.get()));
  text(file);
  if (loading && !file.empty())
    item.origin.file = String::copy_of(file);
  number(item.origin.number);
  number(item.origin.offset);
  number(item.origin.is_line);
  number(item.key);

  Error error = item.failure ? *item.failure : Error{GJ_OK};
  number(error.status);
  require(error.status >= GJ_OK && error.status <= GJ_UNSUPPORTED);
  if (error.status != GJ_OK) {
    text(error.message);
    number(error.is_skippable);
    number(error.holds_place);
    item.failure = fail(std::move(error));
    return;
  }
  item.parts.resize(type.size());
  for (size_t part = 0; part < type.size(); ++part)
    array(item.parts[part], type[part]);
}

} // namespace graphjit::runtime
