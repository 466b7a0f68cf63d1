"""Trees through explicit control flow and transforms, and effects."""

import types
from typing import Any

import graphjit as gj
import pytest

pytestmark = pytest.mark.any_device

X = gj.asarray([1.0, 2.0, 3.0])


def test_a_carry_is_matched_by_key() -> None:
    last = gj.while_loop(
        lambda s: s["n"] < 3, lambda s: {"x": s["x"] * 2, "n": s["n"] + 1}, {"n": 0, "x": X}
    )
    assert (last["n"], last["x"].tolist()) == (3, [8, 16, 24])


def test_counted_loops_and_branches() -> None:
    @gj.jit
    def f(n: Any) -> Any:
        total = gj.fori_loop(1, n, lambda i, total: total + i, 0)
        carry, ys = gj.scan(lambda c, x: (c + x, {"c": c, "none": None}), 0.0, X, reverse=True)
        count, _ = gj.scan(lambda c, _: (c + 1, None), 0, length=4)
        sign = gj.cond(n > 3, lambda p: {"a": p[0], "b": 0}, lambda p: {"b": 1, "a": p[1]}, (7, 8))
        return total, carry, ys, count, sign, gj.switch(n, [gj.negative, gj.square], 3)

    total, carry, ys, count, sign, picked = f(3)
    assert (total, carry, count, sign, picked) == (3, 6, 4, {"a": 8, "b": 1}, 9)
    assert (ys["c"].tolist(), ys["none"]) == ([5, 3, 0], None)


def test_a_list_grows_in_a_loop() -> None:
    @gj.jit
    def f(n: Any) -> Any:
        rows = gj.fori_loop(0, n, lambda i, rows: rows.append(X[:2] * i), gj.TensorList())
        return rows.size, rows[-1][1], gj.stack(rows, axis=1), gj.concatenate(rows)

    size, last, stacked, joined = f(2)
    assert (size, last, stacked.tolist(), joined.tolist()) == (2, 2, [[0, 1], [0, 2]], [0, 0, 1, 2])


def test_gradients_have_the_structure_of_their_arguments() -> None:
    w = gj.Variable(2.0)

    def f(p: Any, scale: Any, w: Any) -> Any:
        return p["a"] * p["b"][0] * scale * w, {"seen": scale}

    (value, aux), gradients = gj.value_and_grad(f, (2, 0), has_aux=True)(
        {"a": 3.0, "b": [4.0]}, 5, w
    )
    assert (value, aux, gradients) == (120, {"seen": 5}, (60, {"a": 40, "b": [30]}))
    assert gj.grad(gj.grad(lambda x: x**3))(2.0) == 12
    assert gj.grad(lambda x: x * gj.stop_gradient({"x": x})["x"])(3.0) == 3
    assert gj.grad(gj.remat(lambda x: x * x))(3.0) == 6


def test_vjp_and_jvp() -> None:
    def f(a: Any, b: Any) -> Any:
        return {"product": a * b, "sum": a + b}

    value, pullback = gj.vjp(f, 2.0, 3.0)
    assert (value, pullback({"sum": 10.0, "product": 1.0})) == ({"product": 6, "sum": 5}, (13, 12))
    assert gj.jvp(f, (2.0, 3.0), (1.0, 0.0))[1] == {"product": 3, "sum": 1}


def test_vmap_takes_trees_of_axes() -> None:
    def f(p: Any, shared: Any) -> Any:
        return p["row"] * p["scale"] + shared, p["scale"]

    batched = gj.vmap(f, ({"scale": 0, "row": 1}, None), (1, 0))
    scaled, scales = batched({"row": gj.ones((2, 3)), "scale": X}, 10)
    assert (scaled.tolist(), scales.tolist()) == ([[11, 12, 13]] * 2, [1, 2, 3])
    with pytest.raises(gj.ValueError, match="in_axes"):
        gj.vmap(f, (0,))(X, X)


def test_custom_vjp() -> None:
    @gj.custom_vjp
    def scaled(x: Any, scale: Any) -> Any:
        return x * scale

    scaled.defvjp(lambda x, scale: (scaled(x, scale), scale), lambda scale, g: (-g * scale, None))
    assert gj.value_and_grad(scaled, (0, 1))(2.0, 3.0) == (6, (-3, 0))


def test_what_a_rule_reads_is_never_stale() -> None:
    factor = 2.0
    f = gj.jit(gj.grad(gj.custom_vjp(gj.abs, lambda x: (x, None), lambda _, g: g * factor)))
    assert f(1.0) == 2
    factor = 3.0
    assert f(1.0) == 3


def test_print_and_callback_happen_in_order(capsys: pytest.CaptureFixture[str]) -> None:
    def host(pair: Any) -> Any:
        print("host", pair["x"].item())
        return pair["x"] * 2, 1

    @gj.jit
    def f(x: Any) -> Any:
        gj.print("before {:.1f}", x)
        doubled, one = gj.callback(host, (gj.Spec(()), gj.Spec((), gj.int8)), {"x": x})
        gj.callback(print, None, "done")
        return doubled + one

    assert [f(gj.asarray(x)) for x in (1.0, 2.0)] == [3, 5]
    assert capsys.readouterr().out == "before 1.0\nhost 1.0\ndone\nbefore 2.0\nhost 2.0\ndone\n"


def test_lanes_draw_the_same_however_a_loop_is_written() -> None:
    def captured_while(rng: Any, n: Any) -> Any:
        i, total = 0, 0.0
        while i < n:
            i, total = i + 1, total + rng.uniform()
        return total + rng.uniform()

    def captured_for(rng: Any, n: Any) -> Any:
        total = 0.0
        for i in gj.range(9):
            if i == n:
                break
            total += rng.uniform()
        return total + rng.uniform()

    def explicit(rng: Any, n: Any) -> Any:
        return gj.fori_loop(0, n, lambda _, total: total + rng.uniform(), 0.0) + rng.uniform()

    first, *others = [
        gj.vmap(f, (None, 0))(gj.random.Generator(0), gj.arange(4)).tolist()
        for f in (explicit, captured_while, captured_for)
    ]
    assert others == [first, first]


def test_vmap_refuses_a_graph_that_draws():
    rng = gj.random.Generator(0)
    noisy = gj.jit(lambda x: x + rng.uniform(()))
    assert len(set(gj.vmap(noisy)(gj.zeros(3)).tolist())) == 3
    with pytest.raises(gj.TypeError, match="draws random numbers, and was traced for one lane"):
        gj.vmap(noisy.trace(gj.zeros(())))(gj.zeros(3))


def with_named_sizes(f, *names):
    return gj.jit(f, input_specs=[gj.Spec(names, gj.float32)])


def test_no_trips_and_no_lanes_keep_the_sizes_of_a_row() -> None:
    def f(x):
        _, (doubled, totals) = gj.scan(lambda total, row: (total + row, (row * 2, total)), 0, x)
        return doubled, totals, gj.vmap(lambda row: row if row[0] > 0 else -row)(x)

    compiled = with_named_sizes(f, "n", "d")
    for rows in 0, 2:
        assert [y.shape for y in compiled(gj.ones((rows, 3)))] == [(rows, 3)] * 3


def test_after_no_trips_a_row_has_the_sizes_of_a_first_trip() -> None:
    def f(x, v):
        def trip(h, row):
            return row + h, (h, row[1:], gj.concat([row, h]), row if row[0] > 0 else v)

        total = 0
        for row in x:
            total = total + row if row[0] > 0 else total + v
        for _ in range(len(x) - 1):
            total = total + gj.sum(gj.ones(len(x) - 1))
        return *gj.scan(trip, v, x)[1], total

    compiled = gj.jit(f, input_specs=[gj.Spec(("n", "d"), gj.float32), gj.Spec(("d",), gj.float32)])
    for n in 0, 2:
        shapes = [y.shape for y in compiled(gj.ones((n, 3)), X)]
        assert shapes == [(n, 3), (n, 2), (n, 6), (n, 3), (3,)]


def test_a_derivative_must_have_the_dynamic_sizes_of_its_value() -> None:
    turned = gj.custom_vjp(lambda x: x, lambda x: (x, None), lambda _, g: g.T)
    for f in gj.grad(lambda x: gj.sum(turned(x))), lambda x: gj.jvp(gj.sum, (x,), (x[1:],)):
        with pytest.raises(gj.ValueError, match="on axis 0, where its value has 2"):
            with_named_sizes(f, "n", "d")(gj.ones((2, 3)))


def test_a_number_takes_its_dynamic_shape_from_another_carry() -> None:
    def descend(x):
        momentum = total = 0
        for _ in gj.range(3):
            total = total + momentum
            momentum = momentum / 2 + x
            x = x - momentum / 4
        return x, total

    for actual, expected in zip(with_named_sizes(descend, "n")(X), descend(X), strict=True):
        assert actual.tolist() == expected.tolist()


def test_the_tape_of_an_inner_loop_asks_for_sizes_that_an_outer_one_carries() -> None:
    def f(x):
        a, total = x, 0.0
        for _ in gj.range(3):
            b = a
            while total < 3:
                a = a[gj.argsort(x)]
                slope = gj.grad(lambda z, a: gj.sum(gj.sin(z * a) if z[0] > 0.1 else z * z))
                total += gj.sum(slope(b, a))
        return total

    x = gj.asarray([0.5, 0.7])
    expected = gj.grad(f)(x).tolist()
    assert with_named_sizes(gj.grad(f), "n")(x).tolist() == pytest.approx(expected, rel=1e-5)


def test_rules_inside_rules_of_one_line_are_used_or_refused() -> None:
    def doubled(f):
        return gj.custom_vjp(f, lambda x: (f(x), x), lambda x, g: 2 * gj.vjp(f, x)[1](g)[0])

    thrice = doubled(doubled(doubled(lambda x: x * 1)))
    assert gj.grad(thrice)(1.0) == 8
    with pytest.raises(gj.ValueError, match="more than 3 deep"):
        gj.grad(doubled(thrice))(1.0)

    exp = gj.custom_vjp(lambda x: gj.stop_gradient(gj.exp(x)))
    exp.defvjp(lambda x: (exp(x),) * 2, lambda y, g: g * y)
    assert gj.grad(gj.grad(gj.grad(exp)))(0.0) == 1


def test_a_forward_rule_draws_what_its_primal_does() -> None:
    def loss(x):
        rng = gj.random.Generator(3)

        def noisy(x):
            return x * rng.uniform(())

        ruled = gj.custom_vjp(noisy, lambda x: (noisy(x), None), lambda _, g: g)
        return gj.sum(gj.vmap(lambda x: noisy(ruled(x)))(x))

    assert gj.value_and_grad(loss)(X)[0] == pytest.approx(loss(X).item())


def test_integers_stay_static_through_rules_and_remat() -> None:
    total = gj.custom_vjp(
        lambda x, axis: gj.sum(x, axis=axis),
        lambda x, axis: (gj.sum(x, axis=axis), (x.shape, axis)),
        lambda kept, g: (gj.broadcast_to(gj.expand_dims(2 * g, kept[1]), kept[0]), None),
    )

    def loss(x):
        y, size = gj.remat(lambda x: (3 * x, x.shape[0]))(x)
        return total(y.reshape(size, 1), 0)[0]

    assert gj.grad(loss)(X).tolist() == [6, 6, 6]
    assert with_named_sizes(gj.grad(loss), "n")(X).tolist() == [6, 6, 6]


def test_a_wrapped_layer_keeps_its_parameters() -> None:
    rng = gj.random.Generator(0)
    wrappers = gj.remat, gj.jit, gj.vmap
    net = gj.nn.Sequential(*(wrap(gj.nn.Linear(3, 3, rng)) for wrap in wrappers))
    gradients = gj.grad(lambda net: gj.sum(net(X[None])))(net)
    assert len(gradients) == 6
    layer = gj.nn.LayerNorm(3)
    assert set(gj.nn.Sequential(gj.jit(layer), layer).parameters()) == {"1.weight", "1.bias"}
    assert all(gj.any(gradient != 0) for gradient in gradients.values())


def test_state_that_a_transform_would_pass_over_is_refused() -> None:
    weights, layer = gj.Variable(X), gj.nn.LayerNorm(3)
    graph = gj.jit(lambda x: gj.sum(x * weights)).trace(X)
    for call, text in [
        (lambda: gj.vmap(gj.multiply)(weights, X), "for a variable"),
        (lambda: gj.vmap(gj.random.Generator)(gj.arange(3)), "make one outside"),
        (lambda: gj.stop_gradient(layer), "a module is no value"),
        (lambda: gj.stop_gradient(types.SimpleNamespace(w=X)), "is no tree"),
        (lambda: gj.grad(lambda p: p.w * p.w)(types.SimpleNamespace(w=2.0)), "is no tree"),
        (lambda: gj.grad(lambda nets: nets[0](X))([graph, X]), "is no tree"),
    ]:
        with pytest.raises(gj.TypeError, match=text):
            call()
    gj.optim.SGD(graph, 1.0).step(gj.grad(lambda _: graph(X))(graph.variables()))
    assert weights.value.tolist() == [0, 0, 0]
