"""Training on several processes, the ranks of an MPI job. docs/distributed.md is the guide.

A process that no launcher has started is rank 0 of 1. The ops here are effects, so they work in
compiled loops and branches. All ranks must call the collectives in the same order and with the same
types, or each raises an error that tells how two of them differ. The gradient of a function with
these ops is that of the sum of its results on all ranks.
"""

from collections.abc import Callable
from typing import Any, Literal, cast, get_args

from . import _errors
from ._checkpoint import leaves_of
from ._core import Spec, Tensor, Variable
from ._core import distributed as _native
from ._tree import Tree
from .io import Path
from .typing import TensorLike

__all__ = [
    "all_gather",
    "all_reduce",
    "barrier",
    "broadcast",
    "broadcast_variables",
    "init",
    "owner",
    "rank",
    "recv",
    "save_checkpoint",
    "send",
    "size",
]

Op = Literal["sum", "mean", "prod", "max", "min"]


def _map(function: Callable[[Any], Any], value: Any) -> Any:
    tree = Tree.of(value, "x")
    return tree.build([function(leaf) for leaf in tree.leaves])


def init() -> None:
    """Joins the job, as the first use of any other function here does.

    Raises if several ranks have been started and the MPI plug-in cannot be loaded.
    """
    _native.init()


def rank() -> int:
    """The number of this process, from 0."""
    return _native.rank()


def size() -> int:
    """The number of ranks."""
    return _native.size()


def all_reduce(x: Any, op: Op = "sum") -> Any:
    """Reduces a tensor, or each of a tree, over the ranks. Every rank gets the same bits.

    Only "sum" and "mean" have derivatives.
    """
    if op not in get_args(Op):
        message = f"op must be one of {', '.join(get_args(Op))}, not {op!r}"
        raise _errors.located(_errors.ValueError, "all_reduce", message)
    return _map(lambda leaf: _native.all_reduce(leaf, get_args(Op).index(op)), x)


def all_gather(x: Any) -> Any:
    """The tensors of all ranks, stacked along a new first axis. `x` may be a tree."""
    return _map(_native.all_gather, x)


def broadcast(x: Any, root: TensorLike = 0) -> Any:
    """The `x` of the rank `root`. It may be a tree."""
    return _map(lambda leaf: _native.broadcast(leaf, root), x)


def barrier() -> None:
    """Waits until all ranks are here."""
    _native.barrier()


def send(x: Any, destination: TensorLike, *, stop_gradient: bool = False) -> None:
    """Sends a tensor or a tree, and does not wait. Messages to one rank keep their order.

    Without `stop_gradient`, if one side of a message of floats is being differentiated, so must
    the other be.
    """
    _map(lambda leaf: _native.send(leaf, destination, stop_gradient), x)


def recv(spec: Any, source: TensorLike, *, stop_gradient: bool = False) -> Any:
    """Waits for the next message of the rank `source`.

    `spec` is a `Spec`, whose sizes may be dynamic, or a tensor for its type, or a tree of those.
    """
    specs = Tree.of(spec, "spec")
    types = [s if isinstance(s, Spec) else Spec(s.shape, s.dtype) for s in specs.leaves]
    return specs.build([_native.recv(s, source, stop_gradient) for s in types])


def broadcast_variables(tree: Any, root: int = 0) -> None:
    """Gives every rank the values that the variables of `tree` have on `root`, or on their owners.

    `tree` is as for `save_checkpoint`.
    """
    _native.broadcast_variables(leaves_of("broadcast_variables", tree), root)


def owner(variable: Variable) -> int | None:
    """The one rank that has the value, after a function that spans ranks has assigned it."""
    return _native.owner(variable)


def save_checkpoint(path: Path | Tensor, tree: Any) -> None:
    """A `graphjit.save_checkpoint` that all ranks call.

    Rank 0 writes the file, which is whole when any rank goes on. It holds the iterators and random
    generators of each rank, and `graphjit.load_checkpoint` gives each its own.
    """
    _native.save_checkpoint(cast(Tensor, path), leaves_of("save_checkpoint", tree))
