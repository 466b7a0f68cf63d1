// The path of a call to a compiled function, and graphs. graphjit/_jit.py has what happens only
// when a function is traced.

#include "python/src/Define.h"
#include "python/src/Structure.h"

#include <deque>

namespace graphjit::python {
namespace {

/// What one trace of the function has left.
struct Traced {
  Structure results;
  /// Says whether what the trace read of Python's state is unchanged, or is `None`.
  nb::object holds;
  /// Makes the value of a call from its arguments and its results, or is `None`.
  nb::object finish;
  /// Owns the functions that the code calls back.
  nb::object callbacks;
};

/// The function for one signature and one state of what it reads. It has several traces if it
/// depends on settings that the library tracks, such as the mode of a module.
struct Entry {
  Entry(Structure arguments, std::vector<int64_t> types, const JitOptions &options, Location where)
      : arguments(std::move(arguments)), types(std::move(types)), jit(options, where) {}

  bool has(const Structure &otherArguments, const std::vector<int64_t> &otherTypes) const {
    return types == otherTypes && arguments == otherArguments;
  }

  bool holds() const {
    // By index, since another thread may add a trace while a guard runs.
    for (size_t i = 0; i < traces.size(); ++i) // NOLINT(modernize-loop-convert)
      if (!traces[i].holds.is_none() && !traces[i].holds().is(Py_True))
        return false;
    return true;
  }

  const Structure arguments;
  const std::vector<int64_t> types;
  flat::Jit jit;
  std::deque<Traced> traces;
};

/// The base of Python's `Jitted`, which has the methods `_bind` and `_trace`. The GIL guards it,
/// but any call into Python may let another thread in.
class Dispatcher {
public:
  Dispatcher(std::vector<bool> staticPositions, std::vector<std::string> staticNames,
             JitOptions options)
      : staticPositions(std::move(staticPositions)), staticNames(std::move(staticNames)),
        options(std::move(options)), where(userLine()), inlined(this->options, where) {}

  nb::object call(nb::handle self, const nb::tuple &args, const nb::dict &kwargs) {
    Structure structure;
    Leaves leaves = flatten(args, kwargs, structure);
    bool isNested = is_tracing();
    flat::Tree arguments{toTensors(leaves, isNested ? Sharing::Never : Sharing::IfPossible)};
    std::shared_ptr<Entry> entry = isNested ? nullptr : entryFor(structure, arguments.leaves);
    std::deque<Traced> *traces = entry ? &entry->traces : nullptr;
    std::optional<std::deque<Traced>> nestedTraces;
    if (isNested)
      traces = &nestedTraces.emplace();

    auto trace = [&](const flat::Tree &inputs) {
      Locked lock;
      auto parts = nb::tuple(
          callUser(nb::object(self.attr("_trace")), structure.build(inputs.leaves), isNested));
      Traced traced{{}, parts[1], parts[2], parts[3]};
      Leaves results;
      traced.results.add(parts[0], Role::Value, results);
      flat::Tree tree{toTensors(results, Sharing::Never), {{std::ssize(*traces)}}};
      traces->push_back(std::move(traced));
      return tree;
    };
    flat::Jit &jit = entry ? entry->jit : inlined;
    flat::Tree results = unlocked([&] { return jit.call(arguments, std::ref(trace)); });

    const Traced &traced = (*traces)[results.structure.codes.front()];
    nb::object value = traced.results.build(results.leaves);
    return traced.finish.is_none() ? value : traced.finish(args, kwargs, value);
  }

  /// `function` takes and gives lists of leaves.
  Graph trace(nb::handle function, const Leaves &leaves) const {
    flat::Tree arguments;
    for (const nb::object &leaf : leaves)
      arguments.leaves.push_back(nb::isinstance<Spec>(leaf) ? placeholder_of(from<Spec>(leaf))
                                                            : toTensor(leaf));
    return unlocked([&] {
      return inlined.trace(arguments, [&](const flat::Tree &inputs) {
        Locked lock;
        return flat::Tree{from<Tensors>(callUser(function, inputs.leaves))};
      });
    });
  }

  static int traverse(PyObject *self, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE(self));
    if (!nb::inst_ready(self))
      return 0;
    for (const std::shared_ptr<Entry> &entry : nb::inst_ptr<Dispatcher>(self)->entries) {
      if (int status = entry->arguments.traverse(visit, arg))
        return status;
      for (const Traced &traced : entry->traces) {
        Py_VISIT(traced.holds.ptr());
        Py_VISIT(traced.finish.ptr());
        Py_VISIT(traced.callbacks.ptr());
        if (int status = traced.results.traverse(visit, arg))
          return status;
      }
    }
    return 0;
  }

  static int clear(PyObject *self) {
    if (nb::inst_ready(self))
      std::exchange(nb::inst_ptr<Dispatcher>(self)->entries, {});
    return 0;
  }

private:
  /// As the tree `(args, kwargs)`.
  Leaves flatten(const nb::tuple &args, const nb::dict &kwargs, Structure &structure) const {
    Leaves leaves;
    leaves.reserve(args.size());
    structure.addTuple(2);
    structure.addTuple(args.size());
    for (size_t i = 0; i < args.size(); ++i) {
      // The last position stands for all that follow.
      bool isStatic = staticPositions[std::min(i, staticPositions.size() - 1)];
      structure.add(args[i], isStatic ? Role::Static : Role::Argument, leaves);
    }
    structure.addDict(kwargs.size());
    for (auto [key, value] : kwargs) {
      bool isStatic = std::ranges::count(staticNames, from<std::string>(key)) != 0;
      structure.add(key, Role::Static, leaves);
      structure.add(value, isStatic ? Role::Static : Role::Argument, leaves);
    }
    return leaves;
  }

  /// With input specs, one compiled function serves all the types that the library accepts.
  std::vector<int64_t> typesOf(const Tensors &leaves) const {
    std::vector<int64_t> types;
    if (!options.input_specs.empty())
      return types;
    types.reserve(4 * leaves.size());
    for (const Tensor &leaf : leaves) {
      std::span<const int64_t> shape = leaf.static_shape();
      types.push_back(-2 - (2 * static_cast<int>(leaf.dtype()) + leaf.is_weak()));
      types.insert(types.end(), shape.begin(), shape.end());
    }
    return types;
  }

  std::shared_ptr<Entry> entryFor(const Structure &arguments, const Tensors &leaves) {
    // These bound the memory, and the time of a search, of a function that never settles.
    constexpr size_t kMaxEntries = 1024;
    constexpr int kMaxStates = 16;

    std::vector<int64_t> types = typesOf(leaves);
    std::shared_ptr<Entry> stale;
    int states = 0;
    for (size_t i = entries.size(); i != 0; i = std::min(i - 1, entries.size())) {
      std::shared_ptr<Entry> entry = entries[i - 1];
      if (!entry->has(arguments, types))
        continue;
      if (entry->holds())
        return entry;
      stale = entry;
      ++states;
    }
    if (states < kMaxStates)
      stale = entries.size() >= kMaxEntries ? entries.front() : nullptr;
    std::erase(entries, stale);
    nb::object forget = nb::cpp_function([weak = std::weak_ptr(lifeline)](nb::handle) {
      if (std::shared_ptr<Dispatcher *> dispatcher = weak.lock())
        (*dispatcher)->forgetUnreachable();
    });
    return entries.emplace_back(
        std::make_shared<Entry>(arguments.weakened(forget), std::move(types), options, where));
  }

  /// Drops the entries that no call can find, since an object among their arguments has ended.
  void forgetUnreachable() {
    auto ended = std::ranges::stable_partition(
        entries, [](const std::shared_ptr<Entry> &entry) { return !entry->arguments.hasEnded(); });
    // The end of an entry may run any code, so the list must be whole by then.
    std::vector<std::shared_ptr<Entry>> last(ended.begin(), ended.end());
    entries.erase(ended.begin(), ended.end());
  }

  const std::vector<bool> staticPositions;
  const std::vector<std::string> staticNames;
  const JitOptions options;
  const Location where;
  /// Serves what compiles nothing: calls inside another trace, and `trace`.
  flat::Jit inlined;
  /// Oldest first.
  std::vector<std::shared_ptr<Entry>> entries;
  /// Ends before the entries do, whose end may be that of an argument.
  const std::shared_ptr<Dispatcher *> lifeline = std::make_shared<Dispatcher *>(this);
};

void bindDispatcher(nb::module_ &module) {
  static PyType_Slot slots[] = {{Py_tp_traverse, reinterpret_cast<void *>(Dispatcher::traverse)},
                                {Py_tp_clear, reinterpret_cast<void *>(Dispatcher::clear)},
                                {0, nullptr}};
  nb::class_<Dispatcher>(module, "Dispatcher", nb::type_slots(slots))
      .def("__init__",
           [](Dispatcher *self, std::vector<bool> staticPositions,
              std::vector<std::string> staticNames, Arg<std::vector<Spec>> specs,
              Arg<OptionalString> device, Arg<bool> fastMath, Arg<bool> interpret) {
             UserOp scope("jit");
             staticPositions.resize(std::max<size_t>(staticPositions.size(), 1));
             new (self) Dispatcher(std::move(staticPositions), std::move(staticNames),
                                   {*specs, *device, *fastMath, *interpret});
           })
      .def(
          "__call__",
          [](nb::pointer_and_handle<Dispatcher> self, const nb::args &args,
             const nb::kwargs &kwargs) {
            if (kwargs.empty())
              return self.p->call(self.h, args, kwargs);
            auto bound = nb::tuple(self.h.attr("_bind")(args, kwargs));
            return self.p->call(self.h, nb::tuple(bound[0]), nb::cast<nb::dict>(bound[1]));
          },
          nb::sig("def __call__(self, *args: typing.Any, **kwargs: typing.Any) -> typing.Any"))
      .def("_graph", &Dispatcher::trace);
}

void bindGraph(nb::module_ &module) {
  using Names = std::vector<std::string>;
  nb::class_<Graph> type(module, "Graph");
  type.def_static("parse",
                  asOp("parse",
                       [](const std::string &text, const std::vector<Variable> &variables) {
                         return Graph::parse(text, variables);
                       }))
      .def("call",
           [](const Graph &self, const Leaves &leaves, const Names &names) {
             UserOp scope("graph");
             Tensors inputs =
                 toTensors(leaves, is_tracing() ? Sharing::Never : Sharing::IfPossible);
             return unlocked(
                 [&] { return call_graph(self, {std::move(inputs), {}, names}).leaves; });
           })
      .def("input_specs", &Graph::input_specs, nb::rv_policy::copy)
      .def("output_specs", &Graph::output_specs)
      .def("variables", &Graph::variables)
      .def("names", &Graph::names)
      .def("text", &Graph::str)
      .def("explain", [](const Graph &self) { return unlocked([&] { return self.explain(); }); })
      .def("to_dot", &Graph::to_dot);
  method(type, "prune",
         asOp("prune", [](const Graph &self, const Names &feeds, const Names &fetches,
                          const Names &targets) { return self.prune({feeds, fetches, targets}); }));
  method(type, "freeze", asOp("freeze", [](const Graph &self) { return self.freeze(); }));
}

void bindDeviceScope(nb::module_ &module) {
  struct OpenScope {
    explicit OpenScope(const std::string &name) : scope(std::in_place, name, userLine()) {}
    std::optional<DeviceScope> scope;
  };
  nb::class_<OpenScope>(module, "DeviceScope", "Pins this thread's ops until it is closed.")
      .def(nb::init<const std::string &>())
      .def("close", [](OpenScope &self) { self.scope.reset(); });
}

} // namespace

void bindCompilation(nb::module_ &module) {
  bindDispatcher(module);
  bindGraph(module);
  bindDeviceScope(module);
}

} // namespace graphjit::python
