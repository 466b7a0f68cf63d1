"""The base of layers and models."""

import dataclasses
from collections import Counter
from collections.abc import Iterator
from typing import Any, Self

from .. import _capture
from .._core import Generator, Variable, is_tracing, modules
from .._graph import Graph
from .._tree import fields_of


class Module:
    """A named tree of variables: those in its attributes, also inside modules, graphs and trees.

    A subclass defines `forward`, which a call runs.

        class Net(gj.nn.Module):
            def __init__(self, rng):
                self.scale = gj.Variable(1.0)
                self.layers = [gj.nn.Linear(4, 4, rng) for _ in range(2)]
    """

    # The library's module, which holds the mode, and the variables of a built-in layer.
    _native: Any

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls)
        object.__setattr__(self, "_native", modules.Module())
        return self

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        _capture.note_mode_read(self)
        # The guards of a compiled function find `forward` because it is named here.
        forward = self.forward
        return (_capture.capture(forward) if is_tracing() else forward)(*args, **kwargs)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """What a call computes."""
        raise NotImplementedError(f"{type(self).__name__} does not define `forward`")

    def variables(self) -> dict[str, Variable]:
        """Every variable in the tree, under a path such as "layers.0.weight".

        One that is shared appears once, under the path that was set first.
        """
        return gather(self).variables()

    def parameters(self) -> dict[str, Variable]:
        """The variables that are trainable floats."""
        return gather(self).parameters()

    def freeze(self) -> Self:
        """Takes the parameters in the tree out of training."""
        _capture.refuse_in_node("freeze")
        gather(self).freeze()
        return self

    def unfreeze(self) -> Self:
        """Undoes `freeze`. A variable that was made untrainable, as a running mean is, stays so."""
        _capture.refuse_in_node("unfreeze")
        gather(self).unfreeze()
        return self

    def train(self, training: bool = True) -> Self:
        """Sets the mode of the whole tree, which starts as training."""
        for _, part in _parts(self, "", set()):
            if isinstance(part, Module):
                part.training = training
        return self

    def eval(self) -> Self:
        """`train(False)`."""
        return self.train(False)

    @property
    def training(self) -> bool:
        """The mode. A compiled function that depends on it is traced for each."""
        _capture.note_mode_read(self)
        return bool(self._native.training())

    @training.setter
    def training(self, training: bool) -> None:
        _capture.note_mode_write(self)
        self._native.train(bool(training))


def variables_by_name(graph: Graph) -> dict[str, Variable]:
    """A variable goes by its number unless it has a name of its own, which is no number."""
    variables = graph.variables()
    uses = Counter(v.name for v in variables if v.name and not v.name.isdecimal())
    return {v.name if uses[v.name] == 1 else str(i): v for i, v in enumerate(variables)}


def _children(value: Any) -> list[tuple[Any, Any]]:
    if isinstance(value, Module):
        return [*value._native.variables().items(), *vars(value).items()]
    if isinstance(value, Graph):
        return list(variables_by_name(value).items())
    if isinstance(value, dict):
        return list(value.items())
    if isinstance(value, list | tuple):
        return list(enumerate(value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return list(fields_of(value).items())
    return []


def _is_wrapper(value: object) -> bool:
    """As `jit`, `remat` and `vmap` make of a layer."""
    return "__wrapped__" in getattr(value, "__dict__", ()) and not isinstance(value, Module)


def _parts(value: Any, path: str, seen: set[int]) -> Iterator[tuple[str, Variable | Module]]:
    """The modules and variables in `value`, each once."""
    while _is_wrapper(value):
        value = value.__wrapped__
    if isinstance(value, Generator):
        value = value.state
    if isinstance(value, Variable):
        yield path, value
    if id(value) in seen:
        return
    if isinstance(value, Module):
        yield path, value
    if children := _children(value):
        seen.add(id(value))
    # A layer that is held both plain and wrapped goes by the plain name.
    for key, part in sorted(children, key=lambda child: _is_wrapper(child[1])):
        yield from _parts(part, f"{path}.{key}" if path else str(key), seen)


def gather(tree: Any) -> modules.Module:
    """A module of the library's with the variables that are in `tree` now."""
    gathered = modules.Module()
    for path, part in _parts(tree, "", set()):
        if isinstance(part, Variable):
            gathered.add(path, part)
    return gathered
