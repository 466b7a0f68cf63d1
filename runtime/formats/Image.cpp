#include "runtime/formats/Image.h"

#include "runtime/formats/PlainPng.h"

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>
#include <spng.h>

#include <array>
#include <csetjmp>
#include <cstdio>
#include <limits>
#include <memory>

// Each of these relies on what comes before it.
#include <jpeglib.h>

#include <jerror.h>

namespace graphjit::runtime {
namespace {

/// The orientation in a TIFF header, from 1 to 8. A damaged header leaves the image as it is.
int exif_orientation(absl::string_view tiff) {
  constexpr uint32_t orientation_tag = 0x0112;
  constexpr size_t entry_bytes = 12;
  auto number = [&](size_t offset, size_t width) {
    uint32_t value = 0;
    for (size_t i = 0; i < width && offset + width <= tiff.size(); ++i)
      value =
          value << 8 | static_cast<uint8_t>(tiff[offset + (tiff[0] == 'I' ? width - 1 - i : i)]);
    return value;
  };
  size_t directory = number(4, 4);
  for (size_t i = 0, count = number(directory, 2); i < count; ++i)
    if (size_t entry = directory + 2 + i * entry_bytes; number(entry, 2) == orientation_tag)
      if (uint32_t value = number(entry + 8, 2); value >= 1 && value <= 8)
        return static_cast<int>(value);
  return 1;
}

/// Where a library puts its pixels: in the result if they need no change, and otherwise aside.
class Canvas {
public:
  Canvas(const DecodeOptions &options, AllocateImage allocate)
      : options(options), allocate(allocate) {}

  absl::Status admit(int64_t height, int64_t width) const {
    if (height * width <= options.max_pixels)
      return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrCat("the image has ", height, " x ", width,
                                                   " pixels, more than max_pixels, which is ",
                                                   options.max_pixels));
  }

  /// Room for pixels of 1, 3 or 4 channels, of which the result gets `channels`.
  uint8_t *prepare(ImageShape shape, bool is_wide, int64_t channels, absl::string_view exif) {
    decoded = shape;
    decoded_wide = is_wide;
    orientation = options.orient ? exif_orientation(exif) : 1;
    wanted = {shape.height, shape.width, channels};
    if (is_transposed())
      std::swap(wanted.height, wanted.width);
    result = allocate(wanted);
    if (orientation == 1 && channels == shape.channels && is_wide == options.wide)
      return static_cast<uint8_t *>(result);
    aside = std::make_unique_for_overwrite<uint8_t[]>(bytes());
    return aside.get();
  }

  size_t bytes() const {
    return decoded.height * decoded.width * decoded.channels * (decoded_wide ? 2 : 1);
  }

  void finish() const {
    if (!aside)
      return;
    if (decoded_wide)
      convert<uint16_t, uint16_t>();
    else if (options.wide)
      convert<uint8_t, uint16_t>();
    else
      convert<uint8_t, uint8_t>();
  }

  const DecodeOptions &options;

private:
  bool is_transposed() const { return orientation >= 5; }

  template <typename From, typename To>
  void convert() const {
    constexpr uint32_t opaque = std::numeric_limits<From>::max();
    constexpr uint32_t scale = std::numeric_limits<To>::max() / opaque;
    bool flips_x = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
    bool flips_y = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    auto *out = static_cast<To *>(result);
    for (int64_t row = 0; row < wanted.height; ++row)
      for (int64_t column = 0; column < wanted.width; ++column) {
        auto [y, x] = is_transposed() ? std::pair(column, row) : std::pair(row, column);
        y = flips_y ? decoded.height - 1 - y : y;
        x = flips_x ? decoded.width - 1 - x : x;
        const From *in = reinterpret_cast<const From *>(aside.get()) +
                         (y * decoded.width + x) * decoded.channels;
        std::array<uint32_t, 3> rgb{in[0], in[0], in[0]};
        if (decoded.channels >= 3)
          rgb = {in[0], in[1], in[2]};
        if (wanted.channels <= 2)
          *out++ = (299 * rgb[0] + 587 * rgb[1] + 114 * rgb[2] + 500) / 1000 * scale;
        else
          for (uint32_t sample : rgb)
            *out++ = sample * scale;
        if (wanted.channels % 2 == 0)
          *out++ = (decoded.channels == 4 ? in[3] : opaque) * scale;
      }
  }

  AllocateImage allocate;
  ImageShape decoded{};
  ImageShape wanted{};
  bool decoded_wide = false;
  int orientation = 1;
  void *result = nullptr;
  std::unique_ptr<uint8_t[]> aside;
};

//===----------------------------------------------------------------------===//
// PNG
//===----------------------------------------------------------------------===//

int64_t channels_of(spng_ctx *png, const spng_ihdr &header) {
  spng_trns transparency;
  switch (header.color_type) {
  case SPNG_COLOR_TYPE_GRAYSCALE:
    return 1;
  case SPNG_COLOR_TYPE_GRAYSCALE_ALPHA:
    return 2;
  case SPNG_COLOR_TYPE_TRUECOLOR:
    return 3;
  case SPNG_COLOR_TYPE_INDEXED:
    return spng_get_trns(png, &transparency) == 0 ? 4 : 3;
  default:
    return 4;
  }
}

absl::Status decode_png(absl::string_view bytes, Canvas &canvas) {
  auto damaged = [](int code) {
    return absl::DataLossError(
        absl::StrCat("the PNG image is damaged (", spng_strerror(code), ")"));
  };
  if (canvas.options.ratio != 1)
    return absl::InvalidArgumentError("only a JPEG can be decoded at a ratio, and this is a PNG");
  std::unique_ptr<spng_ctx, decltype(&spng_ctx_free)> owner(spng_ctx_new(0), spng_ctx_free);
  spng_ctx *png = owner.get();
  if (!png)
    throw std::bad_alloc();
  constexpr size_t max_metadata_bytes = size_t{64} << 20;
  spng_set_chunk_limits(png, max_metadata_bytes, max_metadata_bytes);
  spng_set_png_buffer(png, bytes.data(), bytes.size());
  spng_ihdr header;
  if (int code = spng_get_ihdr(png, &header))
    return damaged(code);
  if (absl::Status status = canvas.admit(header.height, header.width); !status.ok())
    return status;

  int64_t channels = canvas.options.channels ? canvas.options.channels : channels_of(png, header);
  bool is_wide = canvas.options.wide && header.bit_depth == 16;
  bool has_alpha = is_wide || channels % 2 == 0;
  spng_exif exif{};
  if (canvas.options.orient)
    spng_get_exif(png, &exif);
  ImageShape shape{header.height, header.width, has_alpha ? 4 : 3};
  uint8_t *pixels = canvas.prepare(shape, is_wide, channels, {exif.data, exif.length});
  if (header.bit_depth == 8 && header.interlace_method == SPNG_INTERLACE_NONE &&
      header.color_type ==
          (has_alpha ? SPNG_COLOR_TYPE_TRUECOLOR_ALPHA : SPNG_COLOR_TYPE_TRUECOLOR) &&
      decode_plain_png(bytes, shape, pixels))
    return absl::OkStatus();
  int format = is_wide ? SPNG_FMT_RGBA16 : has_alpha ? SPNG_FMT_RGBA8 : SPNG_FMT_RGB8;
  if (int code =
          spng_decode_image(png, pixels, canvas.bytes(), format, has_alpha ? SPNG_DECODE_TRNS : 0))
    return damaged(code);
  // The checksum of the last pixels is verified on the way to the end.
  if (int code = spng_decode_chunks(png))
    return damaged(code);
  // The library does not read the last chunk to its end.
  return bytes.rfind("IEND\xae\x42\x60\x82") == bytes.npos ? damaged(SPNG_IO_EOF)
                                                           : absl::OkStatus();
}

//===----------------------------------------------------------------------===//
// JPEG
//===----------------------------------------------------------------------===//

/// libjpeg reports an error by not returning.
struct Jpeg : jpeg_decompress_struct {
  Jpeg() : jpeg_decompress_struct{} {
    err = jpeg_std_error(&errors);
    errors.error_exit = give_up;
    // After any other warning the library makes up pixels.
    errors.emit_message = [](j_common_ptr self, int level) {
      int code = self->err->msg_code;
      if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_JFIF_MAJOR &&
          code != JWRN_ADOBE_XFORM && code != JWRN_NOT_SEQUENTIAL)
        give_up(self);
    };
    scans.progress_monitor = [](j_common_ptr self) {
      if (reinterpret_cast<Jpeg *>(self)->input_scan_number > max_scans)
        give_up(self);
    };
  }
  ~Jpeg() { jpeg_destroy_decompress(this); }

  /// Runs `step`, which must have no local with a destructor.
  absl::Status attempt(absl::FunctionRef<void()> step) {
    if (setjmp(escape) == 0) {
      step();
      return absl::OkStatus();
    }
    if (input_scan_number > max_scans)
      return absl::DataLossError(absl::StrCat("the JPEG image has over ", max_scans, " scans"));
    std::array<char, JMSG_LENGTH_MAX> reason;
    errors.format_message(reinterpret_cast<j_common_ptr>(this), reason.data());
    return absl::DataLossError(absl::StrCat("the JPEG image is damaged (", reason.data(), ")"));
  }

  static void give_up(j_common_ptr self) {
    std::longjmp(reinterpret_cast<Jpeg *>(self)->escape, 1);
  }

  absl::string_view exif() const {
    for (jpeg_saved_marker_ptr marker = marker_list; marker; marker = marker->next)
      if (absl::string_view data(reinterpret_cast<char *>(marker->data), marker->data_length);
          absl::ConsumePrefix(&data, {"Exif\0\0", 6}))
        return data;
    return {};
  }

  /// A scan of a few bytes is a pass over all the pixels. Encoders write about ten.
  static constexpr int max_scans = 500;

  jpeg_error_mgr errors;
  jpeg_progress_mgr scans{};
  std::jmp_buf escape;
};

/// In place, to opaque RGBA. Adobe's files hold the inks inverted.
void inks_to_light(uint8_t *pixels, size_t bytes, bool is_inverted) {
  for (uint8_t *pixel = pixels; pixel != pixels + bytes; pixel += 4) {
    auto light = [&](int ink) { return is_inverted ? pixel[ink] : 255 - pixel[ink]; };
    for (int ink = 0; ink < 3; ++ink)
      pixel[ink] = light(ink) * light(3) / 255;
    pixel[3] = 255;
  }
}

absl::Status decode_jpeg(absl::string_view bytes, Canvas &canvas) {
  Jpeg jpeg;
  absl::Status status = jpeg.attempt([&] {
    jpeg_create_decompress(&jpeg);
    jpeg.progress = &jpeg.scans;
    jpeg_mem_src(&jpeg, reinterpret_cast<const uint8_t *>(bytes.data()), bytes.size());
    if (canvas.options.orient)
      jpeg_save_markers(&jpeg, JPEG_APP0 + 1, 0xFFFF);
    jpeg_read_header(&jpeg, TRUE);
  });
  status.Update(canvas.admit(jpeg.image_height, jpeg.image_width));
  if (!status.ok())
    return status;

  int64_t own_channels = jpeg.num_components == 1 ? 1 : 3;
  int64_t channels = canvas.options.channels ? canvas.options.channels : own_channels;
  bool has_inks = jpeg.num_components == 4;
  jpeg.out_color_space = has_inks ? JCS_CMYK : channels <= 2 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg.dct_method = JDCT_ISLOW;
  jpeg.scale_num = 1;
  jpeg.scale_denom = canvas.options.ratio;
  if (status = jpeg.attempt([&] { jpeg_start_decompress(&jpeg); }); !status.ok())
    return status;

  uint8_t *pixels = canvas.prepare({jpeg.output_height, jpeg.output_width, jpeg.output_components},
                                   false, channels, jpeg.exif());
  status = jpeg.attempt([&] {
    while (jpeg.output_scanline < jpeg.output_height) {
      JSAMPROW row =
          pixels + size_t{jpeg.output_scanline} * jpeg.output_width * jpeg.output_components;
      jpeg_read_scanlines(&jpeg, &row, 1);
    }
    jpeg_finish_decompress(&jpeg);
  });
  if (status.ok() && has_inks)
    inks_to_light(pixels, canvas.bytes(), jpeg.saw_Adobe_marker);
  return status;
}

} // namespace

absl::Status decode_image(absl::string_view bytes, const DecodeOptions &options,
                          AllocateImage allocate) {
  bool is_png = absl::StartsWith(bytes, "\x89PNG");
  if (!is_png && !absl::StartsWith(bytes, "\xff\xd8"))
    return absl::DataLossError(absl::StrCat("the ", bytes.size(),
                                            " bytes are neither PNG nor JPEG: they start with \"",
                                            absl::CHexEscape(bytes.substr(0, 8)), "\""));
  Canvas canvas(options, allocate);
  absl::Status status = is_png ? decode_png(bytes, canvas) : decode_jpeg(bytes, canvas);
  if (status.ok())
    canvas.finish();
  return status;
}

} // namespace graphjit::runtime
