"""Lets a traced integer index a NumPy array, or a list or tuple of numbers or tensors."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

import graphjit as gj

from . import backend
from .raising import raise_unless
from .session import refusal
from .values import check_choice, use


def _has_traced(index: Any) -> bool:
    return any(map(backend.is_traced, index if type(index) is tuple else [index]))


class _Array:
    def __init__(self, array: Any) -> None:
        self.array = array

    def __getitem__(self, index: Any) -> Any:
        return (gj.asarray(self.array) if _has_traced(index) else self.array)[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        if _has_traced(index) or backend.is_traced(value):
            raise refusal(
                "a NumPy array cannot be written with traced values; "
                "make it a tensor, and write x = x.at[i].set(v)"
            )
        self.array[index] = value


class _Items:
    def __init__(self, items: Any) -> None:
        self.items = items

    def _candidates(self, index: Any) -> list[Any]:
        items = [use(item) for item in self.items]
        if index.ndim != 0 or not items or not all(map(backend.is_numeric, items)):
            raise refusal(
                "a traced index can only be a scalar, and choose among numbers or tensors; "
                "use gj.switch, or go through the items with `for`"
            )
        return items

    def __getitem__(self, index: Any) -> Any:
        if not backend.is_traced(index):
            return self.items[index]
        items = self._candidates(index)
        kinds = {backend.python_type(item) or type(item) for item in items}
        if not kinds <= {int, float}:
            check_choice(items)
            return gj.stack(items)[index]
        dtype = gj.float64 if float in kinds else gj.int64
        if any(map(backend.is_traced, items)):
            return backend.weak(gj.stack([gj.asarray(item, dtype=dtype) for item in items])[index])
        return backend.weak(gj.asarray(items, dtype=dtype)[index])

    def __setitem__(self, index: Any, value: Any) -> None:
        if not backend.is_traced(index):
            self.items[index] = value
            return
        items, index = self._candidates(index), backend.weak(index)
        check_choice([*items, value])
        count = len(items)
        in_range = (index >= -count) & (index < count)
        raise_unless(in_range, IndexError("list assignment index out of range"))
        position = index % count
        self.items[:] = [gj.where(position == k, value, item) for k, item in enumerate(items)]


def dropped_update(value: Any) -> None:
    """Takes what a statement such as `x.at[i].set(v)` gives."""
    if type(value) is gj.Tensor:
        message = "this update is lost, as a tensor never changes; write x = x.at[i].set(v)"
        warnings.warn(message, stacklevel=2)


def indexed(value: Any) -> Any:
    """What stands before the brackets of `value[index]`."""
    if type(value) is np.ndarray:
        return _Array(value)
    return _Items(value) if type(value) in (list, tuple) else value
