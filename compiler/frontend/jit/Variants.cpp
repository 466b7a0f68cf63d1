#include "compiler/frontend/jit/Variants.h"

#include <graphjit/cancel.h>
#include <graphjit/error.h>

namespace graphjit::detail {

bool CompileLock::tryLock() {
  std::scoped_lock lock(mutex);
  if (!std::exchange(process, {}).is_current())
    depth = 0;
  if (depth > 0 && holder != std::this_thread::get_id())
    return false;
  holder = std::this_thread::get_id();
  ++depth;
  return true;
}

void CompileLock::lock() {
  while (!tryLock()) {
    if (CancelScope::requested())
      throw Cancelled("the call was cancelled while another thread compiled the function");
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void CompileLock::unlock() {
  std::scoped_lock lock(mutex);
  // A thread that forked while it traced has lost the lock.
  if (depth > 0 && holder == std::this_thread::get_id())
    --depth;
}

} // namespace graphjit::detail
