// A fusion with its inputs and results bound to storage: what every target's loops are built
// around.

#pragma once

#include "compiler/codegen/common/Generator.h"

namespace mlir::graph {

/// Indices here are those of the domain: the shape that all roots share, less its axes of size 1.
class Fusion {
public:
  /// Works out all dynamic sizes at the current place.
  Fusion(Emitter &e, FusionOp op, const StorageMap &outside);

  FusionOp getOp() const { return op; }
  Shapes &getShapes() { return shapes; }
  const Ints &getDomain() const { return domain; }
  /// In program order; a chain of updates counts link by link.
  ArrayRef<Operation *> getRoots() const { return roots; }
  /// The instructions that one vector of the domain takes, roughly.
  int64_t getCost() const { return cost; }

  /// Sets the memory that result `index` is written to. That of an update already holds its base.
  void bindResult(unsigned index, const Storage &memory);
  const Storage &destinationOf(Operation *root) const { return destinations.at(root); }

  /// Loads the inputs of one element here, and has them in registers while `body` runs.
  void withScalarsLoaded(function_ref<void()> body);

  Generator newGenerator() { return {e, storage, shapes}; }
  /// The axis of the domain of `root` that is axis `axis` here.
  static int64_t axisIn(Operation *root, size_t axis);
  static Index indexIn(Operation *root, const Index &index);

  /// Whether the axes `axis` and `axis + 1` can be walked as one.
  bool canMerge(size_t axis);

  /// Computes and writes the roots that are no reductions. Every load comes before the first store,
  /// so a result may lie over an input.
  void storeRoots(Generator &generator, const Index &index);

private:
  Emitter &e;
  FusionOp op;
  StorageMap storage;
  Shapes shapes;
  Ints domain;
  SmallVector<Operation *> roots;
  DenseMap<Operation *, Storage> destinations;
  int64_t cost = 0;
};

} // namespace mlir::graph
