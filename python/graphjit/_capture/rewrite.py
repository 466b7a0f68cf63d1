"""Rewrites a function so that the blocks of each `if`, `while` and `for` are closures.

    while x > 1:            def _gj_test(): return _gj.truth(x > 1)
        y = x / 2           def _gj_body():
        x = y                   nonlocal x, y
                                y = x / 2
                                x = y
                            _gj.while_(_gj_frame, _gj_test, _gj_body, ("y",))

The variables stay those of the function, so inner functions share them as they did. The last
argument lists the variables whose values are not needed afterwards.
"""

from __future__ import annotations

import ast

from . import syntax
from .jumps import jumps_out_of_finally, lower_jumps
from .liveness import Liveness
from .rewrite_expressions import ExpressionRewriter
from .syntax import FRAME, RUNTIME, Function, assignment, at, invoke, load, member, statement

_INSPECT_THE_FRAME = {"locals", "eval", "exec"}


def _inspects_its_frame(body: list[ast.stmt] | list[ast.expr]) -> bool:
    for node in syntax.walk_scope(body):
        match node:
            case ast.Call(func=ast.Name(id=name)):
                if name in _INSPECT_THE_FRAME or (name in ("vars", "dir") and not node.args):
                    return True
    return False


def rewrite(function: Function, class_name: str | None) -> None:
    """Changes the body of `function` in place."""
    receiver = next(iter(syntax.parameter_names(function)), None)
    if isinstance(function, ast.Lambda):
        if not _inspects_its_frame([function.body]):
            function.body = _SimpleRewriter(class_name, receiver).value(function.body)
    elif _inspects_its_frame(function.body):
        return
    elif (
        isinstance(function, ast.AsyncFunctionDef)
        or syntax.contains(function.body, ast.Yield, ast.YieldFrom)
        or jumps_out_of_finally(function.body)
    ):
        function.body = _SimpleRewriter(class_name, receiver).block(function.body)
    else:
        function.body = _BlockRewriter(function, class_name, receiver).function_body()


class _SimpleRewriter(ExpressionRewriter):
    """Leaves control flow to Python, for functions whose blocks cannot be closures."""

    def block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        holder = ast.Module(statements, [])
        self.generic_visit(holder)
        return holder.body

    def _inner_function(self, node: Function) -> Function:
        arguments = node.args
        arguments.defaults = [self.value(default) for default in arguments.defaults]
        arguments.kw_defaults = [part and self.value(part) for part in arguments.kw_defaults]
        rewrite(node, self.class_name)
        return node

    visit_FunctionDef = visit_AsyncFunctionDef = visit_Lambda = _inner_function

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.stmt:
        """Its methods are converted when they are called."""
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        """An annotated name cannot be `nonlocal`."""
        if node.value is None:
            return at(node, ast.Pass())
        return self.visit_Assign(at(node, ast.Assign([node.target], node.value)))

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        unpacks = any(isinstance(target, ast.Tuple | ast.List) for target in node.targets)
        match node:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(parts)) if all(
                isinstance(target, ast.Name | ast.Attribute) for target in targets
            ):
                parts[:] = map(self.optional, parts)
            case _:
                node.value = self.value(node.value) if unpacks else self.optional(node.value)
        node.targets = [self.value(target) for target in node.targets]
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> list[ast.stmt]:
        self.generic_visit(node)
        if not isinstance(node.target, ast.Name):
            return [node]
        old = invoke(node, RUNTIME, "modified", self.value(at(node, load(node.target.id))))
        if isinstance(node.op, ast.Mod):
            new = invoke(node, RUNTIME, "modulo_in_place", old, node.value)
            return [assignment(node, [node.target.id], new)]
        return [assignment(node, [node.target.id], old), node]

    def visit_Expr(self, node: ast.Expr) -> ast.stmt:
        match node.value:
            case ast.Call(ast.Attribute(ast.Subscript(ast.Attribute(attr="at")), "set" | "add")):
                node.value = invoke(node, RUNTIME, "dropped_update", self.value(node.value))
            case _:
                self.generic_visit(node)
        return node

    def visit_Raise(self, node: ast.Raise) -> ast.stmt:
        self.generic_visit(node)
        node.exc = node.exc and invoke(node, RUNTIME, "raising", node.exc)
        return node

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.ExceptHandler:
        self.generic_visit(node)
        node.body.insert(0, statement(invoke(node.body[0], RUNTIME, "caught")))
        return node

    def visit_Match(self, node: ast.Match) -> ast.stmt:
        node.subject = invoke(node.subject, RUNTIME, "matched", self.value(node.subject))
        for case in node.cases:
            case.guard = case.guard and self.value(case.guard)
            case.body = self.block(case.body)
        return node


class _BlockRewriter(_SimpleRewriter):
    def __init__(self, function: ast.FunctionDef, class_name: str | None, receiver: str | None):
        super().__init__(class_name, receiver)
        self.function = function
        self.globals = syntax.declared_names(function.body, ast.Global)
        self.nonlocals = syntax.declared_names(function.body, ast.Nonlocal)
        self.locals = syntax.stored_names(function.body) - self.globals - self.nonlocals
        self.body = lower_jumps(function.body)
        self.dead = Liveness(self.body, self.globals | self.nonlocals).dead

    def function_body(self) -> list[ast.stmt]:
        origin = self.function
        prologue = self._declarations(origin, self.globals | self.nonlocals)
        prologue.append(assignment(origin, [FRAME], invoke(origin, RUNTIME, "Frame")))
        if unbound := self.locals - set(syntax.parameter_names(origin)):
            prologue.append(assignment(origin, sorted(unbound), member(RUNTIME, "UNBOUND")))
        result = at(origin, ast.Return(invoke(origin, FRAME, "finish")))
        return [*prologue, *self.block(self.body), result]

    def _declarations(self, origin: ast.AST, names: set[str]) -> list[ast.stmt]:
        kinds = {ast.Global: names & self.globals, ast.Nonlocal: names - self.globals}
        return [at(origin, kind(sorted(some))) for kind, some in kinds.items() if some]

    def _closure(
        self, origin: ast.stmt, role: str, body: list[ast.stmt], *parameters: str
    ) -> ast.FunctionDef:
        """A function named after `role`, of statements that are rewritten already."""
        stored = {name for name in syntax.stored_names(body) if not name.startswith(RUNTIME)}
        closure = syntax.parse(f"def {RUNTIME}_{role}({', '.join(parameters)}): pass").body[0]
        assert isinstance(closure, ast.FunctionDef)
        closure.body = [*self._declarations(origin, stored), *(body or [at(origin, ast.Pass())])]
        return at(origin, closure)

    def _dead_names(self, node: ast.AST) -> ast.expr:
        return ast.Tuple([ast.Constant(name) for name in sorted(self.dead[node])], ast.Load())

    def _branch(
        self, node: ast.stmt, test: ast.expr, arms: list[list[ast.stmt]], dead: ast.expr
    ) -> list[ast.stmt]:
        closures = [
            self._closure(node, role, self.block(arm))
            for role, arm in zip(("then", "else"), arms, strict=True)
        ]
        names = [load(closure.name) for closure in closures]
        return [*closures, statement(invoke(node, RUNTIME, "if_", test, *names, dead))]

    def _loop(
        self, node: syntax.Loop, kind: str, control: ast.expr, body: ast.FunctionDef
    ) -> list[ast.stmt]:
        arguments = [load(FRAME), control, load(body.name), self._dead_names(node)]
        completed = invoke(node, RUNTIME, kind, *arguments)
        if not node.orelse:
            return [body, statement(completed)]
        return [body, *self._branch(node, completed, [node.orelse, []], self._dead_names(node))]

    def visit_If(self, node: ast.If) -> list[ast.stmt]:
        test = self.condition(node.test)
        return self._branch(node, test, [node.body, node.orelse], self._dead_names(node))

    def visit_While(self, node: ast.While) -> list[ast.stmt]:
        test = self._closure(node, "test", [at(node, ast.Return(self.condition(node.test)))])
        body = self._closure(node, "body", self.block(node.body))
        return [test, *self._loop(node, "while_", load(test.name), body)]

    def visit_For(self, node: ast.For) -> list[ast.stmt]:
        item = f"{RUNTIME}_item"
        bind = at(node, ast.Assign([node.target], load(item)))
        body = self._closure(node, "body", self.block([bind, *node.body]), item)
        return self._loop(node, "for_", self.iterable(node.iter), body)

    def visit_Assert(self, node: ast.Assert) -> ast.stmt:
        if not __debug__:
            return at(node, ast.Pass())
        message = [syntax.thunk(self.value(node.msg))] if node.msg else []
        return statement(invoke(node, RUNTIME, "assert_", self.condition(node.test), *message))

    def visit_Delete(self, node: ast.Delete) -> list[ast.stmt]:
        rewritten: list[ast.stmt] = []
        for target in node.targets:
            if isinstance(target, ast.Name) and target.id in self.locals:
                rewritten.append(statement(self.optional(at(target, load(target.id)))))
                rewritten.append(assignment(target, [target.id], member(RUNTIME, "UNBOUND")))
            else:
                rewritten.append(at(node, ast.Delete([self.value(target)])))
        return rewritten

    def visit_Global(self, node: ast.Global | ast.Nonlocal) -> ast.stmt:
        """Each closure has its own declarations."""
        return at(node, ast.Pass())

    visit_Nonlocal = visit_Global
