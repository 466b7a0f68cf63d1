"""Libraries that are compiled ahead of time: from C, from Python and through graph-run."""

import json
import os
import platform
import re
import runpy
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import graphjit as gj
import ml_dtypes
import numpy as np
import onnx.parser
import pytest

TESTS = Path(__file__).parents[1]
BUILD = Path(gj.__file__).parents[2]
ONLY_X86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 processors")
HOSTILE = ["*/ #error ??/\n", "int", "a b", "a_b", 'é"\\', "instance", "NULL", "7"]


@pytest.fixture(autouse=True)
def in_scratch(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def run(*command: object, code: int = 0, **environment: str) -> str:
    done = subprocess.run(
        list(map(str, command)), env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == code, done.stderr
    return done.stdout + (done.stderr if code else "")


def graph_run(*arguments: object, code: int = 0) -> str:
    return run(BUILD / "bin/graph-run", *arguments, code=code)


def gcc(name: str, *flags: str) -> str:
    source = TESTS / f"library/{name}.c"
    strict = ["-std=c99", "-Wall", "-Wextra", "-Werror"]
    run("gcc", *strict, "-I.", source, "-o", name, "-L.", "-Wl,-rpath,$ORIGIN", *flags)
    return f"./{name}"


def trace(function, *arguments):
    return gj.jit(function).trace(*arguments)


def compile_for_alone(**options) -> None:
    total = gj.Variable(np.int64(7), name="total")

    def add(amount):
        total.assign_add(amount)
        gj.check(total.value >= 0, "overdrawn")
        return total.value

    def spin():
        while total.value >= 0:
            total.assign_add(1)
            gj.publish([total])

    def scalars(*numbers):
        result = sum(gj.asarray(number, gj.float64) for number in numbers)
        gj.print("sum {}", result)
        return result

    integers = [gj.bool, gj.int8, gj.uint8, gj.int16, gj.float16, gj.uint32, gj.int32, gj.int64]
    specs = [gj.Spec((), dtype) for dtype in integers + [gj.float32] * 8]
    vector = gj.Spec(["n"], gj.int32)
    kinds = {
        "scalars": trace(scalars, *specs, 0.0),
        "positive": trace(lambda x, y: (x + y)[x > 0], vector, vector),
        "flip": trace(lambda x: (x[::-1], 2 * x), gj.Spec([1000])),
    }
    gj.compile_library("libcounter.so", {"add": trace(add, 0), "spin": trace(spin)}, **options)
    gj.compile_library("libkinds.so", kinds, **options)


def test_two_libraries_in_a_c_program() -> None:
    compile_for_alone()
    assert run(gcc("alone", "-pedantic", "-lcounter", "-lkinds")) == "done\n"


@pytest.mark.skipif(
    not (shutil.which("qemu-aarch64") and os.path.isdir("/usr/lib/gcc-cross/aarch64-linux-gnu")),
    reason="needs qemu-user and libgcc-12-dev-arm64-cross",
)
def test_the_same_program_on_aarch64() -> None:
    emulator = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu"]
    compile_for_alone(cpu="neoverse-n1")
    flags = ["--target=aarch64-linux-gnu", "-fuse-ld=lld", "-I.", "-L.", "-Wl,-rpath,$ORIGIN"]
    run("clang-22", *flags, TESTS / "library/alone.c", "-lcounter", "-lkinds", "-o", "alone")
    assert run(*emulator, "neoverse-n1", "./alone") == "done\n"
    assert "!counter_create" in run(*emulator, "cortex-a53", "./alone", code=1)


def test_unloading_leaves_no_thread_and_no_handler() -> None:
    gj.compile_library("libheavy.so", trace(lambda x: gj.exp(gj.sin(x)), gj.Spec(["n"])))
    assert run(gcc("unload"), "./libheavy.so", GRAPHJIT_NUM_THREADS="3") == "done\n"


def test_the_runtime_library_gives_pipelines_queues_and_strings() -> None:
    queue = gj.data.Queue(gj.Spec((), gj.int64), 1)
    integer, text = gj.Spec((), gj.int64), gj.Spec((), gj.string)

    def total(numbers):
        result = gj.asarray(0)
        for number in numbers:
            result += number
        return result

    def score(line):
        gj.check(line != "bad", "a bad line")
        return gj.sum(gj.io.decode_raw(line, gj.uint8).astype(gj.int64))

    def produce(count):
        for i in gj.range(count):
            gj.check(i < 20, "too many")
            queue.put(i)

    def consume(count):
        return gj.fori_loop(0, count, lambda _, result: result + queue.get(), 0)

    answers = gj.asarray(["no", "yes"])
    entries = {
        "total": trace(total, iter(gj.data.range(1))),
        "is_odd": trace(lambda i: i % 2 == 1, integer),
        "score": trace(score, text),
        "produce": trace(produce, 1),
        "consume": trace(consume, 1),
        "opposite": trace(lambda word: answers[(word == "no").astype(gj.int32)], text),
    }
    gj.compile_library("libreader.so", entries)
    Path("lines.txt").write_text("a\nbad\nab\n")
    Path("table.csv").write_text("n\n5\n7\n")
    runtime = [f"-I{BUILD}/runtime/include", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib"]
    program = gcc("hosted", "-pedantic", "-lreader", *runtime, "-lgraphjit-runtime")
    assert run(program, "lines.txt", "table.csv") == "done\n"


def test_a_library_for_a_gpu_holds_its_ptx() -> None:
    total = gj.Variable(np.zeros(300, np.float32), name="total")

    def halve(x):
        while gj.sum(x * x) > 1:
            x = x / 2
        total.assign_add(x)
        return x

    x = np.arange(300, dtype=np.float32)
    gj.compile_library("libgpu.so", trace(halve, x), device="cuda")
    assert b".target sm_" in Path("libgpu.so").read_bytes()
    assert "It uses a GPU" in Path("gpu.h").read_text()
    if len(gj.devices()) == 1:
        pytest.skip("needs a GPU or the simulator")
    library = gj.Library("libgpu.so")
    for _ in range(2):
        np.testing.assert_array_equal(library.call("main", x)[0], x / 4096)
    np.testing.assert_array_equal(library.read("total"), x / 2048)


def test_the_manual() -> None:
    page = (TESTS.parent / "docs/shipping.md").read_text()
    for language, file in [("python", "manual.py"), ("c", "main.c")]:
        Path(file).write_text("\n".join(re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)))
    runpy.run_path("manual.py")
    run("sh", "-c", re.findall(r"^gcc .*", page, re.MULTILINE)[0])
    assert run("./a.out") == "3.00\n"


def test_a_library_trains_as_the_jit_does() -> None:
    rng = gj.random.Generator(0)
    model = gj.nn.Linear(80, 40, rng)
    adam = gj.optim.Adam(model, 0.01)
    x = np.random.default_rng(0).normal(size=(32, 80)).astype(np.float32)
    dataset = gj.data.from_tensor_slices(x).shuffle(seed=1).repeat().batch(8)
    batches = iter(dataset)

    def train(steps):
        for _ in gj.range(steps):
            noisy = next(batches) + rng.normal((80,))
            adam.step(gj.grad(lambda m, x: gj.mean(m(x) ** 2))(model, noisy))

    graphs = {"train": trace(train, 1), "predict": trace(model, gj.Spec(["batch", 80]))}
    gj.compile_library("libnet.so", graphs, variables={"model": model})
    library, untouched = gj.Library("libnet.so"), gj.Library("libnet.so")
    gj.save("net.gjit", graphs, variables={"model": model})
    gj.compile_library("libloaded.so", gj.load("net.gjit"))
    assert gj.Library("libloaded.so").variables() == library.variables()
    first = model.weight.value
    assert library.slots() == ["iterator"]
    assert library.entries()[0].input_specs == [gj.Spec(["batch", 80])]
    library.bind("iterator", iter(dataset))
    library.call("train", 20)
    graphs["train"](20)
    np.testing.assert_array_equal(library.call("predict", x)[0], graphs["predict"](x))
    np.testing.assert_array_equal(library.read("model.weight"), model.weight.value)
    np.testing.assert_array_equal(untouched.read("model.weight"), first)
    assert not np.array_equal(first, model.weight.value)


def test_a_queue_that_was_saved_as_an_input_hears_of_a_failure() -> None:
    queue = gj.data.Queue(gj.Spec((), gj.int64), 4)
    gj.save("m.gjit", {"main": trace(lambda n: queue.put(12 // gj.asarray(n)), 1)})
    gj.compile_library("libfeed.so", gj.load("m.gjit"))
    library = gj.Library("libfeed.so")
    library.call("main", 4, queue)
    with pytest.raises(gj.ZeroDivisionError):
        library.call("main", 0, queue)
    assert queue.get() == 3
    with pytest.raises(gj.ZeroDivisionError):
        queue.get()


def test_weights_that_entries_share_are_stored_once() -> None:
    weights = np.arange(500_000, dtype=np.float32)
    row = gj.Spec([500_000])
    graphs = {"a": trace(lambda x: x + weights, row), "b": trace(lambda x: x * weights, row)}
    gj.compile_library("libbig.so", graphs)
    assert 0 < os.path.getsize("libbig.so") - weights.nbytes < 100_000
    np.testing.assert_array_equal(gj.Library("libbig.so").call("b", weights)[0], weights**2)


def test_a_new_file_is_not_mistaken_for_the_loaded_one() -> None:
    libraries = []
    for n in range(3):
        gj.compile_library("libsame.so", trace(lambda x, n=n: x + n, 0))
        libraries.append(gj.Library("libsame.so"))
    assert [library.call("main", 10)[0].item() for library in libraries] == [10, 11, 12]


def test_compiling_leaves_the_signals_of_the_process_alone() -> None:
    script = """import graphjit as gj
graph = gj.jit(gj.exp).trace(gj.Spec([3]))
caught = lambda: [line for line in open("/proc/self/status") if "SigCgt" in line]
before = caught()
gj.compile_library("liba.so", graph)
assert caught() == before"""
    run(sys.executable, "-c", script)


def test_names_stay_text() -> None:
    variables = [gj.Variable(1.0, name=name) for name in [*HOSTILE, "int", ""]]
    inputs = {name: gj.Spec([name]) for name in HOSTILE}
    graph = trace(
        lambda xs: {k: x + sum(v.value for v in variables) for k, x in xs.items()}, inputs
    )
    gj.compile_library("lib2 odd.so", dict.fromkeys(["create", *HOSTILE[:4]], graph))
    for language in ["-xc -std=c99 -trigraphs", "-xc++"]:
        run("gcc", *language.split(), "-pedantic", "-Wall", "-Werror", "-fsyntax-only", "2 odd.h")
    library = gj.Library("lib2 odd.so")
    assert library.variables() == [*HOSTILE, "int_1", "variable_1"]
    assert library.call(HOSTILE[0], [np.ones(1, np.float32)] * 8)[0].item() == 11


def test_what_cannot_be_compiled_is_refused() -> None:
    with pytest.raises(gj.ValueError, match=r"has a callback at .*test_library.py:\d+"):
        gj.compile_library("liba.so", trace(lambda: gj.callback(lambda: 1.0, gj.Spec(()))))
    with pytest.raises(gj.TypeError, match=r"use `f\.trace"):
        gj.compile_library("liba.so", gj.jit(abs))
    assert not os.listdir()


@ONLY_X86
def test_another_machine_is_refused() -> None:
    graph = trace(gj.exp, gj.Spec([100]))
    # No processor since 2017 has these features.
    gj.compile_library("libold.so", graph, cpu="bdver2")
    with pytest.raises(gj.Error, match=r"for the processor bdver2, and this one lacks .*xop"):
        gj.Library("libold.so")
    gj.compile_library("libarm.so", graph, target="aarch64")
    assert "is for aarch64, and this machine is x86_64" in graph_run("libarm.so", code=3)


def test_a_damaged_or_newer_library_is_refused_before_it_is_loaded() -> None:
    gj.compile_library("libgood.so", trace(gj.exp, gj.Spec([100])))
    whole = Path("libgood.so").read_bytes()
    stamp = whole.index(b"graphjit\0\0\0\0") + 12
    flipped = bytearray(whole)
    flipped[len(whole) // 3] ^= 1
    for contents, message in [
        (b"", "not a 64-bit shared library"),
        (whole[:-1], "cut short"),
        (flipped, "checksum does not match"),
        (whole[:stamp] + struct.pack("<I", 9) + whole[stamp + 4 :], "version 9 .* up to version 1"),
        (Path(gj._core.__file__).read_bytes(), "graphjit did not make"),
    ]:
        Path("libbad.so").write_bytes(contents)
        with pytest.raises(gj.Error, match=message):
            gj.Library("libbad.so")
    # The dynamic linker trusts the program headers, which follow the ELF header.
    for offset in range(64 + 16, 64 + 56 * struct.unpack_from("<H", whole, 56)[0], 56):
        Path("libbad.so").write_bytes(whole[:offset] + b"\xff" + whole[offset + 1 :])
        with pytest.raises(gj.Error, match="damaged"):
            gj.Library("libbad.so")
    run("strip", "libgood.so", "-o", "renamed.so")
    assert gj.Library("renamed.so").call("main", np.zeros(100, np.float32))[0][0] == 1


@ONLY_X86
def test_a_library_of_the_first_release_still_runs() -> None:
    library = gj.Library(TESTS / "fixtures/library/libfirst.so.1")
    library.bind("iterator", iter(gj.data.range(5)))
    rows, label = library.call("main", np.array([[1, 2], [3, 4]], np.float32), 3)
    assert rows.numpy().tolist() == [[4, 7], [10, 13]]
    assert (label.item(), library.read("total").item()) == (b"first", 3)


@pytest.mark.parametrize("model", ["m.gjit", "m.gjit --interpret", "libm2.so"])
def test_graph_run_gives_the_same_for_a_model_and_its_library(model: str) -> None:
    def f(x, half, scale):
        gj.check(scale > 0, "the scale is {}", scale)
        return {"y/é": (x * scale).T, "sign": x[0] > 0, "half": half, "count": x.shape[0]}

    graph = trace(f, gj.Spec(["rows", 3]), gj.Spec([2], gj.bfloat16), 1.0)
    gj.save("m.gjit", {"f": graph, "g": graph})
    run(BUILD / "bin/graph-compile", "m.gjit", "-o", "libm2.so")
    x = np.asfortranarray(np.arange(-2, 4, dtype=np.float32).reshape(2, 3))
    np.save("x.npy", x)
    np.save("half.npy", np.array([1.5, 3], np.float32))
    np.save("wide.npy", np.zeros((2, 3)))

    command = [*model.split(), "--entry", "f", "-i", "half=half.npy"]
    graph_run(*command, "--input", "x.npy", "--input", "0.1", "--output", "out.npz")
    expected = graph(x, np.array([1.5, 3], ml_dtypes.bfloat16), 0.1)
    expected["half"] = expected["half"].astype(gj.float32)
    with np.load("out.npz") as results:
        assert sorted(results.files) == sorted(expected)
        for name, value in expected.items():
            np.testing.assert_array_equal(results[name], np.asarray(value), strict=True)

    assert '"x": float32[rows, 3]' in graph_run(*model.split(), "--list")
    assert "the scale is -1" in graph_run(*command, "-i", "x.npy", "-i", "-1", code=1)
    assert "give --input 3 times, not 1" in graph_run(*command, code=2)
    assert 'one of "f", "g"' in graph_run(*model.split(), code=2)
    assert "not float64[2, 3]" in graph_run(*command, "-i", "wide.npy", "-i", "1", code=3)
    assert "absent.npy" in graph_run(*command, "-i", "absent.npy", "-i", "1", code=3)


def test_graph_run_measures() -> None:
    Path('a"b.mlir').write_text(str(trace(lambda r: gj.sum(gj.exp(gj.arange(999) * r)), 1.0)))
    model = ['a"b.mlir', "--input", -1]
    report = graph_run(*model, "--benchmark=0", "--profile=trace.json", "-o", "sum.npy")
    assert "calls: median" in report
    assert "kernel" in report
    assert 'a\\"b.mlir' in json.dumps(json.loads(Path("trace.json").read_text()))
    assert np.load("sum.npy") == pytest.approx(1 / (1 - np.exp(-1)))
    assert "only machine code" in graph_run("liba.so", "--profile", code=2)
    assert "Examples:" in graph_run("--help")


def test_the_tools_take_imported_models() -> None:
    text = (
        '<ir_version: 8, opset_import: ["": 18]> g (float[batch] x) => (float[batch] y)'
        "{ hidden = Neg(x) y = Exp(hidden) }"
    )
    onnx.save(onnx.parser.parse_model(text), "net.onnx")
    options = ["--size", "batch=2", "--fetch", "hidden"]
    run(BUILD / "bin/graph-compile", "net.onnx", "-o", "libnet.so", *options)
    assert "const float *x, float *hidden);" in Path("net.h").read_text()
    np.save("x.npy", np.float32([1, 2]))
    for model in [["libnet.so"], ["net.onnx", *options]]:
        graph_run(*model, "--input", "x.npy", "--output", "out.npz")
        assert np.load("out.npz")["hidden"].tolist() == [-1, -2]


def test_feeds_may_name_inputs_and_concern_only_the_entry() -> None:
    graph = trace(lambda a, b: gj.name(a - b, "gap") * 2, 1.0, 1.0)
    gj.save("m.gjit", {"f": graph, "other": trace(lambda x: x, 1.0)})
    model = ["m.gjit", "--entry", "f", "--fetch", "gap"]
    assert graph_run(*model, "--feed", "a", "--feed", "b", "-i", 5, "-i", 2) == '"gap" = 3.0\n'
    assert "give the feeds as: a, b" in graph_run(*model, "--feed", "b", "--feed", "a", code=3)
    assert "other" not in graph_run(*model, "--list")
    assert "graph.mul" not in run(BUILD / "bin/graph-opt", *model)
    run(BUILD / "bin/graph-compile", *model, "-o", "libgap.so")
    assert [entry.name for entry in gj.Library("libgap.so").entries()] == ["f"]


def test_the_keys_of_a_nested_argument_must_be_in_the_traced_order() -> None:
    a, b = np.float32([5]), np.float32([3])
    gj.compile_library("libgap.so", gj.jit(lambda s: s["a"] - s["b"]).trace({"a": a, "b": b}))
    library = gj.Library("libgap.so")
    assert library.call("main", {"a": a, "b": b})[0].tolist() == [2]
    with pytest.raises(gj.TypeError, match=r"in the place of `s\.a`"):
        library.call("main", {"b": b, "a": a})
