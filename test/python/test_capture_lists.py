"""Lists that grow under a traced condition."""

import types

import graphjit as gj
import pytest
from oracle import assert_matches, assert_refused, plain


def test_list_of_traced_length():
    def f(n):
        holder = types.SimpleNamespace(items=[n])
        items = holder.items
        for i in range(n):
            if i % 3 != 1:
                holder.items.append(items[-1] + i)
        items += [7]
        items[0] = items.pop() + len(items)
        total = 0
        for item in items:
            total = total * 2 + item
        return items, total, isinstance(items, list), 1 if items else 0, *map(len, [items])

    assert_matches(f, 0, 1, 6)


def test_list_filled_by_a_counted_loop_has_a_static_length():
    @gj.jit
    def f(xs):
        doubles = []
        for x in xs:
            doubles.append(x * 2)
        assert gj.stack(doubles).shape == (3,)
        return doubles

    result = f(gj.asarray([1, 2, 3]))
    assert type(result) is list and plain(result) == [2, 4, 6]


def test_python_numbers_in_a_growing_list_stay_python_numbers():
    def f(n):
        t, times, counters = 1.7e9, [], []
        for i in range(n):
            t += 1.0
            times.append(t)
            counters.append(i)
        spread = 0
        for time_ in times:
            spread += time_ - 1.7e9
        times[0] = t + 2
        small = gj.ones((), gj.int8) * counters[-1]
        assert (small.dtype, gj.stack(times).dtype) == (gj.int8, gj.float32)
        return times[-1] - times[0], spread, small, gj.asarray(times, dtype=gj.float64), times

    assert_matches(f, 2, 10)


def test_numbers_in_a_growing_list_take_the_dtype_of_its_tensors():
    def sums(n):
        total, totals = 0, [0]
        for _ in range(n):
            totals.append(total)
            total += gj.asarray(0.1, dtype=gj.float64)
        return totals

    def mixed(n):
        items = [0.5]
        for _ in range(n):
            items.append(n)
        return items

    def too_large(n):
        items = []
        for i in range(n):
            items.append(100 * i)
        return gj.asarray(items, dtype=gj.int8)

    assert_matches(sums, 0, 4)
    assert_refused(mixed, 2, "int64 tensors and numbers of another kind")
    assert_refused(too_large, 3, "does not fit int8")


def test_a_growing_list_is_sliced_reversed_and_joined():
    def f(n):
        path, window = [], []
        for i in range(n):
            path.append(n * i)
            window = window[-2:] + [i]  # noqa: RUF005
        alias, whole = path, [n] + path + path[1:]  # noqa: RUF005
        backwards = gj.stack(path[::-1])
        path.reverse()
        popped = path.pop(0), path.pop(-2), path.pop(n % 2)
        path.extend(path)
        return backwards, whole, window, popped, alias, whole[-2:], whole[:n]

    def drops_the_first(n):
        items = []
        for i in range(n):
            items.append(i)
        items.pop(0)
        return len(items)

    assert_matches(f, 4, 7)
    assert_refused(drops_the_first, 0, "out of range")
    with pytest.raises(gj.TypeError, match=r"stack\(\)\[1:\]"):
        gj.TensorList().append(1)[1:]


def positives(xs):
    kept = []
    for x in xs:
        if x > 0:
            kept.append(x)
    return kept


def test_a_growing_list_comes_straight_from_a_call():
    def f(xs):
        total = gj.sum(gj.stack(positives(xs)))
        both = [xs[0]]
        both.extend(positives(-xs))
        return total, both, bool(positives(xs - 3))

    assert_matches(f, [1.0, -2.0, 3.0], [4.0, 1.0, 0.0])


@pytest.mark.parametrize(
    "use",
    [
        gj.tree_leaves,
        lambda items: gj.tree_map(abs, items),
        lambda items: gj.scan(lambda carry, x: (carry, x), 0.0, items),
        gj.vmap(abs),
        gj.jit(lambda items: gj.tree_leaves({"a": items})),
    ],
)
def test_a_growing_list_is_not_taken_for_one_leaf(use):
    assert_refused(lambda xs: use(positives(xs)), [1.0, -2.0], "is no tree")


def test_built_ins_reduce_a_growing_list():
    def f(xs):
        kept = positives(xs)
        flags = any(kept[1:]), all(kept)
        return sum(kept), sum(kept, 0.5), *flags, max(kept[-2:]), min(kept)

    assert_matches(f, [3.0, -2.0, 1.0, 2.0], [-1.0, -2.0, -3.0, 4.0], [-1.0] * 4)


def test_a_loop_goes_through_a_list_that_it_will_start():
    def primes(n):
        found = []
        for k in range(2, n):
            for p in found:
                if k % p == 0:
                    break
            else:
                found.append(k)
        return found

    assert_matches(primes, 20, 3)


def test_a_list_is_changed_on_one_path_and_replaced_on_the_other():
    def longest_run(xs):
        run, best = [], 0
        for x in xs:
            if x > 0:
                run.append(x)
            else:
                run = []
            best = max(best, len(run))
        return best

    assert_matches(longest_run, [1, 0, 1, 1, 0], [0, 0, 0, 0, 0], [0, 1, 1, 1, 1])


def test_lanes_share_a_growing_list():
    def f(xs):
        return gj.vmap(lambda x, items: x * items[-1], in_axes=(0, None))(xs, positives(xs))

    assert plain(gj.jit(f)(gj.asarray([3.0, -2.0]))) == [9, -6]


def test_tensor_list_is_carried():
    @gj.jit
    def f(n):
        squares = gj.TensorList()
        for i in range(n):
            if i != 2:
                squares.append(i * i)
        return squares.stack()

    assert plain(f(gj.asarray(4))) == [0, 1, 9]


def test_a_list_may_override_extend():
    class Doubling(list):
        def extend(self, items):
            super().extend([2 * item for item in items])

    def f(x):
        items = Doubling()
        items.extend([x])
        return items[0]

    assert_matches(f, 1)
