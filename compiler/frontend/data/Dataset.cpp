#include <graphjit/detail/dataset.h>

#include "compiler/frontend/Conform.h"
#include "compiler/frontend/Primitives.h"
#include "compiler/frontend/Runnable.h"
#include "compiler/frontend/Trace.h"
#include "compiler/frontend/data/ElementFunction.h"
#include "compiler/frontend/data/Elements.h"
#include "compiler/frontend/data/Splits.h"
#include "compiler/frontend/ops/Fail.h"
#include "runtime/Limits.h"
#include "runtime/data/Iterator.h"
#include "runtime/data/Sources.h"

namespace graphjit::detail::flat {
using runtime::DatasetRef;

struct DatasetAccess {
  static Dataset wrap(DatasetRef dataset) {
    limits::stages.require<ValueError>(dataset->stages);
    // Other stages would read ahead or on threads, and so upset the order of collectives.
    if (llvm::StringRef stage = dataset->facts.stage;
        stage != "repeat" && stage != "take" && llvm::any_of(dataset->facts.inputs, isInStep))
      throw ValueError("only repeat and take can follow in_step; put this stage before it");
    return Dataset(resourceOf(std::move(dataset)));
  }
  static bool isInStep(const DatasetRef &dataset) {
    llvm::StringRef stage = dataset->facts.stage;
    return stage == "in_step" ||
           ((stage == "repeat" || stage == "take") && isInStep(dataset->facts.inputs[0]));
  }
  static DatasetRef of(const Dataset &dataset) {
    return objectOf<const runtime::Dataset>(dataset.handle_);
  }
};

namespace {

constexpr auto wrap = DatasetAccess::wrap;
constexpr auto inputOf = DatasetAccess::of;

static_assert(default_max_bytes == runtime::default_max_bytes);

std::atomic<void (*)(const std::string &)> warningHandler;

void warnOf(const char *leak, const Location &where) {
  if (!leak)
    return;
  if (auto *handler = warningHandler.load())
    handler(leak);
  else
    std::fprintf(stderr, "%s: warning: %s\n", where.str().c_str(), leak);
}

std::vector<std::string> listFiles(const data::Paths &paths) {
  if (paths.pattern)
    return valueOrRaise(runtime::match_files(*paths.pattern));
  if (paths.files.empty())
    throw FileNotFoundError("the list of files is empty");
  return paths.files;
}

runtime::CsvOptions convertOptions(const data::CsvOptions &options) {
  checkAtLeast("max_bytes", options.max_bytes, 0);
  checkAtLeast("skip_lines", options.skip_lines.value_or(0), 0);
  if (!llvm::is_contained({'.', ','}, options.decimal.value_or('.')))
    throw ValueError("the decimal mark must be '.' or ','");
  if (llvm::is_contained({'"', '\n', '\r'}, options.delimiter.value_or(',')))
    throw ValueError("the delimiter cannot be a quote or a line break");
  runtime::CsvOptions converted{options.delimiter,  options.decimal, options.encoding,
                                options.skip_lines, options.names,   {},
                                options.max_bytes};
  for (const auto &[name, dtype] : options.types) {
    if (!llvm::is_contained({bool_, int32, int64, float32, float64, string}, dtype))
      throw TypeError(formatv("the column \"{0}\" cannot be {1}; use bool, int32, int64, float32, "
                              "float64 or string",
                              name, dtype_name(dtype)));
    converted.types[name] = static_cast<gj_dtype>(dtype);
  }
  return converted;
}

runtime::ElementType paddedType(runtime::ElementType type,
                                const std::vector<std::vector<int64_t>> &shapes) {
  if (!shapes.empty() && shapes.size() != type.size())
    throw ValueError(formatv("there are {0} padded shapes for the {1} tensors of an element",
                             shapes.size(), type.size()));
  for (auto [part, shape] : llvm::zip(type, shapes)) {
    if (shape.size() != part.dims.size())
      throw ValueError(formatv("cannot pad {0} to {1}", part.str(), describeShape(shape)));
    for (auto [size, padded] : llvm::zip_equal(part.dims, shape)) {
      checkAtLeast("a padded size", padded,
                   padded == dynamic_size ? dynamic_size : std::max<int64_t>(size, 0));
      size = std::max(size, padded);
    }
  }
  return type;
}

runtime::Arrays paddingOf(const runtime::ElementType &type, const std::vector<Tensor> &values) {
  if (values.size() > 1 && values.size() != type.size())
    throw ValueError(formatv("there are {0} padding values for the {1} tensors of an element",
                             values.size(), type.size()));
  runtime::Arrays padding;
  for (auto [i, part] : llvm::enumerate(type)) {
    auto dtype = static_cast<DType>(part.dtype);
    // One value for all is meant for the tensors that can need it.
    bool isGiven =
        values.size() == type.size() || (values.size() == 1 && !part.dims.empty() &&
                                         (dtype == string) == (values[0].dtype() == string));
    Tensor value = isGiven ? values[std::min(i, values.size() - 1)] : prim::integer(dtype, 0);
    if (value.ndim() != 0 || (is_floating(value.dtype()) && !is_floating(dtype)))
      throw TypeError(formatv("cannot pad {0} with {1}", part.str(), prim::describe(value)));
    padding.push_back(arrayOf(prim::convert(value, dtype)));
  }
  return padding;
}

} // namespace

Dataset Dataset::with_names(std::string names) const {
  return wrap(inputOf(*this)->with_names(std::move(names)));
}

void Dataset::set_warning_handler(void (*handler)(const std::string &)) {
  warningHandler = handler;
}

//===----------------------------------------------------------------------===//
// Sources
//===----------------------------------------------------------------------===//

Dataset Dataset::from_tensor_slices(const Leaves &tensors, Location where) {
  OpScope scope("from_tensor_slices", where);
  elementTypeOf(llvm::map_to_vector(tensors, [](const Tensor &x) { return Spec::of(x); }));
  for (const Tensor &x : tensors) {
    if (residentViewOf(x).rank == 0)
      throw ValueError(prim::describe(x) + " has no rows");
    if (x.static_shape()[0] != tensors[0].static_shape()[0])
      throw ValueError(formatv("{0} and {1} differ in their number of rows",
                               prim::describe(tensors[0]), prim::describe(x)));
  }
  return wrap(runtime::slices(arraysOf(tensors)));
}

Dataset Dataset::range(int64_t start, int64_t stop, int64_t step, Location where) {
  OpScope scope("range", where);
  if (step == 0)
    throw ValueError("the step must not be zero");
  __int128 count = (__int128{stop} - start + step - (step > 0 ? 1 : -1)) / step;
  if (count > INT64_MAX)
    throw ValueError("the number of elements overflows 64 bits");
  return wrap(runtime::range(start, step, count < 0 ? 0 : static_cast<int64_t>(count)));
}

Dataset Dataset::files(const data::Paths &paths, Location where) {
  OpScope scope("files", where);
  return from_tensor_slices({asarray(listFiles(paths))});
}

Dataset Dataset::tfrecords(const data::Paths &paths, const data::RecordOptions &options,
                           Location where) {
  OpScope scope("tfrecords", where);
  checkAtLeast("max_bytes", options.max_bytes, 0);
  return wrap(runtime::tfrecords(listFiles(paths), options.max_bytes));
}

Dataset Dataset::text_lines(const data::Paths &paths, const data::TextOptions &options,
                            Location where) {
  OpScope scope("text_lines", where);
  checkAtLeast("max_bytes", options.max_bytes, 0);
  return wrap(runtime::text_lines(listFiles(paths), options.encoding, options.max_bytes));
}

std::pair<Dataset, std::vector<std::string>> Dataset::csv(const std::string &path,
                                                          const data::CsvOptions &options,
                                                          bool sorts_columns, Location where) {
  OpScope scope("csv", where);
  runtime::CsvOptions converted = convertOptions(options);
  runtime::CsvLayout layout = valueOrRaise(runtime::inspect_csv(path, converted), path);
  if (sorts_columns)
    std::ranges::sort(layout.columns, {}, &runtime::CsvColumn::name);
  std::vector<std::string> names;
  names.reserve(layout.columns.size());
  for (const runtime::CsvColumn &column : layout.columns)
    names.push_back(column.name);
  return {wrap(runtime::csv(path, std::move(layout), converted)), names};
}

Dataset Dataset::from_generator(std::function<Generator()> start, const std::vector<Spec> &specs,
                                Location where) {
  OpScope scope("from_generator", where);
  auto startPass = [start = std::move(start), specs,
                    where = OpScope::current()->where()]() -> runtime::Generator {
    return [&, next = Generator()](runtime::Item &item) mutable {
      std::optional<Leaves> element;
      item.failure = runForDataset([&] {
        if (!next)
          next = start();
        element = next();
        OpScope checking("from_generator", where);
        // Copied, since a generator may fill one buffer again and again.
        for (const Tensor &part : element ? conformElement(*element, specs) : Leaves())
          item.parts.push_back(runtime::Array::copy_of(viewOf(part)));
      });
      return element || item.failure;
    };
  };
  return wrap(runtime::generated(std::move(startPass), elementTypeOf(specs)));
}

Dataset Dataset::zip(const std::vector<Dataset> &datasets, Location where) {
  OpScope scope("zip", where);
  if (datasets.empty())
    throw ValueError("needs at least one dataset");
  std::vector<DatasetRef> inputs;
  llvm::transform(datasets, std::back_inserter(inputs), inputOf);
  return wrap(runtime::zip(std::move(inputs)));
}

//===----------------------------------------------------------------------===//
// Stages
//===----------------------------------------------------------------------===//

Dataset Dataset::map(const HostFunction &function, Location where) const {
  OpScope scope("map", where);
  auto [compiled, type] = compileForElements(scope, function, *inputOf(*this));
  return wrap(runtime::map(inputOf(*this), std::move(compiled), std::move(type)));
}

Dataset Dataset::filter(const HostFunction &predicate, Location where) const {
  OpScope scope("filter", where);
  auto decide = [&](const Leaves &element) -> Leaves {
    Leaves verdict = predicate(element);
    OpScope deciding("filter", where);
    if (verdict.size() != 1)
      throw TypeError(formatv("the predicate gives {0} tensors, not one", verdict.size()));
    return {truthOf(verdict[0])};
  };
  return wrap(
      runtime::filter(inputOf(*this), compileForElements(scope, decide, *inputOf(*this)).first));
}

Dataset Dataset::shuffle(std::optional<int64_t> size, const data::ShuffleOptions &options,
                         Location where) const {
  OpScope scope("shuffle", where);
  if (!size && !this->size())
    throw ValueError(formatv("the number of elements of {0} is unknown or endless; give the size "
                             "of a buffer, as in shuffle(10000)",
                             str()));
  checkAtLeast("the size", size.value_or(1), 1);
  int64_t capacity = size ? *size : std::max<int64_t>(this->size().value_or(1), 1);
  return wrap(runtime::shuffle(inputOf(*this), capacity, options.seed));
}

Dataset Dataset::repeat(std::optional<int64_t> epochs, bool with_epoch, Location where) const {
  OpScope scope("repeat", where);
  checkAtLeast("the number of epochs", epochs.value_or(0), 0);
  if (!epochs || *epochs > 1)
    warnOf(leakOfRepeat(*inputOf(*this)), where);
  return wrap(runtime::repeat(inputOf(*this), epochs, with_epoch));
}

Dataset Dataset::batch(int64_t size, const data::BatchOptions &options, Location where) const {
  OpScope scope("batch", where);
  checkAtLeast("the size", size, 1);
  return wrap(runtime::batch(inputOf(*this), size, options.drop_remainder));
}

Dataset Dataset::padded_batch(int64_t size, const data::PaddedBatchOptions &options,
                              Location where) const {
  OpScope scope("padded_batch", where);
  EagerScope eager;
  checkAtLeast("the size", size, 1);
  DatasetRef input = inputOf(*this);
  return wrap(runtime::batch(input, size, options.drop_remainder,
                             paddingOf(input->facts.type, options.padding_values),
                             paddedType(input->facts.type, options.padded_shapes)));
}

Dataset Dataset::interleave(std::function<Dataset(const Leaves &)> function,
                            const data::InterleaveOptions &options, Location where) const {
  OpScope scope("interleave", where);
  EagerScope eager;
  checkAtLeast("cycle_length", options.cycle_length, 1);
  checkAtLeast("block_length", options.block_length, 1);
  auto [found, first] = iterator().try_next();
  if (!found)
    throw ValueError("the dataset is empty, so there is no telling what the function makes");
  runtime::ElementType type;
  {
    UserCodeScope user(scope);
    type = inputOf(function(first))->facts.type;
  }
  auto expand = [function = std::move(function), type,
                 where = OpScope::current()->where()](runtime::Item &element) {
    DatasetRef inner;
    element.failure = runForDataset([&] {
      DatasetRef made = inputOf(function(tensorsOf(element.parts)));
      OpScope checking("interleave", where);
      auto fits = [](const runtime::ArrayType &wanted, const runtime::ArrayType &actual) {
        return wanted.admits(actual.dtype, actual.dims);
      };
      if (!std::ranges::equal(type, made->facts.type, fits))
        throw TypeError(formatv("the elements of {0} have other types than those of the first "
                                "dataset that the function made",
                                made->describe()));
      inner = made;
    });
    return inner;
  };
  return wrap(runtime::interleave(inputOf(*this), std::move(expand), type, options.cycle_length,
                                  options.block_length));
}

Dataset Dataset::take(int64_t count, Location where) const {
  OpScope scope("take", where);
  checkAtLeast("the count", count, 0);
  return wrap(runtime::select("take", inputOf(*this), 0, 1, count));
}

Dataset Dataset::skip(int64_t count, Location where) const {
  OpScope scope("skip", where);
  checkAtLeast("the count", count, 0);
  warnOf(leakOfSkip(*inputOf(*this)), where);
  return wrap(runtime::select("skip", inputOf(*this), count, 1, std::nullopt));
}

Dataset Dataset::shard(int64_t count, int64_t index, Location where) const {
  OpScope scope("shard", where);
  if (index < 0 || index >= count)
    throw ValueError(formatv("there is no shard {0} of {1}", index, count));
  if (count > 1)
    warnOf(leakOfShard(*inputOf(*this)), where);
  return wrap(runtime::select("shard", inputOf(*this), index, count, std::nullopt));
}

Dataset Dataset::in_step(bool with_padding, Location where) const {
  OpScope scope("in_step", where);
  return wrap(runtime::in_step(inputOf(*this), with_padding));
}

Dataset Dataset::cache() const { return wrap(runtime::cache(inputOf(*this))); }

Dataset Dataset::skip_errors() const { return wrap(runtime::skip_errors(inputOf(*this))); }

Dataset Dataset::prefetch(int64_t count, Location where) const {
  OpScope scope("prefetch", where);
  checkAtLeast("the count", count, 1);
  return wrap(runtime::prefetch(inputOf(*this), count));
}

Dataset Dataset::prefetch_to_device(std::string_view device, int64_t count, Location where) const {
  OpScope scope("prefetch_to_device", where);
  checkAtLeast("the count", count, 1);
  std::optional<gj_device> target = deviceNamed(device);
  if (!target)
    throw ValueError("\"auto\" is no place for elements; name a device, or use prefetch");
  requireDevice(*target);
  return wrap(runtime::prefetch(inputOf(*this), count, target));
}

Iterator Dataset::iterator(Location where) const {
  OpScope scope("iterator", where);
  Trace *trace = Trace::current();
  if (!trace)
    return {resourceOf(runtime::make<runtime::Iterator>(inputOf(*this))), specs()};
  Value dataset = trace->valueOf(handle_);
  Tensor handle =
      trace->tensor(ir::IterateOp::create(trace->builder(), dataset.getType(), dataset));
  implOf(handle).device = affinityOf(handle_);
  return {handle, specs()};
}

std::vector<Spec> Dataset::specs() const { return specsOf(inputOf(*this)->facts.type); }

std::optional<int64_t> Dataset::size() const {
  int64_t count = inputOf(*this)->facts.count;
  return count < 0 ? std::nullopt : std::optional(count);
}

std::string Dataset::str() const { return inputOf(*this)->describe(); }

} // namespace graphjit::detail::flat
