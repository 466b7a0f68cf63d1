"""What a function does besides giving results: once, in program order, and on the path taken."""

from collections.abc import Iterable, Mapping
from typing import TypeAlias

from . import _core
from ._core import Tensor, Variable
from .nn._module import Module
from .typing import TensorLike

__all__ = ["check", "print", "publish", "snapshot"]

_Variables: TypeAlias = Variable | Module | Mapping[str, Variable] | Iterable[Variable]


def print(format: str, *values: TensorLike) -> None:
    """Writes a line to `sys.stdout` when the graph gets here.

    Each `{}` or `{:spec}` in `format` stands for the next value.
    """
    _core.print(format, values)


def check(pred: TensorLike, message: str = "the check failed", *values: TensorLike) -> None:
    """Raises `Error` unless all of `pred` is true. With values, `message` is a format."""
    _core.check(pred, message, values)


def _listed(variables: _Variables) -> list[Variable]:
    if isinstance(variables, Variable):
        return [variables]
    if isinstance(variables, Module):
        variables = variables.variables()
    return list(variables.values() if isinstance(variables, Mapping) else variables)


def publish(variables: _Variables) -> None:
    """Shows other threads what `variables` hold at this point of the running call, all at once."""
    _core.publish(_listed(variables))


def snapshot(variables: _Variables) -> list[Tensor]:
    """The published values of `variables` at one moment."""
    return _core.snapshot(_listed(variables))
