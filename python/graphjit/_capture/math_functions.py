"""The functions of `math`, on traced scalars. They compute at 64 bits, and give Python numbers."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import graphjit as gj

from . import backend
from .raising import raise_unless
from .values import truncated

_UNARY = """acos acosh asin asinh atan atanh cos cosh erf exp expm1 fabs log log10 log1p log2 sin
    sinh sqrt tan tanh"""
_BINARY = "atan2 copysign hypot pow"


def _as_float(result: Any, operands: list[Any]) -> Any:
    """Python raises where finite operands have no finite result."""
    is_excused = ~gj.all(gj.isfinite(gj.stack(operands)))
    raise_unless(gj.isfinite(result) | is_excused, ValueError("math domain or range error"))
    return backend.weak(result)


def _overload(name: str, arity: int, finish: Callable[[Any, list[Any]], Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        values = list(map(backend.read_variable, args))
        traced = list(filter(backend.is_traced, values))
        if kwargs or len(args) != arity or not traced or any(x.ndim > 0 for x in traced):
            return getattr(math, name)(*args, **kwargs)
        if name in ("ceil", "floor", "trunc") and gj.isdtype(values[0].dtype, "integral"):
            return truncated(values[0])
        operands = [gj.asarray(x, dtype=gj.float64) for x in values]
        return finish(getattr(gj, "abs" if name == "fabs" else name)(*operands), operands)

    return call


MATH_OVERLOADS: dict[object, Callable[..., Any]] = {
    getattr(math, name): _overload(name, arity, finish)
    for names, arity, finish in [
        (_UNARY, 1, _as_float),
        (_BINARY, 2, _as_float),
        ("ceil floor trunc", 1, lambda result, _: truncated(result)),
        ("isfinite isinf isnan", 1, lambda result, _: result),
    ]
    for name in names.split()
}
