"""Functions on the tensors in a tree of tuples, lists, dicts and dataclasses."""

from collections.abc import Callable
from typing import Any

from . import _core, _errors
from ._capture import capture
from ._tree import Tree
from .nn._module import Module

__all__ = ["tree_leaves", "tree_map"]


def _opened(tree: Any, op: str) -> Tree:
    flat = Tree.of(tree, "tree")
    flat.refuse_lists(op)
    for path, constant in flat.structure.constants("tree"):
        if isinstance(constant, Module):
            message = f"`{path}` is a module, which is no tree; pass its `parameters()`"
            raise _errors.located(_errors.TypeError, op, message)
    return flat


def tree_leaves(tree: Any) -> list[Any]:
    """The tensors, arrays, numbers, booleans and variables in `tree`."""
    return _opened(tree, "tree_leaves").leaves


def tree_map(f: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """A tree like `tree` of what `f` makes of each leaf, and of those in its place in `others`.

    What is no leaf, such as `None` or a string, stays as it is.
    """
    _errors.require_function(f, "tree_map")
    first = _opened(tree, "tree_map")
    problem = "the trees of tree_map differ in structure"
    columns = [first.match(other, problem).leaves for other in others]
    return first.build(list(map(capture(f) if _core.is_tracing() else f, first.leaves, *columns)))
