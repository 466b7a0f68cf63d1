#include "test/parsers/Messages.h"

#include "test/parsers/Target.h"

#include <absl/strings/ascii.h>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include <random>

extern "C" size_t LLVMFuzzerMutate(char *data, size_t size, size_t max_size);

namespace graphjit::parsers {
namespace {

using Wire = protozero::pbf_wire_type;
using Random = std::minstd_rand;

struct Field;
using Message = std::vector<Field>;

/// With no schema, any bytes that are not text and read as a message are taken for one.
struct Field {
  uint32_t number;
  Wire wire;
  uint64_t bits = 0;
  std::string bytes{};
  Message inner{};
};

/// Empty if `bytes` are no message.
Message decode(absl::string_view bytes, int depth = 0) try {
  constexpr int max_depth = 24;
  Message message;
  if (depth == max_depth || std::ranges::all_of(bytes, absl::ascii_isprint))
    return message;
  for (protozero::pbf_reader reader(bytes.data(), bytes.size()); reader.next();) {
    Field &field = message.emplace_back(reader.tag(), reader.wire_type());
    if (field.wire == Wire::length_delimited)
      field.inner = decode(field.bytes = reader.get_bytes(), depth + 1);
    else
      field.bits = field.wire == Wire::varint    ? reader.get_uint64()
                   : field.wire == Wire::fixed32 ? reader.get_fixed32()
                                                 : reader.get_fixed64();
    if (!field.inner.empty())
      field.bytes.clear();
  }
  return message;
} catch (const protozero::exception &) {
  return {};
}

std::string encode(const Message &message) {
  std::string bytes;
  protozero::pbf_writer writer(bytes);
  for (const Field &field : message) {
    if (field.wire == Wire::length_delimited)
      writer.add_bytes(field.number, field.bytes + encode(field.inner));
    else if (field.wire == Wire::varint)
      writer.add_uint64(field.number, field.bits);
    else if (field.wire == Wire::fixed32)
      writer.add_fixed32(field.number, field.bits);
    else
      writer.add_fixed64(field.number, field.bits);
  }
  return bytes;
}

struct Place {
  Message *parent;
  Message::iterator field;
  /// Stands for the numbers of the fields that lead to the parent.
  uint64_t path;
};

void list_places(Message &message, uint64_t path, std::vector<Place> &places) {
  for (auto field = message.begin(); field != message.end(); ++field) {
    places.push_back({&message, field, path});
    list_places(field->inner, path * 101 + field->number, places);
  }
}

std::vector<Place> places_in(Message &message) {
  std::vector<Place> places;
  list_places(message, 0, places);
  return places;
}

const auto &pick(const auto &items, Random &random) { return items[random() % items.size()]; }

/// Mostly small, and otherwise next to a power of two, of either sign.
int64_t telling_integer(Random &random) {
  if (random() % 4 != 0)
    return static_cast<int64_t>(random() % 16) - 4;
  uint64_t near =
      (uint64_t{1} << pick(std::array{7, 16, 31, 32, 40, 62, 63}, random)) - random() % 2;
  return static_cast<int64_t>(random() % 4 == 0 ? -near : near);
}

std::string mutate_bytes(std::string bytes) {
  constexpr size_t room = 32;
  size_t size = bytes.size();
  bytes.resize(size + room);
  bytes.resize(LLVMFuzzerMutate(bytes.data(), size, bytes.size()));
  return bytes;
}

void change(Field &field, const std::string &word, Random &random) {
  if (field.wire != Wire::length_delimited) {
    field.bits = telling_integer(random);
  } else if (random() % 2 == 0 && std::ranges::all_of(field.bytes, absl::ascii_isprint)) {
    field = {field.number, field.wire, 0, word};
  } else if (size_t size = field.bytes.size(); size >= 4 && size % 4 == 0 && random() % 4 != 0) {
    // The elements of a tensor.
    if (size % 8 == 0 && random() % 2 == 0)
      patch(field.bytes, random() % size / 8 * 8, telling_integer(random));
    else
      patch(field.bytes, random() % size / 4 * 4, static_cast<int32_t>(telling_integer(random)));
  } else {
    field = {field.number, field.wire, 0, mutate_bytes(field.bytes + encode(field.inner))};
  }
}

/// Puts one of the `donors` that would suit the parent of `place` beside or instead of its field.
void graft(const Place &place, std::vector<Place> donors, Random &random) {
  bool replaces = random() % 2 == 0;
  std::erase_if(donors, [&](const Place &donor) {
    return donor.path != place.path || (replaces && donor.field->number != place.field->number);
  });
  if (donors.empty())
    return;
  Field copy = *pick(donors, random).field;
  if (replaces)
    *place.field = std::move(copy);
  else
    place.parent->insert(place.field, std::move(copy));
}

} // namespace

std::string mutate_message(absl::string_view bytes, const std::vector<std::string> &words,
                           unsigned seed) {
  Random random(seed);
  Message message = decode(bytes);
  if (message.empty() || random() % 32 == 0)
    return mutate_bytes(std::string(bytes));
  std::vector<Place> places = places_in(message);
  Place place = pick(places, random);
  if (unsigned choice = random() % 8; choice == 0)
    place.parent->erase(place.field);
  else if (choice <= 2 || !place.field->inner.empty())
    graft(place, places, random);
  else
    change(*place.field, random() % 2 ? pick(words, random) : pick(places, random).field->bytes,
           random);
  return encode(message);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const char *data, size_t size, const char *other,
                                            size_t other_size, char *out, size_t max_size,
                                            unsigned seed) {
  Random random(seed);
  Message message = decode({data, size});
  Message donor = decode({other, other_size});
  if (message.empty())
    return 0;
  graft(pick(places_in(message), random), places_in(donor), random);
  return encode(message).copy(out, max_size);
}

} // namespace graphjit::parsers
