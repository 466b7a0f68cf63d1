// Locations, the scopes that carry them, and the errors that quote them.

#include <graphjit/error.h>

#include "runtime/core/Fork.h"
#include "llvm/ADT/StringSet.h"

#include <mutex>
#include <utility>

namespace graphjit {

using namespace detail;

namespace {

thread_local const OpScope *outermost = nullptr;

std::string prefix() {
  if (!outermost)
    return "";
  Location where = outermost->where();
  return (where.is_known() ? where.str() + ": " : "") + outermost->name() + ": ";
}

} // namespace

Location Location::at(std::string_view file, int line) {
  static runtime::Mutex mutex;
  static auto &files = *new llvm::StringSet<>;
  std::scoped_lock lock(mutex);
  return {Here{}, files.insert(file).first->getKeyData(), line};
}

std::string Location::str() const {
  return is_known() ? std::string(file_) + ":" + std::to_string(line_) : "an unknown line";
}

OpScope::OpScope(const char *name, Location where) noexcept : name_(name), where_(where) {
  if (!outermost)
    outermost = this;
}

OpScope::~OpScope() {
  if (outermost == this)
    outermost = nullptr;
}

const OpScope *OpScope::current() noexcept { return outermost; }

UserCodeScope::UserCodeScope() noexcept : suspended_(std::exchange(outermost, nullptr)) {}

UserCodeScope::UserCodeScope(const OpScope &op) noexcept : suspended_(outermost) {
  if (outermost == &op)
    outermost = nullptr;
}

UserCodeScope::~UserCodeScope() { outermost = suspended_; }

Error::Error(const std::string &message) : std::runtime_error(prefix() + message) {}

} // namespace graphjit
