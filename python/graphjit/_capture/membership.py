"""`in`, where the item or what it is looked for in may be traced."""

from __future__ import annotations

from typing import Any

import numpy as np

import graphjit as gj

from . import backend
from .backend import Flag
from .lists import GrowingList
from .sequences import Range
from .values import truth, use


def _in_items(item: Any, items: Any) -> Flag:
    found: Flag = False
    for candidate in map(use, items):
        found = found | (candidate is item or truth(candidate == item))
    return found


def _in_range(item: Any, numbers: range | Range) -> Flag:
    if backend.is_tensor(item):
        # The bounds need not fit the dtype of the item.
        item = backend.weak(item.astype(gj.int64) if backend.is_flag(item) else item)
    start, stop, step = numbers.start, numbers.stop, numbers.step
    is_ascending = (step > 0) & (start <= item) & (item < stop)
    is_descending = (step < 0) & (stop < item) & (item <= start)
    return (is_ascending | is_descending) & ((item - start) % step == 0)


def in_(item: Any, container: Any) -> Flag:
    item, container = map(backend.read_variable, (item, container))
    kind, is_traced = type(container), backend.is_traced(item)
    if kind in (list, tuple) and any(map(backend.is_traced, [item, *container])):
        return _in_items(item, container)
    if (kind is range and is_traced) or (isinstance(container, Range) and backend.is_numeric(item)):
        return _in_range(item, container)
    if kind is GrowingList:
        return container.contains(item)
    if backend.is_traced(container) or (is_traced and kind in (np.ndarray, gj.Tensor)):
        return gj.any(gj.equal(container, item))
    return item in container
