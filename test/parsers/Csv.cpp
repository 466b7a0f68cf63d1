// Tables and lines of text, in any encoding and compression.

#include "runtime/data/Iterator.h"
#include "runtime/data/Sources.h"
#include "test/parsers/Target.h"

#include <absl/strings/match.h>

namespace graphjit::parsers {
namespace {

using namespace runtime;

constexpr int64_t max_bytes = 2000;

void read_table(const File &file, const CsvOptions &options) {
  absl::StatusOr<CsvLayout> layout = inspect_csv(file.path(), options);
  if (!layout.ok())
    return;
  require(!layout->columns.empty());
  Iterator rows(csv(file.path(), *layout, options));
  int64_t count = 0;
  for (Item row; rows.next(row); ++count) {
    // An inferred type suits every row that is whole, short of an overflow.
    if (row.failure)
      require(!options.types.empty() ||
              absl::StrContains(row.failure->message, " fields, and the header ") ||
              absl::EndsWith(row.failure->message, "which is no float32") ||
              absl::EndsWith(row.failure->message, "which is no float64"));
    else
      require(row.parts.size() == layout->columns.size());
  }
  require(count == layout->row_count);
}

/// The lines up to the first failure, each with a LF.
std::string read_lines(const File &file) {
  Input input = Input::open_text(file.path()).value();
  std::string text;
  for (absl::string_view line; read_line(input, max_bytes, line).value_or(false);) {
    require(line.find_first_of("\r\n") == line.npos);
    absl::StrAppend(&text, line, "\n");
  }
  return text;
}

} // namespace

void try_input(absl::string_view input) {
  File file(input);
  read_table(file, {.max_bytes = max_bytes});
  read_table(file, {.delimiter = ';',
                    .decimal = ',',
                    .encoding = "cp1252",
                    .skip_lines = 1,
                    .names = {"a", "b", "c"},
                    .types = {{"a", GJ_INT32}, {"b", GJ_BOOL}, {"c", GJ_FLOAT64}},
                    .max_bytes = max_bytes});
  std::string lines = read_lines(file);
  // These are how compressed streams start.
  if (!absl::StartsWith(input, "x") && !absl::StartsWith(input, "\x1f"))
    require(read_lines(File(gzip(input))) == lines);
}

} // namespace graphjit::parsers
