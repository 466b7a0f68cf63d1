#include "test/parsers/Target.h"

#include "runtime/core/Elements.h"

#include <sys/mman.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace graphjit::parsers {

void require(bool holds, std::source_location where) {
  if (holds)
    return;
  std::fprintf(stderr, "%s:%u: this does not hold\n", where.file_name(), where.line());
  std::abort();
}

void require_array(gj_dtype dtype, absl::Span<const int64_t> shape, absl::string_view bytes) {
  // Strides multiply the sizes of an empty array too.
  int64_t extent = runtime::element_bytes(dtype);
  for (int64_t size : shape)
    require(size >= 0 && !__builtin_mul_overflow(extent, std::max<int64_t>(size, 1), &extent));
  require(std::ssize(bytes) == (std::ranges::count(shape, 0) > 0 ? 0 : extent));
  std::string copy(bytes);
  require(dtype != GJ_BOOL || copy.find_first_not_of({'\0', '\1'}) == copy.npos);
}

File::File(absl::string_view contents) : descriptor(memfd_create("input", MFD_CLOEXEC)) {
  require(write(descriptor, contents.data(), contents.size()) == std::ssize(contents));
}

File::~File() { close(descriptor); }

std::string File::path() const { return "/proc/self/fd/" + std::to_string(descriptor); }

std::string gzip(absl::string_view bytes) {
  // The least memory, since setting up a stream would otherwise take most of a run.
  constexpr int small_window_in_gzip = 9 + 16;
  z_stream stream{};
  require(deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, small_window_in_gzip, 1,
                       Z_DEFAULT_STRATEGY) == Z_OK);
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<const Bytef *>(bytes.data());
  stream.avail_in = bytes.size();
  stream.next_out = reinterpret_cast<Bytef *>(packed.data());
  stream.avail_out = packed.size();
  require(deflate(&stream, Z_FINISH) == Z_STREAM_END);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

} // namespace graphjit::parsers

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  graphjit::parsers::try_input({data, size});
  return 0;
}
