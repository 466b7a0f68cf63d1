"""Shared libraries that are compiled ahead of time, and run with no compiler."""

import operator
import re
from collections.abc import Mapping
from typing import Any

from . import _core, _errors
from ._checkpoint import leaves_of
from ._core import LibraryEntry, Role, Tensor, Variable, flatten, storage
from ._graph import Graph
from .data import Dataset, Iterator, Queue
from .io import Path

__all__ = ["Library", "LibraryEntry", "compile_library"]


def compile_library(
    path: Path,
    graphs: Graph | Mapping[str, Graph],
    *,
    name: str = "",
    target: str = "",
    cpu: str = "",
    device: str | None = None,
    fast_math: bool = False,
    variables: Any = None,
) -> None:
    """Writes libNAME.so with an entry for each graph, and beside it the C header NAME.h.

    A single graph is called "main". No graph may have a callback. The variables of each instance
    start with their present values, and `variables` names them as it does for `save`.

    Symbols start with `name`, which is NAME by default. `target` is "x86_64" or "aarch64", and
    `cpu` is "host" or a processor that LLVM knows. With neither, the library is for this machine,
    and with only a target, for any processor of it. `device` takes the place of that of each graph.
    """
    op = "compile_library"
    named = graphs if isinstance(graphs, Mapping) else {"main": graphs}
    for entry, graph in named.items():
        if not isinstance(entry, str) or not isinstance(graph, Graph):
            message = f"expected names and graphs, not {entry!r}: {graph!r}; use `f.trace(...)`"
            raise _errors.located(_errors.TypeError, op, message)
    leaves = {label: x for label, x in leaves_of(op, variables) if isinstance(x, Variable)}
    inner = {entry: graph._graph for entry, graph in named.items()}
    _core.compile_library(
        path, inner, name, target, cpu, device, fast_math, list(leaves), list(leaves.values())
    )


def _handle_of(value: Any) -> Any:
    """What stands for a dataset, an iterator or a queue. Anything else stays as it is."""
    if isinstance(value, Dataset):
        return storage.handle_of(value._flat)
    if isinstance(value, Queue):
        return storage.handle_of(value._queue)
    return value._handle if isinstance(value, Iterator) else value


def _check_keys(paths: list[str], names: list[str]) -> None:
    """Raises unless the keys on the path to each leaf are in the name of its input."""
    for path, name in zip(paths, names, strict=False):
        if any(f".{key}." not in f".{name}." for key in re.findall(r"\['(.*?)'\]", path)):
            message = f"`{path}` is in the place of `{name}`; the order of the inputs is {names}"
            raise _errors.located(_errors.TypeError, "call", message)


class Library:
    """One instance of a compiled library, which any thread may use. Loading it runs its code."""

    def __init__(self, path: Path) -> None:
        self._library = _core.library(path)
        self._input_names = {entry.name: entry.input_names for entry in self.entries()}

    def entries(self) -> list[LibraryEntry]:
        """The name and the types of each."""
        return self._library.entries()

    def call(self, entry: str, *inputs: Any) -> tuple[Tensor, ...]:
        """Takes the tensors of the traced arguments in order, nested or not.

        The results are flat.
        """
        leaves, structure = flatten(list(map(_handle_of, inputs)), Role.VALUE)
        if not all(map(operator.is_, leaves, inputs)):
            _check_keys(structure.names("inputs"), self._input_names.get(entry, []))
        return tuple(self._library.call(entry, leaves))

    def variables(self) -> list[str]:
        """The names of those that the instance has."""
        return self._library.variables()

    def read(self, variable: str) -> Tensor:
        """A copy of what the variable holds."""
        return self._library.read(variable)

    def write(self, variable: str, value: Any) -> None:
        """Replaces the value by one of its dtype and shape."""
        self._library.write(variable, value)

    def slots(self) -> list[str]:
        """Each stands for a dataset, an iterator or a queue that a graph had captured."""
        return self._library.slots()

    def bind(self, slot: str, source: Dataset | Iterator | Queue) -> None:
        """Gives the entries `source` in the place of what they had captured."""
        self._library.bind(slot, _handle_of(source))
