// The profiler. The package makes a context manager of it.

#include "python/src/Define.h"

namespace graphjit::python {

void bindProfile(nb::module_ &module) {
  nb::class_<ProfileEntry>(module, "ProfileEntry", "All the runs of one part of a function.")
      .def_ro("kind", &ProfileEntry::kind, "call, loop, branch, kernel, copy or callback.")
      .def_ro("name", &ProfileEntry::name, "The kind, and a kernel's ops and result types.")
      .def_ro("lines", &ProfileEntry::lines, "The source lines, each as `file:line`.")
      .def_ro("depth", &ProfileEntry::depth, "0 for a call, else one more than what it is in.")
      .def_ro("runs", &ProfileEntry::runs, "How often it began: for a loop, not its trips.")
      .def_ro("seconds", &ProfileEntry::seconds)
      .def_ro("self_seconds", &ProfileEntry::self_seconds, "Without the entries within it.")
      .def("__repr__", [](const ProfileEntry &self) {
        return nb::str("<ProfileEntry {}: {} runs, {:.3g} s>")
            .format(self.name, self.runs, self.seconds);
      });

  nb::class_<Profile>(module, "Profile",
                      "Times the compiled code that this thread calls, until it is stopped.")
      .def(nb::init<>())
      .def("stop", &Profile::stop, "Later calls are not timed.")
      .def("entries", &Profile::entries, "Each is followed by those within it, the slowest first.")
      .def("chrome_trace", &Profile::chrome_trace,
           "JSON for Perfetto or chrome://tracing, with the first 100,000 runs.")
      .def("__str__", &Profile::str);
}

} // namespace graphjit::python
