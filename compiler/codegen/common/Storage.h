// Where a tensor is, and the cheapest way to read or write some of its elements there.

#pragma once

#include "compiler/codegen/common/Index.h"

namespace mlir::graph {

struct Storage {
  Type element;
  Ints shape;
  /// Exactly one of these is set. Registers hold all elements in order, as `Lanes::first` has them.
  Value registers;
  Value pointer;
  /// LLVM can turn the memory into registers, if no access to it is masked.
  bool isOnStack = false;
};

using StorageMap = DenseMap<Value, Storage>;

/// The elements at the flat positions `at`, in register form.
Value load(Emitter &e, const Storage &from, const Coord &at, const Lanes &lanes);
/// `to` is in memory, and the positions differ.
void store(Emitter &e, Value value, const Storage &to, const Coord &at, const Lanes &lanes);

/// Room on the stack for a tensor like the small one, `like`.
Storage stackLike(Emitter &e, const Storage &like);
/// For a small tensor.
Value loadWhole(Emitter &e, const Storage &from);
void storeWhole(Emitter &e, Value registers, const Storage &to);
/// The address of the elements, which are written to the stack here if they are in registers.
Value addressOf(Emitter &e, const Storage &storage);

} // namespace mlir::graph
