"""Functions that are traced and compiled on their first call with each signature.

A call that finds its compiled code stays in the extension's `Dispatcher`.
"""

import functools
from collections.abc import Callable, Iterable
from typing import Any, overload

from . import _core, _errors
from ._callbacks import callbacks_kept_in
from ._capture import Guards, capture
from ._core import Spec, Tensor
from ._graph import Graph
from ._mutation import Mutations
from ._nesting import dotted_names
from ._recompiles import Recompiles
from ._signature import Signature
from ._tree import Tree

_Function = Callable[..., Any]


class Jitted(_core.Dispatcher):
    """What `jit` returns. Any number of threads may call it at once."""

    __wrapped__: _Function
    __qualname__: str

    def __init__(
        self,
        f: _Function,
        static_argnames: Iterable[str],
        input_specs: Any,
        device: str | None,
        fast_math: bool,
        interpret: bool,
    ) -> None:
        _errors.require_function(f, "jit")
        self.__qualname__ = self.__name__ = type(f).__name__
        functools.update_wrapper(self, f, updated=())
        self._signature = Signature(f, static_argnames)
        self._bind = self._signature.bind
        self._recompiles = Recompiles(self.__qualname__)
        specs: list[Spec] = Tree.of(input_specs, "input_specs").leaves
        static = self._signature.static_positions(), list(self._signature.static)
        super().__init__(*static, specs, device, fast_math, interpret)

    @property
    def compile_count(self) -> int:
        """How many times the function has been compiled."""
        return self._recompiles.count

    def trace(self, *args: Any, **kwargs: Any) -> Graph:
        """The graph of a call, for which a `Spec` may stand in for any tensor."""
        args, kwargs = self._bind(args, kwargs)
        trees = self._signature.trees(args, kwargs)
        results: list[Tree] = []

        def run(inputs: list[Tensor]) -> list[Any]:
            leaves = iter(inputs)
            values = [tree.build([next(leaves) for _ in tree.leaves]) for tree in trees]
            keywords = dict(zip(kwargs, values[len(args) :], strict=True))
            value = capture(self.__wrapped__)(*values[: len(args)], **keywords)
            results.append(Tree.of(value, "result"))
            return results[0].leaves

        with callbacks_kept_in(None):
            graph = self._graph(run, [leaf for tree in trees for leaf in tree.leaves])
        inputs = [name for tree in trees for name in dotted_names(tree.structure, tree.root)]
        graph = _core.storage.described(graph, inputs, dotted_names(results[0].structure), "", "")
        return Graph(graph, trees, results[0].structure)

    def _trace(self, arguments: tuple[Any, Any], is_nested: bool) -> tuple[Any, ...]:
        """Runs the function on traced arguments. Returns the parts of the dispatcher's `Traced`."""
        args, kwargs = arguments
        function = self.__wrapped__
        mutations = Mutations(arguments)
        holds = None
        callbacks: list[object] = []
        if is_nested:
            # The enclosing function's guards are watching.
            value = capture(function)(*args, **kwargs)
        else:
            trees = self._signature.trees(args, kwargs)
            constants = [x for tree in trees for _, x in tree.structure.constants(tree.root)]
            guards = Guards(function, constants)
            with guards.watching(), callbacks_kept_in(callbacks):
                value = capture(function)(*args, **kwargs)
            self._recompiles.record(trees, guards)
            holds = guards.hold if guards else None
        stored = mutations.collect()
        if stored is None:
            return value, holds, None, callbacks
        # As results of captured code, they are rid of what the capture stands in for values.
        return (value, capture(list)(stored)), holds, mutations.finish, callbacks

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else _Method(self, instance)

    def __reduce__(self) -> str:
        return self.__qualname__

    def __repr__(self) -> str:
        return f"<jit of {self.__wrapped__!r}>"


class _Method(functools.partial[Any]):
    """A compiled function with its `self`."""

    def trace(self, *args: Any, **kwargs: Any) -> Graph:
        graph: Graph = self.__getattr__("trace")(*self.args, *args, **kwargs)
        return graph._bound_to(*self.args)

    def __getattr__(self, name: str) -> Any:
        if name == "__wrapped__":
            raise AttributeError(name)
        return getattr(self.func, name)


@overload
def jit(
    f: _Function,
    *,
    static_argnames: Iterable[str] = (),
    input_specs: Any = None,
    device: str | None = None,
    fast_math: bool = False,
    interpret: bool = False,
) -> Jitted: ...
@overload
def jit(
    *,
    static_argnames: Iterable[str] = (),
    input_specs: Any = None,
    device: str | None = None,
    fast_math: bool = False,
    interpret: bool = False,
) -> Callable[[_Function], Jitted]: ...
def jit(
    f: _Function | None = None,
    *,
    static_argnames: Iterable[str] = (),
    input_specs: Any = None,
    device: str | None = None,
    fast_math: bool = False,
    interpret: bool = False,
) -> Jitted | Callable[[_Function], Jitted]:
    """Compiles `f` when it is first called with each signature. Also a decorator.

    Tensors, arrays and numbers are run-time inputs. Booleans, strings, `None` and the arguments in
    `static_argnames` are compared by value, and other objects as a dict compares keys.

    `input_specs` has a `Spec` for each tensor among the arguments, in order; the function is then
    compiled once for all the values of a named size. `fast_math` lets the compiler contract and
    reassociate float ops. `interpret` runs the function on the reference interpreter.
    """

    def decorate(function: _Function) -> Jitted:
        return Jitted(function, static_argnames, input_specs, device, fast_math, interpret)

    return decorate if f is None else decorate(f)
