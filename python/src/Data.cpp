// Datasets, iterators and queues, on lists of leaves. The package adds the trees.

#include "python/src/Callee.h"

namespace graphjit::python {
namespace {

using flat::Dataset;
using flat::Queue;
using Specs = std::vector<Spec>;
using Names = std::vector<std::string>;

/// An iterator apart from its handle, which Python keeps as a leaf.
struct Reader {
  flat::Iterator of(const Tensor &handle) const { return {handle, specs}; }
  Specs specs;
};

/// Also in a trace, since the threads that `wait` is for may need the GIL.
void waitUnlocked(const std::function<void()> &wait) {
  if (!Py_IsInitialized() || !PyGILState_Check())
    return wait();
  EagerScope eager;
  unlocked(wait);
}

void warn(const std::string &message) {
  static Imported function("graphjit.data._dataset", "_warn");
  Locked lock;
  callUser(*function, message);
}

std::optional<char> markOf(const OptionalString &text, const char *name) {
  if (text && text->size() != 1)
    throw ValueError(std::string(name) + " must be one ASCII character, not \"" + *text + "\"");
  return text ? std::optional(text->front()) : std::nullopt;
}

flat::HostFunction onLeaves(const Callee &function) {
  return [&function](const Tensors &leaves) { return function.call<Tensors>(leaves); };
}

} // namespace

GRAPHJIT_FROM_PYTHON(data::Paths, "bytes | list[bytes]");
data::Paths From<data::Paths>::get(nb::handle value) {
  if (PyBytes_Check(value.ptr()))
    return from<Bytes>(value).text;
  Names files;
  for (Bytes &file : from<std::vector<Bytes>>(value))
    files.push_back(std::move(file.text));
  return files;
}

namespace {

void bindSources(nb::module_ &module) {
  def(module, "from_tensor_slices",
      [](const Tensors &columns) { return Dataset::from_tensor_slices(columns); });
  def(module, "range",
      [](int64_t start, int64_t stop, int64_t step) { return Dataset::range(start, stop, step); });
  def(module, "files", [](const data::Paths &paths) { return Dataset::files(paths); });
  def(module, "tfrecords",
      [](const data::Paths &paths, int64_t limit) { return Dataset::tfrecords(paths, {limit}); });
  def(module, "text_lines",
      [](const data::Paths &paths, const std::string &encoding, int64_t limit) {
        return Dataset::text_lines(paths, {encoding, limit});
      });
  def(module, "csv",
      [](const Bytes &path, const std::map<std::string, DType> &types, const Names &names,
         const OptionalString &delimiter, const OptionalString &decimal, OptionalInt skipLines,
         const std::string &encoding, int64_t limit) {
        return Dataset::csv(path.text,
                            {types, names, markOf(delimiter, "delimiter"),
                             markOf(decimal, "decimal"), skipLines, encoding, limit},
                            /*sorts_columns=*/false);
      });
  def(module, "from_generator", [](const Callee &start, const Specs &specs) {
    auto startPass = [start]() -> Dataset::Generator {
      return [next = start.call<Callee>()] { return next.call<std::optional<Tensors>>(); };
    };
    return Dataset::from_generator(startPass, specs);
  });
  def(module, "zip", [](const std::vector<Dataset> &datasets) { return Dataset::zip(datasets); });
}

void bindStages(nb::class_<Dataset> &type) {
  auto stage = [&](const char *name, auto function) { method(type, name, asOp(name, function)); };
  stage("map", [](const Dataset &self, const Callee &f) { return self.map(onLeaves(f)); });
  stage("filter", [](const Dataset &self, const Callee &f) { return self.filter(onLeaves(f)); });
  stage("shuffle", [](const Dataset &self, OptionalInt size, OptionalInt seed) {
    return self.shuffle(size, {seed});
  });
  stage("repeat", [](const Dataset &self, OptionalInt epochs, bool withEpoch) {
    return self.repeat(epochs, withEpoch);
  });
  stage("batch", [](const Dataset &self, int64_t size, bool dropRemainder) {
    return self.batch(size, {dropRemainder});
  });
  stage("padded_batch", [](const Dataset &self, int64_t size, bool dropRemainder,
                           const std::vector<std::vector<int64_t>> &shapes, const Tensors &values) {
    return self.padded_batch(size, {dropRemainder, shapes, values});
  });
  stage("interleave", [](const Dataset &self, const Callee &f, int64_t cycle, int64_t block) {
    std::optional<Dataset> mixed;
    waitUnlocked([&] {
      mixed = self.interleave([f](const Tensors &leaves) { return f.call<Dataset>(leaves); },
                              {cycle, block});
    });
    return mixed.value();
  });
  stage("take", [](const Dataset &self, int64_t count) { return self.take(count); });
  stage("skip", [](const Dataset &self, int64_t count) { return self.skip(count); });
  stage("shard",
        [](const Dataset &self, int64_t count, int64_t index) { return self.shard(count, index); });
  stage("in_step", [](const Dataset &self, bool withPadding) { return self.in_step(withPadding); });
  stage("cache", [](const Dataset &self) { return self.cache(); });
  stage("skip_errors", [](const Dataset &self) { return self.skip_errors(); });
  stage("prefetch", [](const Dataset &self, int64_t count) { return self.prefetch(count); });
  stage("prefetch_to_device", [](const Dataset &self, const std::string &device, int64_t count) {
    return self.prefetch_to_device(device, count);
  });
  stage("with_names",
        [](const Dataset &self, const std::string &names) { return self.with_names(names); });
  stage("iterator", [](const Dataset &self) { return self.iterator().handle(); });
  type.def("specs", &Dataset::specs).def("size", &Dataset::size).def("__str__", &Dataset::str);
}

void bindStats(nb::module_ &module) {
  using data::StageStats;
  using data::Stats;
  nb::class_<StageStats>(module, "StageStats", "The measurements of one stage.")
      .def_ro("name", &StageStats::name)
      .def_ro("elements", &StageStats::elements)
      .def_ro("seconds", &StageStats::seconds, "Spent in the stage itself, summed over threads.")
      .def_ro("rate", &StageStats::rate, "The elements a second that the stage alone could give.")
      .def_ro("buffer_fill", &StageStats::buffer_fill, "On average, from 0 to 1, or `None`.");
  nb::class_<Stats>(module, "Stats",
                    "Where the time of an iterator has gone. It prints as a table.")
      .def_ro("stages", &Stats::stages, "Each after its inputs.")
      .def_ro("bottleneck", &Stats::bottleneck, "The name of the stage that takes longest.")
      .def_ro("elapsed_seconds", &Stats::elapsed_seconds)
      .def_ro("waited_seconds", &Stats::waited_seconds, "How long the consumers have waited.")
      .def_ro("skipped", &Stats::skipped, "The errors that `skip_errors` has passed over.")
      .def_prop_ro(
          "errors",
          [](const Stats &stats) {
            std::vector<nb::str> errors;
            std::ranges::transform(stats.errors, std::back_inserter(errors), toText);
            return errors;
          },
          "The messages of the first hundred of those.")
      .def("__repr__", [](const Stats &stats) { return toText(to_string(stats)); });
}

void bindStreams(nb::module_ &module) {
  nb::class_<Reader> reader(module, "Reader");
  def(module, "reader", [](const Specs &specs) { return Reader{specs}; });
  auto read = [&](const char *name, const char *op, auto function) {
    method(reader, name, asOp(op, function));
  };
  read("next", "next", [](const Reader &self, const Tensor &it) { return self.of(it).next(); });
  read("try_next", "next",
       [](const Reader &self, const Tensor &it) { return self.of(it).try_next(); });
  read("state", "state",
       [](const Reader &self, const Tensor &it) { return Bytes{self.of(it).state()}; });
  read("restore", "restore", [](const Reader &self, const Tensor &it, const Bytes &state) {
    self.of(it).restore(state.text);
  });
  read("stats", "stats", [](const Reader &self, const Tensor &it) { return self.of(it).stats(); });

  nb::class_<Queue> queue(module, "Queue");
  module.def("queue", asOp("Queue", [](const Specs &specs, int64_t capacity) {
               return Queue(specs, capacity);
             }));
  method(queue, "put", asOp("put", [](const Queue &self, const Tensors &leaves, bool many) {
           self.put(leaves, many);
         }));
  method(queue, "get", asOp("get", [](const Queue &self, OptionalInt count, bool isRequired) {
           return self.get(count, isRequired);
         }));
  method(
      queue, "close",
      [](const Queue &self, nb::handle error) {
        UserOp scope("close");
        self.close(error.is_none() ? nullptr : std::make_exception_ptr(Raised(error)));
      },
      nb::arg().none());
  method(queue, "size", asOp("size", [](const Queue &self) { return self.size(); }));
}

} // namespace

void bindData(nb::module_ &module) {
  bindStats(module);
  nb::class_<Dataset> dataset(module, "Dataset");
  bindStages(dataset);
  bindSources(module);
  bindStreams(module);

  Dataset::set_warning_handler(warn);
  flat::Iterator::set_wait_wrapper(waitUnlocked);
  nb::module_::import_("atexit").attr("register")(
      nb::cpp_function([] { waitUnlocked(flat::Iterator::pause_all); }));
}

} // namespace graphjit::python
