"""The Python state that callbacks read and change."""

import types

import graphjit as gj
from oracle import plain


def test_a_log_that_only_callbacks_append_to_is_not_guarded():
    first, second, counted = [], types.SimpleNamespace(rows=[]), []

    def log(x):
        gj.callback(first.append, None, x)
        gj.callback(lambda y: second.rows.append(y), None, x)

    def count(x):
        gj.callback(counted.append, None, x)
        return len(counted)

    f, g = gj.jit(log), gj.jit(count)
    assert [(f(i), g(i))[1] for i in range(3)] == [0, 1, 2]
    assert (plain(first), plain(second.rows), f.compile_count) == ([0, 1, 2], [0, 1, 2], 1)
    first = []
    f(3)
    assert plain(first) == [3]


def test_a_callback_sees_its_closure_as_it_was_at_the_call():
    calls = 0

    def f(x):
        def add(y):
            nonlocal calls
            calls += 1
            return y + k

        for k in range(3):  # noqa: B007
            x = gj.callback(add, gj.Spec((), gj.int64), x)
        return x

    assert (f(0), gj.jit(f)(0), calls) == (3, 3, 6)


def test_callbacks_share_a_variable_of_the_trace():
    seen = []

    @gj.jit
    def f(xs):
        for x in xs:
            held = 0

            def hold(y):
                nonlocal held
                held = int(y)

            gj.callback(hold, None, x)
            gj.callback(lambda: seen.append(held), None)  # noqa: B023

    f(gj.asarray([1, 2]))
    assert seen == [1, 2]


def test_a_list_of_a_module_is_no_log():
    class Net(gj.nn.Module):
        def __init__(self):
            self.weights = []

        def add(self, value):
            self.weights.append(gj.Variable(value))

    net = Net()
    f = gj.jit(lambda: gj.add(0.0, sum(net.parameters().values())))
    for value, total in (1.0, 1), (2.0, 3):
        net.add(value)
        assert f() == total
