#include "runtime/core/Format.h"

#include "runtime/core/Elements.h"

#include <locale.h>
#include <stdio.h>
#include <string.h>

namespace graphjit::runtime {
namespace {

constexpr int most_columns = 1000;
constexpr int64_t most_elements_in_full = 1000;
constexpr int64_t elements_at_each_end = 3;

bool is_one_of(char character, const char *set) { return character && strchr(set, character); }

//===----------------------------------------------------------------------===//
// Placeholders
//===----------------------------------------------------------------------===//

struct Spec {
  char fill = ' ';
  /// '=' pads between the sign and the digits.
  char align = '>';
  char sign = '-';
  int width = 0;
  int precision = -1;
  char type = '\0';
};

bool parse_number(const char *&at, int &number) {
  const char *start = at;
  for (number = 0; *at >= '0' && *at <= '9' && number <= most_columns; ++at)
    number = 10 * number + (*at - '0');
  return at != start;
}

/// Returns what follows the placeholder that starts at `at`, or null if there is none.
const char *parse_placeholder(const char *at, Spec &spec) {
  if (*at++ != '{')
    return nullptr;
  if (*at == ':') {
    ++at;
    if (*at && *at != '}' && is_one_of(at[1], "<>^"))
      spec.fill = *at++;
    bool aligned = is_one_of(*at, "<>^");
    if (aligned)
      spec.align = *at++;
    if (is_one_of(*at, "+- "))
      spec.sign = *at++;
    if (*at == '0' && spec.fill == ' ') {
      spec.fill = '0';
      spec.align = aligned ? spec.align : '=';
    }
    parse_number(at, spec.width);
    if (*at == '.') {
      ++at;
      if (!parse_number(at, spec.precision))
        return nullptr;
    }
    if (is_one_of(*at, "dxXobeEfFgG%"))
      spec.type = *at++;
  }
  bool fits = spec.width <= most_columns && spec.precision <= most_columns;
  return *at == '}' && fits ? at + 1 : nullptr;
}

bool is_doubled_brace(const char *at) { return is_one_of(at[0], "{}") && at[1] == at[0]; }

//===----------------------------------------------------------------------===//
// Elements
//===----------------------------------------------------------------------===//

struct Number {
  bool negative;
  /// The absolute value, in the field that suits the dtype.
  uint64_t integer;
  double real;
};

Number from_signed(int64_t value) {
  auto bits = static_cast<uint64_t>(value);
  return {.negative = value < 0, .integer = value < 0 ? -bits : bits};
}

Number from_real(double value) {
  return {.negative = __builtin_signbit(value) && !__builtin_isnan(value),
          .real = __builtin_fabs(value)};
}

template <typename T>
T load(const gj_tensor &tensor, int64_t index) {
  return static_cast<const T *>(tensor.data)[index];
}

Number number_at(const gj_tensor &tensor, int64_t index) {
  switch (tensor.dtype) {
  case GJ_INT8:
    return from_signed(load<int8_t>(tensor, index));
  case GJ_INT16:
    return from_signed(load<int16_t>(tensor, index));
  case GJ_INT32:
    return from_signed(load<int32_t>(tensor, index));
  case GJ_INT64:
    return from_signed(load<int64_t>(tensor, index));
  case GJ_UINT16:
    return {.integer = load<uint16_t>(tensor, index)};
  case GJ_UINT32:
    return {.integer = load<uint32_t>(tensor, index)};
  case GJ_UINT64:
    return {.integer = load<uint64_t>(tensor, index)};
  case GJ_FLOAT16:
  case GJ_BFLOAT16:
    return from_real(widen_half(tensor.dtype, load<uint16_t>(tensor, index)));
  case GJ_FLOAT32:
    return from_real(load<float>(tensor, index));
  case GJ_FLOAT64:
    return from_real(load<double>(tensor, index));
  default:
    return {.integer = load<uint8_t>(tensor, index)};
  }
}

double round_to(gj_dtype dtype, double value) {
  if (dtype == GJ_FLOAT16 || dtype == GJ_BFLOAT16)
    return widen_half(dtype, narrow_to_half(dtype, value));
  return dtype == GJ_FLOAT32 ? static_cast<float>(value) : value;
}

/// The fewest digits that read back as `value`, laid out as Python's `repr` does.
void write_shortest(Text &out, gj_dtype dtype, double value) {
  char text[32];
  int decimals = 0;
  for (;; ++decimals) {
    snprintf(text, sizeof text, "%.*e", decimals, value);
    if (decimals == 16 || round_to(dtype, strtod(text, nullptr)) == value)
      break;
  }
  int exponent = static_cast<int>(strtol(strchr(text, 'e') + 1, nullptr, 10));
  if (exponent < -4 || exponent >= 16)
    out.append(text);
  else
    out.printf("%.*f", decimals > exponent ? decimals - exponent : 1, strtod(text, nullptr));
}

void write_real(Text &out, gj_dtype dtype, double value, const Spec &spec) {
  int precision = spec.precision < 0 ? 6 : spec.precision;
  if (spec.type == '%') {
    out.printf("%.*f%%", precision, 100 * value);
  } else if (is_one_of(spec.type, "eEfFgG")) {
    const char conversion[] = {'%', '.', '*', spec.type, '\0'};
    out.printf(conversion, precision, value);
  } else if (spec.precision >= 0 || !__builtin_isfinite(value)) {
    out.printf("%.*g", precision, value);
  } else {
    write_shortest(out, dtype, value);
  }
}

void write_integer(Text &out, uint64_t value, char type) {
  uint64_t base = type == 'b' ? 2 : type == 'o' ? 8 : is_one_of(type, "xX") ? 16 : 10;
  if (value >= base)
    write_integer(out, value / base, type);
  out.append((type == 'X' ? "0123456789ABCDEF" : "0123456789abcdef") + value % base, 1);
}

void write_handle(Text &out, const gj_handle *handle) {
  for (int64_t i = 0; handle && i < handle->length; ++i)
    handle->text[i] ? out.append(&handle->text[i], 1) : out.append("\\0");
}

void write_element(Text &out, const gj_tensor &tensor, int64_t index, const Spec &spec) {
  Number number = is_handle(tensor.dtype) ? Number{} : number_at(tensor, index);
  Text digits;
  if (is_handle(tensor.dtype))
    write_handle(digits, load<const gj_handle *>(tensor, index));
  else if (tensor.dtype >= GJ_FLOAT16)
    write_real(digits, tensor.dtype, number.real, spec);
  else if (is_one_of(spec.type, "eEfFgG%"))
    write_real(digits, GJ_FLOAT64, static_cast<double>(number.integer), spec);
  else if (tensor.dtype == GJ_BOOL && !spec.type)
    digits.append(number.integer ? "True" : "False");
  else
    write_integer(digits, number.integer, spec.type);

  size_t signs = number.negative || spec.sign != '-' ? 1 : 0;
  size_t width = spec.width;
  size_t padding = width > signs + digits.size() ? width - signs - digits.size() : 0;
  size_t before = spec.align == '>' ? padding : spec.align == '^' ? padding / 2 : 0;
  size_t between = spec.align == '=' ? padding : 0;
  out.repeat(spec.fill, before);
  out.repeat(number.negative ? '-' : spec.sign, signs);
  out.repeat(spec.fill, between);
  out.append(digits.c_str());
  out.repeat(spec.fill, padding - before - between);
}

//===----------------------------------------------------------------------===//
// Tensors
//===----------------------------------------------------------------------===//

/// Writes the part of `tensor` that has row-major position `index` among the axes before `axis`.
void write_part(Text &out, const gj_tensor &tensor, int32_t axis, int64_t index, const Spec &spec) {
  if (axis == tensor.rank) {
    write_element(out, tensor, index, spec);
    return;
  }
  int64_t size = tensor.shape[axis];
  bool abridged = element_count(tensor) > most_elements_in_full && size > 2 * elements_at_each_end;
  out.append("[");
  for (int64_t i = 0; i < size; ++i) {
    out.append(i > 0 ? ", " : "");
    if (abridged && i == elements_at_each_end) {
      out.append("..., ");
      i = size - elements_at_each_end;
    }
    write_part(out, tensor, axis + 1, index * size + i, spec);
  }
  out.append("]");
}

void write_tensor(Text &out, const gj_tensor &tensor, const Spec &spec) {
  if (element_count(tensor) == 0)
    out.append("[]");
  else
    write_part(out, tensor, 0, 0, spec);
}

} // namespace

int32_t count_placeholders(const char *format) {
  int32_t count = 0;
  for (const char *at = strpbrk(format, "{}"); at; at = strpbrk(at, "{}")) {
    Spec spec;
    if (is_doubled_brace(at)) {
      at += 2;
      continue;
    }
    at = parse_placeholder(at, spec);
    if (!at)
      return -1;
    ++count;
  }
  return count;
}

void format(Text &out, const char *format, const gj_tensor *values, int32_t count) {
  // The host's locale must not choose the decimal point.
  locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr);
  locale_t previous = uselocale(plain);
  int32_t used = 0;
  for (const char *at = format; *at;) {
    Spec spec;
    if (const char *end = parse_placeholder(at, spec); end && used < count) {
      write_tensor(out, values[used++], spec);
      at = end;
    } else {
      out.append(at, 1);
      at += is_doubled_brace(at) ? 2 : 1;
    }
  }
  uselocale(previous);
  if (plain)
    freelocale(plain);
}

} // namespace graphjit::runtime
