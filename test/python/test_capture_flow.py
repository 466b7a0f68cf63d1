"""Branches, loops and jumps give what Python gives."""

import contextlib
import itertools
import math
import string
import warnings
from pathlib import Path

import graphjit as gj
import numpy as np
import pytest
from oracle import assert_matches, assert_refused, plain

pytestmark = pytest.mark.any_device


def test_elif_chain():
    def f(x):
        if x < 0:
            y = -x
        elif x == 0:
            y = x + 100
        elif x < 10:
            y = 7
        else:
            y = x * 2
        return y

    assert_matches(f, -3, 0, 4, 50)


def test_plain_conditions_stay_plain():
    def f(x):
        words, kind = [], "none"
        for word in ("a", "bb", "stop", "c"):
            if word == "stop":
                kind = "stopped"
                break
            words.append(word)
        return x * len("".join(words) + kind)

    assert_matches(f, 2)


def test_loop_becomes_traced_after_plain_trips():
    def f(x):
        count = total = 0
        while total < 20:
            count += 1
            total += x if count > 2 else 1
        return count, total

    assert_matches(f, 1, 7, 100)


def test_jumps_in_nested_loops():
    def f(n):
        total = 0
        for i in range(n):
            if i == 2:
                continue
            for j in range(i):
                if j * i > 11:
                    break
                if total > 60:
                    return -total
                total += j + 1
            else:
                total += 2
                continue
            total += 10
        return total

    assert_matches(f, 0, 1, 4, 6, 12)


def test_else_of_an_inner_loop_breaks_the_outer():
    def f(n):
        while n < 30:
            n += 1
            for divisor in range(2, n):
                if n % divisor == 0:
                    break
            else:
                break
        else:
            n = -1
        return n

    assert_matches(f, 7, 23, 29)


def test_endless_loop_left_by_return():
    def f(x):
        steps = 0
        while True:
            if x == 1:
                return steps, x
            x = x // 2 if x % 2 == 0 else 3 * x + 1
            steps += 1

    assert_matches(f, 1, 6, 27)


def test_ranges():
    def f(start, stop, step):
        total = 0
        for i in range(start, stop, step):
            total = total * 3 + i
        for i in reversed(range(stop)):
            total = total * 2 - i
        return total

    assert_matches(f, (0, 7, 3), (9, 2, -2), (5, 5, 1), (5, -2, 1), (1, 4, 0))


def test_rows_enumerate_and_zip():
    def f(xs, n):
        total = 0
        for i, (x, k) in enumerate(zip(xs, range(n), strict=False), 1):
            total += i * x * k
        for weight, x in zip([3, 5], xs, strict=False):
            total += weight * x
        return total

    assert_matches(f, ([4, 1, 6], 2), ([4, 1, 6], 9), ([4, 1, 6], 0))


def test_short_tensor_is_unrolled_if_its_loop_cannot_be_a_node():
    def f(xs):
        steps, total = [abs, lambda v: v * v, lambda v: -v], 0
        for i, x in enumerate(xs):
            total += steps[i](x)
        return total

    assert_matches(f, [1, 10, 100])


def test_traced_index_into_python_containers():
    table = np.array([[3, 1], [4, 1], [5, 9]])

    def f(n):
        counts, halves = [0, 0, 0], (0.5, 1, 1.5)
        for i in range(n):
            counts[i * i % 3 - 1] += table[i % 3, 0]
        counts[n - 3] = 7
        return counts, halves[n % 3]

    assert_matches(f, 0, 5, 6)


def test_traced_break_out_of_plain_sequences():
    def f(x):
        for scale in [2, 3, 5]:
            if x > 10:
                break
            x *= scale
        for i in range(10**9):
            if i * i > x:
                break
        for j in itertools.count(3, 2):
            if j > x:
                break
        return x, scale, i, j

    assert_matches(f, 1, 4, 50)


def test_kind_of_node():
    def counted(n):
        for _ in range(n):
            if n % 2 == 0:
                continue
            n += 1
        return n

    def early(n):
        for i in range(n):
            if i * i > n:
                break
        return i

    text = str(gj.jit(counted).trace(gj.asarray(3)))
    assert "graph.scan" in text and "graph.while" not in text
    assert "graph.while" in str(gj.jit(early).trace(gj.asarray(3)))


def test_variable_unbound_on_some_paths():
    def f(x):
        if x > 0:
            y = x
        if x > 5:
            del x
        elif x < -5:
            return 0
        return y + x

    assert_matches(f, 3, -9, -1, 8)


def test_value_of_the_previous_trip():
    def f(n):
        total, last = 0, None
        for i in range(n):
            if i > 0:
                total += previous * (i - last)  # noqa: F821
            previous, last = i * i, i  # noqa: F841
        return total

    assert_matches(f, 0, 1, 5)


def test_none_until_a_value_is_found():
    def f(xs):
        best = None
        for x in xs:
            if x > 0 and (best is None or x < best):
                best = x
        return -1 if best is None else best

    assert_matches(f, [5, -2, 3, 4], [-1, -2, -3, 0])


def test_helper_may_return_none():
    def first_above(xs, limit):
        for x in xs:
            if x > limit:
                return x

    def f(xs):
        found = first_above(xs, 3)
        return 0 if found is None else found

    assert_matches(f, [1, 5, 9], [1, 2, 3])


def test_temporaries_may_differ_in_type():
    def f(xs):
        if xs[0] > 0:
            scratch, label = xs * 2, "vector"
            y = scratch[1]
        else:
            scratch, label = xs[1] > 0, ["flag"]  # noqa: F841
            y = 1 if scratch else 0
        return y

    assert_matches(f, [1, 2], [-1, 2], [-1, -2])


def test_short_circuits_guard_their_right_side():
    def f(xs, i):
        inside = 0 <= i < 3 and xs[i] > 1
        return inside, not inside or i > 1, i and 12 // i, i or 7, i in (1, 5), i not in [2]

    assert_matches(f, *[([1, 2, 3], i) for i in (0, 1, 2, 5, -9)])


def test_chained_comparison_evaluates_its_middle_once():
    def f(x):
        calls = 0

        def middle():
            nonlocal calls
            calls += 1
            return x

        return 1 < middle() < middle() + 1 < 9, calls

    assert_matches(f, 0, 3, 20)


def test_assignment_expression_in_a_condition():
    def f(x):
        while (half := x // 2) > 3:
            x = half
        return x, half

    assert_matches(f, 2, 100)


def test_builtins():
    def f(xs, x):
        flags = [x > 0, x > 2]
        return min(x, 2), max([xs[0], x, 1]), any(flags), all(flags), int(x * 1.5), bool(x)

    assert_matches(f, ([2.0], 3.0), ([-4.0], -1.0), ([0.0], 0.0))


def test_finally_and_with_see_jumps():
    def f(n):
        log = {"closed": 0, "else": 0}

        @contextlib.contextmanager
        def opened():
            yield
            log["closed"] += 100

        for i in range(n):
            try:
                with opened():
                    if i == 1:
                        continue
                    if i == 3:
                        break
            except KeyError:
                pass
            else:
                log["else"] += 1
            finally:
                if i != 2:
                    log["closed"] += 1
        return log

    assert_matches(f, 0, 2, 3, 9)


def test_exception_handled_inside_a_branch():
    def f(x):
        if x > 0:
            try:
                x += {"a": 1}["b"]
            except KeyError:
                x += 10
        return x

    assert_matches(f, 1, -1)


class OutOfPatienceError(RuntimeError):
    def __init__(self, limit, hint):
        super().__init__(f"{limit} trips; {hint}")


def test_raise_and_assert_happen_at_run_time():
    def f(x):
        assert x != 13, f"unlucky {x}"
        if x < 0:
            raise ValueError(f"{{x}} is {x}")
        for i in range(x):
            if i * i == x:
                return i
        raise OutOfPatienceError(3, "give up")

    assert_matches(f, 9, 13, -2, 8, 16)
    with pytest.raises(gj.Error, match=r"\{x\} is -2"):
        gj.jit(f)(gj.asarray(-2))


def test_print_happens_on_each_trip(capfd):
    @gj.jit
    def f(n):
        for i in range(n):
            label = f"{{trip}} {i:02d}"
            print(label, "of " + str(n))
        return n

    f(gj.asarray(2))
    assert capfd.readouterr().out == "{trip} 00 of 2\n{trip} 01 of 2\n"


# ruff: disable[UP031, UP032]
def test_each_way_to_format_prints_what_python_prints(capfd):
    def f(i, t):
        print(t, f"{t:.3f}", repr(t), [i, "a", t], (i,))
        print("loss %.3f" % t, "{%s} %+05d%% %-4i|%x %s %d" % (i, i, i, i, "a", t))
        print("%(i)3s %(name)r" % {"i": i, "name": "a"}, "%.e" % t)
        print("{:.3f} {{}} {:{}d}".format(t, i, 4), "{1} {0[0]} {k!r}".format([i], 2, k="a"))
        print("{i}".format_map({"i": i}), ", ".join(map(str, (i, 1))), str.format("{}", i))
        name = "layer%d"
        name %= i
        print(name, [(i, [t])], "%s" % [i])
        times = []
        for _ in range(i % 4):
            print(times)
            times.append(t)

    f(26, 1700000077.5)
    expected = capfd.readouterr().out
    gj.jit(f)(26, 1700000077.5)
    assert capfd.readouterr().out == expected


def formatted_in_place(i):
    name = "layer%s"
    name %= i
    return name


@pytest.mark.parametrize(
    "name",
    [
        lambda i: "layer{}".format(i),
        lambda i: "layer%s" % i,
        lambda i: "layer%d" % (i,),
        lambda i: "layer%s" % [i],
        lambda i: repr(i),
        lambda i: str({"layer": i}),
        lambda i: f"{i}".zfill(2),
        lambda i: Path("layers") / str(i),
        lambda i: string.Template("layer$i").substitute(i=i),
        formatted_in_place,
    ],
)
def test_a_string_with_a_traced_value_is_no_key(name):
    assert_refused(lambda i: {"layer0": 1.0}.get(name(i), 0.0), 0, "can only be printed")


def test_a_checkpoint_is_saved_under_a_formatted_path(tmp_path):
    @gj.jit
    def f(n):
        for i in range(n):
            gj.save_checkpoint(f"{tmp_path}/a-{i:02d}", {"i": i})
            gj.save_checkpoint("{}/b-{}".format(tmp_path, i), {"i": i})

    f(2)
    saved = {path.name: plain(gj.load_checkpoint(path)["i"]) for path in tmp_path.iterdir()}
    assert saved == {"a-00": 0, "a-01": 1, "b-0": 0, "b-1": 1}
    assert_refused(lambda i: gj.save_checkpoint(f"{tmp_path}/{ {'i': i} }", i), 0, "value itself")


def test_a_conversion_of_a_traced_value_takes_no_format():
    assert_refused(lambda x: print(f"{x!s:.4}"), 3.14159, "drop one")


# ruff: enable[UP031, UP032]


def test_long_unrolling_warns_and_graph_range_does_not():
    def repeat(make_range):
        def f(x):
            for _ in make_range(600):
                x = x + 1
            return x

        return plain(gj.jit(f)(gj.asarray(0)))

    with pytest.warns(UserWarning, match="gj.range") as caught:
        assert repeat(range) == 600
    assert caught[0].filename == __file__
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert repeat(gj.range) == 600


def two_strings(x):
    mode = "up" if x > 0 else "down"
    return len(mode)


def two_structures(x):
    if x > 0:
        return x, x
    return x


def identity_of_a_flag(x):
    flag = False
    if x > 0:
        flag = True
    return 1 if flag is True else 2


def recursion(x):
    return x if x < 2 else recursion(x - 1) + recursion(x - 2)


def comprehension(n):
    return [i + 1 for i in range(n)]


def break_from_a_generator(x):
    for i in (k for k in range(5)):
        if i > x:
            break
    return i


def key_from_a_tensor(x):
    return {"k3": 1}.get(f"k{x}", 0)


def sum_of_flags(x):
    return (not x) + (not x)


def pattern(x):
    match x > 0:
        case True:
            return 1
    return 0


def hidden_by_a_handler(x):
    try:
        return two_strings(x)
    except Exception:
        return 0


def hidden_by_a_context(x):
    with contextlib.suppress(Exception):
        x = two_strings(x)
    return x


@pytest.mark.parametrize(
    ("function", "text"),
    [
        (two_strings, "'up' on one path"),
        (two_structures, "`the result` is a sequence of 2"),
        (identity_of_a_flag, "`is` cannot tell"),
        (recursion, "calls itself"),
        (comprehension, "only a `for` statement"),
        (break_from_a_generator, "from an iterator"),
        (pattern, "`match`"),
        (key_from_a_tensor, "only be printed"),
        (sum_of_flags, "sum of two flags"),
        (hidden_by_a_handler, "'up' on one path"),
        (hidden_by_a_context, "'up' on one path"),
    ],
)
def test_refusals(function, text):
    assert_refused(function, 3, text)


def test_truth_of_a_vector_is_refused():
    assert_refused(lambda xs: 1 if xs > 0 else 2, [1, 2], "gj.any")


def test_handler_cannot_take_the_error_of_one_arm_for_both():
    def f(x):
        try:
            if x > 0:
                x = {}["missing"]
        except KeyError:
            return -1
        return x

    with pytest.raises(KeyError):
        gj.jit(f)(gj.asarray(-5))


def least(xs):
    best = math.inf
    for x in xs:
        if x > 0:
            best = min(best, x)
    return best


def stored(xs):
    distances = [math.inf] * 2
    distances[xs[0] % 2] = xs[1]
    return distances


@pytest.mark.parametrize("f", [least, stored, lambda xs: [xs[1], 0.5][xs[0] % 2]])
def test_a_choice_between_an_integer_tensor_and_a_float_is_exact_or_raises(f):
    assert_matches(f, [4, 2**24])
    assert_refused(f, [4, 2**24 + 1], "16777217 is among floats")
    assert_refused(f, [4, 2**63 - 1], "float32 would round it")


def test_min_and_max_take_numbers_of_either_kind():
    def f(xs):
        return xs.sum() / max((xs > 0).sum(), 1.0), max(xs[0], 0), min(xs[0], math.inf)

    assert_matches(f, [-1.5, 2.5, 2], [-1, -2, -3])


def test_a_for_sees_what_it_does_to_its_list_or_is_refused():
    def positives(xs):
        found = []
        for x in xs:
            if x > 0:
                found.append(x)
        return found

    def search(start, is_copied=False):
        def f(xs):
            queue, total = start(xs), 0.0
            for _, x in enumerate(list(queue) if is_copied else queue):
                total += x
                if x > 1:
                    queue.append(x / 2)
            return total

        return f

    def backwards(xs):
        items = [xs[0], xs[1], xs[1]]
        for i, x in enumerate(reversed(items)):
            items[1 - i] += x
        return items

    for start in positives, lambda xs: [xs[0]]:
        assert_refused(search(start), [3.0, -1.0], "changes the list that it goes through")
        assert_matches(search(start, is_copied=True), [3.0, -1.0])
    assert_matches(backwards, [3.0, -1.0])


def test_a_warning_or_an_error_of_the_trace_shows_the_types_of_its_values():
    def f(x):
        warnings.warn(f"got {x:.2f}", stacklevel=1)
        raise KeyError(f"{{bad}} {x.shape}, {x}")

    with pytest.warns(UserWarning, match="got <traced") as caught, pytest.raises(KeyError) as error:
        gj.jit(f)(gj.ones(2))
    assert caught[0].filename == __file__
    assert str(error.value.args[0]) == "{bad} (2,), <traced float32[2]>"


def test_what_python_computes_from_a_dynamic_size_is_a_size():
    def f(x):
        n = len(x)
        sizes = n, -n % 4, min(n, 3), max(2, n), abs(2 - n), int(n), *divmod(n, 2)
        return [gj.arange(size) for size in sizes]

    compiled = gj.jit(f, input_specs=[gj.Spec(("n",), gj.float32)])
    for x in gj.ones(1), gj.ones(6):
        assert plain(compiled(x)) == plain(f(x))
    with pytest.raises(gj.TypeError, match="static_argnames"):
        gj.jit(lambda k: gj.ones(min(-k, 3)))(-2)


def test_in_looks_through_ranges_tensors_and_growing_lists():
    def f(x, n):
        seen = []
        for i in range(n):
            if i * i % 5 not in seen:
                seen.append(i * i % 5)
        ranges = range(3), range(1, 1000, 3), range(4, -2, -2), range(n), range(n, 0, -n)
        found = [x in numbers for numbers in ranges]
        return found, 2 in range(n), x in np.arange(2), 4 in gj.stack([n, n]), seen

    assert_matches(f, *itertools.product([-2, 0, 1, 3, 4, 2.0, 2.5, np.int8(4)], [1, 4]))


def test_an_update_in_place_reads_what_nothing_else_does():
    def f(x):
        steps, seen, signs = 0, [], 0
        while x > 1:
            x = x / 2
            steps += 1
            seen += [x]
        if x < 0:
            signs = 1
        signs *= 2
        return x

    assert_matches(f, 5.0, -1.0)


def test_a_loop_that_is_known_to_make_no_trip_types_its_carries():
    def f(rows):
        by_rows = by_index = count = 0
        last, name = None, "none"
        for row in rows:
            by_rows += row
            last, name, count = row, "some", count + 1
        assert (last, name, gj.ones(count).shape) == (None, "none", (0,))
        for i in gj.range(0):
            by_index += gj.ones(2) * i
        for i in gj.range(len(rows)):
            by_rows += rows[i]
        return by_rows, by_index

    assert plain(gj.jit(f)(gj.ones((0, 3)))) == [[0, 0, 0], [0, 0]]


def test_a_warning_in_a_node_is_given_by_the_run():
    @gj.jit
    def f(residual):
        if residual > 1:
            warnings.warn(f"stopped at {residual}", RuntimeWarning, stacklevel=1)

    with warnings.catch_warnings(action="error"):
        f(0)
    with pytest.warns(RuntimeWarning, match="stopped at 2") as caught:
        f(2)
    assert caught[0].filename == __file__


def test_math_and_round_take_traced_scalars():
    def f(x, n):
        exact = math.floor(x), math.ceil(n), round(x), math.isinf(x), math.copysign(2, -x)
        return *exact, round(1000 * math.hypot(math.sqrt(x), math.log(n)))

    assert gj.jit(lambda n: math.floor(n))(gj.asarray(2**53 + 1)) == 2**53 + 1
    assert_matches(f, (2.5, 3), (3.5, 1), (-1.0, 3), (1.0, 0))


def test_a_loop_that_may_have_broken_ends_with_a_condition_that_is_known_to_fail():
    def f(n):
        waiting = [n]
        while waiting:
            if waiting.pop() == 2:
                break
        return n

    assert_matches(f, 2, 3)


def test_built_ins_read_a_variable():
    v = gj.Variable(3)
    f = gj.jit(lambda n: (min(v, 10), max(n, v), v in (1, 3), v in range(3), bool(v)))
    assert plain(f(1)) == [3, 3, True, False, True]
    v.assign(0)
    assert plain(f(1)) == [0, 1, False, True, False]


def test_a_condition_inside_a_built_in_is_refused():
    assert_refused(lambda i: [5, 1].index(i), 1, "inside built-ins")
    assert_refused(lambda xs: sorted(xs), [2, 1], "gj.sort")
    assert_refused(lambda xs: any(x > 1 for x in xs), [2, 1], "`all` a list")
