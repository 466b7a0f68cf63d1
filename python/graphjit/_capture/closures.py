"""Keeps for a callback the variables of its closure as they were when it was traced."""

from __future__ import annotations

from collections.abc import Callable
from types import CellType, FunctionType
from typing import Any

from .places import CellPlace
from .session import state
from .standins import UNBOUND


def with_present_closure(function: Any) -> Callable[..., Any]:
    """`function`, which will not see what the rest of the trace assigns to its variables.

    It runs after all of the trace. The variables that the trace leaves alone stay shared.
    """
    if state.depth == 0 or type(function) is not FunctionType or not function.__closure__:
        return function  # type: ignore[no-any-return]
    places = [CellPlace("", cell) for cell in function.__closure__]
    present = [(place, place.read()) for place in places]

    copies = state.session.copies_of_cells

    def kept(place: CellPlace, value: object) -> Any:
        if value is UNBOUND or place.holds(value):
            return place.owner
        # Callbacks that saw the same may talk to each other through it.
        return copies.setdefault((place.key, id(value)), CellType(value))

    def settle() -> None:
        nonlocal function
        cells = tuple(kept(place, value) for place, value in present)
        keywords = function.__kwdefaults__
        function = FunctionType(
            function.__code__, function.__globals__, None, function.__defaults__, cells
        )
        function.__kwdefaults__ = keywords

    state.session.endings.append(settle)
    return lambda *args: function(*args)
