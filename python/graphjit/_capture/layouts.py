"""Works out how the values that a place has on several paths pass through a node as tensors.

What all paths agree on stays a Python value. Numbers and tensors that differ become leaves, inside
whatever tuples, lists, dicts and plain objects all paths have around them.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import graphjit as gj

from . import backend, twins
from .backend import Leaves
from .lists import ItemType, common_type, folded, is_growing, unwrapped
from .origin import is_user_class
from .places import Entries, Items, Place, contents_of, same
from .standins import IRRELEVANT, UNBOUND, Conflict, Head, Maybe
from .syntax import FRAME

_DEEPEST = 24


@dataclass
class Path:
    """The state at the end of one way through a node, as changes to the state before it."""

    changes: dict[object, tuple[Place, Any]] = field(default_factory=dict)
    # What it raised, if it never gets to the end.
    error: Exception | None = None
    # By id. Later attempts at a loop add twins, which do not bear on this path.
    _staleness: dict[int, str | None] = field(default_factory=dict)

    def read(self, place: Place) -> Any:
        if self.error is not None:
            return IRRELEVANT
        return self.changes[place.key][1] if place.key in self.changes else place.read()

    def staleness(self, value: object) -> str | None:
        if id(value) not in self._staleness:
            self._staleness[id(value)] = twins.staleness(value, self.read)
        return self._staleness[id(value)]


class Layout:
    def names(self) -> list[str]:
        """What to call each leaf."""
        return []

    def flatten(self, path: Path, value: Any) -> Leaves:
        """The leaves of `value`, which may be `IRRELEVANT`."""
        return []

    def build(self, leaves: Iterator[Any]) -> Any:
        raise NotImplementedError


@dataclass
class Fixed(Layout):
    value: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fixed) and (
            same(self.value, other.value) or type(self.value) is type(other.value) is Conflict
        )

    def build(self, leaves: Iterator[Any]) -> Any:
        return self.value


@dataclass
class Leaf(Layout):
    name: str
    # Some path has a number, so a flag counts as 0 or 1, as it does in Python.
    is_number: bool = False

    def names(self) -> list[str]:
        return [self.name]

    def flatten(self, path: Path, value: Any) -> Leaves:
        if value is IRRELEVANT:
            return [backend.unset()]
        if self.is_number and backend.is_flag(value):
            return [backend.weak(gj.asarray(value, dtype=gj.int64))]
        return [value]

    def build(self, leaves: Iterator[Any]) -> Any:
        leaf = next(leaves)
        return IRRELEVANT if backend.is_unset(leaf) else leaf


@dataclass
class Rows(Layout):
    """The items of a list whose length differs between paths."""

    name: str
    kind: ItemType

    def names(self) -> list[str]:
        return [self.name]

    def flatten(self, path: Path, value: Any) -> Leaves:
        return [folded(() if value is IRRELEVANT else value.values, self.kind).leaf]

    def build(self, leaves: Iterator[Any]) -> Any:
        return Items((Head(next(leaves), self.kind.is_weak),))


def _presence(value: Any, absent: Any) -> tuple[Any, Any]:
    """Whether `value` is other than `absent`, and what it is then."""
    if type(value) is Maybe and value.absent is absent:
        return value.present, value.value
    return (False, IRRELEVANT) if value is absent or value is IRRELEVANT else (True, value)


@dataclass
class Optional(Layout):
    name: str
    is_none: bool
    inner: Layout

    def names(self) -> list[str]:
        return [f"whether {self.name} is set", *self.inner.names()]

    def flatten(self, path: Path, value: Any) -> Leaves:
        present, value = _presence(value, None if self.is_none else UNBOUND)
        return [present, *self.inner.flatten(path, value)]

    def build(self, leaves: Iterator[Any]) -> Any:
        present, value = next(leaves), self.inner.build(leaves)
        absent = None if self.is_none else UNBOUND
        return absent if value is IRRELEVANT else Maybe(present, value, absent)


def _part(value: Any, key: Any) -> Any:
    if value is IRRELEVANT:
        return value
    return (value.values if isinstance(value, Items | Entries) else value)[key]


@dataclass
class Parts(Layout):
    """A tuple, `Items` or `Entries`."""

    parts: dict[Any, Layout]
    model: Any = field(compare=False)

    def names(self) -> list[str]:
        return [name for part in self.parts.values() for name in part.names()]

    def flatten(self, path: Path, value: Any) -> Leaves:
        flat = (part.flatten(path, _part(value, key)) for key, part in self.parts.items())
        return [leaf for leaves in flat for leaf in leaves]

    def build(self, leaves: Iterator[Any]) -> Any:
        built = {key: part.build(leaves) for key, part in self.parts.items()}
        if isinstance(self.model, Entries):
            return Entries(built, self.model.are_attributes)
        if isinstance(self.model, Items):
            return Items(tuple(built.values()))
        return tuple.__new__(type(self.model), built.values())


@dataclass
class Container(Layout):
    """A new list, dict or object, in place of the different ones that the paths have."""

    name: str
    contents: Layout
    sources: list[Any] = field(compare=False)

    def names(self) -> list[str]:
        return self.contents.names()

    def flatten(self, path: Path, value: Any) -> Leaves:
        if value is not IRRELEVANT:
            value = path.read(contents_of(unwrapped(value), self.name))
        return self.contents.flatten(path, value)

    def build(self, leaves: Iterator[Any]) -> Any:
        model = self.sources[0]
        merged = object.__new__(type(model)) if _is_plain_object(model) else copy.copy(model)
        contents_of(merged, self.name).write(self.contents.build(leaves))
        twins.link(merged, self.sources, self.name)
        return merged


def _is_plain_object(value: object) -> bool:
    """Whether all the state of `value` is in its `__dict__`."""
    if type(value) is gj.TensorList:
        return True
    bases = type(value).__mro__[:-1]
    return bool(bases) and all(is_user_class(b) and "__slots__" not in vars(b) for b in bases)


def _is_container(value: object) -> bool:
    if isinstance(value, list | dict):
        return not getattr(value, "__dict__", None)
    return type(value) is SimpleNamespace or _is_plain_object(value)


def _describe(value: Any) -> str:
    if backend.is_tensor(value):
        return f"a {value.dtype} tensor of rank {value.ndim}"
    if isinstance(value, Entries):
        return f"a container of {list(value.values)}"
    if isinstance(value, Items | tuple):
        items = value.values if isinstance(value, Items) else value
        return "a growing list" if is_growing(items) else f"a sequence of {len(items)}"
    return repr(value) if isinstance(value, str | int | float) else f"a {type(value).__name__}"


def _keys(value: Any) -> list[Any]:
    if isinstance(value, Entries):
        return list(value.values)
    return list(range(len(value.values if isinstance(value, Items) else value)))


@dataclass
class Merger:
    """Finds layouts for the values that `paths` have."""

    paths: Sequence[Path]
    # The objects that are older than the node, and so can be used after it as they are.
    older: dict[int, object]
    # Names the node, as in "the traced `if` at model.py:12".
    node: str
    # The types of a loop's carries settle over several traces, so there the tracer checks them.
    checks_types: bool

    def of_place(self, place: Place) -> Layout:
        return self._of([path.read(place) for path in self.paths], place.name, 0)

    def _conflict(self, name: str, x: Any, y: Any) -> Layout:
        return Fixed(
            Conflict(
                f"`{name}` is {_describe(x)} on one path through {self.node} and {_describe(y)} on "
                "another; only numbers and tensors of one type can differ, so give it the same "
                "structure on every path"
            )
        )

    def _of(self, values: list[Any], name: str, depth: int) -> Layout:
        values = [unwrapped(value) for value in values]
        known = [value for value in values if value is not IRRELEVANT]
        if not known:
            return Fixed(IRRELEVANT)
        first = known[0]
        agree = all(same(first, value) for value in known)
        # What only some paths have may hold tensors of theirs, which must leave through the node.
        if agree and (len(known) == len(values) or id(first) in self.older):
            return Fixed(first)
        for value in known:
            if type(value) is Conflict:
                return Fixed(value)
        for absent in (UNBOUND, None):
            parts = [_presence(value, absent)[1] for value in values]
            if all(part is IRRELEVANT for part in parts):
                return Fixed(absent)
            if any(part is not value for part, value in zip(parts, values, strict=True)):
                return Optional(name, absent is None, self._of(parts, name, depth))
        if all(map(backend.is_numeric, known)):
            return (
                Fixed(first) if agree and not backend.is_traced(first) else self._leaf(known, name)
            )

        odd = next((value for value in known if type(value) is not type(first)), None)
        if odd is None and depth < _DEEPEST:
            if isinstance(first, tuple | Items | Entries):
                return self._of_parts(values, known, name, depth + 1)
            if _is_container(first):
                return self._of_containers(values, known, name, depth + 1)
        return (
            Fixed(first)
            if agree
            else self._conflict(name, first, known[-1] if odd is None else odd)
        )

    def _leaf(self, known: list[Any], name: str) -> Layout:
        numbers = [value for value in known if not backend.is_flag(value)]
        typed = [value for value in numbers if backend.is_tensor(value) and not value.is_weak]
        if self.checks_types and len({(value.dtype, value.ndim) for value in typed}) > 1:
            return self._conflict(name, typed[0], typed[-1])
        return Leaf(name, is_number=bool(numbers))

    def _of_parts(self, values: list[Any], known: list[Any], name: str, depth: int) -> Layout:
        first = known[0]
        keys = _keys(first)
        odd = next((value for value in known if _keys(value) != keys), None)
        if isinstance(first, Items) and (odd or any(is_growing(value.values) for value in known)):
            rest = (item for value in known for item in value.values[is_growing(value.values) :])
            if all(map(backend.is_numeric, rest)):
                return Rows(name, common_type(item for value in known for item in value.values))
            reason = f"the length of `{name}` depends on {self.node}, so it can hold tensors only"
            return Fixed(Conflict(reason + "; keep one list for each part"))
        if odd is not None:
            return self._conflict(name, first, odd)
        are_attributes = isinstance(first, Entries) and first.are_attributes
        parts: dict[Any, Layout] = {}
        for key in keys:
            inner = f"{name}.{key}" if are_attributes else f"{name}[{key!r}]"
            if are_attributes and key == backend.LIST_LEAF:
                parts[key] = Leaf(name)
                continue
            inner = "the result" if inner == f"{FRAME}.result" else inner
            parts[key] = self._of([_part(value, key) for value in values], inner, depth)
        return Parts(parts, first)

    def _of_containers(self, values: list[Any], known: list[Any], name: str, depth: int) -> Layout:
        for path, value in zip(self.paths, values, strict=True):
            if value is not IRRELEVANT and (reason := path.staleness(value)):
                return Fixed(Conflict(reason))
        contents = [
            value if value is IRRELEVANT else path.read(contents_of(value, name))
            for path, value in zip(self.paths, values, strict=True)
        ]
        layout = self._of(contents, name, depth)
        return layout if isinstance(layout, Fixed) else Container(name, layout, known)
