"""Where a running function is, after `jumps` has replaced its jumps with flags."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from .backend import Flag
from .lists import unwrapped
from .standins import IRRELEVANT
from .syntax import RUNTIME
from .values import call_with_values, not_, peek, use


class Frame:
    """Its attributes pass through nodes like any other state, so each flag may be traced."""

    def __init__(self) -> None:
        # No jump is under way.
        self.running: Flag = True
        # No `break` or `return` is.
        self.looping: Flag = True
        self.returning: Flag = False
        self.result: Any = IRRELEVANT

    def resume(self) -> None:
        """Starts code that runs only if no jump is under way."""
        self.running, self.looping, self.returning = True, True, False

    def continue_(self) -> None:
        self.running = False

    def break_(self) -> None:
        self.running = self.looping = False

    def return_(self, result: object = None) -> None:
        self.break_()
        self.returning = True
        self.result = result

    def leave_loop(self) -> Flag:
        """Ends a `break`. Tells whether the loop ran to its end."""
        completed = self.looping
        self.running = self.looping = not_(self.returning)
        return completed

    @contextlib.contextmanager
    def suspended(self) -> Iterator[None]:
        """Sets a jump aside while a `finally` clause runs."""
        flags = self.running, self.looping, self.returning
        self.resume()
        yield
        self.running, self.looping, self.returning = flags

    def finish(self) -> Any:
        """The result, which is irrelevant if every path ends in a check that fails."""
        if self.result is IRRELEVANT:
            return None
        # Only rewritten code knows what to do with a result that is None on some paths.
        caller = sys._getframe(1).f_back
        if caller and caller.f_code is call_with_values.__code__:
            caller = caller.f_back
        resolve = peek if caller and RUNTIME in caller.f_code.co_freevars else use
        return resolve(unwrapped(self.result), "the result")
