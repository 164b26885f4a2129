"""Runs the judge's own program, or the output's code against the item's tests, in a sandbox."""

import ast
import os
import re
import sys
from dataclasses import InitVar, dataclass
from typing import Annotated, ClassVar

from pydantic import BaseModel, Field

from amicus.evidence import Evidence, Finding
from amicus.item import Item, digest
from amicus.tools.apart import in_thread
from amicus.tools.base import Card
from amicus.tools.sandbox.harness import Harness, Unusable
from amicus.tools.sandbox.program import MOST_PRINTED, Sandbox, Step, Stop, names_defined, names_used, parse
from amicus.tools.sandbox.source import code_of

_FIELDS = ("output", "input", "context", "reference")
# Printed between the output's code and the judge's.
_LOADED = "\x1e"
_MODULES = (
    "re, json, math, string, collections, itertools, functools, statistics, decimal, datetime, random, csv, "
    "bisect, heapq, copy, dataclasses, typing, hashlib, base64, unicodedata"
)


class Arguments(BaseModel):
    code: str = ""


@dataclass(frozen=True)
class Python:
    """`sandbox` is a command that runs the Python program on its stdin; by default, `AMICUS_SANDBOX`.

    It is no field, so it is neither stored nor accepted from a rubric, a run or a fit, which may be anyone's.
    """

    seconds: Annotated[float, Field(gt=0, le=600)] = 5
    megabytes: Annotated[int, Field(ge=16, le=8192)] = 512
    sandbox: InitVar[str | None] = None

    card: ClassVar = Card(
        name="python",
        measures="Runs Python, with output, input, context and reference as strings, and the output's "
        "functions. Returns prints and the last expression. Has re, json, math and more.",
        reading="It is exact, on any item. If an item comes with tests, 1 means they pass, 0 that they fail.",
        blind_spots="cases that were not tried, and other languages.",
        cost="none",
        reads=("tests", "test", "entry_point"),
        alone=("tests", "test"),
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
    )
    arguments: ClassVar = Arguments

    def __post_init__(self, sandbox: str | None) -> None:
        command = os.environ.get("AMICUS_SANDBOX", "") if sandbox is None else sandbox
        vars(self)["_command"] = command.strip()

    @property
    def captured(self) -> str:
        """Results of one sandbox do not stand for another's."""
        return digest(command) if (command := vars(self)["_command"]) else ""

    async def measure(self, item: Item, arguments: Arguments) -> Evidence:
        if arguments.code.strip():
            return await in_thread(self._run, item, arguments.code)
        return await in_thread(self._test, item)

    def _sandbox(self) -> Sandbox:
        # Imported here, so that listing the tools does not load the interpreter.
        from amicus.tools.sandbox.command import Command
        from amicus.tools.sandbox.embedded import Embedded

        if command := vars(self)["_command"]:
            return Command(command, self.seconds, self.megabytes)
        return Embedded(self.seconds, self.megabytes)

    def _run(self, item: Item, code: str) -> Evidence:
        tree = parse(code)
        used = names_used(tree) if tree else set(_FIELDS)
        # The output's code runs only if it is wanted, since it may fail, or be mere prose.
        pieces = code_of(item.output_text, item.input_text)
        wanted = (used - set(names_defined(tree))) & set(_defined(pieces))
        steps = [Step("_last = None"), *map(Step, [*pieces, f"print(end={_LOADED!r})"] if wanted else ())]
        if tree and tree.body and isinstance(last := tree.body[-1], ast.Expr):
            tree.body[-1] = ast.copy_location(ast.Assign([ast.Name("_last", ast.Store())], last.value), last)
            code = ast.unparse(tree)
        # Only names in use are bound, so the output's own globals keep their values.
        steps.append(Step(code, {name: "\n\n".join(item.texts(name)) for name in _FIELDS if name in used}))
        outcome = self._sandbox().run(steps, f"'' if _last is None else repr(_last)[:{MOST_PRINTED + 1}]")
        lines = [self._explain(outcome.stop, len(steps) - 1)] if outcome.stop else []
        theirs, _, printed = outcome.printed.partition(_LOADED) if wanted else ("", "", outcome.printed)
        lines += [f"The output's code printed:\n{_shortened(theirs.rstrip())}"] if theirs else []
        lines += [f"Printed:\n{_shortened(printed.rstrip())}"] if printed else []
        lines += [f"Result: {_shortened(outcome.result)}"] if outcome.result else []
        # An error is a finding only if the program ran the output's code or asserted something.
        stop = outcome.stop
        failed = bool(stop and (stop.by_sandbox or not (wanted or stop.kind == "AssertionError")))
        return Evidence(note="\n".join(lines) or "It ran and printed nothing.", legend={}, failed=failed)

    def _explain(self, stop: Stop, own_step: int) -> str:
        whose = "The output's code" if 0 < stop.step < own_step else "Your program"
        line = stop.line.removeprefix("_last = ")[:200]
        said = f"{whose} stopped{f' at `{line}`' if line else ''}: {stop}."
        if not stop.by_sandbox:
            return said
        if stop.kind in ("TimeoutError", "MemoryError", ""):
            return f"{said} The limits are {self.seconds:g} s and {self.megabytes} MB: try a smaller case."
        if self.captured:
            return f"{said} The sandbox may lack this, which is no fault of the output. Do without it."
        advice = (
            f"Use only {_MODULES}"
            if "Import" in stop.kind or "Module" in stop.kind
            else "Use plain functions, loops and lists: no yield, files, or subclasses of built-in types"
        )
        return f"{said} This may be a limit of the sandbox, and no fault of the output. {advice}."

    def _test(self, item: Item) -> Evidence:
        own = item.model_extra or {}
        if not (tests := own.get("tests") or own.get("test")):
            return Evidence(note="The item has no tests. Give a program as `code`.", failed=True)
        if not (pieces := code_of(item.output_text, item.input_text)):
            return _cannot("the output's code is not Python")
        try:
            harness = Harness(tests, str(own.get("entry_point") or _asked_for(item)), _defined(pieces))
        except Unusable as error:
            return _cannot(str(error))
        steps = [Step(harness.setup), *map(Step, pieces), Step(harness.tests)]
        outcome = self._sandbox().run(steps, harness.result)
        statement, checks, values = harness.read(outcome.result)
        if not (stop := outcome.stop):
            if not checks:
                return _cannot("the tests made no assertion")
            return Evidence(value=1, details={"assertions": checks}, note="The tests pass.")
        if stop.by_sandbox or _lacks_an_import(stop, pieces):
            return _cannot(f"{stop}, in `{statement[:200]}`" if statement else str(stop))
        if not self.captured and _is_reordered(values) and any("set(" in piece for piece in pieces):
            return _cannot(f"`{statement[:200]}` may depend on the order of a set, which differs here")
        cause = values if values and stop.kind == "AssertionError" else str(stop)
        note = f"the test `{statement[:300]}` fails" if statement else "the code fails before any test"
        return Evidence(value=0, findings=[Finding(note=f"{note}: {cause}")], note="The tests fail.")


def _defined(pieces: list[str]) -> list[str]:
    return [name for piece in pieces for name in names_defined(parse(piece))]


def _asked_for(item: Item) -> str:
    """The last function whose signature the input shows."""
    return "".join(re.findall(r"^def (\w+)\(", item.input_text, re.MULTILINE)[-1:])


def _lacks_an_import(stop: Stop, pieces: list[str]) -> bool:
    """Whether it is the tests that use a module without importing it."""
    name = "".join(re.findall(r"'(\w+)'", stop.message)[:1]) if stop.kind == "NameError" else ""
    is_module = name in sys.stdlib_module_names or name in ("pytest", "np", "pd")
    return is_module and not any(name in names_used(parse(piece)) for piece in pieces)


def _is_reordered(values: str) -> bool:
    left, differs, right = values.partition(" != ")
    return bool(differs) and sorted(left) == sorted(right)


def _cannot(reason: str) -> Evidence:
    return Evidence(note=f"The tests cannot be run here, which is no failure: {reason}.", failed=True)


def _shortened(text: str) -> str:
    return text if len(text) <= MOST_PRINTED else f"{text[:MOST_PRINTED]}… [cut]"
