"""The exceptions. Each leaves the process, and the function that raised, usable."""

import builtins
from typing import TypeVar

from . import _core

__all__ = [
    "Cancelled",
    "EndOfData",
    "Error",
    "FileNotFoundError",
    "IndexError",
    "MemoryError",
    "TypeError",
    "ValueError",
    "ZeroDivisionError",
]


class Error(Exception):
    """The base of all errors, and that of a failed `check`."""


class IndexError(Error, builtins.IndexError):
    """An index or an axis out of range."""


class TypeError(Error, builtins.TypeError):
    """A dtype, a structure or a traced tensor where it cannot be."""


class ValueError(Error, builtins.ValueError):
    """Shapes that disagree, or another bad value."""


class ZeroDivisionError(Error, builtins.ZeroDivisionError):
    """An integer division by zero."""


class FileNotFoundError(Error, builtins.FileNotFoundError):
    """A file that is not there."""


class EndOfData(Error, builtins.EOFError):
    """An iterator that has no more elements, or a queue that is closed."""


class MemoryError(Error, builtins.MemoryError):
    """A size that overflows or cannot be allocated."""


class Cancelled(Error):
    """A call that a `CancelScope` has stopped."""


_E = TypeVar("_E", bound=Error)


def located(kind: type[_E], op: str, message: str) -> _E:
    """An error that starts as the library's do, with the user's line and the op."""
    file, line = _core.user_line()
    return kind(f"{file}:{line}: {op}: {message}" if file else f"{op}: {message}")


def require_function(f: object, op: str) -> None:
    if not callable(f):
        message = f"expected a function, not a {type(f).__name__}; pass it without calling it"
        raise located(TypeError, op, message)


def from_core(kind: str, message: bytes) -> Exception:
    """The exception for one of the library's."""
    from ._capture import restore_error_type

    return restore_error_type(globals()[kind](message.decode(errors="replace")))
