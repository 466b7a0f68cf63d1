// Calls a program, and records all that can be seen of it from outside.

#pragma once

#include "compiler/driver/Executable.h"
#include "compiler/reference/Interpreter.h"
#include "test/fuzz/Inputs.h"

#include <string>
#include <vector>

namespace mlir::graph::fuzz {

/// The callback that fails. Any other returns its inputs.
constexpr int64_t kFailingCallback = 1;

/// A print, a callback, a failed check of the program's own, or the end of the call.
struct Event {
  std::string what;
  Arrays values;
  /// What other threads would see of the variables just then.
  Arrays variables;
};

struct Outcome {
  gj_status status = GJ_OK;
  std::string message;
  /// The last is "results" or "error".
  std::vector<Event> events;
  /// How the program broke the rules of the ABI, if it did.
  std::string misuse;
  /// What the variables held at first, and after each time that any was published.
  struct Published {
    size_t eventsBefore;
    Arrays variables;
  };
  std::vector<Published> history;
  /// How often the program itself asked for memory.
  int64_t allocations = 0;
  /// Whether it came as far as `RunOptions::refused`.
  bool wasRefused = false;

  const Arrays &results() const { return events.back().values; }
};

struct RunOptions {
  /// Cancel the call once it has polled this often.
  int64_t polls = INT64_MAX;
  /// Give the items of a parallel kernel one at a time, last first, in place of using threads. A
  /// simulated GPU likewise runs its blocks and warps last first.
  bool scramble = false;
  /// Refuse the allocation of this number, counted from 0.
  int64_t refused = -1;
};

/// For a program that may take too long to be worth testing.
constexpr RunOptions kBriefly{.polls = 20'000};

Outcome runReference(func::FuncOp function, const Arrays &inputs,
                     reference::Observer *observer = nullptr, RunOptions options = {});

/// Every tensor and block is poisoned at first and ends at a guard page, and arguments are
/// read-only. On a GPU blocks are poisoned too, and arguments must be left as they were.
/// `assigned` are the variables whose values follow the results of `type`.
Outcome runGuarded(const Executable &executable, FunctionType type, ArrayRef<int64_t> assigned,
                   const Arrays &inputs, RunOptions options = {});

} // namespace mlir::graph::fuzz
