// A function of the user's, traced before the op that will hold it can be built.

#pragma once

#include "compiler/frontend/Trace.h"

namespace graphjit::detail {

/// The ops of a body wait in a scaffold until they are moved to their place. So no exception of the
/// user's passes through MLIR, and a body that is given up leaves nothing behind.
class Body {
public:
  enum class Kind : uint8_t { Plain, Loop, Lanes };

  /// Enters the new body.
  explicit Body(Trace &trace, Kind kind = Kind::Plain);
  ~Body();
  Body(const Body &) = delete;
  Body &operator=(const Body &) = delete;

  void enter();
  void leave();

  Tensor addArgument(const Type &type);
  /// Ends the body with `values`, and leaves it.
  void yield(ValueRange values);

  /// Builds the size that an axis of an argument has when the body first runs, or gives null.
  using OuterSize = function_ref<ir::Size(mlir::BlockArgument, int64_t axis)>;
  /// The shape of `x` in values from outside, if it does not depend on what happens inside. The
  /// body must have been left.
  std::optional<Shape> outerShapeOf(const Tensor &x, OuterSize sizeOfArgument = nullptr);

  // Each of these takes the ops of a body that has yielded.

  /// Appends them to the block of `builder`, and returns what they yield.
  SmallVector<Value> moveInto(ir::Builder &builder, ValueRange arguments);
  void moveInto(mlir::Region &region);
  /// Makes a function of the arguments and then `captures`, to which the values that the body uses
  /// from outside are added.
  mlir::OwningOpRef<mlir::func::FuncOp> outline(llvm::SetVector<Value> &captures);

  /// Builds just outside the body.
  ir::Builder outerBuilder() const { return ir::Builder(scaffold); }
  /// Whether this body or one around it is of `kind`.
  bool isWithin(Kind kind) const {
    return this->kind == kind || (parent && parent->isWithin(kind));
  }
  /// Whether this thread is tracing the lanes of a `vmap`.
  static bool isUnderVmap() {
    const Trace *trace = Trace::current();
    return trace && trace->body() && trace->body()->isWithin(Kind::Lanes);
  }

  const Kind kind;
  Body *const parent;
  const std::shared_ptr<Frame> frame;
  /// The index of the trip or the lane. A `while` has one only under `vmap`.
  Value ordinal;
  /// Of lanes: the key that was drawn for them from each generator's state.
  llvm::SmallDenseMap<const void *, Value> keys;

private:
  mlir::Block &block() const { return scaffold->getRegion(0).front(); }
  Value hoist(Value value, OuterSize sizeOfArgument);

  Trace &trace;
  mlir::Operation *scaffold;
};

} // namespace graphjit::detail
