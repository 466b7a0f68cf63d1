"""Iterators and queues. In a trace, taking or putting an element is an op of the graph."""

import collections.abc
import dataclasses
import dis
import sys
import threading
from typing import Any, Self

from .. import _errors
from .._core import Tensor, is_tracing
from .._core import data as _data
from ._layout import Layout

# Only a run can tell where a traced iterator ends, so Python's own loops over one would never end.
_MOST_TRACED_STEPS = 10_000
_traced = threading.local()


def _refuse_loop() -> Exception:
    return _errors.located(
        _errors.TypeError,
        "next",
        "in a trace, only a `for` statement in a function whose source is available can go through "
        "a dataset or a queue; elsewhere use try_next() or try_get() in gj.while_loop",
    )


@dataclasses.dataclass(eq=False, repr=False)
class Iterator:
    """A position in a dataset, from `iter(dataset)`.

    Threads that share one get each element once between them. After the error of an element, it
    goes on with the next. Its own threads end when it is dropped. As an argument of `jit` it is an
    input, so another iterator with the same types needs no other code.
    """

    _handle: Tensor
    _layout: Layout = dataclasses.field(metadata={"static": True})

    def __iter__(self) -> Self:
        _traced.steps = 0
        return self

    def __next__(self) -> Any:
        """In a graph, the end raises `EndOfData`."""
        if not is_tracing():
            found, leaves = self._layout.reader.try_next(self._handle)
            if not found:
                raise StopIteration
            return self._layout.structure.build(leaves)
        caller = sys._getframe(1)
        _traced.steps = (getattr(_traced, "steps", 0) + 1) % _MOST_TRACED_STEPS
        if not _traced.steps or caller.f_code.co_code[caller.f_lasti] == dis.opmap["FOR_ITER"]:
            raise _refuse_loop()
        return self._layout.structure.build(self._layout.reader.next(self._handle))

    def try_next(self) -> tuple[Tensor, Any]:
        """Whether there is a next element, as a boolean scalar, and that element or else zeros."""
        found, leaves = self._layout.reader.try_next(self._handle)
        return found, self._layout.structure.build(leaves)

    def state(self) -> bytes:
        """The position, from which any iterator of the same pipeline goes on exactly."""
        return self._layout.reader.state(self._handle)

    def restore(self, state: bytes) -> None:
        """Goes to the position that `state` gave. If that raises, nothing has changed."""
        self._layout.reader.restore(self._handle, state)

    def stats(self) -> _data.Stats:
        """The time, rate and buffer fill of each stage, the bottleneck, and what was skipped."""
        return self._layout.reader.stats(self._handle)

    def __repr__(self) -> str:
        return f"<Iterator of {self._layout.spec!r}>"


class Queue:
    """Passes elements between threads, first in, first out. `spec` is a `Spec` or a tree of them.

    If a compiled call that puts into the queue fails, the queue is closed with that error. So it is
    by an exception that leaves `with queue:`, and otherwise the end of that block closes it.
    """

    __slots__ = ("_layout", "_queue")

    def __init__(self, spec: Any, capacity: int) -> None:
        self._layout = Layout.of("Queue", spec)
        self._queue = _data.queue(self._layout.specs, capacity)

    def put(self, element: Any) -> None:
        """Waits for room. Raises `EndOfData` if the queue is closed."""
        self._queue.put(self._layout.leaves(element), False)

    def put_many(self, rows: Any) -> None:
        """Puts each row."""
        self._queue.put(self._layout.leaves(rows), True)

    def get(self) -> Any:
        """Waits for an element. A closed, empty queue raises `EndOfData` or its error."""
        return self._layout.structure.build(self._queue.get(None, True)[1])

    def get_many(self, n: int) -> Any:
        """A stack of `n` elements. If they are ragged, or a closed queue has fewer, they stay."""
        return self._layout.structure.build(self._queue.get(n, True)[1])

    def try_get(self, n: int | None = None) -> tuple[Tensor, Any]:
        """As `get` or `get_many`, but as for `Iterator.try_next`, the plain end is no error."""
        found, leaves = self._queue.get(n, False)
        return found, self._layout.structure.build(leaves)

    def close(self, error: BaseException | None = None) -> None:
        """Wakes all who wait. What is in the queue can still be got, and then `error` is raised."""
        if not isinstance(error, BaseException | None):
            raise _errors.located(_errors.TypeError, "close", f"{error!r} is no exception")
        self._queue.close(error)

    def size(self) -> int:
        """How many elements wait in the queue now."""
        return self._queue.size()

    def __iter__(self) -> collections.abc.Iterator[Any]:
        if is_tracing():
            raise _refuse_loop()
        while (taken := self.try_get())[0]:
            yield taken[1]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.close(error)
