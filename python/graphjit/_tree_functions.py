"""Functions on the tensors in a tree of tuples, lists, dicts and dataclasses."""

from collections.abc import Callable
from typing import Any

from . import _core, _errors
from ._capture import capture
from ._tree import Tree

__all__ = ["tree_leaves", "tree_map"]


def tree_leaves(tree: Any) -> list[Any]:
    """The tensors, arrays, numbers, booleans and variables in `tree`."""
    return Tree.of(tree, "tree").leaves


def tree_map(f: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """A tree like `tree` of what `f` makes of each leaf, and of those in its place in `others`.

    What is no leaf, such as `None`, a string or a module, stays as it is.
    """
    _errors.require_function(f, "tree_map")
    first = Tree.of(tree, "tree")
    problem = "the trees of tree_map differ in structure"
    columns = [first.match(other, problem).leaves for other in others]
    return first.build(list(map(capture(f) if _core.is_tracing() else f, first.leaves, *columns)))
