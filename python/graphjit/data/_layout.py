"""How the tensors of an element nest, and what their types are."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _errors
from .._core import Spec, Structure, Tensor, ops
from .._core import data as _data
from .._tree import Tree


class Layout:
    """Immutable, and compared by value."""

    __slots__ = ("reader", "specs", "structure")

    def __init__(self, structure: Structure, specs: Sequence[Spec]) -> None:
        self.structure = structure
        self.specs = list(specs)
        self.reader = _data.reader(specs)

    @staticmethod
    def of(op: str, spec: object) -> "Layout":
        tree = Tree.of(spec, "spec")
        if not tree.leaves or not all(isinstance(leaf, Spec) for leaf in tree.leaves):
            raise _errors.located(_errors.TypeError, op, f"{spec!r} is no Spec and no tree of them")
        return Layout(tree.structure, tree.leaves)

    @property
    def spec(self) -> Any:
        return self.structure.build(self.specs)

    def parts(self, value: object) -> list[Any]:
        """What `value` has in the place of each tensor."""
        return _parts(self.spec, value, "element")

    def leaves(self, element: object) -> list[Any]:
        return [
            _converted(part, spec.dtype)
            for part, spec in zip(self.parts(element), self.specs, strict=True)
        ]

    @property
    def nesting(self) -> tuple[object, str]:
        """Equal for two layouts exactly if only their types differ."""
        numbered = self.structure.build(list(range(len(self.specs))))
        return numbered, repr(numbered)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Layout):
            return NotImplemented
        return self is other or (self.specs, self.nesting) == (other.specs, other.nesting)

    def __hash__(self) -> int:
        return len(self.specs)

    def __repr__(self) -> str:
        return f"<Layout of {self.spec!r}>"


def _parts(spec: Any, value: Any, path: str) -> list[Any]:
    """Unlike the matching of trees, this takes a list in the place of a tensor."""
    if isinstance(spec, Spec):
        return [value]
    if type(spec) is dict and isinstance(value, dict) and spec.keys() == value.keys():
        return [part for key in spec for part in _parts(spec[key], value[key], f"{path}[{key!r}]")]
    if (
        isinstance(spec, tuple | list)
        and isinstance(value, tuple | list)
        and len(spec) == len(value)
    ):
        return [
            part for i, each in enumerate(spec) for part in _parts(each, value[i], f"{path}[{i}]")
        ]
    return Tree.of(spec, path).match(value, "the element differs from its spec").leaves


def _converted(value: Any, dtype: np.dtype[Any]) -> Any:
    """A list or an array in `dtype`, unless that would change more than the precision of floats."""
    if isinstance(value, list | tuple):
        natural = ops.asarray(value) if value else ops.asarray(value, dtype)
        keeps_kind = natural.dtype.kind == dtype.kind or natural.dtype.kind == "i"
        return ops.asarray(value, dtype) if keeps_kind and dtype.kind in "iuf" else natural
    if isinstance(value, Tensor) or not isinstance(value, np.ndarray | np.generic):
        return value
    if value.dtype == dtype or value.dtype.kind not in "iuf" or dtype.kind not in "iuf":
        return value
    cast = value.astype(dtype)
    is_faithful = dtype.kind == "f" or (value.dtype.kind != "f" and np.array_equal(cast, value))
    return cast if is_faithful else value
