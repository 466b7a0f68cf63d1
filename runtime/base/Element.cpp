#include "runtime/base/Element.h"

#include "runtime/core/Allocator.h"
#include "runtime/core/Extent.h"
#include "runtime/core/Names.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <cstring>

namespace graphjit::runtime {
namespace {

/// Keeps a block from the pool, and the objects that it holds handles to.
class Block final : public Object {
public:
  explicit Block(void *block) : Object({}), block(block) {}
  ~Block() override {
    for (const gj_handle *handle : kept)
      if (handle)
        Object::of(handle)->release();
    runtime::release(block);
  }

  void *block;
  absl::Span<const gj_handle *> kept;
};

/// Copies `row` into the corner of a box with the sizes `box`.
void paste(const char *row, absl::Span<const int64_t> shape, char *out,
           absl::Span<const int64_t> box, int64_t width) {
  auto bytes_of = [&](absl::Span<const int64_t> sizes) {
    int64_t bytes = width;
    for (int64_t size : sizes)
      bytes *= size;
    return bytes;
  };
  if (shape.empty() || shape.subspan(1) == box.subspan(1)) {
    std::memcpy(out, row, bytes_of(shape));
    return;
  }
  for (int64_t i = 0; i < shape[0]; ++i)
    paste(row + i * bytes_of(shape.subspan(1)), shape.subspan(1),
          out + i * bytes_of(box.subspan(1)), box.subspan(1), width);
}

} // namespace

Ref<const String> String::copy_of(absl::string_view bytes, Ref<const String> file) {
  void *memory = ::operator new(sizeof(String) + bytes.size());
  char *text = static_cast<char *>(memory) + sizeof(String);
  std::ranges::copy(bytes, text);
  return ::new (memory) String({text, bytes.size()}, std::move(file));
}

std::string ArrayType::str() const {
  auto show = [](std::string *out, int64_t size) { *out += size < 0 ? "?" : absl::StrCat(size); };
  return absl::StrCat(dtype_name(dtype), "[", absl::StrJoin(dims, ", ", show), "]");
}

bool ArrayType::admits(gj_dtype other, absl::Span<const int64_t> shape) const {
  return dtype == other && std::ranges::equal(dims, shape, [](int64_t size, int64_t actual) {
           return size < 0 || size == actual;
         });
}

Array::Array(gj_dtype dtype, Dims shape) : type(dtype), dims(std::move(shape)) {
  if (dims.empty())
    return;
  int64_t size = checked_byte_count(dtype, dims);
  if (size < 0)
    throw std::bad_alloc();
  Ref<Block> block = make<Block>(nullptr);
  block->block = allocate(size);
  if (!block->block)
    throw std::bad_alloc();
  pointer = static_cast<char *>(block->block);
  owner = std::move(block);
}

Array::Array(const gj_tensor &view, Ref<const Object> owner)
    : type(view.dtype), dims(view.shape, view.shape + view.rank),
      pointer(static_cast<char *>(view.data)), owner(std::move(owner)) {}

Array::Array(Ref<const String> text)
    : type(GJ_STRING), word(reinterpret_cast<intptr_t>(static_cast<const gj_handle *>(text.get()))),
      owner(std::move(text)) {}

Array Array::copy_of(const gj_tensor &view) {
  Array copy(view.dtype, Dims(view.shape, view.shape + view.rank));
  std::copy_n(static_cast<const char *>(view.data), copy.bytes(), copy.data());
  copy.keep_objects();
  return copy;
}

Array Array::zeros(ArrayType type) {
  std::ranges::replace(type.dims, -1, 0);
  Array array(type.dtype, std::move(type.dims));
  std::memset(array.data(), 0, array.bytes());
  return array;
}

Array Array::adopt(const gj_tensor &view) { return {view, make<Block>(view.data)}; }

void Array::keep_objects() {
  if (!is_handle(type))
    return;
  absl::Span<const gj_handle *> handles = handles_in(view());
  if (!pointer) {
    owner = Object::of(handles[0]);
    return;
  }
  for (const gj_handle *handle : handles)
    if (handle)
      Object::of(handle)->retain();
  static_cast<Block *>(Object::of(owner.get()))->kept = handles;
}

int64_t Array::footprint() const {
  int64_t total = bytes();
  if (type == GJ_STRING)
    for (const gj_handle *handle : handles_in(view()))
      total += std::ssize(text_of(handle));
  return total;
}

Array Array::row(int64_t index) const {
  gj_tensor part = view();
  ++part.shape;
  --part.rank;
  part.data = data() + index * byte_count(part);
  return {part, owner};
}

std::string Origin::str() const {
  if (!file)
    return absl::StrCat("element ", number);
  return absl::StrCat(text_of(file.get()), is_line ? ", line " : ", record ", number, ", offset ",
                      offset);
}

Error error_of(const absl::Status &status, absl::string_view place) {
  return {.status = absl::IsNotFound(status) ? GJ_FILE_NOT_FOUND : GJ_VALUE_ERROR,
          .message = absl::StrCat(place, place.empty() ? "" : ": ", status.message()),
          .is_skippable = true};
}

Array stack(absl::Span<const Item> rows, size_t part, const ArrayType &type, const Array *padding) {
  Dims shape{std::ssize(rows)};
  for (size_t axis = 0; axis < type.dims.size(); ++axis) {
    int64_t size = std::max<int64_t>(type.dims[axis], 0);
    for (const Item &row : rows)
      size = std::max(size, row.parts[part].shape()[axis]);
    shape.push_back(size);
  }
  Array result(type.dtype, shape);
  int64_t width = element_bytes(type.dtype);
  if (padding)
    for (int64_t at = 0, end = result.bytes(); at < end; at += width)
      std::memcpy(result.data() + at, padding->data(), width);
  char *out = result.data();
  int64_t stride = rows.empty() ? 0 : result.bytes() / std::ssize(rows);
  for (const Item &row : rows) {
    const Array &array = row.parts[part];
    // An empty row may still have very many rows of its own.
    if (array.bytes() > 0)
      paste(array.data(), array.shape(), out, absl::MakeConstSpan(shape).subspan(1), width);
    out += stride;
  }
  result.keep_objects();
  return result;
}

Failure check_stackable(absl::Span<const Item> rows, absl::string_view advice) {
  auto describe = [](const Item &row, size_t part) {
    const Array &array = row.parts[part];
    return absl::StrCat(ArrayType{array.dtype(), array.shape()}.str(), " (", row.origin.str(), ")");
  };
  for (const Item &row : rows)
    for (size_t part = 0; part < row.parts.size(); ++part)
      if (row.parts[part].shape() != rows[0].parts[part].shape())
        return fail({GJ_VALUE_ERROR, absl::StrCat("cannot stack ", describe(rows[0], part), " and ",
                                                  describe(row, part), "; ", advice)});
  return nullptr;
}

} // namespace graphjit::runtime
