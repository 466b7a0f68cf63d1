"""What the Array API standard lets other libraries ask of this one."""

from typing import Any

from . import _core
from ._core import ops
from .typing import DType

_STANDARD_DTYPES = (
    "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64"
).split()


class _Info:
    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 64}

    def default_device(self) -> str:
        return "cpu"

    def devices(self) -> list[str]:
        return _core.devices()

    def default_dtypes(self, *, device: str | None = None) -> dict[str, DType]:
        integer = _core.dtype_of("int64")
        return {
            "real floating": _core.dtype_of("float32"),
            "integral": integer,
            "indexing": integer,
        }

    def dtypes(self, *, device: str | None = None, kind: Any = None) -> dict[str, DType]:
        names = (name for name in _STANDARD_DTYPES if kind is None or ops.isdtype(name, kind))
        return {name: _core.dtype_of(name) for name in names}


def __array_namespace_info__() -> _Info:
    """The standard's inspection of capabilities, devices and dtypes."""
    return _Info()
