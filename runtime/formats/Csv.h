// Tables of delimited text, as people and spreadsheets save them.

#pragma once

#include "runtime/abi.h"
#include "runtime/formats/Input.h"

#include <map>
#include <optional>
#include <vector>

namespace graphjit::runtime {

/// What is not given here is worked out from the file.
struct CsvOptions {
  std::optional<char> delimiter;
  /// '.' or ','. The other may group thousands.
  std::optional<char> decimal;
  std::string encoding;
  /// The lines before the header.
  std::optional<int64_t> skip_lines;
  /// If there are any, the file has no header.
  std::vector<std::string> names;
  /// Each is GJ_BOOL, GJ_INT32, GJ_INT64, GJ_FLOAT32, GJ_FLOAT64 or GJ_STRING.
  std::map<std::string, gj_dtype> types;
  int64_t max_bytes = default_max_bytes;
};

struct CsvColumn {
  std::string name;
  size_t field;
  gj_dtype dtype;
  char decimal;
};

struct CsvLayout {
  char delimiter;
  size_t field_count;
  std::vector<CsvColumn> columns;
  /// Where the rows begin, in the text that `Input::open_text` gives.
  int64_t offset;
  int64_t lines_before;
  /// Damaged rows included.
  int64_t row_count;
};

/// Reads the whole file once. Where it could mean two things, the error says which option decides.
absl::StatusOr<CsvLayout> inspect_csv(const std::string &path, const CsvOptions &options);

struct CsvRow {
  std::vector<std::string> fields;
  /// Counts from 1.
  int64_t line = 0;
  int64_t offset = 0;
  /// Whether a space follows each delimiter and no field is quoted, as in a sentence.
  bool is_prose = false;
};

/// Reads the next row that is not blank, and adds to `lines` those it has passed. A line break in a
/// field becomes LF. False at the end; after an error the rest of the file cannot be read.
/// Where the table `is_one_column`, a quoted field is never blank.
absl::StatusOr<bool> read_csv_row(Input &input, char delimiter, bool is_one_column,
                                  int64_t max_bytes, int64_t &lines, CsvRow &row);

/// Whether a field is empty, or a common spelling of "no value".
bool is_missing(absl::string_view field);
std::optional<bool> parse_boolean(absl::string_view field);
/// A number with no grouping and a decimal point, or nothing if `field` is no number.
std::optional<std::string> normalize_number(absl::string_view field, char decimal);

/// Writes the value of a field, of any type but a string, to `out`. A missing float is NaN.
absl::Status parse_csv_field(absl::string_view field, const CsvColumn &column, void *out);

} // namespace graphjit::runtime
