"""`while` and `for`. Each runs as in Python until its condition is traced, then as a node."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import graphjit as gj

from . import backend, twins
from .backend import Flag, Leaves
from .branches import branch, choose
from .frame import Frame
from .hidden_state import note_library_call
from .layouts import Path, Rows
from .lists import folded, is_growing
from .places import CellPlace, Entries, Items, ListPlace
from .regions import Plan, Region
from .sequences import Sequence, sequence_of
from .session import refusal, state
from .standins import Head

Dead = tuple[str, ...]

_LONG_UNROLL = 500
_MOST_ATTEMPTS = 16


class _Unsettled(BaseException):
    """Abandons a node whose body changed more state than the node carries."""


class _Breaks(BaseException):
    """Abandons a counted loop that may end early."""


class _GraphLoop:
    """Finds the carries of a loop by tracing its body until no further state changes."""

    def __init__(self, region: Region) -> None:
        self.region = region
        # The first stands for making no trip.
        self.paths = [Path()]
        self.plan = Plan()
        # How many items each trip appends to a list, where that is fixed.
        self.growth: dict[object, int] = {}

    def trip(self, carries: Leaves, body: Callable[[], None]) -> Leaves:
        session = state.session
        failures, twins_used = len(session.failures), len(session.twins_used)

        def run() -> None:
            self.plan.install(carries)
            self.region.forget_dead()
            lists = [p for p in self.plan.places if isinstance(self.plan.layouts[p.key], Rows)]
            heads = [place.owner[0] for place in lists]
            body()
            # The next trip would read again what this one read before it changed a twin.
            for value in session.twins_used[twins_used:]:
                twins.check_fresh(value)
            self.growth = {
                place.key: len(place.owner) - 1
                for place, head in zip(lists, heads, strict=True)
                if is_growing(place.owner) and place.owner[0] is head
            }

        path = self.region.run(run)
        if path.error is None:
            self.paths.append(path)
            plan = self.region.plan(self.paths)
            is_settled = plan.layouts == self.plan.layouts
            self.plan = plan
            if not is_settled:
                del session.failures[failures:]
                raise _Unsettled
        results = carries if path.error else self.plan.flatten(path)
        if len(session.failures) > failures:
            # The error may stem from a carry that has no type yet.
            if not any(map(backend.changes_type, carries, results)):
                raise session.failures[failures]
            del session.failures[failures:]
        return results

    def build(self, node: Callable[[Leaves, list[str]], Leaves]) -> None:
        for _ in range(_MOST_ATTEMPTS):
            try:
                results = node(self.plan.flatten(self.paths[0]), self.plan.names())
            except _Unsettled:
                continue
            self.plan.install(results)
            self.region.forget_dead()
            return
        raise refusal(
            f"the state of {self.region.description} takes a new structure on every trip; "
            "keep it in tensors, or append to a list"
        )


def _graph_while(region: Region, go: Flag, trip: Callable[[], Flag]) -> None:
    loop = _GraphLoop(region)

    def body(carries: Leaves) -> Leaves:
        again = [False]
        results = loop.trip(carries[1:], lambda: again.append(trip()))
        return [again[-1], *results]

    loop.build(lambda init, names: backend.while_loop(body, [go, *init], ["condition", *names])[1:])


def _graph_counted(region: Region, count: Any, trip: Callable[[Any], None]) -> None:
    loop = _GraphLoop(region)
    lengths: dict[object, Any] = {}

    def body(index: Any, carries: Leaves) -> Leaves:
        return loop.trip(carries, lambda: trip(index))

    def node(init: Leaves, names: list[str]) -> Leaves:
        for place in loop.plan.places:
            if isinstance(place, ListPlace) and not is_growing(place.owner):
                lengths[place.key] = len(place.owner)
        return backend.counted_loop(count, body, init, names)

    loop.build(node)
    # A list that gained the same number of items on each of so many trips has a static length.
    for place in loop.plan.places if type(count) is int else []:
        if place.key in lengths and place.key in loop.growth:
            head = folded(place.owner)
            length = lengths[place.key] + count * loop.growth[place.key]
            sized = gj.reshape(head.leaf, (length, *head.leaf.shape[1:]))
            place.owner[:] = [Head(sized, head.is_weak)]


def _note_unrolled(trips: int, body: Any) -> None:
    if trips != _LONG_UNROLL:
        return
    cells = [CellPlace("", cell).read() for cell in body.__closure__ or ()]
    if any(map(backend.is_traced, cells)):
        warnings.warn_explicit(
            f"this loop has been unrolled {trips} times, which makes compiling slow; "
            "use `for i in gj.range(n)` to keep it a loop",
            UserWarning,
            body.__code__.co_filename,
            body.__code__.co_firstlineno,
        )


def while_(frame: Frame, test: Callable[[], Flag], body: Callable[[], None], dead: Dead) -> Flag:
    """Tells whether the loop ran to its end."""

    def trip() -> Flag:
        frame.resume()
        body()
        return choose(frame.looping, test, lambda: False)

    go = test()
    trips = itertools.count(1)
    while go is True:
        go = trip()
        _note_unrolled(next(trips), body)
    if go is not False:
        _graph_while(Region("loop", [body, test], dead, [frame]), go, trip)
    return frame.leave_loop()


def _graph_for(frame: Frame, items: Sequence, start: int, body: Any, dead: Dead) -> None:
    """The trips from `start` on."""

    def counted_trip(index: Any) -> None:
        body(items.item(index))
        if frame.looping is not True:
            raise _Breaks
        frame.resume()

    if frame.looping is True and items.length is not None and not items.may_run_out:
        failures = len(state.session.failures)
        try:
            return _graph_counted(Region("loop", [body], dead, [frame]), items.length, counted_trip)
        except _Breaks:
            del state.session.failures[failures:]

    index: Any = start

    def goes_on() -> Flag:
        return frame.looping if items.length is None else frame.looping & (index < items.length)

    def trip() -> Flag:
        nonlocal index
        frame.resume()
        found, item = items.take(index)
        index = index + 1
        if found is True:
            body(item)
            return goes_on()

        def run() -> None:
            body(item)

        branch(found, Region("branch", [body], dead, [run]), [run, lambda: None])
        return found & goes_on()

    _graph_while(Region("loop", [body], dead, [trip]), goes_on(), trip)


def _typed(old: Any, new: Any) -> Any:
    """`old`, with each number in it that is a tensor in `new` replaced by that."""
    if backend.is_python_number(old):
        return new if backend.is_tensor(new) and not new.is_weak else old
    if type(old) is type(new) is Entries:
        entries = {key: _typed(value, new.values.get(key)) for key, value in old.values.items()}
        return Entries(entries, old.are_attributes)
    if type(old) is type(new) is Items:
        return Items(_typed(old.values, new.values))
    if isinstance(old, tuple) and type(old) is type(new) and len(old) == len(new):
        return tuple.__new__(type(old), map(_typed, old, new))
    return old


def _give_types(frame: Frame, items: Sequence, body: Any, dead: Dead) -> None:
    """Traces a loop that is known to make no trip, only to give its numbers their types."""
    path = Region("loop", [body], dead, [frame]).run(
        lambda: _graph_for(frame, items, 0, body, dead)
    )
    if path.error:
        raise path.error
    for place, value in path.changes.values():
        place.write(_typed(place.read(), value))


def _try_graph_for(frame: Frame, items: Sequence, start: int, body: Any, dead: Dead) -> bool:
    """False if the remaining trips cannot be a node, and are few enough to be unrolled instead."""
    is_static = type(items.length) is int
    if not items.is_indexable and not is_static:
        raise refusal(
            "a loop of traced length cannot go through a Python container; make that a tensor"
        )
    if not items.is_indexable or (is_static and 0 < items.length <= start):
        return False
    failures = len(state.session.failures)
    try:
        if is_static and items.length == 0:
            _give_types(frame, items, body, dead)
        else:
            _graph_for(frame, items, start, body, dead)
    except Exception:
        is_short = is_static and items.length < (_LONG_UNROLL if items.may_unroll else 1)
        if not is_short or state.session.has_lost_state:
            raise
        del state.session.failures[failures:]
        return False
    return True


def _unroll(
    frame: Frame, items: Sequence | None, iterable: Iterable[Any], body: Any, dead: Dead
) -> None:
    may_become_node = items is not None and not items.is_traced
    for trips, item in enumerate(iterable, 1):

        def trip(item: object = item) -> None:
            frame.resume()
            body(item)

        if frame.looping is True:
            trip()
        else:
            branch(frame.looping, Region("branch", [body], dead, [trip]), [trip, lambda: None])
        _note_unrolled(trips, body)
        if frame.looping is False:
            return
        if frame.looping is True:
            continue
        if items is None:
            raise refusal(
                "a traced condition decides when this loop stops taking items from an iterator; "
                "go through a list, a range or a tensor"
            )
        if may_become_node and _try_graph_for(frame, items, trips, body, dead):
            return
        may_become_node = False


def for_(frame: Frame, iterable: Any, body: Callable[[Any], None], dead: Dead) -> Flag:
    """Tells whether the loop ran to its end."""
    items = sequence_of(iterable)
    if items is None:
        note_library_call(next, [iterable])
    if items is None or not items.is_traced or not _try_graph_for(frame, items, 0, body, dead):
        _unroll(frame, items, iterable if items is None else items, body, dead)
    if items is not None:
        items.check_unchanged()
    return frame.leave_loop()
