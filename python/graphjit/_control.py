"""Loops and branches that become nodes of the graph. Their functions are traced, not run per trip.

A carry is any tree. One that starts as a Python number takes the dtype and the shape that the body
gives it.
"""

from collections.abc import Callable, Iterable
from typing import Any, SupportsIndex

from . import _core, _errors
from ._capture import GraphRange, capture
from ._core import Tensor
from ._tree import Tree
from .typing import TensorLike

__all__ = ["cond", "fori_loop", "range", "scan", "switch", "while_loop"]

_CHANGES = "the carry changes its structure"


def range(*bounds: TensorLike) -> Iterable[Any]:
    """Like the built-in `range`, but a `for` over it is never unrolled when it is traced."""
    return GraphRange(*bounds)


def while_loop(
    cond: Callable[[Any], TensorLike],
    body: Callable[[Any], Any],
    init: Any,
    *,
    checkpoint: bool = False,
) -> Any:
    """`while cond(carry): carry = body(carry)`.

    With `checkpoint`, the gradient keeps the carries of some trips only, and recomputes the rest.
    """
    carry = Tree.of(init, "init")
    holds, step = capture(cond), capture(body)
    last = _core.flat_while(
        lambda leaves: holds(carry.build(leaves)),
        lambda leaves: carry.match(step(carry.build(leaves)), _CHANGES).leaves,
        *carry.flat,
        checkpoint,
    )
    return carry.build(last)


def fori_loop(
    lo: TensorLike,
    hi: TensorLike,
    body: Callable[[Tensor, Any], Any],
    init: Any,
    *,
    checkpoint: bool = False,
) -> Any:
    """`for i in range(lo, hi): carry = body(i, carry)`. It is never unrolled."""
    carry = Tree.of(init, "init")
    step = capture(body)
    last = _core.flat_fori(
        hi,
        lambda i, leaves: carry.match(step(i, carry.build(leaves)), _CHANGES).leaves,
        *carry.flat,
        start=lo,
        checkpoint=checkpoint,
    )
    return carry.build(last)


def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: SupportsIndex | None = None,
    *,
    reverse: bool = False,
    checkpoint: bool = False,
) -> tuple[Any, Any]:
    """`carry, ys[i] = f(carry, xs[i])` for each row of the tree `xs`. Returns the carry and `ys`.

    `length` is the number of trips, which is needed if `xs` holds no tensor.
    """
    carry, rows = Tree.of(init, "init"), Tree.of(xs, "xs")
    step = capture(f)
    outputs: list[Tree] = []

    def trip(leaves: list[Tensor], row: list[Tensor]) -> object:
        pair = step(carry.build(leaves), rows.build(row))
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            message = "the function must return a pair of the carry and an output, or None"
            raise _errors.located(_errors.TypeError, "scan", message)
        outputs.append(Tree.of(pair[1], "ys"))
        return carry.match(pair[0], _CHANGES).flat, outputs[-1].flat

    last, stacked = _core.flat_scan(trip, carry.flat, rows.flat, reverse, checkpoint, length)
    return carry.build(last), outputs[-1].build(stacked)


class _Branches:
    """Traces one of several functions, and holds each to the structure of the first."""

    def __init__(self, functions: Iterable[Callable[..., Any]], operands: tuple[Any, ...]) -> None:
        self.functions = list(functions)
        self.operands = Tree.of(operands, "operands", _core.Role.ARGUMENT)
        self.results: list[Tree] = []

    def trace(self, arm: int) -> object:
        # Each gets containers of its own, so that none sees what another does to them.
        operands = self.operands.build([_core.as_tensor(x) for x in self.operands.leaves])
        value = capture(self.functions[arm])(*operands)
        if self.results:
            self.results.append(self.results[0].match(value, "the branches differ in structure"))
        else:
            self.results.append(Tree.of(value, "result"))
        return self.results[-1].flat


def cond(
    pred: TensorLike, if_true: Callable[..., Any], if_false: Callable[..., Any], *operands: Any
) -> Any:
    """`if_true(*operands) if pred else if_false(*operands)`. Only the branch taken runs."""
    branches = _Branches((if_true, if_false), operands)
    leaves = _core.flat_cond(pred, branches.trace, lambda arm: branches.results[arm].flat)
    return branches.results[0].build(leaves)


def switch(index: TensorLike, branches: Iterable[Callable[..., Any]], *operands: Any) -> Any:
    """`branches[index](*operands)`, with `index` clamped to the branches there are."""
    arms = _Branches(branches, operands)
    leaves = _core.flat_switch(index, len(arms.functions), arms.trace)
    return arms.results[0].build(leaves)
