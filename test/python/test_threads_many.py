"""Sixteen threads at once give what one would."""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import graphjit as gj
import numpy as np
import pytest

THREADS = 16


@pytest.fixture(autouse=True)
def _switch_often():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    yield
    sys.setswitchinterval(interval)


def together(work):
    """What `work` gives for each thread's number. All start at the same moment."""
    start = threading.Barrier(THREADS)

    def run(t):
        start.wait()
        return work(t)

    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(run, range(THREADS)))


def halve(x):
    while gj.max(x) > 1:
        if x[0] < 0:
            break
        x = x / 2
    return x


def test_one_function_with_new_shapes():
    f = gj.jit(lambda x: gj.sum(halve(x)))

    def work(t):
        for size in np.roll([1, 2, 3, 4], t):
            assert f(np.full(size, 12, np.float32)) == 0.75 * size

    together(work)
    assert f.compile_count == 4


def test_each_thread_transforms_its_own_closure():
    inner = gj.jit(halve)
    rows = gj.asarray([[4.0, 1], [1, 1]])

    def work(t):
        def loss(x):
            return gj.sum(inner(x) * t)

        return (gj.vmap(loss)(rows) if t % 2 else gj.jit(gj.grad(loss))(rows[0])).tolist()

    assert together(work) == [[1.25 * t, 2 * t] if t % 2 else [t / 4] * 2 for t in range(THREADS)]


def test_eager_ops_with_new_shapes():
    def work(t):
        for n in range(1 + t, 200, THREADS):
            x = np.arange(n) * t
            assert gj.cumsum(gj.asarray(x) + 1).tolist() == np.cumsum(x + 1).tolist()

    together(work)


def test_no_assignment_and_no_draw_is_lost():
    up, down, rng = gj.Variable(0), gj.Variable(0), gj.random.Generator(1)
    twice = gj.jit(lambda x: x * 2)

    @gj.jit
    def step():
        up.assign_add(gj.callback(twice, gj.Spec([], gj.int64), gj.asarray(1)))
        down.assign_sub(2)
        return rng.bits()

    def work(t):
        for _ in range(10):
            yield step().item()
            yield rng.bits().item()
            assert sum(gj.snapshot([up, down])) == 0

    drawn = [bits for each in together(lambda t: list(work(t))) for bits in each]
    alone = gj.random.Generator(1)
    assert sorted(drawn) == sorted(alone.bits().item() for _ in drawn)
    assert up.item() == 20 * THREADS


def test_each_element_passes_once():
    iterator = iter(gj.data.range(400).map(lambda x: x + 1).prefetch(4))
    queue = gj.data.Queue(gj.Spec([], gj.int64), 3)
    forward = gj.jit(lambda: queue.put(next(iterator)))
    taken = together(lambda t: [queue.get().item() if t % 2 else forward() for _ in range(50)])
    assert sorted(x for each in taken[1::2] for x in each) == list(range(1, 401))


def test_a_function_is_replaced_while_others_call_it():
    def make(k):
        return k, gj.jit(lambda x: gj.callback(lambda y: y, gj.Spec([], gj.int64), x * k))

    current = [make(0)]

    def work(t):
        for i in range(40):
            if i == 2 * t:
                current[0] = make(t)
            k, f = current[0]
            assert f(i) == i * k

    together(work)


def test_saved_programs_are_loaded_and_shared(tmp_path):
    path = tmp_path / "halve.gjit"
    gj.save(path, {"halve": gj.jit(halve).trace(gj.Spec(["n"]))})
    shared = gj.load(path)["halve"]

    def work(t):
        graph = shared if t % 4 else gj.load(path)["halve"]
        return graph(np.full(t + 1, 6, np.float32)).tolist()

    assert together(work) == [[0.75] * (t + 1) for t in range(THREADS)]


def test_processes_and_their_threads_fill_one_cache(tmp_path):
    program = """
from concurrent.futures import ThreadPoolExecutor
import graphjit as gj

def work(k):
    return gj.jit(lambda x: x * (k % 4))(3).item()

with ThreadPoolExecutor(8) as pool:
    assert list(pool.map(work, range(16))) == [0, 3, 6, 9] * 4
"""
    env = os.environ | {"GRAPHJIT_CACHE_DIR": str(tmp_path / "cache")}
    runs = [subprocess.Popen([sys.executable, "-c", program], env=env) for _ in range(3)]
    assert [run.wait(120) for run in runs] == [0, 0, 0]
    assert len(os.listdir(tmp_path / "cache")) == 4


def test_sources_are_parsed_while_finalizers_let_other_threads_in(tmp_path):
    class Garbage:
        def __init__(self):
            self.cycle = self

        def __del__(self):
            time.sleep(0.02)

    def work(t):
        path = tmp_path / f"source{t}.py"
        path.write_text(f"f = lambda x: x + {t} if x > 0 else x\n" + "padding = [1, 2]\n" * 300)
        names = {}
        exec(compile(path.read_text(), path, "exec"), names)
        f = gj.jit(names["f"], interpret=True)

        def call_at(depth):
            Garbage()
            return call_at(depth - 1) if depth else f(1).item()

        return call_at(t)

    assert together(work) == list(range(1, THREADS + 1))
