// Sources and stages in the C interface.

#include "runtime/Limits.h"
#include "runtime/aot/Instance.h"
#include "runtime/base/Waiting.h"
#include "runtime/capi/Boundary.h"
#include "runtime/data/Iterator.h"
#include "runtime/data/Sources.h"
#include "runtime/data/Stages.h"

#include <absl/cleanup/cleanup.h>

#include <cstring>

using namespace graphjit::runtime;

namespace {

DatasetRef dataset_of(const gj_handle *handle) {
  return &object_as<const Dataset>(handle, "a dataset");
}

/// Takes over the reference to `input`.
const gj_handle *stage(const char *name, const gj_handle *input,
                       absl::FunctionRef<Ref<const Object>(DatasetRef)> make) {
  absl::Cleanup release = [&] { gj_release(input); };
  auto checked = [&] {
    Ref<const Object> made = make(dataset_of(input));
    if (const auto *dataset = dynamic_cast<const Dataset *>(made.get());
        dataset && !graphjit::limits::stages.admits(dataset->stages))
      reject(graphjit::limits::stages.refusal());
    return made;
  };
  return input ? guard_making(name, checked) : nullptr;
}

std::string text_from(const char *text) {
  if (!text)
    reject("the path is null");
  return text;
}

std::vector<std::string> files_of(const char *pattern) {
  return value_or_throw(match_files(text_from(pattern)));
}

ArrayType type_of(const gj_value &value) {
  ArrayType type{value.dtype, Dims(value.shape, value.shape + value.rank)};
  for (int64_t &size : type.dims)
    size = std::max<int64_t>(size, -1);
  return type;
}

/// An entry of a compiled library, as the function of a stage.
class Entry {
public:
  Entry(gj_instance *given, const char *name, const ElementType &input) {
    if (!given || given->host != &host_functions)
      reject("the instance must be created with gj_runtime_library()");
    function = find_function(*given->library, name);
    if (!function)
      reject(gj_error());
    if (function->input_count != std::ssize(input) || function->result_count == 0)
      reject("`", name, "` has ", function->input_count, " inputs and ", function->result_count,
             " results, and an element has ", input.size(), " tensors");
    for (int32_t i = 0; i < function->result_count; ++i) {
      type.push_back(type_of(*function->results[i]));
      if (type.back().dtype == GJ_RESOURCE)
        reject("an element cannot hold an iterator or a queue");
    }
    Instance::of(given).retain();
    instance = {&Instance::of(given), [](Instance *held) { held->release(); }};
  }

  void operator()(const Item &input, Item &result) const {
    gj_status status = GJ_OUT_OF_MEMORY;
    try {
      status = call(input.parts, result.parts);
    } catch (const std::bad_alloc &) {
      refuse(status, "out of memory");
    }
    if (status == GJ_CANCELLED && InterruptScope::requested())
      throw Interrupted();
    if (status != GJ_OK)
      result.failure = fail({.status = status,
                             .message = absl::StrCat(gj_error(), " (in ", input.origin.str(), ")"),
                             .is_skippable = status != GJ_OUT_OF_MEMORY &&
                                             status != GJ_END_OF_DATA && status != GJ_CANCELLED});
  }

  ElementFunction for_stage() const { return {*this, function->has_effects != 0}; }

  ElementType type;

private:
  gj_status call(const Arrays &inputs, Arrays &parts) const {
    absl::InlinedVector<gj_tensor, 8> views;
    for (const Array &input : inputs)
      views.push_back(input.view());
    parts.reserve(type.size());
    for (size_t i = 0; i < type.size(); ++i) {
      const gj_value &result = *function->results[i];
      views.push_back((is_dynamic(result) ? parts.emplace_back(view_of(result, nullptr), nullptr)
                                          : parts.emplace_back(type[i].dtype, type[i].dims))
                          .view());
    }
    gj_tensor *results = views.data() + inputs.size();
    if (gj_status status = instance->call(*function, views.data(), results))
      return status;
    for (size_t i = 0; i < type.size(); ++i) {
      if (is_dynamic(*function->results[i]))
        parts[i] = Array::adopt(results[i]);
      parts[i].keep_objects();
      if (is_handle(parts[i].dtype()))
        std::ranges::for_each(handles_in(parts[i].view()), gj_release);
    }
    return GJ_OK;
  }

  const gj_function *function;
  std::shared_ptr<Instance> instance;
};

/// Sets the next element of a generator, whose pass has reached `index`.
bool generate(gj_generator next, void *user, const ElementType &type, int64_t index, Item &item) {
  ElementType given = type;
  absl::InlinedVector<gj_tensor, 4> parts;
  for (ArrayType &part : given)
    parts.push_back(
        {nullptr, part.dims.data(), static_cast<int32_t>(part.dims.size()), part.dtype});
  gj_status status = next(user, index, parts.data());
  if (status == GJ_END_OF_DATA)
    return false;
  status = guard("gj_generate", [&] {
    if (status != GJ_OK)
      throw Error{status, absl::StrCat("the generator failed at element ", index)};
    item.parts = copies_of(parts.data(), static_cast<int32_t>(parts.size()));
    for (size_t i = 0; i < type.size(); ++i)
      if (const Array &part = item.parts[i]; !type[i].admits(part.dtype(), part.shape()))
        reject("element ", index, " has ", ArrayType{part.dtype(), part.shape()}.str(), ", not ",
               type[i].str());
  });
  if (status != GJ_OK)
    item.failure = fail({status, gj_error()});
  return true;
}

} // namespace

//===----------------------------------------------------------------------===//
// Sources
//===----------------------------------------------------------------------===//

const gj_handle *gj_slices(const gj_tensor *tensors, int32_t count) {
  return guard_making(__func__, [&] {
    Arrays arrays = copies_of(tensors, count);
    for (const Array &array : arrays)
      if (array.shape().empty() || array.shape()[0] != arrays[0].shape()[0])
        reject("each tensor must have rows, and as many as the first");
    return slices(std::move(arrays));
  });
}

const gj_handle *gj_range(int64_t count) {
  return guard_making(__func__, [&] { return range(0, 1, std::max<int64_t>(count, 0)); });
}

const gj_handle *gj_files(const char *pattern) {
  return guard_making(__func__, [&] {
    std::vector<Ref<const String>> paths;
    for (const std::string &path : files_of(pattern))
      paths.push_back(String::copy_of(path));
    Array array(GJ_STRING, {std::ssize(paths)});
    std::ranges::transform(paths, handles_in(array.view()).begin(), &Ref<const String>::get);
    array.keep_objects();
    return slices({std::move(array)});
  });
}

const gj_handle *gj_tfrecords(const char *pattern) {
  return guard_making(__func__, [&] { return tfrecords(files_of(pattern), default_max_bytes); });
}

const gj_handle *gj_text_lines(const char *pattern) {
  return guard_making(__func__,
                      [&] { return text_lines(files_of(pattern), "", default_max_bytes); });
}

const gj_handle *gj_csv(const char *path) {
  return guard_making(__func__, [&] {
    std::string file = text_from(path);
    return csv(file, value_or_throw(inspect_csv(file, {}), file), {});
  });
}

const gj_handle *gj_generate(gj_generator next, void *user, const gj_tensor *types, int32_t count) {
  return guard_making(__func__, [&] {
    if (!next)
      reject("the function is null");
    ElementType type = element_type_of(types, count);
    Generator pass = [=, index = int64_t{0}](Item &item) mutable {
      return generate(next, user, type, index++, item);
    };
    return generated([pass] { return pass; }, type);
  });
}

//===----------------------------------------------------------------------===//
// Stages
//===----------------------------------------------------------------------===//

const gj_handle *gj_map(const gj_handle *dataset, gj_instance *instance, const char *entry) {
  return stage(__func__, dataset, [&](DatasetRef input) {
    Entry function(instance, entry, input->facts.type);
    return map(input, function.for_stage(), function.type);
  });
}

const gj_handle *gj_filter(const gj_handle *dataset, gj_instance *instance, const char *entry) {
  return stage(__func__, dataset, [&](DatasetRef input) {
    Entry predicate(instance, entry, input->facts.type);
    if (predicate.type != ElementType{{GJ_BOOL}})
      reject("`", entry, "` must give one boolean scalar");
    return filter(input, predicate.for_stage());
  });
}

const gj_handle *gj_shuffle(const gj_handle *dataset, int64_t size, uint64_t seed) {
  return stage(__func__, dataset, [&](DatasetRef input) {
    check_at_least("the size", size, 1);
    return shuffle(input, size, seed);
  });
}

const gj_handle *gj_repeat(const gj_handle *dataset, int64_t epochs, int with_epoch) {
  return stage(__func__, dataset, [&](DatasetRef input) {
    check_at_least("the number of epochs", epochs, -1);
    return repeat(input, epochs < 0 ? std::nullopt : std::optional(epochs), with_epoch != 0);
  });
}

const gj_handle *gj_batch(const gj_handle *dataset, int64_t size, int drop_remainder) {
  return stage(__func__, dataset, [&](DatasetRef input) {
    check_at_least("the size", size, 1);
    return batch(input, size, drop_remainder != 0);
  });
}

const gj_handle *gj_padded_batch(const gj_handle *dataset, int64_t size, int drop_remainder) {
  return stage(__func__, dataset, [&](DatasetRef input) {
    check_at_least("the size", size, 1);
    Arrays zeros;
    for (const ArrayType &part : input->facts.type)
      zeros.emplace_back(part.dtype, Dims());
    return batch(input, size, drop_remainder != 0, std::move(zeros), input->facts.type);
  });
}

const gj_handle *gj_take(const gj_handle *dataset, int64_t count) {
  return stage(__func__, dataset, [&](DatasetRef input) {
    check_at_least("the count", count, 0);
    return select("take", input, 0, 1, count);
  });
}

const gj_handle *gj_skip(const gj_handle *dataset, int64_t count) {
  return stage(__func__, dataset, [&](DatasetRef input) {
    check_at_least("the count", count, 0);
    return select("skip", input, count, 1, std::nullopt);
  });
}

const gj_handle *gj_shard(const gj_handle *dataset, int64_t count, int64_t index) {
  return stage(__func__, dataset, [&](DatasetRef input) {
    if (index < 0 || index >= count)
      reject("there is no shard ", index, " of ", count);
    return select("shard", input, index, count, std::nullopt);
  });
}

const gj_handle *gj_zip(const gj_handle *first, const gj_handle *second) {
  absl::Cleanup release = [&] { gj_release(second); };
  return stage(__func__, first, [&](DatasetRef input) {
    return second ? zip({input, dataset_of(second)}) : DatasetRef();
  });
}

const gj_handle *gj_cache(const gj_handle *dataset) { return stage(__func__, dataset, cache); }

const gj_handle *gj_skip_errors(const gj_handle *dataset) {
  return stage(__func__, dataset, skip_errors);
}

const gj_handle *gj_prefetch(const gj_handle *dataset, int64_t count) {
  return stage(__func__, dataset, [&](DatasetRef input) {
    check_at_least("the count", count, 1);
    return prefetch(input, count);
  });
}

const gj_handle *gj_iterator(const gj_handle *dataset) {
  return stage(__func__, dataset, [](DatasetRef input) { return make<Iterator>(input); });
}
