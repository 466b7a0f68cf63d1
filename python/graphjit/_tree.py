"""Trees in flat form, and what `Structure` asks of Python about named tuples and records.

A record is a dataclass, an `OrderedDict` or a `defaultdict`.
"""

import dataclasses
import itertools
import operator
import types
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from . import _errors
from ._core import Role, Structure, flatten

# The key among the fields of a defaultdict under which its factory travels.
_FACTORY = object()


class Tree(NamedTuple):
    leaves: list[Any]
    structure: Structure
    #: What errors call the whole.
    root: str

    @staticmethod
    def of(value: object, root: str, role: Role = Role.VALUE) -> "Tree":
        return Tree(*flatten(value, role), root)

    @property
    def names(self) -> list[str]:
        return self.structure.names(self.root)

    @property
    def flat(self) -> tuple[list[Any], list[str]]:
        """As the extension takes a tree."""
        return self.leaves, self.names

    def build(self, leaves: Sequence[object]) -> Any:
        """A value like this one, with other leaves."""
        return self.structure.build(leaves)

    def match(self, value: object, problem: str) -> "Tree":
        """`value`, which must have this structure."""
        return self._replace(leaves=self.structure.match(value, self.root, problem))

    def refuse_lists(self, op: str, among: Iterable[bool] = itertools.repeat(True)) -> None:
        """For an op that takes leaves apart.

        A `TensorList` is one leaf, but may stand for a Python list, of which each item is one.
        """
        if any(map(operator.and_, self.structure.are_lists(), among)):
            message = "a TensorList or a list that grows is no tree; make it a tensor with gj.stack"
            raise _errors.located(_errors.TypeError, op, message)


def fields_of(record: Any) -> dict[Any, Any]:
    if isinstance(record, defaultdict):
        return {_FACTORY: record.default_factory, **record}
    if isinstance(record, dict):
        return dict(record)
    fields = dict(getattr(record, "__dict__", ()))
    if hasattr(record, "__slots__"):
        names = (field.name for field in dataclasses.fields(record))
        fields |= {name: getattr(record, name) for name in names if hasattr(record, name)}
    return fields


def static_fields_of(kind: type) -> frozenset[str]:
    fields = getattr(kind, "__dataclass_fields__", {})
    return frozenset(name for name, field in fields.items() if field.metadata.get("static"))


def rebuild(kind: Any, parts: Any) -> Any:
    """Runs no constructor of the user's, which would see traced tensors and run at each call."""
    if issubclass(kind, tuple):
        return tuple.__new__(kind, parts)
    if issubclass(kind, defaultdict):
        return kind(parts.pop(_FACTORY), parts)
    if issubclass(kind, dict):
        return kind(parts)
    record = object.__new__(kind)
    for name, value in parts.items():
        object.__setattr__(record, name, value)
    return record


def hides_tensors(value: object) -> bool:
    """Whether an object that is no tree has variables, or tensors in its attributes."""
    if isinstance(value, type | types.ModuleType):
        return False
    leaves, structure = flatten(list(getattr(value, "__dict__", {}).values()), Role.VALUE)
    if any(not isinstance(leaf, int | float) for leaf in leaves):
        return True
    parts = [value, *(constant for _, constant in structure.constants(""))]
    getters = (getattr(part, "variables", None) for part in parts if not isinstance(part, type))
    return any(callable(variables) and variables() for variables in getters)
