"""The functions on tensors that need more of Python than a signature."""

from itertools import compress
from typing import Any, NamedTuple, overload

from . import _core, _errors
from ._core import Tensor, ops
from .typing import TensorLike

__all__ = [
    "UniqueAll",
    "UniqueCounts",
    "UniqueInverse",
    "unique",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "where",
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
    return UniqueAll(*ops._unique_all(x, False))


def unique_counts(x: TensorLike) -> UniqueCounts:
    """The distinct elements, and how often each occurs."""
    found = unique_all(x)
    return UniqueCounts(found.values, found.counts)


def unique_inverse(x: TensorLike) -> UniqueInverse:
    """The distinct elements, and the place among them of each element of `x`."""
    found = unique_all(x)
    return UniqueInverse(found.values, found.inverse_indices)


@overload
def unique(x: TensorLike, *, equal_nan: bool = True) -> Tensor: ...
@overload
def unique(
    x: TensorLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    *,
    equal_nan: bool = True,
) -> Any: ...
def unique(
    x: TensorLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    *,
    equal_nan: bool = True,
) -> Any:
    """The distinct elements, ascending, with one NaN at most if `equal_nan`.

    If other parts of `unique_all` are asked for, they follow in a tuple.
    """
    values, *others = ops._unique_all(x, equal_nan)
    asked = tuple(compress(others, (return_index, return_inverse, return_counts)))
    return (values, *asked) if asked else values


@overload
def where(condition: TensorLike) -> tuple[Tensor, ...]: ...
@overload
def where(condition: TensorLike, x1: TensorLike, x2: TensorLike) -> Tensor: ...
def where(
    condition: TensorLike, x1: TensorLike | None = None, x2: TensorLike | None = None
) -> Tensor | tuple[Tensor, ...]:
    """`x1` where `condition` is not zero, and `x2` elsewhere. Both are computed.

    With neither, this is `nonzero(condition)`.
    """
    if x1 is None and x2 is None:
        return ops.nonzero(condition)
    if x1 is None or x2 is None:
        raise _errors.located(_errors.TypeError, "where", "give both x1 and x2, or neither")
    return ops._where(condition, x1, x2)


def restore(value: Any, device: str) -> Tensor:
    """Unpickles a tensor. A weak one is stored as its number."""
    return _core.weak(value) if type(value) in (int, float) else ops.asarray(value, device=device)
