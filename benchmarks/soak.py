"""Repeats calls, compilations and the like, and fails if the process grows.

Each case runs in a process of its own. What the process holds in the last quarter of the run is
compared with the second quarter, so the first has filled the caches. Of each quarter the least
reading counts, because a compiler's context grows for a while and is then exchanged.
"""

import argparse
import contextlib
import ctypes
import gc
import multiprocessing
import os
import sys
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

os.environ.setdefault("GRAPHJIT_CACHE_DIR", "")

import graphjit as gj
import numpy as np

Step = Callable[[int], object]
X = np.linspace(1, 9, 8, dtype=np.float32)


def halve(x: Any) -> Any:
    while gj.sum(x * x) > 1:
        x = x / 2 if x[0] > 0 else x / 3
    return x


def calls() -> Step:
    total, rng = gj.Variable(np.zeros(8, np.float32)), gj.random.Generator()
    f = gj.jit(lambda x, i: (total.assign_add(halve(x)), {"draw": rng.uniform() * i}))
    return lambda i: f(X, i)


def failing_calls() -> Step:
    f = gj.jit(lambda x, i: x[i])

    def step(i: int) -> None:
        with contextlib.suppress(gj.IndexError):
            f(X, i + len(X))

    return step


def callbacks() -> Step:
    f = gj.jit(lambda x: gj.callback(lambda y: y.numpy() * 2, gj.Spec([8]), x))
    return lambda i: f(X)


def dynamic_sizes() -> Step:
    f = gj.jit(lambda x: gj.concatenate([x, x[1:]]), input_specs=[gj.Spec(["n"])])
    source = np.ones(3000, np.float32)
    return lambda i: f(source[: 1 + i * 7 % 3000])


def eager_ops() -> Step:
    return lambda i: gj.sum(gj.ones((1 + i % 31, 1 + i % 37, 1 + i % 3)) * i, axis=0)


class Model:
    """In a cycle with its compiled function, through a callback."""

    def __init__(self, i: int) -> None:
        self.table = gj.asarray(np.full(250_000, i, np.float32))
        self.lookup = gj.jit(lambda k: gj.callback(self.note, None, self.table[k]))

    def note(self, x: Any) -> None:
        self.last = x


def functions() -> Step:
    def step(i: int) -> object:
        x, small = np.ones(1 + i, np.float32), np.arange(200, dtype=np.float32) + i
        match i % 4:
            case 0:
                return gj.jit(lambda x: x * i + gj.sum(small * x[0]))(x)
            case 1:
                return gj.jit(lambda x: halve(x + i))(x)
            case 2:
                return gj.jit(gj.grad(lambda x: gj.sum(gj.square(x) * i)))(x)
        return Model(i).lookup(i)

    return step


def loaded_programs() -> Step:
    folder = tempfile.TemporaryDirectory()

    def step(i: int) -> object:
        path, table = Path(folder.name, "table.gjit"), gj.asarray(np.full(250_000, i, np.float32))
        gj.save(path, {"f": gj.jit(lambda k: table[k]).trace(0)})
        return gj.Graph.parse(str(gj.load(path)["f"]))

    return step


def short_threads() -> Step:
    f = gj.jit(halve)

    def step(i: int) -> None:
        thread = threading.Thread(target=lambda: (f(X) + i, f.trace(X)))
        thread.start()
        thread.join()

    return step


def iterators() -> Step:
    squares = gj.data.range(1000).map(lambda x: x * x)
    # A thread caches a megabyte of the blocks that it frees, which these steps are slow to fill.
    list(gj.data.range(80_000).batch(4).prefetch(1000))
    return lambda i: next(iter(squares.shuffle(8, seed=i).batch(4).prefetch(2)))


CASES: dict[Callable[[], Step], int] = {
    calls: 1_000_000,
    failing_calls: 1_000_000,
    callbacks: 1_000_000,
    dynamic_sizes: 1_000_000,
    eager_ops: 1_000_000,
    functions: 2_000,
    loaded_programs: 400,
    short_threads: 2_000,
    iterators: 10_000,
}


class Held(NamedTuple):
    resident_kb: int
    malloc_kb: int
    mappings: int
    files: int
    threads: int


#: The growth that counts as none.
NOISE = Held(resident_kb=2048, malloc_kb=256, mappings=8, files=0, threads=0)


def held() -> Held:
    gc.collect()
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = MallocInfo
    malloc = mallinfo()
    process = Path("/proc/self")
    return Held(
        int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") // 1024,
        (malloc.in_use + malloc.mapped) // 1024,
        (process / "maps").read_text().count("\n"),
        len(os.listdir(process / "fd")),
        len(os.listdir(process / "task")),
    )


class MallocInfo(ctypes.Structure):
    _fields_ = [
        (name, ctypes.c_size_t)
        for name in "heap chunks fast maps mapped unused fast_free in_use free top".split()
    ]


def run(case: Callable[[], Step], count: int) -> tuple[Held, Held]:
    """What is held in the second quarter, and in the last."""
    step, parts, readings = case(), 100, []
    for part in range(parts):
        for i in range(count * part // parts, count * (part + 1) // parts):
            step(i)
        readings.append(held())
    early, late = (Held(*map(min, *readings[start : start + 25])) for start in (25, 75))
    return early, late


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="the cases to run")
    parser.add_argument("--scale", type=float, default=1, help="multiplies each count")
    options = parser.parse_args()
    print("| Case | Count | Resident kB | malloc kB | Mappings | Files | Threads |")
    print("|---" * 7 + "|")
    grown = []
    for case, count in CASES.items():
        if options.only and case.__name__ not in options.only:
            continue
        count = round(count * options.scale)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            early, late = process.submit(run, case, count).result()
        cells = [f"{old:,} {new - old:+,}" for old, new in zip(early, late, strict=True)]
        print("|", " | ".join([case.__name__, f"{count:,}", *cells]), "|", flush=True)
        if any(new - old > noise for old, new, noise in zip(early, late, NOISE, strict=True)):
            grown.append(case.__name__)
    if grown:
        print("These grew:", ", ".join(grown), file=sys.stderr)
    return 1 if grown else 0


if __name__ == "__main__":
    sys.exit(main())
