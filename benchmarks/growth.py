"""Shows how time and memory grow when a program is made ten times as large in one respect.

    growth.py [--times 10] [CASE...]

Each size of each case runs in a process of its own, on one thread and with no compile cache. Time
is the user time of tracing, compiling and one call; memory is how far they raise the peak resident
size. The quicker of two runs counts. The exit status is 1 if either figure grows more than twice as
fast as the size.
"""

import argparse
import functools
import json
import os
import re
import resource
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import graphjit as gj
import numpy as np

Work = Callable[[], object]
Case = Callable[[int], Work]

#: For each case its usual size, and what makes the work for a size.
CASES: dict[str, tuple[int, Case]] = {}
#: These are known to grow faster, so their size is only doubled, and the exit status ignores them.
STEEP = {"checked_variables", "norms_of_any_batch", "nested_loops_grad", "nested_sums"}
#: Below this, a rise of the peak says more about the allocator than about the program.
LEAST_BYTES = 4 << 20

RNG = np.random.default_rng(0)
folder = Path()


def case(usual: int) -> Callable[[Case], Case]:
    def add(make: Case) -> Case:
        CASES[make.__name__] = (usual, make)
        return make

    return add


def floats(*shape: int) -> gj.Tensor:
    return gj.asarray(RNG.random(shape, np.float32))


def compiled(function: Callable[..., Any], *arguments: Any) -> Work:
    return lambda: gj.jit(function)(*arguments)


def with_gradient(usual: int) -> Callable[[Callable[[int], Any]], None]:
    """Adds two cases for what makes a function and its argument: its value, and its gradient."""

    def add(make: Callable[[int], Any]) -> None:
        def gradient(n: int) -> Work:
            function, argument = make(n)
            return compiled(gj.grad(lambda x: gj.sum(function(x))), argument)

        CASES[make.__name__] = (usual, lambda n: compiled(*make(n)))
        CASES[make.__name__ + "_grad"] = (usual, gradient)

    return add


def repeated(step: Callable[[Any, int], Any], n: int) -> Callable[[Any], Any]:
    return lambda x: functools.reduce(step, range(n), x)


# Long programs.


@with_gradient(500)
def chain(n: int) -> Any:
    return repeated(lambda x, i: x * x + 1 / (i + 2), n), floats(200)


@with_gradient(500)
def scalar_chain(n: int) -> Any:
    return repeated(lambda x, i: x * x + 1 / (i + 2), n), floats()


@with_gradient(30)
def layers(n: int) -> Any:
    def network(weights: list[gj.Tensor]) -> gj.Tensor:
        return functools.reduce(lambda x, w: gj.tanh(x @ w), weights)

    return network, [floats(32, 32) for _ in range(n)]


@with_gradient(50)
def checked_indices(n: int) -> Any:
    places = gj.asarray(RNG.integers(0, 300, 300))
    return repeated(lambda x, i: x.at[places[i % 300] + i // 300].add(x[i % 300]), n), floats(400)


@case(50)
def named_sizes(n: int) -> Work:
    function = repeated(lambda x, i: x - gj.sum(x, axis=0) / (i + 2), n)
    return lambda: gj.jit(function, input_specs=[gj.Spec(("batch", 8))])(floats(5, 8))


@case(30)
def random_draws(n: int) -> Work:
    rng = gj.random.Generator(0)
    return compiled(repeated(lambda x, _: x + rng.uniform((100,)), n), floats(100))


# Wide programs.


@with_gradient(100)
def arguments(n: int) -> Any:
    return (lambda xs: sum(x * x for x in xs)), [floats(100) for _ in range(n)]


@case(100)
def results(n: int) -> Work:
    return compiled(lambda x: [x * (i + 2) for i in range(n)], floats(100))


@with_gradient(100)
def concatenated(n: int) -> Any:
    return (lambda xs: gj.concat(xs) ** 2), [floats(100) for _ in range(n)]


@with_gradient(100)
def stacked_rows(n: int) -> Any:
    return (lambda x: gj.stack([row * row for row in gj.unstack(x)][::-1])), floats(n, 8)


@case(100)
def eager_stack(n: int) -> Work:
    rows = [floats(100) for _ in range(10 * n)]
    return lambda: gj.stack(rows)


@case(100)
def constants(n: int) -> Work:
    tables = [floats(200) for _ in range(n)]
    return compiled(repeated(lambda x, i: x * x + tables[i], n), floats(200))


def training(n: int) -> tuple[Callable[[gj.Tensor], gj.Tensor], gj.Tensor]:
    rng = gj.random.Generator(0)

    class Network(gj.nn.Module):
        def __init__(self) -> None:
            self.layers = [gj.nn.Linear(16, 16, rng) for _ in range(n // 2)]

        def forward(self, x: gj.Tensor) -> gj.Tensor:
            return functools.reduce(lambda x, layer: gj.tanh(layer(x)), self.layers, x)

    network = Network()
    adam = gj.optim.Adam(network)

    def step(x: gj.Tensor) -> gj.Tensor:
        loss, gradients = gj.value_and_grad(lambda network: gj.sum(network(x)))(network)
        adam.step(gradients)
        return loss

    return step, floats(8, 16)


@case(20)
def parameters(n: int) -> Work:
    return compiled(*training(n))


@case(20)
def parameters_in_loop(n: int) -> Work:
    step, x = training(n)
    return compiled(lambda x, k: gj.fori_loop(0, k, lambda _, total: total + step(x), 0.0), x, 3)


@case(50)
def checked_variables(n: int) -> Work:
    variables = [gj.Variable(floats(100)) for _ in range(n)]

    def update(x: gj.Tensor) -> None:
        for variable in variables:
            gj.check(variable.value[0] >= 0, "negative")
            variable.assign_add(x)

    return compiled(update, floats(100))


@case(50)
def norms_of_any_batch(n: int) -> Work:
    layers = [gj.nn.BatchNorm(16) for _ in range(n)]

    def normalise(x: gj.Tensor) -> gj.Tensor:
        for layer in layers:
            x = gj.tanh(layer(x))
        return x

    function = gj.jit(normalise, input_specs=[gj.Spec(("batch", 16))])
    return lambda: function(floats(32, 16))


# Control flow.


@with_gradient(20)
def loops(n: int) -> Any:
    def halve(x: gj.Tensor, i: int) -> gj.Tensor:
        return gj.while_loop(lambda y: gj.sum(y * y) > i + 1, lambda y: y / 2, x) + 0.5

    return repeated(halve, n), floats(100)


@with_gradient(30)
def branches(n: int) -> Any:
    def choose(x: gj.Tensor, i: int) -> gj.Tensor:
        return gj.cond(gj.sum(x) > i, lambda: x * x, lambda: x + 0.5)

    return repeated(choose, n), floats(100)


@with_gradient(30)
def switch(n: int) -> Any:
    def choose(x: gj.Tensor) -> gj.Tensor:
        arms = [lambda x, i=i: gj.tanh(x * i) * x for i in range(n)]
        return gj.switch(gj.astype(x[0] * n, gj.int64), arms, x)

    return choose, floats(100)


@with_gradient(30)
def carries(n: int) -> Any:
    def trip(_: gj.Tensor, xs: list[gj.Tensor]) -> list[gj.Tensor]:
        return [x * y for x, y in zip(xs, xs[1:] + xs[:1], strict=True)]

    return (lambda xs: sum(gj.fori_loop(0, 3, trip, xs))), [floats(100) for _ in range(n)]


@with_gradient(5)
def nested_loops(n: int) -> Any:
    def nest(x: gj.Tensor, depth: int = n) -> gj.Tensor:
        if depth == 0:
            return x + 1
        return gj.while_loop(lambda y: y[0] < 1, lambda y: nest(y * y, depth - 1), x)

    return nest, floats(100)


@with_gradient(6)
def nested_branches(n: int) -> Any:
    def nest(x: gj.Tensor, depth: int = n) -> gj.Tensor:
        return gj.cond(x[depth] < 1, lambda: nest(x * x, depth - 1), lambda: x) if depth else x

    return nest, floats(100)


@case(5)
def nested_sums(n: int) -> Work:
    """Each carry starts as a number, whose type is learnt from the body."""

    def nest(x: gj.Tensor, depth: int = n) -> gj.Tensor:
        if depth == 0:
            return x
        return gj.fori_loop(0, 1, lambda _, total: total + nest(x, depth - 1), 0)

    return compiled(nest, floats(100))


@case(30)
def python_branches(n: int) -> Work:
    def function(x: gj.Tensor) -> gj.Tensor:
        history = []
        for i in range(n):
            if gj.sum(x) > i:
                x = x * x
            history.append(x)
        return sum(history)

    return compiled(function, floats(100))


@case(10)
def mapped_loops(n: int) -> Work:
    def halve(x: gj.Tensor, i: int) -> gj.Tensor:
        return gj.while_loop(lambda y: y > 1 / (i + 2), lambda y: y / 2, x) + 0.5

    return compiled(gj.vmap(repeated(halve, n)), floats(100))


# Large data.


@with_gradient(2_000_000)
def elements(n: int) -> Any:
    return (lambda x: gj.cumsum(gj.tanh(x) / gj.sum(x))), floats(n)


@with_gradient(100_000)
def list_length(n: int) -> Any:
    def collect(x: gj.Tensor) -> gj.Tensor:
        rows = gj.TensorList(gj.Spec(x.shape)).append(x)
        rows = gj.while_loop(lambda r: r.size < n, lambda r: r.append(r[r.size // 2] * x), rows)
        return rows.stack()

    return collect, floats(16) / 100 + 0.99


@case(2_000_000)
def frozen_weights(n: int) -> Work:
    weights, x = gj.Variable(floats(n)), floats(n)

    def work() -> object:
        gj.save(folder / "frozen.gjit", {"f": gj.jit(lambda x: x * weights).trace(x).freeze()})
        return gj.load(folder / "frozen.gjit")["f"](x)

    return work


@case(20)
def dataset_stages(n: int) -> Work:
    def work() -> object:
        dataset = gj.data.range(1000)
        for i in range(n // 2):
            dataset = dataset.map(lambda x, i=i: x + i).take(1000 - i)
        return list(dataset)

    return work


# Files.


@case(1000)
def saved_ops(n: int) -> Work:
    graph = gj.jit(repeated(lambda x, i: gj.name(x + i, f"x{i}"), n)).trace(floats(200))

    def work() -> object:
        gj.save(folder / "ops.gjit", {"f": graph})
        return gj.load(folder / "ops.gjit")["f"].prune(fetches=[f"x{n // 2}"]).to_dot()

    return work


@case(1000)
def saved_variables(n: int) -> Work:
    variables = {f"v{i}": gj.Variable(floats(100)) for i in range(n)}

    def work() -> object:
        gj.save_checkpoint(folder / "variables.safetensors", variables)
        return gj.load_checkpoint(folder / "variables.safetensors", variables)

    return work


@case(300)
def onnx_nodes(n: int) -> Work:
    import onnx.parser

    nodes = "\n".join(f"x{i + 1} = {('Add', 'Mul')[i % 2]}(x{i}, w{i})" for i in range(n))
    header = '<ir_version: 9, opset_import: ["": 18]>'
    model = onnx.parser.parse_model(f"{header} g (float[n, 300] x0) => (x{n}) {{ {nodes} }}")
    for i in range(n):
        model.graph.initializer.append(onnx.numpy_helper.from_array(floats(300).numpy(), f"w{i}"))
    return lambda: gj.import_onnx(model.SerializeToString())(floats(2, 300))


@case(20)
def graphdef_branches(n: int) -> Work:
    def node(name: str, op: str, *inputs: str, **attributes: str) -> str:
        fields = [f'input: "{each}"' for each in inputs]
        fields += [f'attr {{ key: "{k}" value {{ {v} }} }}' for k, v in attributes.items()]
        return f'node {{ name: "{name}" op: "{op}" {" ".join(fields)} }}\n'

    text = node("x0", "Placeholder", dtype="type: DT_FLOAT", shape="shape {}")
    for i in range(n):
        text += node(f"square{i}", "Square", f"x{i}")
        text += node(f"test{i}", "Less", f"square{i}", f"x{i}")
        text += node(f"switch{i}", "Switch", f"x{i}", f"test{i}")
        text += node(f"no{i}", "Neg", f"switch{i}") + node(f"yes{i}", "Sqrt", f"switch{i}:1")
        text += node(f"x{i + 1}", "Merge", f"no{i}", f"yes{i}")
    (folder / "graph.pbtxt").write_text(text)
    return lambda: gj.import_graphdef(folder / "graph.pbtxt")(floats())


def status(field: str) -> int:
    found = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    assert found
    return 1024 * int(found[1])


def user_seconds() -> float:
    """Not the kernel's: in a virtual machine, the cost of a fresh page varies many times over."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_utime


def measure(name: str, size: int) -> tuple[float, int]:
    """Seconds and bytes, in this process."""
    global folder
    warnings.filterwarnings("ignore", "this loop has been unrolled")
    with tempfile.TemporaryDirectory() as path:
        folder = Path(path)
        # The first compilation of a process sets LLVM up.
        gj.jit(gj.grad(lambda x: gj.sum(gj.tanh(x @ x))))(floats(20, 20))
        work = CASES[name][1](size)
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        resident, start = status("VmRSS"), user_seconds()
        work()
        return user_seconds() - start, status("VmHWM") - resident


def measure_apart(name: str, size: int, seconds: float) -> tuple[float, float]:
    command = [sys.executable, __file__, "--size", str(size), name]
    environment = os.environ | {"GRAPHJIT_CACHE_DIR": "", "GRAPHJIT_NUM_THREADS": "1"}
    limited = ["prlimit", f"--cpu={seconds:.0f}", *command]
    run = subprocess.run(limited, env=environment, stdout=subprocess.PIPE, check=False)
    return tuple(json.loads(run.stdout)) if run.returncode == 0 else (np.inf, np.inf)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--times", type=int, default=10, help="how much larger the second size is")
    parser.add_argument("--seconds", type=int, default=120, help="CPU time after which a run ends")
    parser.add_argument("--size", type=int, help="measure one case at this size, in this process")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"there is no case {', '.join(unknown)}")
    if options.size:
        print(json.dumps(measure(*options.cases, options.size)))
        return 0

    print("| Case | Sizes | Seconds | Ratio | MiB | Ratio |\n|---|---|---|---|---|---|")
    worst = 0.0
    for name in options.cases or CASES:
        sizes = [CASES[name][0] * k for k in (1, 2 if name in STEEP else options.times)]
        runs = [[measure_apart(name, size, options.seconds) for size in sizes] for _ in range(2)]
        (t1, m1), (t2, m2) = map(min, *runs)
        ratios = t2 / t1, max(m2, LEAST_BYTES) / max(m1, LEAST_BYTES)
        if name not in STEEP:
            worst = max(worst, *np.nan_to_num(ratios, nan=np.inf))
        print(
            f"| `{name}` | {sizes[0]:,}, {sizes[1]:,} | {t1:.2f}, {t2:.2f} | {ratios[0]:.1f} "
            f"| {m1 / 2**20:.0f}, {m2 / 2**20:.0f} | {ratios[1]:.1f} |",
            flush=True,
        )
    return int(worst > 2 * options.times)


if __name__ == "__main__":
    sys.exit(main())
