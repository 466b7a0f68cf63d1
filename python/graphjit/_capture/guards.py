"""Decides whether a trace still stands for its function: whether what it read is unchanged."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

import graphjit as gj

from . import backend
from .lists import unwrapped
from .places import Entries, Items, Place
from .reach import Reach
from .session import line_of, refusal, state
from .standins import Conflict, Head, Maybe


def _holds_traced(value: Any, seen: dict[int, object]) -> bool:
    value = unwrapped(value)
    if id(value) in seen:
        return False
    seen[id(value)] = value
    if backend.is_traced(value) or type(value) in (Conflict, Head, Maybe):
        return True
    if isinstance(value, Items | Entries):
        value = value.values
    if isinstance(value, dict):
        value = list(value.values())
    elif not isinstance(value, list | tuple):
        is_object = type(value).__dictoffset__ and not isinstance(value, type | type(gj))
        value = list(vars(value).values()) if is_object else []
    return any(_holds_traced(part, seen) for part in value)


class Guards:
    """The globals, cells, attributes and containers that `function` can read, as they are now.

    Make one just before tracing. `static_arguments` are the arguments that are not tensors.
    """

    def __init__(self, function: object, static_arguments: Iterable[object] = ()) -> None:
        self._reach: Reach | None = Reach([function, *static_arguments])
        watched = [*self._reach.named.values(), *self._reach.absences()]
        self._expected = [(place, place.read()) for place in watched]
        self._unrepeatable: list[str] = []
        code = getattr(function, "__code__", None)
        self._where = line_of(code) if code else None

    def __bool__(self) -> bool:
        """Whether there is anything to check."""
        return bool(self._expected or self._unrepeatable)

    def hold(self) -> bool:
        for place, value in self._expected:
            if not place.holds(value):
                return False
        return not self._unrepeatable

    def changed(self) -> list[str]:
        """Names what keeps `hold` from being true."""
        stale = [place.name for place, value in self._expected if not place.holds(value)]
        return stale + [f"the result of {call}()" for call in self._unrepeatable]

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Surrounds the trace, once. Raises if that leaves a traced value in older state."""
        reach, self._reach = self._reach, None
        assert reach is not None
        before = [(place, place.read()) for place in reach.places.values()]
        leaks: list[Place] = []
        state.calls.append((reach.objects, self._unrepeatable))
        try:
            yield
        finally:
            state.calls.pop()
            for place, value in before:
                if not place.holds(value) and _holds_traced(place.read(), dict(reach.objects)):
                    place.write(value)
                    leaks.append(place)
        # The trace has not read a log, and unless it has appended to it, need not be repeated.
        logs = reach.logs()
        self._expected = [
            (place, value)
            for place, value in self._expected
            if id(place.owner) not in logs or not place.holds(value)
        ]
        if leaks:
            raise refusal(
                f"the function stores a traced value in `{leaks[0].name}`, which outlives the "
                "call; return the value, or keep it in a gj.Variable",
                self._where,
            )
