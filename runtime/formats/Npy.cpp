#include "runtime/formats/Npy.h"

#include "runtime/core/Extent.h"
#include "runtime/formats/Input.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>

namespace graphjit::runtime {
namespace {

absl::Status refuse(const auto &...parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

/// The text of the value of `key`, up to `end`.
absl::string_view field_of(absl::string_view header, absl::string_view key, char end) {
  size_t start = header.find(':', header.find(key));
  header = absl::StripAsciiWhitespace(start == header.npos ? "" : header.substr(start + 1));
  return header.substr(0, header.find(end, 1));
}

absl::StatusOr<std::string> read_header(Input &input) {
  constexpr size_t longest_preamble = 12;
  constexpr size_t max_header_bytes = size_t{1} << 20;
  absl::string_view start = input.peek(longest_preamble);
  if (start.size() < longest_preamble || !absl::StartsWith(start, "\x93NUMPY"))
    return refuse("not a .npy file");
  if (start[6] < 1 || start[6] > 3)
    return refuse("the file has .npy version ", int{start[6]}, ", and versions 1 to 3 are read");
  size_t preamble = start[6] == 1 ? 10 : longest_preamble;
  size_t length = 0;
  for (size_t i = preamble; i > 8; --i)
    length = length << 8 | static_cast<uint8_t>(start[i - 1]);
  input.consume(preamble);
  if (length > max_header_bytes || input.peek(length).size() < length)
    return refuse("the header is damaged or cut short");
  std::string header(input.peek(length).substr(0, length));
  input.consume(length);
  return header;
}

absl::StatusOr<IdxArray> parse(Input &input, bool &is_transposed) {
  absl::StatusOr<std::string> header = read_header(input);
  if (!header.ok())
    return header.status();
  absl::string_view type = field_of(*header, "'descr'", '\'');
  const auto *code = std::ranges::find(npy_type_codes, absl::ClippedSubstr(type, 2));
  if (type.size() != 4 || code == npy_type_codes.end())
    return refuse("the elements are not booleans or real numbers but ", type, "'");
  IdxArray array{.dtype = static_cast<gj_dtype>(code - npy_type_codes.begin())};
  int64_t width = element_bytes(array.dtype);

  absl::string_view shape = field_of(*header, "'shape'", ')');
  if (!absl::ConsumePrefix(&shape, "("))
    return refuse("the header has no shape");
  for (absl::string_view text : absl::StrSplit(shape, ',', absl::SkipWhitespace()))
    if (!absl::SimpleAtoi(absl::StripSuffix(text, "L"), &array.shape.emplace_back()))
      return refuse("the shape (", shape, ") is damaged");
  int64_t bytes = checked_byte_count(array.dtype, array.shape);
  if (bytes < 0)
    return refuse("the shape (", shape, ") is damaged or overflows");

  absl::string_view order = field_of(*header, "'fortran_order'", ',');
  is_transposed = absl::StartsWith(order, "True");
  if ((!is_transposed && !absl::StartsWith(order, "False")) || !absl::StrContains("<>|=", type[1]))
    return refuse("the header is damaged: it lacks the order of the axes or of the bytes");
  if (is_transposed)
    std::ranges::reverse(array.shape);

  for (absl::string_view part;
       std::ssize(array.data) <= bytes && !(part = input.peek(1)).empty();) {
    const auto *first = reinterpret_cast<const std::byte *>(part.data());
    array.data.insert(array.data.end(), first, first + part.size());
    input.consume(part.size());
  }
  if (std::ssize(array.data) != bytes)
    return refuse(std::ssize(array.data) < bytes ? "the file is cut short" : "the file is too long",
                  ": the shape (", shape, ") takes ", bytes, " bytes");
  if (type[1] == '>')
    for (auto element = array.data.begin(); element != array.data.end(); element += width)
      std::reverse(element, element + width);
  if (array.dtype == GJ_BOOL)
    for (std::byte &flag : array.data)
      flag = std::byte{flag != std::byte{0}};
  return array;
}

} // namespace

absl::StatusOr<IdxArray> read_npy(const std::string &path, bool &is_transposed) try {
  absl::StatusOr<Input> input = Input::open(path);
  if (!input.ok())
    return input.status();
  input->decompress_if_compressed();
  absl::StatusOr<IdxArray> array = parse(*input, is_transposed);
  return input->status().ok() ? std::move(array) : input->status();
} catch (const std::bad_alloc &) {
  return absl::ResourceExhaustedError("the array does not fit in memory");
}

} // namespace graphjit::runtime
