"""The kinds of mutable Python state, each of which can be read, compared and put back."""

from __future__ import annotations

import collections
import functools
import gc
import itertools
import operator
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from types import MethodType
from typing import Any

import numpy as np

from .session import state
from .standins import UNBOUND

_BY_VALUE = (int, str, bytes, range, MethodType)
_MOST_BYTES_COMPARED = 1 << 16
_SAMPLES = 512


def same(x: Any, y: Any) -> bool:
    """Whether no program that treats numbers and strings as values can tell `x` from `y`."""
    if x is y:
        return True
    if type(x) is not type(y):
        return False
    if isinstance(x, float | complex | np.number):
        return repr(x) == repr(y)
    return type(x) in _BY_VALUE and bool(x == y)


def _all_same(xs: Any, ys: Any) -> bool:
    return len(xs) == len(ys) and (all(map(operator.is_, xs, ys)) or all(map(same, xs, ys)))


def _same_entries(x: Any, y: Any) -> bool:
    return _all_same(x, y) and _all_same(x.values(), y.values())


@dataclass(eq=False)
class Items:
    """What a list holds."""

    values: tuple[Any, ...]


@dataclass(eq=False)
class Entries:
    """What a dict holds, or an object's attributes."""

    values: dict[Any, Any]
    are_attributes: bool


def same_contents(x: Any, y: Any) -> bool:
    """For two `Items` or two `Entries`."""
    return (_same_entries if isinstance(x, Entries) else _all_same)(x.values, y.values)


class Place:
    """`name` is the expression by which the user's code reaches it."""

    def __init__(self, name: str, owner: Any, member: str = "") -> None:
        self.name = name
        self.owner = owner
        self.member = member
        self.key = (id(owner), member)

    def read(self) -> Any:
        raise NotImplementedError

    def write(self, value: Any) -> None:
        raise NotImplementedError

    def holds(self, value: Any) -> bool:
        return same(self.read(), value)


class CellPlace(Place):
    def read(self) -> Any:
        try:
            return self.owner.cell_contents
        except ValueError:
            return UNBOUND

    def write(self, value: Any) -> None:
        self.owner.cell_contents = value


class EntryPlace(Place):
    """A global, or one attribute in the `__dict__` of a module or an object."""

    def read(self) -> Any:
        return self.owner.get(self.member, UNBOUND)

    def write(self, value: Any) -> None:
        if value is UNBOUND:
            self.owner.pop(self.member, None)
        else:
            self.owner[self.member] = value

    def holds(self, value: Any) -> bool:
        current = self.owner.get(self.member, UNBOUND)
        return current is value or same(current, value)


class ClassAttributePlace(Place):
    def read(self) -> Any:
        return vars(self.owner).get(self.member, UNBOUND)

    def write(self, value: Any) -> None:
        if value is UNBOUND:
            type.__delattr__(self.owner, self.member)
        else:
            type.__setattr__(self.owner, self.member, value)


class SlotPlace(Place):
    """`owner` is a function that gives the object, since a guard must not keep that alive."""

    def __init__(self, name: str, owner: Any, member: str) -> None:
        super().__init__(name, owner, member)
        self.owner = weakref.ref(owner) if type(owner).__weakrefoffset__ else lambda: owner

    def read(self) -> Any:
        try:
            return object.__getattribute__(self.owner(), self.member)
        except AttributeError:
            return UNBOUND

    def write(self, value: Any) -> None:
        if value is UNBOUND:
            object.__delattr__(self.owner(), self.member)
        else:
            object.__setattr__(self.owner(), self.member, value)


class ListPlace(Place):
    def read(self) -> Items:
        return Items(tuple(self.owner))

    def write(self, value: Items) -> None:
        self.owner[:] = value.values

    def holds(self, value: Items) -> bool:
        return _all_same(self.owner, value.values)


class DictPlace(Place):
    are_attributes = False

    def read(self) -> Entries:
        return Entries(dict(self.owner.items()), self.are_attributes)

    def write(self, value: Entries) -> None:
        if list(self.owner) != list(value.values):
            self.owner.clear()
        for key, entry in value.values.items():
            self.owner[key] = entry

    def holds(self, value: Entries) -> bool:
        return _same_entries(self.owner, value.values)


class AttributesPlace(DictPlace):
    """The whole `__dict__` of an object."""

    are_attributes = True


class ThreadLocalPlace(Place):
    """The attributes that a `threading.local` has for the thread that asks."""

    def _own(self) -> AttributesPlace:
        return AttributesPlace(self.name, vars(self.owner))

    def read(self) -> Entries:
        return self._own().read()

    def write(self, value: Entries) -> None:
        self._own().write(value)

    def holds(self, value: Entries) -> bool:
        return self._own().holds(value)


class AbsentPlace(Place):
    """That a `__dict__` has gained none of `members`, or with `None` nothing. Only guards ask."""

    def __init__(self, name: str, owner: Any, members: frozenset[str] | None) -> None:
        super().__init__(f"a new attribute of {name}", owner)
        self.members = members

    def read(self) -> frozenset[str]:
        return frozenset(self.owner)

    def holds(self, value: frozenset[str]) -> bool:
        if value.issuperset(self.owner):
            return True
        return self.members is not None and self.members.isdisjoint(self.owner.keys() - value)


class OpaquePlace(Place):
    """State that a node cannot carry, so a traced region must leave it as it is."""

    advice = ""

    def holds(self, value: Any) -> bool:
        return _all_same(self.read(), value)


class CollectionPlace(OpaquePlace):
    kinds = (set, collections.deque, bytearray)
    advice = "keep the state in a tensor, or append to a list"

    def read(self) -> Any:
        return tuple(self.owner)

    def write(self, value: Any) -> None:
        self.owner.clear()
        (self.owner.update if isinstance(self.owner, set) else self.owner.extend)(value)


class ArrayPlace(OpaquePlace):
    advice = "make it a tensor with gj.asarray, and write x = x.at[i].set(v)"

    def read(self) -> Any:
        return (self.owner.tobytes(),)

    def write(self, value: Any) -> None:
        self.owner[...] = np.frombuffer(value[0], self.owner.dtype).reshape(self.owner.shape)


@functools.lru_cache(maxsize=256)
def _spread(size: int) -> Any:
    """Positions all over an array. Equal steps could stay in one column."""
    fractions = np.arange(_SAMPLES) * (5**0.5 - 1) / 2 % 1
    return np.sort(np.append(fractions * size, size - 1).astype(np.intp))


class SampledArrayPlace(ArrayPlace):
    """An array that is too large to compare whole on every call."""

    def read(self) -> Any:
        array, positions = self.owner, _spread(self.owner.size)
        # `take` is faster, but would copy an array that has gaps.
        sample = array.take(positions) if array.flags.c_contiguous else array.flat[positions]
        return (sample.tobytes(),)

    def write(self, value: Any) -> None:
        """A sample cannot put the array back."""
        state.session.has_lost_state = True


def place_of_array(array: Any, name: str) -> Place:
    return (ArrayPlace if array.nbytes <= _MOST_BYTES_COMPARED else SampledArrayPlace)(name, array)


def _progress(iterator: Any, depth: int) -> Iterator[object]:
    """Values of which at least one nearly always changes when `iterator` advances."""
    if frame := getattr(iterator, "gi_frame", None):
        yield frame.f_lasti
    if type(iterator).__module__ == "builtins":
        yield operator.length_hint(iterator)
    if isinstance(iterator, itertools.count):
        yield repr(iterator)
    for part in gc.get_referents(iterator):
        yield part
        if depth > 0 and (type(part) is tuple or hasattr(type(part), "__next__")):
            yield from _progress(part, depth - 1)


class IteratorPlace(OpaquePlace):
    advice = "put the items in a tensor, and index it"

    def read(self) -> Any:
        return tuple(_progress(self.owner, depth=4))

    def write(self, value: Any) -> None:
        """An iterator cannot be wound back."""
        state.session.has_lost_state = True


def contents_of(container: Any, name: str) -> Place:
    """The place that holds all of a list, a dict or a plain object."""
    if isinstance(container, list):
        return ListPlace(name, container)
    if isinstance(container, dict):
        return DictPlace(name, container)
    return AttributesPlace(name, vars(container))
