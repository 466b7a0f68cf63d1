"""A traced function, as a value."""

import copy
from collections.abc import Iterable, Sequence
from typing import Any

from . import _core, _errors
from ._core import Role, Spec, Structure, Variable, flatten
from ._dtypes import string
from ._nesting import SavedTree, as_leaf, leaf_paths
from ._tree import Tree

_Names = str | Iterable[str]


def _listed(names: _Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


class Graph:
    """Immutable. Any thread may call it, also inside a trace. It is compiled when it first runs.

    It takes the arguments that were traced, of which the static ones may be left out, or just their
    tensors in order. One that was imported, or traced in C++, matches keywords and the keys of
    dicts to the names of its inputs.
    """

    def __init__(
        self,
        graph: _core.Graph,
        arguments: Sequence[Tree | SavedTree] | None,
        results: Structure | SavedTree | None,
    ) -> None:
        self._graph = graph
        self._inputs = len(graph.input_specs())
        # Only the structures are kept, and whether each has leaves.
        self._arguments = [
            tree._replace(leaves=[None] * len(tree.leaves)) for tree in arguments or ()
        ]
        self._results = results
        self._self: tuple[Any, ...] = ()

    @staticmethod
    def parse(text: str, variables: Iterable[Variable] = ()) -> "Graph":
        """Reads what `str` writes. `variables` stand for the arguments that are variables."""
        return Graph(_core.Graph.parse(text, variables), None, None)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        results = self._graph.call(*self._flat(args, kwargs))
        return tuple(results) if self._results is None else self._results.build(results)

    def _flat(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[list[Any], list[str]]:
        """The leaves, and their paths if it is for the library to put them in order."""
        if kwargs:
            if self._arguments:
                return self._leaves_as_traced(args, kwargs), []
            args += self._in_order(kwargs, len(args))
        tensors = args
        if len(args) == self._inputs and any(isinstance(arg, str | bytes) for arg in args):
            pairs = zip(args, self.input_specs, strict=True)
            tensors = tuple(as_leaf(arg) if spec.dtype == string else arg for arg, spec in pairs)
        leaves, structure = flatten(tensors, Role.VALUE)
        is_flat = structure.names("") == [f"[{i}]" for i in range(len(args))]
        if is_flat and len(args) == self._inputs:
            return leaves, []
        if self._arguments:
            return self._leaves_as_traced(args, {}), []
        return leaves, leaf_paths(structure)

    def _in_order(self, kwargs: dict[str, Any], first: int) -> tuple[Any, ...]:
        """The values of the inputs from `first` on, which `kwargs` gives by name."""
        (names, _), _ = _core.storage.description(self._graph)
        if sorted(names[first:]) != sorted(kwargs):
            named = f", named {names}" if any(names) else " in order"
            message = (
                f"takes {self._inputs} tensors{named}, but is given {first} arguments and the "
                f"keywords {list(kwargs)}"
            )
            raise _errors.located(_errors.TypeError, "graph", message)
        return tuple(kwargs[name] for name in names[first:])

    def _leaves_as_traced(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        args = self._self + args
        wanted = self._arguments
        if len(args) + len(kwargs) != len(wanted):
            bound = len(self._self)
            wanted = wanted[:bound] + [t for t in wanted[bound:] if t.leaves or t.root in kwargs]
        names = [tree.root for tree in wanted]
        if len(args) > len(wanted) or set(names[len(args) :]) != kwargs.keys():
            message = f"takes {names}, but is given {len(args)} arguments and {list(kwargs)}"
            raise _errors.located(_errors.TypeError, "graph", message)
        values = [*args, *(kwargs[name] for name in names[len(args) :])]
        problem = "an argument is not as it was traced"
        return [
            leaf
            for tree, value in zip(wanted, values, strict=True)
            for leaf in tree.match(as_leaf(value) if tree.leaves else value, problem).leaves
        ]

    def __deepcopy__(self, memo: dict[int, object]) -> "Graph":
        if self.variables():
            message = (
                "a graph with variables cannot be copied; `save` and `load` it, or `freeze` it"
            )
            raise _errors.located(_errors.TypeError, "deepcopy", message)
        return self

    def _bound_to(self, instance: object) -> "Graph":
        bound = copy.copy(self)
        bound._self = (instance,)
        return bound

    def _like(self, graph: _core.Graph) -> "Graph":
        like = copy.copy(self)
        like._graph, like._inputs = graph, len(graph.input_specs())
        return like

    @property
    def input_specs(self) -> list[Spec]:
        return self._graph.input_specs()

    @property
    def output_specs(self) -> list[Spec]:
        return self._graph.output_specs()

    def variables(self) -> list[Variable]:
        """The variables that the graph reads or assigns."""
        return self._graph.variables()

    def names(self) -> list[str]:
        """What `name` has named, in program order."""
        return self._graph.names()

    def prune(self, feeds: _Names = (), fetches: _Names = (), targets: _Names = ()) -> "Graph":
        """The part that leads from the feeds to the fetches and the targets, with its effects.

        Feeds become inputs, after the old ones that are still needed. Fetches become the results:
        a tuple for a list of names, and a tensor for one string. Targets are only kept.
        """
        fed, fetched, kept = _listed(feeds), _listed(fetches), _listed(targets)
        pruned = self._like(self._graph.prune(fed, fetched, kept))
        if fed:
            pruned._arguments, pruned._self = [], ()
        if fetched or kept:
            pruned._results = flatten(0, Role.VALUE)[1] if isinstance(fetches, str) else None
        return pruned

    def freeze(self, fetches: _Names = ()) -> "Graph":
        """The graph with the present value of each variable as a constant. It must assign none.

        It is pruned to `fetches` as by `prune`, or else to its results.
        """
        pruned = self.prune(fetches=fetches)
        return pruned._like(pruned._graph.freeze())

    def to_dot(self) -> str:
        """A drawing for Graphviz."""
        return self._graph.to_dot()

    def explain(self) -> str:
        """The device, the memory, and the kernels and copies with their source lines."""
        return self._graph.explain()

    def __str__(self) -> str:
        """MLIR that `graph-opt` reads."""
        return self._graph.text()

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, s)) for s in (self.input_specs, self.output_specs))
        return f"<Graph ({inputs}) -> ({outputs})>"
