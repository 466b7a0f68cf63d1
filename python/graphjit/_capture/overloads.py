"""Built-in functions as captured code has them: the same, but able to take traced values."""

from __future__ import annotations

import builtins
import functools
import itertools
import operator
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import graphjit as gj

from . import backend, formats, sequences
from .branches import choose
from .hidden_state import note_library_call
from .lists import GrowingList
from .math_functions import MATH_OVERLOADS
from .messages import concatenate, field
from .raising import raise_unless
from .session import refusal, state
from .values import add, check_choice, truncated, truth, use


def _range(*bounds: Any) -> Any:
    bounds = tuple(map(backend.read_variable, bounds))
    return sequences.Range(*bounds) if any(map(backend.is_traced, bounds)) else range(*bounds)


def _len(value: Any, /) -> Any:
    if type(value) is GrowingList:
        value = value.rows()
    if type(value) is gj.TensorList:
        length = value.size
    elif isinstance(value, sequences.Sequence):
        length = value.length
    else:
        length = value.shape[0] if backend.is_traced(value) and value.ndim > 0 else len(value)
    return backend.weak(length) if backend.is_traced(length) else length


def _bool(value: Any = False, /) -> backend.Flag:
    return truth(value)


def _to_float(value: Any) -> Any:
    return backend.weak(gj.asarray(value, dtype=gj.float64))


def _conversion(builtin: Callable[..., Any], of_traced: Callable[[Any], Any]) -> Callable[..., Any]:
    def convert(*args: Any, **kwargs: Any) -> Any:
        if len(args) == 1 and not kwargs:
            value = backend.read_variable(args[0])
            if backend.is_traced(value) and value.ndim == 0:
                return of_traced(value)
        return builtin(*args, **kwargs)

    return convert


def _reduced(items: GrowingList, step: Callable[[Any, Any], Any], start: Any) -> Any:
    rows = sequences.sequence_of(items)
    if not isinstance(rows, sequences.Grown):
        return start

    def trip(index: Any, carries: backend.Leaves) -> backend.Leaves:
        return [step(carries[0], rows.item(index))]

    return backend.counted_loop(rows.length, trip, [start], ["the result"])[0]


def _sum(items: Any, /, start: Any = 0) -> Any:
    if type(items) is GrowingList and backend.is_traced(items.rows().size):
        return _reduced(items, add, start)
    note_library_call(sum, [items])
    return sum(items, start)


def _extreme(builtin: Callable[..., Any], beats: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def better(best: Any, other: Any) -> Any:
        wins = truth(beats(other, best))
        if type(wins) is not bool and backend.is_numeric(best) and backend.is_numeric(other):
            check_choice([best, other])
            return backend.select(wins, other, best)
        return choose(wins, lambda: other, lambda: best)

    def extreme(*args: Any, **kwargs: Any) -> Any:
        if kwargs or not args:
            return builtin(*args, **kwargs)
        if len(args) == 1 and type(args[0]) is GrowingList:
            raise_unless(truth(args[0]), ValueError(f"{builtin.__name__}() of an empty list"))
            return 0 if args[0].is_untyped() else _reduced(args[0], better, args[0][0])
        items = list(args[0]) if len(args) == 1 else args
        values = list(map(backend.read_variable, items))
        if not any(map(backend.is_traced, values)):
            return builtin(items)
        return functools.reduce(better, map(use, values))

    return extreme


def _known_truth(value: Any) -> bool:
    flag = truth(value)
    if type(flag) is not bool:
        raise refusal("a traced flag cannot end a generator; give `any` or `all` a list, in [ ]")
    return flag


def _quantifier(
    builtin: Callable[..., Any], combine: Callable[[Any, Any], Any]
) -> Callable[..., Any]:
    def quantify(items: Any, /) -> Any:
        if type(items) is GrowingList:
            return _reduced(items, lambda flag, item: combine(flag, truth(item)), builtin(()))
        if backend.is_traced(items) and items.ndim == 1:
            return getattr(gj, builtin.__name__)(items)
        if type(items) in (list, tuple) and any(map(backend.is_traced, items)):
            return functools.reduce(combine, map(truth, items))
        return builtin(map(_known_truth, items))

    return quantify


def _ambiguous_flag() -> NoReturn:
    raise refusal("a traced flag may stand for a bool or for a tensor, so its type cannot be asked")


def _isinstance(value: Any, kinds: Any, /) -> bool:
    if backend.is_traced(value) and backend.is_flag(value) and isinstance(True, kinds):
        return isinstance(value, kinds) or _ambiguous_flag()
    number = backend.python_type(value)
    return isinstance(value if number is None else number(), kinds)


def _type(*args: Any, **kwargs: Any) -> Any:
    if len(args) != 1:
        return type(*args, **kwargs)
    return list if type(args[0]) is GrowingList else backend.python_type(args[0]) or type(args[0])


def _list(*args: Any) -> Any:
    return args[0].copy() if args and type(args[0]) is GrowingList else list(*args)


def _extend(items: list[Any], more: Any, /) -> None:
    if type(more) is GrowingList:
        GrowingList(items).extend(more)
    else:
        note_library_call(list.extend, [more])
        list.extend(items, more)


def _str(*args: Any, **kwargs: Any) -> Any:
    return field(args[0], ord("s"), "") if len(args) == 1 and not kwargs else str(*args, **kwargs)


def _print(*values: Any, sep: str | None = None, **options: Any) -> None:
    """Prints when the compiled function runs, rather than while it is traced."""
    is_line = options.get("end") in (None, "\n") and options.get("file") in (None, sys.stdout)
    if backend.is_tracing() and is_line:
        message = concatenate(values, " " if sep is None else sep)
        gj.print(message.template, *message.values)
    elif state.session.regions or concatenate(values).values:
        raise refusal("a compiled function can print only whole lines, to standard output")
    else:
        print(*values, sep=sep, **options)


_OVERLOADS: dict[object, Callable[..., Any]] = {
    range: _range,
    len: _len,
    bool: _bool,
    int: _conversion(int, truncated),
    float: _conversion(float, _to_float),
    round: _conversion(round, lambda value: truncated(gj.round(value))),
    sum: _sum,
    min: _extreme(min, operator.lt),
    max: _extreme(max, operator.gt),
    any: _quantifier(any, operator.or_),
    all: _quantifier(all, operator.and_),
    isinstance: _isinstance,
    type: _type,
    list: _list,
    list.extend: _extend,
    str: _str,
    repr: lambda value, /: field(value, ord("r"), ""),
    ascii: lambda value, /: field(value, ord("a"), ""),
    str.format: formats.format_,
    str.format_map: formats.format_map,
    str.join: formats.join_,
    format: lambda value, spec="", /: field(value, -1, spec),
    builtins.print: _print,
    **MATH_OVERLOADS,
}
_LOOP_OVERLOADS: dict[object, Callable[..., Any]] = {
    zip: sequences.zip_,
    enumerate: sequences.enumerate_,
    reversed: sequences.reversed_,
    itertools.count: sequences.count_,
}

# By identity, because not everything callable can be hashed.
OVERLOADS = {id(builtin): overload for builtin, overload in _OVERLOADS.items()}
LOOP_OVERLOADS = {id(builtin): overload for builtin, overload in _LOOP_OVERLOADS.items()}
