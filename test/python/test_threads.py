"""The GIL, Ctrl-C, cancellation and exit."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import graphjit as gj
import pytest


def endless(started: threading.Event) -> Any:
    """A function that sets `started`, and then runs for ever if its argument is positive."""

    @gj.jit
    def spin(x: Any) -> Any:
        gj.callback(started.set, None)
        return gj.while_loop(lambda x: x > 0, lambda x: x + 1, x)

    return spin


def test_threads_share_one_compilation_and_take_turns() -> None:
    total = gj.Variable(0)

    @gj.jit
    def add(n: Any) -> Any:
        total.assign_add(n)
        gj.callback(lambda: None, None)
        return n * 2

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(add, range(200))) == list(range(0, 400, 2))
    assert (total.item(), add.compile_count) == (19900, 1)


def test_python_runs_beside_a_loop_and_cancels_it() -> None:
    started, scope = threading.Event(), gj.CancelScope()

    def run() -> None:
        with scope:
            endless(started)(1.0)

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(run)
        assert started.wait(60)
        scope.cancel()
        assert isinstance(future.exception(), gj.Cancelled)


def test_ctrl_c_stops_an_endless_loop() -> None:
    started = threading.Event()
    spin = endless(started)

    def interrupt() -> None:
        # Later than the callback, which would itself run the handler.
        started.wait()
        threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()

    # A shell ignores the signal for what it starts in the background.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt), gj.CancelScope(60):
        spin(1.0)
    signal.signal(signal.SIGINT, previous)
    assert spin(-1.0) == -1


def test_daemon_threads_do_not_spoil_the_exit() -> None:
    program = """
import ctypes, threading, time

# As if a library that was loaded earlier, and so ends later, took its time to do so.
libc = ctypes.CDLL(None)
getattr(libc, "__cxa_atexit")(libc.usleep, ctypes.c_void_p(300_000), libc.usleep)

import graphjit as gj

step = gj.jit(lambda x: gj.callback(lambda: None, None))
spin = gj.jit(lambda x: gj.while_loop(lambda x: x > 0, lambda x: x + 1, x))
step(1.0), spin(-1.0)

def repeat():
    while True:
        step(1.0)

def dawdle():
    while True:
        time.sleep(0.001)

def chain(x):
    compiling.set()
    for i in range(100):
        x = gj.sin(x) * i
    return x

queue, compiling = gj.data.Queue(gj.Spec([]), 1), threading.Event()
ahead = iter(gj.data.from_generator(lambda: iter(float, 1), gj.Spec([])).prefetch(2))
for work in repeat, lambda: spin(1.0), queue.get, lambda: list(ahead), lambda: gj.jit(chain)(1.0):
    threading.Thread(target=work, daemon=True).start()
threading.Thread(target=gj.jit(lambda: gj.callback(dawdle, None)), daemon=True).start()
compiling.wait()
time.sleep(0.05)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize("interpret", [False, True])
def test_only_its_own_callbacks_see_what_a_call_has_not_published(interpret):
    v, seen = gj.Variable(0), []

    def look(fails):
        with ThreadPoolExecutor() as pool:
            seen.append((int(v), pool.submit(int, v).result()))
        if fails:
            raise KeyError

    @gj.jit(interpret=interpret)
    def f():
        v.assign(1)
        gj.callback(look, None, False)
        gj.publish(v)
        v.assign(2)
        gj.callback(look, None, True)
        v.assign(3)

    with pytest.raises(KeyError):
        f()
    assert (seen, int(v)) == ([(1, 0), (2, 1)], 2)
