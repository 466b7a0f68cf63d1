"""What variables hold after a call has run out of memory."""

import graphjit as gj
import numpy as np
import pytest

pytestmark = pytest.mark.any_device

HUGE = 2**50


def use_memory(count):
    return gj.cumsum(gj.arange(gj.asarray(count)))[-1]


@pytest.mark.parametrize("size", [(), (1000,)])
def test_an_assignment_that_a_later_one_replaces_is_kept(size):
    v = gj.Variable(np.zeros(size, np.int64))

    @gj.jit
    def f(count):
        v.assign(gj.full(size, 7))
        total = use_memory(count)
        v.assign(gj.full(size, total))

    with pytest.raises(MemoryError, match=r"test_out_of_memory\.py"):
        f(HUGE)
    np.testing.assert_array_equal(v.numpy(), np.full(size, 7))
    f(4)
    np.testing.assert_array_equal(v.numpy(), np.full(size, 6))


def test_a_value_that_is_computed_but_not_yet_assigned_is_not_kept():
    begun, table = gj.Variable(0), gj.Variable(np.zeros((5, 100), np.int64))

    @gj.jit
    def f(counts):
        total = 0
        for i, count in enumerate(counts):
            begun.assign_add(1)
            updated = table.value.at[i].set(i + 1)
            total += use_memory(count)
            table.assign(updated)
        return total

    with pytest.raises(MemoryError):
        f(np.array([3, 300, HUGE, 3]))
    assert begun.value.item() == 3
    np.testing.assert_array_equal(table.numpy(), np.repeat([[1], [2], [0], [0], [0]], 100, axis=1))


def test_the_branch_that_ran_and_a_finished_loop_count():
    v = gj.Variable(np.ones(100, np.float32))

    @gj.jit
    def f(flag, count):
        if flag > 0:
            for _ in gj.range(3):
                v.assign(v * 2)
        else:
            v.assign(-v)
        return use_memory(count)

    for flag, expected in (1, 8), (0, -8):
        with pytest.raises(MemoryError):
            f(flag, HUGE)
        assert set(v.numpy()) == {expected}


def test_a_generator_does_not_repeat_its_draws():
    rng, twin = gj.random.Generator(5), gj.random.Generator(5)
    with pytest.raises(MemoryError):
        gj.jit(lambda count: rng.uniform(()) + use_memory(count))(HUGE)
    twin.uniform(())
    assert rng.uniform(()).item() == twin.uniform(()).item()
