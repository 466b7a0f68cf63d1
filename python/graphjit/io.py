"""Files, records and encoded images.

The functions of tensors run on the host, in a graph or at once. Each takes one string, or works on
each of a tensor of them. Unused results cost nothing in a graph, and raise nothing.
"""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

from . import _errors
from ._core import Tensor, ops
from ._core import io as _io
from ._core import storage as _storage
from ._graph import Graph
from .typing import DTypeLike, TensorLike

__all__ = [
    "Feature",
    "SummaryWriter",
    "TFRecordWriter",
    "decode_image",
    "decode_raw",
    "parse_example",
    "parse_sequence_example",
    "read_file",
    "read_idx",
    "read_npy",
    "serialize_example",
]

Path: TypeAlias = str | bytes | os.PathLike[str]
# A tensor, an array, a text or a list of those.
_Strings: TypeAlias = Any


def read_idx(path: Path) -> Tensor:
    """The array in an IDX file, the format of MNIST, plain or gzipped. It is read now."""
    return _io.read_idx(path)


def read_npy(path: Path) -> Tensor:
    """The array in a `.npy` file, plain or gzipped. It is read now."""
    return _io.read_npy(path)


def read_file(path: _Strings, *, max_bytes: int = _io.default_max_bytes) -> Tensor:
    """The contents of a file, read each time that the graph runs."""
    return _io.read_file(path, max_bytes)


class Feature(NamedTuple):
    """How to read one feature of a record.

    One size may be `None`; the feature is then empty if absent. Records hold strings, float32 and
    int64, and another dtype is converted to from the one of its kind. `default` is what a record
    that lacks the feature gives; a feature list takes any default to mean no steps.
    """

    shape: Sequence[int | None] | int | None
    dtype: DTypeLike
    default: Any = None


def _described(op: str, features: Mapping[str, Feature]) -> dict[str, object]:
    described: dict[str, object] = {}
    for key, feature in features.items():
        if not isinstance(feature, Feature):
            raise _errors.located(_errors.TypeError, op, f"{key!r} is {feature!r}, not a Feature")
        shape = feature.shape if isinstance(feature.shape, Sequence) else [feature.shape]
        described[key] = ([-1 if size is None else size for size in shape], *feature[1:])
    return described


def parse_example(record: _Strings, features: Mapping[str, Feature]) -> dict[str, Tensor]:
    """The features of a serialised `tf.train.Example`."""
    parsed = _io.parse_example(record, _described("parse_example", features))
    return {key: parsed[key] for key in features}


def parse_sequence_example(
    record: _Strings,
    context_features: Mapping[str, Feature] | None = None,
    sequence_features: Mapping[str, Feature] | None = None,
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The context and the feature lists of a `tf.train.SequenceExample`.

    The shape of a list's feature is that of one step. Steps of variable size are padded with zeros,
    and the key with ".lengths" added has the number of values in each.
    """
    op = "parse_sequence_example"
    return _io.parse_sequence_example(
        record, _described(op, context_features or {}), _described(op, sequence_features or {})
    )


def _unrounded(value: Any) -> Any:
    """As float32, a Python float that is too large would pass for an infinity."""
    if not isinstance(value, float | list | tuple):
        return value
    tensor = ops.asarray(value)
    return ops.asarray(value, "float64") if tensor.dtype == "float32" else tensor


def serialize_example(features: Mapping[str, Any]) -> bytes:
    """A `tf.train.Example` of values, each flattened to strings, float32 or int64.

    A number that is too large for its type is refused.
    """
    return _io.serialize_example({key: _unrounded(value) for key, value in features.items()})


def decode_raw(bytes: _Strings, dtype: DTypeLike) -> Tensor:
    """The bytes as a vector of little-endian numbers."""
    return _io.decode_raw(bytes, dtype)


def decode_image(
    bytes: _Strings,
    channels: int | None = None,
    *,
    dtype: DTypeLike = "uint8",
    ratio: int = 1,
    exif_rotate: bool = False,
    max_pixels: int = _io.default_max_pixels,
) -> Tensor:
    """The pixels of a PNG or a JPEG, as height x width x channels of uint8 or uint16.

    `channels` is 1 for gray, 2 with alpha, 3 for RGB or 4 with alpha; by default, the image's own.
    A `ratio` of 2, 4 or 8 decodes a JPEG that many times smaller, and much faster. An image of more
    than `max_pixels` is refused before it is decoded.
    """
    return _io.decode_image(bytes, channels or 0, dtype, ratio, exif_rotate, max_pixels)


class TFRecordWriter:
    """Writes a file that TensorFlow reads. `compression` may be "gzip" or "zlib"."""

    def __init__(self, path: Path, compression: str | None = None) -> None:
        self._writer = _io.TFRecordWriter(path, compression or "")

    def write(self, record: bytes | str | Tensor) -> None:
        """Adds one record."""
        self._writer.write(record)

    def flush(self) -> None:
        """Hands the records so far to the operating system."""
        self._writer.flush()

    def close(self) -> None:
        """Ends the file. Only this can tell of an error in the last records."""
        self._writer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class SummaryWriter:
    """Writes a new file of events for TensorBoard in `directory`, which it makes if need be.

    Nothing is buffered, so a reader sees each event at once and a kill loses none.
    """

    def __init__(self, directory: Path) -> None:
        self._writer = _storage.summary_writer(directory)

    @property
    def path(self) -> str:
        return os.fsdecode(self._writer.path())

    def add_scalar(self, tag: str, value: TensorLike, step: TensorLike) -> None:
        """Logs one number, as float32. In a compiled function this is an effect."""
        self._writer.add_scalar(tag, value, step)

    def add_graph(self, graph: Graph) -> None:
        """Logs what `trace` gives. Loops and branches become nested scopes."""
        if not isinstance(graph, Graph):
            message = f"{graph!r} is no Graph; pass `f.trace(...)` of a compiled function"
            raise _errors.located(_errors.TypeError, "add_graph", message)
        self._writer.add_graph(graph._graph)

    def flush(self) -> None:
        """Waits until the events so far are on the disk."""
        self._writer.flush()

    def close(self) -> None:
        """The same as `flush`, since the file is only open while an event is written."""
        self.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
