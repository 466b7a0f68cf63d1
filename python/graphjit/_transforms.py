"""Functions made from functions. They compose with one another, control flow and `jit`."""

import functools
import inspect
import operator
import types
from collections.abc import Callable, Sequence
from typing import Any

from . import _core, _errors
from ._capture import capture
from ._core import Role, Tensor, Variable, ops
from ._tree import Tree, fields_of
from .nn._module import Module

__all__ = ["custom_vjp", "grad", "jvp", "remat", "stop_gradient", "value_and_grad", "vjp", "vmap"]

_Function = Callable[..., Any]


def _wraps(f: _Function, op: str) -> Callable[[_Function], _Function]:
    _errors.require_function(f, op)
    # A copy of `__dict__` would take along the state of a module or of a compiled function.
    return functools.wraps(f, updated=())


def _pair(value: Any, op: str, message: str) -> tuple[Any, Any]:
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise _errors.located(_errors.TypeError, op, message)
    return value[0], value[1]


class _Primals:
    """Arguments that are differentiated. A module counts as the dict of its parameters."""

    def __init__(self, arguments: Sequence[Any]) -> None:
        self.tree = Tree.of(tuple(arguments), "primals", Role.PRIMAL)
        constants = [] if self.tree.leaves else self.tree.structure.constants("")
        if any(hasattr(constant, "__dict__") for _, constant in constants):
            message = "an object is no tree, and has no derivative; pass a dict or a dataclass"
            raise _errors.located(_errors.TypeError, "grad", message)
        parts = [x.parameters() if isinstance(x, Module) else x for x in self.tree.leaves]
        self.tangent = Tree.of(self.tree.build(parts), "tangents", Role.PRIMAL)
        self.sources = self.tangent.leaves

    def arguments(self, tensors: list[Tensor]) -> Any:
        """The arguments, with `tensors` for those leaves that are no state."""
        traced = iter(tensors)
        return self.tree.build(
            [x if isinstance(x, Module | Variable) else next(traced) for x in self.tree.leaves]
        )


class _Traced:
    """A function from leaves to leaves, which remembers the structure of its result."""

    result: Tree

    def __init__(self, run: Callable[[list[Tensor]], Any]) -> None:
        self.run = run

    def __call__(self, leaves: list[Tensor]) -> tuple[list[Any], list[str]]:
        self.result = Tree.of(self.run(leaves), "result")
        return self.result.flat


class _Passed:
    """The leaves of a tree that pass through an op.

    Python's integers go round it, and so can still be sizes and axes. A dynamic size stays a size.
    """

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.flat = self.among(tree.leaves), self.among(tree.names)

    def among(self, items: Sequence[Any]) -> list[Any]:
        """Those of `items`, which has one for each leaf of the tree."""
        pairs = zip(items, self.tree.leaves, strict=True)
        return [item for item, leaf in pairs if not isinstance(leaf, int)]

    def build(self, leaves: Sequence[Any]) -> Any:
        passed = iter(leaves)

        def after(old: Any) -> Any:
            return old if isinstance(old, int) else next(passed)._chosen_from(old, old)

        return self.tree.build(list(map(after, self.tree.leaves)))


def _not_a_loss(value: object) -> str:
    problem = "the function must return a float scalar, not "
    if value is None:
        return problem + "None; a `return` may be missing"
    fix = "; for a pair, set has_aux" if isinstance(value, tuple | list) else ""
    return f"{problem}a value of type {type(value).__name__}{fix}"


def value_and_grad(
    f: _Function, argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> _Function:
    """As `grad`, but the function gives `(value, gradient)`, or `((value, aux), gradient)`."""
    several = isinstance(argnums, Sequence)
    wanted = [operator.index(i) for i in (argnums if isinstance(argnums, Sequence) else [argnums])]

    @_wraps(f, "grad")
    def differentiated(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        if not all(-len(args) <= i < len(args) for i in wanted):
            message = f"argnums is {argnums}, but there are {len(args)} positional arguments"
            message += "; what is differentiated, a module too, must be passed as one"
            raise _errors.located(_errors.IndexError, "grad", message)
        places = sorted({i % len(args) for i in wanted})
        primals = _Primals([args[i] for i in places])

        def run(tensors: list[Tensor]) -> Any:
            traced = dict(zip(places, primals.arguments(tensors), strict=True))
            value = capture(f)(*(traced.get(i, arg) for i, arg in enumerate(args)), **kwargs)
            message = "has_aux is set, so the function must return a pair"
            loss = _pair(value, "grad", message)[0] if has_aux else value
            if not isinstance(loss, Tensor | Variable | float) and not hasattr(loss, "dtype"):
                raise _errors.located(_errors.TypeError, "grad", _not_a_loss(loss))
            return value

        function = _Traced(run)
        leaves, gradients = _core.flat_grad(function, primals.sources)
        by_place = dict(zip(places, primals.tangent.build(gradients), strict=True))
        each = tuple(by_place[i % len(args)] for i in wanted)
        return function.result.build(leaves), each if several else each[0]

    return differentiated


def grad(f: _Function, argnums: int | Sequence[int] = 0, *, has_aux: bool = False) -> _Function:
    """The gradient of a function that returns a float scalar, for the arguments at `argnums`.

    The gradient of a tree is a tree like it, that of a variable a tensor, and that of a module a
    dict like its `parameters()`. With `has_aux`, `f` returns `(scalar, aux)`, and the new function
    `(gradient, aux)`.
    """
    both = value_and_grad(f, argnums, has_aux=has_aux)

    @_wraps(f, "grad")
    def gradient(*args: Any, **kwargs: Any) -> Any:
        value, gradients = both(*args, **kwargs)
        return (gradients, value[1]) if has_aux else gradients

    return gradient


def vjp(f: _Function, *primals: Any) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    """`f(*primals)`, and a function from a cotangent of that to a tuple of those of the primals."""
    _errors.require_function(f, "vjp")
    inputs = _Primals(primals)
    function = _Traced(lambda tensors: capture(f)(*inputs.arguments(tensors)))
    leaves, pull = _core.flat_vjp(function, inputs.sources)

    def pullback(cotangent: Any) -> Any:
        problem = "the cotangent differs in structure from the result"
        return inputs.tangent.build(pull(function.result.match(cotangent, problem).flat))

    return function.result.build(leaves), pullback


def jvp(f: _Function, primals: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
    """`f(*primals)`, and its derivative in the direction of `tangents`."""
    _errors.require_function(f, "jvp")
    if not isinstance(primals, tuple | list):
        primals, tangents = (primals,), (tangents,)
    inputs = _Primals(primals)
    given = inputs.tangent.match(tangents, "the tangents differ in structure from the primals")
    function = _Traced(lambda tensors: capture(f)(*inputs.arguments(tensors)))
    value, tangent = _core.flat_jvp(function, inputs.sources, given.leaves)
    return function.result.build(value), function.result.build(tangent)


def _axes_of(axes: Any, value: Any, role: Role, keyword: str) -> list[int | None]:
    """An axis for each leaf of `value`, given a tree that is like its top."""
    if isinstance(axes, tuple | list):
        if isinstance(value, tuple | list) and len(value) == len(axes):
            pairs = list(zip(axes, value, strict=True))
            return [axis for a, v in pairs for axis in _axes_of(a, v, role, keyword)]
    elif axes is None or hasattr(axes, "__index__"):
        leaves, structure = _core.flatten(value, role)
        if axes is not None and any(isinstance(x, Variable) for _, x in structure.constants("")):
            message = (
                f"{keyword} has {axes} for a variable; share it with None, or pass its `value`"
            )
            raise _errors.located(_errors.TypeError, "vmap", message)
        return [axes] * len(leaves)
    elif type(axes) is type(value) and (isinstance(axes, dict) or hasattr(axes, "__match_args__")):
        ours, theirs = fields_of(axes), fields_of(value)
        if ours.keys() == theirs.keys():
            return [axis for k, v in theirs.items() for axis in _axes_of(ours[k], v, role, keyword)]
    message = f"{keyword} has {axes!r}, which does not fit the {type(value).__name__} in its place"
    raise _errors.located(_errors.ValueError, "vmap", message)


def vmap(f: _Function, in_axes: Any = 0, out_axes: Any = 0) -> _Function:
    """Runs `f` on each slice of its arguments, and stacks the results.

    `in_axes` is an axis, `None` for what the lanes share, or a tree of those with an entry for each
    positional argument. Keyword arguments are sliced along axis 0. Each lane takes its own branches
    and trips. `f` may read variables, but not assign them.
    """

    @_wraps(f, "vmap")
    def batched(*args: Any, **kwargs: Any) -> Any:
        tree = Tree.of((args, kwargs), "arguments", Role.ARGUMENT)
        axes = _axes_of((in_axes, 0), (args, kwargs), Role.ARGUMENT, "in_axes")
        tree.refuse_lists("vmap", among=(axis is not None for axis in axes))
        names = [
            name.replace("arguments[0]", "args").replace("arguments[1]", "kwargs")
            for name in tree.names
        ]

        def run(leaves: list[Tensor]) -> Any:
            positional, keywords = tree.build(leaves)
            return capture(f)(*positional, **keywords)

        function = _Traced(run)
        stacked = _core.flat_vmap(lambda leaves: function(leaves)[0], (tree.leaves, names), axes)
        places = _axes_of(out_axes, function.result.build(stacked), Role.VALUE, "out_axes")
        moved = []
        for x, place in zip(stacked, places, strict=True):
            if place is None:
                message = "out_axes needs an axis for each tensor; return what is shared separately"
                raise _errors.located(_errors.ValueError, "vmap", message)
            moved.append(x if place == 0 else ops.moveaxis(x, 0, place))
        return function.result.build(moved)

    return batched


def stop_gradient(x: Any) -> Any:
    """The same tree of values, with no derivative."""
    tree = Tree.of(x, "x", Role.PRIMAL)
    if any(isinstance(leaf, Module) for leaf in tree.leaves):
        message = "a module is no value; apply this to what it returns, or call its `freeze()`"
        raise _errors.located(_errors.TypeError, "stop_gradient", message)
    return tree.build([_core.stop_gradient(leaf) for leaf in tree.leaves])


def remat(f: _Function) -> _Function:
    """The same function, whose gradient recomputes what is inside rather than keeping it."""

    @_wraps(f, "remat")
    def recomputed(*args: Any, **kwargs: Any) -> Any:
        results: list[_Passed] = []

        def run() -> list[Any]:
            results.append(_Passed(Tree.of(capture(f)(*args, **kwargs), "result")))
            return results[-1].flat[0]

        leaves = _core.flat_remat(run)
        return results[-1].build(leaves)

    return recomputed


class custom_vjp:
    """`f`, with a reverse derivative of its own, given here or later to `defvjp`.

    Under a gradient, `forward(*args)` runs in its place and returns `(result, residuals)`.
    `backward(residuals, cotangent)` returns a tuple with the cotangent of each argument, in which
    `None` stands for zeros. A Python integer among the arguments or the residuals stays one.
    """

    def __init__(
        self, f: _Function, forward: _Function | None = None, backward: _Function | None = None
    ) -> None:
        functools.update_wrapper(self, f, updated=())
        # With this, the guards of a compiled function would watch `f` and not the rules.
        del vars(self)["__wrapped__"]
        self._primal, self._forward, self._backward = f, forward, backward
        self._line = _core.user_line()

    @property
    def __signature__(self) -> inspect.Signature:
        return inspect.signature(self._primal)

    def defvjp(self, forward: _Function, backward: _Function) -> None:
        """Sets the two rules."""
        self._forward, self._backward = forward, backward

    def __get__(self, instance: object, owner: type | None = None) -> _Function:
        return self if instance is None else types.MethodType(self, instance)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        forward, backward = self._forward, self._backward
        if forward is None or backward is None:
            raise _errors.located(_errors.TypeError, "custom_vjp", "call defvjp first")
        if kwargs:
            bound = self.__signature__.bind(*args, **kwargs)
            bound.apply_defaults()
            if bound.kwargs:
                message = "a keyword-only argument has no place among the cotangents"
                raise _errors.located(_errors.TypeError, "custom_vjp", message)
            args = bound.args
        inputs = _Passed(Tree.of(args, "args", Role.ARGUMENT))
        primal = _Traced(lambda leaves: capture(self._primal)(*inputs.build(leaves)))
        kept: list[_Passed] = []

        def run_forward(leaves: list[Tensor]) -> object:
            message = "the forward rule must return a pair of the result and the residuals"
            result, residuals = _pair(
                capture(forward)(*inputs.build(leaves)), "custom_vjp", message
            )
            kept.append(_Passed(Tree.of(residuals, "residuals")))
            problem = "the result of the forward rule differs in structure"
            return primal.result.match(result, problem).flat, kept[-1].flat

        def run_backward(residuals: list[Tensor], cotangent: list[Tensor]) -> list[Any]:
            given = capture(backward)(kept[-1].build(residuals), primal.result.build(cotangent))
            return inputs.among(_cotangents(args, given))

        leaves = _core.flat_custom_vjp(primal, run_forward, run_backward, inputs.flat, *self._line)
        return primal.result.build(leaves)


def _cotangents(args: tuple[Any, ...], given: Any) -> list[Any]:
    """The leaves of what a backward rule has returned, in the order of those of `args`."""
    if len(args) == 1 and not (isinstance(given, tuple) and len(given) == 1):
        given = (given,)
    if not isinstance(given, tuple | list) or len(given) != len(args):
        message = f"the backward rule must return a tuple of {len(args)} cotangents"
        raise _errors.located(_errors.TypeError, "custom_vjp", message)
    leaves: list[Any] = []
    for i, (arg, cotangent) in enumerate(zip(args, given, strict=True)):
        tree = Tree.of(arg, f"cotangents[{i}]", Role.ARGUMENT)
        if cotangent is None:
            leaves += map(ops.zeros_like, tree.leaves)
        elif isinstance(arg, Variable | Module):
            message = f"argument {i} is state, which the rule cannot reach; pass its value"
            raise _errors.located(_errors.TypeError, "custom_vjp", message)
        elif tree.leaves:
            leaves += tree.match(cotangent, "a cotangent differs from its argument").leaves
    return leaves
