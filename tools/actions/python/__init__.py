"""Runs the judge's own program, or the output's code against the item's tests, in a sandbox."""

import ast
import re
from dataclasses import InitVar, dataclass
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, Field

from amicus.evidence import Evidence, Finding
from amicus.item import Item, digest
from amicus.tools.actions.python.cases import (
    CASE_FIELDS,
    FUNCTION_FIELDS,
    PRELUDE,
    ContestCases,
    cases_of,
)
from amicus.tools.actions.python.item_tests import SETUP_FIELDS, TEST_FIELDS, ItemTests, UnusableTests
from amicus.tools.actions.python.jobs import Reports, run_job
from amicus.tools.actions.python.packages import is_real
from amicus.tools.actions.python.solution import code_of, script_of
from amicus.tools.actions.python.syntax import collect_names, names_defined, parse, parsed
from amicus.tools.base import Card
from amicus.tools.files.copies import copy_of
from amicus.tools.sandbox.limits import Limits
from amicus.tools.sandbox.runner import Sandbox

_FIELDS = ("output", "input", "context", "reference")
_MOST_PRINTED = 3000
_MOST_OUTPUT_BYTES = 64 << 20
# CPU time for what is not the graded code's doing, such as importing pytest.
_HARNESS_SECONDS = 5
_SECONDS, _MEGABYTES = 5, 512
# The defaults for an item with files, which a program may load whole.
_SECONDS_WITH_FILES, _MEGABYTES_WITH_FILES = 40, 4096
# A program that calls `run_output` has this many times the limit of each run.
_SCRIPT_RUNS = 6
_CODE = re.compile(r"\b(?:def|class|import) \w|\bprint\(")


class Arguments(BaseModel):
    code: str = ""


@dataclass(frozen=True)
class Python:
    """Runs code in a sandbox, with `seconds` of CPU time and `megabytes` of memory.

    At their defaults, both are larger for an item with files, which the code finds in its working folder.

    `sandbox` is a command that runs the Python program on its stdin, and `python` is the interpreter for the
    built-in sandbox; by default, `AMICUS_SANDBOX` and `AMICUS_PYTHON`. Neither is stored, or read from a
    rubric, a run or a fit, because those files may come from someone else.
    """

    seconds: Annotated[float, Field(gt=0, le=600)] = _SECONDS
    megabytes: Annotated[int, Field(ge=16, le=8192)] = _MEGABYTES
    sandbox: InitVar[str | None] = None
    python: InitVar[str | None] = None

    card: ClassVar = Card(
        name="python",
        measures="Runs Python, with output, input, context and reference as strings, and the output's "
        "functions and classes. run_output(stdin) returns what the output prints as a script. Returns prints "
        "and the last expression. Keeps no state.",
        reading="It is exact, on any item. If an item comes with tests, 1 means they pass, 0 that they fail.",
        blind_spots="cases that were not tried, and other languages.",
        cost="none",
        reads=(*TEST_FIELDS, *SETUP_FIELDS, *CASE_FIELDS, *FUNCTION_FIELDS),
        alone=(*TEST_FIELDS, *CASE_FIELDS),
        exact=True,
        poor=0,
        good=1,
        topics=(
            r"code\b",
            "coding",
            r"programs?\b",
            "python",
            "unit test",
            "constraint",
            r"count(s|ed|ing)?\b",
            r"(word|length|character) limit",
            r"instruction.following",
        ),
        version=3,
    )
    arguments: ClassVar = Arguments

    def __post_init__(self, sandbox: str | None, python: str | None) -> None:
        vars(self)["_sandbox"] = Sandbox(sandbox, python)

    @property
    def captured(self) -> str:
        """Part of the cache key, so that results are not reused under another sandbox or interpreter."""
        sandbox: Sandbox = vars(self)["_sandbox"]
        return digest(chosen) if (chosen := sandbox.command or sandbox.python) else ""

    def description_for(self, item: Item) -> str:
        """Adds the time limit. An answer about files that has no code gets a shorter text."""
        is_about_files = item.attached and not _CODE.search(item.output_text)
        does = (
            "Runs Python. Returns prints and the last expression. Keeps no state."
            if is_about_files
            else self.card.measures
        )
        return f"{does} Limit: {self._with_limits_for(item).seconds:g} s of CPU."

    async def measure(self, item: Item, arguments: Arguments) -> Evidence:
        tool = self._with_limits_for(item)
        return await (tool._run_program(item, arguments.code) if arguments.code.strip() else tool._test(item))

    async def _test(self, item: Item) -> Evidence:
        fields = item.model_extra or {}
        try:
            cases = cases_of(fields)
            results = [await self._run_cases(item, cases)] if cases else []
            code = {name: fields[name] for name in fields if not (cases and name in cases.fields)}
            if any(map(code.get, TEST_FIELDS)) and all(result.value for result in results):
                results.append(
                    await self._run_tests(item, ItemTests(code, item.output_text, item.input_text))
                )
        except UnusableTests as error:
            return Evidence(note=f"The tests cannot be run here, which is no failure: {error}.", failed=True)
        return (
            results[-1]
            if results
            else Evidence(note="The item has no tests. Give a program as `code`.", failed=True)
        )

    def _with_limits_for(self, item: Item) -> "Python":
        if not item.attached:
            return self
        sandbox: Sandbox = vars(self)["_sandbox"]
        seconds = _SECONDS_WITH_FILES if self.seconds == _SECONDS else self.seconds
        megabytes = _MEGABYTES_WITH_FILES if self.megabytes == _MEGABYTES else self.megabytes
        return Python(seconds, megabytes, sandbox.command, sandbox.python)

    async def _run(self, item: Item, module: str, call: str, job: dict[str, Any], seconds: float) -> Reports:
        limits = Limits(seconds=seconds, megabytes=self.megabytes, output_bytes=_MOST_OUTPUT_BYTES)
        job, copy = job | {"seconds": self.seconds}, await copy_of(item.attached, None)
        return await run_job(vars(self)["_sandbox"], limits, module, call, job, copy.files)

    async def _run_program(self, item: Item, code: str) -> Evidence:
        tree = parse(code)
        used = collect_names(tree).used if tree else set(_FIELDS)
        # The output's code runs only if it is wanted, since it may fail, or be mere prose.
        pieces = code_of(item.output_text, item.input_text, used)
        defined = {name for piece in pieces for name in names_defined(parsed(piece))}
        wanted = (used - set(names_defined(tree))) & defined
        if tree and tree.body and isinstance(last := tree.body[-1], ast.Expr):
            tree.body[-1] = ast.copy_location(ast.Assign([ast.Name("_last", ast.Store())], last.value), last)
            code = ast.unparse(tree)
        # Only names in use are bound, so the output's own globals keep their values.
        names = {name: "\n\n".join(item.texts(name)) for name in _FIELDS if name in used}
        job = {
            "pieces": [*[PRELUDE] * ("Solution" in wanted), *pieces] if wanted else [],
            "script": "\n".join(script_of(item.output_text)) if "run_output" in used else "",
            "import_folders": [file.name for file in item.attached if file.is_folder],
            "code": code,
            "names": names,
            "most": _MOST_PRINTED,
        }
        seconds = self.seconds * (_SCRIPT_RUNS if job["script"] else 1)
        reports = await self._run(item, "scripts", "run_program()", job, seconds)
        end = reports.last
        lines = [] if end["status"] == "ended" else [self._explain(reports, code, seconds)]
        for title, whose in (("The output's code printed", "theirs"), ("Printed", "own")):
            if printed := "".join(reports.values(whose)):
                lines.append(f"{title}:\n{_shortened(printed.rstrip())}")
        lines += [f"Result: {_shortened(end['result'])}"] if end.get("result") else []
        # An error is a finding only if the program ran the output's code or asserted something.
        is_finding = wanted or end.get("cause", "").startswith("AssertionError")
        is_trouble = reports.limit or is_real(end.get("missing", ""), item.input_text)
        failed = end["status"] != "ended" and bool(is_trouble or not is_finding)
        return Evidence(note="\n".join(lines) or "It ran and printed nothing.", legend={}, failed=failed)

    def _explain(self, reports: Reports, code: str, seconds: float) -> str:
        end = reports.last
        whose = "The output's code" if end.get("whose") == "theirs" else "Your program"
        line = "".join(code.split("\n")[end["line"] - 1 : end["line"]]) if end.get("line") else ""
        line = line.strip().removeprefix("_last = ")[:200]
        cause = end.get("cause") or _unreported(reports, seconds)
        said = f"{whose} stopped{f' at `{line}`' if line else ''}: {cause}."
        if reports.limit or cause.startswith("MemoryError"):
            return f"{said} The limits are {seconds:g} s and {self.megabytes} MB: try a smaller case."
        return f"{said} It is not installed here: use the standard library." if end.get("missing") else said

    async def _run_tests(self, item: Item, suite: ItemTests) -> Evidence:
        job = suite.job()
        reports = await self._run_tester(item, job)
        if reports.last["status"] == "too_many_calls":
            reports = await self._run_tester(item, job | {"shared": True})
        end = reports.last
        if end["status"] == "unusable":
            raise UnusableTests(end["cause"])
        if end["status"] == "passed":
            if not end["checks"]:
                raise UnusableTests("the tests made no assertion")
            return Evidence(value=1, details={"assertions": end["checks"]}, note="The tests pass.")
        statement = suite.statement(end.get("statement", -1))
        where = "the code fails before any test" if "statement" in end else "the code fails"
        return self._failure(item, f"the test `{statement[:300]}` fails" if statement else where, reports)

    async def _run_tester(self, item: Item, job: dict[str, Any]) -> Reports:
        # In its own process the code has its own timer, and the tests get as much time again.
        seconds = self.seconds * (1 if job["shared"] else 2) + _HARNESS_SECONDS
        return await self._run(item, "tester", f"main({job['shared']})", job, seconds)

    async def _run_cases(self, item: Item, cases: ContestCases) -> Evidence:
        output, function = item.output_text, cases.function
        if not (pieces := code_of(output, "", [function]) if function else script_of(output)):
            raise UnusableTests("the output's code is not Python")
        inputs = [case.given for case in cases.all]
        job = {"pieces": [PRELUDE, *pieces] if function else pieces, "function": function, "inputs": inputs}
        reports = await self._run(
            item, "scripts", "run_cases()", job, self.seconds * len(inputs) + _HARNESS_SECONDS
        )
        outputs = reports.values("output")
        for number, case in enumerate(cases.all, 1):
            where = f"case {number}, with the input {case.given!r:.200}, fails"
            if number > len(outputs):
                return self._failure(item, where, reports)
            if not cases.accepts(case, written := outputs[number - 1]):
                return _failed(f"{where}: it gave {written!r:.200}, and not {case.expected[0]!r:.200}")
        return Evidence(value=1, details={"assertions": len(inputs)}, note="The tests pass.")

    def _failure(self, item: Item, where: str, reports: Reports) -> Evidence:
        missing = reports.last.get("missing", "")
        if is_real(missing, item.input_text) and missing in f"{item.input_text}\n{item.output_text}":
            raise UnusableTests(
                f"the package '{missing}' is not installed. "
                "Install it, or set AMICUS_PYTHON to a Python that has it"
            )
        return _failed(f"{where}: {reports.last.get('cause') or _unreported(reports, self.seconds)}")


def _unreported(reports: Reports, seconds: float) -> str:
    """The cause to give when a job ended without a final report."""
    if reports.limit == "time":
        return f"it did not end within {seconds:g} s"
    return f"it went over the limit of {reports.limit}" if reports.limit else "the code exited or crashed"


def _failed(note: str) -> Evidence:
    return Evidence(value=0, findings=[Finding(note=note)], note="The tests fail.")


def _shortened(text: str) -> str:
    return text if len(text) <= _MOST_PRINTED else f"{text[:_MOST_PRINTED]}… [cut]"
