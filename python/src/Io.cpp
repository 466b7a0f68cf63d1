// Files, records and images.

#include "python/src/Define.h"

namespace graphjit::python {

/// Python gives the shape, with -1 for a variable size, the dtype, and the default.
GRAPHJIT_FROM_PYTHON(io::Feature, "object");
io::Feature From<io::Feature>::get(nb::handle value) {
  return {from<std::vector<int64_t>>(nb::object(value[0])), from<DType>(nb::object(value[1])),
          orEmpty(from<OptionalTensor>(nb::object(value[2])))};
}

void bindIo(nb::module_ &module) {
  module.attr("default_max_bytes") = default_max_bytes;
  module.attr("default_max_pixels") = io::ImageOptions().max_pixels;
  def(module, "read_idx", [](const Bytes &path) { return io::read_idx(path.text); });
  def(module, "read_npy", [](const Bytes &path) { return io::read_npy(path.text); });
  def(module, "read_file",
      [](const Tensor &path, int64_t limit) { return io::read_file(path, {limit}); });
  def(module, "parse_example", [](const Tensor &record, const io::Features &features) {
    return io::parse_example(record, features);
  });
  def(module, "parse_sequence_example",
      [](const Tensor &record, const io::Features &context, const io::Features &sequences) {
        return io::parse_sequence_example(record, context, sequences);
      });
  def(module, "serialize_example",
      [](const io::Example &features) { return Bytes{io::serialize_example(features)}; });
  def(module, "decode_raw",
      [](const Tensor &bytes, DType dtype) { return io::decode_raw(bytes, dtype); });
  def(module, "decode_image",
      [](const Tensor &bytes, int64_t channels, DType dtype, int64_t ratio, bool rotate,
         int64_t limit) {
        auto narrow = [](int64_t value) {
          return static_cast<int>(std::clamp<int64_t>(value, INT_MIN, INT_MAX));
        };
        return io::decode_image(bytes, {narrow(channels), dtype, narrow(ratio), rotate, limit});
      });

  using Writer = io::TFRecordWriter;
  nb::class_<Writer>(module, "TFRecordWriter")
      .def("__init__",
           [](Writer *self, Arg<Bytes> path, Arg<std::string> compression) {
             UserOp scope("TFRecordWriter");
             new (self) Writer((*path).text, {*compression});
           })
      .def("write",
           [](Writer &self, Arg<Bytes> record) {
             UserOp scope("write");
             if (is_tracing())
               throw TypeError(
                   "in a trace this would write once, not in each run; use gj.callback");
             self.write((*record).text);
           })
      .def("flush", [](Writer &self) { self.flush(userLine()); })
      .def("close", [](Writer &self) { self.close(userLine()); });
}

void bindImage(nb::module_ &module) {
  using random::Generator;
  def(
      module, "resize",
      [](const Tensor &x, const Shape &size, bool antialias) {
        return image::resize(x, size, {antialias});
      },
      "x"_a, "size"_a, nb::kw_only(), "antialias"_a = false,
      "Bilinear, to `size = (height, width)`, with pixel centres at halves as in TensorFlow 2.\n\n"
      "The result is float32, neither rounded nor rescaled, and has no derivative. `antialias`\n"
      "averages over all the pixels that one replaces when shrinking, as Pillow does.");
  def(
      module, "crop",
      [](const Tensor &x, const Tensor &top, const Tensor &left, const Shape &size) {
        return image::crop(x, top, left, size);
      },
      "x"_a, "top"_a, "left"_a, "size"_a, "The box of `size` at `top` and `left`, which must fit.");
  def(
      module, "center_crop",
      [](const Tensor &x, const Shape &size) { return image::center_crop(x, size); }, "x"_a,
      "size"_a, "The box of `size` in the middle.");
  def(
      module, "flip_left_right", [](const Tensor &x) { return image::flip_left_right(x); }, "x"_a,
      "The columns in reverse order.");
  def(
      module, "flip_up_down", [](const Tensor &x) { return image::flip_up_down(x); }, "x"_a,
      "The rows in reverse order.");
  def(
      module, "random_crop",
      [](const Tensor &x, const Shape &size, const Generator &rng) {
        return image::random_crop(x, size, rng);
      },
      "x"_a, "size"_a, "rng"_a, "A box of `size` from anywhere in each image.");
  def(
      module, "random_flip_left_right",
      [](const Tensor &x, const Generator &rng) { return image::random_flip_left_right(x, rng); },
      "x"_a, "rng"_a, "Each image flipped or not, with equal chances.");
  def(
      module, "random_flip_up_down",
      [](const Tensor &x, const Generator &rng) { return image::random_flip_up_down(x, rng); },
      "x"_a, "rng"_a, "Each image flipped or not, with equal chances.");
}

} // namespace graphjit::python
