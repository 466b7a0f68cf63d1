"""The datasets that pipelines start from."""

import builtins
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from .. import _errors
from .._core import Tensor, ops
from .._core import data as _data
from .._core.io import default_max_bytes
from .._tree import Tree
from ..io import Path
from ..typing import DTypeLike
from ._dataset import Dataset
from ._layout import Layout

#: Files in a given order, or one shell pattern, whose matches are sorted.
_Paths: TypeAlias = Path | Tensor | Iterable[Path]


def _plain(flat: _data.Dataset) -> Dataset:
    return Dataset(flat, Tree.of(0, "element").structure)


def _encoded(paths: Any) -> bytes | list[bytes]:
    if hasattr(paths, "tolist"):
        paths = paths.tolist()
    if isinstance(paths, str | bytes | os.PathLike):
        return os.fsencode(paths)
    return [bytes(path) if isinstance(path, Tensor) else os.fsencode(path) for path in paths]


def _columns(value: Any) -> Any:
    """A list is a column, while tuples, dicts and data frames hold columns."""
    if isinstance(value, Mapping) or (hasattr(value, "columns") and hasattr(value, "items")):
        return {key: _columns(column) for key, column in value.items()}
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(_columns, value))
    return value if hasattr(value, "__dataclass_fields__") else ops.asarray(value)


def from_tensor_slices(tree: Any) -> Dataset:
    """The rows of tensors, arrays, lists of numbers or strings, or pandas columns.

    Tuples, dicts and data frames of those give tuples and dicts. Arrays are copied now.
    """
    columns = Tree.of(_columns(tree), "tree")
    return Dataset(_data.from_tensor_slices(columns.leaves), columns.structure)


def range(*bounds: int) -> Dataset:
    """The integers of Python's `range`, as int64."""
    integers = builtins.range(*bounds)
    return _plain(_data.range(integers.start, integers.stop, integers.step))


def files(glob: _Paths) -> Dataset:
    """The names of files. A pattern that matches nothing raises."""
    return _plain(_data.files(_encoded(glob)))


def tfrecords(paths_or_glob: _Paths, *, max_bytes: int = default_max_bytes) -> Dataset:
    """The records of files, which may be compressed with gzip or zlib. Checksums are verified.

    A record of more than `max_bytes` is refused before it is read.
    """
    return _plain(_data.tfrecords(_encoded(paths_or_glob), max_bytes))


def text_lines(
    paths: _Paths, *, encoding: str | None = None, max_bytes: int = default_max_bytes
) -> Dataset:
    """The lines of files, which may be compressed, without their ends.

    With no `encoding`, UTF-16 and UTF-32 become UTF-8 and other bytes are kept.
    """
    return _plain(_data.text_lines(_encoded(paths), encoding or "", max_bytes))


def csv(
    path: Path,
    types: Mapping[str, DTypeLike] | None = None,
    *,
    names: Sequence[str] = (),
    delimiter: str | None = None,
    decimal: str | None = None,
    skip_lines: int | None = None,
    encoding: str | None = None,
    max_bytes: int = default_max_bytes,
) -> Dataset:
    """A dict for each row of a table. The file is read once now, to work out what is not given.

    `types` is for any of the columns, `names` for a file with no header, and `skip_lines` is the
    number of lines before the header.
    """
    flat, columns = _data.csv(
        path, types or {}, names, delimiter, decimal, skip_lines, encoding or "", max_bytes
    )
    return Dataset(flat, Tree.of(dict.fromkeys(columns, 0), "row").structure)


def from_generator(make: Callable[[], Iterable[Any]], spec: Any) -> Dataset:
    """What `make()` yields, called anew for each pass. `spec` is a `Spec` or a tree of them.

    An iterator that has begun to read a generator has no `state`.
    """
    _errors.require_function(make, "from_generator")
    layout = Layout.of("from_generator", spec)

    def start() -> Callable[[], list[Any] | None]:
        elements = iter(make())

        def step() -> list[Any] | None:
            for element in elements:
                return layout.leaves(element)
            return None

        return step

    return Dataset(_data.from_generator(start, layout.specs), layout.structure)
