"""Sends a job and the harness's own modules into the sandbox, and reads the reports that come back."""

import ast
import marshal
import secrets
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from amicus.tools.sandbox.limits import Limits, SandboxError
from amicus.tools.sandbox.runner import Content, Sandbox

_HARNESS = f"{__package__}.harness"
# The modules that each entry point needs, each after those that it imports.
_MODULES = {
    "tester": ("job", "proxies", "bridge", "progress", "runners", "tester"),
    "scripts": ("job", "scripts"),
}
# Compiling the harness takes longer than most tests, so a Python of the same version is given its bytecode.
_LOADER = """
import marshal, sys
for name, source, compiled in {modules!a}:
    module = sys.modules[name] = type(sys)(name)
    same = sys.implementation.cache_tag == {tag!a}
    exec(marshal.loads(compiled.encode("latin-1")) if same else compile(source, name, "exec"), vars(module))
module.{call}
"""


@dataclass(frozen=True)
class Reports:
    """What a job reported, in order, and the limit at which the sandbox stopped it, if any."""

    all: list[dict[str, Any]]
    limit: str | None

    @property
    def last(self) -> dict[str, Any]:
        """The report that says how the job ended. Its status is `started` if it ended without one."""
        # A child process of the tests may report a failure, and the tests then go on.
        started, *endings = (report for report in self.all if "status" in report)
        return endings[0] if endings else started

    def values(self, name: str) -> list[Any]:
        """The value of this field in each report that has it."""
        return [report[name] for report in self.all if name in report]


async def run_job(
    sandbox: Sandbox,
    limits: Limits,
    module: str,
    call: str,
    job: dict[str, Any],
    given: Mapping[str, Content],
) -> Reports:
    """Runs `call`, a call of a function in one of the harness's modules, with the job on its stdin.

    The files that are `given` are in its working folder.
    """
    mark = secrets.token_hex(16)
    stdin = marshal.dumps(job | {"mark": mark}, 4)
    result = await sandbox.run(_program(module, call), limits, files=given, stdin=stdin)
    # What follows the last line break may have been cut short.
    lines = result.stdout.split("\n")[:-1]
    reports = [ast.literal_eval(line.removeprefix(mark)) for line in lines if line.startswith(mark)]
    if not reports:
        cause = f"it reached its limit of {result.limit}" if result.limit else result.stderr.strip()[-500:]
        raise SandboxError(f"Python did not start in the sandbox, which needs version 3.9 or later: {cause}")
    return Reports(reports, result.limit)


@cache
def _program(module: str, call: str) -> str:
    modules = []
    for each in _MODULES[module]:
        name, source = f"{_HARNESS}.{each}", files(_HARNESS).joinpath(f"{each}.py").read_text("utf-8")
        compiled = marshal.dumps(compile(source, name, "exec", optimize=2))
        modules.append((name, source, compiled.decode("latin-1")))
    return _LOADER.format(modules=modules, tag=sys.implementation.cache_tag, call=call)
