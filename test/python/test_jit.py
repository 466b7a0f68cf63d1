"""The cache, trees as arguments, and graphs."""

import dataclasses
import gc
import inspect
import warnings
import weakref
from collections import OrderedDict, defaultdict
from typing import Any, NamedTuple

import graphjit as gj
import numpy as np
import pytest

ONES = gj.asarray([1.0, 1.0])


def test_numbers_are_inputs_and_booleans_are_constants() -> None:
    f = gj.jit(lambda x, a, negate: -x * a if negate else x * a)
    assert [f(ONES, a, False)[0] for a in (2.0, 3.0)] == [2, 3]
    assert f(np.ones(2, np.float32), negate=False, a=4.0)[0] == 4
    assert f.compile_count == 1
    assert f(ONES, 2.0, True)[0] == -2
    assert f(gj.ones(3), 2.0, True).shape == (3,)
    assert f.compile_count == 3


def test_static_arguments_differ_in_type_and_sign() -> None:
    f = gj.jit(lambda key: repr(key), static_argnames="key")
    keys = [1, 1.0, True, 0.0, -0.0, (1,), (1.0,)]
    assert [f(key) for key in keys + keys] == [repr(key) for key in keys + keys]
    assert f.compile_count == len(keys)


def test_a_static_list_may_change_between_calls() -> None:
    f = gj.jit(lambda *, shape: gj.zeros(shape), static_argnames=["shape"])
    shape = [1]
    assert f(shape=shape).shape == (1,)
    shape.append(2)
    assert f(shape=shape).shape == (1, 2)


def test_a_default_is_a_plain_value() -> None:
    def total(x: Any, axis: int = 0) -> Any:
        """Doc."""
        return gj.sum(x, axis=axis)

    f = gj.jit(total)
    assert f(ONES) == 2
    assert (f.__name__, f.__doc__) == ("total", "Doc.")
    assert inspect.signature(f) == inspect.signature(total)
    with pytest.raises(gj.TypeError, match="static_argnames"):
        f(ONES, 0)


class Point(NamedTuple):
    x: Any
    y: Any


@dataclasses.dataclass(frozen=True, slots=True)
class Layer:
    weight: Any
    width: int = dataclasses.field(metadata={"static": True})

    def __post_init__(self) -> None:
        assert isinstance(self.weight, float)


def test_trees_keep_their_types_and_order() -> None:
    tree = {
        "z": [Point(1, None), "text"],
        "a": (Layer(2.0, 3), OrderedDict(b=4, a=5), defaultdict(int, c=6)),
    }
    same = gj.jit(lambda tree: tree)(tree)
    assert same == tree
    assert list(same) == ["z", "a"]
    assert [type(part) for part in (same["z"][0], *same["a"])] == [
        type(part) for part in (tree["z"][0], *tree["a"])
    ]
    assert isinstance(same["a"][0].weight, gj.Tensor)
    assert type(same["a"][0].width) is int
    assert same["a"][2]["missing"] == 0


def test_stores_into_arguments_reach_the_caller() -> None:
    @dataclasses.dataclass
    class Counter:
        count: Any

    @gj.jit
    def f(state: dict[str, Any], counter: Counter) -> Any:
        state["log"][0] = state["total"] = state["total"] + counter.count
        counter.count += 1
        return state["total"] * 10

    log, untouched = [0], np.zeros(1)
    state, counter = {"total": 0, "log": log, "other": untouched}, Counter(1)
    assert [f(state, counter) for _ in range(3)] == [10, 30, 60]
    assert (state["total"], log, counter.count, f.compile_count) == (6, [6], 4, 1)
    assert state["other"] is untouched
    with pytest.raises(gj.ValueError, match="given twice"):
        f({"total": 0, "log": log, "other": log}, counter)


class Scaler:
    def __init__(self, scale: float) -> None:
        self.scale = scale

    @gj.jit
    def apply(self, x: Any) -> Any:
        return x * self.scale


def test_methods_see_their_own_attributes() -> None:
    two, three = Scaler(2), Scaler(3)
    assert (two.apply(1.0), three.apply(1.0), two.apply(x=2.0)) == (2, 3, 4)
    assert two.apply.compile_count == 2
    two.scale = 5
    assert two.apply(1.0) == 5
    assert two.apply.trace(ONES)(x=ONES).tolist() == [5, 5]


def test_recompiling_warns_once_and_names_the_argument() -> None:
    f = gj.jit(lambda x, batch: x)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for n in range(10):
            f(ONES, {"rows": np.zeros(n, np.int8)})
    [warning] = caught
    assert (warning.category, warning.filename) == (gj.RecompileWarning, __file__)
    assert "`batch['rows']` was int8[6] and is now int8[7]" in str(warning.message)


def test_recompiling_names_the_captured_value() -> None:
    scale = 0
    f = gj.jit(lambda x: x * scale)
    with pytest.warns(gj.RecompileWarning, match="scale"):
        for scale in range(8):
            assert f(1) == scale


def test_a_function_in_a_cycle_is_collected() -> None:
    class Owner:
        def __init__(self) -> None:
            self.scale = 2
            self.f = gj.jit(lambda owner, x: x * owner.scale)

    owner = Owner()
    assert owner.f(owner, 1) == 2
    alive = weakref.ref(owner)
    del owner
    gc.collect()
    assert alive() is None


def test_named_sizes_compile_once() -> None:
    @gj.jit(input_specs=[gj.Spec(("n",), gj.float32), gj.Spec(("n",), gj.float32)])
    def f(x: Any, y: Any) -> Any:
        return gj.ones(2 * x.shape[0] + 1) * gj.sum(x * y) / x.size

    assert [f(gj.ones(n), y=gj.ones(n)).tolist() for n in (1, 2)] == [[1] * 3, [1] * 5]
    assert f.compile_count == 1
    with pytest.raises(gj.ValueError, match="`n` is 1"):
        f(gj.ones(1), gj.ones(2))


def test_a_graph_is_called_pruned_frozen_and_parsed() -> None:
    bias = gj.Variable(1.0)

    @gj.jit(static_argnames="power")
    def f(inputs: dict[str, Any], power: int) -> Any:
        hidden = gj.name(inputs["x"] - inputs["y"], "hidden")
        return {"out": gj.name(hidden**power + bias, "out")}

    graph = f.trace({"x": gj.Spec(("n",)), "y": 1.0}, 2)
    x = gj.asarray([3.0])
    for arguments in ({"x": x, "y": 1.0}, 2), ({"y": 1.0, "x": x},), (x, 1.0):
        assert graph(*arguments) == {"out": 5}
    with pytest.raises(gj.TypeError, match="`power` is 3"):
        graph({"x": x, "y": 1.0}, 3)
    assert graph.prune(fetches=["hidden", "out"])(x, 1.0) == (2, 5)
    assert graph.prune(feeds=["hidden"], fetches="out")(x) == 10
    assert gj.grad(lambda x: graph(x, 1.0)["out"][0])(x) == 4
    assert graph.variables()[0] is bias
    frozen = graph.freeze()
    bias.assign(2)
    assert (frozen(x, 1.0), graph(x, 1.0)) == ({"out": 5}, {"out": 6})
    assert gj.Graph.parse(str(frozen))(x, np.float64(1)) == (5,)
    assert graph.to_dot().startswith("digraph")
    assert f.compile_count == 0


def test_a_weak_result_keeps_its_64_bits_on_the_way_out():
    result = gj.jit(lambda t: t + 1)(1e8)
    assert result.item() == result.tolist() == np.asarray(result, np.float64) == 100_000_001


def test_tree_map_pairs_leaves_by_key_and_captures_its_function():
    def clipped_step(parameter, gradient):
        if gradient > 1:
            gradient = 1.0
        return parameter - gradient

    def update(parameters, gradients):
        return gj.tree_map(clipped_step, parameters, gradients)

    for run in update, gj.jit(update):
        new = run({"w": [5.0, None], "b": gj.asarray(3.0)}, {"b": 0.5, "w": [9.0, None]})
        assert new == {"w": [4, None], "b": 2.5}
    variable = gj.Variable(1.0)
    assert gj.tree_leaves({"state": (variable, None)})[0] is variable
    with pytest.raises(gj.TypeError, match=r"`tree\[0\]` is a module"):
        gj.tree_map(abs, [gj.nn.LayerNorm(2)])
