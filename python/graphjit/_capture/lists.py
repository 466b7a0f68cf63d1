"""Python lists whose length depends on the run."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, NoReturn

import graphjit as gj

from . import backend
from .backend import Tensor
from .session import refusal
from .standins import Head


class ItemType(NamedTuple):
    dtype: Any
    # The items are Python numbers.
    is_weak: bool


def is_growing(items: Sequence[object]) -> bool:
    return len(items) > 0 and type(items[0]) is Head


def _is_untyped(item: Any) -> bool:
    """Whether `item` is the `Head` of a list that has never had an item."""
    return type(item) is Head and item.leaf.is_weak


def _type_of(item: Any) -> ItemType:
    if type(item) is Head:
        return ItemType(item.leaf.dtype, item.is_weak)
    if backend.is_python_number(item):
        return ItemType(gj.int64 if gj.result_type(item) == gj.int64 else gj.float64, True)
    if not backend.is_numeric(item):
        raise refusal(
            f"a list that grows under a traced condition holds a {type(item).__name__}; "
            "it can hold tensors only, so keep one list for each part"
        )
    return ItemType(gj.result_type(item), False)


def common_type(items: Iterable[Any]) -> ItemType:
    """That of the first tensor, and with none, the one that holds all the numbers."""
    types = [_type_of(item) for item in items if not _is_untyped(item)]
    widest = ItemType(gj.float64 if (gj.float64, True) in types else gj.int64, True)
    return next((kind for kind in types if not kind.is_weak), widest)


def _as_dtype(numbers: Tensor, dtype: Any) -> Tensor:
    """Converts the leaf of a list of Python numbers as each of them would be."""
    converted = numbers.astype(dtype)
    if numbers.dtype == gj.int64 and gj.isdtype(converted.dtype, "integral") and dtype != gj.int64:
        fits = (converted.astype(gj.int64) == numbers) & ((converted < 0) == (numbers < 0))
        gj.check(fits, f"an integer of the list does not fit {converted.dtype}")
    return converted


def _conformed(item: Any, kind: ItemType) -> Any:
    """`item`, or the leaf of a `Head`, with its Python numbers in the dtype of the list."""
    is_head = type(item) is Head
    if _is_untyped(item) or not (own := _type_of(item)).is_weak:
        return item.leaf if is_head else item
    if gj.result_type(kind.dtype, 0.0 if own.dtype == gj.float64 else 0) != kind.dtype:
        raise refusal(
            f"a list that grows under a traced condition holds {kind.dtype} tensors and numbers "
            "of another kind; convert one to the other"
        )
    return _as_dtype(item.leaf, kind.dtype) if is_head else gj.asarray(item, dtype=kind.dtype)


def folded(items: Sequence[Any], kind: ItemType | None = None) -> Head:
    """One `Head` for all that a list holds, whether or not that starts with one."""
    kind = kind or common_type(items)
    rows = backend.list_of(_conformed(items[0], kind)) if is_growing(items) else gj.TensorList()
    for item in items[1:] if is_growing(items) else items:
        # Among larger tensors, a number is broadcast.
        rows.append(_conformed(item, kind) if backend.leaf_of(rows).ndim == 1 else item)
    return Head(backend.leaf_of(rows), kind.is_weak)


def joined(first: Sequence[Any], second: Sequence[Any]) -> list[Any]:
    """`first + second`, of which either may be growing."""
    if not is_growing(second):
        return [*first, *second]
    kind = common_type([*first, *second])
    heads = [folded(first, kind), folded(second, kind)]
    leaves = [head.leaf for head in heads if not _is_untyped(head)]
    return [Head(gj.concat(leaves), kind.is_weak)] if leaves else []


class GrowingList:
    """What captured code sees in place of a list that starts with a `Head`."""

    __slots__ = ("owner",)

    def __init__(self, owner: list[Any]) -> None:
        self.owner = owner

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return list

    def head(self) -> Head:
        """The one item of the list, once all the others have been folded into it."""
        if len(self.owner) > 1 or not is_growing(self.owner):
            self.owner[:] = [folded(self.owner)]
        head: Head = self.owner[0]
        return head

    def is_untyped(self) -> bool:
        return _is_untyped(self.head())

    def rows(self) -> gj.TensorList:
        """The items, with Python numbers at 64 bits."""
        return backend.list_of(self.head().leaf)

    def as_operand(self, dtype: Any = None) -> gj.TensorList:
        """The items as an op takes them, which may ask for Python numbers in a `dtype`."""
        head = self.head()
        if not head.is_weak or _is_untyped(head):
            return self.rows()
        alone = gj.float32 if head.leaf.dtype == gj.float64 else gj.int64
        return backend.list_of(_as_dtype(head.leaf, alone if dtype is None else dtype))

    def append(self, item: object) -> None:
        self.owner.append(item)

    def extend(self, items: Iterable[object]) -> None:
        self.owner[:] = joined(self.owner, items.owner if type(items) is GrowingList else [*items])

    def reverse(self) -> None:
        self.owner[:] = self[::-1]

    def clear(self) -> None:
        self.owner.clear()

    def copy(self) -> list[Any]:
        return self.owner.copy()

    def pop(self, index: Any = -1) -> Any:
        if type(index) is not int or index != -1:
            item, size = self[index], self.rows().size
            gj.check((index >= -size) & (index < size), "pop index out of range")
            self.owner[:] = joined(self[:index], GrowingList(self[index:])[1:])
        elif is_growing(self.owner[-1:]):
            rows = self.rows()
            item = self._item(rows.pop())
            self._keep(rows)
        else:
            item = self.owner.pop()
        return item

    def contains(self, item: Any) -> backend.Flag:
        head = self.head()
        if _is_untyped(head):
            return False
        if head.leaf.ndim != 1 or getattr(item, "ndim", 0) != 0:
            raise refusal("`in` can look only for a scalar among scalars; use gj.all and gj.any")
        kind = common_type([head, item])
        return gj.any(_conformed(head, kind) == _conformed(item, kind))

    def __iadd__(self, items: Any) -> Any:
        self.extend(items)
        return self

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, slice):
            return self._item(self.rows().stack()[index])
        head = self.head()
        return [head if _is_untyped(head) else Head(head.leaf[index], head.is_weak)]

    def __setitem__(self, index: Any, item: Any) -> None:
        if isinstance(index, slice):
            self._unsupported()
        kind = common_type([*self.owner, item])
        self.owner[:] = [folded(self.owner, kind)]
        self._keep(self.rows().set(index, _conformed(item, kind)))

    def __len__(self) -> int:
        size = self.rows().size
        return size if isinstance(size, int) else self._unsupported()

    def __iter__(self) -> Iterator[Any]:
        return map(GrowingList([self.head()]).__getitem__, range(len(self)))

    def _item(self, row: Tensor) -> Tensor:
        return backend.weak(row) if self.head().is_weak else row

    def _keep(self, rows: gj.TensorList) -> None:
        self.owner[:] = [Head(backend.leaf_of(rows), self.head().is_weak)]

    def _unsupported(self, *_: object) -> NoReturn:
        raise refusal(
            "this list grows under a traced condition, so it supports only append, extend, pop, "
            "reverse, len, indexing, `+`, `in` and `for`; make it a tensor with gj.stack"
        )

    # `values.add` joins lists. With a `__radd__`, `plain += growing` would leave aliases behind.
    __eq__ = __getattr__ = __radd__ = __mul__ = __delitem__ = __array__ = _unsupported


def unwrapped(value: Any) -> Any:
    return value.owner if type(value) is GrowingList else value
