// The fields of a protocol buffer, with everything that can be wrong with them checked.

#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"

#include <cstdint>
#include <string_view>
#include <vector>

namespace graphjit::importing {

/// Each accessor raises a `ValueError` if the field is of another wire type.
class Field {
public:
  enum class Kind : uint8_t { Varint, Fixed32, Fixed64, Bytes };

  Field(uint32_t number, Kind kind, uint64_t bits, std::string_view text = {})
      : tag(number), kind(kind), bits(bits), text(text) {}

  uint32_t number() const { return tag; }
  /// Any integer but a zigzag one, an enum or a boolean.
  int64_t integer() const;
  /// A string or a message. It is a view into the enclosing message.
  std::string_view bytes() const;

  // The values of a repeated field, packed or not.
  void appendTo(std::vector<int64_t> &values) const;
  void appendTo(std::vector<float> &values) const;
  void appendTo(std::vector<double> &values) const;

private:
  void require(Kind wanted) const;
  template <typename Real>
  void appendReals(std::vector<Real> &values, Kind single) const;

  uint32_t tag;
  Kind kind;
  uint64_t bits;
  std::string_view text;
};

/// Raises a `ValueError` if `message` is cut or damaged, or if calls nest too deep.
void forEachField(std::string_view message, llvm::function_ref<void(const Field &)> visit);

} // namespace graphjit::importing
