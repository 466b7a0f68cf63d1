"""Bad input gets an error of the right class, with the user's line."""

import dataclasses
import math
from typing import Any

import graphjit as gj
import numpy as np
import pytest

X = gj.asarray([1.0, 2.0])
CYCLE: list[Any] = []
CYCLE.append(CYCLE)
Pair = dataclasses.make_dataclass("Pair", ["left", "right"])


def grow(items: list[int], n: int) -> None:
    for i in range(n):
        items.append(i)


# Each case is on one line, which the message must name.
CASES: list[tuple[Any, type[Exception], str]] = [
    (lambda: X + gj.ones(3), ValueError, "add"),
    (lambda: X[2], IndexError, "2"),
    (lambda: gj.jit(lambda x, i: x[i])(X, 5), IndexError, "5"),
    (lambda: gj.jit(lambda n: 1 // n)(0), ZeroDivisionError, "zero"),
    (lambda: gj.jit(lambda x: gj.check(x > 1, "{} is low", x))(0), gj.Error, "0 is low"),
    (lambda: gj.sum(X, axis=X), TypeError, "sum: expected an integer scalar"),
    (lambda: gj.max(X, 0.0), TypeError, "as the axis, not 0.0; .* maximum"),
    (lambda: gj.average(gj.ones((2, 2)), weights=X), ValueError, "name the axis"),
    (lambda: gj.jit(gj.quantile)(X, 95), ValueError, "q is 95"),
    (lambda: gj.nn.attention(X[None], X[:, None], X[None]), ValueError, r"\(1, 2\), \(2, 1\) and"),
    (lambda: gj.tree_map(gj.add, [X], (X, X)), TypeError, "differ in structure"),
    (lambda: gj.data.from_generator(iter([1]), gj.Spec([])), TypeError, "without calling it"),
    (lambda: list(gj.data.from_generator(lambda: [X], gj.Spec([3]))), ValueError, "from_generator"),
    (lambda: gj.vmap(lambda r: r[r > 1])(X[:, None]), ValueError, "two lanes give sizes 0 and 1"),
    (lambda: gj.exp(object()), TypeError, "exp: expected a tensor"),
    (lambda: gj.zeros(2, "complex64"), TypeError, "not complex64"),
    (lambda: gj.zeros(2, "float33"), TypeError, "expected a dtype"),
    (lambda: gj.zeros(2**62), MemoryError, "zeros"),
    (lambda: gj.asarray(np.array([1j])), TypeError, "not complex128"),
    (lambda: gj.asarray(np.ma.masked_array([1])), TypeError, "mask"),
    (lambda: gj.asarray([[1], [1, 2]]), ValueError, "differ in shape"),
    (lambda: gj.asarray(2**64), ValueError, "does not fit"),
    (lambda: gj.asarray([300], gj.int8), ValueError, "300"),
    (lambda: gj.asarray(CYCLE), ValueError, "contains itself"),
    (lambda: gj.jit(len)(CYCLE), ValueError, "contains itself"),
    (lambda: gj.jit(len)({1}), TypeError, "not hashable"),
    (lambda: gj.jit(lambda x: x, static_argnames="x")(X), TypeError, "must be hashable"),
    (lambda: gj.jit(lambda x: x, static_argnames="y"), ValueError, r"\['y'\]"),
    (lambda: gj.jit(lambda n: gj.zeros(n))(2), TypeError, "static_argnames"),
    (lambda: gj.jit(lambda x: np.asarray(x))(X), TypeError, "gj.callback"),
    (lambda: gj.jit(lambda x: x[0].item())(X), TypeError, "no value yet"),
    (lambda: gj.jit(lambda n: [0] * n)(2), TypeError, "list it in static_argnames"),
    (lambda: gj.jit(grow)([], 3), TypeError, "return a new list"),
    (lambda: gj.Tensor.__new__(gj.Tensor) + 1, TypeError, "never initialised"),
    (lambda: gj.Variable("a"), TypeError, "booleans or numbers"),
    (lambda: gj.device("cuda:7"), ValueError, "cuda:7"),
    (lambda: gj.sum(gj.ones((2, 2)), axis=(0, True)), TypeError, "as the axis"),
    (lambda: gj.random.Generator(0).bernoulli(3), ValueError, "from 0 to 1"),
    (lambda: bool(X), ValueError, "gj.any"),
    (lambda: len(X[0]), TypeError, "scalar"),
    (lambda: X.__setitem__(0, 1), TypeError, r"x.at\[i\].set"),
    (lambda: X.at.__setitem__(0, 1), TypeError, r"x = x.at\[i\].set"),
    (lambda: gj.Variable(X).__setitem__(0, 1), TypeError, r"w.assign\(w.at"),
    (
        lambda: gj.jit(lambda x: math.gamma(x[0]))(X),
        TypeError,
        "functions of gj, not those of math",
    ),
    (lambda: gj.Variable(1).__iadd__(1), TypeError, "assign_add"),
    (lambda: gj.Variable(X).assign([1]), ValueError, r"float32\[2\]"),
    (lambda: gj.cond(True, lambda: (1, 2), lambda: 1), TypeError, "a tuple of 2"),
    (lambda: gj.fori_loop(0, 2, lambda i, c: Pair(i, X), Pair(0, X[0])), TypeError, "init.right"),
    (lambda: gj.scan(lambda c, x: c, 0, X), TypeError, "pair"),
    (lambda: gj.grad(lambda x: (x, x))(1.0), TypeError, "has_aux"),
    (lambda: gj.grad(lambda x: None)(1.0), TypeError, "`return` may be missing"),
    (lambda: gj.grad(gj.argmax)(X), TypeError, "an index has no derivative"),
    (lambda: gj.grad(X[0]), TypeError, "grad: expected a function, not a Tensor"),
    (lambda: gj.cond(X[0] > 0, X, -X), TypeError, "cond: expected a function"),
    (lambda: gj.cond(X[0] > 0, lambda: X, X.sum), TypeError, r"\[2\], and a later one float32\[\]"),
    (lambda: gj.fori_loop(0, 2, lambda i, x: None, X), TypeError, "must return the next carry"),
    (lambda: gj.grad(gj.sum, 1)(X), IndexError, "argnums"),
    (lambda: gj.nn.Linear(1, 1, CYCLE[0]), TypeError, "Generator"),
    (lambda: gj.io.read_idx("/no/such/file"), FileNotFoundError, "/no/such/file"),
]


@pytest.mark.parametrize(("action", "builtin", "text"), CASES, ids=[case[2] for case in CASES])
def test_error(action: Any, builtin: type[Exception], text: str) -> None:
    with pytest.raises(builtin, match=text) as raised:
        action()
    assert isinstance(raised.value, gj.Error)
    assert str(raised.value).startswith(f"{__file__}:{action.__code__.co_firstlineno}: ")


def test_exceptions_of_the_users_pass_through() -> None:
    def host(x: Any) -> Any:
        return {1: x}[int(x)]

    f = gj.jit(lambda x: gj.callback(host, gj.Spec((), gj.int64), x))
    with pytest.raises(KeyError):
        f(2)
    assert f(1) == 1
    with pytest.raises(AttributeError, match="missing"):
        gj.jit(lambda x: gj.fori_loop(0, 2, lambda i, x: x.missing, x))(X)
    assert not gj.is_tracing()


def test_a_traced_value_cannot_go_into_a_numpy_array() -> None:
    def fill(x: Any) -> Any:
        out = np.zeros(2)
        out[0] = x[0]
        return out

    with pytest.raises(gj.TypeError, match=rf"py:{fill.__code__.co_firstlineno + 2}: .*x.at\["):
        gj.jit(fill)(X)


def test_an_update_that_is_dropped_warns() -> None:
    def forget(x: Any) -> Any:
        x.at[0].set(9)
        return x

    with pytest.warns(UserWarning, match="update is lost") as caught:
        assert gj.jit(forget)(X).tolist() == [1, 2]
    assert (caught[0].filename, caught[0].lineno) == (__file__, forget.__code__.co_firstlineno + 1)


def test_a_lambda_keeps_its_name_in_pythons_own_errors() -> None:
    def outer(x: Any) -> Any:
        return (lambda a, b: a)(x)

    with pytest.raises(TypeError, match=r"\.outer\.<locals>\.<lambda>\(\) missing"):
        gj.jit(outer)(X)
