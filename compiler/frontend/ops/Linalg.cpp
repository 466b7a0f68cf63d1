// Each factorisation is a scan over columns that subtracts an outer product from its carry and
// yields one row of the result. Its gradient then keeps only vectors of each trip.

#include "compiler/frontend/ops/Fail.h"
#include "compiler/frontend/ops/Promotion.h"
#include "compiler/frontend/ops/Shapes.h"

#include <graphjit/control.h>
#include <graphjit/linalg.h>
#include <graphjit/ops.h>

#include <llvm/ADT/STLExtras.h>

namespace graphjit::linalg {

using namespace detail;
using prim::Comparison;

namespace {

/// The size of the square matrices `a`.
Size orderOf(const Tensor &a) {
  requireRank(a, 2);
  requireSizes(a.size(-2), Comparison::Eq, a.size(-1), "needs square matrices, not {} by {}");
  return a.size(-1);
}

void requireAll(const Tensor &holds, const std::string &message) {
  prim::check(prim::Fault::Value, all(holds), message);
}

Tensor rowAt(const Tensor &a, const Tensor &index) { return a[{ellipsis, index, slice()}]; }
Tensor columnAt(const Tensor &a, const Tensor &index) { return a[{ellipsis, index}]; }
/// The element of each vector, ready to be broadcast along it.
Tensor elementAt(const Tensor &vectors, const Tensor &index) {
  return vectors[{ellipsis, index, newaxis}];
}

Tensor outerProducts(const Tensor &columns, const Tensor &rows) {
  return expand_dims(columns, -1) * expand_dims(rows, -2);
}

/// Square matrices and the matrices of their right-hand sides, with one dtype and one batch.
struct System {
  System(const Tensor &left, const Tensor &right)
      : dtype(floatFor(result_type({left, right}))), isVector(right.ndim() == 1) {
    Size order = orderOf(left);
    requireRank(right, 1);
    a = asWideFloat(left.astype(dtype));
    b = asWideFloat((isVector ? expand_dims(right, 1) : right).astype(dtype));
    requireSizes(order, Comparison::Eq, b.size(-2),
                 "the matrices " + to_string(left.shape()) +
                     " have {} rows, but the right-hand side " + to_string(right.shape()) +
                     " has {}");
    Shape aShape = a.shape();
    Shape bShape = b.shape();
    Shape shape = broadcast_shapes(
        {Shape(aShape.begin(), aShape.end() - 2), Shape(bShape.begin(), bShape.end() - 2)});
    llvm::append_values(shape, order, order);
    a = broadcast_to(a, shape);
    b = broadcast_to(b, withSize(shape, std::ssize(shape) - 1, b.size(-1)));
  }

  /// `x` in the form in which the right-hand side was given.
  Tensor answer(const Tensor &x) const { return (isVector ? squeeze(x, -1) : x).astype(dtype); }

  DType dtype;
  bool isVector;
  Tensor a;
  Tensor b;
};

/// Solves with one triangle of `a`, and the diagonal `pivots`.
Tensor substitute(const Tensor &a, const Tensor &pivots, const Tensor &b, bool isLower) {
  requireAll(pivots != 0, "the matrix is singular");
  Tensor triangle = isLower ? tril(a, -1) : triu(a, 1);
  auto step = [&](const Tensor &rest, const Tensor &j) {
    Tensor solved = rowAt(rest, j) / elementAt(pivots, j);
    return std::pair(rest - outerProducts(columnAt(triangle, j), solved), solved);
  };
  if (a.size(-1).is(0))
    return b;
  return moveaxis(scan(step, b, arange(a.size(-1)), {.reverse = !isLower}).second, 0, -2);
}

/// Brings the largest element of rows `j` and later, in column `j`, to row `j`.
struct RowSwap {
  RowSwap(const Tensor &a, const Tensor &j) {
    Tensor rows = arange(a.size(-2));
    Tensor chosen = argmax(where(rows >= j, abs(columnAt(a, j)), -1), -1, true);
    Tensor pivotRow = take_along_axis(a, expand_dims(chosen, -1), -2);
    Tensor displaced = where(expand_dims(rows == chosen, -1), expand_dims(rowAt(a, j), -2), a);
    result = where(expand_dims(rows == j, -1), pivotRow, displaced);
    hasMoved = squeeze(chosen, -1) != j;
  }

  Tensor result;
  Tensor hasMoved;
};

/// Subtracts multiples of row `j` from the later rows, so that they are zero in column `j`.
Tensor eliminate(const Tensor &a, const Tensor &j) {
  Tensor column = columnAt(a, j);
  Tensor pivot = elementAt(column, j);
  Tensor factors = where(arange(a.size(-2)) > j, column, 0) / where(pivot == 0, 1, pivot);
  return a - outerProducts(factors, rowAt(a, j));
}

/// Numbers whose product is the determinant, along the first axis. Pivoting on columns too leaves
/// the zero pivots of a singular matrix for last, where they do not spoil the derivative.
Tensor determinantFactors(const Tensor &a) {
  Tensor places = arange(orderOf(a));
  auto step = [&](const Tensor &rest, const Tensor &j) {
    Tensor active = where(expand_dims(places >= j, -1) & (places >= j), abs(rest), -1);
    Tensor chosen = argmax(max(active, -2), -1, true);
    Tensor order = where(places == j, chosen, where(places == chosen, j, places));
    RowSwap swap(take_along_axis(rest, expand_dims(order, -2), -1), j);
    Tensor pivot = swap.result[{ellipsis, j, j}];
    Tensor isOdd = swap.hasMoved != (squeeze(chosen, -1) != j);
    return std::pair(eliminate(swap.result, j), where(isOdd, -pivot, pivot));
  };
  if (a.size(-1).is(0))
    return moveaxis(diagonal(asWideFloat(a), 0), -1, 0);
  return scan(step, asWideFloat(a), places).second;
}

/// `pow(x, exponent)` for an `x` that is not negative, with a derivative of zero at zero.
Tensor flatAtZero(const Tensor &x, double exponent) {
  Tensor isZero = x == 0;
  Tensor base = where(isZero, 1, x);
  return where(isZero, exponent < 0 ? inf : 0, exponent == 0.5 ? sqrt(base) : pow(base, exponent));
}

} // namespace

Tensor cholesky(const Tensor &a, const CholeskyOptions &options, Location location) {
  OpScope scope("cholesky", location);
  Tensor places = arange(orderOf(a));
  if (places.size().is(0))
    return asFloat(a);
  auto step = [&](const Tensor &rest, const Tensor &j) {
    Tensor column = where(places >= j, columnAt(rest, j), 0);
    Tensor pivot = elementAt(column, j);
    requireAll(!(pivot <= 0), "the matrix is not positive definite");
    Tensor factor = column / sqrt(pivot);
    return std::pair(rest - outerProducts(factor, factor), factor);
  };
  Tensor columns = scan(step, asWideFloat(options.upper ? matrix_transpose(a) : a), places).second;
  return moveaxis(columns, 0, options.upper ? -2 : -1).astype(floatFor(a.dtype()));
}

Tensor solve_triangular(const Tensor &a, const Tensor &b, const TriangularOptions &options,
                        Location where) {
  OpScope scope("solve_triangular", where);
  System system(options.transpose ? matrix_transpose(a) : a, b);
  Tensor pivots = diagonal(system.a, 0);
  return system.answer(substitute(system.a, options.unit_diagonal ? ones_like(pivots) : pivots,
                                  system.b, options.lower != options.transpose));
}

Tensor solve(const Tensor &a, const Tensor &b, Location where) {
  OpScope scope("solve", where);
  System system(a, b);
  Size order = system.a.size(-1);
  if (order.is(0))
    return system.answer(system.b);
  auto step = [](const Tensor &rest, const Tensor &j) {
    Tensor swapped = RowSwap(rest, j).result;
    return std::pair(eliminate(swapped, j), rowAt(swapped, j));
  };
  Tensor reduced =
      moveaxis(scan(step, concat({system.a, system.b}, -1), arange(order)).second, 0, -2);
  int64_t last = reduced.ndim() - 1;
  Tensor upper = prim::sliceAxis(reduced, last, 0, order);
  Tensor right = prim::sliceAxis(reduced, last, order, system.b.size(-1));
  return system.answer(substitute(upper, diagonal(upper, 0), right, false));
}

Tensor inv(const Tensor &a, Location where) {
  OpScope scope("inv", where);
  return solve(a, eye(orderOf(a), floatFor(a.dtype())));
}

Tensor det(const Tensor &a, Location where) {
  OpScope scope("det", where);
  return prod(determinantFactors(a), 0).astype(floatFor(a.dtype()));
}

Slogdet slogdet(const Tensor &a, Location where) {
  OpScope scope("slogdet", where);
  Tensor factors = determinantFactors(a);
  DType dtype = floatFor(a.dtype());
  return {prod(sign(factors), 0).astype(dtype), sum(log(abs(factors)), 0).astype(dtype)};
}

Tensor matrix_power(const Tensor &a, int64_t n, Location where) {
  OpScope scope("matrix_power", where);
  Size order = orderOf(a);
  if (n == 0)
    return broadcast_to(eye(order, a.dtype()), a.shape());
  Tensor base = n < 0 ? inv(a) : a;
  uint64_t exponent = n < 0 ? -static_cast<uint64_t>(n) : n;
  Tensor result = base;
  for (int bit = static_cast<int>(std::bit_width(exponent)) - 2; bit >= 0; --bit) {
    result = matmul(result, result);
    if ((exponent >> bit & 1) != 0)
      result = matmul(result, base);
  }
  return result;
}

Tensor diagonal(const Tensor &a, int64_t offset, Location where) {
  return graphjit::diagonal(a, {.offset = offset, .axis1 = -2, .axis2 = -1}, where);
}

Tensor trace(const Tensor &a, int64_t offset, Location where) {
  return graphjit::trace(a, {.offset = offset, .axis1 = -2, .axis2 = -1}, where);
}

Tensor cross(const Tensor &lhs, const Tensor &rhs, int64_t axis, Location where) {
  OpScope scope("cross", where);
  Tensor x = moveaxis(lhs, axis, -1);
  Tensor y = moveaxis(rhs, axis, -1);
  for (const Size &size : {x.size(-1), y.size(-1)})
    requireSizes(size, Comparison::Eq, 3, "the vectors have {} elements, and need {}");
  return moveaxis(roll(x * roll(y, -1, -1) - roll(x, -1, -1) * y, -1, -1), -1, axis);
}

Tensor vector_norm(const Tensor &x, const NormOptions &options, Location where) {
  OpScope scope("vector_norm", where);
  Tensor wide = asWideFloat(x);
  Ints axes = sortedAxes(options.axis, x.ndim());
  double ord = options.ord.value_or(2);
  Tensor result;
  if (ord == inf)
    result = max(abs(wide), {.axis = axes, .initial = 0});
  else if (ord == -inf)
    result = min(abs(wide), axes);
  else if (ord == 0)
    result = count_nonzero(wide, axes);
  else if (ord == 1)
    result = sum(abs(wide), axes);
  else
    result = flatAtZero(sum(ord == 2 ? square(wide) : flatAtZero(abs(wide), ord), axes), 1 / ord);
  return insertAxes(result, options.keepdims ? axes : Ints()).astype(floatFor(x.dtype()));
}

Tensor matrix_norm(const Tensor &x, const NormOptions &options, Location where) {
  OpScope scope("matrix_norm", where);
  requireRank(x, 2);
  Ints axes = normalizeAxes(options.axis.list.value_or(Ints{-2, -1}), x.ndim());
  if (axes.size() != 2)
    fail<ValueError>("needs 2 axes, not ", axes.size());
  if (!options.ord)
    return vector_norm(x, {.axis = axes, .keepdims = options.keepdims});
  double ord = *options.ord;
  if (std::abs(ord) != 1 && std::abs(ord) != inf)
    fail<ValueError>(
        "ord ", ord,
        " is not supported for matrices; use 1, -1, inf, -inf, or none for Frobenius' norm");
  Tensor sums =
      vector_norm(x, {.ord = 1, .axis = axes[std::abs(ord) == 1 ? 0 : 1], .keepdims = true});
  return vector_norm(sums, {.ord = ord * inf, .axis = axes, .keepdims = options.keepdims});
}

Tensor norm(const Tensor &x, const NormOptions &options, Location where) {
  OpScope scope("norm", where);
  size_t count = normalizeAxes(options.axis, x.ndim()).size();
  if (count > 2 && options.ord)
    fail<ValueError>("ord is defined for 1 or 2 axes, not ", count, "; use vector_norm");
  return count == 2 ? matrix_norm(x, options) : vector_norm(x, options);
}

} // namespace graphjit::linalg
