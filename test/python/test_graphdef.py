"""`import_graphdef`, against what TensorFlow computed and against damaged files."""

import io
import json
import math
import zipfile
from pathlib import Path

import graphjit as gj
import numpy as np
import pytest

FIXTURES = Path(__file__).parents[1] / "fixtures" / "graphdef"
BASIC = {g["name"]: g for g in json.loads((FIXTURES / "manifest.json").read_text())["graphs"]}
ARCHIVE = zipfile.ZipFile(FIXTURES / "harder.zip")
HARDER = {g["name"]: g for g in json.loads(ARCHIVE.read("manifest.json"))}
# The rest run on the interpreter, which takes no time to compile.
COMPILED = ["halve_v1", "growing_v2", "keras_rnn_frozen"]


def load(name, kind="pb", **options):
    entry = BASIC[name]
    names = {key: [each["tensor"] for each in entry[key]] for key in ("feeds", "fetches")}
    return gj.import_graphdef(FIXTURES / entry[kind], **(names | options))


def case(values, number, role):
    prefix = f"case{number}_{role}"
    return [values[f"{prefix}{i}"] for i in range(sum(key.startswith(prefix) for key in values))]


def interpreted(graph):
    return gj.jit(graph, interpret=True)


def assert_matches(function, values, cases):
    for number in range(cases):
        results = function(*case(values, number, "feed"))
        expected = case(values, number, "fetch")
        for i, (result, wanted) in enumerate(zip(results, expected, strict=True)):
            message = f"case {number}, fetch {i}"
            np.testing.assert_allclose(
                result.numpy(), wanted, rtol=2e-4, atol=2e-5, err_msg=message, strict=True
            )


@pytest.mark.parametrize("name", BASIC)
def test_matches_tensorflow(name):
    assert_matches(load(name), np.load(FIXTURES / BASIC[name]["values"]), BASIC[name]["cases"])


@pytest.mark.parametrize("name", [name for name in BASIC if BASIC[name]["pbtxt"]])
def test_text_gives_the_same_graph(name):
    assert str(load(name, "pbtxt")) == str(load(name))


def load_harder(name, folder):
    entry = HARDER[name]
    path = ARCHIVE.extract(name + ".pb", folder)
    graph = gj.import_graphdef(path, feeds=entry["feeds"], fetches=entry["fetches"])
    return graph, np.load(io.BytesIO(ARCHIVE.read(name + ".npz")))


@pytest.mark.parametrize("name", HARDER)
def test_harder_graphs_match_tensorflow(name, tmp_path):
    graph, values = load_harder(name, tmp_path)
    assert_matches(graph if name in COMPILED else interpreted(graph), values, HARDER[name]["cases"])


@pytest.mark.parametrize("name", ["while_cond_while_v1", "higher_order_v2", "recurrent_v1"])
def test_own_gradient_is_that_of_tensorflow(name, tmp_path):
    """These graphs end in the gradients, for two inputs, of the sum of the sines of the rest."""
    graph, values = load_harder(name, tmp_path)
    feeds = case(values, 0, "feed")
    floats = tuple(i for i, x in enumerate(feeds) if x.dtype == np.float32)
    forward = graph.prune(fetches=HARDER[name]["fetches"][:-2])
    gradient = gj.grad(lambda *xs: sum(gj.sum(gj.sin(y)) for y in forward(*xs)), floats)
    for result, wanted in zip(
        interpreted(gradient)(*feeds), case(values, 0, "fetch")[-2:], strict=True
    ):
        np.testing.assert_allclose(result, wanted, rtol=2e-4, atol=2e-5)


def test_frames_become_nested_regions():
    text = str(load("v1_cond_in_while"))
    assert (text.count("graph.while"), text.count("graph.cond")) == (1, 1)
    assert text.index("graph.while") < text.index("graph.cond")


@pytest.mark.parametrize("name", ["v1_tensorarray_rnn", "v2_while_tensorlist"])
def test_lists_are_updated_in_place(name):
    assert "\ncopies: 0\n" in load(name).explain()


def test_the_gradient_of_a_read_touches_one_element_of_its_list(tmp_path):
    graph, _ = load_harder("dynamic_array_v2", tmp_path)
    text = str(graph)
    last_loop = text[text.rindex("graph.while") :]
    assert "graph.update_slice add" in last_loop


def test_feeds_and_fetches_have_defaults():
    graph = gj.import_graphdef(FIXTURES / "v1_counter_loop.pb")
    assert [x.item() for x in interpreted(graph)(np.int32(5))] == [5, 10]


def test_what_freezing_leaves_over_is_no_result(tmp_path):
    graph, _ = load_harder("keras_rnn_frozen", tmp_path)
    assert gj.import_graphdef(tmp_path / "keras_rnn_frozen.pb").output_specs == graph.output_specs


def test_like_inputs_of_a_frozen_function_have_no_default_order(from_text):
    rest = node("y", "Sub", "a", "b") + node("Identity", "Identity", "y")
    text = placeholder("b", -1) + placeholder("a", 1) + rest
    with pytest.raises(ValueError, match='"b", "a" have the same type; list them as the feeds'):
        from_text(text)
    assert from_text(text, feeds=["a", "b"])(np.float32([3]), np.float32([1]))[0].item() == 2
    unlike = from_text(placeholder("b", -1) + placeholder("a") + rest)
    assert unlike(np.float32([1]), np.float32(3))[0].item() == 2


def test_input_specs_fix_sizes():
    graph = load("v1_tensorarray_rnn", input_specs=[gj.Spec([2, 7, 3]), gj.Spec([2], gj.int32)])
    assert graph.output_specs == [gj.Spec([2, 7, 4]), gj.Spec([2, 4])]
    with pytest.raises(gj.ValueError, match='does not suit the placeholder "x"'):
        load("v1_unused_branch", input_specs=[gj.Spec([2, 4])])


def test_any_tensor_can_be_fed_or_fetched():
    whole = load("v1_unused_branch")
    x = np.ones((2, 3), np.float32)
    (logits,) = load("v1_unused_branch", fetches="matmul")(x)
    np.testing.assert_array_equal(whole.prune(fetches=["matmul:0"])(x)[0], logits)
    for tail in (load("v1_unused_branch", feeds="matmul:0"), whole.prune(feeds="matmul")):
        assert [len(spec.shape) for spec in tail.input_specs] == [2]
        np.testing.assert_allclose(tail(logits)[0], whole(x)[0], rtol=1e-6)


# Graphs written by hand.


def node(name, op, *inputs, **attributes):
    fields = [f'name: "{name}" op: "{op}"', *(f'input: "{each}"' for each in inputs)]
    fields += [f'attr {{ key: "{k}" value {{ {v} }} }}' for k, v in attributes.items()]
    return f"node {{ {' '.join(fields)} }}\n"


def placeholder(name, *shape, dtype="DT_FLOAT"):
    dims = "".join(f"dim {{ size: {size} }}" for size in shape)
    return node(name, "Placeholder", dtype=f"type: {dtype}", shape=f"shape {{ {dims} }}")


def constant(name, elements, *shape, dtype="DT_FLOAT"):
    dims = "".join(f"dim {{ size: {size} }}" for size in shape)
    return node(
        name, "Const", value=f"tensor {{ dtype: {dtype} tensor_shape {{ {dims} }} {elements} }}"
    )


X = placeholder("x", -1)
FLAG = placeholder("flag", dtype="DT_BOOL")
SWITCH = X + FLAG + node("s", "Switch", "x", "flag")
ENTER = X + node("e", "Enter", "x", frame_name='s: "loop"')


@pytest.fixture
def from_text(tmp_path):
    def load_text(text, **options):
        (tmp_path / "graph.pbtxt").write_text(text)
        return gj.import_graphdef(tmp_path / "graph.pbtxt", **({"fetches": "y"} | options))

    return load_text


@pytest.mark.parametrize(
    ("dtype", "end", "rtol"), [("DT_FLOAT", 9, 2e-7), ("DT_DOUBLE", 26, 2e-13)]
)
def test_erfc_keeps_the_digits_of_its_tail(from_text, dtype, end, rtol):
    graph = from_text(placeholder("x", -1, dtype=dtype) + node("y", "Erfc", "x"))
    x = np.append(np.arange(-6, end, 1 / 64), [np.inf, -np.inf, np.nan])
    (y,) = graph(x.astype(graph.input_specs[0].dtype))
    np.testing.assert_allclose(y.numpy(), list(map(math.erfc, x)), rtol)


@pytest.mark.parametrize(
    ("elements", "dtype", "expected"),
    [
        ("", "DT_FLOAT", [0, 0, 0]),
        ("float_val: [1e0, -inf] # The last one repeats.\n", "DT_FLOAT", [1, -np.inf, -np.inf]),
        ("half_val: 15360; half_val: 0xc000, half_val: 0", "DT_HALF", [1, -2, 0]),
        ("int_val: -3", "DT_INT8", [-3, -3, -3]),
        ("bool_val: [true, False, t]", "DT_BOOL", [True, False, True]),
        (r"""tensor_content: "\n\377" '\x41'""", "DT_UINT8", [10, 255, 65]),
    ],
)
def test_forms_of_a_constant(from_text, elements, dtype, expected):
    assert (
        interpreted(from_text(constant("y", elements, 3, dtype=dtype)))()[0].numpy().tolist()
        == expected
    )


def test_text_from_windows(tmp_path):
    text = (FIXTURES / "v1_counter_loop.pbtxt").read_text()
    (tmp_path / "g.pbtxt").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert str(gj.import_graphdef(tmp_path / "g.pbtxt")) == str(load("v1_counter_loop"))


@pytest.mark.parametrize("op", ["Conv2D", "DepthwiseConv2dNative", "MaxPool", "AvgPool"])
def test_channels_may_come_first(from_text, op):
    """TensorFlow runs these only on a GPU, so the other layout is the reference."""

    def run(x, layout, strides, window):
        attributes = {"padding": 's: "SAME"', "data_format": f's: "{layout}"'}
        attributes["strides"] = f"list {{ i: {strides} }}"
        if "Pool" in op:
            y = node("y", op, "x", ksize=f"list {{ i: {window} }}", **attributes)
        else:
            y = node("y", op, "x", "k", **attributes)
        kernel = constant("k", f"float_val: {list(range(24))}", 3, 2, 2, 2)
        return interpreted(from_text(placeholder("x", *x.shape) + kernel + y))(x)[0].numpy()

    x = np.random.default_rng(0).random((2, 6, 5, 2), np.float32)
    first = run(x.transpose(0, 3, 1, 2), "NCHW", [1, 1, 2, 1], [1, 1, 3, 2])
    last = run(x, "NHWC", [1, 2, 1, 1], [1, 3, 2, 1])
    np.testing.assert_allclose(first.transpose(0, 2, 3, 1), last, rtol=1e-6, strict=True)


def test_merge_tells_which_input_was_alive(from_text):
    graph = from_text(SWITCH + node("y", "Merge", "s:1", "s"), fetches="y:1")
    x = np.zeros(1, np.float32)
    assert [interpreted(graph)(x, np.bool_(flag))[0].item() for flag in (True, False)] == [0, 1]


def test_an_assertion_raises_with_its_node(from_text):
    text = X + FLAG + constant("why", 'string_val: "not {yet}"', dtype="DT_STRING")
    graph = from_text(
        text + node("a", "Assert", "flag", "why", "x") + node("y", "Identity", "x", "^a")
    )
    x = np.ones(1, np.float32)
    assert graph(x, np.True_)[0].item() == 1
    with pytest.raises(gj.Error, match=r'Assert "a": assertion failed: not \{yet\} \[1'):
        graph(x, np.False_)


def test_a_negative_index_does_not_wrap(from_text):
    graph = from_text(X + placeholder("i", dtype="DT_INT32") + node("y", "Gather", "x", "i"))
    with pytest.raises(gj.IndexError, match='Gather "y": the index -1 is negative'):
        interpreted(graph)(np.ones(2, np.float32), np.int32(-1))


def test_random_ops_advance(from_text):
    text = constant("n", "int_val: 64", 1, dtype="DT_INT32")
    graph = interpreted(from_text(text + node("y", "RandomUniform", "n", dtype="type: DT_FLOAT")))
    first, second = graph()[0].numpy(), graph()[0].numpy()
    assert 0 <= first.min() < first.max() < 1
    assert not np.array_equal(first, second)


def test_one_error_lists_all_that_is_unsupported(from_text):
    function = """library { function {
        signature { name: "f" input_arg { name: "a" } output_arg { name: "b" } }
        node_def { name: "inner" op: "Svd" input: "a" }
        ret { key: "b" value: "inner:s:0" } } }"""
    text = X + function + node("a", "Lgamma", "x") + node("b", "Lgamma", "a") + node("c", "f", "b")
    text += (
        node("d", "Relu", "c", slope="f: 2") + node("v", "VariableV2") + node("unused", "Qr", "x")
    )
    text += node("e", "Cast", "d", DstT="type: DT_COMPLEX64")
    text += node("y", "BiasAdd", "e", "v", data_format='s: "HWNC"')
    with pytest.raises(gj.ValueError) as error:
        from_text(text)
    for line in [
        'Lgamma, at "b", "a"',
        'Svd, at "f/inner"',
        'Relu with the attribute `slope`, at "d"',
        'Cast with the attribute `DstT` = DT_COMPLEX64, at "e"',
        'BiasAdd with the attribute `data_format` = HWNC, at "y"',
        "VariableV2 (the graph is not frozen",
    ]:
        assert line in str(error.value)
    assert "Qr" not in str(error.value)


RECURSION = """library { function {
    signature { name: "f" input_arg { name: "a" } output_arg { name: "b" } }
    node_def { name: "again" op: "f" input: "a" } ret { key: "b" value: "again:b:0" } } }"""


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (X + node("a", "AddV2", "x", "y") + node("y", "Neg", "a"), 'cycle: "y" -> "a" -> "y"'),
        (node("y", "Neg", "gone"), '"y" has a dangling input: there is no node "gone"'),
        (X + node("y", "Identity", "x", "^gone"), "dangling input"),
        (X + node("a", "Neg", "x") + node("y", "Neg", "a:1"), '"a" has no output 1'),
        (X + X + node("y", "Neg", "x"), 'two nodes are named "x"'),
        (X + node("y", "Neg", "x", "x"), "takes 1 inputs, but has 2"),
        (X + node("yy", "Neg", "x"), 'the fetch "y" is no node of the graph; the nearest name is'),
        (
            constant("y", 'tensor_content: "abcde"', 2),
            r'Const "y": .* 5 bytes, but float32\[2\] takes 8',
        ),
        (constant("y", "float_val: [1, 2, 3]", 2), "has 3 elements"),
        (constant("y", "int_val: 1", 2), "lists elements of another type"),
        (constant("y", "", 1 << 40, 1 << 40), "overflow|too large"),
        (
            node("x", "Placeholder", dtype="type: DT_FLOAT") + node("y", "MatMul", "x", "x"),
            '"x" is unknown, .* `input_specs`',
        ),
        (X + placeholder("i", dtype="DT_INT32") + node("y", "Mul", "x", "i"), "dtypes .* differ"),
        (SWITCH + node("y", "Neg", "s:1"), '"y" lies inside a branch'),
        (SWITCH + node("y", "Merge", "s:1", "x"), "one input from each arm"),
        (ENTER + node("y", "AddV2", "e", "x"), "different frames"),
        (ENTER + node("y", "Exit", "e"), "Enter node that is not constant"),
        (X + node("y", "Exit", "x"), "lies in no loop"),
        (X + node("y", "PartitionedCall", "x", f='func { name: "f" }'), '"f" is called, but'),
        (X + node("y", "f", "x") + RECURSION, '"f" calls itself'),
        (X + 'node { name: "y" opp: "Neg" }', "line 2: a GraphDef has no field `opp`"),
        ("", "has no nodes"),
    ],
    ids=lambda value: value if len(value) < 60 else "",
)
def test_malformed_graphs_are_refused(from_text, text, message):
    with pytest.raises(gj.Error, match=message):
        from_text(text)


def test_unfed_placeholders_and_inner_fetches_are_named():
    with pytest.raises(gj.ValueError, match='not fed: "x"'):
        load("v1_nested_while", feeds="n")
    with pytest.raises(gj.ValueError, match="lies inside a loop"):
        load("v1_counter_loop", fetches="while/Less")
    with pytest.raises(gj.FileNotFoundError):
        gj.import_graphdef(FIXTURES / "missing.pb")


@pytest.mark.parametrize("kind", ["pb", "pbtxt"])
def test_cut_and_damaged_files_never_crash(kind, tmp_path):
    whole = (FIXTURES / f"v2_while_tensorlist.{kind}").read_bytes()
    path = tmp_path / f"damaged.{kind}"
    for length in range(100, len(whole) - 100, len(whole) // 23):
        path.write_bytes(whole[:length])
        with pytest.raises(gj.ValueError, match=r"cut short|no node|line \d+"):
            gj.import_graphdef(path, fetches="Identity")
    rng = np.random.default_rng(0)
    refused = 0
    for place in rng.integers(len(whole), size=100):
        path.write_bytes(whole[:place] + rng.bytes(1) + whole[place + 1 :])
        try:
            gj.import_graphdef(path, fetches="Identity")
        except gj.Error:
            refused += 1
    assert refused > 20


@pytest.mark.parametrize(
    ("path", "what"),
    [
        ("saved", "a SavedModel"),
        ("saved/saved_model.pb", "a SavedModel"),
        ("saved/variables", "a checkpoint"),
        ("text/saved_model.pbtxt", "a SavedModel"),
        ("training", "a checkpoint"),
        ("training/checkpoint", "a checkpoint"),
        ("training/model.ckpt", "a checkpoint"),
        ("training/model.ckpt.index", "a checkpoint"),
        ("training/model.ckpt.data-00000-of-00001", "a checkpoint"),
        ("training/model.ckpt.meta", "the MetaGraph of a checkpoint"),
    ],
)
def test_other_files_of_tensorflow_are_recognised(path, what, tmp_path):
    ARCHIVE.extractall(tmp_path, [name for name in ARCHIVE.namelist() if "/" in name])
    with pytest.raises(gj.ValueError, match=f"(?s)but {what}.*Freeze.*convert_variables_to_const"):
        gj.import_graphdef(tmp_path / path)


def calls(depth, width):
    """Each function calls the next `width` times, and the last one negates."""

    def function(i):
        op, port = (f"f{i + 1}", "b") if i + 1 < depth else ("Neg", "y")
        values = ["a", *(f"n{k}:{port}:0" for k in range(width))]
        nodes = [
            f'node_def {{ name: "n{k}" op: "{op}" input: "{values[k]}" }}' for k in range(width)
        ]
        return f"""function {{
            signature {{ name: "f{i}" input_arg {{ name: "a" }} output_arg {{ name: "b" }} }}
            {" ".join(nodes)} ret {{ key: "b" value: "{values[-1]}" }} }}"""

    return X + node("y", "f0", "x") + f"library {{ {''.join(map(function, range(depth)))} }}"


def test_calls_nest_up_to_100_deep(from_text):
    assert from_text(calls(100, 1))(np.float32([2]))[0].tolist() == [-2]
    for depth in (101, 5000):
        with pytest.raises(gj.ValueError, match="nest more than 100 deep"):
            from_text(calls(depth, 1))


def test_too_many_inlined_nodes_are_refused_before_any_is_traced(from_text):
    with pytest.raises(gj.ValueError, match="import_graphdef: the model has more than 1000000"):
        from_text(calls(60, 2))


def test_messages_and_outputs_are_limited(from_text):
    nested = 'func { name: "f" attr { key: "k" value { ' * 1000 + "} } }" * 1000
    with pytest.raises(gj.ValueError, match="messages nest more than 100 deep"):
        from_text(X + node("y", "Neg", "x", f=nested))
    parts = node("y", "DynamicPartition", "x", "i", num_partitions="i: 100001")
    with pytest.raises(gj.ValueError, match="more than 100000 outputs"):
        from_text(X + placeholder("i", -1, dtype="DT_INT32") + parts)
