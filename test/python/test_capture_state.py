"""State that traced code changes is carried or refused, and state that it reads is guarded."""

import collections
import dataclasses
import functools
import heapq
import itertools
import queue
import random
import sys
import threading
import time
import types
import weakref

import graphjit as gj
import numpy as np
import pytest
from oracle import assert_matches, assert_refused, plain

Point = collections.namedtuple("Point", "x y")
SCALE = 2
CALLS = 0


@dataclasses.dataclass
class Tally:
    total: int = 0
    count: int = 0

    def add(self, value):
        if value % 2 == 1:
            self.total += value
        self.count += 1


class Slotted:
    __slots__ = ("value",)


class Parent:
    def __init__(self, parent=None):
        self.count = 1
        if parent is not None:
            parent.count += 1

    def add(self, amount):
        self.count += amount

    add_two = functools.partialmethod(add, 2)


ASSIGN = object.__setattr__
ADDER = types.SimpleNamespace(add=Parent.add)


@pytest.mark.parametrize(
    "change",
    [
        lambda parent: parent.add_two(),
        lambda parent: type(parent)(parent),
        lambda parent: ASSIGN(parent, "count", parent.count * 2),
        lambda parent: ADDER.add(weakref.proxy(parent), 3),
    ],
)
def test_an_attribute_is_carried_however_it_is_assigned(change):
    def f(n):
        parent = Parent()
        if n > 2:
            change(parent)
        for _ in range(n):
            change(parent)
        return parent.count

    assert_matches(f, 0, 2, 4)


def test_dicts_lists_and_attributes_are_carried_through_aliases():
    def f(n):
        tally, slotted, table = Tally(), Slotted(), {"sums": [0, 0], "name": "t"}
        slotted.value = 1
        alias, add = table["sums"], tally.add
        for i in range(n):
            add(i)
            alias[1] += i
            slotted.value *= 2
            table.update(name="t")
        return tally.total, tally.count, table["sums"], slotted.value

    assert_matches(f, 0, 5)


def test_state_behind_views_and_library_containers():
    def f(n):
        tally, counts, chain = Tally(), [0], collections.ChainMap({"k": 0})
        reference, view = weakref.ref(tally), {"k": counts}.values()
        for _ in range(n):
            reference().count += 1
            chain["k"] += 2
            for inner in view:
                inner[0] += 3
        return tally.count, chain["k"], counts

    assert_matches(f, 0, 3)


def test_state_rebuilt_on_each_trip():
    def f(n):
        point, tally, weights = Point(0, 1), Tally(), {"w": [1, 2]}
        for i in range(n):
            point = Point(point.y, point.x + point.y)
            tally = dataclasses.replace(tally, total=tally.total + i)
            weights = {key: [w + i for w in ws] for key, ws in weights.items()}
        weights["w"][0] += 1
        return point.x, tally.total, weights

    assert_matches(f, 0, 6)


def test_objects_made_inside_a_loop_are_not_state():
    def f(n):
        total = 0
        for i in range(n):
            seen, heap, items = {1}, [], iter([i, 2])
            seen.add(2)
            heapq.heappush(heap, 3)
            total += len(seen) + heap[0] + next(items)
        return total

    assert_matches(f, 0, 3)


def test_a_value_that_starts_as_none_is_passed_on():
    class Cell(gj.nn.Module):
        def forward(self, x, h=None):
            return x if h is None else h / 2 + x

    cell = Cell()

    def f(xs):
        h = k = best = last = before = None
        for x in xs:
            h, k = cell(x, h), cell.forward(x, h=k)
            best = max(best or 0, x)
            before, last = last, x
        total = (lambda *parts: sum(parts))(h, k)
        return total, best, before is None or before > 1

    assert_matches(f, [2.0, 4.0, -1.0], [-1.0])

    sourceless = eval("lambda x, h: x if h is None else -x")

    def unwritten(xs):
        h = None
        for x in xs:
            h = sourceless(x, h)
        return h

    assert_refused(unwritten, [1.0], "`h` is None on the path taken")


def changes_a_set(n):
    seen = set()
    for _ in range(n):
        seen.add(1)
    return len(seen)


def adds_a_key(n):
    table = {}
    if n > 0:
        table["k"] = n
    return len(table)


def appends_pairs(n):
    pairs = []
    for i in range(n):
        pairs.append((i, i))
    return len(pairs)


def advances_an_iterator(n):
    items, total = iter([1, 2, 3, 4]), 0
    for _ in range(n):
        total += next(items)
    return total


def advances_a_generator_unseen(n):
    items = (k for k in [1, 1, 1, 1])
    if n > 0:
        n = n + (1 in items)
    return n


def goes_through_an_iterator(n):
    items = itertools.cycle([1, 2])
    if n > 0:
        for item in items:
            return item
    return 0


def writes_an_array(n):
    counts = np.zeros(3)
    for _ in range(n):
        np.add.at(counts, 0, 1)
    return counts


def writes_a_large_array(n):
    counts = np.zeros((2, 10**5))
    for _ in range(n):
        counts[0][0] += 1
    return counts[0, 0]


def fills_a_queue(n):
    waiting = queue.Queue()
    for _ in range(n):
        waiting.put(1)
    return waiting.qsize()


def draws_from_the_shared_generator(n):
    while n > 0:
        n = n - random.randint(1, 2)
    return n


def draws_from_its_own_generator(n):
    generator = np.random.default_rng(0)
    while n > 0:
        n = n - int(generator.integers(1, 3))
    return n


def reads_the_clock(n):
    start = time.time()
    while n > 0 and time.time() < start + 1:
        n = n - 1
    return n


def changes_a_possible_alias(n):
    first = [0]
    second = first if n > 0 else [0]
    second[0] = 5
    return first[0]


def reads_an_alias_before_changing_it(n):
    first = second = [0]
    total = 0
    for _ in range(n):
        total += first[0]
        second[0] += 1
        second = list(second)
    return total


def changes_what_an_earlier_trip_may_have_kept(n):
    current, best = [1], [0]
    for i in range(n):
        if i < 1:
            best = current
        current[0] += 1
    return best[0]


def nests_deeper_on_each_trip(n):
    chain = None
    for i in range(n):
        chain = (i, chain)
    return chain[0]


def counts_in_a_global(n):
    def count():
        global CALLS
        CALLS += 1

    for _ in range(n):
        count()
    return n


@pytest.mark.parametrize(
    ("function", "text"),
    [
        (changes_a_set, "`seen`, a set, is changed"),
        (adds_a_key, r"`table` is a container of \['k'\]"),
        (appends_pairs, "one list for each part"),
        (advances_an_iterator, r"next\(\) would run once"),
        (advances_a_generator_unseen, "`items`, a generator, is changed"),
        (goes_through_an_iterator, r"next\(\) would run once"),
        (writes_an_array, "x.at"),
        (writes_a_large_array, "x.at"),
        (fills_a_queue, r"put\(\) would run once"),
        (draws_from_the_shared_generator, "gj.random"),
        (draws_from_its_own_generator, "gj.random"),
        (reads_the_clock, r"time\(\) would run once"),
        (changes_a_possible_alias, "same object"),
        (changes_what_an_earlier_trip_may_have_kept, "same object"),
        (reads_an_alias_before_changing_it, "same object"),
        (nests_deeper_on_each_trip, "new structure on every trip"),
        (counts_in_a_global, "`CALLS`, which outlives the call"),
    ],
)
def test_refusals(function, text):
    assert_refused(function, 3, text)
    assert CALLS == 0


def test_loop_that_advanced_an_iterator_is_not_unrolled_instead():
    def f(xs):
        items, total = iter([1, 2, 3, 4]), 0
        for x in xs:
            total += x * (2 in items)
        return total

    assert_refused(f, [1, 1], "`items`")


def test_older_list_is_left_as_it_was():
    history = [1]

    def f(n):
        for i in range(n):
            history.append(i)
        return n

    assert_refused(f, 3, "`history`, which outlives the call")
    assert history == [1]


def scaled(x):
    return x * SCALE


def test_global_of_a_helper_is_guarded(monkeypatch):
    f = gj.jit(lambda x: scaled(x))
    assert plain(f(gj.asarray(1))) == 2
    monkeypatch.setattr(sys.modules[__name__], "SCALE", 3)
    assert plain(f(gj.asarray(1))) == 3
    monkeypatch.setattr(sys.modules[__name__], "scaled", lambda x: -x)
    assert plain(f(gj.asarray(1))) == -1


class Model:
    training = True

    def __init__(self):
        self.options = {"rate": 2}
        self.offsets = np.zeros(1, np.int64)
        self.step = 0

    @property
    def rate(self):
        return self.options["rate"]

    def apply(self, x):
        return (x * self.rate if self.training else x) + self.offsets


def test_attributes_are_guarded():
    model = Model()
    f = gj.jit(model.apply)

    def result():
        return plain(f(gj.asarray(10)))

    assert result() == [20]
    model.options["rate"] = 3
    assert result() == [30]
    model.training = False
    assert result() == [10]
    model.offsets[0] = 4
    assert result() == [14]


def test_attributes_that_come_later_are_guarded():
    class Base:
        scale = 1

    class Config(Base):
        pass

    config, local, layer = Config(), threading.local(), gj.nn.Dropout(0, gj.random.Generator(0))
    local.scale, masked = 1, np.ma.ones(1)
    f = gj.jit(lambda x: layer(x) * config.scale * local.scale * np.asarray(masked)[0])
    g = gj.jit(lambda x: x * getattr(config, "temperature", 1))
    assert (f(1.0), g(1.0)) == (1, 1)
    config.unrelated = 0
    assert (f(1.0), f.compile_count) == (1, 1)
    Config.scale = 2
    assert f(1.0) == 2
    local.scale = 3
    assert f(1.0) == 6
    masked[0] = 5
    assert f(1.0) == 30
    layer.forward = lambda x: -x
    config.temperature = 7
    assert (f(1.0), g(1.0)) == (-30, 7)


@pytest.mark.parametrize(
    "effect",
    [
        lambda path: sys.exit("diverged"),
        lambda path: sys.stderr.write("diverged"),
        lambda path: path.write_text("diverged"),
        lambda path: np.save(path, 0),
    ],
)
def test_an_effect_of_a_library_is_refused_in_a_node(effect, tmp_path):
    assert_refused(lambda x: effect(tmp_path / "log") if x < 0 else None, 1, "would run once")
    assert not list(tmp_path.iterdir())


def test_a_large_array_that_is_changed_all_over_is_guarded():
    model = types.SimpleNamespace(w=np.ones((512, 512), np.float32)[:, :64])
    f = gj.jit(lambda x: gj.sum(x * model.w))
    assert plain(f(1.0)) == plain(f(1.0)) == model.w.size and f.compile_count == 1
    model.w -= 0.5
    assert plain(f(1.0)) == model.w.sum()
    model.w[:, 5] = 2
    assert plain(f(1.0)) == model.w.sum()


def test_a_large_array_is_not_changed_in_a_node():
    def f(xs):
        total = np.zeros(100_000)
        for _ in xs:
            np.add(total, 1, out=total)
        return total[0]

    assert_refused(f, [1, 2], "`total`")


def test_bound_compiled_method_is_guarded():
    class Scaler:
        factor = 1

        @gj.jit
        def apply(self, x):
            return x * self.factor

    scaler = Scaler()
    apply = scaler.apply
    f = gj.jit(lambda x: apply(x))
    assert plain(f(gj.asarray(1))) == 1
    scaler.factor = 4
    assert plain(f(gj.asarray(1))) == 4


def count_and_scale(x):
    global CALLS
    CALLS += 1
    return x * SCALE


class Indirect:
    def __init__(self, x=None):
        self.step = 0
        self.value = None if x is None else count_and_scale(x)

    def _times(self, factor, x):
        return count_and_scale(x) * factor

    once = functools.partialmethod(_times, 1)

    @property
    def held(self):
        return self.value

    @held.deleter
    def held(self):
        self.value = count_and_scale(1)

    @classmethod
    def of(cls, x):
        return cls(x)


class WithSetter:
    def __init__(self, x):
        self.unscaled = x

    unscaled = property(fset=lambda self, x: self.keep(x))

    def keep(self, x):
        self.value = count_and_scale(x)


INDIRECT = Indirect()
PROXY, WEAK_SET, KEYS = weakref.proxy(INDIRECT), weakref.WeakSet([INDIRECT]), {INDIRECT: 0}
WEAK_VALUES = weakref.WeakValueDictionary({0: INDIRECT})


def through_a_deleter(x):
    del INDIRECT.held
    value, INDIRECT.value = INDIRECT.value, None
    return x * value


@pytest.mark.parametrize(
    "call",
    [
        lambda x: INDIRECT.once(x),
        through_a_deleter,
        lambda x: PROXY._times(1, x),
        lambda x: sum(item._times(1, x) for item in WEAK_SET),
        lambda x: sum(item._times(1, x) for item in KEYS),
        lambda x: WEAK_VALUES[0]._times(1, x),
        lambda x: type(INDIRECT)(x).value,
        lambda x: INDIRECT.__class__(x).value,
        lambda x: INDIRECT.of(x).value,
        lambda x: WithSetter(x).value,
    ],
)
def test_state_behind_an_indirect_call_is_carried_and_guarded(call, monkeypatch):
    def counted(n):
        global CALLS
        CALLS = 0
        for i in range(n):
            call(i)
        calls, CALLS = CALLS, 0
        return calls

    def restoring(x):
        global CALLS
        result, CALLS = call(x), 0
        return result

    assert_matches(counted, 3)
    f = gj.jit(restoring)
    assert plain(f(1)) == 2
    monkeypatch.setattr(INDIRECT, "step", 1)
    assert (plain(f(1)), f.compile_count) == (2, 1)
    monkeypatch.setattr(sys.modules[__name__], "SCALE", 3)
    assert plain(f(1)) == 3


def test_a_constructor_that_cannot_run_is_not_guarded():
    class Model:
        made = 0

        def __init__(self):
            Model.made += 1

        @classmethod
        def title(cls):
            return cls.__name__.replace("M", "m")

        def apply(self, x):
            if type(self) is int:
                raise TypeError(f"{type(x)} {type(self).__name__} {self.title()}")
            return x

    f = gj.jit(Model().apply)
    for _ in range(2):
        f(1), Model()
    assert f.compile_count == 1


def test_a_constructor_that_is_run_again_is_guarded():
    indirect = Indirect()
    reset = gj.jit(lambda: indirect.__init__())
    reset()
    indirect.step = 5
    reset()
    assert indirect.step == 0


class ModeReporter(gj.nn.Module):
    def forward(self):
        return 10 if self.training else 1


def test_slots_that_a_constructor_sets_are_carried():
    class Base:
        __slots__ = ("value",)

        def __init__(self, value=0.0):
            self.value = value

        reset = __init__

    class Derived(Base):
        __slots__ = ()

        def __init__(self, x):
            if x > 0:
                super().__init__(1.0)
            else:
                super().__init__(2.0)

    def reset_if_positive(x):
        box = Base(5.0)
        if x > 0:
            box.reset()
        return box.value

    assert_matches(lambda x: Derived(x).value, 1.0, -1.0)
    assert_matches(reset_if_positive, 1.0, -1.0)


def test_mode_of_a_module_is_set_before_use_or_restored():
    module = ModeReporter()

    def f(n):
        total = 0
        for i in range(n):
            module.train()
            total += module()
            if i % 2 == 1:
                module.eval()
                total += module()
                module.train()
            module.eval()
        return total

    assert_matches(f, 1, 4)


def test_mode_of_a_module_cannot_depend_on_the_path():
    module = ModeReporter()

    def in_a_branch(n):
        if n > 0:
            module.eval()
        return module()

    def from_the_last_trip(n):
        for _ in range(n):
            n += module()
            module.eval()
        return n

    assert_refused(in_a_branch, 1, "another mode")
    assert_refused(from_the_last_trip, 2, "another mode")


def test_unrelated_changes_do_not_recompile():
    model, optimizer = Model(), types.SimpleNamespace(step=lambda x: x + 1)
    limit = 1000.5
    f = gj.jit(lambda x: optimizer.step(model.apply(x)) < limit)
    for _ in range(3):
        f(gj.asarray(1))
        model.step += 1
        limit = float(str(limit))
    assert f.compile_count == 1


@pytest.mark.filterwarnings("ignore:.*compil")
def test_plain_effects_outside_nodes_happen_on_each_call():
    counter, generator = Tally(), random.Random(1)

    @gj.jit
    def counts(x):
        counter.count += 1
        return x + counter.count

    draws = gj.jit(lambda x: x + generator.randrange(10**9))
    assert [plain(counts(gj.asarray(0))) for _ in range(3)] == [1, 2, 3]
    assert len({plain(draws(gj.asarray(0))) for _ in range(3)}) == 3
