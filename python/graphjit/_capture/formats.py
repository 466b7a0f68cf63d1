"""`%` and the methods of `str` that put values into a string, made to work as f-strings do."""

from __future__ import annotations

import itertools
import re
import string
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from . import backend
from .messages import Message, concatenate, field, join, needs_run, quarantined
from .session import refusal
from .values import truncated

_SPECIFIER = re.compile(
    r"%(?:\((?P<key>[^)]*)\))?"
    r"(?P<rest>(?P<flags>[-+ #0]*)(?P<width>\*|\d*)(?P<precision>\.(?:\*|\d*))?[hlL]?(?P<type>.))"
)


def _fields(
    template: str, args: Sequence[Any], kwargs: Mapping[str, Any], automatic: Iterator[int]
) -> Iterator[Any]:
    formatter = string.Formatter()
    for literal, name, spec, conversion in formatter.parse(template):
        yield literal
        if name is not None:
            name = f"{next(automatic)}{name}" if name[:1] in ("", ".", "[") else name
            value, _ = formatter.get_field(name, args, kwargs)
            inner: Any = join(*_fields(spec or "", args, kwargs, automatic))
            yield field(value, ord(conversion) if conversion else -1, inner)


def format_(template: str, /, *args: Any, **kwargs: Any) -> str | Message:
    return join(*_fields(template, args, kwargs, itertools.count()))


def format_map(template: str, mapping: Mapping[str, Any], /) -> str | Message:
    return join(*_fields(template, (), mapping, itertools.count()))


def join_(separator: str, items: Iterable[Any], /) -> str | Message:
    parts = list(items)
    has_messages = any(isinstance(part, Message) for part in parts)
    return concatenate(parts, separator) if has_messages else separator.join(parts)


def _format_spec(specifier: re.Match[str]) -> str:
    """What follows the colon of an f-string's field that does the same."""
    flags, width, precision, kind = specifier.group("flags", "width", "precision", "type")
    if "#" in flags or kind == "c" or (precision and kind not in "eEfFgG"):
        raise refusal(f"`{specifier[0]}` cannot format a traced value; write an f-string")
    align = "<" if "-" in flags else ""
    if kind in "sra":
        return align + width
    sign = "+" if "+" in flags else " " if " " in flags else ""
    zero = "0" if "0" in flags and not align else ""
    precision = ".0" if precision == "." else precision or ""
    return align + sign + zero + width + precision + ("d" if kind in "iu" else kind)


def _specified(specifier: re.Match[str], value: Any) -> Any:
    if not needs_run(value):
        return quarantined(f"%{specifier['rest']}" % (value,))
    value = backend.read_variable(value)
    if specifier["type"] in "diu" and backend.is_traced(value) and "float" in str(value.dtype):
        value = truncated(value)
    return field(value, -1, _format_spec(specifier))


def _substituted(template: str, operand: Any) -> Iterator[Any]:
    values, end = iter(operand if isinstance(operand, tuple) else [operand]), 0
    for specifier in _SPECIFIER.finditer(template):
        yield template[end : specifier.start()]
        end, key = specifier.end(), specifier["key"]
        if "*" in specifier["rest"]:
            raise refusal("`*` cannot be in a format with traced values; write an f-string")
        if specifier["type"] == "%":
            yield "%"
        else:
            yield _specified(specifier, next(values) if key is None else operand[key])
    yield template[end:]


def _with_zeros(operand: Any) -> Any:
    """The right side of `%`, with 0 for each value that only a run can format."""
    if isinstance(operand, dict):
        return {key: 0 if needs_run(value) else value for key, value in operand.items()}
    if isinstance(operand, tuple):
        return tuple(0 if needs_run(value) else value for value in operand)
    return 0 if needs_run(operand) else operand


def modulo(x: Any, y: Any) -> Any:
    if not isinstance(x, str):
        return x % y
    values = y.values() if isinstance(y, dict) else y if isinstance(y, tuple) else [y]
    if not any(map(needs_run, values)):
        return quarantined(x % y)
    # Python raises here if the format does not fit its values.
    x % _with_zeros(y)
    return join(*_substituted(x, y))


def modulo_in_place(x: Any, y: Any) -> Any:
    if isinstance(x, str):
        return modulo(x, y)
    x %= y
    return x
