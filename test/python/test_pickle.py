"""Copies of models, optimizers and generators, by pickle and by deepcopy."""

import copy
import pickle

import graphjit as gj
import numpy as np
import pytest

X = np.linspace(-1, 1, 24, dtype=np.float32).reshape(2, 3, 4)


@pytest.fixture(params=["pickle", "deepcopy"])
def duplicate(request):
    return copy.deepcopy if request.param == "deepcopy" else lambda x: pickle.loads(pickle.dumps(x))


class Net(gj.nn.Module):
    def __init__(self, rng):
        self.first = gj.nn.Linear(4, 4, rng)
        self.rest = gj.nn.Sequential(gj.nn.BatchNorm(4), gj.nn.Dropout(0.5, rng))
        self.tied = self.first.weight
        self.rng = rng

    def forward(self, x):
        return self.rest(self.first(x)) @ self.tied + self.rng.uniform()


@gj.jit
def train(net, optimizer):
    loss, gradients = gj.value_and_grad(lambda net: gj.sum(net(X) ** 2))(net)
    optimizer.step(gradients)
    return loss


def test_a_copy_trains_as_the_original_would_have(duplicate):
    net = Net(gj.random.Generator(3))
    adam = gj.optim.AdamW(net, gj.optim.warmup(2, gj.optim.cosine_decay(0.1, 5)), beta1=0.5)
    train(net, adam)
    twins = duplicate((net, adam))
    assert twins[0].tied is twins[0].first.weight
    assert twins[0].variables().keys() == net.variables().keys()
    losses = [train(*twins).item() for _ in range(3)]
    assert adam.step_count == 1 and len(set(losses)) == 3
    assert [train(net, adam).item() for _ in range(3)] == losses


LAYERS = {
    "Linear": lambda rng: (gj.nn.Linear(4, 2, rng, bias=False, dtype=gj.float32), X),
    "Conv2d": lambda rng: (gj.nn.Conv2d(4, 2, (1, 2), rng, padding="same"), X[None]),
    "Embedding": lambda rng: (gj.nn.Embedding(3, 2, rng), np.array([2, 0])),
    "LayerNorm": lambda rng: (gj.nn.LayerNorm(4, eps=0.5), X),
    "BatchNorm": lambda rng: (gj.nn.BatchNorm(4).eval(), X),
    "GRU": lambda rng: (gj.nn.GRU(4, 2, rng, reverse=True), X),
    "LSTM": lambda rng: (gj.nn.LSTM(4, 2, rng), X),
}


@pytest.mark.parametrize("kind", LAYERS)
def test_a_layer_computes_with_its_own_copy_of_each_variable(kind):
    layer, x = LAYERS[kind](gj.random.Generator(5))
    for variable in layer.variables().values():
        variable.assign_add(0.25)
    twin = pickle.loads(pickle.dumps(layer))
    run = gj.jit(lambda layer: layer(x)[0], interpret=True)
    expected = run(layer).tolist()
    for variable in layer.variables().values():
        variable.assign_add(1.0)
    assert (run(twin).tolist(), twin.training) == (expected, layer.training)


def test_a_frozen_copy_can_be_unfrozen(duplicate):
    twin = duplicate(gj.nn.BatchNorm(2).freeze())
    assert not twin.parameters()
    assert twin.unfreeze().parameters().keys() == {"weight", "bias"}


def test_a_shallow_copy_shares_everything():
    layer = gj.nn.Linear(2, 2, gj.random.Generator())
    assert copy.copy(layer).weight is layer.weight


def test_a_graph_is_copied_only_if_it_has_no_variables():
    weight = gj.Variable(2.0)
    graph = gj.jit(lambda x: x * weight).trace(1.0)
    assert copy.deepcopy([graph.freeze()])[0](3.0) == 6
    with pytest.raises(gj.TypeError, match="`save` and `load`"):
        copy.deepcopy(graph)
