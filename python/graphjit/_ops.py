"""The functions on tensors that need more of Python than a signature."""

from typing import Any, NamedTuple

from . import _core
from ._core import Tensor, ops
from .typing import TensorLike

__all__ = [
    "UniqueAll",
    "UniqueCounts",
    "UniqueInverse",
    "unique_all",
    "unique_counts",
    "unique_inverse",
]


class UniqueAll(NamedTuple):
    """What `unique_all` gives."""

    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCounts(NamedTuple):
    """What `unique_counts` gives."""

    values: Tensor
    counts: Tensor


class UniqueInverse(NamedTuple):
    """What `unique_inverse` gives."""

    values: Tensor
    inverse_indices: Tensor


def unique_all(x: TensorLike) -> UniqueAll:
    """The distinct elements, ascending, and where they occur. Each NaN is distinct."""
    return UniqueAll(*ops._unique_all(x))


def unique_counts(x: TensorLike) -> UniqueCounts:
    """The distinct elements, and how often each occurs."""
    found = unique_all(x)
    return UniqueCounts(found.values, found.counts)


def unique_inverse(x: TensorLike) -> UniqueInverse:
    """The distinct elements, and the place among them of each element of `x`."""
    found = unique_all(x)
    return UniqueInverse(found.values, found.inverse_indices)


def restore(value: Any, device: str) -> Tensor:
    """Unpickles a tensor. A weak one is stored as its number."""
    return _core.weak(value) if type(value) in (int, float) else ops.asarray(value, device=device)
