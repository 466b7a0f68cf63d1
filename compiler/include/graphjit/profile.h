// Where compiled code spends its time.

#pragma once

#include <graphjit/detail/export.h>

#include <cstdint>
#include <iosfwd>
#include <memory>
#include <string>
#include <vector>

namespace graphjit {

/// All the runs of one part of a compiled function.
struct ProfileEntry {
  /// "call", "loop", "branch", "kernel", "copy" or "callback".
  std::string kind;
  /// The kind, and for a kernel its ops and the types that it writes.
  std::string name;
  /// The source lines, each as "file:line".
  std::vector<std::string> lines;
  /// 0 for a call, and for anything else one more than what it is in.
  int depth = 0;
  /// How often it began. For a loop this is not the count of its trips.
  int64_t runs = 0;
  double seconds = 0;
  /// What is left of `seconds` after the entries within it.
  double self_seconds = 0;
};

/// Times the compiled code that this thread calls, until the profile is stopped or destroyed. Each
/// function is compiled once more for this, with probes; that time is not counted. Of nested
/// profiles, the innermost takes a call. Any thread may read a profile at any time, and sees the
/// calls that have ended.
class GRAPHJIT_API Profile {
public:
  Profile();
  ~Profile();
  Profile(const Profile &) = delete;
  Profile &operator=(const Profile &) = delete;

  void stop();

  /// Each is followed by those within it, the slowest first. What never ran is left out.
  std::vector<ProfileEntry> entries() const;
  /// The entries as a table.
  std::string str() const;
  /// JSON for Perfetto or chrome://tracing, with the first 100,000 runs.
  std::string chrome_trace() const;

private:
  struct State;
  std::unique_ptr<State> state_;
};

/// `auto recording = gj::profile();`
[[nodiscard]] inline Profile profile() { return {}; }

inline std::string to_string(const Profile &profile) { return profile.str(); }
GRAPHJIT_API std::ostream &operator<<(std::ostream &out, const Profile &profile);

} // namespace graphjit
