"""Decides what a call from captured code really calls."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable
from inspect import CO_VARARGS, CO_VARKEYWORDS
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any

import graphjit as gj

from . import backend
from .convert import convert
from .hidden_state import note_library_call
from .lists import GrowingList
from .messages import Message, concatenate, quarantined
from .origin import is_graphjit, is_transformed, is_user_function
from .overloads import LOOP_OVERLOADS, OVERLOADS
from .session import state, user_place
from .syntax import RUNTIME
from .values import call_with_values, use


def _rewritten(function: FunctionType) -> Callable[..., Any]:
    converted = convert(function)
    code = converted.__code__
    if RUNTIME in code.co_freevars and not code.co_flags & (CO_VARARGS | CO_VARKEYWORDS):
        return converted
    return functools.partial(call_with_values, converted)


def _construct(cls: Any, /, *args: Any, **kwargs: Any) -> Any:
    instance = object.__new__(cls)
    _rewritten(cls.__init__)(instance, *args, **kwargs)
    return instance


def _converted(function: Any) -> Callable[..., Any] | None:
    """Nothing unless calling `function` runs the user's code first."""
    kind = type(function)
    if kind is FunctionType:
        return _rewritten(function) if is_user_function(function) else None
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
    return MethodType(_rewritten(method), function) if is_user_function(method) else None


def _call_graphjit(function: Any, /, *args: Any, **kwargs: Any) -> Any:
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
    """Under a traced condition, it is the run that warns."""
    if all(region.is_loop for region in state.session.regions):
        text = str(message) if isinstance(message, Message) else message
        # One more level is that of `call_with_values`.
        return warnings.warn(text, category, stacklevel + 2, **options)
    kind = type(message) if isinstance(message, Warning) else category or UserWarning
    whole = concatenate([message])
    template, place = whole.template, user_place()
    # With it, the default filter shows each text once.
    shown: dict[Any, Any] = {}

    def warn(*values: Any) -> None:
        warnings.warn_explicit(template.format(*values), kind, *place, registry=shown)

    gj.callback(warn, None, *whole.values)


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


def _adapted(function: Any) -> Any:
    """What stands for a function that is not the user's."""
    if overload := _overload(function):
        return overload
    if function is gj.print or function is gj.check:
        return functools.partial(_call_with_format, function)
    if function is gj.save_checkpoint or function is gj.distributed.save_checkpoint:
        return functools.partial(_call_with_path, function)
    owner = type(getattr(function, "__self__", function))
    if is_graphjit(function) or is_graphjit(owner) or is_transformed(function):
        return function if owner is GrowingList else functools.partial(_call_graphjit, function)
    return _warn if function is warnings.warn else functools.partial(_call_library, function)


def _is_user_module(function: Any) -> bool:
    """Whether calling `function` hands its arguments to a `forward` of the user's."""
    forward = getattr(type(function), "forward", None)
    return isinstance(function, gj.nn.Module) and is_user_function(forward)


def callee(function: Any) -> Any:
    if converted := _converted(function):
        return converted
    # These look at the frame of their caller.
    if function is globals or function is super:
        note_library_call(function, [])
        return function
    if _is_user_module(function) and backend.is_tracing():
        return function
    return functools.partial(call_with_values, _adapted(function))


def loop_callee(function: Any) -> Any:
    return LOOP_OVERLOADS.get(id(function)) or callee(function)


def attribute(owner: Any, name: str) -> Any:
    found = getattr(type(owner), name, None)
    if type(found) is property and is_user_function(found.fget):
        return callee(found.fget)(owner)
    return getattr(owner, name)
