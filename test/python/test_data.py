"""Stages, iterators and queues, by themselves and inside compiled functions."""

import gc
import itertools
import os
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import graphjit as gj
import numpy as np
import pytest
from graphjit import data

ROOT = Path(__file__).parents[2]
INTEGER = gj.Spec((), gj.int64)


def plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: plain(part) for key, part in value.items()}
    return tuple(map(plain, value)) if isinstance(value, tuple) else value.tolist()


def listed(elements: Any) -> list[Any]:
    return [plain(element) for element in elements]


def run_script(path: Path, **environment: str) -> str:
    done = subprocess.run(
        [sys.executable, path],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("examples/data/*.py")))
def test_example(name: str) -> None:
    assert run_script(ROOT / f"examples/data/{name}.py")


def test_stages() -> None:
    five = data.range(5)
    assert listed(data.range(9, 0, -4)) == [9, 5, 1]
    assert listed(five.skip(1).take(3)) == listed(five.prefetch(1).skip(1).take(3)) == [1, 2, 3]
    assert listed(five.shard(2, 1)) == listed(five.cache().shard(2, 1)) == [1, 3]
    assert listed(five.take(3).repeat(2).batch(2)) == [[0, 1], [2, 0], [1, 2]]
    assert listed(five.batch(2, drop_remainder=True)) == [[0, 1], [2, 3]]
    assert listed(five.take(0).repeat()) == listed(five.filter(lambda x: x < 0).repeat()) == []
    assert listed(five.take(1).repeat(2, with_epoch=True)) == [(0, 0), (1, 0)]
    assert listed(data.zip({"a": five.skip(4), "b": five})) == [{"a": 4, "b": 0}]
    assert listed(five.zip(five.skip(3)).map(lambda a, b: a if a > 0 else b)) == [3, 1]
    mixed = data.range(1, 4).interleave(lambda n: data.range(10 * n, 10 * n + n), 2)
    assert listed(mixed) == [10, 20, 21, 30, 31, 32]
    assert [len(five.batch(2)), len(five.repeat(3).shard(4, 3)), len(five.repeat().take(7))] == [
        3,
        3,
        7,
    ]
    assert [five.batch(n).element_spec.shape for n in (5, 2)] == [(5,), (None,)]


def test_padding() -> None:
    ramps = data.range(1, 4).map(lambda n: (gj.arange(n), n))
    assert listed(ramps.padded_batch(2)) == [([[0, 0], [0, 1]], [1, 2]), ([[0, 1, 2]], [3])]
    assert listed(ramps.take(1).padded_batch(1, ([3], []), -1)) == [([[0, -1, -1]], [1])]
    with pytest.raises(ValueError, match=r"element 2: padded_batch: int64\[3\] does not fit"):
        listed(ramps.padded_batch(3, ([2], [])))
    with pytest.raises(ValueError, match=r"int64\[1\].*int64\[2\].*use padded_batch"):
        listed(ramps.batch(2))


@pytest.mark.parametrize("size", [None, 10])
def test_shuffling(size: int | None) -> None:
    seeded, fresh = (data.range(50).shuffle(size, seed=seed).repeat(2) for seed in (1, None))
    order = listed(seeded)
    assert sorted(order[:50]) == sorted(order[50:]) == list(range(50))
    assert order[:50] != order[50:]
    assert order == listed(seeded)
    assert listed(fresh) != listed(fresh)
    with pytest.warns(UserWarning, match="leaks"):
        fresh.skip(1)
    with pytest.raises(ValueError, match="give the size of a buffer"):
        data.range(5).filter(lambda x: x > 1).shuffle()


def test_the_first_epoch_is_a_plain_pass() -> None:
    shuffled = data.range(100).shuffle(seed=0)
    part = listed(shuffled.take(80))
    assert listed(shuffled.take(80).repeat(1)) == part
    assert listed(shuffled.take(80).cache().repeat(3)) == part * 3
    assert len({tuple(epoch) for epoch in listed(shuffled.batch(100).repeat(3).repeat(3))}) == 9


@pytest.mark.parametrize("size", [1, 7, 19, 20, 21, 2**63 - 1])
def test_shuffles_of_one_seed_agree_whatever_their_sources(size) -> None:
    rows = data.range(20)
    sources = rows, rows.map(lambda x: x), rows.filter(lambda x: x >= 0)
    first, *others = (listed(source.shuffle(size, seed=3).repeat(2)) for source in sources)
    assert others == [first, first]
    assert sorted(first[:20]) == sorted(first[20:]) == list(range(20))
    assert (first[:20] == first[20:]) == (size == 1)


def test_a_split_that_leaks_warns() -> None:
    shuffled = data.range(10).shuffle(seed=0)
    with warnings.catch_warnings(action="error"):
        data.range(10).shuffle(seed=0).take(8).repeat()
        parts = shuffled.take(8), shuffled.skip(8)
        shuffled.shard(2, 0).repeat()
        data.range(10).skip(8).shuffle().repeat()
        for part in parts:
            part.cache().repeat()
    for part in parts:
        with pytest.warns(UserWarning, match="repeat shuffles anew") as caught:
            part.batch(2).repeat(3)
        assert caught[0].filename == __file__
    other = data.range(10).shuffle(seed=0)
    other.take(8).repeat()
    with pytest.warns(UserWarning, match="repeat shuffles anew"):
        other.skip(8)
    with pytest.warns(UserWarning, match="overlap"):
        data.range(10).shuffle().shard(2, 0)
    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning):
        data.range(10).shuffle().skip(1)


def test_each_shuffle_with_no_seed_has_its_own_order() -> None:
    def pipeline() -> data.Dataset:
        one, other = data.range(50).shuffle(), data.range(50).shuffle()
        return data.zip(one.repeat(2), one.map(lambda x: x).repeat(2), other.repeat(2))

    reader, resumed = iter(pipeline()), iter(pipeline())
    next(reader)
    resumed.restore(reader.state())
    rest = listed(reader)
    assert listed(resumed) == rest
    one, same, other = zip(*rest, strict=True)
    assert one == same != other


@pytest.mark.parametrize(
    "stage",
    [
        lambda d: d,
        lambda d: d.map(lambda x: x),
        lambda d: d.prefetch(20),
        lambda d: d.shuffle(20, seed=0),
        lambda d: d.cache().prefetch(20),
        lambda d: d.batch(4, drop_remainder=True).prefetch(20),
    ],
)
@pytest.mark.parametrize("taken", [1, 5, 99])
def test_a_state_resumes_with_more_epochs(stage: Callable[..., Any], taken: int) -> None:
    reader, resumed = (iter(stage(data.range(3).repeat(epochs))) for epochs in (2, 4))
    first = listed(itertools.islice(reader, taken))
    resumed.restore(reader.state())
    assert sorted(np.ravel(first + listed(resumed))) == sorted([0, 1, 2] * 4)


def test_a_generator_that_is_done_with_has_a_state() -> None:
    numbers = data.from_generator(lambda: range(3), INTEGER)
    for dataset in (numbers, numbers.take(2)):
        reader, resumed = iter(dataset), iter(dataset)
        listed(reader)
        resumed.restore(reader.state())
        assert listed(resumed) == []


@pytest.mark.parametrize("keys", ["yx", "xz"])
def test_a_state_is_refused_for_other_keys(keys: str) -> None:
    def reader(keys: str) -> data.Iterator:
        rows = data.from_tensor_slices({key: [1, 2, 3] for key in keys})
        return iter(rows.shuffle(2).map(lambda row: row["x"]))

    with pytest.raises(ValueError, match=r"\['x'\].*\['y'\] in the state"):
        reader(keys).restore(reader("xy").state())


@pytest.mark.parametrize("source", [data.text_lines, data.csv, data.tfrecords])
@pytest.mark.parametrize("taken", [2, 99])
def test_a_state_is_refused_for_other_files(tmp_path: Path, source: Any, taken: int) -> None:
    def reader(name: str, rows: str) -> data.Iterator:
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        if source is data.tfrecords:
            with gj.io.TFRecordWriter(path) as writer:
                for row in rows:
                    writer.write(row)
        else:
            path.write_text("\n".join(rows) + "\n")
        return iter(source(path))

    saved = reader("a", "hijk")
    first = listed(itertools.islice(saved, taken))
    state = saved.state()
    grown = reader("moved/a", "hijklm")
    grown.restore(state)
    assert first + listed(grown) == listed(reader("b", "hijklm"))
    with pytest.raises(ValueError, match="other names"):
        reader("b", "hijk").restore(state)
    for rows in ("hxjk", "h"):
        with pytest.raises(ValueError, match="the file has changed"):
            reader("a", rows).restore(state)


def test_a_state_is_refused_if_its_last_line_has_grown(tmp_path: Path) -> None:
    path = tmp_path / "lines.txt"
    path.write_text("ab")
    reader = iter(data.text_lines(path))
    next(reader)
    reader.restore(state := reader.state())
    path.write_text("abc\n")
    with pytest.raises(ValueError, match="the file has changed"):
        reader.restore(state)


def test_a_recursive_pattern_is_refused(tmp_path: Path) -> None:
    with pytest.raises(ValueError, match="for each level"):
        data.files(tmp_path / "**/*.txt")


def test_ragged_elements_stay_in_their_queue() -> None:
    queue = data.Queue(gj.Spec((None,), gj.int64), 2)
    queue.put([1])
    queue.put([2, 3])
    with pytest.raises(ValueError, match="one by one"):
        queue.get_many(2)
    queue.close()
    assert listed(queue) == [[1], [2, 3]]


def test_random_numbers_depend_on_seed_epoch_and_element_alone(tmp_path: Path) -> None:
    script = tmp_path / "draws.py"
    script.write_text(
        "import graphjit as gj\n"
        "rng = gj.random.Generator(3)\n"
        "draw = lambda i: (i, rng.uniform((), dtype=gj.float64))\n"
        "draws = gj.data.range(500).shuffle().map(draw).repeat(2, with_epoch=True)\n"
        "for row in sorted((int(e), int(i), float(x)) for e, (i, x) in draws):\n"
        "    print(row[2])\n"
    )
    one, four = (run_script(script, GRAPHJIT_NUM_THREADS=count) for count in "14")
    assert one == four
    assert len(set(one.split())) == 1000


def test_shards_draw_what_the_whole_does() -> None:
    rng, numbers = gj.random.Generator(0), data.range(6)
    whole, shard = (part.map(lambda _: rng.uniform(())) for part in (numbers, numbers.shard(2, 1)))
    assert listed(shard) == listed(whole)[1::2]


def test_a_map_reads_variables_and_assigns_none() -> None:
    scale, rng = gj.Variable(2), gj.random.Generator(0)
    scaled = data.range(3).map(lambda x: x * scale)
    scale.assign(10)
    assert listed(scaled) == [0, 10, 20]

    def store(x: gj.Tensor) -> gj.Tensor:
        scale.assign(x)
        return x

    with pytest.raises(TypeError, match="assigns a variable"):
        data.range(3).map(store)
    before = rng.state.tolist()
    assert listed(data.range(3).map(lambda x: rng.integers(1, 2) // x).skip_errors()) == [1, 0]
    assert rng.state.tolist() == before


def test_the_effects_of_a_map_happen_in_order_and_on_demand() -> None:
    seen: list[int] = []
    noted = data.range(99).map(
        lambda x: (gj.callback(lambda i: seen.append(int(i)), None, x), x)[1]
    )
    assert listed(noted.take(3)) == seen == [0, 1, 2]


def test_state_resumes_a_pipeline_that_is_built_anew(tmp_path: Path) -> None:
    for shard, compression in enumerate([None, "gzip"]):
        with gj.io.TFRecordWriter(tmp_path / f"{shard}.tfrecord", compression) as writer:
            for i in range(5):
                writer.write(f"{shard}.{i}")

    def pipeline() -> data.Dataset:
        rng = gj.random.Generator(0)
        records = data.tfrecords(tmp_path / "*.tfrecord").shuffle(3)
        return records.map(lambda text: (text, rng.uniform(()))).repeat(2).batch(3).prefetch(2)

    reader, resumed = iter(pipeline()), iter(pipeline())
    states, elements = [reader.state()], []
    for element in reader:
        elements.append(plain(element))
        states.append(reader.state())
    for position, state in enumerate(states):
        resumed.restore(state)
        assert listed(resumed) == elements[position:]
    with pytest.raises(ValueError, match="format version 2, and this graphjit reads version 1"):
        resumed.restore(states[0][:8] + b"\2" + states[0][9:])
    with pytest.raises(ValueError, match=r"that of tfrecords\(2 files\).*this is range"):
        iter(data.range(3)).restore(states[0])


def test_a_loop_over_a_dataset_is_one_call() -> None:
    batches = data.range(10).batch(3)

    def sums(limit: int) -> tuple[Any, Any]:
        total, kept = gj.asarray(0), []
        for _ in gj.range(2):
            for step, batch in enumerate(batches):
                if batch[0] == 3:
                    continue
                if gj.sum(batch) > limit:
                    break
                total += step * gj.sum(batch)
                kept.append(batch[-1])
            else:
                total += 1000
        return total, gj.stack(kept)

    compiled = gj.jit(sums)
    for limit in (5, 99):
        assert plain(compiled(limit)) == plain(sums(limit))
    assert compiled.compile_count == 1
    assert str(compiled.trace(0)).count("graph.next") == 1
    with pytest.raises(TypeError, match="only a `for` statement"):
        gj.jit(lambda: [batch for batch in batches])()  # noqa: C416


def test_an_iterator_is_an_input_and_a_break_takes_no_more() -> None:
    @gj.jit
    def skip_to(iterator: data.Iterator, wanted: int) -> Any:
        for x in iterator:
            if x == wanted:
                break
        return next(iterator)

    first = iter(data.range(9))
    assert [skip_to(first, 2), next(first), skip_to(iter(data.range(5, 9)), 5)] == [3, 4, 6]
    assert skip_to.compile_count == 1
    with pytest.raises(gj.EndOfData, match=r"test_data.py:\d+: next"):
        skip_to(first, 0)


def test_a_failed_element_leaves_the_variables_as_last_assigned() -> None:
    total = gj.Variable(0)
    quotients = data.range(3, -3, -1).map(lambda x: 6 // x)

    @gj.jit
    def add_up() -> None:
        for x in quotients:
            total.assign_add(x)

    with pytest.raises(ZeroDivisionError, match="in element 3"):
        add_up()
    assert total == 11


def test_a_gradient_takes_each_element_once() -> None:
    iterator = iter(data.range(1, 9))

    def product(x: Any) -> Any:
        for _, factor in zip(range(3), iterator, strict=False):
            x = x * factor
        return x

    assert [gj.grad(product)(1.0), next(iterator)] == [6, 4]


def test_strings_move_through_graphs(capsys: pytest.CaptureFixture[str]) -> None:
    words = gj.asarray(["a", "", "caf\u00e9", b"\0\xff"])
    assert words[::-1].tolist() == [b"\0\xff", "caf\u00e9".encode(), b"", b"a"]
    assert (words == "").tolist() == [False, True, False, False]
    assert gj.concatenate([words[:0], gj.where(words != "a", "x", words)[:2]]).tolist() == [
        b"a",
        b"x",
    ]
    rows = data.from_tensor_slices(words).map(lambda word: gj.stack([word, word])).repeat(50)

    @gj.jit
    def last_and_all() -> Any:
        last, every = gj.asarray("none"), []
        for row in rows:
            if row[0] == "caf\u00e9":
                last = row[1]
            every.append(row[0])
        gj.print("last: {}", last)
        gj.check(last != "", "{} is empty", last)
        return gj.callback(lambda text: text, gj.Spec((), gj.string), last), gj.stack(every)

    assert plain(last_and_all()) == ("caf\u00e9".encode(), words.tolist() * 50)
    assert capsys.readouterr().out == "last: caf\u00e9\n"
    with pytest.raises(gj.Error, match="b is no a"):
        gj.jit(lambda x: gj.check(x == "a", "{} is no a", x))(gj.asarray("b"))


@pytest.mark.parametrize(
    "misuse",
    [
        lambda x: x + x,
        lambda x: x == 1,
        lambda x: x < x,
        lambda x: x.astype(gj.int64),
        lambda x: x.at[0].add(x[0]),
        lambda x: gj.asarray([1]).astype(gj.string),
        gj.sum,
        gj.max,
        gj.sort,
        gj.ones_like,
        gj.exp,
    ],
)
def test_strings_are_no_numbers(misuse: Callable[[Any], Any]) -> None:
    for function in (misuse, gj.jit(misuse)):
        with pytest.raises(gj.TypeError):
            function(gj.asarray(["a", "b"]))


def test_memory_is_flat_over_epochs_and_files_are_closed(tmp_path: Path) -> None:
    for shard in range(1024):
        with gj.io.TFRecordWriter(tmp_path / f"{shard}.tfrecord") as writer:
            writer.write(bytes(20_000))
    script = tmp_path / "epochs.py"
    script.write_text(
        "import resource, graphjit as gj\n"
        "resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))\n"
        f"records = gj.data.tfrecords('{tmp_path}/*.tfrecord').shuffle(64).map(lambda x: x)\n"
        "batches = records.batch(8).prefetch(2)\n"
        "@gj.jit\n"
        "def run(epochs):\n"
        "    last = gj.asarray('')\n"
        "    for _ in range(epochs):\n"
        "        for batch in batches:\n"
        "            last = batch[0]\n"
        "    return gj.io.decode_raw(last, gj.uint8).shape[0]\n"
        "for epochs in (2, 20):\n"
        "    assert run(epochs) == 20_000\n"
        "    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)\n"
    )
    # An epoch is 20,000 kB.
    after_two, after_twenty = map(int, run_script(script, GRAPHJIT_NUM_THREADS="2").split())
    assert after_twenty - after_two < 20_000


def test_stats_name_the_stage_that_holds_things_up() -> None:
    def slowly() -> Iterator[int]:
        for i in range(8):
            time.sleep(0.05)
            yield i

    iterator = iter(data.from_generator(slowly, INTEGER).batch(4).prefetch(2))
    assert len(listed(iterator)) == 2
    stats = iterator.stats()
    counts = [(stage.name, stage.elements) for stage in stats.stages]
    assert counts == [("from_generator", 8), ("batch", 2), ("prefetch", 2)]
    assert stats.bottleneck == "from_generator"
    assert stats.elapsed_seconds >= stats.waited_seconds > 0
    assert [stage.buffer_fill is None for stage in stats.stages] == [True, True, False]
    assert "bottleneck: from_generator" in str(stats)


def test_generators() -> None:
    def failing() -> Iterator[Any]:
        yield [1, 2], "a"
        raise KeyError("lost")

    spec = (gj.Spec((None,), gj.float32), gj.Spec((), gj.string))
    iterator = iter(data.from_generator(failing, spec).skip_errors().prefetch(2))
    assert plain(next(iterator)) == ([1, 2], b"a")
    with pytest.raises(KeyError, match="lost"):
        next(iterator)
    unfinished = iter(data.from_generator(lambda: range(1000), INTEGER).prefetch(2))
    next(unfinished)
    with pytest.raises(ValueError, match="a generator cannot resume"):
        unfinished.state()
    with pytest.raises(TypeError, match="from_generator"):
        listed(data.from_generator(lambda: [np.float32(1.5)], INTEGER))


def test_leaving_early_ends_the_generator() -> None:
    ended = threading.Event()

    def endless() -> Iterator[int]:
        try:
            yield from itertools.count()
        finally:
            ended.set()

    for x in data.from_generator(endless, INTEGER).map(lambda x: x + 1).prefetch(2):
        if x == 3:
            break
    gc.collect()
    assert ended.is_set()


def test_closing_a_queue_wakes_every_waiter() -> None:
    empty, full = data.Queue(INTEGER, 1), data.Queue(INTEGER, 1)
    full.put(7)
    error = KeyError("the producer failed")
    with ThreadPoolExecutor(4) as threads:
        getters = [threads.submit(get) for get in (empty.get, gj.jit(lambda: empty.get()))]
        putters = [threads.submit(put, 1) for put in (full.put, gj.jit(lambda x: full.put(x)))]
        empty.close(error)
        full.close()
    assert [getter.exception() for getter in getters] == [error, error]
    assert [type(putter.exception()) for putter in putters] == [gj.EndOfData] * 2
    assert gj.jit(lambda: full.get())() == 7


def test_a_compiled_loop_drains_a_queue() -> None:
    queue = data.Queue({"x": INTEGER}, 2)

    @gj.jit
    def produce() -> None:
        for i in gj.range(10):
            queue.put_many({"x": gj.stack([i, i])})
        queue.close()

    @gj.jit
    def consume() -> Any:
        total = 0
        for row in queue:
            total += row["x"]
        return total

    with ThreadPoolExecutor(1) as thread:
        thread.submit(produce)
        assert consume() == 90


def test_a_wait_can_be_cancelled() -> None:
    never = data.range(2**62).filter(lambda x: x < 0)
    waits: list[Any] = [lambda: next(iter(never)), gj.jit(lambda: next(iter(never.prefetch(1))))]
    for wait in waits:
        with pytest.raises(gj.Cancelled), gj.CancelScope(0.05):
            wait()
