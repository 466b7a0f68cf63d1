#include "compiler/codegen/common/Fusion.h"

#include "compiler/codegen/common/Elementwise.h"
#include "passes/kernels/BufferPlan.h"

#include "llvm/Support/SaveAndRestore.h"

namespace mlir::graph {

Fusion::Fusion(Emitter &e, FusionOp op, const StorageMap &outside)
    : e(e), op(op), shapes(e, storage) {
  for (auto [inner, outer] : llvm::zip_equal(op.getBlock().getArguments(), op.getInputs()))
    storage[inner] = outside.at(outer);
  cost = op.getNumResults() + llvm::count_if(op.getInputs(), std::not_fn(livesInRegisters));
  for (Operation &member : op.getBlock().without_terminator()) {
    shapes.of(member.getResult(0));
    cost += estimateCost(&member);
    if (updatedOperand(&member) || llvm::is_contained(op.getRoots(), member.getResult(0)))
      roots.push_back(&member);
  }
  Value first = domainOf(roots.front());
  for (auto [size, declared] : llvm::zip_equal(shapes.of(first), typeOf(first).getShape()))
    if (declared != 1)
      domain.push_back(size);
}

void Fusion::bindResult(unsigned index, const Storage &memory) {
  for (Operation *root = op.getRoots()[index].getDefiningOp(); root;) {
    destinations[root] = memory;
    OpOperand *base = updatedOperand(root);
    root = base ? base->get().getDefiningOp() : nullptr;
  }
}

void Fusion::withScalarsLoaded(function_ref<void()> body) {
  llvm::SaveAndRestore inMemory(storage);
  for (auto [input, isAligned] : llvm::zip_equal(op.getBlock().getArguments(), alignedInputs(op))) {
    // What a result may lie over is read only by the step that writes it.
    bool isBase = llvm::any_of(
        input.getUses(), [](OpOperand &use) { return &use == updatedOperand(use.getOwner()); });
    Storage &place = storage[input];
    if (place.pointer && squeezedShape(input).empty() && !isAligned && !isBase)
      place = {place.element, place.shape, loadWhole(e, place)};
  }
  body();
}

int64_t Fusion::axisIn(Operation *root, size_t axis) {
  for (auto [own, size] : llvm::enumerate(typeOf(domainOf(root)).getShape()))
    if (size != 1 && axis-- == 0)
      return static_cast<int64_t>(own);
  llvm_unreachable("all roots have one domain");
}

Index Fusion::indexIn(Operation *root, const Index &index) {
  Index own{Coords(rankOf(domainOf(root))), index.lanes};
  for (auto [axis, coord] : llvm::enumerate(index.coords))
    own.coords[axisIn(root, axis)] = coord;
  return own;
}

bool Fusion::canMerge(size_t axis) {
  return llvm::all_of(roots, [&](Operation *root) {
    int64_t outer = axisIn(root, axis);
    int64_t inner = axisIn(root, axis + 1);
    return shapes.isContiguous(domainOf(root), outer, inner) &&
           shapes.writesContiguously(root, outer, inner);
  });
}

static bool accumulates(Operation *root) {
  if (auto update = dyn_cast<UpdateSliceOp>(root))
    return update.getMode() == Update::Add;
  if (auto scatter = dyn_cast<ScatterOp>(root))
    return scatter.getMode() == Update::Add;
  return isa<OverlapAddOp>(root);
}

void Fusion::storeRoots(Generator &generator, const Index &index) {
  SmallVector<std::tuple<Value, const Storage *, Coord>> stores;
  for (Operation *root : roots) {
    if (isReduction(root))
      continue;
    const Storage &memory = destinationOf(root);
    Index own = indexIn(root, index);
    Value elements = generator.emit(domainOf(root), own);
    bool isPlaced = domainOf(root) != root->getResult(0);
    Coord at = flatten(e, isPlaced ? generator.placeInWhole(root, own) : own.coords, memory.shape);
    if (accumulates(root))
      elements = emitCombine(e, Reduction::Sum, memory.element, load(e, memory, at, index.lanes),
                             elements);
    stores.emplace_back(elements, &memory, at);
  }
  for (auto &[elements, memory, at] : stores)
    store(e, elements, *memory, at, index.lanes);
}

} // namespace mlir::graph
