"""Tells the user's code, which is captured and watched, from library code, which is just called."""

from __future__ import annotations

import functools
import os
import re
import sys
import sysconfig
from types import FunctionType, ModuleType

from .session import PACKAGE

_INSTALLED = re.compile(r"[/\\](?:site|dist)-packages[/\\](\w+)")
_STANDARD_LIBRARY = (sysconfig.get_path("stdlib") + os.sep, "<frozen ")


def is_graphjit(value: object) -> bool:
    """Whether a function or class, or else the class of `value`, belongs to this library."""
    module = getattr(value, "__module__", None)
    return isinstance(module, str) and module.partition(".")[0] == "graphjit"


def is_transformed(value: object) -> bool:
    """Whether a transform has made `value`, which then goes by the name of the user's function."""
    return type(value) is FunctionType and value.__code__.co_filename.startswith(PACKAGE)


def _imports_graphjit(package: str) -> bool:
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] != package:
            continue
        for value in list(getattr(module, "__dict__", {}).values()):
            if type(value) is ModuleType:
                if value.__name__.partition(".")[0] == "graphjit":
                    return True
            elif is_graphjit(value if type(value) in (type, FunctionType) else type(value)):
                return True
    return False


@functools.cache
def is_user_file(path: str) -> bool:
    """An installed package counts as the user's if it is written with graphjit."""
    if path.startswith(PACKAGE):
        return False
    if installed := _INSTALLED.search(path):
        return _imports_graphjit(installed[1])
    return not path.startswith(_STANDARD_LIBRARY)


def is_user_function(value: object) -> bool:
    return type(value) is FunctionType and is_user_file(value.__code__.co_filename)


def is_user_module(module: ModuleType) -> bool:
    path = vars(module).get("__file__")
    if path is None:
        return module.__name__.partition(".")[0] not in {*sys.stdlib_module_names, "graphjit"}
    return is_user_file(path)


@functools.lru_cache(maxsize=1024)
def _is_user_module_name(name: str) -> bool:
    module = sys.modules.get(name)
    return not isinstance(module, ModuleType) or is_user_module(module)


def is_user_class(cls: type) -> bool:
    return not is_graphjit(cls) and _is_user_module_name(str(cls.__module__))
