"""How the tensors of a call nest, in a form that outlives the classes of the process.

docs/reference/formats.md has the JSON. Reading it imports nothing, and calls nothing that it names.
"""

import collections
import dataclasses
import functools
import keyword
import re
import reprlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from . import _errors
from ._core import Generator, Role, Structure, Tensor, Variable, flatten, ops, storage
from ._list import TensorList, of_leaf
from ._tree import fields_of
from .data._dataset import Dataset
from .data._streams import Iterator as DataIterator
from .data._streams import Queue

Node: TypeAlias = dict[str, Any]

_LEAF = object()
_LEAF_KINDS = ("tensor", "tensor_list", "iterator")
_LEAVE_OUT = "so leave it out; a loaded graph computes with the `variables` of its program"


def dotted_names(structure: Structure, root: str = "") -> list[str]:
    """Such as "state.h.0" for each leaf, or nothing for one that only has a position."""
    step = re.compile(r"\[(?:'([^']*)'|(\d+))\]")
    names = [
        step.sub(r".\1\2", name).removesuffix("._handle").lstrip(".")
        for name in structure.names(root)
    ]
    return ["" if re.fullmatch(r"[\d.]*", name) else name for name in names]


def encode(structure: Structure) -> Node:
    return _encode(structure.build([_LEAF] * len(structure.names(""))))


def _encode(value: Any) -> Node:
    if value is _LEAF:
        return {"kind": "tensor"}
    if isinstance(value, TensorList):
        return {"kind": "tensor_list"}
    if isinstance(value, DataIterator):
        return {"kind": "iterator", "element": encode(value._layout.structure)}
    if type(value) in (type(None), bool, int, float, str):
        # JSON has no infinities.
        is_float = isinstance(value, float)
        return {
            "kind": "float" if is_float else "value",
            "value": repr(value) if is_float else value,
        }
    fields = _fields(value)
    if fields is not None:
        parts = [_encode(part) for part in fields.values()]
        return {"kind": "record", "name": type(value).__name__, "keys": [*fields], "parts": parts}
    if isinstance(value, tuple | list):
        kind = "list" if isinstance(value, list) else "tuple"
        return {"kind": kind, "parts": [_encode(part) for part in value]}
    if isinstance(value, dict):
        keys, parts = ([_encode(each) for each in side] for side in (value, value.values()))
        return {"kind": "dict", "keys": keys, "parts": parts}
    # An address would differ from run to run.
    return {"kind": "object", "name": re.sub(r" at 0x[0-9a-f]+", "", repr(value))}


def _fields(value: Any) -> dict[str, Any] | None:
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return dict(zip(value._fields, value, strict=True))
    is_instance = dataclasses.is_dataclass(value) and not isinstance(value, type)
    return fields_of(value) if is_instance else None


def nodes_in(node: Node) -> Iterator[Node]:
    """Itself and all below it, in order."""
    yield node
    for part in [*(node["keys"] if node["kind"] == "dict" else ()), *node.get("parts", ())]:
        yield from nodes_in(part)


def _ends(node: Node, path: str) -> Iterator[tuple[str, Node]]:
    """The nodes that have no parts, with paths as C++ writes them: only a key is in quotes."""
    if "parts" not in node:
        yield path, node
    for i, part in enumerate(node.get("parts", ())):
        key: Any = node["keys"][i] if "keys" in node else i
        if node["kind"] == "dict":
            step = f'["{key.get("value", key)}"]'
        else:
            step = f".{key}" if node["kind"] == "record" else f"[{i}]"
        yield from _ends(part, path + step)


def leaf_paths(arguments: Structure) -> list[str]:
    """The names by which the library matches leaves to a graph that Python has not described."""
    paths = []
    for path, node in _ends(encode(arguments), "arg"):
        if node["kind"] in _LEAF_KINDS:
            paths.append(path)
        elif node != _encode(None):
            message = f"`{path}` is no tensor and would be ignored, {_LEAVE_OUT}"
            raise _errors.located(_errors.TypeError, "graph", message)
    return paths


def _field_names(element: Node) -> list[str]:
    """The keys of each leaf. Positions are left out, as they cannot be in another order."""
    names = (re.sub(r'\[\d+\]|"\]', "", path).replace('["', ".") for path, _ in _ends(element, ""))
    return [name.removeprefix(".") for name in names]


def as_leaf(value: Any) -> Any:
    """Text is static in a tree, so it is converted where a tensor is known to be wanted."""
    return ops.asarray(value) if isinstance(value, str | bytes) else value


def _is_known_by_identity(value: object) -> bool:
    """Whether `repr` cannot tell it from another of its kind."""
    has_state = isinstance(value, Variable | Generator) or hasattr(value, "variables")
    return has_state or type(value).__repr__ is object.__repr__


@functools.cache
def _record_type(name: str, keys: tuple[str, ...]) -> Any:
    """A named tuple, unless some name cannot be that of one."""
    is_plain = all(
        each.isidentifier() and not keyword.iskeyword(each) for each in (name, *keys)
    ) and not any(key.startswith("_") for key in keys)
    return collections.namedtuple(name, keys) if is_plain else None


def _build(node: Node, leaves: Iterator[Any]) -> Any:
    match node["kind"]:
        case "tensor":
            return next(leaves)
        case "tensor_list":
            return of_leaf(next(leaves))
        case "value":
            return node["value"]
        case "float":
            return float(node["value"])
        case "tuple" | "list" as kind:
            parts = [_build(part, leaves) for part in node["parts"]]
            return parts if kind == "list" else tuple(parts)
        case "dict" | "record" as kind:
            keys = [_build(key, leaves) if kind == "dict" else key for key in node["keys"]]
            parts = [_build(part, leaves) for part in node["parts"]]
            record = _record_type(node["name"], tuple(keys)) if kind == "record" else None
            return record(*parts) if record else dict(zip(keys, parts, strict=True))
    raise ValueError(f"a result of the kind {node['kind']!r}")


def _handle_of(source: DataIterator | Dataset | Queue) -> Tensor:
    if isinstance(source, DataIterator):
        return source._handle
    return storage.handle_of(source._flat if isinstance(source, Dataset) else source._queue)


def _match(node: Node, value: Any, path: str, problem: str) -> Iterator[Any]:
    """The leaves of `value`. A record and a dict count as alike, as do a tuple and a list."""

    def expect(holds: bool, expected: str) -> None:
        if not holds:
            message = f"{problem}: `{path}` is {reprlib.repr(value)}, where {expected} is expected"
            raise _errors.located(_errors.TypeError, "graph", message)

    match node["kind"]:
        case "tensor":
            leaves, structure = flatten(as_leaf(value), Role.VALUE)
            expect(structure.names("") == [""], "a tensor")
            yield from leaves
        case "tensor_list":
            expect(isinstance(value, TensorList), "a TensorList")
            yield value._leaf
        case "iterator":
            # The graph checks which of them it needs when it runs.
            expect(
                isinstance(value, DataIterator | Dataset | Queue),
                "an iterator, a dataset or a queue",
            )
            if "element" in node:
                fields = _field_names(node["element"])
                expect(
                    _field_names(encode(value._layout.structure)) == fields,
                    f"one whose elements have the fields {fields} in this order",
                )
            yield _handle_of(value)
        case "tuple" | "list":
            count = len(node["parts"])
            expect(isinstance(value, tuple | list) and len(value) == count, f"a tuple of {count}")
            for i, part in enumerate(node["parts"]):
                yield from _match(part, value[i], f"{path}[{i}]", problem)
        case "dict" | "record" as kind:
            items: Any = value if isinstance(value, Mapping) else _fields(value)
            expect(items is not None, f"a {node.get('name', 'dict')}")
            if kind == "dict":
                items = {repr(_encode(key)): item for key, item in items.items()}
            keys = [repr(key) if kind == "dict" else key for key in node["keys"]]
            shown = [k.get("value", k.get("name")) if kind == "dict" else k for k in node["keys"]]
            expect(items.keys() == set(keys), f"one with the keys {shown}")
            for key, name, part in zip(keys, shown, node["parts"], strict=True):
                yield from _match(part, items[key], f"{path}[{name!r}]", problem)
        case "object" if _is_known_by_identity(value):
            message = f"`{path}` would be ignored, {_LEAVE_OUT}"
            raise _errors.located(_errors.TypeError, "graph", message)
        case _:
            is_left_out = node["kind"] == "object" and value is None
            expect(is_left_out or _encode(value) == node, str(node.get("name", node.get("value"))))


class SavedTree(NamedTuple):
    """Stands for a `Tree` or a `Structure` in a graph that was loaded."""

    leaves: list[Any]
    node: Node
    root: str

    @staticmethod
    def of(node: Node, root: str) -> "SavedTree":
        return SavedTree(
            [None for each in nodes_in(node) if each["kind"] in _LEAF_KINDS], node, root
        )

    def build(self, leaves: Sequence[object]) -> Any:
        return _build(self.node, iter(leaves))

    def match(self, value: object, problem: str) -> "SavedTree":
        return self._replace(leaves=list(_match(self.node, value, self.root, problem)))
