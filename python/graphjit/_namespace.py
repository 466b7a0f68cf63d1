"""Makes each public module show its supported names and no others, and shows those as its own."""

import functools
import inspect
import re
from collections.abc import Iterable
from types import FunctionType, ModuleType
from typing import Any, Self


def signature_of(native: Any) -> inspect.Signature:
    """Of a function of the extension, which has it only as text, with `\\N` for each default."""
    ((text, _, defaults),) = native.__nb_signature__
    source = re.sub(r"\\(\d+)", r"defaults[\1]", text.replace(native.__name__, "function", 1))
    scope = {"defaults": defaults}
    exec(f"from __future__ import annotations\n{source}: ...", scope)
    return inspect.signature(scope["function"])


class _Function(functools.partial[Any]):
    """A function of the extension that `inspect`, `help` and `pickle` take for one of Python's.

    It adds no frame, and nothing to the time of an import until its signature is asked for.
    """

    __name__: str

    def __init__(self, native: Any) -> None:
        self.__name__ = self.__qualname__ = native.__name__
        self.__doc__ = native.__doc__.partition("\n\n")[2]

    @functools.cached_property
    def __signature__(self) -> inspect.Signature:
        return signature_of(self.func)

    def __get__(self, instance: object, owner: type | None = None) -> Self:
        return self

    def __reduce__(self) -> Any:
        return self.__name__

    def __repr__(self) -> str:
        return f"<function {self.__module__}.{self.__name__}>"


def _listing(module: ModuleType) -> list[str]:
    return [*module.__all__, *(name for name in vars(module) if name.startswith("__"))]


def expose(modules: Iterable[ModuleType]) -> None:
    """A function or a class that several of `modules` have belongs to the first."""
    wrap = functools.cache(_Function)
    for module in modules:
        names = vars(module)
        names["__dir__"] = functools.partial(_listing, module)
        for name in names.keys() & module.__all__:
            if hasattr(names[name], "__nb_signature__"):
                names[name] = wrap(names[name])
            value = names[name]
            is_definition = isinstance(value, type | FunctionType | _Function)
            if is_definition and re.match(r"graphjit\.(.*\.)?_", value.__module__):
                value.__module__ = module.__name__
