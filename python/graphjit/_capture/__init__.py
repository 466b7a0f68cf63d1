"""Turns Python's own `if`, `while` and `for` into graph nodes where they depend on a tensor.

A function is rewritten from its source (`convert`), so that each branch and loop body becomes a
closure and each operation that might meet a traced value goes through `runtime`. With plain values
these do what Python does. With a traced condition they run the closures as `regions`, find out
what state changed (`reach`, `places`), and pass that state through the node (`layouts`).

The rule throughout is to give Python's result or raise. docs/control-flow.md is the user's view.
"""

# Not left to its first use: the child of a fork cannot finish another thread's import.
from . import runtime as runtime
from .closures import with_present_closure
from .entry import capture
from .guards import Guards
from .modes import note_mode_read, note_mode_write, refuse_in_node
from .raising import restore_error_type
from .sequences import GraphRange

__all__ = [
    "GraphRange",
    "Guards",
    "capture",
    "note_mode_read",
    "note_mode_write",
    "refuse_in_node",
    "restore_error_type",
    "with_present_closure",
]
