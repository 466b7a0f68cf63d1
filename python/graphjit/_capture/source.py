"""Finds the syntax tree of a function, and compiles a tree in that function's place."""

from __future__ import annotations
import __future__

import ast
import copy
import dis
import functools
import linecache
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import CodeType

from .syntax import Function, parse

_NAME = "_gj_function"
_JUMPS = {*dis.hasjrel, *dis.hasjabs}
# These depend on what else was compiled with the function, which in a notebook is not the cell.
_CALL_PROTOCOL = {"PUSH_NULL", "EXTENDED_ARG", "LOAD_METHOD", "LOAD_ATTR", "NOP"}


@dataclass
class Definition:
    """A function's tree, which its holder may change, with the class whose private names it has."""

    node: Function
    class_name: str | None

    def compile(self, like: CodeType, extra_free_names: Sequence[str] = ()) -> CodeType:
        """The code of `node`, with the file and the free variables of `like`."""
        module = parse(f"def _({', '.join([*like.co_freevars, *extra_free_names])}): pass")
        scope = module.body[0]
        assert isinstance(scope, ast.FunctionDef)
        if isinstance(self.node, ast.Lambda):
            scope.body = [ast.Expr(self.node)]
        else:
            # Under its own name, a function that calls itself would find itself in `scope`.
            self.node.name = _NAME
            scope.body = [self.node]
        if self.class_name:
            module = parse(f"class {self.class_name}: pass")
            assert isinstance(module.body[0], ast.ClassDef)
            module.body[0].body = [scope]
        flags = like.co_flags & __future__.annotations.compiler_flag
        code: CodeType = compile(
            ast.fix_missing_locations(module), like.co_filename, "exec", flags, dont_inherit=True
        )
        for _ in range(3 if self.class_name else 2):
            code = _inner_codes(code)[-1]
        return code


def _inner_codes(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]


def _fingerprint(code: CodeType) -> list[object]:
    """What `code` does, leaving out where it was defined."""
    found: list[object] = [code.co_names, code.co_varnames]
    for instruction in dis.get_instructions(code):
        argument = instruction.argval
        if instruction.opname in _CALL_PROTOCOL:
            found += [argument] if isinstance(argument, str) else []
        elif isinstance(argument, CodeType):
            found.append(_fingerprint(argument))
        elif instruction.opname == "KW_NAMES":
            found.append(code.co_consts[instruction.arg or 0])
        elif instruction.opcode in _JUMPS or "<locals>" in str(argument):
            found.append(instruction.opname)
        else:
            found.append((instruction.opname, type(argument), argument))
    return found


def _has_rewritten_asserts(code: CodeType) -> bool:
    """pytest compiles `assert` in its own way, so the code cannot be compared with its source."""
    return "@pytest_ar" in code.co_names or any(map(_has_rewritten_asserts, _inner_codes(code)))


def _definitions(node: ast.AST, class_name: str | None) -> Iterator[tuple[int, Definition]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Function):
            first = (getattr(child, "decorator_list", None) or [child])[0]
            yield first.lineno, Definition(child, class_name)
        yield from _definitions(
            child, child.name if isinstance(child, ast.ClassDef) else class_name
        )


@functools.lru_cache(maxsize=32)
def _parse(text: str) -> list[tuple[int, Definition]]:
    try:
        return list(_definitions(parse(text), None))
    except (SyntaxError, ValueError):
        return []


def _without_header(node: Function) -> Function:
    """A copy without what is evaluated when the function is defined."""
    node = copy.deepcopy(node)
    node.args.defaults = []
    node.args.kw_defaults = [None] * len(node.args.kwonlyargs)
    if not isinstance(node, ast.Lambda):
        node.decorator_list = []
    return node


def find_definition(code: CodeType) -> Definition | None:
    """Nothing if there is no source, or if it has been edited since `code` was compiled."""
    linecache.checkcache(code.co_filename)
    for line, found in _parse("".join(linecache.getlines(code.co_filename))):
        if line != code.co_firstlineno or getattr(found.node, "name", "<lambda>") != code.co_name:
            continue
        definition = Definition(_without_header(found.node), found.class_name)
        try:
            compiled = definition.compile(code)
        except SyntaxError:
            continue
        if _has_rewritten_asserts(code) or _fingerprint(compiled) == _fingerprint(code):
            return definition
    return None
