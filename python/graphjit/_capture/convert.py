"""Gives the rewritten form of a function, which shares the original's globals and cells."""

from __future__ import annotations

import functools
import importlib
from types import CellType, CodeType, FunctionType

from .rewrite import rewrite
from .source import find_definition
from .syntax import RUNTIME


def _named_after(code: CodeType, owner: CodeType) -> CodeType:
    """Makes the closures that stand for blocks look like their function in a traceback."""
    if code.co_name.startswith(RUNTIME):
        code = code.replace(co_name=owner.co_name, co_qualname=owner.co_qualname)
    elif code is not owner:
        code = code.replace(co_qualname=f"{owner.co_qualname}.<locals>.{code.co_name}")
    constants = [_named_after(c, code) if isinstance(c, CodeType) else c for c in code.co_consts]
    return code.replace(co_consts=tuple(constants))


# Code objects compare equal across files, so the file is part of the key.
@functools.lru_cache(maxsize=4096)
def _convert_code(code: CodeType, file: str) -> CodeType | None:
    definition = find_definition(code)
    if definition is None:
        return None
    rewrite(definition.node, definition.class_name)
    return _named_after(definition.compile(code, [RUNTIME]), code)


@functools.cache
def _runtime_cell() -> CellType:
    # The runtime converts the functions that it calls, so it cannot be imported from here at once.
    return CellType(importlib.import_module(".runtime", __package__))


def convert(function: FunctionType) -> FunctionType:
    """`function` itself if it is converted already or has no source."""
    original = function.__code__
    if RUNTIME in original.co_freevars:
        return function
    code = _convert_code(original, original.co_filename)
    if code is None:
        return function
    cells = dict(zip(original.co_freevars, function.__closure__ or (), strict=True))
    cells[RUNTIME] = _runtime_cell()
    closure = tuple(cells[name] for name in code.co_freevars)
    converted = FunctionType(code, function.__globals__, None, function.__defaults__, closure)
    converted.__kwdefaults__ = function.__kwdefaults__
    return converted
