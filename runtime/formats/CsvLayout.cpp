// Works out the delimiter, the header and the types of a table.

#include "runtime/formats/Csv.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <set>

namespace graphjit::runtime {
namespace {

absl::Status refuse(const auto &...parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

absl::Status at_line(int64_t line, const absl::Status &status) {
  return {status.code(), absl::StrCat("line ", line, ": ", status.message())};
}

bool is_utf8(absl::string_view text) {
  int owed = 0;
  for (unsigned char byte : text) {
    int ones = std::countl_one(byte);
    if ((ones == 1) != (owed > 0) || ones > 4)
      return false;
    owed = ones == 1 ? owed - 1 : std::max(ones - 1, 0);
  }
  return owed == 0;
}

/// The rows of a file, after the lines that the user or the file says to skip.
struct Rows {
  static absl::StatusOr<Rows> open(const std::string &path, const CsvOptions &options,
                                   char delimiter) {
    absl::StatusOr<Input> input = Input::open_text(path, options.encoding);
    if (!input.ok())
      return input.status();
    Rows rows{*std::move(input), delimiter, options.max_bytes};
    // Excel names the delimiter in a line of its own.
    absl::string_view start = rows.input.peek(6);
    bool is_named = start.size() >= 6 && absl::StartsWithIgnoreCase(start, "sep=") &&
                    (start[5] == '\r' || start[5] == '\n');
    if (is_named && !options.delimiter)
      rows.delimiter = start[4];
    for (absl::string_view line; rows.lines < options.skip_lines.value_or(is_named ? 1 : 0) &&
                                 read_line(rows.input, rows.max_bytes, line).value_or(false);)
      ++rows.lines;
    return rows;
  }

  absl::StatusOr<bool> next() {
    return read_csv_row(input, delimiter, is_one_column, max_bytes, lines, row);
  }

  Input input;
  char delimiter;
  int64_t max_bytes;
  int64_t lines = 0;
  CsvRow row{};
  bool is_one_column = false;
};

/// The number of fields up to the last that is not empty.
size_t used_width(const CsvRow &row) {
  return row.fields.rend() -
         std::find_if_not(row.fields.rbegin(), row.fields.rend(), std::mem_fn(&std::string::empty));
}

/// How well a delimiter explains the first rows.
struct Fit {
  char delimiter;
  /// The most common number of fields above 1, and the rows that have it.
  size_t width = 1;
  int64_t rows = 0;
  /// The median and the largest `used_width` of those rows.
  size_t usually_used = 1;
  size_t most_used = 1;
};

Fit measure_fit(Rows rows) {
  constexpr int sample_rows = 200;
  std::map<size_t, std::vector<size_t>> used_by_width;
  for (int i = 0; i < sample_rows && rows.next().value_or(false); ++i)
    used_by_width[rows.row.fields.size()].push_back(used_width(rows.row));
  Fit fit{rows.delimiter};
  for (auto &[width, used] : used_by_width) {
    std::ranges::sort(used);
    if (width > 1 && std::ssize(used) >= fit.rows)
      fit = {rows.delimiter, width, std::ssize(used), used[(used.size() - 1) / 2], used.back()};
  }
  // A single column may hold the odd delimiter, but a table may also be shorter than its title.
  constexpr int64_t max_title_rows = 5;
  int64_t undivided = std::ssize(used_by_width[1]);
  bool is_stray = undivided > fit.rows && (fit.rows == 1 || undivided > max_title_rows);
  return is_stray ? Fit{rows.delimiter} : fit;
}

absl::StatusOr<Fit> choose_delimiter(const std::string &path, const CsvOptions &options) {
  std::vector<Fit> fits;
  for (char delimiter : options.delimiter ? std::string(1, *options.delimiter) : ",;\t|") {
    absl::StatusOr<Rows> rows = Rows::open(path, options, delimiter);
    if (!rows.ok())
      return rows.status();
    fits.push_back(measure_fit(*std::move(rows)));
  }
  auto score = [](const Fit &fit) { return std::pair(fit.rows, fit.width); };
  // A file of one column is taken to have commas.
  std::ranges::sort(fits, std::greater(),
                    [&](const Fit &fit) { return std::pair(score(fit), fit.delimiter == ','); });
  if (fits.size() > 1 && fits[0].rows > 0 && score(fits[0]) == score(fits[1]) &&
      fits[0].delimiter != fits[1].delimiter)
    return refuse("both '", std::string(1, fits[0].delimiter), "' and '",
                  std::string(1, fits[1].delimiter), "' could be the delimiter; pass `delimiter`");
  return fits[0];
}

/// Steps over titles and notes, and leaves the header in `rows.row`. Sets `doubt` if one of them
/// could as well be the header.
absl::Status find_header(Rows &rows, const Fit &fit, const CsvOptions &options,
                         absl::Status &doubt) {
  size_t width = fit.width;
  bool follows_lone_field = false;
  for (bool is_first = true;; is_first = false) {
    int64_t next_line = rows.lines + 1;
    absl::StatusOr<bool> more = rows.next();
    if (!more.ok())
      return at_line(rows.row.line, more.status());
    if (!*more)
      return refuse("the file has no header");
    const std::vector<std::string> &fields = rows.row.fields;
    size_t used = used_width(rows.row);
    // A spreadsheet pads a title to the width of the table, and may pad the table too.
    bool is_full = fields.size() == width;
    bool is_short = is_full ? 2 * used <= fit.most_used : used == 1 || 2 * used <= width;
    bool is_title = width > 1 && (is_short || fields[0].starts_with("# "));
    // A blank row sets a title apart.
    if (rows.row.line > next_line)
      doubt = absl::OkStatus();
    else if (follows_lone_field && !is_title && rows.row.is_prose && fit.delimiter == ',' &&
             !options.delimiter)
      doubt = at_line(next_line - 1,
                      refuse("this may be a title, or the header of one column of text with "
                             "commas; pass `skip_lines`, or a `delimiter` that the text lacks"));
    follows_lone_field = is_first && fields.size() == 1;
    if (options.skip_lines || (!is_title && is_full))
      return absl::OkStatus();
    if (!is_title)
      return at_line(rows.row.line,
                     refuse("this has ", fields.size(), " fields and most rows have ", width,
                            ", so it may be a title or the header; pass `skip_lines` or `names`"));
    if (is_full && (2 * used >= fit.most_used || used >= fit.usually_used))
      doubt.Update(at_line(
          rows.row.line,
          refuse("this may be a title or the header, as all columns are text; pass `skip_lines`")));
  }
}

/// From here on a float32 skips whole numbers.
constexpr double float32_whole_limit = 1 << 24;
constexpr int64_t float64_whole_limit = int64_t{1} << 53;

/// Whether a field is an IPv4 address, which can look like grouped thousands.
bool is_address(absl::string_view field) {
  if (std::ranges::count(field, '.') != 3)
    return false;
  std::vector<absl::string_view> groups = absl::StrSplit(field, '.');
  return std::ranges::all_of(groups, [](absl::string_view group) {
    uint32_t value = 0;
    return absl::SimpleAtoi(group, &value) && value < 256 && group == absl::StrCat(value);
  });
}

/// What the fields of one column could be, if `decimal` is the decimal mark.
struct Reading {
  void add(const std::optional<std::string> &number) {
    if (!number)
      return;
    ++numbers;
    int64_t integer = 0;
    bool is_whole = number->find_first_not_of("-0123456789") == std::string::npos;
    // Leading zeros and more digits than an integer holds mark a code.
    has_codes |= is_whole && (!absl::SimpleAtoi(*number, &integer) ||
                              (number->size() > 1 && number->front() == '0'));
    has_fractions |= !is_whole;
    has_huge_integers |= integer > float64_whole_limit || integer < -float64_whole_limit;
    // Such as a time stamp, a key that has been written with ".0", or a tiny probability.
    double value = 0;
    needs_float64 |= absl::SimpleAtod(*number, &value) && std::isfinite(value) && value != 0 &&
                     (std::abs(value) >= float32_whole_limit || std::abs(value) < FLT_MIN);
  }

  char decimal;
  int64_t numbers = 0;
  bool has_fractions = false;
  bool needs_float64 = false;
  bool has_huge_integers = false;
  bool has_codes = false;
};

/// What the fields of one column have in common.
struct Survey {
  struct Sample {
    int64_t line = 0;
    std::string field;
    void keep_first(int64_t at, const std::string &text) {
      if (line == 0)
        *this = {at, text};
    }
  };

  void add(const std::string &field, int64_t line) {
    is_empty &= field.empty();
    if (is_missing(field)) {
      has_gaps = true;
      return;
    }
    ++values;
    addresses += is_address(field) ? 1 : 0;
    booleans += parse_boolean(field) ? 1 : 0;
    std::optional<std::string> with_point = normalize_number(field, point.decimal);
    std::optional<std::string> with_comma = normalize_number(field, comma.decimal);
    point.add(with_point);
    comma.add(with_comma);
    if (with_point && with_comma && with_point != with_comma)
      two_readings.keep_first(line, field);
    if (!with_point && !with_comma) {
      ++words;
      word.keep_first(line, field);
    } else if (!with_point) {
      comma_only.keep_first(line, field);
    }
  }

  bool fits(const Reading &reading) const { return values > 0 && reading.numbers == values; }

  Reading point{'.'};
  Reading comma{','};
  int64_t values = 0;
  int64_t booleans = 0;
  int64_t addresses = 0;
  int64_t words = 0;
  /// Whether its points are neither decimal marks nor between thousands.
  bool is_dotted_text = false;
  bool has_gaps = false;
  bool is_empty = true;
  Sample word;
  Sample two_readings;
  Sample comma_only;
};

/// Among commas, points group thousands only if the user or a column shows a decimal comma.
void mark_dotted_text(std::vector<Survey> &surveys, char delimiter, const CsvOptions &options) {
  auto has_decimal_comma = [](const Survey &survey) {
    return survey.fits(survey.comma) && !survey.fits(survey.point) && survey.comma.has_fractions;
  };
  bool may_group =
      delimiter != ',' || options.decimal == ',' || std::ranges::any_of(surveys, has_decimal_comma);
  for (Survey &survey : surveys)
    survey.is_dotted_text =
        (survey.addresses > 0 && survey.addresses == survey.values) ||
        (!may_group && survey.comma.numbers > survey.point.numbers && !survey.comma.has_fractions);
}

/// The decimal mark that the columns with only one reading agree on.
std::optional<char> evident_decimal(const std::vector<Survey> &surveys) {
  std::set<char> marks;
  for (const Survey &survey : surveys)
    if (!survey.is_dotted_text && survey.fits(survey.point) != survey.fits(survey.comma))
      marks.insert(survey.fits(survey.point) ? '.' : ',');
  return marks.size() == 1 ? std::optional(*marks.begin()) : std::nullopt;
}

absl::Status settle_type(CsvColumn &column, const Survey &survey, std::optional<char> evident,
                         char delimiter, const CsvOptions &options) {
  auto doubt = [&](const Survey::Sample &sample, const char *why) {
    return at_line(sample.line,
                   refuse("\"", sample.field, "\" in the column \"", column.name, "\" ", why));
  };
  auto given = options.types.find(column.name);
  bool is_given = given != options.types.end();
  column.dtype = is_given ? given->second : GJ_STRING;
  if (is_given ? column.dtype == GJ_STRING : survey.is_dotted_text)
    return absl::OkStatus();

  bool is_tie = survey.point.numbers == survey.comma.numbers;
  bool is_numeric = is_given || survey.words == 0;
  // Only where semicolons are the custom does a point group thousands.
  bool has_doubt = delimiter == ';' || absl::StrContains(survey.two_readings.field, ',');
  if (is_numeric && is_tie && survey.two_readings.line && has_doubt && !evident && !options.decimal)
    return doubt(survey.two_readings, "has a decimal mark or groups thousands; pass `decimal`");
  column.decimal = options.decimal.value_or(is_tie ? evident.value_or('.')
                                            : survey.point.numbers > survey.comma.numbers ? '.'
                                                                                          : ',');
  if (is_given)
    return absl::OkStatus();

  const Reading &reading = column.decimal == '.' ? survey.point : survey.comma;
  if (survey.values > 0 && survey.booleans == survey.values && !survey.has_gaps)
    column.dtype = GJ_BOOL;
  else if (survey.fits(reading) && reading.has_fractions)
    column.dtype = reading.needs_float64 ? GJ_FLOAT64 : GJ_FLOAT32;
  else if (survey.fits(reading) && !reading.has_codes &&
           !(survey.has_gaps && reading.has_huge_integers))
    column.dtype = survey.has_gaps ? GJ_FLOAT64 : GJ_INT64;
  else if (survey.words == 0 && !survey.fits(reading) && survey.comma_only.line)
    return doubt(survey.comma_only, "has another decimal mark than the rest; pass `types`");
  else if (survey.words > 0 && (survey.words == 1 ? 2 : 4 * survey.words) <= reading.numbers)
    return doubt(survey.word, "is no number, though most of the column is; pass `types`");
  return absl::OkStatus();
}

absl::Status check_text(const CsvRow &row) {
  if (std::ranges::any_of(row.fields, [](auto &field) { return absl::StrContains(field, '\0'); }))
    return at_line(row.line, refuse("there is a zero byte, so the file is damaged or no text"));
  if (std::ranges::all_of(row.fields, is_utf8))
    return absl::OkStatus();
  return at_line(row.line, refuse("the text is not UTF-8; pass `encoding`, such as \"cp1252\""));
}

/// Whether a row looks like the sums that a spreadsheet has under its table.
bool is_total(const CsvRow &row) {
  auto label = std::ranges::find_if_not(row.fields, &std::string::empty);
  if (label == row.fields.end())
    return false;
  std::string word = absl::AsciiStrToLower(absl::StripSuffix(*label, ":"));
  return (word == "total" || word == "totals" || word == "grand total" || word == "sum") &&
         label + 1 != row.fields.end() &&
         std::all_of(label + 1, row.fields.end(), [](const std::string &field) {
           return field.empty() || normalize_number(field, '.') || normalize_number(field, ',');
         });
}

absl::Status check_names(const CsvLayout &layout, const CsvOptions &options,
                         const absl::Status &doubt) {
  std::set<std::string> names;
  for (const CsvColumn &column : layout.columns)
    if (!names.insert(column.name).second)
      return refuse("two columns are named \"", column.name, "\"; pass `names` and `skip_lines`");
  for (const auto &[name, dtype] : options.types)
    if (!names.contains(name))
      return refuse("there is no column \"", name, "\", only \"", absl::StrJoin(names, "\", \""),
                    "\"");
  if (!options.names.empty() || options.skip_lines)
    return absl::OkStatus();

  auto is_numeric = [](const CsvColumn &column) { return column.dtype != GJ_STRING; };
  auto has_a_name = [&](const CsvColumn &column) {
    return is_numeric(column) && !normalize_number(column.name, column.decimal) &&
           !parse_boolean(column.name);
  };
  // Only a word above numbers proves a row to be the header.
  if (std::ranges::none_of(layout.columns, is_numeric))
    return doubt;
  if (std::ranges::none_of(layout.columns, has_a_name))
    return at_line(layout.lines_before, refuse("the header looks like data; pass `names` if the "
                                               "file has none, or else `skip_lines`"));
  return absl::OkStatus();
}

} // namespace

absl::StatusOr<CsvLayout> inspect_csv(const std::string &path, const CsvOptions &options) {
  absl::StatusOr<Fit> fit = choose_delimiter(path, options);
  absl::StatusOr<Rows> rows = fit.ok() ? Rows::open(path, options, fit->delimiter) : fit.status();
  if (!rows.ok())
    return rows.status();
  std::vector<std::string> names = options.names;
  absl::Status doubt;
  if (names.empty()) {
    absl::Status status = find_header(*rows, *fit, options, doubt);
    status.Update(check_text(rows->row));
    if (!status.ok())
      return status;
    names = rows->row.fields;
  }

  rows->is_one_column = names.size() == 1;
  CsvLayout layout{rows->delimiter, names.size(), {}, rows->input.offset(), rows->lines, 0};
  std::vector<Survey> surveys(names.size());
  int64_t total_line = 0;
  absl::StatusOr<bool> more;
  for (; (more = rows->next()).value_or(false); ++layout.row_count) {
    const CsvRow &row = rows->row;
    if (absl::Status status = check_text(row); !status.ok())
      return status;
    if (row.fields == names && options.names.empty() && names.size() > 1)
      return at_line(row.line, refuse("the header is repeated; keep one table in a file"));
    total_line = is_total(row) ? row.line : 0;
    if (row.fields.size() == names.size())
      for (size_t i = 0; i < names.size(); ++i)
        surveys[i].add(row.fields[i], row.line);
  }
  if (!more.ok())
    return at_line(rows->row.line, more.status());
  if (total_line != 0 && !options.skip_lines)
    return at_line(
        total_line,
        refuse("the last row looks like a total; remove it, or if it is data, pass `skip_lines`"));

  mark_dotted_text(surveys, layout.delimiter, options);
  std::optional<char> evident = evident_decimal(surveys);
  for (size_t i = 0; i < names.size(); ++i) {
    std::string name(absl::StripAsciiWhitespace(names[i]));
    if (name.empty() && surveys[i].is_empty)
      continue;
    CsvColumn column{name.empty() ? absl::StrCat("column_", i) : name, i};
    if (absl::Status status = settle_type(column, surveys[i], evident, layout.delimiter, options);
        !status.ok())
      return status;
    layout.columns.push_back(std::move(column));
  }
  if (absl::Status status = check_names(layout, options, doubt); !status.ok())
    return status;
  return layout;
}

} // namespace graphjit::runtime
