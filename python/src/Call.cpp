#include "python/src/Call.h"

#include "python/src/Define.h"

#include <atomic>
#include <cmath>
#include <unistd.h>

namespace graphjit::python {
namespace {

using Clock = std::chrono::steady_clock;

bool isInPackage(PyFrameObject *frame) {
  nb::object globals = nb::steal(PyFrame_GetGlobals(frame));
  PyObject *name = PyDict_GetItemString(globals.ptr(), "__name__");
  if (!name || !PyUnicode_Check(name))
    return false;
  std::string_view module = nb::borrow<nb::str>(name).c_str();
  return module == "graphjit" || module.starts_with("graphjit.");
}

template <typename F>
auto orSleepForEver(const F &takeLock) noexcept {
  try {
    return takeLock();
  } catch (...) {
    sleepForEver();
  }
}

/// Python's `CancelScope`.
struct Cancellation {
  bool isDue() const {
    return requested || (timeout && Clock::now() - start.load() >= Seconds(*timeout));
  }

  using Seconds = std::chrono::duration<double>;
  const std::optional<double> timeout;
  std::atomic<Clock::time_point> start = Clock::now();
  std::atomic<bool> requested = false;
};

struct CancelScopeObject {
  std::shared_ptr<Cancellation> state;
};

thread_local std::vector<std::shared_ptr<Cancellation>> cancellations;

bool shouldStop() {
  if (std::ranges::any_of(cancellations, &Cancellation::isDue))
    return true;
  // Taking the GIL from a busy thread costs 5 ms, and only the main thread handles signals.
  constexpr auto kInterval = std::chrono::milliseconds(100);
  thread_local Clock::time_point next;
  if (Clock::now() < next)
    return false;
  next = Clock::now() + kInterval;
  if (gettid() == getpid()) {
    Locked lock;
    UserCodeScope user;
    if (PyErr_CheckSignals() != 0)
      throw Raised(nb::python_error().value());
  }
  return false;
}

void writeLine(std::string_view line) {
  Locked lock;
  nb::object out = nb::borrow(PySys_GetObject("stdout"));
  if (!out || out.is_none())
    return;
  callUser(out.attr("write"), nb::str(line.data(), line.size()));
  if (nb::hasattr(out, "flush"))
    callUser(out.attr("flush"));
}

template <typename E>
bool is(const Error &error) {
  return dynamic_cast<const E *>(&error) != nullptr;
}

const char *classOf(const Error &error) {
  return is<IndexError>(error)          ? "IndexError"
         : is<TypeError>(error)         ? "TypeError"
         : is<ValueError>(error)        ? "ValueError"
         : is<ZeroDivisionError>(error) ? "ZeroDivisionError"
         : is<FileNotFoundError>(error) ? "FileNotFoundError"
         : is<MemoryError>(error)       ? "MemoryError"
         : is<EndOfData>(error)         ? "EndOfData"
         : is<Cancelled>(error)         ? "Cancelled"
                                        : "Error";
}

void translate(const std::exception_ptr &thrown, void *) {
  static Imported fromCore("graphjit._errors", "from_core");
  // What unwinds a thread is no exception of C++.
  if (!thrown)
    sleepForEver();
  try {
    std::rethrow_exception(thrown);
  } catch (const Raised &raised) {
    PyErr_SetObject(nb::handle(raised.exception.get()).type().ptr(), raised.exception.get());
  } catch (const Error &error) {
    try {
      nb::object raised = (*fromCore)(classOf(error), nb::bytes(error.what()));
      PyErr_SetObject(raised.type().ptr(), raised.ptr());
    } catch (nb::python_error &failure) {
      failure.restore();
    }
  }
}

} // namespace

Location userLine() {
  nb::object frame = nb::borrow(reinterpret_cast<PyObject *>(PyEval_GetFrame()));
  while (frame) {
    auto *raw = reinterpret_cast<PyFrameObject *>(frame.ptr());
    if (!isInPackage(raw)) {
      PyCodeObject *code = PyFrame_GetCode(raw);
      nb::object owner = nb::steal(reinterpret_cast<PyObject *>(code));
      if (const char *file = PyUnicode_AsUTF8(code->co_filename))
        return Location::at(file, PyFrame_GetLineNumber(raw));
      PyErr_Clear();
      break;
    }
    frame = nb::steal(reinterpret_cast<PyObject *>(PyFrame_GetBack(raw)));
  }
  return Location::unknown();
}

std::string show(nb::handle value) {
  static Imported shortRepr("reprlib", "repr");
  return nb::str((*shortRepr)(value)).c_str();
}

void sleepForEver() noexcept {
  while (true)
    pause();
}

Unlocked::Unlocked()
    : cancel(std::function<bool()>(shouldStop)), print(writeLine),
      state(is_tracing() ? nullptr : PyEval_SaveThread()) {}

Unlocked::~Unlocked() {
  if (state)
    orSleepForEver([&] { PyEval_RestoreThread(state); });
}

Locked::Locked() : state(orSleepForEver(PyGILState_Ensure)) {}

Locked::~Locked() { PyGILState_Release(state); }

std::shared_ptr<PyObject> share(nb::handle object) {
  return {object.inc_ref().ptr(), [](PyObject *held) {
            if (!Py_IsInitialized())
              return;
            Locked lock;
            Py_DECREF(held);
          }};
}

nb::handle Imported::operator*() {
  if (!object)
    object = nb::object(nb::module_::import_(module).attr(name)).release().ptr();
  return object;
}

bool Imported::isTypeOf(nb::handle value) {
  return PyObject_TypeCheck(value.ptr(), reinterpret_cast<PyTypeObject *>((**this).ptr()));
}

void bindCalls(nb::module_ &module) {
  nb::register_exception_translator(translate);

  module.def("is_tracing", is_tracing, "Whether ops on this thread build a graph rather than run.");
  module.def("user_line", [] {
    Location where = userLine();
    return std::pair(std::string(where.is_known() ? where.file() : ""), where.line());
  });

  nb::class_<CancelScopeObject>(module, "CancelScope",
                                "Inside `with CancelScope(timeout):`, compiled loops on this "
                                "thread raise `Cancelled`\nafter `timeout` seconds, or once any "
                                "thread calls `cancel`.")
      .def(
          "__init__",
          [](CancelScopeObject *self, std::optional<double> timeout) {
            if (timeout && std::isnan(*timeout))
              refuse<ValueError>("the timeout is not a number");
            new (self) CancelScopeObject{std::make_shared<Cancellation>(timeout)};
          },
          "timeout"_a = nb::none())
      .def(
          "cancel", [](CancelScopeObject &self) { self.state->requested = true; },
          "Stops the calls inside the scope. Any thread may ask.")
      .def(
          "__enter__",
          [](CancelScopeObject &self) -> CancelScopeObject & {
            self.state->start = Clock::now();
            cancellations.push_back(self.state);
            return self;
          },
          nb::rv_policy::reference)
      .def("__exit__", [](CancelScopeObject &self, const nb::args &) {
        std::erase(cancellations, self.state);
      });
}

} // namespace graphjit::python
