// The two directions across the border: from Python into the library, and back into Python.
//
// The library runs without the GIL, except while it traces, when it neither waits nor computes. So
// whatever it calls or destroys takes the GIL first.

#pragma once

#include <graphjit/graphjit.h>

#include <nanobind/nanobind.h>

#include <cxxabi.h>

namespace graphjit::python {

namespace nb = nanobind;
using namespace detail;
using namespace nb::literals;

/// The line of the innermost Python frame outside the package.
Location userLine();

/// Throws an `E` that names the user's line, whether or not an op is open.
template <typename E>
[[noreturn]] void refuse(const std::string &message) {
  if (OpScope::current())
    throw E(message);
  throw E(Located(), userLine().str() + ": " + message);
}

/// A short `repr`, for messages.
std::string show(nb::handle value);

/// Python ends a daemon thread that asks for the GIL at exit by unwinding it, which would abort in
/// a destructor or in compiled code. Such a thread waits for the process to end instead.
[[noreturn]] void sleepForEver() noexcept;

/// Lets other threads run, Ctrl-C and `CancelScope` stop the library, and `print` reach Python.
class Unlocked {
public:
  Unlocked();
  ~Unlocked();
  Unlocked(const Unlocked &) = delete;
  Unlocked &operator=(const Unlocked &) = delete;

private:
  CancelScope cancel;
  PrintScope print;
  PyThreadState *state;
};

template <typename F>
decltype(auto) unlocked(const F &action) {
  Unlocked scope;
  return action();
}

/// Holds the GIL.
class Locked {
public:
  Locked();
  ~Locked();
  Locked(const Locked &) = delete;
  Locked &operator=(const Locked &) = delete;

private:
  PyGILState_STATE state;
};

/// A reference that any thread may copy and drop.
std::shared_ptr<PyObject> share(nb::handle object);

/// An exception of Python's on its way through the library. Unlike `nb::python_error` it can be
/// raised again and again, as it is for each consumer of a queue.
struct Raised : std::runtime_error {
  explicit Raised(nb::handle exception)
      : runtime_error(show(exception)), exception(share(exception)) {}
  std::shared_ptr<PyObject> exception;
};

/// Calls Python code whose ops speak for themselves. Needs the GIL.
template <typename... Args>
nb::object callUser(nb::handle function, const Args &...args) {
  UserCodeScope user;
  try {
    return function(args...);
  } catch (const nb::python_error &error) {
    throw Raised(error.value());
  } catch (const abi::__forced_unwind &) {
    sleepForEver();
  }
}

/// An attribute of a Python module, imported on first use and then kept for good.
class Imported {
public:
  constexpr Imported(const char *module, const char *name) : module(module), name(name) {}
  nb::handle operator*();
  bool isTypeOf(nb::handle value);

private:
  const char *module;
  const char *name;
  PyObject *object = nullptr;
};

} // namespace graphjit::python
