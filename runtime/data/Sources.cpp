#include "runtime/data/Sources.h"

#include "runtime/base/Waiting.h"
#include "runtime/formats/TFRecord.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>
#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

namespace graphjit::runtime {
namespace {

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

class Indexed final : public Cursor {
public:
  Indexed(const Pass &pass, const Dataset::Lookup &lookup, int64_t count,
          std::optional<uint64_t> seed)
      : Cursor(pass), lookup(lookup), count(count), seed(seed) {}

  bool pull(Item &item) override {
    if (position == count)
      return false;
    item = {};
    item.origin.number = lookup(seed ? permute(position, count, *seed) : position, item.parts);
    item.key = mix(pass.epoch, item.origin.number);
    ++position;
    return true;
  }

  void archive_position(Archive &archive) override { archive.count(position, count); }

private:
  const Dataset::Lookup &lookup;
  int64_t count;
  std::optional<uint64_t> seed;
  int64_t position = 0;
};

class Generated final : public Cursor {
public:
  Generated(const Pass &pass, const std::function<Generator()> &start)
      : Cursor(pass), start(start) {}

  bool pull(Item &item) override {
    InterruptScope::check();
    if (has_ended)
      return false;
    if (!generator)
      generator = start();
    item = {.origin = {.number = position}, .key = mix(pass.epoch, position)};
    ++position;
    bool more = generator(item);
    has_ended = !more || item.failure;
    return more;
  }

  void archive_position(Archive &archive) override {
    archive.number(has_ended);
    if (generator && !has_ended)
      throw Archive::Refusal{"a generator cannot resume, so an iterator that has begun to read one "
                             "has no state; read from files or from_tensor_slices"};
  }

private:
  const std::function<Generator()> &start;
  Generator generator;
  int64_t position = 0;
  bool has_ended = false;
};

//===----------------------------------------------------------------------===//
// Files
//===----------------------------------------------------------------------===//

using Paths = std::vector<Ref<const String>>;

Paths paths_of(const std::vector<std::string> &paths) {
  Paths strings;
  for (const std::string &path : paths)
    strings.push_back(String::copy_of(path));
  return strings;
}

/// It leaves out the folders, which may move.
uint32_t checksum_of_names(const Paths &paths) {
  uint32_t sum = 0;
  for (const Ref<const String> &file : paths) {
    absl::string_view path = text_of(file.get());
    sum = crc32c(path.substr(path.rfind('/') + 1), crc32c("/", sum));
  }
  return sum;
}

/// Reads files in turn. A position is a file and an offset, so a resumed pass reads up to it again.
class FileCursor : public Cursor {
public:
  FileCursor(const Pass &pass, const Paths &paths, int64_t header_bytes = 0)
      : Cursor(pass), paths(paths), header_bytes(header_bytes) {}

protected:
  virtual absl::StatusOr<Input> open(const std::string &path) = 0;
  /// Sets the parts of `item`, and may correct its origin. `loss` says what a failure has cost.
  virtual absl::StatusOr<bool> read(Input &input, Item &item, Loss &loss) = 0;
  /// False where a last line with no end has grown since it was read.
  virtual bool is_between_items(Input &input) const {
    return input.is_after_line() || input.peek(1).empty();
  }

  /// The records or lines of this file that have been passed.
  int64_t passed = 0;

private:
  bool pull(Item &item) final {
    for (; file < std::ssize(paths); next_file()) {
      item = {.origin = {paths[file], passed, offset}, .key = mix(mix(pass.epoch, file), offset)};
      Loss loss = Loss::rest_of_file;
      absl::Status opened = resume();
      int64_t passed_before = passed;
      absl::StatusOr<bool> more = opened.ok() ? read(*input, item, loss) : opened;
      if (more.ok() && !*more) {
        if (file + 1 < std::ssize(paths))
          continue;
        // The position stays in the last file, so that a restore checks it and reads what is new.
        passed = passed_before;
        input.reset();
        return false;
      }
      if (!more.ok()) {
        Error error =
            error_of(more.status(), opened.ok() ? item.origin.str() : text_of(paths[file].get()));
        error.holds_place = loss == Loss::one_record;
        item.failure = fail(std::move(error));
      }
      if (item.failure && loss == Loss::rest_of_file)
        next_file();
      else
        note_position();
      return true;
    }
    return false;
  }

  absl::Status resume() {
    if (input)
      return absl::OkStatus();
    absl::StatusOr<Input> opened = open(std::string(text_of(paths[file].get())));
    if (!opened.ok())
      return opened.status();
    opened->start_checksum();
    bool is_reached = opened->skip(std::max(offset, header_bytes) - opened->offset());
    if (offset > 0 && (opened->offset() != offset || opened->checksum() != checksum ||
                       !is_between_items(*opened)))
      return absl::DataLossError("the file has changed since the iterator was saved");
    if (!is_reached)
      return absl::DataLossError("the file has lost its header since the dataset was made");
    input = *std::move(opened);
    note_position();
    return absl::OkStatus();
  }

  void note_position() {
    offset = input->offset();
    checksum = input->checksum();
  }

  void next_file() {
    input.reset();
    ++file;
    passed = offset = checksum = 0;
  }

  void archive_position(Archive &archive) final {
    uint32_t names = checksum_of_names(paths);
    uint32_t saved_names = names;
    archive.number(saved_names);
    if (saved_names != names)
      throw Archive::Refusal{"the state is that of files with other names, or in another order"};
    archive.count(file, std::ssize(paths));
    archive.count(passed);
    archive.count(offset);
    archive.number(checksum);
    if (!archive.is_loading() || offset == 0)
      return;
    Archive::require(file < std::ssize(paths));
    if (absl::Status status = resume(); !status.ok())
      throw Archive::Refusal{absl::StrCat(text_of(paths[file].get()), ": ", status.message())};
  }

  const Paths &paths;
  const int64_t header_bytes;
  std::optional<Input> input;
  int64_t file = 0;
  int64_t offset = 0;
  /// Of the bytes before `offset`.
  uint32_t checksum = 0;
};

class Records final : public FileCursor {
public:
  Records(const Pass &pass, const Paths &paths, int64_t max_bytes)
      : FileCursor(pass, paths), max_bytes(max_bytes) {}

  absl::StatusOr<Input> open(const std::string &path) override { return open_tfrecords(path); }
  bool is_between_items(Input &) const override { return true; }

  absl::StatusOr<bool> read(Input &input, Item &item, Loss &loss) override {
    absl::string_view record;
    absl::StatusOr<bool> more = read_tfrecord(input, max_bytes, record, loss);
    ++passed;
    if (more.value_or(false))
      item.parts.emplace_back(String::copy_of(record));
    return more;
  }

private:
  int64_t max_bytes;
};

class Lines final : public FileCursor {
public:
  Lines(const Pass &pass, const Paths &paths, const std::string &encoding, int64_t max_bytes)
      : FileCursor(pass, paths), encoding(encoding), max_bytes(max_bytes) {}

  absl::StatusOr<Input> open(const std::string &path) override {
    return Input::open_text(path, encoding);
  }

  absl::StatusOr<bool> read(Input &input, Item &item, Loss &) override {
    item.origin.is_line = true;
    item.origin.number = ++passed;
    absl::string_view line;
    absl::StatusOr<bool> more = read_line(input, max_bytes, line);
    item.parts.emplace_back(String::copy_of(line));
    return more;
  }

private:
  const std::string &encoding;
  int64_t max_bytes;
};

class Table final : public FileCursor {
public:
  Table(const Pass &pass, const Paths &paths, const CsvLayout &layout, const CsvOptions &options)
      : FileCursor(pass, paths, layout.offset), layout(layout), options(options) {}

  absl::StatusOr<Input> open(const std::string &path) override {
    passed = std::max(passed, layout.lines_before);
    return Input::open_text(path, options.encoding);
  }

  absl::StatusOr<bool> read(Input &input, Item &item, Loss &loss) override {
    absl::StatusOr<bool> more = read_csv_row(input, layout.delimiter, layout.field_count == 1,
                                             options.max_bytes, passed, row);
    item.origin = {item.origin.file, row.line, row.offset, true};
    if (!more.value_or(false))
      return more;
    loss = Loss::one_record;
    if (row.fields.size() != layout.field_count)
      return absl::DataLossError(absl::StrCat("the row has ", row.fields.size(),
                                              " fields, and the header ", layout.field_count));
    for (const CsvColumn &column : layout.columns) {
      const std::string &field = row.fields[column.field];
      if (column.dtype == GJ_STRING)
        item.parts.emplace_back(String::copy_of(field));
      else if (absl::Status status = parse_csv_field(
                   field, column, item.parts.emplace_back(column.dtype, Dims()).data());
               !status.ok())
        return status;
    }
    return true;
  }

private:
  const CsvLayout &layout;
  const CsvOptions &options;
  CsvRow row;
};

Dataset::Facts strings_from(const char *stage, const std::vector<std::string> &paths) {
  return {stage, {{GJ_STRING}}, Dataset::unknown, absl::StrCat(paths.size(), " files"), {}, true};
}

} // namespace

DatasetRef indexed(Dataset::Facts facts, const Dataset::Lookup &lookup) {
  auto open = [lookup, count = facts.count](const Pass &pass) {
    return std::make_unique<Indexed>(pass, lookup, count, std::nullopt);
  };
  return make<Dataset>(std::move(facts), open, lookup);
}

DatasetRef range(int64_t start, int64_t step, int64_t count) {
  return indexed({"range", {{GJ_INT64}}, count, absl::StrCat(count, " from ", start, " by ", step)},
                 [=](int64_t index, Arrays &parts) {
                   parts.emplace_back(static_cast<int64_t>(start + __int128{index} * step));
                   return index;
                 });
}

DatasetRef slices(Arrays arrays) {
  int64_t count = arrays[0].shape()[0];
  ElementType type;
  for (const Array &array : arrays)
    type.push_back({array.dtype(), Dims(array.shape().begin() + 1, array.shape().end())});
  return indexed({"from_tensor_slices", type, count, absl::StrCat(count, " rows")},
                 [arrays = std::move(arrays)](int64_t index, Arrays &parts) {
                   for (const Array &array : arrays)
                     parts.push_back(array.row(index));
                   return index;
                 });
}

int64_t permute(uint64_t position, uint64_t count, uint64_t seed) {
  // With fewer bits or rounds, some orders of a few elements are measurably rarer than others.
  constexpr int least_half_bits = 3;
  constexpr uint64_t rounds = 10;
  int half = std::max<int>((std::bit_width(count - 1) + 1) / 2, least_half_bits);
  uint64_t mask = (uint64_t{1} << half) - 1;
  do {
    uint64_t left = position >> half;
    uint64_t right = position & mask;
    for (uint64_t round = 0; round < rounds; ++round)
      left = std::exchange(right, left ^ (mix(seed + round, right) & mask));
    position = left << half | right;
  } while (position >= count);
  return static_cast<int64_t>(position);
}

CursorPtr open_permuted(const Pass &pass, const Dataset &source, uint64_t seed) {
  return std::make_unique<Indexed>(pass.of_input(source, 0), source.lookup, source.facts.count,
                                   seed);
}

DatasetRef tfrecords(const std::vector<std::string> &paths, int64_t max_bytes) {
  return make_dataset<Records>(strings_from("tfrecords", paths), paths_of(paths), max_bytes);
}

DatasetRef text_lines(const std::vector<std::string> &paths, std::string encoding,
                      int64_t max_bytes) {
  return make_dataset<Lines>(strings_from("text_lines", paths), paths_of(paths),
                             std::move(encoding), max_bytes);
}

DatasetRef csv(const std::string &path, CsvLayout layout, const CsvOptions &options) {
  // The number of rows is no setting, so that a file may grow between a save and a restore.
  Dataset::Facts facts{
      "csv", {}, layout.row_count, absl::StrCat(layout.columns.size(), " columns"), {}, true};
  for (const CsvColumn &column : layout.columns)
    facts.type.push_back({column.dtype});
  return make_dataset<Table>(std::move(facts), paths_of({path}), std::move(layout), options);
}

DatasetRef generated(std::function<Generator()> start, ElementType type) {
  return make_dataset<Generated>({.stage = "from_generator", .type = type, .may_fail = true},
                                 std::move(start));
}

absl::StatusOr<std::vector<std::string>> match_files(const std::string &pattern) {
  if (access(pattern.c_str(), F_OK) == 0)
    return std::vector{pattern};
  if (pattern.find("**") != std::string::npos)
    return absl::InvalidArgumentError(absl::StrCat(
        "the pattern \"", pattern,
        "\" has **, which is not supported; write */ for each level of folders, or pass a list"));
  glob_t matches{};
  absl::Cleanup free = [&] { globfree(&matches); };
  glob(pattern.c_str(), GLOB_NOSORT | GLOB_MARK | GLOB_BRACE | GLOB_TILDE, nullptr, &matches);
  std::vector<std::string> paths(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
  std::erase_if(paths, [](const std::string &path) { return path.ends_with('/'); });
  if (paths.empty())
    return absl::NotFoundError(absl::StrCat("no file matches \"", pattern, "\""));
  std::ranges::sort(paths);
  return paths;
}

} // namespace graphjit::runtime
