// Convolution and pooling over `[batch, spatial axes..., channels]`.

#pragma once

#include <graphjit/tensor.h>

namespace graphjit::nn {

/// One number for each spatial axis, or one for all: `2` or `{2, 1}`.
struct Spatial {
  Spatial(detail::Integer auto value) : values{static_cast<int64_t>(value)} {}
  Spatial(std::initializer_list<int64_t> values) : values(values) {}
  Spatial(std::vector<int64_t> values) : values(std::move(values)) {}

  std::vector<int64_t> values;
};

/// "valid" for none, "same" for `ceil(size / stride)` results with any odd element at the end, or
/// widths: `1` everywhere, `{1, 2}` for each axis, `{{0, 1}, {2, 2}}` before and after each axis.
struct Padding {
  using Pair = std::pair<int64_t, int64_t>;

  Padding(const char *name) : name(name) {}
  Padding(std::string name) : name(std::move(name)) {}
  Padding(detail::Integer auto width) : pairs{{width, width}} {}
  Padding(std::initializer_list<int64_t> widths) {
    for (int64_t width : widths)
      pairs.emplace_back(width, width);
  }
  Padding(std::initializer_list<Pair> pairs) : pairs(pairs) {}
  Padding(std::vector<Pair> pairs) : pairs(std::move(pairs)) {}

  /// Counts only if there are no pairs.
  std::string name;
  std::vector<Pair> pairs;
};

struct ConvOptions {
  Spatial stride = 1;
  Padding padding = "valid";
  /// The distance between the elements that the kernel meets.
  Spatial dilation = 1;
  /// Splits input and output channels into groups that do not mix.
  int64_t groups = 1;
};

/// Cross-correlation of `[N, W, C]` with a kernel `[W, C / groups, O]`.
GRAPHJIT_API Tensor conv1d(const Tensor &x, const Tensor &kernel, const ConvOptions &options = {},
                           Location where = {});
/// Cross-correlation of `[N, H, W, C]` with a kernel `[H, W, C / groups, O]`.
GRAPHJIT_API Tensor conv2d(const Tensor &x, const Tensor &kernel, const ConvOptions &options = {},
                           Location where = {});
/// Cross-correlation of `[N, D, H, W, C]` with a kernel `[D, H, W, C / groups, O]`.
GRAPHJIT_API Tensor conv3d(const Tensor &x, const Tensor &kernel, const ConvOptions &options = {},
                           Location where = {});

struct ConvTransposeOptions {
  Spatial stride = 1;
  /// Is cut from the result. "same" gives `size * stride` elements.
  Padding padding = "valid";
  Spatial dilation = 1;
  int64_t groups = 1;
  /// More elements at the end of each axis.
  Spatial output_padding = 0;
};

/// Adds a copy of the kernel `[W, C / groups, O]`, not flipped, for each element of `[N, W, C]`.
GRAPHJIT_API Tensor conv_transpose1d(const Tensor &x, const Tensor &kernel,
                                     const ConvTransposeOptions &options = {}, Location where = {});
/// The same for `[N, H, W, C]` and a kernel `[H, W, C / groups, O]`.
GRAPHJIT_API Tensor conv_transpose2d(const Tensor &x, const Tensor &kernel,
                                     const ConvTransposeOptions &options = {}, Location where = {});

struct PoolOptions {
  /// By default, the size of the window.
  std::optional<Spatial> stride{};
  /// Counts towards neither a maximum nor a mean.
  Padding padding = "valid";
};

/// The maximum of each window of `[N, W, C]`.
GRAPHJIT_API Tensor max_pool1d(const Tensor &x, const Spatial &window,
                               const PoolOptions &options = {}, Location where = {});
/// The maximum of each window of `[N, H, W, C]`.
GRAPHJIT_API Tensor max_pool2d(const Tensor &x, const Spatial &window,
                               const PoolOptions &options = {}, Location where = {});
/// The mean of each window of `[N, W, C]`.
GRAPHJIT_API Tensor avg_pool1d(const Tensor &x, const Spatial &window,
                               const PoolOptions &options = {}, Location where = {});
/// The mean of each window of `[N, H, W, C]`.
GRAPHJIT_API Tensor avg_pool2d(const Tensor &x, const Spatial &window,
                               const PoolOptions &options = {}, Location where = {});

} // namespace graphjit::nn
