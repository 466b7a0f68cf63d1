"""What a variable holds when no one Python value can say it.

Rewritten code passes all that it reads through `values.use`, which resolves these or raises. Any
other code that meets one raises as soon as it asks a question of it.
"""

from __future__ import annotations

from typing import Any, NoReturn

from .backend import Flag, Tensor
from .session import refusal


class StandIn:
    __slots__ = ()

    def refuse(self, *_: object) -> NoReturn:
        raise refusal(
            "a value that depends on a traced condition reached code that is not captured; "
            "pass it as an argument, or give it a tensor on every path"
        )

    def _ask(self, *_: object) -> NoReturn:
        self.refuse()

    __bool__ = __eq__ = __len__ = __iter__ = __array__ = _ask
    __hash__ = object.__hash__


class Missing(StandIn):
    __slots__ = ()


# A variable that is not bound.
UNBOUND = Missing()
# A value that nothing will read, such as the result of a function that has not returned.
IRRELEVANT = Missing()


class Conflict(StandIn):
    """Values of different paths that no tensor can choose between. Only reading it is an error."""

    __slots__ = ("reason",)

    def __init__(self, reason: str) -> None:
        self.reason = reason

    def refuse(self, *_: object) -> NoReturn:
        raise refusal(self.reason)


class Maybe(StandIn):
    """`value` where `present` holds, and otherwise `absent`, which is None or `UNBOUND`."""

    __slots__ = ("absent", "name", "present", "value")

    def __init__(self, present: Flag, value: Any, absent: Missing | None) -> None:
        self.present = present
        self.value = value
        self.absent = absent
        # The variable from which it was last read.
        self.name: str | None = None


class Head(StandIn):
    """As the first item of a list: any number of items, held as the leaf of a `TensorList`.

    The list itself stays the same object, so that all its aliases see it grow. If `is_weak`, the
    items are Python numbers, which the leaf holds at 64 bits.
    """

    __slots__ = ("is_weak", "leaf")

    def __init__(self, leaf: Tensor, is_weak: bool) -> None:
        self.leaf = leaf
        self.is_weak = is_weak
