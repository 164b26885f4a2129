"""Rewrites an item's tests so that each of them runs, and no failed assertion goes unnoticed."""

import ast
import secrets
from typing import Any

from amicus.tools.actions.python.syntax import (
    DEFINITIONS,
    FUNCTIONS,
    IMPORTS,
    collect_names,
    names_bound,
    parsed,
)


def join_entries(entries: list[str]) -> str:
    """A list of tests as one file. A test is called within its entry if a later entry rebinds its globals."""
    lines: list[str] = []
    rebound: set[str] = set()
    for entry in reversed(entries):
        tree = parsed(entry) if len(entries) > 1 else None
        body = tree.body if tree else []
        bound = {name for node in body if not isinstance(node, IMPORTS) for name in names_bound(node)}
        called = collect_names(tree).used
        calls = [
            f"{node.name}()"
            for node in body
            if isinstance(node, FUNCTIONS) and node.name.startswith("test") and node.name not in called
            if not (node.args.args or node.decorator_list) and collect_names(node).free & bound & rebound
        ]
        lines += reversed([entry, *calls])
        rebound |= bound
    return "\n".join(reversed(lines))


def rename_duplicates(body: list[ast.stmt]) -> None:
    """Renames each test that a later one of the same name would replace, so that both run."""
    next_definition: dict[str, int] = {}
    for index, node in reversed(list(enumerate(body))):
        if isinstance(node, ast.ClassDef):
            is_test = is_test_class(node)
            rename_duplicates(node.body if is_test else [])
        else:
            is_test = isinstance(node, DEFINITIONS) and node.name.startswith(("test", "check"))
        if not (is_test and isinstance(node, DEFINITIONS)):
            continue
        name = node.name
        if name in next_definition:
            node.name = f"{name}__{index}"
            for each in ast.walk(ast.Module(body[index : next_definition[name]], [])):
                if isinstance(each, ast.Name) and each.id == name:
                    each.id = node.name
        next_definition[name] = index


class Instrumenter(ast.NodeTransformer):
    """Adds calls of `Progress`, under the variable `name`, and removes calls such as `unittest.main()`."""

    def __init__(self) -> None:
        self.name = f"_progress_{secrets.token_hex(4)}"
        self._statements: list[ast.stmt] = []

    def statement(self, index: int) -> str:
        """The source of the statement that `Progress.at` was given this number for."""
        return ast.unparse(self._statements[index]) if 0 <= index < len(self._statements) else ""

    def visit(self, node: ast.AST) -> Any:
        """The node, or the statements that replace it."""
        match node:
            case ast.expr() | ast.Expr(value=ast.Constant()):
                return node
            case ast.Expr(value=ast.Call() as call) if _launches_runner(call):
                return ast.Pass()
            case ast.FunctionDef() | ast.AsyncFunctionDef() if _has_assertion(node.body):
                return self._watch(node)
        checks = _is_check(node)
        if not isinstance(node, ast.stmt) or not (checks or isinstance(node, ast.Expr | ast.Assign)):
            return self.generic_visit(node)
        self._statements.append(node)
        mark = ast.Expr(self._call("at", ast.Constant(len(self._statements) - 1), ast.Constant(int(checks))))
        match node:
            case ast.Assert(test=ast.Compare(left=left, ops=[ast.Eq()], comparators=[right])):
                return [mark, ast.Assert(self._call("same", left, right), node.msg)]
            case ast.Expr(value=ast.Call() as call) if not checks:
                return [mark, ast.Expr(self._call("finish", call))]
        return [mark, node]

    def _watch(self, function: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.AST:
        """Wraps the function's body so that any exception calls `Progress.raised`."""
        self.generic_visit(function)
        start = int(ast.get_docstring(function) is not None)
        handler = ast.ExceptHandler(None, None, [ast.Expr(self._call("raised")), ast.Raise()])
        function.body[start:] = [ast.Try(function.body[start:], [handler], [], [])]
        return function

    def _call(self, method: str, *arguments: ast.expr) -> ast.Call:
        return ast.Call(
            ast.Attribute(ast.Name(self.name, ast.Load()), method, ast.Load()), list(arguments), []
        )


def _has_assertion(body: list[ast.stmt]) -> bool:
    return any(map(_is_assertion, ast.walk(ast.Module(body, []))))


def _is_assertion(node: ast.AST) -> bool:
    """Whether this is an `assert`, a call such as `assertEqual` or `fail`, or a raised `AssertionError`."""
    if isinstance(node, ast.Call):
        return _called_name(node).startswith(("assert", "raises")) or _called_name(node) == "fail"
    if isinstance(node, ast.Raise):
        return "AssertionError" in collect_names(node).used
    return isinstance(node, ast.Assert)


def _called_name(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))


def _launches_runner(call: ast.Call) -> bool:
    if _called_name(call) == "exit" and call.args and isinstance(call.args[0], ast.Call):
        call = call.args[0]
    return _called_name(call) == "main" and ast.unparse(call.func) in ("unittest.main", "pytest.main")


def _is_check(node: ast.AST) -> bool:
    """Whether a statement can fail on a wrong result."""
    match node:
        case (
            ast.Expr(value=ast.Call() as call)
            | ast.With(items=[ast.withitem(context_expr=ast.Call() as call), *_])
        ):
            return _called_name(call).startswith(("assert", "raises", "warns"))
        case ast.If(body=body, orelse=orelse):
            return "__name__" not in collect_names(node.test).used and any(map(_fails, [*body, *orelse]))
        case ast.Try(body=body, orelse=orelse):
            return any(map(_fails, [*body[1:], *orelse]))
    return isinstance(node, ast.Assert)


def _fails(node: ast.stmt) -> bool:
    match node:
        case ast.Raise() | ast.Assert(test=ast.Constant(value=False | 0)):
            return True
        case ast.Expr(value=ast.Call() as call):
            return _called_name(call) in ("fail", "exit")
    return False


def is_test_class(node: ast.ClassDef) -> bool:
    """Whether unittest or pytest would collect this class."""
    return node.name.startswith("Test") or any("TestCase" in ast.unparse(base) for base in node.bases)
