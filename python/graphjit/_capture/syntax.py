"""Questions about syntax trees, and the pieces that rewritten code is made of."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import TypeAlias, TypeVar

Function: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
Scope: TypeAlias = Function | ast.ClassDef
Loop: TypeAlias = ast.While | ast.For
Node = TypeVar("Node", bound=ast.AST)

# Every name that the rewriting adds starts with this one, which is that of the module `runtime`.
RUNTIME = "_gj"
FRAME = "_gj_frame"


def parse(text: str) -> ast.Module:
    """Some releases of Python fail if another thread parses while a finalizer interrupts this."""
    while True:
        try:
            return ast.parse(text)
        except SystemError as error:
            if "recursion depth mismatch" not in str(error):
                raise


def walk_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Like `ast.walk`, but skips the bodies of inner scopes and the targets of comprehensions."""
    pending = list(nodes)
    while pending:
        node = pending.pop()
        yield node
        skipped = "target" if isinstance(node, ast.comprehension) else None
        for name, value in ast.iter_fields(node):
            if name != ("body" if isinstance(node, Scope) else skipped):
                children = value if isinstance(value, list) else [value]
                pending += [child for child in children if isinstance(child, ast.AST)]


def contains(nodes: Iterable[ast.AST], *kinds: type) -> bool:
    return any(isinstance(node, kinds) for node in walk_scope(nodes))


def stored_names(nodes: Iterable[ast.AST]) -> set[str]:
    """The variables of the current scope that `nodes` bind or delete."""
    names: set[str] = set()
    for node in walk_scope(nodes):
        match node:
            case ast.Name(id=name, ctx=ast.Store() | ast.Del()):
                names.add(name)
            case ast.alias():
                names.add(node.asname or node.name.partition(".")[0])
            case ast.MatchMapping(rest=str(name)):
                names.add(name)
            case (
                ast.FunctionDef(name=name)
                | ast.AsyncFunctionDef(name=name)
                | ast.ClassDef(name=name)
                | ast.ExceptHandler(name=str(name))
                | ast.MatchAs(name=str(name))
                | ast.MatchStar(name=str(name))
            ):
                names.add(name)
    return names


def declared_names(body: list[ast.stmt], kind: type[ast.Global | ast.Nonlocal]) -> set[str]:
    return {name for node in walk_scope(body) if isinstance(node, kind) for name in node.names}


def parameter_names(function: Function) -> list[str]:
    arguments = function.args
    every = [*arguments.posonlyargs, *arguments.args, arguments.vararg, *arguments.kwonlyargs]
    return [argument.arg for argument in [*every, arguments.kwarg] if argument]


def inner_blocks(statement: ast.stmt) -> list[list[ast.stmt]]:
    """The lists of statements that are directly in `statement` and in its scope."""
    if isinstance(statement, Scope):
        return []
    blocks = [getattr(statement, name, []) for name in ("body", "orelse", "finalbody")]
    clauses = [*getattr(statement, "handlers", []), *getattr(statement, "cases", [])]
    return [block for block in blocks if block] + [clause.body for clause in clauses]


def at(origin: ast.AST, node: Node) -> Node:
    """Places `node` on the first line of `origin`, for tracebacks."""
    ast.copy_location(node, origin)
    if isinstance(origin, ast.stmt) and isinstance(node, ast.stmt | ast.expr):
        if origin.end_lineno != origin.lineno:
            node.end_lineno, node.end_col_offset = origin.lineno, origin.col_offset
    return node


def load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def member(owner: str, name: str) -> ast.Attribute:
    return ast.Attribute(load(owner), name, ast.Load())


def invoke(origin: ast.AST, owner: str, name: str, *arguments: ast.expr) -> ast.expr:
    return at(origin, ast.Call(member(owner, name), list(arguments), []))


def statement(expression: ast.expr) -> ast.stmt:
    return ast.copy_location(ast.Expr(expression), expression)


def assignment(origin: ast.AST, names: Iterable[str], value: ast.expr) -> ast.stmt:
    return at(origin, ast.Assign([ast.Name(name, ast.Store()) for name in names], value))


def parameters(*names: str) -> ast.arguments:
    return ast.arguments([], [ast.arg(name) for name in names], None, [], [], None, [])


def thunk(body: ast.expr, *names: str) -> ast.expr:
    return ast.copy_location(ast.Lambda(parameters(*names), body), body)
