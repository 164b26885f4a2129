"""Turns an item's tests into a job for the tester: what to run, and what it may take from the graded code."""

import ast
import re
import sys
import textwrap
from collections.abc import Mapping
from typing import Any

from amicus.tools.actions.python.blocks import blocks
from amicus.tools.actions.python.instrumentation import (
    Instrumenter,
    is_test_class,
    join_entries,
    rename_duplicates,
)
from amicus.tools.actions.python.packages import is_well_known
from amicus.tools.actions.python.solution import code_of, is_empty, stub_of
from amicus.tools.actions.python.syntax import (
    BUILTINS,
    DEFINITIONS,
    FUNCTIONS,
    IMPORTS,
    collect_names,
    names_bound,
    names_defined,
    parse,
    parsed,
)

TEST_FIELDS = ("tests", "test", "test_list")
SETUP_FIELDS = ("test_imports", "test_setup_code")

_SOLUTION_NAMES = ("solution", "main", "submission", "answer", "candidate", "program", "module", "app")
# Tests get a process of their own if they use only these modules, and none of the names below.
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
_SETTERS = ("tzset", "umask", "putenv", "errstate", "printoptions", "field_size_limit", "register_dialect")
_SYS_CONSTANTS = ("exit", "exc_info", "path", "maxsize", "float_info", "platform", "version", "version_info")


class UnusableTests(Exception):
    """The tests cannot be run, through no fault of the output."""


class ItemTests:
    """An item's tests, and the output's code that they run against."""

    def __init__(self, fields: Mapping[str, Any], output: str, input: str) -> None:
        setup = [node for name in SETUP_FIELDS if fields.get(name) for node in _read(fields[name], name)]
        name = next(name for name in TEST_FIELDS if fields.get(name))
        self._tree = ast.Module([*setup, *_read(fields[name], name)], [])
        rename_duplicates(self._tree.body)
        self._names = collect_names(self._tree)
        self._input, self._entry_point = input, str(fields.get("entry_point") or "")
        if self._entry_point and not parsed(self._entry_point):
            raise UnusableTests("`entry_point` is not a name")
        self._pieces = code_of(output, input, {*self._names.free, self._entry_point})
        if not self._pieces:
            raise UnusableTests("the output's code is not Python")
        self._code = collect_names(*map(parsed, self._pieces))
        self._share_setup(setup)
        self._share_callbacks()
        self._instrumenter = Instrumenter()

    def statement(self, index: int) -> str:
        """The statement of the tests that the tester knows by this number."""
        return self._instrumenter.statement(index)

    def job(self) -> dict[str, Any]:
        """The job for `harness.tester`: the code, the instrumented tests, and how to run them."""
        names, stub = self._names, stub_of(self._input)
        runner, calls = self._runner()
        called = collect_names(*calls).used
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
            "tests": self._retarget(ast.unparse(self._instrumenter.visit(ast.Module(body, [])))),
            "progress": self._instrumenter.name,
            "runner": runner,
            "shared": shared,
            "imports": imports,
            "required": top,
            "unimported": unimported,
            "stub": stub,
            "helpers": helpers,
            "docstrings": _docstrings(self._input) if "doctest" in {*imports, *unimported} else [],
            "redefined": redefined,
            "wanted": {*((names.used | called | self._code.bound) - BUILTINS), *redefined},
            "named": names.used.union(*names.attributes.values()),
            "called": names.used,
        }

    def _retarget(self, tests: str) -> str:
        """Redirects patches of `__main__.name` to `solution.name`, for names that the output defines."""
        theirs = self._code.bound - self._names.bound
        return re.sub(
            r"(?<=['\"])__main__(?=\.(\w+))", lambda m: "solution" if m[1] in theirs else m[0], tests
        )

    def _share_setup(self, setup: list[ast.stmt]) -> None:
        """Gives the code what it lacks of the tests' set-up, imports and classes, such as `ListNode`."""
        lacking, lent = self._code.free, list[ast.stmt]()
        for node in reversed(self._tree.body if lacking else []):
            is_test = isinstance(node, ast.ClassDef) and is_test_class(node)
            may_lend = node in setup or (isinstance(node, (*IMPORTS, ast.ClassDef)) and not is_test)
            if may_lend and names_bound(node) & lacking:
                lent.insert(0, node)
                lacking = lacking | collect_names(node).free
        if lent:
            self._pieces.insert(0, ast.unparse(ast.Module(lent, [])))
            # The tests then use the code's copy of the class, so that `isinstance` works.
            self._tree.body = [n for n in self._tree.body if not (n in lent and isinstance(n, ast.ClassDef))]

    def _share_callbacks(self) -> None:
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
        """The built-ins that the task asks the output to rewrite. The tests get Python's own for the rest."""
        redefined = BUILTINS.intersection(n for piece in self._pieces for n in names_defined(parsed(piece)))
        if not (self._names.free or any(imports.values()) or called & self._code.bound - BUILTINS):
            return set(redefined & called if called & redefined else redefined)
        asked = re.findall(r"(?:def|function|called|named|[Ww]rite|[Ii]mplement) `?(\w+)[(`]", self._input)
        return set(redefined & {self._entry_point, *asked})

    def _needs_one_process(self, modules: list[str], imports: dict[str, bool]) -> bool:
        """Whether the tests patch, extend or inspect the graded code, or change the interpreter's state."""
        names = self._names
        imported = {each.name for node in names.imports for each in node.names}
        words = names.used.union(
            names.bound, imported, *names.attributes.values(), *(m.split(".") for m in modules)
        )
        libraries = {module.partition(".")[0] for module in modules if not imports.get(module)}
        if words.intersection(_STATEFUL) or any(map(is_well_known, libraries.difference(_STATELESS))):
            return True
        if any(map(_changes_interpreter, self._module_members())):
            return True
        theirs = names.free.union(
            *(names_bound(node) for node in names.imports if any(map(imports.get, _modules(node))))
        )
        theirs -= {"unittest", "pytest"}
        return any(
            isinstance(node, ast.AsyncFunctionDef) or bool(collect_names(*_builders(node)).used & theirs)
            for node in ast.walk(self._tree)
            if isinstance(node, DEFINITIONS)
        )

    def _module_members(self) -> list[str]:
        """What the tests take from libraries, as dotted names such as `sys.exit`."""
        modules = {name: name for name in self._names.free & {*_STATELESS}}
        members = []
        for node in self._names.imports:
            for each in node.names:
                if isinstance(node, ast.Import):
                    modules[each.asname or each.name] = each.name
                else:
                    members.append(f"{node.module}.{each.name}")
        for name, module in modules.items():
            members += [f"{module}.{attribute}" for attribute in self._names.attributes.get(name, ())]
        return members

    def _runner(self) -> tuple[str, list[ast.stmt]]:
        """The runner to use (`unittest`, `pytest` or none), and direct calls of the tests that need none."""
        checks, calls, runner = [], [], ""
        needs_pytest = "pytest" in self._names.used or any(
            "pytest" in _modules(n) and isinstance(n, ast.ImportFrom) for n in self._names.imports
        )
        for node in self._tree.body:
            if isinstance(node, ast.ClassDef) and is_test_class(node):
                if any("TestCase" in ast.unparse(base) for base in node.bases):
                    runner = "unittest"
                    continue
                methods = [each for each in node.body if isinstance(each, FUNCTIONS)]
                needs_pytest |= bool(node.bases) or not all(_is_plain(each, 1) for each in methods)
                calls += [f"{node.name}().{each.name}()" for each in methods if each.name.startswith("test")]
                runner = runner or ("pytest" if node.bases else "")
            elif isinstance(node, FUNCTIONS) and node.name not in self._names.used:
                parameters = [each.arg for each in node.args.args]
                is_check = node.name.partition("__")[0] == "check"
                if parameters == ["candidate"] or (is_check and len(parameters) == 1):
                    checks.append(f"{node.name}({self._candidate()})")
                elif is_check and not parameters:
                    checks.append(f"{node.name}()")
                elif node.name == "load_tests":
                    runner = "unittest"
                elif node.name.startswith(("test", "setup_", "teardown_")):
                    needs_pytest |= not _is_plain(node, 0)
                    calls.append(f"{node.name}()")
        if needs_pytest and (calls or runner):
            runner, calls = "pytest", []
        return runner, ast.parse("\n".join([*checks, *calls])).body

    def _candidate(self) -> str:
        """The entry point, or else the function in the input, or else the one that no other calls."""
        if asked := self._entry_point or "".join(re.findall(r"(?m)^def (\w+)\(", self._input)[-1:]):
            return asked
        defined = {name for piece in self._pieces for name in names_defined(parsed(piece))}
        if len(defined) > 1 and len(defined := defined - self._code.used - BUILTINS) != 1:
            raise UnusableTests("the output defines several functions, so the item needs an `entry_point`")
        # With nothing defined, the name's absence is the failure.
        return min(defined, default="candidate")


def _read(tests: object, field: str) -> list[ast.stmt]:
    texts = tests if isinstance(tests, list | tuple) else [tests]
    if not all(isinstance(text, str) for text in texts):
        raise UnusableTests(
            f"`{field}` must be Python code, or cases that each have an `input` and an `output`"
        )
    parts = [block for text in map(str, texts) for block in (blocks(text) if "```" in text else [text])]
    match tree := parse(join_entries(list(map(textwrap.dedent, parts)))):
        case None:
            raise UnusableTests(f"`{field}` is not valid Python")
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


def _changes_interpreter(member: str) -> bool:
    """Whether a library's member may change a setting of the whole process, such as the recursion limit."""
    module, _, name = member.rpartition(".")
    if module == "sys":
        return name not in _SYS_CONSTANTS
    return module in _STATELESS and (name.startswith("set") or name in _SETTERS)


def _docstrings(input: str) -> list[str]:
    """The docstrings in the input's code. Their examples are the task's own, whatever the output keeps."""
    nodes = [node for tree in map(parsed, blocks(input)) if tree for node in ast.walk(tree)]
    return [ast.get_docstring(node) or "" for node in nodes if isinstance(node, DEFINITIONS)]


def _modules(node: ast.Import | ast.ImportFrom) -> list[str]:
    return [each.name for each in node.names] if isinstance(node, ast.Import) else [node.module or ""]


def _builders(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> list[ast.AST]:
    """The expressions that run when a definition does: decorators, bases, a metaclass and descriptors."""
    if not isinstance(node, ast.ClassDef):
        # A mark of pytest's only lists values.
        return [each for each in node.decorator_list if "pytest" not in collect_names(each).used]
    fields = [each for each in node.body if isinstance(each, ast.Assign | ast.AnnAssign)]
    return [*node.decorator_list, *node.bases, *node.keywords, *fields]


def _is_plain(function: ast.FunctionDef | ast.AsyncFunctionDef, given: int) -> bool:
    """Whether a test can be called directly, because it needs none of pytest's fixtures or set-up."""
    if not function.name.startswith("test"):
        return not function.name.startswith(("setup", "teardown"))
    required = len(function.args.args) - len(function.args.defaults)
    patches = sum("patch" in ast.unparse(decorator) for decorator in function.decorator_list)
    return required <= given + patches
