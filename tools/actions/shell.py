"""Runs the judge's shell command, or a check's, on a scratch copy of the item's folders."""

import re
from dataclasses import InitVar, dataclass
from pathlib import PurePosixPath
from typing import Annotated

from pydantic import BaseModel, Field

from amicus.evidence import Evidence, Finding, Printed
from amicus.item import Item
from amicus.tools.actions.python.packages import is_well_known
from amicus.tools.base import Card
from amicus.tools.files.commands import CommandResult, run_command
from amicus.tools.files.stand_ins import needed_file
from amicus.tools.sandbox.limits import Limits
from amicus.tools.sandbox.runner import Sandbox
from amicus.tools.timeout import timeout_paused

_MOST_OUTPUT_BYTES, _DISK_MEGABYTES, _PROCESSES = 64 << 20, 1024, 128
_NOT_FOUND = 127
_MISSING_PROGRAM = re.compile(r"(?m): ([\w.+-]+): (?:command )?not found$")
_MISSING_MODULE = re.compile(r"No module named '?(\w+)'?$", re.MULTILINE)
_MISSING_FILE = re.compile(r"(?i)no such file or directory(?::|, open) '([^'\n]+)'")
_MISSING_PATH = re.compile(r"(?m)(?<= )([^\s:]+): No such file or directory$")
_REFUSAL = re.compile(r"PermissionError: \[Errno (?:1\] Operation not permitted|13\] Permission denied: '/)")

_CARD = Card(
    name="shell",
    measures="Runs a shell command, such as `python -m pytest -q`, `git diff` or `git log -p`, in a copy of "
    "the item's folder, and returns its exit code and output. It starts inside the folder, or beside the "
    "folders if there are several. Each call gets a fresh copy, so changes do not last: join the steps of an "
    "experiment with && or ;. There is no network, and hidden files such as .env are left out.",
    reading="It shows what the files really hold and do.",
    blind_spots="whatever needs the network, or a program or package that is not installed.",
    cost="none",
    needs=("files",),
    reads=(),
    alone=(),
    poor=0,
    good=1,
)


class Arguments(BaseModel):
    command: str = ""


@dataclass(frozen=True)
class Shell:
    """Runs a command in the sandbox. As a check it runs its own `command`, which passes if it exits with 0.

    `seconds` is by default the judge's `tool_timeout`. `sandbox` and `python` are as for the tool `python`.
    """

    command: str = ""
    seconds: Annotated[float, Field(gt=0, le=3600)] | None = None
    megabytes: Annotated[int, Field(ge=16, le=65536)] = 2048
    sandbox: InitVar[str | None] = None
    python: InitVar[str | None] = None

    def __post_init__(self, sandbox: str | None, python: str | None) -> None:
        vars(self)["_sandbox"] = Sandbox(sandbox, python)

    @property
    def card(self) -> Card:
        return _CARD.model_copy(update={"alone": ("files",), "exact": True}) if self.is_check else _CARD

    @property
    def arguments(self) -> type[Arguments]:
        return Arguments

    @property
    def is_check(self) -> bool:
        """Whether it has a command of its own."""
        return bool(self.command.strip())

    def suits(self, item: Item) -> bool:
        """The judge is offered it for folders. A check's command may be about any file."""
        return any(file.is_folder or self.is_check for file in item.attached)

    async def measure(self, item: Item, arguments: Arguments) -> Evidence:
        is_judges = bool(arguments.command.strip())
        command = arguments.command if is_judges else self.command
        if not command.strip():
            return Evidence(note="Give a shell command as `command`.", failed=True)
        # The sandbox keeps the time, so that what a command printed before it hung is not lost.
        with timeout_paused() as tool_timeout:
            limits = self._limits(self.seconds or tool_timeout)
            result = await run_command(command, item.attached, vars(self)["_sandbox"], limits)
        if result.limit:
            return Evidence(note=_stopped(result, limits), printed=Printed(text=result.printed), failed=True)
        printed = Printed(text=result.printed, exit_code=result.exit_code)
        trouble = _trouble(result) if result.exit_code else ""
        if is_judges:
            return Evidence(note=trouble, printed=printed)
        if result.exit_code and not trouble:
            with timeout_paused():
                needed = await needed_file(
                    command, item.attached, result.withheld, vars(self)["_sandbox"], limits
                )
            trouble = f"It failed, but may need {needed}, which is kept from tools." * bool(needed)
        if trouble:
            return Evidence(note=f"`{command}` cannot be run here. {trouble}", printed=printed, failed=True)
        note = f"`{command}` exited with {result.exit_code}."
        last_line = result.printed.strip().rpartition("\n")[2][:300]
        findings = [Finding(note=last_line or "it printed nothing")] if result.exit_code else []
        return Evidence(value=float(not result.exit_code), note=note, findings=findings, printed=printed)

    def _limits(self, seconds: float) -> Limits:
        return Limits(seconds, self.megabytes, _MOST_OUTPUT_BYTES, _DISK_MEGABYTES, _PROCESSES, wall=seconds)


def _stopped(result: CommandResult, limits: Limits) -> str:
    limit = {
        "time": f"{limits.seconds:g} s, which its option `seconds` sets",
        "memory": f"{limits.megabytes} MB, which its option `megabytes` sets",
    }.get(result.limit or "", result.limit)
    return f"The command was stopped at the sandbox's limit of {limit}."


def _trouble(result: CommandResult) -> str:
    """Why a command's failure may be due to the sandbox and not to the files. Empty if nothing says so."""
    printed = result.printed[-100_000:]
    if result.exit_code == _NOT_FOUND and (program := _MISSING_PROGRAM.search(printed)):
        return f"The program '{program[1]}' is not among the system's, which are all that the sandbox has."
    if package := next(filter(is_well_known, _MISSING_MODULE.findall(printed)), None):
        return f"The package '{package}' is not installed in the sandbox's Python, which AMICUS_PYTHON names."
    paths = [*_MISSING_FILE.findall(printed), *_MISSING_PATH.findall(printed)]
    missing = {part for path in paths for part in PurePosixPath(path).parts}
    if needed := missing.intersection(path.rpartition("/")[2] for path in result.withheld):
        return f"It needs {min(needed)}, which is kept from tools."
    if _REFUSAL.search(printed):
        return "The sandbox denied it access to the network, or to a file outside the copy."
    if "not a git repository" in printed.lower():
        return " ".join(result.problems) or "The folder is no git repository."
    return ""
