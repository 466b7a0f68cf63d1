"""Saved programs, frozen graphs, drawings and summaries."""

import dataclasses
import struct
import subprocess
import sys
import xml.etree.ElementTree as xml
from pathlib import Path
from typing import Any

import graphjit as gj
import numpy as np
import pytest

GRAPH_OPT = Path(gj.__path__[0]).parents[1] / "bin/graph-opt"
X = np.arange(6, dtype=np.float32).reshape(3, 2)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.gjit"


def through_file(path, graph):
    gj.save(path, {"main": graph})
    return gj.load(path)["main"]


def graph_opt(*arguments):
    return subprocess.run([GRAPH_OPT, *arguments], capture_output=True, text=True)


def regression():
    model = gj.nn.Linear(2, 1, gj.random.Generator(0))
    optimizer = gj.optim.Adam(model, 0.1)
    rows = gj.Spec(("batch", 2), gj.float32)

    @gj.jit
    def train(x):
        optimizer.step(gj.grad(lambda m: gj.mean(m(x) ** 2))(model))

    predict = gj.jit(lambda x: gj.tanh(gj.name(model(x), "logits")))
    graphs = {"train": train.trace(rows), "predict": predict.trace(rows)}
    return graphs, {"model": model, "optimizer": optimizer}


def test_a_loaded_program_goes_on_training(path):
    graphs, state = regression()
    graphs["train"](X)
    gj.save(path, graphs, variables=state)
    loaded, untouched = gj.load(path), gj.load(path)
    before = graphs["predict"](X).numpy()
    for program in (graphs, loaded):
        assert program["train"](X[:2]) is None
    assert np.array_equal(loaded["predict"](X), graphs["predict"](X))
    assert not np.array_equal(loaded["predict"](X), before)
    assert np.array_equal(untouched["predict"](X), before)
    assert loaded["predict"].input_specs == graphs["predict"].input_specs
    assert [loaded.variables[k].trainable for k in ("model.bias", "optimizer.step_count")] == [1, 0]

    # Its checkpoints are those of the source.
    loaded["train"](X)
    gj.save_checkpoint(path.with_name("state"), loaded.variables)
    gj.load_checkpoint(path.with_name("state"), state)
    assert state["optimizer"].step_count.value == 3
    assert np.array_equal(loaded["predict"](X), graphs["predict"](X))


def test_variables_get_distinct_names_that_last(path):
    all_five = [gj.Variable(float(i), name=n) for i, n in enumerate(["w", "w", "", "w_1", "é/\n"])]
    gj.save(path, {'a "b"': gj.jit(lambda: [v.value for v in all_five]).trace()})
    for _ in range(2):
        loaded = gj.load(path)
        values = {name: float(v) for name, v in loaded.variables.items()}
        assert values == {"w": 0, "w_2": 1, "variable_1": 2, "w_1": 3, "é/\n": 4}
        assert loaded['a "b"']() == [0, 1, 2, 3, 4]
        gj.save(path, loaded)


def test_a_large_constant_is_stored_once_and_saving_is_reproducible(path):
    table = gj.asarray(np.arange(50_000, dtype=np.float32))
    graphs = {name: gj.jit(lambda i: table[i]).trace(0) for name in "ab"}
    gj.save(path, graphs)
    first = path.read_bytes()
    gj.save(path, graphs)
    assert path.read_bytes() == first
    assert 200_000 < len(first) < 202_000
    loaded = gj.load(path)["b"]
    assert loaded(49_999) == 49_999
    with pytest.raises(IndexError, match=r"test_saved_programs\.py:\d+"):
        loaded(50_000)


@dataclasses.dataclass
class State:
    h: Any
    steps: Any


def test_trees_keywords_and_static_arguments_are_kept(path):
    @gj.jit
    def step(state, inputs, mode, scale):
        h = state.h * scale + inputs["x"] - inputs[3][1]
        return State(h, state.steps + 1), {"mode": mode, (1, 2): [None, gj.TensorList().append(h)]}

    inputs = {"x": X, 3: (None, 1.0)}
    graph = through_file(path, step.trace(State(X, 0), inputs, "fast", 2.0))
    graph = through_file(path, graph)
    state, extras = graph(State(X, 0), {3: [None, 0.0], "x": X}, scale=1.0)
    state, _ = graph(state, inputs, "fast", 3.0)
    assert (state.h.numpy().tolist(), state.steps) == ((7 * X - 1).tolist(), 2)
    assert (extras["mode"], extras[1, 2][0], len(extras[1, 2][1])) == ("fast", None, 1)
    with pytest.raises(TypeError, match="`mode` is 'slow', where fast is expected"):
        graph(state, inputs, "slow", 1.0)
    with pytest.raises(TypeError, match=r"(?s)`inputs` is .* keys \['x', 3\]"):
        graph(state, {"y": X, 3: (None, 1.0)}, 1.0)


def test_a_method_loses_its_self_and_a_captured_iterator_becomes_an_argument(path):
    data = iter(gj.data.range(10))

    class Summer(gj.nn.Module):
        @gj.jit
        def total(self, start):
            for n in data:
                start += n
            return start

    graph = through_file(path, Summer().total.trace(0))
    assert graph(100, iter(gj.data.range(4))) == graph(100, iterator=iter(gj.data.range(4))) == 106


def test_a_captured_dataset_or_queue_becomes_an_argument(path):
    numbers, queue = gj.data.range(10), gj.data.Queue(gj.Spec((), gj.int64), 9)

    @gj.jit
    def fill():
        for n in numbers:
            queue.put(n * n)

    other = gj.data.Queue(gj.Spec((), gj.int64), 9)
    through_file(path, fill.trace())(dataset=gj.data.range(3), queue=other)
    assert (other.get_many(3).numpy().tolist(), queue.size()) == ([0, 1, 4], 0)


def test_a_loaded_graph_can_be_transformed_pruned_and_frozen(path):
    graphs, state = regression()
    loaded = through_file(path, graphs["predict"])
    slope = gj.grad(lambda x: gj.sum(loaded.prune(fetches="logits")(x)))(X[:1])
    np.testing.assert_allclose(slope.numpy().ravel(), state["model"].weight.value.numpy().ravel())
    frozen = through_file(path, loaded.freeze("logits"))
    assert frozen.variables() == []
    assert "tanh" not in str(frozen)
    np.testing.assert_allclose(frozen(X), state["model"](X), rtol=1e-6)


def test_what_a_file_cannot_hold_is_refused(path):
    noisy = gj.jit(lambda x: gj.callback(print, None, x)).trace(X)
    for graphs, message in [
        ({"noisy": noisy}, r'"noisy" has a callback at .*test_saved_programs\.py'),
        ({"f": gj.jit(lambda: object).trace()}, "returns <class 'object'>"),
        ({"f": gj.jit(abs)}, r"f\.trace"),
        ({}, "at least one graph"),
    ]:
        with pytest.raises(gj.Error, match=message):
            gj.save(path, graphs)
    assert not path.exists()


def test_cut_damaged_and_newer_files_are_refused(path):
    v = gj.Variable(1.0)
    gj.save(path, {"main": gj.jit(lambda x: x + v).trace(X)})
    whole = path.read_bytes()

    def assert_refused(contents, message):
        path.write_bytes(contents)
        with pytest.raises(gj.ValueError, match=message):
            gj.load(path)

    versions = r".*format version \d+, and graphjit .* reads up to version 1"
    for at in [*range(48), *range(48, len(whole), 7), len(whole) - 1]:
        assert_refused(whole[:at], "cut short" + versions * (at >= 12))
        changed = whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :]
        assert_refused(changed, "magic number" if at < 8 else versions)
    assert_refused(whole + b"\0", "damaged")
    assert_refused(
        whole[:8] + struct.pack("<I", 2) + whole[12:], "newer release .*version 2.*version 1"
    )
    gj.save_checkpoint(path, v)
    assert_refused(path.read_bytes(), "load_checkpoint reads")


CRC_TABLE = list(range(256))
for _ in range(8):
    CRC_TABLE = [crc >> 1 ^ 0x82F63B78 * (crc & 1) for crc in CRC_TABLE]


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = CRC_TABLE[(crc ^ byte) & 0xFF] ^ crc >> 8
    return crc ^ 0xFFFFFFFF


def test_a_changed_program_with_the_right_checksum_loads_or_is_refused(path):
    whole = (Path(__file__).parents[1] / "fixtures/formats/v1/ops.gjit").read_bytes()
    rng = np.random.default_rng(0)
    reasons = set()
    for _ in range(400):
        changed = bytearray(whole)
        changed[32 + rng.integers(*struct.unpack_from("<Q", whole, 16))] = rng.integers(256)
        struct.pack_into("<I", changed, 12, crc32c(changed[16:]))
        path.write_bytes(changed)
        try:
            gj.load(path)
        except gj.Error as error:
            reasons.add(str(error).rpartition(": ")[2])
    assert {"an index is out of range", "a count is too large"} < reasons


def test_graph_opt_freezes_one_graph_of_a_file(path):
    graphs, state = regression()
    gj.save(path, graphs, variables=state)
    frozen = path.with_name("frozen.gjit")
    refused = graph_opt(path, "--graph-freeze", "-o", frozen)
    assert (refused.returncode, frozen.exists()) == (1, False)
    assert "of @train, which assigns it" in refused.stderr
    assert graph_opt(path, "--entry=predict", "--graph-freeze", "-o", frozen).returncode == 0
    loaded = gj.load(frozen)
    assert (list(loaded), loaded.variables) == (["predict"], {})
    np.testing.assert_allclose(loaded["predict"](x=X), graphs["predict"](X), rtol=1e-6)


def test_a_pass_that_changes_the_results_drops_their_keys(path):
    gj.save(path, {"f": gj.jit(lambda x: {"twice": gj.name(x + 1, "next") * 2}).trace(1.0)})
    assert graph_opt(path, "--graph-freeze=fetches=next", "-o", path).returncode == 0
    assert gj.load(path)["f"](2.0) == (3,)


def test_a_program_survives_as_text(path):
    graphs, state = regression()
    gj.save(path, graphs, variables=state)
    text = path.with_name("model.mlir")
    assert graph_opt(path, "-o", text).returncode == graph_opt(text, "-o", path).returncode == 0
    loaded = gj.load(path)
    for program in (graphs, loaded):
        program["train"](X)
    assert np.array_equal(loaded["predict"](X), graphs["predict"](X))


def test_names_stay_text_in_a_drawing():
    names = ['"]; evil [label="x', "a\\", "\\N\\l &lt; <b>{c|d}</b> é"]

    @gj.jit
    def f(x):
        for name in [*names, "two\nlines"]:
            x = gj.name(x, name)
        return x

    svg = subprocess.run(["dot", "-Tsvg"], input=f.trace(X).to_dot().encode(), capture_output=True)
    assert (svg.returncode, svg.stderr) == (0, b"")
    shown = [each.text for each in xml.fromstring(svg.stdout).findall(".//{*}text")]
    wanted = [f"name {name}" for name in [*names, "two\\x0alines"]]
    assert [text for text in shown if text.startswith("name")] == wanted


def fields_of(message):
    """The fields of a protocol buffer, as lists under their numbers."""
    fields, rest = {}, iter(message)

    def varint(first):
        return first if first < 128 else first - 128 + (varint(next(rest)) << 7)

    for byte in rest:
        number, wire = divmod(varint(byte), 8)
        size = {1: 8, 5: 4}.get(wire) or varint(next(rest))
        value = size if wire == 0 else bytes(next(rest) for _ in range(size))
        fields.setdefault(number, []).append(value)
    return fields


def events_of(writer):
    return [fields_of(record.item()) for record in gj.data.tfrecords(writer.path)]


def scalars_of(writer):
    scalars = []
    for event in events_of(writer)[1:]:
        value = fields_of(fields_of(event[5][0])[1][0])
        scalars.append((value[1][0].decode(), event[2][0], *struct.unpack("<f", value[2][0])))
    return scalars


def test_scalars_are_logged_at_once_from_loops_gradients_and_saved_programs(path):
    writer = gj.io.SummaryWriter(path.parent / "logs" / "run")

    @gj.jit
    def halve(x):
        for step in gj.range(2):
            x = x / 2
            writer.add_scalar("train/é", x, step)
        return x

    writer.add_scalar("start", np.array([3], np.int8), 7)
    assert gj.grad(halve)(gj.asarray(8.0)) == 0.25
    through_file(path, halve.trace(1.0))(2.0)
    halves = [("train/é", step, value) for step, value in [(0, 4), (1, 2), (0, 1), (1, 0.5)]]
    assert scalars_of(writer) == [("start", 7, 3), *halves]
    assert events_of(writer)[0][3] == [b"brain.Event:2"]
    with pytest.raises(TypeError, match="one number"):
        writer.add_scalar("x", X, 0)


def test_a_graph_is_logged_with_scopes(tmp_path):
    @gj.jit
    def f(x):
        while x < 9:
            x = gj.name(x + 1, "^a/b:0") if x > 0 else -x
        return x

    with gj.io.SummaryWriter(tmp_path) as writer:
        writer.add_graph(f.trace(1.0))
    nodes = [fields_of(node) for node in fields_of(events_of(writer)[1][4][0])[1]]
    names = [node[1][0].decode() for node in nodes]
    assert len(set(names)) == len(names)
    assert {"input_x", "while/cond/false/neg", "while/cond/true/name__a_b_0"} < set(names)
    assert {edge.decode().split(":")[0] for node in nodes for edge in node.get(3, ())} < set(names)


def test_loading_needs_no_source(path):
    graphs, state = regression()
    gj.save(path, graphs, variables=state)
    script = (
        "import graphjit as gj, sys; print(gj.load(sys.argv[1])['predict'](gj.ones((1, 2))).item())"
    )
    shown = subprocess.check_output([sys.executable, "-c", script, path])
    assert float(shown) == graphs["predict"](gj.ones((1, 2))).item()


# As C++ saves `[](std::map<std::string, Tensor> d) { return d.at("a") - d.at("b"); }`.
FROM_CPP = """
func.func @main(%a: tensor<f32> {graph.name = "arg0.a"}, %b: tensor<f32> {graph.name = "arg0.b"})
    -> tensor<f32> attributes {graph.arguments = [2, "a", "b"]} {
  %difference = graph.sub %a, %b : tensor<f32>
  return %difference : tensor<f32>
}
"""


def test_a_graph_from_cpp_matches_keys_by_name(path):
    graph = through_file(path, gj.Graph.parse(FROM_CPP))
    assert graph({"b": 10.0, "a": 1.0}) == graph([1.0, 10.0]) == graph(1.0, 10.0) == (-9,)
    for keys in ("pq", (1, 0)):
        with pytest.raises(TypeError, match=r"named `arg0\.a`, `arg0\.b`"):
            graph(dict.fromkeys(keys, 1.0))
    with pytest.raises(TypeError, match="would be ignored"):
        graph(gj.nn.Module(), 1.0, 10.0)


def test_keywords_name_the_inputs_of_a_graph_without_parameters():
    graph = gj.Graph.parse(FROM_CPP.replace("arg0.", ""))
    assert graph(b=10.0, a=1.0) == graph(1.0, b=10.0) == graph({"b": 10.0, "a": 1.0}) == (-9,)
    with pytest.raises(TypeError, match=r"named \['a', 'b'\], but .* keywords \['x'\]"):
        graph(1.0, x=10.0)


def test_a_loaded_graph_refuses_the_state_that_it_would_ignore(path):
    rng = gj.random.Generator(0)
    model, other, w = gj.nn.Linear(2, 1, rng), gj.nn.Linear(2, 1, rng), gj.Variable(2.0)
    graph = through_file(path, gj.jit(lambda m, w, x: m(x) * w).trace(model, w, X))
    np.testing.assert_allclose(graph(X), model(X) * 2, rtol=1e-6)
    for arguments in ((other, None), (None, gj.Variable(2.0))):
        with pytest.raises(TypeError, match="`variables` of its program"):
            graph(*arguments, X)


def test_a_loaded_graph_checks_the_fields_of_an_iterator(path):
    def rows(**columns):
        return iter(gj.data.from_tensor_slices({k: np.float32([v]) for k, v in columns.items()}))

    @gj.jit
    def difference(data):
        row = next(data)
        return row["x"] - row["y"]

    graph = through_file(path, through_file(path, difference.trace(rows(x=0, y=0))))
    assert graph(rows(x=1, y=10)) == -9
    for other in (rows(y=10, x=1), rows(p=1, q=10)):
        with pytest.raises(TypeError, match=r"fields \['x', 'y'\] in this order"):
            graph(other)


def test_a_graph_takes_text_for_a_string_input(path):
    traced = gj.jit(lambda text, mode: text == mode).trace(gj.Spec((), gj.string), "a")
    for graph in (traced, through_file(path, traced)):
        assert graph("a") and graph(b"a", "a") and not graph(text="b")
