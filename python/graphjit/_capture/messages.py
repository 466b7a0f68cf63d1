"""Strings with traced values in them, which only a run can format."""

from __future__ import annotations

import string
from collections.abc import Iterable
from typing import Any, NoReturn

import graphjit as gj

from . import backend
from .lists import GrowingList, is_growing
from .session import refusal

# How the `str` and the `repr` of a traced tensor start.
_PLACEHOLDER = "<traced "


class Message:
    """The format and the arguments of a `gj.print`."""

    def __init__(self, template: str, values: list[Any]) -> None:
        self.template = template
        self.values = values

    def __str__(self) -> str:
        """For an exception or a warning while tracing, which can show only the types."""
        types = map(str, self.values)
        parts = string.Formatter().parse(self.template)
        return "".join(text if name is None else text + next(types) for text, name, _, _ in parts)

    def __add__(self, other: object) -> Message:
        return concatenate((self, other))

    def __radd__(self, other: object) -> Message:
        return concatenate((other, self))

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or not hasattr(str, name):
            raise AttributeError(name)
        self.refuse()

    def as_tensor(self) -> Any:
        """The string that each run makes."""
        if _PLACEHOLDER in self.template:
            raise refusal(
                "this path has the text that an object or a library has made of a traced value; "
                "put the value itself in an f-string"
            )
        # The graph keeps the function, which must not keep the traced values.
        text = self.template.format
        return gj.callback(lambda *xs: gj.asarray(text(*xs)), gj.Spec((), gj.string), *self.values)

    def refuse(self, *_: object) -> NoReturn:
        raise refusal(
            "a string with a traced value in it can only be printed, raised, asserted or be the "
            "whole path of a save_checkpoint; use gj.callback to do more with it"
        )

    __eq__ = __hash__ = __len__ = __getitem__ = __mod__ = __fspath__ = __rtruediv__ = refuse


def _literal(text: str) -> Message:
    return Message(text.replace("{", "{{").replace("}", "}}"), [])


def quarantined(result: Any) -> Any:
    """Keeps the text that other code has made of a traced value from passing for a real string."""
    return _literal(result) if type(result) is str and _PLACEHOLDER in result else result


def _shown(value: Any) -> Any:
    """The tensor that a run shows for `value`, or else `value`."""
    if type(value) is list and is_growing(value):
        value = GrowingList(value)
    if type(value) is GrowingList:
        return value.head().leaf
    value = backend.read_variable(value)
    return gj.asarray(value, dtype=gj.float64) if backend.python_type(value) is float else value


def needs_run(value: Any) -> bool:
    """Whether only a run can format `value`. Of containers, only lists and tuples are opened."""
    if isinstance(value, Message) or backend.is_traced(_shown(value)):
        return True
    return type(value) in (list, tuple) and any(map(needs_run, value))


def _listed(items: list[Any] | tuple[Any, ...]) -> Message:
    ends = "[]" if type(items) is list else ("(", ",)" if len(items) == 1 else ")")
    fields = (field(item, ord("r"), "") for item in items)
    return concatenate((ends[0], concatenate(fields, ", "), ends[1]))


def field(value: Any, conversion: int, spec: str) -> str | Message:
    """One replacement field of an f-string."""
    if isinstance(spec, Message):
        spec.refuse()
    if isinstance(value, Message):
        return value.refuse() if spec else value
    value = _shown(value)
    if backend.is_traced(value):
        if spec and conversion >= 0:
            raise refusal(f"a traced value cannot have `!{chr(conversion)}` and a format; drop one")
        return Message(f"{{:{spec}}}" if spec else "{}", [value])
    if not spec and needs_run(value):
        return _listed(value)
    if conversion >= 0:
        value = {"s": str, "r": repr, "a": ascii}[chr(conversion)](value)
    text: str | Message = quarantined(format(value, spec))
    return text


def _message_of(value: object) -> Message:
    text = field(value, ord("s"), "")
    return text if isinstance(text, Message) else _literal(text)


def concatenate(parts: Iterable[object], separator: str = "") -> Message:
    messages = [_message_of(part) for part in parts]
    return Message(
        _message_of(separator).template.join(message.template for message in messages),
        [value for message in messages for value in message.values],
    )


def join(*parts: Any) -> str | Message:
    return "".join(parts) if all(isinstance(part, str) for part in parts) else concatenate(parts)
