"""Lists the names of the Python package, and raises if one is shown but not meant to be."""

import inspect
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import graphjit
from graphjit._namespace import signature_of

#: Only the library makes these, so their constructors are its own business.
RESULTS = ("Dataset", "Graph", "Iterator", "Jitted", "Schedule")
#: What Python gives every class, and what copying and pickling need.
PLUMBING = {"__new__", "__reduce__", "__getstate__", "__setstate__", "__getnewargs__", "__repr__"}


def require(condition: object, problem: str) -> None:
    if not condition:
        raise SystemExit(problem)


def parameters(name: str, function: Any) -> Iterator[str]:
    """A keyword that has no place has a line of its own, since another can be added beside it."""
    is_native = hasattr(function, "__nb_signature__")
    signature = signature_of(function) if is_native else inspect.signature(function)
    plain = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    yield f"{name}\t{inspect.Signature([p for p in plain if p.kind != p.KEYWORD_ONLY])}"
    yield from (f"{name}\t(*, {p})" for p in plain if p.kind == p.KEYWORD_ONLY)


def is_function(value: object) -> bool:
    return callable(value) and (inspect.isroutine(value) or hasattr(value, "__nb_signature__"))


def of_class(name: str, cls: type) -> Iterator[str]:
    yield f"{name}\tclass"
    # What a private base gives counts as the class's own.
    own = [cls]
    for each in own:
        for base in each.__bases__:
            if "._" in (path := f"{base.__module__}.{base.__name__}"):
                own.append(base)
            elif base is not object:
                yield f"{name}\tis a {path}"
    if hasattr(cls, "_fields"):
        yield from parameters(f"{name}.__init__", cls)
    for member in {key for base in own for key in (*vars(base), *inspect.get_annotations(base))}:
        value = getattr(cls, member, None)
        if member.startswith("__") and is_function(value) and member not in PLUMBING:
            if member not in ("__init__", "__call__"):
                yield f"{name}.{member}\tdefined"
            elif not inspect.ismethoddescriptor(value) or hasattr(value, "__nb_signature__"):
                if member == "__call__" or cls.__name__ not in RESULTS:
                    yield from parameters(f"{name}.{member}", value)
        elif not member.startswith("_") and is_function(value):
            documentation = getattr(value, "__nb_signature__", [(None, value.__doc__)])[0][1]
            require(documentation, f"{name}.{member} has no docstring")
            yield from parameters(f"{name}.{member}", value)
        elif not member.startswith("_"):
            yield f"{name}.{member}\t{'settable ' if getattr(value, 'fset', 0) else ''}attribute"


def of_module(module: ModuleType, prefix: str = "") -> Iterator[str]:
    shown = [name for name in dir(module) if not name.startswith("_")]
    require(shown == sorted(module.__all__), f"dir({module.__name__}) is not its __all__")
    for name in shown:
        value, path = getattr(module, name), prefix + name
        if isinstance(value, ModuleType):
            require(value.__name__ == f"graphjit.{path}", f"{path} is a stray import")
            yield f"{path}\tmodule"
            yield from of_module(value, path + ".")
        elif prefix == "typing.":
            yield f"{path}\ttype"
        elif isinstance(value, type) or is_function(value):
            home = value.__module__
            require(home.startswith("graphjit") and "._" not in home, f"{path} shows {home}")
            require(value.__doc__, f"{path} has no docstring")
            yield from of_class(path, value) if isinstance(value, type) else parameters(path, value)
        else:
            yield f"{path}\t= {value!r}"


def python() -> Iterator[str]:
    yield from of_module(graphjit)
    for name in ("__array_namespace_info__", "__version__"):
        require(hasattr(graphjit, name), f"there is no {name}")
        yield f"{name}\tdefined"
