"""What is dropped is freed. benchmarks/soak.py measures the same at full size."""

import gc
import os
import subprocess
import sys
import weakref
from pathlib import Path

import graphjit as gj
import numpy as np
import pytest


def is_freed(make):
    """Whether the object that `make` gives ends once it is dropped."""
    watched = weakref.ref(make())
    gc.collect()
    return watched() is None


def code_mappings():
    gc.collect()
    lines = Path("/proc/self/maps").read_text().splitlines()
    spans = [line.split()[0].split("-") for line in lines if line.split()[1::3] == ["r-xp", "0"]]
    return sum(int(end, 16) - int(start, 16) for start, end in spans)


class Trainer:
    def __init__(self):
        self.weight = gj.Variable(1.0)
        self.seen = []
        self.sgd = gj.optim.SGD(self.weight, gj.optim.warmup(1, self.rate))
        self.step = gj.jit(self._step)

    def rate(self, step):
        return 0.5

    def note(self, x):
        self.seen.append(x.item())

    def _step(self, x):
        if x > 0:
            gj.callback(self.note, None, x)
        self.sgd.step([x])


def test_a_cycle_through_a_callback_or_a_schedule_is_collected():
    def make():
        trainer = Trainer()
        for x in 1.0, 2.0:
            trainer.step(x)
            gc.collect()
        assert (trainer.seen, trainer.weight.item()) == ([1, 2], 0)
        return trainer

    assert is_freed(make)


def test_a_graph_or_a_dataset_made_in_a_trace_keeps_its_own_callbacks():
    def double(x):
        return gj.callback(lambda y: y * 2, gj.Spec([], gj.int64), x)

    def make():
        made.extend([gj.jit(double).trace(gj.asarray(0)), gj.data.range(3).map(double)])

    made = []
    gj.jit(make)()
    gc.collect()
    assert (made[0](gj.asarray(4)), sum(made[1])) == (8, 6)


def test_code_ends_with_an_argument_that_is_compared_by_identity():
    class Scale(gj.nn.Module):
        def __init__(self):
            self.weight = gj.Variable(3.0)

        @gj.jit
        def forward(self, x):
            return x * self.weight

    def make():
        scale = Scale()
        assert scale(2.0) == scale(2.0) == 6
        return scale

    assert is_freed(make)
    before = code_mappings()
    assert is_freed(make) and is_freed(make)
    assert (code_mappings(), Scale.forward.compile_count) == (before, 3)


def test_an_argument_with_slots_is_freed():
    class Slotted:
        __slots__ = ("__weakref__", "factor")

    f = gj.jit(lambda slotted, x: x * slotted.factor)

    def make():
        slotted = Slotted()
        for factor in 2, 3:
            slotted.factor = factor
            assert f(slotted, 1.0) == factor
        return slotted

    assert is_freed(make)


def test_a_dropped_function_frees_its_code_and_what_it_captured():
    def make():
        table = np.ones(100_000, np.float32)
        f = gj.jit(lambda i: gj.asarray(table)[i])
        assert f(0) == 1
        with pytest.raises(gj.IndexError):
            f(100_000)
        sizes.append(code_mappings())
        return table

    sizes = []
    assert is_freed(make)
    before = code_mappings()
    assert is_freed(make)
    assert code_mappings() == before < sizes[-1]


def test_a_dropped_iterator_closes_its_files(tmp_path):
    def count():
        return len(os.listdir("/proc/self/fd"))

    (tmp_path / "lines").write_text("line\n" * 100_000)
    before = count()
    iterator = iter(gj.data.text_lines(tmp_path / "lines").prefetch(1))
    next(iterator)
    assert count() == before + 1
    del iterator
    assert count() == before


def test_files_are_flushed_at_exit_though_a_dataset_holds_the_script(tmp_path):
    program = """
import graphjit as gj
rows = gj.data.from_generator(lambda: [1.0], gj.Spec([]))
text, records = open("text", "w"), gj.io.TFRecordWriter("records")
text.write("kept"), records.write(b"kept")
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert (tmp_path / "text").read_text() == "kept"
    assert [record.item() for record in gj.data.tfrecords(tmp_path / "records")] == [b"kept"]
