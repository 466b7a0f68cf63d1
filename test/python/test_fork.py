"""What the child of a fork can do, whatever the parent's other threads were in the middle of."""

import contextlib
import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import traceback

import graphjit as gj
import numpy as np
import pytest

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")

INT = gj.Spec([], gj.int64)


def fork():
    """As `os.fork`, but a child that hangs is killed."""
    child = os.fork()
    if child == 0:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(60)
    return child


def in_child(check):
    child = fork()
    if child == 0:
        try:
            check()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0


@contextlib.contextmanager
def stuck(work):
    """Runs `work` on a thread, which stays where it calls its argument. In a child that returns."""
    has_arrived, may_go, parent = threading.Event(), threading.Event(), os.getpid()

    def stay():
        if os.getpid() == parent:
            has_arrived.set()
            may_go.wait()

    thread = threading.Thread(target=work, args=(stay,))
    thread.start()
    try:
        assert has_arrived.wait(60)
        yield
    finally:
        may_go.set()
        thread.join()


@gj.jit
def total(x):
    return gj.sum(gj.exp(x), axis=1)[0]


def compute(k):
    """With old code on the thread pool, new code and eager ops."""
    assert total(np.zeros((512, 512), np.float32)) == 512
    return (gj.jit(lambda x: x * k)(2) + 1).item()


def test_multiprocessing_forks_after_the_pool_has_run():
    compute(0)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(compute, range(4)).get(60) == [1, 3, 5, 7]


def test_a_function_that_another_thread_is_tracing():
    functions = []

    def trace(stay):
        functions.append(gj.jit(lambda x: (stay(), x + 1)[1]))
        functions[0](1)

    with stuck(trace):
        in_child(lambda: np.testing.assert_equal(functions[0](2).item(), 3))


def test_a_variable_that_another_thread_is_assigning():
    count = gj.Variable(1)

    def check():
        count.assign_add(1)
        gj.jit(lambda: count.assign_add(1))()
        assert count.item() == 3

    with stuck(lambda stay: gj.jit(lambda: (gj.callback(stay, None), count.assign(7)))()):
        waiter = threading.Thread(target=count.assign_add, args=(10,))
        waiter.start()
        in_child(check)
    waiter.join()
    assert count.item() == 17


def test_forks_while_other_threads_compile():
    is_done = threading.Event()

    def churn():
        while not is_done.is_set():
            gj.jit(gj.grad(lambda x: gj.sum(gj.sin(x))))(np.ones(3, np.float32))

    thread = threading.Thread(target=churn)
    thread.start()
    try:
        for k in range(5):
            in_child(lambda k=k: np.testing.assert_equal(compute(k), 2 * k + 1))
    finally:
        is_done.set()
        thread.join()


def test_a_callback_forks_and_both_processes_finish_the_call():
    count = gj.Variable(0)

    @gj.jit
    def split(x):
        count.assign_add(1)
        child = gj.callback(fork, INT)
        count.assign_add(1)
        return child, total(x + child * 0)

    total(np.zeros((512, 512), np.float32))
    child, found = split(np.zeros((512, 512), np.float32))
    count.assign_add(1)
    is_right = (found, count.item()) == (512, 3)
    if child == 0:
        os._exit(not is_right)
    assert is_right and os.waitpid(child.item(), 0)[1] == 0


def test_datasets_carry_over_and_iterators_and_queues_refuse(tmp_path):
    (tmp_path / "lines").write_text("line\n" * 50_000)
    lines = gj.data.text_lines(tmp_path / "lines").batch(1000).prefetch(2)
    squares = gj.data.range(100).map(lambda x: x * x).cache().prefetch(2)
    held = {"lines": iter(lines), "squares": iter(squares), "queue": gj.data.Queue(INT, 1)}
    next(held["lines"]), next(held["squares"])
    feeder = threading.Thread(target=held["queue"].put_many, args=([1, 2, 3],))
    feeder.start()

    def check():
        old, queue = held.pop("lines"), held.pop("queue")
        uses = [old.__next__, old.state, old.stats, lambda: gj.jit(next)(old)]
        for use in *uses, queue.get, queue.size, lambda: queue.put(1), gj.jit(queue.get):
            with pytest.raises(gj.ValueError, match="before this process was forked"):
                use()
        queue.close()
        held.clear()
        gc.collect()
        assert (sum(squares), len(list(lines))) == (328_350, 50)

    in_child(check)
    assert held["queue"].get_many(3).tolist() == [1, 2, 3]
    assert (sum(held["squares"]), len(list(held["lines"]))) == (328_350, 49)
    feeder.join()


def test_a_child_that_returns_into_an_iterator_is_ended(capfd):
    def children():
        yield fork()

    (child,) = gj.data.from_generator(children, INT).prefetch(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child.item(), 0)[1]) == 1
    assert "end the child with _exit" in capfd.readouterr().err


def test_a_child_exits_in_the_ordinary_way(tmp_path):
    program = """
import os, signal, sys
import graphjit as gj

ahead = iter(gj.data.range(1000).map(lambda x: x + 1).prefetch(2))
next(ahead)
with gj.io.TFRecordWriter(sys.argv[1], compression="gzip") as writer:
    writer.write(b"before")
    if os.fork() == 0:
        signal.alarm(60)
        try:
            writer.write(b"child")
        except gj.ValueError:
            sys.exit(7)
    assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
    writer.write(b"after")
assert [bytes(record) for record in gj.data.tfrecords(sys.argv[1])] == [b"before", b"after"]
"""
    command = [sys.executable, "-c", program, tmp_path / "records"]
    done = subprocess.run(command, capture_output=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, b"")


def test_tracing_imports_nothing_that_a_fork_could_interrupt(tmp_path):
    (tmp_path / "program.py").write_text("""
import sys
import graphjit as gj

before = set(sys.modules)
repr(gj.jit(lambda x: x if x > 0 else -x)(1))
assert set(sys.modules) == before
""")
    subprocess.run([sys.executable, tmp_path / "program.py"], check=True, timeout=120)
