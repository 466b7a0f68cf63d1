"""`raise` and `assert` under a traced condition, which become checks that the run makes."""

from __future__ import annotations

import functools
import re
import sys
from typing import Any

import graphjit as gj

from .backend import Flag
from .messages import concatenate
from .session import state

# A check carries only text, in which this names the type of the exception.
_RAISE = re.compile(r"\braise ([\w.<>]+)(?=:|$)")
_types: dict[str, type] = {}


def raise_unless(condition: Flag, error: BaseException) -> None:
    """Makes the run raise an error of this type and text where `condition` is false."""
    kind = type(error)
    name = f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")
    _types[name] = kind
    text = error.args[0] if len(error.args) == 1 else str(error)
    message = concatenate((f"raise {name}", text) if error.args else (f"raise {name}",), ": ")
    template = message.template if message.values else message.template.format()
    gj.check(condition, template, *message.values)


@functools.cache
def _also_an_error(kind: type) -> type[Exception]:
    # The constructor and the text of `kind` may need arguments that the run does not have.
    members = {
        "__init__": Exception.__init__,
        "__str__": Exception.__str__,
        "__module__": "graphjit",
    }
    return type(kind.__name__, (kind,) if issubclass(kind, gj.Error) else (gj.Error, kind), members)


def restore_error_type(error: Exception) -> Exception:
    """If `error` comes from a captured `raise`, an error that is also of the type raised there."""
    found = _RAISE.search(str(error))
    if found is None or found[1] not in _types:
        return error
    try:
        return _also_an_error(_types[found[1]])(str(error))
    except TypeError:
        return error


def raising(error: Any) -> Any:
    """Marks the operand of a `raise` as the program's own, rather than a failure of the trace."""
    if isinstance(error, type) and issubclass(error, BaseException):
        error = error()
    if state.depth > 0:
        state.session.raised.append(error)
    return error


def is_deliberate(error: BaseException) -> bool:
    return any(error is raised for raised in state.session.raised)


def caught() -> None:
    """Starts an `except` clause, which must not take an error of tracing for one of the program."""
    error = sys.exc_info()[1]
    if error is None or state.depth == 0 or is_deliberate(error):
        return
    if isinstance(error, gj.Error) or any(error is failure for failure in state.session.failures):
        raise error


def assert_(condition: Flag, *message: Any) -> None:
    if condition is False:
        raise raising(AssertionError(*(make() for make in message)))
    if condition is not True:
        raise_unless(condition, AssertionError(*(make() for make in message)))
