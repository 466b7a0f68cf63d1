"""Python code that a graph runs, and who owns it."""

import contextlib
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from . import _core, _errors
from ._capture import with_present_closure
from ._core import Role, Spec, Tensor, ops
from ._tree import Tree

__all__ = ["callback"]


class _Keeper(threading.local):
    callbacks: list[object] | None = None


_keeper = _Keeper()


@contextlib.contextmanager
def callbacks_kept_in(callbacks: list[object] | None) -> Iterator[None]:
    """Surrounds a trace. The list then owns its callbacks, or with `None` the library does.

    The garbage collector sees only what the list owns, so only then does it free a cycle such as
    that of an object whose compiled function calls one of its methods back.
    """
    outer, _keeper.callbacks = _keeper.callbacks, callbacks
    try:
        yield
    finally:
        _keeper.callbacks = outer


def callback(f: Callable[..., Any], result_spec: Any, *args: Any) -> Any:
    """Runs `f(*args)` when the graph gets here, with tensors that have elements.

    `result_spec` is a `Spec`, a tree of them, or `None` to ignore what `f` returns. What `f` raises
    leaves the call.
    """
    inputs = Tree.of(args, "args", Role.OPERAND)
    specs = Tree.of(result_spec, "result")
    if not all(isinstance(spec, Spec) for spec in specs.leaves):
        message = f"result_spec must be a Spec, a tree of them or None, not {result_spec!r}"
        raise _errors.located(_errors.TypeError, "callback", message)
    # The graph keeps `host`, which must not keep the traced tensors.
    structure = inputs.structure
    function = with_present_closure(f)

    def host(leaves: list[Tensor]) -> list[Any]:
        value = function(*structure.build(leaves))
        if result_spec is None:
            return []
        if isinstance(result_spec, Spec) and isinstance(value, list | tuple):
            return [ops.asarray(value, result_spec.dtype)]
        return specs.match(value, "the result of the callback differs from its spec").leaves

    held = host
    if _keeper.callbacks is not None:
        _keeper.callbacks.append(host)
        held = weakref.proxy(host)
    return specs.build(_core.callback(held, specs.leaves, inputs.leaves))
