// PNG and JPEG images. The length of the input picks the options.

#include "runtime/formats/Image.h"
#include "test/parsers/Target.h"

#include <absl/strings/match.h>
#include <zlib.h>

#include <cstring>

namespace graphjit::parsers {
namespace {

using namespace runtime;

std::string with_right_checksums(std::string png) {
  constexpr size_t framing_bytes = 12;
  for (size_t chunk = 8; chunk + framing_bytes <= png.size();) {
    uint32_t length = 0;
    std::memcpy(&length, &png[chunk], sizeof length);
    length = __builtin_bswap32(length);
    if (length > png.size() - chunk - framing_bytes)
      break;
    uLong checksum = crc32(0, reinterpret_cast<Bytef *>(&png[chunk + 4]), length + 4);
    patch(png, chunk + 8 + length, __builtin_bswap32(checksum));
    chunk += framing_bytes + length;
  }
  return png;
}

/// Empty after a failure. `filler` shows in a sample that the decoder leaves out.
std::string decode(absl::string_view file, const DecodeOptions &options, char filler) {
  std::string samples;
  absl::Status status = decode_image(file, options, [&](const ImageShape &shape) {
    require(shape.height * shape.width <= options.max_pixels);
    require(options.channels == 0 || shape.channels == options.channels);
    samples.assign(shape.height * shape.width * shape.channels * (options.wide ? 2 : 1), filler);
    return samples.data();
  });
  return status.ok() ? samples : "";
}

} // namespace

void try_input(absl::string_view input) {
  bool is_png = absl::StartsWith(input, "\x89PNG");
  std::string file = is_png ? with_right_checksums(std::string(input)) : std::string(input);
  size_t choice = input.size();
  DecodeOptions options{.channels = static_cast<int64_t>(choice % 5),
                        .wide = choice % 3 == 0,
                        .ratio = is_png ? 1 : 1 << choice % 4,
                        .orient = choice % 7 != 0,
                        .max_pixels = 1 << 14};
  if (std::string samples = decode(file, options, 0); !samples.empty())
    require(decode(file, options, 1) == samples);
}

} // namespace graphjit::parsers
