"""Decides what a call from captured code really calls."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any

import graphjit as gj

from .convert import convert
from .hidden_state import note_library_call
from .lists import GrowingList
from .messages import Message, quarantined
from .origin import is_graphjit, is_transformed, is_user_function
from .overloads import LOOP_OVERLOADS, OVERLOADS
from .values import use


def _construct(cls: Any, /, *args: Any, **kwargs: Any) -> Any:
    instance = object.__new__(cls)
    convert(cls.__init__)(instance, *args, **kwargs)
    return instance


def _converted(function: Any) -> Callable[..., Any] | None:
    """Nothing unless calling `function` runs the user's code first."""
    kind = type(function)
    if kind is FunctionType:
        return convert(function) if is_user_function(function) else None
    if kind is MethodType:
        inner = _converted(function.__func__)
        return inner and MethodType(inner, function.__self__)
    if kind is functools.partial:
        return functools.partial(callee(function.func), *function.args, **function.keywords)
    calls = (vars(base)["__call__"] for base in kind.__mro__ if "__call__" in vars(base))
    method: Any = next(calls, None)
    if method is vars(type)["__call__"]:
        is_plain = function.__new__ is object.__new__ and is_user_function(function.__init__)
        return functools.partial(_construct, function) if is_plain else None
    return MethodType(convert(method), function) if is_user_function(method) else None


def _call_graphjit(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if GrowingList not in map(type, (*args, *kwargs.values())):
        return function(*args, **kwargs)
    dtype = kwargs.get("dtype", next(iter(args[1:]), None)) if function is gj.asarray else None

    def operand(value: Any) -> Any:
        return value.as_operand(dtype) if type(value) is GrowingList else value

    return function(*map(operand, args), **{name: operand(x) for name, x in kwargs.items()})


def _call_with_format(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if args and isinstance(message := args[-1], Message):
        args = (*args[:-1], message.template, *message.values)
    return _call_graphjit(function, *args, **kwargs)


def _call_with_path(function: Any, /, path: Any, tree: Any) -> Any:
    return _call_graphjit(function, path.as_tensor() if isinstance(path, Message) else path, tree)


def _warn(message: Any, category: Any = None, stacklevel: int = 1, **options: Any) -> None:
    note_library_call(warnings.warn, [])
    text = str(message) if isinstance(message, Message) else message
    warnings.warn(text, category, stacklevel + 1, **options)


def _call_library(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    note_library_call(function, [*args, *kwargs.values()])
    if (function is map or function is functools.reduce) and args:
        inner = callee(args[0])
        args = (lambda *items: inner(*map(use, items)), *args[1:])
    return quarantined(function(*args, **kwargs))


def _overload(function: Any) -> Callable[..., Any] | None:
    if type(function) is BuiltinMethodType and isinstance(owner := function.__self__, str | list):
        kind = str if isinstance(owner, str) else list
        method = OVERLOADS.get(id(getattr(kind, function.__name__, None)))
        return method and functools.partial(method, owner)
    return OVERLOADS.get(id(function))


def callee(function: Any) -> Any:
    if found := _overload(function) or _converted(function):
        return found
    if function is gj.print or function is gj.check:
        return functools.partial(_call_with_format, function)
    if function is gj.save_checkpoint or function is gj.distributed.save_checkpoint:
        return functools.partial(_call_with_path, function)
    owner = type(getattr(function, "__self__", function))
    if is_graphjit(function) or is_graphjit(owner) or is_transformed(function):
        return function if owner is GrowingList else functools.partial(_call_graphjit, function)
    if function is warnings.warn:
        return _warn
    # These look at the frame of their caller.
    if function is globals or function is super:
        note_library_call(function, [])
        return function
    return functools.partial(_call_library, function)


def loop_callee(function: Any) -> Any:
    return LOOP_OVERLOADS.get(id(function)) or callee(function)


def attribute(owner: Any, name: str) -> Any:
    found = getattr(type(owner), name, None)
    if type(found) is property and is_user_function(found.fget):
        return callee(found.fget)(owner)
    return getattr(owner, name)
