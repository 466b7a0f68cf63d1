"""Carries what a function does to its list, dict and dataclass arguments over to the caller's.

The function is traced with rebuilt containers. What it stores in them becomes extra results, which
each call then stores in the containers that it was given.
"""

import dataclasses
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from . import _errors
from ._capture.lists import is_growing
from ._tree import fields_of
from .nn._module import Module

_DICTS = (dict, OrderedDict, defaultdict)


def _contents(value: Any) -> dict[Any, Any] | None:
    """What a container of a tree holds, by key."""
    if type(value) in (tuple, list) or (isinstance(value, tuple) and hasattr(value, "_fields")):
        return dict(enumerate(value))
    if type(value) in _DICTS:
        return dict(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type | Module):
        return fields_of(value)
    return None


def _containers(value: Any) -> Iterator[tuple[Any, dict[Any, Any]]]:
    if (contents := _contents(value)) is not None:
        yield value, contents
        for part in contents.values():
            yield from _containers(part)


class _Change(NamedTuple):
    #: Which of the containers has changed, in the order of `_containers`.
    place: int
    #: All its keys, each with whether its value is a new one.
    keys: list[tuple[Any, bool]]


class Mutations:
    """Watches the arguments `(args, kwargs)` of one trace."""

    def __init__(self, arguments: Any) -> None:
        self._before = list(_containers(arguments))
        self._changes: list[_Change] = []

    def collect(self) -> list[Any] | None:
        """The values that have been stored, or `None` if no container has changed."""
        stored = []
        for place, (container, before) in enumerate(self._before):
            if type(container) is list and is_growing(container):
                message = "a list among the arguments grows by a traced count; return a new list"
                raise _errors.located(_errors.TypeError, "jit", message)
            after = _contents(container) or {}
            keys = [(key, key not in before or before[key] is not after[key]) for key in after]
            if list(before) != list(after) or any(is_new for _, is_new in keys):
                self._changes.append(_Change(place, keys))
                stored += [after[key] for key, is_new in keys if is_new]
        self._before = []
        return stored if self._changes else None

    def finish(self, args: Any, kwargs: Any, results: tuple[Any, list[Any]]) -> Any:
        """Repeats the changes on the arguments of a call, and returns its value."""
        value, stored = results[0], iter(results[1])
        containers = list(_containers((args, kwargs)))
        given = Counter(id(container) for container, _ in containers)
        for place, keys in self._changes:
            container, before = containers[place]
            if given[id(container)] > 1:
                message = "the function changes a container that it is given twice; pass a copy"
                raise _errors.located(_errors.ValueError, "jit", message)
            after = {key: next(stored) if is_new else before[key] for key, is_new in keys}
            if isinstance(container, list):
                container[:] = after.values()
            elif isinstance(container, dict):
                container.clear()
                container.update(after)
            else:
                for name in before.keys() - after.keys():
                    object.__delattr__(container, name)
                for name, part in after.items():
                    object.__setattr__(container, name, part)
        return value
