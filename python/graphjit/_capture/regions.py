"""Runs Python code as the inside of a node: notes the state that it changes, and undoes that."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from types import FunctionType
from typing import Any

from . import twins
from .backend import MOST_RECURSIONS, RECURSION_REFUSAL, Leaves
from .layouts import Fixed, Layout, Merger, Path
from .modes import Modes
from .places import CellPlace, DictPlace, ListPlace, OpaquePlace, Place
from .raising import is_deliberate, raise_unless
from .reach import Reach
from .session import line_of, refusal, state
from .standins import Conflict


class Region:
    """The state around one traced branch or loop.

    `blocks` are the closures that hold the user's code, and `dead` the variables of theirs that are
    not needed afterwards. `roots` are whatever else the code may touch.
    """

    def __init__(
        self, kind: str, blocks: Sequence[Any], dead: Sequence[str], roots: Iterable[object] = ()
    ) -> None:
        self.code = blocks[0].__code__
        self.is_loop = kind == "loop"
        self.description = f"the traced {kind} at {line_of(self.code)}"
        if sum(outer.code is self.code for outer in state.session.regions) >= MOST_RECURSIONS:
            raise RecursionError from refusal(RECURSION_REFUSAL)
        reach = Reach([*blocks, *roots])
        self.older = reach.objects
        self._before = [(place, place.read()) for place in reach.places.values()]
        self._dead = {place.key: place for place in _variables(blocks) if place.name in dead}

    def run(self, block: Callable[[], object]) -> Path:
        """Runs `block`, and leaves all Python state as it was before the node."""
        session = state.session
        path = Path()
        self.modes = Modes(self.is_loop)
        session.regions.append(self)
        try:
            block()
        except RecursionError:
            raise
        except Exception as error:
            path.error = error
            if is_deliberate(error):
                raise_unless(False, error)
            else:
                session.failures.append(error)
                # A loop's body is first traced with the values of its first trip, and may fail in a
                # branch that this trip cannot take. The loop raises the error if it stays.
                if not any(region.is_loop for region in session.regions):
                    raise
        finally:
            session.regions.pop()
            for place, value in self._before:
                if not place.holds(value):
                    path.changes[place.key] = (place, place.read())
                    place.write(value)
        for place, _ in path.changes.values():
            if isinstance(place, OpaquePlace):
                raise refusal(
                    f"`{place.name}`, a {type(place.owner).__name__}, is changed inside "
                    f"{self.description}, which cannot carry it; {place.advice}"
                )
        self.modes.check_restored(self.description)
        return path

    def plan(self, paths: Sequence[Path]) -> Plan:
        """How to pass through the node all that differs between `paths`."""
        merger = Merger(paths, self.older, self.description, checks_types=not self.is_loop)
        changed = {key for path in paths if path.error is None for key in path.changes}
        plan = Plan()
        for place, _ in self._before:
            if place.key not in changed or place.key in self._dead:
                continue
            layout = merger.of_place(place)
            if isinstance(place, ListPlace | DictPlace) and isinstance(layout, Fixed):
                layout.value.refuse()
            plan.layouts[place.key] = layout
            plan.places.append(place)
        return plan

    def forget_dead(self) -> None:
        for place in self._dead.values():
            place.write(Conflict(f"`{place.name}` was not kept beyond {self.description}"))


def _variables(blocks: Sequence[FunctionType]) -> Iterable[CellPlace]:
    for block in blocks:
        for name, cell in zip(block.__code__.co_freevars, block.__closure__ or (), strict=True):
            yield CellPlace(name, cell)


class Plan:
    """The places that pass through a node, and the layout of each."""

    def __init__(self) -> None:
        self.places: list[Place] = []
        self.layouts: dict[object, Layout] = {}

    def names(self) -> list[str]:
        return [name for layout in self.layouts.values() for name in layout.names()]

    def flatten(self, path: Path) -> Leaves:
        flat = (self.layouts[place.key].flatten(path, path.read(place)) for place in self.places)
        return [leaf for leaves in flat for leaf in leaves]

    def install(self, leaves: Leaves) -> None:
        remaining = iter(leaves)
        values = [layout.build(remaining) for layout in self.layouts.values()]
        for place, value in zip(self.places, values, strict=True):
            place.write(value)
        twins.settle()
