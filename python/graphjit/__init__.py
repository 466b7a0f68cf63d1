"""A tracing compiler for tensor programs, in which `if`, `while` and `for` become graph nodes.

@gj.jit
def halve(x):
    while gj.sum(x * x) > 1:
        x = x / 2
    return x

gj.grad(lambda x: gj.sum(halve(x)))(gj.asarray([3.0, 4.0]))
"""

# Everything imported here is public.
# ruff: noqa: F403

import sys as _sys
import typing as _typing
from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi

from . import _core, _namespace
from . import data as data
from . import distributed as distributed
from . import image as image
from . import io as io
from . import linalg as linalg
from . import nn as nn
from . import optim as optim
from . import random as random
from . import typing as typing
from ._callbacks import *
from ._checkpoint import *
from ._control import *
from ._core import CancelScope as CancelScope
from ._core import Selection as Selection
from ._core import Spec as Spec
from ._core import Tensor as Tensor
from ._core import Variable as Variable
from ._core import is_tracing as is_tracing
from ._core import name as name
from ._core.ops import *
from ._devices import *
from ._dtypes import *
from ._effects import *
from ._errors import *
from ._graph import Graph as Graph
from ._import import *
from ._inspection import __array_namespace_info__ as __array_namespace_info__
from ._jit import Jitted as Jitted
from ._jit import jit as jit
from ._library import *
from ._list import TensorList as TensorList
from ._ops import *
from ._profile import *
from ._recompiles import RecompileWarning as RecompileWarning
from ._saved import *
from ._transforms import *
from ._tree_functions import *

__version__ = _core.version
newaxis = None

if _typing.TYPE_CHECKING:
    bfloat16: typing.DType
else:
    __all__ = sorted(["bfloat16", *(name for name in dir() if not name.startswith("_"))])

    def __getattr__(name: str) -> typing.DType:
        # This dtype imports ml_dtypes, which takes longer than all else together.
        if name == "bfloat16":
            return _core.dtype_of(name)
        raise AttributeError(f"module 'graphjit' has no attribute {name!r}")


_namespace.expose(
    [_sys.modules[__name__], data, distributed, image, io, linalg, nn, optim, random, typing]
)
