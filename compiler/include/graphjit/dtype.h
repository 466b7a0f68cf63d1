// The types of the elements of tensors.

#pragma once

#include <graphjit/detail/concepts.h>
#include <graphjit/detail/export.h>

#include <bit>
#include <cstdint>
#include <iosfwd>
#include <string>

namespace graphjit {

/// The values are those of `gj_dtype` in the ABI.
enum class DType : uint8_t {
  bool_,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
  bfloat16,
  float32,
  float64,
  /// Any number of bytes. Strings can be moved and compared for equality, on the host.
  string,
  /// How a graph holds a dataset, an iterator or a queue.
  resource,
};

inline constexpr DType bool_ = DType::bool_;
inline constexpr DType int8 = DType::int8;
inline constexpr DType int16 = DType::int16;
inline constexpr DType int32 = DType::int32;
inline constexpr DType int64 = DType::int64;
inline constexpr DType uint8 = DType::uint8;
inline constexpr DType uint16 = DType::uint16;
inline constexpr DType uint32 = DType::uint32;
inline constexpr DType uint64 = DType::uint64;
inline constexpr DType float16 = DType::float16;
inline constexpr DType bfloat16 = DType::bfloat16;
inline constexpr DType float32 = DType::float32;
inline constexpr DType float64 = DType::float64;
inline constexpr DType string = DType::string;

constexpr bool is_signed_integer(DType dtype) { return dtype >= int8 && dtype <= int64; }
constexpr bool is_unsigned_integer(DType dtype) { return dtype >= uint8 && dtype <= uint64; }
constexpr bool is_integer(DType dtype) { return dtype >= int8 && dtype <= uint64; }
constexpr bool is_floating(DType dtype) { return dtype >= float16 && dtype <= float64; }

/// The bytes that one element takes.
constexpr int itemsize(DType dtype) {
  constexpr int bytes[] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8, 8};
  return bytes[static_cast<int>(dtype)];
}

namespace detail {
/// Whether the elements are references, whose bytes mean nothing outside the library.
constexpr bool is_handle(DType dtype) { return dtype >= string; }
GRAPHJIT_API std::string_view dtype_name(DType dtype);
} // namespace detail

/// NumPy's name, such as "float32".
inline std::string to_string(DType dtype) { return std::string(detail::dtype_name(dtype)); }
GRAPHJIT_API std::ostream &operator<<(std::ostream &out, DType dtype);

template <detail::Element T>
inline constexpr DType dtype_of =
    std::floating_point<T> ? (sizeof(T) == 4 ? float32 : float64)
    : detail::Integer<T> ? static_cast<DType>(static_cast<int>(std::is_signed_v<T> ? int8 : uint8) +
                                              std::countr_zero(sizeof(T)))
                         : bool_;

} // namespace graphjit
