"""What the capture remembers while this thread traces."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from types import CellType, CodeType, FrameType
from typing import TYPE_CHECKING

import graphjit as gj

if TYPE_CHECKING:
    from .places import Place
    from .regions import Region

PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


@dataclass
class Session:
    # The traced branches and loop bodies that are running, outermost first.
    regions: list[Region] = field(default_factory=list)
    # Errors that Python would not have raised there. The trace fails even if one is caught.
    failures: list[Exception] = field(default_factory=list)
    # Exceptions of the user's own `raise` statements.
    raised: list[BaseException] = field(default_factory=list)
    # For each object, the others that may be the same one at run time, and what they held.
    twins: dict[int, list[tuple[Place, object]]] = field(default_factory=dict)
    new_twins: list[tuple[object, Iterable[object], str]] = field(default_factory=list)
    twins_used: list[object] = field(default_factory=list)
    # What is to be done when the trace has ended.
    endings: list[Callable[[], None]] = field(default_factory=list)
    copies_of_cells: dict[object, CellType] = field(default_factory=dict)
    # A region changed what cannot be put back, so its code cannot be run again in another way.
    has_lost_state: bool = False


class _State(threading.local):
    def __init__(self) -> None:
        self.session = Session()
        self.depth = 0
        # For each `jit` being traced: the objects that are older than the call, and the calls it
        # made whose result will differ next time.
        self.calls: list[tuple[dict[int, object], list[str]]] = []


state = _State()


def line_of(code: CodeType) -> str:
    return f"{code.co_filename}:{code.co_firstlineno}"


def user_place() -> tuple[str, int]:
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code.co_filename.startswith(PACKAGE):
        frame = frame.f_back
    return ("<unknown>", 0) if frame is None else (frame.f_code.co_filename, frame.f_lineno)


def refusal(message: str, where: str | None = None) -> Exception:
    """The error for code that cannot be captured, by default at the user's current line."""
    where = where or "{}:{}".format(*user_place())
    error: Exception = gj.TypeError(f"{where}: {message}")
    if state.depth > 0:
        state.session.failures.append(error)
    return error
