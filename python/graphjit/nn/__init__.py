"""The parts of neural networks. Images are NHWC, kernels HWIO, and sequences batch first."""

# ruff: noqa: F403

import typing as _typing

from .._core.nn import *
from .._core.ops import sigmoid as sigmoid
from .._core.ops import tanh as tanh
from ._layers import *
from ._module import Module as Module

if not _typing.TYPE_CHECKING:
    __all__ = [name for name in dir() if not name.startswith("_")]
