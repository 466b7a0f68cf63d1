"""Finds the variables that a branch or loop assigns but that need not pass through its node.

This works on code without jumps. It errs towards "live", which only costs an unused result.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable

from .syntax import Loop, Scope, inner_blocks, stored_names, walk_scope


def _reads(nodes: Iterable[ast.AST]) -> set[str]:
    names: set[str] = set()
    for node in nodes:
        for inner in ast.walk(node):
            match inner:
                case ast.Name(id=name, ctx=ast.Load() | ast.Del()):
                    names.add(name)
                case ast.AugAssign(target=ast.Name(id=name)):
                    names.add(name)
    return names


def _overwrites(targets: Iterable[ast.expr]) -> set[str]:
    names: set[str] = set()
    for target in targets:
        if isinstance(target, ast.Name):
            names.add(target.id)
        elif isinstance(target, ast.Tuple | ast.List):
            names |= _overwrites(target.elts)
    return names


class Liveness:
    """`dead[node]` holds the variables that an `if` or a loop assigns and nothing reads later."""

    def __init__(self, body: list[ast.stmt], shared: set[str]) -> None:
        self.dead: dict[ast.AST, set[str]] = {}
        # A closure may run at any time.
        closures = [node for node in walk_scope(body) if isinstance(node, Scope | ast.GeneratorExp)]
        self._block(body, set(), shared | _reads(closures))

    def _block(self, block: list[ast.stmt], live: set[str], always: set[str]) -> set[str]:
        """What is live before `block`, given what is after it and what is throughout."""
        for node in reversed(block):
            live = self._statement(node, live | always, always)
        return live

    def _statement(self, node: ast.stmt, after: set[str], always: set[str]) -> set[str]:
        if isinstance(node, ast.Assign):
            return after - _overwrites(node.targets) | _reads([node])
        if isinstance(node, ast.AnnAssign) and node.value:
            return after - _overwrites([node.target]) | _reads([node])
        if isinstance(node, ast.FunctionDef):
            return after - {node.name} | _reads([node])
        if isinstance(node, ast.If):
            self.dead[node] = stored_names([node]) - after
            arms = self._block(node.body, after, always) | self._block(node.orelse, after, always)
            return arms | _reads([node.test])
        if isinstance(node, Loop):
            return self._loop(node, after, always)

        blocks = inner_blocks(node)
        if not blocks:
            return after | _reads([node])
        # An exception may leave a `try` or a `with` anywhere, for any of its other blocks.
        always = after | _reads(p for p in ast.iter_child_nodes(node) if p not in blocks[0])
        return always.union(*(self._block(block, always, always) for block in blocks))

    def _loop(self, node: Loop, after: set[str], always: set[str]) -> set[str]:
        header = [node.test] if isinstance(node, ast.While) else [node.target]
        bound = _overwrites(header) if isinstance(node, ast.For) else set()
        live = after | self._block(node.orelse, after, always) | _reads(header)
        while not (entry := self._block(node.body, live, always) - bound) <= live:
            live |= entry
        self.dead[node] = stored_names([node]) - live
        return live | _reads([node.iter] if isinstance(node, ast.For) else [])
