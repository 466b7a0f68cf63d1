"""Where the tracer enters captured code, and where results and errors leave it."""

from __future__ import annotations

import copy
import dataclasses
import os
from collections.abc import Callable
from types import TracebackType
from typing import Any

from .calls import callee
from .lists import GrowingList
from .places import contents_of
from .session import Session, state
from .values import use

_FOLDER = os.path.dirname(__file__) + os.sep


def _resolved(value: Any, known: dict[int, tuple[Any, Any]]) -> Any:
    """A tree with no stand-in in it. A list of traced length becomes a `TensorList`.

    `known` has each part that has been visited and what it became, since parts may be shared.
    """
    if id(value) not in known:
        known[id(value)] = value, _with_parts_resolved(use(value), known)
    return known[id(value)][1]


def _with_parts_resolved(value: Any, known: dict[int, tuple[Any, Any]]) -> Any:
    if type(value) is GrowingList:
        rows = value.rows()
        return list(value) if isinstance(rows.size, int) else rows
    if isinstance(value, tuple | list):
        parts = [_resolved(part, known) for part in value]
        if all(new is old for new, old in zip(parts, value, strict=True)):
            return value
        return parts if isinstance(value, list) else tuple.__new__(type(value), parts)
    is_record = dataclasses.is_dataclass(type(value)) and hasattr(value, "__dict__")
    if isinstance(value, dict) or is_record:
        entries = contents_of(value, "").owner
        resolved = {key: _resolved(entry, known) for key, entry in entries.items()}
        if any(resolved[key] is not entry for key, entry in entries.items()):
            value = copy.copy(value)
            contents_of(value, "").owner.update(resolved)
    return value


def _without_own_frames(traceback: TracebackType | None) -> TracebackType | None:
    kept: list[TracebackType] = []
    while traceback is not None:
        if not traceback.tb_frame.f_code.co_filename.startswith(_FOLDER):
            kept.append(traceback)
        traceback = traceback.tb_next
    for entry in reversed(kept):
        traceback = TracebackType(traceback, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return traceback


def capture(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` for the tracer to call, with its control flow and its callees' captured."""

    def captured(*args: Any, **kwargs: Any) -> Any:
        session = state.session
        failures = len(session.failures)
        state.depth += 1
        try:
            result = _resolved(callee(function)(*args, **kwargs), {})
            if len(session.failures) > failures and not session.regions:
                raise session.failures[failures]
            return result
        except Exception as error:
            if isinstance(error, RecursionError) and error.__cause__ is not None:
                raise error.__cause__ from None
            error.__traceback__ = _without_own_frames(error.__traceback__)
            raise
        finally:
            state.depth -= 1
            if state.depth == 0:
                state.session = Session()
                for end in session.endings:
                    end()

    captured.__wrapped__ = function  # type: ignore[attr-defined]
    return captured
