"""Linear algebra on the last two axes; leading axes are a batch. All of it is differentiable."""

from typing import NamedTuple

from ._core import Tensor, linalg
from ._core.linalg import (
    cholesky,
    cross,
    det,
    diagonal,
    inv,
    matrix_norm,
    matrix_power,
    norm,
    solve,
    solve_triangular,
    trace,
    vector_norm,
)
from ._core.ops import matmul, matrix_transpose, outer, tensordot, vecdot
from .typing import TensorLike

__all__ = [
    "Slogdet",
    "cholesky",
    "cross",
    "det",
    "diagonal",
    "inv",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_transpose",
    "norm",
    "outer",
    "slogdet",
    "solve",
    "solve_triangular",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]


class Slogdet(NamedTuple):
    """What `slogdet` gives."""

    sign: Tensor
    logabsdet: Tensor


def slogdet(a: TensorLike) -> Slogdet:
    """The sign of the determinant, and the logarithm of its magnitude."""
    return Slogdet(*linalg.slogdet(a))
