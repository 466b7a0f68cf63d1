// Example and SequenceExample messages, from their bytes to the tensors of `parse_example`.

#include "runtime/core/Allocator.h"
#include "runtime/hostcalls/Host.h"
#include "test/parsers/Target.h"

namespace graphjit::parsers {
namespace {

using namespace runtime;

void require_round_trip(absl::string_view key, const Feature &feature) {
  std::string record = serialize_example({{std::string(key), feature}});
  std::vector<ExampleEntry> entries;
  Feature copy;
  require(list_entries(record, ExamplePart::features, entries).ok() && entries.size() == 1);
  require(entries[0].key == key && parse_feature(entries[0].encoded, copy).ok());
  require(copy.kind == feature.kind && copy.strings == feature.strings &&
          copy.integers == feature.integers && bytes_of(copy.floats) == bytes_of(feature.floats));
}

/// Asks for a feature as compiled code does. A list has one more size, and a second result.
void fetch(Host &host, const gj_handle *record, absl::string_view key, int64_t dtype, Dims shape,
           bool is_list) {
  ArrayType wanted{static_cast<gj_dtype>(dtype), shape};
  int64_t key_size = std::ssize(key);
  int64_t one = 1;
  int64_t steps = -1;
  std::array<gj_tensor, 4> inputs{{{static_cast<void *>(&record), nullptr, 0, GJ_INT64},
                                   {const_cast<char *>(key.data()), &key_size, 1, GJ_UINT8},
                                   {&one, nullptr, 0, GJ_INT64},
                                   {&dtype, &one, 1, GJ_INT64}}};
  std::array<gj_tensor, 2> results{
      {{nullptr, shape.data(), static_cast<int32_t>(shape.size()), wanted.dtype},
       {nullptr, &steps, 1, GJ_INT64}}};
  Context context;
  if (host.call(context, GJ_PARSE_FEATURE, "", inputs.data(), inputs.size(), results.data(),
                is_list ? 2 : 1) != GJ_OK)
    return;
  require(wanted.admits(wanted.dtype, shape) && (!is_list || steps == shape[0]));
  if (dtype == GJ_STRING)
    for (const gj_handle *text : handles_in(results[0]))
      require(text_of(record).find(text_of(text)) != absl::string_view::npos);
  for (const gj_tensor &result : results)
    release(result.data);
}

} // namespace

void try_input(absl::string_view input) {
  constexpr size_t max_fetched = 4;
  Ref<const String> record = String::copy_of(input);
  Host host;
  for (ExamplePart part : {ExamplePart::features, ExamplePart::feature_lists}) {
    bool is_list = part == ExamplePart::feature_lists;
    std::vector<ExampleEntry> entries;
    list_entries(input, part, entries).IgnoreError();
    for (const auto &[key, encoded] : entries) {
      std::vector<Feature> steps(is_list ? 0 : 1);
      if ((is_list ? parse_feature_list(encoded, steps) : parse_feature(encoded, steps[0])).ok())
        for (const Feature &feature : steps)
          if (feature.kind != Feature::Kind::none)
            require_round_trip(key, feature);
    }
    entries.resize(std::min(entries.size(), max_fetched));
    for (const ExampleEntry &entry : entries)
      for (gj_dtype dtype : {GJ_STRING, GJ_FLOAT32, GJ_INT64})
        for (Dims shape : {Dims{}, Dims{-1}, Dims{-1, 2}}) {
          if (is_list)
            shape.insert(shape.begin(), -1);
          fetch(host, record.get(), entry.key, dtype, shape, is_list);
        }
  }
}

} // namespace graphjit::parsers
