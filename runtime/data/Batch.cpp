// The stage that stacks elements.

#include "runtime/data/Stage.h"
#include "runtime/data/Stages.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

namespace graphjit::runtime {
namespace {

struct Batching {
  int64_t size;
  bool drops_remainder;
  /// Whether the type promises that every batch is full.
  bool is_static;
  Arrays padding;
  ElementType padded;
};

class Batch final : public Stage {
public:
  Batch(const Pass &pass, const DatasetRef &source, const Batching &batching)
      : Stage(pass, source), batching(batching) {}

  bool pull(Item &item) override {
    while (std::ssize(rows) < batching.size && input->next(item)) {
      if (!item.failure)
        item.failure = check_fit(item);
      if (item.failure) {
        displace(item);
        return true;
      }
      rows.push_back(std::move(item));
    }
    bool is_short = std::ssize(rows) < batching.size;
    if (rows.empty() || (is_short && batching.drops_remainder))
      return false;
    item = {.origin = rows[0].origin, .key = rows[0].key};
    if (is_short && batching.is_static)
      item.failure =
          fail({GJ_VALUE_ERROR, "batch: an endless dataset ended, as an epoch was empty"});
    else if (batching.padding.empty())
      item.failure = check_stackable(rows, "use padded_batch, or resize first");
    for (size_t part = 0; part < type.size() && !item.failure; ++part)
      item.parts.push_back(stack(rows, part, batching.padded[part],
                                 batching.padding.empty() ? nullptr : &batching.padding[part]));
    rows.clear();
    return true;
  }

  void archive_position(Archive &archive) override {
    archive.items(rows, type);
    auto is_fit = [&](const Item &row) { return !row.failure && !check_fit(row); };
    Archive::require(std::ssize(rows) <= batching.size && std::ranges::all_of(rows, is_fit));
    input->archive(archive);
  }

private:
  Failure check_fit(const Item &row) const {
    auto fits = [](int64_t size, int64_t room) { return room < 0 || size <= room; };
    for (size_t part = 0; part < batching.padding.size(); ++part)
      if (const Array &array = row.parts[part];
          !std::ranges::equal(array.shape(), batching.padded[part].dims, fits))
        return fail(error_of(absl::InvalidArgumentError(absl::StrCat(
                                 "padded_batch: ", ArrayType{array.dtype(), array.shape()}.str(),
                                 " does not fit in ", batching.padded[part].str())),
                             row.origin.str()));
    return nullptr;
  }

  const Batching &batching;
  std::vector<Item> rows;
};

} // namespace

DatasetRef batch(DatasetRef input, int64_t size, bool drop_remainder, Arrays padding,
                 std::optional<ElementType> padded) {
  int64_t count = input->facts.count;
  bool is_static = drop_remainder || count == Dataset::endless ||
                   (count >= 0 && count % size == 0 && !input->facts.may_fail);
  Batching batching{size, drop_remainder, is_static, padding, padded.value_or(input->facts.type)};
  ElementType type = batching.padded;
  for (ArrayType &part : type)
    part.dims.insert(part.dims.begin(), is_static ? size : -1);
  if (count >= 0)
    count = drop_remainder ? count / size : divide_up(count, size);
  const char *stage = padding.empty() ? "batch" : "padded_batch";
  return make_dataset<Batch>({stage, type, count, absl::StrCat(size), {input}}, input, batching);
}

} // namespace graphjit::runtime
