"""What a `for` can go through by index, and so as a loop of the graph."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Iterator, Sized
from typing import Any, NoReturn

import graphjit as gj

from . import backend
from .lists import GrowingList, is_growing
from .raising import raise_unless
from .session import refusal
from .values import truth


class Sequence:
    """Has a `length`, which is an int, a traced integer or None for no end, and items by index."""

    length: Any
    # Whether the loop belongs in the graph from its first trip, or only once a `break` is traced.
    is_traced: bool
    # Whether a traced index will do.
    is_indexable = True
    may_unroll = True
    # Whether it may end before its length, which only `take` tells.
    may_run_out = False

    def item(self, index: Any) -> Any:
        raise NotImplementedError

    def take(self, index: Any) -> tuple[backend.Flag, Any]:
        """Whether there is an item, and that. It is asked once a trip."""
        return True, self.item(index)

    def check_unchanged(self) -> None:
        """Raises if the loop has changed what it goes through, which its trips did not see."""

    def __iter__(self) -> Iterator[Any]:
        if backend.is_traced(self.length):
            raise refusal(
                "only a `for` statement can go through a number of items that is traced; write one "
                "in place of this comprehension or call, and append to a list"
            )
        return map(self.item, itertools.count() if self.length is None else range(self.length))


def _refuse_change() -> NoReturn:
    raise refusal(
        "this `for` changes the list that it goes through, whose length only a run can tell; "
        "write `while i < len(items)`, or go through `list(items)`"
    )


def _integer(value: Any) -> Any:
    """`value` as a Python int, or as the weak tensor that stands for one."""
    value = backend.read_variable(value)
    if not backend.is_traced(value):
        return range(value).stop
    if value.ndim != 0 or "float" in str(value.dtype):
        raise refusal(f"a range needs integer scalars, not {value.dtype} of shape {value.shape}")
    return backend.weak(value)


class Range(Sequence):
    def __init__(self, *bounds: Any) -> None:
        range(*(1 for _ in bounds))
        bounds = tuple(map(_integer, bounds))
        self.start, self.stop, self.step = (*((0,) if len(bounds) == 1 else ()), *bounds, 1)[:3]
        self.is_traced = any(map(backend.is_traced, bounds))
        self.length = self._traced_length() if self.is_traced else len(range(*bounds))

    def _traced_length(self) -> Any:
        if backend.is_traced(self.step):
            raise_unless(self.step != 0, ValueError("range() arg 3 must not be zero"))
        else:
            range(0, 0, self.step)
        count = self.stop if type(self.start) is int and self.start == 0 else self.stop - self.start
        if type(self.step) is not int or self.step != 1:
            count = -(-count // self.step)
        return backend.weak(gj.maximum(count, 0))

    def item(self, index: Any) -> Any:
        scaled = index if type(self.step) is int and self.step == 1 else index * self.step
        return scaled if type(self.start) is int and self.start == 0 else self.start + scaled

    def __len__(self) -> int:
        return len(range(self.length))

    def __repr__(self) -> str:
        return f"range({self.start}, {self.stop}, {self.step})"


class GraphRange(Range):
    """What `gj.range` gives."""

    may_unroll = False

    def __init__(self, *bounds: Any) -> None:
        super().__init__(*bounds)
        self.is_traced = backend.is_tracing()


class Count(Sequence):
    """`itertools.count` of integers."""

    length = None

    def __init__(self, start: Any = 0, step: Any = 1) -> None:
        self.start, self.step = start, step
        self.is_traced = False

    def item(self, index: Any) -> Any:
        return self.start + index * self.step


class Rows(Sequence):
    def __init__(self, tensor: Any) -> None:
        if tensor.ndim == 0:
            raise refusal("a tensor of rank 0 has no rows to go through")
        self.tensor = tensor
        self.length = tensor.shape[0]
        self.is_traced = backend.is_tracing()

    def item(self, index: Any) -> Any:
        return self.tensor[index]


class Grown(Rows):
    """The items that a growing list has when the loop starts."""

    def __init__(self, items: GrowingList) -> None:
        super().__init__(items.rows().stack())
        self.items, self.head = items, items.head()

    def item(self, index: Any) -> Any:
        return backend.weak(self.tensor[index]) if self.head.is_weak else self.tensor[index]

    def check_unchanged(self) -> None:
        if self.items.head() is not self.head:
            _refuse_change()


class Stream(Sequence):
    """A dataset, an iterator of one or a queue, in a trace."""

    length = None
    is_traced = may_run_out = True
    may_unroll = False

    def __init__(self, source: Any) -> None:
        self.try_next = source.try_get if type(source) is gj.data.Queue else iter(source).try_next

    def take(self, index: Any) -> tuple[backend.Flag, Any]:
        found, element = self.try_next()
        return found, element

    def __iter__(self) -> Iterator[Any]:
        raise refusal(
            "only a `for` statement can go through a dataset in a trace, alone or zipped with "
            "tensors and ranges"
        )


class Plain(Sequence):
    """A Python container, which can only be unrolled."""

    is_traced = is_indexable = False

    def __init__(self, container: Any, walk: Callable[[Any], Iterator[Any]] = iter) -> None:
        self.container, self.walk = container, walk
        self.length = len(container)

    def __iter__(self) -> Iterator[Any]:
        for item in self.walk(self.container):
            yield item
            if type(self.container) is list and is_growing(self.container):
                _refuse_change()


class Reversed(Sequence):
    def __init__(self, inner: Sequence) -> None:
        self.inner = inner
        self.length, self.is_traced, self.may_unroll = (
            inner.length,
            inner.is_traced,
            inner.may_unroll,
        )

    def item(self, index: Any) -> Any:
        return self.inner.item(self.length - 1 - index)

    def check_unchanged(self) -> None:
        self.inner.check_unchanged()


class Zip(Sequence):
    def __init__(self, parts: list[Sequence], strict: bool) -> None:
        self.parts, self.strict = parts, strict
        self.is_traced = any(part.is_traced for part in parts)
        self.is_indexable = all(part.is_indexable for part in parts)
        self.may_unroll = all(part.may_unroll for part in parts)
        self.may_run_out = any(part.may_run_out for part in parts)
        if strict and self.may_run_out:
            raise refusal("zip(strict=True) cannot check the length of a dataset in a trace")
        lengths = [part.length for part in parts if part.length is not None]
        self.length = lengths[0] if lengths else None
        for length in lengths[1:]:
            if strict and self.is_traced and truth(length == self.length) is not True:
                raise_unless(length == self.length, ValueError("zip() arguments differ in length"))
            is_static = type(length) is type(self.length) is int
            self.length = (min if is_static else gj.minimum)(self.length, length)

    def item(self, index: Any) -> Any:
        return tuple(part.item(index) for part in self.parts)

    def take(self, index: Any) -> tuple[backend.Flag, Any]:
        flags, items = zip(*(part.take(index) for part in self.parts), strict=True)
        return functools.reduce(operator.and_, flags), items

    def check_unchanged(self) -> None:
        for part in self.parts:
            part.check_unchanged()

    def __iter__(self) -> Iterator[Any]:
        return zip(*self.parts, strict=self.strict)


def sequence_of(value: Any) -> Sequence | None:
    """Nothing for an iterator, or for anything else whose iteration may have effects."""
    value = backend.read_variable(value)
    if type(value) is GrowingList:
        # A loop that gives the list its first item is traced again.
        return Plain(()) if value.is_untyped() else Grown(value)
    if type(value) is gj.TensorList:
        value = value.stack()
    if isinstance(value, Sequence):
        return value
    if backend.is_tensor(value):
        return Rows(value)
    if type(value) in (gj.data.Dataset, gj.data.Iterator, gj.data.Queue) and backend.is_tracing():
        return Stream(value)
    if type(value) is range:
        return Range(value.start, value.stop, value.step)
    is_container = isinstance(value, Sized) and type(value).__module__ in ("builtins", "numpy")
    return Plain(value) if is_container or isinstance(value, tuple) else None


# These replace the built-in functions in the header of a `for`.


def zip_(*iterables: Any, strict: bool = False) -> Any:
    parts = [part for part in map(sequence_of, iterables) if part is not None]
    if not parts or len(parts) < len(iterables):
        return zip(*iterables, strict=strict)
    return Zip(parts, strict)


def enumerate_(iterable: Any, start: Any = 0) -> Any:
    inner = sequence_of(iterable)
    return (
        enumerate(iterable, start) if inner is None else Zip([Count(_integer(start)), inner], False)
    )


def reversed_(iterable: Any) -> Any:
    inner = sequence_of(iterable)
    if inner is not None and inner.is_indexable and not inner.may_run_out:
        return Reversed(inner)
    return Plain(iterable, reversed) if isinstance(inner, Plain) else reversed(iterable)


def count_(start: Any = 0, step: Any = 1) -> Any:
    is_integral = all(type(part) is int or backend.is_traced(part) for part in (start, step))
    return Count(start, step) if is_integral else itertools.count(start, step)
