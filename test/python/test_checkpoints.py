"""Checkpoints, and the atomic writing that all files share."""

import dataclasses
import json
import os
import resource
import signal
import stat
import struct
import subprocess
import sys
import time
from contextlib import contextmanager

import graphjit as gj
import ml_dtypes
import numpy as np
import pytest
import safetensors
import safetensors.numpy


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.safetensors"


def plain(tensors):
    return {name: np.asarray(x).tolist() for name, x in tensors.items()}


def variables(**values):
    return {name: gj.Variable(gj.asarray(value)) for name, value in values.items()}


def arrays_of_each_dtype():
    dtypes = [np.bool_, np.float16, np.float32, np.float64, ml_dtypes.bfloat16]
    dtypes += [f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)]
    arrays = {np.dtype(d).name: np.arange(15).reshape(5, 3).astype(d) for d in dtypes}
    odd = {'a "b"\\\n\0/é': np.array(np.nan), "empty": np.zeros((0, 4), np.float32)}
    return arrays | odd


def assert_same(actual, expected):
    def bits(arrays):
        return {k: (x.dtype, x.shape, np.asarray(x).tobytes()) for k, x in arrays.items()}

    assert bits(actual) == bits(expected)


def test_the_safetensors_package_reads_our_files(path):
    gj.save_checkpoint(path, arrays_of_each_dtype())
    assert_same(safetensors.numpy.load_file(path), arrays_of_each_dtype())


def test_we_read_its_files(path):
    safetensors.numpy.save_file(arrays_of_each_dtype(), path, {"format": "pt"})
    assert_same(gj.load_checkpoint(path), arrays_of_each_dtype())


def test_a_file_that_it_has_edited_is_not_held_to_our_checksum(path):
    gj.save_checkpoint(path, variables(w=1.0))
    with safetensors.safe_open(path, "np") as file:
        metadata = file.metadata()
    assert "graphjit.crc32c" in metadata
    safetensors.numpy.save_file({"w": np.array(2, np.float32)}, path, metadata)
    assert plain(gj.load_checkpoint(path)) == {"w": 2}


def test_each_kind_of_state_comes_back(path):
    @dataclasses.dataclass
    class Progress:
        epoch: int
        best: float
        losses: list

    def make(seed):
        rng = gj.random.Generator(seed)
        model = gj.nn.Linear(2, 2, rng)
        data = iter(gj.data.range(50).shuffle())
        progress = Progress(seed, 0.1 * seed, [gj.asarray(float(seed)), np.full(2, seed)])
        return {"m": (model, gj.optim.Adam(model)), "rng": rng, "data": data, "progress": progress}

    old, new = make(1), make(2)
    old["m"][1].step({"weight": gj.ones((2, 2)), "bias": gj.ones(2)})
    next(old["data"])
    gj.save_checkpoint(path, old)
    assert {"m.0.weight", "m.1.step_count", "rng", "data"} < gj.load_checkpoint(path).keys()
    tree, missing, unexpected = gj.load_checkpoint(path, new)
    assert missing == unexpected == []
    for before, after in zip(old["m"], new["m"], strict=True):
        assert plain(before.variables()) == plain(after.variables())
    assert new["rng"].uniform(()) == old["rng"].uniform(())
    assert [*map(int, new["data"])] == [*map(int, old["data"])]
    progress = tree["progress"]
    assert (progress.epoch, progress.best, progress.losses[0]) == (1, 0.1, 1)
    assert progress.losses[1].tolist() == [1, 1]


def test_a_python_number_keeps_its_bits_and_loads_from_any_scalar_of_its_kind(path):
    @gj.jit
    def save(t, losses):
        best = float("inf")
        for loss in losses:
            best = min(best, loss)
        gj.save_checkpoint(path, {"t": t, "best": best, "count": gj.asarray(3, dtype=gj.int8)})
        return t

    weak = save(0.1, gj.asarray([2.0, 1.5]))
    tree = {"t": 0.0, "best": 0.0, "count": 0}
    assert gj.load_checkpoint(path, tree).tree == {"t": 0.1, "best": 1.5, "count": 3}
    restored = gj.load_checkpoint(path, tree | {"t": weak}).tree["t"]
    assert restored.is_weak and gj.asarray(restored, dtype=gj.float64).item() == 0.1
    with pytest.raises(ValueError, match=r"`t` is float64\[\] in the file, and a host integer"):
        gj.load_checkpoint(path, tree | {"t": 0})


def test_a_restore_lists_all_problems_and_changes_nothing(path):
    early, late = iter(gj.data.range(9)), iter(gj.data.range(9))
    next(late)
    saved = variables(fits=1.0, wide=[1.0, 2.0], integer=1, extra=0.0, more=0.0)
    gj.save_checkpoint(path, saved | {"data": late, "other": iter(gj.data.range(3).batch(2))})
    tree = variables(fits=5.0, wide=[5.0], integer=5.0, absent=5.0, lost=5.0)
    with pytest.raises(ValueError, match="nothing is restored") as raised:
        gj.load_checkpoint(path, tree | {"data": early, "other": iter(gj.data.range(3))})
    for line in [
        *["missing: `absent`", "missing: `lost`", "unexpected: `extra`", "unexpected: `more`"],
        "`wide` is float32[2] in the file, and float32[1] in the tree",
        "`integer` is int64[] in the file, and float32[] in the tree",
        "misshapen: `other`: the state is that of",
        __file__,
    ]:
        assert line in str(raised.value)
    assert (tree["fits"].value, next(early)) == (5, 0)


def test_partial_and_renamed_restores_are_explicit(path):
    gj.save_checkpoint(path, {"net": variables(w=1.0, b=2.0), "network": gj.Variable(3.0)})
    tree = variables(w=0.0, bias=0.0, new=0.0)
    rename = {"net": "", "net.b": "bias"}
    with pytest.raises(ValueError, match="missing: `new`"):
        gj.load_checkpoint(path, tree, rename=rename, allow_unexpected=True)
    with pytest.raises(ValueError, match="unexpected: `network`"):
        gj.load_checkpoint(path, tree, rename=rename, allow_missing=True)
    done = gj.load_checkpoint(path, tree, rename=rename, allow_missing=True, allow_unexpected=True)
    assert (done.missing, done.unexpected) == (["new"], ["network"])
    assert plain(tree) == {"w": 1, "bias": 2, "new": 0}
    with pytest.raises(ValueError, match="cannot rename `ne`"):
        gj.load_checkpoint(path, tree, rename={"ne": "x"}, allow_missing=True)
    with pytest.raises(ValueError, match="two tensors of the file the name `network`"):
        gj.load_checkpoint(path, tree, rename={"net.w": "network"})


def test_a_variable_under_two_names_needs_one_value(path):
    tied = gj.Variable(0.0)
    gj.save_checkpoint(path, variables(a=1.0, b=1.0))
    gj.load_checkpoint(path, {"a": tied, "b": tied})
    gj.save_checkpoint(path, variables(a=2.0, b=3.0))
    with pytest.raises(ValueError, match="conflicting: `a` and `b`"):
        gj.load_checkpoint(path, {"a": tied, "b": tied})
    assert tied.value == 1


def test_what_is_no_state_is_refused(path):
    v = gj.Variable(1.0)
    for tree, message in [
        ({"a": {"b": v}, "a.b": v}, "two parts of the tree have the name `a.b`"),
        ({"data": gj.data.range(3)}, "`data` is a Dataset"),
        ({"text": gj.asarray("a")}, "`text` is string"),
        ({"__metadata__": v}, "reserved"),
        ({}, "holds no variable"),
    ]:
        with pytest.raises(gj.Error, match=message):
            gj.save_checkpoint(path, tree)
    with pytest.raises(FileNotFoundError):
        gj.load_checkpoint(path, v)
    with pytest.raises(TypeError, match="restore before the call"):
        gj.jit(lambda: gj.load_checkpoint(path, v))()


def test_each_cut_and_each_changed_bit_is_refused_or_harmless(path):
    gj.save_checkpoint(path, variables(w=[1.0, 2.0], flag=True))
    whole = path.read_bytes()
    for size in range(len(whole)):
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match="cut short"):
            gj.load_checkpoint(path)
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])
        try:
            assert plain(gj.load_checkpoint(path)) == {"w": [1, 2], "flag": True}
            assert at < whole.index(b'"w"')
        except gj.ValueError:
            pass
    path.write_bytes(whole.replace(b'version": "1"', b'version": "7"'))
    with pytest.raises(ValueError, match=r"newer release .*version 7.*version 1"):
        gj.load_checkpoint(path)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"dtype": "F8_E4M3"}, "which graphjit does not have"),
        ({"dtype": 3}, "no valid dtype"),
        ({"shape": [-4]}, "no valid shape"),
        ({"shape": [2**62, 2**62]}, "overflows"),
        ({"shape": [5]}, "do not span"),
        ({"shape": [2**40], "data_offsets": [0, 2**40]}, "cut short"),
        ({"shape": [3], "data_offsets": [1, 4]}, "of no tensor"),
        ({"dtype": "BOOL"}, "neither 0 nor 1"),
    ],
)
def test_a_header_that_lies_is_refused(path, entry, message):
    header = json.dumps({"x": {"dtype": "U8", "shape": [4], "data_offsets": [0, 4]} | entry})
    path.write_bytes(struct.pack("<Q", len(header)) + header.encode() + b"abcd")
    with pytest.raises(ValueError, match=message):
        gj.load_checkpoint(path)


@pytest.mark.parametrize("interpret", [False, True])
def test_saving_is_an_effect(tmp_path, interpret):
    count = gj.Variable(0)
    paths = gj.asarray([str(tmp_path / str(i)) for i in range(4)])

    @gj.jit(interpret=interpret)
    def run(data):
        for i in data:
            count.assign_add(10)
            if i % 2 == 1:
                gj.save_checkpoint(paths[i], {"count": count, "i": i, "data": data})
            count.assign_add(1)

    run(iter(gj.data.range(4)))
    assert sorted(os.listdir(tmp_path)) == ["1", "3"]
    data = iter(gj.data.range(4))
    assert gj.load_checkpoint(tmp_path / "1", {"count": count, "i": 0, "data": data}).tree["i"] == 1
    assert (count.value, next(data)) == (21, 2)


TRAINER = """
import os, sys
import graphjit as gj, numpy as np

rng = gj.random.Generator(0)
x = np.random.default_rng(0).normal(size=(200, 8)).astype(np.float32)
rows = gj.data.from_tensor_slices((x, x[:, :2] * 3)).shuffle(seed=1).repeat(3)
data = iter(rows.map(lambda x, y: (x * 2, y)).batch(10, True).prefetch(3))
model, dropout = gj.nn.Linear(8, 2, rng), gj.nn.Dropout(0.25, rng)
optimizer = gj.optim.Adam(model, gj.optim.cosine_decay(0.05, 60))
state = {"model": model, "optimizer": optimizer, "rng": rng, "data": data}
if os.path.exists(sys.argv[1]):
    gj.load_checkpoint(sys.argv[1], state)
print(int(optimizer.step_count), flush=True)

@gj.jit
def train(stall_at):
    for x, y in data:
        optimizer.step(gj.grad(lambda m: gj.mean((m(dropout(x)) - y) ** 2))(model))
        if optimizer.step_count % 6 == 0:
            gj.save_checkpoint(sys.argv[1], state)
        while optimizer.step_count == stall_at:
            gj.print("stalled")

train(int(sys.argv[2]))
"""


def test_a_run_that_is_killed_resumes_to_the_same_bits(tmp_path):
    script = tmp_path / "trainer.py"
    script.write_text(TRAINER)

    def start(name, stall_at):
        command = [sys.executable, script, tmp_path / name, str(stall_at)]
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)

    with start("whole", -1) as whole:
        with start("killed", 33) as killed:
            assert [killed.stdout.readline() for _ in range(2)] == ["0\n", "stalled\n"]
            killed.kill()
        with start("killed", -1) as resumed:
            assert resumed.stdout.read() == "30\n"
    assert (whole.returncode, killed.returncode, resumed.returncode) == (0, -signal.SIGKILL, 0)
    ends = [gj.load_checkpoint(tmp_path / name) for name in ("whole", "killed")]
    assert ends[0]["optimizer.step_count"] == 60
    # A position holds how far the prefetching thread had come.
    assert_same(*({k: x for k, x in end.items() if k != "data"} for end in ends))


@contextmanager
def room_for(size):
    """A write fails as on a full disk once its file would pass `size`."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk_leaves_the_old_file(path):
    big = gj.Variable(np.ones(10_000))
    compiled = gj.jit(lambda: gj.save_checkpoint(path, big))
    compiled()
    graph = gj.jit(lambda: big.value).trace()
    old = path.read_bytes()
    big.assign(2.0)
    for write in (
        lambda: gj.save_checkpoint(path, big),
        compiled,
        lambda: gj.save(path, {"g": graph}),
    ):
        with pytest.raises(gj.Error, match=r"cannot write .*too large"), room_for(4096):
            write()
        assert (os.listdir(path.parent), path.read_bytes()) == ([path.name], old)


def test_a_kill_while_writing_leaves_a_whole_file(path):
    script = (
        "import graphjit as gj, numpy as np, itertools, sys\n"
        "for i in itertools.count():\n"
        "    gj.save_checkpoint(sys.argv[1], np.full(500_000, i))\n"
        "    print(flush=True)"
    )
    with subprocess.Popen([sys.executable, "-c", script, path], stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        # The file is now what a kill at that moment would leave.
        for _ in range(20):
            time.sleep(0.002)
            writer.send_signal(signal.SIGSTOP)
            try:
                assert len(set(gj.load_checkpoint(path)["value"].numpy()[[0, -1]])) == 1
            except BaseException:
                writer.kill()
                raise
            writer.send_signal(signal.SIGCONT)
        writer.kill()
    assert gj.load_checkpoint(path)["value"].shape == (500_000,)


def test_replacing_keeps_links_and_permissions(path):
    link = path.with_name("latest")
    link.symlink_to(path.name)
    gj.save_checkpoint(link, 1)
    path.chmod(0o640)
    gj.save_checkpoint(link, 2)
    assert link.is_symlink()
    assert (stat.S_IMODE(path.stat().st_mode), gj.load_checkpoint(path)["value"]) == (0o640, 2)
    with pytest.raises(FileNotFoundError, match="no such directory"):
        gj.save_checkpoint(path.with_name("absent") / "file", 1)
    with pytest.raises(gj.Error, match="Is a directory"):
        gj.save_checkpoint(path.parent, 1)


def test_an_array_of_rank_zero_comes_back_as_an_array(path):
    gj.save_checkpoint(path, [np.array(3), np.int64(4)])
    tree = gj.load_checkpoint(path, [np.array(0), np.int64(0)]).tree
    assert (tree, list(map(type, tree))) == ([3, 4], [np.ndarray, np.int64])


def test_a_variable_that_is_named_like_a_number_hides_no_other(path):
    a, b = gj.Variable(1.0, name="1"), gj.Variable(2.0)
    gj.save_checkpoint(path, gj.jit(lambda x: x * a + b).trace(gj.Spec((), gj.float32)))
    assert gj.load_checkpoint(path) == {"0": 1, "1": 2}


def test_a_module_holds_the_variables_of_graphs_and_dataclasses(path):
    @dataclasses.dataclass
    class Head:
        bias: gj.Variable

    class Net(gj.nn.Module):
        def __init__(self):
            weight = gj.Variable(2.0, name="weight")
            self.body = gj.jit(lambda x: x * weight).trace(gj.Spec((), gj.float32))
            self.head = Head(gj.Variable(1.0))

        def forward(self, x):
            return self.body(x) + self.head.bias

    trained, loaded = Net(), Net()
    gj.optim.SGD(trained, 0.5).step(gj.grad(lambda net: net(gj.asarray(3.0)))(trained))
    gj.save_checkpoint(path, trained)
    gj.load_checkpoint(path, loaded)
    assert plain(loaded.parameters()) == {"body.weight": 0.5, "head.bias": 0.5}
