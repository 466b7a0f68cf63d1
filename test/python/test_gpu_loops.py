"""What loops on a GPU cost in launches and waits, and how they fail and stop."""

import re

import graphjit as gj
import numpy as np
import pytest
from gpus import GPU, counted, needs_gpu, simulated
from test_kernels import whole

pytestmark = needs_gpu

SMALL, LARGE = 100, 70000


def on_gpu(*arrays):
    return [gj.asarray(array, device=GPU) for array in arrays]


def cost(function, *arguments):
    """The result, with the launches, copies and waits of the call."""
    with counted() as spent:
        result = gj.jit(function, device=GPU)(*arguments)
    return result, (spent["launches"], spent["copies"], spent["syncs"])


def halve(x):
    while gj.max(x) > 1:
        x = x / 2
    return x


def collatz(n):
    steps = gj.zeros_like(n)
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


@simulated
def test_a_loop_that_fits_one_block_is_one_kernel():
    result, spent = cost(halve, *on_gpu(np.full(SMALL, 2.0**40, np.float32)))
    # The one wait is to learn that the loop was not cancelled.
    assert spent == (1, 0, 1)
    assert (result.numpy() == 1).all()


def test_explain_and_the_profiler_tell_what_shares_a_launch():
    compiled = gj.jit(halve, device=GPU)
    small, large = (compiled.trace(gj.Spec([n], gj.float32)).explain() for n in (SMALL, LARGE))
    assert re.search(r"^ *loop .* \[launch 1\]$", small, re.M)
    assert re.search(r"^ *loop [^[]*$", large, re.M)
    with gj.profile() as profile:
        compiled(np.full(SMALL, 8, np.float32))
    assert sum(entry.runs for entry in profile.entries() if entry.kind != "call") == 1


@simulated
def test_any_other_loop_reads_back_one_flag_a_trip():
    few, more = (cost(halve, *on_gpu(np.full(LARGE, 2.0**n, np.float32)))[1] for n in (1, 3))
    assert np.subtract(more, few)[1:].tolist() == [2, 2]


@simulated
def test_a_counted_loop_does_not_wait_for_its_checks():
    total = gj.Variable(gj.zeros(LARGE, device=GPU))

    def accumulate(table, rows, trips):
        for i in gj.range(trips):
            total.assign_add(table[rows[i]])

    arrays = on_gpu(whole(2, LARGE), np.array([1, 0, 1]))
    (_, few), (_, more) = (cost(accumulate, *arrays, trips) for trips in (1, 3))
    assert few[1:] == more[1:] and few[2] == 1
    np.testing.assert_array_equal(total, np.array([1, 3]) @ whole(2, LARGE))


@simulated
def test_each_thread_runs_its_own_lane():
    starts = np.arange(1, 301)
    result, spent = cost(gj.vmap(collatz), *on_gpu(starts))
    # What comes before the loop is batched as usual, and has a kernel of its own.
    assert spent == (2, 0, 1)
    np.testing.assert_array_equal(result, gj.jit(gj.vmap(collatz))(starts))


@simulated
@pytest.mark.parametrize("width", [3, 200])
def test_a_lane_may_have_buffers(width):
    rows = np.abs(whole(20, width)) * 2 ** np.arange(20, dtype=np.float32)[:, None]
    result, spent = cost(gj.vmap(halve), *on_gpu(rows))
    assert spent == (2, 0, 1)
    np.testing.assert_array_equal(result, gj.jit(gj.vmap(halve))(rows))


@simulated
def test_a_block_shares_out_the_lanes_of_an_inner_map():
    def rounds(starts):
        return gj.fori_loop(0, 5, lambda i, n: gj.vmap(collatz)(n) + 2, starts)

    starts = np.arange(1, 211).reshape(3, 70)
    for function, argument in (rounds, starts[1]), (gj.vmap(rounds), starts):
        result, spent = cost(function, *on_gpu(argument))
        assert spent == (1, 0, 1)
        np.testing.assert_array_equal(result, gj.jit(function)(argument))


@simulated
@pytest.mark.parametrize(("shape", "attempts"), [((150,), 2), ((4, 70), 2)])
def test_lanes_grow_their_own_tapes(shape, attempts):
    def shrink(x):
        while gj.max(x) > 1:
            x = 0.97 * x + 0.001 * gj.tanh(x)
        return gj.sum(x)

    x = np.full(shape, 1.5)
    gradient = gj.vmap(gj.grad(shrink))
    _, short = cost(gradient, *on_gpu(x))
    # This lane needs more memory than it is given at first.
    x[2] = 1e4 if x.ndim == 1 else 5
    result, long = cost(gradient, *on_gpu(x))
    assert (short[2], long[2]) == (2, 1 + attempts)
    np.testing.assert_allclose(result, gj.jit(gradient)(x), rtol=1e-12)


@pytest.mark.parametrize("size", [1, SMALL, LARGE])
def test_a_failure_leaves_variables_as_they_were_at_the_check(size):
    state, steps = gj.Variable(np.zeros(size, np.float32)), gj.Variable(0)

    @gj.jit(device=GPU)
    def walk(table, rows):
        for row in rows:
            steps.assign_add(1)
            state.assign(gj.roll(state, 1) + table[row])

    table = np.ones((4, size), np.float32)
    line = walk.__wrapped__.__code__.co_firstlineno + 4
    with pytest.raises(IndexError, match=rf"py:{line}.*index 1000000000000 is out of range"):
        walk(table, np.array([0, 3, 10**12, 1, -9]))
    assert (steps.value.item(), set(state.numpy())) == (3, {2})
    walk(table, np.array([0, 1, 2, 3, 0]))
    assert (steps.value.item(), set(state.numpy())) == (8, {7})


def test_no_effect_follows_a_failure(capfd):
    @gj.jit(device=GPU)
    def noisy(x):
        gj.print("before")
        gj.check(gj.sum(x) > 0, "nothing in {}", x)
        gj.print("after")

    with pytest.raises(gj.Error, match=r"nothing in \[0, 0, 0\]"):
        noisy(np.zeros(3, np.int32))
    assert capfd.readouterr().out == "before\n"


def test_the_lowest_lane_that_fails_is_reported():
    def chase(links, at):
        while at != 0:
            at = links[at]
        return at

    # Lane 1 fails last, and the lanes after it fail at once.
    links = np.array([0, 2, 3, 77, 99])
    starts = np.array([0, 1, *[4, 0] * 100])
    with pytest.raises(IndexError, match="index 77 is out of range"):
        gj.jit(gj.vmap(chase, in_axes=(None, 0)), device=GPU)(links, starts)


@pytest.mark.parametrize("order", ["forward", "reverse"])
@pytest.mark.parametrize(("failing", "width"), [(0, 1), (130, 1), (2, SMALL)])
def test_endless_lanes_stop_when_a_lower_one_fails(failing, width, order, monkeypatch):
    monkeypatch.setenv("GRAPHJIT_SIM_ORDER", order)

    def chase(links, at, visits):
        while at != 0:
            at, visits = links[at], visits + 1
        return visits

    links = np.array([0, 1, 3, 77])
    starts = np.array([0] * failing + [2] + [1] * 300)
    visits = np.zeros((len(starts), width), np.float32)
    with pytest.raises(IndexError, match="index 77 is out of range"), gj.CancelScope(60):
        gj.jit(gj.vmap(chase, in_axes=(None, 0, 0)), device=GPU)(links, starts, visits)


def test_an_endless_kernel_is_cancelled():
    first, second = gj.Variable(np.zeros(40)), gj.Variable(np.zeros(()))

    def count():
        while second >= 0:
            first.assign_add(1)
            second.assign_add(1)

    def once_more(starts):
        return gj.fori_loop(0, 2, lambda i, n: gj.vmap(collatz)(n), starts)

    starts = [np.arange(6)]
    for endless, arguments in (count, ()), (gj.vmap(collatz), starts), (once_more, starts):
        compiled = gj.jit(endless, device=GPU)
        with pytest.raises(gj.Cancelled), gj.CancelScope(0.2):
            compiled(*arguments)
    assert set(first.numpy()) == {second.value.item()}


def test_a_large_upload_behind_an_endless_kernel_is_cancelled():
    @gj.jit(device=GPU)
    def endless(x, start):
        while gj.sum(x) > 0:
            x = x + 1
        with gj.device("cpu"):
            large = gj.arange(10_000_000, dtype=gj.float32) + start
        return large * x[0]

    with pytest.raises(gj.Cancelled), gj.CancelScope(0.5):
        endless(np.ones(3, np.float32), np.float32(1))


def test_a_list_grows_and_a_while_has_a_gradient():
    x = whole(SMALL) * 1000
    gradient = gj.grad(lambda x: gj.sum(halve(x * x)))
    np.testing.assert_array_equal(gj.jit(gradient, device=GPU)(x), gj.jit(gradient)(x))
