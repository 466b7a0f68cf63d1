"""Sends to `runtime` the expressions that Python has no hook for, or that may meet a stand-in."""

from __future__ import annotations

import ast

from .syntax import RUNTIME, at, contains, invoke, load, thunk

_BOUND_TO_FRAME = (ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.Await)
_OPERATORS: dict[type, str] = {ast.Add: "add", ast.Mod: "modulo"}


def _can_defer(*nodes: ast.expr) -> bool:
    """Whether `nodes` mean the same inside a lambda."""
    return not contains(nodes, *_BOUND_TO_FRAME)


class ExpressionRewriter(ast.NodeTransformer):
    def __init__(self, class_name: str | None, receiver: str | None) -> None:
        self.class_name = class_name
        # The parameter that `super()` refers to.
        self.receiver = receiver

    def value(self, node: ast.expr) -> ast.expr:
        rewritten: ast.expr = self.visit(node)
        return rewritten

    def optional(self, node: ast.expr) -> ast.expr:
        """`node` where it may be None on some paths only, and is not used as a value yet."""
        if isinstance(node, ast.IfExp):
            return self._choice(node, node.body, node.orelse)
        match rewritten := self.value(node):
            case ast.Call(func=ast.Attribute(value=ast.Name(id="_gj"), attr="use") as function):
                function.attr = "peek"
        return rewritten

    def condition(self, node: ast.expr) -> ast.expr:
        """The truth of `node`. Operands of `and` and `or` then need not have the same type."""
        if isinstance(node, ast.BoolOp) and _can_defer(*node.values[1:]):
            return self._short_circuit(node, [self.condition(part) for part in node.values])
        return invoke(node, RUNTIME, "truth", self.optional(node))

    def iterable(self, node: ast.expr) -> ast.expr:
        """`node` in the header of a `for`, where nothing else can see an iterator made by it."""
        if not isinstance(node, ast.Call):
            return self.value(node)
        is_adapter = isinstance(node.func, ast.Name) and node.func.id in ("enumerate", "zip")
        node.args = [self.iterable(part) if is_adapter else self.value(part) for part in node.args]
        return self._call(node, "loop_callee")

    def _use(self, node: ast.expr, name: str | None = None) -> ast.expr:
        return invoke(node, RUNTIME, "use", node, *([ast.Constant(name)] if name else []))

    def _call(self, node: ast.Call, lookup: str) -> ast.expr:
        """`node`, whose positional arguments are rewritten already."""
        match node:
            case ast.Call(func=ast.Name(id="super"), args=[], keywords=[]) if self.receiver:
                node.args = [load("__class__"), load(self.receiver)]
        node.func = invoke(node.func, RUNTIME, lookup, self.value(node.func))
        for keyword in node.keywords:
            is_deferred = keyword.arg is not None and lookup == "callee"
            keyword.value = (self.optional if is_deferred else self.value)(keyword.value)
        return self._use(node)

    def _short_circuit(self, node: ast.BoolOp, parts: list[ast.expr]) -> ast.expr:
        name = "and_" if isinstance(node.op, ast.And) else "or_"
        result = parts[-1]
        for part in reversed(parts[:-1]):
            result = invoke(node, RUNTIME, name, part, thunk(result))
        return result

    def _choice(self, node: ast.IfExp, *arms: ast.expr) -> ast.expr:
        if not _can_defer(*arms):
            self.generic_visit(node)
            return node
        test = self.condition(node.test)
        return invoke(node, RUNTIME, "choose", test, *(thunk(self.optional(arm)) for arm in arms))

    def _comparison(
        self, node: ast.expr, left: ast.expr, op: ast.cmpop, right: ast.expr
    ) -> ast.expr:
        if not isinstance(op, ast.Is | ast.IsNot | ast.In | ast.NotIn):
            return at(node, ast.Compare(left, [op], [right]))
        name = "is_" if isinstance(op, ast.Is | ast.IsNot) else "in_"
        result = invoke(node, RUNTIME, name, left, right)
        is_negated = isinstance(op, ast.IsNot | ast.NotIn)
        return invoke(node, RUNTIME, "not_", result) if is_negated else result

    def _chain(self, node: ast.Compare, left: ast.expr, index: int) -> ast.expr:
        """`a < b < c` is `(lambda l, r: l < r and r < c)(a, b)`."""
        op, right = node.ops[index], self.value(node.comparators[index])
        if index == len(node.ops) - 1:
            return self._comparison(node, left, op, right)
        names = [f"{RUNTIME}_left", f"{RUNTIME}_right"]
        first = self._comparison(node, load(names[0]), op, load(names[1]))
        rest = thunk(self._chain(node, load(names[1]), index + 1))
        both = invoke(node, RUNTIME, "and_", first, rest)
        return at(node, ast.Call(thunk(both, *names), [left, right], []))

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if not isinstance(node.ctx, ast.Load) or node.id.startswith(RUNTIME):
            return node
        return self._use(node, node.id)

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        if isinstance(node.value, ast.Name) and node.value.id.startswith(RUNTIME):
            return node
        node.value = self.value(node.value)
        if not isinstance(node.ctx, ast.Load):
            return node
        name, owner = node.attr, (self.class_name or "").lstrip("_")
        if owner and name.startswith("__") and not name.endswith("__"):
            name = f"_{owner}{name}"
        return self._use(invoke(node, RUNTIME, "attribute", node.value, ast.Constant(name)))

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load):
            node.value = invoke(node, RUNTIME, "modified", node.value)
        if not isinstance(node.ctx, ast.Del):
            node.value = invoke(node, RUNTIME, "indexed", node.value)
        return self._use(node) if isinstance(node.ctx, ast.Load) else node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        match node.func:
            case ast.Attribute(value=ast.Name(id=owner)) if owner.startswith(RUNTIME):
                node.args = [self.optional(part) for part in node.args]
                return node
        node.args = [self.optional(part) for part in node.args]
        return self._call(node, "callee")

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        parts: list[ast.expr] = []
        for part in node.values:
            if isinstance(part, ast.FormattedValue):
                spec = self.value(part.format_spec or ast.Constant(""))
                field = [self.value(part.value), ast.Constant(part.conversion), spec]
                parts.append(invoke(node, RUNTIME, "field", *field))
            else:
                parts.append(part)
        return invoke(node, RUNTIME, "join", *parts)

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        name = _OPERATORS.get(type(node.op))
        return invoke(node, RUNTIME, name, node.left, node.right) if name else node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        if not _can_defer(*node.values[1:]):
            self.generic_visit(node)
            return node
        return self._use(self._short_circuit(node, [self.optional(part) for part in node.values]))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        if isinstance(node.op, ast.Not):
            return invoke(node, RUNTIME, "not_", self.condition(node.operand))
        self.generic_visit(node)
        return node

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        return self._use(self.optional(node))

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        match node:
            case ast.Compare(
                ops=[ast.Is() | ast.IsNot() as op], comparators=[ast.Constant(value=None) as none]
            ):
                return self._comparison(node, self.optional(node.left), op, none)
        if not _can_defer(*node.comparators[1:]):
            self.generic_visit(node)
            return node
        return self._chain(node, self.value(node.left), 0)
