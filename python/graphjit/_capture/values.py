"""What captured code does with each value that it reads or tests."""

from __future__ import annotations

import array
from typing import Any

import numpy as np

import graphjit as gj

from . import backend, twins
from .backend import Flag
from .lists import GrowingList, is_growing, joined, unwrapped
from .places import ArrayPlace
from .raising import raise_unless, raising
from .session import refusal, state
from .standins import IRRELEVANT, UNBOUND, Conflict, Head, Maybe


def _unbound(name: str | None) -> Exception:
    return UnboundLocalError(f"`{name or 'a value'}` is read, but not assigned on the path taken")


def peek(value: Any, name: str | None = None) -> Any:
    """Like `use`, but lets a value that may be None stay so."""
    kind = type(value)
    if kind is list:
        if is_growing(value):
            twins.check_fresh(value)
            return GrowingList(value)
    elif kind is Maybe:
        if value.absent is None:
            value.name = name or value.name
            return value
        raise_unless(value.present, _unbound(name))
        return peek(value.value, name)
    elif value is UNBOUND or value is IRRELEVANT:
        raise raising(_unbound(name))
    elif kind is Conflict or kind is Head:
        value.refuse()
    if state.session.twins:
        twins.check_fresh(unwrapped(value))
    return value


def use(value: Any, name: str | None = None) -> Any:
    """The value that a stand-in stands for, with a check that the run has one."""
    value = peek(value, name)
    if type(value) is not Maybe:
        return value
    what = f"`{value.name}`" if value.name else "this value"
    problem = f"{what} is None on the path taken, and a compiled function can then only test it"
    raise_unless(value.present, TypeError(problem))
    return use(value.value, name)


def call_with_values(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Only a named parameter of rewritten code can take a value that is None on some paths."""
    return function(*map(use, args), **{name: use(x) for name, x in kwargs.items()})


def modified(value: Any) -> Any:
    """The target of `x[i] = ...` or `x += ...`. No place sees every change to a large buffer."""
    if isinstance(value, np.ndarray | array.array | memoryview) and state.session.regions:
        region = state.session.regions[-1]
        if id(value) in region.older or id(getattr(value, "base", None)) in region.older:
            raise refusal(
                f"an array is changed in place inside {region.description}; {ArrayPlace.advice}"
            )
    return value


def add(x: Any, y: Any) -> Any:
    if GrowingList in (type(x), type(y)) and isinstance(x, list) and isinstance(y, list):
        return peek(joined(unwrapped(x), unwrapped(y)))
    if backend.is_traced(x) or backend.is_traced(y):
        if all(backend.is_numeric(part) and backend.is_flag(part) for part in (x, y)):
            raise refusal(
                "the sum of two flags is a number in Python but a flag in NumPy; "
                "write `int(a) + int(b)` or `a | b`"
            )
    return x + y


def check_choice(candidates: list[Any]) -> None:
    """Makes the run raise if the one dtype of a traced choice rounds an integer tensor in it."""
    dtype = gj.result_type(*candidates)
    if not gj.isdtype(dtype, "real floating"):
        return
    for value in candidates:
        if not backend.is_python_number(value) and gj.isdtype(gj.result_type(value), "integral"):
            integer = gj.asarray(value)
            converted = integer.astype(dtype)
            # Converting back saturates.
            fits = converted < gj.iinfo(integer.dtype).max + 1.0
            gj.check(
                fits & (converted.astype(integer.dtype) == integer),
                f"the integer {{}} is among floats, and {dtype} would round it; convert it "
                "with `float`, or use integers only, such as gj.iinfo(dtype).max for infinity",
                integer,
            )


def truncated(value: Any) -> Any:
    """`int` of a traced scalar."""
    if backend.python_type(value) is int:
        return value
    if "float" in str(value.dtype):
        raise_unless(abs(value) < 2.0**63, OverflowError("int() of this float is not an int64"))
    return backend.weak(gj.asarray(value, dtype=gj.int64))


def matched(subject: Any) -> Any:
    if any(map(backend.is_traced, subject if type(subject) is tuple else [subject])):
        raise refusal("`match` cannot take a traced value; write `if` and `elif`, or use gj.switch")
    return subject


def truth(value: Any) -> Flag:
    """`bool(value)`, as a tensor if only a run can tell."""
    if type(value) is bool:
        return value
    value = backend.read_variable(value)
    if type(value) is Maybe:
        return value.present & truth(peek(value.value))
    if type(value) is GrowingList:
        value = value.rows()
    if type(value) is gj.TensorList:
        return truth(value.size > 0)
    if not backend.is_traced(value):
        return bool(value)
    if any(isinstance(size, int) and size != 1 for size in value.shape):
        raise refusal(
            f"the truth of a tensor of shape {tuple(value.shape)} is ambiguous; "
            "use gj.any or gj.all"
        )
    scalar = gj.reshape(value, ()) if value.ndim > 0 else value
    return scalar if scalar.dtype == gj.bool else scalar != 0


def not_(flag: Flag) -> Flag:
    return not flag if type(flag) is bool else gj.logical_not(flag)


def is_(x: Any, y: Any) -> Flag:
    if type(x) is Maybe:
        return not_(x.present)
    x, y = unwrapped(x), unwrapped(y)
    if x is y:
        return True
    if backend.is_numeric(x) and backend.is_numeric(y):
        if backend.is_traced(x) or backend.is_traced(y):
            raise refusal(
                "`is` cannot tell what a traced value would be without compiling; "
                "compare with `==`, or test a flag with `if flag` or `if not flag`"
            )
    elif twins.may_be_identical(x, y):
        raise refusal("a traced condition decides whether these are the same object; keep a flag")
    return False
