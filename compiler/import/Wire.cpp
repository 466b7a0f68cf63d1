#include "compiler/import/Wire.h"

#include "compiler/frontend/ops/Fail.h"
#include "runtime/Limits.h"
#include "llvm/ADT/ScopeExit.h"

#include <protozero/pbf_reader.hpp>

namespace graphjit::importing {
namespace {

[[noreturn]] void refuse(const std::string &problem) {
  throw ValueError("the model is damaged, or of another format: " + problem);
}

void translatingErrors(llvm::function_ref<void()> read) {
  try {
    read();
  } catch (const protozero::end_of_buffer_exception &) {
    throw ValueError("the model is cut short, or of another format: it ends inside a field");
  } catch (const protozero::exception &) {
    refuse("it is no protocol buffer");
  }
}

Field nextField(protozero::pbf_reader &reader) {
  uint32_t number = reader.tag();
  switch (reader.wire_type()) {
  case protozero::pbf_wire_type::varint:
    return {number, Field::Kind::Varint, reader.get_uint64()};
  case protozero::pbf_wire_type::fixed32:
    return {number, Field::Kind::Fixed32, reader.get_fixed32()};
  case protozero::pbf_wire_type::fixed64:
    return {number, Field::Kind::Fixed64, reader.get_fixed64()};
  default:
    protozero::data_view view = reader.get_view();
    return {number, Field::Kind::Bytes, 0, {view.data(), view.size()}};
  }
}

} // namespace

void Field::require(Kind wanted) const {
  if (kind != wanted)
    refuse("a field with the number " + std::to_string(tag) + " has the wrong type");
}

int64_t Field::integer() const {
  require(Kind::Varint);
  return static_cast<int64_t>(bits);
}

std::string_view Field::bytes() const {
  require(Kind::Bytes);
  return text;
}

void Field::appendTo(std::vector<int64_t> &values) const {
  if (kind != Kind::Bytes)
    return values.push_back(integer());
  translatingErrors([&] {
    for (const char *next = text.data(), *end = next + text.size(); next != end;)
      values.push_back(static_cast<int64_t>(protozero::decode_varint(&next, end)));
  });
}

template <typename Real>
void Field::appendReals(std::vector<Real> &values, Kind single) const {
  static_assert(std::endian::native == std::endian::little);
  std::string_view packed(reinterpret_cast<const char *>(&bits), sizeof(Real));
  if (kind != single)
    packed = bytes();
  if (packed.size() % sizeof(Real) != 0)
    refuse("a list of floats ends inside one");
  size_t before = values.size();
  values.resize(before + packed.size() / sizeof(Real));
  packed.copy(reinterpret_cast<char *>(values.data() + before), packed.size());
}

void Field::appendTo(std::vector<float> &values) const { appendReals(values, Kind::Fixed32); }

void Field::appendTo(std::vector<double> &values) const { appendReals(values, Kind::Fixed64); }

void forEachField(std::string_view message, llvm::function_ref<void(const Field &)> visit) {
  thread_local int depth = 0;
  if (!limits::messages.admits(depth + 1))
    refuse(limits::messages.refusal());
  ++depth;
  llvm::scope_exit leave([] { --depth; });
  translatingErrors([&] {
    for (protozero::pbf_reader reader(message.data(), message.size()); reader.next();)
      visit(nextField(reader));
  });
}

} // namespace graphjit::importing
