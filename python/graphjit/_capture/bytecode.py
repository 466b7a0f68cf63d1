"""The names that a code object uses, as far as its instructions tell."""

from __future__ import annotations

import dis
import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from types import CodeType

from .syntax import RUNTIME

_LOADS_OF_MEMBERS = frozenset({"LOAD_ATTR", "LOAD_METHOD"})
_READS = _LOADS_OF_MEMBERS | {"FORMAT_VALUE", "FORMAT_SIMPLE", "CONVERT_VALUE"}
_COMPARISONS = frozenset({"IS_OP", "COMPARE_OP", "CONTAINS_OP"})
# Enough instructions for the argument of `type`, its call and two more.
_LOOKAHEAD = 12


@dataclass
class Names:
    globals: set[str] = field(default_factory=set)
    modules: set[str] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)
    # Attributes that are only called, so `optimizer.step()` says nothing of a counter `self.step`.
    methods: set[str] = field(default_factory=set)
    # Attributes that a constructor only gives to its `self`, which matter if they are slots or have
    # setters. The others are in a `__dict__`, which is watched as a whole.
    initialised: set[str] = field(default_factory=set)
    # Names whose values may be called. For `type`, that is the class that it gives.
    called: set[str] = field(default_factory=set)
    # Names of any kind that are followed by `.append`, and those that are used otherwise.
    appended: set[str] = field(default_factory=set)
    read: set[str] = field(default_factory=set)


def _is_self_of_constructor(load: dis.Instruction, code: CodeType) -> bool:
    is_local = load.opname in ("LOAD_FAST", "LOAD_DEREF")
    return code.co_name == "__init__" and is_local and (load.argval,) == code.co_varnames[:1]


def _may_be_called(name: str, following: Sequence[dis.Instruction]) -> bool:
    """False if what `name` gives is only formatted, compared or asked for an attribute."""
    operations = [instruction.opname for instruction in following]
    if name == "type" and "CALL" in operations:
        del operations[: operations.index("CALL") + 1]
    return _READS.isdisjoint(operations[:1]) and _COMPARISONS.isdisjoint(operations[:2])


@functools.lru_cache(maxsize=4096)
def names_in(code: CodeType) -> Names:
    names = Names()
    instructions = list(dis.get_instructions(code))
    for i, instruction in enumerate(instructions):
        operation, argument = instruction.opname, instruction.argval
        if operation.startswith("LOAD_") and operation != "LOAD_CLOSURE":
            following = instructions[i + 1 : i + _LOOKAHEAD]
            appends = following[0].opname in _LOADS_OF_MEMBERS and following[0].argval == "append"
            # One instruction may load two variables.
            for name in argument if type(argument) is tuple else [argument]:
                if type(name) is not str:
                    continue
                (names.appended if appends and name is argument else names.read).add(name)
                if _may_be_called(name, following):
                    names.called.add(name)
        if isinstance(argument, CodeType):
            for kind, inner in vars(names_in(argument)).items():
                getattr(names, kind).update(inner)
        elif operation.endswith(("_GLOBAL", "_NAME")):
            (names.modules if operation == "IMPORT_NAME" else names.globals).add(argument)
        elif operation == "LOAD_METHOD" or (
            operation == "LOAD_ATTR" and "|" in instruction.argrepr
        ):
            names.methods.add(argument)
        elif operation == "STORE_ATTR" and _is_self_of_constructor(instructions[i - 1], code):
            names.initialised.add(argument)
        elif instruction.opcode in dis.hasname:
            names.attributes.add(argument)
        elif RUNTIME in code.co_freevars and operation == "LOAD_CONST" and type(argument) is str:
            # Rewritten code has its attributes as strings.
            names.attributes.add(argument)
    return names
