"""Datasets and their stages."""

import warnings
from collections.abc import Callable
from typing import Any

from .. import _core, _errors
from .._callbacks import callbacks_kept_in
from .._capture import capture
from .._core import Structure, Tensor
from .._core import data as _data
from .._tree import Tree
from ._layout import Layout
from ._streams import Iterator


def _apply(f: Callable[..., Any], element: Any) -> Any:
    with callbacks_kept_in(None):
        return f(*element) if type(element) is tuple else f(element)


def _warn(message: str) -> None:
    """The extension calls this with the warnings of stages."""
    warnings.warn_explicit(message, UserWarning, *_core.user_line())


class Dataset:
    """A recipe for a sequence of elements, each a tensor or a tree of them.

    Each stage gives a new dataset, and nothing is read until an iterator asks.
    """

    __slots__ = ("_flat", "_layout")

    def __init__(self, flat: _data.Dataset, structure: Structure) -> None:
        """Datasets come from the functions of `graphjit.data`."""
        self._flat = flat.with_names(", ".join(structure.names("element")))
        self._layout = Layout(structure, flat.specs())

    def _like(self, flat: _data.Dataset) -> "Dataset":
        return Dataset(flat, self._layout.structure)

    @property
    def element_spec(self) -> Any:
        """An element with a `Spec` for each tensor."""
        return self._layout.spec

    def __iter__(self) -> Iterator:
        """In a trace, each run of the graph makes a new iterator."""
        return iter(Iterator(self._flat.iterator(), self._layout))

    def __len__(self) -> int:
        size = self._flat.size()
        if size is None:
            message = f"the number of elements of {self._flat} is unknown or endless"
            raise _errors.located(_errors.TypeError, "len", message)
        return size

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"<Dataset {self._flat} of {self.element_spec!r}>"

    def map(self, f: Callable[..., Any]) -> "Dataset":
        """What `f` gives for each element. A tuple is unpacked.

        `f` is traced and compiled now, and later runs on several elements at once, without the GIL.
        It may read variables. Its random numbers depend on the generator's seed, the epoch and the
        element.
        """
        structures = []

        def traced(leaves: list[Tensor]) -> list[Any]:
            result = Tree.of(_apply(capture(f), self._layout.structure.build(leaves)), "result")
            structures.append(result.structure)
            return result.leaves

        return Dataset(self._flat.map(traced), structures[0])

    def filter(self, predicate: Callable[..., Any]) -> "Dataset":
        """The elements for which `predicate`, a function as for `map`, is true."""
        build = self._layout.structure.build
        return self._like(
            self._flat.filter(lambda leaves: [_apply(capture(predicate), build(leaves))])
        )

    def interleave(
        self, f: Callable[..., "Dataset"], cycle_length: int = 4, block_length: int = 1
    ) -> "Dataset":
        """`block_length` elements in turn from each of `cycle_length` datasets that `f` makes.

        `f` is not traced: it is called now with the first element, and later with each.
        """
        outer = self._layout.structure
        layouts: list[Layout] = []

        def expand(leaves: list[Tensor]) -> _data.Dataset:
            inner = _apply(f, outer.build(leaves))
            if not isinstance(inner, Dataset):
                message = f"the function must make a dataset, not {inner!r}"
                raise _errors.located(_errors.TypeError, "interleave", message)
            if not layouts:
                layouts.append(inner._layout)
            if inner._layout.nesting != layouts[0].nesting:
                message = "the elements of the datasets that the function makes nest differently"
                raise _errors.located(_errors.TypeError, "interleave", message)
            return inner._flat

        return Dataset(
            self._flat.interleave(expand, cycle_length, block_length), layouts[0].structure
        )

    def shuffle(self, n: int | None = None, *, seed: int | None = None) -> "Dataset":
        """Draws at random from a buffer of `n` elements, or from all if their number is known.

        With a seed, each new iterator has the same order, and with none, its own. The first epoch
        of a later `repeat` has that order, and each further one another.
        """
        return self._like(self._flat.shuffle(n, seed))

    def repeat(self, n: int | None = None, *, with_epoch: bool = False) -> "Dataset":
        """`n` epochs, or endless ones. `with_epoch` gives `(epoch, element)`, counting from 0.

        Warns if it repeats a part of a split that follows a shuffle, since that leaks.
        """
        flat = self._flat.repeat(n, with_epoch)
        if not with_epoch:
            return self._like(flat)
        return Dataset(flat, Tree.of((0, self.element_spec), "element").structure)

    def batch(self, n: int, drop_remainder: bool = False) -> "Dataset":
        """Stacks of `n` elements. `drop_remainder` makes that size static."""
        return self._like(self._flat.batch(n, drop_remainder))

    def padded_batch(
        self,
        n: int,
        padded_shapes: Any = None,
        padding_values: Any = None,
        drop_remainder: bool = False,
    ) -> "Dataset":
        """Stacks of `n` elements, with each axis filled up at its end.

        `padded_shapes` is an element with a shape for each tensor, where `None` means the largest
        in the batch. `padding_values` is one with a scalar for each, or one scalar for all.
        """
        shapes = [] if padded_shapes is None else self._layout.parts(padded_shapes)
        sizes = [[-1 if size is None else size for size in shape] for shape in shapes]
        if isinstance(padding_values, tuple | list | dict):
            values = self._layout.parts(padding_values)
        else:
            values = [] if padding_values is None else [padding_values]
        return self._like(self._flat.padded_batch(n, drop_remainder, sizes, values))

    def take(self, n: int) -> "Dataset":
        """The first `n` elements, or all if there are fewer."""
        return self._like(self._flat.take(n))

    def skip(self, n: int) -> "Dataset":
        """Warns after a shuffle with no seed, since a split made that way leaks."""
        return self._like(self._flat.skip(n))

    def shard(self, n: int, i: int) -> "Dataset":
        """Every `n`th element, from the one at `i`. Warns after a shuffle with no seed."""
        return self._like(self._flat.shard(n, i))

    def in_step(self, *, with_padding: bool = False) -> "Dataset":
        """Makes all ranks of a job take the same number of elements: each ends with the shortest.

        `with_padding` goes on for as long as the longest, and gives `(is_real, element)`, with
        zeros after the end. Taking an element is a collective, so this is the last stage.
        """
        flat = self._flat.in_step(with_padding)
        if not with_padding:
            return self._like(flat)
        return Dataset(flat, Tree.of((0, self.element_spec), "element").structure)

    def zip(self, *others: "Dataset") -> "Dataset":
        """Tuples of an element of each dataset, until the shortest ends."""
        return zip(self, *others)

    def cache(self) -> "Dataset":
        """Keeps in memory the first pass that reaches the end, for all later ones."""
        return self._like(self._flat.cache())

    def skip_errors(self) -> "Dataset":
        """Passes over elements that cannot be read or computed. `Iterator.stats` counts them."""
        return self._like(self._flat.skip_errors())

    def prefetch(self, n: int = 2) -> "Dataset":
        """Has a thread keep up to `n` elements ready."""
        return self._like(self._flat.prefetch(n))

    def prefetch_to_device(self, device: str, n: int = 2) -> "Dataset":
        """As `prefetch`, with the elements on `device`."""
        return self._like(self._flat.prefetch_to_device(device, n))


def zip(*datasets: Any) -> Dataset:
    """Tuples of an element of each dataset, until the shortest ends. Also takes a tree of them."""
    is_tree = len(datasets) == 1 and isinstance(datasets[0], tuple | list | dict)
    inputs: list[_data.Dataset] = []

    def spec_of(part: Any) -> Any:
        if isinstance(part, dict):
            return {key: spec_of(each) for key, each in part.items()}
        if isinstance(part, tuple | list):
            return tuple(map(spec_of, part))
        if not isinstance(part, Dataset):
            raise _errors.located(_errors.TypeError, "zip", f"{part!r} is no dataset")
        inputs.append(part._flat)
        return part.element_spec

    structure = Tree.of(spec_of(datasets[0] if is_tree else datasets), "element").structure
    return Dataset(_data.zip(inputs), structure)
