"""The package looks like plain Python. test/surface holds its names."""

import inspect
import pickle
import pydoc

import graphjit as gj
import pytest


def test_a_function_of_the_extension_passes_for_one_of_python():
    parameters = inspect.signature(gj.nn.conv2d).parameters
    assert list(parameters)[:4] == ["x", "kernel", "stride", "padding"]
    assert parameters["padding"].default == "valid"
    assert parameters["padding"].kind == inspect.Parameter.KEYWORD_ONLY
    assert pickle.loads(pickle.dumps(gj.nn.relu)) is gj.nn.relu
    assert gj.nn.tanh is gj.tanh and gj.power is gj.pow
    assert "The square root." in pydoc.render_doc(gj.sqrt)

    class Layer:
        activation = gj.nn.relu

    assert Layer().activation(-1.0) == 0


def test_nothing_that_a_user_sees_names_a_private_module():
    x, rng = gj.ones(2), gj.random.Generator(0)
    numbers = gj.data.range(3)
    values = [x, x.at, x.at[0], rng, gj.finfo(gj.float32), gj.range(3), gj.sum, gj.Tensor, gj.jit]
    values += [numbers, iter(numbers), gj.nn.Linear(1, 1, rng), gj.jit(gj.exp), gj.CancelScope()]
    for text in [*map(repr, values), pydoc.render_doc(gj.random.Generator), gj.Tensor.to.__doc__]:
        assert "graphjit._" not in text and "._core" not in text
    with pytest.raises(gj.TypeError, match=r"expected a graphjit\.random\.Generator"):
        gj.nn.dropout(x, 0.5, 0)


def test_a_star_import_takes_the_public_names():
    names = {}
    exec("from graphjit import *", names)
    assert names.keys() - {"__builtins__"} == {name for name in dir(gj) if name[0] != "_"}
    assert names["bfloat16"] == gj.bfloat16


def test_the_inspection_of_the_standard_tells_the_truth():
    info = gj.ones(1).__array_namespace__().__array_namespace_info__()
    defaults = info.default_dtypes()
    assert defaults["real floating"] == gj.asarray(1.0).dtype
    assert defaults["integral"] == gj.asarray(1).dtype
    assert defaults["indexing"] == gj.argmax(gj.ones(1)).dtype
    assert info.default_device() == gj.ones(1).device == info.devices()[0]
    assert info.dtypes(kind="real floating") == {"float32": gj.float32, "float64": gj.float64}
    rank = info.capabilities()["max dimensions"]
    assert gj.ones((1,) * rank).ndim == rank
    with pytest.raises(gj.Error):
        gj.ones((1,) * (rank + 1))
