"""A list that can grow inside a compiled loop."""

from collections.abc import Iterator
from typing import Any

from . import _core, _errors
from ._core import Spec, Tensor, ops
from .typing import TensorLike


class TensorList:
    """Tensors of one dtype and shape. In a compiled loop, appending takes amortised constant time.

    Without the `Spec` of its elements, a list takes their type from the first.
    """

    def __init__(self, element: Spec | None = None) -> None:
        # The one tensor that stands for the list in a tree.
        self._leaf = _core.list_new(element)

    @staticmethod
    def unstack(rows: TensorLike) -> "TensorList":
        """A list of the rows of a tensor."""
        return of_leaf(_core.list_unstack(rows))

    def append(self, element: TensorLike) -> "TensorList":
        """Adds `element` at the end, and returns this list."""
        self._leaf = _core.list_append(self._leaf, element)
        return self

    def set(self, index: TensorLike, element: TensorLike) -> "TensorList":
        """Replaces an element, and returns this list."""
        self._leaf = _core.list_set(self._leaf, index, element)
        return self

    def pop(self) -> Tensor:
        """Removes the last element and returns it."""
        self._leaf, last = _core.list_pop(self._leaf)
        return last

    def stack(self) -> Tensor:
        """The elements along a new first axis."""
        return ops.stack(self)

    @property
    def size(self) -> Any:
        """The number of elements, which is traced if only a run can tell it."""
        return self._leaf.shape[0]

    def __len__(self) -> int:
        return len(self._leaf)

    def __getitem__(self, index: TensorLike) -> Tensor:
        if isinstance(index, slice):
            message = "a TensorList takes one integer; for a slice, write `rows.stack()[1:]`"
            raise _errors.located(_errors.TypeError, "index", message)
        return _core.list_get(self._leaf, index)

    def __setitem__(self, index: TensorLike, element: TensorLike) -> None:
        self.set(index, element)

    def __iter__(self) -> Iterator[Tensor]:
        return iter(self._leaf)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self.stack().__array__(dtype, copy)

    def __repr__(self) -> str:
        return f"TensorList({self._leaf})"


def of_leaf(leaf: Tensor) -> TensorList:
    rows = TensorList.__new__(TensorList)
    rows._leaf = leaf
    return rows
