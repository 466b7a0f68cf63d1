"""Finds all the Python state that some functions could read or change, without running them.

The search follows closure cells, containers, and those globals and attributes whose names occur in
the user's code that it has found so far. So it covers helpers, properties and functions with no
source, and leaves out most of what merely sits beside them.
"""

from __future__ import annotations

import functools
import gc
import sys
import threading
import weakref
from collections.abc import Iterable, Iterator, Mapping, MappingView
from dataclasses import is_dataclass
from types import (
    BuiltinMethodType,
    CodeType,
    FunctionType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    NoneType,
)
from typing import Any

import numpy as np

from . import places
from .backend import is_tensor
from .bytecode import Names, names_in
from .frame import Frame
from .lists import unwrapped
from .origin import is_graphjit, is_user_class, is_user_function, is_user_module
from .places import Place
from .syntax import FRAME, RUNTIME

_ATOMS = frozenset({NoneType, bool, int, float, complex, str, bytes, range})
# Code that has one of these names may read an attribute that it does not name.
_REFLECTION = frozenset(
    "getattr hasattr setattr vars __dict__ attrgetter asdict astuple replace deepcopy".split()
)
_CONSTRUCTORS = ("__new__", "__init__", "__post_init__")
# Special methods that using an object does not run.
_UNUSED = {*_CONSTRUCTORS, "__init_subclass__", "__repr__", "__getstate__", "__setstate__"}
_WRAPPED: dict[type, tuple[str, ...]] = {
    MethodType: ("__self__", "__func__"),
    BuiltinMethodType: ("__self__",),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget", "fset", "fdel"),
    functools.partial: ("func", "args", "keywords"),
    functools.partialmethod: ("func", "args", "keywords"),
    functools.singledispatchmethod: ("dispatcher",),
    functools.cached_property: ("func",),
    weakref.WeakSet: ("data",),
}


def _reads_any_attribute(cls: type) -> bool:
    """Library methods are not searched, so for its containers and ours every attribute counts."""
    lookups = ("__getattr__", "__getitem__")
    library = [base for base in cls.__mro__ if not is_user_class(base)]
    return is_graphjit(cls) or any(name in vars(base) for base in library for name in lookups)


def _has_graphjit_base(cls: type) -> bool:
    """The variables and modules in such an object are its parameters, named in code or not."""
    return any(map(is_graphjit, cls.__mro__))


def _referent(proxy: Any) -> object:
    try:
        return proxy.__mro__[0] if isinstance(proxy, type) else proxy.__getattribute__.__self__
    except ReferenceError:
        return None


class Reach:
    """`places` is all that could change, and `named` the part of it that the code could read.

    They differ in having an object's `__dict__` as a whole, or only the attributes that are named.
    """

    def __init__(self, roots: Iterable[object]) -> None:
        self.objects: dict[int, object] = {}
        self.places: dict[object, Place] = {}
        self.named: dict[object, Place] = {}
        self._attributes: set[str] = set()
        self._methods: set[str] = set()
        self._initialised: set[str] = set()
        self._appended: set[str] = set()
        self._read: set[str] = set()
        # The names by which each list has been reached.
        self._lists: dict[int, set[str]] = {}
        self._reflects = False
        # Whether the code may make another object of the class of one that it has.
        self._clones = False
        # Objects with attributes, each with its name and the attributes that were followed.
        self._owners: dict[int, tuple[Any, str, set[str]]] = {}
        self._pending = [(root, type(root).__name__) for root in roots]
        while self._pending:
            while self._pending:
                self._visit(*self._pending.pop())
            for owner, name, followed in list(self._owners.values()):
                self._follow_attributes(owner, name, followed)
                self._follow_constructors(owner)

    def logs(self) -> set[int]:
        """The ids of the lists that the code only appends to, as a callback does to a log."""
        unread = set() if self._reflects else self._appended - self._read
        return {key for key, names in self._lists.items() if names <= unread}

    def absences(self) -> Iterator[Place]:
        """For the attributes that the code names and an object or a class does not have yet."""
        members = frozenset(self._attributes | self._methods)
        for owner, name, _ in self._owners.values():
            if isinstance(owner, type) or type(owner).__dictoffset__:
                yield places.AbsentPlace(name, vars(owner), None if self._reflects else members)

    def _add(self, place: Place) -> None:
        self.places.setdefault(place.key, place)
        self.named.setdefault(place.key, place)

    def _follow(self, place: Place) -> None:
        self._add(place)
        self._pending.append((place.read(), place.name))

    def _follow_items(self, name: str, keys: Iterable[object], values: Any) -> None:
        if not _ATOMS.issuperset(map(type, values)):
            for key, value in zip(keys, values, strict=False):
                self._pending.append((value, f"{name}[{key!r}]"))

    def _visit(self, value: Any, name: str) -> None:
        value = unwrapped(value)
        kind = type(value)
        if kind is list:
            self._lists.setdefault(id(value), set()).add(name.rpartition(".")[2])
        if kind in _ATOMS or id(value) in self.objects:
            return
        self.objects[id(value)] = value
        if wrapper := next((base for base in kind.__mro__ if base in _WRAPPED), None):
            self._pending += [(getattr(value, part), name) for part in _WRAPPED[wrapper]]
            if wrapper is classmethod and (code := getattr(value.__func__, "__code__", None)):
                self._clones |= not names_in(code).called.isdisjoint(code.co_varnames[:1])
        elif kind in weakref.ProxyTypes:
            self._pending.append((_referent(value), name))
        elif kind is FunctionType:
            self._visit_function(value, name)
        elif issubclass(kind, ModuleType):
            if is_user_module(value):
                self._owners[id(value)] = (value, value.__name__, set())
        elif issubclass(kind, type):
            self._visit_class(value, is_called=True)
        else:
            self._visit_contents(value, name)
            self._visit_instance(value, name)

    def _visit_function(self, function: FunctionType, name: str) -> None:
        if is_graphjit(function) and hasattr(function, "__wrapped__"):
            self._pending.append((function.__wrapped__, name))
            return
        code = function.__code__
        for variable, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            if variable not in (RUNTIME, "__class__"):
                self._follow(places.CellPlace(variable, cell))
        defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        self._pending += [(default, f"a default of {code.co_name}") for default in defaults]
        if not is_user_function(function):
            return
        names = names_in(code)
        self._note(names, code)
        for variable in sorted(names.globals):
            place = places.EntryPlace(variable, function.__globals__, variable)
            if variable in function.__globals__:
                self._follow(place)
            else:
                self.places.setdefault(place.key, place)
        self._pending += [(sys.modules.get(module), module) for module in sorted(names.modules)]
        if vars(function):
            self._owners[id(function)] = (function, name, set())

    def _note(self, names: Names, code: CodeType) -> None:
        self._attributes |= names.attributes
        self._methods |= names.methods
        self._initialised |= names.initialised
        self._appended |= names.appended
        self._read |= names.read
        members = names.attributes | names.methods
        # A constructor that is run again stores into an older object after all.
        reinitialises = "__init__" in members and code.co_name != "__init__"
        if reinitialises or not _REFLECTION.isdisjoint(names.globals | names.attributes):
            self._reflects = True
        self._clones |= not names.called.isdisjoint(("type", "__class__"))

    def _visit_class(self, cls: type, is_called: bool) -> None:
        for base in filter(is_graphjit, cls.__mro__):
            # This is how a module of this library reaches the user's `forward`.
            if type(call := vars(base).get("__call__")) is FunctionType:
                names = names_in(call.__code__)
                self._methods |= names.attributes | names.methods
        for base in filter(is_user_class, cls.__mro__):
            if id(base) in self._owners and not is_called:
                continue
            self._owners.setdefault(id(base), (base, base.__name__, set()))
            for member, value in vars(base).items():
                is_special = member.startswith("__") and member.endswith("__")
                if is_special and callable(value) and (is_called or member not in _UNUSED):
                    self._pending.append((value, member))

    def _follow_constructors(self, owner: object) -> None:
        replaces = self._reflects or "replace" in self._methods
        if self._clones or (replaces and is_dataclass(owner)):
            for base in filter(is_user_class, type(owner).__mro__):
                methods = (vars(base)[name] for name in _CONSTRUCTORS if name in vars(base))
                self._pending += [(m, base.__name__) for m in methods if id(m) not in self.objects]

    def _visit_contents(self, value: Any, name: str) -> None:
        kind = type(value)
        if issubclass(kind, dict):
            self._add(places.DictPlace(name, value))
            self._follow_items(name, value, value.values())
            self._follow_items(f"list({name})", range(len(value)), value)
        elif issubclass(kind, (list, tuple, *places.CollectionPlace.kinds)):
            if issubclass(kind, list):
                self._add(places.ListPlace(name, value))
            elif not issubclass(kind, tuple):
                self._add(places.CollectionPlace(name, value))
            self._follow_items(name, range(len(value)), value)
        elif issubclass(kind, MappingView | MappingProxyType):
            self._pending += [(viewed, name) for viewed in gc.get_referents(value)]
        elif issubclass(kind, weakref.ref):
            self._pending.append((value(), name))
        elif issubclass(kind, np.ndarray):
            if not value.dtype.hasobject:
                self._add(places.place_of_array(np.asarray(value), name))
        elif issubclass(kind, threading.local):
            self._add(places.ThreadLocalPlace(name, value))
            self._follow_items(name, vars(value), vars(value).values())
        elif hasattr(kind, "__next__") and not is_graphjit(kind) and not is_user_class(kind):
            self._add(places.IteratorPlace(name, value))

    def _visit_instance(self, value: Any, name: str) -> None:
        kind = type(value)
        name = FRAME if kind is Frame else name
        if is_graphjit(kind) and hasattr(value, "__wrapped__"):
            self._pending.append((value.__wrapped__, name))
            return
        if kind.__dictoffset__:
            whole = places.AttributesPlace(name, vars(value))
            self.places.setdefault(whole.key, whole)
        if kind.__dictoffset__ or is_user_class(kind):
            self._visit_class(kind, is_called=False)
            self._owners[id(value)] = (value, name, set())

    def _is_named(self, member: object, value: object) -> bool:
        if member in self._attributes or member == "__wrapped__":
            return True
        if member in self._methods and type(value) not in _ATOMS:
            return True
        if member in self._initialised and hasattr(type(value), "__set__"):
            return True
        return self._reflects and isinstance(member, str) and not member.startswith("__")

    def _follow_attributes(self, owner: Any, name: str, followed: set[str]) -> None:
        kind = type(owner)
        is_open, is_derived = _reads_any_attribute(kind), _has_graphjit_base(kind)

        def named(namespace: Mapping[str, Any]) -> Iterable[tuple[str, Any]]:
            for member, value in list(namespace.items()):
                is_part = is_derived and _has_graphjit_base(type(value)) and not is_tensor(value)
                if member not in followed and (is_open or is_part or self._is_named(member, value)):
                    followed.add(member)
                    yield member, value

        if issubclass(kind, type):
            for member, _ in named(vars(owner)):
                self._follow(places.ClassAttributePlace(f"{name}.{member}", owner, member))
            return
        members = list(named(vars(owner))) if kind.__dictoffset__ else []
        for base in filter(is_user_class, kind.__mro__):
            members += named(vars(base))
        for member, value in members:
            if is_derived:
                # The library looks for variables in it.
                self._read.add(member)
            if type(value) is MemberDescriptorType:
                self._follow(places.SlotPlace(f"{name}.{member}", owner, member))
            elif kind.__dictoffset__:
                # This includes what the class defines, which the object may come to override.
                place = places.EntryPlace(f"{name}.{member}", vars(owner), member)
                if (id(vars(owner)), "") not in self.places:
                    self.places.setdefault(place.key, place)
                self.named.setdefault(place.key, place)
                self._pending.append((place.read(), place.name))
