"""Keeps aliasing honest when a node chooses between mutable objects.

After `b = a if p else [0]` the trace has a new list for `b`, which at run time may be `a`. Such
objects are twins. Either may be read and changed, but once one is changed the others are stale.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from .places import Place, contents_of, same_contents
from .session import refusal, state


def _twins_of(place: Place) -> list[tuple[Place, object]]:
    return state.session.twins.setdefault(id(place.owner), [])


def _key(value: object) -> int:
    """An object is known by its `__dict__`, which its place keeps alive."""
    has_attributes = type(value).__dictoffset__ and not isinstance(value, list | dict | type)
    return id(vars(value)) if has_attributes else id(value)


def link(merged: object, sources: Iterable[object], name: str) -> None:
    """No source may be stale at the end of its path. They become twins at `settle`."""
    state.session.new_twins.append((merged, sources, name))


def settle() -> None:
    """Call it once all that a node changes is in place."""
    links, state.session.new_twins = state.session.new_twins, []
    for merged, sources, name in links:
        own = contents_of(merged, name)
        others: dict[object, Place] = {}
        for source in sources:
            place = contents_of(source, name)
            others[place.key] = place
            others.update((twin.key, twin) for twin, _ in _twins_of(place))
        for other in others.values():
            _twins_of(own).append((other, other.read()))
            _twins_of(other).append((own, own.read()))


def may_be_identical(x: object, y: object) -> bool:
    return any(id(twin.owner) == _key(y) for twin, _ in state.session.twins.get(_key(x), ()))


def staleness(value: object, read: Callable[[Place], Any]) -> str | None:
    """Why `value` cannot be used where its twins hold what `read` gives, if so."""
    for twin, contents in state.session.twins.get(_key(value), ()):
        if not same_contents(read(twin), contents):
            return (
                f"a traced condition decides whether this {type(value).__name__} is the same "
                f"object as `{twin.name}`, and one of them has been changed in place; "
                "copy it, or build a new one"
            )
    return None


def check_fresh(value: object) -> None:
    if _key(value) in state.session.twins:
        state.session.twins_used.append(value)
        if reason := staleness(value, lambda twin: twin.read()):
            raise refusal(reason)
