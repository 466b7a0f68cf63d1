"""Each limit of docs/limits.md, at its value and past it; and programs that once grew too fast."""

import functools
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import graphjit as gj
import numpy as np
import pytest

X = np.float32([1, 2, 3])


def repeat(n, step, value):
    return functools.reduce(lambda value, _: step(value), range(n), value)


def listed(depth, leaf, width=1):
    return repeat(depth, lambda part: [part] * width, leaf)


def interpreted(function, *arguments):
    return gj.jit(function, interpret=True)(*arguments)


@pytest.fixture
def deep_python():
    """Python's own limit comes first, at several frames for each level."""
    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(5000)
    yield
    sys.setrecursionlimit(usual)


def test_the_manual_has_the_number_of_each_limit():
    root = Path(__file__).parents[2]
    numbers = re.findall(r'",\s+([\d\']+),', (root / "runtime/Limits.h").read_text())
    stated = re.findall(r"^\|[^|]*\| ([\d,]+) \|", (root / "docs/limits.md").read_text(), re.M)
    assert len(numbers) > 10
    assert {n.replace("'", "") for n in numbers} <= {n.replace(",", "") for n in stated}


def test_a_tensor_has_up_to_64_axes():
    x = np.arange(6, dtype=np.float32).reshape((2,) + (1,) * 62 + (3,))
    np.testing.assert_array_equal(gj.jit(lambda x: x.T * 2)(x), x.T * 2)
    assert gj.asarray(listed(64, 1.0)).ndim == 64


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: gj.zeros((1,) * 65), "more than 64 axes"),
        (lambda: gj.zeros((1,) * 100_000), "more than 64 axes"),
        (lambda: gj.Spec((1,) * 65), "more than 64 axes"),
        (lambda: gj.asarray(listed(65, 1.0)), "more than 64 axes"),
        (lambda: gj.jit(lambda x: x[None])(np.ones((1,) * 64)), "more than 64 axes"),
        (lambda: gj.jit(lambda x: repeat(64, lambda y: y[None], x))(X), "more than 64 axes"),
        (lambda: gj.asarray(range(10**12)), "more than 100000000 items"),
        (lambda: gj.asarray(listed(40, 1.0, 2)), "more than 100000000 items"),
        (lambda: gj.asarray([[1.0], listed(40, 1.0, 2)]), "more than 100000000 items"),
        (lambda: gj.asarray(listed(40, "text", 2)), "more than 100000000 items"),
        (lambda: gj.jit(len)(listed(100_000, X)), "nests more than 200 deep"),
        (lambda: gj.jit(len)(listed(40, X, 2)), "more than 1000000 parts"),
        (lambda: gj.jit(lambda x: listed(40, x, 2))(X), "more than 1000000 parts"),
        (lambda: gj.save_checkpoint("unwritten", listed(40, X, 2)), "more than 1000000 parts"),
        (lambda: gj.jit(len)([gj.asarray(X)] * 100_001), "cannot use more than 100000 tensors"),
        (lambda: gj.jit(lambda x: [x] * 100_001)(X), "cannot return more than 100000 tensors"),
        (lambda: gj.unstack(gj.zeros((10**12, 0))), "more than 10000000 pieces"),
        (lambda: gj.split(gj.zeros(0), 10**12), "more than 10000000 pieces"),
        (lambda: gj.einsum(",".join("a" * 129), *[X] * 129), "more than 128 operands"),
        (lambda: repeat(1000, lambda d: d.take(5), gj.data.range(5)), "more than 1000 stages"),
        (lambda: repeat(40, lambda d: d.zip(d), gj.data.range(5)), "more than 1000 stages"),
    ],
)
def test_refusals_name_the_line_and_the_limit(attempt, message):
    with pytest.raises(gj.ValueError, match=rf"test_limits\.py:\d+: .*{message}"):
        attempt()


def test_what_is_just_within_a_limit_works():
    assert gj.jit(lambda tree: tree, interpret=True)(listed(198, 1.5)) == listed(198, 1.5)
    assert interpreted(lambda *xs: gj.einsum(",".join("a" * 128), *xs), *[X / X] * 128) == 3
    assert [int(i) for i in repeat(999, lambda d: d.take(2), gj.data.range(5))] == [0, 1]


def test_memory_is_refused_before_it_is_touched():
    with pytest.raises(gj.MemoryError, match="cannot allocate 4000000000000 bytes"):
        gj.jit(lambda x: gj.zeros((10**6, 10**6)) + x)(1.0)
    with pytest.raises(gj.MemoryError, match="overflows 64 bits"):
        gj.zeros((2**40, 2**40, 0))


def test_an_endless_loop_ends_at_the_limit_on_ops():
    thousand = gj.jit(lambda x: repeat(1000, gj.negative, x)).trace(X)
    with pytest.raises(gj.ValueError, match="more than 1000000 ops"):
        gj.jit(lambda x: repeat(10**9, thousand, x))(X)


NESTINGS = {
    "cond": lambda inner, x: gj.cond(x[0] > 0, inner, lambda y: y, x),
    "fori_loop": lambda inner, x: gj.fori_loop(0, 1, lambda _, y: inner(y), x),
    "remat": lambda inner, x: gj.remat(inner)(x),
    "jit": lambda inner, x: gj.jit(inner)(x),
}


@pytest.mark.usefixtures("deep_python")
@pytest.mark.parametrize("kind", NESTINGS)
def test_functions_nest_100_deep_on_any_thread(kind):
    def nest(depth):
        return lambda x: NESTINGS[kind](nest(depth - 1), x) if depth else x * x

    with ThreadPoolExecutor() as pool:
        assert pool.submit(gj.jit(nest(100)), X).result().tolist() == [1, 4, 9]
        with pytest.raises(gj.ValueError, match="more than 100 deep"):
            pool.submit(gj.jit(nest(101)), X).result()


def test_a_function_calls_itself_50_deep_under_traced_conditions():
    def count(x, depth):
        if depth > 0:
            if x > 0:
                x = count(x + 1, depth - 1)
        return x

    assert interpreted(lambda x: count(x, 50), 1) == 51
    with pytest.raises(gj.Error, match="calls itself more than 50 deep"):
        interpreted(lambda x: count(x, 51), 1)


def test_text_is_refused_before_it_can_overflow_a_stack():
    def program(aliases=0, rank=0):
        lines = [f'#at{i + 1} = loc("f"(#at{i}))' for i in range(aliases)]
        return f"""#at0 = loc("a.py":1:1) {" ".join(lines)}
            func.func @f(%x: tensor<{"1x" * rank}f32>) {{ return loc(#at{aliases}) }}"""

    gj.Graph.parse(program(aliases=400, rank=64))
    for text, message in [
        (program(aliases=20_000), "brackets nest over 1000 deep"),
        ("module {" * 20_000, "brackets nest over 1000 deep"),
        (program(rank=65), "more than 64 axes"),
        (program(rank=20_000), "more than 264 axes"),
    ]:
        with pytest.raises(gj.ValueError, match=message):
            gj.Graph.parse(text)


# Growth.


def test_the_gradient_of_nested_loops_does_not_multiply_with_their_depth():
    def nest(x, depth):
        if depth == 0:
            return x * 1.1 + gj.sin(x) / 8
        bound = x + 0.1 * depth
        return gj.while_loop(lambda y: y < bound, lambda y: nest(y, depth - 1), x)

    def size(depth):
        return str(gj.jit(gj.grad(lambda x: nest(x, depth))).trace(1.0)).count("\n")

    assert size(12) < 5 * size(6)
    x, f = np.float64(0.3), lambda x: nest(x, 4)
    reverse, forward = gj.jit(lambda x: (gj.grad(f)(x), gj.jvp(f, (x,), (x / x,))[1]))(x)
    assert float(reverse) == pytest.approx(float(forward), rel=1e-12)


def test_the_shape_of_a_carry_may_come_from_a_long_chain_of_shared_sizes():
    def body(x, total):
        size = repeat(100, lambda n: gj.maximum(n, n - 1), gj.asarray(x.shape[0]))
        return total + gj.ones((size,))

    specs = [gj.Spec(["n"])]
    loop = gj.jit(lambda x: gj.fori_loop(0, 2, lambda _, t: body(x, t), 0), input_specs=specs)
    assert loop(X).tolist() == [2, 2, 2]


def test_a_loop_that_is_cut_into_parts_keeps_its_values_and_its_errors():
    trips = gj.Variable(0)

    def trip(i, carry):
        x, first = carry
        trips.assign_add(1)
        x = repeat(10_000, lambda y: y * 3 + first, x)
        gj.check(i < 2, "the third trip")
        return x, first + 1

    run = gj.jit(lambda x, n: gj.fori_loop(0, n, trip, (x, x))[0])
    expected = repeat(10_000, lambda y: (y * 3 + 5) % 2**32, 5)
    assert run(np.uint32(5), 2) == repeat(10_000, lambda y: (y * 3 + 6) % 2**32, expected)
    with pytest.raises(gj.Error, match="the third trip"):
        run(np.uint32(5), 9)
    assert trips.value == 5
