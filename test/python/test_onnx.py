"""What ONNX's node tests leave out: control flow, named sizes, options, files and bad input."""

import runpy
from pathlib import Path

import graphjit as gj
import numpy as np
import onnx
import onnx.parser
import pytest
from onnx.reference import ReferenceEvaluator

ROOT = Path(__file__).parents[2]
RNG = np.random.default_rng(0)


def floats(*shape):
    return RNG.standard_normal(shape, np.float32)


def model_of(text, opset=18, **weights):
    header = f'<ir_version: 9, opset_import: ["": {opset}, "local": 1]>'
    model = onnx.parser.parse_model(header + text)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(v, k) for k, v in weights.items())
    return model


def imported(model, **options):
    model = model_of(model) if isinstance(model, str) else model
    return gj.import_onnx(model.SerializeToString(), **options)


def assert_close(results, expected):
    for actual, wanted in zip(results, expected, strict=True):
        assert actual.shape == np.shape(wanted)
        np.testing.assert_allclose(actual.numpy(), wanted, 1e-4, 1e-5)


def assert_as_reference(model, *calls):
    graph, names = imported(model), [value.name for value in model.graph.input]
    for inputs in calls:
        expected = ReferenceEvaluator(model).run(None, dict(zip(names, inputs, strict=True)))
        assert_close(graph(*inputs), expected)
    return graph


# Control flow.

HALVE = """g (float[2] x, int64 most) => (float[2] y, float[?, 2] steps) <float one = {1}> {
  norm = ReduceSumSquare<keepdims = 0>(x)
  enters = Greater(norm, one)
  y, steps = Loop(most, enters, x) <body = b (int64 i, bool c, v) => (again, half, row) {
    two = Constant<value_float = 2.0>()
    half = Div(v, two)
    left = ReduceSumSquare<keepdims = 0>(half)
    again = Greater(left, one)
    row = Identity(v)
  }>
}"""


def test_a_loop_ends_by_its_count_or_its_condition():
    graph, x = imported(HALVE), np.float32([3, 4])
    assert_close(graph(x, 10), [x / 8, [x, x / 2, x / 4]])
    assert_close(graph(x, 2), [x / 4, [x, x / 2]])
    assert_close(graph(x / 8, 10), [x / 8, np.zeros((0, 2))])
    assert gj.grad(lambda x: gj.sum(graph(x, 10)[0]))(x).numpy().tolist() == [0.125, 0.125]


def test_a_counted_loop_has_static_stacks_and_may_grow_a_carry():
    graph = imported("""g (float[1] x) => (float[?] all, int64[?] counts) <int64 n = {3}> {
      all, counts = Loop(n, , x) <body = b (int64 i, bool c, v) => (again, twice, count) {
        again = Identity(c)
        twice = Concat<axis = 0>(v, v)
        count = Size(twice)
      }>
    }""")
    assert graph.output_specs[1].shape == (3,)
    assert_close(graph(np.float32([5])), [np.full(8, 5), [2, 4, 8]])


def test_branches_may_differ_in_size_and_a_known_one_in_rank():
    model = model_of("""g (bool p, float[n, 1] x) => (float[?] y) <int64[1] one = {1}> {
      last = Shape<start = 1>(x)
      single = Equal(last, one)
      v = If(single) <then_branch = t () => (a) { a = Squeeze(x, one) },
                      else_branch = e () => (b) { b = Identity(x) }>
      y = If(p) <then_branch = t () => (c) { c = Constant<value_floats = [1.0, 2.0]>() },
                 else_branch = e () => (d) { d = Neg(v) }>
    }""")
    assert_as_reference(model, (np.array(True), floats(3, 1)), (np.array(False), floats(3, 1)))


def test_scan_along_other_axes_and_backwards():
    graph = imported("""g (float[2] s, float[2, n] x) => (float[2] last, float[2, n] sums) {
      last, sums = Scan(s, x) <num_scan_inputs = 1, scan_input_axes = [1],
          scan_input_directions = [1], scan_output_axes = [-1], scan_output_directions = [1],
          body = b (total, part) => (next, row) { next = Add(total, part) row = Identity(next) }>
    }""")
    x = floats(2, 5)
    assert_close(graph(np.zeros(2, np.float32), x), [x.sum(1), x[:, ::-1].cumsum(1)[:, ::-1]])


def test_a_loop_builds_a_sequence_of_ragged_elements():
    graph = imported("""g (float[4] x, int64 n, int64 k) => (joined, one, count)
        <int64[1] zero = {0}, int64[1] unit = {1}, int64 front = {0}> {
      none = SequenceEmpty()
      prefixes = Loop(n, , none) <body = b (int64 i, bool c, s) => (c, longer) {
        end = Add(i, unit)
        prefix = Slice(x, zero, end)
        longer = SequenceInsert(s, prefix)
      }>
      one = SequenceAt(prefixes, k)
      others = SequenceErase(prefixes, k)
      moved = SequenceInsert(others, one, front)
      joined = ConcatFromSequence<axis = 0>(moved)
      count = SequenceLength(others)
    }""")
    x = np.float32([1, 2, 3, 4])
    assert_close(graph(x, 3, -2), [[1, 2, 1, 1, 2, 3], [1, 2], 2])
    with pytest.raises(IndexError, match=r"SequenceAt.*position 3 is out of range for 3"):
        graph(x, 3, 3)


@pytest.mark.parametrize("rows", ["3", "n"])
def test_split_map_and_stack(rows):
    graph = imported(f"""g (float[{rows}, 2] x, float[2] b) => (float[2, ?] y) {{
      rows = SplitToSequence<keepdims = 0>(x)
      sums = SequenceMap(rows, b) <body = f (row, bias) => (sum) {{ sum = Add(row, bias) }}>
      y = ConcatFromSequence<axis = 1, new_axis = 1>(sums)
    }}""")
    x, b = floats(3, 2), floats(2)
    assert_close(graph(x, b), [(x + b).T])
    assert ("graph.scan" in str(graph)) == (rows == "n")


@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_both_directions_of_sequences_of_their_own_lengths(op, gates):
    weights = {
        "w": floats(2, 3 * gates, 2),
        "r": floats(2, 3 * gates, 3),
        "b": floats(2, 6 * gates),
    }
    both = f"""g (float[t, n, 2] x, int32[n] lengths) => (y, last) {{
      y, last = {op}<hidden_size = 3, direction = "bidirectional">(x, w, r, b, lengths)
    }}"""
    x, lengths = floats(4, 2, 2), np.int32([4, 2])
    y, last = np.zeros((4, 2, 2, 3)), np.zeros((2, 2, 3))
    for d, step in enumerate([1, -1]):
        one = f"g (float[t, 1, 2] x) => (y) {{ y = {op}<hidden_size = 3>(x, w, r, b) }}"
        forward = ReferenceEvaluator(model_of(one, **{k: v[d, None] for k, v in weights.items()}))
        for i, length in enumerate(lengths):
            steps = forward.run(None, {"x": x[:length, i, None][::step]})[0][:, 0, 0]
            y[:length, d, i], last[d, i] = steps[::step], steps[-1]
    assert_close(imported(model_of(both, **weights))(x, lengths), [y, last])


def test_functions_pass_on_attributes_and_have_defaults():
    graph = imported("""g (float[2] x) => (float[2] y, float[2] z) {
      y = local.Twice<slope = 0.5>(x)
      z = local.Twice(x)
    }
    <domain: "local", opset_import: ["local": 1]>
    Twice <slope> (x) => (z) {
      y = local.Leak<leak: float = @slope>(x)
      z = local.Leak<leak: float = @slope>(y)
    }
    <domain: "local", opset_import: ["": 18]>
    Leak <leak: float = 0.25> (x) => (y) { y = LeakyRelu<alpha: float = @leak>(x) }""")
    assert_close(graph(np.float32([-16, 1])), [[-4, 1], [-1, 1]])


# Sizes.


def test_shape_arithmetic_keeps_sizes_static_or_named():
    model = model_of("""g (float[batch, time, 6] x, float[batch, time] mask) => (y)
        <int64[2] heads = {2, -1}, int64[2] back = {-1, -2}> {
      outer = Shape<end = 2>(x)
      shape = Concat<axis = 0>(outer, heads)
      split = Reshape(x, shape)
      wide = Unsqueeze(mask, back)
      y = Mul(split, wide)
    }""")
    graph = assert_as_reference(model, (floats(2, 5, 6), floats(2, 5)))
    assert [str(spec) for spec in graph.output_specs] == ["float32[?, ?, 2, 3]"]
    assert "graph.gather" not in str(graph)
    fixed = imported(model, sizes={"batch": 4, "time": 1})
    assert fixed.output_specs[0].shape == (4, 1, 2, 3)
    with pytest.raises(ValueError, match="`time` is 5 in input 0, but 4"):
        graph(floats(2, 5, 6), floats(2, 4))
    with pytest.raises(ValueError, match=r'no input has a size named "b".*batch, time'):
        imported(model, sizes={"b": 1})


def test_a_size_that_turns_out_to_be_one_is_broadcast():
    model = model_of("g (float[a, 3] x, float[b, c] y) => (z) { z = Sub(x, y) }")
    graph = assert_as_reference(model, (floats(1, 3), floats(4, 1)), (floats(2, 3), floats(1, 3)))
    with pytest.raises(ValueError, match='Sub "z": the size 4 cannot be broadcast to 2'):
        graph(floats(2, 3), floats(4, 3))


def test_a_slice_of_one_row_is_broadcast():
    text = """g (float[t] x) => (y) <int64[1] one = {1}> {
      length = Shape(x)  before = Sub(length, one)  last = Slice(x, before, length)
      y = Sub(x, last) }"""
    assert_as_reference(model_of(text), [floats(3)], [floats(1)], [floats(0)])


def test_a_cap_on_scores_brings_no_hidden_key_back():
    text = """g (float[1, 1, 2, 1] q, float[1, 1, 2, 1] v, float[2, 2] mask) => (y, z) {
      y = Attention<is_causal = 1, softcap = 2.0>(q, q, v)
      z = Attention<softcap = 2.0>(q, q, v, mask) }"""
    values, mask = np.float32([0, 100]).reshape(1, 1, 2, 1), np.float32([[0, -1e4], [0, 0]])
    results = imported(model_of(text, opset=23))(0 * values, values, mask)
    assert_close(results, [values / 2] * 2)


def test_expand_stretches_either_side():
    model = model_of("g (float[a, b] x, int64[3] shape) => (y) { y = Expand(x, shape) }")
    graph = assert_as_reference(model, (floats(3, 1), np.array([2, 1, 6])))
    with pytest.raises(ValueError, match="cannot be broadcast"):
        graph(floats(3, 2), np.array([2, 1, 6]))


def test_a_squeeze_of_all_axes_keeps_a_dynamic_size():
    model = model_of("g (float[batch, 1] x) => (y) { y = Squeeze(x) }")
    graph = assert_as_reference(model, (floats(3, 1),))
    with pytest.raises(ValueError, match="the rank would depend on it; fix the size"):
        graph(floats(1, 1))


def test_the_run_may_count_the_bounds_of_a_slice():
    model = model_of("""g (float[4, 3] x, int64[n] low, int64[n] high) => (y) {
      y = Slice(x, low, high)
    }""")
    x = floats(4, 3)
    graph = assert_as_reference(model, (x, *np.array([[1], [3]])), (x, *np.array([[1, 2], [3, 9]])))
    with pytest.raises(gj.Error):
        graph(x, *np.ones((2, 3), np.int64))


def test_an_inverse_transform_in_double_undoes_the_forward_one():
    graph = imported("""g (double[1, 6, 2] x) => (y) {
      spectrum = DFT(x)
      y = DFT<inverse = 1>(spectrum)
    }""")
    x = floats(1, 6, 2).astype(np.float64)
    assert_close(graph(x), [x])


def test_a_checkpoint_holds_the_trainable_weights_by_name(tmp_path):
    model = model_of("g (float[2] x) => (y) { y = Mul(x, w) }", w=np.float32([1, 2]))
    tuned, fresh = imported(model, trainable=True), imported(model, trainable=True)
    tuned.variables()[0].assign(np.float32([3, 4]))
    gj.save_checkpoint(tmp_path / "tuned", {"net": tuned})
    assert list(gj.load_checkpoint(tmp_path / "tuned")) == ["net.w"]
    gj.load_checkpoint(tmp_path / "tuned", {"net": fresh})
    assert_close(fresh(np.float32([1, 1])), [[3, 4]])


def test_one_graph_serves_every_axis():
    model = model_of("g (float[2, 3, 4] x, int64[2] axes) => (y) { y = ReduceSum(x, axes) }")
    x = floats(2, 3, 4)
    graph = assert_as_reference(model, (x, np.array([0, 1])), (x, np.array([-1, 0])))
    with pytest.raises(IndexError, match="repeated, or out of range"):
        graph(x, np.array([2, -1]))


# Weights.


def small_net(size="8"):
    pads = "pads = [1, 1, 1, 1]"
    return model_of(
        f"""g (float[batch, 3, {size}, {size}] x) => (y) {{
      a = Conv<{pads}>(x, k1)
      b = BatchNormalization(a, scale, shift, mean, variance)
      c = Relu(b)
      d = Conv<{pads}>(c, k2)
      e = Add(c, d)
      pooled = MaxPool<kernel_shape = [3, 3], strides = [2, 2], ceil_mode = 1>(e)
      features = Flatten(pooled)
      y = Softmax(features)
    }}""",
        k1=floats(20, 3, 3, 3) / 5,
        k2=floats(20, 20, 3, 3) / 13,
        variance=1 + floats(20) ** 2,
        **{name: floats(20) for name in ["scale", "shift", "mean"]},
    )


def test_frozen_weights_are_prepared_once_and_values_keep_their_names():
    graph = assert_as_reference(small_net("side"), (floats(2, 3, 6, 6),))
    assert "graph.sqrt" not in str(graph)
    assert "20x20x3x3" not in str(graph)
    graph, x = imported(small_net()), floats(1, 3, 8, 8)
    (hidden,) = graph.prune(fetches=["c"])(x)
    assert_close(graph.prune(feeds=["c"], fetches=["y"])(hidden), graph(x))


def test_channels_stay_last_between_convolutions():
    kernels = imported(small_net(), fetches="pooled", sizes={"batch": 2}).explain()
    assert "f32[2,8,8,20]" in kernels
    assert "f32[2,20,8,8]" not in kernels


def test_trainable_initializers():
    model, x = small_net(), floats(1, 3, 8, 8)
    names = [variable.name for variable in imported(model, trainable=True).variables()]
    assert names == ["k1", "k2", "scale", "shift"]
    graph = imported(model, fetches="b", trainable=["shift"])
    (shift,) = graph.variables()
    assert_close([gj.grad(lambda _: gj.sum(graph(x)[0]))(shift)], [np.full(20, 64)])
    with pytest.raises(ValueError, match='"k3" cannot be trained'):
        imported(model, trainable=["k3"])


def test_a_statistic_behind_an_identity_is_not_trained():
    text = """g (float[n, 1] x) => (y) {
      shared = Identity(variance)  y = BatchNormalization(x, scale, shift, mean, shared) }"""
    weights = dict.fromkeys(["scale", "shift", "mean", "variance"], np.float32([1]))
    graph = imported(model_of(text, **weights), trainable=True)
    assert [variable.name for variable in graph.variables()] == ["scale", "shift"]


def test_the_example_fits_a_new_head_and_compiles_it(tmp_path):
    fine_tune = runpy.run_path(str(ROOT / "examples/fine_tune.py"))["fine_tune"]
    onnx.save(small_net(), tmp_path / "base.onnx")
    labels = np.arange(20) % 2
    images = np.broadcast_to(200 * labels[:, None, None], (20, 4, 4)).astype(np.uint8)
    classify = fine_tune(tmp_path / "base.onnx", "features", gj.asarray(images), gj.asarray(labels))
    gj.compile_library(tmp_path / "libnet.so", {"classify": classify})
    assert_close(gj.Library(tmp_path / "libnet.so").call("classify", images[:3]), [labels[:3]])


def test_sparse_and_listed_elements():
    model = model_of("g () => (a, b) { a = Identity(sparse) b = Identity(half) }")
    values = onnx.numpy_helper.from_array(np.float32([7, 8]), "sparse")
    places = onnx.numpy_helper.from_array(np.array([[0, 1], [1, 2]]))
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, places, [2, 3]))
    model.graph.initializer.append(onnx.helper.make_tensor("half", 10, [2], [1.5, -2]))
    assert_close(imported(model)(), [[[0, 7, 0], [0, 0, 8]], [1.5, -2]])


def test_external_data_stays_inside_the_folder(tmp_path):
    folder, w = tmp_path / "model", np.float32([1, 2, 3])
    (folder / "data").mkdir(parents=True)
    for path in [folder / "data/w", tmp_path / "outside"]:
        path.write_bytes(b"skip" + w.tobytes())
    (folder / "link").symlink_to(tmp_path / "outside")

    def write(location, offset=4):
        model = model_of("g () => (y) { y = Neg(w) }", w=w)
        onnx.external_data_helper.set_external_data(
            model.graph.initializer[0], location, offset, 12
        )
        model.graph.initializer[0].ClearField("raw_data")
        (folder / "m.onnx").write_bytes(model.SerializeToString())
        return folder / "m.onnx"

    assert_close(gj.import_onnx(write("data/w"))(), [-w])
    for location in ["../outside", "data/../../outside", str(tmp_path / "outside"), "link", "data"]:
        with pytest.raises(ValueError, match="no file inside the model's folder"):
            gj.import_onnx(write(location))
    with pytest.raises(FileNotFoundError, match="keep that file with the model"):
        gj.import_onnx(write("absent"))
    with pytest.raises(ValueError, match="cut short"):
        gj.import_onnx(write("data/w", offset=8))
    with pytest.raises(ValueError, match="by its path"):
        gj.import_onnx(write("data/w").read_bytes())


# Bad input.


def test_one_error_lists_all_that_is_unsupported():
    model = model_of("""g (float[2] x, bool p) => (y) {
      good = Relu(x)
      a = Frob(good)
      b = Frob(a)
      c = Relu<slope = 2>(b)
      y = If(p) <then_branch = t () => (d) { d = local.Custom(c) }, else_branch = e () => (x) {}>
    }""")
    with pytest.raises(ValueError, match="cannot be imported") as error:
        imported(model)
    assert str(error.value).splitlines()[1:4] == [
        '  Frob, at "a", "b"',
        '  Relu with the attribute `slope`, at "c"',
        '  local.Custom, at "d"',
    ]
    assert_close(imported(model, fetches="good")(np.float32([-1, 1])), [[0, 1]])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("{ a = Neg(y) y = Add(x, a) }", 'cycle: "a" -> "y" -> "a"'),
        ("{ y = Add(x, ghost) }", 'the node "y" reads "ghost", which is no input'),
        ("{ y = Neg(x) y = Abs(x) }", '"y" is defined twice'),
        ("{ y = Add(x) }", 'Add "y": input 1 must be a tensor, but is missing'),
        ("{ y = Neg(x, x) }", "Neg with 2 inputs"),
        ("{ a, y = Neg(x) }", "has no output 1"),
        ("{ y = Softmax<axis = 1.0>(x) }", "`axis` must be an integer"),
        ('{ y = Gelu<approximate = "erf">(x) }', '"erf" of the attribute `approximate`'),
        ("{ y = Cast<to = 7>(x) }", "declared as float32, but is int64"),
        ("{ y = Cast<to = 17>(x) }", "FLOAT8E4M3FN"),
        ("<float[3] w = {1, 2}> { y = Neg(w) }", r'"w" has 8 bytes, but float32\[3\] takes 12'),
        (
            '{ y = local.F(x) } <domain: "local"> F (x) => (y) { y = local.F(x) }',
            "the function F calls itself",
        ),
    ],
)
def test_a_bad_model_is_refused(body, message):
    with pytest.raises(gj.Error, match=message):
        imported("g (float[2] x) => (float[2] y) " + body)


def calls(depth, width):
    """Each function calls the next `width` times, and the last one negates."""
    text = "g (float[1] x) => (float[1] y) { y = local.F0(x) }"
    for i in range(depth):
        op = f"local.F{i + 1}" if i + 1 < depth else "Neg"
        nodes = " ".join(f"v{k + 1} = {op}(v{k})" for k in range(width))
        text += f'<domain: "local"> F{i} (v0) => (v{width}) {{ {nodes} }}'
    return text


def test_calls_nest_up_to_100_deep():
    assert imported(calls(100, 1))(np.float32([2]))[0].tolist() == [-2]
    for depth in (101, 5000):
        with pytest.raises(gj.ValueError, match="nest more than 100 deep"):
            imported(calls(depth, 1))


def test_too_many_inlined_nodes_are_refused_before_any_is_traced():
    with pytest.raises(gj.ValueError, match="import_onnx: the model has more than 1000000 nodes"):
        imported(calls(60, 2))


def test_messages_nest_up_to_100_deep():
    model = model_of("g (float[1] x) => (float[1] y) { y = Neg(x) }")
    graph = model.graph
    for _ in range(40):
        graph = graph.node.add().attribute.add(name="body").g
    with pytest.raises(gj.ValueError, match="messages nest more than 100 deep"):
        imported(model)


def test_other_files_are_refused(tmp_path):
    with pytest.raises(FileNotFoundError):
        gj.import_onnx(tmp_path / "absent.onnx")
    with pytest.raises(ValueError, match=r"torch\.onnx\.export"):
        gj.import_onnx(b"PK\x03\x04" + bytes(30))
    with pytest.raises(ValueError, match="safetensors checkpoint"):
        gj.import_onnx((8).to_bytes(8, "little") + b'{"a": 1}')
    with pytest.raises(TypeError, match="SerializeToString"):
        gj.import_onnx(model_of(HALVE))


def test_a_cut_or_damaged_file_never_crashes():
    model = model_of(HALVE)
    del model.opset_import[1]
    data, rng = model.SerializeToString(), np.random.default_rng(0)
    for length in range(len(data)):
        with pytest.raises(ValueError, match="cut short"):
            gj.import_onnx(data[:length])
    refused = 0
    for place in range(len(data)):
        try:
            gj.import_onnx(data[:place] + rng.bytes(1) + data[place + 1 :])
        except gj.Error:
            refused += 1
    assert refused > len(data) / 2


def test_the_table_of_ops_is_up_to_date():
    tool = runpy.run_path(str(ROOT / "tools/write_imported_ops.py"))
    assert tool["PATH"].read_text() == tool["page"](), "run tools/write_imported_ops.py"
