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


def _traceable(f: Callable[..., Any], op: str) -> Callable[..., Any]:
    _errors.require_function(f, op)
    return capture(f)


def _next_carry(carry: Tree, value: Any, op: str) -> list[Any]:
    problem = f"{op}: the body must return the next carry, with the structure of `init`"
    return carry._replace(root="carry").match(value, problem).leaves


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
    holds, step = _traceable(cond, "while_loop"), _traceable(body, "while_loop")
    last = _core.flat_while(
        lambda leaves: holds(carry.build(leaves)),
        lambda leaves: _next_carry(carry, step(carry.build(leaves)), "while_loop"),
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
    step = _traceable(body, "fori_loop")
    last = _core.flat_fori(
        hi,
        lambda i, leaves: _next_carry(carry, step(i, carry.build(leaves)), "fori_loop"),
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
    rows.refuse_lists("scan")
    step = _traceable(f, "scan")
    outputs: list[Tree] = []

    def trip(leaves: list[Tensor], row: list[Tensor]) -> object:
        pair = step(carry.build(leaves), rows.build(row))
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            message = (
                "the function must return a pair of the carry and an output, which may be None"
            )
            raise _errors.located(_errors.TypeError, "scan", message)
        outputs.append(Tree.of(pair[1], "ys"))
        return (_next_carry(carry, pair[0], "scan"), carry.names), outputs[-1].flat

    last, stacked = _core.flat_scan(trip, carry.flat, rows.flat, reverse, checkpoint, length)
    return carry.build(last), outputs[-1].build(stacked)


class _Branches:
    """Traces one of several functions, and holds each to the structure of the first."""

    def __init__(
        self, op: str, functions: Iterable[Callable[..., Any]], operands: tuple[Any, ...]
    ) -> None:
        self.op = op
        self.functions = [_traceable(f, op) for f in functions]
        self.operands = Tree.of(operands, "operands", _core.Role.ARGUMENT)
        self.results: list[Tree] = []

    def trace(self, arm: int) -> object:
        # Each gets containers of its own, so that none sees what another does to them.
        operands = self.operands.build([_core.as_tensor(x) for x in self.operands.leaves])
        value = self.functions[arm](*operands)
        if self.results:
            problem = f"{self.op}: the branches differ in structure"
            self.results.append(self.results[0].match(value, problem))
        else:
            self.results.append(Tree.of(value, "result"))
        return self.results[-1].flat


def cond(
    pred: TensorLike, if_true: Callable[..., Any], if_false: Callable[..., Any], *operands: Any
) -> Any:
    """`if_true(*operands) if pred else if_false(*operands)`. Only the branch taken runs."""
    branches = _Branches("cond", (if_true, if_false), operands)
    leaves = _core.flat_cond(pred, branches.trace, lambda arm: branches.results[arm].flat)
    return branches.results[0].build(leaves)


def switch(index: TensorLike, branches: Iterable[Callable[..., Any]], *operands: Any) -> Any:
    """`branches[index](*operands)`, with `index` clamped to the branches there are."""
    arms = _Branches("switch", branches, operands)
    leaves = _core.flat_switch(index, len(arms.functions), arms.trace)
    return arms.results[0].build(leaves)
