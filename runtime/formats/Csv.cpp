// The rows of a table, and the values of their fields.

#include "runtime/formats/Csv.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <cmath>

namespace graphjit::runtime {
namespace {

constexpr absl::string_view no_break_space = "\u00a0";

absl::string_view trimmed(absl::string_view text) {
  do
    text = absl::StripAsciiWhitespace(text);
  while (absl::ConsumePrefix(&text, no_break_space) || absl::ConsumeSuffix(&text, no_break_space));
  return text;
}

bool is_one_of(absl::string_view text, std::initializer_list<absl::string_view> words) {
  return std::ranges::any_of(words, [&](auto word) { return absl::EqualsIgnoreCase(text, word); });
}

size_t count_digits(absl::string_view text) {
  return std::ranges::find_if_not(text, absl::ascii_isdigit) - text.begin();
}

/// Reads from after an opening quote to after the closing one, which may be lines later.
absl::Status read_quoted(Input &input, int64_t max_bytes, int64_t &lines, absl::string_view &rest,
                         std::string &field) {
  while (true) {
    size_t quote = rest.find('"');
    absl::StrAppend(&field, rest.substr(0, quote));
    if (quote != absl::string_view::npos) {
      rest.remove_prefix(quote + 1);
      if (!absl::ConsumePrefix(&rest, "\""))
        return absl::OkStatus();
      field += '"';
      continue;
    }
    absl::StatusOr<bool> more = read_line(input, max_bytes, rest);
    if (!more.ok())
      return more.status();
    if (!*more || std::ssize(field) > max_bytes)
      return absl::DataLossError("a quote is opened and never closed");
    ++lines;
    field += '\n';
  }
}

} // namespace

absl::StatusOr<bool> read_csv_row(Input &input, char delimiter, bool is_one_column,
                                  int64_t max_bytes, int64_t &lines, CsvRow &row) {
  auto is_blank = [](const std::string &field) { return trimmed(field).empty(); };
  bool has_quotes = false;
  do {
    row.fields.clear();
    row.is_prose = true;
    row.line = lines + 1;
    row.offset = input.offset();
    absl::string_view rest;
    if (absl::StatusOr<bool> more = read_line(input, max_bytes, rest); !more.value_or(false))
      return more;
    ++lines;
    // DOS ends a text with this byte.
    if (rest == "\x1a")
      continue;
    do {
      std::string &field = row.fields.emplace_back();
      size_t start = delimiter == ' ' ? 0 : rest.find_first_not_of(' ');
      bool is_quoted = start < rest.size() && rest[start] == '"';
      has_quotes |= is_quoted && is_one_column;
      row.is_prose &= !is_quoted && (row.fields.size() == 1 || start > 0);
      if (is_quoted) {
        rest.remove_prefix(start + 1);
        if (absl::Status status = read_quoted(input, max_bytes, lines, rest, field); !status.ok())
          return status;
      }
      absl::string_view plain = rest.substr(0, rest.find(delimiter));
      rest.remove_prefix(plain.size());
      absl::StrAppend(&field,
                      is_quoted ? absl::StripTrailingAsciiWhitespace(plain) : trimmed(plain));
    } while (absl::ConsumePrefix(&rest, {&delimiter, 1}));
  } while (!has_quotes && std::ranges::all_of(row.fields, is_blank));
  return true;
}

bool is_missing(absl::string_view field) {
  return is_one_of(trimmed(field), {"", "NA", "N/A", "#N/A", "NaN", "null", "None", "-"});
}

std::optional<bool> parse_boolean(absl::string_view field) {
  if (!is_one_of(trimmed(field), {"true", "false"}))
    return std::nullopt;
  return is_one_of(trimmed(field), {"true"});
}

std::optional<std::string> normalize_number(absl::string_view field, char decimal) {
  absl::string_view rest = trimmed(field);
  std::string number;
  auto take = [&](size_t count) {
    absl::StrAppend(&number, rest.substr(0, count));
    rest.remove_prefix(count);
    return count;
  };
  if (absl::ConsumePrefix(&rest, "-") || absl::ConsumePrefix(&rest, "\u2212"))
    number = "-";
  else
    absl::ConsumePrefix(&rest, "+");
  if (is_one_of(rest, {"inf", "infinity"}))
    return number + "inf";

  bool may_group = !absl::StartsWith(rest, "0") && count_digits(rest) <= 3;
  size_t digits = take(count_digits(rest));
  for (absl::string_view mark : {absl::string_view(decimal == '.' ? "," : "."),
                                 no_break_space,
                                 {"\u202f"},
                                 {"'"},
                                 {"\u2019"},
                                 {" "}})
    while (may_group && digits > 0 && absl::StartsWith(rest, mark) &&
           count_digits(rest.substr(mark.size())) == 3) {
      rest.remove_prefix(mark.size());
      take(3);
    }
  if (absl::ConsumePrefix(&rest, {&decimal, 1})) {
    number += '.';
    digits += take(count_digits(rest));
  }
  if (absl::StartsWithIgnoreCase(rest, "e")) {
    take(rest.size() > 1 && (rest[1] == '+' || rest[1] == '-') ? 2 : 1);
    if (take(count_digits(rest)) == 0)
      return std::nullopt;
  }
  return digits > 0 && rest.empty() ? std::optional(number) : std::nullopt;
}

absl::Status parse_csv_field(absl::string_view field, const CsvColumn &column, void *out) {
  auto require = [&](bool holds, const char *what) {
    return holds ? absl::OkStatus()
                 : absl::InvalidArgumentError(absl::StrCat(
                       "the column \"", column.name, "\" has \"", field, "\", which is no ", what));
  };
  std::string number =
      normalize_number(field, column.decimal).value_or(is_missing(field) ? "nan" : std::string());
  auto fits = [&](auto value) { return !std::isinf(value) || absl::EndsWith(number, "inf"); };
  switch (column.dtype) {
  case GJ_BOOL:
    *static_cast<bool *>(out) = parse_boolean(field).value_or(number == "1");
    return require(parse_boolean(field) || number == "0" || number == "1", "boolean");
  case GJ_INT32:
    return require(absl::SimpleAtoi(number, static_cast<int32_t *>(out)), "int32");
  case GJ_INT64:
    return require(absl::SimpleAtoi(number, static_cast<int64_t *>(out)), "int64");
  case GJ_FLOAT32: {
    auto *value = static_cast<float *>(out);
    return require(absl::SimpleAtof(number, value) && fits(*value), "float32");
  }
  default: {
    auto *value = static_cast<double *>(out);
    return require(absl::SimpleAtod(number, value) && fits(*value), "float64");
  }
  }
}

} // namespace graphjit::runtime
