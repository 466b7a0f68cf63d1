"""Library calls that read or change state which no `Place` can see: clocks, generators, files."""

from __future__ import annotations

import os
import re
import sys
from types import ModuleType
from typing import Any

import numpy as np

from .origin import is_graphjit, is_user_class
from .places import CollectionPlace
from .session import refusal, state

_UNREPEATABLE_MODULES = ("time", "secrets", "uuid")
_UNREPEATABLE_FUNCTIONS = (input, globals, os.urandom)
_RANDOM_MODULES = ("random", "numpy.random")
_EFFECTFUL_MODULES = ("logging", "posix", "shutil", "subprocess", "socket", "io", "_io")
# Of the standard library and NumPy.
_EFFECTFUL_FUNCTIONS = re.compile(
    r"exit|pp|pprint|dump|save(z.*|txt)?|tofile|open|write_(text|bytes)|touch|mkdir|makedirs|unlink"
)
_WATCHED = (list, dict, np.ndarray, type, ModuleType, *CollectionPlace.kinds)


def _is_in(module: object, packages: tuple[str, ...]) -> bool:
    return any(f"{module}.".startswith(f"{package}.") for package in packages)


def _is_shared_generator(receiver: object) -> bool:
    """Whether `receiver` is behind the functions of `random` or of `numpy.random`."""
    shared = (("random", "_inst"), ("numpy.random.mtrand", "_rand"))
    return any(receiver is getattr(sys.modules.get(module), name, ...) for module, name in shared)


def _is_unrepeatable(function: Any, has_arguments: bool, older: dict[int, object]) -> bool:
    receiver, module = getattr(function, "__self__", None), getattr(function, "__module__", None)
    if _is_in(type(receiver).__module__, _RANDOM_MODULES):
        return id(receiver) in older or _is_shared_generator(receiver)
    if _is_in(module, _RANDOM_MODULES):
        # A generator with no seed.
        return not has_arguments
    return (
        _is_in(module, _UNREPEATABLE_MODULES)
        or any(function is known for known in _UNREPEATABLE_FUNCTIONS)
        or (
            _is_in(getattr(receiver, "__module__", None), ("datetime",))
            and function.__name__ in ("now", "utcnow", "today")
        )
    )


def _may_change_unseen(function: Any, arguments: list[object], older: dict[int, object]) -> bool:
    if _is_in(getattr(function, "__module__", None), _EFFECTFUL_MODULES):
        return True
    receiver = getattr(function, "__self__", None)
    if _EFFECTFUL_FUNCTIONS.fullmatch(getattr(function, "__name__", "")):
        return True
    if receiver is sys.stdout or receiver is sys.stderr:
        return True
    for value in (receiver, *arguments):
        kind = type(value)
        if id(value) not in older or is_graphjit(kind) or is_user_class(kind):
            continue
        # An object that hashes by value does not change.
        is_mutable = kind.__hash__ is None or kind.__hash__ is object.__hash__
        is_unwatched = is_mutable and not isinstance(value, _WATCHED) and not callable(value)
        if hasattr(kind, "__next__") or (value is receiver and is_unwatched):
            return True
    return False


def note_library_call(function: Any, arguments: list[object]) -> None:
    """Refuses a call that a node would make too seldom. Outside nodes, a new trace will do."""
    name = getattr(function, "__qualname__", type(function).__name__)
    if regions := state.session.regions:
        region = regions[-1]
        if _is_unrepeatable(function, bool(arguments), region.older) or _may_change_unseen(
            function, arguments, region.older
        ):
            raise refusal(
                f"{name}() would run once, while {region.description} is traced, and not each "
                "time it runs; use gj.callback, gj.print or gj.random, or move the call out"
            )
    for older, unrepeatable in state.calls:
        if _is_unrepeatable(function, bool(arguments), older):
            unrepeatable.append(name)
