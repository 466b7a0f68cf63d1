"""The names that rewritten code refers to."""

from .branches import and_, choose, if_, or_
from .calls import attribute, callee, loop_callee
from .formats import modulo, modulo_in_place
from .frame import Frame
from .loops import for_, while_
from .membership import in_
from .messages import field, join
from .raising import assert_, caught, raising
from .standins import UNBOUND
from .subscripts import dropped_update, indexed
from .values import add, is_, matched, modified, not_, peek, truth, use

__all__ = [
    "UNBOUND",
    "Frame",
    "add",
    "and_",
    "assert_",
    "attribute",
    "callee",
    "caught",
    "choose",
    "dropped_update",
    "field",
    "for_",
    "if_",
    "in_",
    "indexed",
    "is_",
    "join",
    "loop_callee",
    "matched",
    "modified",
    "modulo",
    "modulo_in_place",
    "not_",
    "or_",
    "peek",
    "raising",
    "truth",
    "use",
    "while_",
]
