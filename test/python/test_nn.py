"""Modules, optimizers and random numbers."""

from typing import Any

import graphjit as gj
import numpy as np
import pytest

pytestmark = pytest.mark.any_device


class Net(gj.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        rng = gj.random.Generator(0)
        self.scale = gj.Variable(2.0)
        self.body = gj.nn.Sequential(gj.nn.Linear(2, 2, rng), gj.nn.relu, gj.nn.BatchNorm(2))
        self.heads = {"main": [gj.nn.Linear(2, 1, rng, bias=False)]}
        self.same_scale, self.itself = self.scale, self

    def forward(self, x: Any) -> Any:
        return x * self.scale if self.training else x


def test_attributes_are_the_parts() -> None:
    net = Net()
    body = {f"body.{layer}.{name}" for layer in "02" for name in ("weight", "bias")}
    assert net.parameters().keys() == {"scale", "heads.main.0.weight", *body}
    assert net.variables()["body.2.running_mean"] is net.body[2].running_mean
    assert net.heads["main"][0].bias is None
    net.body.freeze()
    net.heads["main"] = []
    assert net.parameters().keys() == {"scale"}
    assert net.unfreeze().parameters().keys() == {"scale", *body}
    with pytest.raises(gj.TypeError, match="assign"):
        net.body[0].weight = net.scale


def test_a_compiled_function_follows_mode_values_and_parts() -> None:
    net = Net()
    f = gj.jit(lambda x: net(x))
    assert f(1.0) == 2
    net.eval()
    assert (f(1.0), net.body[2].training) == (1, False)
    net.train().scale.assign(3)
    assert (f(1.0), f.compile_count) == (3, 2)
    net.scale = gj.Variable(4.0)
    assert f(1.0) == 4


def test_an_optimizer_takes_the_gradient_of_what_it_was_given() -> None:
    net, extra, rate = Net(), gj.Variable(1.0), gj.Variable(0.5)
    trained = {"net": net, "extra": [extra]}
    sgd = gj.optim.SGD(trained, lr=rate)

    @gj.jit
    def step() -> None:
        gradients = gj.grad(lambda p: p["net"](3.0) + 10 * p["extra"][0])(trained)
        sgd.step(gj.optim.clip_by_value(gradients, 4))

    step()
    rate.assign(1)
    step()
    assert (net.scale.item(), extra.item(), sgd.step_count.item()) == (-2.5, -5, 2)


@pytest.mark.parametrize(("kind", "decay"), [(gj.optim.Adam, 0), (gj.optim.AdamW, 0.01)])
def test_the_first_step_of_adam_is_its_rate(kind: Any, decay: float) -> None:
    w = gj.Variable(1.0)
    adam = kind(w, lambda step: 0.5 if step < 1 else 0.25)
    gj.jit(lambda: adam.step(gj.grad(lambda w: 7 * w)(w)))()
    assert w.item() == pytest.approx(1 - 0.5 - 0.5 * decay)
    assert adam.learning_rate == 0.25
    assert (len(adam.variables()), adam.parameters(), adam.eval().training) == (3, {}, False)


def test_layers_give_their_shapes() -> None:
    rng = gj.random.Generator(0)
    conv = gj.nn.Conv2d(3, 4, (1, 3), rng, stride=2, padding="same")
    embed, norm, drop = gj.nn.Embedding(9, 3, rng), gj.nn.LayerNorm(3), gj.nn.Dropout(0.5, rng)
    gru, lstm = gj.nn.GRU(3, 5, rng), gj.nn.LSTM(3, 6, rng, time_major=True)

    def f(tokens: Any) -> Any:
        x = drop(norm(embed(tokens)))
        return conv(x[None]), gru.step(x[:, 0], gru(x)[1]), lstm.step(x[0], lstm(x)[1])

    specs = gj.jit(f).trace(gj.Spec((2, 7), gj.int32)).output_specs
    assert [spec.shape for spec in specs] == [(1, 1, 4, 4), (2, 5), (7, 6), (7, 6)]


def test_draws_follow_their_arguments() -> None:
    @gj.jit
    def draw(seed: Any) -> Any:
        rng = gj.random.Generator(seed)
        return (
            rng.uniform(500, low=2, high=3),
            rng.normal(500, mean=5, stddev=0.1),
            rng.integers(3, shape=500),
            rng.bernoulli(0.1, 500),
            rng.categorical(gj.asarray([-99.0, 0.0]), shape=(500,)),
            rng.permutation(500),
            rng.normal(size=5000),
            rng.choice([1.0, 5.0, 7.0], size=5000, p=[3, 0, 1]),
            rng.choice(6, (2, 3), replace=False),
        )

    first = [np.asarray(x) for x in draw(1)]
    means = [2.5, 5, 1, 0.1, 1, 249.5, 0, 2.5, 2.5]
    assert [x.mean() for x in first] == pytest.approx(means, abs=0.1)
    np.testing.assert_array_equal(first[0], draw(1)[0])
    assert not np.array_equal(first[0], draw(2)[0])
    assert not gj.random.Generator(0).choice(2, 50, p=np.array([5e-324, 0])).any()


def test_what_forward_reads_is_never_stale() -> None:
    class Chain(gj.nn.Module):
        def __init__(self) -> None:
            self.shift, self.steps = 1, [gj.square]

        def forward(self, x: Any) -> Any:
            for step in self.steps:
                x = step(x)
            return x + self.shift

    chain = Chain()
    calls = gj.jit(chain), gj.jit(lambda x: chain(x)), gj.jit(gj.nn.Sequential(chain))
    assert [f(3) for f in calls] == [10] * 3
    chain.shift = 2
    assert [f(3) for f in calls] == [11] * 3
    chain.steps.append(gj.negative)
    assert [f(3) for f in calls] == [-7] * 3


def test_what_a_schedule_reads_is_never_stale() -> None:
    rate = 1.0
    sgd = gj.optim.SGD(gj.Variable(0.0), gj.optim.warmup(1, lambda step: rate))
    sgd.step_count.assign(5)
    f = gj.jit(lambda: sgd.learning_rate)
    assert f() == 1
    rate = 2.0
    assert f() == 2


def test_an_empty_batch_gives_batch_norm_a_gradient_of_zero():
    gradients = gj.grad(lambda norm: gj.sum(norm(gj.ones((0, 2)))))(gj.nn.BatchNorm(2))
    assert [gradient.tolist() for gradient in gradients.values()] == [[0, 0], [0, 0]]


def test_a_setting_that_would_be_ignored_cannot_be_assigned():
    norm = gj.nn.BatchNorm(2)
    for module, name in (norm, "momentum"), (gj.optim.SGD(norm), "lr"):
        with pytest.raises(gj.TypeError, match=f"`{name}` is fixed"):
            setattr(module, name, 0.5)


def test_a_warm_up_may_have_no_steps():
    assert gj.optim.warmup(0, 0.5)(0) == 0.5
