"""Counts how often a function is compiled, and says why when that is too often."""

import reprlib
import sys
import warnings
import weakref
from typing import Any

from . import _core
from ._capture import Guards
from ._core import Spec
from ._tree import Tree

_TOO_MANY = 8


class RecompileWarning(UserWarning):
    """A function is compiled again and again."""


def _describe(constant: Any) -> str:
    text = reprlib.repr(constant)
    is_plain = isinstance(constant, int | float | str | bytes | None)
    return text if is_plain else f"{text} (id {id(constant):#x})"


class Recompiles:
    def __init__(self, name: str) -> None:
        self.count = 0
        self._name = name
        self._arguments: dict[str, str] = {}
        # They hold what the function read, which should end with its compiled code.
        self._guards: weakref.ref[Guards] | None = None

    def record(self, arguments: list[Tree], guards: Guards) -> None:
        self.count += 1
        if self.count > _TOO_MANY:
            return
        described: dict[str, str] = {}
        if self.count >= _TOO_MANY - 1:
            for tree in arguments:
                types = (str(Spec.of(leaf)) for leaf in tree.leaves)
                described |= dict(zip(tree.names, types, strict=True))
                described |= {path: _describe(x) for path, x in tree.structure.constants(tree.root)}
        if self.count == _TOO_MANY:
            message = f"{self._name} has been compiled {self.count} times; {self._why(described)}"
            _warn(message)
        else:
            self._arguments, self._guards = described, weakref.ref(guards)

    def _why(self, now: dict[str, str]) -> str:
        for path in self._arguments | now:
            old, new = self._arguments.get(path, "absent"), now.get(path, "absent")
            if old != new:
                return (
                    f"the argument `{path}` was {old} and is now {new}. Give sizes that vary a "
                    "name in input_specs, and do not make static what changes often"
                )
        guards = self._guards() if self._guards else None
        if guards is not None and (changed := guards.changed()):
            names = ", ".join(f"`{name}`" for name in changed)
            return f"it reads {names}, which changed. Pass that as an argument, or use a Variable"
        return "a module that it uses has changed"


def _warn(message: str) -> None:
    file, line = _core.user_line()
    warnings.warn_explicit(message, RecompileWarning, file or sys.argv[0], line)
