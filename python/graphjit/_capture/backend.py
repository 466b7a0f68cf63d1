"""All that the capture needs of tensors and of the tracer."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

import graphjit as gj

from .. import _core

Tensor: TypeAlias = Any
# A plain bool, or a traced boolean scalar.
Flag: TypeAlias = Any
# Tensors, arrays or numbers going into a node; tensors coming out.
Leaves: TypeAlias = list[Any]

# The one attribute of a `TensorList`, which is a tensor that can pass through a node.
LIST_LEAF = "_leaf"

MOST_RECURSIONS = _core.most_recursions
RECURSION_REFUSAL = _core.recursion_refusal


def is_tracing() -> bool:
    return bool(_core.is_tracing())


def is_tensor(value: object) -> bool:
    return issubclass(type(value), gj.Tensor)


def is_traced(value: Any) -> bool:
    return issubclass(type(value), gj.Tensor) and bool(value.is_traced)


def is_numeric(value: object) -> bool:
    """Whether `value` can pass through a node as one tensor."""
    if type(value) is np.ndarray or isinstance(value, np.generic):
        return value.dtype.kind in "biufV"
    return type(value) in (bool, int, float) or is_tensor(value)


def is_flag(value: Any) -> bool:
    if type(value) in (bool, int, float):
        return type(value) is bool
    return bool(value.ndim == 0 and str(value.dtype) == "bool")


def read_variable(value: Any) -> Any:
    return value.value if type(value) is gj.Variable else value


def python_type(value: Any) -> type | None:
    """The kind of Python number that a traced value stands for, if it does."""
    if not is_traced(value) or not value.is_weak:
        return None
    return int if value.dtype == gj.int64 else float


def is_python_number(value: Any) -> bool:
    """Whether `value` is an `int` or a `float`, or a tensor that stands for one."""
    return type(value) in (int, float) or (is_tensor(value) and bool(value.is_weak))


def weak(scalar: Tensor) -> Tensor:
    # A new tensor would not know that it is a size.
    return scalar if is_tensor(scalar) and scalar.is_weak else _core.weak(scalar)


def select(condition: Tensor, if_true: Any, if_false: Any) -> Tensor:
    """`gj.where`, which gives a size if it chooses between sizes."""
    chosen: Tensor = gj.where(condition, if_true, if_false)
    return chosen._chosen_from(if_true, if_false)


def unset() -> Tensor:
    """Stands for a value that one path does not have, and takes any type."""
    return _core.unset()


def is_unset(value: Any) -> bool:
    return is_tensor(value) and bool(value.is_weak and value.dtype == gj.bool)


def changes_type(carry: Tensor, result: Any) -> bool:
    """True only if a loop whose body turns `carry` into `result` is traced again."""
    if not carry.is_weak:
        return False
    if is_unset(carry):
        return not is_unset(result)
    if carry.ndim > 0:
        return not (is_tensor(result) and result.is_weak and result.ndim > 0)
    return not (type(result) in (int, float) or (is_tensor(result) and result.is_weak))


def cond(
    predicate: Tensor,
    trace: Callable[[int], None],
    results: Callable[[int], tuple[Leaves, list[str]]],
) -> Leaves:
    """Calls `trace` in each arm, the true one being 0, and only then `results` in each."""
    return list(_core.flat_cond(predicate, trace, results))


def while_loop(body: Callable[[Leaves], Leaves], init: Leaves, names: list[str]) -> Leaves:
    """Runs while the first carry is true."""
    return list(_core.flat_while(lambda leaves: leaves[0], body, init, names))


def counted_loop(
    count: Any, body: Callable[[Tensor, Leaves], Leaves], init: Leaves, names: list[str]
) -> Leaves:
    return list(_core.flat_fori(count, body, init, names))


def list_of(leaf: Tensor) -> gj.TensorList:
    rows = gj.TensorList()
    vars(rows)[LIST_LEAF] = leaf
    return rows


def leaf_of(rows: gj.TensorList) -> Tensor:
    return vars(rows)[LIST_LEAF]
