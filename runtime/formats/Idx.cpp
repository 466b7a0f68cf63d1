#include "runtime/formats/Idx.h"

#include "runtime/core/Extent.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <memory>
#include <new>
#include <system_error>

namespace graphjit::runtime {
namespace {

using Bytes = std::vector<std::byte>;

struct ElementType {
  uint8_t code;
  gj_dtype dtype;
  int64_t width;
};

constexpr std::array<ElementType, 6> kElementTypes{{{0x08, GJ_UINT8, 1},
                                                    {0x09, GJ_INT8, 1},
                                                    {0x0B, GJ_INT16, 2},
                                                    {0x0C, GJ_INT32, 4},
                                                    {0x0D, GJ_FLOAT32, 4},
                                                    {0x0E, GJ_FLOAT64, 8}}};

std::string describeErrno() { return std::generic_category().message(errno); }

/// The next `count` bytes, or fewer at the end of the file.
absl::StatusOr<Bytes> readUpTo(gzFile file, int64_t count) {
  constexpr int64_t kChunk = int64_t{1} << 20;
  Bytes bytes;
  while (std::ssize(bytes) < count) {
    int64_t held = std::ssize(bytes);
    int64_t wanted = std::min(kChunk, count - held);
    bytes.resize(held + wanted);
    int got = gzread(file, bytes.data() + held, static_cast<unsigned>(wanted));
    int code = Z_OK;
    gzerror(file, &code);
    if (code == Z_ERRNO)
      return absl::FailedPreconditionError(describeErrno());
    if (code == Z_BUF_ERROR)
      return absl::InvalidArgumentError("the gzip stream is cut short; fetch the file again");
    if (code != Z_OK)
      return absl::InvalidArgumentError("the gzip stream is damaged; fetch the file again");
    bytes.resize(held + got);
    if (got < wanted)
      break;
  }
  return bytes;
}

absl::StatusOr<Bytes> readExactly(gzFile file, int64_t count, const std::string &what) {
  absl::StatusOr<Bytes> bytes = readUpTo(file, count);
  if (bytes.ok() && std::ssize(*bytes) < count)
    return absl::InvalidArgumentError(absl::StrCat("the file is cut short: it has ", bytes->size(),
                                                   " of the ", count, " bytes of ", what));
  return bytes;
}

int64_t bigEndian32(const std::byte *bytes) {
  int64_t value = 0;
  for (int i = 0; i < 4; ++i)
    value = value << 8 | std::to_integer<int64_t>(bytes[i]);
  return value;
}

void toHostOrder(Bytes &data, int64_t width) {
  if (std::endian::native == std::endian::big || width == 1)
    return;
  for (auto element = data.begin(); element != data.end(); element += width)
    std::reverse(element, element + width);
}

absl::StatusOr<IdxArray> parse(gzFile file) {
  absl::StatusOr<Bytes> magic = readExactly(file, 4, "an IDX header");
  if (!magic.ok())
    return magic.status();
  int64_t header = bigEndian32(magic->data());
  const auto *type = std::ranges::find(kElementTypes, header >> 8, &ElementType::code);
  if (type == kElementTypes.end())
    return absl::InvalidArgumentError(
        absl::StrCat("not an IDX file: it starts with 0x", absl::Hex(header, absl::kZeroPad8),
                     ", where two zero bytes and a type code are expected"));

  int64_t rank = header & 0xFF;
  absl::StatusOr<Bytes> sizes = readExactly(file, 4 * rank, "its sizes");
  if (!sizes.ok())
    return sizes.status();
  IdxArray array{.dtype = type->dtype};
  for (int64_t axis = 0; axis < rank; ++axis)
    array.shape.push_back(bigEndian32(sizes->data() + 4 * axis));
  std::string what = absl::StrCat("shape [", absl::StrJoin(array.shape, ", "), "]");

  int64_t bytes = checked_byte_count(array.dtype, array.shape);
  if (bytes < 0)
    return absl::InvalidArgumentError(absl::StrCat("the size of ", what, " overflows"));
  absl::StatusOr<Bytes> data = readExactly(file, bytes, what);
  if (!data.ok())
    return data.status();

  // Reading to the end also makes zlib verify its checksum.
  absl::StatusOr<Bytes> rest = readUpTo(file, 1);
  if (!rest.ok())
    return rest.status();
  if (!rest->empty())
    return absl::InvalidArgumentError(absl::StrCat("the file holds more data than its ", what));

  array.data = *std::move(data);
  toHostOrder(array.data, type->width);
  return array;
}

} // namespace

absl::StatusOr<IdxArray> readIdx(const std::string &path) {
  std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(path.c_str(), "rbe"), gzclose);
  if (!file)
    return errno == ENOENT ? absl::NotFoundError("no such file")
                           : absl::FailedPreconditionError(describeErrno());
  try {
    return parse(file.get());
  } catch (const std::bad_alloc &) {
    return absl::ResourceExhaustedError("the array does not fit in memory");
  }
}

} // namespace graphjit::runtime
