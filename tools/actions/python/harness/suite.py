"""Turns an item's tests into a job for the tester: what to run, and what it may take from the graded code."""

import ast
import re
import secrets
import sys
import textwrap
from collections.abc import Mapping
from typing import Any

from amicus.tools.actions.python.harness.packages import is_well_known
from amicus.tools.actions.python.harness.source import blocks, code_of, is_empty, stub_of
from amicus.tools.actions.python.harness.syntax import (
    BUILTINS,
    DEFINITIONS,
    FUNCTIONS,
    IMPORTS,
    names_bound,
    names_defined,
    names_in,
    parse,
    parsed,
)

TEST_FIELDS = ("tests", "test", "test_list")
SETUP_FIELDS = ("test_imports", "test_setup_code")

_SOLUTION_NAMES = ("solution", "main", "submission", "answer", "candidate", "program", "module", "app")
# Tests can run apart from the graded code if they use only these modules, and none of the names below.
_STATELESS = """
    __future__ array base64 bisect cmath collections copy csv datetime decimal fractions functools hashlib
    heapq io itertools json math numbers numpy np operator os pathlib pprint pytest random re shutil
    statistics string struct sys tempfile textwrap time traceback types typing unicodedata unittest
""".split()  # noqa: SIM905
_STATEFUL = """
    mock patch monkeypatch mocker capsys capfd caplog recwarn warns deprecated_call assertWarns
    assertWarnsRegex assertLogs assertNoLogs stdin stdout stderr argv modules environ chdir seed getcontext
    localcontext getsizeof getrefcount get_type_hints globals __code__ __closure__ __mro__ __bases__
    __doc__ __module__ __subclasses__ sleep
""".split()  # noqa: SIM905


class Unusable(Exception):
    """The tests cannot be run, through no fault of the output."""


class ItemTests:
    """An item's tests, and the output's code that they run against."""

    def __init__(self, fields: Mapping[str, Any], output: str, input: str) -> None:
        setup = [node for name in SETUP_FIELDS if fields.get(name) for node in _read(fields[name], name)]
        name = next(name for name in TEST_FIELDS if fields.get(name))
        self._tree = ast.Module([*setup, *_read(fields[name], name)], [])
        self._names = names_in(self._tree)
        self._input, self._entry_point = input, str(fields.get("entry_point") or "")
        if self._entry_point and not parsed(self._entry_point):
            raise Unusable("`entry_point` is not a name")
        self._pieces = code_of(output, input, {*self._names.free, self._entry_point})
        if not self._pieces:
            raise Unusable("the output's code is not Python")
        self._code = names_in(*map(parsed, self._pieces))
        self._lend(setup)
        self._offer()
        self._recorder = _Recorder()

    def statement(self, index: int) -> str:
        """The statement of the tests that the tester knows by this number."""
        return self._recorder.statement(index)

    def job(self) -> dict[str, Any]:
        """What the tester is sent."""
        names, stub = self._names, stub_of(self._input)
        runner, calls = self._runner()
        called = names_in(*calls).used
        imports = self._imports()
        unimported = {
            name: attributes[0]
            for name, attributes in names.attributes.items()
            if name in names.free and (name in sys.stdlib_module_names or name in ("pytest", "np", "pd"))
        }
        redefined = self._redefined(imports, called)
        # The stub's helpers are the task's own, so the tests do not take them from the output.
        stub_tree = parsed(stub)
        helpers = [
            node.name
            for node in (stub_tree.body if stub_tree else ())
            if isinstance(node, FUNCTIONS) and not is_empty(node) and node.name in names.free
            if node.name != self._entry_point
        ]
        shared = self._needs_one_process([*imports, *unimported], imports)
        top = [module for node in self._tree.body if isinstance(node, IMPORTS) for module in _modules(node)]
        body = [node for node in [*self._tree.body, *calls] if not self._is_unused_pytest(node)]
        return {
            "pieces": self._pieces,
            "tests": self._retarget(ast.unparse(self._recorder.visit(ast.Module(body, [])))),
            "recorder": self._recorder.name,
            "runner": runner,
            "shared": shared,
            "imports": imports,
            "required": top,
            "unimported": unimported,
            "stub": stub,
            "helpers": helpers,
            "redefined": redefined,
            "wanted": {*((names.used | called | self._code.bound) - BUILTINS), *redefined},
            "named": names.used.union(*names.attributes.values()),
            "called": names.used,
        }

    def _retarget(self, tests: str) -> str:
        """Tests that were written for one file with the code patch its names in `__main__`."""
        theirs = self._code.bound - self._names.bound
        return re.sub(
            r"(?<=['\"])__main__(?=\.(\w+))", lambda m: "solution" if m[1] in theirs else m[0], tests
        )

    def _lend(self, setup: list[ast.stmt]) -> None:
        """Gives the code what it lacks of the tests' set-up, imports and classes, such as `ListNode`."""
        lacking, lent = self._code.free, list[ast.stmt]()
        for node in reversed(self._tree.body if lacking else []):
            is_test = isinstance(node, ast.ClassDef) and _is_test_class(node)
            may_lend = node in setup or (isinstance(node, (*IMPORTS, ast.ClassDef)) and not is_test)
            if may_lend and names_bound(node) & lacking:
                lent.insert(0, node)
                lacking = lacking | names_in(node).free
        if lent:
            self._pieces.insert(0, ast.unparse(ast.Module(lent, [])))
            # Both sides must mean one class by its name.
            self._tree.body = [n for n in self._tree.body if not (n in lent and isinstance(n, ast.ClassDef))]

    def _offer(self) -> None:
        """Lets the code call a function of the tests that the task promises it, such as `guess(n)`."""
        promised = self._code.free.intersection(re.findall(r"\w+(?=[(`])", self._input))
        for index, node in reversed(list(enumerate(self._tree.body))):
            if isinstance(node, FUNCTIONS) and node.name in promised:
                offer = ast.parse(f"__import__('solution').{node.name} = {node.name}")
                self._tree.body.insert(index + 1, offer.body[0])

    def _imports(self) -> dict[str, bool]:
        """Each module that the tests import, and whether it may be their name for the graded code."""
        known = self._code.bound | {"*", self._entry_point, *re.findall(r"\w+(?=[(`])", self._input)}
        found = {}
        for node in self._names.imports:
            taken = {each.name for each in node.names}.union(
                *(self._names.attributes.get(each.asname or each.name, ()) for each in node.names)
            )
            for module in [] if self._is_unused_pytest(node) else _modules(node):
                is_ours = module in _SOLUTION_NAMES or bool((taken - {module}) & known)
                found[module] = is_ours and not is_well_known(module.partition(".")[0])
        return found

    def _is_unused_pytest(self, node: ast.stmt) -> bool:
        is_import = isinstance(node, ast.Import) and [(n.name, n.asname) for n in node.names] == [
            ("pytest", None)
        ]
        return is_import and "pytest" not in self._names.used

    def _redefined(self, imports: dict[str, bool], called: set[str]) -> set[str]:
        """The built-ins that the task is to write anew. The tests get Python's own version of every other."""
        redefined = BUILTINS.intersection(n for piece in self._pieces for n in names_defined(parsed(piece)))
        if not (self._names.free or any(imports.values()) or called & self._code.bound - BUILTINS):
            return set(redefined & called if called & redefined else redefined)
        asked = re.findall(r"(?:def|function|called|named|[Ww]rite|[Ii]mplement) `?(\w+)[(`]", self._input)
        return set(redefined & {self._entry_point, *asked})

    def _needs_one_process(self, modules: list[str], imports: dict[str, bool]) -> bool:
        """Whether the tests patch, extend or look inside the graded code. The output has no say in this."""
        names = self._names
        imported = {each.name for node in names.imports for each in node.names}
        words = names.used.union(
            names.bound, imported, *names.attributes.values(), *(m.split(".") for m in modules)
        )
        libraries = {module.partition(".")[0] for module in modules if not imports.get(module)}
        if words.intersection(_STATEFUL) or any(map(is_well_known, libraries.difference(_STATELESS))):
            return True
        theirs = names.free.union(
            *(names_bound(node) for node in names.imports if any(map(imports.get, _modules(node))))
        )
        theirs -= {"unittest", "pytest"}
        return any(
            isinstance(node, ast.AsyncFunctionDef) or bool(names_in(*_builders(node)).used & theirs)
            for node in ast.walk(self._tree)
            if isinstance(node, DEFINITIONS)
        )

    def _runner(self) -> tuple[str, list[ast.stmt]]:
        """The runner that the tests need, and calls of the tests that are plain enough to need none."""
        checks, calls, runner = [], [], ""
        needs_pytest = "pytest" in self._names.used or any(
            "pytest" in _modules(n) and isinstance(n, ast.ImportFrom) for n in self._names.imports
        )
        for node in self._tree.body:
            if isinstance(node, ast.ClassDef) and _is_test_class(node):
                if any("TestCase" in ast.unparse(base) for base in node.bases):
                    runner = "unittest"
                    continue
                methods = [each for each in node.body if isinstance(each, FUNCTIONS)]
                needs_pytest |= bool(node.bases) or not all(_is_plain(each, 1) for each in methods)
                calls += [_call(each, f"{node.name}().") for each in methods if each.name.startswith("test")]
                runner = runner or ("pytest" if node.bases else "")
            elif isinstance(node, FUNCTIONS) and node.name not in self._names.used:
                parameters = [each.arg for each in node.args.args]
                if parameters == ["candidate"] or (node.name == "check" and len(parameters) == 1):
                    checks.append(f"{node.name}({self._candidate()})")
                elif node.name == "check" and not parameters:
                    checks.append(_call(node, ""))
                elif node.name.startswith(("test", "setup_", "teardown_")):
                    needs_pytest |= not _is_plain(node, 0)
                    calls.append(_call(node, ""))
        if needs_pytest and (calls or runner):
            runner, calls = "pytest", []
        return runner, ast.parse("\n".join([*checks, *calls])).body

    def _candidate(self) -> str:
        """The entry point, or else the function in the input, or else the one that no other calls."""
        if asked := self._entry_point or "".join(re.findall(r"(?m)^def (\w+)\(", self._input)[-1:]):
            return asked
        defined = {name for piece in self._pieces for name in names_defined(parsed(piece))}
        if len(defined) > 1 and len(defined := defined - self._code.used - BUILTINS) != 1:
            raise Unusable("the output defines several functions, so the item needs an `entry_point`")
        # With nothing defined, the name's absence is the failure.
        return min(defined, default="candidate")


class _Recorder(ast.NodeTransformer):
    """Has the tests note each statement that they reach, and leaves the launch of a runner to the tester."""

    def __init__(self) -> None:
        self.name = f"_record_{secrets.token_hex(4)}"
        self._statements: list[ast.stmt] = []

    def statement(self, index: int) -> str:
        return ast.unparse(self._statements[index]) if 0 <= index < len(self._statements) else ""

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.expr):
            return node
        checks = _is_check(node)
        if not isinstance(node, ast.stmt) or not (checks or isinstance(node, ast.Expr | ast.Assign)):
            return self.generic_visit(node)
        match node:
            case ast.Expr(value=ast.Constant()):
                return node
            case ast.Expr(value=ast.Call() as call) if _launches_runner(call):
                return ast.Pass()
        self._statements.append(node)
        mark = ast.Expr(self._call("at", ast.Constant(len(self._statements) - 1), ast.Constant(int(checks))))
        match node:
            case ast.Assert(test=ast.Compare(left=left, ops=[ast.Eq()], comparators=[right])):
                return [mark, ast.Assert(self._call("same", left, right), node.msg)]
        return [mark, node]

    def _call(self, method: str, *arguments: ast.expr) -> ast.Call:
        return ast.Call(
            ast.Attribute(ast.Name(self.name, ast.Load()), method, ast.Load()), list(arguments), []
        )


def _read(tests: object, field: str) -> list[ast.stmt]:
    texts = tests if isinstance(tests, list | tuple) else [tests]
    if not all(isinstance(text, str) for text in texts):
        raise Unusable(f"`{field}` must be Python code, or cases that each have an `input` and an `output`")
    code = "\n".join(
        textwrap.dedent(b) for text in map(str, texts) for b in (blocks(text) if "```" in text else [text])
    )
    match tree := parse(code):
        case None:
            raise Unusable(f"`{field}` is not valid Python")
        case ast.Module(body=[ast.Expr(value=ast.List(elts=entries))]):
            # A list as a CSV cell holds it.
            return _read(
                [entry.value if isinstance(entry, ast.Constant) else None for entry in entries], field
            )
    # A bare comparison is meant as an assertion.
    return [
        ast.Assert(node.value, None)
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Compare)
        else node
        for node in tree.body
    ]


def _modules(node: ast.Import | ast.ImportFrom) -> list[str]:
    return [each.name for each in node.names] if isinstance(node, ast.Import) else [node.module or ""]


def _builders(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> list[ast.AST]:
    """What takes part in making a function or a class: decorators, bases, a metaclass and descriptors."""
    if not isinstance(node, ast.ClassDef):
        # A mark of pytest's only lists values.
        return [each for each in node.decorator_list if "pytest" not in names_in(each).used]
    fields = [each for each in node.body if isinstance(each, ast.Assign | ast.AnnAssign)]
    return [*node.decorator_list, *node.bases, *node.keywords, *fields]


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
            return "__name__" not in names_in(node.test).used and any(map(_fails, [*body, *orelse]))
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


def _is_test_class(node: ast.ClassDef) -> bool:
    return node.name.startswith("Test") or any("TestCase" in ast.unparse(base) for base in node.bases)


def _is_plain(function: ast.FunctionDef | ast.AsyncFunctionDef, given: int) -> bool:
    """Whether a function of the tests can do without pytest's fixtures and set-up."""
    if not function.name.startswith("test"):
        return not function.name.startswith(("setup", "teardown"))
    required = len(function.args.args) - len(function.args.defaults)
    patches = sum("patch" in ast.unparse(decorator) for decorator in function.decorator_list)
    return required <= given + patches


def _call(test: ast.FunctionDef | ast.AsyncFunctionDef, owner: str) -> str:
    call = f"{owner}{test.name}()"
    return f"__import__('asyncio').run({call})" if isinstance(test, ast.AsyncFunctionDef) else call
