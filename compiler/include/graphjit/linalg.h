// Linear algebra on the last two axes; leading axes are a batch. All of it is differentiable.

#pragma once

#include <graphjit/ops/indexing.h>
#include <graphjit/ops/manipulation.h>
#include <graphjit/ops/products.h>

namespace graphjit::linalg {

using graphjit::matmul;
using graphjit::matrix_transpose;
using graphjit::outer;
using graphjit::tensordot;
using graphjit::vecdot;

struct CholeskyOptions {
  /// Reads the upper triangle and gives the transposed factor.
  bool upper = false;
};
/// The lower triangular `L` with `L @ L.T == a`, from the lower triangle of `a`. Raises unless `a`
/// is positive definite.
GRAPHJIT_API Tensor cholesky(const Tensor &a, const CholeskyOptions &options = {},
                             Location where = {});

struct TriangularOptions {
  /// Which triangle of `a` is read.
  bool lower = false;
  /// Solves with the transpose of that triangle.
  bool transpose = false;
  /// Takes the diagonal to be ones.
  bool unit_diagonal = false;
};
/// The `x` with `a @ x == b` for a triangular `a`. `b` is one vector, or matrices. A zero on the
/// diagonal raises.
GRAPHJIT_API Tensor solve_triangular(const Tensor &a, const Tensor &b,
                                     const TriangularOptions &options = {}, Location where = {});

/// The `x` with `a @ x == b`, by elimination with partial pivoting. `b` is one vector, or matrices.
/// A singular `a` raises.
GRAPHJIT_API Tensor solve(const Tensor &a, const Tensor &b, Location where = {});
/// The inverse. A singular `a` raises.
GRAPHJIT_API Tensor inv(const Tensor &a, Location where = {});
/// The determinant.
GRAPHJIT_API Tensor det(const Tensor &a, Location where = {});

struct Slogdet {
  Tensor sign;
  Tensor logabsdet;
};
/// The sign of the determinant, and the logarithm of its magnitude.
GRAPHJIT_API Slogdet slogdet(const Tensor &a, Location where = {});

/// `a` multiplied by itself `n` times; for a negative `n`, its inverse is.
GRAPHJIT_API Tensor matrix_power(const Tensor &a, int64_t n, Location where = {});

/// Diagonal `offset` of each matrix.
GRAPHJIT_API Tensor diagonal(const Tensor &a, int64_t offset = 0, Location where = {});
/// The sum of diagonal `offset` of each matrix.
GRAPHJIT_API Tensor trace(const Tensor &a, int64_t offset = 0, Location where = {});
/// The cross product of vectors of size 3 along an axis.
GRAPHJIT_API Tensor cross(const Tensor &lhs, const Tensor &rhs, int64_t axis = -1,
                          Location where = {});

struct NormOptions {
  /// With none, the root of the sum of squares.
  std::optional<double> ord{};
  Axes axis{};
  bool keepdims = false;
};
/// The `ord`-norm of the elements along axes. Where it is zero, so is its gradient.
GRAPHJIT_API Tensor vector_norm(const Tensor &x, const NormOptions &options = {},
                                Location where = {});
/// A norm over two axes, by default the last: Frobenius', or that of `ord` 1, -1, inf or -inf.
GRAPHJIT_API Tensor matrix_norm(const Tensor &x, const NormOptions &options = {},
                                Location where = {});
/// NumPy's `norm`: `matrix_norm` over two axes, and otherwise `vector_norm`.
GRAPHJIT_API Tensor norm(const Tensor &x, const NormOptions &options = {}, Location where = {});

} // namespace graphjit::linalg

namespace graphjit {
using linalg::cross;
} // namespace graphjit
