// The primitives that make scalars or work element by element, and the rules of weak scalars.

#include "compiler/frontend/Apply.h"
#include "compiler/frontend/Convert.h"
#include "compiler/frontend/Primitives.h"
#include "dialect/Sizes.h"

namespace graphjit::detail::prim {
namespace {

/// An op that runs at once has no context in which to ask.
bool takes(const ir::ScalarFunction &function, DType dtype) {
  static const auto elements = [] {
    static auto &context = *new mlir::MLIRContext(mlir::MLIRContext::Threading::DISABLED);
    context.loadDialect<ir::GraphDialect>();
    std::array<mlir::Type, static_cast<size_t>(DType::resource) + 1> all;
    for (auto [i, element] : llvm::enumerate(all))
      element = elementType(&context, static_cast<DType>(i));
    return all;
  }();
  return function.takes(elements[static_cast<size_t>(dtype)]);
}

/// The zero of a handle, as of the empty string.
Tensor nullOf(DType dtype) {
  return filled(dtype, {}, [](void *data) { *static_cast<const gj_handle **>(data) = nullptr; });
}

Tensor scalarFrom(const void *value, DType from, DType dtype) {
  return filled(dtype, {}, [&](void *data) { convertElements(value, from, data, dtype, 1); });
}

/// Converts what `x` is held as.
Tensor retype(const Tensor &x, DType dtype, bool weak) {
  const TensorImpl &impl = implOf(x);
  if (impl.dtype() == dtype && impl.weak == weak && !impl.isHuge)
    return x;
  checkConvertible(impl.dtype(), dtype);
  if (isConcrete(x) && impl.view.rank == 0 && impl.device == GJ_HOST) {
    Tensor result = scalarFrom(impl.view.data, impl.dtype(), dtype);
    if (weak)
      implOf(result).makeWeak();
    return result;
  }
  return applyOp({"convert", {static_cast<int64_t>(dtype)}, {x}, {}, weak},
                 [&](ir::Builder &builder, auto operands, auto) {
                   return builder.convert(operands[0], elementType(builder.getContext(), dtype));
                 });
}

void checkIntegerFits(const Tensor &x, DType dtype) {
  unsigned bits = 8 * itemsize(dtype);
  int64_t least = is_signed_integer(dtype) ? llvm::minIntN(bits) : 0;
  int64_t most = is_signed_integer(dtype) || bits == 64
                     ? llvm::maxIntN(bits)
                     : static_cast<int64_t>(llvm::maxUIntN(bits));
  std::string problem = " does not fit " + std::string(dtype_name(dtype));
  if (std::optional<int64_t> known = knownInteger(x)) {
    if (*known < least || *known > most)
      throw ValueError("the integer " + std::to_string(*known) + problem);
    return;
  }
  Tensor fits =
      binary<ir::AndOp>(compare(Comparison::Ge, x, least), compare(Comparison::Le, x, most));
  check(Fault::Value, fits, "the integer {}" + problem, {x});
}

/// Gives `operands` one dtype, or raises. Returns whether they are all weak.
bool unify(llvm::MutableArrayRef<Tensor> operands, bool needsFloats, bool mayBeWeak = true) {
  bool allWeak = mayBeWeak && llvm::all_of(operands, std::mem_fn(&Tensor::is_weak));
  bool isFloat =
      needsFloats || llvm::any_of(operands, [](const Tensor &x) { return is_floating(x.dtype()); });
  for (Tensor &x : operands)
    x = allWeak ? weak(x, isFloat) : strong(x);
  for (const Tensor &x : operands)
    if (x.dtype() != operands[0].dtype())
      throw TypeError(
          formatv("the dtypes of {0} and {1} differ", describe(operands[0]), describe(x)));
  return allWeak;
}

void checkShapes(ArrayRef<Tensor> operands) {
  for (const Tensor &x : operands)
    for (const Tensor &y : operands)
      if (x.ndim() != 0 && y.ndim() != 0 && !canBeEqual(implOf(x).dims(), implOf(y).dims()))
        throw ValueError(formatv("the shapes of {0} and {1} differ", describe(x), describe(y)));
}

/// A sum of multiples of values. It wraps, as the ops do.
class LinearForm {
public:
  void add(Value value, uint64_t factor) {
    // The bound keeps a question quick.
    mlir::Operation *op = steps++ < 64 ? value.getDefiningOp() : nullptr;
    if (llvm::isa_and_present<ir::AddOp, ir::SubOp>(op)) {
      add(op->getOperand(0), factor);
      add(op->getOperand(1), llvm::isa<ir::AddOp>(op) ? factor : -factor);
    } else if (llvm::isa_and_present<ir::NegOp>(op)) {
      add(op->getOperand(0), -factor);
    } else if (auto product = llvm::dyn_cast_if_present<ir::MulOp>(op);
               product && (ir::knownSize(product.getLhs()) || ir::knownSize(product.getRhs()))) {
      std::optional<int64_t> left = ir::knownSize(product.getLhs());
      add(left ? product.getRhs() : product.getLhs(),
          factor * (left ? *left : *ir::knownSize(product.getRhs())));
    } else if (ir::Extent term = ir::Extent::of(value); term.isConstant()) {
      constant += factor * term.index;
    } else {
      terms[term.key()] += factor;
    }
  }
  void add(const Size &size, uint64_t factor) {
    if (size.is_static())
      constant += factor * size.value();
    else if (Trace *trace = Trace::current())
      add(trace->valueOf(Tensor(size)), factor);
    else
      refuseAsConcrete(size);
  }

  std::optional<int64_t> known() const {
    if (llvm::any_of(llvm::make_second_range(terms), [](uint64_t factor) { return factor != 0; }))
      return std::nullopt;
    return static_cast<int64_t>(constant);
  }

private:
  llvm::SmallDenseMap<std::pair<Value, int64_t>, uint64_t> terms;
  uint64_t constant = 0;
  int steps = 0;
};

} // namespace

std::string describe(const Tensor &x) { return Type{x.dtype(), Dims(implOf(x).dims())}.str(); }

Tensor strong(const Tensor &x) { return retype(x, x.dtype(), false); }

Tensor weak(const Tensor &x, bool isFloat) {
  if (x.ndim() != 0)
    throw TypeError("takes a scalar, not " + describe(x));
  return retype(x, isFloat ? float64 : int64, true);
}

std::optional<int64_t> knownInteger(const Tensor &x) {
  if (x.ndim() != 0 || is_floating(x.dtype()) || is_handle(x.dtype()))
    return std::nullopt;
  Trace *trace = Trace::current();
  if (isConcrete(x) || !trace)
    return x.item<int64_t>();
  Value value = trace->valueOf(x);
  if (x.dtype() == int64) {
    LinearForm form;
    form.add(value, 1);
    return form.known();
  }
  auto element = llvm::dyn_cast_if_present<mlir::IntegerAttr>(ir::knownElement(value));
  if (!element)
    return std::nullopt;
  llvm::APInt bits = element.getValue();
  return is_signed_integer(x.dtype()) ? bits.getSExtValue()
                                      : static_cast<int64_t>(bits.getZExtValue());
}

std::optional<int64_t> knownDifference(const Size &lhs, const Size &rhs) {
  LinearForm form;
  form.add(lhs, 1);
  form.add(rhs, -uint64_t{1});
  return form.known();
}

Tensor filled(DType dtype, const Ints &shape, const std::function<void(void *)> &fill) {
  Tensor x = allocateTensor(dtype, dimsOf(shape));
  fill(implOf(x).view.data);
  return x;
}

Tensor scalar(DType dtype, double value) {
  return is_handle(dtype) && value == 0 ? nullOf(dtype) : scalarFrom(&value, float64, dtype);
}

Tensor integer(DType dtype, int64_t value) {
  return is_handle(dtype) && value == 0 ? nullOf(dtype) : scalarFrom(&value, int64, dtype);
}

Tensor elementwise(const ir::ScalarFunction &function, Tensors operands) {
  bool weak = unify(operands, /*needsFloats=*/takes(function, float64) && !takes(function, int64));
  if (!takes(function, operands[0].dtype()))
    throw TypeError(formatv("takes {0}, not {1}", function.domain, describe(operands[0])));
  checkShapes(operands);
  return applyOp({function.name, {}, std::move(operands), {}, weak},
                 [&](ir::Builder &builder, auto values, auto) {
                   return builder.elementwise(function.name, values);
                 });
}

Tensor compare(Comparison comparison, const Tensor &lhs, const Tensor &rhs) {
  Tensors operands{lhs, rhs};
  unify(operands, /*needsFloats=*/false);
  checkShapes(operands);
  if (lhs.dtype() == string && (comparison == Comparison::Eq || comparison == Comparison::Ne)) {
    Tensor equal = applyOp({"equal_strings", {}, std::move(operands)},
                           [](ir::Builder &builder, auto values, auto) {
                             return builder.equalStrings(values[0], values[1]);
                           });
    return comparison == Comparison::Eq ? equal : unary<ir::NotOp>(equal);
  }
  return applyOp({"compare", {static_cast<int64_t>(comparison)}, std::move(operands)},
                 [&](ir::Builder &builder, auto values, auto) {
                   return builder.compare(comparison, values[0], values[1]);
                 });
}

Tensor select(const Tensor &condition, const Tensor &onTrue, const Tensor &onFalse) {
  if (condition.dtype() != bool_)
    throw TypeError("the condition must hold booleans, but is " + describe(condition));
  Tensors operands{condition, onTrue, onFalse};
  bool weak = unify(llvm::MutableArrayRef(operands).drop_front(), /*needsFloats=*/false,
                    condition.ndim() == 0);
  checkShapes(operands);
  return applyOp({"select", {}, std::move(operands), {}, weak},
                 [](ir::Builder &builder, auto values, auto) {
                   return builder.select(values[0], values[1], values[2]);
                 });
}

Tensor convert(const Tensor &x, DType dtype) {
  if (x.is_weak() && x.dtype() == int64 && is_integer(dtype) && dtype != int64)
    checkIntegerFits(x, dtype);
  if (implOf(x).isHuge && is_integer(dtype) && dtype != uint64)
    throw ValueError(formatv("the integer {0} does not fit {1}; only a uint64 holds it",
                             x.item<uint64_t>(), dtype_name(dtype)));
  return retype(x, dtype, false);
}

Tensor bitcast(const Tensor &x, DType dtype) {
  if (itemsize(x.dtype()) != itemsize(dtype) || (x.dtype() == bool_) != (dtype == bool_) ||
      is_handle(dtype))
    throw TypeError(formatv("the bits of {0} are no {1}", describe(x), dtype_name(dtype)));
  return applyOp({"bitcast", {static_cast<int64_t>(dtype)}, {strong(x)}},
                 [&](ir::Builder &builder, auto values, auto) {
                   return builder.bitcast(values[0], elementType(builder.getContext(), dtype));
                 });
}

} // namespace graphjit::detail::prim
