"""Checkpoints: the values of a training run, in a safetensors file."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, cast, overload

import numpy as np

from . import _errors
from ._core import Generator, Role, Tensor, Variable, flatten, ops, storage, weak
from ._graph import Graph
from ._tree import fields_of, rebuild, static_fields_of
from .data import Iterator
from .io import Path
from .nn._module import Module, variables_by_name

__all__ = ["Restored", "load_checkpoint", "save_checkpoint"]


class Restored(NamedTuple):
    """What `load_checkpoint` has done."""

    #: The tree, with the saved values for its tensors, arrays and numbers, which cannot change in
    #: place. Its modules, variables and iterators are the same objects.
    tree: Any
    #: The names of the tree that the file lacks.
    missing: list[str]
    #: What the file holds besides, after renaming.
    unexpected: list[str]


def _visit(op: str, value: Any, leaf: Callable[[str, Any], Any], path: tuple[str, ...] = ()) -> Any:
    """Calls `leaf` with each name and what is saved under it. Returns the tree of its results."""

    def part(key: object, item: Any) -> Any:
        return _visit(op, item, leaf, (*path, str(key)))

    name = ".".join(path)
    if isinstance(value, Module):
        for key, variable in value.variables().items():
            part(key, variable)
    elif isinstance(value, Graph):
        for key, variable in variables_by_name(value).items():
            part(key, variable)
    elif isinstance(value, Generator):
        leaf(name, value.state)
    elif isinstance(value, Iterator):
        leaf(name, value._handle)
    elif isinstance(value, Variable):
        leaf(name, value)
    elif isinstance(value, Tensor | np.ndarray | np.generic | int | float):
        return leaf(name, value)
    elif isinstance(value, Mapping):
        return {key: part(key, item) for key, item in value.items()}
    elif isinstance(value, tuple) and hasattr(value, "_fields"):
        return rebuild(type(value), map(part, value._fields, value))
    elif isinstance(value, list | tuple):
        items = [part(i, item) for i, item in enumerate(value)]
        return items if isinstance(value, list) else tuple(items)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        static = static_fields_of(type(value))
        fields = fields_of(value).items()
        return rebuild(type(value), {k: v if k in static else part(k, v) for k, v in fields})
    elif value is not None:
        message = (
            f"`{name or 'tree'}` is a {type(value).__name__}; a checkpoint holds modules, "
            "graphs, optimizers, generators, variables, iterators, tensors and numbers"
        )
        raise _errors.located(_errors.TypeError, op, message)
    return value


def _named_leaves(op: str, tree: Any) -> list[tuple[str, Any]]:
    leaves: list[tuple[str, Any]] = []
    flatten(tree, Role.VALUE)  # refuses a tree that is past the limits
    _visit(op, tree, lambda name, value: leaves.append((name, value)))
    return leaves


def _with_all_bits(value: Any) -> Any:
    """As a tensor, a Python float would lose half its bits, as would one that stands for it."""
    is_weak = isinstance(value, Tensor) and value.is_weak and value.dtype == np.float32
    return ops.asarray(value, np.float64) if is_weak or type(value) is float else value


def leaves_of(op: str, tree: Any) -> list[tuple[str, Any]]:
    return [(name, _with_all_bits(value)) for name, value in _named_leaves(op, tree)]


def save_checkpoint(path: Path | Tensor, tree: Any) -> None:
    """Replaces the file at `path` in one step.

    `tree` nests modules, optimizers, generators, variables, iterators, tensors and numbers in
    dicts, lists, tuples and dataclasses. The keys on the way to a leaf are joined by dots, as in
    "model.layers.0.weight". A graph stands for its variables, each under its own name.

    In a compiled function this is an effect, which saves what the variables hold and where the
    iterators are at that point of each run. The path may then be a traced string.
    """
    storage.save_checkpoint(cast(Tensor, path), leaves_of("save_checkpoint", tree))


@overload
def load_checkpoint(path: Path) -> dict[str, Tensor]: ...
@overload
def load_checkpoint(
    path: Path,
    tree: Any,
    *,
    allow_missing: bool = False,
    allow_unexpected: bool = False,
    rename: Mapping[str, str] | None = None,
) -> Restored: ...
def load_checkpoint(
    path: Path,
    tree: Any = None,
    *,
    allow_missing: bool = False,
    allow_unexpected: bool = False,
    rename: Mapping[str, str] | None = None,
) -> dict[str, Tensor] | Restored:
    """Gives the variables and iterators of `tree` their saved state. With no tree, reads the file.

    If a name is missing, unexpected, or of another shape or dtype, this changes nothing and raises
    with all of them. `allow_missing` and `allow_unexpected` permit the first two. A Python
    `int` or `float` takes a scalar of any integer or float dtype.

    `rename` maps a name in the file to the name in the tree. Either may also be the start of names,
    up to a dot, or "" for the root: `{"model": ""}` restores a model alone. The longest match
    counts, and each entry must match something.
    """
    op = "load_checkpoint"
    if tree is None:
        if allow_missing or allow_unexpected or rename:
            raise _errors.located(_errors.TypeError, op, "these options need a tree to restore")
        return storage.load_checkpoint(path)
    tensors, (missing, unexpected) = storage.restore(
        path, _named_leaves(op, tree), allow_missing, allow_unexpected, rename or {}
    )

    def restored(name: str, old: Any) -> Any:
        new = tensors.get(name or "value")
        if new is None:
            return old
        if isinstance(old, Tensor):
            return weak(new) if old.is_weak else new
        if isinstance(old, np.ndarray):
            return np.array(new)
        return new.numpy()[()] if isinstance(old, np.generic) else new.item()

    return Restored(_visit(op, tree, restored), missing, unexpected)
