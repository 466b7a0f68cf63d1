#include <graphjit/output.h>

#include <cstdio>
#include <utility>

namespace graphjit {

static thread_local const PrintScope *innermost = nullptr;

PrintScope::PrintScope(std::function<void(std::string_view)> sink)
    : sink_(std::move(sink)), outer_(std::exchange(innermost, this)) {}

PrintScope::~PrintScope() { innermost = outer_; }

void detail::print_line(std::string_view line) {
  if (innermost) {
    innermost->sink_(line);
    return;
  }
  std::fwrite(line.data(), 1, line.size(), stdout);
  std::fflush(stdout);
}

} // namespace graphjit
